//! Errors: classes, codes and handlers.

use std::collections::BTreeMap;

use super::frame::callback::Closure;
use super::frame::raw::{MPI_Comm_errhandler_function, MPI_File_errhandler_function, MPI_Win_errhandler_function};
use super::frame::raw::{MPIX_Comm_errhandler_function_x, MPIX_Destructor_function, MPIX_File_errhandler_function_x};
use super::frame::raw::{MPIX_Win_errhandler_function_x, Proxy};
use super::prelude::*;
use crate::bootstrap;
use crate::error::Error;

macro_rules! classes {
    ($($class:ident $number:ident $text:literal,)*) => {
        /// Each class, its number and name in C, and what it means.
        const CLASSES: &[(Class, i32, &str, &str)] = &[$((Class::$class, $number, stringify!($number), $text)),*];
    };
}

classes! {
    Access MPI_ERR_ACCESS "Permission denied",
    Amode MPI_ERR_AMODE "Invalid access mode",
    Arg MPI_ERR_ARG "Invalid argument",
    Assert MPI_ERR_ASSERT "Invalid assertion",
    BadFile MPI_ERR_BAD_FILE "Invalid file name",
    Base MPI_ERR_BASE "Invalid base address",
    Buffer MPI_ERR_BUFFER "Invalid buffer",
    Comm MPI_ERR_COMM "Invalid communicator",
    Conversion MPI_ERR_CONVERSION "A data conversion function failed",
    Count MPI_ERR_COUNT "Invalid count",
    Dims MPI_ERR_DIMS "Invalid dimensions",
    Disp MPI_ERR_DISP "Invalid displacement",
    DupDatarep MPI_ERR_DUP_DATAREP "The data representation exists already",
    Errhandler MPI_ERR_ERRHANDLER "Invalid error handler",
    File MPI_ERR_FILE "Invalid file handle",
    FileExists MPI_ERR_FILE_EXISTS "The file exists",
    FileInUse MPI_ERR_FILE_IN_USE "The file is in use",
    Group MPI_ERR_GROUP "Invalid group",
    InStatus MPI_ERR_IN_STATUS "The error code is in a status",
    Info MPI_ERR_INFO "Invalid info object",
    InfoKey MPI_ERR_INFO_KEY "Invalid info key",
    InfoNokey MPI_ERR_INFO_NOKEY "No such info key",
    InfoValue MPI_ERR_INFO_VALUE "Invalid info value",
    Intern MPI_ERR_INTERN "Internal error",
    Io MPI_ERR_IO "Input or output failed",
    Keyval MPI_ERR_KEYVAL "Invalid attribute key",
    Locktype MPI_ERR_LOCKTYPE "Invalid lock type",
    Name MPI_ERR_NAME "Unknown service name",
    NoMem MPI_ERR_NO_MEM "Out of memory",
    NoSpace MPI_ERR_NO_SPACE "No space left",
    NoSuchFile MPI_ERR_NO_SUCH_FILE "No such file",
    NotSame MPI_ERR_NOT_SAME "An argument differs between ranks",
    Op MPI_ERR_OP "Invalid operation",
    Other MPI_ERR_OTHER "Other error",
    Pending MPI_ERR_PENDING "The request is pending",
    Port MPI_ERR_PORT "Invalid port name",
    ProcAborted MPI_ERR_PROC_ABORTED "A peer has aborted",
    Quota MPI_ERR_QUOTA "Quota exceeded",
    Rank MPI_ERR_RANK "Invalid rank",
    ReadOnly MPI_ERR_READ_ONLY "The file is read-only",
    Request MPI_ERR_REQUEST "Invalid request",
    RmaAttach MPI_ERR_RMA_ATTACH "The memory cannot be attached",
    RmaConflict MPI_ERR_RMA_CONFLICT "Conflicting accesses to a window",
    RmaFlavor MPI_ERR_RMA_FLAVOR "Wrong kind of window",
    RmaRange MPI_ERR_RMA_RANGE "Access outside the window",
    RmaShared MPI_ERR_RMA_SHARED "The memory cannot be shared",
    RmaSync MPI_ERR_RMA_SYNC "Wrong synchronization of one-sided calls",
    Root MPI_ERR_ROOT "Invalid root",
    Service MPI_ERR_SERVICE "Invalid service name",
    Session MPI_ERR_SESSION "Invalid session",
    Size MPI_ERR_SIZE "Invalid size",
    Spawn MPI_ERR_SPAWN "Spawning failed",
    Tag MPI_ERR_TAG "Invalid tag",
    Topology MPI_ERR_TOPOLOGY "Invalid topology",
    Truncate MPI_ERR_TRUNCATE "Message truncated",
    Type MPI_ERR_TYPE "Invalid datatype",
    Unknown MPI_ERR_UNKNOWN "Unknown error",
    UnsupportedDatarep MPI_ERR_UNSUPPORTED_DATAREP "Unsupported data representation",
    UnsupportedOperation MPI_ERR_UNSUPPORTED_OPERATION "Unsupported operation",
    ValueTooLarge MPI_ERR_VALUE_TOO_LARGE "The value is too large to store",
    Win MPI_ERR_WIN "Invalid window",
}

/// A code of ours is its class in 7 bits, and above them a number by which its message is remembered for a while.
const CLASS_BITS: u32 = 7;
const REMEMBERED: usize = 256;

pub struct Errors {
    recent: Vec<(i32, String)>,
    raised: usize,
    /// The user's classes and codes, each with its class and its string.
    added: BTreeMap<i32, (i32, String)>,
    /// Set on an error path by a call whose arguments do not name the object at fault.
    pub culprit: Option<Blame>,
    /// The handler of `MPI_FILE_NULL`.
    pub file_default: Option<i32>,
}

