//! Reduction operations.

mod builtin;
mod kernel;
mod soft;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

pub use builtin::Builtin;
pub use kernel::Kernel;
pub(super) use soft::{Binary128, X87};

use super::Basic;
use crate::error::Result;
use crate::handle::TypeHandle;

impl Builtin {
    pub fn kernel(self, basic: Basic) -> Result<Kernel> {
        ensure!(self.fits(basic), Op, "{} is not defined for {}", self.name(), basic.name());
        Ok(Kernel::new(self, basic, true))
    }

    /// The kernel for the packed bytes of a datatype, given the one predefined type that all its data must have.
    pub fn kernel_for(self, uniform: Option<Basic>) -> Result<Kernel> {
        match uniform {
            Some(basic) => self.kernel(basic),
            None => bail!(Op, "{} is not defined for a datatype that mixes predefined types", self.name()),
        }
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
        let kernel = op.kernel(basic)?;
        self.0 = Some((op, basic, kernel));
        Ok(kernel)
    }
}

/// A program's own reduction.
pub trait UserFunction: std::any::Any + Send + Sync {
    /// Sets `inout = input op inout`. The two are the addresses of `count` elements in the datatype's own layout.
    /// Call it on an application thread, with no lock held.
    ///
    /// # Safety
    /// Both addresses have `count` elements of `datatype`, and those at `inout` are writable.
    unsafe fn reduce(&self, input: usize, inout: usize, count: usize, datatype: TypeHandle);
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
