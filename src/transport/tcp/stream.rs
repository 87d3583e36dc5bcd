//! Writing packets to the sockets, and reading them.

use std::io::Read;

use rustix::event::epoll;
use rustix::io::Errno;
use rustix::net::RecvFlags;

use super::listener::{Admitted, Purpose};
use super::state::{Connection, Ending, MAX_PAYLOAD, PACKETS, PAYLOADS, READ, Tcp};
use crate::bootstrap::Rank;
use crate::os::{self, Region};
use crate::transport::net::frame::{self, Hold, PREFIX};
use crate::transport::packet::{Notice, Packet};

/// A notice: the sender waits for TCP's acknowledgement, so the receiver should not delay it.
pub const ACK_REQUEST: u8 = 1;
/// A notice: the sender is closing in good order, and this is its last packet.
pub const GOODBYE: u8 = 2;

impl Tcp {
    /// Writes what the socket takes, and returns how much that was.
    pub(super) fn put(&mut self, number: usize, bytes: [Region; 2]) -> usize {
        let link @ &Admitted { peer, port, .. } = &self.connections[number].link;
        let written = match os::send_regions(&link.socket, bytes) {
            Ok(written) => written,
            Err(Errno::AGAIN | Errno::INTR) => 0,
            Err(cause) => {
                self.fail_with(peer, port, cause, cause);
                return 0;
            }
        };
        self.traffic[port].note_sent(written, false);
        self.steps = self.steps.wrapping_add((written > 0).into());
        if !self.connections[number].is_unconfirmed {
            self.await_confirmation(number);
        }
        written
    }

    /// Sends `notices`, if `to` is connected and nothing else waits to go. Tells whether it did.
    ///
    /// A peer that has closed needs no notice, so that is no failure here.
    pub(super) fn notify(&mut self, to: Rank, notices: u8) -> bool {
        let peer = self.peers.get_mut(&to).expect("known");
        if peer.ending.is_some() || !peer.outbox.bytes.is_empty() {
            return false;
        }
        let Some(number) = peer.data_connection() else { return false };
        peer.queued[PACKETS] += PREFIX as u64;
        let (link, unsent) = (&self.connections[number].link, &mut peer.outbox.bytes);
        unsent.extend(frame::prefix(Notice { notices }.into(), 0));
        match os::send_regions(&link.socket, [Region::of(unsent), Region::EMPTY]) {
            Ok(written) => drop(unsent.drain(..written)),
            Err(Errno::PIPE | Errno::CONNRESET) => unsent.clear(),
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(cause) => self.fail(to, link.port, cause),
        }
        if !self.peers[&to].outbox.bytes.is_empty() {
            self.flush_later(to, Hold::No);
        }
        true
    }

    /// Writes what is queued for `to`, and then `tail`, of which it queues what the socket does not take. True if nothing
    /// is left, or if the link has ended.
    pub(super) fn flush(&mut self, to: Rank, mut tail: Region) -> bool {
        let peer = self.peers.get_mut(&to).expect("connected");
        if peer.ending.is_some() || peer.outbox.bytes.is_empty() {
            return true;
        }
        let (mut unsent, number) = (std::mem::take(&mut peer.outbox.bytes), peer.data.expect("connected"));
        let written = self.put(number, [Region::of(&mut unsent), tail]);
        tail = tail.after(written - unsent.drain(..written.min(unsent.len())).len());
        if !tail.is_empty() {
            unsent.extend(tail.to_vec());
        }
        let outbox = &mut self.peers.get_mut(&to).expect("connected").outbox;
        outbox.bytes = unsent;
        outbox.sent_at = Some(self.polls);
        outbox.bytes.is_empty()
    }

    /// Makes the next poll write what is queued for `to`.
    pub(super) fn flush_later(&mut self, to: Rank, hold: Hold) {
        self.must_flush |= hold != Hold::Deferred;
        if !self.flushing.contains(&to) {
            self.flushing.push(to);
        }
    }

    #[inline]
    pub(super) fn flush_all(&mut self) {
        if !self.flushing.is_empty() {
            let mut flushing = std::mem::take(&mut self.flushing);
            flushing.retain(|&peer| !self.flush(peer, Region::EMPTY));
            self.flushing = flushing;
        }
        self.must_flush = !self.flushing.is_empty();
    }

