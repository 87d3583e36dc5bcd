//! Failing messages, by request or by peer. A request ends only once nothing uses its buffer, here or at a peer.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::matching::Envelope;
use super::message::Destination;
use super::packets::Cancel;
use super::state::P2p;
use crate::error::{Error, Result};
use crate::progress::{Need, RequestId};
use crate::transport::Rank;

impl P2p {
    /// Unposts the requests' receives, withdraws their sends and ends their tasks. What has been matched goes on to its
    /// end, since the peer may be reading or writing the buffer, and needs no call of the program's to finish.
    pub fn fail_requests(&mut self, requests: &[RequestId], error: &Error) {
        let mut failing: FxHashSet<_> = requests.iter().copied().collect();
        let steps: Vec<_> = self.task_steps().filter(|step| failing.contains(&step.0)).map(|step| step.1).collect();
        failing.extend(steps);
        let posted = self.posted.iter().filter(|(_, receive)| failing.contains(&receive.request));
        let mut revoked: Vec<_> = posted.map(|(pattern, receive)| (pattern, receive.request)).collect();
        revoked.retain(|&(pattern, request)| self.must_revoke(pattern, request, Some(error)));
        let is_free = |pattern, request| failing.contains(&request) && !revoked.contains(&(pattern, request));
        for (pattern, receive) in self.posted.remove_where(|pattern, receive| is_free(pattern, receive.request)) {
            let request = self.discard(pattern, receive);
            self.engine.requests.abort_and_release(request, error);
        }
        for (number, outgoing) in &mut self.transfers.sends {
            if failing.contains(&outgoing.request) && !outgoing.receiver_done && outgoing.failure.is_none() {
                outgoing.failure = Some(error.clone());
                self.transfers.spill.starved.remove(&(number as u32));
                self.engine.send(outgoing.address.to, Cancel { send: number as u32 }, Need::Answer);
            }
        }
        self.engine.raise(Need::Answer);
    }

    /// Drops all transfers with a peer that is gone, and fails their requests. Its messages that are whole stay.
    pub fn fail_peer(&mut self, peer: Rank, error: &Error) {
        let mut unfinished = self.engine.drop_backlog(peer, error);
        self.transfers.sinks.revoke(&mut self.engine.links, peer, None);
        self.transfers.sinks.forget_early(peer);
        let mut dropped = self.transfers.drop_all(peer, &mut self.engine);
        if let Some(number) = self.partial_of.entry(peer).take()
            && let Destination::Posted(receive) = self.partials.remove(number as usize).into
        {
            dropped.push(receive.request);
        }
        for request in dropped {
            unfinished.extend(self.engine.requests.abort_and_release(request, error));
        }
        unfinished.retain(|&request| !self.engine.requests.is_done(request));
        self.fail_requests(&unfinished, error);
    }

    /// The peers with which a transfer is under way.
    pub fn transfer_peers(&self) -> BTreeSet<Rank> {
        let sends = self.transfers.sends.iter().map(|(_, outgoing)| outgoing.address.to);
        let receives = self.transfers.receives.iter().map(|(_, incoming)| incoming.from);
        let offered = self.transfers.sinks.offered.values().map(|offered| offered.0);
        sends.chain(receives).chain(offered).chain(self.engine.backlogs().map(|(peer, _)| peer)).collect()
    }

    /// Makes the probe for `pattern` that is under way end with `error`.
    pub fn fail_probe(&mut self, pattern: Envelope, error: &Error) {
        if !self.has_probe_failed(pattern) {
            self.failed_probes.push((pattern, error.clone()));
        }
    }

    #[inline(always)]
    pub fn has_probe_failed(&self, pattern: Envelope) -> bool {
        self.failed_probes.iter().any(|failed| failed.0 == pattern)
    }

    /// Ends a probe with what it has `found`, or with the error that [`Self::fail_probe`] has set for it.
    #[inline(always)]
    pub fn end_probe<T>(&mut self, pattern: Envelope, found: Option<T>) -> Result<Option<T>> {
        let Some(at) = self.failed_probes.iter().position(|failed| failed.0 == pattern) else { return Ok(found) };
        let (_, error) = self.failed_probes.swap_remove(at);
        if found.is_some() { Ok(found) } else { Err(error) }
    }
}
