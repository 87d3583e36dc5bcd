//! Windows: making them, agreeing on their path, and finding their memory.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::epoch::Epochs;
use super::locks::{LockKind, SharedLocks};
use super::origin::Outbox;
use super::target::Service;
use super::{OneSided, WindowId};
use crate::coll::create::mint;
use crate::coll::internal::{agree, allgather, barrier, bcast};
use crate::error::Result;
use crate::model::Comm;
use crate::os::Region;
use crate::progress::RequestId;
use crate::transport::Key;
use crate::transport::shm::Block;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    Create,
    Allocate,
    Dynamic,
    Shared,
}

/// What one rank brings to a window.
#[derive(Clone)]
pub enum Memory {
    /// With what [`super::Allocations::find`] says of it.
    Given(Region, Option<(Arc<Block>, usize)>),
    /// `alignment` is a power of two; with 1, each rank's part follows the previous one's without a gap.
    Allocated {
        len: usize,
        alignment: usize,
        shared: bool,
    },
    Dynamic,
}

/// One rank of a window, as this rank sees it.
pub struct Target {
    pub size: usize,
    pub unit: usize,
    /// Its memory, if that is mapped here.
    pub mapped: Option<Region>,
    /// Where its memory lies in its own process, if it is not allocated by the window.
    pub(super) address: u64,
    /// What lets the network's hardware reach its memory.
    pub(super) key: Option<Key>,
    /// Its number for the window.
    pub(super) number: u32,
    /// The lock that this rank has requested of it.
    pub(super) lock: Option<LockKind>,
    /// The ticket for that lock, if it is in shared memory and has not been seen to be granted.
    pub(super) ticket: Option<u64>,
    pub(super) outbox: Outbox,
}

pub struct Window {
    /// A duplicate of the user's.
    pub comm: Rc<Comm>,
    pub flavor: Flavor,
    pub targets: Vec<Target>,
    pub(super) epochs: Epochs,
    /// Within one node, a block that starts with each rank's [`SharedLocks`].
    pub(super) control: Option<Block>,
    direct: bool,
    _blocks: Vec<Arc<Block>>,
    /// A dynamic window's memory, as start and length.
    attached: BTreeMap<usize, usize>,
    /// Whether a shared lock is requested of each target when it is first accessed.
    pub(super) locks_on_use: bool,
    /// The targets whose outboxes may be unsettled.
    pub(super) unsettled: Vec<usize>,
    /// The targets of the open access epoch, and the request that ends the open exposure epoch.
    pub(super) started: Vec<usize>,
    pub(super) exposure: Option<RequestId>,
    /// Counts the flushes and syncs that had nothing to wait for, on the message path.
    pub(super) idle_calls: u32,
    /// Counts the operations since the last flush, on the message path.
    pub(super) singles: u8,
    pub(super) service: Service,
}

/// Marks memory that peers cannot map.
const PRIVATE: u64 = u64::MAX;
/// The distance of a rank that reaches some member over a network. It is 1 if it only asks for messages, and else 0.
const NETWORK: u64 = 2;

