//! The simulated machines: their clock, their queues, and what is on its way between them.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::conditions::{Conditions, Random};
use crate::bootstrap::Rank;
use crate::os::{Channels, EventCount, Region, Scratch};
use crate::transport::interface::{Atomic, Key, Remote, Rights, WorkId};
use crate::transport::packet::Header;
use crate::transport::shm::Notifier;

/// A key's first byte. An address, or the number of a registration and some padding, follow it.
pub const ADDRESS: u8 = 0;
const REGISTERED: u8 = 1;

/// What a run counts when nothing but the watchdog can wake a thread, and how long a silence that takes.
pub const STANDSTILL: &str = "all threads sleep, and nothing is on its way";
const LONGEST_SILENCE: Duration = Duration::from_millis(200);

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
    /// It goes on as soon as the futex at this address is woken on one of these channels.
    Sleeping(usize, Channels),
    Finished,
}

pub struct Thread {
    pub rank: Rank,
    pub doing: Doing,
    pub due: Duration,
    /// Whether its last sleep has been ended by a wake-up.
    pub is_woken: bool,
    /// Whether the run may end while it sleeps, as a progress thread does.
    pub is_daemon: bool,
}

pub struct Machine {
    pub notifier: Option<Notifier>,
    /// Whether the next event of the network wakes the rank's waiters, as a descriptor that became readable would.
    pub is_armed: bool,
    /// The place in line of the progress thread's timer.
    pub timer: Option<(Duration, u64)>,
    /// Whether its program has ended.
    pub is_finished: bool,
    pub is_dead: bool,
    /// By sender: the packets that have arrived, how many have been sent and not released, when the last one arrives,
    /// and how many have been polled.
    pub inbox: Vec<VecDeque<(Header, Scratch)>>,
    pub unhandled: Vec<usize>,
    pub last_arrival: Vec<Duration>,
    pub heard: Vec<u64>,
    /// When the last payload from each rank is stored.
    pub last_payload: Vec<Duration>,
    pub completions: Vec<WorkId>,
    /// The key of each open sink, and the sender, sink and length of each payload that has been stored and not polled.
    pub sinks: BTreeMap<u32, Key>,
    pub placed: Vec<(Rank, u32, usize)>,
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
    /// A request for the progress thread that has come over the network.
    Wake(Rank),
    Timer(Rank),
}

pub struct World {
    pub conditions: Conditions,
    pub random: Random,
    pub now: Duration,
    /// When anything last moved.
    pub moved: Duration,
    pub machines: Vec<Machine>,
    /// The first is each rank's main thread.
    pub threads: Vec<Thread>,
    pub counts: Counts,
    /// By time, and then by the order in which they were planned.
    future: BTreeMap<(Duration, u64), Happening>,
    serial: u64,
    /// The word of the atomic that is under way, and what it will hold.
    write_back: std::cell::Cell<Option<(Region<'static>, u64)>>,
}

// SAFETY: its regions lie in this process, and only the thread whose turn it is touches them.
unsafe impl Send for World {}

impl Thread {
    pub fn new(rank: Rank, due: Duration, is_daemon: bool) -> Self {
        Self { rank, doing: Doing::Working, due, is_woken: false, is_daemon }
    }
}

impl World {
    pub fn new(conditions: Conditions, mut random: Random) -> Self {
        let (ranks, now) = (conditions.nodes.len(), Duration::from_secs(1));
        let machine = |_| Machine {
            notifier: None,
            is_armed: false,
            timer: None,
            is_finished: false,
            is_dead: false,
            inbox: (0..ranks).map(|_| VecDeque::new()).collect(),
            unhandled: vec![0; ranks],
            last_arrival: vec![now; ranks],
            heard: vec![0; ranks],
            last_payload: vec![now; ranks],
            completions: Vec::new(),
            sinks: BTreeMap::new(),
            placed: Vec::new(),
            registered: BTreeMap::new(),
        };
        let machines = (0..ranks).map(machine).collect();
        let thread = |rank| Thread::new(rank, now + random.time(conditions.preemption.1), false);
        let threads = (0..ranks as Rank).map(thread).collect();
        Self {
            conditions,
            random,
            now,
            moved: now,
            machines,
            threads,
            counts: Counts::default(),
            future: BTreeMap::new(),
            serial: 0,
            write_back: None.into(),
        }
    }

    pub fn machine(&mut self, rank: Rank) -> &mut Machine {
        &mut self.machines[rank as usize]
    }

    pub fn are_intra_node(&self, one: Rank, other: Rank) -> bool {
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

    /// The time and serial number of an event that comes behind all that `from` has put in line for `to`.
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
        if self.are_intra_node(from, to) {
            return self.happen(happening);
        }
        let mut when = self.in_order(from, to);
        if let Happening::Wake(_) = happening {
            when.0 = when.0.max(self.machine(to).last_payload[from as usize]);
        }
        self.plan(when, happening);
    }

