//! The links to processes of other jobs: shared memory where the two can open each other's, and TCP otherwise.

use std::sync::Arc;

use super::links::Links;
use super::network::{Driver, Network};
use super::select;
use super::shm::Locator;
use super::tcp::Tcp;
use crate::bootstrap::{Job, Name, Peers, Rank};
use crate::config::Settings;
use crate::error::Result;

impl Links {
    /// Returns this process's address.
    pub fn open_abroad(&mut self, job: &Job, peers: &Arc<Peers>, settings: &'static Settings) -> Result<Vec<u8>> {
        let network = match self.abroad.take() {
            Some(open) => open,
            None => select::open_abroad(job, peers, settings)?,
        };
        self.has_network = true;
        Ok(self.abroad.insert(network).attributes().address.clone())
    }

    fn tcp_abroad(&self) -> Option<&Tcp> {
        if let Some(Network { driver: Driver::Tcp(tcp), .. }) = &self.abroad { Some(tcp) } else { None }
    }

    /// `names` are this process's and the peer's. Without `memory`, [`Self::open_abroad`] must have been called.
    pub fn admit(&mut self, peer: Rank, names: [Name; 2], memory: Option<Locator>) -> Result<()> {
        // Packets must not change their way while others are on it.
        let is_near = *self.strangers.get(&peer).unwrap_or(&memory.is_some());
        if let Some(locator) = memory.filter(|_| is_near) {
            self.shm.admit(peer, names, locator)?;
        }
        self.strangers.insert(peer, is_near);
        Ok(())
    }

    /// Whether `peer` is known to have ended. Its last packets may still be in the inbox.
    pub fn has_left(&self, peer: Rank) -> bool {
        match self.strangers.get(&peer) {
            _ if self.shm.reaches(peer) => self.shm.has_left(peer),
            Some(_) => self.tcp_abroad().is_some_and(|tcp| tcp.has_left(peer)),
            None => peer >= self.size,
        }
    }

    /// See `Tcp::is_delivering`.
    pub fn is_delivering(&self) -> bool {
        self.tcp_abroad().is_some_and(Tcp::is_delivering) || !self.strangers.is_empty() && self.has_unsent()
    }

    /// Packets for `peer` are dropped from now on. None of its own may be left.
    pub fn forget(&mut self, peer: Rank) {
        if self.shm.reaches(peer) {
            self.shm.forget(peer);
        } else if let Some(Network { driver: Driver::Tcp(tcp), .. }) = &mut self.abroad
            && !tcp.forget(peer)
        {
            return;
        }
        self.strangers.remove(&peer);
    }

    /// Closes the networks, and forgets all other jobs.
    pub fn close(&mut self) {
        (self.network, self.abroad, self.has_network) = (None, None, false);
        self.strangers.keys().copied().collect::<Vec<_>>().into_iter().for_each(|peer| self.forget(peer));
    }
}
