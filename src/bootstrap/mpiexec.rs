//! What our own launcher offers beyond PMI: Open MPI's variables, and sockets that are named after the process id of the
//! launcher, or of its agent on this host.

use std::io;
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::time::Duration;

use crate::os::is_same_user;

/// Holds `PID:INODE`: the launcher's process id, and the identity of the socket that `PMI_FD` should be.
pub const VARIABLE: &str = "UNDERWAY_LAUNCHER";

/// Set when our launcher has set Open MPI's variables, so that they are not taken for a sign of Open MPI's launcher.
pub const IMITATED: &str = "UNDERWAY_OMPI_VARIABLES";

/// The variables that scripts for Open MPI read, from what is known of the rank, the size, the local rank and the local
/// size.
pub fn open_mpi_variables([rank, size, local_rank, local_size]: [Option<String>; 4]) -> Vec<(String, String)> {
    let named = [("RANK", rank), ("SIZE", size), ("NODE_RANK", local_rank.clone()), ("LOCAL_RANK", local_rank)];
    let named = named.into_iter().chain([("LOCAL_SIZE", local_size)]);
    let known = named.filter_map(|(name, value)| Some((format!("OMPI_COMM_WORLD_{name}"), value?)));
    known.chain([(IMITATED.into(), "1".into())]).collect()
}

#[derive(Clone, Copy)]
pub enum Service {
    /// A new PMI connection, for a rank whose wrapper has dropped the first. The launcher speaks first:
    /// `cmd=join rank=R size=N`, with `rc=1` if another process is that rank already.
    Join,
    /// The status of the whole job, as `underway status` prints it.
    Status,
    /// One line on the barrier that ranks wait in, which names those that have not arrived.
    Barrier,
    /// The ranks that have ended, in a job that tolerates deaths. The connection stays open.
    Deaths,
}

/// How long a caller waits for the launcher's text. The launcher gives up on ranks and hosts sooner.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(6);

impl Service {
    pub const ALL: [Self; 4] = [Self::Join, Self::Status, Self::Barrier, Self::Deaths];

    pub fn address(self, launcher: u32) -> io::Result<SocketAddr> {
        let name = ["join", "status", "barrier", "deaths"][self as usize];
        SocketAddr::from_abstract_name(format!("underway-mpiexec-{name}-{launcher}"))
    }

    pub fn connect(self, launcher: u32) -> io::Result<UnixStream> {
        let socket = UnixStream::connect_addr(&self.address(launcher)?)?;
        // Behind sudo the users differ, and in a namespace the process ids do.
        if is_same_user(&socket) || peer_pid(&socket) == Some(launcher) {
            Ok(socket)
        } else {
            Err(io::Error::other("it belongs to another user"))
        }
    }

    /// The text that the service gives. `None` unless `launcher` is one of ours, and answers.
    pub fn ask(self, launcher: u32) -> Option<String> {
        let socket = self.connect(launcher).ok()?;
        socket.set_read_timeout(Some(ANSWER_TIMEOUT)).ok()?;
        io::read_to_string(socket).ok().filter(|text| !text.is_empty())
    }
}

/// The process that made the other end of a local socket, if this one can see it.
pub fn peer_pid(socket: impl AsFd) -> Option<u32> {
    let credentials = nix::sys::socket::getsockopt(&socket, nix::sys::socket::sockopt::PeerCredentials).ok()?;
    u32::try_from(credentials.pid()).ok().filter(|pid| *pid > 0)
}
