//! Failing a wait that depends on a rank which has called `MPI_Finalize`.
//!
//! A long wait asks the peers that it needs. Only one that is finalizing answers, behind all that it has ever sent.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::cx::Cx;

use super::status::{MAX_ASKED, describe_peer, pending_with};
use crate::error::Result;
use crate::p2p::{Pending, Role};
use crate::progress::{Awaited, Need, Progress};
use crate::transport::{Packet, Rank};
use crate::{coll, os};

packets! {
    /// Is the receiver finalizing? `asked` is the time, in nanoseconds.
    pub struct Question = 66 { asked: u64 }

    /// It is, since before that question came.
    pub struct Answer = 67 { asked: u64 }
}

pub fn receive_packet(cx: &mut Cx, Packet { from, header, .. }: Packet) -> Result<()> {
    let (is_finalizing, endpoint) = (cx.instance.is_finalizing.load(Relaxed), cx.endpoint());
    if header.kind() == Answer::KIND {
        endpoint.finalized.peers.insert(from, Duration::from_nanos(Answer::from(header).asked));
    } else if is_finalizing && !endpoint.p2p.is_receiving(from) {
        endpoint.p2p.engine.send(from, Answer { asked: Question::from(header).asked }, Need::None);
    }
    Ok(())
}

fn ask(cx: &mut Cx, peer: Rank) {
    // No launcher ends this job when a process of another dies.
    let (is_stranger, links) = (peer as usize >= cx.setup().job.size, &cx.engine().links);
    if is_stranger && links.has_left(peer) && !links.shm.is_busy() {
        cx.endpoint().finalized.peers.insert(peer, os::now());
        return;
    }
    // A rank that is finalizing waits at its first endpoint, and only its helper looks at the others.
    let need = if cx.index() == 0 { Need::None } else { Need::Answer };
    cx.engine().send(peer, Question { asked: os::now().as_nanos() as u64 }, need);
}

/// See [`Progress::check_peers`].
pub fn check(cx: &mut Cx, awaited: Awaited, since: Duration, inquire: bool) -> Result<()> {
    // Other threads may then send to this rank, or cancel a request, while one waits.
    let multithreaded = cx.instance.usage.is_multithreaded();
    let (is_own, me) = (cx.instance.is_finalizing.load(Relaxed), cx.setup().job.rank);
    let peers = &cx.endpoint().finalized.peers;
    let gone: BTreeSet<_> = peers.iter().filter(|(_, asked)| **asked >= since).map(|(peer, _)| *peer).collect();
    if is_own || !inquire && gone.is_empty() {
        return Ok(());
    }
    let is_needed = |it: &Pending| match (it.role, awaited) {
        (Role::Receiving(_) | Role::Unexpected(_), _) => false,
        _ if it.envelope.context & 3 == coll::CONTEXT => true,
        (Role::Probed, _) => true,
        (_, Awaited::Request(request)) => it.request == Some(request),
        (_, Awaited::Handle(request)) => it.request == Some(request) && !multithreaded,
        _ => false,
    };
    let needed: Vec<_> = pending_with(cx, [awaited]).filter(is_needed).take(MAX_ASKED).collect();
    let (mut asked, mut known) = (BTreeSet::new(), BTreeMap::new());
    let windows = cx.endpoint().rma.windows();
    for (rank, peer) in windows.flat_map(|window| window.late().map(|rank| (rank, window.comm.group().peer(rank)))) {
        ensure!(!gone.contains(&peer), Other, "it waits for the fence of rank {rank}, which has called MPI_Finalize");
        asked.extend(inquire.then_some(peer));
    }
    for pending in needed {
        let context = pending.envelope.context;
        let Some(place) = known.entry(context).or_insert_with(|| super::status::find(cx, context)) else { continue };
        let others = || place.comm.peers().iter().filter(|&peer| peer != me);
        match place.peer_of(&pending) {
            Some(peer) if gone.contains(&peer) => {
                bail!(
                    Other,
                    "it waits for {} on {}, which has called MPI_Finalize{}",
                    describe_peer(&cx.setup().peers, &place.comm, peer),
                    place.name,
                    if peer as usize >= cx.setup().job.size { " or has died" } else { "" }
                )
            }
            Some(peer) => asked.extend(inquire.then_some(peer)),
            None if multithreaded || gone.is_empty() && others().next().is_none() => {}
            // To ask all at once would connect every rank with every other.
            None => match others().find(|peer| !gone.contains(peer)) {
                Some(peer) => {
                    let is_new = cx.endpoint().finalized.asked_in_turn.replace((peer, since)) != Some((peer, since));
                    asked.extend((inquire || is_new).then_some(peer));
                }
                None => {
                    bail!(Other, "it waits for any rank of {}, and all others have called MPI_Finalize", place.name)
                }
            },
        }
    }
    asked.into_iter().filter(|&peer| peer != me).for_each(|peer| ask(cx, peer));
    Ok(())
}
