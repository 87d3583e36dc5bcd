//! The epoll sets that watch the sockets, and the keys in them.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};

use rustix::event::{Timespec, epoll};

use crate::error::{Context, Result};

/// The key under which the listener's sockets are watched.
pub const LISTENER: u64 = u64::MAX;
/// The key of the timer.
pub const TICK: u64 = LISTENER - 1;
/// The key of the epoll set that watches full sockets.
pub const ROOM: u64 = LISTENER - 2;
/// The key of the descriptor that announces failed links.
pub const FAILURES: u64 = LISTENER - 3;
/// The first key of a dial. A lower key is the number of a connection.
pub const DIALS: u64 = 1 << 32;

pub fn new_watcher() -> Result<OwnedFd> {
    epoll::create(epoll::CreateFlags::CLOEXEC).context("cannot watch sockets")
}

pub fn watch(watcher: &OwnedFd, source: impl AsFd, key: u64) -> io::Result<()> {
    Ok(epoll::add(watcher, source, epoll::EventData::new_u64(key), epoll::EventFlags::IN)?)
}

/// Watches a socket for room, or for the end of its connect.
pub fn watch_writable(watcher: &OwnedFd, socket: impl AsFd, key: u64) -> io::Result<()> {
    Ok(epoll::add(watcher, socket, epoll::EventData::new_u64(key), epoll::EventFlags::OUT)?)
}

/// Appends the keys that are ready in an epoll set, without waiting.
pub fn ready_keys(watcher: &OwnedFd, keys: &mut Vec<u64>) {
    let mut events = [MaybeUninit::uninit(); 64];
    if let Ok((events, _)) = epoll::wait(watcher, &mut events, Some(&Timespec::default())) {
        keys.extend(events.iter().map(|event: &epoll::Event| event.data.u64()));
    }
}
