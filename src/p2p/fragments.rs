//! Eager messages that come in several packets.

use super::message::{Body, Destination, Message, Partial, Receive};
use super::packets::Eager;
use super::state::P2p;
use crate::device::Writer;
use crate::error::Result;
use crate::os::Region;
use crate::progress::MORE;
use crate::transport::{Packet, Rank};

impl P2p {
    /// Handles a packet that continues a message.
    #[inline(always)]
    pub fn try_continue(&mut self, &Packet { from, header, payload }: &Packet) -> bool {
        header.kind() == Eager::KIND && header.flags() & MORE != 0 && self.append(from, payload)
    }

    #[inline(never)]
    pub(super) fn on_fragment(&mut self, Packet { from, header, payload }: Packet) -> Result<()> {
        if header.flags() & MORE == 0 {
            let (envelope, len) = (Eager::from(header).envelope(), Eager::from(header).len as usize);
            ensure!(len <= super::credit::LONGEST_EAGER, Intern, "an eager message of {len} bytes");
            ensure!(self.partial_of.get(from).is_none(), Intern, "a message began within another");
            let into = match self.take_posted(envelope, len) {
                Some(receive) => {
                    self.record_match(envelope, len, &receive);
                    Destination::Posted(receive)
                }
                None => Destination::Held(self.pool.take(len)?),
            };
            let number = self.partials.insert(Partial { envelope, len, arrived: 0, into, writer: Writer::default() });
            *self.partial_of.entry(from) = Some(number as u32);
        }
        ensure!(self.append(from, payload), Intern, "bytes that belong to no message");
        Ok(())
    }

    /// Appends `bytes` to the partial message of `from`. False if there is none, or if it is too short for them.
    #[inline(never)]
    fn append(&mut self, from: Rank, bytes: Region) -> bool {
        let partial = self.partial_of.get(from).map(|number| &mut self.partials[number as usize]);
        let Some(partial) = partial.filter(|partial| bytes.len() <= partial.len - partial.arrived) else {
            return false;
        };
        match &partial.into {
            Destination::Held(held) => held.region().after(partial.arrived).fetch_from(bytes),
            Destination::Posted(Receive { buffer, request, .. }) => {
                self.engine.note_buffer(*request);
                let (start, end) = (partial.arrived.min(buffer.len()), partial.len.min(buffer.len()));
                let bytes = bytes.part(0, bytes.len().min(end - start));
                self.engine.store(&mut partial.writer, (buffer, end), start, bytes, Some(*request));
            }
        }
        partial.arrived += bytes.len();
        if partial.arrived == partial.len {
            self.end_partial(from);
        }
        true
    }

    #[inline(never)]
    fn end_partial(&mut self, from: Rank) {
        let number = self.partial_of.entry(from).take().expect("it has just been added to");
        let Partial { envelope, len, into, .. } = self.partials.remove(number as usize);
        match into {
            Destination::Posted(receive) => self.complete(from, len, receive.request),
            Destination::Held(bytes) => {
                let message = Message { from, len, body: Body::Eager(bytes) };
                match self.take_posted(envelope, len) {
                    Some(receive) => self.deliver(envelope, message, receive),
                    None => self.keep(envelope, message),
                }
            }
        }
    }
}
