//! One-sided operations: fitting the origin's buffers and the operation to the target.

use super::lookup::TypeRef;
use super::requests;
use crate::check;
use crate::error::Result;
use crate::handle::{Owner, Request, WindowHandle};
use crate::model::{Basic, Buffer, Builtin, Category, Op};
use crate::progress::{Progress, RequestId};
use crate::rma::{Action, Location, OneSided, WindowId};
use crate::runtime::Cx;

/// The target's arguments, checked.
pub struct Target {
    pub win: WindowHandle,
    pub id: WindowId,
    pub rank: Option<usize>,
    pub displacement: isize,
    pub count: usize,
    pub datatype: TypeRef,
    /// The packed bytes of its elements.
    pub len: usize,
    /// If set, an operation with a request is allowed in any access epoch, and one on `MPI_PROC_NULL` needs none.
    pub has_relaxed_epochs: bool,
}

pub fn is_comparable(basic: Basic) -> bool {
    matches!(basic.category(), Category::CInteger | Category::FortranInteger | Category::Logical | Category::Byte)
}

impl Target {
    /// Checks a buffer of the program's whose data goes to the target.
    pub fn data(&self, data: Buffer<'static>) -> Result<Buffer<'static>> {
        let (given, len) = (data.len(), self.len);
        ensure!(
            given <= len || self.rank.is_none(),
            Truncate,
            "the origin's {given} bytes do not fit in the target's {len}"
        );
        Ok(data)
    }

    /// The part of the program's buffer that the target's data goes to.
    pub fn result(&self, result: Buffer<'static>) -> Result<Buffer<'static>> {
        let len = if self.rank.is_some() { self.len } else { 0 };
        ensure!(len <= result.len(), Truncate, "the target's {len} bytes do not fit in the origin's {}", result.len());
        Ok(result.part(0, len))
    }

    /// The operation of an accumulate, and the type that it applies to.
    pub fn operation(&self, op: Op, fetches: bool) -> Result<(Builtin, Basic)> {
        let Op::Builtin(op) = op else { bail!(Op, "op is the user's, and must be predefined") };
        let basic = match self.datatype.uniform() {
            Some(basic) => basic,
            None if self.len == 0 || matches!(op, Builtin::Replace | Builtin::NoOp) => Basic::Byte,
            None => bail!(Type, "target_datatype mixes predefined types"),
        };
        ensure!(op != Builtin::NoOp || fetches, Op, "MPI_NO_OP is only for operations that fetch");
        Ok((op, basic))
    }

    fn location(&self) -> Location<'_> {
        Location { rank: self.rank, displacement: self.displacement, count: self.count, datatype: &self.datatype }
    }

    pub fn operate(&self, cx: &mut Cx, action: Action) -> Result<()> {
        if self.has_relaxed_epochs && self.rank.is_none() {
            return Ok(());
        }
        self.start(cx, action, None)
    }

    #[inline(always)]
    fn start(&self, cx: &mut Cx, action: Action, request: Option<RequestId>) -> Result<()> {
        let (id, location) = (self.id, self.location());
        if cx.engine().is_checked() {
            return check::windows::operate(cx, id, &location, action, request);
        }
        location.operate(cx, id, action, request)
    }

    pub fn operate_with_request(&self, cx: &mut Cx, action: Action) -> Result<Request> {
        if !self.has_relaxed_epochs {
            cx.window(self.id).ensure_passive(self.rank)?;
        } else if self.rank.is_none() {
            return Ok(Request::COMPLETE);
        }
        requests::with_handle(cx, |cx| {
            let request = cx.engine().requests.create(Owner::Window(self.win));
            let started = self.start(cx, action, Some(request));
            started.inspect_err(|_| cx.engine().requests.detach(request)).map(|()| request)
        })
    }
}
