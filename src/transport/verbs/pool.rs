//! Registered buffers of one size: some posted for receiving, and the rest for sending.

use std::io;

use super::nic::{Completions, Nic, QueuePair, Registration, SharedQueue, Usage, Work};
use crate::os::{self, Region};

pub struct Pool {
    pub completions: Completions,
    pub receives: SharedQueue,
    /// Never freed, since the NIC may write to it until the process ends.
    memory: Region<'static>,
    pub registration: Registration,
    each: usize,
    /// The buffers below this number are for receiving. A buffer's number is the id of its work.
    posted: usize,
    free: Vec<usize>,
}

impl Pool {
    /// `other_work` is how many other work requests may complete on the pool's completion queue.
    pub fn new(nic: &Nic, each: usize, receives: usize, sends: usize, other_work: usize) -> io::Result<Self> {
        let memory = os::lasting_pages(each * (receives + sends)).map_err(io::Error::other)?;
        let pool = Self {
            completions: nic.completions(receives + sends + other_work)?,
            receives: nic.shared_queue(receives)?,
            registration: nic.register(memory, Usage::Sink)?,
            memory,
            each,
            posted: receives,
            free: (receives..receives + sends).collect(),
        };
        (0..receives).try_for_each(|buffer| pool.repost(buffer)).map(|()| pool)
    }

    /// The buffer with this number. Its memory is never freed, not even with the pool.
    pub fn buffer(&self, number: usize) -> Region<'static> {
        self.memory.part(number * self.each, self.each)
    }

    pub fn is_for_receiving(&self, number: usize) -> bool {
        number < self.posted
    }

    pub fn repost(&self, number: usize) -> io::Result<()> {
        self.receives.post(number as u64, self.buffer(number), &self.registration)
    }

    /// Sends `len` bytes that `fill` writes. False if no buffer is free.
    pub fn send(&mut self, pair: QueuePair, work: Work, len: usize, fill: impl FnOnce(Region)) -> io::Result<bool> {
        let Some(number) = self.take() else { return Ok(false) };
        let bytes = self.buffer(number).part(0, len);
        fill(bytes);
        let posted = pair.post(number as u64, work, bytes, &self.registration);
        if posted.is_err() {
            self.sent(number);
        }
        posted.map(|()| true)
    }

    /// A buffer for sending, until [`Self::sent`].
    pub fn take(&mut self) -> Option<usize> {
        self.free.pop()
    }

    pub fn has_free(&self) -> bool {
        !self.free.is_empty()
    }

    /// Takes back the buffer of a send that has completed.
    pub fn sent(&mut self, number: usize) {
        self.free.push(number);
    }
}
