//! Making communicators. One member mints the context and tells the others, so nothing is negotiated or used up.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::internal::{allgather, bcast, bcast_later, exchange};
use super::site::Collectives;
use crate::error::Result;
use crate::handle::Owner;
use crate::model::{Adjacency, Comm, Edge, Group};
use crate::os::{Region, Scratch};
use crate::p2p::{Address, Envelope, Mode};
use crate::progress::RequestId;

/// What [`of_group`] and [`between`] add to the context of the communicator that they talk over.
const GROUP_CONTEXT: u64 = 2;
const BRIDGE_CONTEXT: u64 = 3;

/// A context that no rank has used, from the calling member of `comm`. It also says whether that rank has threads to spread.
pub fn mint(comm: &Comm) -> u64 {
    static MINTED: AtomicU64 = AtomicU64::new(0);
    Comm::context_of(comm.group().peer(comm.rank()), MINTED.fetch_add(1, Relaxed) + 1)
        | if comm.spreads { Comm::SPREAD } else { 0 }
}

/// A new context that all members of `comm` know.
pub fn context(cx: &mut impl Collectives, comm: &Rc<Comm>) -> Result<u64> {
    Ok(bcast(cx, comm.whole(), 0, &[mint(comm)])?[0])
}

/// A duplicate that can be used once `request` is done.
pub fn duplicate_later(cx: &mut impl Collectives, comm: &Rc<Comm>, request: RequestId) -> Result<Rc<Comm>> {
    let new = Rc::new(comm.duplicate(u64::MAX << 4));
    let named = new.clone();
    bcast_later(cx, comm.whole(), mint(comm), request, move |context| named.set_context(context))?;
    Ok(new)
}

/// The ranks of the same colour, by key. `None` without a colour, or if the other side of an intercommunicator has none.
pub fn split(cx: &mut impl Collectives, comm: &Rc<Comm>, colour: Option<u64>, key: i32) -> Result<Option<Comm>> {
    let whole = comm.whole();
    let all = allgather(cx, whole, [colour.unwrap_or(u64::MAX), i64::from(key) as u64, mint(comm)])?;
    let mut members: Vec<_> = (0..all.len()).filter(|&rank| Some(all[rank][0]) == colour).collect();
    members.sort_by_key(|&rank| all[rank][1] as i64);
    let Some(&leader) = members.first() else { return Ok(None) };
    let members = members.iter().map(|&rank| whole.group().peer(rank));
    let (local, remote): (Vec<_>, Vec<_>) = members.partition(|&peer| comm.group().contains(peer));
    let group = Arc::new(Group::from_iter(local));
    let rank = group.rank_of(comm.group().peer(comm.rank())).expect("this rank has the colour");
    Ok(match comm.is_inter() {
        false => Some(Comm::new(all[leader][2], group, rank)),
        true if remote.is_empty() => None,
        true => Some(Comm::new_inter(all[leader][2], group, rank, Arc::new(Group::from_iter(remote)))),
    })
}

fn send(cx: &mut impl Collectives, comm: &Comm, offset: u64, to: usize, tag: i32, words: &[u64]) -> Result<()> {
    let (mut address, memory, p2p) = (Address::new(comm, to, tag), Scratch::from_words(words)?, cx.p2p());
    address.envelope.context += offset;
    let request = p2p.engine.requests.create(Owner::None);
    p2p.send_owned(address, memory, Mode::default(), request);
    p2p.engine.requests.detach(request);
    Ok(())
}

fn receive(cx: &mut impl Collectives, comm: &Comm, offset: u64, from: usize, tag: i32) -> Result<Vec<u64>> {
    let pattern = Envelope { context: comm.context() + offset, source: from as i32, tag };
    let mut claimed = None;
    cx.wait_for(pattern.into(), |cx| {
        claimed = cx.p2p().claim(pattern);
        claimed.is_some()
    })?;
    let message = claimed.expect("waited for");
    let memory = Scratch::new(message.1.len)?;
    let receive = |region: Region<'static>| {
        let request = cx.engine().requests.create(Owner::None);
        cx.p2p().receive_message(message, region.into(), request);
        cx.wait(|cx| cx.engine().requests.is_done(request))?;
        cx.engine().requests.take(request);
        Ok(())
    };
    // SAFETY: a receive that is done has let go of its memory.
    Ok(unsafe { memory.lend(receive) }?.region().to_words())
}

/// A communicator for `group`, which lies within `comm`. Only its members take part.
pub fn of_group(cx: &mut impl Collectives, comm: &Comm, group: &Arc<Group>, tag: i32) -> Result<Option<Comm>> {
    let Some(rank) = group.rank_of(comm.group().peer(comm.rank())) else { return Ok(None) };
    let within = |member| comm.group().rank_of(group.peer(member)).expect("a subset");
    let context =
        if rank == 0 { mint(comm) } else { receive(cx, comm, GROUP_CONTEXT, within((rank - 1) / 4), tag)?[0] };
    for child in (4 * rank + 1..).take(4).take_while(|&child| child < group.len()) {
        send(cx, comm, GROUP_CONTEXT, within(child), tag, &[context])?;
    }
    Ok(Some(Comm::new(context, group.clone(), rank)))
}

/// What the leader of `local` tells the other group's leader: a context, and its group.
pub fn introduction(local: &Comm) -> Vec<u64> {
    std::iter::once(mint(local)).chain(local.group().iter().map(u64::from)).collect()
}

/// Swaps introductions with rank `other` of `bridge`. The result has the context that both then use.
pub fn meet(cx: &mut impl Collectives, bridge: &Comm, other: usize, tag: i32, ours: &[u64]) -> Result<Vec<u64>> {
    send(cx, bridge, BRIDGE_CONTEXT, other, tag, ours)?;
    let mut theirs = receive(cx, bridge, BRIDGE_CONTEXT, other, tag)?;
    theirs[0] = theirs[0].min(ours[0]);
    Ok(theirs)
}

/// An intercommunicator between `local` and another group. The leader passes the result of [`meet`].
pub fn between(cx: &mut impl Collectives, local: &Rc<Comm>, leader: usize, mut theirs: Vec<u64>) -> Result<Comm> {
    theirs.resize(bcast(cx, local, leader, &[theirs.len() as u64])?[0] as usize, 0);
    let theirs = bcast(cx, local, leader, &theirs)?;
    let remote: Group = theirs[1..].iter().map(|&peer| peer as u32).collect();
    ensure!(remote.intersection(local.group()).is_empty(), Comm, "the local and the remote group overlap");
    Ok(Comm::new_inter(theirs[0], local.group().clone(), local.rank(), Arc::new(remote)))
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
        if inward == 1 { &mut own.sources } else { &mut own.destinations }.push(edge);
    }
    Ok(own)
}
