//! What a process tells those of other jobs about itself.

use crate::bootstrap::Name;
use crate::transport::shm::Locator;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Card {
    pub name: Name,
    pub rank: u32,
    pub node: u32,
    /// See [`crate::os::host_identity`].
    pub host: u64,
    /// Two processes share memory if they have the same.
    pub realm: Option<u64>,
    pub memory: Locator,
}

impl Card {
    pub fn to_words(self) -> [u64; 10] {
        let [a, b, c, d, e] = self.memory;
        [self.name, self.rank.into(), self.node.into(), self.host, self.realm.unwrap_or(0), a, b, c, d, e]
    }

    pub fn from_words([name, rank, node, host, realm, memory @ ..]: [u64; 10]) -> Self {
        Self { name, rank: rank as u32, node: node as u32, host, realm: (realm != 0).then_some(realm), memory }
    }

    pub fn job(&self) -> Name {
        self.name.wrapping_sub(self.rank.into())
    }

    pub fn needs_network_to(&self, other: &Self) -> bool {
        self.job() != other.job() && (self.realm.is_none() || self.realm != other.realm)
    }
}
