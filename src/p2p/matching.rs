//! The queues of posted receives and of unexpected messages. Nothing here communicates.
//!
//! Each keeps its newest entries in a FIFO queue, where in-order traffic finds its match at the front. A search that
//! goes deep, or a queue that grows long, moves them to a sorted index.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rustc_hash::FxHashMap;

/// As a source or a tag, it matches any.
pub const ANY: i32 = -1;
/// The entries that a search looks at before it indexes them, and the most that stay unindexed.
/// The first is above the batch of an alltoall, whose messages come in any order.
const SCAN: usize = 48;
const RECENT: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Envelope {
    pub context: u64,
    /// The sender's rank in the communicator.
    pub source: i32,
    pub tag: i32,
}

impl Envelope {
    /// Whether it is of the user's messages, and not of the library's own.
    pub fn is_users(self) -> bool {
        self.context & 3 == 0
    }

    #[inline(always)]
    pub fn accepts(self, message: Self) -> bool {
        self.context == message.context
            && (self.source == message.source || self.source == ANY)
            && (self.tag == message.tag || self.tag == ANY)
    }

    /// Which fields are wildcards, as a number below 4.
    fn shape(self) -> usize {
        usize::from(self.source == ANY) | usize::from(self.tag == ANY) << 1
    }

    fn in_shape(self, shape: usize) -> Self {
        let field = |value, bit: usize| if shape & bit == 0 { value } else { ANY };
        Self { context: self.context, source: field(self.source, 1), tag: field(self.tag, 2) }
    }

    fn all_serials(self) -> std::ops::RangeInclusive<(Self, u64)> {
        (self, 0)..=(self, u64::MAX)
    }
}

/// An entry that may be cancelled.
pub trait Named {
    /// What it is cancelled by. No two entries that are ever cancelled share one.
    fn name(&self) -> Option<u64>;
}

/// The place of the entry with this name, if it is near either end.
fn find_at_ends<T: Named>(recent: &VecDeque<(Envelope, T)>, name: u64) -> Option<usize> {
    let (front, back) = ((0..recent.len()).take(SCAN), (0..recent.len()).rev().take(SCAN));
    front.zip(back).flat_map(<[usize; 2]>::from).find(|&at| recent[at].1.name() == Some(name))
}

pub struct Posted<T> {
    /// The keys of `indexed` by name, once one of them has been cancelled.
    names: Option<FxHashMap<u64, (Envelope, u64)>>,
    /// The entries that are not indexed, all newer than those in `indexed`.
    recent: VecDeque<(Envelope, T)>,
    indexed: BTreeMap<(Envelope, u64), T>,
    /// How many of `indexed` have each shape.
    shapes: [usize; 4],
    /// How many of `indexed` are the program's.
    indexed_users: usize,
    serial: u64,
}

impl<T> Default for Posted<T> {
    fn default() -> Self {
        Self {
            names: None,
            recent: VecDeque::with_capacity(64),
            indexed: BTreeMap::new(),
            shapes: [0; 4],
            indexed_users: 0,
            serial: 0,
        }
    }
}

impl<T: Named> Posted<T> {
    #[inline(always)]
    pub fn push(&mut self, pattern: Envelope, receive: T) {
        self.recent.push_back((pattern, receive));
    }

    /// How many are not indexed.
    #[inline(always)]
    pub fn recent(&self) -> usize {
        self.recent.len()
    }

    pub fn len(&self) -> usize {
        self.recent.len() + self.indexed.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The receive that was posted last, unless that is indexed.
    pub fn newest(&self) -> Option<&T> {
        self.recent.back().map(|(_, receive)| receive)
    }

    /// Whether a push would allocate nothing.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.recent.len() != self.recent.capacity()
    }

    /// The oldest receive, if it accepts `message` and is not indexed.
    #[inline(always)]
    pub fn first_for(&self, message: Envelope) -> Option<&T> {
        self.recent.front().filter(|(pattern, _)| pattern.accepts(message) && self.indexed.is_empty()).map(|it| &it.1)
    }

