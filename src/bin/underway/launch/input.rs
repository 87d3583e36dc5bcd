//! Standard input for ranks that cannot share the launcher's own. It travels one block at a time, so it takes no more
//! memory however slowly they read.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use rustix::io::Errno;

use super::message::Up;
use super::poll::readable;

const BLOCK: usize = 256 << 10;
/// How often a job in the background tries whether it may read its terminal.
const RETRY_EVERY: Duration = Duration::from_millis(200);

/// The next block of standard input, which is empty at the end.
fn read_block() -> Vec<u8> {
    let (input, mut block) = (rustix::stdio::stdin(), Vec::with_capacity(BLOCK));
    loop {
        match rustix::io::read(input, rustix::buffer::spare_capacity(&mut block)) {
            Err(Errno::AGAIN | Errno::INTR) => drop(readable(input, None)),
            Err(Errno::IO) if rustix::termios::isatty(input) => std::thread::sleep(RETRY_EVERY),
            _ => return block,
        }
    }
}

/// The launcher's side. It reads on a thread, since it may not make an input that it shares nonblocking.
pub struct Source {
    requests: Sender<()>,
    /// The hosts with readers, and those that have yet to take the last block.
    hosts: BTreeSet<usize>,
    awaited: BTreeSet<usize>,
    is_wanted: bool,
}

impl Source {
    /// `post` gets each block, on another thread.
    pub fn start(hosts: BTreeSet<usize>, post: impl Fn(Vec<u8>) + Send + 'static) -> io::Result<Self> {
        let (requests, received) = channel();
        std::thread::Builder::new().spawn(move || {
            post(read_block());
            received.iter().for_each(|()| post(read_block()));
        })?;
        Ok(Self { requests, awaited: hosts.clone(), hosts, is_wanted: false })
    }

    /// Notes that a host has taken the last block.
    pub fn on_taken(&mut self, host: usize, wants_more: bool) {
        self.is_wanted |= wants_more;
        if self.awaited.remove(&host) && self.awaited.is_empty() {
            self.awaited = self.hosts.clone();
            if std::mem::take(&mut self.is_wanted) {
                let _ = self.requests.send(());
            }
        }
    }

    pub fn lose(&mut self, host: usize) {
        self.hosts.remove(&host);
        self.on_taken(host, false);
    }
}

/// A host's side: the pipes to its ranks.
#[derive(Default)]
pub struct Feed {
    /// Each pipe that is open, and how much of the block it has taken.
    pipes: Vec<(OwnedFd, usize)>,
    has_readers: bool,
    block: Option<Vec<u8>>,
}

impl Feed {
    pub fn add(&mut self, pipe: OwnedFd) -> io::Result<()> {
        rustix::io::ioctl_fionbio(&pipe, true)?;
        self.pipes.push((pipe, 0));
        self.has_readers = true;
        Ok(())
    }

    pub fn offer(&mut self, host: usize, block: &[u8]) -> Option<Up> {
        if !self.has_readers {
            return None;
        }
        if block.is_empty() {
            self.pipes.clear();
        }
        self.pipes.iter_mut().for_each(|(_, taken)| *taken = 0);
        self.block = Some(block.to_vec());
        self.write(host)
    }

    /// The pipes that have yet to take some of the block.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let length = self.block.as_ref().map_or(0, Vec::len);
        self.pipes.iter().filter(move |(_, taken)| *taken < length).map(|(pipe, _)| pipe.as_fd())
    }

    /// Writes what there is room for. Once all pipes have the block, returns the message that says so.
    pub fn write(&mut self, host: usize) -> Option<Up> {
        let block = self.block.as_ref()?;
        self.pipes.retain_mut(|(pipe, taken)| match rustix::io::write(&*pipe, &block[*taken..]) {
            Ok(written) => {
                *taken += written;
                true
            }
            Err(error) => [Errno::AGAIN, Errno::INTR].contains(&error),
        });
        if self.descriptors().next().is_some() {
            return None;
        }
        self.block = None;
        Some(Up::InputTaken { host, wants_more: !self.pipes.is_empty() })
    }
}

#[test]
fn a_lost_host_holds_no_input_up() {
    let (requests, received) = channel();
    let mut source = Source { requests, hosts: [0, 1, 2].into(), awaited: [0, 1, 2].into(), is_wanted: false };
    source.on_taken(0, true);
    source.on_taken(1, true);
    source.lose(1);
    assert_eq!(received.try_iter().count(), 0);
    source.lose(2);
    source.on_taken(0, true);
    assert_eq!(received.try_iter().count(), 2);
}
