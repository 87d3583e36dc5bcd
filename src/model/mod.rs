//! Groups, datatypes, reduction operations, info and attributes. Nothing here communicates.

mod basic;
mod comm;
mod datatype;
mod group;
mod info;
mod op;
mod topology;

pub use basic::{Basic, Category, Form, Scalar};
pub use comm::Comm;
pub use datatype::{Buffer, Datatype, Distribution, MAX_NESTING, Order, Recipe, Slice, Spread, Unit};
pub use group::{Group, Likeness};
pub use info::Info;
pub use op::{Builtin, Kernel, KernelCache, Op, UserFunction, UserOp};
pub use topology::{Adjacency, Axis, Cart, Edge, Graph, Neighbours, Topology, fill_dims};

/// Property tests draw the same cases in every run.
#[cfg(test)]
pub(crate) fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
