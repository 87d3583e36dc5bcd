//! Every algorithm gives the right result.

use std::collections::BTreeSet;

use super::super::Form;
use super::super::model::{Algorithm, Time};
use super::super::{Call, Level, Peer, Root, Step, Tuning};
use super::machine::{Byte, Setting};
use crate::config::Alltoallv;

/// A level on which a few bytes cost as much as a message, and a few more outgrow the cache.
const fn dear_bytes(level: Level, per_byte: u64) -> Level {
    let (latency, overhead) = (Time::nanos(2), Time::nanos(2));
    Level { latency, overhead, per_byte: Time::nanos(per_byte), per_local_byte: Time::nanos(1), cache: 6, ..level }
}

const CROWD: Option<(usize, usize)> = Some((16, 2));
const STAGED: Tuning =
    Tuning { node: Level { staging: Some(2), ..Level::NODE }, post: 16, uncached: 12, ..Tuning::DEFAULT };
/// With these figures, calls of a few bytes take the algorithms of long ones.
const LONG: Tuning =
    Tuning { node: dear_bytes(STAGED.node, 1), network: dear_bytes(Level::NETWORK, 20), window: 3, ..STAGED };
const MEDIUM: Tuning = Tuning { network: dear_bytes(Level::NETWORK, 1), xor_pairs: true, ..LONG };
const CROWDED: Tuning = Tuning {
    node: Level { crowd: CROWD, ..Level::NODE },
    network: Level { crowd: CROWD, ..Level::LOOPBACK },
    ..Tuning::DEFAULT
};

/// Every size to 64, on several layouts and with figures under which each algorithm gets its turn.
fn settings(in_place: bool) -> impl Iterator<Item = Setting> {
    (1..=64).flat_map(move |size: usize| {
        let on = |node_of: fn(usize) -> usize| Setting::on((0..size).map(node_of));
        [
            Setting::of(size),
            Setting { tuning: CROWDED, ..if size.is_multiple_of(2) { Setting::of(size) } else { on(|rank| rank / 2) } },
            Setting { tuning: MEDIUM, form: Form::Blocking, ..Setting::of(size) },
            Setting { form: Form::Flagged, ..Setting::of(size) },
            Setting {
                form: Form::Flagged,
                tuning: if size.is_multiple_of(3) { CROWDED } else { LONG },
                ..on(|rank| rank / 20)
            },
            Setting { tuning: LONG, ..Setting::apart(size) },
            Setting { tuning: MEDIUM, ..on(|rank| rank / 3) },
            Setting { tuning: LONG, ..on(usize::isqrt) },
            Setting { tuning: LONG, ..on(|rank| rank % 3) },
            on(|rank| rank * rank % 7),
            Setting { tuning: STAGED, domain_of: Some(|rank| rank as u32 / 8), ..Setting::of(size) },
            Setting { tuning: LONG, domain_of: Some(|rank| rank as u32 % 3), ..on(|rank| rank / 20) },
        ]
        .map(|setting| Setting { in_place, ..setting })
    })
}

/// What `from` sends to `to`.
fn block(from: usize, to: usize, len: usize) -> Vec<Byte> {
    (0..len).map(|at| Byte::Text(format!("{from}>{to}@{at} ").into())).collect()
}

fn blank(len: usize) -> Vec<Byte> {
    vec![Byte::Unset; len]
}

/// The reduction of the vectors of `ranks`, in their order.
fn sum(ranks: std::ops::Range<usize>, len: usize) -> Vec<Byte> {
    (0..len)
        .map(|at| Byte::Text(ranks.clone().map(|rank| format!("{rank}>0@{at} ")).collect::<String>().into()))
        .collect()
}

/// The kinds of algorithm that some calls have taken.
#[derive(Default)]
struct Reached(BTreeSet<String>);

impl Reached {
    fn note(&mut self, setting: &Setting, call: Call) {
        self.0.insert(match setting.plan(0, call).choices[0].algorithm {
            Algorithm::Trees { count, slabs: 2.. } => format!("Trees({count})"),
            Algorithm::Direct { owners, slabs: 2.. } => format!("{owners:?}"),
            Algorithm::Chain { slabs: 2.. } => "Chain".into(),
            Algorithm::Sliced { .. } => "Sliced".into(),
            Algorithm::Ring { .. } => "Ring".into(),
            other => format!("{other:?}"),
        });
    }

