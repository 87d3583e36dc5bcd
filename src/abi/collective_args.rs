//! Checking a collective's arguments, and handing it to its chapter in the form that was called.

use super::frame::buffers::{Layout, ONE, contiguous_bytes, predefined_operation};
use super::prelude::*;
use underway::chapters::collectives;
use underway::coll::{Call, Collective, Reducer, Root};
use underway::model::{Buffer, Builtin, Comm};
use underway::os::Region;

/// The two sides of a call, as indices of [`Collective::lens`].
pub const SEND: usize = 0;
pub const RECV: usize = 1;

/// One side of a `v` form whose datatype is predefined and contiguous.
pub struct ContiguousBlocks {
    memory: Pointer,
    element: usize,
    counts: Items<Count>,
    displacements: Items<Disp>,
}

impl ContiguousBlocks {
    /// # Safety
    /// `memory` holds the blocks that the other arguments describe. They stay valid while their regions are in use.
    #[inline(always)]
    pub unsafe fn new(
        memory: Pointer,
        counts: Items<Count>,
        displacements: Items<Disp>,
        datatype: MPI_Datatype,
    ) -> Option<Self> {
        // SAFETY: only the length of this region is used.
        Some(Self { memory, element: unsafe { contiguous_bytes(memory, ONE, datatype) }?.len(), counts, displacements })
    }

    /// `None` past the last block, and for one that is out of the ordinary.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Region<'static>> {
        let count = u32::try_from((index < self.counts.len()).then(|| self.counts.get(index))?).ok()?;
        let shift = self.displacements.get(index).checked_mul(self.element as i64)?;
        let address = self.memory.address.wrapping_offset(shift as isize);
        // SAFETY: this is one of the blocks for which the caller of `new` has vouched.
        unsafe { Pointer { address, ..self.memory }.try_bytes(count as usize * self.element) }
    }
}

/// A call whose arguments are being checked.
pub struct Arguments<'a> {
    pub cx: &'a mut Cx,
    pub collective: Collective,
    handle: CommHandle,
}

impl<'a> Arguments<'a> {
    #[inline(always)]
    pub fn new(cx: &'a mut Cx, comm: MPI_Comm) -> Result<Self> {
        Ok(Self { collective: Collective::new(cx.comm(comm)?.clone()), cx, handle: comm.handle() })
    }

    #[inline(always)]
    pub fn comm(&self) -> &Comm {
        self.collective.comm()
    }

    /// The root, whether this rank is it, and whether this rank is among those who send to it or receive from it.
    #[inline(always)]
    pub fn root(&self, root: Int) -> Result<(Root, bool, bool)> {
        let comm = self.comm();
        let root = match (root.value, comm.is_inter()) {
            (MPI_ROOT, true) => Root::Me,
            (MPI_PROC_NULL, true) => Root::Other,
            _ => Root::Rank(root.below(comm.peers().len(), Class::Root)?),
        };
        let (is_root, takes_part) = collectives::roles(comm, root);
        Ok((root, is_root, takes_part))
    }

    /// Notes whether `memory` is `MPI_IN_PLACE` where that is allowed. If it is the `other` buffer, that is an
    /// error, or means in place too where the face accepts aliased buffers.
    #[inline(always)]
    pub fn in_place(&mut self, memory: Pointer, other: Pointer, has_data: bool) -> Result<bool> {
        let is_aliased =
            memory.address == other.address && has_data && !memory.address.is_null() && !memory.is_in_place();
        if is_aliased && (!ACCEPTS_ALIASED_BUFFERS || self.comm().is_inter()) {
            bail!(Buffer, "{} and {} are the same: use MPI_IN_PLACE", memory.name, other.name);
        }
        self.collective.work().in_place = (memory.is_in_place() || is_aliased) && !self.comm().is_inter();
        Ok(self.collective.work().in_place)
    }

    #[inline(always)]
    fn add(&mut self, side: usize, buffer: Buffer<'static>) {
        if side == SEND { self.collective.input(buffer) } else { self.collective.output(buffer) }
    }

    #[inline(always)]
    fn note_type(&mut self, side: usize, datatype: MPI_Datatype) {
        if self.cx.engine().is_checked() {
            self.collective.work().signatures[side].push(self.cx.signature(datatype));
        }
    }

