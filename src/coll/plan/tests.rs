//! Runs the plans of all ranks against each other, with no processes.
//!
//! A byte is a string that says where it came from and how it was combined, so a wrong order or operand shows.

use std::collections::{HashMap, VecDeque};

use super::*;

type NodeOf = fn(usize) -> usize;
type Memory = HashMap<(u32, u32), Vec<String>>;

struct Rank {
    plan: Plan,
    next: usize,
    memory: Memory,
    /// Transfers take place only when both sides have started them, which is the least that a send may do.
    in_flight: usize,
}

impl Rank {
    fn bytes(&mut self, Span { area, offset, len }: Span) -> &mut [String] {
        let key = match area {
            Area::Input(index) => (0, index),
            Area::Output(index) => (1, index),
            Area::Scratch => (2, 0),
        };
        &mut self.memory.entry(key).or_default()[if len == 0 { 0..0 } else { offset..offset + len }]
    }
}

#[derive(Clone, Copy)]
struct Setting {
    size: usize,
    tuning: Tuning,
    node_of: NodeOf,
    in_place: bool,
}

fn plan(setting: &Setting, rank: usize, call: Call) -> Plan {
    let (nodes, mut plan) = (Nodes::new(rank, setting.size, setting.node_of), Plan::default());
    let planner = Planner {
        rank,
        size: setting.size,
        remote: None,
        nodes: (2..setting.size).contains(&nodes.leaders.len()).then_some((&nodes, &setting.node_of)),
        neighbours: Neighbours { sources: &[], targets: &[], grid: false },
        tuning: &setting.tuning,
        in_place: setting.in_place,
        unit: 1,
        commutes: false,
    };
    planner.plan(call, &mut plan);
    plan
}

/// Each rank's outputs, one after the other, after a call on the inputs and outputs that `buffers` gives.
fn run<'a>(
    setting: &Setting,
    call: impl Fn(usize) -> Call<'a>,
    buffers: impl Fn(usize) -> [Vec<Vec<String>>; 2],
) -> Vec<Vec<String>> {
    let start = |rank| {
        let plan = plan(setting, rank, call(rank));
        let sides = (0..)
            .zip(buffers(rank))
            .flat_map(|(side, areas)| (0..).zip(areas).map(move |(index, it)| ((side, index), it)));
        let memory = sides.chain([((2, 0), vec!["scratch".into(); plan.scratch])]).collect();
        Rank { plan, next: 0, memory, in_flight: 0 }
    };
    let mut ranks: Vec<_> = (0..setting.size).map(start).collect();
    let mut links = HashMap::<(usize, usize), [VecDeque<Span>; 2]>::new();
    let mut ready: Vec<_> = (0..setting.size).collect();
    while let Some(me) = ready.pop() {
        while let Some(&step) =
            ranks[me].plan.steps.get(ranks[me].next).filter(|&&it| it != Step::Wait || ranks[me].in_flight == 0)
        {
            let rank = &mut ranks[me];
            rank.next += 1;
            let (link, side, span) = match step {
                Step::Send(peer, span) => ((me, peer as usize), 0, span),
                Step::Recv(peer, span) => ((peer as usize, me), 1, span),
                Step::Wait => continue,
                Step::Copy { from, to } => {
                    let bytes = rank.bytes(from).to_vec();
                    rank.bytes(to).clone_from_slice(&bytes);
                    continue;
                }
                Step::Combine { left, right, into } => {
                    let joined: Vec<_> =
                        rank.bytes(left).to_vec().into_iter().zip(rank.bytes(right)).map(|(a, b)| a + b).collect();
                    rank.bytes(into).clone_from_slice(&joined);
                    continue;
                }
            };
            rank.in_flight += 1;
            let queues = links.entry(link).or_default();
            queues[side].push_back(span);
            if queues.iter().all(|queue| !queue.is_empty()) {
                let [from, to] = queues.each_mut().map(|queue| queue.pop_front().unwrap());
                let bytes = ranks[link.0].bytes(from).to_vec();
                ranks[link.1].bytes(to).clone_from_slice(&bytes);
                for end in [link.0, link.1] {
                    ranks[end].in_flight -= 1;
                    ready.push(end);
                }
            }
        }
    }
    assert!(
        ranks.iter().all(|rank| rank.next == rank.plan.steps.len() && rank.in_flight == 0),
        "deadlock in {:?}",
        call(0)
    );
    ranks
        .iter()
        .map(|rank| (0..).map_while(|index| rank.memory.get(&(1, index))).flatten().cloned().collect())
        .collect()
}

