//! Failing a wait that depends on a rank which has called `MPI_Finalize`.
//!
//! A long wait asks the peers that it needs. Only one that is finalizing answers, behind all that it has ever sent.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::status::{MAX_ASKED, describe_peer, pending_with};
use super::{Cx, job};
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

#[derive(Default)]
pub struct Finalized {
    /// Whether this rank is finalizing.
    pub is_own: bool,
    /// Whether other threads may send to this rank, or cancel a request, while one waits.
    multithreaded: bool,
    /// Those who have answered, and when they were last asked.
    peers: BTreeMap<Rank, Duration>,
    /// Whom a wait for any source has asked last, and when that wait began.
    asked_in_turn: Option<(Rank, Duration)>,
}

impl Finalized {
    pub fn new(multithreaded: bool) -> Self {
        Self { multithreaded, ..Self::default() }
    }
}

pub fn receive_packet(cx: &mut Cx, Packet { from, header, .. }: Packet) -> Result<()> {
    let core = cx.core();
    if header.kind() == Answer::KIND {
        core.finalized.peers.insert(from, Duration::from_nanos(Answer::from(header).asked));
    } else if core.finalized.is_own && !core.p2p.is_receiving(from) {
        core.p2p.engine.send(from, Answer { asked: Question::from(header).asked }, &[], Need::None);
    }
    Ok(())
}

fn ask(cx: &mut Cx, peer: Rank) {
    cx.engine().send(peer, Question { asked: os::now().as_nanos() as u64 }, &[], Need::None);
}

/// See [`Progress::check_peers`].
pub fn check(cx: &mut Cx, awaited: Awaited, since: Duration, inquire: bool) -> Result<()> {
    let Finalized { is_own, multithreaded, ref peers, .. } = cx.core().finalized;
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
    for pending in needed {
        let context = pending.envelope.context;
        let Some(place) = known.entry(context).or_insert_with(|| super::status::find(cx, context)) else { continue };
        let others = || place.comm.peers().iter().filter(|&peer| peer != job().rank);
        match place.peer_of(&pending) {
            Some(peer) if gone.contains(&peer) => {
                bail!(
                    Other,
                    "it waits for {} on {}, which has called MPI_Finalize",
                    describe_peer(&place.comm, peer),
                    place.name
                )
            }
            Some(peer) => asked.extend(inquire.then_some(peer)),
            None if multithreaded || gone.is_empty() && others().next().is_none() => {}
            // To ask all at once would connect every rank with every other.
            None => match others().find(|peer| !gone.contains(peer)) {
                Some(peer) => {
                    let is_new = cx.core().finalized.asked_in_turn.replace((peer, since)) != Some((peer, since));
                    asked.extend((inquire || is_new).then_some(peer));
                }
                None => {
                    bail!(Other, "it waits for any rank of {}, and all others have called MPI_Finalize", place.name)
                }
            },
        }
    }
    asked.into_iter().filter(|&peer| peer != job().rank).for_each(|peer| ask(cx, peer));
    Ok(())
}
