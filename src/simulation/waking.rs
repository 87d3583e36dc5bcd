//! Sleeping and waking. Every simulated run fails if only the watchdog could end a sleep, and these press on that.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::harness::{BLOCKING, Plan, Rank, SPINS, WORLD, contents, explore, pattern, run};
use crate::chapters::messages::{STANDARD, SYNCHRONOUS};
use crate::chapters::windows;
use crate::model::{Buffer, Info};
use crate::p2p::Mode;
use crate::rma::{LockKind, WindowId, fence, sync};
use crate::runtime::ThreadLevel;
use crate::transport::sim::Random;

fn sleepy(plan: &mut Plan, random: &mut Random) {
    plan.variables = vec![(SPINS, random.pick(&["0", "40"]))];
}

fn one_sleepy_node(plan: &mut Plan, random: &mut Random) {
    sleepy(plan, random);
    plan.conditions.nodes.fill(0);
    plan.conditions.no_room = 0;
}

/// Each message comes just when its receiver may be falling asleep.
fn slow_ping_pong(rank: &mut Rank, _: &()) {
    for turn in 0..40 {
        if turn % 2 == rank.me {
            let time = Duration::from_micros(900) + rank.own.time(Duration::from_micros(1000));
            rank.stay_away(time);
            rank.send(1 - rank.me, 0, &Buffer::EMPTY, BLOCKING);
        } else {
            let request = rank.receive(1 - rank.me, 0, &Buffer::EMPTY);
            rank.wait(request);
        }
    }
}

#[test]
fn a_message_wakes_a_receiver_that_is_falling_asleep() {
    explore((400, 2..=2), &["sleeps", "loads that pass a store"], sleepy, slow_ping_pong);
}

#[test]
fn a_lost_wake_up_is_reported_with_its_seed() {
    let adjust = |plan: &mut Plan, random: &mut Random| {
        sleepy(plan, random);
        plan.conditions.lost_wakeups = 50;
    };
    let cause = std::panic::catch_unwind(|| explore((20, 2..=2), &[], adjust, slow_ping_pong)).unwrap_err();
    let message = cause.downcast_ref::<String>().unwrap();
    assert!(message.starts_with("SIM_SEED=") && message.contains("a wake-up is lost"), "{message}");
}

#[test]
fn a_sender_without_room_sleeps_until_its_receiver_reads() {
    let adjust = |plan: &mut Plan, random: &mut Random| {
        one_sleepy_node(plan, random);
        plan.conditions.queue = 2;
        plan.has_progress_threads = false;
        plan.absence = 0;
    };
    explore((100, 2..=2), &["sleeps until there is room"], adjust, |rank, ()| {
        if rank.me == 0 {
            for _ in 0..3 {
                rank.send(1, 0, &Buffer::EMPTY, BLOCKING);
            }
            return;
        }
        rank.stay_away(Duration::from_millis(400));
        // The nap and the sleep. On a timer there would be dozens.
        assert_eq!(rank.counted("sleeps"), 2);
        for _ in 0..3 {
            let request = rank.receive(0, 0, &Buffer::EMPTY);
            rank.wait(request);
        }
    });
}

fn with_window(rank: &mut Rank, work: impl FnOnce(&mut Rank, WindowId)) {
    let (handle, id) = rank.call(|cx| {
        let (handle, _) = windows::allocate(cx, WORLD, (8, 1), false, &Info::new())?;
        Ok((handle, cx.win(handle)?.0))
    });
    work(rank, id);
    rank.call(|cx| windows::free(cx, handle));
}

#[test]
fn a_lock_changes_hands_without_sleeps_after_a_long_hold() {
    let adjust = |plan: &mut Plan, random: &mut Random| {
        one_sleepy_node(plan, random);
        plan.absence = 0;
    };
    explore((20, 4..=8), &["sleeps"], adjust, |rank, at_release: &AtomicU64| {
        with_window(rank, |rank, id| {
            let lock = |rank: &mut Rank| rank.call(|cx| sync::lock(cx, id, 0, Some(LockKind::Exclusive)));
            let unlock = |rank: &mut Rank| rank.call(|cx| sync::unlock(cx, id, 0));
            if rank.me == 0 {
                lock(rank);
            }
            rank.barrier();
            if rank.me == 0 {
                let before = rank.counted("sleeps");
                rank.stay_away(Duration::from_millis(300));
                at_release.store(rank.counted("sleeps"), Relaxed);
                assert!(at_release.load(Relaxed) - before <= 4 * rank.size as u64, "the waiters poll on a timer");
                unlock(rank);
            }
            // The queue takes longer to go round than a wait takes to sleep.
            for _ in 0..20 {
                lock(rank);
                rank.stay_away(Duration::from_micros(400));
                unlock(rank);
            }
            assert_eq!(rank.counted("sleeps"), at_release.load(Relaxed), "the waiters form a convoy");
            rank.stay_away(Duration::from_millis(10));
        });
    });
}

#[test]
fn a_fence_wakes_the_ranks_that_came_early() {
    explore((100, 2..=4), &["sleeps"], one_sleepy_node, |rank, ()| {
        with_window(rank, |rank, id| {
            for _ in 0..10 {
                let time = rank.own.time(Duration::from_millis(4));
                rank.stay_away(time);
                rank.call(|cx| fence(cx, id, false));
            }
        });
    });
}

#[test]
fn threads_that_wait_at_one_endpoint_take_over_the_polling() {
    let adjust = |plan: &mut Plan, random: &mut Random| {
        sleepy(plan, random);
        plan.level = ThreadLevel::Multiple;
    };
    explore((200, 2..=2), &["sleeps", "notifications"], adjust, |rank, ()| {
        let threads = 2 + rank.common.below(3);
        rank.in_threads(threads, |rank, tag| {
            for turn in 0..6 {
                let len = rank.common.pick(&[0, 3000, 100_000]);
                let is_sender = (turn + tag) % 2 == rank.me;
                let buffer = rank.buffer(pattern(if is_sender { turn } else { 99 }, len));
                rank.dawdle(60);
                if is_sender {
                    let mode = rank.own.pick(&[BLOCKING, Mode { blocking: true, ..SYNCHRONOUS }]);
                    rank.send(1 - rank.me, tag as i32, &buffer, mode);
                } else {
                    let request = rank.receive(1 - rank.me, tag as i32, &buffer);
                    assert!(rank.wait(request).len == len && contents(&buffer) == pattern(turn, len));
                }
            }
        });
    });
}

#[test]
fn a_long_send_to_a_rank_that_waits_sets_no_timer() {
    let adjust = |plan: &mut Plan, random: &mut Random| {
        one_sleepy_node(plan, random);
        plan.has_progress_threads = true;
        plan.absence = 0;
        plan.conditions.preemption.0 = 0;
    };
    let program = |rank: &mut Rank, _: &()| {
        let buffer = Buffer::from(rank.region(pattern(rank.me, 512 << 10)));
        let request = if rank.me == 0 {
            rank.stay_away(Duration::from_millis(5));
            let timers = rank.counted("timers");
            let request = rank.send(1, 0, &buffer, STANDARD).unwrap();
            assert_eq!((rank.counted("timers"), rank.counted("hand-offs")), (timers, 1));
            request
        } else {
            rank.receive(0, 0, &buffer)
        };
        rank.wait(request);
    };
    for seed in 0..20 {
        run(seed, &(2..=2), &adjust, &program);
    }
}
