//! Partitioned transfers. Each of the sender's partitions is a message of its own, in a context that belongs to the transfer.
//!
//! When it is made, the sender tells that context and its partitions' number and size. Those notes are matched in order, by
//! communicator, source and tag, and so pair the two ends.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::matching::Envelope;
use super::message::{Address, Mode};
use super::state::{P2p, Step, Task};
use crate::error::{Error, Result};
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

    /// Marks a partition as ready. True if the caller must then call [`Partitioned::send_marked`].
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

    /// Takes the marked partitions, oldest first. If there are none, the stack becomes idle.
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
    /// The receiver's address, with the transfer's own context.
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
    /// During a round, the sender's partitions in groups, each with its first partition and its request. A group is one
    /// partition, or all those that lie wholly within one of the receiver's.
    groups: RefCell<Vec<(usize, RequestId)>>,
    /// The size of a partition of the receiver's and of one of the sender's, in any unit that is not 0.
    units: Cell<(usize, usize)>,
    is_active: Cell<bool>,
}

/// Which partitions of size `theirs` the one with this `index` and size `ours` overlaps.
fn overlap(index: usize, ours: usize, theirs: usize) -> Range<usize> {
    index * ours / theirs..((index + 1) * ours).div_ceil(theirs)
}

enum End {
    Sending(Sending),
    Receiving(Receiving),
}

pub struct Partitioned {
    buffer: Buffer<'static>,
    pub count: usize,
    pub peer: Option<Rank>,
    /// Once a round has failed, the two ends no longer agree on the rounds, and every later one fails too.
    failure: OnceCell<Error>,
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
    /// Makes the sending end. `context` is a new one. Without an address, nothing is sent.
    pub fn sender(
        p2p: &mut P2p,
        buffer: Buffer<'static>,
        count: usize,
        to: Option<Address>,
        context: u64,
    ) -> Result<Self> {
        if let Some(mut address) = to {
            address.envelope.context ^= NOTES;
            let note = Scratch::from_words(&[context, count as u64, (buffer.len() / count) as u64])?;
            let request = p2p.engine.requests.create(Owner::None);
            p2p.send_owned(address, note, PROMPT, request);
            p2p.engine.requests.detach(request);
        }
        let address = to.map(|it| Address { envelope: Envelope { context, ..it.envelope }, ..it });
        let end = End::Sending(Sending { address, marks: Marks::new(count).into(), round: Cell::default() });
        Ok(Self { buffer, count, peer: to.map(|address| address.to), failure: OnceCell::new(), end })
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
        let (groups, units) = Default::default();
        let end = Receiving { pattern, note, noting: noting.into(), groups, units, is_active: false.into() };
        Ok(Self { buffer, count, peer, failure: OnceCell::new(), end: End::Receiving(end) })
    }

    /// The marks of a send's partitions. `None` for a receive.
    pub fn marks(&self) -> Option<Arc<Marks>> {
        if let End::Sending(end) = &self.end { Some(end.marks.clone()) } else { None }
    }

