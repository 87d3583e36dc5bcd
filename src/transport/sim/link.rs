//! One rank's end of the simulated network.

use std::time::Duration;

use super::scheduler::Actor;
use super::world::{ADDRESS, Doing, Happening, Operation, Verb, World};
use crate::bootstrap::Rank;
use crate::error::Result;
use crate::os::{Region, Scratch};
use crate::transport::interface::{
    Atomic, Atomics, Attributes, Event, Key, Neighbours, Post, Remote, Rights, Status, Transport, WorkId,
};
use crate::transport::kind;
use crate::transport::packet::{Header, Packet, Payload};
use crate::transport::shm::Notifier;

/// So many empty polls take one pause together.
const POLLS_PER_PAUSE: u32 = 16;
/// A pause lasts this long, and half as long again as nothing has moved. So a wait that only spins takes few turns.
const SHORTEST_PAUSE: Duration = Duration::from_micros(1);
/// The longest that a store stays in its core's buffer.
const STORE_BUFFER: Duration = Duration::from_micros(5);

pub struct Sim {
    actor: Actor,
    attributes: Attributes,
    ranks: Vec<Rank>,
    nodes: Vec<u32>,
    in_hand: Option<(Rank, Scratch)>,
    /// The packets that `send` has taken and the next poll lets go, each with its receiver.
    held: Vec<(Rank, Happening)>,
    /// Whether a post has found no room since the last poll, in a way that nothing will announce.
    is_refused: bool,
    empty_polls: u32,
    steps: u32,
}

impl Sim {
    /// `notifier` is how the rank's neighbours see it and wake it.
    pub fn open(actor: &Actor, notifier: Notifier) -> Self {
        let conditions = actor.with(|world| {
            world.machine(actor.rank).notifier = Some(notifier);
            world.conditions.clone()
        });
        let attributes = Attributes {
            round_trip: crate::transport::interface::NETWORK_ROUND_TRIP,
            address: Vec::new(),
            max_payload: conditions.max_payload,
            min_copy: conditions.min_copy,
            max_copy: 1 << 20,
            copy_step: conditions.copy_step,
            reads: conditions.reads,
            windows: conditions.windows,
            atomics: if conditions.windows { Atomics::EachOther } else { Atomics::None },
            takes_device_memory: false,
            poll_backoff: None,
            wake_fds: None,
        };
        Self {
            actor: actor.clone(),
            attributes,
            ranks: conditions.ranks,
            nodes: conditions.nodes,
            in_hand: None,
            held: Vec::new(),
            is_refused: false,
            empty_polls: 0,
            steps: 0,
        }
    }

    /// The world's number for a rank of the job.
    fn machine(&self, peer: Rank) -> Rank {
        self.ranks.binary_search(&peer).expect("the rank runs") as Rank
    }

    pub fn is_intra_node(&self, peer: Rank) -> bool {
        self.ranks.binary_search(&peer).is_ok_and(|at| self.nodes[at] == self.nodes[self.actor.rank as usize])
    }

    /// `None` until the rank with this number has started.
    fn notifier(&self, machine: Rank) -> Option<Notifier> {
        self.actor.with(|world| world.machine(machine).notifier.clone())
    }

    /// Whether a neighbour's packet has not been polled.
    pub fn has_unread(&self) -> bool {
        let me = self.actor.rank;
        let has_sent = |world: &World, from: usize| !world.machines[me as usize].inbox[from].is_empty();
        self.actor.with(|world| {
            (0..self.nodes.len()).any(|from| world.are_intra_node(from as Rank, me) && has_sent(world, from))
        })
    }

    fn risk_preemption(&self) {
        let time = self.actor.with(|world| {
            let (chance, most) = world.conditions.preemption;
            world.random.chance(chance).then(|| world.random.time(most))
        });
        if let Some(time) = time {
            self.actor.pause(Doing::Working, time);
        }
    }

    /// It keeps the turn, since a copy within a node may be made under a lock that others spin for.
    fn post(&mut self, verb: Verb, remote: Remote, local: Region<'static>, id: WorkId) -> Post {
        assert!(local.len() <= self.attributes.max_copy, "a copy is too long");
        let (me, peer, is_intra_node) = (self.actor.rank, self.machine(remote.peer), self.is_intra_node(remote.peer));
        let operation = Operation::new(verb, me, Remote { peer, ..remote }, local, id);
        self.actor.clone().with(|world| {
            let is_ours = remote.key.bytes()[0] == ADDRESS || world.number_of(remote.key).is_some();
            // As in shared memory, a rank checks what it copies of its own. Any other bad access fails the run.
            if !is_ours
                || peer == me && world.memory(&operation).is_none()
                || !matches!(verb, Verb::Atomic(_)) && world.strikes(world.conditions.refusal, "refused copies")
            {
                return Post::Refused;
            }
            if !is_intra_node && world.strikes(world.conditions.no_room, "copies without room") {
                self.is_refused = true;
                return Post::NoRoom;
            }
            let name = ["reads", "writes", "atomics"][match verb {
                Verb::Read => 0,
                Verb::Write => 1,
                Verb::Atomic(_) => 2,
            }];
            world.counts.add(&format!("{} {name}", if is_intra_node { "intra-node" } else { "inter-node" }));
            world.moved = world.now;
            if is_intra_node {
                world.store(&operation, &world.fetch(&operation));
                return Post::Done;
            }
            let (fetch, store) = (world.later(), world.later());
            if world.sink_of(&operation).is_some() {
                let last = &mut world.machine(peer).last_payload[me as usize];
                *last = store.0.max(*last);
            }
            if world.completes_early(&operation) && world.random.chance(30) {
                let bytes = world.fetch(&operation);
                world.plan(store, Happening::Store(operation, bytes));
                return Post::Done;
            }
            world.plan((fetch.0.min(store.0), fetch.1), Happening::Fetch(operation, store));
            Post::Pending(id)
        })
    }
}