    #[track_caller]
    fn assert_has(&self, names: &str) {
        assert!(names.split(' ').all(|name| self.0.contains(name)), "only {:?} were reached", self.0);
    }
}

#[test]
fn rooted_data_arrives() {
    let [mut bcasts, mut gathers] = <[Reached; 2]>::default();
    for setting @ Setting { size, .. } in settings(false) {
        let (at, root, all) = (size * 2 / 3, Root::Rank(size * 2 / 3), 0..size);
        setting.run(|_| Call::Barrier, |_| [vec![], vec![]]);
        for len in [1, 70] {
            let (call, data) = (Call::Bcast { root, len }, block(at, 0, len));
            let outputs =
                setting.run(|_| call, |rank| [vec![], vec![if rank == at { data.clone() } else { blank(len) }]]);
            assert_eq!(outputs, vec![data; size]);
            bcasts.note(&setting, call);
        }
        for len in [1, 3] {
            let blocks: Vec<_> = all.clone().flat_map(|rank| block(rank, 0, len)).collect();
            let call = Call::Gather { root, send: len, recv: len };
            assert_eq!(setting.run(|_| call, |rank| [vec![block(rank, 0, len)], vec![blank(size * len)]])[at], blocks);
            gathers.note(&setting, call);
            let dealt = |rank| [vec![if rank == at { blocks.clone() } else { Vec::new() }], vec![blank(len)]];
            assert_eq!(setting.run(|_| Call::Scatter { root, send: len, recv: len }, dealt).concat(), blocks);
        }
    }
    bcasts.assert_has("Star Tree Trees(1) Trees(2) Staged Flagged");
    gathers.assert_has("Linear Tree Joined");
}

#[test]
fn everybody_gets_every_block() {
    let mut reached = Reached::default();
    for setting @ Setting { size, in_place, .. } in settings(false).chain(settings(true).step_by(5)) {
        let room = |me, rank, len| if in_place && rank == me { block(rank, 0, len) } else { blank(len) };
        for len in [1, if size <= 16 { 20 } else { 2 }] {
            let call = Call::Allgather { send: len, recv: len };
            let buffers =
                |me| [vec![block(me, 0, len)], vec![(0..size).flat_map(|rank| room(me, rank, len)).collect()]];
            assert_eq!(
                setting.run(|_| call, buffers),
                vec![(0..size).flat_map(|rank| block(rank, 0, len)).collect::<Vec<_>>(); size]
            );
            reached.note(&setting, call);
        }
        let lens: Vec<_> = (0..size).map(|rank| if rank == size / 2 { size % 4 * 10 } else { rank % 3 }).collect();
        let buffers =
            |me: usize| [vec![block(me, 0, lens[me])], (0..size).map(|rank| room(me, rank, lens[rank])).collect()];
        let outputs = setting.run(|rank| Call::Allgatherv { send: lens[rank], recv: &lens }, buffers);
        assert_eq!(outputs, vec![(0..size).flat_map(|rank| block(rank, 0, lens[rank])).collect::<Vec<_>>(); size]);
    }
    reached.assert_has("Ring Doubling Rooted Staged Flagged");
}

#[test]
fn alltoalls_transpose() {
    let [mut even_ones, mut skewed_ones] = <[Reached; 2]>::default();
    for setting @ Setting { size, .. } in settings(false).chain(settings(true)).step_by(5) {
        let lens: Vec<Vec<_>> = (0..size).map(|from| (0..size).map(|to| (from + to) % 4).collect()).collect();
        let transposed = |len: &dyn Fn(usize, usize) -> usize| -> Vec<Vec<_>> {
            (0..size).map(|to| (0..size).flat_map(|from| block(from, to, len(from, to))).collect()).collect()
        };
        for &len in if size <= 12 { &[1, 11][..] } else { &[1] } {
            let even = |rank| [(); 2].map(|()| vec![(0..size).flat_map(|to| block(rank, to, len)).collect()]);
            assert_eq!(setting.run(|_| Call::Alltoall { send: len, recv: len }, even), transposed(&|_, _| len));
            even_ones.note(&setting, Call::Alltoall { send: len, recv: len });
        }
        let skewed = |rank: usize| [(); 2].map(|()| (0..size).map(|to| block(rank, to, lens[rank][to])).collect());
        let chosen = if size <= 24 { &[Alltoallv::Pairwise, Alltoallv::Scattered][..] } else { &[] };
        for &alltoallv in [Alltoallv::Auto].iter().chain(chosen) {
            let setting = Setting { tuning: Tuning { alltoallv, ..setting.tuning }, ..setting.clone() };
            let call = |rank: usize| Call::Alltoallv { send: &lens[rank], recv: &lens[rank] };
            assert_eq!(setting.run(call, skewed), transposed(&|from, to| lens[from][to]));
            skewed_ones.note(&setting, call(0));
        }
    }
    even_ones.assert_has("Linear Sliced Bruck Joined Flagged");
    skewed_ones.assert_has("Linear Joined");
}

