//! User-level failure mitigation: revoking, agreeing, shrinking, and acknowledging failures.

use std::sync::Arc;

use super::{communicators, requests};
use crate::bootstrap::{self, Rank};
use crate::coll::create::{self, Member};
use crate::error::Result;
use crate::handle::{CommHandle, Given, GroupHandle, Owner, Request};
use crate::model::{Comm, Info, Members};
use crate::os;
use crate::p2p::Messaging;
use crate::progress::Progress;
use crate::runtime::faults::{self, settle};
use crate::runtime::{Ballot, Cx, Mpi, Side};

/// A group of failed peers of `comm`: all of them, or those that are acknowledged.
pub fn failed(cx: &mut Cx, comm: impl Given<CommHandle>, only_acknowledged: bool) -> Result<GroupHandle> {
    let found = cx.comm(comm)?.clone();
    settle(cx);
    let faults = &mut cx.p2p().faults;
    let peers = if only_acknowledged { faults.acknowledge(&found, 0) } else { faults.failed_in(&found) };
    let session = cx.objects().session_of(comm.handle());
    cx.add_group(Arc::new(peers.into_iter().collect()), session)
}

/// Acknowledges the first `count` failures, and returns how many are.
pub fn acknowledge(cx: &mut Cx, comm: impl Given<CommHandle>, count: usize) -> Result<usize> {
    let comm = cx.comm(comm)?.clone();
    settle(cx);
    Ok(cx.p2p().faults.acknowledge(&comm, count).len())
}

pub fn revoke(cx: &mut Cx, comm: impl Given<CommHandle>) -> Result<()> {
    let context = cx.comm(comm)?.context();
    faults::revoke(cx, context);
    Ok(())
}

pub fn is_revoked(cx: &mut Cx, comm: impl Given<CommHandle>) -> Result<bool> {
    let context = cx.comm(comm)?.context();
    cx.poll();
    Ok(cx.p2p().faults.is_revoked(context))
}

/// Starts an agreement on a flag, which `store` gets before the request is complete. It has an error, on all ranks of a
/// group alike, if not all of them had acknowledged all failures.
pub fn start_agreement(
    cx: &mut Cx,
    comm: impl Given<CommHandle>,
    flag: i32,
    store: impl FnOnce(i32) + 'static,
) -> Result<Request> {
    let (handle, comm) = (comm.handle(), cx.comm(comm)?.clone());
    let (whole, own) = (comm.whole().group().clone(), usize::from(comm.is_inter() && !comm.is_low()));
    let acknowledged =
        cx.p2p().faults.acknowledge(&comm, 0).into_iter().filter_map(|peer| whole.rank_of(peer)).collect();
    let mut ballot = Ballot::default();
    ballot.sides[own] = Some(Side { flag, acknowledged });
    let members = Members::clone(&comm);
    let conclude = move |Ballot { sides, failed, .. }| {
        store(sides[if members.is_inter() { 1 - own } else { own }].as_ref().map_or(!0, |side| side.flag));
        let unknown = failed.iter().filter(|rank| sides[own].as_ref().is_none_or(|it| !it.acknowledged.contains(rank)));
        match unknown.filter_map(|&rank| members.peers().rank_of(whole.peer(rank))).min() {
            Some(rank) => bail!(ProcFailed, "rank {rank} has died, and not all ranks had acknowledged that"),
            None => Ok(()),
        }
    };
    requests::with_handle(cx, |cx| {
        let request = cx.engine().requests.create(Owner::Comm(handle));
        faults::start_agreement(cx, &comm, ballot, request, conclude);
        Ok(request)
    })
}

/// A communicator of the members that live. It gets the first endpoint, since opening another could fail on some ranks.
pub fn shrink(cx: &mut Cx, comm: impl Given<CommHandle>) -> Result<CommHandle> {
    let old = cx.comm(comm)?.clone();
    let greatest = create::mint(&old) & !Comm::MULTI_ENDPOINT;
    let Ballot { failed, greatest: context, .. } = faults::agree(cx, &old, Ballot { greatest, ..Ballot::default() });
    let living = (0..old.whole().size()).filter(|rank| !failed.contains(rank));
    let new = create::of_members(cx, &old, living.map(|rank| Member { rank, key: 0, context }).collect());
    communicators::adopt(cx, comm.handle(), new, Info::new())
}

/// Ends the members of `comm`, this rank too, if the rest of the job can go on without them. Otherwise it returns.
pub fn abort_part(mpi: &Mpi, comm: impl Given<CommHandle>, code: i32, message: &str) {
    if !mpi.is_tolerant() || mpi.is_inside() {
        return;
    }
    let (job, Ok(members)) = (&mpi.setup().job, mpi.members(comm)) else { return };
    let ranks: Vec<Rank> = members.everyone().filter(|&peer| (peer as usize) < job.size).collect();
    // Only our launcher can end other ranks.
    if ranks.len() < job.size && (ranks == [job.rank] || job.hears_of_deaths()) {
        // Another member may be aborting too, and have this rank killed at any moment.
        os::flush_c_streams();
        bootstrap::report(message);
        for &rank in ranks.iter().filter(|&&rank| rank != job.rank) {
            bootstrap::condemn(rank);
        }
        os::exit_now(bootstrap::status_of(code));
    }
}
