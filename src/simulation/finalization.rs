//! `MPI_Finalize`, among ranks that come to it at very different times.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::harness::{BLOCKING, Plan, contents, explore, finish, pattern};
use crate::chapters::messages::STANDARD;
use crate::model::Buffer;
use crate::progress::Progress;
use crate::transport::sim::Random;

#[test]
fn freed_sends_arrive_though_their_rank_is_finalizing() {
    let adjust = |plan: &mut Plan, _: &mut Random| {
        plan.variables.push(("MPIR_CVAR_UNEXPECTED_LIMIT", "200000"));
        // A sender may leave the last barrier before it has seen the FIN of a freed send. Its key goes with its transport.
        plan.ends_well = false;
    };
    explore((400, 2..=4), &["packets without room", "held packets"], adjust, |rank, finalizing: &AtomicUsize| {
        let lens: Vec<_> = (0..8).map(|_| rank.common.pick(&[0, 100, 60_000, 60_000, 200_000])).collect();
        for from in 1..rank.size {
            for (name, &len) in lens.iter().enumerate() {
                if rank.me == from {
                    let buffer = rank.buffer(pattern(name, len));
                    let request = rank.send(0, 0, &buffer, STANDARD);
                    rank.call(|cx| {
                        if let Some(request) = request {
                            cx.engine().requests.detach(request);
                        }
                        Ok(())
                    });
                } else if rank.me == 0 {
                    rank.stay_away_until(|| finalizing.load(Relaxed) == rank.size - 1);
                    let buffer = rank.buffer(&vec![0; len]);
                    let request = rank.receive(from, 0, &buffer);
                    assert!(rank.wait(request).len == len && contents(&buffer) == pattern(name, len));
                }
            }
        }
        finalizing.fetch_add(1, Relaxed);
        rank.finalize();
        assert_eq!(finalizing.load(Relaxed), rank.size, "a rank has finalized before another began to");
    });
}

#[test]
fn a_wait_fails_only_if_its_peer_has_finalized_without_sending() {
    explore(
        (200, 2..=3),
        &[],
        |plan, _| plan.may_stand_still = true,
        |rank, ()| {
            let len = rank.common.pick(&[0, 50_000, 200_000]);
            let buffer = rank.buffer(pattern(rank.me, len));
            if rank.me == 1 {
                // Long enough to be asked whether it has finalized.
                let time = rank.own.time(Duration::from_secs(2));
                rank.stay_away(time);
                rank.send(0, 0, &buffer, BLOCKING);
            } else if rank.me == 0 {
                let [sent, unsent] = [rank.receive(1, 0, &buffer), rank.receive(1, 1, &Buffer::EMPTY)];
                assert!(rank.wait(sent).len == len && contents(&buffer) == pattern(1, len));
                let error = rank.try_call(|cx| finish(cx, unsent)).unwrap_err().to_string();
                assert!(error.contains("rank 1 on MPI_COMM_WORLD, which has called MPI_Finalize"), "{error}");
            }
        },
    );
}
