//! Damaged packets of every kind, fed to a lone rank that has operations of every kind under way with itself.

use std::sync::Arc;

use proptest::prelude::*;

use super::harness::{Plan, Rank, WORLD, run};
use crate::chapters::messages::SYNCHRONOUS;
use crate::chapters::windows;
use crate::model::{Basic, Buffer, Datatype, Info, Recipe, Unit};
use crate::os::Region;
use crate::p2p::Messaging;
use crate::progress::Progress;
use crate::rma::Memory;
use crate::transport::sim::Random;
use crate::transport::{Header, Packet, kind};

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
    let kind = prop_oneof![5 => kind::MESSAGES, 6 => kind::ONE_SIDED, 2 => 0..=kind::SWITCH, 1 => any::<u8>()];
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

fn start_operations(rank: &mut Rank, parts: [Region<'static>; 5]) {
    for memory in [Memory::Given(parts[0], None), Memory::Dynamic] {
        rank.call(|cx| windows::create(cx, WORLD, memory, 1, &Info::new()));
    }
    // SAFETY: the datatype spans less than the part, which outlives the run.
    let with_gaps = |part: Region| unsafe { Buffer::new(part.start(), 1, &strided()) };
    for (tag, from, into) in [(0, parts[1].into(), with_gaps(parts[2])), (1, with_gaps(parts[3]), parts[4].into())] {
        rank.send(0, tag, &from, SYNCHRONOUS);
        rank.receive(0, tag, &into);
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(300))]
    #[test]
    fn damaged_packets_are_refused_or_stay_in_their_buffers(seed: u64, packets in prop::collection::vec((packet(), 0..8u8), 1..200)) {
        let adjust = |plan: &mut Plan, _: &mut Random| {
            plan.absence = 0;
            plan.ends_well = false;
            // Only the test handles the replies to its packets.
            plan.has_progress_threads = false;
            plan.variables.push(("MPIR_CVAR_RMA_FORCE_MESSAGES", "1"));
        };
        run(seed, &(1..=1), &adjust, &|rank, ()| {
            let memory = rank.region(&vec![GUARD; 11 * LEN]);
            let parts = [1, 3, 5, 7, 9].map(|at| memory.part(at * LEN, LEN));
            parts.iter().for_each(|part| part.write(&vec![0; LEN]));
            start_operations(rank, parts);
            for &((header, ref bytes), polls) in &packets {
                // That is a sound notice of this rank's own death, which it obeys.
                if header.kind() == kind::FAULT && bytes.starts_with(&[2, 0]) {
                    continue;
                }
                let payload = rank.region(bytes);
                rank.call(|cx| {
                    // An error would end the job. Going on after one only makes the test harder.
                    let _ = cx.dispatch(&Packet { from: 0, header, payload });
                    if polls == 0 && let Some(packet) = cx.engine().links.next_network() {
                        let _ = cx.dispatch(&packet);
                        cx.engine().links.release_network();
                        cx.p2p().do_pending_work();
                    }
                    Ok(())
                });
            }
            for guard in [0, 2, 4, 6, 8, 10] {
                assert!(memory.part(guard * LEN, LEN).to_vec() == [GUARD; LEN], "guard {guard}");
            }
        });
    }
}
