//! Saying what a rank waits for: to itself at a timeout, and to `underway status` through a socket.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::io::Write as _;
use std::os::fd::BorrowedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::time::Duration;

use rustix::net::{SocketFlags, accept_with};

use super::cx::{Cx, Mpi};
use super::endpoint::Endpoint;
use super::long_wait::Note;
use super::places::{MAX_ASKED, Place, describe_peer, find};
use crate::bootstrap::{Peer, Peers};
use crate::coll::Label;
use crate::diagnosis::ranges;
use crate::error::Result;
use crate::model::Comm;
use crate::objects::{Persistent, Special};
use crate::os;
use crate::p2p::{ANY, Envelope, Pending, Role};
use crate::progress::{Awaited, Need, Progress};
use crate::rma::sync::POST_TAG;
use crate::transport::{Packet, Rank};

packets! {
    /// Has the receiver started this collective?
    struct Question = COLLECTIVE_QUESTION { tag: i32, context: u64 }

    struct Answer = COLLECTIVE_ANSWER { tag: i32, context: u64, started: bool }
}

/// How long a report waits for those answers.
const ANSWER_TIME: Duration = Duration::from_millis(300);
/// The most lines of one kind.
const SHOWN: usize = 4;

/// The last line of an answer on the socket starts so, and lists the world ranks that this one waits for.
pub const AWAITS: &str = "awaits:";

pub fn address(pid: u32) -> std::io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("underway-status-{pid}"))
}

/// `None` if the name is taken, by a process with the same id in another namespace. The job runs all the same.
pub(super) fn listen() -> Option<UnixListener> {
    let listener = UnixListener::bind_addr(&address(std::process::id()).ok()?).ok()?;
    listener.set_nonblocking(true).ok().map(|()| listener)
}

/// Runs on the progress thread. It reads nothing, so a caller cannot hold it up.
pub(super) fn answer(mpi: Mpi, listener: BorrowedFd) {
    let Ok(caller) = accept_with(listener, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK) else {
        // Out of descriptors, the listener stays readable.
        return std::thread::sleep(Duration::from_millis(1));
    };
    if os::is_same_user(&caller)
        && let Ok((text, awaited)) = mpi.enter(0, |cx| Ok(report(cx, true)))
    {
        let own = awaited.iter().map(|&peer| mpi.setup().peers.get(peer)).filter(|peer| peer.job == 0);
        let awaited: String = own.map(|peer| format!(" {}", peer.rank)).collect();
        let _ = (&os::Stream(caller))
            .write_all(format!("{}\n{text}\n{AWAITS}{awaited}\n", mpi.setup().job.rank).as_bytes());
    }
}

pub(super) fn describe(cx: &mut Cx) -> String {
    report(cx, true).0
}

/// Describes this rank without a question to any other.
pub(super) fn describe_unasked(cx: &mut Cx) -> String {
    report(cx, false).0
}

/// Their world ranks, as [`ranges`] has them, and then their ranks in any other job.
fn world_ranks(peers: &Peers, indices: &[Rank]) -> String {
    let mut jobs = BTreeMap::<_, Vec<_>>::new();
    for Peer { job, rank } in indices.iter().map(|&index| peers.get(index)) {
        jobs.entry(job).or_default().push(rank);
    }
    let of_job = |(job, ranks)| if job == 0 { ranges(ranks) } else { format!("{} of job {job}", ranges(ranks)) };
    jobs.into_iter().map(of_job).collect::<Vec<_>>().join("; ")
}

pub(super) fn receive_packet(cx: &mut Cx, Packet { from, header, .. }: Packet) -> Result<()> {
    match header.kind() {
        Question::KIND => {
            let Question { tag, context } = header.into();
            let started = find(cx, context).is_some_and(|place| {
                Label::of(&place.comm, Envelope { context, source: 0, tag }).0.has_started(&place.comm)
            });
            cx.engine().send(from, Answer { tag, context, started }, Need::None);
        }
        Answer::KIND => {
            let Answer { tag, context, started } = header.into();
            cx.endpoint().watched.answers.push((from, (context, tag), started));
        }
        kind => bail!(Intern, "unknown kind {kind}"),
    }
    Ok(())
}

