//! From a context to its communicator or window, and how messages name that and its ranks.

use std::rc::Rc;

use super::cx::Cx;
use crate::bootstrap::Peers;
use crate::coll::{self, Label};
use crate::model::Comm;
use crate::p2p::{Pending, Role};
use crate::transport::Rank;

/// The most peers that one look at a wait asks, and the most messages that it follows.
pub(super) const MAX_ASKED: usize = 4096;

/// The communicator that a context belongs to.
#[derive(Clone)]
pub(super) struct Place {
    pub name: String,
    pub comm: Rc<Comm>,
    pub is_window: bool,
}

impl Place {
    /// The peer at the other end, unless that may be any.
    pub fn peer_of(&self, pending: &Pending) -> Option<Rank> {
        let (comm, source) = (&self.comm, usize::try_from(pending.envelope.source).ok());
        match pending.role {
            Role::Posted | Role::Probed if pending.envelope.context & 3 == Comm::COLLECTIVES => {
                Some(coll::plan_peer(comm, Label::of(comm, pending.envelope).1))
            }
            Role::Posted | Role::Probed => {
                source.filter(|&rank| rank < comm.peers().len()).map(|rank| comm.peers().peer(rank))
            }
            Role::Receiving(peer)
            | Role::Sending(peer)
            | Role::Copied(peer)
            | Role::Starved(peer)
            | Role::Unexpected(peer) => Some(peer),
        }
    }
}

pub(super) fn describe_peer(peers: &Peers, comm: &Comm, index: Rank) -> String {
    let peer = peers.get(index);
    match comm.peers().rank_of(index) {
        Some(rank) if (peer.job, peer.rank as usize) == (0, rank) => format!("rank {rank}"),
        Some(rank) => format!("rank {rank} ({peer})"),
        None => peer.to_string(),
    }
}

pub(super) fn find(cx: &mut Cx, context: u64) -> Option<Place> {
    let base = context & !15;
    if let Some(window) = cx.endpoint().rma.windows().find(|window| window.comm.context() == base && base != 0) {
        return Some(Place { name: "a window".into(), comm: window.comm.clone(), is_window: true });
    }
    let locals = &cx.endpoint().locals;
    let with = |context| locals.all_comms().find(|(_, comm)| comm.context() == context);
    let (handle, comm) = with(context & !3).or_else(|| with(base))?.clone();
    let mut objects = cx.objects();
    let given = objects.comms.find(handle).map(|entry| entry.labels.name.clone());
    let given = given.or_else(|| objects.freed.get(&handle).map(|entry| entry.labels.name.clone()));
    let name = match given.filter(|name| !name.is_empty()) {
        Some(name) => String::from_utf8_lossy(&name).into(),
        None => format!("communicator {:#010x} of size {}", (cx.setup().program.spell)(handle), comm.size()),
    };
    let comm = [&comm, comm.local(), comm.whole()].into_iter().find(|inner| inner.context() == context & !3)?.clone();
    Some(Place { name, comm, is_window: false })
}
