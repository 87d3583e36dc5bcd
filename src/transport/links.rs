//! The transports of one endpoint: shared memory within the node, at most one network to the rest of the job, and one
//! to other jobs.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::interface::{
    Attributes, Direction, Event, Key, Lost, Neighbours, Post, Remote, Rights, Traffic, Transport, WorkId,
};
use super::job_network::{self, Addresses, Choice};
use super::network::{Network, Work};
use super::packet::{Header, MIN_PAYLOAD, Packet, Payload};
use super::poll_backoff::{PollBackoff, ProgressSource};
use super::select::NetworkKind;
use super::shm::{Heap, Node, Notifier, Presence, Shm};
#[cfg(all(test, not(loom)))]
use super::sim;
use crate::bootstrap::{Job, Rank};
use crate::config::Settings;
use crate::error::Result;
use crate::model::Buffer;
use crate::os::{Region, WakeSocket};

/// The most polls of shared memory between two of an idle network. That is a few microseconds.
const MAX_NETWORK_GAP: u32 = 1024;

/// The longest key that is used, so that it fits in a packet beside a few words.
const MAX_KEY: usize = MIN_PAYLOAD / 2;

/// One endpoint's transports, and the choice among them. It keeps no state for a rank of the job on another node.
pub struct Links {
    pub(super) shm: Shm,
    /// Whether either network is open, so that a poll without networks tests only this.
    pub(super) has_network: bool,
    pub network: Option<Network>,
    /// Which network the first endpoint has opened.
    pub kind: Option<NetworkKind>,
    /// For a further endpoint: its peers' addresses on that network, and whether it has failed to open.
    addresses: Addresses,
    lacks_network: bool,
    pub(super) inter_job: Option<Network>,
    /// Whether the last packet from a network came from another job.
    was_inter_job: bool,
    /// The size of the own job. Peers from this index on belong to other jobs.
    pub(super) size: Rank,
    /// The known peers of other jobs, and whether each shares memory with this process.
    pub(super) inter_job_peers: FxHashMap<Rank, bool>,
    /// The polls to go before the network's next turn, and what that count starts from.
    countdown: u32,
    gap: u32,
}

impl Links {
    /// Opens the first endpoint's transports. Every rank must call it. `progress_thread` is the wake-up socket of this
    /// rank's progress thread, which must not be sleeping on it yet.
    pub fn open(job: &mut Job, settings: &'static Settings, progress_thread: Option<&WakeSocket>) -> Result<Self> {
        Node::announce(job)?;
        let Choice { cross_copy, network, local_network } = job_network::choose(job, settings)?;
        let (kind, network) = network.unzip();
        job.learn_name()?;
        let mut node = Node::join(job, progress_thread, cross_copy, local_network)?;
        node.tolerates_faults = settings.tolerates_faults;
        let node = Arc::new(node);
        Ok(Self { size: job.size as Rank, kind, ..Self::over(Shm::open(&node, 0)?, network) })
    }

    /// Opens the job's network again after [`Self::close`]. Every rank calls it.
    pub fn reopen(&mut self, job: &Job, settings: &'static Settings) -> Result<()> {
        (self.kind, self.network) = job_network::choose(job, settings)?.network.unzip();
        self.has_network = self.network.is_some();
        Ok(())
    }

    fn over(shm: Shm, network: Option<Network>) -> Self {
        let (has_network, inter_job_peers) = (network.is_some(), FxHashMap::default());
        Self {
            shm,
            has_network,
            network,
            kind: None,
            addresses: Addresses::default(),
            lacks_network: false,
            inter_job: None,
            was_inter_job: false,
            size: Rank::MAX,
            inter_job_peers,
            countdown: 0,
            gap: 0,
        }
    }

    /// The links of one more endpoint, which reaches only the node until [`Self::extend`]. `index` is below [`Node::endpoints`].
    pub fn within(node: &Arc<Node>, index: usize) -> Result<Self> {
        Ok(Self::over(Shm::open(node, index)?, None))
    }

