//! The packets of one-sided communication. Every request fits in one, and replies come in the order of their requests.
//!
//! Each begins with its receiver's number for the window.

/// Packets of a lower kind, but not those of `p2p`, are declared here.
pub const KINDS: u8 = 64;

/// The kinds of [`Access`].
pub const PUT: u8 = 33;
pub const ACCUMULATE: u8 = 34;
/// The payload is how many bytes to reply with. This kind and those after it get a reply.
pub const GET: u8 = 35;
pub const FETCH: u8 = 36;
/// The payload is the value to compare with, then the new one.
pub const SWAP: u8 = 37;

packets! {
    /// What all have in common.
    pub struct Addressed { window: u32 }

    /// A stream of `len` bytes: the target datatype of the `typed` accesses that follow.
    pub struct Type = 32 { window: u32, count: usize, len: usize }

    /// An operation, or a piece of one.
    pub struct Access {
        window: u32,
        /// The operation and the predefined type of an accumulate or a fetch.
        op: u8,
        basic: u8,
        /// In bytes, from the start of the window.
        offset: u64,
        /// How many of the operation's packed bytes came before.
        start: u64,
        typed: bool,
        /// Whether a get reads atomically.
        atomic: bool,
    }

    pub struct Flush = 38 { window: u32 }

    /// The target holds later requests back until it grants the lock. `since` is 0, or when a lock-all began.
    pub struct Lock = 39 { window: u32, since: u64, exclusive: bool }

    pub struct Unlock = 40 { window: u32 }

    /// A stream of `len` bytes. It may also say that a request lay `outside` the window, at `offset`. Otherwise
    /// that is the time of the target's `LockQueue`.
    pub struct Reply = 41 { window: u32, offset: u64, len: usize, outside: bool }

    /// This one has its sender's number, and names the window by its context. The payload is the sender's size and key.
    pub struct Facts = 42 { window: u32, context: u64, unit: usize, asks: bool }

    /// Its sender has entered a fence. Its later requests wait for the receiver's end of that fence.
    pub struct Fence = 43 { window: u32 }
}
