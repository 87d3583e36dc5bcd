//! The protocols that ship, run by several instances over the simulated transport. A failure prints its seed, and
//! `SIM_SEED=N cargo test --lib NAME` repeats that run.

mod collectives;
mod damage;
mod deaths;
mod failures;
mod finalization;
mod harness;
mod heap;
mod messages;
mod one_sided;
mod scale;
mod waking;