impl Transport for Sim {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn send(&mut self, to: Rank, header: Header, payload: Payload) -> Post {
        assert!(payload.len <= self.attributes.max_payload, "a payload is too long");
        let (is_intra_node, from, to) = (self.is_intra_node(to), self.actor.rank, self.machine(to));
        if self.actor.with(|world| world.machine(from).is_dead || world.machine(to).is_dead) {
            return Post::Done;
        }
        // A sender has no fence, so its look at the receiver's flag may pass its store of the packet.
        let passing = self.actor.with(|world| {
            let passes = is_intra_node && world.strikes(world.conditions.store_buffering, "loads that pass a store");
            passes.then(|| world.random.time(STORE_BUFFER))
        });
        let must_notify = || self.notifier(to).filter(|notifier| is_intra_node && notifier.presence.must_notify());
        let early = passing.map(|time| {
            let sleepers = must_notify();
            self.actor.pause(Doing::Working, time);
            sleepers
        });
        let sent = self.actor.with(|world| {
            let (most, machine) = (world.conditions.queue, world.machine(to));
            // A rank that has finalized leaves its last few packets to its progress thread, or to the kernel.
            let is_full = machine.unhandled[from as usize] >= most && !machine.is_finished;
            if world.strikes(if is_full { 100 } else { world.conditions.no_room }, "packets without room") {
                self.is_refused |= !(is_intra_node && is_full);
                return false;
            }
            let copy = Scratch::new(payload.len).expect("there is memory");
            payload.write(copy.region());
            world.machine(to).unhandled[from as usize] += 1;
            if !is_intra_node {
                world.counts.add("inter-node packets");
            }
            match header.kind() {
                kind::RTS => world.counts.add("rendezvous"),
                kind::RTR => world.counts.add("offers"),
                kind::DIRECT => world.counts.add("offers that were taken"),
                kind::REVOKE => world.counts.add("revocations"),
                _ => {}
            }
            let (packet, is_behind) =
                (Happening::Packet { from, to, header, payload: copy }, self.held.iter().any(|held| held.0 == to));
            if is_behind || !world.are_intra_node(from, to) && world.strikes(world.conditions.holding, "held packets") {
                self.held.push((to, packet));
            } else {
                world.transmit(from, to, packet);
            }
            true
        });
        if let Some(notifier) =
            early.unwrap_or_else(|| self.notifier(to).filter(|it| is_intra_node && it.presence.must_notify()))
        {
            notifier.notify_waiters(notifier.channel);
        }
        if sent {
            self.risk_preemption();
        }
        Post::done_if(sent)
    }

    fn open_sink(&mut self, from: Rank, number: u32, into: Region<'static>) -> Option<Key> {
        let key = self.register(into, Rights::Write(from))?;
        self.actor.with(|world| assert!(world.machine(self.actor.rank).sinks.insert(number, key.clone()).is_none()));
        Some(key)
    }

    fn close_sink(&mut self, number: u32) {
        if let Some(key) = self.actor.with(|world| world.machine(self.actor.rank).sinks.remove(&number)) {
            self.deregister(&key);
        }
    }

    fn send_payload(&mut self, peer: Rank, key: &Key, from: Region<'static>, id: WorkId) -> Post {
        self.post(Verb::Write, Remote { peer, key, offset: 0 }, from, id)
    }

    fn read(&mut self, from: Remote, into: Region<'static>, id: WorkId) -> Post {
        self.post(Verb::Read, from, into, id)
    }

    fn write(&mut self, to: Remote, from: Region<'static>, id: WorkId) -> Post {
        self.post(Verb::Write, to, from, id)
    }

    fn atomic(&mut self, at: Remote, atomic: Atomic, fetched: Region<'static>, id: WorkId) -> Post {
        self.post(Verb::Atomic(atomic), at, fetched, id)
    }

    fn register(&mut self, region: Region<'static>, rights: Rights) -> Option<Key> {
        let (is_able, rights) = match rights {
            Rights::Read(peer) => (self.attributes.reads, Rights::Read(self.machine(peer))),
            Rights::Write(peer) => (true, Rights::Write(self.machine(peer))),
            Rights::Window => (self.attributes.windows, rights),
        };
        self.actor.with(|world| {
            let is_refused = !is_able || world.strikes(world.conditions.refusal / 2, "refused registrations");
            (!is_refused).then(|| world.register(self.actor.rank, region, rights))
        })
    }

