//! Groups, datatypes, reduction operations, info and attributes. Nothing here communicates.

mod basic;
mod datatype;
mod info;
mod op;

pub use basic::{Basic, Category, Form, Scalar};
pub use datatype::{Buffer, Datatype, Distribution, MAX_NESTING, Order, Recipe, Slice, Spread, Unit};
pub use info::Info;
pub use op::{Builtin, Kernel, Op, UserFunction, UserOp};

/// Property tests draw the same cases in every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
