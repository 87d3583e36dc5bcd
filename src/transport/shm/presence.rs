//! What an endpoint tells its node about itself, so that no wake-up is lost and none is wasted.

use crate::os::sync::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use crate::os::sync::{self, AtomicU32, Padded};

/// A long wait keeps a vigil. A sender may entrust it with a packet, which the waiter or its helper then reads at once.
const VIGIL: u32 = 1;
const ENTRUSTED: u32 = 2;

#[derive(Default)]
#[repr(C)]
pub struct Presence {
    /// 1 while a thread sleeps in a wait. Every sender reads it, so it changes rarely.
    asleep: Padded<AtomicU32>,
    /// 1 while a thread is in a wait, asleep or not. Only a peer that needs something reads it.
    waiting: Padded<AtomicU32>,
    /// 1 from when the helper's bell is rung until the helper starts to look.
    woken: Padded<AtomicU32>,
    vigil: Padded<AtomicU32>,
}

impl Presence {
    #[inline(always)]
    pub fn set_waiting(&self, waiting: bool) {
        self.waiting.0.store(waiting.into(), Relaxed);
    }

    #[inline(always)]
    pub fn is_waiting(&self) -> bool {
        self.waiting.0.load(Relaxed) == 1
    }

    pub fn begin_vigil(&self) {
        self.vigil.0.fetch_or(VIGIL, Relaxed);
    }

    /// Whether the caller must see to the packets that have come.
    pub fn end_vigil(&self) -> bool {
        self.vigil.0.swap(0, AcqRel) == VIGIL | ENTRUSTED
    }

    /// Whether the packets that the caller has pushed are sure to be read, with no more ado.
    pub fn entrust(&self) -> bool {
        self.vigil.0.fetch_or(ENTRUSTED, AcqRel) & VIGIL != 0
    }

    /// Tells what it was. A sender has no fence, so one that has just read `false` may still hold its packet in a store
    /// buffer. The owner's first sleep is therefore a nap, and it polls again before a long one.
    pub fn set_asleep(&self, asleep: bool) -> bool {
        self.asleep.0.swap(asleep.into(), SeqCst) == 1
    }

    /// Whether the caller, which has just pushed a packet, must ring the sleeper's bell.
    #[inline(always)]
    pub fn must_wake(&self) -> bool {
        sync::light_fence();
        self.asleep.0.load(Relaxed) == 1 && self.asleep.0.swap(0, Acquire) == 1
    }

    /// Whether the caller, which wants its packets answered, must ring the helper's bell.
    pub fn must_wake_helper(&self) -> bool {
        self.woken.0.swap(1, SeqCst) == 0
    }

    /// Whether the helper's bell, which all of a rank's endpoints share, has been rung for this one.
    pub fn is_helper_woken(&self) -> bool {
        self.woken.0.load(SeqCst) == 1
    }

    /// The helper calls it before it polls.
    pub fn acknowledge_wake(&self) {
        self.woken.0.swap(0, SeqCst);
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

    /// Whatever the order, the receiver sees the packet after `prepare`, or the sender is told to ring.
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
            presence.set_asleep(true);
            // This stands for the nap.
            sync::fence(SeqCst);
        };
        check(|_| (), fall_asleep, Presence::must_wake);
    }

    #[test]
    fn a_vigil_misses_no_packet_that_it_was_entrusted_with() {
        loom::model(|| {
            let (ring, presence): (_, &Presence) = (Ring::on_heap(2, 128), Box::leak(Box::default()));
            let writer = Sent(Writer::sole(ring, 0, None));
            let sender = loom::thread::spawn(move || {
                let mut writer = writer;
                writer.0.push(Header::default(), 0, |_| ()) && presence.entrust()
            });
            presence.begin_vigil();
            let seen = presence.end_vigil() && Reader::new(ring, None).pop().is_some();
            assert!(!sender.join().unwrap() || seen);
        });
    }

    #[test]
    fn a_helper_that_is_already_woken_misses_no_packet() {
        check(|presence| assert!(presence.must_wake_helper()), Presence::acknowledge_wake, Presence::must_wake_helper);
    }
}