    /// Removes what [`Self::first_for`] has found.
    #[inline(always)]
    pub fn take_first(&mut self) -> Option<T> {
        self.recent.pop_front().map(|(_, receive)| receive)
    }

    /// Removes the oldest receive that accepts `message`.
    pub fn take(&mut self, message: Envelope) -> Option<T> {
        if self.first_for(message).is_some() {
            return self.take_first();
        }
        let first = |shape| self.indexed.range(message.in_shape(shape).all_serials()).next().map(|(key, _)| *key);
        if let Some(key) = (0..4).filter(|&shape| self.shapes[shape] > 0).filter_map(first).min_by_key(|key| key.1) {
            return self.unindex(key);
        }
        if let Some(at) = self.recent.iter().take(SCAN).position(|(pattern, _)| pattern.accepts(message)) {
            return self.recent.remove(at).map(|(_, receive)| receive);
        }
        if self.recent.len() <= SCAN {
            return None;
        }
        self.index_recent();
        self.take(message)
    }

    /// Removes the oldest receive with exactly this `pattern` that `is_wanted`.
    pub fn take_where(&mut self, pattern: Envelope, is_wanted: impl Fn(&T) -> bool) -> Option<T> {
        if let Some((&key, _)) = self.indexed.range(pattern.all_serials()).find(|(_, receive)| is_wanted(receive)) {
            return self.unindex(key);
        }
        let at = self.recent.iter().position(|entry| entry.0 == pattern && is_wanted(&entry.1))?;
        self.recent.remove(at).map(|(_, receive)| receive)
    }

    fn index_recent(&mut self) {
        for (pattern, receive) in self.recent.drain(..) {
            self.serial += 1;
            self.shapes[pattern.shape()] += 1;
            self.indexed_users += usize::from(pattern.is_users());
            if let (Some(names), Some(name)) = (&mut self.names, receive.name()) {
                names.insert(name, (pattern, self.serial));
            }
            self.indexed.insert((pattern, self.serial), receive);
        }
    }

    fn unindex(&mut self, key: (Envelope, u64)) -> Option<T> {
        self.shapes[key.0.shape()] -= 1;
        self.indexed_users -= usize::from(key.0.is_users());
        let receive = self.indexed.remove(&key)?;
        if let (Some(names), Some(name)) = (&mut self.names, receive.name()) {
            names.remove(&name);
        }
        self.names.take_if(|_| self.indexed.is_empty());
        Some(receive)
    }

    /// The pattern of the receive with this name.
    pub fn pattern_of(&mut self, name: u64) -> Option<Envelope> {
        match find_at_ends(&self.recent, name) {
            Some(at) => Some(self.recent[at].0),
            None => Some(self.key_of(name)?.0),
        }
    }

    pub fn remove(&mut self, name: u64) -> Option<T> {
        if let Some(at) = find_at_ends(&self.recent, name) {
            return self.recent.remove(at).map(|(_, receive)| receive);
        }
        let key = self.key_of(name)?;
        self.unindex(key)
    }

    /// The place in the index of a receive that is at neither end of `recent`.
    fn key_of(&mut self, name: u64) -> Option<(Envelope, u64)> {
        if self.recent.len() > 2 * SCAN {
            self.index_recent();
        }
        if self.indexed.is_empty() {
            return None;
        }
        let all = || self.indexed.iter().filter_map(|(key, receive)| Some((receive.name()?, *key))).collect();
        self.names.get_or_insert_with(all).get(&name).copied()
    }

    /// Removes every receive that `is_wanted`, and returns it with its pattern. It looks at all of them.
    pub fn remove_where(&mut self, is_wanted: impl Fn(Envelope, &T) -> bool) -> Vec<(Envelope, T)> {
        let keys: Vec<_> =
            self.indexed.iter().filter(|(key, receive)| is_wanted(key.0, receive)).map(|(key, _)| *key).collect();
        let mut removed: Vec<_> = keys.into_iter().filter_map(|key| Some((key.0, self.unindex(key)?))).collect();
        for _ in 0..self.recent.len() {
            let entry = self.recent.pop_front().expect("counted");
            if is_wanted(entry.0, &entry.1) { removed.push(entry) } else { self.recent.push_back(entry) }
        }
        removed
    }

