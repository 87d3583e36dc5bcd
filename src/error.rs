//! The error that every layer returns: an MPI error class and a message that names the cause.

use std::fmt;

use crate::handle::Owner;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Builds an [`Error`] from a [`Class`] variant and a format string.
#[macro_export]
macro_rules! error {
    ($class:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::Class::$class, format_args!($($message)+))
    };
}

/// Returns an [`Error`] from the enclosing function.
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => { return Err(error!($($error)+)) };
}

/// Returns an [`Error`] from the enclosing function unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            bail!($($error)+);
        }
    };
}

macro_rules! classes {
    ($($name:ident)*) => {
        /// The standard's error classes. Their numbers in C belong to `abi`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Class {
            $($name,)*
            /// A code that a user's callback returned, passed on as it is.
            User(i32),
        }

        impl Class {
            pub const STANDARD: &[Self] = &[$(Self::$name),*];
        }
    };
}

classes! {
    Abi Access Amode Arg Assert BadFile Base Buffer Comm Conversion Count Dims
    Disp DupDatarep Errhandler File FileExists FileInUse Group InStatus Info InfoKey InfoNokey
    InfoValue Intern Io Keyval Locktype Name NoMem NoSpace NoSuchFile NotSame Op
    Other Pending Port ProcAborted ProcFailed ProcFailedPending Quota Rank ReadOnly Request Revoked RmaAttach RmaConflict RmaFlavor
    RmaRange RmaShared RmaSync Root Service Session Size Spawn Tag Topology Truncate
    Type Unknown UnsupportedDatarep UnsupportedOperation ValueTooLarge Win
    ToolNotInitialized ToolInvalid ToolIndex ToolName ToolHandle ToolSession ToolSetNever ToolNoWrite ToolNoStartStop
}

impl Class {
    /// A number other than 0, to tell another rank.
    pub fn to_word(self) -> u64 {
        Self::STANDARD.iter().position(|&class| class == self).unwrap_or(Self::STANDARD.len()) as u64 + 1
    }

    pub fn from_word(word: u64) -> Self {
        Self::STANDARD.get(word.wrapping_sub(1) as usize).copied().unwrap_or(Self::Other)
    }
}

/// An MPI error. It is one pointer wide, so that a `Result<()>` comes back in a register.
#[derive(Clone, Debug)]
pub struct Error(Box<(Class, String, Option<Owner>)>);

impl Error {
    #[cold]
    #[inline(never)]
    pub fn new(class: Class, message: fmt::Arguments) -> Self {
        Self(Box::new((class, message.to_string(), None)))
    }

    /// Sends it to the handler of `owner`, which the failing call's arguments do not name.
    pub fn of(mut self, owner: Owner) -> Self {
        self.0.2 = Some(owner);
        self
    }

    pub fn owner(&self) -> Option<Owner> {
        self.0.2
    }

    pub fn class(&self) -> Class {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}

/// Turns a foreign error into ours, saying what was being done.
pub trait Context<T> {
    fn context(self, doing: impl fmt::Display) -> Result<T>;
}

impl<T, E: fmt::Display> Context<T> for Result<T, E> {
    fn context(self, doing: impl fmt::Display) -> Result<T> {
        self.map_err(|cause| error!(Other, "{doing}: {cause}"))
    }
}
