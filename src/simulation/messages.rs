//! Eager and rendezvous messages, credits and the backlog.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::harness::{BLOCKING, Plan, Rank, WORLD, contents, envelope, explore, fill, pattern, run};
use crate::chapters::messages::{self, STANDARD, SYNCHRONOUS};
use crate::model::Buffer;
use crate::p2p::{ANY, Messaging, Mode, Role};
use crate::progress::{Awaited, Progress, RequestId};
use crate::transport::sim::Random;

/// The least credit that a peer gets, and what a message costs beyond its bytes.
const CREDIT: usize = 256 << 10;
const OVERHEAD: usize = 128;

/// A send or a receive of message `name`, and how to tell that it has gone well.
struct Pending {
    request: Option<RequestId>,
    name: usize,
    len: usize,
    buffer: Buffer<'static>,
    /// The source and the tag of a receive.
    origin: Option<(i32, i32)>,
}

impl Pending {
    fn conclude(self, rank: &mut Rank) {
        let Self { request, name, len, buffer, origin } = self;
        let outcome = request.map(|request| rank.wait(request)).unwrap_or_default();
        if origin.is_none() {
            // The buffer of a complete send is the program's again.
            return fill(&buffer, &vec![0xee; len]);
        }
        assert_eq!((outcome.origin, outcome.len), (origin, len), "message {name}");
        assert!(contents(&buffer) == [pattern(name, len), &[0; 8]].concat(), "message {name} of {len} bytes is wrong");
    }
}

/// Every rank goes through one list of messages, so any of its calls may block. Each pair's must match in order.
fn exchange(rank: &mut Rank, count: usize, lens: &[usize], blocking: usize) {
    let mut pending = Vec::new();
    for name in 0..count {
        let [from, to, tag] = [rank.size, rank.size, 2].map(|limit| rank.common.below(limit));
        let (len, tag) = (rank.common.pick(lens), tag as i32);
        if rank.me == from {
            let (buffer, blocking) = (rank.buffer(pattern(name, len)), from != to && rank.own.chance(blocking));
            let mode = Mode { blocking, synchronous: rank.own.chance(15), prompt: false };
            let send = Pending { request: rank.send(to, tag, &buffer, mode), name, len, buffer, origin: None };
            if send.request.is_none() { send.conclude(rank) } else { pending.push(send) }
        }
        if rank.me == to {
            let (buffer, wanted) = (rank.buffer(&vec![0; len + 8]), rank.own.pick(&[tag, ANY]));
            let (request, origin) = (Some(rank.receive(from, wanted, &buffer)), Some((from as i32, tag)));
            let receive = Pending { request, name, len, buffer, origin };
            if rank.own.chance(blocking) { receive.conclude(rank) } else { pending.push(receive) }
        }
        if rank.mpi.enter(0, |cx| Ok(cx.engine().has_backlog())).unwrap() {
            rank.count("backlogs");
        }
    }
    while !pending.is_empty() {
        pending.swap_remove(rank.own.below(pending.len())).conclude(rank);
    }
}

#[test]
fn long_messages_arrive_whole_whoever_moves_them() {
    let reached = [
        "intra-node reads",
        "intra-node writes",
        "inter-node reads",
        "inter-node writes",
        "refused copies",
        "copies without room",
        "wake-ups",
        "offers that were taken",
    ];
    let adjust = |plan: &mut Plan, random: &mut Random| {
        plan.variables.push(("UCX_RNDV_THRESH", random.pick(&["auto", "auto", "0", "20000"])));
    };
    explore((1000, 2..=3), &reached, adjust, |rank, ()| {
        exchange(rank, 8, &[0, 100, 16_384, 16_385, 40_000, 65_537, 100_000, 300_000], 40);
    });
}

#[test]
fn the_backlog_keeps_the_order() {
    let adjust = |plan: &mut Plan, random: &mut Random| plan.conditions.queue = random.pick(&[1, 2]);
    explore((400, 2..=3), &["backlogs", "packets without room"], adjust, |rank, ()| {
        exchange(rank, 40, &[0, 1, 8, 100, 2000, 20_000, 50_000], 5);
    });
}

