//! Passing descriptors to other processes of the same user and host.
//!
//! They come through an abstract socket, which leaves nothing behind. Its name means nothing in another network
//! namespace, so for takers there, sockets appear for a moment in the folders that containers tend to share.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::PathBuf;

use rustix::io::retry_on_intr;
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use socket2::{Domain, SockAddr, Socket, Type};

use super::socket::is_same_user;

/// The kernel's `SCM_MAX_FD`.
const MAX_DESCRIPTORS: usize = 253;

fn paths(name: &str) -> [PathBuf; 4] {
    ["/dev/shm".into(), "/tmp".into(), std::env::temp_dir(), ".".into()].map(|folder| folder.join(name))
}

pub struct Handout {
    pub name: String,
    listener: UnixListener,
    files: Vec<(PathBuf, UnixListener)>,
}

/// A connection between a handout and a process that takes from it.
pub struct Taker(UnixStream);

impl Handout {
    pub fn open(with_files: bool) -> io::Result<Self> {
        let name = format!("underway-{:x}", super::random());
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        let bind = |path| UnixListener::bind(&path).ok().map(|listener| (path, listener));
        let files = paths(&name).into_iter().filter(|_| with_files).filter_map(bind).collect();
        Ok(Self { name, listener, files })
    }

    /// Removes the files. Whoever has come through one already is still served.
    pub fn remove_files(&self) {
        for (path, _) in &self.files {
            let _ = std::fs::remove_file(path);
        }
    }

    /// The next taker that has come through a file, if there is one.
    pub fn next_by_file(&self) -> io::Result<Option<Taker>> {
        for (_, listener) in &self.files {
            listener.set_nonblocking(true)?;
            match accept(listener) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                taker => return taker.map(Some),
            }
        }
        Ok(None)
    }

    /// Waits for a taker from this network namespace.
    pub fn next_by_name(&self) -> io::Result<Taker> {
        accept(&self.listener)
    }
}

fn accept(listener: &UnixListener) -> io::Result<Taker> {
    listener.incoming().find(|taker| taker.as_ref().map_or(true, is_same_user)).expect("endless").map(Taker)
}

impl Drop for Handout {
    fn drop(&mut self) {
        self.remove_files();
    }
}

impl Taker {
    /// From the handout's network namespace. It waits while the handout's queue is full.
    pub fn by_name(name: &str) -> io::Result<Self> {
        loop {
            match UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                giver => return giver.map(Self),
            }
        }
    }

    /// From any network namespace, without waiting. `None` if none of the handout's files is in sight.
    pub fn by_file(name: &str) -> Option<Self> {
        paths(name).iter().find_map(|path| {
            let socket = Socket::new(Domain::UNIX, Type::STREAM.nonblocking(), None).ok()?;
            socket.connect(&SockAddr::unix(path).ok()?).ok()?;
            socket.set_nonblocking(false).ok().map(|()| Self(socket.into()))
        })
    }

    pub fn give(self, descriptors: &[BorrowedFd]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        assert!(control.push(SendAncillaryMessage::ScmRights(descriptors)), "too many descriptors");
        retry_on_intr(|| net::sendmsg(&self.0, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL))?;
        Ok(())
    }

    /// Waits for the descriptors, of which there is at least one.
    pub fn take(self) -> io::Result<Vec<OwnedFd>> {
        if !is_same_user(&self.0) {
            return Err(io::Error::other("it belongs to another user"));
        }
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = retry_on_intr(|| {
            net::recvmsg(&self.0, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)
        })?;
        match control.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(descriptors)) if !received.flags.contains(ReturnFlags::CTRUNC) => {
                Ok(descriptors.collect())
            }
            _ => Err(io::Error::other("no descriptor came: is `ulimit -n` reached?")),
        }
    }
}
