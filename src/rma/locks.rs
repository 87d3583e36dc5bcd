//! The locks of a window: in shared memory, and at a target that grants them by message. Both serve in order.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::attachments::Attachments;
use super::spinlocks::Spinlocks;
use crate::os::Plain;
use crate::os::sync::Padded;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    Shared,
    Exclusive,
}

impl LockKind {
    /// Shared requests count in a word's upper half, where an overflow harms nothing, and exclusive ones in the lower.
    fn step(self) -> u64 {
        if self == Self::Shared { 1 << 32 } else { 1 }
    }
}

/// What a request for a lock in shared memory still waits for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Claim {
    /// Waits for this ticket's turn.
    Ticket(u64),
    /// A writer that waits for this ticket's turn, and then at the gate.
    TicketThenGate(u64),
    /// A lock-all, which takes no ticket. It waits until this many writers have released the lock, and then at the
    /// gate.
    Writers(u32),
    /// Waits for the writer that is inside the gate to leave.
    Gate,
}

/// The gate's bit for a writer. The others count readers.
const WRITER: u32 = 1 << 31;

/// A reader-writer ticket lock.
#[derive(Default)]
#[repr(C)]
struct TicketLock {
    requested: AtomicU64,
    released: AtomicU64,
    /// A bit for each origin, by its rank modulo 64, that sleeps until the next release.
    sleepers: AtomicU64,
}

/// One target's locks, in a window within one node.
///
/// Where a lock-all asks for a target only when it uses that, it passes the writers that came after it began, for the
/// reason that [`LockQueue`] gives. A gate then keeps it and the writers apart.
#[derive(Default)]
#[repr(C)]
pub struct SharedLocks {
    ticket_lock: Padded<TicketLock>,
    gate: Padded<AtomicU32>,
    /// How many of its fences the target has ended: see `fence`.
    pub(super) fences: Padded<AtomicU32>,
    /// Counts the target's flushes and syncs that waited for nothing. Each of them answers requests.
    pub(super) visits: Padded<AtomicU32>,
    pub(super) spinlocks: Spinlocks,
    pub(super) attachments: Attachments,
}

// SAFETY: all its fields are atomics.
unsafe impl Plain for SharedLocks {}

impl SharedLocks {
    /// Joins the queue, and returns the ticket to wait with.
    #[inline]
    pub fn request(&self, kind: LockKind) -> u64 {
        self.ticket_lock.0.requested.fetch_add(kind.step(), AcqRel)
    }

    /// Takes the lock if that needs no waiting.
    #[inline(always)]
    pub fn try_acquire(&self, kind: LockKind) -> bool {
        let ticket = self.ticket_lock.0.requested.load(Relaxed);
        self.is_granted(kind, ticket)
            && self
                .ticket_lock
                .0
                .requested
                .compare_exchange(ticket, ticket.wrapping_add(kind.step()), AcqRel, Relaxed)
                .is_ok()
    }

    /// A shared lock waits for the exclusive ones before it, and an exclusive one for all.
    #[inline]
    pub fn is_granted(&self, kind: LockKind, ticket: u64) -> bool {
        let released = self.ticket_lock.0.released.load(Acquire);
        if kind == LockKind::Shared { released as u32 == ticket as u32 } else { released == ticket }
    }

    #[inline]
    pub fn release(&self, kind: LockKind) {
        self.ticket_lock.0.released.fetch_add(kind.step(), AcqRel);
    }

    /// A number that changes with each release.
    pub fn releases(&self) -> u64 {
        self.ticket_lock.0.released.load(Relaxed)
    }

    /// Asks that the next release notify `origin`, which must then look at the lock again.
    pub fn add_sleeper(&self, origin: usize) {
        self.ticket_lock.0.sleepers.fetch_or(1 << (origin % 64), SeqCst);
    }

    /// Whether the caller, which has just released the lock, has somebody to notify.
    #[inline(always)]
    pub fn has_sleepers(&self) -> bool {
        self.ticket_lock.0.sleepers.load(SeqCst) != 0
    }

    /// The origins below `size` that the caller must notify.
    pub fn take_sleepers(&self, size: usize) -> impl Iterator<Item = usize> {
        let bits = self.ticket_lock.0.sleepers.swap(0, AcqRel);
        (0..size).filter(move |origin| bits >> (origin % 64) & 1 == 1)
    }

    pub fn writers_so_far(&self) -> u32 {
        self.ticket_lock.0.requested.load(Acquire) as u32
    }

    /// Tries to advance `claim`. Returns what it still waits for, or `None` once the lock is held.
    #[unsafe(link_section = ".hot_rma")]
    pub fn advance(&self, kind: LockKind, claim: Claim) -> Option<Claim> {
        let is_over = match claim {
            Claim::Ticket(ticket) => self.is_granted(kind, ticket),
            Claim::TicketThenGate(ticket) => {
                self.is_granted(kind, ticket) && self.gate.0.compare_exchange(0, WRITER, Acquire, Relaxed).is_ok()
            }
            Claim::Writers(count)
                if (self.ticket_lock.0.released.load(Acquire) as u32).wrapping_sub(count) as i32 >= 0 =>
            {
                self.gate.0.fetch_add(1, AcqRel);
                return self.advance(kind, Claim::Gate);
            }
            Claim::Writers(_) => false,
            Claim::Gate => self.gate.0.load(Acquire) & WRITER == 0,
        };
        (!is_over).then_some(claim)
    }

