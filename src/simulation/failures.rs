//! Operations that the watchdog fails, and the life of a rank afterwards.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use super::harness::{Plan, Rank, WORLD, contents, explore, fill, finish, pattern};
use crate::chapters::messages::SYNCHRONOUS;
use crate::chapters::windows;
use crate::coll::internal;
use crate::error::Result;
use crate::model::{Basic, Datatype, Info};
use crate::rma::{Action, Location, LockKind, sync};
use crate::runtime::Cx;
use crate::transport::sim::Random;

/// Operations fail after two seconds.
fn with_timeout(plan: &mut Plan, random: &mut Random) {
    plan.variables.push(("MPIR_CVAR_PROGRESS_TIMEOUT", "1"));
    plan.variables.push(("MPIR_CVAR_RMA_FORCE_MESSAGES", random.pick(&["0", "1"])));
    plan.may_stand_still = true;
    plan.has_progress_threads = true;
}

#[track_caller]
fn assert_timed_out<T>(result: Result<T>) {
    assert!(result.err().expect("it fails").to_string().contains("MPIR_CVAR_PROGRESS_TIMEOUT"));
}

fn stay_away_until(rank: &Rank, flag: &AtomicBool) {
    while !flag.load(Relaxed) {
        rank.stay_away(Duration::from_millis(100));
    }
}

#[test]
fn a_message_that_meets_its_timeout_arrives_whole_or_not_at_all() {
    explore((300, 2..=2), &["failed sends", "failed receives", "just in time"], with_timeout, |rank, ()| {
        let (len, late) = (rank.common.pick(&[0, 3000, 50_000, 200_000]), rank.common.below(2));
        let buffer = rank.buffer(pattern(rank.me, len));
        rank.barrier();
        if rank.me == late {
            let around = Duration::from_micros(rank.own.pick(&[200, 5000, 200_000]));
            let time = Duration::from_secs(2) - around / 2 + rank.own.time(around);
            rank.stay_away(time);
        }
        for attempt in 0.. {
            let request =
                if rank.me == 0 { rank.send(1, 0, &buffer, SYNCHRONOUS).unwrap() } else { rank.receive(0, 0, &buffer) };
            let result = rank.try_call(|cx| finish(cx, request));
            if result.is_ok() {
                rank.count(if attempt == 0 && rank.me != late { "just in time" } else { "late" });
                break;
            }
            assert_timed_out(result);
            rank.count(["failed sends", "failed receives"][rank.me]);
            // The buffer is the program's again, and the failed call must neither read nor write it.
            fill(&buffer, pattern(7, len));
            rank.stay_away(Duration::from_millis(300));
            assert!(contents(&buffer) == pattern(7, len));
            fill(&buffer, pattern(rank.me, len));
        }
        assert!(contents(&buffer) == pattern(0, len));
        rank.barrier();
    });
}

#[test]
fn a_collective_that_fails_leaves_nothing_posted() {
    explore((60, 3..=4), &[], with_timeout, |rank, failed: &AtomicUsize| {
        if rank.me != 0 {
            assert_timed_out(rank.try_call(|cx| {
                let world = cx.comm(WORLD)?.clone();
                internal::allgather(cx, &world, [1; 64])
            }));
            failed.fetch_add(1, Relaxed);
        }
        while failed.load(Relaxed) < rank.size - 1 {
            rank.stay_away(Duration::from_millis(100));
        }
        rank.call(|cx| {
            let p2p = &cx.endpoint().p2p;
            assert_eq!(p2p.pending().filter(|it| it.request.is_some()).count(), 0);
            assert_eq!(p2p.engine.requests.owners().count(), 0);
            Ok(())
        });
    });
}

#[test]
fn a_lock_that_comes_too_late_is_passed_on_and_can_be_had_again() {
    explore((100, 3..=3), &[], with_timeout, |rank, has_failed: &AtomicBool| {
        let target = rank.common.below(3);
        let (handle, id) = rank.call(|cx| {
            let (handle, own) = windows::allocate(cx, WORLD, (8, 1), false, &Info::new())?;
            assert_eq!(own.len(), 8);
            Ok((handle, cx.win(handle)?.0))
        });
        let at = move |cx: &mut Cx, action: Action| {
            let location =
                Location { rank: Some(target), displacement: 0, count: 8, datatype: Datatype::basic(Basic::Byte) };
            location.operate(cx, id, action, None)
        };
        let lock = move |cx: &mut Cx| sync::lock(cx, id, target, Some(LockKind::Exclusive));
        let (data, result) = (rank.buffer(pattern(1, 8)), rank.buffer(&[0; 8]));
        if rank.me == 0 {
            rank.call(move |cx| lock(cx).and_then(|()| at(cx, Action::Put(&data))));
            rank.call(|cx| sync::flush(cx, id, Some(target), false));
        }
        rank.barrier();
        let read = |rank: &mut Rank| {
            let result = result.clone();
            rank.try_call(move |cx| {
                lock(cx)?;
                at(cx, Action::Get(&result))?;
                sync::unlock(cx, id, target)
            })
        };
        if rank.me == 1 {
            assert_timed_out(read(rank));
            has_failed.store(true, Relaxed);
            rank.stay_away(Duration::from_millis(500));
            assert!(contents(&result) == [0; 8], "a get that failed has written its buffer");
        } else {
            stay_away_until(rank, has_failed);
        }
        if rank.me == 0 {
            rank.call(|cx| sync::unlock(cx, id, target));
        }
        read(rank).unwrap();
        assert!(contents(&result) == pattern(1, 8));
        rank.call(|cx| windows::free(cx, handle));
    });
}
