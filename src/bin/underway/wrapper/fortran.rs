//! What differs between Fortran compilers: their flags, and their modules.

use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::failure::{Failure, Result};

/// The modules' source files, each before those that depend on it.
const MODULES: [&str; 3] = ["mpi_f08", "mpi", "mpi_ext"];

/// The archive of the modules' own procedures and constants, which lies beside them.
pub const MODULE_LIBRARY: &str = "underwaymodules";

pub enum Compiler {
    /// gfortran, which reads the installed modules.
    Gnu,
    /// LLVM's flang, with its answer to `--version`.
    Flang(String),
    /// Any other compiler. We cannot read its array descriptors, so it gets only `mpif.h`.
    Other,
}

impl Compiler {
    /// `command` is the compiler and its own arguments.
    pub fn identify(command: &[String]) -> Self {
        if command[0].contains("gfortran") {
            return Self::Gnu;
        }
        let Ok(answer) = Command::new(&command[0]).args(&command[1..]).arg("--version").output() else {
            return Self::Other;
        };
        let version = String::from_utf8_lossy(&answer.stdout);
        if version.contains("GNU Fortran") {
            Self::Gnu
        } else if version.contains("flang version") || version.contains("flang-new version") {
            Self::Flang(version.into_owned())
        } else {
            Self::Other
        }
    }
}

/// Why MPI calls may fail to compile under this flag, if it changes a kind that they depend on.
pub fn kind_advice(flag: &str) -> Option<String> {
    if ["-fdefault-integer-8", "-finteger-4-integer-8", "-i8"].contains(&flag) {
        return Some(format!(
            "{flag} gives INTEGER and LOGICAL 8 bytes, but MPI's arguments have 4. Leave the flag out, or declare those \
             arguments with KIND=MPI_INTEGER_KIND. For mpif.h, which cannot check them, then add --explicit-kinds."
        ));
    }
    if flag.starts_with("-freal-8-real-") {
        return Some(format!(
            "{flag} changes REAL(8), so mpif.h cannot declare MPI_WTIME. Leave the flag out, or use the mpi module."
        ));
    }
    None
}

fn cache() -> Result<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    Ok(folder.ok_or_else(|| Failure::new("neither XDG_CACHE_HOME nor HOME is set"))?.join("underway"))
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_owned();
    let output = command.stdin(Stdio::null()).output().map_err(|error| Failure::cannot_run(&program, &error))?;
    if output.status.success() {
        return Ok(());
    }
    Err(Failure::new(format!("{} failed:\n{}", program.display(), String::from_utf8_lossy(&output.stderr))))
}

/// The compiler runs in `folder`, since it writes modules to its working folder and looks for them there first.
fn compile_modules(command: &[&str], sources: &[PathBuf], folder: &Path) -> Result<()> {
    let program = if command[0].contains('/') { std::path::absolute(command[0])? } else { command[0].into() };
    let mut objects = Vec::new();
    for (name, source) in MODULES.iter().zip(sources) {
        let object = folder.join(format!("{name}.o"));
        let mut compile = Command::new(&program);
        compile.args(&command[1..]).args(["-O1", "-fPIC", "-c"]).arg(source).arg("-o").arg(&object);
        run(compile.current_dir(folder))?;
        objects.push(object);
    }
    run(Command::new("ar").arg("rcs").arg(folder.join(format!("lib{MODULE_LIBRARY}.a"))).args(objects))
}

/// The folder of the modules for this compiler. They are built from the source in `include` when first needed.
pub fn modules(command: &[String], version: &str, include: &Path) -> Result<PathBuf> {
    // The modules describe the library, whose kinds no flag changes.
    let changes_kinds = |word: &str| word.starts_with("-fdefault-") || kind_advice(word).is_some();
    let mut command: Vec<_> = command.iter().map(String::as_str).filter(|word| !changes_kinds(word)).collect();
    // `MPI_Sizeof` has an argument of assumed rank, which this release compiles only on request.
    if version.contains(" version 19.") {
        command.extend(["-mmlir", "-allow-assumed-rank"]);
    }
    let sources = MODULES.map(|name| include.join(format!("underway/{name}.f90")));
    let mut key = DefaultHasher::new();
    (&command, version).hash(&mut key);
    for source in &sources {
        std::fs::read(source)?.hash(&mut key);
    }
    let folder = cache()?.join(format!("flang-{:016x}", key.finish()));
    if folder.exists() {
        return Ok(folder);
    }
    // A parallel build may run several of us, on several hosts. Each builds apart, and the first to finish wins.
    let unique = RandomState::new().hash_one(std::process::id());
    let draft = folder.with_extension(format!("{unique:016x}"));
    std::fs::create_dir_all(&draft).map_err(|error| Failure::new(format!("{}: {error}", draft.display())))?;
    let built = compile_modules(&command, &sources, &draft).and_then(|()| Ok(std::fs::rename(&draft, &folder)?));
    let _ = std::fs::remove_dir_all(&draft);
    if folder.exists() { Ok(folder) } else { built.map(|()| folder) }
}
