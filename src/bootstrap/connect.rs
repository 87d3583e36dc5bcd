//! Deciding whether this process is a rank of a launcher's job, and reaching that launcher.

use std::env;
use std::net::TcpStream;
use std::os::fd::OwnedFd;

use rustix::fs::{FlockOperation, fcntl_lock, fstat};
use rustix::io::Errno;

use super::ancestors::{self, Ancestor};
use super::foreign;
use super::launcher::Launcher;
use super::mpiexec::{self, Service, peer_pid};
use super::pmi::Pmi;
use super::pmix::Pmix;
use crate::error::{Context, Result};
use crate::os;

pub enum Role {
    /// This process is a rank. The number is the launcher's process id, if the launcher is ours.
    Rank(Box<dyn Launcher>, Option<u32>),
    /// No launcher started this process, or a rank did.
    Alone,
    /// This process has the variables of a rank that another living process already is, and its ancestors do not show
    /// that.
    Second,
}

fn number(name: &str) -> Result<u32> {
    let text = env::var(name).context(format_args!("the launcher must set {name}"))?;
    text.trim().parse().context(format_args!("{name}={text}"))
}

fn is_set(name: &str) -> bool {
    env::var_os(name).is_some()
}

/// The socket that `PMI_FD` names, unless a wrapper has closed it. Its number may since have gone to another.
fn inherited_socket(under_hydra: bool) -> Result<OwnedFd> {
    let descriptor = i32::try_from(number("PMI_FD")?).context("PMI_FD")?;
    let closed = |cause: &dyn std::fmt::Display| {
        error!(
            Other,
            "PMI_FD={descriptor} is not the launcher's socket ({cause}): a wrapper between the launcher and this \
             program must keep it open (`close_fds=False` in Python, `-C` for sudo), or give Hydra `-pmi-port`"
        )
    };
    let socket = os::inherit_socket(descriptor).map_err(|cause| closed(&cause))?;
    if let Some(maker) = peer_pid(&socket) {
        let is_no_hydra = || ancestors::name_and_parent(maker).is_some_and(|(name, _)| name != ancestors::HYDRA);
        if maker == std::process::id() || under_hydra && is_no_hydra() {
            return Err(closed(&format_args!("process {maker} made it")));
        }
    }
    Ok(socket)
}

/// Our launcher's process id, and the inode of the socket that it gave this rank.
fn our_launcher() -> Option<(u32, u64)> {
    let text = env::var(mpiexec::VARIABLE).ok()?;
    let (pid, inode) = text.split_once(':')?;
    Some((pid.parse().ok()?, inode.parse().ok()?))
}

pub fn find_role() -> Result<Role> {
    let ancestor = ancestors::nearest();
    if ancestor == Some(Ancestor::Rank) {
        return Ok(Role::Alone);
    }
    let under_hydra = ancestor == Some(Ancestor::Hydra);
    // Below another launcher, our variable is a leftover of a job around this one.
    let ours = our_launcher().filter(|_| !under_hydra && ancestor != Some(Ancestor::OtherLauncher));
    let socket = inherited_socket(under_hydra);
    if let (Err(_), Ok(address)) = (&socket, env::var("PMI_PORT")) {
        let socket = TcpStream::connect(&address).context(format_args!("cannot reach PMI_PORT={address}"))?;
        socket.set_nodelay(true).context("PMI_PORT")?;
        return Ok(Role::Rank(Box::new(Pmi::at_port(socket.into(), number("PMI_ID")?)?), None));
    }
    let has_pmix = is_set("PMIX_NAMESPACE") && is_set("PMIX_RANK");
    let is_leftover = socket.is_err() && ancestor == Some(Ancestor::OtherLauncher) && has_pmix;
    if is_set("PMI_FD") && !is_leftover {
        return match (socket, ours) {
            (Ok(socket), Some((pid, inode))) if fstat(&socket).is_ok_and(|it| it.st_ino == inode) => {
                claim(socket, Some(pid))
            }
            (_, Some((pid, _))) => {
                let socket = Service::Join.connect(pid).context(
                    "a wrapper has closed PMI_FD, and mpiexec is out of reach from here, as from another network \
                     namespace: keep that descriptor open",
                )?;
                rejoin(socket.into(), pid)
            }
            (socket, None) => claim(socket?, None),
        };
    }
    // A wrapper such as sudo drops all variables. A user who removes only those of PMI wants a job of one rank.
    let is_stripped = !is_set("MPI_LOCALNRANKS");
    if is_stripped
        && let Some(Ancestor::Mpiexec(pid)) = ancestor
        && let Ok(socket) = Service::Join.connect(pid)
    {
        return rejoin(socket.into(), pid);
    }
    ensure!(
        !(is_stripped && under_hydra),
        Other,
        "Hydra started this process, but a wrapper has removed PMI_FD, PMI_RANK and PMI_SIZE: pass them on"
    );
    if has_pmix {
        return Ok(Role::Rank(Box::new(Pmix::join()?), None));
    }
    let is_ours = |name: &str| name.starts_with("OMPI_") && is_set(mpiexec::IMITATED);
    foreign::refuse(|name| env::var(name).ok().filter(|_| !is_ours(name))).map(|()| Role::Alone)
}

/// Claims the rank with a record lock on its socket. Such a lock belongs to one process, in any namespace, and ends
/// with it, so a script can run programs in turn.
fn claim(socket: OwnedFd, launcher: Option<u32>) -> Result<Role> {
    if let Err(Errno::AGAIN | Errno::ACCESS) = fcntl_lock(&socket, FlockOperation::NonBlockingLockExclusive) {
        return Ok(Role::Second);
    }
    Ok(Role::Rank(Box::new(Pmi::inherited(socket, number("PMI_RANK")?, number("PMI_SIZE")?)?), launcher))
}

fn rejoin(socket: OwnedFd, launcher: u32) -> Result<Role> {
    Ok(Pmi::rejoined(socket)?.map_or(Role::Second, |pmi| Role::Rank(Box::new(pmi), Some(launcher))))
}
