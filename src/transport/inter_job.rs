//! The links to processes of other jobs: shared memory where the two can open each other's, and a network otherwise.

use std::any::Any;
use std::sync::Arc;

use super::links::Links;
use super::net::AddressBook;
use super::network::Network;
use super::paired::{self, Paired};
use super::select::{TCP, inter_job_devices, open_by_devices, open_libfabric};
use super::shm::Locator;
use super::tcp::Tcp;
use crate::bootstrap::{Job, Name, Peers, Rank};
use crate::config::Settings;
use crate::error::Result;

/// Opens TCP to other jobs, and beside it the fast network that this host has.
fn open_network(job: &Job, peers: &Arc<Peers>, settings: &'static Settings) -> Result<Network> {
    let (devices, Settings { transports, net_devices, .. }) = (inter_job_devices(settings), settings);
    ensure!(
        !devices.is_empty(),
        Other,
        "jobs that share no memory meet over TCP, and UCX_TLS={transports} and UCX_NET_DEVICES={net_devices} leave it no device"
    );
    let book = |network: usize| {
        let table = peers.clone();
        let lookup = move |peer| {
            let address = table.inter_job_peer(peer).map(|it| it.address).unwrap_or_default();
            Ok(std::mem::take(&mut paired::split_address(&address)[network]))
        };
        AddressBook::new((job.rank, job.hosts.clone()), Some(peers.clone()), settings, lookup)
    };
    let (tcp, book) = (Box::new(Tcp::open(book(0), &devices)?), book(1));
    // All jobs have one key there. Their passes keep them apart.
    let fast = match open_libfabric(&book, "other jobs", None) {
        Ok(Some(transport)) => Ok(transport),
        Ok(None) => open_by_devices(&book, false, |name| name != TCP).map(|opened| opened.1),
        Err(why) => Err(why),
    };
    Ok(Network::new(match fast {
        Ok(fast) => Box::new(Paired::new(tcp, fast, book)?),
        Err(why) => {
            log::debug!("other jobs are reached over TCP alone: {why}");
            tcp
        }
    }))
}

fn address_on(network: &Network) -> Vec<u8> {
    let address = &network.attributes().address;
    if (&*network.transport as &dyn Any).is::<Paired>() {
        address.clone()
    } else {
        paired::join_addresses([address, &[]])
    }
}

impl Links {
    /// Opens the inter-job network unless it is open, and returns this process's address on it.
    pub fn open_inter_job(&mut self, job: &Job, peers: &Arc<Peers>, settings: &'static Settings) -> Result<Vec<u8>> {
        let network = match self.inter_job.take() {
            Some(open) => open,
            None => open_network(job, peers, settings)?,
        };
        self.has_network = true;
        Ok(address_on(self.inter_job.insert(network)))
    }

    /// Makes `peer` reachable, through its shared `memory` or else over a network, for which [`Self::open_inter_job`] must have
    /// been called. `names` are this process's and the peer's.
    pub fn admit(&mut self, peer: Rank, names: [Name; 2], memory: Option<Locator>) -> Result<()> {
        // A known peer keeps its transport, since packets on a new one could overtake those on the old.
        let shares_memory = *self.inter_job_peers.get(&peer).unwrap_or(&memory.is_some());
        if let Some(locator) = memory.filter(|_| shares_memory) {
            self.shm.admit(peer, names, locator)?;
        }
        self.inter_job_peers.insert(peer, shares_memory);
        Ok(())
    }

    /// Whether packets that a network has taken could be lost if this process exited now. If so, it asks their
    /// receivers to confirm them. Poll between calls, and sleep only with a timeout.
    pub fn is_delivering(&mut self) -> bool {
        let within_job = self.network.as_mut().is_some_and(|network| network.transport.is_delivering());
        self.is_delivering_to_other_jobs() || within_job
    }

    /// [`Self::is_delivering`] for the inter-job network alone.
    pub fn is_delivering_to_other_jobs(&mut self) -> bool {
        self.attend_network();
        self.inter_job.as_mut().is_some_and(|network| network.transport.is_delivering())
    }

    /// Frees what is held for `peer`, and drops packets for it from now on. All of its own packets must have been read.
    pub fn forget(&mut self, peer: Rank) {
        if self.shm.reaches(peer) {
            self.shm.forget(peer);
        } else if let Some(network) = &mut self.inter_job {
            network.transport.forget(peer);
        }
        self.inter_job_peers.remove(&peer);
    }

    /// Closes the networks in good order, and forgets all other jobs.
    pub fn close(&mut self) {
        self.network = None;
        if let Some(mut network) = self.inter_job.take() {
            network.transport.say_goodbye();
        }
        self.has_network = false;
        for peer in self.inter_job_peers.keys().copied().collect::<Vec<_>>() {
            self.forget(peer);
        }
    }
}
