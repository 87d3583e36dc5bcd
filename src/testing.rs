//! What the Rust tests of the library and of the command share.

use proptest::test_runner::{Config, RngSeed};

/// Property tests draw the same cases in every run. `make fuzz` sets `FUZZ_SEED`, to draw others.
pub fn seeded(cases: u32) -> Config {
    let rng_seed = RngSeed::Fixed(number("FUZZ_SEED").unwrap_or(1));
    Config { cases, rng_seed, failure_persistence: None, ..Config::default() }
}

/// `count` seeds for simulated runs, which `FUZZ_SEED` changes too. `SIM_SEED` names a single one.
#[allow(dead_code, reason = "the command's tests have no simulation")]
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    let first = number("FUZZ_SEED").map_or(0, |seed| seed << 20);
    number("SIM_SEED").map_or(first..first + count, |seed| seed..seed + 1)
}

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} is a number")))
}
