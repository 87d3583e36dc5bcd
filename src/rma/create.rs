//! Making and freeing windows, and agreeing on their path.

use std::rc::Rc;
use std::sync::Arc;

use super::locks::SharedLocks;
use super::state::{OneSided, WindowId};
use super::targets::Target;
use super::window::{Applier, Flavor, Window};
use super::{nic, spinlocks};
use crate::coll::create::mint;
use crate::coll::internal::{agree, allgather, barrier, bcast};
use crate::error::Result;
use crate::model::{Buffer, Comm};
use crate::os::Region;
use crate::progress::{Awaited, Progress};
use crate::transport::shm::Block;
use crate::transport::{Atomics, Key, Rights};

/// What one rank brings to a window.
#[derive(Clone)]
pub enum Memory {
    /// The program's memory, with the shareable block and offset that `Allocations::find` gives for it.
    Given(Region<'static>, Option<(Arc<Block>, usize)>),
    /// `alignment` is a power of two; with 1, each rank's part follows the previous one's without a gap.
    Allocated {
        len: usize,
        alignment: usize,
        shared: bool,
    },
    Dynamic,
}

/// Marks memory that peers cannot map.
const PRIVATE: u64 = u64::MAX;

/// A rank's distance from the others if it reaches some member over a network. Otherwise the distance is 1 if the rank
/// asks for the message path or has GPU memory, and 0 if not.
const NETWORK: u64 = 2;
/// A rank's distance from the others if the window has too many ranks for it to list.
const VAST: u64 = 3;

/// Collective over `comm`. An error in `memory` or `unit` must have been found before. The NIC applies the updates if all
/// ranks pass `wants_nic`, and it can. It fails on all ranks if `room` is an error on any.
pub fn create(
    cx: &mut impl OneSided,
    comm: &Rc<Comm>,
    memory: Memory,
    unit: usize,
    wants_nic: bool,
    room: Result<()>,
) -> Result<WindowId> {
    let (flavor, given, len, alignment) = match memory {
        Memory::Given(region, _) => (Flavor::Create, Some(region), region.len(), 1),
        Memory::Allocated { len, alignment, shared: true } => (Flavor::Shared, None, len, alignment),
        Memory::Allocated { len, alignment, shared: false } => (Flavor::Allocate, None, len, alignment),
        Memory::Dynamic => (Flavor::Dynamic, Some(Region::NULL), 0, 1),
    };
    let (rma, engine) = cx.rma();
    let is_on_device = given.is_some_and(|region| Buffer::from(region).located().is_ok_and(|it| it.is_on_device()));
    let (heap, wants_messages) = (engine.links.heap().clone(), engine.settings.rma_messages || is_on_device);
    let is_vast = comm.size() > engine.settings.listed_ranks as usize && flavor != Flavor::Shared;
    let one_node = comm.group().iter().all(|rank| engine.links.is_intra_node(rank));
    let shares_memory = comm.group().iter().all(|rank| engine.links.shares_memory(rank));
    ensure!(shares_memory || flavor != Flavor::Shared, RmaShared, "the communicator's ranks do not all share memory");
    let heap_of = |cx: &mut _, rank| Progress::engine(cx).links.heap_of(comm.group().peer(rank));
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
    let distance = if one_node {
        wants_messages.into()
    } else if is_vast {
        VAST
    } else {
        NETWORK
    };
    let own = [mint(comm), id.0.into(), len as u64, unit as u64, alignment as u64, place, address, distance];
    let all = allgather(cx, comm, own).inspect_err(|_| drop(cx.rma().0.windows.remove(id.0 as usize)))?;
    let mut window = blank(Rc::new(Comm::new(all[0][0], comm.group().clone(), comm.rank())));
    let distance = all.iter().map(|&[.., distance]| distance).max();
    let target = |&[_, number, size, unit, _, _, address, _]: &[u64; 8]| {
        let (size, unit, number) = (size as usize, unit as usize, number as u32);
        Target { is_known: true, size, unit, address, number, ..Target::default() }
    };
    if distance == Some(VAST) {
        window.targets[comm.rank()] = target(&own);
    } else {
        window.targets.listed = all.iter().map(target).collect();
    }
    window.is_on_device = is_on_device;
    window._blocks.extend(shareable.map(|(block, _)| block));
    // Ranks map a block at different addresses, which agree only within a page.
    let page = rustix::param::page_size();
    let overaligned = all.iter().any(|rank| rank[4] as usize > page);
    let is_intra_node = distance == Some(0);
    let direct =
        is_intra_node && !(overaligned && flavor == Flavor::Allocate) && all.iter().all(|rank| rank[5] != PRIVATE);
    let shares_locks = direct || is_intra_node && given.is_some();
    let together = given.is_none() && (direct || flavor == Flavor::Shared);

    // Rank 0 allocates one block: the locks, then every rank's part if the window allocates them together.
    let locks = (comm.size() * size_of::<SharedLocks>()).next_multiple_of(page);
    let alignment =
        if together { all.iter().map(|rank| page.min(rank[4] as usize)).max().unwrap_or(1) } else { alignment };
    let slack = if alignment > page { alignment } else { 0 };
    let padded = |size: usize| size.checked_next_multiple_of(alignment).unwrap_or(usize::MAX);
    let parts = window.targets.listed.iter().filter(|_| together).map(|target| padded(target.size));
    let total = parts.fold(locks, usize::saturating_add);
    for peer in comm.group().iter().filter(|_| shares_locks && comm.may_span_jobs()) {
        if let Some(pid) = cx.engine().links.inter_job_pid(peer) {
            spinlocks::watch(cx.site().peers.name(peer), pid);
        }
    }
    let mut common = None;
    if shares_locks || together {
        // Programs make windows in loops, and new pages are slow.
        let zeroed = || -> Result<Block> {
            let block = heap.borrow(total)?;
            block.region().write(&vec![0; total]);
            Ok(block)
        };
        let made = (comm.rank() == 0).then(|| if together { heap.allocate(total) } else { zeroed() });
        let offset = made.as_ref().and_then(|block| block.as_ref().ok()).map_or(PRIVATE, |block| block.offset);
        common = Some(match (made, bcast(cx, comm, 0, &[offset])?[0]) {
            (Some(block), _) => block,
            (None, PRIVATE) => Err(error!(NoMem, "rank 0 could not allocate {total} bytes of shared memory")),
            (None, offset) if together => heap_of(cx, 0).view(offset, total),
            (None, offset) => heap_of(cx, 0).view_often(offset, total).map(|view| view.alias()),
        });
    }
    // SAFETY: the window keeps each of these blocks. Only `free` drops one that has been used: by then all origins have
    // had their replies, and it deregisters the memory and empties the cache of direct targets.
    let kept = |block: &Block| unsafe { block.region().detach() };
    let mapped = room.and(common.transpose()).and_then(|common| {
        if let Some(block) = common.as_ref().filter(|_| together) {
            let mut rest = kept(block).after(locks);
            for target in &mut window.targets.listed {
                target.mapped = Some(rest.take(padded(target.size)).part(0, target.size));
            }
        } else if given.is_none() {
            let block = heap.allocate(len.saturating_add(slack))?;
            let region = kept(&block);
            window.targets[comm.rank()].mapped = Some(region.part(region.start().align_offset(alignment), len));
            window._blocks.push(Arc::new(block));
        }
        for (rank, target) in window.targets.listed.iter_mut().enumerate().filter(|_| direct && given.is_some()) {
            let block = heap_of(cx, rank).view(all[rank][5], target.size)?;
            target.mapped = Some(kept(&block));
            window._blocks.push(Arc::new(block));
        }
        if let Some(region) = given {
            window.targets[comm.rank()].mapped = Some(region);
        }
        window.applier = if direct { Applier::Origin } else { Applier::Target };
        if shares_locks {
            window.control = common
        } else {
            window._blocks.extend(common.map(Arc::new))
        }
        Ok(())
    });
    cx.rma().0.windows[id.0 as usize] = window;
    agree(cx, comm, mapped, "get the window's memory")
        .inspect_err(|_| drop(cx.rma().0.windows.remove(id.0 as usize)))?;
    if distance >= Some(NETWORK) && flavor != Flavor::Dynamic && !comm.may_span_jobs() {
        share_keys(cx, id, comm, wants_nic)?;
    }
    Ok(id)
}

/// Registers each rank's part with the network, if that has RDMA, and exchanges the rkeys.
fn share_keys(cx: &mut impl OneSided, id: WindowId, comm: &Rc<Comm>, wants_nic: bool) -> Result<()> {
    const ROUND: usize = 24;
    let (rma, engine) = cx.rma();
    let (window, links) = (&mut rma.windows[id.0 as usize], &mut engine.links);
    let Some(atomics) = links.network.as_ref().map(|it| it.attributes()).filter(|it| it.windows).map(|it| it.atomics)
    else {
        return Ok(());
    };
    let own = window.targets[comm.rank()].mapped.expect("its own part is mapped");
    // Origins tell by its offset whether an element is aligned.
    let is_aligned = own.is_empty() || own.start().addr().is_multiple_of(nic::WORD);
    let is_fit = wants_nic && atomics != Atomics::None && is_aligned;
    let key = match is_fit && !own.is_empty() {
        _ if window.is_on_device => None,
        true => links.nic().transport.register(own, Rights::Window),
        false => links.register(own, Rights::Window),
    };
    window.targets[comm.rank()].key = key.clone();
    let mut is_fit = is_fit && (key.is_some() || own.is_empty());
    // Each rkey is sent after its length, in as many rounds as the longest takes.
    let key = key.filter(|_| !window.targets.listed.is_empty());
    let bytes = key.as_ref().map_or(&[][..], Key::bytes);
    let (mut rest, mut keys) = (bytes, vec![Vec::new(); comm.size()]);
    loop {
        let mut piece = [0; ROUND];
        let len = rest.len().min(ROUND);
        piece[..len].copy_from_slice(&rest[..len]);
        let word = |at: usize| u64::from_ne_bytes(piece.as_chunks().0[at]);
        let all = allgather(cx, comm, [rest.len() as u64, is_fit.into(), word(0), word(1), word(2)])?;
        is_fit = all.iter().all(|rank| rank[1] == 1);
        for (key, [left, _, words @ ..]) in keys.iter_mut().zip(&all) {
            key.extend(words.iter().flat_map(|word| word.to_ne_bytes()).take(*left as usize));
        }
        if all.iter().all(|&[left, ..]| left as usize <= ROUND) {
            break;
        }
        rest = &rest[len..];
    }
    let window = cx.window(id);
    window.targets.listed.iter_mut().zip(keys).for_each(|(target, bytes)| target.key = Key::new(&bytes));
    window.applier = if is_fit { Applier::Nic } else { Applier::Target };
    Ok(())
}

/// Frees the window. It returns once every rank has called it, so no origin still holds a lock.
pub fn free(cx: &mut impl OneSided, id: WindowId) -> Result<()> {
    let window = cx.window(id);
    window.epochs.free()?;
    let comm = window.comm.clone();
    barrier(cx, &comm)?;
    release(cx, id);
    Ok(())
}

/// Frees a window that no member uses any more.
pub fn release(cx: &mut impl OneSided, id: WindowId) {
    let rank = cx.window(id).comm.rank();
    cx.wait(
        |_| Awaited::Other,
        |cx| {
            let (rma, engine) = cx.rma();
            rma.window(id).service.device.is_idle(engine)
        },
    );
    let (rma, engine) = cx.rma();
    if let Some(key) = &rma.window(id).targets[rank].key
        && let Some(network) = &mut engine.links.network
    {
        network.transport.deregister(key);
    }
    rma.forget_locks(id);
    rma.direct.end_access();
    let window = rma.windows.remove(id.0 as usize);
    if rank == 0
        && matches!(window.flavor, Flavor::Create | Flavor::Dynamic)
        && let Some(locks) = window.control
    {
        engine.links.heap().give_back(locks);
    }
}
