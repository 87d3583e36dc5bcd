//! The pieces that ranks have in an aggregator's window: as lists to send, and as a bitmap of the bytes that they cover.

use std::ops::Range;

/// Ascending pieces. Each entry has a gap, a length and how often the two repeat, so a regular view takes a few bytes.
#[derive(Default)]
pub struct List {
    bytes: Vec<u8>,
    /// The entry that may yet grow, and where its last piece ends.
    open: [u64; 3],
    end: u64,
}

impl List {
    pub fn push(&mut self, offset: u64, len: usize) {
        let (gap, len) = (offset - self.end, len as u64);
        if self.open[..2] != [gap, len] {
            self.close();
            self.open = [gap, len, 0];
        }
        self.open[2] += 1;
        self.end = offset + len;
    }

    fn close(&mut self) {
        if self.open[2] > 0 {
            for number in self.open {
                leb128::write::unsigned(&mut self.bytes, number).expect("a vector takes all");
            }
        }
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        self.close();
        self.bytes
    }

    /// Visits the offset and length of each piece that `bytes` list, as far as it lies before `limit`.
    pub fn visit(mut bytes: &[u8], limit: u64, mut visit: impl FnMut(u64, usize)) {
        let (mut next, mut offset) = (|| leb128::read::unsigned(&mut bytes).ok(), 0);
        while let (Some(gap), Some(len), Some(count)) = (next(), next(), next()) {
            for _ in 0..count {
                offset += gap;
                if offset >= limit {
                    return;
                }
                visit(offset, len.min(limit - offset) as usize);
                offset += len;
            }
        }
    }
}

/// A bit for each byte of a window.
pub struct Coverage(Vec<u64>);

impl Coverage {
    pub fn new(len: usize) -> Self {
        // A last word that stays clear ends every run.
        Self(vec![0; len / 64 + 1])
    }

    pub fn add(&mut self, mut start: usize, len: usize) {
        let end = start + len;
        while start < end {
            let count = (end - start).min(64 - start % 64);
            self.0[start / 64] |= u64::MAX >> (64 - count) << (start % 64);
            start += count;
        }
    }

    /// The first byte from `start` on that is covered, or that is not.
    fn find(&self, start: usize, is_covered: bool) -> Option<usize> {
        (start / 64..self.0.len()).find_map(|index| {
            let word = if is_covered { self.0[index] } else { !self.0[index] };
            let word = if index == start / 64 { word & u64::MAX << (start % 64) } else { word };
            (word != 0).then(|| index * 64 + word.trailing_zeros() as usize)
        })
    }

    /// The covered stretches, ascending.
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let from = |start| self.find(start, true).and_then(|start| Some(start..self.find(start, false)?));
        std::iter::successors(from(0), move |last| from(last.end))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_regular_list_is_short() {
        let mut list = List::default();
        (0..100_000).for_each(|index| list.push((1 << 40) + 8 * index, 4));
        assert!(list.into_bytes().len() <= 16);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]
        #[test]
        fn lists_and_bitmaps_keep_their_pieces(
            steps in prop::collection::vec((0..3usize, prop_oneof![1..3usize, 60..140usize]), 0..30),
            limit in 0..2000usize,
        ) {
            let (mut list, mut expected) = (List::default(), Vec::new());
            for (gap, len) in steps {
                list.push((expected.len() + gap) as u64, len);
                expected.extend([vec![false; gap], vec![true; len]].concat());
            }
            expected.truncate(limit);
            let mut coverage = Coverage::new(expected.len());
            List::visit(&list.into_bytes(), limit as u64, |offset, len| coverage.add(offset as usize, len));
            let runs: Vec<_> = coverage.runs().collect();
            prop_assert!(runs.windows(2).all(|pair| pair[0].end < pair[1].start));
            prop_assert!(runs.into_iter().flatten().eq((0..expected.len()).filter(|&at| expected[at])));
        }
    }
}
