//! What a layer keeps for each peer.

use rustc_hash::FxHashMap;

use crate::bootstrap::Rank;

/// The peers within this distance of the own rank are found without hashing. The node's ranks usually are among them.
const DENSE_RADIUS: Rank = 256;

/// A value for each peer. It grows on use, so any index is valid, and an unused peer has the default.
#[derive(Clone, Debug)]
pub struct PeerTable<T> {
    first: Rank,
    dense: Vec<T>,
    sparse: FxHashMap<Rank, T>,
}

impl<T: Default> PeerTable<T> {
    pub fn around(own: Rank) -> Self {
        Self { first: own.saturating_sub(DENSE_RADIUS), dense: Vec::new(), sparse: FxHashMap::default() }
    }

    /// Gives every peer the default again.
    pub fn clear(&mut self) {
        self.dense.clear();
        self.sparse.clear();
    }

    #[inline(always)]
    fn index(&self, peer: Rank) -> usize {
        peer.wrapping_sub(self.first) as usize
    }

    /// The entry of `peer`, if it is found without hashing. `None` otherwise, which may also happen for an unused peer.
    #[inline(always)]
    pub fn at_hand(&mut self, peer: Rank) -> Option<&mut T> {
        let index = self.index(peer);
        self.dense.get_mut(index)
    }

    #[inline(always)]
    pub fn get(&self, peer: Rank) -> T
    where
        T: Copy,
    {
        self.dense.get(self.index(peer)).map_or_else(|| self.get_sparse(peer), |entry| *entry)
    }

    #[cold]
    fn get_sparse(&self, peer: Rank) -> T
    where
        T: Copy,
    {
        self.sparse.get(&peer).copied().unwrap_or_default()
    }

    #[inline(always)]
    pub fn entry(&mut self, peer: Rank) -> &mut T {
        let index = self.index(peer);
        if index < self.dense.len() { &mut self.dense[index] } else { self.grow(peer) }
    }

    #[cold]
    fn grow(&mut self, peer: Rank) -> &mut T {
        let index = self.index(peer);
        if index >= 2 * DENSE_RADIUS as usize {
            return self.sparse.entry(peer).or_default();
        }
        self.dense.resize_with(index + 1, T::default);
        &mut self.dense[index]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_holds_peers_in_and_beyond_its_dense_range() {
        let mut table = PeerTable::<u8>::around(1000);
        assert_eq!((table.get(50_000), table.at_hand(1001).is_some()), (0, false));
        *table.entry(1) = 7;
        *table.entry(1001) = 8;
        *table.entry(50_000) = 9;
        assert_eq!([0, 1, 1000, 1001, 50_000, 50_001].map(|peer| table.get(peer)), [0, 7, 0, 8, 9, 0]);
        assert_eq!((table.at_hand(1001).copied(), table.dense.len(), table.sparse.len()), (Some(8), 258, 2));
    }
}
