//! The peers that alone can end a wait, which a search for a deadlock follows.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::cx::Cx;
use super::endpoint::Endpoint;
use super::operations::{self, EndpointSet, Operation};
use super::places;
use crate::objects::{Persistent, Special};
use crate::p2p::{Pending, Role};
use crate::progress::{Awaited, Need};
use crate::transport::Rank;

/// The endpoints and peers that alone can end this wait, or `None` if anything else might. With them comes a number that changes
/// whenever anything moves at this rank.
pub(super) fn blockers(cx: &mut Cx, awaited: &Awaited) -> (Option<BTreeSet<(usize, Rank)>>, u64) {
    let (mut all, mut activity, mut has_operations) = (Some(BTreeSet::new()), 0, false);
    let (size, awaited_at) = (cx.setup().job.size, operations::endpoints(cx, awaited));
    for index in EndpointSet::open(cx.instance).iter() {
        let found = cx.visit(index, |cx| {
            let is_awaited = awaited_at.iter().any(|at| at == index);
            let operations = if is_awaited { operations::list(cx, awaited) } else { Vec::new() };
            let Endpoint { p2p, watched, .. } = cx.endpoint();
            activity += watched.packets + p2p.engine.stats.traffic() + u64::from(p2p.engine.requests.releases);
            has_operations |= !operations.is_empty();
            blockers_here(cx, &operations)
        });
        match (&mut all, found.flatten()) {
            (Some(all), Some(peers)) => all.extend(peers.into_iter().map(|peer| (index, peer))),
            _ => all = None,
        }
    }
    let is_closed = |all: &BTreeSet<(usize, Rank)>| !all.is_empty() && all.iter().all(|it| (it.1 as usize) < size);
    (all.filter(|all| has_operations && is_closed(all)), activity)
}

/// The peers of `operations`, and of the library's own transfers, which move on by themselves and may let others do so.
fn blockers_here(cx: &mut Cx, operations: &[Operation]) -> Option<BTreeSet<Rank>> {
    let endpoint = cx.endpoint();
    let is_busy = endpoint.has_pending_work() || endpoint.p2p.engine.own_need() != Need::None;
    if is_busy || endpoint.locals.has_file_accesses() {
        return None;
    }
    let (mut peers, mut pieces, mut requests) = (BTreeSet::new(), Vec::new(), FxHashSet::default());
    for &operation in operations {
        match operation {
            Operation::Request(request, _) => _ = requests.insert(request),
            Operation::Probe(envelope) => pieces.push(Pending::probe(envelope)),
            // Any member may hold a lock.
            Operation::Window(window) => peers.extend(cx.endpoint().rma.window(window).comm.group().iter()),
            Operation::Partitioned(handle, _) => match cx.special(handle)? {
                Special::Persistent(Persistent::Partitioned(transfer, _), _) => peers.extend(transfer.peer),
                _ => return None,
            },
            Operation::Generalized(_) => return None,
        }
    }
    let p2p = &cx.endpoint().p2p;
    let mut unexplained = requests.clone();
    p2p.task_steps().for_each(|(task, _)| _ = unexplained.remove(&task));
    for piece in p2p.pending() {
        let is_awaited = piece.request.is_some_and(|request| requests.contains(&request));
        match piece.role {
            Role::Receiving(_) => return None,
            Role::Unexpected(_) => {}
            // A copy that is received makes room for a send that waits to be copied.
            Role::Copied(peer) => _ = peers.insert(peer),
            _ if is_awaited || !piece.envelope.is_users() => pieces.push(piece),
            _ => {}
        }
        if let Some(request) = piece.request {
            unexplained.remove(&request);
        }
    }
    let mut places = BTreeMap::new();
    for piece in pieces {
        let context = piece.envelope.context;
        let place = places.entry(context).or_insert_with(|| places::find(cx, context)).as_ref()?;
        match place.peer_of(&piece) {
            Some(peer) => _ = peers.insert(peer),
            None => peers.extend(place.comm.peers().iter()),
        }
    }
    unexplained.is_empty().then_some(peers)
}