    /// Reads once from a connection. False if there was nothing.
    pub(super) fn fill(&mut self, number: usize) -> bool {
        let Admitted { peer: rank, port, purpose, .. } = self.connections[number].link;
        let (stream, read) = match purpose {
            Purpose::Payloads => (PAYLOADS, self.read_payload(number)),
            _ => (PACKETS, self.read_packets(number)),
        };
        let len = match read {
            Ok(len @ 1..) => len,
            Err(Errno::AGAIN | Errno::INTR) => return false,
            Ok(0) | Err(Errno::CONNRESET) => return self.stop_reading(number, None),
            Err(cause) => return self.stop_reading(number, Some(cause)),
        };
        let peer = self.peers.get_mut(&rank).expect("connected");
        peer.received[stream] += len as u64;
        self.traffic[port].note_received(len, false);
        if !self.waking.is_empty() && !peer.is_behind() {
            self.waking.remove(&rank);
        }
        self.steps = self.steps.wrapping_add(1);
        self.warm(number);
        true
    }

    fn read_packets(&mut self, number: usize) -> Result<usize, Errno> {
        let Connection { link, held, .. } = &mut self.connections[number];
        if *held {
            let mut count = [0; 8];
            match rustix::net::recv(&link.socket, &mut count, RecvFlags::PEEK)? {
                (8, _) if self.peers[&link.peer].received[PACKETS] >= u64::from_le_bytes(count) => {
                    *held = link.socket.read_exact(&mut count).is_err();
                }
                (1.., _) => return Err(Errno::AGAIN),
                (0, _) => return Ok(0),
            }
        }
        // The middle of a page, against 4K aliasing with the kernel's pages.
        let buffer = self.buffer.part(self.buffer.start().wrapping_add(2048).align_offset(4096), READ);
        let (start, kept) = match self.unfinished.take() {
            // The packet goes on where it is, if the rest of it fits there.
            Some((its, bytes)) if its == number && bytes.addresses().start <= buffer.addresses().start + READ / 2 => {
                (bytes.addresses().start - buffer.addresses().start, bytes.len())
            }
            unfinished => {
                if let Some((its, bytes)) = unfinished {
                    self.connections[its].partial = bytes.to_vec();
                }
                let partial = std::mem::take(&mut self.connections[number].partial);
                buffer.write(&partial);
                (0, partial.len())
            }
        };
        self.unfinished = (kept > 0).then_some((number, buffer.part(start, kept)));
        let len =
            os::receive_regions(&self.connections[number].link.socket, [buffer.after(start + kept), Region::EMPTY])?;
        if len > 0 {
            self.unfinished = None;
            self.reading = Some((number, buffer.part(start, kept + len)));
        }
        Ok(len)
    }

    /// Stops watching a connection that has ended or failed. Always returns false, which [`Self::fill`] passes on.
    #[cold]
    fn stop_reading(&mut self, number: usize, failure: Option<Errno>) -> bool {
        let Admitted { peer, port, .. } = self.connections[number].link;
        match failure {
            Some(cause) => self.fail(peer, port, cause),
            None if self.is_inter_job() => {
                self.end_link(peer, port, Ending::ClosedByPeer, "it has closed the connection")
            }
            // A rank of this job has finalized or died. If it has died, the launcher ends the job, and knows more.
            None => {}
        }
        self.cool();
        self.connections[number].is_over = true;
        let _ = epoll::delete(&*self.poller, &self.connections[number].link.socket);
        false
    }

    /// Takes the next packet from the bytes that have been read. Its payload lies in `buffer`, which is never freed.
    pub(super) fn parse(&mut self) -> Option<Packet<'static>> {
        while let Some((number, mut bytes)) = self.reading.take() {
            let Admitted { peer: from, port, .. } = self.connections[number].link;
            if let Some((_, len)) = frame::peek(bytes).filter(|(_, len)| *len > MAX_PAYLOAD) {
                self.fail(from, port, format_args!("a packet of {len} bytes"));
                self.close_connections(from);
                break;
            }
            let Some((header, payload)) = frame::take_packet(&mut bytes) else {
                self.unfinished = Some((number, bytes));
                break;
            };
            self.reading = (!bytes.is_empty()).then_some((number, bytes));
            if header.kind() != Notice::KIND {
                return Some(Packet { from, header, payload });
            }
            self.handle_notices(from, port, Notice::from(header).notices);
        }
        self.placed.take()
    }

    #[cold]
    fn handle_notices(&mut self, peer: Rank, port: usize, notices: u8) {
        if notices & ACK_REQUEST != 0 {
            for (_, connection) in self.open_connections(peer) {
                // This sends the acknowledgement that the kernel has been delaying.
                let _ = connection.link.socket.set_tcp_quickack(true);
            }
        }
        if notices & GOODBYE != 0 {
            self.end_link(peer, port, Ending::Goodbye, "it has finalized");
        }
    }
}
