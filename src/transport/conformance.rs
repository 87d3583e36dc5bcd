//! What the trait promises. This file checks each transport on a rank's link to itself, and its modules check the
//! networks and shared memory between two ranks.

mod pair;
mod paired;
mod setup;
mod shm;
mod tcp;
mod waking;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use self::setup::{LONG, Open, filled, open_tcp, settings};
use super::interface::{Atomic, Atomics, Event, Key, Post, Remote, Rights, Transport, WorkId};
use super::links::Links;
use super::net::AddressBook;
use super::ofi;
use super::packet::{Numbered, Payload};
use super::sim;
use crate::bootstrap::{Job, Places};
use crate::os::Scratch;

struct Loop<'a> {
    transport: &'a mut dyn Transport,
    packets: Vec<(u64, Vec<u8>)>,
    sent: u64,
    deadline: Instant,
}

impl Loop<'_> {
    fn poll(&mut self) -> Option<WorkId> {
        assert!(Instant::now() < self.deadline, "it hangs");
        match self.transport.poll()? {
            Event::Packet(packet) => self.packets.push((Numbered::from(packet.header).number, packet.payload.to_vec())),
            Event::Completion(id) => return Some(id),
            Event::Lost(lost) => panic!("{lost:?}"),
        }
        self.transport.release();
        None
    }

    /// Retries a post and polls until it completes. False if it was refused.
    fn finish(&mut self, mut post: impl FnMut(&mut dyn Transport, WorkId) -> Post) -> bool {
        loop {
            match post(self.transport, WorkId(7)) {
                Post::Done => return true,
                Post::Refused => return false,
                Post::NoRoom => assert_eq!(self.poll(), None),
                Post::Pending(id) => {
                    let completed = std::iter::repeat_with(|| self.poll()).flatten().next();
                    assert_eq!((id, completed), (WorkId(7), Some(WorkId(7))));
                    return true;
                }
            }
        }
    }

    fn send(&mut self, bytes: &[u8]) {
        let (memory, header) = (filled(bytes), Numbered { number: self.sent }.into());
        assert!(self.finish(|it, _| it.send(0, header, Payload::whole(&memory.region().into()))));
        self.sent += 1;
    }

    fn drain(&mut self) {
        while (self.packets.len() as u64) < self.sent {
            assert_eq!(self.poll(), None);
        }
    }
}

fn pattern(len: usize) -> Vec<u8> {
    let period: Vec<_> = (0..251).map(|at| (at + len) as u8).collect();
    period.repeat(len / 251 + 1)[..len].to_vec()
}