#[test]
fn a_transfer_ends_while_either_rank_or_both_stay_away() {
    explore(
        (600, 2..=2),
        &["visits of a progress thread"],
        |plan, _| plan.has_progress_threads = true,
        |rank, is_over: &AtomicBool| {
            let (len, absent) = (rank.common.pick(&[0, 5000, 50_000, 100_000, 600_000]), rank.common.below(3));
            let buffer = rank.buffer(pattern(rank.me, len));
            let request =
                if rank.me == 0 { rank.send(1, 0, &buffer, SYNCHRONOUS).unwrap() } else { rank.receive(0, 0, &buffer) };
            if absent == rank.me {
                rank.stay_away_until(|| is_over.load(Relaxed));
            } else if absent == 2 {
                rank.stay_away_until(|| is_over.load(Relaxed) || rank.me == 1 && rank.is_done(request));
            }
            rank.wait(request);
            is_over.store(true, Relaxed);
            assert!(contents(&buffer) == pattern(0, len));
        },
    );
}

fn cancel(rank: &mut Rank, request: RequestId) {
    rank.call(|cx| {
        cx.p2p().cancel(request);
        Ok(())
    });
}

#[test]
fn a_send_is_cancelled_or_received_but_not_both() {
    explore(
        (400, 2..=2),
        &["cancelled", "too late"],
        |_, _| (),
        |rank, ()| {
            let (len, verdict) = (rank.common.pick(&[10, 100_000]), rank.words(&[0]));
            let buffer = rank.buffer(pattern(rank.me, len));
            rank.dawdle(50);
            if rank.me == 0 {
                let request = rank.send(1, 0, &buffer, SYNCHRONOUS).unwrap();
                cancel(rank, request);
                let cancelled = rank.wait(request).cancelled;
                rank.count(if cancelled { "cancelled" } else { "too late" });
                verdict.write(&[cancelled.into()]);
                rank.send(1, 1, &verdict.into(), BLOCKING);
            } else {
                rank.call(|cx| Ok(cx.drain(256)));
                let requests = [rank.receive(0, 0, &buffer), rank.receive(0, 1, &verdict.into())];
                rank.wait(requests[1]);
                cancel(rank, requests[0]);
                let cancelled = verdict.to_words() == [1];
                assert_eq!(rank.wait(requests[0]).cancelled, cancelled);
                assert!(contents(&buffer) == pattern(cancelled.into(), len));
            }
        },
    );
}

/// Rank 1 posts long receives and cancels some, while rank 0's messages cross their offers. Each must get the message that
/// the order of matching gives it.
#[test]
fn offered_receives_match_in_order_across_crossings_wildcards_and_cancels() {
    const COUNT: usize = 12;
    const ROOM: usize = 80_000;
    let adjust = |plan: &mut Plan, _: &mut Random| {
        plan.conditions.nodes = vec![0, 1];
        plan.has_progress_threads = true;
    };
    let reached = ["offers", "offers that were taken", "revocations", "cancelled", "too late", "rendezvous"];
    explore((600, 2..=2), &reached, adjust, |rank, ()| {
        let lens = [(); COUNT].map(|()| rank.common.pick(&[8, 40_000, 40_000, 70_000, ROOM]));
        if rank.me == 0 {
            let send = |name| {
                rank.dawdle(60);
                let mode = if rank.own.chance(20) { SYNCHRONOUS } else { STANDARD };
                // Another tag comes between, which only its own receives match.
                let other = rank.send(1, 1, &Buffer::EMPTY, STANDARD);
                let buffer = rank.buffer(pattern(name, lens[name]));
                [other, rank.send(1, 0, &buffer, mode)]
            };
            let requests: Vec<_> = (0..COUNT).flat_map(send).flatten().collect();
            return requests.into_iter().for_each(|request| drop(rank.wait(request)));
        }
        let others = [(); COUNT].map(|()| rank.receive(0, 1, &Buffer::EMPTY));
        let (mut posted, mut name) = (std::collections::VecDeque::new(), 0);
        while name < COUNT {
            rank.dawdle(40);
            if name + posted.len() < COUNT && (posted.is_empty() || rank.own.chance(65)) {
                let (buffer, tag) = (rank.buffer(&[0; ROOM]), rank.own.pick(&[0, 0, 0, 0, 0, ANY]));
                posted.push_back((rank.receive(0, tag, &buffer), buffer, false));
            } else if rank.own.chance(30) {
                let chosen = rank.own.below(posted.len());
                if !std::mem::replace(&mut posted[chosen].2, true) {
                    cancel(rank, posted[chosen].0);
                }
            } else {
                let (request, buffer, was_cancelled) = posted.pop_front().unwrap();
                let outcome = rank.wait(request);
                if was_cancelled {
                    rank.count(if outcome.cancelled { "cancelled" } else { "too late" });
                }
                let len = if outcome.cancelled { 0 } else { lens[name] };
                assert!(outcome.len == len && (was_cancelled || !outcome.cancelled), "message {name}");
                assert!(
                    contents(&buffer) == [pattern(name, len), &vec![0; ROOM - len]].concat(),
                    "message {name} is wrong"
                );
                name += usize::from(!outcome.cancelled);
            }
        }
        others.into_iter().for_each(|request| drop(rank.wait(request)));
    });
}

