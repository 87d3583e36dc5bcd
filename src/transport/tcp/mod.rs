//! Packets over TCP.
//!
//! The helper watches no data socket, since every packet would wake it. A wake-up comes on a connection of its own, and
//! says how many bytes the helper has to see.

mod card;
mod connect;
mod dial;
mod frame;
mod hot;
mod interface;
mod listener;
mod silence;

use std::io::Read;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use rustix::event::{Timespec, epoll};
use rustix::io::Errno;
use rustix::net::RecvFlags;
use slab::Slab;

use dial::Dial;
use frame::{Decoder, MAX_PAYLOAD, PREFIX};
use hot::Hot;
pub use interface::{LOOPBACK, devices};
use listener::{Admitted, LISTENER, Listener, TICK, watch};

use super::select::Device;
use super::{Header, Key, MAY_COALESCE, Moved, Packet, Payload, Rank, Transport};
use crate::bootstrap::{self, Job};
use crate::config::Settings;
use crate::error::{Context, Result};
use crate::os::{self, Region, Scratch, Timer};

/// How much one call reads. It holds a partial frame and a whole one.
const READ: usize = 2 * (PREFIX + MAX_PAYLOAD);
/// Packets that may be coalesced go out when they add up to this.
const COALESCE: usize = 32 << 10;
/// With this much unsent, there is no room for another packet.
const MAX_UNSENT: usize = 128 << 10;
/// The longest direct frame. Other packets for its peer wait behind it.
const MAX_DIRECT: usize = 4 << 20;
/// With one connection to read, it is tried directly, and the others are looked at once in so many polls.
const DIRECT_POLLS: u32 = 32;

struct Connection {
    link: Admitted,
    decoder: Decoder,
    /// Whether it was dialled here, and the count that opens the peer's stream has not been met.
    held: bool,
    /// Whether it is in [`Tcp::unconfirmed`].
    is_unconfirmed: bool,
}

#[derive(Default)]
struct Peer {
    /// The connections that this rank sends data on, and wake-ups on.
    data: Option<usize>,
    bell: Option<usize>,
    /// An accepted connection to send on, from the next moment when nothing is half sent.
    offered: Option<usize>,
    unsent: Vec<u8>,
    /// How much of a direct frame's bytes has gone, while there is one.
    direct: Option<usize>,
    /// The poll before which the last write was made.
    wrote_at: Option<u32>,
    /// The bytes of frames that have been queued for it, that have come from it, and that its wake-ups have asked for.
    queued: u64,
    received: u64,
    wanted: u64,
    /// What `received` was when somebody last asked.
    heard: u64,
}

pub struct Tcp {
    listener: Listener,
    /// Watches the data connections, and the listener's watcher.
    poller: Arc<OwnedFd>,
    connections: Slab<Connection>,
    peers: FxHashMap<Rank, Peer>,
    /// The connections that are being made, by peer and by whether they are doorbells.
    dials: FxHashMap<(Rank, bool), Dial>,
    /// The connections whose last bytes are not known to have been acknowledged.
    unconfirmed: Vec<usize>,
    /// It runs while there are either.
    timer: Timer,
    /// The peers with unsent bytes, and those whose wake-up has not been met.
    flushing: Vec<Rank>,
    waking: FxHashSet<Rank>,
    exposed: Slab<(Rank, Region)>,
    buffer: Scratch,
    /// The connection that the buffer's bytes came from, and those that have not been parsed.
    reading: Option<(usize, Region)>,
    ready: Vec<u64>,
    /// The connection that had the last bytes, unless several are active.
    hot: Option<Hot>,
    polls: u32,
    progressed: bool,
    /// Bytes sent and received, for each of the listener's ports.
    traffic: Vec<[u64; 2]>,
    settings: &'static Settings,
}

pub fn open(job: &Job, settings: &'static Settings, devices: &[Device]) -> Result<Box<dyn Transport>> {
    let listener = Listener::open(job, interface::ports(devices), settings)?;
    let poller = Arc::new(epoll::create(epoll::CreateFlags::CLOEXEC).context("cannot watch sockets")?);
    watch(&poller, &*listener.watcher, LISTENER).context("cannot watch sockets")?;
    let timer = Timer::new().context("cannot make a timer")?;
    watch(&poller, &timer, TICK).context("cannot watch a timer")?;
    Ok(Box::new(Tcp {
        traffic: vec![[0; 2]; listener.ports.len()],
        listener,
        poller,
        connections: Slab::new(),
        peers: FxHashMap::default(),
        dials: FxHashMap::default(),
        unconfirmed: Vec::new(),
        timer,
        flushing: Vec::new(),
        waking: FxHashSet::default(),
        exposed: Slab::new(),
        buffer: Scratch::new(READ + 4096)?,
        reading: None,
        ready: Vec::new(),
        hot: None,
        polls: 0,
        progressed: false,
        settings,
    }))
}

