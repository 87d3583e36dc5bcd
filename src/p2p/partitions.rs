//! Partitioned transfers. Each of the sender's partitions is a message of its own, in a context that belongs to the transfer.
//!
//! When it is made, the sender tells that context and its partitions' number and size. Those notes are matched in order, by
//! communicator, source and tag, and so pair the two ends.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::matching::Envelope;
use super::message::{Address, Mode};
use super::state::{P2p, Step, Task};
use crate::error::Result;
use crate::handle::Owner;
use crate::model::Buffer;
use crate::os::Scratch;
use crate::progress::RequestId;
use crate::transport::Rank;

/// What a communicator's context is XORed with for the notes. It makes one of the library's own that nothing else uses.
const NOTES: u64 = 1 << 61 | 2;
const PROMPT: Mode = Mode { synchronous: false, blocking: false, prompt: true };

/// The links of [`Marks`] that are no partition.
const UNMARKED: u32 = u32::MAX;
const IDLE: u32 = u32::MAX - 1;
const BUSY: u32 = u32::MAX - 2;

/// The partitions that are ready and have not been sent, as a stack that takes no lock. The thread that finds it idle sends
/// until it is idle again, and all others only push.
pub struct Marks {
    top: AtomicU32,
    /// What lies below each partition. While the request is not active, none is [`UNMARKED`].
    below: Box<[AtomicU32]>,
}

impl Marks {
    fn new(count: usize) -> Self {
        Self { top: IDLE.into(), below: (0..count).map(|_| IDLE.into()).collect() }
    }

    pub fn count(&self) -> usize {
        self.below.len()
    }

    /// Tells whether the caller must see to [`Partitioned::send_marked`].
    pub fn mark(&self, partition: usize) -> Result<bool> {
        let link = &self.below[partition];
        let is_new = link.compare_exchange(UNMARKED, BUSY, Relaxed, Relaxed).is_ok();
        ensure!(is_new, Request, "partition {partition} is ready already, or the request has not been started");
        let push = |top| {
            link.store(top, Relaxed);
            Some(partition as u32)
        };
        Ok(self.top.fetch_update(AcqRel, Relaxed, push) == Ok(IDLE))
    }

    /// The marked partitions, oldest first. With none, it is idle.
    fn take(&self) -> Vec<usize> {
        let top =
            self.top.fetch_update(AcqRel, Acquire, |top| Some(if top < BUSY { BUSY } else { IDLE })).expect("updated");
        let links = std::iter::successors(Some(top), |&at| Some(self.below.get(at as usize)?.load(Relaxed)));
        let mut marked: Vec<_> = links.take_while(|&at| at < BUSY).map(|at| at as usize).collect();
        marked.reverse();
        marked
    }
}

struct Sending {
    /// With the transfer's context.
    address: Option<Address>,
    marks: Arc<Marks>,
    /// The request of this round, and the partitions that it has yet to send.
    round: Cell<(RequestId, usize)>,
}

struct Receiving {
    pattern: Option<Envelope>,
    /// The context, number and size of the sender's partitions, once `noting` is over.
    note: Rc<Scratch>,
    noting: Cell<Option<RequestId>>,
    /// A request for each of the sender's partitions, during a round, and their size.
    parts: RefCell<(Vec<RequestId>, usize)>,
    is_active: Cell<bool>,
}

enum End {
    Sending(Sending),
    Receiving(Receiving),
}

pub struct Partitioned {
    buffer: Buffer<'static>,
    pub count: usize,
    peer: Option<Rank>,
    end: End,
}

impl Drop for Partitioned {
    fn drop(&mut self) {
        match &self.end {
            _ if !crate::trace::is_on() => {}
            End::Sending(Sending { address: Some(to), .. }) => crate::trace::retire_sends(to.envelope.context),
            End::Sending(_) => {}
            End::Receiving(end) => {
                // The note is all zeros until it has come.
                if let context @ 1.. = end.note.region().to_words()[0] {
                    crate::trace::retire_receives(context);
                }
            }
        }
    }
}

