//! What an endpoint tells its node about itself, so that no wake-up is lost and none is wasted.

use crate::os::sync::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use crate::os::sync::{self, AtomicU32, Padded};

/// The bits of [`Presence::waiting`]: a thread is in a wait; it accepts hand-offs; a sender has made one; and that is urgent.
const WAITING: u32 = 1;
const ACCEPTS: u32 = 2;
const HANDED_OFF: u32 = 4;
const URGENT: u32 = 8;

/// The words that every sender reads. They change rarely.
#[derive(Default)]
#[repr(C)]
struct Flags {
    /// 1 from when a thread prepares to sleep until it is notified.
    armed: AtomicU32,
    /// A bit for each sender, by its number modulo 32, that sleeps until this endpoint has read.
    blocked_senders: AtomicU32,
}

#[derive(Default)]
#[repr(C)]
pub struct Presence {
    flags: Padded<Flags>,
    /// Only a peer that needs something reads it.
    waiting: Padded<AtomicU32>,
    /// 1 from when the progress thread is notified until it starts to look.
    progress_requested: Padded<AtomicU32>,
}

impl Presence {
    /// Call it only while hand-offs are refused.
    #[inline(always)]
    pub fn set_waiting(&self, is_waiting: bool) {
        self.waiting.0.store(if is_waiting { WAITING } else { 0 }, Relaxed);
    }

    /// Whether a thread is in a wait, asleep or not.
    #[inline(always)]
    pub fn is_waiting(&self) -> bool {
        self.waiting.0.load(Relaxed) != 0
    }

    /// Promises that the calling thread, which is in a wait, or else the progress thread reads whatever is handed off.
    pub fn accept_hand_offs(&self) {
        if self.waiting.0.load(Relaxed) == WAITING {
            self.waiting.0.store(WAITING | ACCEPTS, Relaxed);
        }
    }

    /// Ends that promise. If the caller must see to the packets that have come, tells whether that is urgent.
    pub fn refuse_hand_offs(&self) -> Option<bool> {
        if self.waiting.0.load(Relaxed) & ACCEPTS == 0 {
            return None;
        }
        let word = self.waiting.0.swap(WAITING, AcqRel);
        (word & HANDED_OFF != 0).then_some(word & URGENT != 0)
    }

    /// True if the packets that the caller has pushed are sure to be read, so that it needs no timer.
    pub fn hand_off(&self, is_urgent: bool) -> bool {
        let bits = if is_urgent { HANDED_OFF | URGENT } else { HANDED_OFF };
        self.waiting.0.fetch_update(AcqRel, Relaxed, |word| (word & ACCEPTS != 0).then_some(word | bits)).is_ok()
    }

    /// Makes the next sender notify. True if it would have already.
    ///
    /// A sender has no fence, so one that has just found this unarmed may still hold its packet in a store buffer. The first
    /// sleep after arming is therefore a nap, and the sleeper polls again before a long one.
    pub fn arm(&self) -> bool {
        self.flags.0.armed.swap(1, SeqCst) == 1
    }

    /// Whether the caller, which has just stored something that may be awaited here, must notify.
    #[inline(always)]
    pub fn must_notify(&self) -> bool {
        sync::light_fence();
        self.flags.0.armed.load(Relaxed) == 1 && self.flags.0.armed.swap(0, Acquire) == 1
    }

    /// Asks to be notified when this endpoint has read. True if that had been asked already. The nap of [`Self::arm`]
    /// is needed here too.
    pub fn add_blocked_sender(&self, number: usize) -> bool {
        let bit = 1 << (number % u32::BITS as usize);
        self.flags.0.blocked_senders.fetch_or(bit, SeqCst) & bit != 0
    }

    #[inline(always)]
    pub fn has_blocked_senders(&self) -> bool {
        sync::light_fence();
        self.flags.0.blocked_senders.load(Relaxed) != 0
    }

    /// The numbers below `count` of the senders that the caller, which has just read, must notify.
    pub fn take_blocked_senders(&self, count: usize) -> impl Iterator<Item = usize> {
        let bits = self.flags.0.blocked_senders.swap(0, AcqRel);
        (0..count).filter(move |number| bits >> (number % u32::BITS as usize) & 1 == 1)
    }

    /// Asks the progress thread to look here. True if the caller must notify it.
    pub fn request_progress(&self) -> bool {
        self.progress_requested.0.swap(1, SeqCst) == 0
    }

    pub fn is_progress_requested(&self) -> bool {
        self.progress_requested.0.load(SeqCst) == 1
    }

    /// The progress thread calls it before it polls.
    pub fn acknowledge_request(&self) {
        self.progress_requested.0.swap(0, SeqCst);
    }
}

#[cfg(all(test, loom))]
mod interleavings {
    use super::super::reader::Reader;
    use super::super::ring::Ring;
    use super::super::ring_tests::Sent;
    use super::super::writer::Writer;
    use super::*;
    use crate::transport::packet::Header;

    /// Whatever the order, the receiver sees the packet after `prepare`, or the sender is told to notify.
    fn check(before: fn(&Presence), prepare: fn(&Presence), must_ring: fn(&Presence) -> bool) {
        loom::model(move || {
            let (ring, presence): (_, &Presence) = (Ring::on_heap(2, 128), Box::leak(Box::default()));
            before(presence);
            let writer = Sent(Writer::sole(ring, 0, None));
            let sender = loom::thread::spawn(move || {
                let mut writer = writer;
                writer.0.push(Header::default(), 0, |_| ()) && must_ring(presence)
            });
            prepare(presence);
            let seen = Reader::new(ring, None).pop().is_some();
            assert!(sender.join().unwrap() || seen);
        });
    }

    #[test]
    fn a_sleeper_misses_no_packet() {
        let fall_asleep = |presence: &Presence| {
            presence.arm();
            // This stands for the nap.
            sync::fence(SeqCst);
        };
        check(|_| (), fall_asleep, Presence::must_notify);
    }

    #[test]
    fn a_wait_misses_no_packet_that_was_handed_off() {
        loom::model(|| {
            let (ring, presence): (_, &Presence) = (Ring::on_heap(2, 128), Box::leak(Box::default()));
            let writer = Sent(Writer::sole(ring, 0, None));
            let sender = loom::thread::spawn(move || {
                let mut writer = writer;
                writer.0.push(Header::default(), 0, |_| ()) && presence.hand_off(true)
            });
            presence.set_waiting(true);
            presence.accept_hand_offs();
            let seen = presence.refuse_hand_offs() == Some(true) && Reader::new(ring, None).pop().is_some();
            assert!(!sender.join().unwrap() || seen);
        });
    }

    #[test]
    fn a_progress_thread_that_is_already_notified_misses_no_packet() {
        check(
            |presence| assert!(presence.request_progress()),
            Presence::acknowledge_request,
            Presence::request_progress,
        );
    }
}
