//! Damaged packets of every kind, fed to a lone rank that has operations of every kind under way with itself.

use std::rc::Rc;
use std::sync::Arc;

use proptest::prelude::*;

use super::{Cx, Mpi, PROCESS, Program, ThreadLevel, initialize};
use crate::handle::Owner;
use crate::model::{Basic, Buffer, Comm, Datatype, Group, Recipe, Unit};
use crate::os::{Region, Scratch};
use crate::p2p::{ANY, Address, Envelope, Messaging as _, Mode, P2p};
use crate::progress::{Engine, Progress as _};
use crate::rma::{self, Memory, Rma};
use crate::transport::{Header, Links, Packet};

const LEN: usize = 70_000;
const GUARD: u8 = 0xa5;

/// Mostly small numbers, which name what exists.
fn word() -> impl Strategy<Value = u64> {
    let edges = [
        LEN as u64 - 8,
        LEN as u64,
        LEN as u64 + 1,
        1 << 31,
        1 << 32,
        i64::MAX as u64,
        1 << 63,
        u64::MAX - 7,
        u64::MAX,
    ];
    prop_oneof![6 => 0..3u64, 2 => 0..70u64, 2 => prop::sample::select(edges.to_vec()), 1 => any::<u64>()]
}

fn strided() -> Arc<Datatype> {
    let old = Datatype::basic(Basic::Byte).clone();
    Datatype::new(Recipe::Vector { count: LEN / 8, block: 4, stride: 8, unit: Unit::Extents, old }).unwrap()
}

fn packet() -> impl Strategy<Value = (Header, Vec<u8>)> {
    let words =
        prop::collection::vec(word(), 0..4).prop_map(|words| words.iter().flat_map(|it| it.to_ne_bytes()).collect());
    let datatype = (any::<usize>(), 0..3u8).prop_map(|(at, flip)| {
        let mut bytes = strided().to_bytes();
        let at = at % bytes.len();
        bytes[at] ^= flip;
        bytes
    });
    let payload = prop_oneof![4 => words, 1 => prop::collection::vec(any::<u8>(), 0..40), 1 => datatype];
    let kind = prop_oneof![4 => 0..8u8, 6 => 32..43u8, 1 => 64..69u8, 1 => any::<u8>()];
    let flags = prop_oneof![3 => 0..4u8, 1 => any::<u8>()];
    // The first field names a window or a transfer, and an operation and its type follow it.
    let operation = prop_oneof![0..3u64, (0..16u64, 0..70u64).prop_map(|(op, basic)| op | basic << 8)];
    (kind, flags, 0..3u64, operation, [word(), word()], payload).prop_map(
        |(kind, flags, name, operation, [second, third], payload)| {
            let first = u64::from(kind) | name << 16 | operation << 48;
            (Header::from_words([first, second, third]).with_flags(flags), payload)
        },
    )
}

/// Replaces all protocol state, and starts operations on `parts`.
fn set_up(cx: &mut Cx, parts: [Region; 5]) {
    let settings =
        Box::leak(Box::new(crate::config::Settings::read(&[("MPICH_RMA_FORCE_MESSAGES".into(), "1".into())]).unwrap()));
    while cx.engine().links.next_near().is_some() {
        cx.engine().links.release_near();
    }
    let core = cx.endpoint();
    let mut job = crate::bootstrap::Job::join(settings).unwrap();
    let links = Links::open(&mut job, settings, None).unwrap();
    let alarm = crate::progress::Alarm::new(false).unwrap();
    (core.p2p, core.rma) = (P2p::new(Engine::new(links, 1, settings, alarm, false), 0, 1), Rma::default());
    let comm = Rc::new(Comm::new(0, Arc::new(Group::range(0, 1)), 0));
    rma::create(cx, &comm, Memory::Given(parts[0], None), 1).unwrap();
    rma::create(cx, &comm, Memory::Dynamic, 1).unwrap();
    let p2p = cx.p2p();
    // SAFETY: the datatype spans less than the part, which outlives the case.
    let spread = |part: Region| unsafe { Buffer::new(part.start(), 1, &strided()) };
    for (tag, from, into) in [(0, parts[1].into(), spread(parts[2])), (1, spread(parts[3]), parts[4].into())] {
        let [send, receive] = [(); 2].map(|()| p2p.engine.requests.create(Owner::None));
        p2p.send(Address::new(&comm, 0, tag), &from, Mode { synchronous: true, ..Mode::default() }, send);
        p2p.receive(Envelope { context: 0, source: ANY, tag }, into, receive);
    }
}

fn feed(cx: &mut Cx, (header, bytes): (Header, Vec<u8>), polls: bool) {
    let payload = Scratch::new(bytes.len()).unwrap();
    payload.region().write(&bytes);
    // An error would end the job. Going on after one only makes the test harder.
    let _ = cx.dispatch(&Packet { from: 0, header, payload: payload.region() });
    if polls && let Some(packet) = cx.engine().links.next_near() {
        let _ = cx.dispatch(&packet);
        cx.engine().links.release_near();
        cx.p2p().do_chores();
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(300))]
    #[test]
    fn damaged_packets_are_refused_or_stay_in_their_buffers(packets in prop::collection::vec((packet(), 0..8u8), 1..200)) {
        let mpi = Mpi::new(&PROCESS, &"a test");
        if !PROCESS.is_running() {
            initialize(&mpi, Program { level: ThreadLevel::Single, spell: |_| 0 }).unwrap();
        }
        let memory = Scratch::new(11 * LEN).unwrap();
        memory.region().write(&[GUARD; 11 * LEN]);
        let parts = [1, 3, 5, 7, 9].map(|at| memory.region().part(at * LEN, LEN));
        parts.iter().for_each(|part| part.write(&[0; LEN]));
        mpi.enter(0, |cx| {
            set_up(cx, parts);
            packets.into_iter().for_each(|(packet, polls)| feed(cx, packet, polls == 0));
            Ok(())
        })?;
        for guard in [0, 2, 4, 6, 8, 10] {
            prop_assert!(memory.region().part(guard * LEN, LEN).to_vec() == [GUARD; LEN], "guard {}", guard);
        }
    }
}