fn ready_keys(watcher: &OwnedFd, keys: &mut Vec<u64>) {
    let mut events = [MaybeUninit::uninit(); 64];
    if let Ok((events, _)) = epoll::wait(watcher, &mut events, Some(&Timespec::default())) {
        keys.extend(events.iter().map(|event: &epoll::Event| event.data.u64()));
    }
}

impl Tcp {
    fn fail(&self, peer: Rank, port: usize, cause: impl std::fmt::Display) -> ! {
        let device = &self.listener.ports[port].device;
        bootstrap::abort_for_link(peer, format_args!("{device} (tcp)"), cause)
    }

    /// Writes what the socket takes, and returns how much that was.
    fn put(&mut self, number: usize, bytes: Region, more: bool) -> usize {
        let link = &self.connections[number].link;
        let written = match os::send_region(&link.socket, bytes, more) {
            Ok(written) => written,
            Err(Errno::AGAIN | Errno::INTR) => 0,
            Err(cause) => self.fail(link.peer, link.port, cause),
        };
        self.traffic[link.port][0] += written as u64;
        self.progressed |= written > 0;
        if !self.connections[number].is_unconfirmed {
            self.await_confirmation(number);
        }
        written
    }

    /// Tells whether nothing is left unsent.
    fn flush(&mut self, to: Rank) -> bool {
        let peer = self.peers.get_mut(&to).expect("connected");
        let (mut unsent, number, more) =
            (std::mem::take(&mut peer.unsent), peer.data.expect("connected"), peer.direct.is_some());
        if !unsent.is_empty() {
            // SAFETY: the vector is not touched during the call.
            let written = self.put(number, unsafe { Region::new(unsent.as_mut_ptr(), unsent.len()) }, more);
            unsent.drain(..written);
        }
        let peer = self.peers.get_mut(&to).expect("connected");
        (peer.unsent, peer.wrote_at) = (unsent, Some(self.polls));
        peer.unsent.is_empty()
    }

    fn flush_later(&mut self, to: Rank) {
        if !self.flushing.contains(&to) {
            self.flushing.push(to);
        }
    }

    /// Reads from a connection, and tells whether there was anything.
    fn fill(&mut self, number: usize) -> bool {
        let Connection { link, decoder, held, .. } = &mut self.connections[number];
        if *held {
            let mut count = [0; 8];
            match rustix::net::recv(&link.socket, &mut count, RecvFlags::PEEK) {
                Ok((8, _)) if self.peers[&link.peer].received >= u64::from_le_bytes(count) => {
                    *held = link.socket.read_exact(&mut count).is_err();
                }
                Ok((1.., _)) | Err(Errno::AGAIN | Errno::INTR) => return false,
                Ok(_) | Err(Errno::CONNRESET) => {}
                Err(cause) => {
                    let (peer, port) = (link.peer, link.port);
                    self.fail(peer, port, cause)
                }
            }
        }
        // The middle of a page, for the reason that `frame::announce` gives.
        let start = self.buffer.region().start().wrapping_add(2048).align_offset(4096);
        let (buffer, kept) = (self.buffer.region().part(start, READ), decoder.partial.len());
        let len = match os::receive_region(&link.socket, decoder.direct.unwrap_or(buffer.after(kept))) {
            Ok(len @ 1..) => len,
            Err(Errno::AGAIN | Errno::INTR) => return false,
            // The peer has finalized or died. In that case the launcher ends the job, and knows more about it.
            Ok(0) | Err(Errno::CONNRESET) => {
                self.cool();
                let _ = epoll::delete(&*self.poller, &self.connections[number].link.socket);
                return false;
            }
            Err(cause) => {
                let (peer, port) = (link.peer, link.port);
                self.fail(peer, port, cause)
            }
        };
        let peer = self.peers.get_mut(&link.peer).expect("connected");
        (peer.received, self.traffic[link.port][1]) =
            (peer.received + len as u64, self.traffic[link.port][1] + len as u64);
        if !self.waking.is_empty() && peer.received >= peer.wanted {
            self.waking.remove(&link.peer);
        }
        if decoder.direct.is_some() {
            decoder.advance(len);
        } else {
            buffer.write(&decoder.partial);
            self.reading = Some((number, buffer.part(0, kept + len)));
        }
        self.progressed = true;
        self.warm(number);
        true
    }

    fn parse(&mut self) -> Option<Packet> {
        let (number, bytes) = self.reading.as_mut()?;
        let Connection { link, decoder, .. } = &mut self.connections[*number];
        let (from, port) = (link.peer, link.port);
        let exposed = |token| self.exposed.get(token as usize).filter(|(peer, _)| *peer == from).map(|it| it.1);
        let parsed = decoder.parse(bytes, exposed);
        if bytes.is_empty() && parsed.as_ref().is_ok_and(Option::is_some) {
            decoder.partial.clear();
        }
        self.reading.take_if(|(_, bytes)| bytes.is_empty());
        parsed.unwrap_or_else(|error| self.fail(from, port, error)).map(|(header, payload)| Packet {
            from,
            header,
            payload,
        })
    }
}

