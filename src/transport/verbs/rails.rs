//! Verbs as a transport. The first port carries packets and atomics, and long reads and writes are striped over all.
//!
//! A rank's nth port talks to its peer's nth. An address and a key hold those of the ports one after the other.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use rustix::event::epoll;
use smallvec::SmallVec;

use super::card::card;
use super::nic::{Target, Usage, Work};
use super::state::Verbs;
use crate::bootstrap::Rank;
use crate::config::Settings;
use crate::error::{Context, Result};
use crate::os::Region;
use crate::transport::address::AddressBook;
use crate::transport::device::Device;
use crate::transport::failures::Failures;
use crate::transport::interface::{
    Atomic, Atomics, Attributes, Event, Key, Post, Remote, Rights, Status, Transport, WorkId,
};
use crate::transport::packet::{Header, Payload};

const MAX_RAILS: usize = 8;
/// Each port registers its stripe, which costs more than a shorter stripe would gain.
const SHORTEST_STRIPE: usize = 128 << 10;
const SEPARATOR: u8 = b'/';

pub struct Rails {
    rails: Vec<Verbs>,
    attributes: Attributes,
    failures: Rc<RefCell<Failures>>,
    /// For each post that is striped, how many parts will complete before its last.
    parts: FxHashMap<WorkId, usize>,
}

