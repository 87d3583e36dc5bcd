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
    /// Two processes can share memory if their values are equal.
    pub ptrace_domain: Option<u64>,
    pub memory: Locator,
}

impl Card {
    pub fn to_words(self) -> [u64; 10] {
        let [a, b, c, d, e] = self.memory;
        [self.name, self.rank.into(), self.node.into(), self.host, self.ptrace_domain.unwrap_or(0), a, b, c, d, e]
    }

    pub fn from_words([name, rank, node, host, ptrace_domain, memory @ ..]: [u64; 10]) -> Self {
        Self {
            name,
            rank: rank as u32,
            node: node as u32,
            host,
            ptrace_domain: (ptrace_domain != 0).then_some(ptrace_domain),
            memory,
        }
    }

    pub fn job(&self) -> Name {
        self.name.wrapping_sub(self.rank.into())
    }

    pub fn needs_network_to(&self, other: &Self) -> bool {
        self.job() != other.job() && (self.ptrace_domain.is_none() || self.ptrace_domain != other.ptrace_domain)
    }
}
