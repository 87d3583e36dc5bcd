//! The `underway` command. It acts by the name it was called under (`mpiexec`, `mpicc`, ...), or by its subcommand.

mod check;
mod info;
mod launch;
mod status;
#[cfg(test)]
#[path = "../../testing.rs"]
mod testing;
mod tree;
mod wrapper;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use mpi::VERSION;
use wrapper::Language;

const USAGE: &str = "\
Usage: underway COMMAND [ARGUMENTS]

Commands:
  mpiexec, mpirun, run     Start a job (see `mpiexec --help`)
  mpicc, mpicxx, mpifort   Compile and link against Underway
  info                     List transports, devices and settings
  check PROGRAM            Tell whether a binary will run on Underway
  status PID               Show what the ranks of a running job are doing
  --version                Print the version
";

/// Why a command could not do its work, and the status to exit with.
#[derive(Debug)]
struct Failure {
    status: u8,
    message: String,
}

type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    /// The command line is at fault.
    fn usage(message: impl Into<String>) -> Self {
        Self { status: 2, message: message.into() }
    }

    /// A program could not be started. The statuses are the shell's.
    fn cannot_run(program: impl AsRef<Path>, error: &std::io::Error) -> Self {
        let status = if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 };
        Self { status, message: format!("cannot run {}: {error}", program.as_ref().display()) }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { status: 1, message: error.to_string() }
    }
}

/// Writes to standard output. A reader that has gone away, as `head` does, is no error.
fn print(text: &str) -> Result<u8> {
    match std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(0),
    }
}

/// Runs the tool that also goes by `name` as a command of its own, if there is one.
fn tool(name: &str, arguments: &[OsString]) -> Option<Result<u8>> {
    Some(match name {
        "mpiexec" | "mpirun" | "run" => launch::main(arguments),
        "mpicc" => wrapper::main(Language::C, arguments),
        "mpicxx" | "mpic++" | "mpiCC" => wrapper::main(Language::Cxx, arguments),
        "mpifort" | "mpif90" | "mpif77" => wrapper::main(Language::Fortran, arguments),
        _ => return None,
    })
}

fn subcommand(arguments: &[OsString]) -> Result<u8> {
    let Some((name, arguments)) = arguments.split_first() else {
        return Err(Failure::usage(format!("no command given\n{USAGE}")));
    };
    match (&*name.to_string_lossy(), arguments) {
        ("help" | "-h" | "--help", _) => print(USAGE),
        ("info" | "check" | "status", [flag]) if flag == "-h" || flag == "--help" => print(USAGE),
        ("version" | "-V" | "--version", _) => print(&format!("{VERSION}\n")),
        ("info", []) => info::main(),
        ("info", [flag]) if flag == "--markdown" => info::manual(),
        ("check", [program]) => check::main(program),
        ("status", [pid]) => status::main(&pid.to_string_lossy()),
        (name @ ("info" | "check" | "status"), _) => {
            Err(Failure::usage(format!("wrong arguments for `{name}`\n{USAGE}")))
        }
        (name, _) => {
            tool(name, arguments).unwrap_or_else(|| Err(Failure::usage(format!("no command `{name}`\n{USAGE}"))))
        }
    }
}

fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let called = arguments.next().unwrap_or_default();
    // The stem, so that a packager's `mpicc.underway` is still `mpicc`.
    let name = Path::new(&called).file_stem().unwrap_or_default().to_string_lossy();
    let arguments: Vec<_> = arguments.collect();
    ExitCode::from(tool(&name, &arguments).unwrap_or_else(|| subcommand(&arguments)).unwrap_or_else(|failure| {
        eprintln!("{name}: {}", failure.message.trim_end());
        failure.status
    }))
}
