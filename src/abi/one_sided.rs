//! One-sided operations.

use super::frame::objects::{WindowEntry, plain, plain_operation};
use super::prelude::*;
use super::{requests, windows};
use crate::model::{Basic, Buffer, Builtin, Category, Datatype, Op};
use crate::os::Region;
use crate::rma::{Action, Location, OneSided as _, Plain, WindowId};

/// The target's arguments, checked.
struct Target {
    win: i32,
    id: WindowId,
    rank: Option<usize>,
    displacement: isize,
    count: usize,
    datatype: Rc<Datatype>,
    len: usize,
}

impl Target {
    #[inline(never)]
    fn check(cx: &mut Cx, rank: Int, disp: Aint, count: Count, datatype: MPI_Datatype, win: MPI_Win) -> Result<Self> {
        let ((id, rank), count, datatype) =
            (windows::find_target(cx, win, rank)?, count.count()?, cx.committed(datatype)?);
        let len = count
            .checked_mul(datatype.size())
            .ok_or_else(|| error!(Count, "target_count is {count}, which overflows"))?;
        Ok(Self { win: win.value, id, rank, displacement: disp.natural(Class::Disp)? as isize, count, datatype, len })
    }

    /// A buffer whose data goes to the target.
    fn data(&self, cx: &mut Cx, memory: Source, count: Count, datatype: MPI_Datatype) -> Result<Buffer> {
        let (data, len) = (cx.buffer(memory, count, datatype)?, self.len);
        ensure!(
            data.len() <= len || self.rank.is_none(),
            Truncate,
            "the origin's {} bytes do not fit in the target's {len}",
            data.len()
        );
        Ok(data)
    }

    /// The part of a buffer that the target's data goes to.
    fn result(&self, cx: &mut Cx, memory: Sink, count: Count, datatype: MPI_Datatype) -> Result<Buffer> {
        let (result, len) = (cx.buffer(memory, count, datatype)?, if self.rank.is_some() { self.len } else { 0 });
        ensure!(len <= result.len(), Truncate, "the target's {len} bytes do not fit in the origin's {}", result.len());
        Ok(result.part(0, len))
    }

    fn operation(&self, cx: &mut Cx, op: MPI_Op) -> Result<(Builtin, Basic)> {
        let &mut Op::Builtin(op) = cx.objects().ops.get(op)? else {
            bail!(Op, "op is the user's, and must be predefined")
        };
        match self.datatype.uniform() {
            Some(basic) => Ok((op, basic)),
            None if self.len == 0 || matches!(op, Builtin::Replace | Builtin::NoOp) => Ok((op, Basic::Byte)),
            None => bail!(Type, "target_datatype mixes predefined types"),
        }
    }

    fn operate(&self, cx: &mut Cx, action: Action, out: Option<Out<MPI_Request>>) -> Result<()> {
        let at =
            Location { rank: self.rank, displacement: self.displacement, count: self.count, datatype: &self.datatype };
        let Some(out) = out else { return at.operate(cx, self.id, action, None) };
        cx.window(self.id).ensure_passive(self.rank)?;
        let request = cx.engine().requests.create(self.win);
        at.operate(cx, self.id, action, Some(request)).inspect_err(|_| cx.engine().requests.detach(request))?;
        out.give(requests::handle(cx, request)?)
    }

    fn put(
        &self,
        cx: &mut Cx,
        memory: Source,
        count: Count,
        datatype: MPI_Datatype,
        request: Option<Out<MPI_Request>>,
    ) -> Result<()> {
        let data = self.data(cx, memory, count, datatype)?;
        self.operate(cx, Action::Put(&data), request)
    }

    fn get(
        &self,
        cx: &mut Cx,
        memory: Sink,
        count: Count,
        datatype: MPI_Datatype,
        request: Option<Out<MPI_Request>>,
    ) -> Result<()> {
        let result = self.result(cx, memory, count, datatype)?;
        self.operate(cx, Action::Get(&result), request)
    }