    /// Lets time pass until a thread is due, and returns that. `None` once all have finished but for daemons that sleep.
    pub fn advance(&mut self) -> Option<usize> {
        let is_over =
            |it: &Thread| it.doing == Doing::Finished || it.is_daemon && matches!(it.doing, Doing::Sleeping(..));
        if self.threads.iter().all(is_over) {
            return None;
        }
        loop {
            let start = self.random.below(self.threads.len());
            let threads = (start..self.threads.len()).chain(0..start);
            let unfinished = threads.filter(|&thread| self.threads[thread].doing != Doing::Finished);
            let thread = unfinished.min_by_key(|&thread| self.threads[thread].due)?;
            let due = self.threads[thread].due;
            let Some(entry) = self.future.first_entry().filter(|entry| entry.key().0 <= due) else {
                self.note_standstill(due);
                self.now = self.now.max(due);
                return Some(thread);
            };
            let ((time, _), happening) = entry.remove_entry();
            self.now = time;
            if !matches!(happening, Happening::Timer(_)) {
                self.moved = time;
            }
            self.happen(happening);
        }
    }

    /// Counts it if all threads sleep until `due`, with nothing on its way, for longer than any retry. Only the watchdog
    /// can end that, so it is a deadlock or a wake-up has been lost.
    fn note_standstill(&mut self, due: Duration) {
        let is_idle = |thread: &Thread| matches!(thread.doing, Doing::Sleeping(..) | Doing::Finished);
        if due.saturating_sub(self.moved) > LONGEST_SILENCE && self.threads.iter().all(is_idle) {
            self.counts.add(STANDSTILL);
        }
    }

    /// Ends the sleeps on the futex at `address` that have one of these `channels`.
    pub fn wake_futex(&mut self, address: usize, channels: Channels) {
        if self.strikes(self.conditions.lost_wakeups, "wake-ups that were dropped") {
            return;
        }
        for thread in &mut self.threads {
            if matches!(thread.doing, Doing::Sleeping(at, its) if at == address && its & channels != 0)
                && !thread.is_woken
            {
                thread.is_woken = true;
                thread.due = thread.due.min(self.now + self.random.time(self.conditions.wake_time));
            }
        }
    }

    /// What the kernel does when a descriptor becomes readable on which the sleepers of `count` may be.
    fn announce(&mut self, count: &EventCount) {
        let address = count.advance();
        self.wake_futex(address, Channels::MAX);
    }

    pub fn set_timer(&mut self, rank: Rank, delay: Duration) {
        if let Some(place) = self.machine(rank).timer.take() {
            self.future.remove(&place);
        }
        if !delay.is_zero() {
            self.serial += 1;
            let place = (self.now + delay, self.serial);
            self.machine(rank).timer = Some(place);
            self.plan(place, Happening::Timer(rank));
        }
    }

    /// Something has come for `rank`. Within a node its sender notifies, and a network announces it if it is armed.
    fn arrive(&mut self, rank: Rank, is_from_network: bool) -> &mut Machine {
        let now = self.now;
        for thread in self.threads.iter_mut().filter(|thread| thread.rank == rank && thread.doing == Doing::Polling) {
            thread.due = now;
        }
        if is_from_network
            && std::mem::take(&mut self.machine(rank).is_armed)
            && let Some(notifier) = self.machine(rank).notifier.clone()
        {
            self.announce(&notifier.counts.waiters);
        }
        self.machine(rank)
    }

    /// Whether it is a payload whose completion may come before its bytes are in the sink.
    pub fn completes_early(&self, operation: &Operation) -> bool {
        self.sink_of(operation).is_some() && self.conditions.completes_early
    }

    /// The number of the sink that it writes to.
    pub fn sink_of(&self, Operation { remote: (peer, key, _), .. }: &Operation) -> Option<u32> {
        self.machines[*peer as usize].sinks.iter().find(|(_, its)| *its == key).map(|(number, _)| *number)
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Packet { from, to, header, payload } => {
                self.arrive(to, !self.are_intra_node(from, to)).inbox[from as usize].push_back((header, payload));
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
                if let Some(sink) = self.sink_of(&operation) {
                    let (peer, key, _) = &operation.remote;
                    self.deregister(*peer, key);
                    let machine = self.arrive(*peer, true);
                    machine.sinks.remove(&sink);
                    machine.placed.push((operation.origin, sink, bytes.len()));
                }
            }
            Happening::Completion(rank, id) => self.arrive(rank, true).completions.push(id),
            Happening::Wake(rank) | Happening::Timer(rank) => {
                let Some(notifier) = self.machine(rank).notifier.clone() else {
                    // Real ranks start with a barrier, and these do not.
                    self.serial += 1;
                    return self.plan((self.now + Duration::from_micros(10), self.serial), happening);
                };
                if matches!(happening, Happening::Timer(_)) || notifier.presence.request_progress() {
                    self.announce(&notifier.counts.progress_thread);
                }
            }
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
            return (origin != peer && self.are_intra_node(origin, peer)).then(region);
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
