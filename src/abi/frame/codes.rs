//! Error codes in C. One is its class in 7 bits, and above them the serial number of its error.

use super::args::Int;
use crate::abi::values::*;
use underway::error::{Class, Error, Result};
use underway::objects::{Code, Codes};
use underway::runtime::Mpi;

const CLASS_BITS: u32 = 7;
/// How many serial numbers fit. Open MPI's codes have room for none, and its programs compare them with classes.
const SERIALS: usize = (MPI_ERR_LASTCODE as usize >> CLASS_BITS).saturating_sub(1);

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
    ProcFailed MPIX_ERR_PROC_FAILED "A process has failed",
    ProcFailedPending MPIX_ERR_PROC_FAILED_PENDING "A process has failed, and the request is still pending",
    Revoked MPIX_ERR_REVOKED "The communicator has been revoked",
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
    Abi MPI_ERR_ABI "The ABI's properties are set already",
    ToolNotInitialized MPI_T_ERR_NOT_INITIALIZED "The tool interface is not initialized",
    ToolInvalid MPI_T_ERR_INVALID "Invalid use of the tool interface",
    ToolIndex MPI_T_ERR_INVALID_INDEX "Invalid index",

    ToolName MPI_T_ERR_INVALID_NAME "Unknown name",
    ToolHandle MPI_T_ERR_INVALID_HANDLE "Invalid handle",
    ToolSession MPI_T_ERR_INVALID_SESSION "Invalid session of performance variables",
    ToolSetNever MPI_T_ERR_CVAR_SET_NEVER "The variable can no longer be set",
    ToolNoWrite MPI_T_ERR_PVAR_NO_WRITE "The variable cannot be written",
    ToolNoStartStop MPI_T_ERR_PVAR_NO_STARTSTOP "The variable cannot be started or stopped",
}

fn row(class: Class) -> Option<&'static (Class, i32, &'static str, &'static str)> {
    CLASSES.iter().find(|known| known.0 == class)
}

/// What a function of `MPI_T` returns. It has no classes for other errors than its own.
pub fn of_tools(class: Class) -> i32 {
    row(class).filter(|known| known.2.starts_with("MPI_T_")).map_or(MPI_T_ERR_INVALID, |known| known.1)
}

pub fn encode(code: Code) -> i32 {
    match code {
        Code::Standard(Class::User(number), _) => number,
        Code::Standard(class, serial) => row(class).expect("every class is listed").1 | (serial as i32) << CLASS_BITS,
        Code::Added(number) => MPI_ERR_LASTCODE + number as i32,
    }
}

/// The code and its class. A class that the library never raises, such as `MPI_SUCCESS`, passes as it is.
pub fn decode(codes: &Codes, code: Int) -> Result<(Code, Code)> {
    // The standard ABI's classes for tools have more bits.
    let whole = CLASSES.iter().find(|known| known.1 == code.value).map(|known| Code::Standard(known.0, 0));
    let found = match code.value {
        _ if whole.is_some() => whole,
        ..0 => None,
        MPI_ERR_LASTCODE => Some(Code::Standard(Class::User(MPI_ERR_LASTCODE), 0)),
        value @ MPI_ERR_LASTCODE.. => Some(Code::Added((value - MPI_ERR_LASTCODE) as u32)),
        value => {
            let number = value & ((1 << CLASS_BITS) - 1);
            let class = CLASSES.iter().find(|known| known.1 == number).map_or(Class::User(number), |known| known.0);
            Some(Code::Standard(class, (value >> CLASS_BITS) as u32))
        }
    };
    found.and_then(|it| Some((it, codes.class(it)?))).ok_or_else(|| code.invalid(Class::Arg, "an error code"))
}

pub fn text(codes: &Codes, code: Int) -> Result<Vec<u8>> {
    let (found, class) = decode(codes, code)?;
    let meaning = match class {
        Code::Standard(Class::User(MPI_SUCCESS), _) => "No error",
        Code::Standard(class, _) => row(class).map_or("Unknown error", |known| known.3),
        Code::Added(_) => "",
    };
    Ok(codes.text(found).unwrap_or(meaning.as_bytes()).into())
}

/// The number of the code's class, and its name, such as `MPI_ERR_ARG`.
pub fn class_of(codes: &Codes, value: i32) -> (i32, &'static str) {
    let class = decode(codes, Int { value, name: &"" }).map_or(MPI_ERR_UNKNOWN, |(_, class)| encode(class));
    (class, CLASSES.iter().find(|known| known.1 == class).map_or("a class of the program's", |known| known.2))
}

/// A code by which the error's message can be found for a while.
pub fn code_for(mpi: &Mpi, error: &Error) -> i32 {
    encode(match row(error.class()) {
        // Programs compare these codes with their classes, as Open MPI allows.
        Some(&(class @ (Class::ProcFailed | Class::ProcFailedPending | Class::Revoked), ..))
            if mpi.is_tolerant() || class == Class::Revoked =>
        {
            Code::Standard(class, 0)
        }
        Some(&(class, .., meaning)) => {
            mpi.objects().codes.remember(class, format!("{meaning}: {}: {error}", mpi.call_name()), SERIALS)
        }
        None => Code::Standard(error.class(), 0),
    })
}
