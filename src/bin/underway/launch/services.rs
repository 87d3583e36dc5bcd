//! The sockets on which the launcher or an agent can be found by its process id: see [`Service`].

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use underway::bootstrap::mpiexec::{Service, peer_pid};
use underway::bootstrap::name_and_parent;
use underway::os::is_same_user;

pub struct Services([Option<UnixListener>; Service::ALL.len()]);

impl Services {
    /// Binds the sockets. A launcher with the same id in another namespace may hold the names, and the job then runs
    /// without.
    pub fn open() -> Self {
        Self(Service::ALL.map(|service| {
            let listener = UnixListener::bind_addr(&service.address(std::process::id()).ok()?).ok()?;
            listener.set_nonblocking(true).ok().map(|()| listener)
        }))
    }

    pub fn sockets(&self) -> impl Iterator<Item = (Service, BorrowedFd<'_>)> {
        let socket = |service| Some((service, self.0[service as usize].as_ref()?.as_fd()));
        Service::ALL.into_iter().filter_map(socket)
    }

    fn accept(&self, service: Service) -> Option<UnixStream> {
        // Out of descriptors, the listener stays readable.
        let pause = |_: &_| std::thread::sleep(Duration::from_millis(1));
        Some(self.0[service as usize].as_ref()?.accept().inspect_err(pause).ok()?.0)
    }

    /// A process that asks to join, and the child of ours that it is or descends from. Anybody else is turned away.
    pub fn joiner(&self) -> Option<(UnixStream, u32)> {
        let socket = self.accept(Service::Join)?;
        let mut pid = peer_pid(&socket)?;
        loop {
            match name_and_parent(pid)?.1 {
                parent if parent == std::process::id() => return Some((socket, pid)),
                parent => pid = parent,
            }
        }
    }

    /// A process of this user that has a question.
    pub fn caller(&self, service: Service) -> Option<UnixStream> {
        self.accept(service).filter(|caller| is_same_user(caller))
    }
}
