//! What a datatype is made of. It keeps its recipe, which is what `MPI_Type_get_contents` reports.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::outline::Outline;
use crate::model::basic::Basic;

/// How deeply constructors may be nested.
pub const MAX_NESTING: usize = 1000;

#[derive(Debug)]
pub struct Datatype {
    pub(super) outline: Outline,
    pub(super) extent: isize,
    /// Up to this many elements lie in one run.
    pub(super) contiguous_up_to: usize,
    pub(super) committed: AtomicBool,
    pub(super) uniform: Option<Basic>,
    pub(super) alignment: usize,
    pub(super) nesting: usize,
    /// Whether some constructor within it took a list of displacements in bytes.
    pub(super) has_byte_displacements: bool,
    /// The basic elements in one element of this type.
    pub(super) elements: usize,
    pub(super) external_size: usize,
    pub(super) recipe: Recipe,
    pub(super) large_counts: bool,
}

/// What strides and displacements count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Extents,
    Bytes,
}

/// Which end of an array's dimensions varies fastest: the last in C, the first in Fortran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    C,
    Fortran,
}

/// One dimension of a subarray: `len` of `size` items, from `start`.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    pub size: usize,
    pub len: usize,
    pub start: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Block,
    Cyclic,
    None,
}

/// One dimension of a distributed array: `size` items dealt to `processes` in blocks.
#[derive(Clone, Copy, Debug)]
pub struct DistributedAxis {
    pub size: usize,
    pub distribution: Distribution,
    /// The block's length; `None` asks for the default.
    pub block: Option<usize>,
    pub processes: usize,
}

/// The arrays within one recipe are equally long.
#[derive(Clone, Debug)]
pub enum Recipe {
    Basic(Basic),
    /// A Fortran kind that the user asked for by its precision and range, and the type that holds it.
    Kind {
        basic: Basic,
        precision: i32,
        range: i32,
    },
    Dup(Arc<Datatype>),
    Contiguous {
        count: usize,
        old: Arc<Datatype>,
    },
    Vector {
        count: usize,
        block: usize,
        stride: isize,
        unit: Unit,
        old: Arc<Datatype>,
    },
    Indexed {
        blocks: Vec<usize>,
        places: Vec<isize>,
        unit: Unit,
        old: Arc<Datatype>,
    },
    IndexedBlock {
        block: usize,
        places: Vec<isize>,
        unit: Unit,
        old: Arc<Datatype>,
    },
    Struct {
        blocks: Vec<usize>,
        places: Vec<isize>,
        types: Vec<Arc<Datatype>>,
    },
    Resized {
        lb: isize,
        extent: isize,
        old: Arc<Datatype>,
    },
    Subarray {
        slices: Vec<Slice>,
        order: Order,
        old: Arc<Datatype>,
    },
    Darray {
        processes: usize,
        rank: usize,
        axes: Vec<DistributedAxis>,
        order: Order,
        old: Arc<Datatype>,
    },
}
