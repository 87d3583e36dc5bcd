//! Descriptors that wake a sleeping thread: wake-up sockets and timers.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketAddrUnix, SocketFlags, SocketType};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

/// Not 0. It stands for a name in the abstract socket namespace.
pub type WakeAddress = u64;

/// A datagram socket. Unlike an eventfd, it can be signalled without holding a descriptor for it.
///
/// An abstract name belongs to a network namespace: the one in which the socket was created, whoever uses it. So
/// processes in different namespaces can wake each other if one process has created all their sockets.
pub struct WakeSocket {
    socket: OwnedFd,
    /// Sockets to send from when too many of `socket`'s datagrams are unread. A new one might be in the wrong namespace.
    spares: Vec<OwnedFd>,
    pub address: WakeAddress,
}

fn datagram_socket() -> rustix::io::Result<OwnedFd> {
    net::socket_with(AddressFamily::UNIX, SocketType::DGRAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)
}

fn name(address: WakeAddress) -> SocketAddrUnix {
    SocketAddrUnix::new_abstract_name(&address.to_ne_bytes()).expect("the name is short")
}

impl WakeSocket {
    pub fn new() -> io::Result<Self> {
        Self::among(Vec::new())
    }

    /// A socket for another process's [`Self::among`] or [`Self::move_to`].
    pub fn blank() -> io::Result<OwnedFd> {
        Ok(datagram_socket()?)
    }

    /// A wake-up socket in the network namespace where `blanks` were created, or in this process's if there are none.
    pub fn among(mut blanks: Vec<OwnedFd>) -> io::Result<Self> {
        let socket = blanks.pop().map_or_else(Self::blank, Ok)?;
        let wake_socket = Self { socket, spares: blanks, address: super::random() as u64 | 1 };
        net::bind(&wake_socket.socket, &name(wake_socket.address))?;
        Ok(wake_socket)
    }

    /// Moves this socket to the network namespace where `blank` was created, under the same address. Nobody may be
    /// polling it yet.
    pub fn move_to(&self, blank: OwnedFd) -> io::Result<()> {
        // SAFETY: both descriptors are owned here, and the second one stays open.
        if unsafe { libc::dup3(blank.as_raw_fd(), self.socket.as_raw_fd(), libc::O_CLOEXEC) } < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(net::bind(&self.socket, &name(self.address))?)
    }

    /// Makes the wake-up socket at `address` readable. That may be this one. Does nothing if it has been closed.
    #[cold]
    pub fn wake(&self, address: WakeAddress) {
        let send = |socket: &OwnedFd| net::sendto(socket, &[0], SendFlags::NOSIGNAL, &name(address));
        if [&self.socket].into_iter().chain(&self.spares).all(|socket| send(socket) == Err(Errno::AGAIN)) {
            // Either the target is readable already, or too many of this socket's datagrams are unread elsewhere.
            let _ = datagram_socket().and_then(|fresh| send(&fresh));
        }
    }

    /// Reads one wake-up. Any others end the next sleep at once, which does no harm.
    pub fn drain(&self) {
        let _ = net::recv(&self.socket, &mut [0], RecvFlags::empty());
    }
}

impl AsFd for WakeSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

pub struct Timer(OwnedFd);

impl Timer {
    pub fn new() -> io::Result<Self> {
        Ok(Self(time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK)?))
    }

    /// Makes the descriptor readable after `delay`, or never if that is zero. Until then it is not.
    pub fn set(&self, delay: Duration) {
        #[cfg(all(test, not(loom)))]
        if let Some(kernel) = super::simulated::kernel() {
            return kernel.set_timer(delay);
        }
        let once = Itimerspec { it_interval: Timespec::default(), it_value: delay.try_into().expect("short") };
        time::timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &once).expect("the timer is valid");
    }
}

impl AsFd for Timer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
