//! Learning that a peer has finalized, exited or died, and what follows for its transfers and for the job.
//!
//! A long wait asks each peer that it needs, once. The peer answers when it finalizes, behind all that it has ever sent.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::cx::Cx;
use super::inter_job_peers;
use crate::error::{Class, Error, Result};
use crate::progress::{Need, Progress};
use crate::transport::{Lost, Packet, Rank};
use crate::{bootstrap, os};

packets! {
    /// Asks its receiver to say when it is finalizing. `asked` is the time, in nanoseconds.
    struct Question = FINALIZE_QUESTION { asked: u64 }

    /// Its sender is finalizing, and has handled all that came before that question.
    struct Answer = FINALIZE_ANSWER { asked: u64 }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    /// It starts nothing more, and still answers packets.
    Finalizing,
    Left,
    Died,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Finalizing => "has called MPI_Finalize",
            Self::Left => "has called MPI_Finalize, has exited or has died",
            Self::Died => "has died",
        })
    }
}

/// How `peer` has ended, as far as a wait that began at `since` can know. All that it has sent has then been read.
pub(super) fn ending(cx: &mut Cx, peer: Rank, since: Duration) -> Option<Ending> {
    let endpoint = cx.endpoint();
    if endpoint.watched.dead.contains(&peer) {
        Some(Ending::Died)
    } else if endpoint.p2p.engine.links.is_gone(peer) {
        Some(Ending::Left)
    } else if endpoint.watched.finalized.get(&peer).is_some_and(|&asked| asked >= since) {
        Some(Ending::Finalizing)
    } else {
        None
    }
}

pub(super) fn ask(cx: &mut Cx, peer: Rank) {
    // A rank that is finalizing waits at its first endpoint, and only its progress thread looks at the others.
    let need = if cx.index() == 0 { Need::None } else { Need::Answer };
    cx.engine().send(peer, Question { asked: os::now().as_nanos() as u64 }, need);
}

pub(super) fn receive_packet(cx: &mut Cx, Packet { from, header, .. }: Packet) -> Result<()> {
    if header.kind() == Answer::KIND {
        cx.endpoint().watched.finalized.insert(from, Duration::from_nanos(Answer::from(header).asked));
        cx.instance.endings.fetch_add(1, Relaxed);
    } else {
        cx.endpoint().watched.askers.insert(from, Question::from(header).asked);
    }
    Ok(())
}

/// If this rank is finalizing, tells the peers that have asked, but for those whose messages it is still receiving.
#[inline(always)]
pub(super) fn answer(cx: &mut Cx) {
    if cx.instance.is_finalizing.load(Relaxed) {
        answer_now(cx);
    }
}

#[cold]
fn answer_now(cx: &mut Cx) {
    let endpoint = cx.endpoint();
    endpoint.watched.askers.retain(|&peer, &mut asked| {
        let is_receiving = endpoint.p2p.is_receiving(peer);
        if !is_receiving {
            endpoint.p2p.engine.send(peer, Answer { asked }, Need::None);
        }
        is_receiving
    });
}

/// Notes for the whole process that `peer` is dead. The next poll acts on that.
pub(super) fn declare_failed(cx: &mut Cx, peer: Rank) {
    if peer == cx.setup().job.rank {
        bootstrap::say("the other ranks have declared this one dead, so it ends");
        os::exit_now(1);
    }
    cx.instance.add_failed(peer);
    cx.endpoint().watched.is_unsettled = true;
}

/// Ends the link to a peer that has died. A network reports its loss once it has let go of all memory.
pub(super) fn cut_off(cx: &mut Cx, peer: Rank) {
    if !cx.engine().links.cut(peer) {
        cx.endpoint().watched.dead.insert(peer);
        fail_peer(cx, peer, Ending::Died);
    }
}

/// The peer of a failed link may live, and take this rank for dead. So neither goes on until the launcher has ended one.
fn await_verdict(cx: &Cx, peer: Rank) {
    let is_dead = || os::sync::lock(&cx.instance.failed).contains(&peer);
    if !is_dead() && bootstrap::report_lost(peer) {
        while !is_dead() {
            std::thread::sleep(crate::progress::TUNING.urgent_delay);
        }
    }
}

/// The policy for a link that has ended. Within the job, the job ends, or the peer if the job tolerates that. A process of
/// another job is only forgotten.
pub(super) fn lose(cx: &mut Cx, lost: Lost) {
    let (size, is_tolerant) = (cx.setup().job.size, cx.setup().settings.tolerates_faults);
    let Some(peer) = lost.peer.filter(|&peer| peer as usize >= size || is_tolerant) else {
        bootstrap::abort_later(lost.cause)
    };
    log::debug!("peer {peer} has gone: {}", lost.cause);
    let is_own = (peer as usize) < size;
    if is_own && !cx.instance.is_finalizing.load(Relaxed) {
        await_verdict(cx, peer);
    }
    let endpoint = cx.endpoint();
    let is_known = endpoint.p2p.faults.failed.contains(&peer);
    endpoint.watched.askers.remove(&peer);
    let has_died = endpoint.watched.finalized.remove(&peer).is_none() && lost.has_died;
    if has_died || is_own || is_known {
        endpoint.watched.dead.insert(peer);
        declare_failed(cx, peer);
    }
    fail_peer(cx, peer, if lost.has_died || is_own || is_known { Ending::Died } else { Ending::Left });
    if !is_own {
        inter_job_peers::forget(cx, peer);
    }
    cx.instance.endings.fetch_add(1, Relaxed);
}

impl Ending {
    pub fn error(self, message: fmt::Arguments) -> Error {
        Error::new(if self == Self::Died { Class::ProcFailed } else { Class::Other }, message)
    }
}

fn fail_peer(cx: &mut Cx, peer: Rank, ending: Ending) {
    let error = ending.error(format_args!("its peer, {}, {ending}", cx.setup().peers.get(peer)));
    cx.endpoint().p2p.fail_peer(peer, &error);
    cx.hand_over();
}

/// Looks for the processes of this host that have ended, which nothing announces, and fails the transfers with any peer
/// that has gone. True if there were any.
pub fn look(cx: &mut Cx) -> bool {
    let mut any = false;
    // Their last packets come first. The inbox holds few, but others may keep filling it.
    let ended = cx.engine().links.ended_on_host();
    let has_holes = cx.setup().settings.tolerates_faults && cx.engine().links.has_unread_from_others();
    if !ended.is_empty() || has_holes {
        cx.engine().links.arm();
        cx.drain_inbox();
        cx.engine().links.mend_inboxes();
    }
    for lost in ended {
        if !cx.engine().links.has_unread_from_others() {
            lose(cx, lost);
            any = true;
        }
    }
    for peer in cx.endpoint().p2p.transfer_peers() {
        if let Some(ending @ (Ending::Left | Ending::Died)) = ending(cx, peer, Duration::MAX) {
            fail_peer(cx, peer, ending);
            any = true;
        }
    }
    any
}

/// Fails the transfers with every peer, once this rank has finalized.
pub(super) fn fail_transfers(cx: &mut Cx, error: &Error) {
    let p2p = &mut cx.endpoint().p2p;
    for peer in p2p.transfer_peers() {
        p2p.fail_peer(peer, error);
    }
}
