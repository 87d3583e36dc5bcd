//! A connection that is being made. Nothing here waits.

use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::epoll;
use socket2::Socket;

use super::listener::{Admitted, Listener, PURPOSES, Purpose, Route};
use super::watch::{DIALS, watch_writable};
use crate::bootstrap::Rank;
use crate::os;

/// An unanswered connect is replaced by a new one after this time, since the kernel would retry ever more rarely.
pub const REDIAL: Duration = Duration::from_secs(1);

pub struct Dial {
    pub peer: Rank,
    pub purpose: Purpose,
    pub route: Route,
    /// The connect in progress, and the epoll set that watches it.
    call: Option<(Call, Arc<OwnedFd>)>,
    /// A connect to the peer's liveness port, made once a connect to its listener has gone unanswered.
    probe: Probe,
    /// The connects in a row during which the peer's host has not answered. Elapsed time would also count the time that
    /// this rank has spent outside MPI.
    unanswered: u32,
}

struct Call {
    socket: Socket,
    began: Duration,
}

/// Tells a dead host from one whose rank lets its queue of new connections overflow.
#[derive(Default)]
pub struct Probe(Option<Socket>);

impl Probe {
    /// True if the last probe was refused, which only a living host does. Sends the next probe.
    pub fn is_answered(&mut self, listener: &Listener, route: &Route) -> bool {
        let error = self.0.take().and_then(|probe| probe.take_error().ok()?);
        self.0 = route.liveness.and_then(|liveness| listener.call(route.port, liveness).ok());
        error.is_some_and(|error| error.kind() == ErrorKind::ConnectionRefused)
    }
}

pub enum Progress {
    Connected(Admitted),
    Waiting,
    /// The peer's host has not answered within the link's limit.
    Silent,
}

impl Dial {
    pub fn new(peer: Rank, purpose: Purpose, route: Route) -> Self {
        Self { peer, purpose, route, call: None, probe: Probe::default(), unanswered: 0 }
    }

    /// The peer and the purpose of the dial with this epoll key.
    pub fn named_by(key: u64) -> (Rank, Purpose) {
        (key as Rank, PURPOSES[(key / DIALS - 1) as usize])
    }

    fn key(&self) -> u64 {
        DIALS * (self.purpose as u64 + 1) + u64::from(self.peer)
    }

    /// Continues the dial. Call it when epoll returns its key, and after each [`REDIAL`].
    pub fn advance(&mut self, listener: &Listener) -> io::Result<Progress> {
        loop {
            let call = match self.unwatch() {
                Some(call) => call,
                None => Call { socket: listener.call(self.route.port, self.route.address)?, began: os::now() },
            };
            match call.socket.peek(&mut [MaybeUninit::uninit()]) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                // The kernel gives up on a call that this rank has left alone for minutes.
                Err(error) if error.kind() == ErrorKind::TimedOut => continue,
                // A listener with too many unauthenticated connections drops one whose greeting is late.
                Ok(0) => continue,
                Ok(_) => return Err(io::Error::other("what listens there is no rank")),
                Err(error) => return Err(error),
            }
            match call.socket.send_with_flags(&self.route.greeting(self.purpose), libc::MSG_NOSIGNAL) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                sent => {
                    let link =
                        Admitted { socket: call.socket, peer: self.peer, port: self.route.port, purpose: self.purpose };
                    return sent.map(|_| Progress::Connected(link));
                }
            }
            if os::now() - call.began < REDIAL {
                watch_writable(&listener.watcher, &call.socket, self.key())?;
                self.call = Some((call, listener.watcher.clone()));
                return Ok(Progress::Waiting);
            }
            self.unanswered = if self.probe.is_answered(listener, &self.route) { 0 } else { self.unanswered + 1 };
            // The first call had no probe beside it.
            if listener.timeout.check(REDIAL * self.unanswered).is_err() {
                return Ok(Progress::Silent);
            }
        }
    }

    /// Removes the socket from the epoll set. Closing it would not, while a forked child holds it too.
    fn unwatch(&mut self) -> Option<Call> {
        let (call, watcher) = self.call.take()?;
        let _ = epoll::delete(&*watcher, &call.socket);
        Some(call)
    }
}

impl Drop for Dial {
    fn drop(&mut self) {
        self.unwatch();
    }
}
