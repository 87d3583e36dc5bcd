//! What plans cost under the default figures, beside the least that they could.

use super::super::model::Algorithm;
use super::super::{Area, Call, Level, NOTICE, Peer, Root, Span, Step, Tuning};
use super::machine::Setting;
use crate::config::{Figures, Value};

const LONG: usize = 16 << 20;

/// The ranks of so many hosts: host by host, dealt round-robin, or shuffled. A `width` of 0 gives the hosts 1 to 8 ranks.
fn layout(hosts: usize, width: usize, order: usize) -> Setting {
    let ranks_on = |host: usize| if width == 0 { 1 + (host * 5 + hosts) % 8 } else { width };
    let mut places: Vec<_> = (0..hosts).flat_map(|host| (0..ranks_on(host)).map(move |turn| (turn, host))).collect();
    match order {
        0 => {}
        1 => places.sort_unstable(),
        _ => places.sort_by_key(|&(turn, host)| ((host * 8 + turn + 1) as u32).wrapping_mul(0x9e37_79b9)),
    }
    Setting { commutes: true, domain_of: Some(|_| 0), ..Setting::on(places.into_iter().map(|(_, host)| host)) }
}

/// How many of `lens` each host has.
fn by_host(setting: &Setting, hosts: usize, lens: impl Fn(usize) -> usize) -> Vec<usize> {
    let mut sums = vec![0; hosts];
    (0..setting.size).for_each(|rank| sums[setting.node_of(rank)] += lens(rank));
    sums
}

/// A rank's neighbours in a ring, near and far.
fn ring(setting: &Setting, rank: usize) -> Vec<Peer> {
    [1, 2, setting.size - 1, setting.size - 2].map(|shift| ((rank + shift) % setting.size) as Peer).to_vec()
}

/// No link carries more than 1.1 times what the busiest must in any plan.
fn check_long(setting: &Setting, hosts: usize) {
    let (size, at) = (setting.size, setting.size * 2 / 3);
    let (root, each, widths) = (Root::Rank(at), LONG / size, by_host(setting, hosts, |_| 1));
    let check = |least: usize, call: Call| {
        let busiest = setting.busiest_link(|_| call);
        assert!(10 * busiest <= 11 * least, "{busiest} bytes for {least} in {call:?} on {widths:?}");
    };
    check(LONG, Call::Bcast { root, len: LONG });
    check(LONG, Call::Reduce { root, len: LONG });
    // Each element of the result takes `hosts - 1` messages to reduce, and as many to spread.
    check(2 * LONG * (hosts - 1) / hosts, Call::Allreduce { len: LONG });
    let remote = (size - widths[setting.node_of(at)]) * each;
    check(remote, Call::Gather { root, send: each, recv: each });
    check(remote, Call::Scatter { root, send: each, recv: each });
    check(remote, Call::Gatherv { root, send: each, recv: &vec![each; size] });
    check(remote, Call::Scatterv { root, send: &vec![each; size], recv: each });

    // The host with the least of its own must get all the rest of an allgather, and give all the rest of a reduce-scatter.
    let others = (size - widths.iter().min().unwrap()) * each;
    check(others, Call::Allgather { send: each, recv: each });
    check(others, Call::ReduceScatterBlock { recv: each });
    let lens: Vec<_> = (0..size).map(|rank| if rank == at { LONG / 2 } else { rank % 3 * each / 2 }).collect();
    let others = lens.iter().sum::<usize>() - by_host(setting, hosts, |rank| lens[rank]).into_iter().min().unwrap();
    check(others, Call::ReduceScatter { recv: &lens });
    let busiest = setting.busiest_link(|rank| Call::Allgatherv { send: lens[rank], recv: &lens });
    assert!(10 * busiest <= 11 * others, "{busiest} bytes for {others} in an allgatherv on {widths:?}");

    let pairs = widths.iter().map(|width| width * (size - width)).max().unwrap() * each;
    check(pairs, Call::Alltoall { send: each, recv: each });
    check(pairs, Call::Alltoallv { send: &vec![each; size], recv: &vec![each; size] });

    // Each range of ranks on a host needs a prefix of its own, and has one for the next.
    let is_edge =
        |rank: usize, other: usize| usize::from(other < size && setting.node_of(other) != setting.node_of(rank));
    let ranges = [1, usize::MAX].map(|step| by_host(setting, hosts, |rank| is_edge(rank, rank.wrapping_add(step))));
    check(ranges.concat().into_iter().max().unwrap() * LONG, Call::Scan { len: LONG, exclusive: false });

    // A block must enter each other host that has a neighbour of its rank.
    let setting = Setting { neighbours: ring, ..setting.clone() };
    let mut blocks = vec![[0; 2]; hosts];
    for rank in 0..size {
        let reached = ring(&setting, rank).into_iter().map(|other| setting.node_of(other as usize));
        for host in std::collections::BTreeSet::from_iter(reached).into_iter().filter(|&it| it != setting.node_of(rank))
        {
            blocks[setting.node_of(rank)][0] += 1;
            blocks[host][1] += 1;
        }
    }
    let busiest = setting.busiest_link(|_| Call::NeighbourAllgather { send: each, recv: each });
    assert_eq!(busiest, blocks.concat().into_iter().max().unwrap() * each);
}

