//! Making communicators. One member mints the context and tells the others, so nothing is negotiated or used up.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::internal::{allgather, barrier, bcast, bcast_later, exchange};
use super::site::Collectives;
use crate::bootstrap::Rank;
use crate::error::Result;
use crate::handle::Owner;
use crate::model::{Adjacency, Comm, Edge, Group};
use crate::os::{self, Region, Scratch};
use crate::p2p::{Address, Envelope, Mode};
use crate::progress::RequestId;

/// What [`of_group`] and [`swap`] add to the context of the communicator that they talk over.
const GROUP_CONTEXT: u64 = 2;
const BRIDGE_CONTEXT: u64 = 3;

/// A context that no rank has used, made by the calling member of `comm`. One bit says whether that rank allows
/// multiple endpoints.
pub fn mint(comm: &Comm) -> u64 {
    static MINTED: AtomicU64 = AtomicU64::new(0);
    if comm.may_span_jobs() {
        return Comm::drawn_context(os::random() as u64);
    }
    Comm::context_of(comm.group().peer(comm.rank()), MINTED.fetch_add(1, Relaxed) + 1)
        | if comm.allows_multi_endpoint { Comm::MULTI_ENDPOINT } else { 0 }
}

/// A new context that all members of `comm` know.
pub fn context(cx: &mut impl Collectives, comm: &Rc<Comm>) -> Result<u64> {
    // The broadcast alone could succeed on some ranks.
    cx.p2p().faults.of_collectives(comm).map_or(Ok(()), Err)?;
    let context = bcast(cx, comm.whole(), 0, &[mint(comm)])?[0];
    // Programs set their error handler after this call. A rank that left it and died would end those yet to enter it.
    if cx.site().tolerates_faults {
        barrier(cx, comm.whole())?;
    }
    Ok(context)
}

/// A duplicate that can be used once `request` is done.
pub fn duplicate_later(cx: &mut impl Collectives, comm: &Rc<Comm>, request: RequestId) -> Result<Rc<Comm>> {
    let new = Rc::new(comm.duplicate(u64::MAX << 4));
    let named = new.clone();
    bcast_later(cx, comm.whole(), mint(comm), request, move |context| named.set_context(context))?;
    Ok(new)
}

/// Splits `comm` into the ranks of each colour, ordered by key. `None` without a colour, or if the other side of an
/// intercommunicator has no rank of that colour.
pub fn split(cx: &mut impl Collectives, comm: &Rc<Comm>, colour: Option<u64>, key: i32) -> Result<Option<Comm>> {
    let all = allgather(cx, comm.whole(), [colour.unwrap_or(u64::MAX), i64::from(key) as u64, mint(comm)])?;
    let alike = (0..all.len()).filter(|&rank| Some(all[rank][0]) == colour);
    Ok(of_members(
        cx,
        comm,
        alike.map(|rank| Member { rank, key: all[rank][1] as i32, context: all[rank][2] }).collect(),
    ))
}

/// A rank of a communicator that is being split, with its key and a context that it has minted.
pub struct Member {
    pub rank: usize,
    pub key: i32,
    pub context: u64,
}

/// The part of `comm` that `members` make up, by key and then in their order. They include this rank, unless there are none.
pub fn of_members(cx: &impl Collectives, comm: &Rc<Comm>, mut members: Vec<Member>) -> Option<Comm> {
    members.sort_by_key(|member| member.key);
    let context = members.first()?.context;
    let members = members.iter().map(|member| comm.whole().group().peer(member.rank));
    let (local, remote): (Vec<_>, Vec<_>) = members.partition(|&peer| comm.group().contains(peer));
    let group = Arc::new(Group::from_iter(local));
    let rank = group.rank_of(comm.group().peer(comm.rank())).expect("this rank has the colour");
    match comm.is_inter() {
        false => Some(Comm::new(context, group, rank)),
        true if remote.is_empty() => None,
        true => Some(between(cx, context, group, rank, Group::from_iter(remote))),
    }
}

/// The source of a message between two jobs that is sent in the world's context.
fn alias(cx: &impl Collectives, peer: Rank) -> i32 {
    (cx.site().peers.name(peer) as i32 | 1 << 30) & i32::MAX
}

