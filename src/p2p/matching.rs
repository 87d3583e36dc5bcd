//! The queues of posted receives and of unexpected messages. Nothing here communicates.
//!
//! Each keeps its newest entries in a plain queue, where in-order traffic finds its match at the front. A search that
//! goes deep, or a queue that grows long, moves them to a sorted index.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// As a source or a tag, it matches any.
pub const ANY: i32 = -1;
/// The entries that a search looks at before it indexes them, and the most that stay unindexed.
/// The first is above the batch of an alltoall, whose messages come in any order.
const SCAN: usize = 48;
const RECENT: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Envelope {
    pub context: u64,
    /// The sender's rank in the communicator.
    pub source: i32,
    pub tag: i32,
}

impl Envelope {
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

pub struct Posted<T> {
    /// All are newer than those in `indexed`.
    recent: VecDeque<(Envelope, T)>,
    indexed: BTreeMap<(Envelope, u64), T>,
    /// How many of `indexed` have each shape.
    shapes: [usize; 4],
    serial: u64,
}

impl<T> Default for Posted<T> {
    fn default() -> Self {
        Self { recent: VecDeque::with_capacity(64), indexed: BTreeMap::new(), shapes: [0; 4], serial: 0 }
    }
}

impl<T> Posted<T> {
    #[inline(always)]
    pub fn push(&mut self, pattern: Envelope, receive: T) {
        self.recent.push_back((pattern, receive));
    }

    /// How many are not indexed.
    #[inline(always)]
    pub fn recent(&self) -> usize {
        self.recent.len()
    }

    /// Whether a push would allocate nothing.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.recent.len() < self.recent.capacity()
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
        for (pattern, receive) in self.recent.drain(..) {
            self.serial += 1;
            self.shapes[pattern.shape()] += 1;
            self.indexed.insert((pattern, self.serial), receive);
        }
        self.take(message)
    }

    fn unindex(&mut self, key: (Envelope, u64)) -> Option<T> {
        self.shapes[key.0.shape()] -= 1;
        self.indexed.remove(&key)
    }

    pub fn remove(&mut self, is_it: impl Fn(&T) -> bool) -> Option<T> {
        if let Some(at) = self.recent.iter().position(|(_, receive)| is_it(receive)) {
            return self.recent.remove(at).map(|(_, receive)| receive);
        }
        self.unindex(*self.indexed.iter().find(|(_, receive)| is_it(receive))?.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Envelope, &T)> {
        let indexed = self.indexed.iter().map(|(key, receive)| (key.0, receive));
        indexed.chain(self.recent.iter().map(|(pattern, receive)| (*pattern, receive)))
    }
}

pub struct Unexpected<T> {
    /// All are newer than those in `older`.
    recent: VecDeque<(Envelope, T)>,
    older: BTreeMap<u64, (Envelope, T)>,
    /// For each shape that has been searched for, `older` by envelope in that shape.
    indexes: [Option<BTreeSet<(Envelope, u64)>>; 4],
    serial: u64,
}

impl<T> Default for Unexpected<T> {
    fn default() -> Self {
        Self { recent: VecDeque::with_capacity(64), older: BTreeMap::new(), indexes: Default::default(), serial: 0 }
    }
}

#[derive(Clone, Copy)]
enum Place {
    Recent(usize),
    Older(u64),
}

impl<T> Unexpected<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.older.is_empty()
    }

    pub fn push(&mut self, envelope: Envelope, message: T) {
        if self.recent.len() >= RECENT {
            self.index_recent();
        }
        self.recent.push_back((envelope, message));
    }

    fn index_recent(&mut self) {
        for (envelope, message) in self.recent.drain(..) {
            self.serial += 1;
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
            let (shape, mut built) = (pattern.shape(), BTreeSet::new());
            let index = self.indexes[shape].get_or_insert_with(|| {
                built.extend(self.older.iter().map(|(serial, (envelope, _))| (envelope.in_shape(shape), *serial)));
                built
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
        match place {
            Place::Recent(at) => self.recent.remove(at),
            Place::Older(serial) => {
                let (envelope, message) = self.older.remove(&serial)?;
                for (shape, index) in self.indexes.iter_mut().enumerate() {
                    index.as_mut().map(|index| index.remove(&(envelope.in_shape(shape), serial)));
                    index.take_if(|index| index.is_empty());
                }
                Some((envelope, message))
            }
        }
    }

    pub fn remove(&mut self, is_it: impl Fn(&T) -> bool) -> Option<(Envelope, T)> {
        let older = || self.older.iter().find(|(_, entry)| is_it(&entry.1)).map(|(serial, _)| Place::Older(*serial));
        self.take_at(self.recent.iter().position(|entry| is_it(&entry.1)).map(Place::Recent).or_else(older)?)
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
                prop_assert_eq!(posted.remove(is_it), take_first(&mut receives, |entry| is_it(&entry.1)).map(|entry| entry.1));
                prop_assert_eq!(unexpected.remove(is_it), take_first(&mut messages, |entry| is_it(&entry.1)));
            }
        }
    }
}
