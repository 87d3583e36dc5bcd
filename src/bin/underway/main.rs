//! The `underway` command. It acts by the name it was called under (`mpiexec`, `mpicc`, ...), or by its subcommand.

mod binary;
mod check;
mod exec;
mod failure;
mod family;
mod info;
mod launch;
mod manual;
mod network_check;
mod status;
mod symbols;
#[cfg(test)]
#[path = "../../testing.rs"]
mod testing;
mod tree;
mod wrapper;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use failure::{Failure, Result, print, warn};
use underway::VERSION;
use underway::abis::Abi;
use wrapper::Language;

/// Runs the tool that also goes by `name` as a command of its own, if there is one.
fn tool(name: &str, arguments: &[OsString]) -> Option<Result<u8>> {
    Some(match name {
        "mpiexec" | "mpirun" | "run" => launch::main(arguments),
        "mpicc" => wrapper::main(Language::C, Abi::Mpich, arguments),
        "mpicxx" | "mpic++" | "mpiCC" => wrapper::main(Language::Cxx, Abi::Mpich, arguments),
        "mpifort" | "mpif90" | "mpif77" => wrapper::main(Language::Fortran, Abi::Mpich, arguments),
        "mpicc_abi" => wrapper::main(Language::C, Abi::Standard, arguments),
        "mpicxx_abi" => wrapper::main(Language::Cxx, Abi::Standard, arguments),
        "mpichversion" => family::mpichversion(arguments),
        "ompi_info" => family::ompi_info(arguments),
        _ => return None,
    })
}

fn subcommand(arguments: &[OsString]) -> Result<u8> {
    let usage = manual::usage();
    let Some((name, arguments)) = arguments.split_first() else {
        return Err(Failure::usage(format!("no command given\n{usage}")));
    };
    match (&*name.to_string_lossy(), arguments) {
        ("help" | "-h" | "--help", _) => print(&usage),
        ("info" | "check" | "check-network" | "status" | "exec", [flag]) if flag == "-h" || flag == "--help" => {
            print(&usage)
        }
        ("version" | "-V" | "--version", _) => print(&format!("{VERSION}\n")),
        ("spawn", _) => launch::spawn(arguments),
        ("agent", _) => launch::agent(arguments),
        ("symbolize", texts) => symbols::main(texts),
        ("report", [text]) => symbols::report(text),
        ("manual", [page]) => manual::main(&page.to_string_lossy()),
        ("info", []) => info::main(),
        ("info", [flag]) if flag == "--markdown" => info::manual(),
        ("check", [program]) => check::main(program),
        ("check-network", options) => network_check::main(options),
        ("status", [pid]) => status::main(&pid.to_string_lossy()),
        ("exec", [dashes, program, rest @ ..]) if dashes == "--" => exec::main(program, rest),
        ("exec", [program, rest @ ..]) => exec::main(program, rest),
        (name @ ("info" | "manual" | "check" | "status" | "exec"), _) => {
            Err(Failure::usage(format!("wrong arguments for `{name}`\n{usage}")))
        }
        (name, _) => {
            tool(name, arguments).unwrap_or_else(|| Err(Failure::usage(format!("no command `{name}`\n{usage}"))))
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
        warn(&format!("{name}: {}", failure.message));
        failure.status
    }))
}
