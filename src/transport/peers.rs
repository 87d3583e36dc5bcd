//! What a layer keeps for each peer.

use rustc_hash::FxHashMap;

use crate::bootstrap::Rank;

/// The peers within this distance of the own rank are found without hashing. The node's ranks usually are among them.
const NEAR: Rank = 256;

/// A value for each peer. It grows on use, so any index is valid, and an unused peer has the default.
#[derive(Clone, Debug)]
pub struct PeerTable<T> {
    first: Rank,
    near: Vec<T>,
    far: FxHashMap<Rank, T>,
}

impl<T: Default> PeerTable<T> {
    pub fn around(own: Rank) -> Self {
        Self { first: own.saturating_sub(NEAR), near: Vec::new(), far: FxHashMap::default() }
    }

    /// Gives every peer the default again.
    pub fn clear(&mut self) {
        self.near.clear();
        self.far.clear();
    }

    #[inline(always)]
    fn index(&self, peer: Rank) -> usize {
        peer.wrapping_sub(self.first) as usize
    }

    /// The entry of `peer`, if it is found without hashing. `None` otherwise, which may also happen for an unused peer.
    #[inline(always)]
    pub fn at_hand(&mut self, peer: Rank) -> Option<&mut T> {
        let index = self.index(peer);
        self.near.get_mut(index)
    }

    #[inline(always)]
    pub fn get(&self, peer: Rank) -> T
    where
        T: Copy,
    {
        self.near.get(self.index(peer)).map_or_else(|| self.get_far(peer), |entry| *entry)
    }

    #[cold]
    fn get_far(&self, peer: Rank) -> T
    where
        T: Copy,
    {
        self.far.get(&peer).copied().unwrap_or_default()
    }

    #[inline(always)]
    pub fn entry(&mut self, peer: Rank) -> &mut T {
        let index = self.index(peer);
        if index < self.near.len() { &mut self.near[index] } else { self.grow(peer) }
    }

    #[cold]
    fn grow(&mut self, peer: Rank) -> &mut T {
        let index = self.index(peer);
        if index >= 2 * NEAR as usize {
            return self.far.entry(peer).or_default();
        }
        self.near.resize_with(index + 1, T::default);
        &mut self.near[index]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_holds_peers_near_and_far() {
        let mut table = PeerTable::<u8>::around(1000);
        assert_eq!((table.get(50_000), table.at_hand(1001).is_some()), (0, false));
        (*table.entry(1), *table.entry(1001), *table.entry(50_000)) = (7, 8, 9);
        assert_eq!([0, 1, 1000, 1001, 50_000, 50_001].map(|peer| table.get(peer)), [0, 7, 0, 8, 9, 0]);
        assert_eq!((table.at_hand(1001).copied(), table.near.len(), table.far.len()), (Some(8), 258, 2));
    }
}
