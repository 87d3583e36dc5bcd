//! One thread for each rank, of which exactly one runs.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::conditions::{Conditions, Random};
use super::world::{Counts, Doing, World};
use crate::bootstrap::Rank;
use crate::os::{self, CpuMask};

/// A run hangs if it lasts longer than this on the virtual clock, or takes more turns.
const LONGEST: (Duration, u64) = (Duration::from_secs(100), 2_000_000);

/// What a run counts the keys as that have not been given back at its end.
pub const LEFT_REGISTERED: &str = "memory is left registered";

struct Stage {
    world: World,
    running: Option<usize>,
    turns: u64,
    failure: Option<String>,
}

struct Shared {
    stage: Mutex<Stage>,
    /// By rank.
    cues: Vec<Condvar>,
}

/// One rank's part in a run.
#[derive(Clone)]
pub struct Actor {
    pub rank: Rank,
    shared: Arc<Shared>,
}

/// What a rank unwinds with when another has failed.
struct Dismissed;

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Stage> {
        self.stage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns who is next. Call [`Self::cue`] once the stage is unlocked.
    fn choose(stage: &mut Stage) -> Option<usize> {
        (stage.running, stage.turns) = (stage.world.advance(), stage.turns + 1);
        assert!(stage.world.now < LONGEST.0 && stage.turns < LONGEST.1, "the ranks hang");
        stage.running
    }

    fn cue(&self, next: Option<usize>) {
        next.inspect(|&next| self.cues[next].notify_one());
    }
}

impl Actor {
    pub(super) fn with<R>(&self, work: impl FnOnce(&mut World) -> R) -> R {
        work(&mut self.shared.lock().world)
    }

    pub fn count(&self, what: &str) {
        self.with(|world| world.counts.add(what));
    }

    /// Lets the others run for at most `time`.
    pub(super) fn pause(&self, doing: Doing, time: Duration) {
        let mut stage = self.shared.lock();
        let (due, machine) = (stage.world.now + time, stage.world.machine(self.rank));
        (machine.doing, machine.due) = (doing, due);
        let next = Shared::choose(&mut stage);
        drop(stage);
        self.shared.cue(next.filter(|&next| next != self.rank as usize));
        self.await_turn();
    }

    fn await_turn(&self) {
        let is_idle = |stage: &mut Stage| stage.running != Some(self.rank as usize) && stage.failure.is_none();
        let stage = self.shared.cues[self.rank as usize].wait_while(self.shared.lock(), is_idle);
        let mut stage = stage.unwrap_or_else(PoisonError::into_inner);
        if stage.failure.is_some() {
            panic::resume_unwind(Box::new(Dismissed));
        }
        stage.world.machine(self.rank).doing = Doing::Working;
        os::set_virtual_time(stage.world.now);
    }

    /// Stays out of MPI for `time`. With `has_helper` that ends early, and returns true, if the helper is woken.
    pub fn stay_away(&self, time: Duration, has_helper: bool) -> bool {
        let take_wake = || has_helper && self.with(|world| std::mem::take(&mut world.machine(self.rank).is_woken));
        take_wake() || {
            self.pause(if has_helper { Doing::Away } else { Doing::Working }, time);
            self.with(|world| world.moved = world.now);
            take_wake()
        }
    }

    fn play(&self, body: &(impl Fn(&Self) + Sync)) {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            self.await_turn();
            body(self);
            let mut stage = self.shared.lock();
            stage.world.machine(self.rank).doing = Doing::Finished;
            let next = Shared::choose(&mut stage);
            drop(stage);
            self.shared.cue(next);
        }));
        if let Err(cause) = outcome {
            self.shared.lock().failure.get_or_insert_with(|| format!("rank {}: {}", self.rank, describe(&*cause)));
            self.shared.cues.iter().for_each(Condvar::notify_one);
        }
    }
}

fn describe(cause: &dyn Any) -> &str {
    cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}

/// Runs `body` as each rank. An error is the first panic.
pub fn run(conditions: Conditions, random: Random, body: impl Fn(&Actor) + Sync) -> Result<Counts, String> {
    let ranks = conditions.nodes.len();
    let mut stage = Stage { world: World::new(conditions, random), running: None, turns: 0, failure: None };
    Shared::choose(&mut stage);
    let shared = Arc::new(Shared { stage: Mutex::new(stage), cues: (0..ranks).map(|_| Condvar::new()).collect() });
    // A turn changes hands several times faster on one CPU.
    let cpu: CpuMask = [rustix::thread::sched_getcpu()].into_iter().collect();
    std::thread::scope(|scope| {
        for rank in 0..ranks as Rank {
            let (actor, body) = (Actor { rank, shared: shared.clone() }, &body);
            scope.spawn(move || {
                let _ = cpu.apply();
                actor.play(body);
            });
        }
    });
    let Stage { world, failure, turns, .. } = &mut *shared.lock();
    (0..world.registrations()).for_each(|_| world.counts.add(LEFT_REGISTERED));
    world.counts.0.insert("turns".into(), *turns);
    failure.take().map_or_else(|| Ok(world.counts.clone()), Err)
}
