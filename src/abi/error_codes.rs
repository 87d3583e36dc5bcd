//! Error classes and codes.

use std::collections::BTreeMap;

use super::prelude::*;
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

/// Such as `MPI_ERR_ARG`.
pub fn name_of(class: i32) -> &'static str {
    CLASSES.iter().find(|known| known.1 == class).map_or("a class of the program's", |known| known.2)
}

/// A code of ours is its class in 7 bits, and above them a number by which its message is remembered for a while.
const CLASS_BITS: u32 = 7;
const REMEMBERED: usize = 256;

pub struct Errors {
    recent: Vec<(i32, String)>,
    raised: usize,
    /// The user's classes and codes, each with its class and its string, which may be in any encoding.
    added: BTreeMap<i32, (i32, Vec<u8>)>,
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

    pub fn class(&self, code: Int) -> Result<i32> {
        let class = self.added.get(&code.value).map(|added| added.0);
        let ours = (0..=MPI_ERR_LASTCODE).contains(&code.value).then_some(code.value & ((1 << CLASS_BITS) - 1));
        let ours = ours.map(|class| if code.value == MPI_ERR_LASTCODE { MPI_ERR_LASTCODE } else { class });
        class.or(ours).ok_or_else(|| code.invalid(Class::Arg, "an error code"))
    }

    pub fn text(&self, code: Int) -> Result<String> {
        let class = self.class(code)?;
        if let Some((_, text)) = self.added.get(&code.value) {
            return Ok(String::from_utf8_lossy(text).into());
        }
        let recent = self.recent.iter().find(|(known, _)| *known == code.value && class != code.value).map(|it| &*it.1);
        let meaning = CLASSES.iter().find(|known| known.1 == class).map(|known| known.3);
        Ok(recent.or(meaning).unwrap_or(if class == MPI_SUCCESS { "No error" } else { "Unknown error" }).into())
    }

    fn add(&mut self, class: Option<i32>) -> i32 {
        let code = self.added.last_key_value().map_or(MPI_ERR_LASTCODE, |(last, _)| *last) + 1;
        self.added.insert(code, (class.unwrap_or(code), Vec::new()));
        code
    }

    fn added(&mut self, code: Int) -> Result<&mut (i32, Vec<u8>)> {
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

pub fn MPI_Error_class(cx: &mut Anytime, errorcode: Int, errorclass: Out<Int>) -> Result<()> {
    errorclass.give(cx.objects().errors.class(errorcode)?)
}

pub fn MPI_Error_string(cx: &mut Anytime, errorcode: Int, string: TextOut, resultlen: Out<Int>) -> Result<()> {
    let errors = &cx.objects().errors;
    let text = match errors.added.get(&errorcode.value) {
        Some((_, text)) => text.clone(),
        None => errors.text(errorcode)?.into(),
    };
    resultlen.give(string.set(text, MPI_MAX_ERROR_STRING as usize)?)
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
    cx.objects().errors.added(errorcode).map(|added| added.1 = string.0)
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