/// No call takes more than one round beyond those in which a host that sends one message at a time can reach all others.
fn check_short(setting: &Setting, hosts: usize) {
    let (least, root, lens) =
        (hosts.next_power_of_two().ilog2() as usize, Root::Rank(setting.size / 2), vec![8; setting.size]);
    for call in [
        Call::Barrier,
        Call::Bcast { root, len: 8 },
        Call::Reduce { root, len: 8 },
        Call::Allreduce { len: 8 },
        Call::Gather { root, send: 8, recv: 8 },
        Call::Gatherv { root, send: 8, recv: &lens },
        Call::Scatter { root, send: 8, recv: 8 },
        Call::Scatterv { root, send: &lens, recv: 8 },
        Call::Allgather { send: 8, recv: 8 },
        Call::Allgatherv { send: 8, recv: &lens },
        Call::Alltoall { send: 8, recv: 8 },
        Call::Alltoallv { send: &lens, recv: &lens },
        Call::ReduceScatterBlock { recv: 8 },
        Call::Scan { len: 8, exclusive: true },
    ] {
        let counts = setting.count(|_| call);
        assert!(counts.rounds <= least + 1, "{call:?} on {:?}: {counts:?}", by_host(setting, hosts, |_| 1));
    }
}

/// The fewest hosts with every width and order, and some more with one of each.
fn some_layouts() -> impl Iterator<Item = (Setting, usize)> {
    let more = [(7, 0, 2), (12, 7, 1), (16, 4, 0), (23, 0, 1), (33, 3, 2), (47, 1, 0), (64, 2, 1)];
    let layouts = all_layouts().take_while(|&(hosts, ..)| hosts <= 5).chain(more);
    layouts.map(|(hosts, width, order)| (layout(hosts, width, order), hosts))
}

fn all_layouts() -> impl Iterator<Item = (usize, usize, usize)> {
    (2..=64).flat_map(|hosts| (0..=8).flat_map(move |width| (0..3).map(move |order| (hosts, width, order))))
}

#[test]
fn long_calls_load_no_link_more_than_they_must() {
    some_layouts().for_each(|(setting, hosts)| check_long(&setting, hosts));
}

#[test]
fn short_calls_take_few_rounds() {
    some_layouts().for_each(|(setting, hosts)| check_short(&setting, hosts));
}

#[test]
#[ignore = "`make test-plans` runs it, since it is long"]
fn every_layout_keeps_the_bounds() {
    for (hosts, width, order) in all_layouts() {
        let setting = layout(hosts, width, order);
        check_long(&setting, hosts);
        check_short(&setting, hosts);
    }
}

