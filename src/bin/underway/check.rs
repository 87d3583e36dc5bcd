//! `underway check PROGRAM`: whether a binary will run on Underway, from its file and those of its libraries alone.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use elf::abi::{DT_NEEDED, DT_RPATH, DT_RUNPATH};
use elf::endian::AnyEndian;
use elf::{ElfBytes, ParseError};

use crate::tree::Tree;
use crate::{Failure, Result, print};

/// The sonames of libraries with MPICH's ABI, and the starts of those of their language bindings.
const MPICH: [&str; 2] = ["libmpi.so.12", "libmpich.so.12"];
const BINDINGS: [&str; 5] = ["libmpifort.", "libmpichfort.", "libmpicxx.", "libmpichcxx.", "libunderwayfort."];

#[derive(Default)]
struct Binary {
    needed: Vec<String>,
    search: Vec<PathBuf>,
    imports: BTreeSet<String>,
    defines_mpi: bool,
}

fn inspect(path: &Path, bytes: &[u8]) -> std::result::Result<Binary, ParseError> {
    let (data, mut binary) = (ElfBytes::<AnyEndian>::minimal_parse(bytes)?.find_common_data()?, Binary::default());
    if let Some((symbols, names)) = data.symtab.zip(data.symtab_strs) {
        binary.defines_mpi = symbols
            .iter()
            .any(|it| !it.is_undefined() && names.get(it.st_name as usize).is_ok_and(|name| name == "PMPI_Init"));
    }
    let Some((symbols, names)) = data.dynsyms.zip(data.dynsyms_strs) else { return Ok(binary) };
    for symbol in symbols.iter().filter(|symbol| symbol.is_undefined()) {
        binary.imports.insert(names.get(symbol.st_name as usize)?.into());
    }
    let origin = path.parent().unwrap_or(path).to_string_lossy();
    for entry in data.dynamic.iter().flat_map(|table| table.iter()) {
        let text = || names.get(entry.d_val() as usize);
        match entry.d_tag {
            DT_NEEDED => binary.needed.push(text()?.into()),
            DT_RPATH | DT_RUNPATH => binary
                .search
                .extend(std::env::split_paths(&text()?.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin))),
            _ => {}
        }
    }
    Ok(binary)
}

fn variable_paths(name: &str) -> Vec<PathBuf> {
    std::env::var_os(name).map(|paths| std::env::split_paths(&paths).collect()).unwrap_or_default()
}

/// Where the loader looks when a binary does not say.
fn system_folders() -> Vec<PathBuf> {
    let files = std::fs::read_dir("/etc/ld.so.conf.d").into_iter().flatten().flatten();
    let listed: String =
        files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).map(|text| text + "\n").collect();
    let listed =
        listed.lines().filter(|line| line.starts_with('/')).chain(["/lib64", "/usr/lib64", "/lib", "/usr/lib"]);
    variable_paths("LD_LIBRARY_PATH").into_iter().chain(listed.map(PathBuf::from)).collect()
}

/// What a program and its libraries have in them, apart from MPI's own.
#[derive(Default)]
struct Findings {
    /// Each MPI library, and the file that needs it.
    mpis: Vec<(String, String)>,
    imports: BTreeSet<String>,
    missing: BTreeSet<String>,
}

fn survey(program: &Path, first: Binary) -> Findings {
    let (mut findings, mut seen, system) = (Findings::default(), BTreeSet::new(), system_folders());
    let mut queue = vec![(program.to_owned(), first)];
    while let Some((path, binary)) = queue.pop() {
        findings.imports.extend(binary.imports);
        for name in binary.needed.into_iter().filter(|name| seen.insert(name.clone())) {
            let is_mpi =
                ["libmpi.so", "libmpich.so", "libmpi_"].iter().chain(&BINDINGS).any(|start| name.starts_with(start));
            if is_mpi {
                findings.mpis.push((name, path.file_name().unwrap_or_default().to_string_lossy().into()));
                continue;
            }
            let open = |folder: &PathBuf| {
                let path = folder.join(&name).canonicalize().ok()?;
                inspect(&path, &std::fs::read(&path).ok()?).ok().map(|library| (path, library))
            };
            match binary.search.iter().chain(&system).find_map(open) {
                Some((path, mut library)) => {
                    library.search.extend(binary.search.iter().cloned());
                    queue.push((path, library));
                }
                None => drop(findings.missing.insert(name)),
            }
        }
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
    let on_path = variable_paths("PATH").into_iter().map(|folder| folder.join(program)).find(|path| path.is_file());
    let path = on_path.filter(|_| !Path::new(program).exists()).unwrap_or(program.into());
    let unreadable = |cause| Failure::usage(format!("cannot read {shown}: {cause}"));
    let (bytes, path) = (std::fs::read(&path).map_err(unreadable)?, path.canonicalize().map_err(unreadable)?);
    let verdict = |status, text: &str| print(&format!("{shown}: {text}\n")).map(|_| status);
    let Ok(binary) = inspect(&path, &bytes) else {
        return verdict(2, "not an ELF program. For a script, check the program or library that it loads.");
    };
    let is_static = binary.needed.is_empty();
    if is_static || binary.defines_mpi {
        return verdict(
            1,
            "will not work. It is statically linked, so no library can replace its MPI. Rebuild it with Underway's mpicc.",
        );
    }
    let Findings { mpis, imports, missing } = survey(&path, binary);
    let is_ours = |name: &str| MPICH.contains(&name) || BINDINGS.iter().any(|start| name.starts_with(start));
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
    if !missing.is_empty() {
        text += &format!("\nNot found, and so not checked: {}", Vec::from_iter(missing).join(", "));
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
