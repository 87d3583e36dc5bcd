//! Collectives. Each definition stands for the blocking, the nonblocking and the persistent function.

use super::collective_args::{Arguments, RECV, SEND};
use super::prelude::*;
use super::repeats;
use underway::chapters::collectives::degrees;
use underway::coll::{Call, Root};

pub fn MPI_Barrier(cx: &mut Cx, comm: MPI_Comm, form: Form) -> Result<()> {
    if let Some(outcome) = repeats::barrier(cx, comm, &form) {
        return outcome;
    }
    Arguments::new(cx, comm)?.go(form, |_, _| Call::Barrier)
}

pub unsafe fn MPI_Bcast(
    cx: &mut Cx,
    buffer: Sink,
    count: Count,
    datatype: MPI_Datatype,
    root: Int,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    // SAFETY: `buffer` is as long as the call's arguments say.
    if let Some(outcome) = unsafe { repeats::bcast(cx, buffer, count, datatype, root, comm, &form) } {
        return outcome;
    }
    let mut args = Arguments::new(cx, comm)?;
    let (root, ..) = args.root(root)?;
    // SAFETY: `buffer` is as long as the call's arguments say.
    let len = if root == Root::Other { 0 } else { unsafe { args.even(RECV, 1, buffer, count, datatype) }? };
    args.go(form, |_, _| Call::Bcast { root, len })
}

pub unsafe fn MPI_Gather(
    cx: &mut Cx,
    sendbuf: Source,
    sendcount: Count,
    sendtype: MPI_Datatype,
    recvbuf: Sink,
    recvcount: Count,
    recvtype: MPI_Datatype,
    root: Int,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut args = Arguments::new(cx, comm)?;
    let ((root, is_root, gives), peers) = (args.root(root)?, args.comm().peers().len());
    let in_place = is_root && gives && args.in_place(sendbuf, recvbuf, false)?;
    // SAFETY: `sendbuf` is as long as the call's arguments say.
    let send = if gives && !in_place { unsafe { args.even(SEND, 1, sendbuf, sendcount, sendtype) }? } else { 0 };
    // SAFETY: `recvbuf` is as long as the call's arguments say.
    let recv = if is_root { unsafe { args.even(RECV, peers, recvbuf, recvcount, recvtype) }? } else { 0 };
    args.apart(SEND)?.go(form, |_, _| Call::Gather { root, send, recv })
}

pub unsafe fn MPI_Gatherv(
    cx: &mut Cx,
    sendbuf: Source,
    sendcount: Count,
    sendtype: MPI_Datatype,
    recvbuf: Sink,
    recvcounts: List<Count>,
    displs: List<Disp>,
    recvtype: MPI_Datatype,
    root: Int,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut args = Arguments::new(cx, comm)?;
    let ((root, is_root, gives), peers) = (args.root(root)?, args.comm().peers().len());
    let in_place = is_root && gives && args.in_place(sendbuf, recvbuf, false)?;
    // SAFETY: `sendbuf` is as long as the call's arguments say.
    let send = if gives && !in_place { unsafe { args.even(SEND, 1, sendbuf, sendcount, sendtype) }? } else { 0 };
    if is_root {
        // SAFETY: `recvbuf`, `recvcounts` and `displs` are as long as the call's arguments say.
        unsafe { args.varying(RECV, peers, recvbuf, recvcounts, displs, recvtype) }?;
    }
    args.apart(SEND)?.go(form, |_, recv| Call::Gatherv { root, send, recv })
}

pub unsafe fn MPI_Scatter(
    cx: &mut Cx,
    sendbuf: Source,
    sendcount: Count,
    sendtype: MPI_Datatype,
    recvbuf: Sink,
    recvcount: Count,
    recvtype: MPI_Datatype,
    root: Int,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut args = Arguments::new(cx, comm)?;
    let ((root, is_root, gets), peers) = (args.root(root)?, args.comm().peers().len());
    let in_place = is_root && gets && args.in_place(recvbuf, sendbuf, false)?;
    // SAFETY: `sendbuf` is as long as the call's arguments say.
    let send = if is_root { unsafe { args.even(SEND, peers, sendbuf, sendcount, sendtype) }? } else { 0 };
    // SAFETY: `recvbuf` is as long as the call's arguments say.
    let recv = if gets && !in_place { unsafe { args.even(RECV, 1, recvbuf, recvcount, recvtype) }? } else { 0 };
    args.apart(RECV)?.go(form, |_, _| Call::Scatter { root, send, recv })
}

