//! The compiler wrappers, and the queries that build systems put to them.

mod fortran;

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use underway::VERSION;
use underway::abis::Abi;

use crate::failure::{Failure, Result, print, warn};
use crate::tree::Tree;
use fortran::Compiler;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Cxx,
    Fortran,
}

impl Language {
    /// The usual compiler, and the keys that name another: `cc` stands for `-cc=...` and `MPICH_CC`.
    fn compiler(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::C => ("cc", &["cc"]),
            Self::Cxx => ("c++", &["cxx"]),
            Self::Fortran => ("gfortran", &["fc", "f90", "f77"]),
        }
    }
}

/// Flags with which a compiler stops before linking.
const NO_LINK: [&str; 6] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];

fn flag(prefix: &str, path: &Path) -> OsString {
    [prefix.as_ref(), path.as_os_str()].join(OsStr::new(""))
}

/// One line that a shell splits back into `words`. A quote opens after `-I`, `-L` or `-Wl,`, where CMake expects it.
fn show(words: &[OsString]) -> Result<u8> {
    let quote = |word: &OsString| {
        let word = word.to_string_lossy();
        if word.chars().all(|c| c.is_alphanumeric() || "-_+=/.,:@%".contains(c)) {
            return word.into_owned();
        }
        let prefix = ["-I", "-L", "-Wl,"].into_iter().find(|prefix| word.starts_with(prefix)).unwrap_or("");
        let escaped = ['\\', '"', '$', '`']
            .iter()
            .fold(word[prefix.len()..].to_owned(), |text, special| text.replace(*special, &format!("\\{special}")));
        format!("{prefix}\"{escaped}\"")
    };
    print(&(words.iter().map(quote).collect::<Vec<_>>().join(" ") + "\n"))
}

/// What a build needs to use MPI.
struct Needs {
    flags: Vec<OsString>,
    include_folders: Vec<PathBuf>,
    library_folders: Vec<PathBuf>,
    libraries: Vec<&'static str>,
}

impl Needs {
    fn of_c(tree: &Tree, abi: Abi) -> Self {
        let is_standard = abi == Abi::Standard;
        Self {
            flags: if is_standard { vec!["-DMPI_ABI".into()] } else { Vec::new() },
            include_folders: vec![tree.include.clone()],
            library_folders: vec![tree.lib.clone()],
            libraries: vec![if is_standard { "mpi_abi" } else { "mpi" }],
        }
    }

    fn of_fortran(tree: &Tree, compiler: &[String], has_explicit_kinds: bool) -> Self {
        let mut needs = Self { libraries: vec!["underwayfort", "mpi"], ..Self::of_c(tree, Abi::Mpich) };
        match Compiler::identify(compiler) {
            // Through `mpif.h`, one procedure takes buffers of any type, which gfortran 10 and later refuse by default.
            Compiler::Gnu => needs.flags.push("-fallow-argument-mismatch".into()),
            Compiler::Flang(version) => match fortran::modules(compiler, &version, &tree.include) {
                Ok(folder) => {
                    needs.include_folders.insert(0, folder.clone());
                    needs.library_folders.push(folder);
                    needs.libraries.insert(0, fortran::MODULE_LIBRARY);
                }
                Err(failure) => {
                    warn(&format!("mpifort: only mpif.h works, as the modules were not built: {}", failure.message))
                }
            },
            Compiler::Other => {}
        }
        if has_explicit_kinds {
            needs.include_folders.insert(0, tree.include.join("underway/explicit-kinds"));
        }
        needs
    }

    fn compile(&self) -> Vec<OsString> {
        self.flags.iter().cloned().chain(self.include_folders.iter().map(|folder| flag("-I", folder))).collect()
    }

    fn link(&self, tree: &Tree) -> Vec<OsString> {
        let mut words: Vec<_> = self.library_folders.iter().map(|folder| flag("-L", folder)).collect();
        words.extend(["-Wl,-rpath".into(), flag("-Wl,", &tree.lib)]);
        words.extend(self.libraries.iter().map(|name| format!("-l{name}").into()));
        words
    }
}

/// Runs the compiler, and if that fails, adds `advice` to its messages.
fn compile(words: &[OsString], advice: Option<String>) -> Result<u8> {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    let Some(advice) = advice else { return Err(Failure::cannot_run(&words[0], &command.exec())) };
    let status = command.status().map_err(|error| Failure::cannot_run(&words[0], &error))?;
    if status.success() {
        return Ok(0);
    }
    Err(Failure { status: status.code().unwrap_or(1) as u8, message: format!("note: {advice}") })
}

pub fn main(language: Language, abi: Abi, arguments: &[OsString]) -> Result<u8> {
    let tree = Tree::locate()?;
    let (usual, keys) = language.compiler();
    let mut compiler = keys.iter().find_map(|key| std::env::var(format!("MPICH_{}", key.to_uppercase())).ok());
    let mut links = !arguments.iter().any(|argument| NO_LINK.iter().any(|flag| argument == flag));
    let (mut only_show, mut has_explicit_kinds) = (false, false);
    let mut query = String::new();
    let mut passed = Vec::new();
    for argument in arguments {
        let text = argument.to_string_lossy();
        match text.strip_prefix("--").or(text.strip_prefix('-')).unwrap_or("") {
            "show" | "showme" | "link-info" | "link_info" => only_show = true,
            "compile-info" | "compile_info" => (only_show, links) = (true, false),
            "explicit-kinds" if language == Language::Fortran => has_explicit_kinds = true,
            option @ ("showme:compile" | "show-compile-info" | "showme:link" | "show-link-info" | "showme:incdirs"
            | "showme:libdirs" | "showme:libs") => query = option.into(),
            // Meson compares the first number with the version of MPI that a project asks for.
            "showme:version" => return print(&format!("MPI 5.0.0, by {VERSION}\n")),
            option => match option.split_once('=') {
                Some((key, value)) if keys.contains(&key) => compiler = Some(value.to_owned()),
                _ => passed.push(argument.clone()),
            },
        }
    }
    let compiler = compiler.filter(|name| !name.trim().is_empty()).unwrap_or(usual.to_owned());
    let compiler: Vec<String> = compiler.split_whitespace().map(Into::into).collect();
    let needs = match language {
        Language::Fortran => Needs::of_fortran(&tree, &compiler, has_explicit_kinds),
        Language::C | Language::Cxx => Needs::of_c(&tree, abi),
    };
    let folders = |paths: &[PathBuf]| show(&paths.iter().map(Into::into).collect::<Vec<_>>());
    match &*query {
        "showme:compile" | "show-compile-info" => return show(&needs.compile()),
        "showme:link" | "show-link-info" => return show(&needs.link(&tree)),
        "showme:incdirs" => return folders(&needs.include_folders),
        "showme:libdirs" => return folders(&needs.library_folders),
        "showme:libs" => return print(&(needs.libraries.join(" ") + "\n")),
        _ => {}
    }
    if passed == ["-v"] {
        print(&format!("Compiler wrapper for {VERSION}\n"))?;
    }
    // With no input, libraries would turn a question such as `-v` into a failed link.
    links &= only_show || passed.iter().any(|word| word == "-" || !word.as_encoded_bytes().starts_with(b"-"));

    let mut words: Vec<OsString> = compiler.iter().map(Into::into).chain(needs.compile()).chain(passed).collect();
    if links {
        words.extend(needs.link(&tree));
    }
    if only_show {
        return show(&words);
    }
    let advice = words.iter().find_map(|word| fortran::kind_advice(word.to_str()?));
    compile(&words, advice.filter(|_| language == Language::Fortran))
}
