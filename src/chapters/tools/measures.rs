//! The performance variables. Each is a sum over the endpoints, which is taken when a tool asks.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::error::{Error, Result};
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
    bytes_received_while_away Aggregate "Bytes that arrived while the program was outside MPI." |it| it.engine.stats.bytes[1];
    bytes_received_in_calls Aggregate "Bytes that arrived during MPI calls." |it| it.engine.stats.bytes[0];
    time_waiting Timer "Microseconds in waits that did not end at once." |it| it.engine.stats.waited.as_micros() as u64;
    helper_wakeups Counter "Visits of the progress thread." |it| it.engine.stats.progress_wakeups;
    throttled_polls Counter "Polls after which a wait gave its CPU away." |it| it.engine.stats.yields;
    sleeps Counter "Sleeps within waits." |it| it.engine.stats.sleeps;
    one_sided_requests Counter "One-sided requests that were sent as packets." |it| it.engine.stats.rma_packets[0];
    one_sided_replies Counter "Replies to those." |it| it.engine.stats.rma_packets[1];
    late_receives Counter "Receives that were posted while their send waited." |it| it.engine.stats.late.0;
    late_bytes Aggregate "The bytes of those." |it| it.engine.stats.late.1;
    sends_out_of_credit Counter "Short sends that waited for a receiver far behind." |it| it.engine.stats.out_of_credit;
    posted_recvq_length Level "The program's receives that no message has matched." |it| it.count_posted() as u64;
    unexpected_recvq_length Level "The program's messages that no receive has matched." |it| it.count_unexpected() as u64;
    backlog_length Level "Messages that wait for room in a transport." |it| it.engine.backlogs().map(|(_, len)| len as u64).sum();
    shm_bytes_sent Aggregate "Bytes of messages sent through shared memory." |it| intra_node_bytes(it, 0);
    shm_bytes_received Aggregate "Bytes of messages received through shared memory." |it| intra_node_bytes(it, 1);
    tcp_bytes_sent Aggregate "Bytes sent over TCP, with headers." |it| network_bytes(it, true)[0];
    tcp_bytes_received Aggregate "Bytes received over TCP, with headers." |it| network_bytes(it, true)[1];
    verbs_bytes_sent Aggregate "Bytes sent over verbs, with headers." |it| network_bytes(it, false)[0];
    verbs_bytes_received Aggregate "Bytes received over verbs, with headers." |it| network_bytes(it, false)[1];
};

fn intra_node_bytes(p2p: &P2p, way: usize) -> u64 {
    p2p.engine.watch.as_ref().map_or(0, |watch| watch.intra_node_bytes[way])
}

fn network_bytes(p2p: &P2p, is_tcp: bool) -> [u64; 2] {
    let devices = p2p.engine.links.traffic().filter(|it| it.is_tcp == is_tcp);
    devices.fold([0; 2], |[sent, received], device| [sent + device.sent, received + device.received])
}

/// The variable's current value, which is 0 while MPI is not running.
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

fn unknown_session() -> Error {
    error!(ToolSession, "no such session")
}

fn unknown_handle() -> Error {
    error!(ToolHandle, "the session has no such handle")
}

pub fn close_session(mpi: &Mpi, session: i64) -> Result<()> {
    mpi.objects().tools.sessions.remove(&session).map(drop).ok_or_else(unknown_session)
}

/// Runs `work` on the handles of a session, under the lock.
fn with_session<R>(mpi: &Mpi, session: i64, work: impl FnOnce(&mut BTreeMap<i64, Gauge>) -> Result<R>) -> Result<R> {
    work(mpi.objects().tools.sessions.get_mut(&session).ok_or_else(unknown_session)?)
}

/// The variable that a handle measures.
pub fn variable_of(mpi: &Mpi, session: i64, handle: i64) -> Result<usize> {
    with_session(mpi, session, |gauges| Ok(gauges.get(&handle).ok_or_else(unknown_handle)?.variable))
}

pub fn add(mpi: &Mpi, session: i64, variable: usize) -> Result<i64> {
    let Measure { name, nature, .. } = MEASURES[variable];
    let handle = mpi.objects().tools.serial();
    let gauge = Gauge { variable, before: 0, since: (nature == Level).then_some(0) };
    with_session(mpi, session, |gauges| Ok(gauges.insert(handle, gauge)))?;
    if nature == Timer || name.starts_with("shm_") {
        super::watching::start(mpi);
    }
    Ok(handle)
}

pub fn remove(mpi: &Mpi, session: i64, handle: i64) -> Result<()> {
    with_session(mpi, session, |gauges| gauges.remove(&handle).map(drop).ok_or_else(unknown_handle))
}

#[derive(Clone, Copy)]
pub enum Change {
    None,
    Run(bool),
    Set(u64),
}

/// Changes a handle whose variable has the value `now`. Returns the handle's value before the change.
fn apply(gauge: &mut Gauge, now: u64, change: Change) -> Result<u64> {
    let is_level = MEASURES[gauge.variable].nature == Level;
    // Another thread may have changed the handle since `now` was read.
    let now = now.max(gauge.since.unwrap_or(0));
    let value = gauge.before.wrapping_add(gauge.since.map_or(0, |since| now - since));
    let (before, runs) = match change {
        Change::None => return Ok(value),
        Change::Run(_) if is_level => bail!(ToolNoStartStop, "it is continuous"),
        Change::Set(_) if is_level => bail!(ToolNoWrite, "it is read-only"),
        Change::Run(runs) => (value, runs),
        Change::Set(new) => (new, gauge.since.is_some()),
    };
    gauge.before = before;
    gauge.since = runs.then_some(now);
    Ok(value)
}

/// Applies `change` to a handle, and returns the handle's value before it.
pub fn change(mpi: &Mpi, session: i64, handle: i64, change: Change) -> Result<u64> {
    let now = now(mpi, variable_of(mpi, session, handle)?);
    with_session(mpi, session, |gauges| apply(gauges.get_mut(&handle).ok_or_else(unknown_handle)?, now, change))
}

/// Changes every handle of the session that can be changed.
pub fn change_all(mpi: &Mpi, session: i64, change: Change) -> Result<()> {
    let can_change = |variable: usize| MEASURES[variable].nature != Level;
    let values: Vec<_> = (0..MEASURES.len()).map(|variable| can_change(variable).then(|| now(mpi, variable))).collect();
    with_session(mpi, session, |gauges| {
        for gauge in gauges.values_mut() {
            if let Some(now) = values[gauge.variable] {
                apply(gauge, now, change)?;
            }
        }
        Ok(())
    })
}
