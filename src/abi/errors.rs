//! Error handlers.

use super::environment::is_main_thread;
use super::error_codes::name_of;
use super::frame::callback::Closure;
use super::frame::objects::CommEntry;
use super::frame::raw::{MPI_Comm_errhandler_function, MPI_File_errhandler_function, MPI_Win_errhandler_function};
use super::frame::raw::{MPIX_Comm_errhandler_function_x, MPIX_Destructor_function, MPIX_File_errhandler_function_x};
use super::frame::raw::{MPIX_Win_errhandler_function_x, Proxy};
use super::prelude::*;
use crate::error::Error;
use crate::runtime::{self, Phase};
use crate::{bootstrap, os};

const TIME_TO_EXIT: std::time::Duration = std::time::Duration::from_secs(3);

/// The kinds of object that have handlers, numbered as MPICH's C++ library has them.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Comm,
    File,
    Window,
}

pub struct Handler {
    subject: Subject,
    function: Function,
    closure: Option<Rc<Closure>>,
    /// The function of MPICH's C++ library that calls `function`.
    proxy: Option<Function>,
    /// The user's handles and the objects that use it.
    users: usize,
}

impl Handler {
    /// Whether MPICH's C++ library made it: version 4 sets a proxy, and version 5 passes a function of its own.
    fn is_cxx(&self) -> bool {
        let library = || self.function.library();
        self.proxy.is_some()
            || library().is_some_and(|name| name.starts_with("libmpicxx.") || name.starts_with("libmpichcxx."))
    }
}

fn is_predefined(handler: i32) -> bool {
    (MPI_ERRORS_ARE_FATAL..=MPI_ERRORS_ABORT).contains(&handler)
}

/// Notes one more user of `handler`.
pub fn retain(cx: &mut Cx, handler: Option<i32>) -> Option<i32> {
    handler.inspect(|&handler| cx.objects().handlers.find(handler).into_iter().for_each(|it| it.users += 1))
}

pub fn release(cx: &mut Cx, handler: Option<i32>) {
    let (handlers, Some(value)) = (&mut cx.objects().handlers, handler) else { return };
    if let Some(handler) = handlers.find(value) {
        handler.users -= 1;
        if handler.users == 0 {
            let _ = handlers.remove(Int { value, name: &"errhandler" });
        }
    }
}

/// Where an object's handler is kept.
fn place(cx: &mut Cx, subject: Subject, object: Int) -> Result<&mut Option<i32>> {
    let objects = cx.objects();
    Ok(match subject {
        Subject::Comm => &mut objects.comms.get(object)?.labels.handler,
        Subject::Window => &mut objects.windows.get(object)?.labels.handler,
        Subject::File if object.value == 0 => &mut objects.errors.file_default,
        Subject::File => &mut objects.files.get(object)?.handler,
    })
}

/// The handler for an error on an object, and the object to pass to it.
fn responsible(cx: &mut Cx, blame: Blame) -> (i32, Subject, i32) {
    let running = cx.has_core();
    let freed = |(handle, entry): &(i32, CommEntry)| match blame {
        Blame::Request(comm) if comm == *handle => Some((entry.labels.handler?, Subject::Comm, comm)),
        _ => None,
    };
    let freed = cx.objects().freed.comms.iter().find_map(freed);
    let mut set_on = |subject, value| Some(((*place(cx, subject, Int { value, name: &"" }).ok()?)?, subject, value));
    let own = match blame {
        Blame::Nobody => None,
        Blame::Comm(comm) | Blame::Request(comm) => set_on(Subject::Comm, comm).or(freed),
        Blame::Window(window) => set_on(Subject::Window, window),
        Blame::File(file) => set_on(Subject::File, file).or_else(|| set_on(Subject::File, 0)).or(Some((
            MPI_ERRORS_RETURN,
            Subject::File,
            file,
        ))),
    };
    // As in MPICH, an object that has no handler of its own defers to these two.
    let handler =
        own.or_else(|| set_on(Subject::Comm, MPI_COMM_SELF)).or_else(|| set_on(Subject::Comm, MPI_COMM_WORLD));
    handler.filter(|_| running).unwrap_or((MPI_ERRORS_ARE_FATAL, Subject::Comm, MPI_COMM_WORLD))
}

