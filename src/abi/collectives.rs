//! Collectives. Each definition stands for the blocking, the nonblocking and the persistent function.

use std::cell::RefCell;

use super::frame::objects::{Layout, plain, plain_operation};
use super::prelude::*;
use super::requests::{self, Start};
use crate::bootstrap;
use crate::coll::{Call, Collective, Host as _, Reducer, Root};
use crate::config::{Alltoallv, Fallback};
use crate::model::{Buffer, Builtin, Comm, Op};

/// The two sides of a call, as indices of [`Collective::lens`].
const SEND: usize = 0;
const RECV: usize = 1;

/// A call whose arguments are being checked.
struct Draft<'a> {
    cx: &'a mut Cx,
    collective: Collective,
    handle: i32,
}

impl<'a> Draft<'a> {
    #[inline(always)]
    fn new(cx: &'a mut Cx, comm: MPI_Comm) -> Result<Self> {
        Ok(Self { collective: Collective::new(cx.comm(comm)?.clone()), cx, handle: comm.value })
    }

    #[inline(always)]
    fn comm(&self) -> &Comm {
        self.collective.comm()
    }

    /// The root, whether this rank is it, and whether this rank is among those who send to it or receive from it.
    #[inline(always)]
    fn root(&self, root: Int) -> Result<(Root, bool, bool)> {
        let comm = self.comm();
        Ok(match (root.value, comm.is_inter()) {
            (MPI_ROOT, true) => (Root::Me, true, false),
            (MPI_PROC_NULL, true) => (Root::Other, false, false),
            (_, inter) => {
                let rank = root.below(comm.peers().len(), Class::Root)?;
                (Root::Rank(rank), !inter && rank == comm.rank(), true)
            }
        })
    }

    /// Notes whether `memory` is `MPI_IN_PLACE` where that is allowed, and refuses it to be the `other` buffer.
    #[inline(always)]
    fn in_place(&mut self, memory: Pointer, other: Pointer, has_data: bool) -> Result<bool> {
        if memory.address == other.address && has_data && !memory.address.is_null() && !memory.is_in_place() {
            bail!(Buffer, "{} and {} are the same: use MPI_IN_PLACE", memory.name, other.name);
        }
        self.collective.work().in_place = memory.is_in_place() && !self.comm().is_inter();
        Ok(self.collective.work().in_place)
    }

    #[inline(always)]
    fn add(&mut self, side: usize, buffer: Buffer) {
        if side == SEND { self.collective.input(buffer) } else { self.collective.output(buffer) }
    }

    /// Adds a buffer of so many equal blocks, and returns the length of one.
    #[inline(always)]
    fn even(
        &mut self,
        side: usize,
        blocks: usize,
        memory: Pointer,
        count: Count,
        datatype: MPI_Datatype,
    ) -> Result<usize> {
        let Some(bytes) = plain(memory, count, datatype).filter(|_| blocks == 1) else {
            return self.even_blocks(side, blocks, memory, count, datatype);
        };
        self.add(side, bytes.into());
        Ok(bytes.len())
    }

    #[inline(never)]
    fn even_blocks(
        &mut self,
        side: usize,
        blocks: usize,
        memory: Pointer,
        count: Count,
        datatype: MPI_Datatype,
    ) -> Result<usize> {
        if count.count()? == 0 && datatype.value == MPI_DATATYPE_NULL {
            return Ok(0);
        }
        let layout = self.cx.layout(datatype)?;
        self.add(side, layout.buffer(memory, 0, count.count()?.saturating_mul(blocks))?);
        layout.len(count.count()?)
    }

    #[inline(always)]
    fn block(&mut self, side: usize, layout: &Layout, memory: Pointer, shift: Option<i64>, count: usize) -> Result<()> {
        let shift = shift.ok_or_else(|| error!(Count, "a displacement in {} overflows", memory.name))?;
        let buffer = layout.buffer(memory, shift, count)?;
        self.collective.lens()[side].push(buffer.len());
        self.add(side, buffer);
        Ok(())
    }

