//! Runs the plans of all ranks against each other, with no processes.
//!
//! A byte is a string that says where it came from and how it was combined, so a wrong order or operand shows.

use std::collections::{HashMap, VecDeque};

use super::*;
use crate::config::Alltoallv;

type NodeOf = fn(usize) -> usize;
type Memory = HashMap<(u32, u32), Vec<String>>;

struct Rank {
    plan: Plan,
    next: usize,
    memory: Memory,
    /// Transfers take place only when both sides have started them, which is the least that a send may do.
    in_flight: [usize; 2],
    /// Which of those counts is not set aside.
    current: usize,
    /// The sender of each notice, by its place in the scratch memory, and the owner of each staging buffer.
    notices: HashMap<usize, usize>,
    staging_owners: Vec<usize>,
}

/// The bytes of `span` as rank `me` sees them.
fn read(ranks: &mut [Rank], me: usize, span: Span) -> Vec<String> {
    let Area::Staging(number) = span.area else { return ranks[me].bytes(span).to_vec() };
    let owner = ranks[me].staging_owners[number as usize];
    ranks[owner].bytes(Span { area: Area::Staging(0), ..span }).to_vec()
}

impl Rank {
    fn bytes(&mut self, Span { area, offset, len }: Span) -> &mut [String] {
        let key = match area {
            Area::Input(index) => (0, index),
            Area::Output(index) => (1, index),
            Area::Scratch => (2, 0),
            Area::Staging(number) => (3, number),
        };
        &mut self.memory.entry(key).or_default()[if len == 0 { 0..0 } else { offset..offset + len }]
    }
}

#[derive(Clone, Copy)]
struct Setting {
    size: usize,
    tuning: Tuning,
    node_of: NodeOf,
    /// Given if the ranks use staging buffers.
    domain_of: Option<fn(usize) -> u32>,
    in_place: bool,
    /// Whether a combination shows its operands in brackets.
    brackets: bool,
}

impl Setting {
    const fn of(size: usize) -> Self {
        Self { size, tuning: Tuning::DEFAULT, node_of: |_| 0, domain_of: None, in_place: false, brackets: false }
    }
}

