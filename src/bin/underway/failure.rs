//! Exit statuses, and printing to streams whose readers may have gone.

use std::io::Write;
use std::path::Path;

/// Why a command could not do its work, and the status to exit with.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Failure {
    pub status: u8,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { status: 1, message: message.into() }
    }

    /// The command line is at fault.
    pub fn usage(message: impl Into<String>) -> Self {
        Self { status: 2, message: message.into() }
    }

    /// Puts the `place` of the failure, such as a host or a line of a file, before the message.
    pub fn at(self, place: &str) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// A program could not be started. The statuses are the shell's.
    pub fn cannot_run(program: impl AsRef<Path>, error: &std::io::Error) -> Self {
        let status = if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 };
        Self { status, message: format!("cannot run {}: {error}", program.as_ref().display()) }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

/// Writes to standard output. A reader that has gone away, as `head` does, is no error.
pub fn print(text: &str) -> Result<u8> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(0),
    }
}

/// Writes a line to standard error. There is nowhere to report that this fails.
pub fn warn(message: &str) {
    let _ = std::io::stderr().write_all(format!("{}\n", message.trim_end()).as_bytes());
}
