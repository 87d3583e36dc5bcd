//! The threads of the simulated ranks, of which exactly one runs.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::Scope;
use std::time::Duration;

use super::conditions::{Conditions, Random};
use super::world::{Counts, Doing, Thread, World};
use crate::bootstrap::Rank;
use crate::os::simulated::{self, Kernel};
use crate::os::{self, CpuMask};

/// A run hangs if it lasts longer than this on the virtual clock, or takes more turns.
const LONGEST_RUN: Duration = Duration::from_secs(100);
const MOST_TURNS: u64 = 2_000_000;

/// What a run counts the keys as that have not been given back at its end.
pub const LEFT_REGISTERED: &str = "memory is left registered";

/// The longest that a yield lasts.
const YIELD: Duration = Duration::from_micros(60);

thread_local!(static THREAD: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });

struct Stage {
    world: World,
    running: Option<usize>,
    /// By thread.
    cues: Vec<Arc<Condvar>>,
    turns: u64,
    is_over: bool,
    failure: Option<String>,
}

/// One rank's part in a run. It acts for whichever of the rank's threads calls it.
#[derive(Clone)]
pub struct Actor {
    pub rank: Rank,
    stage: Arc<Mutex<Stage>>,
}

/// What a thread unwinds with when the run has failed, or is over.
struct Dismissed;

impl Stage {
    /// Gives the next thread its turn.
    fn choose(&mut self) {
        self.running = self.world.advance();
        self.turns += 1;
        assert!(self.world.now < LONGEST_RUN && self.turns < MOST_TURNS, "the ranks hang");
        match self.running {
            Some(next) if next == THREAD.get() => {}
            Some(next) => self.cues[next].notify_one(),
            None => self.end(),
        }
    }

    fn end(&mut self) {
        self.is_over = true;
        self.cues.iter().for_each(|cue| cue.notify_one());
    }
}

impl Kernel for Actor {
    fn yield_now(&self) {
        // A thread that unwinds may want a lock that another has yet to unwind from.
        if std::thread::panicking() {
            self.lock().end();
            return std::thread::yield_now();
        }
        self.count("yields");
        let time = self.with(|world| world.random.time(YIELD));
        self.pause(Doing::Working, time);
    }

    fn sleep(&self, address: usize, channels: u32, limit: Duration) -> bool {
        let is_daemon = self.with(|world| world.threads[THREAD.get()].is_daemon);
        self.count(if is_daemon { "sleeps of progress threads" } else { "sleeps" });
        self.pause(Doing::Sleeping(address, channels), limit.min(2 * LONGEST_RUN));
        self.with(|world| std::mem::take(&mut world.threads[THREAD.get()].is_woken))
    }

    fn wake(&self, address: usize, channels: u32) {
        self.count("notifications");
        self.with(|world| world.wake_futex(address, channels));
    }

    fn set_timer(&self, delay: Duration) {
        self.count("timers");
        self.with(|world| world.set_timer(self.rank, delay));
    }
}

impl Actor {
    fn lock(&self) -> MutexGuard<'_, Stage> {
        self.stage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn with<R>(&self, work: impl FnOnce(&mut World) -> R) -> R {
        work(&mut self.lock().world)
    }

    pub fn count(&self, what: &str) {
        self.with(|world| world.counts.add(what));
    }

    /// How often `what` has been counted so far.
    pub fn counted(&self, what: &str) -> u64 {
        self.with(|world| world.counts.0.get(what).copied().unwrap_or(0))
    }

    /// Lets the others run for at most `time`.
    pub(super) fn pause(&self, doing: Doing, time: Duration) {
        let mut stage = self.lock();
        let (due, thread) = (stage.world.now + time, &mut stage.world.threads[THREAD.get()]);
        thread.doing = doing;
        thread.due = due;
        stage.choose();
        self.await_turn(stage);
    }

    fn await_turn(&self, stage: MutexGuard<Stage>) {
        let (me, cue) = (THREAD.get(), stage.cues[THREAD.get()].clone());
        let stage = cue.wait_while(stage, |stage| stage.running != Some(me) && !stage.is_over);
        let mut stage = stage.unwrap_or_else(PoisonError::into_inner);
        if stage.is_over {
            drop(stage);
            panic::resume_unwind(Box::new(Dismissed));
        }
        stage.world.threads[me].doing = Doing::Working;
        os::set_virtual_time(stage.world.now);
    }