/// The second message's payload may fill the second receive before the first message has come.
#[test]
fn a_receive_is_not_cancelled_once_a_later_one_has_a_later_message() {
    const LEN: usize = 70_000;
    let adjust = |plan: &mut Plan, _: &mut Random| {
        plan.conditions.nodes = vec![0, 1];
        plan.has_progress_threads = true;
    };
    explore((600, 2..=2), &["offers that were taken", "cancelled"], adjust, |rank, ()| {
        if rank.me == 0 {
            let request = rank.receive(1, 1, &Buffer::EMPTY);
            rank.wait(request);
            let buffers = [8, LEN].map(|len| rank.buffer(pattern(0, len)));
            let requests = buffers.each_ref().map(|buffer| rank.send(1, 0, buffer, STANDARD));
            return requests.into_iter().flatten().for_each(|request| drop(rank.wait(request)));
        }
        let buffers = [8, LEN].map(|len| rank.buffer(&vec![0; len]));
        let [first, second] = buffers.each_ref().map(|buffer| rank.receive(0, 0, buffer));
        let go = rank.send(0, 1, &Buffer::EMPTY, STANDARD);
        go.into_iter().for_each(|request| drop(rank.wait(request)));
        let early = rank.own.chance(70).then(|| rank.wait(second).len);
        cancel(rank, first);
        let is_cancelled = rank.wait(first).cancelled;
        assert_eq!(early.unwrap_or_else(|| rank.wait(second).len), if is_cancelled { 8 } else { LEN });
        if is_cancelled {
            rank.count("cancelled");
            let last = rank.receive(0, 0, &buffers[1]);
            assert_eq!(rank.wait(last).len, LEN);
        }
    });
}

#[test]
fn a_short_synchronous_send_is_one_packet_each_way() {
    let adjust = |plan: &mut Plan, _: &mut Random| {
        plan.conditions.no_room = 0;
        plan.conditions.queue = 1000;
    };
    explore((100, 2..=2), &[], adjust, |rank, is_posted: &AtomicBool| {
        let buffer = rank.buffer(pattern(rank.me, 1000));
        if rank.me == 0 {
            rank.send(1, 0, &buffer, Mode { blocking: true, ..SYNCHRONOUS });
            assert!(is_posted.load(Relaxed));
        } else {
            await_message(rank, 0, 0);
            is_posted.store(true, Relaxed);
            let request = rank.receive(0, 0, &buffer);
            assert!(rank.is_done(request) && contents(&buffer) == pattern(0, 1000));
            rank.wait(request);
        }
    });
}

fn await_message(rank: &mut Rank, from: usize, tag: i32) {
    rank.call(|cx| {
        let pattern = envelope(cx, from, tag);
        messages::probe(cx, WORLD, Some(pattern), true)
    });
}

fn receive_in_order(rank: &mut Rank, from: usize, count: usize, len: usize) {
    for name in 0..count {
        let buffer = rank.buffer(&vec![0; len + 8]);
        let request = Some(rank.receive(from, ANY, &buffer));
        Pending { request, name, len, buffer, origin: Some((from as i32, name as i32)) }.conclude(rank);
    }
}

