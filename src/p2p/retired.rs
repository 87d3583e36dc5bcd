//! The contexts of freed communicators, in which no message will ever be received.

use std::collections::BTreeMap;

/// Beyond this many ranges, some are forgotten, and messages that still come for them are kept.
const MOST: usize = 2048;

/// Ranges of numbers, by their starts. No two touch.
#[derive(Default)]
pub struct Retired(BTreeMap<u64, u64>);

/// The contexts that one rank has minted one after the other get consecutive numbers.
fn number(context: u64) -> u64 {
    context >> 28 | (context & ((1 << 28) - 1)) << 36
}

impl Retired {
    pub fn insert(&mut self, context: u64) {
        let (new, ranges) = (number(context), &mut self.0);
        if ranges.len() == MOST {
            ranges.pop_first();
        }
        let end = ranges.remove(&(new + 1)).unwrap_or(new + 1);
        let before = ranges.range(..new).next_back().filter(|(_, end)| **end == new);
        ranges.insert(before.map_or(new, |(start, _)| *start), end);
    }

    #[inline]
    pub fn contains(&self, context: u64) -> bool {
        self.0.range(..=number(context)).next_back().is_some_and(|(_, end)| number(context) < *end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Comm;

    #[test]
    fn consecutive_contexts_take_one_range() {
        let mut retired = Retired::default();
        [5, 3, 4, 6].into_iter().for_each(|serial| retired.insert(Comm::context_of(9, serial)));
        let held = (2..8).map(|serial| retired.contains(Comm::context_of(9, serial)));
        assert_eq!((held.collect(), retired.0.len()), (vec![false, true, true, true, true, false], 1));
        assert!(!retired.contains(Comm::context_of(8, 4)) && !retired.contains(Comm::context_of(9, 4) + 1));
    }
}