    fn accumulate(
        &self,
        cx: &mut Cx,
        (memory, count, datatype): (Source, Count, MPI_Datatype),
        op: MPI_Op,
        result: Option<&Buffer>,
        request: Option<Out<MPI_Request>>,
    ) -> Result<()> {
        let (op, basic) = self.operation(cx, op)?;
        ensure!(op != Builtin::NoOp || result.is_some(), Op, "MPI_NO_OP is only for operations that fetch");
        let data = if op == Builtin::NoOp { Buffer::EMPTY } else { self.data(cx, memory, count, datatype)? };
        self.operate(cx, Action::Accumulate { data: &data, op, basic, result }, request)
    }
}

/// The short path. False if nothing was done.
#[inline(always)]
fn try_plain(cx: &mut Cx, win: MPI_Win, rank: Int, displacement: Aint, plain: Option<Plain>) -> bool {
    let (Some(plain), Some(&mut WindowEntry { id, .. })) = (plain, cx.objects().windows.find(win.value)) else {
        return false;
    };
    let (rma, engine) = cx.rma();
    rma.try_plain(engine, id, (win.value, rank.value), displacement.value as usize, plain).is_some()
}

/// The origin's memory, if it is plain and the target's arguments are the same.
#[inline(always)]
pub fn alike(memory: Pointer, counts: [Count; 2], datatypes: [MPI_Datatype; 2]) -> Option<Region> {
    let same = counts[0].value == counts[1].value && datatypes[0].value == datatypes[1].value;
    plain(memory, same.then_some(counts[0])?, datatypes[0])
}

#[inline(always)]
pub fn plain_accumulate(data: Option<Region>, datatype: MPI_Datatype, op: MPI_Op) -> Option<Plain> {
    let (op, basic) = plain_operation(op, datatype).filter(|(op, _)| *op != Builtin::NoOp)?;
    Some(Plain::Accumulate { data: data?, op, basic, result: Region::EMPTY })
}

#[inline(always)]
pub fn plain_fetch(data: Source, result: Sink, datatype: MPI_Datatype, op: MPI_Op) -> Option<Plain> {
    let (op, basic) = plain_operation(op, datatype)?;
    Some(Plain::Accumulate { data: plain(data, ONE, datatype)?, op, basic, result: plain(result, ONE, datatype)? })
}

pub fn is_comparable(basic: Basic) -> bool {
    matches!(basic.category(), Category::CInteger | Category::FortranInteger | Category::Logical | Category::Byte)
}

#[inline(always)]
pub fn MPI_Put(
    cx: &mut Cx,
    origin_addr: Source,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    win: MPI_Win,
) -> Result<()> {
    let bytes = alike(origin_addr, [origin_count, target_count], [origin_datatype, target_datatype]);
    if try_plain(cx, win, target_rank, target_disp, bytes.map(Plain::Put)) {
        return Ok(());
    }
    Target::check(cx, target_rank, target_disp, target_count, target_datatype, win)?.put(
        cx,
        origin_addr,
        origin_count,
        origin_datatype,
        None,
    )
}

#[inline(always)]
pub fn MPI_Get(
    cx: &mut Cx,
    origin_addr: Sink,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    win: MPI_Win,
) -> Result<()> {
    let bytes = alike(origin_addr, [origin_count, target_count], [origin_datatype, target_datatype]);
    if try_plain(cx, win, target_rank, target_disp, bytes.map(Plain::Get)) {
        return Ok(());
    }
    Target::check(cx, target_rank, target_disp, target_count, target_datatype, win)?.get(
        cx,
        origin_addr,
        origin_count,
        origin_datatype,
        None,
    )
}

#[inline(always)]
pub fn MPI_Accumulate(
    cx: &mut Cx,
    origin_addr: Source,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    op: MPI_Op,
    win: MPI_Win,
) -> Result<()> {
    let bytes = alike(origin_addr, [origin_count, target_count], [origin_datatype, target_datatype]);
    if try_plain(cx, win, target_rank, target_disp, plain_accumulate(bytes, target_datatype, op)) {
        return Ok(());
    }
    Target::check(cx, target_rank, target_disp, target_count, target_datatype, win)?.accumulate(
        cx,
        (origin_addr, origin_count, origin_datatype),
        op,
        None,
        None,
    )
}