pub unsafe fn MPI_Scatterv(
    cx: &mut Cx,
    sendbuf: Source,
    sendcounts: List<Count>,
    displs: List<Disp>,
    sendtype: MPI_Datatype,
    recvbuf: Sink,
    recvcount: Count,
    recvtype: MPI_Datatype,
    root: Int,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut args = Arguments::new(cx, comm)?;
    let ((root, is_root, gets), peers) = (args.root(root)?, args.comm().peers().len());
    let in_place = is_root && gets && args.in_place(recvbuf, sendbuf, false)?;
    if is_root {
        // SAFETY: `sendbuf`, `sendcounts` and `displs` are as long as the call's arguments say.
        unsafe { args.varying(SEND, peers, sendbuf, sendcounts, displs, sendtype) }?;
    }
    // SAFETY: `recvbuf` is as long as the call's arguments say.
    let recv = if gets && !in_place { unsafe { args.even(RECV, 1, recvbuf, recvcount, recvtype) }? } else { 0 };
    args.apart(RECV)?.go(form, |send, _| Call::Scatterv { root, send, recv })
}

pub unsafe fn MPI_Allgather(
    cx: &mut Cx,
    sendbuf: Source,
    sendcount: Count,
    sendtype: MPI_Datatype,
    recvbuf: Sink,
    recvcount: Count,
    recvtype: MPI_Datatype,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut args = Arguments::new(cx, comm)?;
    let own = |rank| Ok((recvcount.value.wrapping_mul(rank as i64), recvcount));
    // SAFETY: `sendbuf` and `recvbuf` are as long as the call's arguments say.
    let sendbuf = unsafe { args.gathered((sendbuf, sendcount, sendtype), (recvbuf, recvtype), own, form) }?;
    let send = if args.in_place(sendbuf, recvbuf, false)? {
        0
    } else {
        // SAFETY: `sendbuf` is as long as the call's arguments say.
        unsafe { args.even(SEND, 1, sendbuf, sendcount, sendtype) }?
    };
    // SAFETY: `recvbuf` is as long as the call's arguments say.
    let recv = unsafe { args.even(RECV, args.comm().peers().len(), recvbuf, recvcount, recvtype) }?;
    args.apart(SEND)?.go(form, |_, _| Call::Allgather { send, recv })
}

pub unsafe fn MPI_Allgatherv(
    cx: &mut Cx,
    sendbuf: Source,
    sendcount: Count,
    sendtype: MPI_Datatype,
    recvbuf: Sink,
    recvcounts: List<Count>,
    displs: List<Disp>,
    recvtype: MPI_Datatype,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut args = Arguments::new(cx, comm)?;
    // SAFETY: `gathered` asks for this rank's block in an intracommunicator, and both arrays have an entry for each rank.
    let own = |rank| unsafe { Ok((displs.items(rank + 1)?.get(rank), recvcounts.items(rank + 1)?.arg(rank))) };
    // SAFETY: `sendbuf` and `recvbuf` are as long as the call's arguments say.
    let sendbuf = unsafe { args.gathered((sendbuf, sendcount, sendtype), (recvbuf, recvtype), own, form) }?;
    let send = if args.in_place(sendbuf, recvbuf, false)? {
        0
    } else {
        // SAFETY: `sendbuf` is as long as the call's arguments say.
        unsafe { args.even(SEND, 1, sendbuf, sendcount, sendtype) }?
    };
    // SAFETY: `recvbuf`, `recvcounts` and `displs` are as long as the call's arguments say.
    unsafe { args.varying(RECV, args.comm().peers().len(), recvbuf, recvcounts, displs, recvtype) }?;
    args.apart(SEND)?.go(form, |_, recv| Call::Allgatherv { send, recv })
}

pub unsafe fn MPI_Alltoall(
    cx: &mut Cx,
    sendbuf: Source,
    sendcount: Count,
    sendtype: MPI_Datatype,
    recvbuf: Sink,
    recvcount: Count,
    recvtype: MPI_Datatype,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut args = Arguments::new(cx, comm)?;
    let (peers, overlaps) =
        (args.comm().peers().len(), sendcount.value > 0 && recvcount.value > 0 && sendtype.raw == recvtype.raw);
    let send = if args.in_place(sendbuf, recvbuf, overlaps)? {
        0
    } else {
        // SAFETY: `sendbuf` is as long as the call's arguments say.
        unsafe { args.even(SEND, peers, sendbuf, sendcount, sendtype) }?
    };
    // SAFETY: `recvbuf` is as long as the call's arguments say.
    let recv = unsafe { args.even(RECV, peers, recvbuf, recvcount, recvtype) }?;
    args.go(form, |_, _| Call::Alltoall { send, recv })
}

