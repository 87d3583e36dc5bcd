//! Windows whose updates the NIC applies, so that they need no CPU at the target.
//!
//! A NIC adds to a word of 64 bits, and compares and swaps one. Every other update of such a word is a loop of swaps. An
//! update is complete when its call returns, which also keeps updates in order.
//!
//! Shorter elements are left to the target. A NIC writes the whole word back, even after a failed swap, and would undo a
//! store to the element's neighbour.

use super::action::{Action, swap};
use super::failure::await_window;
use super::state::{OneSided, WindowId};
use super::sync;
use crate::error::Result;
use crate::model::{Builtin, Form, Kernel, Scalar};
use crate::os::{Region, Scratch};
use crate::progress::Awaited;
use crate::transport::{Atomic, Direction, Key, Post, Rank, Remote};

pub(super) const WORD: usize = 8;
/// The most words that are updated at once.
const BATCH: usize = 64;

/// One word of an update.
struct Cell {
    /// Where it is in the target's part, and in the origin's data.
    offset: usize,
    at: usize,
    /// What the word is thought to hold.
    guess: u64,
}

impl Action<'_> {
    /// Whether it is an update whose elements are whole words.
    pub(super) fn updates_words(&self) -> bool {
        match *self {
            Self::Accumulate { basic, .. } => basic.size() == WORD,
            Self::Swap { data, .. } => data.len() == WORD,
            Self::Put(_) | Self::Get(_) => false,
        }
    }

    /// What the NIC must do to `cell`.
    fn atomic(&self, cell: &Cell, kernel: Option<Kernel>) -> Atomic {
        let (mut new, mut operand) = (cell.guess.to_ne_bytes(), [0; WORD]);
        let word = Region::of(&mut new);
        match *self {
            Self::Accumulate { data, op, basic, .. } => {
                if op == Builtin::NoOp || cell.at >= data.len() {
                    return Atomic::Add(0);
                }
                data.pack(cell.at, Region::of(&mut operand));
                if op == Builtin::Sum && matches!(basic.form(), Form::Single(Scalar::Signed(8) | Scalar::Unsigned(8))) {
                    return Atomic::Add(u64::from_ne_bytes(operand));
                }
                kernel.expect("it accumulates").apply(Region::of(&mut operand), word);
            }
            Self::Swap { compare, data, .. } => swap(word, compare, data, Region::of(&mut operand)),
            Self::Put(_) | Self::Get(_) => unreachable!("it is no update"),
        }
        Atomic::CompareSwap { compare: cell.guess, new: u64::from_ne_bytes(new) }
    }
}

/// Waits for the lock on `rank`, which the NIC knows nothing about. Returns the peer and its rkey.
fn await_lock(cx: &mut impl OneSided, id: WindowId, rank: usize) -> Result<(Rank, Key)> {
    await_window(cx, id, |cx| cx.window(id).targets[rank].outbox.has_lock())?;
    let window = cx.window(id);
    Ok((window.comm.group().peer(rank), window.targets[rank].key.clone().expect("every part with bytes has a key")))
}

/// Does each of `atomics` to the word at its offset, and returns what those held.
fn exchange(cx: &mut impl OneSided, peer: Rank, key: &Key, atomics: &[(usize, Atomic)]) -> Result<Vec<u64>> {
    let run = |fetched: Region<'static>| {
        let (mut posted, mut pending, mut is_refused) = (0, Vec::new(), false);
        cx.wait(
            |_| Awaited::Other,
            |cx| {
                let nic = cx.engine().links.nic();
                while let Some(&(offset, atomic)) = atomics.get(posted).filter(|_| !is_refused) {
                    match nic.atomic(Remote { peer, key, offset }, atomic, fetched.part(WORD * posted, WORD)) {
                        Post::Done => {}
                        Post::Pending(id) => pending.push(id),
                        Post::NoRoom => break,
                        Post::Refused => is_refused = true,
                    }
                    posted += 1;
                }
                pending.retain(|&id| !nic.take_completion(id));
                pending.is_empty() && (posted == atomics.len() || is_refused)
            },
        );
        ensure!(!is_refused, Other, "the network has refused an atomic operation");
        Ok(())
    };
    // SAFETY: once the wait is over, nothing is pending.
    Ok(unsafe { Scratch::new(WORD * atomics.len())?.lend(run) }?.region().to_words())
}

/// Updates the `len` bytes at `offset`, which hold whole and aligned words.
pub(super) fn update(
    cx: &mut impl OneSided,
    id: WindowId,
    rank: usize,
    (offset, len): (usize, usize),
    action: Action,
) -> Result<()> {
    let (kernel, result) = match action {
        Action::Accumulate { op, basic, result, .. } => (Some(cx.rma().0.kernels.get(op, basic)?), result.cloned()),
        Action::Swap { result, .. } => (None, Some(result.clone())),
        Action::Put(_) | Action::Get(_) => unreachable!("it is no update"),
    };
    let (peer, key) = await_lock(cx, id, rank)?;
    // Earlier updates that were left to the target come first.
    let outbox = &cx.window(id).targets[rank].outbox;
    if outbox.unconfirmed || outbox.awaits_reply() {
        sync::complete_ops(cx, id, &[rank], false)?;
    }
    let mut coming = (0..len).step_by(WORD).map(|at| Cell { offset: offset + at, at, guess: 0 });
    let mut cells: Vec<_> = coming.by_ref().take(BATCH).collect();
    while !cells.is_empty() {
        let atomics: Vec<_> = cells.iter().map(|cell| (cell.offset, action.atomic(cell, kernel))).collect();
        let mut outcomes = exchange(cx, peer, &key, &atomics)?.into_iter().zip(atomics);
        cells.retain_mut(|cell| {
            let (old, (_, atomic)) = outcomes.next().expect("one for each");
            let has_failed = matches!(atomic, Atomic::CompareSwap { compare, .. } if compare != old);
            if let Some(result) = result.as_ref().filter(|_| !has_failed) {
                result.unpack(cell.at, Region::of(&mut old.to_ne_bytes()));
            }
            cell.guess = old;
            has_failed
        });
        cells.extend(coming.by_ref().take(BATCH - cells.len()));
    }
    Ok(())
}

/// Starts a put or a get of contiguous bytes, however few. False if requests must do it.
pub(super) fn copy(
    cx: &mut impl OneSided,
    id: WindowId,
    (rank, offset): (usize, usize),
    direction: Direction,
    local: Region<'static>,
) -> Result<bool> {
    let ((peer, key), mut post) = (await_lock(cx, id, rank)?, Post::NoRoom);
    await_window(cx, id, |cx| {
        post = cx.engine().links.nic().access(direction, Remote { peer, key: &key, offset }, local);
        post != Post::NoRoom
    })?;
    cx.window(id).list(rank);
    Ok(post != Post::Refused)
}
