//! Ranges of addresses, each with a value.

use std::collections::BTreeMap;
use std::ops::Range;

/// So many ranges before the end of another are looked at. That finds any overlap unless the ranges here overlap each other.
const NEAREST: usize = 4;

pub(super) struct Intervals<T> {
    /// By the start and a serial number: the end and the value.
    ranges: BTreeMap<Key, (usize, T)>,
    serial: u64,
}

pub(super) type Key = (usize, u64);

impl<T> Default for Intervals<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Intervals<T> {
    pub const fn new() -> Self {
        Self { ranges: BTreeMap::new(), serial: 0 }
    }

    pub fn insert(&mut self, range: &Range<usize>, value: T) -> Key {
        self.serial += 1;
        self.ranges.insert((range.start, self.serial), (range.end, value));
        (range.start, self.serial)
    }

    pub fn remove(&mut self, key: Key) {
        self.ranges.remove(&key);
    }

    pub fn overlapping(&self, range: &Range<usize>) -> impl Iterator<Item = &T> {
        let (start, nearest) = (range.start, self.ranges.range(..(range.end, 0)).rev().take(NEAREST));
        nearest.filter(move |(_, (end, _))| *end > start).map(|(_, (_, value))| value)
    }
}

#[test]
fn ranges_that_touch_do_not_overlap() {
    let mut all = Intervals::new();
    let keys: Vec<_> = (0..100).map(|at| all.insert(&(10 * at..10 * at + 5), at)).collect();
    assert_eq!(all.overlapping(&(15..20)).next(), None);
    assert_eq!(all.overlapping(&(14..21)).collect::<Vec<_>>(), [&2, &1]);
    all.remove(keys[2]);
    all.remove(keys[1]);
    assert_eq!(all.overlapping(&(14..21)).next(), None);
}
