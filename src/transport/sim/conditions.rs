//! What a seed makes of the machines and the network.

use std::time::Duration;

use crate::bootstrap::Rank;
use crate::transport::packet::MIN_PAYLOAD;

/// SplitMix64, whose numbers do not change with the version of a crate.
#[derive(Clone)]
pub struct Random(pub u64);

impl Random {
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mix = |word: u64, shift: u32, factor: u64| (word ^ word >> shift).wrapping_mul(factor);
        mix(mix(mix(self.0, 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb), 31, 1)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.word() % limit as u64) as usize
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn time(&mut self, most: Duration) -> Duration {
        Duration::from_nanos(self.below(most.as_nanos() as usize + 1) as u64)
    }
}

/// Chances are in percent.
#[derive(Clone, Debug)]
pub struct Conditions {
    /// The ranks of the job that run, ascending. The others are never heard of.
    pub ranks: Vec<Rank>,
    /// The node of each of those. Within one, packets take no time, and ranks see each other wait.
    pub nodes: Vec<u32>,
    pub has_one_cpu: bool,
    /// The longest way between nodes.
    pub delay: Duration,
    /// The most packets from one rank to another that have not been handled.
    pub queue: usize,
    /// That a post finds no room all the same.
    pub no_room: usize,
    /// That a packet for another node stays with its sender until that next polls, as in a socket that is full.
    pub holding: usize,
    /// That a registration or a copy is refused.
    pub refusal: usize,
    /// That a rank loses its CPU in a verb, and for how long at most.
    pub preemption: (usize, Duration),
    /// The longest time that a thread takes to wake.
    pub wake_time: Duration,
    /// That a packet within a node is still in its sender's store buffer when that looks whether its receiver sleeps.
    pub store_buffering: usize,
    /// That a wake-up is lost. It is 0 unless a test wants to see that noticed.
    pub lost_wakeups: usize,
    pub key_len: usize,
    pub max_payload: usize,
    pub min_copy: usize,
    pub copy_step: usize,
    pub reads: bool,
    pub windows: bool,
    /// Whether a payload completes before its bytes are in the sink.
    pub completes_early: bool,
}

impl Conditions {
    pub fn draw(random: &mut Random, ranks: usize) -> Self {
        let (micros, per_node) = (Duration::from_micros, random.pick(&[1, 1, 2, ranks, ranks]));
        Self {
            ranks: (0..ranks as Rank).collect(),
            nodes: (0..ranks).map(|rank| (rank / per_node) as u32).collect(),
            has_one_cpu: random.chance(25),
            delay: micros(random.pick(&[0, 2, 50])),
            queue: random.pick(&[1, 2, 8, 1000]),
            no_room: random.pick(&[0, 0, 20]),
            holding: random.pick(&[0, 0, 30]),
            refusal: random.pick(&[0, 0, 25, 100]),
            preemption: (random.pick(&[0, 10, 50]), micros(random.pick(&[1, 20, 300]))),
            wake_time: micros(random.pick(&[0, 30])),
            store_buffering: random.pick(&[0, 30]),
            lost_wakeups: 0,
            key_len: random.pick(&[5, 12, 24, 25, 100]),
            max_payload: random.pick(&[MIN_PAYLOAD, 4 * MIN_PAYLOAD]),
            min_copy: random.pick(&[0, 0, 2 * MIN_PAYLOAD]),
            copy_step: random.pick(&[24 << 10, 1 << 20]),
            reads: random.chance(70),
            windows: random.chance(70),
            completes_early: random.pick(&[true, false]),
        }
    }
}