/// Sends `error` to its handler, and returns its code if that returns.
#[cold]
pub fn raise(cx: &mut Cx, blame: Blame, error: Error) -> i32 {
    let call = cx.call();
    let errors = &mut cx.objects().errors;
    let (blame, code) = (errors.culprit.take().unwrap_or(blame), errors.code_for(call, &error));
    let handler = responsible(cx, blame);
    let is_cxx = cx.objects().handlers.find(handler.0).is_some_and(|found| found.is_cxx());
    let left = invoke(cx, handler, code, &error);
    if is_cxx {
        // That library would call the handler again for a call that fails.
        return MPI_SUCCESS;
    }
    // As in MPICH, a file's handler may change what the call returns.
    if handler.1 == Subject::File { left } else { code }
}

/// Returns the code as the handler left it.
fn invoke(
    cx: &mut Cx,
    (handler, subject, object): (i32, Subject, i32),
    mut code: i32,
    what: &dyn std::fmt::Display,
) -> i32 {
    if handler == MPI_ERRORS_ARE_FATAL || handler == MPI_ERRORS_ABORT {
        let class = cx.objects().errors.class(Int { value: code, name: &"" }).unwrap_or(MPI_ERR_UNKNOWN);
        let name = name_of(class);
        let (status, message) = (class.clamp(1, 255), format!("fatal error in {}: {what} ({name})", cx.call()));
        match runtime::phase() {
            Phase::Forked => {
                bootstrap::say(message);
                os::exit_now(status as u8)
            }
            // The main thread is about to exit, and has left this one behind.
            Phase::After if !is_main_thread() => cx.unlocked(|| std::thread::sleep(TIME_TO_EXIT)),
            _ => {}
        }
        bootstrap::abort(status, message);
    }
    let Some(found) = cx.objects().handlers.find(handler) else { return code };
    let (function, closure, proxy) = (found.function, found.closure.clone(), found.proxy);
    // Wide enough for a file's handle. The others read its first bytes.
    let (mut object, state) = (object as isize, closure.as_ref().map(|closure| closure.state));
    cx.call_out(|| match (state, proxy) {
        (_, Some(proxy)) => call!(proxy, subject as i32, &raw mut object, &raw mut code, function),
        (Some(state), _) => call!(function, object, code, state),
        _ => call!(function, &raw mut object, &raw mut code),
    });
    code
}

fn create(
    cx: &mut Cx,
    subject: Subject,
    function: Function,
    closure: Option<Closure>,
    out: Out<MPI_Errhandler>,
) -> Result<()> {
    out.give(cx.objects().handlers.insert(Handler {
        subject,
        function,
        closure: closure.map(Rc::new),
        proxy: None,
        users: 1,
    })?)
}

fn set(cx: &mut Cx, subject: Subject, object: Int, errhandler: MPI_Errhandler) -> Result<()> {
    place(cx, subject, object)?;
    let fits = is_predefined(errhandler.value) || cx.objects().handlers.get(errhandler)?.subject == subject;
    ensure!(fits, Errhandler, "errhandler was made for another kind of object");
    let new = retain(cx, Some(errhandler.value));
    let old = std::mem::replace(place(cx, subject, object)?, new);
    release(cx, old);
    Ok(())
}

fn current(cx: &mut Cx, subject: Subject, object: Int) -> Result<i32> {
    Ok(place(cx, subject, object)?.unwrap_or(if subject == Subject::File {
        MPI_ERRORS_RETURN
    } else {
        MPI_ERRORS_ARE_FATAL
    }))
}

fn get(cx: &mut Cx, subject: Subject, object: Int, out: Out<MPI_Errhandler>) -> Result<()> {
    let handler = current(cx, subject, object)?;
    retain(cx, Some(handler));
    out.give(handler)
}

fn call_handler(cx: &mut Cx, subject: Subject, object: Int, errorcode: Int) -> Result<()> {
    let (handler, text) = (current(cx, subject, object)?, cx.objects().errors.text(errorcode).unwrap_or_default());
    invoke(cx, (handler, subject, object.value), errorcode.value, &format_args!("code {}: {text}", errorcode.value));
    // MPICH's C++ library throws when a call fails.
    if handler == MPIR_ERRORS_THROW_EXCEPTIONS { checked(errorcode.value, "the program") } else { Ok(()) }
}

fn extended(destructor: Callback<MPIX_Destructor_function>, state: Pointer) -> Option<Closure> {
    Some(Closure { state: state.address.expose_provenance(), destructor: destructor.optional() })
}