    /// Begins a round, which holds `request`.
    pub fn start(self: Rc<Self>, p2p: &mut P2p, request: RequestId) {
        if let Some(error) = self.failure.get() {
            return p2p.engine.requests.fail(request, error.clone());
        }
        match &self.end {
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
        let size = self.buffer.len() / self.count;
        for partition in std::iter::repeat_with(|| marks.take()).take_while(|batch| !batch.is_empty()).flatten() {
            let (request, left @ 1..) = round.get() else { continue };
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
        let End::Receiving(Receiving { groups, units, is_active, .. }) = &self.end else { return None };
        let groups = groups.borrow();
        if groups.is_empty() {
            return Some(!is_active.get());
        }
        let wanted = overlap(partition, units.get().0, units.get().1);
        let first = groups.partition_point(|group| group.0 <= wanted.start) - 1;
        let mut requests = groups[first..].iter().take_while(|group| group.0 < wanted.end).map(|group| group.1);
        let all = &p2p.engine.requests;
        Some(requests.all(|request| all.is_done(request) && all.abort_error(request).is_none()))
    }

    /// Why a round has failed, if one has.
    pub fn error(&self) -> Option<&Error> {
        self.failure.get()
    }

    /// Makes the round that holds `request` end with `error`.
    pub fn fail(&self, p2p: &mut P2p, request: RequestId, error: &Error) {
        self.failure.get_or_init(|| error.clone());
        if let End::Sending(Sending { round, .. }) = &self.end
            && round.replace((request, 0)).1 > 0
        {
            p2p.engine.requests.abort_and_release(request, error);
        }
        p2p.fail_requests(&[request], error);
    }

    /// Call it when the program frees the transfer, which is between rounds.
    pub fn close(&self, p2p: &mut P2p) {
        if let End::Receiving(end) = &self.end
            && let Some(noting) = end.noting.take()
        {
            p2p.engine.requests.detach(noting);
        }
    }

    /// Describes what a round waits for that no message shows, with the peer if that is the cause.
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
    /// The first group that has not been seen to be done, once their receives are posted.
    next: Option<usize>,
}

impl Receiving {
    /// Posts a receive for each of the sender's partitions. `count` is that of the receiver's.
    fn post(&self, p2p: &mut P2p, buffer: &Buffer<'static>, count: usize, pattern: Envelope) {
        let note = self.note.region().to_words();
        let (context, parts, size) = (note[0], note[1] as usize, note[2] as usize);
        // With empty partitions, any sizes that give equal totals pair them up correctly.
        let (ours, theirs) =
            if size.min(buffer.len() / count) == 0 { (parts, count) } else { (buffer.len() / count, size) };
        self.units.set((ours, theirs));
        let (mut groups, mut last) = (self.groups.borrow_mut(), 0..0);
        for part in 0..parts {
            let covered = overlap(part, theirs, ours);
            if covered != last {
                groups.push((part, p2p.engine.requests.create(Owner::None)));
            }
            last = covered;
            let (start, request) = (buffer.len().min(part * size), groups.last().expect("the first has one").1);
            let into = buffer.part(start, (buffer.len() - start).min(size));
            p2p.receive(Envelope { context, tag: part as i32, ..pattern }, into, request);
        }
    }
}

impl Task for Round {
    fn advance(&mut self, p2p: &mut P2p) -> Step {
        let Partitioned { buffer, count, failure, end: End::Receiving(end), .. } = &*self.transfer else {
            unreachable!("a receiver")
        };
        let pattern = end.pattern.expect("from some rank");
        if let Some(noting) = end.noting.get() {
            if !p2p.engine.requests.is_done(noting) {
                return Step::Wait(noting);
            }
            end.noting.set(None);
            if let Some(error) = p2p.engine.requests.take(noting).error {
                end.is_active.set(false);
                return Step::Done(Err(failure.get_or_init(|| error).clone()));
            }
        }
        let next = self.next.get_or_insert_with(|| {
            end.post(p2p, buffer, *count, pattern);
            0
        });
        let (mut groups, mut is_failing) = (end.groups.borrow_mut(), false);
        while let Some(&(_, request)) = groups.get(*next) {
            if !p2p.engine.requests.is_done(request) {
                return Step::Wait(request);
            }
            *next += 1;
            if let Some(error) = p2p.engine.requests.abort_error(request).cloned()
                && !std::mem::replace(&mut is_failing, true)
            {
                let rest: Vec<_> = groups[*next..].iter().map(|group| group.1).collect();
                p2p.fail_requests(&rest, failure.get_or_init(|| error));
            }
        }
        for (_, request) in groups.drain(..) {
            p2p.engine.requests.take(request);
        }
        end.is_active.set(false);
        let note = end.note.region().to_words();
        let (sent, room) = ((note[1] * note[2]) as usize, buffer.len());
        p2p.engine.requests.outcome(self.request).add(pattern.source, pattern.tag, sent.min(room));
        Step::Done(match failure.get() {
            Some(error) => Err(error.clone()),
            None if sent > room => Err(error!(Truncate, "partitions of {sent} bytes do not fit in {room}")),
            None => Ok(()),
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
