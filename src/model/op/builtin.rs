//! The predefined operations.

use crate::handle::OpHandle;
use crate::model::basic::{Basic, Category};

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

    /// Whether the operation applies to `basic`. Beyond the standard's pairs, it allows those that MPICH does.
    pub(super) fn fits(self, basic: Basic) -> bool {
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