fn send(cx: &mut impl Collectives, comm: &Comm, offset: u64, to: Rank, tag: i32, words: &[u64]) -> Result<()> {
    let source = if comm.peers().contains(to) { comm.rank() as i32 } else { alias(cx, comm.group().peer(comm.rank())) };
    let address = Address { to, envelope: Envelope { context: comm.context() + offset, source, tag } };
    let (memory, p2p) = (Scratch::from_words(words)?, cx.p2p());
    let request = p2p.engine.requests.create(Owner::None);
    p2p.send_owned(address, memory, Mode::default(), request);
    p2p.engine.requests.detach(request);
    Ok(())
}

fn receive(cx: &mut impl Collectives, comm: &Comm, offset: u64, from: Rank, tag: i32) -> Result<Vec<u64>> {
    let source = comm.peers().rank_of(from).map_or_else(|| alias(cx, from), |rank| rank as i32);
    let pattern = Envelope { context: comm.context() + offset, source, tag };
    let mut claimed = None;
    cx.wait(
        |_| pattern.into(),
        |cx| {
            claimed = cx.p2p().claim(pattern);
            claimed.is_some() || cx.p2p().has_probe_failed(pattern)
        },
    );
    let message = cx.p2p().end_probe(pattern, claimed)?.expect("waited for");
    let memory = Scratch::new(message.1.len)?;
    let receive = |region: Region<'static>| {
        cx.run_request(|cx, request| {
            cx.p2p().receive_message(message, region.into(), request);
            Ok(())
        })
    };
    // SAFETY: a receive that is done has let go of its memory.
    Ok(unsafe { memory.lend(receive) }?.region().to_words())
}

/// A communicator for `group`, whose members alone take part. They are those of `comm`, unless that is the world.
pub fn of_group(cx: &mut impl Collectives, comm: &Comm, group: &Arc<Group>, tag: i32) -> Result<Option<Comm>> {
    let Some(rank) = group.rank_of(comm.group().peer(comm.rank())) else { return Ok(None) };
    let context = match rank {
        0 if group.is_subset(comm.group()) => mint(comm),
        0 => Comm::drawn_context(os::random() as u64),
        _ => receive(cx, comm, GROUP_CONTEXT, group.peer((rank - 1) / 4), tag)?[0],
    };
    for child in (4 * rank + 1..).take(4).take_while(|&child| child < group.len()) {
        send(cx, comm, GROUP_CONTEXT, group.peer(child), tag, &[context])?;
    }
    Ok(Some(Comm::new(context, group.clone(), rank)))
}

/// Swaps words with another group's leader, over `bridge`.
pub fn swap(cx: &mut impl Collectives, bridge: &Comm, other: Rank, tag: i32, ours: &[u64]) -> Result<Vec<u64>> {
    send(cx, bridge, BRIDGE_CONTEXT, other, tag, ours)?;
    receive(cx, bridge, BRIDGE_CONTEXT, other, tag)
}

/// An intercommunicator. Neither group is empty.
pub fn between(cx: &impl Collectives, context: u64, local: Arc<Group>, rank: usize, remote: Group) -> Comm {
    let [ours, theirs] = [&*local, &remote].map(|group| cx.site().peers.name(group.peer(0)));
    Comm::new_inter(context, local, rank, Arc::new(remote), ours < theirs)
}

/// Joins the groups of an intercommunicator, the one that passes `high` last.
pub fn merge(cx: &mut impl Collectives, comm: &Rc<Comm>, high: bool) -> Result<Comm> {
    let all = allgather(cx, comm.whole(), [high.into(), mint(comm)])?;
    let low_first = all[0][0] <= all[all.len() - 1][0];
    Ok(comm.merged(all[0][1], low_first == comm.is_low()))
}

/// This rank's share of a graph whose `[source, destination, weight]` edges may be given anywhere.
pub fn adjacency(cx: &mut impl Collectives, comm: &Rc<Comm>, edges: &[[i32; 3]], weighted: bool) -> Result<Adjacency> {
    let mut outgoing = vec![Vec::new(); comm.size()];
    for &[source, destination, weight] in edges {
        outgoing[source as usize].extend([0, destination as u64, weight as u64]);
        outgoing[destination as usize].extend([1, source as u64, weight as u64]);
    }
    let mut own = Adjacency { weighted, ..Adjacency::default() };
    for &[inward, rank, weight] in exchange(cx, comm, &outgoing)?.concat().as_chunks().0 {
        let edge = Edge { rank: rank as i32, weight: weight as i32 };
        if inward == 1 { own.sources.push(edge) } else { own.destinations.push(edge) }
    }
    Ok(own)
}
