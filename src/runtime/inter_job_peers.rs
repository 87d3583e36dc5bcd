//! The processes of other jobs: how one is reached, and when it is forgotten. All of that is in the first endpoint.

use super::cx::{Cx, Mpi};
use super::instance::Setup;
use crate::bootstrap::InterJobPeer;
use crate::dynamic::Card;
use crate::error::Result;
use crate::os;
use crate::p2p::Messaging;
use crate::progress::{Policy, Progress};
use crate::transport::{Rank, select};

/// Opens the network to other jobs unless it is open, and returns this process's address there.
pub fn open_network(cx: &mut Cx) -> Result<Vec<u8>> {
    let (setup, instance) = (cx.setup(), cx.instance);
    let address = cx.engine().links.open_inter_job(&setup.job, &setup.peers, setup.settings)?;
    instance.slot(0).expect("it is open").listen_to(&cx.engine().links);
    Ok(address)
}

pub fn card(mpi: &Mpi) -> Card {
    let Setup { job, peers, node, settings, .. } = mpi.setup();
    let (ptrace_domain, memory) = (node.ptrace_domain().filter(|_| select::shares_host(settings)), node.locator());
    Card {
        name: peers.own_name(),
        rank: job.rank,
        node: job.nodes.of(job.rank),
        host: os::host_identity(),
        ptrace_domain,
        memory,
    }
}

/// Makes the process with this `card` reachable through its memory, or else at `address`.
pub fn admit(cx: &mut Cx, own: &Card, card: &Card, address: Vec<u8>) -> Result<()> {
    let Card { name, rank, node, host, memory, .. } = *card;
    let peer = cx.setup().peers.meet(InterJobPeer {
        name,
        rank,
        node,
        is_on_host: host == own.host,
        address: address.into(),
    })?;
    cx.engine().links.admit(peer, [own.name, name], (!own.needs_network_to(card)).then_some(memory))?;
    cx.p2p().welcome(peer);
    recount(cx);
    Ok(())
}

/// Frees what is held for a process that has ended. Its index stays valid, and leads nowhere.
pub(super) fn forget(cx: &mut Cx, peer: Rank) {
    cx.engine().links.forget(peer);
    recount(cx);
}

/// Other jobs' processes on this host need its CPUs too.
fn recount(cx: &mut Cx) {
    let (setup, engine) = (cx.setup(), cx.engine());
    let (host_peers, cpus) = (engine.links.inter_job_peers_on_host(), setup.cpus.iter().count());
    let is_crowded = host_peers > 0 && setup.job.host_ranks().len() + host_peers > cpus;
    engine.policy = Policy::new(setup.settings, setup.cpus_per_rank == 0 || is_crowded);
}