pub fn check(transport: &mut dyn Transport, is_network: bool) {
    let attributes = transport.attributes();
    let (most, reads, windows, atomics) =
        (attributes.max_payload, attributes.reads, attributes.windows, attributes.atomics);
    let long = LONG.min(attributes.max_copy);
    assert!(transport.route(0, true).unwrap().is_some());
    let deadline = Instant::now() + Duration::from_secs(120);
    let mut link = Loop { transport, packets: Vec::new(), sent: 0, deadline };

    let payloads: Vec<_> = [0, 1, 96, 97, 5000, most].repeat(100).into_iter().map(pattern).collect();
    payloads.iter().for_each(|bytes| link.send(bytes));
    link.drain();
    assert!(link.packets == (0..).zip(payloads).collect::<Vec<_>>());

    let (source, target) = (filled(&pattern(long)), filled(&vec![0; long + 16]));
    let foreign = Key::of([1; 3]);
    if let Some(key) =
        link.transport.register(target.region(), if is_network { Rights::Window } else { Rights::Write(0) })
    {
        assert!(link.finish(|it, id| it.write(Remote { peer: 0, key: &key, offset: 8 }, source.region(), id)));
        assert!(target.region().to_vec() == [&[0; 8][..], &pattern(long), &[0; 8]].concat());
        link.transport.deregister(&key);
    } else {
        assert!(is_network && !windows);
    }
    assert!(!link.finish(|it, id| it.write(Remote { peer: 0, key: &foreign, offset: 0 }, source.region(), id)));

    let key = link.transport.register(source.region(), Rights::Read(0));
    assert_eq!(key.is_some(), reads);
    let (remote, into) = (Remote { peer: 0, key: key.as_ref().unwrap_or(&foreign), offset: 3 }, filled(&[0; 70_000]));
    assert_eq!(link.finish(|it, id| it.read(remote, into.region(), id)), reads);
    assert_eq!(into.region().to_vec() == pattern(long)[3..70_003], reads);
    if let Some(key) = &key {
        link.transport.deregister(key);
    }

    let [words, fetched] = [&[5, 40][..], &[0]].map(|words| &*crate::os::keep(Scratch::from_words(words).unwrap()));
    let key = link.transport.register(words.region(), Rights::Window);
    assert_eq!(key.is_some(), windows);
    let swap = |compare, new| Atomic::CompareSwap { compare, new };
    for (atomic, old, new) in [(Atomic::Add(2), 40, 42), (swap(41, 1), 42, 42), (swap(42, 9), 42, 9)] {
        let remote = Remote { peer: 0, key: key.as_ref().unwrap_or(&foreign), offset: 8 };
        assert_eq!(link.finish(|it, id| it.atomic(remote, atomic, fetched.region(), id)), atomics != Atomics::None);
        let expected = if atomics == Atomics::None { (vec![0], vec![5, 40]) } else { (vec![old], vec![5, new]) };
        assert_eq!((fetched.region().to_words(), words.region().to_words()), expected);
    }
    if let Some(key) = &key {
        link.transport.deregister(key);
    }
}

fn check_network(open: Open) {
    let address = Arc::new(OnceLock::<Vec<u8>>::new());
    let published = address.clone();
    let lookup = move |_| Ok(published.get().unwrap().clone());
    let mut transport = open(AddressBook::new((0, Places::new(&[0])), None, settings(), lookup));
    address.set(transport.attributes().address.clone()).unwrap();
    check(&mut *transport, true);
    assert!(transport.heard(0) > 0 && transport.traffic().iter().map(|device| device.received).sum::<u64>() > 1 << 20);
    waking::check(open);
}

#[test]
fn shared_memory_conforms() {
    let settings = settings();
    check(&mut Links::open(&mut Job::join(settings).unwrap(), settings, None).unwrap().shm, false);
}

#[test]
fn sim_conforms() {
    for seed in 0..8 {
        let mut random = sim::Random(seed);
        let conditions = sim::Conditions { refusal: 0, ..sim::Conditions::draw(&mut random, 1) };
        let body = |actor: &sim::Actor| check(Links::simulated(actor, false).to(0), false);
        sim::run(conditions, random, body).unwrap();
    }
}

#[test]
fn tcp_conforms() {
    check_network(&open_tcp);
}

#[test]
#[ignore = "`make test-ofi` runs it, where libfabric is installed"]
fn ofi_conforms() {
    let hints = ofi::Hints {
        providers: None,
        is_one_host: true,
        wants_device_memory: false,
        allows_device: &|name| name == "lo",
        numa_node: 0,
        place: 0,
    };
    check_network(&|book| {
        let offer = ofi::choose(ofi::load(3).unwrap(), &hints).unwrap();
        ofi::open(book, offer, &[0; 16]).unwrap()
    });
}

#[test]
#[cfg(feature = "verbs")]
#[ignore = "`make test-verbs` runs it in a guest that has an RDMA device"]
fn verbs_conforms() {
    for named in ["all", "rxe0,rxe1"] {
        let settings =
            &*Box::leak(Box::new(crate::config::Settings::read(&[("UCX_NET_DEVICES".into(), named.into())]).unwrap()));
        let devices = super::verbs::devices(settings).unwrap();
        check_network(&|mut book| {
            book.settings = settings;
            super::verbs::open(book, &devices, true).unwrap()
        });
    }
}
