//! Reduction operations.

mod kernel;
mod soft;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

pub use kernel::Kernel;
pub(super) use soft::{Binary128, X87};

use super::{Basic, Category, Datatype};
use crate::error::Result;
use crate::handle::{OpHandle, TypeHandle};

/// A predefined operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
#[repr(u8)]
pub enum Builtin {
    Max,
    Min,
    Sum,
    Prod,
    Land,
    Band,
    Lor,
    Bor,
    Lxor,
    Bxor,
    Minloc,
    Maxloc,
    Replace,
    NoOp,
}

impl Builtin {
    /// Every predefined operation, in the order of their numbers.
    pub const ALL: [Self; 14] = {
        use Builtin::*;
        [Max, Min, Sum, Prod, Land, Band, Lor, Bor, Lxor, Bxor, Minloc, Maxloc, Replace, NoOp]
    };

    pub fn from_u8(number: u8) -> Option<Self> {
        Self::ALL.get(usize::from(number)).copied()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Max => "MPI_MAX",
            Self::Min => "MPI_MIN",
            Self::Sum => "MPI_SUM",
            Self::Prod => "MPI_PROD",
            Self::Land => "MPI_LAND",
            Self::Band => "MPI_BAND",
            Self::Lor => "MPI_LOR",
            Self::Bor => "MPI_BOR",
            Self::Lxor => "MPI_LXOR",
            Self::Bxor => "MPI_BXOR",
            Self::Minloc => "MPI_MINLOC",
            Self::Maxloc => "MPI_MAXLOC",
            Self::Replace => "MPI_REPLACE",
            Self::NoOp => "MPI_NO_OP",
        }
    }

    /// Beyond the standard's pairs, these are the ones that MPICH allows.
    fn fits(self, basic: Basic) -> bool {
        use Category::*;
        let category = if basic == Basic::Character { FortranInteger } else { basic.category() };
        match self {
            Self::Max | Self::Min => matches!(category, CInteger | FortranInteger | Floating),
            Self::Sum | Self::Prod => matches!(category, CInteger | FortranInteger | Floating | Complex),
            Self::Land | Self::Lor | Self::Lxor => matches!(category, CInteger | FortranInteger | Floating | Logical),
            Self::Band | Self::Bor | Self::Bxor => matches!(category, CInteger | FortranInteger | Byte),
            Self::Minloc | Self::Maxloc => category == Pair,
            Self::Replace | Self::NoOp => true,
        }
    }

    pub fn kernel(self, basic: Basic) -> Result<Kernel> {
        ensure!(self.fits(basic), Op, "{} is not defined for {}", self.name(), basic.name());
        Ok(Kernel::new(self, basic, true))
    }

    /// The kernel for the packed bytes of `datatype`, all of whose data must have one predefined type.
    pub fn kernel_for(self, datatype: &Datatype) -> Result<Kernel> {
        match datatype.uniform() {
            Some(basic) => self.kernel(basic),
            None => bail!(Op, "{} is not defined for a datatype that mixes predefined types", self.name()),
        }
    }
}

impl From<Builtin> for OpHandle {
    fn from(op: Builtin) -> Self {
        Self::new(op as usize + 1, 0)
    }
}

impl OpHandle {
    #[inline(always)]
    pub fn builtin(self) -> Option<Builtin> {
        Builtin::ALL.get((self.bits() as usize).wrapping_sub(1)).copied()
    }
}

/// The last kernel that was asked for. Choosing one costs as much as a small operation.
pub struct KernelCache(Option<(Builtin, Basic, Kernel)>);

impl Default for KernelCache {
    fn default() -> Self {
        Self::NEW
    }
}

impl KernelCache {
    pub const NEW: Self = Self(None);

    #[inline(always)]
    pub fn known(&self, op: Builtin, basic: Basic) -> Option<Kernel> {
        self.0.as_ref().filter(|(known, of, _)| (*known, *of) == (op, basic)).map(|it| it.2)
    }

    #[inline(always)]
    pub fn get(&mut self, op: Builtin, basic: Basic) -> Result<Kernel> {
        self.known(op, basic).map_or_else(|| self.replace(op, basic), Ok)
    }

    #[inline(never)]
    fn replace(&mut self, op: Builtin, basic: Basic) -> Result<Kernel> {
        op.kernel(basic).inspect(|&kernel| self.0 = Some((op, basic, kernel)))
    }
}

/// A program's own reduction.
pub trait UserFunction: std::any::Any + Send + Sync {
    /// Sets `inout = input op inout`. The two are the addresses of `count` elements in the datatype's own layout.
    /// Call it on an application thread, with no lock held.
    fn reduce(&self, input: usize, inout: usize, count: usize, datatype: TypeHandle);
}

pub struct UserOp {
    pub function: Arc<dyn UserFunction>,
    pub commutative: bool,
}

impl fmt::Debug for UserOp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("UserOp").field("commutative", &self.commutative).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug)]
pub enum Op {
    Builtin(Builtin),
    User(Arc<UserOp>),
}

impl Op {
    pub fn user(function: Arc<dyn UserFunction>, commutative: bool) -> Self {
        Self::User(Arc::new(UserOp { function, commutative }))
    }

    pub fn is_commutative(&self) -> bool {
        match self {
            Self::Builtin(builtin) => !matches!(builtin, Builtin::Replace | Builtin::NoOp),
            Self::User(user) => user.commutative,
        }
    }
}
