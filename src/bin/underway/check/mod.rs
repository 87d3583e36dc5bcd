//! `underway check PROGRAM`: whether a binary will run on Underway, without running any of its code.

mod binary;
mod loading;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use binary::Binary;
use loading::Loading;

use crate::failure::{Failure, Result, print};
use crate::tree::Tree;

/// The starts of the sonames of the language bindings that run on our library.
const BINDINGS: [&str; 6] =
    ["libmpifort.", "libmpichfort.", "libmpicxx.", "libmpichcxx.", "libmpi_ilp64.", "libunderwayfort."];

fn is_binding(name: &str) -> bool {
    BINDINGS.iter().any(|start| name.starts_with(start))
}

fn is_mpi(name: &str) -> bool {
    is_binding(name) || ["libmpi.so", "libmpich.so", "libmpi_"].iter().any(|start| name.starts_with(start))
}

/// What a program and its libraries have in them, apart from MPI's own.
#[derive(Default)]
struct Findings {
    /// Each MPI library, and the file that needs it.
    mpis: Vec<(String, String)>,
    imports: BTreeSet<String>,
}

fn survey(program: &Path, libraries: &[PathBuf], tree: &Tree) -> Findings {
    let file_name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let others = libraries.iter().filter(|path| !is_mpi(&file_name(path)) && !path.starts_with(tree.stand_ins()));
    let mut findings = Findings::default();
    for path in std::iter::once(program).chain(others.map(PathBuf::as_path)) {
        let Some(binary) = std::fs::read(path).ok().and_then(|bytes| Binary::parse(&bytes).ok()) else { continue };
        findings.imports.extend(binary.imports);
        findings.mpis.extend(binary.needed.into_iter().filter(|name| is_mpi(name)).map(|name| (name, file_name(path))));
    }
    findings
}

/// The C function behind an import, in lower case, if it is one of MPI's.
fn function_of(import: &str) -> Option<String> {
    let name = import.to_lowercase();
    let name = name.strip_prefix('p').unwrap_or(&name).trim_end_matches('_');
    let name = name.trim_end_matches("_large").trim_end_matches("ts").strip_suffix("_f08").unwrap_or(name);
    (name.starts_with("mpi_") || name.starts_with("mpix_")).then(|| name.into())
}

pub fn main(program: &OsStr) -> Result<u8> {
    let (shown, tree) = (program.to_string_lossy(), Tree::locate()?);
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file());
    let path = on_path.filter(|_| !Path::new(program).exists()).unwrap_or(program.into());
    let unreadable = |cause| Failure::usage(format!("cannot read {shown}: {cause}"));
    let (bytes, path) = (std::fs::read(&path).map_err(unreadable)?, path.canonicalize().map_err(unreadable)?);
    let verdict = |status, text: &str| print(&format!("{shown}: {text}\n")).map(|_| status);
    let Ok(binary) = Binary::parse(&bytes) else {
        return verdict(2, "not an ELF program. For a script, check the program or library that it loads.");
    };
    let is_static = binary.needed.is_empty();
    if is_static || binary.defines_mpi {
        return verdict(
            1,
            "will not work. It is statically linked, so no library can replace its MPI. Rebuild it with Underway's mpicc.",
        );
    }
    let loading = Loading::trace(&path, binary.interpreter.as_deref(), &tree)?;
    let Findings { mpis, imports } = survey(&path, &loading.libraries, &tree);
    let is_ours = |name: &str| name.ends_with(".so.12") || is_binding(name);
    let foreign = mpis.iter().find(|(name, _)| !is_ours(name));
    if foreign.is_some() || imports.iter().any(|name| name.starts_with("ompi_")) {
        let needs = foreign.map(|(name, by)| format!(" ({by} needs {name})")).unwrap_or_default();
        let family = if needs.contains("libmpi_abi") {
            "the standard ABI"
        } else if needs.contains("libmpich") {
            "an older MPICH"
        } else {
            "Open MPI"
        };
        return verdict(
            1,
            &format!(
                "will not work. It was built for {family}{needs}, whose ABI is not MPICH's. Rebuild it with Underway's mpicc."
            ),
        );
    }
    if !loading.faults.is_empty() {
        return verdict(1, &format!("will not load.\n{}", loading.faults.join("\n")));
    }
    let used: BTreeSet<_> = imports.iter().filter_map(|import| function_of(import)).collect();
    let lacking = mpi::abi::SYMBOLS.lines().filter_map(|line| line.strip_suffix(" false"));
    let lacking: Vec<_> = lacking.filter(|name| used.contains(&name.to_lowercase())).collect();
    let mut text = match mpis.first() {
        Some((name, by)) => {
            format!("built for the MPICH ABI ({by} needs {name}), and imports {} MPI functions.", used.len())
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
    text += &match lacking.is_empty() {
        true => "\nAll of them are supported.".into(),
        false => format!("\nUnsupported, so it works only if it does not call them: {}", lacking.join(", ")),
    };
    verdict(
        0,
        &format!("{text}\nRun it with: {} -n 2 {shown}", tree.lib.with_file_name("bin").join("mpiexec").display()),
    )
}