impl Rails {
    /// Opens the first of `devices`, or all of them if the settings name them.
    pub fn open(book: AddressBook, settings: &'static Settings, devices: &[Device]) -> Result<Self> {
        let mut names: Vec<_> = devices.iter().map(|device| device.name.clone()).collect();
        names.truncate(if settings.net_devices.negated { 1 } else { usize::MAX });
        // Ports with different names may be on different fabrics, so all ranks take them in one order.
        names.sort();
        let failures = Rc::new(RefCell::new(Failures::new()?));
        let open = |(at, name)| {
            let whole = book.lookup.clone();
            let lookup =
                move |peer| Ok(whole(peer)?.split(|&byte| byte == SEPARATOR).nth(at).unwrap_or_default().into());
            Verbs::open(
                AddressBook { lookup: Arc::new(lookup), ..book.clone() },
                settings,
                name,
                at == 0,
                failures.clone(),
            )
        };
        let rails = names.into_iter().take(MAX_RAILS).enumerate().map(open).collect::<Result<Vec<_>>>()?;
        let wake_fd = |whose: usize| {
            let any = epoll::create(epoll::CreateFlags::CLOEXEC)?;
            epoll::add(&any, &*failures.borrow(), epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
            for wake_fds in rails.iter().filter_map(|rail| rail.attributes.wake_fds.as_ref()) {
                epoll::add(&any, &wake_fds[whose], epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
            }
            rustix::io::Result::Ok(Arc::new(any))
        };
        let wake_fds = Some([wake_fd(0).context("verbs")?, wake_fd(1).context("verbs")?]);
        let address = rails.iter().map(|rail| &rail.attributes.address[..]).collect::<Vec<_>>().join(&SEPARATOR);
        let attributes = Attributes { address, wake_fds, poll_backoff: None, ..rails[0].attributes };
        Ok(Self { rails, attributes, failures, parts: FxHashMap::default() })
    }

    /// Whether packets that `send` has taken could be lost if this process exited now.
    pub fn is_delivering(&mut self) -> bool {
        self.rails[0].is_delivering()
    }

    /// Counts the completion of one stripe of a post. True if it was the last.
    fn complete_stripe(&mut self, id: WorkId) -> bool {
        let Some(left) = self.parts.remove(&id) else { return true };
        if left > 1 {
            self.parts.insert(id, left - 1);
        }
        false
    }

    /// The next event on the way to reporting a failed link. Call it when the completion queues are empty.
    #[cold]
    fn report_failure(&mut self) -> Option<Event> {
        if let Some(lost) = self.failures.borrow_mut().take(None) {
            return Some(Event::Lost(lost));
        }
        let peers = self.failures.borrow().unreported_peers();
        for peer in peers {
            let mut is_flushed = true;
            for rail in &mut self.rails {
                is_flushed &= rail.disconnect(peer);
            }
            if !is_flushed {
                continue;
            }
            let mut posts: Vec<_> = self.rails.iter_mut().flat_map(|rail| rail.take_flushed(peer)).collect();
            posts.retain(|&id| self.complete_stripe(id));
            let mut failures = self.failures.borrow_mut();
            let lost = failures.take(Some(peer))?;
            return failures.report(posts, lost);
        }
        self.failures.borrow().clear_event();
        None
    }

    fn post(&mut self, remote: Remote, work: impl Fn(Target) -> Work, local: Region<'static>, id: WorkId) -> Post {
        let keys = remote.key.bytes().chunks(Target::LEN);
        let count = keys.len().min(self.rails.len()).min(local.len() / SHORTEST_STRIPE).max(1);
        let (to, rails) = (remote.peer, &mut self.rails[..count]);
        let Some(targets) = keys.map(|key| Target::of(key, remote.offset)).collect::<Option<SmallVec<[_; 2]>>>() else {
            return Post::Refused;
        };
        // Checking a port starts its connection, so all ports are checked.
        if rails.iter_mut().map(|rail| rail.has_room(to)).filter(|has_room| !has_room).count() > 0 {
            return if self.failures.borrow().has_failed(to) { Post::Refused } else { Post::NoRoom };
        }
        let stage = |(at, (rail, target)): (usize, (&mut Verbs, Target))| {
            let [start, end] = [at, at + 1].map(|cut| local.len() * cut / count);
            let (work, part) = (work(target.after(start)), local.part(start, end - start));
            Some((work, (part, rail.stage(work, part)?)))
        };
        let Some(parts) = rails.iter_mut().zip(targets).enumerate().map(stage).collect::<Option<SmallVec<[_; 2]>>>()
        else {
            return Post::Refused;
        };
        for (rail, (work, part)) in rails.iter_mut().zip(parts) {
            rail.post(to, work, part, id);
        }
        if count > 1 {
            self.parts.insert(id, count - 1);
        }
        Post::Pending(id)
    }
}

impl Transport for Rails {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn send(&mut self, to: Rank, header: Header, payload: Payload) -> Post {
        self.rails[0].send(to, header, payload)
    }

    fn read(&mut self, from: Remote, into: Region<'static>, id: WorkId) -> Post {
        self.post(from, Work::Read, into, id)
    }

    fn write(&mut self, to: Remote, from: Region<'static>, id: WorkId) -> Post {
        self.post(to, Work::Write, from, id)
    }

    fn atomic(&mut self, at: Remote, atomic: Atomic, fetched: Region<'static>, id: WorkId) -> Post {
        match self.attributes.atomics {
            Atomics::None => Post::Refused,
            _ => self.post(at, |target| Work::Atomic(target, atomic), fetched, id),
        }
    }

    fn register(&mut self, region: Region<'static>, rights: Rights) -> Option<Key> {
        let register = |rail: &mut Verbs| {
            let registration = rail.pin(region, Usage::Remote(rights))?;
            let key = registration.target().to_key();
            rail.registered.insert(key.clone(), registration);
            Some(key)
        };
        let keys: Vec<_> =
            self.rails.iter_mut().take((region.len() / SHORTEST_STRIPE).max(1)).map_while(register).collect();
        Key::new(&keys.iter().flat_map(Key::bytes).copied().collect::<Vec<_>>())
    }

    fn deregister(&mut self, key: &Key) {
        for (rail, key) in self.rails.iter_mut().zip(key.bytes().chunks(Target::LEN).filter_map(Key::new)) {
            rail.registered.remove(&key);
        }
    }

    /// Polls the first port last, since it may never run out of packets.
    fn poll(&mut self) -> Option<Event> {
        if let Some(event) = self.failures.borrow_mut().next_event() {
            return Some(event);
        }
        for rail in (0..self.rails.len()).rev() {
            while let Some(event) = self.rails[rail].poll() {
                match event {
                    Event::Completion(id) if !self.complete_stripe(id) => {}
                    event => return Some(event),
                }
            }
        }
        let has_failure = self.failures.borrow().has_unreported();
        if has_failure { self.report_failure() } else { None }
    }

    fn release(&mut self) {
        self.rails[0].release();
    }

    fn arm(&mut self) {
        self.rails.iter().flat_map(|rail| [&rail.packets, &rail.hellos]).for_each(|pool| pool.completions.arm());
    }

    fn wake(&mut self, peer: Rank) {
        self.rails[0].greet(peer);
    }

    #[inline]
    fn status(&self) -> Status {
        // Every work request is signalled, so a completion channel announces all but the time to repeat a hello.
        let needs_polling =
            self.rails.iter().any(|rail| !rail.unanswered.is_empty()) || self.failures.borrow().has_unreported();
        let busy = needs_polling || !self.rails[0].waking.is_empty();
        Status {
            busy,
            needs_polling,
            unsent: false,
            steps: self.rails.iter().fold(0, |sum, rail| rail.steps.wrapping_add(sum)),
        }
    }

    fn heard(&self, peer: Rank) -> u64 {
        self.rails[0].peers.get(&peer).map_or(0, |peer| peer.received)
    }

    fn route(&self, peer: Rank, _: bool) -> Result<Option<String>> {
        let (first, names) = (&self.rails[0], self.rails.iter().map(|rail| &*rail.name).collect::<Vec<_>>());
        Ok((card(&first.book, peer)?.is_roce == first.nic.port.is_roce)
            .then(|| format!("verbs over {}", names.join(" and "))))
    }

    fn traffic(&self) -> Vec<(String, u64, u64)> {
        self.rails.iter().map(|rail| (rail.name.clone(), rail.traffic[0], rail.traffic[1])).collect()
    }
}
