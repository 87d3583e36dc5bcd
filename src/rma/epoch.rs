//! The rules of epochs at one rank, as a pure state machine. A call that breaks them changes nothing.

use crate::error::Result;
use crate::transport::PeerTable;

/// What lets this rank access one target, apart from a fence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Access {
    #[default]
    None,
    Locked,
    Started,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Epoch {
    None,
    /// After a fence that may or may not have opened an epoch. Only the next call tells.
    MaybeFenced,
    Fenced,
    Started,
    /// This many targets are locked.
    Locks(usize),
    LockAll,
}

#[derive(Clone)]
pub struct Epochs {
    access: Epoch,
    targets: PeerTable<Access>,
    exposed: bool,
}

impl Epochs {
    pub fn new(own: usize) -> Self {
        Self { access: Epoch::None, targets: PeerTable::around(own as u32), exposed: false }
    }

    #[inline(always)]
    fn to(&self, target: usize) -> Access {
        self.targets.get(target as u32)
    }

    fn ensure_closed(&self) -> Result<()> {
        let open = match self.access {
            Epoch::None | Epoch::MaybeFenced => return Ok(()),
            Epoch::Fenced => "operations since the last MPI_Win_fence have not been completed by another",
            Epoch::Started => "the epoch of MPI_Win_start is still open",
            Epoch::Locks(_) => "an epoch of MPI_Win_lock is still open",
            Epoch::LockAll => "the epoch of MPI_Win_lock_all is still open",
        };
        bail!(RmaSync, "{open}");
    }

    fn ensure_unexposed(&self) -> Result<()> {
        ensure!(!self.exposed, RmaSync, "the epoch of MPI_Win_post is still open");
        Ok(())
    }

