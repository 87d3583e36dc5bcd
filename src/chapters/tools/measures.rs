//! The performance variables. Each is a sum over the endpoints, which is taken when a tool asks.

use std::ops::Range;

use crate::error::Result;
use crate::objects::tools::Gauge;
use crate::p2p::{Messaging, P2p};
use crate::runtime::Mpi;

/// The standard's classes, as far as we have them. A level is continuous and read-only.
#[derive(Clone, Copy, PartialEq)]
pub enum Nature {
    Counter,
    Aggregate,
    Timer,
    Level,
}

use Nature::{Aggregate, Counter, Level, Timer};

pub struct Measure {
    pub name: &'static str,
    pub nature: Nature,
    pub description: &'static str,
    read: fn(&mut P2p) -> u64,
}

macro_rules! measures {
    ($($name:ident $nature:ident $description:literal $read:expr;)*) => {
        &[$(Measure { name: stringify!($name), nature: $nature, description: $description, read: $read }),*]
    };
}

pub const PROGRESS: Range<usize> = 0..11;
pub const QUEUES: Range<usize> = 11..14;
pub const TRANSPORTS: Range<usize> = 14..MEASURES.len();

pub const MEASURES: &[Measure] = measures! {
    bytes_received_while_away Aggregate "Bytes that arrived while the program was outside MPI." |it| it.engine.tally.bytes[1];
    bytes_received_in_calls Aggregate "Bytes that arrived during MPI calls." |it| it.engine.tally.bytes[0];
    time_waiting Timer "Microseconds in waits that did not end at once." |it| it.engine.tally.waited.as_micros() as u64;
    helper_wakeups Counter "Visits of the helper thread." |it| it.engine.tally.helper_wakeups;
    throttled_polls Counter "Polls after which a wait gave its CPU away." |it| it.engine.tally.yields;
    sleeps Counter "Sleeps within waits." |it| it.engine.tally.sleeps;
    one_sided_requests Counter "One-sided requests that were sent as packets." |it| it.engine.tally.rma_packets[0];
    one_sided_replies Counter "Replies to those." |it| it.engine.tally.rma_packets[1];
    late_receives Counter "Receives that were posted while their send waited." |it| it.engine.tally.late.0;
    late_bytes Aggregate "The bytes of those." |it| it.engine.tally.late.1;
    sends_out_of_credit Counter "Short sends that waited for a receiver far behind." |it| it.engine.tally.out_of_credit;
    posted_recvq_length Level "The program's receives that no message has matched." |it| it.count_posted() as u64;
    unexpected_recvq_length Level "The program's messages that no receive has matched." |it| it.count_unexpected() as u64;
    backlog_length Level "Messages that wait for room in a transport." |it| it.engine.backlogs().map(|(_, len)| len as u64).sum();
    shm_bytes_sent Aggregate "Bytes of messages sent through shared memory." |it| near(it, 0);
    shm_bytes_received Aggregate "Bytes of messages received through shared memory." |it| near(it, 1);
    tcp_bytes_sent Aggregate "Bytes sent over TCP, with headers." |it| far(it, true)[0];
    tcp_bytes_received Aggregate "Bytes received over TCP, with headers." |it| far(it, true)[1];
    verbs_bytes_sent Aggregate "Bytes sent over verbs, with headers." |it| far(it, false)[0];
    verbs_bytes_received Aggregate "Bytes received over verbs, with headers." |it| far(it, false)[1];
};

fn near(p2p: &P2p, way: usize) -> u64 {
    p2p.engine.watch.as_ref().map_or(0, |watch| watch.near_bytes[way])
}

fn far(p2p: &P2p, is_tcp: bool) -> [u64; 2] {
    let devices = p2p.engine.links.networks().filter(|it| it.is_tcp() == is_tcp).flat_map(|it| it.traffic());
    devices.fold([0; 2], |[sent, received], device| [sent + device.1, received + device.2])
}

/// It is 0 while MPI is not running.
fn now(mpi: &Mpi, variable: usize) -> u64 {
    let mut sum = 0;
    let add = |cx: &mut crate::runtime::Cx| sum += (MEASURES[variable].read)(cx.p2p());
    mpi.enter(0, |cx| cx.everywhere(add)).map_or(0, |()| sum)
}

pub fn open_session(mpi: &Mpi) -> i64 {
    let tools = &mut mpi.objects().tools;
    let serial = tools.serial();
    tools.sessions.insert(serial, Default::default());
    serial
}

pub fn close_session(mpi: &Mpi, session: i64) -> Result<()> {
    mpi.objects().tools.sessions.remove(&session).map(drop).ok_or_else(|| error!(ToolSession, "no such session"))
}

/// The handles of a session, and what each measures.
pub fn gauges(mpi: &Mpi, session: i64) -> Result<Vec<(i64, Gauge)>> {
    let found = mpi.objects().tools.sessions.get(&session).map(|all| all.clone().into_iter().collect());
    found.ok_or_else(|| error!(ToolSession, "no such session"))
}

pub fn gauge(mpi: &Mpi, session: i64, handle: i64) -> Result<Gauge> {
    let found = gauges(mpi, session)?.into_iter().find(|it| it.0 == handle);
    found.map(|it| it.1).ok_or_else(|| error!(ToolHandle, "the session has no such handle"))
}

fn store(mpi: &Mpi, session: i64, handle: i64, gauge: Gauge) {
    mpi.objects().tools.sessions.get_mut(&session).map(|all| all.insert(handle, gauge));
}

pub fn add(mpi: &Mpi, session: i64, variable: usize) -> Result<i64> {
    gauges(mpi, session)?;
    let Measure { name, nature, .. } = MEASURES[variable];
    if nature == Timer || name.starts_with("shm_") {
        super::watching::watch(mpi, true);
    }
    let handle = mpi.objects().tools.serial();
    store(mpi, session, handle, Gauge { variable, before: 0, since: (nature == Level).then_some(0) });
    Ok(handle)
}

pub fn remove(mpi: &Mpi, session: i64, handle: i64) -> Result<()> {
    gauge(mpi, session, handle)?;
    mpi.objects().tools.sessions.get_mut(&session).map(|all| all.remove(&handle));
    Ok(())
}

#[derive(Clone, Copy)]
pub enum Change {
    None,
    Run(bool),
    Set(u64),
}

/// Returns the handle's value before the change.
pub fn change(mpi: &Mpi, session: i64, handle: i64, change: Change) -> Result<u64> {
    let Gauge { variable, before, since } = gauge(mpi, session, handle)?;
    let (now, is_level) = (now(mpi, variable), MEASURES[variable].nature == Level);
    let value = before.wrapping_add(since.map_or(0, |since| now.saturating_sub(since)));
    let (before, runs) = match change {
        Change::None => return Ok(value),
        Change::Run(_) if is_level => bail!(ToolNoStartStop, "it is continuous"),
        Change::Set(_) if is_level => bail!(ToolNoWrite, "it is read-only"),
        Change::Run(runs) => (value, runs),
        Change::Set(new) => (new, since.is_some()),
    };
    store(mpi, session, handle, Gauge { variable, before, since: runs.then_some(now) });
    Ok(value)
}
