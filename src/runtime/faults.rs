//! Going on after a death: failing what depends on the dead, revoking communicators, and running agreements.

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::agreement::{Ballot, RoundId, Steps, Vote};
use super::cx::{Cx, Mpi};
use super::dependencies::{self, Fate};
use super::operations::{self, Holder, Operation};
use super::{departures, places};
use crate::bootstrap::{self, Rank};
use crate::error::{Context, Error, Result};
use crate::handle::Owner;
use crate::model::{Comm, Group};
use crate::os::{Channels, sync};
use crate::p2p::{ANY, Messaging, Role};
use crate::progress::{Need, Progress, RequestId};
use crate::transport::{MIN_PAYLOAD, Packet};

packets! {
    /// Its payload is a [`Message`].
    struct Carrier = FAULT { is_spare: bool }
}

#[derive(Serialize, Deserialize)]
enum Message {
    Vote(Vote),
    /// With the communicator's context.
    Revoked(u64),
    /// A rank of the job has died. Our own launcher tells that itself.
    Death(Rank),
}

fn send(cx: &mut Cx, to: Rank, message: &Message) {
    let mut bytes = postcard::to_stdvec(message).expect("it is plain data");
    if bytes.len() > MIN_PAYLOAD {
        bootstrap::abort(1, "too many ranks of one communicator have died for an agreement");
    }
    cx.engine().send_bytes(to, Carrier::default(), &mut bytes, Need::Answer);
}

/// Tells the next members that live at distances of 1, 2, 4 and so on. If each does so once, and again after every
/// death, all learn of it in a logarithmic number of steps.
fn spread(cx: &mut Cx, members: &Group, message: &Message) {
    let (size, failed) = (members.len(), cx.p2p().faults.failed.clone());
    let Some(own) = members.rank_of(cx.setup().job.rank) else { return };
    let next =
        |distance| (distance..size).map(|it| members.peer((own + it) % size)).find(|peer| !failed.contains(peer));
    let mut peers: Vec<_> = (0..usize::BITS - size.leading_zeros()).filter_map(|bit| next(1 << bit)).collect();
    peers.dedup();
    peers.into_iter().for_each(|peer| send(cx, peer, message));
}

pub(super) fn receive_packet(cx: &mut Cx, Packet { from, payload, .. }: Packet) -> Result<()> {
    // A death counts from the moment at which it is declared, since a ballot may go out by it.
    if sync::lock(&cx.instance.failed).contains(&from) {
        return Ok(());
    }
    match postcard::from_bytes(&payload.to_vec()).context("a message about faults")? {
        Message::Vote(vote) => {
            let round = vote.round;
            cx.endpoint().watched.agreements.receive(from, vote);
            advance(cx, Some(round));
        }
        Message::Revoked(context) => revoke(cx, context),
        Message::Death(peer) => departures::declare_failed(cx, peer),
    }
    Ok(())
}

/// From now on calls take the paths that look for faults.
fn note_change(cx: &mut Cx) {
    let engine = cx.engine();
    engine.has_faults = true;
    engine.takes_second_paths = false;
    engine.requests.note_change();
    cx.instance.endings.fetch_add(1, Relaxed);
    cx.engine().links.notifier().notify_waiters(Channels::MAX);
}

fn spread_revocation(cx: &mut Cx, context: u64) {
    if let Some(place) = places::find(cx, context) {
        spread(cx, place.comm.whole().group(), &Message::Revoked(context));
    }
}

pub fn revoke(cx: &mut Cx, context: u64) {
    if cx.p2p().faults.revoke(context) {
        note_change(cx);
        spread_revocation(cx, context);
        fail_all_doomed(cx);
    }
}

/// Acts on the deaths that this endpoint has not acted on. Call it with no packet in hand.
#[cold]
pub fn settle(cx: &mut Cx) {
    cx.endpoint().watched.is_unsettled = false;
    let known = cx.p2p().faults.failed.len();
    let new = sync::lock(&cx.instance.failed)[known..].to_vec();
    if new.is_empty() {
        return;
    }
    cx.p2p().faults.failed.extend(&new);
    note_change(cx);
    // What they have sent whole can still be received.
    cx.engine().links.arm();
    cx.drain_inbox();
    let job = &cx.setup().job;
    for &peer in &new {
        departures::cut_off(cx, peer);
        if cx.index() == 0 && (peer as usize) < job.size && !job.hears_of_deaths() {
            spread(cx, &Group::range(0, job.size), &Message::Death(peer));
        }
    }
    departures::look(cx);
    fail_all_doomed(cx);
    let endpoint = cx.endpoint();
    let comms = endpoint.locals.all_comms().map(|(_, comm)| comm.context());
    for context in Vec::from_iter(comms.filter(|&context| endpoint.p2p.faults.is_revoked(context))) {
        spread_revocation(cx, context);
    }
    advance(cx, None);
    cx.engine().links.attend_network();
    cx.engine().raise(Need::Answer);
}

fn fail_all_doomed(cx: &mut Cx) {
    let all = cx.engine().requests.unfinished().filter(|(_, owner)| matches!(owner, Owner::Comm(_)));
    let all: Vec<_> = all.map(|(request, _)| request).collect();
    fail_doomed(cx, &all);
}

