//! Ranks that die at any step of agreements, revocations and shrinking.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::time::Duration;

use super::harness::{Plan, Rank, WORLD, explore, finish};
use crate::chapters::faults;
use crate::coll::internal;
use crate::error::Class;
use crate::runtime::{self, ThreadLevel};
use crate::transport::sim::Random;

/// What a round has given: the flag, whether the agreement has failed, and the members afterwards.
type Outcome = (i32, bool, Vec<u32>);

#[derive(Default)]
struct Shared {
    is_dead: [AtomicBool; 9],
    /// By 16 times the round, plus the rank.
    outcomes: Mutex<BTreeMap<usize, Outcome>>,
}

fn tolerant(plan: &mut Plan, _: &mut Random) {
    plan.variables.push(("MPIR_CVAR_ENABLE_FT", "1"));
    plan.has_progress_threads = true;
    plan.level = ThreadLevel::Multiple;
    plan.ends_well = false;
}

/// A rank that is dead goes on, unheard and deaf, and finds all others dead. The others hear of it after a while.
fn play_fate(rank: &mut Rank, shared: &Shared, deaths: &[(usize, Duration)]) {
    for &(victim, pause) in deaths {
        let delay = if victim == rank.me { Duration::ZERO } else { rank.own.time(pause) };
        rank.stay_away(pause + delay);
        if victim == rank.me {
            shared.is_dead[victim].store(true, Relaxed);
            rank.die();
        }
        rank.stay_away_until(|| shared.is_dead[victim].load(Relaxed));
        let others = (0..rank.size as u32).filter(|&other| other as usize != rank.me);
        let dead: Vec<_> = others.filter(|&other| victim == rank.me || other as usize == victim).collect();
        // It fails if this rank has finalized.
        runtime::faults::announce(&rank.mpi, &dead);
    }
}

fn recover(rank: &mut Rank, shared: &Shared) {
    let (mut comm, me) = (WORLD, rank.me);
    for round in 0..4 {
        let outcome = rank.call(|cx| {
            let members = cx.comm(comm)?.clone();
            match internal::maxima(cx, &members, [me as u64]) {
                Ok([last]) => assert_eq!(Some(last as u32), members.group().iter().last()),
                Err(error) => {
                    assert!([Class::ProcFailed, Class::Revoked].contains(&error.class()), "{error}");
                    faults::revoke(cx, comm)?;
                }
            }
            let agreed = Arc::new(AtomicI32::new(0));
            let place = agreed.clone();
            let request = faults::start_agreement(cx, comm, !(1 << me), move |flag| place.store(flag, Relaxed))?;
            let request = cx.ordinary(request).unwrap();
            let has_failed = finish(cx, request).is_err();
            comm = faults::shrink(cx, comm)?;
            Ok((agreed.load(Relaxed), has_failed, cx.comm(comm)?.group().iter().collect::<Vec<_>>()))
        });
        if shared.is_dead[me].load(Relaxed) {
            return;
        }
        let is_in = |other: usize| outcome.2.contains(&(other as u32));
        assert!((0..rank.size).all(|other| is_in(other) || shared.is_dead[other].load(Relaxed)));
        assert!((0..rank.size).all(|other| !is_in(other) || outcome.0 >> other & 1 == 0));
        rank.count(if outcome.1 { "agreements that met a death" } else { "quiet agreements" });
        shared.outcomes.lock().unwrap().insert(round * 16 + me, outcome);
    }
}

#[test]
fn survivors_agree_whenever_ranks_die() {
    explore((400, 2..=9), &["agreements that met a death", "quiet agreements"], tolerant, |rank, shared: &Shared| {
        let (mut victims, span) =
            (Vec::from_iter(0..rank.size), Duration::from_micros(rank.common.pick(&[30, 300, 3000])));
        let count = (1 + rank.common.below(3)).min(rank.size - 1);
        let mut draw = |_| {
            // The lowest ranks are the roots.
            let place = if rank.common.chance(40) { 0 } else { rank.common.below(victims.len()) };
            (victims.remove(place), rank.common.time(span))
        };
        let deaths: Vec<_> = (0..count).map(&mut draw).collect();
        rank.in_threads(
            2,
            |rank, thread| if thread == 0 { recover(rank, shared) } else { play_fate(rank, shared, &deaths) },
        );
        // A rank that has died may have been alone with its decision.
        let outcomes = shared.outcomes.lock().unwrap();
        for round in 0..4 {
            let mut all = victims.iter().filter_map(|survivor| outcomes.get(&(round * 16 + survivor)));
            let first = all.next();
            assert!(all.all(|other| Some(other) == first), "{outcomes:?}");
        }
    });
}
