//! What a rank adds up for the report. Times are in seconds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::bootstrap::Rank;

/// A count of things, and their total seconds or bytes.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Sum {
    pub count: u64,
    pub total: f64,
}

impl Sum {
    pub fn add(&mut self, amount: f64) {
        self.join(Self { count: 1, total: amount });
    }

    pub fn join(&mut self, other: Self) {
        self.count += other.count;
        self.total += other.total;
    }
}

/// The most durations that are kept for a call site.
const MOST_SAMPLES: usize = 128;

/// The calls at one site.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Calls {
    pub sum: Sum,
    /// How long every so many have taken. Ranks that make the same number of calls keep the same ones.
    pub samples: Vec<f32>,
}

impl Calls {
    pub fn add(&mut self, lasted: f64, is_sampled: bool) {
        let stride = (self.sum.count / MOST_SAMPLES as u64 + 1).next_power_of_two();
        if is_sampled && self.sum.count.is_multiple_of(stride) {
            if self.samples.len() == MOST_SAMPLES {
                self.samples = self.samples.iter().copied().step_by(2).collect();
            }
            self.samples.push(lasted as f32);
        }
        self.sum.add(lasted);
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Totals {
    /// From the end of `MPI_Init` until all ranks are in `MPI_Finalize`, and how much of that some thread was in a call.
    pub elapsed: f64,
    pub inside: f64,
    /// By function, and by function and site.
    pub calls: BTreeMap<String, Sum>,
    pub sites: BTreeMap<String, Calls>,
    /// The bytes of messages, those of collectives included: by receiver, and by the number of bits in their length.
    pub sent: BTreeMap<Rank, Sum>,
    pub sizes: BTreeMap<u32, Sum>,
    /// The program's own, by the name of their communicator.
    pub named: BTreeMap<String, Sum>,
    /// The bytes that no call of the receiver's has spent time on, and all that it has received.
    pub overlapped: u64,
    pub received: u64,
    /// The time that calls have spent on long messages: all, those whose receive came late, and those copied twice.
    pub exposed: f64,
    pub late: Sum,
    pub copied_twice: Sum,
    pub has_progress_thread: bool,
    pub shares_cpu: bool,
}

impl Totals {
    pub fn outside(&self) -> f64 {
        (self.elapsed - self.inside).max(0.0)
    }
}

/// The sums of all ranks for each key.
pub fn merged<K: Ord + Clone>(ranks: &[Totals], of: impl Fn(&Totals) -> &BTreeMap<K, Sum>) -> BTreeMap<K, Sum> {
    let mut all = BTreeMap::<K, Sum>::new();
    ranks.iter().flat_map(of).for_each(|(key, &sum)| all.entry(key.clone()).or_default().join(sum));
    all
}

/// The sums of all ranks for each name, the greatest first.
pub fn ranked(ranks: &[Totals], of: impl Fn(&Totals) -> &BTreeMap<String, Sum>) -> Vec<(String, Sum)> {
    let mut all = Vec::from_iter(merged(ranks, of));
    all.sort_by(|a, b| b.1.total.total_cmp(&a.1.total));
    all
}

/// The sums of all ranks for each call site, the greatest first.
pub fn ranked_sites(ranks: &[Totals]) -> Vec<(String, Sum)> {
    let mut all = BTreeMap::<&String, Sum>::new();
    ranks.iter().flat_map(|rank| &rank.sites).for_each(|(site, calls)| all.entry(site).or_default().join(calls.sum));
    let mut all: Vec<_> = all.into_iter().map(|(site, sum)| (site.clone(), sum)).collect();
    all.sort_by(|a, b| b.1.total.total_cmp(&a.1.total));
    all
}

/// The rank with the greatest `figure`, and its value.
pub fn greatest(ranks: &[Totals], figure: impl Fn(&Totals) -> f64) -> (usize, f64) {
    ranks.iter().map(figure).enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
}

pub fn mean(ranks: &[Totals], figure: impl Fn(&Totals) -> f64) -> f64 {
    ranks.iter().map(figure).sum::<f64>() / ranks.len() as f64
}

/// With three digits or so, in the largest of `units` that fits. Each is `step` times the one before.
fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    let power = (value.max(1.0).log(step) + 1e-9).min(units.len() as f64 - 1.0) as usize;
    let value = value / step.powi(power as i32);
    let digits = if value >= 100.0 || value.fract() == 0.0 { 0 } else { 1 + usize::from(value < 10.0) };
    format!("{value:.digits$} {}", units[power])
}

pub fn seconds(time: f64) -> String {
    scaled((time * 1e9).round(), 1000.0, &["ns", "µs", "ms", "s"])
}

pub fn bytes(len: f64) -> String {
    scaled(len, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

#[test]
fn figures_are_short() {
    assert_eq!([0.0, 0.00123, 0.5, 4321.0].map(seconds), ["0 ns", "1.23 ms", "500 ms", "4321 s"]);
    assert_eq!([8.0, 1024.0, 15.5 * 1048576.0].map(bytes), ["8 B", "1 KiB", "15.5 MiB"]);
}
