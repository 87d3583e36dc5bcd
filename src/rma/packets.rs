//! The packets of one-sided communication. Every request fits in one, and replies come in the order of their requests.
//!
//! Each begins with its receiver's number for the window.

packets! {
    /// The start of every one-sided packet.
    pub struct Addressed { window: u32 }

    /// A stream of `len` bytes: the target datatype of the `typed` accesses that follow.
    pub struct Type = TYPE { window: u32, count: usize, len: usize }

    /// An operation, or a piece of one. Its kind is `PUT`, `ACCUMULATE`, `GET`, `FETCH` or `SWAP`.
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
        /// Whether the next request is the next piece of this operation.
        is_continued: bool,
    }

    pub struct Flush = FLUSH { window: u32 }

    /// The target holds later requests back until it grants the lock. `since` is 0, or when a lock-all began.
    pub struct Lock = LOCK { window: u32, since: u64, exclusive: bool }

    pub struct Unlock = UNLOCK { window: u32 }

    /// A stream of `len` bytes. If `outside` is set, a request at `offset` lay outside the window. Otherwise `offset`
    /// is the target's Lamport clock: see `LockQueue`. The replies to the pieces of one operation count as one, and all
    /// but the last have `is_continued`.
    pub struct Reply = REPLY { window: u32, offset: u64, len: usize, outside: bool, is_continued: bool }

    /// The sender's part of a window. It names the window by context, and `window` is the sender's own number for it.
    /// The payload is the sender's size and rkey.
    pub struct Facts = FACTS { window: u32, context: u64, unit: usize, wants_reply: bool }

    /// Its sender has entered a fence. Its later requests wait for the receiver's end of that fence.
    /// `has_requests` is set if any target has yet to confirm its earlier ones.
    pub struct Fence = FENCE { window: u32, has_requests: bool }
}
