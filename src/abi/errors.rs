//! Error handlers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::frame::codes;
use super::frame::raise::{HandlerCall, invoke};
use super::frame::raw::{MPI_Comm_errhandler_function, MPI_File_errhandler_function, MPI_Win_errhandler_function};
use super::frame::raw::{MPI_Session_errhandler_function, MPIX_Session_errhandler_function_x};
use super::frame::raw::{MPIX_Comm_errhandler_function_x, MPIX_Destructor_function, MPIX_File_errhandler_function_x};
use super::frame::raw::{MPIX_Win_errhandler_function_x, Proxy};
use super::prelude::*;
use underway::chapters::errors;
use underway::objects::Subject;

fn create(
    mpi: &Mpi,
    subject: Subject,
    function: Function,
    closure: Option<Closure>,
    out: Out<MPI_Errhandler>,
) -> Result<()> {
    let call = HandlerCall { function, closure, proxy: Default::default(), is_fortran: false.into() };
    out.give(errors::create(mpi, subject, Arc::new(call))?)
}

fn get(mpi: &Mpi, owner: Owner, out: Out<MPI_Errhandler>) -> Result<()> {
    out.give(errors::current(mpi, owner, true)?.handler)
}

fn call_handler(mpi: &Mpi, owner: Owner, errorcode: Int) -> Result<()> {
    let recipient = errors::current(mpi, owner, false)?;
    let text = codes::text(&mpi.objects().codes, errorcode).unwrap_or_default();
    let what = format!("code {}: {}", errorcode.value, String::from_utf8_lossy(&text));
    invoke(mpi, &recipient, errorcode.value, &what);
    // MPICH's C++ library throws when a call fails.
    if recipient.handler == ErrhandlerHandle::THROW { checked(errorcode.value, "the program") } else { Ok(()) }
}

pub fn MPI_Comm_create_errhandler(
    mpi: &Anytime,
    comm_errhandler_fn: Callback<MPI_Comm_errhandler_function>,
    errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    create(mpi, Subject::Comm, comm_errhandler_fn.required()?, None, errhandler)
}

pub fn MPI_Win_create_errhandler(
    mpi: &Anytime,
    win_errhandler_fn: Callback<MPI_Win_errhandler_function>,
    errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    create(mpi, Subject::Window, win_errhandler_fn.required()?, None, errhandler)
}

pub fn MPI_File_create_errhandler(
    mpi: &Anytime,
    file_errhandler_fn: Callback<MPI_File_errhandler_function>,
    errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    create(mpi, Subject::File, file_errhandler_fn.required()?, None, errhandler)
}

pub unsafe fn MPIX_Comm_create_errhandler_x(
    mpi: &Anytime,
    function: Callback<MPIX_Comm_errhandler_function_x>,
    destructor_fn: Callback<MPIX_Destructor_function>,
    extra_state: Pointer,
    errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    let function = function.required()?;
    // SAFETY: the program has passed the state together with its destructor.
    let closure = unsafe { Closure::new(extra_state, destructor_fn) };
    create(mpi, Subject::Comm, function, Some(closure), errhandler)
}

pub unsafe fn MPIX_Win_create_errhandler_x(
    mpi: &Anytime,
    function: Callback<MPIX_Win_errhandler_function_x>,
    destructor_fn: Callback<MPIX_Destructor_function>,
    extra_state: Pointer,
    errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    let function = function.required()?;
    // SAFETY: the program has passed the state together with its destructor.
    let closure = unsafe { Closure::new(extra_state, destructor_fn) };
    create(mpi, Subject::Window, function, Some(closure), errhandler)
}

pub unsafe fn MPIX_File_create_errhandler_x(
    mpi: &Anytime,
    function: Callback<MPIX_File_errhandler_function_x>,
    destructor_fn: Callback<MPIX_Destructor_function>,
    extra_state: Pointer,
    errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    let function = function.required()?;
    // SAFETY: the program has passed the state together with its destructor.
    let closure = unsafe { Closure::new(extra_state, destructor_fn) };
    create(mpi, Subject::File, function, Some(closure), errhandler)
}