    /// Adds a buffer of `blocks` equal blocks, and returns the length of one.
    ///
    /// # Safety
    /// `memory` holds `blocks` times `count` elements of `datatype`. They stay valid until the collective completes.
    #[inline(always)]
    pub unsafe fn even(
        &mut self,
        side: usize,
        blocks: usize,
        memory: Pointer,
        count: Count,
        datatype: MPI_Datatype,
    ) -> Result<usize> {
        self.note_type(side, datatype);
        // SAFETY: the caller's promise.
        let Some(bytes) = unsafe { contiguous_bytes(memory, count, datatype) }.filter(|_| blocks == 1) else {
            // SAFETY: the caller's promise.
            return unsafe { self.even_blocks(side, blocks, memory, count, datatype) };
        };
        self.add(side, bytes.into());
        Ok(bytes.len())
    }

    /// # Safety
    /// As for [`Self::even`].
    #[inline(never)]
    unsafe fn even_blocks(
        &mut self,
        side: usize,
        blocks: usize,
        memory: Pointer,
        count: Count,
        datatype: MPI_Datatype,
    ) -> Result<usize> {
        if count.count()? == 0 && datatype.is_null() {
            return Ok(0);
        }
        let layout = self.cx.layout(datatype)?;
        // SAFETY: the caller's promise.
        self.add(side, unsafe { layout.buffer(memory, 0, count.count()?.saturating_mul(blocks)) }?);
        layout.len(count.count()?)
    }

    /// # Safety
    /// `memory` holds `count` elements of `layout` from byte `shift` on. They stay valid until the collective
    /// completes.
    #[inline(always)]
    unsafe fn block(
        &mut self,
        side: usize,
        layout: &Layout,
        memory: Pointer,
        shift: Option<i64>,
        count: usize,
    ) -> Result<()> {
        let shift = shift.ok_or_else(|| error!(Count, "a displacement in {} overflows", memory.name))?;
        // SAFETY: the caller's promise.
        let buffer = unsafe { layout.buffer(memory, shift, count) }?;
        self.collective.lens()[side].push(buffer.len());
        self.add(side, buffer);
        Ok(())
    }