    /// How many receives of the program's there are. It looks at no more than a few.
    pub fn count_users(&mut self) -> usize {
        if self.recent.len() > SCAN {
            self.index_recent();
        }
        self.indexed_users + self.recent.iter().filter(|(pattern, _)| pattern.is_users()).count()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Envelope, &T)> {
        let indexed = self.indexed.iter().map(|(key, receive)| (key.0, receive));
        indexed.chain(self.recent.iter().map(|(pattern, receive)| (*pattern, receive)))
    }
}

pub struct Unexpected<T> {
    /// The keys of `older` by name, once one of them has been cancelled.
    names: Option<FxHashMap<u64, u64>>,
    /// The messages that are not indexed, all newer than those in `older`.
    recent: VecDeque<(Envelope, T)>,
    older: BTreeMap<u64, (Envelope, T)>,
    /// For each shape that has been searched for, `older` by envelope in that shape.
    indexes: [Option<BTreeSet<(Envelope, u64)>>; 4],
    /// How many of all the messages are the program's.
    users: usize,
    serial: u64,
}

impl<T> Default for Unexpected<T> {
    fn default() -> Self {
        Self {
            names: None,
            recent: VecDeque::with_capacity(64),
            older: BTreeMap::new(),
            indexes: Default::default(),
            users: 0,
            serial: 0,
        }
    }
}

#[derive(Clone, Copy)]
enum Place {
    Recent(usize),
    Older(u64),
}