/// The peers that have not started the collective with this tag, or do not answer.
fn absentees(cx: &mut Cx, comm: &Comm, tag: i32) -> Vec<Rank> {
    let (me, context) = (cx.setup().job.rank, comm.context());
    let asked: Vec<_> = comm.everyone().filter(|&rank| rank != me).take(MAX_ASKED).collect();
    cx.endpoint().watched.answers.clear();
    for &rank in &asked {
        cx.engine().send(rank, Question { tag, context }, Need::None);
        cx.engine().links.to(rank).wake(rank);
    }
    let deadline = os::now() + ANSWER_TIME;
    cx.wait(
        |_| Awaited::Descriptors { descriptors: Vec::new(), deadline: Some(deadline) },
        |cx| cx.endpoint().watched.answers.len() >= asked.len() || os::now() >= deadline,
    );
    // On the progress thread, nothing else would make another thread take over the polling.
    cx.engine().notify_sleepers();
    let answers = &cx.endpoint().watched.answers;
    asked.into_iter().filter(|&rank| !answers.contains(&(rank, (context, tag), true))).collect()
}

fn wildcard(value: i32, name: &str) -> String {
    if value == ANY { format!("any {name}") } else { format!("{name} {value}") }
}

/// What the endpoints of a rank wait for.
#[derive(Default)]
struct Findings {
    waits: Vec<String>,
    lines: Vec<String>,
    awaited: BTreeSet<Rank>,
    /// How many messages are unmatched, and lines for the first of each endpoint.
    unmatched: (usize, Vec<String>),
}

/// What this rank is doing, and the peers that it waits for.
fn report(cx: &mut Cx, may_ask: bool) -> (String, BTreeSet<Rank>) {
    let mut findings = Findings::default();
    // It fails only at an endpoint that can no longer be entered, and the rest is still worth saying.
    let _ = cx.everywhere(|cx| examine(cx, may_ask, &mut findings));
    let Findings { waits, lines, awaited, unmatched } = findings;
    let mut text = if waits.is_empty() { "running".into() } else { waits.join(", and ") };
    list(&mut text, "waits for", lines.len(), lines);
    list(&mut text, "unmatched message:", unmatched.0, unmatched.1);
    (text, if waits.is_empty() { BTreeSet::new() } else { awaited })
}