/// Fails those of the requests that depend on a dead rank or a revoked communicator.
fn fail_doomed(cx: &mut Cx, requests: &[RequestId]) {
    let all: Vec<_> = requests.iter().map(|&request| Operation::Request(request, Holder::Program)).collect();
    let mut doomed = Vec::<(Error, Vec<_>)>::new();
    for (&operation, fate) in all.iter().zip(dependencies::fates(cx, &all, Duration::MAX).0) {
        let Fate::Doomed(error) = fate else { continue };
        match doomed.iter_mut().find(|(known, _)| known.to_string() == error.to_string()) {
            Some((_, alike)) => alike.push(operation),
            None => doomed.push((error, vec![operation])),
        }
    }
    doomed.iter().for_each(|(error, alike)| operations::fail_all(cx, alike, error));
}

/// The communicator of a request, if a member has died or it is revoked.
fn troubled_comm(cx: &mut Cx, request: RequestId) -> Option<Rc<Comm>> {
    let endpoint = cx.endpoint();
    let Owner::Comm(handle) = endpoint.p2p.engine.requests.owner(request) else { return None };
    let freed = || endpoint.locals.freed.0.iter().find(|freed| freed.0 == handle).map(|freed| &freed.1);
    let comm = endpoint.locals.comms.find(handle).or_else(freed)?;
    endpoint.p2p.faults.of_collectives(comm).map(|_| comm.clone())
}

/// Fails a request that has just been started, if it cannot succeed.
#[cold]
pub fn review(cx: &mut Cx, request: RequestId) {
    if troubled_comm(cx, request).is_some() {
        fail_doomed(cx, &[request]);
    }
}

/// Fails a probe that has found nothing, if it never will.
#[cold]
pub fn review_probe(cx: &mut Cx, pattern: crate::p2p::Envelope) {
    let probe = Operation::Probe(pattern);
    if let [Fate::Doomed(error)] = &dependencies::fates(cx, &[probe], Duration::MAX).0[..] {
        probe.fail(cx, error);
    }
}

/// Why no collective on `comm` can succeed.
#[inline(always)]
pub fn refusal(cx: &mut Cx, comm: &Comm) -> Option<Error> {
    if cx.engine().has_faults { cx.p2p().faults.of_collectives(comm) } else { None }
}

/// Whether it is a receive from any source, on a communicator with a failure that is not acknowledged. It stays posted.
#[cold]
pub fn is_interrupted(cx: &mut Cx, request: RequestId) -> bool {
    let comm = troubled_comm(cx, request).filter(|_| cx.setup().settings.tolerates_faults);
    if comm.is_none_or(|comm| cx.p2p().faults.unacknowledged(&comm).is_none()) {
        return false;
    }
    let mut posted = cx.p2p().pending().filter(|it| it.role == Role::Posted && it.request == Some(request));
    posted.any(|it| it.envelope.is_users() && it.envelope.source == ANY)
}

fn advance(cx: &mut Cx, only: Option<RoundId>) {
    let endpoint = cx.endpoint();
    let Steps { votes, decisions, failed } = endpoint.watched.agreements.advance(only, &endpoint.p2p.faults.failed);
    failed.into_iter().for_each(|peer| departures::declare_failed(cx, peer));
    votes.into_iter().for_each(|(to, vote)| send(cx, to, &Message::Vote(vote)));
    for (round, ballot) in decisions {
        let Some((request, then)) = cx.endpoint().watched.voters.remove(&round) else { continue };
        let requests = &mut cx.engine().requests;
        then(ballot).unwrap_or_else(|error| requests.fail(request, error));
        requests.release(request);
    }
}

/// Starts an agreement that holds `request`. No death and no revocation fails it. `then` gets the decision, on any thread.
pub fn start_agreement(
    cx: &mut Cx,
    comm: &Rc<Comm>,
    ballot: Ballot,
    request: RequestId,
    then: impl FnOnce(Ballot) -> Result<()> + 'static,
) {
    let (whole, watched) = (comm.whole(), &mut cx.endpoint().watched);
    let round = watched.agreements.begin(comm.context(), whole.group().clone(), whole.rank(), ballot);
    watched.voters.insert(round, (request, Box::new(then)));
    cx.engine().requests.hold(request);
    advance(cx, Some(round));
}

/// Lets go of the agreements on a communicator that all members are freeing.
pub fn retire(cx: &mut Cx, comm: &Rc<Comm>) {
    let (is_tolerant, whole) = (cx.setup().settings.tolerates_faults, comm.whole());
    let agreements = &mut cx.endpoint().watched.agreements;
    if !is_tolerant {
        agreements.forget(comm.context());
    } else if !comm.may_span_jobs()
        && let Some(round) = agreements.begin_farewell(comm.context(), whole.group().clone(), whole.rank())
    {
        advance(cx, Some(round));
    }
}

/// Waits for an agreement. This endpoint then knows of all the failures in it.
pub fn agree(cx: &mut Cx, comm: &Rc<Comm>, ballot: Ballot) -> Ballot {
    let (request, decision) = (cx.engine().requests.create(Owner::None), Rc::new(std::cell::OnceCell::new()));
    let place = decision.clone();
    start_agreement(cx, comm, ballot, request, move |ballot| {
        place.get_or_init(|| ballot);
        Ok(())
    });
    cx.await_request(request);
    cx.engine().requests.take(request);
    settle(cx);
    decision.get().cloned().expect("the request is done")
}

/// Tells every endpoint that these peers have died, and of all earlier deaths.
pub fn announce(mpi: &Mpi, peers: &[Rank]) {
    for (index, _) in mpi.instance.slots() {
        // It fails only once MPI has ended.
        let _ = mpi.enter(index, |cx| {
            peers.iter().for_each(|&peer| departures::declare_failed(cx, peer));
            departures::look(cx);
            settle(cx);
            cx.drain(64);
            let engine = cx.engine();
            engine.unread.wake_all(&mut engine.links);
            engine.notify_sleepers();
            Ok(())
        });
    }
}
