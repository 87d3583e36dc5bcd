//! Every kind of packet, grouped by who handles it. The fields of a kind are declared where it is handled.

use std::ops::RangeInclusive;

/// Declares a constant for each name. They count up from 0.
macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Order { $($name),* }
        $($(#[$doc])* pub const $name: u8 = Order::$name as u8;)*
    };
}

kinds! {
    // Messages.
    EAGER,
    RTS,
    /// An RTS whose payload is its short message. A FIN answers it.
    SYNCHRONOUS,
    CTS,
    DATA,
    FIN,
    CANCEL,
    RTR,
    REVOKE,
    DIRECT,
    PLACED,
    /// What one rank's checker tells another's.
    NOTE,
    CREDIT,

    // One-sided communication.
    TYPE,
    PUT,
    ACCUMULATE,
    /// The payload is how many bytes to reply with.
    GET,
    FETCH,
    /// The payload is the value to compare with, then the new one.
    SWAP,
    FLUSH,
    LOCK,
    UNLOCK,
    REPLY,
    FACTS,
    FENCE,

    // The runtime.
    COLLECTIVE_QUESTION,
    COLLECTIVE_ANSWER,
    FINALIZE_QUESTION,
    FINALIZE_ANSWER,
    DEADLOCK,
    FAULT,

    // The networks.
    NOTICE,
    PAIRING,

    // Shared memory.
    PASSED,
    LEAVE,
    SWITCH,
}

pub const MESSAGES: RangeInclusive<u8> = EAGER..=CREDIT;
pub const ONE_SIDED: RangeInclusive<u8> = TYPE..=FENCE;

/// Whether nothing counts on this packet before a later one: a request before its flush or the end of its epoch, and the
/// place of a message in the order before the next message.
#[inline(always)]
pub(super) fn is_deferrable(kind: u8) -> bool {
    matches!(kind, TYPE | PUT | ACCUMULATE | LOCK | DIRECT)
}

/// Whether this is a control packet that the shared-memory transport handles itself.
#[inline(always)]
pub(super) fn is_shared_memorys(kind: u8) -> bool {
    kind >= PASSED
}
