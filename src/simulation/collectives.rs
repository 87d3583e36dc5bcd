//! Collectives as they run: blocking, and several at once as tasks.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::harness::{Rank, WORLD, explore};
use crate::chapters::communicators;
use crate::coll::{Call, Collective, Collectives, Reducer, Root};
use crate::handle::{CommHandle, Owner};
use crate::model::{Basic, Builtin, Info};
use crate::os::Region;
use crate::p2p::Messaging;
use crate::progress::{Progress, RequestId};

/// The default figures, some under which long calls go in pipelines, and some under which small blocks are joined.
const MODELS: [(&str, &str); 3] = [
    ("MPIR_CVAR_NETWORK_MODEL", "auto"),
    ("MPIR_CVAR_NETWORK_MODEL", "latency:0us,overhead:50us,bandwidth:1Gbit"),
    ("MPIR_CVAR_NETWORK_MODEL", "latency:0us,overhead:100us"),
];

/// A collective that has been started, and what it must leave in its output.
struct Started {
    request: Option<RequestId>,
    call: Call<'static>,
    output: Region<'static>,
    expected: Vec<u64>,
}

impl Started {
    fn conclude(self, rank: &mut Rank) {
        self.request.map(|request| rank.wait(request));
        assert!(self.output.to_words() == self.expected, "the result of {:?} is wrong", self.call);
    }
}

/// Starts some collective, with inputs that depend on `name`.
fn start(rank: &mut Rank, comm: CommHandle, name: usize, blocking: bool) -> Started {
    let (me, size) = rank.mpi.rank_and_size(comm).unwrap();
    let (words, root, choice) =
        (rank.common.pick(&[1, 1, 50, 2500, 9000]), rank.common.below(12) % size, rank.common.below(8));
    let block =
        |from: usize, to: usize| (0..words).map(move |at| (at + (name << 40) + (from << 30) + (to << 20)) as u64);
    let sum = |ranks: usize, to: usize| {
        let own = block(0, to).map(move |word| word * ranks as u64);
        own.map(move |word| word + (0..ranks as u64).sum::<u64>() * (1 << 30)).collect::<Vec<_>>()
    };
    let (len, own) = (8 * words, block(me, 0).collect::<Vec<_>>());
    let to_each = || (0..size).flat_map(|to| block(me, to)).collect();
    let (call, input, expected): (_, Option<Vec<_>>, _) = match choice {
        0 => (Call::Bcast { root: Root::Rank(root), len }, None, block(root, 0).collect()),
        1 => (Call::Allreduce { len }, Some(own.clone()), sum(size, 0)),
        2 => (Call::Scan { len, exclusive: false }, Some(own.clone()), sum(me + 1, 0)),
        3 => (Call::ReduceScatterBlock { recv: len }, Some(to_each()), sum(size, me)),
        4 => (
            Call::Allgather { send: len, recv: len },
            Some(own.clone()),
            (0..size).flat_map(|from| block(from, 0)).collect(),
        ),
        5 => (
            Call::Alltoall { send: len, recv: len },
            Some(to_each()),
            (0..size).flat_map(|from| block(from, me)).collect(),
        ),
        6 => (
            Call::Alltoallv { send: &[], recv: &[] },
            Some(to_each()),
            (0..size).flat_map(|from| block(from, me)).collect(),
        ),
        _ => (Call::Barrier, None, Vec::new()),
    };
    let output = if choice == 0 && me == root { rank.words(&own) } else { rank.region(&vec![0; 8 * expected.len()]) };
    let input = input.map(|words| rank.words(&words));
    let request = rank.call(|cx| {
        let mut collective = Collective::new(cx.comm(comm)?.clone());
        let blocks = if choice == 6 { size } else { 1 };
        let cut = |whole: Region<'static>| {
            (0..blocks).map(move |at| whole.part(at * whole.len() / blocks, whole.len() / blocks))
        };
        input.into_iter().flat_map(cut).for_each(|block| collective.input(block.into()));
        if !output.is_empty() {
            cut(output).for_each(|block| collective.output(block.into()));
        }
        if choice == 6 {
            *collective.lens() = [vec![len; size], vec![len; size]];
        }
        if (1..=3).contains(&choice) {
            collective.reduce_with(Reducer::Builtin(Builtin::Sum.kernel_for(Some(Basic::Uint64))?));
        }
        collective.plan(cx.site(), |send, recv| if choice == 6 { Call::Alltoallv { send, recv } } else { call })?;
        if blocking {
            return collective.run(cx).map(|()| None);
        }
        let request = cx.engine().requests.create(Owner::Comm(comm));
        Collective::start(Rc::new(RefCell::new(collective)), cx.p2p(), request, None);
        Ok(Some(request))
    });
    Started { request, call, output, expected }
}

#[test]
fn collectives_overlap_on_two_communicators() {
    explore(
        (400, 2..=6),
        &["visits of a progress thread", "packets without room"],
        |plan, random| plan.variables.push(random.pick(&MODELS)),
        |rank, ()| {
            let (colour, key) = (rank.own.below(2) as u64, rank.own.below(4) as i32);
            let half = rank.call(|cx| communicators::split(cx, WORLD, Some(colour), key, Info::new()));
            let mut running = Vec::new();
            for name in 0..5 {
                let (comm, blocking) = (rank.common.pick(&[WORLD, WORLD, half]), rank.common.chance(40));
                running.push(start(rank, comm, name, blocking));
            }
            while !running.is_empty() {
                running.swap_remove(rank.own.below(running.len())).conclude(rank);
            }
        },
    );
}

#[test]
fn a_collective_ends_while_all_ranks_but_one_stay_away() {
    explore(
        (300, 2..=5),
        &["visits of a progress thread"],
        |plan, random| {
            plan.has_progress_threads = true;
            plan.variables.push(random.pick(&MODELS));
        },
        |rank, ended: &AtomicUsize| {
            let (present, started) = (rank.common.below(rank.size), start(rank, WORLD, 0, false));
            if rank.me != present {
                rank.stay_away_until(|| ended.load(Relaxed) > 0);
            }
            started.conclude(rank);
            ended.fetch_add(1, Relaxed);
        },
    );
}

#[test]
fn nobody_leaves_a_barrier_before_all_have_come() {
    explore(
        (150, 2..=7),
        &[],
        |_, _| (),
        |rank, arrived: &AtomicUsize| {
            for round in 1..=3 {
                rank.dawdle(30);
                arrived.fetch_add(1, Relaxed);
                rank.barrier();
                assert!(arrived.load(Relaxed) >= round * rank.size);
            }
        },
    );
}