    /// Gives a further endpoint its own queue on the job's network, unless it has one. Returns its address there, or `None`
    /// if the host has no more to give.
    pub fn extend(&mut self, job: &Job, settings: &'static Settings, kind: NetworkKind) -> Option<Vec<u8>> {
        if self.network.is_none() && !self.lacks_network {
            self.addresses = Addresses::default();
            match job_network::open_further(job, settings, kind, self.addresses.clone()) {
                Ok(network) => self.network = Some(network),
                Err(error) => log::warn!("threads share an endpoint, since no more opens: {error}"),
            }
            self.has_network = self.network.is_some();
            self.lacks_network = !self.has_network;
        }
        Some(self.network.as_ref()?.attributes().address.clone())
    }

    /// The addresses that this further endpoint has been told.
    pub fn addresses(&self) -> &Addresses {
        &self.addresses
    }

    #[cfg(all(test, not(loom)))]
    fn sim(&self) -> Option<&sim::Sim> {
        (&*self.network.as_ref()?.transport as &dyn std::any::Any).downcast_ref()
    }

    /// The links of a simulated rank. All its packets take the simulation, which stands in for a node as well.
    #[cfg(all(test, not(loom)))]
    pub fn simulated(actor: &sim::Actor, has_one_cpu: bool) -> Self {
        let shm = Shm::unconnected(has_one_cpu);
        let network = Network::new(Box::new(sim::Sim::open(actor, shm.notifier.clone())));
        Self::over(shm, Some(network))
    }

    pub fn node(&self) -> Arc<Node> {
        self.shm.node.clone()
    }

    /// The heap from which this node's ranks allocate.
    pub fn heap(&self) -> &Arc<Heap> {
        &self.shm.node.heap
    }

    /// The heap from which a peer that shares memory allocates.
    pub fn heap_of(&self, peer: Rank) -> Arc<Heap> {
        self.shm.host_peer(peer).map_or_else(|| self.shm.node.heap.clone(), |host_peer| host_peer.heap())
    }

    /// The process id of a peer of another job that shares memory with this one.
    pub fn inter_job_pid(&self, peer: Rank) -> Option<rustix::process::Pid> {
        self.shm.host_peer(peer)?.pid
    }

    /// `Some` if a network reaches `peer`, with true for the inter-job one. `None` for shared memory, and for a
    /// forgotten peer.
    #[inline(always)]
    fn way(&self, peer: Rank) -> Option<bool> {
        let is_inter_job = peer >= self.size;
        (!self.shm.reaches(peer) && (!is_inter_job || self.inter_job_peers.contains_key(&peer))).then_some(is_inter_job)
    }

    #[inline(always)]
    fn network_to(&mut self, peer: Rank) -> Option<&mut Network> {
        if self.way(peer)? { self.inter_job.as_mut() } else { self.network.as_mut() }
    }

    pub fn networks(&self) -> impl Iterator<Item = &Network> {
        self.network.iter().chain(&self.inter_job)
    }

    fn networks_mut(&mut self) -> impl Iterator<Item = &mut Network> {
        self.network.iter_mut().chain(&mut self.inter_job)
    }

    /// The transport to `peer`.
    pub fn to(&mut self, peer: Rank) -> &mut dyn Transport {
        match (self.way(peer), &mut self.network, &mut self.inter_job) {
            (Some(false), Some(network), _) | (Some(true), _, Some(network)) => &mut *network.transport,
            _ => &mut self.shm,
        }
    }

    pub fn attributes(&self, peer: Rank) -> &Attributes {
        let network =
            self.way(peer).and_then(|is_inter_job| if is_inter_job { &self.inter_job } else { &self.network }.as_ref());
        network.map_or(self.shm.attributes(), Network::attributes)
    }

    /// `None` unless packets for `peer` stay within the node.
    #[inline(always)]
    pub fn neighbours(&self, peer: Rank) -> Option<&dyn Neighbours> {
        #[cfg(all(test, not(loom)))]
        if let Some(sim) = self.sim() {
            return sim.is_intra_node(peer).then_some(sim);
        }
        self.shm.reaches(peer).then_some(&self.shm)
    }

