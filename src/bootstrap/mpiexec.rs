//! What our own launcher offers beyond PMI: Open MPI's variables, and two sockets that are named after its process id.

use std::io::{self, Read};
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
    /// A [`RankState`] on each line.
    Status,
}

impl Service {
    pub fn address(self, launcher: u32) -> io::Result<SocketAddr> {
        let name = ["join", "status"][self as usize];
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
}

/// The process that made the other end of a local socket, if this one can see it.
pub fn peer_pid(socket: impl AsFd) -> Option<u32> {
    let credentials = nix::sys::socket::getsockopt(&socket, nix::sys::socket::sockopt::PeerCredentials).ok()?;
    u32::try_from(credentials.pid()).ok().filter(|pid| *pid > 0)
}

/// What the launcher knows of a rank, which may not be able to speak for itself.
pub struct RankState {
    pub rank: u32,
    pub pid: u32,
    /// Whether the rank is in a PMI barrier, and so waits for all ranks that are not.
    pub in_barrier: bool,
    pub text: String,
}

impl RankState {
    pub fn line(&self) -> String {
        format!("{} {} {} {}\n", self.rank, self.pid, self.in_barrier, self.text)
    }

    fn parse(line: &str) -> Option<Self> {
        let mut words = line.splitn(4, ' ');
        let (rank, pid) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        Some(Self { rank, pid, in_barrier: words.next()?.parse().ok()?, text: words.next()?.into() })
    }
}

/// Empty unless `launcher` is one of ours, and answers.
pub fn rank_states(launcher: u32) -> Vec<RankState> {
    let mut text = String::new();
    let _ = Service::Status.connect(launcher).and_then(|mut socket| {
        socket.set_read_timeout(Some(Duration::from_secs(1)))?;
        socket.read_to_string(&mut text)
    });
    text.lines().filter_map(RankState::parse).collect()
}