/// Collective over `comm`. An error in `memory` or `unit` must have been found before.
pub fn create(cx: &mut impl OneSided, comm: &Rc<Comm>, memory: Memory, unit: usize) -> Result<WindowId> {
    let (flavor, given, len, alignment) = match memory {
        Memory::Given(region, _) => (Flavor::Create, Some(region), region.len(), 1),
        Memory::Allocated { len, alignment, shared: true } => (Flavor::Shared, None, len, alignment),
        Memory::Allocated { len, alignment, shared: false } => (Flavor::Allocate, None, len, alignment),
        Memory::Dynamic => (Flavor::Dynamic, Some(Region::NULL), 0, 1),
    };
    let (rma, engine) = cx.rma();
    let (heap, wants_messages) = (engine.links.shm.node.heap.clone(), engine.settings.rma_messages);
    let one_node = comm.group().iter().all(|rank| engine.links.shm.reaches(rank));
    let shares_memory = comm.group().iter().all(|rank| engine.links.shm.node.shares_memory(rank));
    ensure!(shares_memory || flavor != Flavor::Shared, RmaShared, "the communicator's ranks do not all share memory");
    let shareable = if let Memory::Given(_, block) = memory { block } else { None };
    let place = match (&shareable, flavor) {
        (_, Flavor::Dynamic) => PRIVATE,
        (Some((block, offset)), _) => block.offset + *offset as u64,
        (None, _) if len > 0 && given.is_some() => PRIVATE,
        (None, _) => 0,
    };

    // The window has its number before any peer can send to it, and is whole before any peer can open an epoch.
    let blank = |comm| Box::new(Window::new(comm, flavor));
    let id = WindowId(rma.windows.insert(blank(comm.clone())) as u32);
    let address = given.map_or(0, |region| region.start().expose_provenance() as u64);
    // Ranks with different settings may see each other differently, so the farthest view counts.
    let distance = if one_node { wants_messages.into() } else { NETWORK };
    let own = [mint(comm), id.0.into(), len as u64, unit as u64, alignment as u64, place, address, distance];
    let all = allgather(cx, comm, own).inspect_err(|_| drop(cx.rma().0.windows.remove(id.0 as usize)))?;
    let mut window = blank(Rc::new(Comm::new(all[0][0], comm.group().clone(), comm.rank())));
    window.targets.extend(all.iter().map(|&[_, number, size, unit, _, _, address, _]| Target {
        size: size as usize,
        unit: unit as usize,
        mapped: None,
        address,
        key: None,
        number: number as u32,
        lock: None,
        ticket: None,
        outbox: Outbox::default(),
    }));
    window._blocks.extend(shareable.map(|(block, _)| block));
    // Ranks map a block at different addresses, which agree only within a page.
    let page = rustix::param::page_size();
    let overaligned = all.iter().any(|rank| rank[4] as usize > page);
    let distance = all.iter().map(|&[.., distance]| distance).max();
    let near = distance == Some(0);
    let direct = near && !(overaligned && flavor == Flavor::Allocate) && all.iter().all(|rank| rank[5] != PRIVATE);
    let shares_locks = direct || near && given.is_some();
    let together = given.is_none() && (direct || flavor == Flavor::Shared);

    // Rank 0 allocates one block: the locks, then every rank's part if the window allocates them together.
    let locks = (comm.size() * size_of::<SharedLocks>()).next_multiple_of(page);
    let alignment =
        if together { all.iter().map(|rank| page.min(rank[4] as usize)).max().unwrap_or(1) } else { alignment };
    let slack = if alignment > page { alignment } else { 0 };
    let padded = |size: usize| size.checked_next_multiple_of(alignment).unwrap_or(usize::MAX);
    let parts = window.targets.iter().filter(|_| together).map(|target| padded(target.size));
    let total = parts.fold(locks, usize::saturating_add);
    let mut common = None;
    if shares_locks || together {
        let made = (comm.rank() == 0).then(|| heap.allocate(total));
        let offset = made.as_ref().and_then(|block| block.as_ref().ok()).map_or(PRIVATE, |block| block.offset);
        common = Some(match (made, bcast(cx, comm, 0, &[offset])?[0]) {
            (Some(block), _) => block,
            (None, PRIVATE) => Err(error!(NoMem, "rank 0 could not allocate {total} bytes of shared memory")),
            (None, offset) => heap.view(offset, total),
        });
    }
    let mapped = common.transpose().and_then(|common| {
        if let Some(block) = common.as_ref().filter(|_| together) {
            let mut rest = block.region().after(locks);
            for target in &mut window.targets {
                target.mapped = Some(rest.take(padded(target.size)).part(0, target.size));
            }
        } else if given.is_none() {
            let block = heap.allocate(len.saturating_add(slack))?;
            let region = block.region();
            window.targets[comm.rank()].mapped = Some(region.part(region.start().align_offset(alignment), len));
            window._blocks.push(Arc::new(block));
        }
        for (target, &[.., place, _, _]) in window.targets.iter_mut().zip(&all).filter(|_| direct && given.is_some()) {
            let block = heap.view(place, target.size)?;
            target.mapped = Some(block.region());
            window._blocks.push(Arc::new(block));
        }
        given.inspect(|&region| window.targets[comm.rank()].mapped = Some(region));
        window.direct = direct;
        if shares_locks {
            window.control = common
        } else {
            window._blocks.extend(common.map(Arc::new))
        }
        Ok(())
    });
    cx.rma().0.windows[id.0 as usize] = window;
    agree(cx, comm, mapped, "map the window's memory")
        .inspect_err(|_| drop(cx.rma().0.windows.remove(id.0 as usize)))?;
    if distance == Some(NETWORK) && flavor != Flavor::Dynamic {
        share_keys(cx, id, comm)?;
    }
    Ok(id)
}

