//! The unfinished sends and receives, for reports of what a rank waits for.

use super::matching::Envelope;
use super::state::P2p;
use super::transfers::Transfers;
use crate::progress::{Awaited, Pattern, RequestId};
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
    /// A send that is complete, and whose copy waits for this peer.
    Copied(Rank),
    /// A send to this peer that would have been eager if the limit on unexpected data had left room.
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

impl Pending {
    pub fn probe(envelope: Envelope) -> Self {
        Self { role: Role::Probed, envelope, len: 0, request: None }
    }
}

impl From<Envelope> for Pattern {
    fn from(Envelope { context, source, tag }: Envelope) -> Self {
        Self { context, source, tag }
    }
}

impl From<Envelope> for Awaited {
    fn from(pattern: Envelope) -> Self {
        Self::Message(pattern.into())
    }
}

impl P2p {
    pub fn pending(&self) -> impl Iterator<Item = Pending> {
        let Transfers { receives, sends, spill, .. } = &self.transfers;
        let posted = self.posted.iter().map(|(pattern, it)| (Role::Posted, pattern, it.buffer.len(), Some(it.request)));
        let receives = receives.iter().map(|(_, it)| (Role::Receiving(it.from), it.envelope, it.end, None));
        let sends = sends.iter().map(|(number, it)| {
            let role = match it.address.to {
                to if it.copy.is_some() => Role::Copied(to),
                to if spill.starved.contains(&(number as u32)) && !spill.fits(it.buffer.len()) => Role::Starved(to),
                to => Role::Sending(to),
            };
            (role, it.address.envelope, it.buffer.len(), Some(it.request))
        });
        let unexpected =
            self.unexpected.iter().map(|(envelope, it)| (Role::Unexpected(it.from), *envelope, it.len, None));
        let all = posted.chain(receives).chain(sends).chain(unexpected);
        all.map(|(role, envelope, len, request)| Pending { role, envelope, len, request })
    }

    /// How many of the program's receives no message has matched.
    pub fn count_posted(&mut self) -> usize {
        self.posted.count_users()
    }

    /// How many of the program's messages no receive has matched.
    pub fn count_unexpected(&self) -> usize {
        self.unexpected.count_users()
    }

    /// The request and the peer of each send that waits here for its receive.
    pub fn waiting_sends(&self) -> impl Iterator<Item = (RequestId, Rank)> {
        self.transfers.sends.iter().map(|(_, outgoing)| (outgoing.request, outgoing.address.to))
    }

    /// Whether a message from `peer` has been matched, and is still on its way.
    pub fn is_receiving(&self, peer: Rank) -> bool {
        self.transfers.receives.iter().any(|(_, incoming)| incoming.from == peer)
    }
}