#[test]
fn a_joined_block_may_be_shorter_than_its_room() {
    let setting = Setting { tuning: MEDIUM, ..Setting::on((0..20).map(|rank| rank % 3)) };
    let (sent, room) = ((0..20).map(|to| 1 + to % 4).collect::<Vec<_>>(), [4; 20]);
    let call = Call::Alltoallv { send: &sent, recv: &room };
    assert_eq!(setting.plan(0, call).choices[0].algorithm, Algorithm::Joined);
    let outputs = setting.run(|_| call, |me| [(0..20).map(|to| block(me, to, sent[to])).collect(), vec![blank(4); 20]]);
    let expected =
        |me: usize| (0..20).flat_map(|from| [block(from, me, sent[me]), blank(4 - sent[me])].concat()).collect();
    assert_eq!(outputs, (0..20).map(expected).collect::<Vec<Vec<_>>>());
}

#[test]
fn neighbours_get_their_blocks() {
    let neighbours = |setting: &Setting, rank: usize| {
        let size = setting.size;
        [1, size - 1, 3 % size, size - 3 % size, 0].map(|shift| ((rank + shift) % size) as Peer).to_vec()
    };
    for (setting, knows_topology) in settings(false).take(200).zip([true, true, false].into_iter().cycle()) {
        let setting = Setting { neighbours, knows_topology, ..setting };
        let outputs = setting
            .run(|_| Call::NeighbourAllgather { send: 2, recv: 2 }, |rank| [vec![block(rank, 0, 2)], vec![blank(10)]]);
        for (rank, output) in outputs.iter().enumerate() {
            assert!(
                neighbours(&setting, rank).into_iter().flat_map(|from| block(from as usize, 0, 2)).eq(output.clone())
            );
        }
    }
}

#[test]
fn reductions_keep_the_order_of_ranks() {
    let [mut allreduces, mut reduces, mut scans, mut scatters] = <[Reached; 4]>::default();
    for setting @ Setting { size, in_place, .. } in settings(false).chain(settings(true)).step_by(7) {
        let buffers = |len, out| {
            move |rank| [vec![block(rank, 0, len)], vec![if in_place { block(rank, 0, len) } else { blank(out) }]]
        };
        for len in [1, size + 4, if size <= 16 { 9 * size } else { 2 * size + 3 }] {
            let (whole, root) = (sum(0..size, len), Root::Rank(size / 2));
            assert_eq!(setting.run(|_| Call::Reduce { root, len }, buffers(len, len))[size / 2], whole);
            assert_eq!(setting.run(|_| Call::Allreduce { len }, buffers(len, len)), vec![whole; size]);
            allreduces.note(&setting, Call::Allreduce { len });
            reduces.note(&setting, Call::Reduce { root, len });
        }
        for (len, exclusive) in [(1, false), (1, true), (13, false), (13, true)] {
            let outputs = setting.run(|_| Call::Scan { len, exclusive }, buffers(len, len));
            (usize::from(exclusive)..size)
                .for_each(|rank| assert_eq!(outputs[rank], sum(0..rank + usize::from(!exclusive), len)));
            scans.note(&setting, Call::Scan { len, exclusive });
        }
        let skewed = (0..size).map(|rank| if rank == size / 3 { 40 } else { rank % 3 }).collect();
        for lens in [vec![1; size], vec![if size <= 16 { 25 } else { 2 }; size], skewed] {
            let (total, call) = (lens.iter().sum(), Call::ReduceScatter { recv: &lens });
            let outputs = setting.run(|_| call, |rank| buffers(total, lens[rank])(rank));
            assert!(outputs.iter().zip(&lens).flat_map(|(output, &len)| &output[..len]).eq(&sum(0..size, total)));
            scatters.note(&setting, call);
        }
    }
    allreduces.assert_has("Star Doubling Halving Even Rooted Staged Flagged");
    reduces.assert_has("Star Doubling Halving Receivers Balanced Staged Flagged");
    scans.assert_has("Doubling Chain Joined Gathered Flagged");
    scatters.assert_has("Halving Receivers Balanced Rooted Staged Flagged");
}

