//! Giving a communicator its flags, once it has shown that it is used much.

use std::rc::Rc;
use std::sync::Arc;

use super::collective::Cache;
use super::flags::{self, Flags};
use super::internal;
use super::site::Collectives;
use crate::error::Result;
use crate::model::Comm;

/// To set flags up costs about as much as they save in so many calls.
pub const CALLS_BEFORE_FLAGS: u32 = 32;

/// Counts a blocking call that no rank can leave before all have entered. Only such a call may set the flags up, since a
/// program may count on any other not to wait.
#[inline(always)]
pub fn count_call(cx: &mut impl Collectives, comm: &Rc<Comm>) -> Result<()> {
    let calls = &Cache::of(comm).calls;
    if calls.get() == CALLS_BEFORE_FLAGS {
        return Ok(());
    }
    calls.set(calls.get() + 1);
    if calls.get() == CALLS_BEFORE_FLAGS { set_up(cx, comm) } else { Ok(()) }
}

/// The lowest rank of each node provides the memory. If any rank lacks it, all go on with messages.
#[cold]
fn set_up(cx: &mut impl Collectives, comm: &Rc<Comm>) -> Result<()> {
    if comm.size() <= 2 || comm.is_inter() || comm.may_span_jobs() {
        return Ok(());
    }
    let (site, heap) = (cx.site(), cx.engine().links.heap().clone());
    let node_of = |rank| site.node_of(comm.group().peer(rank));
    let ranks: Vec<_> = (0..comm.size()).filter(|&rank| node_of(rank) == node_of(comm.rank())).collect();
    let (len, me) = (flags::block_len(ranks.len()), ranks.partition_point(|&rank| rank < comm.rank()));
    let is_wanted = ranks.len() > 2 && site.uses_staging(comm);
    let mut block = if is_wanted && me == 0 { site.provided.allocate(&heap, len) } else { None };
    let offsets = internal::allgather(cx, comm, [block.as_ref().map_or(0, |block| block.offset)])?;
    let [offset] = offsets[ranks[0]];
    if offset > 0 && me > 0 {
        block = heap.view(offset, len).ok().map(Arc::new);
    }
    let peers = ranks.iter().map(|&rank| comm.group().peer(rank)).collect();
    let flags = block.map(|block| Flags::new(block, ranks, peers, me));
    let [has_failed] = internal::maxima(cx, comm, [u64::from(is_wanted && flags.is_none())])?;
    if let Some(flags) = flags.filter(|_| has_failed == 0) {
        Cache::of(comm).flags.get_or_init(|| Rc::new(flags));
    }
    Ok(())
}