pub fn MPI_Comm_create_errhandler(
    cx: &mut Anytime,
    comm_errhandler_fn: Callback<MPI_Comm_errhandler_function>,
    errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    create(cx, Subject::Comm, comm_errhandler_fn.required()?, None, errhandler)
}

pub fn MPI_Win_create_errhandler(
    cx: &mut Anytime,
    win_errhandler_fn: Callback<MPI_Win_errhandler_function>,
    errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    create(cx, Subject::Window, win_errhandler_fn.required()?, None, errhandler)
}

pub fn MPI_File_create_errhandler(
    cx: &mut Anytime,
    file_errhandler_fn: Callback<MPI_File_errhandler_function>,
    errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    create(cx, Subject::File, file_errhandler_fn.required()?, None, errhandler)
}

pub fn MPIX_Comm_create_errhandler_x(
    cx: &mut Anytime,
    function: Callback<MPIX_Comm_errhandler_function_x>,
    destructor_fn: Callback<MPIX_Destructor_function>,
    extra_state: Pointer,
    errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    create(cx, Subject::Comm, function.required()?, extended(destructor_fn, extra_state), errhandler)
}

pub fn MPIX_Win_create_errhandler_x(
    cx: &mut Anytime,
    function: Callback<MPIX_Win_errhandler_function_x>,
    destructor_fn: Callback<MPIX_Destructor_function>,
    extra_state: Pointer,
    errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    create(cx, Subject::Window, function.required()?, extended(destructor_fn, extra_state), errhandler)
}

pub fn MPIX_File_create_errhandler_x(
    cx: &mut Anytime,
    function: Callback<MPIX_File_errhandler_function_x>,
    destructor_fn: Callback<MPIX_Destructor_function>,
    extra_state: Pointer,
    errhandler: Out<MPI_Errhandler>,
) -> Result<()> {
    create(cx, Subject::File, function.required()?, extended(destructor_fn, extra_state), errhandler)
}

pub fn MPII_Errhandler_set_cxx(cx: &mut Anytime, errhandler: MPI_Errhandler, proxy: Callback<Proxy>) -> Result<()> {
    cx.objects().handlers.get(errhandler).map(|handler| handler.proxy = proxy.optional())
}

pub fn MPI_Comm_set_errhandler(cx: &mut Cx, comm: MPI_Comm, errhandler: MPI_Errhandler) -> Result<()> {
    set(cx, Subject::Comm, comm, errhandler)
}

pub fn MPI_Win_set_errhandler(cx: &mut Cx, win: MPI_Win, errhandler: MPI_Errhandler) -> Result<()> {
    set(cx, Subject::Window, win, errhandler)
}

pub fn MPI_File_set_errhandler(cx: &mut Cx, file: MPI_File, errhandler: MPI_Errhandler) -> Result<()> {
    set(cx, Subject::File, file.int(), errhandler)
}

pub fn MPI_Comm_get_errhandler(cx: &mut Cx, comm: MPI_Comm, errhandler: Out<MPI_Errhandler>) -> Result<()> {
    get(cx, Subject::Comm, comm, errhandler)
}

pub fn MPI_Win_get_errhandler(cx: &mut Cx, win: MPI_Win, errhandler: Out<MPI_Errhandler>) -> Result<()> {
    get(cx, Subject::Window, win, errhandler)
}

pub fn MPI_File_get_errhandler(cx: &mut Cx, file: MPI_File, errhandler: Out<MPI_Errhandler>) -> Result<()> {
    get(cx, Subject::File, file.int(), errhandler)
}

pub fn MPI_Comm_call_errhandler(cx: &mut Cx, comm: MPI_Comm, errorcode: Int) -> Result<()> {
    call_handler(cx, Subject::Comm, comm, errorcode)
}

pub fn MPI_Win_call_errhandler(cx: &mut Cx, win: MPI_Win, errorcode: Int) -> Result<()> {
    call_handler(cx, Subject::Window, win, errorcode)
}

pub fn MPI_File_call_errhandler(cx: &mut Cx, fh: MPI_File, errorcode: Int) -> Result<()> {
    call_handler(cx, Subject::File, fh.int(), errorcode)
}

pub fn MPI_Errhandler_free(cx: &mut Anytime, errhandler: InOut<MPI_Errhandler>) -> Result<()> {
    if !is_predefined(errhandler.get().value) {
        cx.objects().handlers.get(errhandler.get())?;
        release(cx, Some(errhandler.get().value));
    }
    errhandler.give(MPI_ERRHANDLER_NULL)
}
