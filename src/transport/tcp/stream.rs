//! Writing to the sockets, and reading from them.

use std::io::Read;

use rustix::event::epoll;
use rustix::io::Errno;
use rustix::net::RecvFlags;

use super::frame;
use super::listener::Admitted;
use super::state::{Connection, Ending, READ, Tcp};
use crate::bootstrap::Rank;
use crate::os::{self, Region};
use crate::transport::interface::WorkId;
use crate::transport::packet::Packet;

impl Tcp {
    /// Writes what the socket takes, and returns how much that was.
    fn put(&mut self, number: usize, bytes: Region, more: bool) -> usize {
        let link @ &Admitted { peer, port, .. } = &self.connections[number].link;
        let written = match os::send_region(&link.socket, bytes, more) {
            Ok(written) => written,
            Err(Errno::AGAIN | Errno::INTR) => 0,
            Err(cause) => {
                self.fail_with(peer, port, cause, cause);
                return 0;
            }
        };
        self.traffic[port][0] += written as u64;
        self.steps = self.steps.wrapping_add((written > 0).into());
        if !self.connections[number].is_unconfirmed {
            self.await_confirmation(number);
        }
        written
    }

    /// Sends a frame of notices, if `to` is connected and nothing else waits to go. Tells whether it did.
    ///
    /// A peer that has closed needs no notice, so that is no failure here.
    pub(super) fn notify(&mut self, to: Rank, notices: u8) -> bool {
        let peer = self.peers.get_mut(&to).expect("known");
        if peer.ending.is_some() || peer.direct.is_some() || !peer.unsent.is_empty() {
            return false;
        }
        let Some(number) = peer.data_connection() else { return false };
        peer.unsent.extend(frame::notice(notices));
        peer.queued += frame::PREFIX as u64;
        let link = &self.connections[number].link;
        match os::send_region(&link.socket, Region::of(&mut peer.unsent), false) {
            Ok(written) => drop(peer.unsent.drain(..written)),
            Err(Errno::PIPE | Errno::CONNRESET) => peer.unsent.clear(),
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(cause) => self.fail(to, link.port, cause),
        }
        if !self.peers[&to].unsent.is_empty() {
            self.flush_later(to);
        }
        true
    }

    /// Writes what is queued for `to`. True if nothing is left, or if the link has ended.
    pub(super) fn flush(&mut self, to: Rank) -> bool {
        let peer = self.peers.get_mut(&to).expect("connected");
        if peer.ending.is_some() {
            return true;
        }
        let (mut unsent, number, more) =
            (std::mem::take(&mut peer.unsent), peer.data.expect("connected"), peer.direct.is_some());
        if !unsent.is_empty() {
            let written = self.put(number, Region::of(&mut unsent), more);
            unsent.drain(..written);
        }
        let peer = self.peers.get_mut(&to).expect("connected");
        peer.unsent = unsent;
        peer.wrote_at = Some(self.polls);
        peer.unsent.is_empty()
    }

    /// Makes the next poll write what is queued for `to`.
    pub(super) fn flush_later(&mut self, to: Rank) {
        if !self.flushing.contains(&to) {
            self.flushing.push(to);
        }
    }

    #[inline]
    pub(super) fn flush_all(&mut self) {
        if !self.flushing.is_empty() {
            let mut flushing = std::mem::take(&mut self.flushing);
            flushing.retain(|&peer| !self.flush(peer));
            self.flushing = flushing;
        }
    }