/// Every size to 64, with thresholds so low that each algorithm gets its turn, on several layouts.
fn settings(in_place: bool) -> impl Iterator<Item = Setting> {
    let small = Tuning { short: 4, long_block: 2, piece: 3, bruck: (1, 5), window: 3, xor_pairs: true, flat: false };
    let kinds: [(Tuning, NodeOf); 5] = [
        (Tuning::DEFAULT, |_| 0),
        (Tuning { flat: true, ..Tuning::DEFAULT }, |_| 0),
        (small, |_| 0),
        (Tuning { long_block: 99, ..small }, |rank| rank / 3),
        (small, |rank| rank % 2),
    ];
    (1..=64).flat_map(move |size| kinds.map(|(tuning, node_of)| Setting { size, tuning, node_of, in_place }))
}

/// What `from` sends to `to`.
fn block(from: usize, to: usize, len: usize) -> Vec<String> {
    (0..len).map(|at| format!("{from}>{to}@{at} ")).collect()
}

fn blank(len: usize) -> Vec<String> {
    vec!["blank".into(); len]
}

/// The reduction of the vectors of `ranks`, in their order.
fn sum(ranks: std::ops::Range<usize>, len: usize) -> Vec<String> {
    (0..len).map(|at| ranks.clone().map(|rank| format!("{rank}>0@{at} ")).collect()).collect()
}

#[test]
fn rooted_data_arrives() {
    for setting @ Setting { size, .. } in settings(false) {
        let (at, root, all) = (size * 2 / 3, Root::Rank(size * 2 / 3), 0..size);
        run(&setting, |_| Call::Barrier, |_| [vec![], vec![]]);
        for len in [1, 70] {
            let outputs = run(&setting, |_| Call::Bcast { root, len }, |rank| [vec![], vec![block(rank, 0, len)]]);
            assert_eq!(outputs, vec![block(at, 0, len); size]);
        }
        for len in [1, 2] {
            let outputs = run(
                &setting,
                |_| Call::Gather { root, send: len, recv: len },
                |rank| [vec![block(rank, 0, len)], vec![blank(size * len)]],
            );
            assert_eq!(outputs[at], all.clone().flat_map(|rank| block(rank, 0, len)).collect::<Vec<_>>());
            let dealt = |rank| [vec![all.clone().flat_map(|to| block(rank, to, len)).collect()], vec![blank(len)]];
            let outputs = run(&setting, |_| Call::Scatter { root, send: len, recv: len }, dealt);
            assert_eq!(outputs, all.clone().map(|rank| block(at, rank, len)).collect::<Vec<_>>());
        }
    }
}

#[test]
fn everybody_gets_every_block() {
    for setting @ Setting { size, .. } in settings(false) {
        let lens: Vec<_> = (0..size).map(|rank| rank % 3).collect();
        for len in [1, 2] {
            let outputs = run(
                &setting,
                |_| Call::Allgather { send: len, recv: len },
                |rank| [vec![block(rank, 0, len)], vec![blank(size * len)]],
            );
            assert_eq!(outputs, vec![(0..size).flat_map(|rank| block(rank, 0, len)).collect::<Vec<_>>(); size]);
        }
        let buffers = |rank: usize| [vec![block(rank, 0, lens[rank])], lens.iter().map(|&len| blank(len)).collect()];
        let outputs = run(&setting, |rank| Call::Allgatherv { send: lens[rank], recv: &lens }, buffers);
        assert_eq!(outputs, vec![(0..size).flat_map(|rank| block(rank, 0, lens[rank])).collect::<Vec<_>>(); size]);
    }
}

