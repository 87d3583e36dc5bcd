//! Two ranks of one network in one thread. A test decides which of them is polled, and when.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::setup::{Open, settings};
use crate::bootstrap::{InterJobPeer, Peers, Places, Rank};
use crate::os::{Region, is_readable};
use crate::transport::interface::{Event, Post, Transport, WorkId};
use crate::transport::net::AddressBook;
use crate::transport::network::Network;
use crate::transport::packet::{Notice, Numbered, Payload, Placed};

/// The indices of a network's two wake-up descriptors.
pub const WAITER: usize = 0;
pub const PROGRESS_THREAD: usize = 1;

/// A third rank of the job, whose published address is malformed.
pub const UNREACHABLE: Rank = 2;

#[derive(Debug, PartialEq)]
pub enum Seen {
    Packet(u64),
    Placed(Placed),
    Completion(WorkId),
    Lost { peer: Option<Rank>, cause: String, has_died: bool },
}

/// One of the two ranks.
pub struct Side {
    pub network: Network,
    /// Its number for the other rank.
    pub peer: Rank,
    pub sent: u64,
    pub seen: Vec<Seen>,
}

impl Side {
    /// Polls until there is no event.
    pub fn poll(&mut self) {
        while let Some(event) = self.network.transport.poll() {
            match event {
                Event::Packet(packet) => {
                    match packet.header.kind() {
                        Notice::KIND => {}
                        Placed::KIND => self.seen.push(Seen::Placed(packet.header.into())),
                        _ => self.seen.push(Seen::Packet(Numbered::from(packet.header).number)),
                    }
                    self.network.transport.release();
                }
                Event::Completion(id) => self.seen.push(Seen::Completion(id)),
                Event::Lost(it) => {
                    self.seen.extend(it.posts.into_iter().map(Seen::Completion));
                    self.seen.push(Seen::Lost { peer: it.peer, cause: it.cause, has_died: it.has_died });
                }
            }
        }
    }

    /// Sends the next numbered packet with `len` bytes. False if there is no room.
    pub fn try_send(&mut self, len: usize) -> bool {
        let (header, mut bytes) = (Numbered { number: self.sent }.into(), vec![7; len]);
        let post = self.network.transport.send(self.peer, header, Payload::whole(&Region::of(&mut bytes).into()));
        self.sent += u64::from(post == Post::Done);
        post == Post::Done
    }

    /// Does what a thread does before it sleeps.
    pub fn arm(&mut self) {
        self.network.transport.arm();
        self.poll();
    }

    /// Whether the wake-up descriptor with this index is readable, or becomes so within `millis`.
    pub fn is_woken(&self, whose: usize, millis: u64) -> bool {
        let descriptors = self.network.wake_fds().expect("it has wake-up descriptors");
        is_readable(&descriptors[whose], Duration::from_millis(millis))
    }

    pub fn has_lost(&self) -> bool {
        self.seen.iter().any(|event| matches!(event, Seen::Lost { .. }))
    }

    /// Sends until the link stays full, and leaves the network armed. The other rank must not be polled.
    pub fn fill_link(&mut self) {
        let len = self.network.attributes().max_payload;
        until("the link is full", || {
            while self.try_send(len) {}
            self.arm();
            !self.try_send(len) && (self.network.needs_polling() || !self.is_woken(WAITER, 100))
        });
    }
}

/// Repeats `step` until it returns true.
pub fn until(what: &str, mut step: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !step() {
        assert!(Instant::now() < deadline, "it never happens that {what}");
        std::thread::yield_now();
    }
}

/// The events for a rank's first `count` packets.
pub fn packets(count: u64) -> Vec<Seen> {
    (0..count).map(Seen::Packet).collect()
}

fn side(transport: Box<dyn Transport>, peer: Rank) -> Side {
    Side { network: Network::new(transport), peer, sent: 0, seen: Vec::new() }
}

/// Ranks 0 and 1 of one job.
pub fn within_job(open: Open) -> [Side; 2] {
    let addresses = Arc::new(Mutex::new(vec![b"bad".to_vec(); 3]));
    [0, 1].map(|rank: Rank| {
        let published = addresses.clone();
        let lookup = move |peer| Ok(published.lock().unwrap()[peer as usize].clone());
        let side = side(open(AddressBook::new((rank, Places::new(&[0; 3])), None, settings(), lookup)), 1 - rank);
        addresses.lock().unwrap()[rank as usize] = side.network.attributes().address.clone();
        side
    })
}

/// The only ranks of two jobs. Each knows the other as peer 1.
pub fn between_jobs(open: Open) -> [Side; 2] {
    between_jobs_with(&|peers| {
        let table = peers.clone();
        let lookup = move |peer| Ok(table.inter_job_peer(peer).unwrap().address.into());
        open(AddressBook::new((0, Places::new(&[0])), Some(peers), settings(), lookup))
    })
}

pub fn between_jobs_with(open: &dyn Fn(Arc<Peers>) -> Box<dyn Transport>) -> [Side; 2] {
    let names = [100, 200];
    let tables = names.map(|name| Arc::new(Peers::new(name, 0, Places::new(&[0]))));
    let sides = tables.clone().map(|peers| side(open(peers), 1));
    for (own, other) in [(0, 1), (1, 0)] {
        let address = sides[other].network.attributes().address.clone().into();
        tables[own].meet(InterJobPeer { name: names[other], rank: 0, node: 0, is_on_host: true, address }).unwrap();
    }
    sides
}

/// Passes one packet from `from` to `to`, polling both.
pub fn pass(from: &mut Side, to: &mut Side) {
    let mut is_sent = false;
    until("a packet arrives", || {
        is_sent = is_sent || from.try_send(8);
        from.poll();
        to.poll();
        is_sent && to.seen.last() == Some(&Seen::Packet(from.sent - 1))
    });
}

/// Passes a packet each way.
pub fn connected(mut sides: [Side; 2]) -> [Side; 2] {
    let [one, other] = &mut sides;
    pass(one, other);
    pass(other, one);
    sides
}