/// Whether both sides were given the very same counts and displacements. That is an error only if the first block has data.
///
/// # Safety
/// The receive counts, `recv[0]`, have at least one entry.
unsafe fn same_blocks(send: [List<Count>; 2], recv: [List<Count>; 2]) -> bool {
    // SAFETY: the caller's promise.
    send.map(List::address) == recv.map(List::address)
        && (ACCEPTS_ALIASED_BUFFERS || unsafe { recv[0].items(1) }.is_ok_and(|counts| counts.get(0) > 0))
}

pub unsafe fn MPI_Alltoallv(
    cx: &mut Cx,
    sendbuf: Source,
    sendcounts: List<Count>,
    sdispls: List<Disp>,
    sendtype: MPI_Datatype,
    recvbuf: Sink,
    recvcounts: List<Count>,
    rdispls: List<Disp>,
    recvtype: MPI_Datatype,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let (send, recv) = ((sendbuf, sendcounts, sdispls, sendtype), (recvbuf, recvcounts, rdispls, recvtype));
    // SAFETY: the buffers and arrays are as long as the call's arguments say.
    if let Some(outcome) = unsafe { repeats::alltoallv(cx, send, recv, comm, &form) } {
        return outcome;
    }
    let mut args = Arguments::new(cx, comm)?;
    // SAFETY: `recvcounts` has an entry for each peer, and there is at least one.
    let overlaps = unsafe { same_blocks([sendcounts, sdispls], [recvcounts, rdispls]) };
    let peers = args.comm().peers().len();
    if !args.in_place(sendbuf, recvbuf, overlaps)? {
        // SAFETY: `sendbuf`, `sendcounts` and `sdispls` are as long as the call's arguments say.
        unsafe { args.varying(SEND, peers, sendbuf, sendcounts, sdispls, sendtype) }?;
    }
    // SAFETY: `recvbuf`, `recvcounts` and `rdispls` are as long as the call's arguments say.
    unsafe { args.varying(RECV, peers, recvbuf, recvcounts, rdispls, recvtype) }?;
    args.go(form, |send, recv| Call::Alltoallv { send, recv })
}

pub unsafe fn MPI_Alltoallw(
    cx: &mut Cx,
    sendbuf: Source,
    sendcounts: List<Count>,
    sdispls: List<Disp>,
    sendtypes: List<MPI_Datatype>,
    recvbuf: Sink,
    recvcounts: List<Count>,
    rdispls: List<Disp>,
    recvtypes: List<MPI_Datatype>,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut args = Arguments::new(cx, comm)?;
    let peers = args.comm().peers().len();
    // SAFETY: `recvcounts` has an entry for each peer, and there is at least one.
    let overlaps = unsafe { same_blocks([sendcounts, sdispls], [recvcounts, rdispls]) };
    if !args.in_place(sendbuf, recvbuf, overlaps && sendtypes.address() == recvtypes.address())? {
        // SAFETY: `sendbuf`, `sendcounts`, `sdispls` and `sendtypes` are as long as the call's arguments say.
        unsafe { args.mixed(SEND, peers, sendbuf, sendcounts, sdispls, sendtypes) }?;
    }
    // SAFETY: `recvbuf`, `recvcounts`, `rdispls` and `recvtypes` are as long as the call's arguments say.
    unsafe { args.mixed(RECV, peers, recvbuf, recvcounts, rdispls, recvtypes) }?;
    args.go(form, |send, recv| Call::Alltoallv { send, recv })
}

pub unsafe fn MPI_Reduce(
    cx: &mut Cx,
    sendbuf: Source,
    recvbuf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    op: MPI_Op,
    root: Int,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut args = Arguments::new(cx, comm)?;
    let (root, is_root, gives) = args.root(root)?;
    let len = match (is_root, gives) {
        // SAFETY: `sendbuf` and `recvbuf` are as long as the call's arguments say.
        (true, true) => unsafe { args.reduction(sendbuf, recvbuf, count, datatype, op) }?,
        // SAFETY: `recvbuf` is as long as the call's arguments say.
        (true, false) => unsafe { args.even(RECV, 1, recvbuf, count, datatype) }?,
        (false, true) => {
            // SAFETY: `sendbuf` is as long as the call's arguments say.
            args.reduce_with(op, datatype).and_then(|()| unsafe { args.even(SEND, 1, sendbuf, count, datatype) })?
        }
        (false, false) => 0,
    };
    args.go(form, |_, _| Call::Reduce { root, len })
}

