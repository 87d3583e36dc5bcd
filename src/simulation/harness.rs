//! Runs a program as every rank of a simulated job, under many seeds.

use std::ops::RangeInclusive;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use crate::bootstrap::Job;
use crate::chapters::{environment, messages};
use crate::config::Settings;
use crate::error::Result;
use crate::handle::CommHandle;
use crate::model::{Basic, Buffer, Datatype, Recipe, Unit};
use crate::objects::{Incoming, Outgoing};
use crate::os::{self, Region, Scratch, WakeSocket};
use crate::p2p::{Address, Envelope, Mode};
use crate::progress::{Outcome, Progress, RequestId};
use crate::runtime::{self, Cx, Instance, Mpi, Program, ThreadLevel};
use crate::transport::Links;
use crate::transport::sim::{self, Actor, Conditions, Counts, Random};

pub const WORLD: CommHandle = CommHandle::WORLD;
pub const BLOCKING: Mode = Mode { blocking: true, ..messages::STANDARD };
pub const SPINS: &str = "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT";

/// What a seed has drawn for a job. A test may change it.
#[derive(Debug)]
pub struct Plan {
    pub conditions: Conditions,
    /// Each rank's node, if the job has more than those that run.
    pub whole_job: Option<Vec<u32>>,
    pub has_progress_threads: bool,
    /// The chance in percent that a rank stays away before a call.
    pub absence: usize,
    /// Whether the harness finalizes the ranks, and they must leave no memory registered.
    pub ends_well: bool,
    /// Whether a rank may wait for what only the watchdog can end.
    pub may_stand_still: bool,
    pub level: ThreadLevel,
    pub variables: Vec<(&'static str, &'static str)>,
}

/// What the ranks of a run may still use until the last has finished.
#[derive(Default)]
struct Belongings {
    memory: Vec<Scratch>,
    instances: Vec<&'static Instance>,
}

pub struct Rank<'a> {
    pub me: usize,
    pub size: usize,
    pub plan: &'a Plan,
    pub mpi: Mpi,
    /// This rank's own choices, and those that all make alike as long as they draw alike.
    pub own: Random,
    pub common: Random,
    actor: &'a Actor,
    belongings: &'a Mutex<Belongings>,
}

/// Bytes that differ from those of another `name`, and from themselves at any other offset.
pub fn pattern(name: usize, len: usize) -> &'static [u8] {
    static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let mut random = Random(0);
        (0..1 << 17).flat_map(|_| random.word().to_le_bytes()).collect()
    });
    &NOISE[name * 61 % (1 << 19)..][..len]
}

pub fn contents(buffer: &Buffer) -> Vec<u8> {
    buffer.packed().unwrap().region().to_vec()
}

pub fn fill(buffer: &Buffer, bytes: &[u8]) {
    buffer.unpack(0, Region::of(&mut bytes.to_vec()));
}