    /// Adds the blocks of a `v` form.
    fn varying(
        &mut self,
        side: usize,
        blocks: usize,
        memory: Pointer,
        counts: List<Count>,
        displacements: List<Disp>,
        datatype: MPI_Datatype,
    ) -> Result<()> {
        let (counts, displacements) = (counts.items(blocks)?, displacements.items(blocks)?);
        let plain_block = |index| {
            let size = plain(memory, Count { value: 1, ..counts.arg(index) }, datatype)?.len() as i64;
            let address = memory.address.wrapping_offset(displacements.get(index).checked_mul(size)? as isize);
            plain(Pointer { address, ..memory }, counts.arg(index), datatype)
        };
        let mut first = 0;
        while let Some(bytes) = (first < blocks).then(|| plain_block(first)).flatten() {
            self.collective.lens()[side].push(bytes.len());
            self.add(side, bytes.into());
            first += 1;
        }
        let unused = datatype.value == MPI_DATATYPE_NULL && (0..blocks).all(|index| counts.get(index) == 0);
        let layout = if unused { Layout::Plain(0) } else { self.cx.layout(datatype)? };
        (first..blocks).try_for_each(|index| {
            self.block(
                side,
                &layout,
                memory,
                displacements.get(index).checked_mul(layout.extent()),
                counts.arg(index).count()?,
            )
        })
    }

    /// Adds the blocks of a `w` form.
    fn mixed(
        &mut self,
        side: usize,
        blocks: usize,
        memory: Pointer,
        counts: List<Count>,
        displacements: List<Aint>,
        datatypes: List<MPI_Datatype>,
    ) -> Result<()> {
        let (counts, displacements, datatypes) =
            (counts.items(blocks)?, displacements.items(blocks)?, datatypes.items(blocks)?);
        (0..blocks).try_for_each(|index| {
            let count = counts.arg(index).count()?;
            let layout = if count == 0 { Layout::Plain(0) } else { self.cx.layout(datatypes.arg(index))? };
            self.block(side, &layout, memory, Some(displacements.get(index)), count)
        })
    }

    /// Checks a call in which each rank has one block on side `single`.
    #[inline(always)]
    fn apart(self, single: usize) -> Result<Self> {
        ensure!(
            !self.collective.own_block_aliases(single),
            Buffer,
            "this rank's block is both sent and received: use MPI_IN_PLACE"
        );
        Ok(self)
    }

    #[inline(always)]
    fn reduce_with(&mut self, op: MPI_Op, datatype: MPI_Datatype) -> Result<()> {
        self.collective.work().reducer = Some(match plain_operation(op, datatype) {
            Some((op, basic)) if op < Builtin::Replace => Reducer::Builtin(self.cx.objects().kernels.get(op, basic)?),
            _ => reducer(self.cx, op, datatype)?,
        });
        Ok(())
    }

    /// The buffers and operation of a reduction from which all ranks get as much as they give. Returns that length.
    #[inline(always)]
    fn reduction(
        &mut self,
        sendbuf: Source,
        recvbuf: Sink,
        count: Count,
        datatype: MPI_Datatype,
        op: MPI_Op,
    ) -> Result<usize> {
        self.reduce_with(op, datatype)?;
        if !self.in_place(sendbuf, recvbuf, count.value > 0)? {
            self.even(SEND, 1, sendbuf, count, datatype)?;
        }
        self.even(RECV, 1, recvbuf, count, datatype)
    }

    /// The same, where this rank gives `total` elements and gets `own`.
    fn scattered_reduction(
        &mut self,
        sendbuf: Source,
        recvbuf: Sink,
        total: Count,
        own: Count,
        datatype: MPI_Datatype,
        op: MPI_Op,
    ) -> Result<()> {
        self.reduce_with(op, datatype)?;
        let in_place = self.in_place(sendbuf, recvbuf, own.value > 0)?;
        if !in_place {
            self.even(SEND, 1, sendbuf, total, datatype)?;
        }
        self.even(RECV, 1, recvbuf, if in_place { total } else { own }, datatype).map(drop)
    }

    /// How many neighbours this rank sends to, and how many it receives from.
    fn degrees(&self) -> Result<(usize, usize)> {
        let neighbours = self.comm().neighbours().ok_or_else(|| error!(Topology, "comm has no topology"))?;
        Ok((neighbours.destinations.len(), neighbours.sources.len()))
    }

    #[inline(always)]
    fn go(mut self, form: Form, call: impl for<'l> Fn(&'l [usize], &'l [usize]) -> Call<'l>) -> Result<()> {
        self.collective.plan(self.cx.site(), call)?;
        match form {
            Form::Blocking => self.collective.run(self.cx),
            _ => self.defer(form),
        }
    }

