//! The simulated machines: their clock, their queues, and what is on its way between them.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::conditions::{Conditions, Random};
use crate::bootstrap::Rank;
use crate::os::{Region, Scratch};
use crate::transport::interface::{Atomic, Key, Remote, Rights, WorkId};
use crate::transport::packet::Header;
use crate::transport::shm::Presence;

/// A key's first byte. An address, or the number of a registration and some padding, follow it.
pub const ADDRESS: u8 = 0;
const REGISTERED: u8 = 1;

/// What has happened in a run, so that tests can tell that they reach what they are meant to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts(pub BTreeMap<String, u64>);

impl Counts {
    pub fn add(&mut self, what: &str) {
        match self.0.get_mut(what) {
            Some(count) => *count += 1,
            None => drop(self.0.insert(what.into(), 1)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doing {
    /// It goes on at its time, and no sooner.
    Working,
    /// It goes on as soon as something arrives.
    Polling,
    /// It goes on as soon as its helper is woken.
    Away,
    Finished,
}

pub struct Machine {
    pub doing: Doing,
    pub due: Duration,
    pub presence: Option<&'static Presence>,
    /// By sender: the packets that have arrived, how many have been sent and not released, when the last one arrives,
    /// and how many have been polled.
    pub inbox: Vec<VecDeque<(Header, Scratch)>>,
    pub unhandled: Vec<usize>,
    pub last_arrival: Vec<Duration>,
    pub heard: Vec<u64>,
    pub completions: Vec<WorkId>,
    pub is_woken: bool,
    registered: BTreeMap<u32, (Region<'static>, Rights)>,
}

#[derive(Clone, Copy)]
pub enum Verb {
    Read,
    Write,
    Atomic(Atomic),
}

/// A read, a write or an atomic. Its source is fetched at one moment, and its destination stored at a later one.
pub struct Operation {
    pub verb: Verb,
    pub origin: Rank,
    pub id: WorkId,
    pub local: Region<'static>,
    pub remote: (Rank, Key, usize),
}

pub enum Happening {
    Packet {
        from: Rank,
        to: Rank,
        header: Header,
        payload: Scratch,
    },
    /// With when to store, and the place in line that is kept for that.
    Fetch(Operation, (Duration, u64)),
    Store(Operation, Vec<u8>),
    Completion(Rank, WorkId),
    Wake(Rank),
}

pub struct World {
    pub conditions: Conditions,
    pub random: Random,
    pub now: Duration,
    /// When anything last moved.
    pub moved: Duration,
    pub machines: Vec<Machine>,
    pub counts: Counts,
    /// By time, and then by the order in which they were planned.
    future: BTreeMap<(Duration, u64), Happening>,
    serial: u64,
    /// The word of the atomic that is under way, and what it will hold.
    write_back: std::cell::Cell<Option<(Region<'static>, u64)>>,
}

// SAFETY: its regions lie in this process, and only the thread whose turn it is touches them.
unsafe impl Send for World {}

impl World {
    pub fn new(conditions: Conditions, mut random: Random) -> Self {
        let (ranks, now) = (conditions.nodes.len(), Duration::from_secs(1));
        let machine = |_| Machine {
            doing: Doing::Working,
            due: now + random.time(conditions.preemption.1),
            presence: None,
            inbox: (0..ranks).map(|_| VecDeque::new()).collect(),
            unhandled: vec![0; ranks],
            last_arrival: vec![now; ranks],
            heard: vec![0; ranks],
            completions: Vec::new(),
            is_woken: false,
            registered: BTreeMap::new(),
        };
        let machines = (0..ranks).map(machine).collect();
        Self {
            conditions,
            random,
            now,
            moved: now,
            machines,
            counts: Counts::default(),
            future: BTreeMap::new(),
            serial: 0,
            write_back: None.into(),
        }
    }

    pub fn machine(&mut self, rank: Rank) -> &mut Machine {
        &mut self.machines[rank as usize]
    }

    pub fn are_near(&self, one: Rank, other: Rank) -> bool {
        self.conditions.nodes[one as usize] == self.conditions.nodes[other as usize]
    }

    /// Draws against `chance`, and counts a hit as `what`.
    pub fn strikes(&mut self, chance: usize, what: &str) -> bool {
        self.random.chance(chance).then(|| self.counts.add(what)).is_some()
    }

    /// A place in line, some way from now.
    pub fn later(&mut self) -> (Duration, u64) {
        self.serial += 1;
        (self.now + self.random.time(self.conditions.delay), self.serial)
    }

    /// The same, behind all that `from` has put in line for `to`.
    pub fn in_order(&mut self, from: Rank, to: Rank) -> (Duration, u64) {
        let (time, serial) = self.later();
        let last = &mut self.machine(to).last_arrival[from as usize];
        *last = time.max(*last);
        (*last, serial)
    }

    pub fn plan(&mut self, when: (Duration, u64), happening: Happening) {
        self.future.insert(when, happening);
    }

    /// Within a node it happens at once.
    pub fn transmit(&mut self, from: Rank, to: Rank, happening: Happening) {
        self.moved = self.now;
        if self.are_near(from, to) {
            return self.happen(happening);
        }
        let when = self.in_order(from, to);
        self.plan(when, happening);
    }

    /// Lets time pass until a rank is due, and returns that. `None` once all have finished.
    pub fn advance(&mut self) -> Option<usize> {
        loop {
            let start = self.random.below(self.machines.len());
            let ranks = (start..self.machines.len()).chain(0..start);
            let unfinished = ranks.filter(|&rank| self.machines[rank].doing != Doing::Finished);
            let rank = unfinished.min_by_key(|&rank| self.machines[rank].due)?;
            let due = self.machines[rank].due;
            let Some(entry) = self.future.first_entry().filter(|entry| entry.key().0 <= due) else {
                self.now = self.now.max(due);
                return Some(rank);
            };
            let ((time, _), happening) = entry.remove_entry();
            (self.now, self.moved) = (time, time);
            self.happen(happening);
        }
    }

    fn rouse(&mut self, rank: Rank, doing: Doing) -> &mut Machine {
        let (now, machine) = (self.now, self.machine(rank));
        if machine.doing == doing {
            machine.due = now;
        }
        machine
    }

    /// Whether its completion may come before its bytes have landed.
    pub fn completes_early(&self, Operation { verb, remote: (peer, key, _), .. }: &Operation) -> bool {
        let registered = self.number_of(key).and_then(|number| self.machines[*peer as usize].registered.get(&number));
        matches!((verb, registered), (Verb::Write, Some((_, Rights::Write(_))))) && self.conditions.orders_writes
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Packet { from, to, header, payload } => {
                self.rouse(to, Doing::Polling).inbox[from as usize].push_back((header, payload));
            }
            Happening::Fetch(operation, when) => {
                let bytes = self.fetch(&operation);
                if self.completes_early(&operation) {
                    self.happen(Happening::Completion(operation.origin, operation.id));
                }
                self.plan(when, Happening::Store(operation, bytes));
            }
            Happening::Store(operation, bytes) => {
                self.store(&operation, &bytes);
                if !self.completes_early(&operation) {
                    let when = self.later();
                    self.plan(when, Happening::Completion(operation.origin, operation.id));
                }
            }
            Happening::Completion(rank, id) => self.rouse(rank, Doing::Polling).completions.push(id),
            Happening::Wake(rank) => self.rouse(rank, Doing::Away).is_woken = true,
        }
    }

    pub fn fetch(&self, operation: &Operation) -> Vec<u8> {
        let remote = || self.memory(operation).expect("an access to memory that is not registered for it");
        match operation.verb {
            Verb::Write => operation.local.to_vec(),
            Verb::Read => remote().to_vec(),
            Verb::Atomic(atomic) => {
                self.finish_atomic();
                let old = remote().to_words()[0];
                let new = match atomic {
                    Atomic::Add(value) => old.wrapping_add(value),
                    Atomic::CompareSwap { compare, new } if compare == old => new,
                    Atomic::CompareSwap { .. } => old,
                };
                self.write_back.set(Some((remote(), new)));
                old.to_ne_bytes().into()
            }
        }
    }

    /// As in a NIC, an atomic writes its whole word some time after reading it. Only other atomics wait for that.
    fn finish_atomic(&self) {
        if let Some((word, value)) = self.write_back.take() {
            word.write(&value.to_ne_bytes());
        }
    }

    pub fn store(&self, operation: &Operation, bytes: &[u8]) {
        if matches!(operation.verb, Verb::Atomic(_)) {
            self.finish_atomic();
        }
        match operation.verb {
            Verb::Write => {
                self.memory(operation).expect("a write to memory that is not registered for it").write(bytes)
            }
            _ => operation.local.write(bytes),
        }
    }

    /// The remote side of an operation, if its key allows it.
    pub fn memory(
        &self,
        &Operation { verb, origin, local, remote: (peer, ref key, offset), .. }: &Operation,
    ) -> Option<Region<'static>> {
        if let [ADDRESS, address @ ..] = key.bytes() {
            let address = usize::from_ne_bytes(address.try_into().ok()?) + offset;
            // SAFETY: the origin has this address from the memory's owner, which is a thread of this process.
            let region = || unsafe { Region::new(std::ptr::with_exposed_provenance_mut(address), local.len()) };
            return (origin != peer && self.are_near(origin, peer)).then(region);
        }
        let &(region, rights) = self.machines[peer as usize].registered.get(&self.number_of(key)?)?;
        let allowed = match verb {
            Verb::Read => Rights::Read(origin),
            Verb::Write => Rights::Write(origin),
            Verb::Atomic(_) => Rights::Window,
        };
        region.get(offset, local.len()).filter(|_| rights == allowed || rights == Rights::Window)
    }

    /// No two keys of a run are alike.
    pub fn register(&mut self, rank: Rank, region: Region<'static>, rights: Rights) -> Key {
        self.serial += 1;
        let number = self.serial as u32;
        self.machine(rank).registered.insert(number, (region, rights));
        self.key_of(number)
    }

    pub fn deregister(&mut self, rank: Rank, key: &Key) {
        let number = self.number_of(key);
        number.and_then(|number| self.machine(rank).registered.remove(&number)).expect("a key is given back once");
    }

    pub fn registrations(&self) -> usize {
        self.machines.iter().map(|machine| machine.registered.len()).sum()
    }

    fn key_of(&self, number: u32) -> Key {
        let bytes = [REGISTERED].into_iter().chain(number.to_le_bytes()).chain(1..).take(self.conditions.key_len);
        Key::new(&bytes.collect::<Vec<_>>()).expect("it has bytes")
    }

    /// `None` unless every byte of the key is right.
    pub fn number_of(&self, key: &Key) -> Option<u32> {
        Some(u32::from_le_bytes(*key.bytes()[1..].first_chunk()?)).filter(|&number| self.key_of(number) == *key)
    }
}

impl Operation {
    pub fn new(verb: Verb, origin: Rank, remote: Remote, local: Region<'static>, id: WorkId) -> Self {
        Self { verb, origin, id, local, remote: (remote.peer, remote.key.clone(), remote.offset) }
    }
}
