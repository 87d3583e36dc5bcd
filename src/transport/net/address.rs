//! What a rank publishes so that peers can reach it, and the secret by which it knows them.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::bootstrap::{self, Job, Name, Peers, Places, Rank};
use crate::config::Settings;
use crate::error::Result;
use crate::os;

/// What a process presents to a peer: the peer's secret plus its own name. Nothing that lacks one is acted on.
pub type Pass = u128;

#[derive(Serialize, Deserialize)]
struct Published {
    secret: u128,
    has_progress_thread: bool,
    /// The network, and whatever else both ends must have in common.
    kind: String,
    /// Where the rank is on that network.
    place: Vec<u8>,
}

/// How to reach a peer.
pub struct Contact<T> {
    pub pass: Pass,
    /// Without a progress thread, the peer answers only when it next calls MPI.
    pub has_progress_thread: bool,
    pub place: T,
}

/// The peers of a network transport, and how to find their addresses.
#[derive(Clone)]
pub struct AddressBook {
    pub rank: Rank,
    /// The host of each rank of the own job.
    pub hosts: Places,
    /// Set if the peers are those of other jobs.
    pub inter_job: Option<Arc<Peers>>,
    pub settings: &'static Settings,
    lookup: Arc<dyn Fn(Rank) -> Result<Vec<u8>> + Send + Sync>,
    secret: u128,
}

impl AddressBook {
    /// `lookup` gives what a peer's [`Self::address`] has returned.
    pub fn new(
        (rank, hosts): (Rank, Places),
        inter_job: Option<Arc<Peers>>,
        settings: &'static Settings,
        lookup: impl Fn(Rank) -> Result<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        Self { rank, hosts, inter_job, settings, lookup: Arc::new(lookup), secret: os::random() }
    }

    /// The addresses that the job's ranks publish under `key`.
    pub fn of_job(job: &Job, settings: &'static Settings, key: &'static str) -> Self {
        Self::new((job.rank, job.hosts.clone()), None, settings, move |peer| bootstrap::lookup_bytes(key, peer))
    }

    /// This rank's address, for a `place` on a network of this `kind`.
    pub fn address(&self, kind: &str, place: &impl Serialize) -> Vec<u8> {
        let (kind, place) = (kind.into(), postcard::to_stdvec(place).expect("it is plain data"));
        let published =
            Published { secret: self.secret, has_progress_thread: self.settings.async_progress, kind, place };
        postcard::to_stdvec(&published).expect("it is plain data")
    }

    fn published(&self, peer: Rank) -> Result<Published> {
        decode(&(self.lookup)(peer)?, peer)
    }

    /// `None` if `peer` is on another kind of network.
    pub fn find<T: DeserializeOwned>(&self, peer: Rank, kind: &str) -> Result<Option<Contact<T>>> {
        let Published { secret, has_progress_thread, kind: theirs, place } = self.published(peer)?;
        if theirs != kind {
            return Ok(None);
        }
        let pass = secret.wrapping_add(self.name(self.rank).into());
        Ok(Some(Contact { pass, has_progress_thread, place: decode(&place, peer)? }))
    }

    /// The contact of `peer`, or the cause of its link's failure.
    pub fn contact<T: DeserializeOwned>(&self, peer: Rank, kind: &str) -> Result<Contact<T>, String> {
        self.find(peer, kind).map_err(|error| error.to_string())?.ok_or_else(|| format!("it does not use {kind}"))
    }

    pub fn has_progress_thread(&self, peer: Rank) -> bool {
        self.published(peer).is_ok_and(|it| it.has_progress_thread)
    }

    /// The peer that has this `pass`, if any.
    #[inline]
    pub fn identify(&self, pass: Pass) -> Option<Rank> {
        let name = Name::try_from(pass.wrapping_sub(self.secret)).ok()?;
        match &self.inter_job {
            Some(peers) => peers.find(name).filter(|&peer| peer as usize >= self.hosts.size()),
            None => (name < self.hosts.size() as u64).then_some(name as Rank),
        }
    }

    /// The name of `peer`, on which both ends of a link agree.
    pub fn name(&self, peer: Rank) -> Name {
        self.inter_job.as_ref().map_or(peer.into(), |peers| peers.name(peer))
    }

    pub fn is_on_host(&self, peer: Rank) -> bool {
        match self.inter_job.as_ref().and_then(|peers| peers.inter_job_peer(peer)) {
            Some(inter_job_peer) => inter_job_peer.is_on_host,
            None => self.hosts.of(peer) == self.hosts.of(self.rank),
        }
    }

    /// This rank's index among the ranks of its host, and their number.
    pub fn place_on_host(&self) -> (usize, usize) {
        let ranks = self.hosts.around(self.rank);
        (ranks.partition_point(|&rank| rank < self.rank), ranks.len())
    }
}

fn decode<T: DeserializeOwned>(bytes: &[u8], peer: Rank) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| error!(Other, "rank {peer} published a malformed address"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn book(rank: Rank, published: Vec<u8>) -> AddressBook {
        let settings = Box::leak(Box::new(Settings::read(&[]).unwrap()));
        AddressBook::new((rank, Places::new(&[0; 9])), None, settings, move |_| Ok(published.clone()))
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]
        #[test]
        fn only_a_whole_address_gives_a_pass(rank in 0..9u32, place: Vec<u16>, cut in 1..20usize, bit in 4..128u32) {
            let owner = book(3, Vec::new());
            let address = owner.address("net", &place);
            let caller = book(rank, address.clone());
            let contact = caller.contact::<Vec<u16>>(3, "net").unwrap();
            prop_assert_eq!((owner.identify(contact.pass), contact.place), (Some(rank), place));
            prop_assert_eq!((owner.identify(contact.pass ^ 1 << bit), caller.identify(contact.pass)), (None, None));
            prop_assert!(caller.find::<Vec<u16>>(3, "other").unwrap().is_none() && caller.has_progress_thread(3));
            prop_assert!(book(rank, address[..address.len() - cut].into()).find::<Vec<u16>>(3, "net").is_err());
        }
    }
}
