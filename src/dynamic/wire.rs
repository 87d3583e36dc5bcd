//! A socket between two leaders, over which they swap lists of words. No call blocks, and none reads ahead.

use std::os::fd::OwnedFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};

use crate::error::Result;

/// A list begins with this, which changes with the protocol, and then its number of words.
const MARK: [u8; 8] = *b"undrway1";
const HEAD: usize = 16;

pub struct Wire {
    socket: OwnedFd,
    unsent: Vec<u8>,
    received: Vec<u8>,
}

impl Wire {
    pub fn over(socket: OwnedFd) -> Self {
        Self { socket, unsent: Vec::new(), received: Vec::new() }
    }

    pub(super) fn queue_bytes(&mut self, bytes: &[u8]) {
        self.unsent.extend(bytes);
    }

    pub fn queue(&mut self, words: &[u64]) {
        self.unsent.extend(MARK);
        self.unsent.extend([words.len() as u64].iter().chain(words).flat_map(|word| word.to_le_bytes()));
    }

    /// Sends what the socket takes, and receives until `len` bytes are buffered. True once they are.
    fn fill(&mut self, len: usize) -> Result<bool> {
        let broken = |cause: &dyn std::fmt::Display| {
            error!(Port, "the other side has closed the connection or its port: {cause}")
        };
        if !self.unsent.is_empty() {
            match send(&self.socket, &self.unsent, SendFlags::DONTWAIT | SendFlags::NOSIGNAL) {
                Ok(sent) => drop(self.unsent.drain(..sent)),
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(cause) => return Err(broken(&cause)),
            }
        }
        while self.received.len() < len {
            let mut piece = vec![0; (len - self.received.len()).min(1 << 16)];
            match recv(&self.socket, &mut piece[..], RecvFlags::DONTWAIT) {
                Ok((0, _)) => return Err(broken(&"end of file")),
                Ok((count, _)) => self.received.extend(&piece[..count]),
                Err(Errno::AGAIN | Errno::INTR) => return Ok(false),
                Err(cause) => return Err(broken(&cause)),
            }
        }
        Ok(true)
    }

    /// The next `len` bytes, once they have come and all of ours have left.
    pub(super) fn take(&mut self, len: usize) -> Result<Option<Vec<u8>>> {
        Ok((self.fill(len)? && self.unsent.is_empty()).then(|| std::mem::take(&mut self.received)))
    }

    /// What to sleep on until it can go on: a copy of its socket, and whether it has something to write.
    pub fn descriptors(&self) -> Vec<(OwnedFd, bool)> {
        Vec::from_iter(self.socket.try_clone().map(|socket| (socket, !self.unsent.is_empty())))
    }

    pub(super) fn has_hung_up(&self) -> bool {
        poll(&mut [PollFd::new(&self.socket, PollFlags::RDHUP)], Some(&Timespec::default())) == Ok(1)
    }

    /// Whether the port has let this caller in, which it says with one byte.
    pub fn is_admitted(&mut self) -> Result<bool> {
        Ok(self.take(1)?.is_some())
    }

    /// The other side's list, once the swap is over.
    pub fn step(&mut self) -> Result<Option<Vec<u64>>> {
        if !self.fill(HEAD)? {
            return Ok(None);
        }
        let words = |bytes: &[u8]| bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect::<Vec<_>>();
        ensure!(self.received.starts_with(&MARK), Port, "the other side is another MPI library, or another version");
        let len = (words(&self.received[..HEAD])[1] as usize).saturating_mul(8).saturating_add(HEAD);
        Ok(self.take(len)?.map(|bytes| words(&bytes[HEAD..])))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::*;

    fn pair() -> [Wire; 2] {
        <[_; 2]>::from(UnixStream::pair().unwrap()).map(|socket| Wire::over(socket.into()))
    }

    #[test]
    fn both_sides_swap_more_than_a_socket_holds() {
        let (mut wires, lists, mut got) =
            (pair(), [(0..200_000).collect::<Vec<u64>>(), vec![7; 300_000]], [None, None]);
        wires.iter_mut().zip(&lists).for_each(|(wire, list)| wire.queue(list));
        while got.contains(&None) {
            wires
                .iter_mut()
                .zip(&mut got)
                .filter(|it| it.1.is_none())
                .for_each(|(wire, got)| *got = wire.step().unwrap());
        }
        got.reverse();
        assert!(got == lists.map(Some));
    }

    #[test]
    fn other_bytes_and_a_hang_up_are_errors() {
        let [mut ours, mut theirs] = pair();
        theirs.queue_bytes(b"GET / HTTP/1.1\r\n\r\n");
        assert!(theirs.take(0).unwrap().is_some() && ours.step().unwrap_err().to_string().contains("another MPI"));
        drop(ours);
        assert!(theirs.has_hung_up() && theirs.step().is_err());
    }
}