    #[inline(always)]
    pub fn is_intra_node(&self, peer: Rank) -> bool {
        self.neighbours(peer).is_some()
    }

    /// Whether `peer` can map blocks of this node's heap, however packets travel.
    pub fn shares_memory(&self, peer: Rank) -> bool {
        self.is_intra_node(peer) || self.shm.node.shares_memory(peer)
    }

    /// See [`Neighbours::is_waiting`]. `None` for a peer that a network reaches.
    #[inline(always)]
    pub fn is_waiting(&self, peer: Rank) -> Option<bool> {
        Some(self.neighbours(peer)?.is_waiting(peer))
    }

    /// Whether `peer` is known to have handled all that was sent to it.
    #[inline]
    pub fn has_consumed(&self, peer: Rank) -> bool {
        self.neighbours(peer).is_some_and(|neighbours| neighbours.has_consumed(peer))
    }

    /// Whether packets for `peer` go through a ring in shared memory that only this rank writes.
    pub fn has_lane(&self, peer: Rank) -> bool {
        self.shm.reaches(peer) && self.shm.writers.has_lane(peer)
    }

    /// See [`Neighbours::hand_off`].
    pub fn hand_off(&self, peer: Rank, is_urgent: bool) -> bool {
        self.neighbours(peer).is_some_and(|neighbours| neighbours.hand_off(peer, is_urgent))
    }

    /// See [`Neighbours::await_room`]. A network announces room once it is armed.
    pub fn await_room(&self, peer: Rank) -> bool {
        self.neighbours(peer).is_none_or(|neighbours| neighbours.await_room(peer))
    }

    /// See [`Neighbours::notify`]. `peer` shares memory with this rank.
    pub fn notify(&self, peer: Rank) {
        self.neighbours(peer).unwrap_or(&self.shm).notify(peer);
    }

    /// Wakes this endpoint's own sleeping threads.
    #[inline(always)]
    pub fn notifier(&self) -> &Notifier {
        &self.shm.notifier
    }