fn examine(cx: &mut Cx, may_ask: bool, Findings { waits: all_waits, lines, awaited, unmatched }: &mut Findings) {
    let (now, peers) = (os::now(), &cx.setup().peers);
    let Endpoint { p2p, watched, .. } = cx.endpoint();
    let tests_since = p2p.engine.tests.ongoing(p2p.engine.stats.traffic(), now);
    let test_loop = watched.test_loop.iter().map(|found| found.0).filter(|note| Some(note.since) == tests_since);
    let waits = watched.waits.iter().map(|&note| ("", note)).chain(test_loop.map(|note| ("a loop of ", note)));
    let mut probes = Vec::new();
    for (kind, Note { call, site, since, probe, .. }) in waits {
        all_waits.push(format!("in {kind}{call} for {:.1} s{site}", (now - since).as_secs_f64()));
        probes.extend(probe.map(Pending::probe));
    }
    let mut collectives = BTreeSet::new();
    let (unexpected, mut pending): (Vec<_>, Vec<_>) =
        probes.into_iter().chain(p2p.pending()).partition(|it| matches!(it.role, Role::Unexpected(_)));
    pending.retain(|it| !matches!(it.role, Role::Copied(_)));
    pending.sort_by_key(|it| !matches!(it.role, Role::Probed | Role::Starved(_)));
    for pending @ &Pending { role, envelope: Envelope { context, tag, .. }, len, .. } in pending.iter().take(MAX_ASKED)
    {
        let Some(place) = find(cx, context) else { continue };
        let (peer, Place { name, comm, is_window }) = (place.peer_of(pending), place);
        let who = peer.map_or("any rank".into(), |peer| describe_peer(peers, &comm, peer));
        let tagged = wildcard(tag, "tag");
        lines.push(match role {
            _ if context & 3 == Comm::COLLECTIVES => {
                if collectives.len() >= SHOWN || !collectives.insert((context, tag)) {
                    continue;
                }
                if !may_ask {
                    lines.push(format!("{who} in {} on {name}", Label::of(&comm, pending.envelope).0.describe(&comm)));
                    continue;
                }
                let absent = absentees(cx, &comm, tag);
                lines.push(if absent.is_empty() {
                    format!("a collective on {name}, which all ranks have started: do their calls match?")
                } else {
                    format!(
                        "a collective on {name}; world ranks that have not arrived: {}",
                        world_ranks(peers, &absent)
                    )
                });
                awaited.extend(absent);
                continue;
            }
            _ if is_window && tag == POST_TAG => format!("MPI_Win_post from {who}"),
            _ if is_window => format!("MPI_Win_complete from {who}"),
            Role::Probed => format!("a message from {who}, {tagged}, on {name}"),
            Role::Starved(_) => format!(
                "a send of {len} bytes to {who}, {tagged}, on {name}: earlier messages that have not been received \
     have reached MPIR_CVAR_UNEXPECTED_LIMIT"
            ),
            Role::Sending(_) => format!("a send of {len} bytes to {who}, {tagged}, on {name}"),
            _ => format!("a receive of {len} bytes from {who}, {tagged}, on {name}"),
        });
        awaited.extend(peer);
    }
    for (_, special) in cx.endpoint().locals.specials.iter() {
        if let Special::Persistent(Persistent::Partitioned(transfer, _), _) = special {
            let unfinished = transfer.unfinished();
            awaited.extend(unfinished.as_ref().and_then(|it| it.1));
            lines.extend(unfinished.map(|it| it.0));
        }
    }
    let windows = cx.endpoint().rma.windows();
    let silent: Vec<_> =
        windows.flat_map(|window| window.awaited().map(|rank| window.comm.group().peer(rank))).collect();
    let full: Vec<_> = cx.engine().backlogs().map(|(peer, _)| peer).collect();
    for (ranks, what) in [(silent, "a lock or reply of the window"), (full, "room to send")] {
        if !ranks.is_empty() {
            lines.push(format!("{what} at world ranks {}", world_ranks(peers, &ranks)));
        }
        awaited.extend(ranks);
    }
    let messages = nearest(&pending, unexpected);
    let lines =
        messages.iter().take(SHOWN).map(|&Pending { envelope: Envelope { context, source, tag }, len, .. }| {
            let name = find(cx, context).map_or("a freed communicator".into(), |place| place.name);
            format!("{len} bytes from rank {source}, tag {tag}, on {name}")
        });
    unmatched.0 += messages.len();
    unmatched.1.extend(lines);
}

/// The user's unmatched messages, those first that differ least from a posted receive.
fn nearest(pending: &[Pending], mut unexpected: Vec<Pending>) -> Vec<Pending> {
    let patterns =
        || pending.iter().filter(|it| matches!(it.role, Role::Posted | Role::Probed)).take(64).map(|it| it.envelope);
    unexpected.retain(|message| message.envelope.is_users());
    unexpected.sort_by_cached_key(|&Pending { envelope: message, .. }| {
        let differs = |wanted, found| u8::from(wanted != ANY && wanted != found);
        let distance = |it: Envelope| {
            u8::from(it.context != message.context) + differs(it.source, message.source) + differs(it.tag, message.tag)
        };
        patterns().map(distance).min()
    });
    unexpected
}

fn list(text: &mut String, label: &str, count: usize, lines: Vec<String>) {
    for line in lines.iter().take(SHOWN) {
        let _ = write!(text, "\n  {label} {line}");
    }
    if count > SHOWN {
        let _ = write!(text, "\n  and {} more", count - SHOWN);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Group;

    #[test]
    fn reports_name_the_job_of_a_peer() {
        let peers = Peers::new(1, 0, crate::bootstrap::Places::new(&[0; 3]));
        (0..2).for_each(|rank| _ = peers.meet(crate::bootstrap::InterJobPeer::of(100, rank, 0)));
        assert_eq!(world_ranks(&peers, &[4, 0, 3, 2]), "0, 2; 0-1 of job 1");
        let comm = Comm::new(16, Group::from_iter([0, 4, 1]).into(), 0);
        assert_eq!(
            [0, 4, 1, 2].map(|index| describe_peer(&peers, &comm, index)),
            ["rank 0", "rank 1 (rank 1 of job 1)", "rank 2 (world rank 1)", "world rank 2"]
        );
    }
}