impl Partitioned {
    /// `context` is a new one. Without an address, nothing is sent.
    pub fn sender(
        p2p: &mut P2p,
        buffer: Buffer<'static>,
        count: usize,
        to: Option<Address>,
        context: u64,
    ) -> Result<Self> {
        if let Some(mut address) = to {
            address.envelope.context ^= NOTES;
            let note = Scratch::from_words(&[context, count as u64, (buffer.len() / count.max(1)) as u64])?;
            let request = p2p.engine.requests.create(Owner::None);
            p2p.send_owned(address, note, PROMPT, request);
            p2p.engine.requests.detach(request);
        }
        let address = to.map(|it| Address { envelope: Envelope { context, ..it.envelope }, ..it });
        let end = End::Sending(Sending { address, marks: Marks::new(count).into(), round: Cell::default() });
        Ok(Self { buffer, count, peer: to.map(|address| address.to), end })
    }

    pub fn receiver(
        p2p: &mut P2p,
        buffer: Buffer<'static>,
        count: usize,
        from: Option<(Envelope, Rank)>,
    ) -> Result<Self> {
        let (note, (pattern, peer)) = (Rc::new(Scratch::from_words(&[0; 3])?), from.unzip());
        let noting = pattern.map(|pattern| {
            let request = p2p.engine.requests.create(Owner::None);
            // SAFETY: the request keeps the memory, and only one that is done is freed.
            let into = unsafe { note.region().detach() };
            p2p.engine.requests.keep(request, note.clone());
            p2p.receive(Envelope { context: pattern.context ^ NOTES, ..pattern }, into.into(), request);
            request
        });
        let end =
            Receiving { pattern, note, noting: noting.into(), parts: RefCell::default(), is_active: false.into() };
        Ok(Self { buffer, count, peer, end: End::Receiving(end) })
    }

    /// `None` for a receive.
    pub fn marks(&self) -> Option<Arc<Marks>> {
        if let End::Sending(end) = &self.end { Some(end.marks.clone()) } else { None }
    }

    /// Begins a round, which holds `request`.
    pub fn start(self: Rc<Self>, p2p: &mut P2p, request: RequestId) {
        match &self.end {
            End::Sending(_) if self.count == 0 => {}
            End::Sending(Sending { marks, round, .. }) => {
                p2p.engine.requests.hold(request);
                round.set((request, self.count));
                marks.below.iter().for_each(|link| link.store(UNMARKED, Relaxed));
            }
            End::Receiving(Receiving { pattern: None, .. }) => p2p.engine.requests.outcome(request).from_nobody = true,
            End::Receiving(end) => {
                end.is_active.set(true);
                p2p.spawn(Box::new(Round { transfer: self, request, next: None }), request);
            }
        }
    }

    pub fn send_marked(&self, p2p: &mut P2p) {
        let End::Sending(Sending { address, marks, round }) = &self.end else { return };
        let size = self.buffer.len() / self.count.max(1);
        for partition in std::iter::repeat_with(|| marks.take()).take_while(|batch| !batch.is_empty()).flatten() {
            let (request, left) = round.get();
            if let Some(mut address) = *address {
                address.envelope.tag = partition as i32;
                p2p.send(address, &self.buffer.part(partition * size, size), PROMPT, request);
            }
            round.set((request, left - 1));
            if left == 1 {
                p2p.engine.requests.release(request);
            }
        }
    }

    /// Whether one of the receiver's own partitions is whole. `None` for a send.
    pub fn has_arrived(&self, p2p: &P2p, partition: usize) -> Option<bool> {
        let End::Receiving(Receiving { parts, is_active, .. }) = &self.end else { return None };
        let ((parts, size), own_size) = (&*parts.borrow(), self.buffer.len() / self.count.max(1));
        // Empty partitions cover each other as they would with any equal totals.
        let (ours, theirs) = if own_size.min(*size) == 0 { (parts.len(), self.count) } else { (own_size, *size) };
        let (first, end) = (partition * ours / theirs, ((partition + 1) * ours).div_ceil(theirs));
        let is_whole = parts.iter().take(end).skip(first).all(|&part| p2p.engine.requests.is_done(part));
        Some(!is_active.get() || !parts.is_empty() && is_whole)
    }