impl Transport for Tcp {
    fn route(&self, peer: Rank) -> String {
        let port = self.listener.route(peer, true).ok().flatten().map(|route| &self.listener.ports[route.port]);
        port.map_or("no route".into(), |port| format!("tcp over {} ({})", port.device, port.address))
    }

    fn can_reach(&mut self, peer: Rank, same_settings: bool) -> Result<bool> {
        Ok(self.listener.route(peer, same_settings)?.is_some())
    }

    fn piece(&self, _: Rank, _: usize) -> usize {
        MAX_PAYLOAD
    }

    fn send(&mut self, to: Rank, header: Header, payload: Payload) -> bool {
        if self.connection(to, false).is_none() {
            return false;
        }
        let peer = self.peers.get_mut(&to).expect("connected");
        if peer.direct.is_some() || peer.unsent.len() >= MAX_UNSENT {
            return false;
        }
        peer.unsent.extend(frame::prefix(header, payload.len));
        os::extend_with(&mut peer.unsent, payload.len, |room| payload.write(room));
        peer.queued += (PREFIX + payload.len) as u64;
        // Only a burst is held back: the first packet since the last poll goes at once.
        let in_burst =
            header.flags() & MAY_COALESCE != 0 && peer.wrote_at == Some(self.polls) && self.settings.async_progress;
        if in_burst && peer.unsent.len() < COALESCE || !self.flush(to) {
            self.flush_later(to);
        }
        true
    }

    fn next(&mut self) -> Option<Packet> {
        if let Some(packet) = self.parse() {
            return Some(packet);
        }
        if !self.flushing.is_empty() {
            let mut flushing = std::mem::take(&mut self.flushing);
            flushing.retain(|&peer| !self.flush(peer));
            self.flushing = flushing;
        }
        self.polls = self.polls.wrapping_add(1);
        if let Some(hot) = self.hot.filter(|_| !self.polls.is_multiple_of(DIRECT_POLLS) && self.ready.is_empty()) {
            self.fill(hot.number);
            return self.parse();
        }
        if self.ready.is_empty() {
            ready_keys(&self.poller, &mut self.ready);
            self.ready.extend(self.hot.filter(Hot::is_unwatched).map(|hot| hot.number as u64));
        }
        while let Some(key) = self.ready.pop() {
            if key == LISTENER {
                self.attend_listener();
                self.progressed = true;
            } else if key == TICK {
                self.tick();
            } else if self.fill(key as usize)
                && let Some(packet) = self.parse()
            {
                return Some(packet);
            }
        }
        None
    }

    fn release(&mut self) {}

    fn is_busy(&self) -> bool {
        !(self.flushing.is_empty() && self.waking.is_empty() && self.reading.is_none())
    }

    fn has_unsent(&self) -> bool {
        !self.flushing.is_empty()
    }

    fn has_progressed(&mut self) -> bool {
        std::mem::take(&mut self.progressed)
    }

    fn has_heard(&mut self, peer: Rank) -> bool {
        self.peers.get_mut(&peer).is_some_and(|peer| std::mem::replace(&mut peer.heard, peer.received) != peer.received)
    }

    fn wake(&mut self, peer: Rank) {
        if let Some(bell) = self.connection(peer, true) {
            self.ring(bell);
        }
    }

    fn doorbells(&self) -> Option<[Arc<OwnedFd>; 2]> {
        Some([self.poller.clone(), self.listener.watcher.clone()])
    }

    fn arm(&mut self) {
        self.cool();
    }

    fn expose(&mut self, peer: Rank, region: Region, writable: bool) -> Option<Key> {
        writable.then(|| Key { address: 1, token: self.exposed.insert((peer, region)) as u32 })
    }

    fn withdraw(&mut self, key: Key) {
        self.exposed.remove(key.token as usize);
    }

    fn write(&mut self, to: Rank, key: Key, offset: usize, from: Region) -> Moved {
        let Some(number) = self.connection(to, false) else { return Moved::Pending };
        let from = from.part(0, from.len().min(MAX_DIRECT));
        let peer = self.peers.get_mut(&to).expect("connected");
        let mut sent = *peer.direct.get_or_insert_with(|| {
            let before = peer.unsent.len();
            frame::announce(&mut peer.unsent, key.token, offset, from);
            peer.queued += (peer.unsent.len() - before + from.len()) as u64;
            0
        });
        if self.flush(to) {
            sent += self.put(number, from.after(sent), false);
        }
        self.peers.get_mut(&to).expect("connected").direct = Some(sent).filter(|&sent| sent < from.len());
        if sent < from.len() { Moved::Pending } else { Moved::Bytes(sent) }
    }

    fn traffic(&self) -> Vec<(String, u64, u64)> {
        let ports = self.listener.ports.iter().zip(&self.traffic);
        ports.map(|(port, &[sent, received])| (port.device.clone(), sent, received)).collect()
    }
}
