//! The connection between an agent and its parent. It never blocks.
//!
//! The agent first sends a line with its version, which any version can read. After that, each message is its length in
//! four bytes, and its fields as `postcard` writes them.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::PollFlags;
use rustix::io::Errno;
use serde::Serialize;
use serde::de::DeserializeOwned;

const GREETING: &[u8] = b"This is the agent of ";

/// The heartbeats that are sent within the link timeout.
pub const BEATS_PER_TIMEOUT: u32 = 4;

pub struct Link {
    reader: OwnedFd,
    /// `None` if the reader is written to as well.
    writer: Option<OwnedFd>,
    incoming: Vec<u8>,
    /// How much of `incoming` has been taken.
    taken: usize,
    outgoing: VecDeque<u8>,
    /// Whether the other side has closed it. Messages may still be waiting.
    pub is_closed: bool,
    /// Our heartbeats since the other side last spoke. Counting these, and not seconds, forgives a suspended job.
    silent_beats: u32,
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).expect("every message can be written");
    let length = frame.len() as u32 - 4;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    frame
}

impl Link {
    pub fn new(reader: OwnedFd, writer: Option<OwnedFd>) -> io::Result<Self> {
        for descriptor in writer.iter().chain([&reader]) {
            rustix::io::ioctl_fionbio(descriptor, true)?;
        }
        let (incoming, outgoing) = Default::default();
        Ok(Self { reader, writer, incoming, taken: 0, outgoing, is_closed: false, silent_beats: 0 })
    }

    fn writer(&self) -> BorrowedFd<'_> {
        self.writer.as_ref().unwrap_or(&self.reader).as_fd()
    }

    /// The descriptors and events that make [`Self::transfer`] worth calling.
    pub fn interests(&self) -> Vec<(BorrowedFd<'_>, PollFlags)> {
        let mut interests = vec![(self.reader.as_fd(), PollFlags::IN)];
        if !self.outgoing.is_empty() {
            interests.push((self.writer(), PollFlags::OUT));
        }
        interests
    }

    /// Queues a message from [`encode`].
    pub fn queue(&mut self, frame: &[u8]) {
        self.outgoing.extend(frame);
    }

    /// The line begins with a newline, since a login script may have left an unfinished one.
    pub fn greet(&mut self) {
        self.queue(&[b"\n", GREETING, underway::VERSION.as_bytes(), b"\n"].concat());
    }

    /// Writes what there is room for. After an error the reading side shows that the link is closed.
    pub fn flush(&mut self) {
        while !self.outgoing.is_empty() {
            match rustix::io::write(self.writer(), self.outgoing.as_slices().0) {
                Ok(written) => drop(self.outgoing.drain(..written)),
                Err(Errno::AGAIN | Errno::INTR) => return,
                Err(_) => self.outgoing.clear(),
            }
        }
    }

    /// Writes what there is room for, and reads once.
    pub fn transfer(&mut self) {
        self.flush();
        self.incoming.drain(..std::mem::take(&mut self.taken));
        self.incoming.reserve(1 << 16);
        match rustix::io::read(&self.reader, rustix::buffer::spare_capacity(&mut self.incoming)) {
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(0) | Err(_) => self.is_closed = true,
            Ok(_) => self.silent_beats = 0,
        }
    }

    /// The agent's version, once it has come. The lines that login scripts print before it are dropped.
    pub fn greeting(&mut self) -> Option<String> {
        loop {
            let rest = &self.incoming[self.taken..];
            let line = &rest[..rest.iter().position(|&byte| byte == b'\n')?];
            self.taken += line.len() + 1;
            if let Some(version) = line.strip_prefix(GREETING) {
                return Some(String::from_utf8_lossy(version).into());
            }
        }
    }

    /// The next message, if it has come whole.
    pub fn receive<T: DeserializeOwned>(&mut self) -> postcard::Result<Option<T>> {
        let Some((length, rest)) = self.incoming[self.taken..].split_first_chunk() else { return Ok(None) };
        let Some(fields) = rest.get(..u32::from_le_bytes(*length) as usize) else { return Ok(None) };
        self.taken += length.len() + fields.len();
        postcard::from_bytes(fields).map(Some)
    }

    /// Counts one of our heartbeats, and tells whether the other side has been silent for the link timeout.
    pub fn has_timed_out(&mut self) -> bool {
        self.silent_beats += 1;
        self.silent_beats > BEATS_PER_TIMEOUT
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::*;

    fn pair() -> [Link; 2] {
        <[_; 2]>::from(UnixStream::pair().unwrap()).map(|socket| Link::new(socket.into(), None).unwrap())
    }

    #[test]
    fn messages_of_any_length_follow_the_greeting() {
        let [mut agent, mut parent] = pair();
        let sent = ["", "short", &"long".repeat(1 << 18)].map(String::from);
        agent.queue(b"Welcome\nto this host");
        agent.greet();
        sent.iter().for_each(|text| agent.queue(&encode(text)));
        agent.flush();
        parent.transfer();
        assert_eq!(parent.greeting().as_deref(), Some(underway::VERSION));
        let mut received = Vec::new();
        while received.len() < sent.len() {
            agent.flush();
            parent.transfer();
            received.extend(parent.receive::<String>().unwrap());
        }
        assert_eq!(received, sent);
        drop(agent);
        parent.transfer();
        assert!(parent.is_closed);
    }

    #[test]
    fn only_unbroken_silence_times_out() {
        let [mut agent, mut parent] = pair();
        assert!((0..BEATS_PER_TIMEOUT).all(|_| !parent.has_timed_out()));
        agent.queue(&encode(&[0xffu8; 3]));
        agent.flush();
        parent.transfer();
        assert!(parent.receive::<String>().is_err());
        assert_eq!((0..=BEATS_PER_TIMEOUT).position(|_| parent.has_timed_out()), Some(BEATS_PER_TIMEOUT as usize));
    }
}