impl Errors {
    pub const NEW: Self =
        Self { recent: Vec::new(), raised: 0, added: BTreeMap::new(), culprit: None, file_default: None };

    pub fn code_for(&mut self, call: &str, error: &Error) -> i32 {
        let (_, class, _, meaning) = match error.class() {
            Class::User(code) => return code,
            class => *CLASSES.iter().find(|known| known.0 == class).expect("every class is listed"),
        };
        // Programs compare this one with the class itself.
        let number = if class == MPI_ERR_IN_STATUS { 0 } else { 1 + self.raised % (1 << 22) };
        let code = class | (number as i32) << CLASS_BITS;
        self.recent.resize(REMEMBERED, (0, String::new()));
        self.recent[self.raised % REMEMBERED] = (code, format!("{meaning}: {call}: {error}"));
        self.raised += 1;
        code
    }

    fn class(&self, code: Int) -> Result<i32> {
        let class = self.added.get(&code.value).map(|added| added.0);
        let ours = (0..=MPI_ERR_LASTCODE).contains(&code.value).then_some(code.value & ((1 << CLASS_BITS) - 1));
        let ours = ours.map(|class| if code.value == MPI_ERR_LASTCODE { MPI_ERR_LASTCODE } else { class });
        class.or(ours).ok_or_else(|| code.invalid(Class::Arg, "an error code"))
    }

    fn text(&self, code: Int) -> Result<String> {
        let class = self.class(code)?;
        let added = self.added.get(&code.value).map(|added| &*added.1);
        let recent = self.recent.iter().find(|(known, _)| *known == code.value && class != code.value).map(|it| &*it.1);
        let meaning = CLASSES.iter().find(|known| known.1 == class).map(|known| known.3);
        Ok(added
            .or(recent)
            .or(meaning)
            .unwrap_or(if class == MPI_SUCCESS { "No error" } else { "Unknown error" })
            .into())
    }

    fn add(&mut self, class: Option<i32>) -> i32 {
        let code = self.added.last_key_value().map_or(MPI_ERR_LASTCODE, |(last, _)| *last) + 1;
        self.added.insert(code, (class.unwrap_or(code), String::new()));
        code
    }

    fn added(&mut self, code: Int) -> Result<&mut (i32, String)> {
        self.added
            .get_mut(&code.value)
            .ok_or_else(|| code.invalid(Class::Arg, "a class or code that the program added"))
    }

    fn remove(&mut self, code: Int) -> Result<()> {
        ensure!(self.added(code)?.1.is_empty(), Arg, "{} is {}, which still has a string", code.name, code.value);
        self.added.remove(&code.value);
        Ok(())
    }

    /// The greatest class.
    pub fn last_used(&self) -> i32 {
        self.added.iter().rev().find(|(code, added)| **code == added.0).map_or(MPI_ERR_LASTCODE, |(code, _)| *code)
    }
}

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
    let running = cx.is_running();
    let mut set_on = |subject, value| Some(((*place(cx, subject, Int { value, name: &"" }).ok()?)?, subject, value));
    let own = match blame {
        Blame::Nobody => None,
        Blame::Comm(comm) => set_on(Subject::Comm, comm),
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
    let left = invoke(cx, handler, code, &error);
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
        let name = CLASSES.iter().find(|known| known.1 == class).map_or("a class of the program's", |known| known.2);
        bootstrap::abort(class.clamp(1, 255), format_args!("fatal error in {}: {what} ({name})", cx.call()));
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

pub fn MPI_Error_class(cx: &mut Anytime, errorcode: Int, errorclass: Out<Int>) -> Result<()> {
    errorclass.give(cx.objects().errors.class(errorcode)?)
}

pub fn MPI_Error_string(cx: &mut Anytime, errorcode: Int, string: TextOut, resultlen: Out<Int>) -> Result<()> {
    resultlen.give(string.set(cx.objects().errors.text(errorcode)?, MPI_MAX_ERROR_STRING as usize)?)
}

pub fn MPI_Add_error_class(cx: &mut Anytime, errorclass: Out<Int>) -> Result<()> {
    errorclass.give(cx.objects().errors.add(None))
}

pub fn MPI_Add_error_code(cx: &mut Anytime, errorclass: Int, errorcode: Out<Int>) -> Result<()> {
    let errors = &mut cx.objects().errors;
    ensure!(errors.class(errorclass)? == errorclass.value, Arg, "errorclass is {}, which is a code", errorclass.value);
    errorcode.give(errors.add(Some(errorclass.value)))
}

pub fn MPI_Add_error_string(cx: &mut Anytime, errorcode: Int, string: Text) -> Result<()> {
    cx.objects().errors.added(errorcode).map(|added| added.1 = string.string())
}

pub fn MPI_Remove_error_string(cx: &mut Anytime, errorcode: Int) -> Result<()> {
    cx.objects().errors.added(errorcode).map(|added| added.1.clear())
}

pub fn MPI_Remove_error_code(cx: &mut Anytime, errorcode: Int) -> Result<()> {
    let errors = &mut cx.objects().errors;
    ensure!(errors.added(errorcode)?.0 != errorcode.value, Arg, "errorcode is {}, which is a class", errorcode.value);
    errors.remove(errorcode)
}

pub fn MPI_Remove_error_class(cx: &mut Anytime, errorclass: Int) -> Result<()> {
    let (errors, class) = (&mut cx.objects().errors, errorclass.value);
    ensure!(errors.added(errorclass)?.0 == class, Arg, "errorclass is {class}, which is a code");
    ensure!(errors.added.values().filter(|added| added.0 == class).count() == 1, Arg, "class {class} still has codes");
    errors.remove(errorclass)
}
