//! `underway check PROGRAM`: whether a binary will run on Underway, without running any of its code.

mod loading;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use loading::Loading;
use underway::abis::{Abi, Want};

use crate::binary::{Binary, defines_mpi};
use crate::failure::{Failure, Result, print};
use crate::tree::{Tree, find};

/// The name and contents of a program and its libraries, apart from MPI's own.
fn survey(program: &Path, libraries: &[PathBuf], tree: &Tree) -> Vec<(String, Binary)> {
    let others = libraries.iter().filter(|path| !path.starts_with(tree.private())).map(PathBuf::as_path);
    let named = |path: &Path| Some((path.file_name()?.to_string_lossy().into_owned(), Binary::open(path).ok()?));
    let files = std::iter::once(program).chain(others).filter_map(named);
    files.filter(|(name, _)| Abi::of_library(name).is_none()).collect()
}

/// Whether it is the library of a release of Open MPI or MPICH that has none of our ABIs.
fn is_outdated(name: &str) -> bool {
    Abi::of_library(name).is_none()
        && ["libmpi.so", "libmpich.so", "libmpi_abi.so"].iter().any(|start| name.starts_with(start))
}

/// The C function behind an import, in lower case, if it is one of MPI's.
fn function_of(import: &str) -> Option<String> {
    let name = import.to_lowercase();
    let name = name.strip_prefix('p').unwrap_or(&name).trim_end_matches('_');
    let name = name.trim_end_matches("_large").trim_end_matches("ts").strip_suffix("_f08").unwrap_or(name);
    let is_standard = name.starts_with("mpi_") && !name.starts_with("mpi_fortran_");
    let is_extension = name.starts_with("mpix_") || import.starts_with("OMPI_") && !import.starts_with("OMPI_C_");
    (is_standard || is_extension).then(|| name.into())
}

pub fn main(program: &OsStr) -> Result<u8> {
    let (shown, tree) = (program.to_string_lossy(), Tree::locate()?);
    let path = if Path::new(program).exists() { program.into() } else { find(program) };
    let unreadable = |cause| Failure::usage(format!("cannot read {shown}: {cause}"));
    let (file, path) = (File::open(&path).map_err(unreadable)?, path.canonicalize().map_err(unreadable)?);
    let verdict = |status, text: &str| print(&format!("{shown}: {text}\n")).map(|_| status);
    let Ok(binary) = Binary::open(&path) else {
        return verdict(2, "not an ELF program. For a script, check the program or library that it loads.");
    };
    let is_static = binary.needed.is_empty();
    if is_static || defines_mpi(file).unwrap_or(false) {
        return verdict(
            1,
            "will not work. It is statically linked, so no library can replace its MPI. Rebuild it with Underway's mpicc.",
        );
    }
    let trace = |abi| Loading::trace(&path, binary.interpreter.as_deref(), abi, &tree);
    let files = survey(&path, &trace(None)?.libraries, &tree);
    let wants = Want::all(files.iter().map(|(name, binary)| (&**name, &*binary.needed)));
    let outdated =
        files.iter().find_map(|(by, binary)| Some((by, binary.needed.iter().find(|name| is_outdated(name))?)));
    if let Some((by, name)) = outdated {
        return verdict(
            1,
            &format!("will not work. {by} needs {name}, whose ABI we lack. Rebuild it with Underway's mpicc."),
        );
    }
    if let Some(other) = wants.iter().find(|want| want.abi != wants[0].abi) {
        return verdict(1, &format!("will not work, as {}.", wants[0].conflict(other)));
    }
    let loading = trace(Some(wants.first().map_or(Abi::Mpich, |want| want.abi)))?;
    if !loading.faults.is_empty() {
        return verdict(1, &format!("will not load.\n{}", loading.faults.join("\n")));
    }
    let used: BTreeSet<_> =
        files.iter().flat_map(|file| &file.1.imports).filter_map(|import| function_of(import)).collect();
    let lacking = std::fs::read_to_string(tree.private().join("unsupported.txt"))?;
    let lacking: Vec<_> = lacking.lines().filter(|name| used.contains(&name.to_lowercase())).collect();
    let mut text = match wants.first() {
        Some(Want { abi, library, by }) => {
            format!("built for {abi} ({by} needs {library}), and imports {} MPI functions.", used.len())
        }
        None if used.is_empty() => {
            return verdict(1, "links no MPI library. If it loads one while it runs, check that module instead.");
        }
        None => format!("names no MPI library, and imports {} MPI functions.", used.len()),
    };
    if !loading.late_faults.is_empty() {
        text += &format!("\nIt will stop if it calls one of these:\n{}", loading.late_faults.join("\n"));
        return verdict(1, &text);
    }
    if lacking.is_empty() {
        text += "\nAll of them are supported.";
    } else {
        text += &format!("\nUnsupported, so it works only if it does not call them: {}", lacking.join(", "));
    }
    verdict(0, &format!("{text}\nRun it with: {} -n 2 {shown}", tree.bin.join("mpiexec").display()))
}
