//! Ordered sets of processes, named by their indices in the table of peers.

use once_cell::race::OnceBox;

use crate::error::Result;

/// A strided range takes constant memory. Every constructor picks that form when the members allow it.
#[derive(Clone, Debug)]
pub struct Group {
    len: usize,
    first: u32,
    stride: i32,
    /// Empty for a strided range.
    list: Box<[u32]>,
    /// The ranks of `list` in order of their peers, made at the first search. That takes no lock, for a forked child's sake.
    sorted: OnceBox<Vec<u32>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    /// Both groups have the same members, in the same order.
    Identical,
    /// Both groups have the same members, in different orders.
    Similar,
    Unequal,
}

impl Group {
    pub fn range(first: u32, len: usize) -> Self {
        Self { len, first, stride: 1, list: Box::default(), sorted: OnceBox::new() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The peer that has `rank`, which must be below `len()`.
    #[inline]
    pub fn peer(&self, rank: usize) -> u32 {
        debug_assert!(rank < self.len);
        match self.list.get(rank) {
            Some(&peer) => peer,
            None => self.first.wrapping_add((rank as u32).wrapping_mul(self.stride as u32)),
        }
    }

    #[inline]
    pub fn rank_of(&self, peer: u32) -> Option<usize> {
        if self.stride == 1 && self.list.is_empty() {
            return Some(peer.wrapping_sub(self.first) as usize).filter(|&rank| rank < self.len);
        }
        self.search(peer)
    }

    fn search(&self, peer: u32) -> Option<usize> {
        if self.list.is_empty() {
            let (offset, stride) = (i64::from(peer) - i64::from(self.first), i64::from(self.stride));
            return usize::try_from(offset / stride).ok().filter(|&rank| offset % stride == 0 && rank < self.len);
        }
        let sorted = self.sorted.get_or_init(|| {
            let mut ranks: Vec<u32> = (0..self.len as u32).collect();
            ranks.sort_unstable_by_key(|&rank| self.list[rank as usize]);
            Box::new(ranks)
        });
        sorted.binary_search_by_key(&peer, |&rank| self.list[rank as usize]).ok().map(|index| sorted[index] as usize)
    }

    pub fn contains(&self, peer: u32) -> bool {
        self.rank_of(peer).is_some()
    }

    /// The members, in the group's order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = u32> + Clone + '_ {
        (0..self.len).map(|rank| self.peer(rank))
    }

    pub fn union(&self, other: &Self) -> Self {
        self.iter().chain(other.iter().filter(|&peer| !self.contains(peer))).collect()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.iter().filter(|&peer| other.contains(peer)).collect()
    }

    pub fn difference(&self, other: &Self) -> Self {
        self.iter().filter(|&peer| !other.contains(peer)).collect()
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.iter().all(|peer| other.contains(peer))
    }

    pub fn compare(&self, other: &Self) -> Likeness {
        if self.len != other.len {
            Likeness::Unequal
        } else if self.iter().eq(other.iter()) {
            Likeness::Identical
        } else if self.is_subset(other) {
            Likeness::Similar
        } else {
            Likeness::Unequal
        }
    }

    /// The members with the given ranks, in that order.
    pub fn include(&self, ranks: &[i32]) -> Result<Self> {
        let ranks = ranks.iter().map(|&rank| self.checked(rank)).collect::<Result<Vec<_>>>()?;
        if let Some(rank) = repeated(&ranks) {
            bail!(Rank, "rank {rank} is listed twice");
        }
        Ok(ranks.iter().map(|&rank| self.peer(rank)).collect())
    }

    /// The members that `[first, last, stride]` triplets name, in that order.
    pub fn include_ranges(&self, ranges: &[[i32; 3]]) -> Result<Self> {
        let mut ranks = Vec::new();
        for &[first, last, stride] in ranges {
            let (distance, step) = (i64::from(last) - i64::from(first), i64::from(stride));
            ensure!(step != 0, Arg, "the range ({first}, {last}, 0) has no stride");
            ensure!(distance * step >= 0, Arg, "the range ({first}, {last}, {stride}) never reaches its end");
            // `last` itself need not be a rank, as long as the steps stop short of it.
            for rank in (0..=distance / step).map(|index| i64::from(first) + index * step) {
                let size = self.len as i64;
                ensure!((0..size).contains(&rank), Arg, "({first}, {last}, {stride}) leaves a group of size {size}");
                ranks.push(rank as usize);
            }
            if ranks.len() > self.len {
                break;
            }
        }
        if let Some(rank) = repeated(&ranks) {
            bail!(Arg, "the ranges name rank {rank} twice");
        }
        Ok(ranks.iter().map(|&rank| self.peer(rank)).collect())
    }

    /// `rank` as an index, if the group has such a rank.
    pub fn checked(&self, rank: i32) -> Result<usize> {
        let index = usize::try_from(rank).ok().filter(|&index| index < self.len);
        index.ok_or_else(|| error!(Rank, "rank {rank} is not in a group of size {}", self.len))
    }
}

fn repeated(ranks: &[usize]) -> Option<usize> {
    let mut sorted = ranks.to_vec();
    sorted.sort_unstable();
    sorted.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}

/// From distinct peers.
impl FromIterator<u32> for Group {
    fn from_iter<I: IntoIterator<Item = u32>>(members: I) -> Self {
        let list: Box<[u32]> = members.into_iter().collect();
        let range = Self::range(list.first().copied().unwrap_or(0), list.len());
        let mut steps = list.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]) as i32);
        match steps.next() {
            None => range,
            Some(stride) if stride != 0 && steps.all(|step| step == stride) => Self { stride, ..range },
            Some(_) => Self { list, ..range },
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::subsequence;

    use super::*;
    use crate::error::Class;

    fn members() -> impl Strategy<Value = Vec<u32>> {
        subsequence((0..8).collect::<Vec<u32>>(), 0..=8).prop_shuffle()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]
        #[test]
        fn groups_act_like_lists(a in members(), b in members()) {
            let (x, y) = (Group::from_iter(a.clone()), Group::from_iter(b.clone()));
            for peer in 0..10 {
                prop_assert_eq!(x.rank_of(peer), a.iter().position(|&member| member == peer));
            }
            let (both, only): (Vec<u32>, Vec<u32>) = a.iter().partition(|peer| b.contains(peer));
            prop_assert!(x.intersection(&y).iter().eq(both));
            prop_assert!(x.difference(&y).iter().eq(only.clone()));
            prop_assert!(y.union(&x).iter().eq([b, only].concat()));
        }
    }

    #[test]
    fn strided_ranges_hold_no_list() {
        let group = Group::range(0, 100_000).include_ranges(&[[99_999, -1, -3]]).unwrap();
        assert_eq!((group.len(), group.list.len(), group.peer(1)), (33_334, 0, 99_996));
        assert_eq!((group.rank_of(0), group.rank_of(1)), (Some(33_333), None));
    }

    #[test]
    fn bad_selections_are_refused() {
        let group = Group::range(0, 4);
        for ranks in [[0, 4], [-1, 0], [2, 2]] {
            assert_eq!(group.include(&ranks).unwrap_err().class(), Class::Rank);
        }
        for range in [[0, 3, 0], [0, 3, -1], [3, 0, 1], [1, i32::MAX, 1], [i32::MIN, 0, 1], [0, 0, 1]] {
            assert_eq!(group.include_ranges(&[[0, 0, 1], range]).unwrap_err().class(), Class::Arg);
        }
    }
}
