//! What the Rust tests of the library and of the command share.

use proptest::test_runner::{Config, RngSeed};

/// Property tests draw the same cases in every run. `make fuzz` sets `FUZZ_SEED`, to draw others.
pub fn seeded(cases: u32) -> Config {
    let seed = std::env::var("FUZZ_SEED").map_or(1, |seed| seed.parse().expect("FUZZ_SEED is a number"));
    Config { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() }
}
