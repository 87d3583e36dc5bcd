//! One endpoint's windows, and the routing of packets to them.

use slab::Slab;

use super::direct::Direct;
use super::locks::{Claim, LockKind};
use super::packets::{Access, Addressed, Facts, Reply};
use super::window::Window;
use crate::coll;
use crate::error::Result;
use crate::model::KernelCache;
use crate::progress::Engine;
use crate::transport::Packet;
use crate::transport::kind::PUT;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct WindowId(pub u32);

/// A lock that a thread has requested without waiting for it.
#[derive(Clone, Copy)]
pub(super) struct LastLock {
    pub thread: usize,
    pub window: WindowId,
    pub rank: usize,
}

/// A lock in shared memory that a failed epoch has requested. A ticket cannot be handed back, so the lock is released
/// when its turn comes.
pub(super) struct AbandonedLock {
    pub window: WindowId,
    pub rank: usize,
    pub kind: LockKind,
    pub claim: Option<Claim>,
    pub is_gated: bool,
}

#[derive(Default)]
#[repr(C)]
pub struct Rma {
    pub(super) windows: Slab<Box<Window>>,
    /// Each thread's last lock, if it was requested without waiting for it.
    pub(super) last_locks: Vec<LastLock>,
    pub(super) abandoned_locks: Vec<AbandonedLock>,
    /// Whether the queue of a window in GPU memory is full. Polls then leave packets unread, since nothing else slows an
    /// origin whose requests get no replies.
    pub is_backed_up: bool,
    pub kernels: KernelCache,
    pub direct: Direct,
}

/// The library as one-sided operations see it.
pub trait OneSided: coll::Collectives {
    fn rma(&mut self) -> (&mut Rma, &mut Engine);

    #[inline(always)]
    fn window(&mut self, id: WindowId) -> &mut Window {
        &mut self.rma().0.windows[id.0 as usize]
    }
}

impl Rma {
    /// Handles a one-sided packet. An error means that the peer has broken the protocol.
    pub fn receive_packet(&mut self, engine: &mut Engine, packet: &Packet) -> Result<()> {
        let window = if packet.header.kind() == Facts::KIND {
            let Facts { context, wants_reply, .. } = packet.header.into();
            match self.windows.iter_mut().map(|(_, window)| window).find(|window| window.comm.context() == context) {
                // If two ranks ask each other at once, neither waits for the reply, which may come after the window is
                // freed.
                None if !wants_reply => return Ok(()),
                window => window,
            }
        } else {
            self.windows.get_mut(Addressed::from(packet.header).window as usize)
        };
        let window = window.ok_or_else(|| error!(Intern, "no such window"))?;
        let peer = window.comm.group().rank_of(packet.from).filter(|_| !window.is_direct());
        let peer = peer.ok_or_else(|| error!(Intern, "a window that the sender has no part in"))?;
        match packet.header.kind() {
            Reply::KIND => window.on_reply(engine, peer, packet.header.into(), packet.payload),
            Facts::KIND => window.on_facts(engine, peer, packet.header.into(), packet.payload),
            _ if window.is_on_device => {
                window.service.device.push(engine, peer, packet.header, packet.payload);
                self.is_backed_up |= window.service.device.is_full();
                Ok(())
            }
            _ => window.on_request(engine, &mut self.kernels, peer, packet.header, packet.payload),
        }
    }

    /// Gives a turn to the requests for windows that have GPU memory. True if any has moved.
    #[cold]
    pub fn serve_devices(&mut self, engine: &mut Engine) -> Result<bool> {
        let mut has_moved = false;
        self.is_backed_up = false;
        for (_, window) in self.windows.iter_mut().filter(|(_, window)| window.is_on_device) {
            has_moved |= window.serve_device_queue(engine, &mut self.kernels)?;
            self.is_backed_up |= window.service.device.is_full();
        }
        Ok(has_moved)
    }

    /// Handles the commonest request, a put into a window that nothing holds back, without a call.
    #[inline(always)]
    pub fn try_serve(&mut self, engine: &mut Engine, &Packet { header, payload, .. }: &Packet) -> bool {
        let Access { window, offset, start, typed, .. } = header.into();
        let is_contiguous_put = header.kind() == PUT && !typed && start == 0;
        let is_ready = |window: &Window| window.service.holds_nothing_back() && !window.is_on_device;
        let window = self.windows.get(window as usize).filter(|window| is_contiguous_put && is_ready(window));
        let Some(memory) = window.and_then(|window| window.own_bytes(offset as isize, payload.len())) else {
            return false;
        };
        memory.fetch_from(payload);
        engine.stats.bytes[usize::from(engine.by_progress_thread)] += payload.len() as u64;
        true
    }

    /// Whether a thread has requested a lock without waiting for it. See `sync::await_last_lock`.
    #[inline(always)]
    pub fn has_deferred_locks(&self) -> bool {
        !self.last_locks.is_empty()
    }

    pub fn window(&self, id: WindowId) -> &Window {
        &self.windows[id.0 as usize]
    }

    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.windows.iter().map(|(_, window)| &**window)
    }
}