    /// Allows an operation on `target`, or on none for `MPI_PROC_NULL`.
    #[inline(always)]
    pub fn operate(&mut self, target: Option<usize>) -> Result<()> {
        match (self.access, target) {
            (Epoch::LockAll | Epoch::Fenced, _) => {}
            (Epoch::MaybeFenced, Some(_)) => self.access = Epoch::Fenced,
            (Epoch::None, _) => bail!(RmaSync, "no access epoch is open"),
            (_, Some(rank)) if self.to(rank) == Access::None => {
                bail!(RmaSync, "no access epoch is open for rank {rank}")
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether [`Self::operate`] would allow `target` and change nothing.
    #[inline(always)]
    pub fn is_open(&self, target: usize) -> bool {
        matches!(self.access, Epoch::LockAll | Epoch::Fenced) || self.to(target) != Access::None
    }

    #[inline(always)]
    pub fn is_locked(&self, target: usize) -> bool {
        self.access == Epoch::LockAll || self.to(target) == Access::Locked
    }

    /// Allows a flush of `target`, or of all.
    #[inline(always)]
    pub fn flush(&self, target: Option<usize>) -> Result<()> {
        match target {
            Some(rank) => ensure!(self.is_locked(rank), RmaSync, "rank {rank} is not locked"),
            None => ensure!(matches!(self.access, Epoch::LockAll | Epoch::Locks(_)), RmaSync, "no rank is locked"),
        }
        Ok(())
    }

    pub fn is_fenced(&self) -> bool {
        self.access == Epoch::Fenced
    }

    pub fn is_started(&self) -> bool {
        self.access == Epoch::Started
    }

    pub fn fence(&mut self, may_open: bool) -> Result<()> {
        if self.access != Epoch::Fenced {
            self.ensure_closed()?;
        }
        self.ensure_unexposed()?;
        self.access = if may_open { Epoch::MaybeFenced } else { Epoch::None };
        Ok(())
    }

    /// Whether [`Self::lock`] would succeed.
    #[inline(always)]
    pub fn may_lock(&self, target: usize) -> bool {
        matches!(self.access, Epoch::None | Epoch::MaybeFenced | Epoch::Locks(_)) && self.to(target) == Access::None
    }

    #[inline(always)]
    pub fn lock(&mut self, target: usize) -> Result<()> {
        if !self.may_lock(target) {
            ensure!(self.to(target) != Access::Locked, RmaSync, "rank {target} is locked already");
            return self.ensure_closed();
        }
        let held = if let Epoch::Locks(held) = self.access { held } else { 0 };
        self.access = Epoch::Locks(held + 1);
        *self.targets.entry(target as u32) = Access::Locked;
        Ok(())
    }

    #[inline(always)]
    pub fn unlock(&mut self, target: usize) -> Result<()> {
        ensure!(self.try_unlock(target).is_some(), RmaSync, "rank {target} was not locked by MPI_Win_lock");
        Ok(())
    }

    #[inline(always)]
    pub fn try_unlock(&mut self, target: usize) -> Option<()> {
        let (Epoch::Locks(held), Access::Locked) = (self.access, self.to(target)) else { return None };
        self.access = if held > 1 { Epoch::Locks(held - 1) } else { Epoch::None };
        *self.targets.entry(target as u32) = Access::None;
        Some(())
    }

    pub fn lock_all(&mut self) -> Result<()> {
        self.ensure_closed().map(|()| self.access = Epoch::LockAll)
    }

    pub fn unlock_all(&mut self) -> Result<()> {
        ensure!(self.access == Epoch::LockAll, RmaSync, "no epoch of MPI_Win_lock_all is open");
        self.access = Epoch::None;
        Ok(())
    }

    pub fn start(&mut self, targets: &[usize]) -> Result<()> {
        self.ensure_closed()?;
        self.access = Epoch::Started;
        targets.iter().for_each(|&target| *self.targets.entry(target as u32) = Access::Started);
        Ok(())
    }

    /// Ends the access epoch that a start has opened on `targets`.
    pub fn complete(&mut self, targets: &[usize]) -> Result<()> {
        ensure!(self.access == Epoch::Started, RmaSync, "no epoch of MPI_Win_start is open");
        self.access = Epoch::None;
        targets.iter().for_each(|&target| *self.targets.entry(target as u32) = Access::None);
        Ok(())
    }

    /// Ends the access epoch, whatever its kind.
    pub fn end_access(&mut self) {
        self.access = Epoch::None;
        self.targets.clear();
    }

    pub fn post(&mut self) -> Result<()> {
        self.ensure_unexposed().map(|()| self.exposed = true)
    }

    pub fn ensure_exposed(&self) -> Result<()> {
        ensure!(self.exposed, RmaSync, "no epoch of MPI_Win_post is open");
        Ok(())
    }

    pub fn wait(&mut self) -> Result<()> {
        self.ensure_exposed().map(|()| self.exposed = false)
    }

    pub fn free(&self) -> Result<()> {
        self.ensure_closed().and(self.ensure_unexposed())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    type Call = (&'static str, fn(&mut Epochs) -> Result<()>);

    const CALLS: [Call; 14] = [
        ("fence", |it| it.fence(true)),
        ("last fence", |it| it.fence(false)),
        ("lock 0", |it| it.lock(0)),
        ("lock 1", |it| it.lock(1)),
        ("unlock 0", |it| it.unlock(0)),
        ("unlock 1", |it| it.unlock(1)),
        ("lock all", Epochs::lock_all),
        ("unlock all", Epochs::unlock_all),
        ("start 0", |it| it.start(&[0])),
        ("complete", |it| it.complete(&[0])),
        ("post", Epochs::post),
        ("wait", Epochs::wait),
        ("put 0", |it| it.operate(Some(0))),
        ("put 1", |it| it.operate(Some(1))),
    ];

    /// A second statement of the rules, from the calls that have been accepted so far.
    fn is_legal(call: &str, history: &[&str]) -> bool {
        let last = |names: &[&str]| history.iter().rposition(|call| names.contains(call));
        let open = |begin: &str, end: &str| last(&[begin]) > last(&[end]);
        let locked = |rank: &str| open(&format!("lock {rank}"), &format!("unlock {rank}"));
        let (all, started, posted) =
            (open("lock all", "unlock all"), open("start 0", "complete"), open("post", "wait"));
        let fenced = last(&["fence"]) > last(&["last fence", "lock 0", "lock 1", "lock all", "start 0"]);
        let used = fenced && last(&["put 0", "put 1"]) > last(&["fence"]);
        let idle = !(all || started || locked("0") || locked("1"));
        match call.split_once(' ').unwrap_or((call, "")) {
            ("fence", _) | ("last", _) => idle && !posted,
            ("lock", "all") | ("start", _) => idle && !used,
            ("unlock", "all") => all,
            ("lock", rank) => !(all || started || used || locked(rank)),
            ("unlock", rank) => locked(rank),
            ("put", rank) => fenced || all || locked(rank) || started && rank == "0",
            ("complete", _) => started,
            ("post", _) => !posted,
            ("wait", _) => posted,
            _ => idle && !used && !posted,
        }
    }

    #[test]
    fn every_order_of_calls_follows_the_rules() {
        let (mut level, mut states) = (vec![(Epochs::new(0), Vec::new())], HashSet::new());
        let facts = |it: &Epochs| (it.access, it.to(0), it.to(1), it.exposed);
        for _ in 0..6 {
            for (state, history) in std::mem::take(&mut level) {
                assert_eq!(state.free().is_ok(), is_legal("free", &history), "free after {history:?}");
                for (name, call) in CALLS {
                    let mut next = state.clone();
                    let accepted = call(&mut next).is_ok();
                    assert_eq!(accepted, is_legal(name, &history), "{name} after {history:?}");
                    assert!(accepted || facts(&next) == facts(&state));
                    if accepted {
                        level.push((next, [&history[..], &[name]].concat()));
                    }
                }
                states.insert(facts(&state));
            }
        }
        assert_eq!(states.len(), 16);
    }
}
