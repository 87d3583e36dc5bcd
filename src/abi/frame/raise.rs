//! Calling error handlers.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::sync::OnceCell;

use super::callback::{Closure, Function, call};
use super::codes::{class_of, code_for};
use super::handles::encode_owner;
use crate::abi::values::{ABI, MPI_SUCCESS};
use underway::chapters::errors::{self, Recipient};
use underway::diagnosis::CallSite;
use underway::error::Error;
use underway::handle::{ErrhandlerHandle, Owner};
use underway::objects::HandlerFunction;
use underway::runtime::Mpi;

pub struct HandlerCall {
    pub function: Function,
    pub closure: Option<Closure>,
    /// The function of MPICH's C++ library that calls `function`.
    pub proxy: OnceCell<Function>,
    /// Whether it takes the handle's number.
    pub is_fortran: AtomicBool,
}

impl HandlerCall {
    pub fn of(function: &HandlerFunction) -> &Self {
        function.downcast_ref().expect("made by this face")
    }

    /// Whether MPICH's C++ library made it: version 4 sets a proxy, and version 5 passes a function of its own.
    fn is_cxx(&self) -> bool {
        let is_its = |name: String| name.starts_with("libmpicxx.") || name.starts_with("libmpichcxx.");
        self.proxy.get().is_some() || self.function.library().is_some_and(is_its)
    }
}

/// Sends `error` to its handler, and returns its code if that returns. `owner` is what the call's arguments name.
pub fn raise(mpi: &Mpi, owner: Owner, error: Error) -> i32 {
    let code = code_for(mpi, &error);
    mpi.instance.has_raised.store(true, Relaxed);
    let recipient = errors::responsible(mpi, error.owner().unwrap_or(owner), error.owner().is_some());
    let left = invoke(mpi, &recipient, code, &error);
    match recipient {
        // That library would call the handler again for a call that fails.
        Recipient { function: Some(function), .. } if HandlerCall::of(&function).is_cxx() => MPI_SUCCESS,
        // As in MPICH, a file's handler may change what the call returns.
        Recipient { object: Owner::File(_), .. } => left,
        _ => code,
    }
}

/// Returns the code as the handler left it.
pub fn invoke(mpi: &Mpi, recipient: &Recipient, mut code: i32, what: &dyn std::fmt::Display) -> i32 {
    if [ErrhandlerHandle::FATAL, ErrhandlerHandle::ABORT].contains(&recipient.handler) {
        let (class, name) = class_of(&mpi.objects().codes, code);
        // An object of another ABI shows as a bad argument.
        let cause = match ABI.ensure_unmixed() {
            Err(mixed) if mixed.to_string() != what.to_string() => format!("\n{mixed}"),
            _ => String::new(),
        };
        let message =
            format_args!("fatal error in {}: {what} ({name}){cause}{}", mpi.call_name(), CallSite::last_line());
        errors::die(mpi, class.clamp(1, 255) as u8, message);
    }
    let Some(HandlerCall { function, closure, proxy, is_fortran }) = recipient.function.as_ref().map(HandlerCall::of)
    else {
        return code;
    };
    let (mut object, mut number) = encode_owner(recipient.object);
    let kind: i32 = match recipient.object {
        Owner::File(_) => 1,
        Owner::Window(_) => 2,
        _ => 0,
    };
    // SAFETY: each arm has the arguments of the kind of handler that it stands for, and the places are our locals.
    unsafe {
        match (closure, proxy.get()) {
            (_, Some(proxy)) => call!(proxy, kind, &raw mut object, &raw mut code, *function),
            (Some(closure), _) => call!(function, object, code, closure.state()),
            _ if is_fortran.load(Relaxed) => call!(function, &raw mut number, &raw mut code),
            _ => call!(function, &raw mut object, &raw mut code),
        }
    };
    code
}
