//! The sockets on which the launcher or an agent can be found by its process id: see [`Service`].

use std::io::{ErrorKind, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use underway::bootstrap::mpiexec::{Service, peer_pid};
use underway::bootstrap::name_and_parent;
use underway::os::is_same_user;

pub struct Services {
    listeners: [Option<UnixListener>; Service::ALL.len()],
    /// The ranks that want to hear of ends, each with how many bytes of `ends` it has been sent.
    subscribers: Vec<(UnixStream, usize)>,
    ends: Vec<u8>,
}

impl Services {
    /// Binds the sockets. A launcher with the same id in another namespace may hold the names, and the job then runs
    /// without.
    pub fn open() -> Self {
        let listeners = Service::ALL.map(|service| {
            let listener = UnixListener::bind_addr(&service.address(std::process::id()).ok()?).ok()?;
            listener.set_nonblocking(true).ok().map(|()| listener)
        });
        Self { listeners, subscribers: Vec::new(), ends: Vec::new() }
    }

    pub fn sockets(&self) -> impl Iterator<Item = (Service, BorrowedFd<'_>)> {
        let socket = |service| Some((service, self.listeners[service as usize].as_ref()?.as_fd()));
        Service::ALL.into_iter().filter_map(socket)
    }

    fn accept(&self, service: Service) -> Option<UnixStream> {
        // Out of descriptors, the listener stays readable.
        let pause = |_: &_| std::thread::sleep(Duration::from_millis(1));
        Some(self.listeners[service as usize].as_ref()?.accept().inspect_err(pause).ok()?.0)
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

    pub fn subscribe(&mut self) {
        // A rank that is stopped must not hold the launcher up.
        let caller = self.caller(Service::Deaths).filter(|caller| caller.set_nonblocking(true).is_ok());
        self.subscribers.extend(caller.map(|caller| (caller, 0)));
        self.send_ends();
    }

    pub fn announce_end(&mut self, rank: usize) {
        self.ends.extend((rank as u32).to_le_bytes());
        self.send_ends();
    }

    /// The sockets that have had no room. Call [`Self::send_ends`] when one has.
    pub fn lagging(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.subscribers.iter().filter(|(_, sent)| *sent < self.ends.len()).map(|(socket, _)| socket.as_fd())
    }

    pub fn send_ends(&mut self) {
        self.subscribers.retain_mut(|(socket, sent)| match socket.write(&self.ends[*sent..]) {
            Ok(written) => {
                *sent += written;
                true
            }
            Err(error) => error.kind() == ErrorKind::WouldBlock,
        });
    }

    /// A process of this user that has a question.
    pub fn caller(&self, service: Service) -> Option<UnixStream> {
        self.accept(service).filter(|caller| is_same_user(caller))
    }
}

#[test]
fn a_rank_that_reads_late_hears_of_every_end() {
    use std::io::Read;
    let ((ours, mut theirs), mut heard) = (UnixStream::pair().unwrap(), vec![0; 4 * 5000]);
    ours.set_nonblocking(true).unwrap();
    let mut services = Services { listeners: Default::default(), subscribers: vec![(ours, 0)], ends: Vec::new() };
    (0..5000).for_each(|rank| services.announce_end(rank));
    assert_eq!(services.lagging().count(), 1);
    for bytes in heard.chunks_mut(4) {
        theirs.read_exact(bytes).unwrap();
        services.send_ends();
    }
    assert!(heard == services.ends && services.lagging().count() == 0);
}
