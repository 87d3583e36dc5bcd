//! Reading the output of a host's ranks, and writing its copies.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use slab::Slab;

use super::message::{Chunk, Up};
use super::poll::readable;

/// How long processes that the ranks left behind, such as a `tee`, get to finish writing.
const LINGER: Duration = Duration::from_secs(1);

/// One rank's standard output or standard error.
pub struct Pipe {
    pub reader: OwnedFd,
    pub rank: usize,
    pub pid: u32,
    pub stream: usize,
    pub copy: Option<File>,
}

#[derive(Default)]
pub struct Pipes {
    open: Slab<Pipe>,
    buffer: Vec<u8>,
    /// Only the copies are written.
    pub is_quiet: bool,
    /// When to stop waiting for pipes that still have a writer.
    overdue_at: Option<Instant>,
}

impl Pipes {
    pub fn add(&mut self, pipe: Pipe) {
        self.open.insert(pipe);
    }

    pub fn descriptors(&self) -> impl Iterator<Item = (usize, BorrowedFd<'_>)> {
        self.open.iter().map(|(key, pipe)| (key, pipe.reader.as_fd()))
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Reads once from a pipe that is ready.
    pub fn read(&mut self, key: usize, messages: &mut Vec<Up>) {
        let Some(Pipe { reader, rank, pid, stream, copy }) = self.open.get_mut(key) else { return };
        self.buffer.resize(1 << 16, 0);
        let length = rustix::io::retry_on_intr(|| rustix::io::read(&*reader, &mut self.buffer[..])).unwrap_or(0);
        if length == 0 {
            return self.close(key, messages);
        }
        let bytes = self.buffer[..length].to_vec();
        if let Some(Err(error)) = copy.as_mut().map(|file| file.write_all(&bytes)) {
            *copy = None;
            messages.push(Up::OutputLost(error.to_string()));
        }
        if !self.is_quiet {
            let has_more = rustix::io::ioctl_fionread(&*reader).is_ok_and(|bytes| bytes > 0);
            messages.push(Up::Output(Chunk { rank: *rank, pid: *pid, stream: *stream, bytes, has_more }));
        }
    }

    fn close(&mut self, key: usize, messages: &mut Vec<Up>) {
        if let Some(Pipe { rank, pid, stream, .. }) = self.open.try_remove(key) {
            messages.push(Up::Output(Chunk { rank, pid, stream, bytes: Vec::new(), has_more: false }));
        }
    }

    /// Closes a stream that nobody reads, so that its writer gets `SIGPIPE`.
    pub fn close_stream(&mut self, rank: usize, stream: usize, messages: &mut Vec<Up>) {
        if let Some((key, _)) = self.open.iter().find(|(_, pipe)| (pipe.rank, pipe.stream) == (rank, stream)) {
            self.close(key, messages);
        }
    }

    /// Call when the ranks have ended.
    pub fn linger(&mut self) {
        self.overdue_at.get_or_insert(Instant::now() + LINGER);
    }

    /// When [`Self::close_overdue`] must next be called.
    pub fn deadline(&self) -> Option<Instant> {
        self.overdue_at.filter(|_| !self.is_empty())
    }

    /// After [`LINGER`], reads the pipes that still have a writer once more, and closes them. What is left in the others
    /// is finite, so even a slow reader gets all of it.
    pub fn close_overdue(&mut self, messages: &mut Vec<Up>) {
        if self.deadline().is_none_or(|deadline| Instant::now() < deadline) {
            return;
        }
        let events = |descriptor| readable(descriptor, Some(Duration::ZERO)).unwrap_or(PollFlags::empty());
        let all: Vec<_> = self.descriptors().map(|(key, descriptor)| (key, events(descriptor))).collect();
        for (key, events) in all.into_iter().filter(|(_, events)| !events.contains(PollFlags::HUP)) {
            if events.contains(PollFlags::IN) {
                self.read(key, messages);
            }
            self.close(key, messages);
        }
    }
}
