//! Each rank's host or node, in memory that grows with how irregular they are and not with the job.

use std::fmt;
use std::sync::Arc;

/// From `rank` on, `each` ranks are at each of `count` places, from `first` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Block {
    rank: u32,
    first: u32,
    count: u32,
    each: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Places {
    size: u32,
    /// The number of ranks that the blocks cover, after which they repeat.
    period: u32,
    blocks: Arc<[Block]>,
}

/// The length of the shortest prefix that `places` repeats, found with the Knuth-Morris-Pratt failure function.
fn period(places: &[u32]) -> usize {
    let mut borders = vec![0u32; places.len()];
    for at in 1..places.len() {
        let mut border = borders[at - 1] as usize;
        while border > 0 && places[at] != places[border] {
            border = borders[border - 1] as usize;
        }
        borders[at] = border as u32 + u32::from(places[at] == places[border]);
    }
    places.len() - borders.last().map_or(0, |&border| border as usize)
}

impl Places {
    pub fn new(places: &[u32]) -> Self {
        let (period, mut blocks, mut rank) = (period(places), Vec::<Block>::new(), 0);
        for run in places[..period].chunk_by(|one, other| one == other) {
            let (first, each) = (run[0], run.len() as u32);
            match blocks.last_mut().filter(|last| (last.first.wrapping_add(last.count), last.each) == (first, each)) {
                Some(last) => last.count += 1,
                None => blocks.push(Block { rank, first, count: 1, each }),
            }
            rank += each;
        }
        Self { size: places.len() as u32, period: period as u32, blocks: blocks.into() }
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size as usize
    }

    pub fn of(&self, rank: u32) -> u32 {
        assert!(rank < self.size, "the rank is of this job");
        let rank = rank % self.period;
        let block = self.blocks[self.blocks.partition_point(|block| block.rank <= rank) - 1];
        block.first + (rank - block.rank) / block.each
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        let places = |block: &Block| {
            let Block { first, count, each, .. } = *block;
            (0..count).flat_map(move |at| std::iter::repeat_n(first + at, each as usize))
        };
        self.blocks.iter().flat_map(places).cycle().take(self.size())
    }

    /// Whether all ranks are at one place.
    pub fn is_one(&self) -> bool {
        self.period == 1
    }

    /// The ranks at the place of `rank`, ascending.
    pub fn around(&self, rank: u32) -> Vec<u32> {
        let own = self.of(rank);
        (0..).zip(self.iter()).filter(|&(_, place)| place == own).map(|(rank, _)| rank).collect()
    }
}

/// As a `PMI_process_mapping`, if rank 0 is at place 0.
impl fmt::Display for Places {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let blocks = self.blocks.iter().map(|Block { first, count, each, .. }| format!(",({first},{count},{each})"));
        write!(out, "(vector{})", blocks.collect::<String>())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(1000))]
        #[test]
        fn places_are_kept_and_published_whole(start in prop::collection::vec(0..4u32, 0..12), size in 1..40usize) {
            let listed: Vec<_> = [0].into_iter().chain(start).cycle().take(size).collect();
            let places = Places::new(&listed);
            prop_assert_eq!(&(0..size as u32).map(|rank| places.of(rank)).collect::<Vec<_>>(), &listed);
            prop_assert_eq!(&places.iter().collect::<Vec<_>>(), &listed);
            prop_assert_eq!(places.is_one(), places.around(0).len() == size);
            prop_assert_eq!(super::super::mapping::parse(&places.to_string(), size), Some(listed));
        }
    }

    #[test]
    fn blocks_and_rounds_take_no_room() {
        let blocks = |place: fn(u32) -> u32| Places::new(&(0..65_533).map(place).collect::<Vec<_>>()).blocks.len();
        assert_eq!([blocks(|rank| rank / 8), blocks(|rank| rank % 8192), blocks(|rank| rank / 2 % 100)], [2, 1, 1]);
    }
}