fn plan(setting: &Setting, rank: usize, call: Call) -> Plan {
    let (nodes, mut plan) = (Nodes::new(rank, setting.size, setting.node_of), Plan::default());
    let planner = Planner {
        rank,
        size: setting.size,
        remote: None,
        nodes: (2..setting.size).contains(&nodes.leaders.len()).then_some((&nodes, &setting.node_of)),
        domains: setting.domain_of.as_ref().map(|it| (it as &dyn Fn(usize) -> u32, nodes.leaders.len() == 1)),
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
        Rank {
            plan,
            next: 0,
            memory,
            in_flight: [0; 2],
            current: 0,
            notices: HashMap::new(),
            staging_owners: Vec::new(),
        }
    };
    let mut ranks: Vec<_> = (0..setting.size).map(start).collect();
    let mut links = HashMap::<(usize, usize), [VecDeque<(Span, usize)>; 2]>::new();
    let mut ready: Vec<_> = (0..setting.size).collect();
    while let Some(me) = ready.pop() {
        while let Some(&step) = ranks[me]
            .plan
            .steps
            .get(ranks[me].next)
            .filter(|&&it| it != Step::Wait || ranks[me].in_flight[ranks[me].current] == 0)
        {
            let rank = &mut ranks[me];
            rank.next += 1;
            let (link, side, span) = match step {
                Step::Send(peer, span) => ((me, peer as usize), 0, span),
                Step::Recv(peer, span) => {
                    if span.len == NOTICE {
                        rank.notices.insert(span.offset, peer as usize);
                    }
                    ((peer as usize, me), 1, span)
                }
                Step::Wait => continue,
                Step::Switch => {
                    rank.current ^= 1;
                    continue;
                }
                Step::Pin(_) | Step::Unpin => {
                    // A rank that reads this staging buffer too late finds nothing of use.
                    rank.memory.insert((3, 0), vec!["stale".into(); NOTICE + 2 * setting.tuning.post]);
                    rank.staging_owners = vec![me];
                    continue;
                }
                Step::Map(notice) => {
                    rank.staging_owners.push(rank.notices[&notice.offset]);
                    continue;
                }
                Step::Copy { from, to } | Step::Post { from, to } | Step::CopyNonTemporal { from, to } => {
                    let bytes = read(&mut ranks, me, from);
                    ranks[me].bytes(to).clone_from_slice(&bytes);
                    continue;
                }
                Step::Combine { left, right, into } => {
                    let pairs = read(&mut ranks, me, left).into_iter().zip(read(&mut ranks, me, right));
                    let joined: Vec<_> =
                        pairs.map(|(a, b)| if setting.brackets { format!("({a}{b})") } else { a + &b }).collect();
                    ranks[me].bytes(into).clone_from_slice(&joined);
                    continue;
                }
            };
            rank.in_flight[rank.current] += 1;
            let queues = links.entry(link).or_default();
            queues[side].push_back((span, rank.current));
            if queues.iter().all(|queue| !queue.is_empty()) {
                let [from, to] = queues.each_mut().map(|queue| queue.pop_front().unwrap());
                let bytes = ranks[link.0].bytes(from.0).to_vec();
                ranks[link.1].bytes(to.0).clone_from_slice(&bytes);
                for (end, count) in [(link.0, from.1), (link.1, to.1)] {
                    ranks[end].in_flight[count] -= 1;
                    ready.push(end);
                }
            }
        }
    }
    assert!(
        ranks.iter().all(|rank| rank.next == rank.plan.steps.len() && rank.in_flight == [0; 2]),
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
    let small = Tuning {
        short: 4,
        long_block: 2,
        piece: 3,
        bruck_max_block: 1,
        bruck_min_ranks: 5,
        window: 3,
        xor_pairs: true,
        ..STAGED
    };
    let kinds = [
        Setting::of(0),
        Setting { tuning: Tuning { flat: true, ..Tuning::DEFAULT }, ..Setting::of(0) },
        Setting { tuning: small, ..Setting::of(0) },
        Setting { tuning: Tuning { long_block: 99, ..small }, node_of: |rank| rank / 3, ..Setting::of(0) },
        Setting { tuning: small, node_of: |rank| rank % 2, ..Setting::of(0) },
        Setting { tuning: STAGED, domain_of: Some(|rank| rank as u32 / 8), ..Setting::of(0) },
        Setting {
            tuning: STAGED,
            node_of: |rank| rank / 20,
            domain_of: Some(|rank| rank as u32 % 3),
            ..Setting::of(0)
        },
    ];
    (1..=64).flat_map(move |size| kinds.map(|kind| Setting { size, in_place, ..kind }))
}

const STAGED: Tuning = Tuning { post: 16, staging_threshold: 2, uncached: 12, slab: 17, ..Tuning::DEFAULT };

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
        for len in [1, if size <= 16 && setting.domain_of.is_some() { 50 } else { 2 }] {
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
        let chosen = if size <= 24 { &[Alltoallv::Pairwise, Alltoallv::Scattered][..] } else { &[] };
        for &alltoallv in [Alltoallv::Auto].iter().chain(chosen) {
            let setting = Setting { tuning: Tuning { alltoallv, ..setting.tuning }, ..setting };
            let outputs = run(&setting, |rank| Call::Alltoallv { send: &lens[rank], recv: &lens[rank] }, skewed);
            assert_eq!(outputs, transposed(&|from, to| lens[from][to]));
        }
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
        for recv in [1, if size <= 16 { 25 } else { 2 }] {
            let outputs = run(&setting, |_| Call::ReduceScatterBlock { recv }, buffers(size * recv, recv));
            assert!(outputs.iter().flat_map(|output| &output[..recv]).eq(&sum(0..size, size * recv)));
        }
    }
}