pub unsafe fn MPI_Allreduce(
    cx: &mut Cx,
    sendbuf: Source,
    recvbuf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    // SAFETY: `sendbuf` and `recvbuf` are as long as the call's arguments say.
    if let Some(outcome) = unsafe { repeats::allreduce(cx, [sendbuf, recvbuf], count, datatype, op, comm, &form) } {
        return outcome;
    }
    let mut args = Arguments::new(cx, comm)?;
    // SAFETY: `sendbuf` and `recvbuf` are as long as the call's arguments say.
    let len = unsafe { args.reduction(sendbuf, recvbuf, count, datatype, op) }?;
    args.go(form, |_, _| Call::Allreduce { len })
}

pub unsafe fn MPI_Reduce_scatter_block(
    cx: &mut Cx,
    sendbuf: Source,
    recvbuf: Sink,
    recvcount: Count,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut args = Arguments::new(cx, comm)?;
    let recv = args.cx.layout(datatype)?.len(recvcount.count()?)?;
    let total = Count { value: recvcount.value.saturating_mul(args.comm().size() as i64), ..recvcount };
    // SAFETY: `sendbuf` and `recvbuf` are as long as the call's arguments say.
    unsafe { args.scattered_reduction(sendbuf, recvbuf, total, recvcount, datatype, op) }?;
    args.go(form, |_, _| Call::ReduceScatterBlock { recv })
}

pub unsafe fn MPI_Reduce_scatter(
    cx: &mut Cx,
    sendbuf: Source,
    recvbuf: Sink,
    recvcounts: List<Count>,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut args = Arguments::new(cx, comm)?;
    // SAFETY: `recvcounts` is as long as the call's arguments say.
    let (counts, layout) = (unsafe { recvcounts.items(args.comm().size()) }?, args.cx.layout(datatype)?);
    let (own, mut total) = (counts.arg(args.comm().rank()), 0i64);
    for count in (0..counts.len()).map(|rank| counts.arg(rank)) {
        args.collective.lens()[RECV].push(layout.len(count.count()?)?);
        total = total.saturating_add(count.value);
    }
    // SAFETY: `sendbuf` and `recvbuf` are as long as the call's arguments say.
    unsafe { args.scattered_reduction(sendbuf, recvbuf, Count { value: total, ..own }, own, datatype, op) }?;
    args.go(form, |_, recv| Call::ReduceScatter { recv })
}

pub unsafe fn MPI_Scan(
    cx: &mut Cx,
    sendbuf: Source,
    recvbuf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    cx.intracomm(comm)?;
    let mut args = Arguments::new(cx, comm)?;
    // SAFETY: `sendbuf` and `recvbuf` are as long as the call's arguments say.
    let len = unsafe { args.reduction(sendbuf, recvbuf, count, datatype, op) }?;
    args.go(form, |_, _| Call::Scan { len, exclusive: false })
}

pub unsafe fn MPI_Exscan(
    cx: &mut Cx,
    sendbuf: Source,
    recvbuf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let gets_nothing = cx.intracomm(comm)?.rank() == 0 && recvbuf.address.is_null() && !sendbuf.is_in_place();
    let mut args = Arguments::new(cx, comm)?;
    let len = if gets_nothing {
        args.reduce_with(op, datatype)?;
        // SAFETY: `sendbuf` is as long as the call's arguments say.
        unsafe { args.even(SEND, 1, sendbuf, count, datatype) }?
    } else {
        // SAFETY: `sendbuf` and `recvbuf` are as long as the call's arguments say.
        unsafe { args.reduction(sendbuf, recvbuf, count, datatype, op) }?
    };
    args.go(form, |_, _| Call::Scan { len, exclusive: true })
}