impl<T: Named> Unexpected<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.older.is_empty()
    }

    pub fn push(&mut self, envelope: Envelope, message: T) {
        if self.recent.len() >= RECENT {
            self.index_recent();
        }
        self.users += usize::from(envelope.is_users());
        self.recent.push_back((envelope, message));
    }

    /// How many messages of the program's there are.
    pub fn count_users(&self) -> usize {
        self.users
    }

    fn index_recent(&mut self) {
        for (envelope, message) in self.recent.drain(..) {
            self.serial += 1;
            if let (Some(names), Some(name)) = (&mut self.names, message.name()) {
                names.insert(name, self.serial);
            }
            self.older.insert(self.serial, (envelope, message));
            for (shape, index) in self.indexes.iter_mut().enumerate() {
                index.as_mut().map(|index| index.insert((envelope.in_shape(shape), self.serial)));
            }
        }
    }

    fn find(&mut self, pattern: Envelope) -> Option<Place> {
        if let Some((&serial, (envelope, _))) = self.older.first_key_value() {
            if pattern.accepts(*envelope) {
                return Some(Place::Older(serial));
            }
            let shape = pattern.shape();
            let index = self.indexes[shape].get_or_insert_with(|| {
                self.older.iter().map(|(serial, (envelope, _))| (envelope.in_shape(shape), *serial)).collect()
            });
            if let Some(&(_, serial)) = index.range(pattern.all_serials()).next() {
                return Some(Place::Older(serial));
            }
        }
        match self.recent.iter().take(4 * SCAN).position(|(envelope, _)| pattern.accepts(*envelope)) {
            None if self.recent.len() > 4 * SCAN => {
                self.index_recent();
                self.find(pattern)
            }
            found => found.map(Place::Recent),
        }
    }

    /// The oldest message that `pattern` accepts.
    pub fn peek(&mut self, pattern: Envelope) -> Option<&(Envelope, T)> {
        match self.find(pattern)? {
            Place::Recent(at) => self.recent.get(at),
            Place::Older(serial) => self.older.get(&serial),
        }
    }

    pub fn take(&mut self, pattern: Envelope) -> Option<(Envelope, T)> {
        let place = self.find(pattern)?;
        self.take_at(place)
    }

    fn take_at(&mut self, place: Place) -> Option<(Envelope, T)> {
        let (envelope, message) = match place {
            Place::Recent(at) => self.recent.remove(at)?,
            Place::Older(serial) => {
                let (envelope, message) = self.older.remove(&serial)?;
                if let (Some(names), Some(name)) = (&mut self.names, message.name()) {
                    names.remove(&name);
                }
                self.names.take_if(|_| self.older.is_empty());
                for (shape, index) in self.indexes.iter_mut().enumerate() {
                    index.as_mut().map(|index| index.remove(&(envelope.in_shape(shape), serial)));
                    index.take_if(|index| index.is_empty());
                }
                (envelope, message)
            }
        };
        self.users -= usize::from(envelope.is_users());
        Some((envelope, message))
    }

    pub fn remove(&mut self, name: u64) -> Option<(Envelope, T)> {
        if let Some(at) = find_at_ends(&self.recent, name) {
            return self.take_at(Place::Recent(at));
        }
        if self.recent.len() > 2 * SCAN {
            self.index_recent();
        }
        if self.older.is_empty() {
            return None;
        }
        let all = || self.older.iter().filter_map(|(serial, (_, message))| Some((message.name()?, *serial))).collect();
        let serial = *self.names.get_or_insert_with(all).get(&name)?;
        self.take_at(Place::Older(serial))
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Envelope, T)> {
        self.older.values().chain(&self.recent)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn envelopes(lowest: i32) -> impl Strategy<Value = Vec<Envelope>> {
        let envelope =
            (0..2u64, lowest..5, lowest..12).prop_map(|(context, source, tag)| Envelope { context, source, tag });
        prop::collection::vec(envelope, 0..300)
    }

    thread_local!(static NAMED: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });

    impl Named for i32 {
        fn name(&self) -> Option<u64> {
            NAMED.set(NAMED.get() + 1);
            Some(*self as u64)
        }
    }

    #[test]
    fn cancelling_looks_at_few_entries_for_each() {
        const COUNT: i32 = 20_000;
        let (mut posted, mut unexpected) = (Posted::default(), Unexpected::default());
        for number in 0..COUNT {
            posted.push(Envelope { context: 0, source: 0, tag: number % 3 }, number);
            unexpected.push(Envelope { context: 0, source: 0, tag: number % 3 }, number);
        }
        for number in (0..COUNT).map(|step| step * 7919 % COUNT) {
            assert_eq!(posted.remove(number as u64), Some(number));
            assert_eq!(unexpected.remove(number as u64).map(|entry| entry.1), Some(number));
        }
        assert!(NAMED.get() < 10 * COUNT as usize, "{} looks", NAMED.get());
    }

    fn take_first<T>(list: &mut Vec<T>, is_it: impl Fn(&T) -> bool) -> Option<T> {
        list.iter().position(is_it).map(|at| list.remove(at))
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(60))]
        #[test]
        fn both_queues_act_like_lists(rounds in prop::collection::vec((envelopes(0), envelopes(ANY), 0..3000), 1..6)) {
            let (mut posted, mut unexpected) = (Posted::default(), Unexpected::default());
            let (mut receives, mut messages, mut numbers) = (Vec::<(Envelope, i32)>::new(), Vec::new(), 0..);
            for (sent, patterns, cancelled) in rounds {
                for (message, number) in sent.into_iter().zip(&mut numbers) {
                    let expected = take_first(&mut receives, |(pattern, _)| pattern.accepts(message));
                    prop_assert_eq!(posted.take(message), expected.map(|receive| receive.1));
                    unexpected.push(message, number);
                    messages.push((message, number));
                }
                for (pattern, number) in patterns.into_iter().zip(&mut numbers) {
                    let expected = take_first(&mut messages, |(message, _)| pattern.accepts(*message));
                    prop_assert_eq!(unexpected.peek(pattern).copied(), expected);
                    prop_assert_eq!(unexpected.take(pattern), expected);
                    posted.push(pattern, number);
                    receives.push((pattern, number));
                }
                let is_it = |number: &i32| *number == cancelled;
                prop_assert_eq!(posted.remove(cancelled as u64), take_first(&mut receives, |entry| is_it(&entry.1)).map(|entry| entry.1));
                prop_assert_eq!(unexpected.remove(cancelled as u64), take_first(&mut messages, |entry| is_it(&entry.1)));
            }
        }
    }
}
