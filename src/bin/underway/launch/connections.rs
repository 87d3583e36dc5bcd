//! The ranks' PMI sockets. Each has the one that it was started with, and another if a wrapper has closed that.
//! Ranks are counted within the host.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use slab::Slab;

const LONGEST_REQUEST: usize = 1 << 16;

struct Connection {
    rank: usize,
    socket: UnixStream,
    unfinished: Vec<u8>,
}

pub struct Connections {
    open: Slab<Connection>,
    /// For each rank, the connection that it last spoke on, while that is open.
    current: Vec<Option<usize>>,
}

impl Connections {
    pub fn new(ranks: usize) -> Self {
        Self { open: Slab::new(), current: vec![None; ranks] }
    }

    pub fn add(&mut self, rank: usize, socket: UnixStream) -> io::Result<()> {
        // A rank that never reads its replies must not stop the launcher.
        socket.set_nonblocking(true)?;
        self.current[rank] = Some(self.open.insert(Connection { rank, socket, unfinished: Vec::new() }));
        Ok(())
    }

    pub fn sockets(&self) -> impl Iterator<Item = (usize, BorrowedFd<'_>)> {
        self.open.iter().map(|(key, connection)| (key, connection.socket.as_fd()))
    }

    pub fn is_connected(&self, rank: usize) -> bool {
        self.current[rank].is_some()
    }

    /// The connection of `rank`, if it has something to read.
    pub fn unread(&self, rank: usize) -> Option<usize> {
        let has_bytes = |it: &Connection| rustix::io::ioctl_fionread(&it.socket).is_ok_and(|bytes| bytes > 0);
        self.open.iter().find(|(_, it)| it.rank == rank && has_bytes(it)).map(|(key, _)| key)
    }

    /// Reads once from connection `key`, and gives its rank and the requests that are now whole.
    pub fn read(&mut self, key: usize) -> Option<(usize, Vec<String>)> {
        let Connection { rank, socket, unfinished } = self.open.get_mut(key)?;
        let (rank, mut buffer) = (*rank, [0; 4096]);
        let length = match socket.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return None,
            result => result.unwrap_or(0),
        };
        unfinished.extend(&buffer[..length]);
        if length == 0 || unfinished.len() > LONGEST_REQUEST {
            self.open.remove(key);
            self.current[rank].take_if(|current| *current == key);
            return Some((rank, Vec::new()));
        }
        self.current[rank] = Some(key);
        let whole = unfinished.iter().rposition(|byte| *byte == b'\n').map_or(0, |newline| newline + 1);
        let text = String::from_utf8_lossy(unfinished.drain(..whole).as_slice()).into_owned();
        Some((rank, text.lines().map(String::from).collect()))
    }

    pub fn send(&self, rank: usize, reply: &str) {
        // If the rank has died, SIGCHLD will say so.
        let _ = self.current[rank].map(|key| (&self.open[key].socket).write_all(reply.as_bytes()));
    }
}