    /// Reads once from a connection. False if there was nothing.
    pub(super) fn fill(&mut self, number: usize) -> bool {
        let Connection { link, decoder, held, .. } = &mut self.connections[number];
        if *held {
            let mut count = [0; 8];
            match rustix::net::recv(&link.socket, &mut count, RecvFlags::PEEK) {
                Ok((8, _)) if self.peers[&link.peer].received >= u64::from_le_bytes(count) => {
                    *held = link.socket.read_exact(&mut count).is_err();
                }
                Ok((1.., _)) | Err(Errno::AGAIN | Errno::INTR) => return false,
                Ok(_) | Err(Errno::CONNRESET) => {}
                Err(cause) => return self.stop_reading(number, Some(cause)),
            }
        }
        // The middle of a page, for the reason that `frame::announce` gives.
        let start = self.buffer.start().wrapping_add(2048).align_offset(4096);
        let (buffer, kept) = (self.buffer.part(start, READ), decoder.partial.len());
        let len = match os::receive_region(&link.socket, decoder.direct.unwrap_or(buffer.after(kept))) {
            Ok(len @ 1..) => len,
            Err(Errno::AGAIN | Errno::INTR) => return false,
            Ok(0) | Err(Errno::CONNRESET) => return self.stop_reading(number, None),
            Err(cause) => return self.stop_reading(number, Some(cause)),
        };
        let peer = self.peers.get_mut(&link.peer).expect("connected");
        peer.received += len as u64;
        self.traffic[link.port][1] += len as u64;
        if !self.waking.is_empty() && peer.received >= peer.wanted {
            self.waking.remove(&link.peer);
        }
        if decoder.direct.is_some() {
            decoder.advance(len);
        } else {
            buffer.write(&decoder.partial);
            self.reading = Some((number, buffer.part(0, kept + len)));
        }
        self.steps = self.steps.wrapping_add(1);
        self.warm(number);
        true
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
        let &mut (number, ref mut bytes) = self.reading.as_mut()?;
        let Connection { link, decoder, .. } = &mut self.connections[number];
        let (from, port) = (link.peer, link.port);
        let exposed = |token| self.registered.get(token as usize).filter(|(peer, _)| *peer == from).map(|it| it.1);
        let parsed = decoder.parse(bytes, exposed);
        if bytes.is_empty() && parsed.as_ref().is_ok_and(Option::is_some) {
            decoder.partial.clear();
        }
        self.reading.take_if(|(_, bytes)| bytes.is_empty());
        if decoder.notices != 0 {
            self.handle_notices(number);
        }
        match parsed {
            Ok(frame) => frame.map(|(header, payload)| Packet { from, header, payload }),
            Err(error) => {
                self.fail(from, port, error);
                self.close_connections(from);
                None
            }
        }
    }

    #[cold]
    fn handle_notices(&mut self, number: usize) {
        let Connection { link, decoder, .. } = &mut self.connections[number];
        let (peer, port, notices) = (link.peer, link.port, std::mem::take(&mut decoder.notices));
        if notices & frame::ACK_REQUEST != 0 {
            // This sends the acknowledgement that the kernel has been delaying.
            let _ = link.socket.set_tcp_quickack(true);
        }
        if notices & frame::GOODBYE != 0 {
            self.end_link(peer, port, Ending::Goodbye, "it has finalized");
        }
    }

    /// Continues the pending write to `to`, and returns its id if it is done.
    ///
    /// On a link that has ended, the write stays pending until the loss is reported.
    pub(super) fn push_direct(&mut self, to: Rank) -> Option<WorkId> {
        let peer = &self.peers[&to];
        if peer.ending.is_some() {
            return None;
        }
        let ((mut rest, id), number) = peer.direct.zip(peer.data).expect("a write is under way");
        if self.flush(to) {
            rest = rest.after(self.put(number, rest, false));
        }
        let peer = self.peers.get_mut(&to).expect("connected");
        let is_done = rest.is_empty() && peer.unsent.is_empty();
        peer.direct = (!is_done).then_some((rest, id));
        is_done.then_some(id)
    }

    pub(super) fn push_writes(&mut self) {
        let mut writing = std::mem::take(&mut self.writing);
        writing.retain(|&peer| {
            let Some(id) = self.push_direct(peer) else { return true };
            self.completed.push(id);
            false
        });
        self.writing = writing;
    }
}
