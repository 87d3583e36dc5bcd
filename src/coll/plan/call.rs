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

impl Call<'_> {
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