pub fn MPII_Errhandler_set_cxx(mpi: &Anytime, errhandler: MPI_Errhandler, proxy: Callback<Proxy>) -> Result<()> {
    let function = mpi.objects().handlers.get(errhandler)?.function.clone();
    if let Some(proxy) = proxy.optional() {
        _ = HandlerCall::of(&function).proxy.set(proxy);
    }
    Ok(())
}

pub fn MPII_Errhandler_set_fortran(mpi: &Anytime, errhandler: MPI_Errhandler) -> Result<()> {
    let function = mpi.objects().handlers.get(errhandler)?.function.clone();
    HandlerCall::of(&function).is_fortran.store(true, Relaxed);
    Ok(())
}

pub fn MPI_Comm_set_errhandler(mpi: &Mpi, comm: MPI_Comm, errhandler: MPI_Errhandler) -> Result<()> {
    errors::set(mpi, comm.owner(mpi)?, errhandler)
}

pub fn MPI_Win_set_errhandler(mpi: &Mpi, win: MPI_Win, errhandler: MPI_Errhandler) -> Result<()> {
    errors::set(mpi, win.owner(mpi)?, errhandler)
}

pub fn MPI_File_set_errhandler(mpi: &Mpi, file: MPI_File, errhandler: MPI_Errhandler) -> Result<()> {
    errors::set(mpi, file.owner(mpi)?, errhandler)
}

pub fn MPI_Comm_get_errhandler(mpi: &Mpi, comm: MPI_Comm, errhandler: Out<MPI_Errhandler>) -> Result<()> {
    get(mpi, comm.owner(mpi)?, errhandler)
}

pub fn MPI_Win_get_errhandler(mpi: &Mpi, win: MPI_Win, errhandler: Out<MPI_Errhandler>) -> Result<()> {
    get(mpi, win.owner(mpi)?, errhandler)
}

pub fn MPI_File_get_errhandler(mpi: &Mpi, file: MPI_File, errhandler: Out<MPI_Errhandler>) -> Result<()> {
    get(mpi, file.owner(mpi)?, errhandler)
}

pub fn MPI_Comm_call_errhandler(mpi: &Mpi, comm: MPI_Comm, errorcode: Int) -> Result<()> {
    call_handler(mpi, comm.owner(mpi)?, errorcode)
}

pub fn MPI_Win_call_errhandler(mpi: &Mpi, win: MPI_Win, errorcode: Int) -> Result<()> {
    call_handler(mpi, win.owner(mpi)?, errorcode)
}

pub fn MPI_File_call_errhandler(mpi: &Mpi, fh: MPI_File, errorcode: Int) -> Result<()> {
    call_handler(mpi, fh.owner(mpi)?, errorcode)
}

pub fn MPI_Session_create_errhandler(
    mpi: &Anytime,
    session_errhandler_fn: Callback<MPI_Session_errhandler_function>,
    errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    create(mpi, Subject::Session, session_errhandler_fn.required()?, None, errhandler)
}

pub unsafe fn MPIX_Session_create_errhandler_x(
    mpi: &Anytime,
    function: Callback<MPIX_Session_errhandler_function_x>,
    destructor_fn: Callback<MPIX_Destructor_function>,
    extra_state: Pointer,
    errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    let function = function.required()?;
    // SAFETY: the program has passed the state together with its destructor.
    let closure = unsafe { Closure::new(extra_state, destructor_fn) };
    create(mpi, Subject::Session, function, Some(closure), errhandler)
}

pub fn MPI_Session_set_errhandler(mpi: &Mpi, session: MPI_Session, errhandler: MPI_Errhandler) -> Result<()> {
    errors::set(mpi, session.owner(mpi)?, errhandler)
}

pub fn MPI_Session_get_errhandler(mpi: &Mpi, session: MPI_Session, errhandler: Out<MPI_Errhandler>) -> Result<()> {
    get(mpi, session.owner(mpi)?, errhandler)
}

pub fn MPI_Session_call_errhandler(mpi: &Mpi, session: MPI_Session, errorcode: Int) -> Result<()> {
    call_handler(mpi, session.owner(mpi)?, errorcode)
}

pub fn MPI_Errhandler_free(mpi: &Anytime, errhandler: InOut<MPI_Errhandler>) -> Result<()> {
    errors::free(mpi, errhandler.get())?;
    errhandler.give(Handle::NULL)
}
