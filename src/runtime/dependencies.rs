//! Whether an operation can still end well, given what has become of the peers that it depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::cx::Cx;
use super::departures::{self, Ending};
use super::endpoint::Endpoint;
use super::operations::{Holder, Operation};
use super::places::{self, MAX_ASKED, Place, describe_peer};
use crate::coll::{self, Label};
use crate::error::Error;
use crate::handle::Request;
use crate::model::Comm;
use crate::objects::{Persistent, Special};
use crate::p2p::{Envelope, Pending, Role};
use crate::rma::WindowId;
use crate::transport::Rank;

#[derive(Clone)]
pub(super) enum Fate {
    Open,
    /// It can never end by itself, but a correct program may leave it so and cancel it.
    Hopeless(Error),
    /// It is to fail whatever else the wait is for.
    Doomed(Error),
}

impl Fate {
    fn or(self, other: Self) -> Self {
        match (&self, &other) {
            (Self::Open, _) | (Self::Hopeless(_), Self::Doomed(_)) => other,
            _ => self,
        }
    }
}

struct Judge<'a> {
    cx: &'a mut Cx,
    /// When the wait began. What a peer has said before that may be out of date.
    since: Duration,
    places: BTreeMap<u64, Option<Place>>,
    /// The peers that are needed, and not known to have ended.
    needed: BTreeSet<Rank>,
    /// The messages of collectives that no receive has matched.
    strays: Vec<Envelope>,
}

/// The messages of collectives that no receive has matched.
pub(super) fn strays(cx: &mut Cx) -> Vec<Envelope> {
    let unexpected = cx.endpoint().p2p.pending().filter(|it| matches!(it.role, Role::Unexpected(_)));
    unexpected.map(|it| it.envelope).filter(|it| it.context & 3 == Comm::COLLECTIVES).take(MAX_ASKED).collect()
}

/// The fate of each operation, and the peers whose finalizing would change one.
pub(super) fn fates(cx: &mut Cx, operations: &[Operation], since: Duration) -> (Vec<Fate>, BTreeSet<Rank>) {
    let mut judge = Judge { strays: strays(cx), cx, since, places: BTreeMap::new(), needed: BTreeSet::new() };
    let mut fates: Vec<_> = operations.iter().map(|&operation| judge.operation(operation)).collect();
    let mut requests = FxHashMap::default();
    for (at, operation) in operations.iter().enumerate() {
        if let &Operation::Request(request, holder) = operation {
            requests.insert(request, (at, holder));
        }
    }
    let p2p = &judge.cx.endpoint().p2p;
    for (request, step) in p2p.task_steps() {
        if let Some(&found) = requests.get(&request) {
            requests.insert(step, found);
        }
    }
    let pieces = p2p.pending().filter_map(|piece| Some((piece, *requests.get(&piece.request?)?)));
    // A death dooms requests wherever they stand in line.
    let most = if p2p.engine.has_faults { usize::MAX } else { MAX_ASKED };
    for (piece, (at, holder)) in pieces.take(most).collect::<Vec<_>>() {
        fates[at] = fates[at].clone().or(judge.message(&piece, holder));
    }
    // To ask a peer makes a link to it, whose end would show.
    judge.needed.extend(judge.cx.endpoint().watched.agreements.awaited());
    (fates, judge.needed)
}

