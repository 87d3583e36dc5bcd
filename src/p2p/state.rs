//! The unfinished sends and receives, for reports of what a rank waits for.

use super::{Envelope, P2p};
use crate::transport::Rank;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A receive that no message has matched. Its envelope may hold wildcards.
    Posted,
    /// A receive whose message is on its way from this world rank.
    Receiving(Rank),
    /// A send to this world rank.
    Sending(Rank),
    /// A message from this world rank that no receive has matched.
    Unexpected(Rank),
}

#[derive(Clone, Copy)]
pub struct Pending {
    pub role: Role,
    pub envelope: Envelope,
    pub len: usize,
}

impl P2p {
    pub fn pending(&self) -> impl Iterator<Item = Pending> {
        let posted = self.posted.iter().map(|(pattern, receive)| (Role::Posted, pattern, receive.buffer.len()));
        let intakes = self.transfers.intakes.iter().map(|(_, it)| (Role::Receiving(it.from), it.envelope, it.end));
        let outflows =
            self.transfers.outflows.iter().map(|(_, outflow)| {
                (Role::Sending(outflow.address.to), outflow.address.envelope, outflow.buffer.len())
            });
        let unexpected = self.unexpected.iter().map(|(envelope, it)| (Role::Unexpected(it.from), *envelope, it.len));
        let all = posted.chain(intakes).chain(outflows).chain(unexpected);
        all.map(|(role, envelope, len)| Pending { role, envelope, len })
    }
}