impl Rank<'_> {
    pub fn count(&self, what: &str) {
        self.actor.count(what);
    }

    /// Memory that lasts as long as the run.
    pub fn region(&self, bytes: &[u8]) -> Region<'static> {
        let memory = Scratch::new(bytes.len()).unwrap();
        // SAFETY: the belongings outlive the ranks' threads.
        let region = unsafe { memory.region().detach() };
        region.write(bytes);
        self.belongings.lock().unwrap().memory.push(memory);
        region
    }

    pub fn words(&self, words: &[u64]) -> Region<'static> {
        self.region(&words.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<_>>())
    }

    /// A buffer that holds `bytes`. One in four has gaps.
    pub fn buffer(&mut self, bytes: &[u8]) -> Buffer<'static> {
        if self.own.chance(75) {
            return self.region(bytes).into();
        }
        let (count, old) = (bytes.len() / 1000 + 2, Datatype::basic(Basic::Byte).clone());
        let datatype = Datatype::new(Recipe::Vector { count, block: 1000, stride: 1024, unit: Unit::Extents, old });
        // SAFETY: the memory spans the datatype, and outlives every transfer of the run.
        let buffer = unsafe { Buffer::new(self.region(&vec![0; count * 1024]).start(), 1, &datatype.unwrap()) };
        fill(&buffer, bytes);
        buffer.part(0, bytes.len())
    }

    pub fn counted(&self, what: &str) -> u64 {
        self.actor.counted(what)
    }

    /// Stays out of MPI, while the progress thread stands in if there is one.
    pub fn stay_away(&self, time: Duration) {
        self.actor.stay_away(time);
    }

    /// From now on no packet leaves this rank, or reaches it.
    pub fn die(&self) {
        self.actor.die();
    }

    pub fn stay_away_until(&self, is_over: impl Fn() -> bool) {
        while !is_over() {
            self.stay_away(Duration::from_millis(1));
        }
    }

    /// Runs `work` on so many more threads of this rank, each with its number, and returns when all have ended.
    pub fn in_threads(&mut self, count: usize, work: impl Fn(&mut Rank, usize) + Sync) {
        let (left, work) = (&AtomicUsize::new(count), &work);
        std::thread::scope(|scope| {
            for number in 0..count {
                let mut rank = Rank { own: Random(self.own.word()), common: self.common.clone(), ..*self };
                self.actor.spawn(scope, false, move || {
                    work(&mut rank, number);
                    left.fetch_sub(1, Relaxed);
                    os::simulated::kernel().expect("it is simulated").wake(left.as_ptr().addr(), 1);
                });
            }
            self.actor.await_signal(left);
        });
    }

    /// Stays away for a while, or not at all.
    pub fn dawdle(&mut self, chance: usize) {
        if self.own.chance(chance) {
            let most = Duration::from_micros(self.own.pick(&[3, 100, 3000]));
            let time = self.own.time(most);
            self.stay_away(time);
        }
    }

    pub fn try_call<R: Send>(&mut self, call: impl FnOnce(&mut Cx) -> Result<R> + Send) -> Result<R> {
        self.dawdle(self.plan.absence);
        self.mpi.enter(0, call)
    }

    #[track_caller]
    pub fn call<R: Send>(&mut self, call: impl FnOnce(&mut Cx) -> Result<R> + Send) -> R {
        self.try_call(call).unwrap()
    }

    /// `None` if the send is complete. A blocking one is.
    pub fn send(&mut self, to: usize, tag: i32, buffer: &Buffer<'static>, mode: Mode) -> Option<RequestId> {
        let buffer = buffer.clone();
        self.call(move |cx| {
            let address = Some(Address::new(cx.comm(WORLD)?, to, tag));
            match messages::send(cx, &Outgoing { address, buffer, signature: 0, comm: WORLD }, mode) {
                Some(request) if mode.blocking => finish(cx, request).map(|_| None),
                request => Ok(request),
            }
        })
    }

    pub fn receive(&mut self, from: usize, tag: i32, buffer: &Buffer<'static>) -> RequestId {
        let buffer = buffer.clone();
        self.call(move |cx| {
            let pattern = Some(envelope(cx, from, tag));
            Ok(messages::receive(cx, Incoming { pattern, buffer, signature: 0, comm: WORLD }))
        })
    }

    #[track_caller]
    pub fn wait(&mut self, request: RequestId) -> Outcome {
        self.call(|cx| finish(cx, request))
    }

    pub fn is_done(&self, request: RequestId) -> bool {
        self.mpi.enter(0, |cx| Ok(cx.engine().requests.is_done(request))).unwrap()
    }

    pub fn barrier(&mut self) {
        self.call(|cx| {
            let world = cx.comm(WORLD)?.clone();
            crate::coll::internal::barrier(cx, &world)
        });
    }

    /// The harness does this for a program that has not.
    pub fn finalize(&mut self) {
        self.dawdle(self.plan.absence);
        environment::finalize(&self.mpi).unwrap();
    }
}

pub fn envelope(cx: &mut Cx, from: usize, tag: i32) -> Envelope {
    Envelope { context: cx.comm(WORLD).unwrap().context(), source: from as i32, tag }
}

pub fn finish(cx: &mut Cx, request: RequestId) -> Result<Outcome> {
    cx.await_request(request);
    let mut outcome = cx.engine().requests.take(request);
    outcome.error.take().map_or(Ok(outcome), Err)
}