    fn deregister(&mut self, key: &Key) {
        self.actor.with(|world| world.deregister(self.actor.rank, key));
    }

    fn poll(&mut self) -> Option<Event> {
        assert!(self.in_hand.is_none(), "a packet has not been released");
        self.is_refused = false;
        let event = self.actor.with(|world| {
            self.held.drain(..).for_each(|(to, packet)| world.transmit(self.actor.rank, to, packet));
            let (choice, now, machine) = (world.random.below(1 << 20), world.now, world.machine(self.actor.rank));
            let senders = || (0..machine.inbox.len()).filter(|&from| !machine.inbox[from].is_empty());
            if !machine.placed.is_empty() && (senders().count() == 0 || choice >> 19 == 0) {
                let (from, sink, len) = machine.placed.swap_remove(choice % machine.placed.len());
                world.moved = now;
                return Some(Event::Packet(Packet::placed(self.ranks[from as usize], sink, len)));
            }
            let choice = choice.checked_rem(senders().count() + machine.completions.len())?;
            let event = match choice.checked_sub(machine.completions.len()).and_then(|at| senders().nth(at)) {
                None => Event::Completion(machine.completions.swap_remove(choice)),
                Some(from) => {
                    let (header, payload) = machine.inbox[from].pop_front()?;
                    machine.heard[from] += 1;
                    let (from, payload) = self.in_hand.insert((from as Rank, payload));
                    // SAFETY: the tests and the protocols are done with a packet when they release it, which frees it here.
                    let payload = unsafe { payload.region().detach() };
                    Event::Packet(Packet { from: self.ranks[*from as usize], header, payload })
                }
            };
            world.moved = now;
            Some(event)
        });
        if event.is_some() {
            self.steps += u32::from(matches!(event, Some(Event::Completion(_))));
            self.risk_preemption();
            return event;
        }
        self.empty_polls += 1;
        if self.empty_polls.is_multiple_of(POLLS_PER_PAUSE) {
            self.actor.pause(Doing::Polling, SHORTEST_PAUSE + self.actor.with(|world| (world.now - world.moved) / 2));
        }
        None
    }

    fn release(&mut self) {
        // The news of a payload holds nothing.
        let Some((from, _)) = self.in_hand.take() else { return };
        self.actor.with(|world| world.machine(self.actor.rank).unhandled[from as usize] -= 1);
        let presence = self.notifier(self.actor.rank).expect("it has started").presence;
        if presence.has_blocked_senders() {
            presence.take_blocked_senders(self.nodes.len()).for_each(|sender| self.notify(self.ranks[sender]));
        }
    }

    fn arm(&mut self) {
        self.actor.with(|world| world.machine(self.actor.rank).is_armed = true);
    }

    fn wake(&mut self, peer: Rank) {
        let peer = self.machine(peer);
        self.actor.count("wake-ups");
        if self.held.iter().any(|held| held.0 == peer) {
            self.held.push((peer, Happening::Wake(peer)));
        } else {
            self.actor.with(|world| world.transmit(self.actor.rank, peer, Happening::Wake(peer)));
        }
    }

    fn status(&self) -> Status {
        let busy = !self.held.is_empty();
        Status { busy, has_events: false, needs_polling: busy || self.is_refused, unsent: busy, steps: self.steps }
    }

    fn heard(&self, peer: Rank) -> u64 {
        self.actor.with(|world| world.machine(self.actor.rank).heard[self.machine(peer) as usize])
    }

    fn route(&self, _: Rank, _: bool) -> Result<Option<String>> {
        Ok(Some("sim".into()))
    }
}

impl Neighbours for Sim {
    fn is_waiting(&self, peer: Rank) -> bool {
        self.notifier(self.machine(peer)).is_some_and(|notifier| notifier.presence.is_waiting())
    }

    fn has_consumed(&self, peer: Rank) -> bool {
        self.actor.with(|world| world.machine(self.machine(peer)).unhandled[self.actor.rank as usize] == 0)
    }

    fn hand_off(&self, peer: Rank, is_urgent: bool) -> bool {
        let is_taken = self.notifier(self.machine(peer)).is_some_and(|notifier| notifier.presence.hand_off(is_urgent));
        if is_taken {
            self.actor.count("hand-offs");
        }
        is_taken
    }

    fn await_room(&self, peer: Rank) -> bool {
        self.actor.count("sleeps until there is room");
        let notifier = self.notifier(self.machine(peer));
        notifier.is_some_and(|notifier| notifier.presence.add_blocked_sender(self.actor.rank as usize))
    }

    fn notify(&self, peer: Rank) {
        if let Some(notifier) = self.notifier(self.machine(peer)) {
            notifier.notify();
        }
    }

    fn key_at(&self, address: u64) -> Key {
        Key::new(&[&[ADDRESS][..], &address.to_ne_bytes()].concat()).expect("it has bytes")
    }
}