#[test]
fn alltoalls_transpose() {
    for setting @ Setting { size, .. } in settings(false).chain(settings(true)) {
        let lens: Vec<Vec<_>> = (0..size).map(|from| (0..size).map(|to| (from + to) % 3).collect()).collect();
        let transposed = |len: &dyn Fn(usize, usize) -> usize| -> Vec<Vec<_>> {
            (0..size).map(|to| (0..size).flat_map(|from| block(from, to, len(from, to))).collect()).collect()
        };
        let even = |rank| [(); 2].map(|()| vec![(0..size).flat_map(|to| block(rank, to, 1)).collect()]);
        assert_eq!(run(&setting, |_| Call::Alltoall { send: 1, recv: 1 }, even), transposed(&|_, _| 1));
        let skewed = |rank: usize| [(); 2].map(|()| (0..size).map(|to| block(rank, to, lens[rank][to])).collect());
        let outputs = run(&setting, |rank| Call::Alltoallv { send: &lens[rank], recv: &lens[rank] }, skewed);
        assert_eq!(outputs, transposed(&|from, to| lens[from][to]));
    }
}

#[test]
fn reductions_keep_the_order_of_ranks() {
    for setting @ Setting { size, in_place, .. } in settings(false).chain(settings(true)).step_by(3) {
        let buffers = |len, out| {
            move |rank| [vec![block(rank, 0, len)], vec![if in_place { block(rank, 0, len) } else { blank(out) }]]
        };
        for len in [1, size + 4, 2 * size + 3] {
            assert_eq!(run(&setting, |_| Call::Allreduce { len }, buffers(len, len)), vec![sum(0..size, len); size]);
            let outputs = run(&setting, |_| Call::Reduce { root: Root::Rank(size / 2), len }, buffers(len, len));
            assert_eq!(outputs[size / 2], sum(0..size, len));
            for exclusive in [false, true] {
                let outputs = run(&setting, |_| Call::Scan { len, exclusive }, buffers(len, len));
                (usize::from(exclusive)..size)
                    .for_each(|rank| assert_eq!(outputs[rank], sum(0..rank + usize::from(!exclusive), len)));
            }
        }
        for recv in [1, 2] {
            let outputs = run(&setting, |_| Call::ReduceScatterBlock { recv }, buffers(size * recv, recv));
            assert!(outputs.iter().flat_map(|output| &output[..recv]).eq(&sum(0..size, size * recv)));
        }
    }
}

#[test]
fn huge_jobs_take_logarithmic_rounds() {
    for size in [4096usize, 65_536] {
        let (setting, log) =
            (Setting { size, tuning: Tuning::DEFAULT, node_of: |rank| rank, in_place: false }, size.ilog2() as usize);
        let counts = |rank, call| {
            let steps = plan(&setting, rank, call).steps;
            let count = |is_it: fn(&&Step) -> bool| steps.iter().filter(is_it).count();
            (count(|step| matches!(step, Step::Send(..))), count(|step| **step == Step::Wait))
        };
        assert_eq!(counts(5, Call::Barrier), (log, log));
        assert_eq!(counts(0, Call::Bcast { root: Root::Rank(0), len: 8 }), (log, 1));
        assert_eq!(counts(5, Call::Allreduce { len: 8 }), (log, log));
        assert_eq!(counts(5, Call::Allreduce { len: 16 << 20 }), (2 * log, 2 * log));
        assert_eq!(counts(0, Call::Allgather { send: 8, recv: 8 }), (log, log));
        assert_eq!(counts(5, Call::Alltoall { send: 8, recv: 8 }), (log, log));
        let (full, mut sparse) = (vec![1024; size], vec![0; size]);
        assert_eq!(counts(5, Call::Alltoallv { send: &full, recv: &full }), (size - 1, size / 32));
        sparse[77] = 1024;
        assert_eq!(counts(5, Call::Alltoallv { send: &sparse, recv: &vec![0; size] }), (1, 1));
    }
}