#[test]
fn huge_jobs_take_logarithmic_rounds() {
    for size in [4096usize, 65_536] {
        let (setting, log) = (Setting { node_of: |rank| rank, ..Setting::of(size) }, size.ilog2() as usize);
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

#[test]
fn staged_reductions_combine_in_the_same_tree_as_messages() {
    let layouts: [fn(usize) -> u32; 3] = [|_| 0, |rank| rank as u32 / 4, |rank| rank as u32 / 24];
    for (size, domain_of) in (2..=70).zip(layouts.into_iter().cycle()) {
        let by_messages = Setting { brackets: true, ..Setting::of(size) };
        let reduce = |setting| {
            run(&setting, |_| Call::Allreduce { len: 37 }, |rank| [vec![block(rank, 0, 37)], vec![blank(37)]])
        };
        assert!(
            reduce(by_messages) == reduce(Setting { tuning: STAGED, domain_of: Some(domain_of), ..by_messages }),
            "{size} ranks"
        );
    }
}

#[test]
fn slabs_keep_the_tree_and_overlap_the_levels() {
    let whole = Setting { node_of: |rank| rank / 5, domain_of: Some(|_| 0), brackets: true, ..Setting::of(28) };
    let reduce =
        |setting| run(&setting, |_| Call::Allreduce { len: 70 }, |rank| [vec![block(rank, 0, 70)], vec![blank(70)]]);
    assert!(reduce(whole) == reduce(Setting { tuning: STAGED, ..whole }));

    for call in [Call::Bcast { root: Root::Rank(0), len: 8 << 20 }, Call::Allreduce { len: 8 << 20 }] {
        let (mut is_aside, mut posted) = (false, [0; 2]);
        for step in plan(&whole, 5, call).steps {
            match step {
                Step::Switch => is_aside = !is_aside,
                Step::Post { to, .. } => posted[usize::from(is_aside)] += to.len,
                _ => {}
            }
        }
        // A leader posts all but one of the eight slabs while another is on the network.
        assert_eq!(posted[1], 7 * posted[0], "{call:?}");
    }
}

#[test]
fn a_node_of_256_ranks_copies_and_crosses_little() {
    const LEN: usize = 4 << 20;
    let layouts: [fn(usize) -> u32; 3] = [|rank| rank as u32 / 128, |rank| rank as u32 / 64, |rank| rank as u32 / 32];
    // Every other rank must get the data. In an allreduce its own must first leave it.
    for (call, ways) in [(Call::Bcast { root: Root::Rank(77), len: LEN }, 1), (Call::Allreduce { len: LEN }, 2)] {
        for (domains, domain_of) in [2, 4, 8].into_iter().zip(layouts) {
            let (mut copied, mut crossed, mut writers) = (0, 0, 0);
            for rank in 0..256 {
                let plan = plan(&Setting { domain_of: Some(domain_of), ..Setting::of(256) }, rank, call);
                let owner = |span: Span| {
                    if let Area::Staging(at @ 1..) = span.area {
                        plan.staging_owners[at as usize - 1] as usize
                    } else {
                        rank
                    }
                };
                let crossing = |span: Span| if domain_of(owner(span)) == domain_of(rank) { 0 } else { span.len };
                let mut senders = std::collections::HashSet::new();
                for &step in &plan.steps {
                    match step {
                        Step::Copy { from, to } | Step::Post { from, to } | Step::CopyNonTemporal { from, to } => {
                            copied += to.len;
                            crossed += crossing(from);
                        }
                        Step::Combine { left, right, .. } => crossed += crossing(left) + crossing(right),
                        Step::Recv(peer, span) => assert!(senders.insert(peer) || span.len == 0),
                        Step::Send(_, span) => assert!(span.len <= NOTICE),
                        _ => {}
                    }
                }
                // A staging buffer has one writer, and an inbox has the rank's senders.
                writers = writers.max(senders.len());
            }
            let ratio = copied as f64 / (ways * 255 * LEN) as f64;
            println!(
                "{call:?} on {domains} NUMA nodes: {ratio:.3} of the fewest bytes, {} crossings, {writers} writers",
                crossed / LEN
            );
            assert!(ratio <= 1.25 && crossed == ways * (domains - 1) * LEN && writers <= 16);
        }
    }
}
