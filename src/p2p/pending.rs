//! The unfinished sends and receives, for reports of what a rank waits for.

use super::matching::Envelope;
use super::state::P2p;
use crate::progress::{Awaited, RequestId};
use crate::transport::Rank;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A receive that no message has matched. Its envelope may hold wildcards.
    Posted,
    /// A probe that waits.
    Probed,
    /// A receive whose message is on its way from this peer.
    Receiving(Rank),
    /// A send to this peer.
    Sending(Rank),
    /// The same, which would have been eager if the limit on unexpected data had left room.
    Starved(Rank),
    /// A message from this peer that no receive has matched.
    Unexpected(Rank),
}

#[derive(Clone, Copy)]
pub struct Pending {
    pub role: Role,
    pub envelope: Envelope,
    pub len: usize,
    pub request: Option<RequestId>,
}

impl From<Envelope> for Awaited {
    fn from(Envelope { context, source, tag }: Envelope) -> Self {
        Self::Message { context, source, tag }
    }
}

impl P2p {
    pub fn pending(&self) -> impl Iterator<Item = Pending> {
        let posted = self.posted.iter().map(|(pattern, it)| (Role::Posted, pattern, it.buffer.len(), Some(it.request)));
        let receives =
            self.transfers.receives.iter().map(|(_, it)| (Role::Receiving(it.from), it.envelope, it.end, None));
        let sends = self.transfers.sends.iter().filter(|(_, it)| it.request.is_some()).map(|(number, it)| {
            let starved =
                self.transfers.spill.starved.contains(&(number as u32)) && !self.transfers.spill.fits(it.buffer.len());
            let role = if starved { Role::Starved } else { Role::Sending };
            (role(it.address.to), it.address.envelope, it.buffer.len(), it.request)
        });
        let unexpected =
            self.unexpected.iter().map(|(envelope, it)| (Role::Unexpected(it.from), *envelope, it.len, None));
        let all = posted.chain(receives).chain(sends).chain(unexpected);
        all.map(|(role, envelope, len, request)| Pending { role, envelope, len, request })
    }

    /// The peer of each send whose bytes are still here.
    pub fn receivers(&self) -> impl Iterator<Item = Rank> {
        let backlogs = self.engine.backlogs().map(|(peer, _)| peer);
        self.transfers.sends.iter().map(|(_, outgoing)| outgoing.address.to).chain(backlogs)
    }

    /// Whether a message from `peer` has been matched, and is still on its way.
    pub fn is_receiving(&self, peer: Rank) -> bool {
        self.transfers.receives.iter().any(|(_, incoming)| incoming.from == peer)
    }
}
