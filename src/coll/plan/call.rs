//! A collective as one rank has called it.

/// The root of a collective, as one rank names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// This rank of the group; on an intercommunicator, of the remote group.
    Rank(usize),
    /// On an intercommunicator, the caller.
    Me,
    /// On an intercommunicator, another rank of the caller's group.
    Other,
}

/// A collective, with the lengths in packed bytes that this rank knows; the others are 0 or empty.
///
/// `send` and `recv` are the length of one block, or of each. A broadcast's data is the output. In place, the
/// data that would be in the input is in the output; but a scatter's root just leaves its block where it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call<'a> {
    Barrier,
    Bcast { root: Root, len: usize },
    Gather { root: Root, send: usize, recv: usize },
    Gatherv { root: Root, send: usize, recv: &'a [usize] },
    Scatter { root: Root, send: usize, recv: usize },
    Scatterv { root: Root, send: &'a [usize], recv: usize },
    Allgather { send: usize, recv: usize },
    Allgatherv { send: usize, recv: &'a [usize] },
    Alltoall { send: usize, recv: usize },
    Alltoallv { send: &'a [usize], recv: &'a [usize] },
    Reduce { root: Root, len: usize },
    Allreduce { len: usize },
    ReduceScatterBlock { recv: usize },
    ReduceScatter { recv: &'a [usize] },
    Scan { len: usize, exclusive: bool },
    NeighbourAllgather { send: usize, recv: usize },
    NeighbourAllgatherv { send: usize, recv: &'a [usize] },
    NeighbourAlltoall { send: usize, recv: usize },
    NeighbourAlltoallv { send: &'a [usize], recv: &'a [usize] },
}

/// The lists of a call that has been stripped of them. Comparing `&[]` hands `memcmp` a dangling pointer, and where that
/// uses masked loads, each costs 50 ns.
pub static NO_LENS: &[usize] = [0].split_at(0).0;

/// The functions by their codes, each with whether it has a root.
const FUNCTIONS: [(&str, bool); 20] = [
    ("Barrier", false),
    ("Bcast", true),
    ("Gather", true),
    ("Gatherv", true),
    ("Scatter", true),
    ("Scatterv", true),
    ("Allgather", false),
    ("Allgatherv", false),
    ("Alltoall", false),
    ("Alltoallv", false),
    ("Reduce", true),
    ("Allreduce", false),
    ("Reduce_scatter_block", false),
    ("Reduce_scatter", false),
    ("Scan", false),
    ("Neighbor_allgather", false),
    ("Neighbor_allgatherv", false),
    ("Neighbor_alltoall", false),
    ("Neighbor_alltoallv", false),
    ("Exscan", false),
];

impl Call<'_> {
    /// A number below 32 for its function. A `w` form has that of the `v` form.
    #[inline(always)]
    pub fn code(&self) -> u32 {
        match self {
            Self::Barrier => 0,
            Self::Bcast { .. } => 1,
            Self::Gather { .. } => 2,
            Self::Gatherv { .. } => 3,
            Self::Scatter { .. } => 4,
            Self::Scatterv { .. } => 5,
            Self::Allgather { .. } => 6,
            Self::Allgatherv { .. } => 7,
            Self::Alltoall { .. } => 8,
            Self::Alltoallv { .. } => 9,
            Self::Reduce { .. } => 10,
            Self::Allreduce { .. } => 11,
            Self::ReduceScatterBlock { .. } => 12,
            Self::ReduceScatter { .. } => 13,
            Self::Scan { exclusive: false, .. } => 14,
            Self::NeighbourAllgather { .. } => 15,
            Self::NeighbourAllgatherv { .. } => 16,
            Self::NeighbourAlltoall { .. } => 17,
            Self::NeighbourAlltoallv { .. } => 18,
            Self::Scan { exclusive: true, .. } => 19,
        }
    }

    /// The function with this code, without its `MPI_`, and whether it has a root.
    pub fn named(code: u32) -> (&'static str, bool) {
        FUNCTIONS[code as usize % FUNCTIONS.len()]
    }

    #[inline(always)]
    pub fn root(&self) -> Option<Root> {
        match *self {
            Self::Bcast { root, .. }
            | Self::Gather { root, .. }
            | Self::Gatherv { root, .. }
            | Self::Scatter { root, .. }
            | Self::Scatterv { root, .. }
            | Self::Reduce { root, .. } => Some(root),
            _ => None,
        }
    }

    /// Whether no rank can leave it before all have entered it.
    #[inline(always)]
    pub fn synchronizes(&self) -> bool {
        use Call::*;
        matches!(self, Barrier | Allreduce { len: 1.. } | Allgather { recv: 1.., .. } | Alltoall { recv: 1.., .. })
    }

    pub fn is_among_neighbours(&self) -> bool {
        matches!(
            self,
            Self::NeighbourAllgather { .. }
                | Self::NeighbourAllgatherv { .. }
                | Self::NeighbourAlltoall { .. }
                | Self::NeighbourAlltoallv { .. }
        )
    }

    /// Whether all ranks name one length, so that a short message is a mistake. MPICH lets the other calls have those.
    pub fn has_one_length(&self) -> bool {
        use Call::*;
        matches!(
            self,
            Bcast { .. }
                | Reduce { .. }
                | Allreduce { .. }
                | Scan { .. }
                | ReduceScatter { .. }
                | ReduceScatterBlock { .. }
        )
    }
}