    /// What this endpoint tells its node about itself.
    #[inline(always)]
    pub fn presence(&self) -> &'static Presence {
        self.shm.notifier.presence
    }

    pub fn intra_node_round_trip(&self) -> Duration {
        self.shm.attributes().round_trip
    }

    /// The round trip of the slowest transport.
    pub fn round_trip(&self) -> Duration {
        self.networks().map(|network| network.attributes().round_trip).max().unwrap_or(self.intra_node_round_trip())
    }

    /// Whether a poll of shared memory would find nothing.
    #[inline(always)]
    pub fn is_intra_node_empty(&self) -> bool {
        self.shm.is_empty()
    }

    /// Whether shared memory holds a packet that has not been read. Its sender may still be writing it.
    pub fn has_unread(&self) -> bool {
        #[cfg(all(test, not(loom)))]
        if let Some(sim) = self.sim() {
            return sim.has_unread();
        }
        self.shm.is_busy() || !self.shm.is_empty()
    }

    /// Whether a sender has claimed room in the inbox, which all may write, that has not been read.
    pub fn has_unread_from_others(&self) -> bool {
        self.shm.is_busy()
    }

    /// Whether the sender of the last packet in shared memory has probably sent more.
    #[inline(always)]
    pub fn is_in_burst(&self) -> bool {
        self.shm.is_in_burst()
    }

    /// Whether all that `peer` has sent has been read, and it reads nothing more.
    pub fn is_gone(&self, peer: Rank) -> bool {
        if peer >= self.size {
            return !self.inter_job_peers.contains_key(&peer);
        }
        self.shm.reaches(peer) && self.shm.has_exited(peer) && !self.has_unread()
    }

    /// See [`Transport::cut`].
    pub fn cut(&mut self, peer: Rank) -> bool {
        self.attend_network();
        self.to(peer).cut(peer)
    }

    /// Makes the inboxes pass over what dead peers had begun to write. All that is whole must have been read.
    pub fn mend_inboxes(&mut self) {
        self.shm.mend_inboxes();
    }

    /// The processes of other jobs that share this one's memory, have ended, and have not been forgotten. Their last packets
    /// may still be in the inbox.
    pub fn ended_on_host(&self) -> Vec<Lost> {
        let ended = self.inter_job_peers.keys().filter(|&&peer| self.shm.reaches(peer) && self.shm.has_left(peer));
        let lost = |&peer| Lost {
            peer: Some(peer),
            cause: "it has ended".into(),
            has_died: self.shm.has_died(peer),
            posts: Vec::new(),
        };
        ended.map(lost).collect()
    }

    pub fn is_inter_job(&self, peer: Rank) -> bool {
        peer >= self.size
    }

    pub fn has_inter_job_peers(&self) -> bool {
        !self.inter_job_peers.is_empty()
    }

    /// How many processes of other jobs share this one's memory.
    pub fn inter_job_peers_on_host(&self) -> usize {
        self.shm.host_peer_count()
    }

    /// For the job's network and for the one to other jobs.
    pub fn progress_sources(&self) -> [ProgressSource; 2] {
        let source =
            |it: &Attributes| ProgressSource { wake_fds: it.wake_fds.clone(), poll_backoff: it.poll_backoff.clone() };
        [&self.network, &self.inter_job].map(|it| it.as_ref().map(Network::attributes).map(source).unwrap_or_default())
    }

    pub fn traffic(&self) -> impl Iterator<Item = Traffic> {
        self.networks().flat_map(|network| network.transport.traffic())
    }

    /// Whether a network is in the middle of something that it will not announce.
    pub fn needs_polling(&self) -> bool {
        self.networks().any(Network::needs_polling)
    }

    /// The transport and device that reach `peer`, as text for the user.
    pub fn route(&mut self, peer: Rank) -> String {
        self.to(peer).route(peer, true).ok().flatten().unwrap_or_else(|| "no route".into())
    }

    /// The most that one packet should carry of `total` bytes for `to`. Up to [`MIN_PAYLOAD`] bytes take one.
    #[inline(always)]
    pub fn piece(&self, to: Rank, total: usize) -> usize {
        if self.shm.reaches(to) { self.shm.writers.piece(to, total) } else { self.attributes(to).max_payload }
    }

    /// Sends a packet within the node, if it fits a slot and `to` has a lane with room.
    #[inline(always)]
    pub fn try_send_inline(&mut self, to: Rank, header: Header, bytes: Region) -> Option<()> {
        self.shm.writers.try_send_inline(to, header, bytes)
    }

    /// Prefetches the cache lines for sending `bytes` within the node.
    #[inline(always)]
    pub fn prefetch_send(&self, to: Rank, bytes: Region) {
        self.shm.writers.prefetch_send(to, bytes);
    }

    /// Offers `accept` up to `most` of the short packets that `from` has sent behind the one that was just released.
    #[inline(always)]
    pub fn pop_burst(&mut self, from: Rank, most: usize, accept: impl FnMut(Header, Region) -> bool) {
        self.shm.pop_burst(from, most, accept);
    }

    /// Sends a packet. False if there is no room.
    #[inline(always)]
    pub fn send(&mut self, to: Rank, header: Header, payload: Payload) -> bool {
        if self.shm.reaches(to) {
            self.shm.send(to, header, payload) == Post::Done
        } else {
            self.send_over_network(to, header.to_words(), payload.buffer.part(payload.offset, payload.len))
        }
    }

    #[inline(never)]
    fn send_over_network(&mut self, to: Rank, header: [u64; 3], payload: Buffer) -> bool {
        self.attend_network();
        let Some(network) = self.network_to(to) else { return true };
        network.transport.send(to, Header::from_words(header), Payload::whole(&payload)) == Post::Done
    }

    /// Opens `region` to a peer, or a window to the network, if that is possible and beats packets.
    #[unsafe(link_section = ".hot")]
    pub fn register(&mut self, region: Region<'static>, rights: Rights) -> Option<Key> {
        let transport = match rights {
            Rights::Read(peer) => Some(self.to(peer)).filter(|it| it.attributes().reads)?,
            Rights::Write(peer) => self.to(peer),
            Rights::Window => &mut *self.network.as_mut()?.transport,
        };
        let key = (region.len() >= transport.attributes().min_copy).then(|| transport.register(region, rights))??;
        if key.bytes().len() > MAX_KEY {
            transport.deregister(&key);
            return None;
        }
        Some(key)
    }

    /// Starts a read or a write. Follow one that is pending with [`Self::check`].
    #[unsafe(link_section = ".hot_rma")]
    pub fn copy(&mut self, direction: Direction, remote: Remote, local: Region<'static>) -> Post {
        let Some(network) = self.network_to(remote.peer) else {
            return direction.post(&mut self.shm, remote, local, WorkId(0));
        };
        let post = network.post(Work::Awaited, |transport, id| direction.post(transport, remote, local, id));
        self.attend_network();
        post
    }

    /// The memory of `buffer`, if it can be a payload for `peer` or a sink for one. Only the network may touch it.
    pub fn payload_region(&self, peer: Rank, buffer: &Buffer<'static>) -> Option<Region<'static>> {
        let attributes = self.attributes(peer);
        if buffer.is_on_device() && attributes.takes_device_memory && buffer.len() >= attributes.min_copy {
            // SAFETY: a network copies only shorter payloads with the CPU.
            return unsafe { buffer.rdma_region() };
        }
        buffer.region()
    }

    /// Starts to send a payload to a sink of a peer on a network. Follow one that is pending with [`Self::check`].
    pub fn send_payload(&mut self, to: Rank, key: &Key, bytes: Region<'static>) -> Post {
        self.attend_network();
        let Some(network) = self.network_to(to) else { return Post::Refused };
        network.post(Work::Awaited, |transport, id| transport.send_payload(to, key, bytes, id))
    }

    /// The state of a pending copy. After [`Post::Done`], the id must not be used again.
    pub fn check(&mut self, peer: Rank, id: WorkId) -> Post {
        self.attend_network();
        let Some(network) = self.network_to(peer) else { return Post::Refused };
        if network.take_completion(id) { Post::Done } else { Post::Pending(id) }
    }

    /// Starts a copy to or from a window over the network, which [`Self::is_accessing`] follows. False if packets should do it.
    pub fn start_access(&mut self, direction: Direction, remote: Remote, local: Region<'static>) -> bool {
        let Some(network) = self.network_to(remote.peer) else { return false };
        matches!(network.access(direction, remote, local), Post::Done | Post::Pending(_))
    }

    /// The job's network, for work that must take it even to a peer of this node.
    pub fn nic(&mut self) -> &mut Network {
        self.attend_network();
        self.network.as_mut().expect("the job has a network")
    }

    /// Whether an access to `peer` still uses its memory here.
    pub fn is_accessing(&self, peer: Rank) -> bool {
        self.networks().any(|network| network.is_accessing(peer))
    }

    /// Gives the network its turn at the next poll.
    #[inline(always)]
    pub fn attend_network(&mut self) {
        self.countdown = 0;
        self.gap = 0;
    }

    /// Makes the next poll look everywhere, and whatever the networks bring later make their descriptors readable.
    pub fn arm(&mut self) {
        self.shm.look_closely();
        self.networks_mut().for_each(|network| network.transport.arm());
        self.attend_network();
    }

    /// Whether this poll includes the network.
    #[inline(always)]
    pub fn network_is_due(&mut self) -> bool {
        self.has_network && {
            self.countdown = self.countdown.saturating_sub(1);
            self.countdown == 0
        }
    }

    /// The next packet from a network. Hand it back with [`Self::release_network`] before asking for another.
    pub fn next_network(&mut self) -> Option<Packet<'static>> {
        // The two networks take turns at being polled first.
        let packet = (0..2).find_map(|_| {
            self.was_inter_job = !self.was_inter_job;
            if self.was_inter_job { &mut self.inter_job } else { &mut self.network }.as_mut()?.next()
        });
        self.gap = if packet.is_some() { 0 } else { self.gap.min(MAX_NETWORK_GAP) };
        self.countdown = self.gap;
        packet
    }

    /// A link that [`Self::next_network`] has found to have ended.
    #[inline]
    pub fn take_lost(&mut self) -> Option<Lost> {
        self.networks_mut().find_map(|network| network.lost.pop())
    }

    #[inline]
    pub fn release_network(&mut self) {
        let network = if self.was_inter_job { &mut self.inter_job } else { &mut self.network };
        network.iter_mut().for_each(|network| network.transport.release());
    }

    /// The next packet from shared memory. Hand it back with [`Self::release_intra_node`] before asking for another.
    #[inline(always)]
    pub fn next_intra_node(&mut self) -> Option<Packet<'static>> {
        let Event::Packet(packet) = self.shm.poll()? else { unreachable!("nothing is pending within a node") };
        Some(packet)
    }

    /// Hands back a packet from shared memory. Only such traffic makes the network's turns rarer.
    #[inline(always)]
    pub fn release_intra_node(&mut self) {
        self.shm.release();
        self.gap = self.gap.wrapping_add(16);
    }

    /// Whether a network must be polled though no protocol waits for it.
    #[inline(always)]
    pub fn network_is_busy(&self) -> bool {
        self.has_network && self.is_either_busy()
    }

    #[inline(never)]
    fn is_either_busy(&self) -> bool {
        self.networks().any(|network| network.is_busy() || network.transport.status().has_events)
    }

    /// Whether a network has read events that no poll has returned yet.
    #[inline(never)]
    pub fn has_read_ahead(&self) -> bool {
        self.networks().any(|network| network.transport.status().has_events)
    }

    /// Whether a network has more to do than to hand out what it has read.
    #[inline(always)]
    pub fn network_is_pressing(&self) -> bool {
        self.has_network && self.networks().any(Network::is_busy)
    }

    #[inline(always)]
    pub fn has_network(&self) -> bool {
        self.has_network
    }

    /// See `Network::has_progressed`.
    pub fn has_progressed(&mut self) -> bool {
        let mut any = false;
        for network in self.networks_mut() {
            any |= network.has_progressed();
        }
        any
    }

    pub fn has_unsent(&self) -> bool {
        self.networks().any(|network| network.transport.status().unsent)
    }

    pub fn poll_backoffs(&self) -> impl Iterator<Item = &PollBackoff> {
        self.networks().filter_map(|network| network.attributes().poll_backoff.as_deref())
    }

    /// Each network's wake-up descriptor for a waiter.
    pub fn wake_fds(&self) -> impl Iterator<Item = Arc<OwnedFd>> {
        self.networks().filter_map(|network| network.wake_fds()).map(|[waiters, _]| waiters)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::transport::shm::ENDPOINTS;

    #[test]
    fn endpoints_of_one_rank_share_only_the_progress_thread() {
        let settings = Box::leak(Box::new(Settings::read(&[]).unwrap()));
        let progress_thread = WakeSocket::new().unwrap();
        let first = Links::open(&mut Job::join(settings).unwrap(), settings, Some(&progress_thread)).unwrap();
        let node = first.node();
        let others = (1..ENDPOINTS).map(|index| Links::within(&node, index).unwrap());
        let mut all: Vec<_> = [first].into_iter().chain(others).collect();
        assert!(Links::within(&node, 3).is_err() && Links::within(&node, ENDPOINTS).is_err());
        for (kind, links) in (0u8..).zip(&mut all) {
            assert!(links.send(0, Header::from_words([kind.into(), 0, 0]), Payload::whole(&Buffer::EMPTY)));
        }
        all[5].shm.wake(0);
        for (kind, links) in (0u8..).zip(&mut all) {
            assert_eq!(links.presence().is_progress_requested(), kind == 5);
            assert_eq!(links.next_intra_node().map(|packet| packet.header.kind()), Some(kind));
            links.release_intra_node();
            assert!(links.next_intra_node().is_none());
        }
    }
}