pub fn run<S: Default + Sync>(
    seed: u64,
    ranks: &RangeInclusive<usize>,
    adjust: &impl Fn(&mut Plan, &mut Random),
    program: &(impl Fn(&mut Rank, &S) + Sync),
) -> Counts {
    let mut random = Random(seed);
    let size = ranks.start() + random.below(ranks.clone().count());
    let (conditions, has_progress_threads) = (Conditions::draw(&mut random, size), random.chance(60));
    // A simulated poll takes long, so few of them fill the time before a sleep.
    let variables =
        vec![random.pick(&[(SPINS, "0"), (SPINS, "40"), (SPINS, "150"), ("MPIR_CVAR_CH4_PROGRESS_THROTTLE", "0")])];
    let mut plan = Plan {
        conditions,
        whole_job: None,
        has_progress_threads,
        absence: random.pick(&[0, 10, 40]),
        ends_well: true,
        may_stand_still: false,
        level: ThreadLevel::Single,
        variables,
    };
    adjust(&mut plan, &mut random);
    let variables: Vec<_> = plan.variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let settings = &*Box::leak(Box::new(Settings::read(&variables).unwrap()));
    let (common, shared, belongings) = (random.word(), S::default(), Mutex::<Belongings>::default());
    let outcome = sim::run(plan.conditions.clone(), random, |actor| {
        let instance = &*Box::leak(Box::new(Instance::unstarted()));
        belongings.lock().unwrap().instances.push(instance);
        let (mpi, links) = (Mpi::new(instance, &"a test"), Links::simulated(actor, plan.conditions.has_one_cpu));
        let job = Job::simulated(
            plan.conditions.ranks[actor.rank as usize],
            plan.whole_job.as_ref().unwrap_or(&plan.conditions.nodes),
        );
        let (me, size) = (job.rank as usize, job.size);
        let kind = Program { level: plan.level, spell: |comm| comm.index() };
        let wake_socket = plan.has_progress_threads.then(|| WakeSocket::new().unwrap());
        runtime::start(mpi, job, settings, links, wake_socket, kind).unwrap();
        mpi.instance.usage.add(runtime::Model::World, kind.level);
        let own = Random(Random(common ^ u64::from(actor.rank)).word());
        let mut rank = Rank { me, size, plan: &plan, mpi, own, common: Random(common), actor, belongings: &belongings };
        std::thread::scope(|scope| {
            if plan.has_progress_threads {
                actor.spawn(scope, true, || runtime::run_progress_thread(instance, None));
            }
            actor.guard(|| {
                program(&mut rank, &shared);
                let visits = mpi.enter(0, |cx| Ok(cx.engine().stats.progress_wakeups));
                (0..visits.unwrap_or(0)).for_each(|_| rank.count("visits of a progress thread"));
                if instance.is_running() && plan.ends_well {
                    rank.finalize();
                }
                actor.finish();
                actor.retire();
            });
        });
    });
    let outcome = outcome.and_then(|counts| {
        if counts.0.contains_key(sim::STANDSTILL) && !plan.may_stand_still {
            Err(format!("a wake-up is lost, or the ranks hang: {}", sim::STANDSTILL))
        } else if counts.0.contains_key(sim::LEFT_REGISTERED) && plan.ends_well {
            Err(sim::LEFT_REGISTERED.into())
        } else {
            Ok(counts)
        }
    });
    let counts = outcome.unwrap_or_else(|failure| panic!("SIM_SEED={seed}: {failure}\n{plan:?}"));
    for instance in belongings.into_inner().unwrap().instances {
        // SAFETY: it came from a box, and the threads that used it have ended.
        drop(unsafe { Box::from_raw(std::ptr::from_ref(instance).cast_mut()) });
    }
    counts
}

/// Runs `program` under so many `seeds`, with a fresh `S` that all ranks see. Each of `reached` must happen in some run.
pub fn explore<S: Default + Sync>(
    (seeds, ranks): (u64, RangeInclusive<usize>),
    reached: &[&str],
    adjust: impl Fn(&mut Plan, &mut Random),
    program: impl Fn(&mut Rank, &S) + Sync,
) {
    let (seeds, mut total) = (crate::testing::seeds(seeds), Counts::default());
    for seed in seeds.clone() {
        for (what, count) in run(seed, &ranks, &adjust, &program).0 {
            *total.0.entry(what).or_default() += count;
        }
    }
    println!("{total:?}");
    let missed: Vec<_> = reached.iter().filter(|&&what| !total.0.contains_key(what)).collect();
    assert!(missed.is_empty() || seeds.count() == 1, "no run has reached {missed:?}");
}

#[test]
fn a_seed_repeats_its_run() {
    let program = |rank: &mut Rank, _: &()| (0..5).for_each(|_| rank.barrier());
    let runs = || (0..20).map(|seed| run(seed, &(2..=5), &|_, _| (), &program)).collect::<Vec<_>>();
    let first = runs();
    assert!(first == runs() && first[0] != first[1]);
}

#[test]
fn a_deadlock_is_reported_with_its_seed() {
    let program = |rank: &mut Rank, _: &()| {
        let request = rank.receive(1 - rank.me, 0, &Buffer::EMPTY);
        rank.wait(request);
    };
    let cause = std::panic::catch_unwind(|| {
        run(7, &(2..=2), &|plan, _| plan.variables.push(("MPIR_CVAR_DEADLOCK", "ignore")), &program)
    })
    .unwrap_err();
    let message = cause.downcast_ref::<String>().unwrap();
    assert!(message.starts_with("SIM_SEED=7: ") && message.contains("the ranks hang"), "{message}");
}
