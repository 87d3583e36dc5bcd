//! Partitioned messages.

use std::rc::Rc;
use std::sync::PoisonError;

use super::lookup::Routed;
use super::requests;
use crate::coll::create;
use crate::error::Result;
use crate::handle::{Given, Owner, Request};
use crate::objects::{Incoming, Outgoing, Persistent, Special};
use crate::p2p::Messaging;
use crate::p2p::partitions::Partitioned;
use crate::progress::{Awaited, Progress};
use crate::runtime::{Cx, Mpi};

pub fn make_send(cx: &mut Cx, Outgoing { address, buffer, comm, .. }: Outgoing, count: usize) -> Result<Request> {
    let mut marks = None;
    let request = requests::with_special(cx, |cx| {
        let context = create::mint(cx.comm(comm)?);
        let transfer = Partitioned::sender(cx.p2p(), buffer, count, address, context)?;
        marks = transfer.marks();
        Ok(Special::Persistent(Persistent::Partitioned(transfer.into(), comm), Request::NULL))
    })?;
    let mut all = cx.instance.directory.marks.write().unwrap_or_else(PoisonError::into_inner);
    all.extend(marks.map(|marks| (request, marks)));
    Ok(request)
}

/// Makes a partitioned receive. The pattern has no wildcard.
pub fn make_receive(cx: &mut Cx, Incoming { pattern, buffer, comm, .. }: Incoming, count: usize) -> Result<Request> {
    let peers = cx.comm(comm)?.peers();
    let from = pattern.map(|pattern| (pattern, peers.peer(pattern.source as usize)));
    requests::with_special(cx, |cx| {
        let transfer = Partitioned::receiver(cx.p2p(), buffer, count, from)?;
        Ok(Special::Persistent(Persistent::Partitioned(transfer.into(), comm), Request::NULL))
    })
}

fn find(cx: &mut Cx, request: Request) -> Option<(Rc<Partitioned>, Owner)> {
    match cx.special(request)? {
        Special::Persistent(Persistent::Partitioned(transfer, comm), _) => Some((transfer.clone(), Owner::Comm(*comm))),
        _ => None,
    }
}

fn checked(partition: i32, count: usize) -> Result<usize> {
    let valid = usize::try_from(partition).ok().filter(|&partition| partition < count);
    valid.ok_or_else(|| error!(Arg, "the partition is {partition}, and must be at least 0 and below {count}"))
}

/// Marks partitions as ready. Of the threads that call it at once, only one enters the endpoint.
pub fn mark_ready(mpi: &Mpi, request: impl Given<Request>, mut partitions: impl Iterator<Item = i32>) -> Result<()> {
    let (handle, mut must_send) = (request.handle(), false);
    let all = mpi.instance.directory.marks.read().unwrap_or_else(PoisonError::into_inner);
    let marks =
        all.get(&handle).ok_or_else(|| error!(Request, "{}, which is no partitioned send", request.describe()))?;
    let marked =
        partitions.try_for_each(|it| marks.mark(checked(it, marks.count())?).map(|is_first| must_send |= is_first));
    drop(all);
    if !must_send && marked.is_ok() {
        return Ok(());
    }
    mpi.enter(handle.endpoint_in(mpi.instance), |cx| {
        let Some((transfer, owner)) = find(cx, handle) else { return marked };
        if must_send {
            transfer.send_marked(cx.p2p());
        }
        marked.map_err(|error| error.of(owner))
    })
}

pub fn has_arrived(cx: &mut Cx, request: impl Given<Request>, partition: i32) -> Result<bool> {
    if request.handle() == Request::NULL {
        return Ok(true);
    }
    let found = find(cx, request.handle()).filter(|(transfer, _)| transfer.marks().is_none());
    let (transfer, owner) =
        found.ok_or_else(|| error!(Request, "{}, which is no partitioned receive", request.describe()))?;
    let partition = checked(partition, transfer.count).map_err(|error| error.of(owner))?;
    let awaited = |_: &mut Cx| Awaited::Handles(vec![request.handle()]);
    let has_arrived = cx.test(awaited, |cx| transfer.has_arrived(cx.p2p(), partition) == Some(true));
    transfer.error().map_or(Ok(has_arrived), |error| Err(error.clone().of(owner)))
}
