//! Stream sockets: the launcher's, and the one over which a node's leader hands out its shared memory.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use rustix::io::retry_on_intr;
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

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
    net::sockopt::socket_peercred(socket).is_ok_and(|peer| peer.uid == rustix::process::geteuid())
}

/// Passes a descriptor to other processes of the same user.
pub struct Handout {
    listener: UnixListener,
    pub name: String,
}

impl Handout {
    pub fn open() -> io::Result<Self> {
        let name = format!("underway-{:x}", super::random());
        Ok(Self { listener: UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?, name })
    }

    /// Returns when `takers` processes have been given `descriptor`.
    pub fn give(self, descriptor: BorrowedFd, takers: usize) -> io::Result<()> {
        for taker in self.listener.incoming().filter(|taker| taker.as_ref().map_or(true, is_same_user)).take(takers) {
            let (taker, mut space) = (taker?, [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
            let (descriptors, mut control) = ([descriptor], SendAncillaryBuffer::new(&mut space));
            control.push(SendAncillaryMessage::ScmRights(&descriptors));
            retry_on_intr(|| net::sendmsg(&taker, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL))?;
        }
        Ok(())
    }

    pub fn take(name: &str) -> io::Result<OwnedFd> {
        let giver = loop {
            match UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                giver => break giver?,
            }
        };
        if !is_same_user(&giver) {
            return Err(io::Error::other("it belongs to another user"));
        }
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        retry_on_intr(|| {
            net::recvmsg(&giver, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)
        })?;
        let descriptor = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        });
        descriptor.ok_or_else(|| io::Error::other("no descriptor came: is `ulimit -n` reached?"))
    }
}

/// With `more`, the kernel waits for the next bytes before it sends a short segment.
pub fn send_region(socket: impl AsFd, bytes: Region, more: bool) -> rustix::io::Result<usize> {
    let flags = libc::MSG_NOSIGNAL | if more { libc::MSG_MORE } else { 0 };
    // SAFETY: the region is valid. A raw call is no cancellation point, which costs two atomics in glibc.
    counted(unsafe {
        libc::syscall(libc::SYS_sendto, socket.as_fd().as_raw_fd(), bytes.start(), bytes.len(), flags, 0usize, 0)
    })
}

pub fn receive_region(socket: impl AsFd, into: Region) -> rustix::io::Result<usize> {
    // SAFETY: the region is valid and writable.
    counted(unsafe {
        libc::syscall(libc::SYS_recvfrom, socket.as_fd().as_raw_fd(), into.start(), into.len(), 0, 0usize, 0usize)
    })
}

fn counted(result: libc::c_long) -> rustix::io::Result<usize> {
    usize::try_from(result)
        .map_err(|_| rustix::io::Errno::from_io_error(&io::Error::last_os_error()).expect("from the OS"))
}