#[test]
fn credit_bounds_what_a_receiver_holds_and_comes_back() {
    // With no room for copies, a send ends before its receive only if it was eager.
    let adjust = |plan: &mut Plan, _: &mut Random| plan.variables.push(("MPIR_CVAR_UNEXPECTED_LIMIT", "0"));
    explore((150, 2..=3), &[], adjust, |rank, ()| {
        let len = rank.common.pick(&[14_000, 30_000, 60_000]);
        let (most, count) = (CREDIT / (len + OVERHEAD), CREDIT / len + 4);
        for round in 0..2 {
            if rank.me == 0 {
                (1..rank.size).for_each(|from| await_message(rank, from, count as i32 - 1));
                (0..2).for_each(|_| rank.barrier());
                (1..rank.size).for_each(|from| receive_in_order(rank, from, count, len));
            } else {
                let mut send = |name: usize| {
                    let buffer = rank.buffer(pattern(name, len));
                    rank.send(0, name as i32, &buffer, STANDARD)
                };
                let requests: Vec<_> = (0..count).map(&mut send).collect();
                rank.barrier();
                let eager = requests.iter().filter(|request| request.is_none_or(|it| rank.is_done(it))).count();
                // A receiver may sit on a quarter of the credit, and the barriers have used a little.
                let least = if round == 0 { most } else { (CREDIT * 3 / 4 - 2048) / (len + OVERHEAD) };
                assert!((least..=most).contains(&eager), "{eager} messages of {len} bytes were eager in round {round}");
                rank.barrier();
                requests.into_iter().flatten().for_each(|request| drop(rank.wait(request)));
            }
            // A message from the receiver comes behind the credit.
            if rank.me == 0 {
                (1..rank.size).for_each(|to| _ = rank.send(to, 0, &Buffer::EMPTY, BLOCKING));
            } else {
                let request = rank.receive(0, 0, &Buffer::EMPTY);
                rank.wait(request);
            }
        }
    });
}

#[test]
fn short_sends_without_credit_end_by_themselves() {
    let adjust = |plan: &mut Plan, _: &mut Random| plan.variables.push(("MPIR_CVAR_UNEXPECTED_LIMIT", "524288"));
    explore((150, 2..=2), &["rendezvous"], adjust, |rank, ()| {
        let (len, other) = (rank.common.pick(&[14_000, 60_000]), 1 - rank.me);
        let (count, buffer) = (2 * CREDIT / len, rank.buffer(pattern(0, len)));
        for name in 0..count {
            fill(&buffer, pattern(name, len));
            rank.send(other, name as i32, &buffer, BLOCKING);
        }
        fill(&buffer, &vec![0xee; len]);
        rank.stay_away(Duration::from_micros(50));
        receive_in_order(rank, other, count, len);
        // `MPI_Finalize` does not wait for the copies, and would close the link before a late completion.
        rank.call(|cx| {
            cx.wait(|_| Awaited::Other, |cx| !cx.p2p().pending().any(|it| matches!(it.role, Role::Copied(_))));
            Ok(())
        });
    });
}

#[test]
fn a_neighbour_that_answers_between_short_tasks_keeps_its_progress_thread_asleep() {
    let adjust = |plan: &mut Plan, _: &mut Random| {
        (plan.has_progress_threads, plan.absence) = (true, 0);
        plan.conditions.nodes.fill(0);
        (plan.conditions.has_one_cpu, plan.conditions.no_room, plan.conditions.preemption.0) = (false, 0, 0);
    };
    // A slow start may outlast the sender's wake delay once, which costs four visits.
    for (task, expected) in [(10, 0..=4), (100, 46..=50)] {
        let program = |rank: &mut Rank, _: &()| {
            for _ in 0..50 {
                if rank.me == 0 {
                    rank.send(1, 0, &Buffer::EMPTY, Mode { blocking: true, ..SYNCHRONOUS });
                } else {
                    let request = rank.receive(0, 0, &Buffer::EMPTY);
                    rank.stay_away(Duration::from_micros(task));
                    rank.wait(request);
                }
            }
        };
        for seed in 0..10 {
            let visits = run(seed, &(2..=2), &adjust, &program).0.remove("visits of a progress thread").unwrap_or(0);
            assert!(expected.contains(&visits), "{visits} visits among tasks of {task} us, with seed {seed}");
        }
    }
}
