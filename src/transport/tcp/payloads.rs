//! Payloads, which go straight from and to the program's memory. They have a connection of their own, so that no packet
//! waits behind one. On it, each is a head, some bytes to skip, and then its own.

use rustix::io::Errno;

use super::listener::Purpose;
use super::state::{Connection, Inflow, Outflow, PAYLOADS, Tcp};
use crate::bootstrap::Rank;
use crate::os::{self, Region};
use crate::transport::interface::{Post, WorkId};
use crate::transport::packet::Packet;

/// The number of the sink, how many bytes to skip, and the payload's length.
const HEAD: usize = 16;
const MAX_SKIP: usize = 1024;

/// The kernel copies a write to the start of a fresh page, which is several times slower if the two addresses are nearly
/// equal modulo a page (4K aliasing, see `os::bulk`). A gap of this length, after so many `others` in the same write, sets
/// `bytes` well apart.
pub(super) fn gap_before(bytes: Region, others: usize) -> usize {
    (bytes.start().addr() + MAX_SKIP / 2).wrapping_sub(others) % MAX_SKIP
}

fn head(sink: u32, bytes: Region) -> Vec<u8> {
    let skip = gap_before(bytes, HEAD);
    let mut head = [u64::from(sink) | (skip as u64) << 32, bytes.len() as u64].map(u64::to_le_bytes).concat();
    head.resize(HEAD + skip, 0);
    head
}

impl Tcp {
    pub(super) fn start_payload(&mut self, to: Rank, sink: u32, bytes: Region<'static>, id: WorkId) -> Post {
        let connection = self.connection(to, Purpose::Payloads);
        if self.failures.has_failed(to) {
            return Post::Refused;
        }
        let Some(peer) = connection.and_then(|_| self.peers.get_mut(&to)) else { return Post::NoRoom };
        let head = head(sink, bytes);
        peer.queued[PAYLOADS] += (head.len() + bytes.len()) as u64;
        peer.outflows.push_back(Outflow { head, rest: bytes, id });
        if peer.outflows.len() == 1 {
            if self.write_payload(to).is_some() {
                return Post::Done;
            }
            self.writing.push(to);
        }
        Post::Pending(id)
    }

    /// Continues the first payload for `to`, and returns its id if it is done. On a link that has ended, it stays pending
    /// until the loss is reported.
    fn write_payload(&mut self, to: Rank) -> Option<WorkId> {
        let peer = self.peers.get_mut(&to).filter(|peer| peer.ending.is_none())?;
        let (number, mut outflow) = (peer.payloads?, peer.outflows.pop_front()?);
        let written = self.put(number, [Region::of(&mut outflow.head), outflow.rest]);
        let of_head = outflow.head.drain(..written.min(outflow.head.len())).len();
        self.traffic[self.connections[number].link.port].direct += outflow.rest.take(written - of_head).len() as u64;
        if outflow.head.is_empty() && outflow.rest.is_empty() {
            return Some(outflow.id);
        }
        self.peers.get_mut(&to).expect("connected").outflows.push_front(outflow);
        None
    }

    pub(super) fn write_payloads(&mut self) {
        let mut writing = std::mem::take(&mut self.writing);
        writing.retain(|&to| {
            let done = self.write_payload(to);
            self.completed.extend(done);
            !self.peers[&to].outflows.is_empty()
        });
        self.writing = writing;
    }

    /// Reads from a connection for payloads, up to the end of one. Returns how many bytes that were.
    pub(super) fn read_payload(&mut self, number: usize) -> Result<usize, Errno> {
        let Connection { link, partial, inflow, .. } = &mut self.connections[number];
        let (mut skipped, mut total) = ([0; MAX_SKIP], 0);
        if inflow.is_none() {
            total =
                os::receive_regions(&link.socket, [Region::of(&mut skipped[..HEAD - partial.len()]), Region::EMPTY])?;
            partial.extend(&skipped[..total]);
            let ([first, len], _) = partial.as_chunks() else { return Ok(total) };
            let [first, len] = [*first, *len].map(|word| u64::from_le_bytes(word) as usize);
            let (sink, skip) = (first as u32, first >> 32);
            partial.clear();
            let memory = self.sinks.get(&sink).filter(|sink| sink.0 == link.peer && skip < MAX_SKIP);
            let rest = memory.and_then(|sink| sink.1.get(0, len)).ok_or(Errno::PROTO)?;
            self.sinks.remove(&sink);
            *inflow = Some(Inflow { sink, len, skip, rest });
        }
        let Inflow { skip, rest, .. } = inflow.as_mut().expect("it has begun");
        let len = match os::receive_regions(&link.socket, [Region::of(&mut skipped[..*skip]), *rest]) {
            Err(Errno::AGAIN | Errno::INTR) if total > 0 => 0,
            read => read?,
        };
        let of_skip = len.min(*skip);
        *skip -= of_skip;
        self.traffic[link.port].direct += rest.take(len - of_skip).len() as u64;
        if let Some(Inflow { sink, len, .. }) = inflow.take_if(|it| it.skip == 0 && it.rest.is_empty()) {
            self.placed = Some(Packet::placed(link.peer, sink, len));
        }
        Ok(total + len)
    }
}