    /// Adds the blocks of a `v` form.
    ///
    /// # Safety
    /// Both arrays have `blocks` entries, and `memory` holds the blocks that they describe until the collective
    /// completes.
    pub unsafe fn varying(
        &mut self,
        side: usize,
        blocks: usize,
        memory: Pointer,
        counts: List<Count>,
        displacements: List<Disp>,
        datatype: MPI_Datatype,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        let (counts, displacements) = unsafe { (counts.items(blocks)?, displacements.items(blocks)?) };
        let mut first = 0;
        self.note_type(side, datatype);
        // SAFETY: the caller's promise.
        if let Some(contiguous) = unsafe { ContiguousBlocks::new(memory, counts, displacements, datatype) } {
            while let Some(bytes) = contiguous.get(first) {
                self.collective.lens()[side].push(bytes.len());
                self.add(side, bytes.into());
                first += 1;
            }
            if first == blocks {
                return Ok(());
            }
        }
        let unused = datatype.is_null() && (0..blocks).all(|index| counts.get(index) == 0);
        let layout = if unused { Layout::Contiguous(0) } else { self.cx.layout(datatype)? };
        // SAFETY: the caller's promise.
        (first..blocks).try_for_each(|index| unsafe {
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
    ///
    /// # Safety
    /// The arrays have `blocks` entries, and `memory` holds the blocks that they describe until the collective
    /// completes.
    pub unsafe fn mixed(
        &mut self,
        side: usize,
        blocks: usize,
        memory: Pointer,
        counts: List<Count>,
        displacements: List<Aint>,
        datatypes: List<MPI_Datatype>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        let (counts, displacements, datatypes) =
            unsafe { (counts.items(blocks)?, displacements.items(blocks)?, datatypes.items(blocks)?) };
        (0..blocks).try_for_each(|index| {
            let count = counts.arg(index).count()?;
            self.note_type(side, datatypes.arg(index));
            let layout = if count == 0 { Layout::Contiguous(0) } else { self.cx.layout(datatypes.arg(index))? };
            // SAFETY: the caller's promise.
            unsafe { self.block(side, &layout, memory, Some(displacements.get(index)), count) }
        })
    }

    /// The send buffer of an allgather. Where that may be the receive buffer and is, the call goes on in place. `own` gives
    /// the displacement and the count of a rank's block.
    ///
    /// # Safety
    /// `sendbuf` holds `sendcount` elements of `sendtype`, and `recvbuf` holds the block that `own` describes.
    pub unsafe fn gathered(
        &mut self,
        (sendbuf, sendcount, sendtype): (Source, Count, MPI_Datatype),
        (recvbuf, recvtype): (Sink, MPI_Datatype),
        own: impl FnOnce(usize) -> Result<(i64, Count)>,
        form: Form,
    ) -> Result<Source> {
        let is_aliased = sendbuf.address == recvbuf.address && !sendbuf.address.is_null() && !self.comm().is_inter();
        if !ACCEPTS_ALIASED_BUFFERS || !is_aliased || sendcount.value == 0 {
            return Ok(sendbuf);
        }
        ensure!(!matches!(form, Form::Persistent(..)), Buffer, "sendbuf and recvbuf are the same: use MPI_IN_PLACE");
        let ((displacement, count), layout) = (own(self.comm().rank())?, self.cx.layout(recvtype)?);
        // SAFETY: the caller's promise.
        let block = unsafe { layout.buffer(recvbuf, displacement.wrapping_mul(layout.extent()), count.count()?) }?;
        // SAFETY: the caller's promise.
        let data = unsafe { self.cx.buffer(sendbuf, sendcount, sendtype) }?;
        collectives::move_into_place(self.cx, &data, &block)?;
        Ok(Pointer { address: std::ptr::without_provenance_mut(MPI_IN_PLACE), ..sendbuf })
    }

    /// Checks a call in which each rank has one block on side `single`.
    #[inline(always)]
    pub fn apart(self, single: usize) -> Result<Self> {
        ensure!(
            ACCEPTS_ALIASED_BUFFERS || !self.collective.own_block_aliases(single),
            Buffer,
            "this rank's block is both sent and received: use MPI_IN_PLACE"
        );
        Ok(self)
    }

    #[inline(always)]
    pub fn reduce_with(&mut self, op: MPI_Op, datatype: MPI_Datatype) -> Result<()> {
        let reducer = match predefined_operation(op, datatype) {
            Some((op, basic)) if op < Builtin::Replace => {
                Reducer::Builtin(self.cx.endpoint().locals.kernels.get(op, basic)?)
            }
            _ => Reducer::new(&self.cx.op(op)?, || self.cx.committed(datatype), datatype.handle())?,
        };
        self.collective.reduce_with(reducer);
        Ok(())
    }

    /// The buffers and operation of a reduction from which all ranks get as much as they give. Returns that length.
    ///
    /// # Safety
    /// Each buffer holds `count` elements of `datatype`. They stay valid until the collective completes.
    #[inline(always)]
    pub unsafe fn reduction(
        &mut self,
        sendbuf: Source,
        recvbuf: Sink,
        count: Count,
        datatype: MPI_Datatype,
        op: MPI_Op,
    ) -> Result<usize> {
        self.reduce_with(op, datatype)?;
        if !self.in_place(sendbuf, recvbuf, count.value > 0)? {
            // SAFETY: the caller's promise.
            unsafe { self.even(SEND, 1, sendbuf, count, datatype) }?;
        }
        // SAFETY: the caller's promise.
        unsafe { self.even(RECV, 1, recvbuf, count, datatype) }
    }

    /// Adds the buffers and operation of a reduce-scatter, in which this rank gives `total` elements and gets `own`.
    ///
    /// # Safety
    /// `sendbuf` holds `total` elements of `datatype`, and `recvbuf` holds `own`, or `total` if the call is in place.
    /// They stay valid until the collective completes.
    pub unsafe fn scattered_reduction(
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
            // SAFETY: the caller's promise.
            unsafe { self.even(SEND, 1, sendbuf, total, datatype) }?;
        }
        // SAFETY: the caller's promise.
        unsafe { self.even(RECV, 1, recvbuf, if in_place { total } else { own }, datatype) }.map(drop)
    }

    #[inline(always)]
    pub fn go(self, form: Form, call: impl for<'l> Fn(&'l [usize], &'l [usize]) -> Call<'l>) -> Result<()> {
        let Self { cx, collective, handle } = self;
        match form {
            Form::Blocking => collectives::run(cx, collective, call),
            Form::Nonblocking(out) => out.give(collectives::start(cx, handle, collective, call)?),
            Form::Persistent(info, out) => {
                cx.hints(info)?;
                out.give(collectives::persist(cx, handle, collective, call)?)
            }
        }
    }
}
