//! Requests: counters of unfinished work, each with the outcome of its receive.

use std::any::Any;
use std::collections::VecDeque;

use crate::error::Error;
use crate::handle::{MAX_OBJECTS, Owner};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RequestId(pub u32);

/// What a wait or a test is for, as far as reports need to know.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Awaited {
    #[default]
    Other,
    /// The request of a blocking call.
    Request(RequestId),
    /// A request of the user's, which another thread might cancel.
    Handle(RequestId),
    /// A message, as a probe describes it.
    Message { context: u64, source: i32, tag: i32 },
}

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
    owner: Owner,
    /// The number of its last send that had to wait for its receive. It may be stale.
    rendezvous: u32,
    outcome: Outcome,
    kept: Option<Box<dyn Any>>,
}

#[derive(Default)]
pub struct Requests {
    slots: Vec<Slot>,
    vacant: Vec<u32>,
    /// The tasks whose requests have completed.
    pub resumable: VecDeque<u32>,
    /// It changes whenever a request may have completed.
    pub releases: u32,
}

impl Requests {
    /// A request with nothing pending.
    #[inline(always)]
    pub fn create(&mut self, owner: Owner) -> RequestId {
        let id = RequestId(self.vacant.pop().unwrap_or_else(|| self.grow()));
        let slot = self.slot(id);
        (slot.disposition, slot.owner) = (Disposition::Awaited, owner);
        id
    }

    /// A request with one piece of work, and its generation, if one that a handle can name is vacant. `post` is called
    /// before anything is stored here, so that the compiler still knows what its caller has checked.
    #[inline(always)]
    pub fn try_start(&mut self, owner: Owner, post: impl FnOnce(RequestId)) -> Option<(RequestId, u32)> {
        let number = *self.vacant.last().filter(|&&number| (number as usize) < MAX_OBJECTS)?;
        let (slot, left) = (self.slots.get_mut(number as usize)?, self.vacant.len() - 1);
        post(RequestId(number));
        self.vacant.truncate(left);
        (slot.disposition, slot.owner, slot.pending) = (Disposition::Awaited, owner, 1);
        Some((RequestId(number), slot.generation))
    }

    /// Makes so many more requests vacant.
    pub fn reserve(&mut self, count: usize) {
        let more: Vec<_> = (0..count).map(|_| self.grow()).collect();
        self.vacant.extend(more.into_iter().rev());
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        self.slots.push(Slot::default());
        self.vacant.reserve(self.slots.capacity());
        self.slots.len() as u32 - 1
    }

    #[inline(always)]
    fn slot(&mut self, id: RequestId) -> &mut Slot {
        &mut self.slots[id.0 as usize]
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

    /// The same, after `note` has added to the outcome.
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
            _ => drop(self.take(id)),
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

    #[inline(always)]
    pub fn is_done(&self, id: RequestId) -> bool {
        self.slots[id.0 as usize].pending == 0
    }

    /// Frees a request that is done.
    pub fn take(&mut self, id: RequestId) -> Outcome {
        self.vacant.push(id.0);
        let slot = self.slot(id);
        debug_assert_eq!(slot.pending, 0);
        (slot.disposition, slot.generation, slot.kept) = (Disposition::Vacant, slot.generation.wrapping_add(1), None);
        std::mem::take(&mut slot.outcome)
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
        (outcome.origin, slot.disposition, slot.generation) =
            (None, Disposition::Vacant, slot.generation.wrapping_add(1));
        self.vacant.push(id.0);
        Some((origin, len))
    }

    /// Frees the request when it is done.
    pub fn detach(&mut self, id: RequestId) {
        self.set_disposition(id, Disposition::Detached);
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