    /// Call it when the program frees the transfer.
    pub fn close(&self, p2p: &mut P2p) {
        match &self.end {
            End::Receiving(end) if !end.is_active.get() => {
                end.noting.take().into_iter().for_each(|it| p2p.engine.requests.detach(it))
            }
            _ => self.send_marked(p2p),
        }
    }

    /// What a round waits for that no message shows, and the peer if that is to blame.
    pub fn unfinished(&self) -> Option<(String, Option<Rank>)> {
        match &self.end {
            End::Sending(Sending { round, .. }) if round.get().1 > 0 => Some((
                format!("a partitioned send lacks MPI_Pready for {} of {} partitions", round.get().1, self.count),
                None,
            )),
            End::Receiving(Receiving { pattern: Some(Envelope { source, tag, .. }), noting, is_active, .. })
                if is_active.get() =>
            {
                let call = if noting.get().is_some() { "MPI_Psend_init" } else { "MPI_Pready" };
                Some((format!("a partitioned receive with tag {tag} waits for {call} on rank {source}"), self.peer))
            }
            _ => None,
        }
    }
}

/// One round of a receiver.
struct Round {
    transfer: Rc<Partitioned>,
    request: RequestId,
    /// The first of the sender's partitions that has not been seen to be whole, once their receives are posted.
    next: Option<usize>,
}

impl Task for Round {
    fn advance(&mut self, p2p: &mut P2p) -> Step {
        let Partitioned { buffer, end: End::Receiving(end), .. } = &*self.transfer else { unreachable!("a receiver") };
        let pattern = end.pattern.expect("from some rank");
        match end.noting.get() {
            Some(noting) if !p2p.engine.requests.is_done(noting) => return Step::Wait(noting),
            _ => end.noting.take().into_iter().for_each(|noting| drop(p2p.engine.requests.take(noting))),
        }
        let (parts, size) = &mut *end.parts.borrow_mut();
        let next = self.next.get_or_insert_with(|| {
            let note = end.note.region().to_words();
            *size = note[2] as usize;
            parts.extend((0..note[1] as usize).map(|partition| {
                let (part, start) = (p2p.engine.requests.create(Owner::None), buffer.len().min(partition * *size));
                let into = buffer.part(start, (buffer.len() - start).min(*size));
                p2p.receive(Envelope { context: note[0], tag: partition as i32, ..pattern }, into, part);
                part
            }));
            0
        });
        *next += parts[*next..].iter().take_while(|&&part| p2p.engine.requests.is_done(part)).count();
        if let Some(&part) = parts.get(*next) {
            return Step::Wait(part);
        }
        let (sent, room) = (parts.len() * *size, buffer.len());
        parts.drain(..).for_each(|part| drop(p2p.engine.requests.take(part)));
        p2p.engine.requests.outcome(self.request).add(pattern.source, pattern.tag, sent.min(room));
        end.is_active.set(false);
        Step::Done(if sent <= room {
            Ok(())
        } else {
            Err(error!(Truncate, "partitions of {sent} bytes do not fit in {room}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mark_of_any_thread_is_taken_once() {
        let marks = &Marks::new(40_000);
        assert!(marks.mark(0).is_err());
        marks.below.iter().for_each(|link| link.store(UNMARKED, Relaxed));
        let work = |first| {
            let drain = || std::iter::repeat_with(|| marks.take()).take_while(|batch| !batch.is_empty()).flatten();
            (first..marks.count())
                .step_by(4)
                .filter(|&at| marks.mark(at).unwrap())
                .flat_map(|_| drain())
                .collect::<Vec<_>>()
        };
        let mut taken = std::thread::scope(|scope| {
            [0, 1, 2, 3].map(|it| scope.spawn(move || work(it))).map(|it| it.join().unwrap())
        })
        .concat();
        taken.sort_unstable();
        assert!(taken.into_iter().eq(0..40_000) && marks.mark(7).is_err());
    }
}