#[test]
fn small_blocks_cross_in_one_message_for_each_pair_of_hosts() {
    let (setting, root) = (layout(16, 8, 1), Root::Rank(9));
    assert_eq!(setting.count(|_| Call::Gather { root, send: 64, recv: 64 }).messages, 15);
    assert_eq!(setting.count(|_| Call::Scatter { root, send: 64, recv: 64 }).messages, 15);
    assert_eq!(setting.count(|_| Call::Alltoall { send: 1024, recv: 1024 }).messages, 16 * 15);
    // One more message tells the lengths, and hosts that have nothing for each other exchange none.
    let lens = [1024; 128];
    assert_eq!(setting.count(|_| Call::Alltoallv { send: &lens, recv: &lens }).messages, 2 * 16 * 15);
    let lens: Vec<Vec<_>> = (0..128).map(|rank| (0..128).map(|to| usize::from(to == rank ^ 1)).collect()).collect();
    assert_eq!(setting.count(|rank| Call::Alltoallv { send: &lens[rank], recv: &lens[rank] }).messages, 2 * 16);
}

#[test]
fn the_model_predicts_what_the_steps_take() {
    for (hosts, len) in
        [2, 3, 4, 7, 16, 33].into_iter().flat_map(|hosts| (0..8).map(move |step| (hosts, 512 << (2 * step))))
    {
        let (root, each) = (Root::Rank(1), len / hosts);
        for call in [
            Call::Barrier,
            Call::Bcast { root, len },
            Call::Reduce { root, len },
            Call::Allreduce { len },
            Call::Gather { root, send: each, recv: each },
            Call::Allgather { send: each, recv: each },
            Call::Alltoall { send: each, recv: each },
            Call::ReduceScatterBlock { recv: each },
            Call::Scan { len, exclusive: false },
        ] {
            let counts = Setting::apart(hosts).count(|_| call);
            let (predicted, taken) = (counts.choice.time, counts.time);
            assert!(predicted * 2 <= taken * 3 && taken * 2 <= predicted * 3, "{call:?} on {hosts} hosts: {counts:?}");
        }
    }
}

#[test]
fn a_sites_figures_change_the_choice() {
    let choice = |figures| {
        let tuning = Tuning { network: Level::NETWORK.with(Figures::parse(figures).unwrap()), ..Tuning::DEFAULT };
        Setting { tuning, ..Setting::apart(8) }.plan(0, Call::Bcast { root: Root::Rank(0), len: 16 << 10 }).choices[0]
    };
    assert_eq!(choice("latency:1ms").algorithm, Algorithm::Tree);
    assert!(matches!(choice("bandwidth:10Mbit").algorithm, Algorithm::Trees { slabs: 8.., .. }));
    assert_eq!(choice("latency:1ms,overhead:0us,bandwidth:1GByte").time.to_string(), "3049.1 us");
}

#[test]
fn huge_jobs_take_logarithmic_rounds() {
    for size in [4096usize, 65_536] {
        let (setting, log) = (Setting::apart(size), size.ilog2() as usize);
        let counts = |rank, call| {
            let steps = setting.plan(rank, call).steps;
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
fn a_node_of_256_ranks_copies_and_crosses_little() {
    const LEN: usize = 4 << 20;
    let layouts: [fn(usize) -> u32; 3] = [|rank| rank as u32 / 128, |rank| rank as u32 / 64, |rank| rank as u32 / 32];
    // Every other rank must get the data. In an allreduce its own must first leave it.
    for (call, ways) in [(Call::Bcast { root: Root::Rank(77), len: LEN }, 1), (Call::Allreduce { len: LEN }, 2)] {
        for (domains, domain_of) in [2, 4, 8].into_iter().zip(layouts) {
            let (mut copied, mut crossed, mut writers) = (0, 0, 0);
            for rank in 0..256 {
                let plan = Setting { domain_of: Some(domain_of), ..Setting::of(256) }.plan(rank, call);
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
