//! Groups, communicators, topologies, datatypes, reduction operations and info. Nothing here communicates.

mod basic;
mod comm;
mod datatype;
mod group;
mod info;
mod op;
mod slots;
mod topology;

pub use basic::{Basic, Category, Form, Scalar};
pub use comm::{Comm, Members, Series};
pub use datatype::{Buffer, Datatype, DistributedAxis, Distribution, Order, Recipe, Reducing, Section, Slice, Unit};
pub use group::{Group, Likeness};
pub use info::Info;
pub use op::{Builtin, Kernel, KernelCache, Op, UserFunction, UserOp};
pub use topology::{Adjacency, Cart, Edge, Graph, NO_RANK, Neighbours, Topology, fill_dims};