    #[inline(never)]
    fn defer(self, form: Form) -> Result<()> {
        let (cx, collective) = (self.cx, Rc::new(RefCell::new(self.collective)));
        match form {
            Form::Blocking => unreachable!("it has run"),
            Form::Nonblocking(out) => {
                let request = cx.engine().requests.create(self.handle);
                Collective::start(collective, cx.p2p(), request, None);
                out.give(requests::handle(cx, request)?)
            }
            Form::Persistent(info, out) => {
                cx.hints(info)?;
                requests::persist(cx, Start::Collective(collective, self.handle), out)
            }
        }
    }
}

#[inline(never)]
pub fn reducer(cx: &mut Cx, op: MPI_Op, datatype: MPI_Datatype) -> Result<Reducer> {
    let found = cx.objects().ops.get(op)?.clone();
    if let Op::Builtin(builtin @ (Builtin::Replace | Builtin::NoOp)) = found {
        bail!(Op, "{} is only for one-sided operations", builtin.name());
    }
    Reducer::new(&found, &cx.committed(datatype)?, datatype.value)
}

pub fn MPI_Barrier(cx: &mut Cx, comm: MPI_Comm, form: Form) -> Result<()> {
    Draft::new(cx, comm)?.go(form, |_, _| Call::Barrier)
}

pub fn MPI_Bcast(
    cx: &mut Cx,
    buffer: Sink,
    count: Count,
    datatype: MPI_Datatype,
    root: Int,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut draft = Draft::new(cx, comm)?;
    let (root, ..) = draft.root(root)?;
    let len = if root == Root::Other { 0 } else { draft.even(RECV, 1, buffer, count, datatype)? };
    draft.go(form, |_, _| Call::Bcast { root, len })
}

pub fn MPI_Gather(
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
    let mut draft = Draft::new(cx, comm)?;
    let ((root, is_root, gives), peers) = (draft.root(root)?, draft.comm().peers().len());
    let in_place = is_root && gives && draft.in_place(sendbuf, recvbuf, false)?;
    let send = if gives && !in_place { draft.even(SEND, 1, sendbuf, sendcount, sendtype)? } else { 0 };
    let recv = if is_root { draft.even(RECV, peers, recvbuf, recvcount, recvtype)? } else { 0 };
    draft.apart(SEND)?.go(form, |_, _| Call::Gather { root, send, recv })
}

pub fn MPI_Gatherv(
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
    let mut draft = Draft::new(cx, comm)?;
    let ((root, is_root, gives), peers) = (draft.root(root)?, draft.comm().peers().len());
    let in_place = is_root && gives && draft.in_place(sendbuf, recvbuf, false)?;
    let send = if gives && !in_place { draft.even(SEND, 1, sendbuf, sendcount, sendtype)? } else { 0 };
    if is_root {
        draft.varying(RECV, peers, recvbuf, recvcounts, displs, recvtype)?;
    }
    draft.apart(SEND)?.go(form, |_, recv| Call::Gatherv { root, send, recv })
}

pub fn MPI_Scatter(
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
    let mut draft = Draft::new(cx, comm)?;
    let ((root, is_root, gets), peers) = (draft.root(root)?, draft.comm().peers().len());
    let in_place = is_root && gets && draft.in_place(recvbuf, sendbuf, false)?;
    let send = if is_root { draft.even(SEND, peers, sendbuf, sendcount, sendtype)? } else { 0 };
    let recv = if gets && !in_place { draft.even(RECV, 1, recvbuf, recvcount, recvtype)? } else { 0 };
    draft.apart(RECV)?.go(form, |_, _| Call::Scatter { root, send, recv })
}

pub fn MPI_Scatterv(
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
    let mut draft = Draft::new(cx, comm)?;
    let ((root, is_root, gets), peers) = (draft.root(root)?, draft.comm().peers().len());
    let in_place = is_root && gets && draft.in_place(recvbuf, sendbuf, false)?;
    if is_root {
        draft.varying(SEND, peers, sendbuf, sendcounts, displs, sendtype)?;
    }
    let recv = if gets && !in_place { draft.even(RECV, 1, recvbuf, recvcount, recvtype)? } else { 0 };
    draft.apart(RECV)?.go(form, |send, _| Call::Scatterv { root, send, recv })
}

pub fn MPI_Allgather(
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
    let mut draft = Draft::new(cx, comm)?;
    let send =
        if draft.in_place(sendbuf, recvbuf, false)? { 0 } else { draft.even(SEND, 1, sendbuf, sendcount, sendtype)? };
    let recv = draft.even(RECV, draft.comm().peers().len(), recvbuf, recvcount, recvtype)?;
    draft.apart(SEND)?.go(form, |_, _| Call::Allgather { send, recv })
}