pub fn MPI_Get_accumulate(
    cx: &mut Cx,
    origin_addr: Source,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    result_addr: Sink,
    result_count: Count,
    result_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    op: MPI_Op,
    win: MPI_Win,
) -> Result<()> {
    let target = Target::check(cx, target_rank, target_disp, target_count, target_datatype, win)?;
    let result = target.result(cx, result_addr, result_count, result_datatype)?;
    target.accumulate(cx, (origin_addr, origin_count, origin_datatype), op, Some(&result), None)
}

pub fn MPI_Rput(
    cx: &mut Cx,
    origin_addr: Source,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    win: MPI_Win,
    request: Out<MPI_Request>,
) -> Result<()> {
    Target::check(cx, target_rank, target_disp, target_count, target_datatype, win)?.put(
        cx,
        origin_addr,
        origin_count,
        origin_datatype,
        Some(request),
    )
}

pub fn MPI_Rget(
    cx: &mut Cx,
    origin_addr: Sink,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    win: MPI_Win,
    request: Out<MPI_Request>,
) -> Result<()> {
    Target::check(cx, target_rank, target_disp, target_count, target_datatype, win)?.get(
        cx,
        origin_addr,
        origin_count,
        origin_datatype,
        Some(request),
    )
}

pub fn MPI_Raccumulate(
    cx: &mut Cx,
    origin_addr: Source,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    op: MPI_Op,
    win: MPI_Win,
    request: Out<MPI_Request>,
) -> Result<()> {
    Target::check(cx, target_rank, target_disp, target_count, target_datatype, win)?.accumulate(
        cx,
        (origin_addr, origin_count, origin_datatype),
        op,
        None,
        Some(request),
    )
}

pub fn MPI_Rget_accumulate(
    cx: &mut Cx,
    origin_addr: Source,
    origin_count: Count,
    origin_datatype: MPI_Datatype,
    result_addr: Sink,
    result_count: Count,
    result_datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    target_count: Count,
    target_datatype: MPI_Datatype,
    op: MPI_Op,
    win: MPI_Win,
    request: Out<MPI_Request>,
) -> Result<()> {
    let target = Target::check(cx, target_rank, target_disp, target_count, target_datatype, win)?;
    let result = target.result(cx, result_addr, result_count, result_datatype)?;
    target.accumulate(cx, (origin_addr, origin_count, origin_datatype), op, Some(&result), Some(request))
}

pub const ONE: Count = Count { value: 1, name: &"count" };

#[inline(always)]
pub fn MPI_Fetch_and_op(
    cx: &mut Cx,
    origin_addr: Source,
    result_addr: Sink,
    datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    op: MPI_Op,
    win: MPI_Win,
) -> Result<()> {
    if try_plain(cx, win, target_rank, target_disp, plain_fetch(origin_addr, result_addr, datatype, op)) {
        return Ok(());
    }
    let target = Target::check(cx, target_rank, target_disp, ONE, datatype, win)?;
    ensure!(target.datatype.predefined().is_some(), Type, "datatype must be predefined");
    let result = target.result(cx, result_addr, ONE, datatype)?;
    target.accumulate(cx, (origin_addr, ONE, datatype), op, Some(&result), None)
}

#[inline(always)]
pub fn MPI_Compare_and_swap(
    cx: &mut Cx,
    origin_addr: Source,
    compare_addr: Source,
    result_addr: Sink,
    datatype: MPI_Datatype,
    target_rank: Int,
    target_disp: Aint,
    win: MPI_Win,
) -> Result<()> {
    let target = Target::check(cx, target_rank, target_disp, ONE, datatype, win)?;
    let comparable = target.datatype.predefined().is_some_and(is_comparable);
    ensure!(comparable, Type, "datatype must be a predefined integer, logical or byte");
    let len = if target.rank.is_some() { target.len } else { 0 };
    target.operate(
        cx,
        Action::Swap {
            compare: compare_addr.bytes(len)?,
            data: origin_addr.bytes(len)?,
            result: result_addr.bytes(len)?,
        },
        None,
    )
}
