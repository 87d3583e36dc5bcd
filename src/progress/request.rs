//! Requests: counters of unfinished work, each with the outcome of its receive.

use std::any::Any;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::error::Error;
use crate::handle::{MAX_OBJECTS, Owner};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RequestId(pub u32);

/// The name of an MPI function, behind a thin pointer.
pub type Call = &'static &'static str;

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// The sender's rank and the tag, if a message was received.
    pub origin: Option<(i32, i32)>,
    /// The packed bytes of all its receives.
    pub len: usize,
    pub cancelled: bool,
    /// Whether its receive was from no rank.
    pub from_nobody: bool,
    pub error: Option<Error>,
}

impl Outcome {
    /// Notes a message that has been matched.
    #[inline(always)]
    pub fn add(&mut self, source: i32, tag: i32, len: usize) {
        (self.origin, self.len) = (Some((source, tag)), self.len + len);
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Disposition {
    #[default]
    Vacant,
    /// Somebody will take the outcome.
    Awaited,
    Detached,
    /// The task with this number goes on when the count reaches 0.
    Resumes(u32),
}

#[derive(Default)]
struct Slot {
    pending: u32,
    /// How often the slot has been used, so that a stale handle shows.
    generation: u32,
    disposition: Disposition,
    /// Whether some of its work has been given up, so that the steps after it must be too.
    is_aborted: bool,
    owner: Owner,
    call: Option<Call>,
    /// The number of its last send that had to wait for its receive. It may be stale.
    rendezvous: u32,
    outcome: Outcome,
    kept: Option<Box<dyn Any>>,
}

#[derive(Default)]
pub struct Requests {
    slots: Vec<Slot>,
    /// The vacant slots that a handle can name, and those beyond them, which only the library's own requests get.
    vacant: Vec<u32>,
    vacant_unnamed: Vec<u32>,
    /// The tasks whose requests have completed.
    pub resumable: VecDeque<u32>,
    /// It changes whenever a request may have completed.
    pub releases: u32,
    /// The call for which requests are being made.
    pub call: Option<Call>,
    detached_errors: FxHashMap<Owner, Error>,
}

impl Requests {
    /// Whether a handle can name the next request.
    #[inline(always)]
    pub fn can_name_next(&self) -> bool {
        !self.vacant.is_empty() || self.slots.len() < MAX_OBJECTS
    }

    /// A request with nothing pending.
    #[inline(always)]
    pub fn create(&mut self, owner: Owner) -> RequestId {
        let id = RequestId(self.vacant.pop().unwrap_or_else(|| self.grow()));
        let (call, slot) = (self.call, self.slot(id));
        slot.disposition = Disposition::Awaited;
        slot.owner = owner;
        slot.call = call;
        id
    }

    /// A request with one piece of work, and its generation, if one that a handle can name is vacant. `post` is called
    /// before anything is stored here, so that the compiler still knows what its caller has checked.
    #[inline(always)]
    pub fn try_start(&mut self, owner: Owner, post: impl FnOnce(RequestId)) -> Option<(RequestId, u32)> {
        let number = *self.vacant.last()?;
        let (slot, left) = (self.slots.get_mut(number as usize)?, self.vacant.len() - 1);
        post(RequestId(number));
        self.vacant.truncate(left);
        slot.disposition = Disposition::Awaited;
        slot.owner = owner;
        slot.call = Some(&"MPI_Irecv or MPI_Recv_init");
        slot.pending = 1;
        Some((RequestId(number), slot.generation))
    }

    /// Makes so many more requests vacant.
    pub fn reserve(&mut self, count: usize) {
        let more: Vec<_> = (0..count).map(|_| self.grow()).collect();
        self.vacant.extend(more.into_iter().rev());
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        if let Some(number) = self.vacant_unnamed.pop() {
            return number;
        }
        self.slots.push(Slot::default());
        self.vacant.reserve(self.slots.capacity());
        self.slots.len() as u32 - 1
    }

    #[inline(always)]
    fn slot(&mut self, id: RequestId) -> &mut Slot {
        &mut self.slots[id.0 as usize]
    }

    /// Notes that something has completed which is no request here, for those who compare [`Self::releases`].
    pub fn note_change(&mut self) {
        self.releases = self.releases.wrapping_add(1);
    }

    /// Adds one piece of work, which ends with [`Self::release`].
    #[inline(always)]
    pub fn hold(&mut self, id: RequestId) {
        self.slot(id).pending += 1;
    }

    #[inline(always)]
    pub fn release(&mut self, id: RequestId) {
        self.release_with(id, |_| ());
    }

    /// Ends one piece of work, after `note` has added to the outcome.
    #[inline(always)]
    pub fn release_with(&mut self, id: RequestId, note: impl FnOnce(&mut Outcome)) {
        self.releases = self.releases.wrapping_add(1);
        let slot = self.slot(id);
        note(&mut slot.outcome);
        slot.pending -= 1;
        if !matches!(slot.disposition, Disposition::Awaited) && slot.pending == 0 {
            self.dispose(id);
        }
    }

    #[inline(never)]
    fn dispose(&mut self, id: RequestId) {
        match std::mem::replace(&mut self.slot(id).disposition, Disposition::Awaited) {
            Disposition::Resumes(task) => self.resumable.push_back(task),
            _ => {
                if let Some(error) = self.abort_error(id).cloned() {
                    self.detached_errors.insert(self.owner(id), error);
                }
                self.take(id);
            }
        }
    }

    #[inline(always)]
    pub fn outcome(&mut self, id: RequestId) -> &mut Outcome {
        &mut self.slot(id).outcome
    }

    /// Records `error`, unless there is an earlier one.
    #[cold]
    pub fn fail(&mut self, id: RequestId, error: Error) {
        self.outcome(id).error.get_or_insert(error);
    }

    /// Records that some of its work has been given up because of `error`.
    #[cold]
    pub fn abort(&mut self, id: RequestId, error: &Error) {
        let slot = self.slot(id);
        if !std::mem::replace(&mut slot.is_aborted, true) {
            slot.outcome.error = Some(error.clone());
        }
    }

    /// Gives up one piece of work. Returns the request if it has others.
    pub fn abort_and_release(&mut self, id: RequestId, error: &Error) -> Option<RequestId> {
        self.abort(id, error);
        self.release(id);
        Some(id).filter(|&id| !self.is_done(id))
    }

    /// Why some of its work has been given up, if any has.
    #[inline(always)]
    pub fn abort_error(&self, id: RequestId) -> Option<&Error> {
        let slot = &self.slots[id.0 as usize];
        if slot.is_aborted { slot.outcome.error.as_ref() } else { None }
    }

    #[inline(always)]
    pub fn is_done(&self, id: RequestId) -> bool {
        self.slots[id.0 as usize].pending == 0
    }

    /// Frees a request that is done.
    pub fn take(&mut self, id: RequestId) -> Outcome {
        self.vacate(id);
        let slot = self.slot(id);
        debug_assert_eq!(slot.pending, 0);
        slot.disposition = Disposition::Vacant;
        slot.generation = slot.generation.wrapping_add(1);
        slot.is_aborted = false;
        slot.kept = None;
        std::mem::take(&mut slot.outcome)
    }

    #[inline(always)]
    fn vacate(&mut self, RequestId(number): RequestId) {
        if (number as usize) < MAX_OBJECTS { self.vacant.push(number) } else { self.vacant_unnamed.push(number) }
    }

    /// Frees a request that is done and has nothing to report but its origin and length, which it returns.
    #[inline(always)]
    pub fn try_take(&mut self, id: RequestId) -> Option<(Option<(i32, i32)>, usize)> {
        let slot = &mut self.slots[id.0 as usize];
        let outcome = &mut slot.outcome;
        if slot.pending > 0 || outcome.error.is_some() || outcome.cancelled | outcome.from_nobody || slot.kept.is_some()
        {
            return None;
        }
        let origin = outcome.origin.as_ref().map(|origin| (origin.0, origin.1));
        let len = std::mem::take(&mut outcome.len);
        outcome.origin = None;
        slot.disposition = Disposition::Vacant;
        slot.generation = slot.generation.wrapping_add(1);
        self.vacate(id);
        Some((origin, len))
    }

    /// Frees the request when it is done.
    pub fn detach(&mut self, id: RequestId) {
        self.set_disposition(id, Disposition::Detached);
    }

    pub fn is_detached(&self, id: RequestId) -> bool {
        self.slots[id.0 as usize].disposition == Disposition::Detached
    }

    /// The requests that are not done, with their owners.
    pub fn unfinished(&self) -> impl Iterator<Item = (RequestId, Owner)> {
        (0..).zip(&self.slots).filter(|(_, slot)| slot.pending > 0).map(|(id, slot)| (RequestId(id), slot.owner))
    }

    /// Names the operation that has this request now, for [`Self::is_over`].
    pub fn current_use(&self, id: RequestId) -> (RequestId, u32) {
        (id, self.slots[id.0 as usize].generation)
    }

    /// Whether that operation is done, even if its request has been freed and used again.
    pub fn is_over(&self, (id, generation): (RequestId, u32)) -> bool {
        self.is_done(id) || self.slots[id.0 as usize].generation != generation
    }

    /// Why a detached request of an owner that `counts` has been aborted, if one has since the last call.
    pub fn take_detached_error(&mut self, counts: impl Fn(Owner) -> bool) -> Option<Error> {
        self.detached_errors.extract_if(|&owner, _| counts(owner)).map(|(_, error)| error).last()
    }

    /// Makes `task` resumable when the request is done.
    pub fn resume_after(&mut self, id: RequestId, task: u32) {
        self.set_disposition(id, Disposition::Resumes(task));
    }

    fn set_disposition(&mut self, id: RequestId, disposition: Disposition) {
        self.slot(id).disposition = disposition;
        if self.is_done(id) {
            self.dispose(id);
        }
    }

    /// Keeps `memory` until the request is freed, beside what it keeps already.
    pub fn keep(&mut self, id: RequestId, memory: impl Any) {
        let kept = &mut self.slot(id).kept;
        *kept = Some(Box::new((memory, kept.take())));
    }

    #[inline(always)]
    pub fn owner(&self, id: RequestId) -> Owner {
        self.slots[id.0 as usize].owner
    }

    /// The call that has made the request.
    #[inline(always)]
    pub fn call_of(&self, id: RequestId) -> Option<Call> {
        self.slots[id.0 as usize].call
    }

    /// The owner of every request.
    pub fn owners(&self) -> impl Iterator<Item = Owner> {
        self.slots.iter().filter(|slot| slot.disposition != Disposition::Vacant).map(|slot| slot.owner)
    }

    /// The most requests that there have been at once.
    pub fn capacity(&self) -> usize {
        self.slots.len()
    }

    pub fn rendezvous(&mut self, id: RequestId) -> &mut u32 {
        &mut self.slot(id).rendezvous
    }

    /// `None` unless somebody still has to take this request.
    #[inline(always)]
    pub fn generation(&self, id: RequestId) -> Option<u32> {
        self.slots
            .get(id.0 as usize)
            .filter(|slot| matches!(slot.disposition, Disposition::Awaited))
            .map(|slot| slot.generation)
    }
}