    /// Releases a lock that has come through the gate.
    pub fn leave(&self, kind: LockKind) {
        self.gate.0.fetch_sub(if kind == LockKind::Shared { 1 } else { WRITER }, Release);
        if kind == LockKind::Exclusive {
            self.release(kind);
        }
    }
}

/// A target's own record of its lock, where that is not in shared memory.
///
/// A lock-all requests a target's lock only when it first uses that target, while it holds others. In order of arrival,
/// two such epochs could deadlock behind two writers. So requests are served in the order of a Lamport clock, and those
/// of a lock-all carry the time at which it began. An epoch then waits only for older ones.
#[derive(Default)]
pub struct LockQueue {
    holders: usize,
    exclusive: bool,
    clock: u64,
    /// The requests that wait, ordered by time.
    waiting: VecDeque<(usize, LockKind, u64)>,
}

impl LockQueue {
    pub fn clock(&self) -> u64 {
        self.clock
    }

    /// Advances the Lamport clock, and returns a time later than all that this rank has heard of.
    pub fn tick(&mut self) -> NonZeroU64 {
        self.clock = self.clock.saturating_add(1);
        NonZeroU64::new(self.clock).expect("it has advanced")
    }

    #[inline(always)]
    pub fn hear(&mut self, time: u64) {
        self.clock = self.clock.max(time);
    }

    /// Queues a request. `since` is given only for a lock-all, and is the time at which that began.
    pub fn request(&mut self, origin: usize, kind: LockKind, since: Option<NonZeroU64>) {
        let time = since.unwrap_or_else(|| self.tick()).get();
        self.hear(time);
        self.waiting.insert(self.waiting.partition_point(|&(.., other)| other <= time), (origin, kind, time));
    }

    /// Takes back a request that has not been granted.
    pub fn withdraw(&mut self, origin: usize) {
        self.waiting.retain(|request| request.0 != origin);
    }

    /// Releases one hold of the lock. False if nobody holds it.
    pub fn release(&mut self) -> bool {
        let was_held = self.holders > 0;
        self.holders = self.holders.saturating_sub(1);
        was_held
    }

    /// Grants the lock to the next origin if it can, and returns that origin.
    pub fn grant(&mut self) -> Option<usize> {
        let &(origin, kind, _) = self.waiting.front()?;
        if self.holders > 0 && (self.exclusive || kind == LockKind::Exclusive) {
            return None;
        }
        self.holders += 1;
        self.exclusive = kind == LockKind::Exclusive;
        self.waiting.pop_front();
        Some(origin)
    }
}

#[cfg(test)]
mod tests {
    use super::LockKind::{Exclusive, Shared};
    use super::*;

    #[test]
    fn both_locks_serve_in_order() {
        let (kinds, mut queue) = ([Shared, Shared, Exclusive, Shared, Exclusive], LockQueue::default());
        let locks = SharedLocks::default();
        let tickets = kinds.map(|kind| locks.request(kind));
        kinds.iter().enumerate().for_each(|(origin, &kind)| queue.request(origin, kind, None));
        for holders in [&[0, 1][..], &[2], &[3], &[4]] {
            assert_eq!(std::iter::from_fn(|| queue.grant()).collect::<Vec<_>>(), holders);
            let granted = (holders[0]..kinds.len()).filter(|&origin| locks.is_granted(kinds[origin], tickets[origin]));
            assert_eq!(granted.collect::<Vec<_>>(), holders);
            for &origin in holders {
                locks.release(kinds[origin]);
                assert!(queue.release());
            }
        }
        assert!(!queue.release());
    }

    #[test]
    fn the_gate_keeps_a_lock_all_and_writers_apart() {
        let locks = SharedLocks::default();
        let early = Claim::Writers(locks.writers_so_far());
        assert_eq!(locks.advance(Shared, early), None);
        let writer = Claim::TicketThenGate(locks.request(Exclusive));
        let late = Claim::Writers(locks.writers_so_far());
        assert_eq!(
            [(Exclusive, writer), (Shared, late), (Shared, early)].map(|it| locks.advance(it.0, it.1)),
            [Some(writer), Some(late), None]
        );
        (0..2).for_each(|_| locks.leave(Shared));
        assert_eq!(
            [(Exclusive, writer), (Shared, early)].map(|it| locks.advance(it.0, it.1)),
            [None, Some(Claim::Gate)]
        );
        locks.leave(Exclusive);
        assert_eq!([Claim::Gate, late].map(|claim| locks.advance(Shared, claim)), [None; 2]);
    }

    #[test]
    fn a_lock_all_passes_only_the_writers_that_came_after_it_began() {
        let (mut queue, mut origin) = (LockQueue::default(), LockQueue::default());
        let early = origin.tick();
        queue.request(0, Shared, Some(early));
        queue.request(1, Exclusive, None);
        origin.hear(queue.clock());
        queue.request(2, Shared, Some(origin.tick()));
        queue.request(3, Shared, Some(early));
        for holders in [&[0, 3][..], &[1], &[2]] {
            assert_eq!(std::iter::from_fn(|| queue.grant()).collect::<Vec<_>>(), holders);
            assert!(holders.iter().all(|_| queue.release()));
        }
    }
}
