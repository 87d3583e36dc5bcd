//! The user's functions. Call them outside the library's lock, for they may call MPI.

use std::marker::PhantomData;

use super::args::{Name, Wrap, null};
use super::memory::Pointer;
use super::raw::MPIX_Destructor_function;
use underway::error::{Class, Error, Result};

/// A pointer to a C function of the type `F`, or null.
pub struct Callback<F>(Function, Name, PhantomData<F>);

impl<F> Wrap<*mut F> for Callback<F> {
    unsafe fn wrap(raw: *mut F, name: Name) -> Result<Self> {
        Ok(Self(Function(raw.expose_provenance()), name, PhantomData))
    }
}

impl<F> Callback<F> {
    pub fn optional(&self) -> Option<Function> {
        Some(self.0).filter(|function| function.0 != 0)
    }

    pub fn required(&self) -> Result<Function> {
        self.optional().ok_or_else(|| null(self.1))
    }
}

/// A function whose parameters are all integers and pointers, and which returns an `int` or nothing.
///
/// On 64-bit Linux each of those takes one register or stack slot whatever its type, and a function ignores the ones
/// that it does not declare. So one way of calling serves all of MPI's callbacks.
#[derive(Clone, Copy)]
pub struct Function(usize);

impl Function {
    /// The standard ABI's `MPI_COMM_DUP_FN` and its like are this address.
    pub fn is_dup_sentinel(self) -> bool {
        self.0 == 1
    }

    /// The file name of the library that holds it.
    pub fn library(self) -> Option<String> {
        underway::os::library_at(self.0)
    }
}

/// An argument of a [`Function`].
pub trait Word {
    fn word(self) -> usize;
}

macro_rules! words {
    ($($type:ty),*) => { $(impl Word for $type { fn word(self) -> usize { self as usize } })* };
}

words!(i32, i64, isize, u64, usize);

impl<T> Word for *mut T {
    fn word(self) -> usize {
        self.expose_provenance()
    }
}

impl Word for Function {
    fn word(self) -> usize {
        self.0
    }
}

impl Function {
    /// Use [`call!`].
    ///
    /// # Safety
    /// `arguments` are those of the function's C type, in order, and each address among them leads to what the function
    /// expects there.
    pub unsafe fn call_with(self, arguments: &[usize]) -> i32 {
        type Any = unsafe extern "C" fn(usize, ...) -> i32;
        let [a, b, c, d, e, f, g, h] = std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
        // SAFETY: the caller's promise, and see the type. Error handlers are variadic.
        unsafe {
            std::mem::transmute::<*const (), Any>(std::ptr::with_exposed_provenance(self.0))(a, b, c, d, e, f, g, h)
        }
    }
}

/// Calls a [`Function`], and gives what it returned. It is as unsafe as [`Function::call_with`].
macro_rules! call {
    ($function:expr $(, $argument:expr)*) => {
        $function.call_with(&[$($crate::abi::frame::callback::Word::word($argument)),*])
    };
}

pub(crate) use call;

/// Passes on the error code that a callback returned.
pub fn checked(code: i32, callback: &str) -> Result<()> {
    if code == 0 {
        Ok(())
    } else {
        Err(Error::new(Class::User(code), format_args!("{callback} returned the error {code}")))
    }
}

/// The state of one of MPICH's extended callbacks, and the function that frees it.
pub struct Closure {
    state: usize,
    destructor: Option<Function>,
}

impl Closure {
    /// # Safety
    /// The program has passed `state` together with `destructor`, and no other closure is made of them.
    pub unsafe fn new(state: Pointer, destructor: Callback<MPIX_Destructor_function>) -> Self {
        Self { state: state.address.expose_provenance(), destructor: destructor.optional() }
    }

    pub fn state(&self) -> usize {
        self.state
    }
}

/// The destructor is deferred, since the last user may drop this under a lock, or on the progress thread.
impl Drop for Closure {
    fn drop(&mut self) {
        if let (Some(destructor), state) = (self.destructor, self.state) {
            // SAFETY: a destructor takes the state that came with it, and this is its only call.
            underway::os::defer(move || _ = unsafe { call!(destructor, state) });
        }
    }
}