pub fn MPI_Allgatherv(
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
    let mut draft = Draft::new(cx, comm)?;
    let send =
        if draft.in_place(sendbuf, recvbuf, false)? { 0 } else { draft.even(SEND, 1, sendbuf, sendcount, sendtype)? };
    draft.varying(RECV, draft.comm().peers().len(), recvbuf, recvcounts, displs, recvtype)?;
    draft.apart(SEND)?.go(form, |_, recv| Call::Allgatherv { send, recv })
}

pub fn MPI_Alltoall(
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
    let mut draft = Draft::new(cx, comm)?;
    let (peers, overlaps) =
        (draft.comm().peers().len(), sendcount.value > 0 && recvcount.value > 0 && sendtype.value == recvtype.value);
    let send = if draft.in_place(sendbuf, recvbuf, overlaps)? {
        0
    } else {
        draft.even(SEND, peers, sendbuf, sendcount, sendtype)?
    };
    let recv = draft.even(RECV, peers, recvbuf, recvcount, recvtype)?;
    draft.go(form, |_, _| Call::Alltoall { send, recv })
}

/// Whether both sides were given the very same counts and displacements, and a first block that is not empty.
fn same_blocks(send: [List<Count>; 2], recv: [List<Count>; 2]) -> bool {
    send.map(List::address) == recv.map(List::address) && recv[0].items(1).is_ok_and(|counts| counts.get(0) > 0)
}

/// Each of the two algorithms fits just the calls for which it is chosen anyway, so a choice can only be a misfit.
#[cold]
fn report_misfit(draft: &mut Draft, in_place: bool) -> Result<()> {
    let settings = draft.cx.engine().settings;
    if (settings.alltoallv == Alltoallv::Pairwise) == in_place || draft.comm().is_inter() {
        return Ok(());
    }
    let with = if in_place { "with" } else { "without" };
    let misfit =
        format!("the algorithm in MPIR_CVAR_ALLTOALLV_INTRA_ALGORITHM does not fit a call {with} MPI_IN_PLACE");
    match settings.fallback {
        Fallback::Error => bail!(Other, "{misfit}"),
        Fallback::Print if draft.comm().rank() == 0 => bootstrap::say(format_args!("{misfit}; falling back")),
        _ => {}
    }
    Ok(())
}

pub fn MPI_Alltoallv(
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
    let mut draft = Draft::new(cx, comm)?;
    let (peers, in_place) = (
        draft.comm().peers().len(),
        draft.in_place(sendbuf, recvbuf, same_blocks([sendcounts, sdispls], [recvcounts, rdispls]))?,
    );
    if draft.cx.engine().settings.alltoallv != Alltoallv::Auto {
        report_misfit(&mut draft, in_place)?;
    }
    if !in_place {
        draft.varying(SEND, peers, sendbuf, sendcounts, sdispls, sendtype)?;
    }
    draft.varying(RECV, peers, recvbuf, recvcounts, rdispls, recvtype)?;
    draft.go(form, |send, recv| Call::Alltoallv { send, recv })
}

pub fn MPI_Alltoallw(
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
    let mut draft = Draft::new(cx, comm)?;
    let peers = draft.comm().peers().len();
    if !draft.in_place(
        sendbuf,
        recvbuf,
        same_blocks([sendcounts, sdispls], [recvcounts, rdispls]) && sendtypes.address() == recvtypes.address(),
    )? {
        draft.mixed(SEND, peers, sendbuf, sendcounts, sdispls, sendtypes)?;
    }
    draft.mixed(RECV, peers, recvbuf, recvcounts, rdispls, recvtypes)?;
    draft.go(form, |send, recv| Call::Alltoallv { send, recv })
}

pub fn MPI_Reduce(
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
    let mut draft = Draft::new(cx, comm)?;
    let (root, is_root, gives) = draft.root(root)?;
    let len = match (is_root, gives) {
        (true, true) => draft.reduction(sendbuf, recvbuf, count, datatype, op)?,
        (true, false) => draft.even(RECV, 1, recvbuf, count, datatype)?,
        (false, true) => {
            draft.reduce_with(op, datatype).and_then(|()| draft.even(SEND, 1, sendbuf, count, datatype))?
        }
        (false, false) => 0,
    };
    draft.go(form, |_, _| Call::Reduce { root, len })
}

pub fn MPI_Allreduce(
    cx: &mut Cx,
    sendbuf: Source,
    recvbuf: Sink,
    count: Count,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut draft = Draft::new(cx, comm)?;
    let len = draft.reduction(sendbuf, recvbuf, count, datatype, op)?;
    draft.go(form, |_, _| Call::Allreduce { len })
}

