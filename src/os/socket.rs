//! Stream sockets: the launcher's, and those of a network.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::net::{self, SendFlags};

use super::Region;

/// A blocking socket of any family, which never raises SIGPIPE.
pub struct Stream(pub OwnedFd);

impl io::Read for Stream {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        Ok(rustix::io::read(&self.0, into)?)
    }
}

impl io::Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(net::send(&self.0, bytes, SendFlags::NOSIGNAL)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A copy of the socket that the parent left open as `number`.
pub fn inherit_socket(number: i32) -> io::Result<OwnedFd> {
    // SAFETY: the number is only passed to the kernel, which refuses one that is not open.
    let socket = unsafe { BorrowedFd::borrow_raw(number) };
    net::sockopt::socket_type(socket)?;
    socket.try_clone_to_owned()
}

pub fn is_same_user(socket: impl AsFd) -> bool {
    // Not rustix's call, whose result cannot hold the pid 0 of a peer in another pid namespace.
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let (socket, mut len) = (socket.as_fd().as_raw_fd(), size_of_val(&peer) as libc::socklen_t);
    // SAFETY: the kernel writes at most `len` bytes of a `ucred`.
    let code =
        unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut len) };
    code == 0 && peer.uid == rustix::process::geteuid().as_raw()
}

/// Puts off the choice of a port from `bind` to `connect`. Then connections to different places can share one. A
/// `bind` must find a port that nothing on the host uses, which takes ever longer, and fails at about 28,000.
pub fn bind_without_port(socket: impl AsFd) {
    let on: libc::c_int = 1;
    let (level, option) = (libc::IPPROTO_IP, libc::IP_BIND_ADDRESS_NO_PORT);
    // SAFETY: the option is an `int`. It serves IPv6 too.
    unsafe {
        libc::setsockopt(socket.as_fd().as_raw_fd(), level, option, (&raw const on).cast(), size_of_val(&on) as _)
    };
}

/// The state of the bytes that have been written to a TCP socket.
pub struct Delivery {
    /// Whether any are unsent or unacknowledged.
    pub is_pending: bool,
    /// The retransmissions, or probes of a closed window, that have had no answer.
    pub unanswered: u8,
    /// The time since the last acknowledgement of any kind.
    pub silence: std::time::Duration,
}

pub fn delivery(socket: impl AsFd) -> io::Result<Delivery> {
    let (socket, mut len) = (socket.as_fd().as_raw_fd(), size_of::<libc::tcp_info>() as libc::socklen_t);
    // SAFETY: zeros are a valid `tcp_info`, and the kernel writes at most `len` bytes of it.
    let (code, info) = unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        (libc::getsockopt(socket, libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut len), info)
    };
    counted(code.into())?;
    Ok(Delivery {
        is_pending: info.tcpi_unacked > 0 || info.tcpi_notsent_bytes > 0,
        unanswered: info.tcpi_retransmits.max(info.tcpi_probes),
        silence: std::time::Duration::from_millis(info.tcpi_last_ack_recv.into()),
    })
}

/// Sends what the socket takes of one region and then another.
pub fn send_regions(socket: impl AsFd, regions: [Region; 2]) -> rustix::io::Result<usize> {
    transfer(socket.as_fd(), regions, [libc::SYS_sendto, libc::SYS_sendmsg], libc::MSG_NOSIGNAL)
}

pub fn receive_regions(socket: impl AsFd, regions: [Region; 2]) -> rustix::io::Result<usize> {
    transfer(socket.as_fd(), regions, [libc::SYS_recvfrom, libc::SYS_recvmsg], 0)
}

/// `calls` are the system calls for one region and for two.
#[inline]
fn transfer(
    socket: BorrowedFd,
    regions: [Region; 2],
    calls: [libc::c_long; 2],
    flags: i32,
) -> rustix::io::Result<usize> {
    let mut parts = regions.map(|region| libc::iovec { iov_base: region.start().cast(), iov_len: region.len() });
    // SAFETY: the regions are valid, and zeros are a message with no address. A raw call is no cancellation point, which
    // costs two atomics in glibc.
    counted(unsafe {
        if regions[1].is_empty() {
            libc::syscall(calls[0], socket.as_raw_fd(), parts[0].iov_base, parts[0].iov_len, flags, 0usize, 0usize)
        } else {
            let mut message: libc::msghdr = std::mem::zeroed();
            message.msg_iov = parts.as_mut_ptr();
            message.msg_iovlen = 2;
            libc::syscall(calls[1], socket.as_raw_fd(), &raw mut message, flags)
        }
    })
}

fn counted(result: libc::c_long) -> rustix::io::Result<usize> {
    usize::try_from(result)
        .map_err(|_| rustix::io::Errno::from_io_error(&io::Error::last_os_error()).expect("from the OS"))
}
