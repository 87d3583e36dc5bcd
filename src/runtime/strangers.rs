//! The processes of other jobs: how one is reached, and when it is forgotten. All of that is in the first endpoint.

use super::cx::{Cx, Mpi};
use super::helper;
use super::instance::Setup;
use crate::bootstrap::Stranger;
use crate::dynamic::Card;
use crate::error::Result;
use crate::os;
use crate::p2p::Messaging;
use crate::progress::Progress;
use crate::transport::select;

/// The most polls that are spent on emptying the inbox before a peer is forgotten.
const DRAIN: usize = 4096;

/// Opens the network to other jobs unless it is open, and returns this process's address there.
pub fn open_network(cx: &mut Cx) -> Result<Vec<u8>> {
    let (setup, instance) = (cx.setup(), cx.instance);
    let address = cx.engine().links.open_abroad(&setup.job, &setup.peers, setup.settings)?;
    instance.slots().take(1).for_each(|(_, slot)| slot.post.listen_to(&cx.engine().links));
    helper::wake(instance);
    Ok(address)
}

pub fn card(mpi: &Mpi) -> Card {
    let Setup { job, peers, node, settings, .. } = mpi.setup();
    let (realm, memory) = (node.realm().filter(|_| select::shares_host(settings)), node.locator());
    Card {
        name: peers.own_name(),
        rank: job.rank,
        node: job.nodes.of(job.rank),
        host: os::host_identity(),
        realm,
        memory,
    }
}

/// Makes the process with this `card` reachable through its memory, or else at `address`.
pub fn admit(cx: &mut Cx, own: &Card, card: &Card, address: Vec<u8>) -> Result<()> {
    let Card { name, rank, node, host, memory, .. } = *card;
    let peer =
        cx.setup().peers.meet(Stranger { name, rank, node, is_on_host: host == own.host, address: address.into() })?;
    cx.engine().links.admit(peer, [own.name, name], (!own.needs_network_to(card)).then_some(memory))?;
    cx.p2p().welcome(peer);
    recount(cx);
    Ok(())
}

/// Frees what is held for the processes that have ended. Their indices stay valid, and lead nowhere.
pub fn sweep(cx: &mut Cx) {
    let left = cx.engine().links.departed();
    if left.is_empty() {
        return;
    }
    cx.drain(DRAIN);
    if !cx.engine().links.shm.is_busy() {
        left.into_iter().for_each(|peer| cx.engine().links.forget(peer));
        recount(cx);
    }
}

/// Other jobs' processes on this host need its CPUs too.
fn recount(cx: &mut Cx) {
    let (setup, engine) = (cx.setup(), cx.engine());
    let (guests, cpus) = (engine.links.shm.guest_count(), setup.cpus.iter().count());
    engine.set_oversubscribed(setup.cpus_per_rank == 0 || guests > 0 && setup.job.host_ranks().len() + guests > cpus);
}