    /// Stays out of MPI for `time`.
    pub fn stay_away(&self, time: Duration) {
        self.pause(Doing::Working, time);
        self.with(|world| world.moved = world.now);
    }

    /// Waits for other threads of the simulation, outside MPI.
    pub fn await_signal(&self, signal: &std::sync::atomic::AtomicUsize) {
        while signal.load(std::sync::atomic::Ordering::Relaxed) > 0 {
            self.pause(Doing::Sleeping(signal.as_ptr().addr(), 1), 2 * LONGEST_RUN);
            self.with(|world| world.threads[THREAD.get()].is_woken = false);
        }
    }

    /// Starts one more thread of this rank. The run may end while one that `is_daemon` sleeps.
    pub fn spawn<'scope>(
        &self,
        scope: &'scope Scope<'scope, '_>,
        is_daemon: bool,
        body: impl FnOnce() + Send + 'scope,
    ) {
        let mut stage = self.lock();
        let thread = Thread::new(self.rank, stage.world.now, is_daemon);
        stage.world.threads.push(thread);
        stage.cues.push(Arc::default());
        let (actor, number) = (self.clone(), stage.cues.len() - 1);
        scope.spawn(move || actor.play(number, body));
    }

    /// Says that the rank's program has ended. What is sent to it from now on stays with its kernel.
    pub fn finish(&self) {
        self.with(|world| world.machine(self.rank).is_finished = true);
    }

    pub fn die(&self) {
        self.with(|world| world.machine(self.rank).is_dead = true);
    }

    /// Ends the calling thread's turns, so that it can join its other threads.
    pub fn retire(&self) {
        let mut stage = self.lock();
        if stage.world.threads[THREAD.get()].doing != Doing::Finished {
            stage.world.threads[THREAD.get()].doing = Doing::Finished;
            stage.choose();
        }
    }

    /// Runs `body`. If that panics, the run fails and all its threads unwind.
    pub fn guard(&self, body: impl FnOnce()) {
        if let Err(cause) = panic::catch_unwind(AssertUnwindSafe(body)) {
            let mut stage = self.lock();
            if !cause.is::<Dismissed>() {
                stage.failure.get_or_insert_with(|| format!("rank {}: {}", self.rank, describe(&*cause)));
            }
            stage.end();
        }
    }

    fn play(&self, number: usize, body: impl FnOnce()) {
        THREAD.set(number);
        simulated::set_kernel(Rc::new(self.clone()));
        self.guard(|| {
            self.await_turn(self.lock());
            body();
            self.retire();
        });
    }
}

fn describe(cause: &dyn Any) -> &str {
    cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}

/// Runs `body` as each rank. An error is the first panic.
pub fn run(conditions: Conditions, random: Random, body: impl Fn(&Actor) + Sync) -> Result<Counts, String> {
    let ranks = conditions.nodes.len();
    let mut world = World::new(conditions, random);
    let (running, cues) = (world.advance(), (0..ranks).map(|_| Arc::default()).collect());
    let stage = Arc::new(Mutex::new(Stage { world, running, cues, turns: 0, is_over: false, failure: None }));
    // A turn changes hands several times faster on one CPU.
    let cpu: CpuMask = [rustix::thread::sched_getcpu()].into_iter().collect();
    std::thread::scope(|scope| {
        for rank in 0..ranks as Rank {
            let (actor, body) = (Actor { rank, stage: stage.clone() }, &body);
            scope.spawn(move || {
                let _ = cpu.apply();
                actor.play(rank as usize, || body(&actor));
            });
        }
    });
    let Stage { world, failure, turns, .. } = &mut *stage.lock().unwrap_or_else(PoisonError::into_inner);
    (0..world.registrations()).for_each(|_| world.counts.add(LEFT_REGISTERED));
    world.counts.0.insert("turns".into(), *turns);
    failure.take().map_or_else(|| Ok(world.counts.clone()), Err)
}