impl Judge<'_> {
    fn ending(&mut self, peer: Rank) -> Option<Ending> {
        let has_failed = self.cx.endpoint().p2p.faults.failed.contains(&peer);
        let ending = if has_failed { Some(Ending::Died) } else { departures::ending(self.cx, peer, self.since) };
        if ending.is_none() && peer != self.cx.setup().job.rank {
            self.needed.insert(peer);
        }
        ending
    }

    /// The fate of what needs `peer`. `what` completes "it waits for".
    fn peer(&mut self, peer: Rank, what: impl FnOnce() -> String) -> Fate {
        let Some(ending) = self.ending(peer) else { return Fate::Open };
        let error = ending.error(format_args!("it waits for {}, which {ending}", what()));
        if ending == Ending::Died { Fate::Doomed(error) } else { Fate::Hopeless(error) }
    }

    fn is_multithreaded(&self) -> bool {
        self.cx.instance.usage.is_multithreaded()
    }

    /// Its fate as far as that does not follow from its messages.
    fn operation(&mut self, operation: Operation) -> Fate {
        match operation {
            Operation::Request(..) | Operation::Generalized(_) => Fate::Open,
            Operation::Partitioned(handle, _) => self.partitions(handle),
            Operation::Probe(envelope) => self.message(&Pending::probe(envelope), Holder::BlockingCall),
            Operation::Window(window) => self.window(window),
        }
    }

    fn partitions(&mut self, handle: Request) -> Fate {
        let Some(Special::Persistent(Persistent::Partitioned(transfer, comm), _)) = self.cx.special(handle) else {
            return Fate::Open;
        };
        let (transfer, comm, peers) = (transfer.clone(), *comm, &self.cx.setup().peers);
        let Endpoint { p2p, locals, .. } = self.cx.endpoint();
        if locals.comms.find(comm).is_some_and(|comm| p2p.faults.is_revoked(comm.context())) {
            return Fate::Doomed(crate::p2p::revoked());
        }
        match (transfer.unfinished(), transfer.peer) {
            (Some((lack, None)), _) if !self.is_multithreaded() => Fate::Hopeless(error!(Request, "{lack}")),
            (_, Some(peer)) => self.peer(peer, || format!("the partitions of {}", peers.get(peer))),
            (_, None) => Fate::Open,
        }
    }

    fn window(&mut self, id: WindowId) -> Fate {
        let Endpoint { p2p, rma, .. } = self.cx.endpoint();
        let window = rma.window(id);
        if let Some(error) = p2p.faults.of_collectives(&window.comm) {
            return Fate::Doomed(error);
        }
        let peer_of = |rank| (rank, window.comm.group().peer(rank));
        let late: Vec<_> = window.late().map(peer_of).collect();
        let silent: Vec<_> = window.awaited().map(peer_of).collect();
        let mut fate = Fate::Open;
        for (rank, peer) in late {
            fate = fate.or(self.peer(peer, || format!("the fence of rank {rank}")));
        }
        // A rank that is finalizing still serves its windows.
        for (rank, peer) in silent {
            if departures::ending(self.cx, peer, self.since).is_some_and(|ending| ending != Ending::Finalizing) {
                fate = fate.or(self.peer(peer, || format!("the window of rank {rank}")));
            }
        }
        fate
    }

    fn message(&mut self, piece: &Pending, holder: Holder) -> Fate {
        let Envelope { context, .. } = piece.envelope;
        let is_collective = context & 3 == Comm::COLLECTIVES;
        // A transfer that has been matched ends, or fails with its peer.
        if matches!(piece.role, Role::Receiving(_)) {
            return Fate::Open;
        }
        let is_revocable = !piece.envelope.is_final();
        if is_revocable && self.cx.endpoint().p2p.faults.is_revoked(context) {
            return Fate::Doomed(crate::p2p::revoked());
        }
        let found = self.places.entry(context).or_insert_with(|| places::find(self.cx, context));
        let Some(place) = found.clone() else { return Fate::Open };
        // The peer that the library's own message is to come from may have given up.
        if is_collective
            && is_revocable
            && let Some(error) = self.cx.endpoint().p2p.faults.of_collectives(&place.comm)
        {
            return Fate::Doomed(error);
        }
        // The collectives of `MPI_Finalize` are for ranks that are finalizing.
        if is_collective && self.cx.instance.is_finalizing.load(Relaxed) {
            return Fate::Open;
        }
        if is_collective {
            let own = Label::of(&place.comm, piece.envelope).0;
            let theirs = self.strays.iter().filter(|it| it.context == context).map(|&it| Label::of(&place.comm, it));
            let mut in_its_place = theirs.filter(|(it, _)| it.series() == own.series() && it.distance_from(own) == 0);
            if let Some((theirs, rank)) = in_its_place.find(|(theirs, _)| *theirs != own) {
                return Fate::Doomed(coll::mismatch(&place.comm, own, rank, theirs));
            }
        }
        let peers = &self.cx.setup().peers;
        let fate = match place.peer_of(piece) {
            Some(peer) => self.peer(peer, || format!("{} on {}", describe_peer(peers, &place.comm, peer), place.name)),
            None => self.any_source(&place, holder),
        };
        match (fate, holder) {
            (Fate::Hopeless(error), Holder::Nobody) => Fate::Doomed(error),
            (Fate::Hopeless(_), Holder::Program) if self.is_multithreaded() && !is_collective => Fate::Open,
            (fate, _) => fate,
        }
    }

    fn any_source(&mut self, Place { name, comm, .. }: &Place, holder: Holder) -> Fate {
        let (me, peers) = (self.cx.setup().job.rank, &self.cx.setup().peers);
        if let Some(dead) = self.cx.endpoint().p2p.faults.unacknowledged(comm) {
            // Such a request stays, and the calls that would complete it say why they cannot.
            if holder != Holder::BlockingCall && self.cx.setup().settings.tolerates_faults {
                return Fate::Open;
            }
            let who = describe_peer(peers, comm, dead);
            return Fate::Doomed(error!(ProcFailed, "it waits for any rank of {name}, and {who} has died"));
        }
        let may_send_itself = comm.peers().contains(me) && (self.is_multithreaded() || comm.peers().len() == 1);
        // The search stops at the first that has not ended. To ask all at once would connect every rank with every other.
        if may_send_itself || comm.peers().iter().any(|peer| peer != me && self.ending(peer).is_none()) {
            return Fate::Open;
        }
        Fate::Hopeless(error!(Other, "it waits for any rank of {name}, and all others have called MPI_Finalize"))
    }
}
