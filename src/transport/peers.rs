//! What a layer keeps for each peer.

use crate::bootstrap::Rank;

/// It grows when a peer is first used, so any index is valid. A peer that has not been used has the default.
pub struct PeerTable<T>(Vec<T>);

impl<T: Default> PeerTable<T> {
    /// Among the first `expected` peers, a new one seldom allocates.
    pub fn new(expected: usize) -> Self {
        Self(Vec::with_capacity(expected.min(1024)))
    }

    /// `None` stands for the default.
    #[inline(always)]
    pub fn known(&mut self, peer: Rank) -> Option<&mut T> {
        self.0.get_mut(peer as usize)
    }

    #[inline(always)]
    pub fn get(&self, peer: Rank) -> T
    where
        T: Copy,
    {
        self.0.get(peer as usize).copied().unwrap_or_default()
    }

    #[inline(always)]
    pub fn entry(&mut self, peer: Rank) -> &mut T {
        if (peer as usize) < self.0.len() { &mut self.0[peer as usize] } else { self.grow(peer) }
    }

    #[cold]
    fn grow(&mut self, peer: Rank) -> &mut T {
        self.0.resize_with(peer as usize + 1, T::default);
        &mut self.0[peer as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_outgrows_what_was_expected() {
        let mut table = PeerTable::<u8>::new(2);
        assert_eq!((table.get(5000), table.known(0).is_some()), (0, false));
        (*table.entry(1), *table.entry(5000)) = (7, 9);
        assert_eq!([0, 1, 4999, 5000, 5001].map(|peer| table.get(peer)), [0, 7, 0, 9, 0]);
    }
}