/// Opens each rank's part to the network's hardware, where there is such.
fn share_keys(cx: &mut impl OneSided, id: WindowId, comm: &Rc<Comm>) -> Result<()> {
    let own = cx.window(id).own();
    let Some(network) = cx.engine().links.network.as_mut().filter(|it| it.offers_windows()) else { return Ok(()) };
    let key = network.expose_window(own);
    let keys = allgather(cx, comm, Key::to_words(key))?;
    cx.window(id).targets.iter_mut().zip(keys).for_each(|(target, words)| target.key = Key::from_words(words));
    Ok(())
}

/// Returns once every rank has called it, so no origin still holds a lock.
pub fn free(cx: &mut impl OneSided, id: WindowId) -> Result<()> {
    let window = cx.window(id);
    window.epochs.free()?;
    let comm = window.comm.clone();
    barrier(cx, &comm)?;
    let (rma, engine) = cx.rma();
    if let Some((key, network)) = rma.windows[id.0 as usize].targets[comm.rank()].key.zip(engine.links.network.as_mut())
    {
        network.withdraw(key);
    }
    rma.last_locks.retain(|lock| lock.window != id);
    rma.direct.end_access();
    rma.windows.remove(id.0 as usize);
    Ok(())
}

impl Window {
    fn new(comm: Rc<Comm>, flavor: Flavor) -> Self {
        Self {
            epochs: Epochs::new(comm.size()),
            comm,
            flavor,
            targets: Vec::new(),
            control: None,
            direct: false,
            _blocks: Vec::new(),
            attached: BTreeMap::new(),
            locks_on_use: false,
            unsettled: Vec::new(),
            started: Vec::new(),
            exposure: None,
            idle_calls: 0,
            singles: 0,
            service: Service::default(),
        }
    }

    /// Whether origins load and store the targets' memory themselves.
    #[inline(always)]
    pub fn is_direct(&self) -> bool {
        self.direct
    }

    #[inline(always)]
    pub(super) fn locks(&self, target: usize) -> Option<&SharedLocks> {
        Some(&self.control.as_ref()?.view(target * size_of::<SharedLocks>(), 1)[0])
    }

    /// This rank's part.
    pub fn own(&self) -> Region {
        self.targets[self.comm.rank()].mapped.expect("its own part is mapped")
    }

    /// Fails if an epoch is open, so that the window cannot be freed.
    pub fn ensure_closed(&self) -> Result<()> {
        self.epochs.free()
    }

    /// Fails unless `target` is locked, as it must be for an operation with a request.
    pub fn ensure_passive(&self, target: Option<usize>) -> Result<()> {
        target.map_or(Ok(()), |_| self.epochs.flush(target))
    }

    pub fn attach(&mut self, memory: Region) -> Result<()> {
        ensure!(self.flavor == Flavor::Dynamic, RmaFlavor, "the window is not dynamic");
        let (start, len) = (memory.start().expose_provenance(), memory.len());
        let before = self.attached.range(..start + len).next_back();
        if let Some((other, _)) = before.filter(|(other, its)| len > 0 && *other + *its > start && **its > 0) {
            bail!(RmaAttach, "{len} bytes at {start:#x} overlap the memory attached at {other:#x}");
        }
        let known = self.attached.entry(start).or_default();
        *known = len.max(*known);
        self.locks(self.comm.rank()).inspect(|locks| locks.attachments.add(start as u64, len as u64));
        Ok(())
    }

    pub fn detach(&mut self, start: *const u8) -> Result<()> {
        ensure!(self.flavor == Flavor::Dynamic, RmaFlavor, "the window is not dynamic");
        self.locks(self.comm.rank()).inspect(|locks| locks.attachments.remove(start.addr() as u64));
        self.attached.remove(&start.addr()).map(drop).ok_or_else(|| error!(Arg, "nothing is attached at {start:p}"))
    }

    /// Whether the `len` bytes at `address` have all been attached.
    pub(super) fn is_attached(&self, address: usize, len: usize) -> bool {
        let Some(mut end) = address.checked_add(len) else { return false };
        for (&start, &len) in self.attached.range(..end).rev().filter(|(_, len)| **len > 0) {
            if start + len < end || start <= address {
                return start + len >= end;
            }
            end = start;
        }
        false
    }

    /// The targets that this rank waits for, to answer or to release a lock.
    pub fn awaited(&self) -> impl Iterator<Item = usize> {
        let silent = self.unsettled.iter().copied().filter(|&target| self.targets[target].outbox.awaits_reply());
        silent.chain((0..self.targets.len()).filter(|&target| self.targets[target].ticket.is_some()))
    }
}