#[test]
fn the_bits_depend_on_neither_the_algorithm_nor_the_root_nor_the_call() {
    let layouts: [fn(usize) -> usize; 5] =
        [|_| 0, |rank| rank, |rank| rank / 5, |rank| rank % 3, |rank| rank * rank % 7];
    let domains: [fn(usize) -> u32; 3] = [|_| 0, |rank| rank as u32 / 4, |rank| rank as u32 / 24];
    for size in 2..=70 {
        let (len, base) = (2 * size, Setting::on((0..size).map(layouts[size % 5])));
        let base = Setting { brackets: true, commutes: true, ..base };
        let run = |setting: &Setting, call| setting.run(|_| call, |rank| [vec![block(rank, 0, len)], vec![blank(len)]]);
        let expected = &run(&base, Call::Allreduce { len })[0];
        let staged = Setting { tuning: STAGED, domain_of: Some(domains[size % 3]), ..base.clone() };
        let flagged = Setting { form: Form::Flagged, ..base.clone() };
        for setting in [staged, flagged, Setting { tuning: [LONG, MEDIUM, CROWDED][size / 5 % 3], ..base.clone() }] {
            assert!(run(&setting, Call::Allreduce { len }).iter().all(|output| output == expected), "{size} ranks");
            assert!(&run(&setting, Call::Reduce { root: Root::Rank(size - 1), len })[size - 1] == expected);
            let blocks = run(&setting, Call::ReduceScatterBlock { recv: 2 });
            assert!(blocks.iter().flat_map(|output| &output[..2]).eq(expected), "{size} ranks");
        }
    }
}

#[test]
fn two_ranks_reduce_what_arrives_with_no_copy_first() {
    for (in_place, len) in [(false, 5000), (false, 3 << 20), (true, 3 << 20)] {
        let setting = Setting { form: Form::Blocking, in_place, ..Setting::of(2) };
        for call in [Call::Allreduce { len }, Call::Reduce { root: Root::Rank(0), len }] {
            let steps = setting.plan(0, call).steps;
            assert!(steps.iter().any(|step| matches!(step, Step::Fused { .. })), "{call:?}");
            assert!(!steps.iter().any(|step| matches!(step, Step::Combine { .. })), "{call:?}");
        }
    }
}

#[test]
fn no_rank_of_128_reads_more_than_16_flags_at_a_level_or_sends_a_packet() {
    let setting = Setting { form: Form::Flagged, ..Setting::of(128) };
    for call in [Call::Barrier, Call::Allreduce { len: 8 }] {
        let mut across_numa_nodes = 0;
        for rank in 0..128 {
            let steps = setting.plan(rank, call).steps;
            assert!(!steps.iter().any(|step| matches!(step, Step::Send(..) | Step::Recv(..))));
            let read = steps
                .iter()
                .filter_map(|step| if let Step::Await { member, .. } = step { Some(*member) } else { None });
            assert!(read.clone().count() <= 16);
            across_numa_nodes += read.filter(|member| member / 32 != rank as u32 / 32).count();
        }
        assert_eq!(across_numa_nodes, 4 * 3);
    }
}

#[test]
fn a_leader_posts_to_its_node_while_the_network_works() {
    let setting = Setting { domain_of: Some(|_| 0), ..Setting::on((0..28).map(|rank| rank / 5)) };
    for call in [Call::Bcast { root: Root::Rank(0), len: 32 << 20 }, Call::Allreduce { len: 32 << 20 }] {
        let (mut set, mut is_on_network, mut posted) = (0, [false; 3], [0; 2]);
        for step in setting.plan(5, call).steps {
            match step {
                Step::Switch(next) => set = next,
                Step::Send(peer, _) | Step::Recv(peer, _) => is_on_network[set] |= peer / 5 != 1,
                Step::Wait => is_on_network[set] = false,
                Step::Post { to, .. } => posted[usize::from(is_on_network.contains(&true))] += to.len,
                _ => {}
            }
        }
        assert!(posted[1] >= 7 * posted[0] && posted[1] > 0, "{call:?}: {posted:?}");
    }
}
