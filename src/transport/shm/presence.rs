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
    /// The bits from `WAITING` to `URGENT`. Only a peer that needs a reply reads them.
    waiting: Padded<AtomicU32>,
    /// 1 from when the progress thread is notified until it starts to look.
    progress_requested: Padded<AtomicU32>,
}

impl Presence {
    /// Records whether a thread is in a wait. Call it only while hand-offs are refused.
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

    /// Stops accepting hand-offs. `Some` if one was made, so that the caller must see to the packets, with whether it
    /// was urgent.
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

    /// Makes the next sender notify. True if the endpoint was armed already.
    ///
    /// A sender has no fence, so one that has just found this unarmed may still hold its packet in a store buffer. The
    /// first sleep after arming must therefore be short, and the sleeper polls again before a long one.
    pub fn arm(&self) -> bool {
        self.flags.0.armed.swap(1, SeqCst) == 1
    }

    /// Whether the caller, which has just stored something that may be awaited here, must notify.
    #[inline(always)]
    pub fn must_notify(&self) -> bool {
        sync::light_fence();
        self.flags.0.armed.load(Relaxed) == 1 && self.flags.0.armed.swap(0, Acquire) == 1
    }

    /// Asks to be notified when this endpoint has read. True if that had been asked already. As after [`Self::arm`],
    /// the first sleep must be short.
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

    /// Clears the request for progress. The progress thread calls it before it polls.
    pub fn acknowledge_request(&self) {
        self.progress_requested.0.swap(0, SeqCst);
    }
}