pub fn MPI_Reduce_scatter_block(
    cx: &mut Cx,
    sendbuf: Source,
    recvbuf: Sink,
    recvcount: Count,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut draft = Draft::new(cx, comm)?;
    let recv = draft.cx.layout(datatype)?.len(recvcount.count()?)?;
    let total = Count { value: recvcount.value.saturating_mul(draft.comm().size() as i64), ..recvcount };
    draft.scattered_reduction(sendbuf, recvbuf, total, recvcount, datatype, op)?;
    draft.go(form, |_, _| Call::ReduceScatterBlock { recv })
}

pub fn MPI_Reduce_scatter(
    cx: &mut Cx,
    sendbuf: Source,
    recvbuf: Sink,
    recvcounts: List<Count>,
    datatype: MPI_Datatype,
    op: MPI_Op,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let mut draft = Draft::new(cx, comm)?;
    let (counts, layout) = (recvcounts.items(draft.comm().size())?, draft.cx.layout(datatype)?);
    let (own, mut total) = (counts.arg(draft.comm().rank()), 0i64);
    for count in (0..counts.len).map(|rank| counts.arg(rank)) {
        draft.collective.lens()[RECV].push(layout.len(count.count()?)?);
        total = total.saturating_add(count.value);
    }
    draft.scattered_reduction(sendbuf, recvbuf, Count { value: total, ..own }, own, datatype, op)?;
    draft.go(form, |_, recv| Call::ReduceScatter { recv })
}

pub fn MPI_Scan(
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
    let mut draft = Draft::new(cx, comm)?;
    let len = draft.reduction(sendbuf, recvbuf, count, datatype, op)?;
    draft.go(form, |_, _| Call::Scan { len, exclusive: false })
}

pub fn MPI_Exscan(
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
    let mut draft = Draft::new(cx, comm)?;
    let len = match gets_nothing {
        true => draft.reduce_with(op, datatype).and_then(|()| draft.even(SEND, 1, sendbuf, count, datatype))?,
        false => draft.reduction(sendbuf, recvbuf, count, datatype, op)?,
    };
    draft.go(form, |_, _| Call::Scan { len, exclusive: true })
}

pub fn MPI_Neighbor_allgather(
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
    let mut draft = Draft::new(cx, comm)?;
    let (targets, sources) = draft.degrees()?;
    let send = draft.even(SEND, targets.min(1), sendbuf, sendcount, sendtype)?;
    let recv = draft.even(RECV, sources, recvbuf, recvcount, recvtype)?;
    draft.go(form, |_, _| Call::NeighbourAllgather { send, recv })
}

pub fn MPI_Neighbor_allgatherv(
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
    let mut draft = Draft::new(cx, comm)?;
    let (targets, sources) = draft.degrees()?;
    let send = draft.even(SEND, targets.min(1), sendbuf, sendcount, sendtype)?;
    draft.varying(RECV, sources, recvbuf, recvcounts, displs, recvtype)?;
    draft.go(form, |_, recv| Call::NeighbourAllgatherv { send, recv })
}

pub fn MPI_Neighbor_alltoall(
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
    let mut draft = Draft::new(cx, comm)?;
    let (targets, sources) = draft.degrees()?;
    let send = draft.even(SEND, targets, sendbuf, sendcount, sendtype)?;
    let recv = draft.even(RECV, sources, recvbuf, recvcount, recvtype)?;
    draft.go(form, |_, _| Call::NeighbourAlltoall { send, recv })
}

pub fn MPI_Neighbor_alltoallv(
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
    let mut draft = Draft::new(cx, comm)?;
    let (targets, sources) = draft.degrees()?;
    draft.varying(SEND, targets, sendbuf, sendcounts, sdispls, sendtype)?;
    draft.varying(RECV, sources, recvbuf, recvcounts, rdispls, recvtype)?;
    draft.go(form, |send, recv| Call::NeighbourAlltoallv { send, recv })
}

pub fn MPI_Neighbor_alltoallw(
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
    let mut draft = Draft::new(cx, comm)?;
    let (targets, sources) = draft.degrees()?;
    draft.mixed(SEND, targets, sendbuf, sendcounts, sdispls, sendtypes)?;
    draft.mixed(RECV, sources, recvbuf, recvcounts, rdispls, recvtypes)?;
    draft.go(form, |send, recv| Call::NeighbourAlltoallv { send, recv })
}
