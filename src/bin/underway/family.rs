//! `mpichversion` and `ompi_info`, from which build systems and scripts learn an MPI's family and release.

use std::ffi::OsString;

use underway::VERSION;
use underway::abis::ORIGINALS_RELEASE;

use crate::failure::{Result, print};
use crate::tree::Tree;

fn has(arguments: &[OsString], names: &[&str]) -> bool {
    arguments.iter().any(|word| names.contains(&word.to_string_lossy().trim_start_matches('-')))
}

pub fn mpichversion(arguments: &[OsString]) -> Result<u8> {
    let version = format!("MPICH Version:      {ORIGINALS_RELEASE} (the ABI of that release, by {VERSION})\n");
    let device = format!("MPICH Device:       {VERSION}\n");
    match (has(arguments, &["version", "v"]), has(arguments, &["device", "d"])) {
        (true, false) => print(&version),
        (false, true) => print(&device),
        _ => print(&(version + &device)),
    }
}

pub fn ompi_info(arguments: &[OsString]) -> Result<u8> {
    if has(arguments, &["version", "V"]) {
        return print(&format!("Open MPI v{ORIGINALS_RELEASE}\n\nThe ABI of that release, by {VERSION}\n"));
    }
    let bin = Tree::locate()?.bin;
    let prefix = bin.parent().unwrap_or(&bin).to_string_lossy();
    let facts = [
        ("Package", "package", VERSION),
        ("Open MPI", "ompi:version:full", ORIGINALS_RELEASE),
        ("MPI API", "mpi-api:version:full", "5.0.0"),
        ("Prefix", "path:prefix", &prefix),
        ("Thread support", "option:threads", "posix (MPI_THREAD_MULTIPLE: yes)"),
        // The driver is loaded when a job needs it, so every build has this.
        ("mpi_built_with_cuda_support", "mca:mpi:base:param:mpi_built_with_cuda_support:value", "true"),
    ];
    let is_parsable = has(arguments, &["parsable", "parseable"]);
    let line =
        |(title, key, value)| if is_parsable { format!("{key}:{value}\n") } else { format!("{title:>28}: {value}\n") };
    print(&facts.map(line).concat())
}