pub unsafe fn MPI_Neighbor_allgather(
    cx: &mut Cx,
    sendbuf: Source,
    sendcount: Count,
    sendtype: MPI_Datatype,
    recvbuf: Sink,
    recvcount: Count,
    recvtype: MPI_Datatype,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut args = Arguments::new(cx, comm)?;
    let (targets, sources) = degrees(args.comm())?;
    // SAFETY: `sendbuf` is as long as the call's arguments say.
    let send = unsafe { args.even(SEND, targets.min(1), sendbuf, sendcount, sendtype) }?;
    // SAFETY: `recvbuf` is as long as the call's arguments say.
    let recv = unsafe { args.even(RECV, sources, recvbuf, recvcount, recvtype) }?;
    args.go(form, |_, _| Call::NeighbourAllgather { send, recv })
}

pub unsafe fn MPI_Neighbor_allgatherv(
    cx: &mut Cx,
    sendbuf: Source,
    sendcount: Count,
    sendtype: MPI_Datatype,
    recvbuf: Sink,
    recvcounts: List<Count>,
    displs: List<Disp>,
    recvtype: MPI_Datatype,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut args = Arguments::new(cx, comm)?;
    let (targets, sources) = degrees(args.comm())?;
    // SAFETY: `sendbuf` is as long as the call's arguments say.
    let send = unsafe { args.even(SEND, targets.min(1), sendbuf, sendcount, sendtype) }?;
    // SAFETY: `recvbuf`, `recvcounts` and `displs` are as long as the call's arguments say.
    unsafe { args.varying(RECV, sources, recvbuf, recvcounts, displs, recvtype) }?;
    args.go(form, |_, recv| Call::NeighbourAllgatherv { send, recv })
}

pub unsafe fn MPI_Neighbor_alltoall(
    cx: &mut Cx,
    sendbuf: Source,
    sendcount: Count,
    sendtype: MPI_Datatype,
    recvbuf: Sink,
    recvcount: Count,
    recvtype: MPI_Datatype,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut args = Arguments::new(cx, comm)?;
    let (targets, sources) = degrees(args.comm())?;
    // SAFETY: `sendbuf` is as long as the call's arguments say.
    let send = unsafe { args.even(SEND, targets, sendbuf, sendcount, sendtype) }?;
    // SAFETY: `recvbuf` is as long as the call's arguments say.
    let recv = unsafe { args.even(RECV, sources, recvbuf, recvcount, recvtype) }?;
    args.go(form, |_, _| Call::NeighbourAlltoall { send, recv })
}

pub unsafe fn MPI_Neighbor_alltoallv(
    cx: &mut Cx,
    sendbuf: Source,
    sendcounts: List<Count>,
    sdispls: List<Disp>,
    sendtype: MPI_Datatype,
    recvbuf: Sink,
    recvcounts: List<Count>,
    rdispls: List<Disp>,
    recvtype: MPI_Datatype,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut args = Arguments::new(cx, comm)?;
    let (targets, sources) = degrees(args.comm())?;
    // SAFETY: `sendbuf`, `sendcounts` and `sdispls` are as long as the call's arguments say.
    unsafe { args.varying(SEND, targets, sendbuf, sendcounts, sdispls, sendtype) }?;
    // SAFETY: `recvbuf`, `recvcounts` and `rdispls` are as long as the call's arguments say.
    unsafe { args.varying(RECV, sources, recvbuf, recvcounts, rdispls, recvtype) }?;
    args.go(form, |send, recv| Call::NeighbourAlltoallv { send, recv })
}

pub unsafe fn MPI_Neighbor_alltoallw(
    cx: &mut Cx,
    sendbuf: Source,
    sendcounts: List<Count>,
    sdispls: List<Aint>,
    sendtypes: List<MPI_Datatype>,
    recvbuf: Sink,
    recvcounts: List<Count>,
    rdispls: List<Aint>,
    recvtypes: List<MPI_Datatype>,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut args = Arguments::new(cx, comm)?;
    let (targets, sources) = degrees(args.comm())?;
    // SAFETY: `sendbuf`, `sendcounts`, `sdispls` and `sendtypes` are as long as the call's arguments say.
    unsafe { args.mixed(SEND, targets, sendbuf, sendcounts, sdispls, sendtypes) }?;
    // SAFETY: `recvbuf`, `recvcounts`, `rdispls` and `recvtypes` are as long as the call's arguments say.
    unsafe { args.mixed(RECV, sources, recvbuf, recvcounts, rdispls, recvtypes) }?;
    args.go(form, |send, recv| Call::NeighbourAlltoallv { send, recv })
}
