//! The compiler wrappers, and the queries that build systems put to them.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::tree::Tree;
use underway::VERSION;
use underway::abis::Abi;

use crate::failure::{Failure, Result, print};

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

pub fn main(language: Language, abi: Abi, arguments: &[OsString]) -> Result<u8> {
    let tree = Tree::locate()?;
    let mut link = vec![flag("-L", &tree.lib), "-Wl,-rpath".into(), flag("-Wl,", &tree.lib)];
    let libraries: &[_] = match (abi, language) {
        (Abi::Standard, _) => &["mpi_abi"],
        (_, Language::Fortran) => &["underwayfort", "mpi"],
        _ => &["mpi"],
    };
    link.extend(libraries.iter().map(|name| format!("-l{name}").into()));

    let (usual, keys) = language.compiler();
    let mut compiler = keys.iter().find_map(|key| std::env::var(format!("MPICH_{}", key.to_uppercase())).ok());
    let mut links = !arguments.iter().any(|argument| NO_LINK.iter().any(|flag| argument == flag));
    let (mut only_show, mut only_compile_flags) = (false, false);
    let mut passed = Vec::new();
    for argument in arguments {
        let text = argument.to_string_lossy();
        match text.strip_prefix("--").or(text.strip_prefix('-')).unwrap_or("") {
            "show" | "showme" | "link-info" | "link_info" => only_show = true,
            "compile-info" | "compile_info" => (only_show, links) = (true, false),
            "showme:compile" | "show-compile-info" => only_compile_flags = true,
            "showme:link" | "show-link-info" => return show(&link),
            "showme:incdirs" => return show(&[tree.include.into()]),
            "showme:libdirs" => return show(&[tree.lib.into()]),
            "showme:libs" => return print(&(libraries.join(" ") + "\n")),
            // Meson compares the first number with the version of MPI that a project asks for.
            "showme:version" => return print(&format!("MPI 5.0.0, by {VERSION}\n")),
            option => match option.split_once('=') {
                Some((key, value)) if keys.contains(&key) => compiler = Some(value.to_owned()),
                _ => passed.push(argument.clone()),
            },
        }
    }
    if passed == ["-v"] {
        print(&format!("Compiler wrapper for {VERSION}\n"))?;
    }
    // With no input, libraries would turn a question such as `-v` into a failed link.
    links &= only_show || passed.iter().any(|word| word == "-" || !word.as_encoded_bytes().starts_with(b"-"));

    let compiler = compiler.filter(|name| !name.trim().is_empty()).unwrap_or(usual.to_owned());
    let mut words: Vec<OsString> = compiler.split_whitespace().map(Into::into).collect();
    // Through `mpif.h`, one procedure takes buffers of any type, which gfortran 10 and later refuse by default.
    let is_gfortran = language == Language::Fortran && words[0].to_string_lossy().contains("gfortran");
    let mut compile = Vec::from_iter(is_gfortran.then(|| "-fallow-argument-mismatch".into()));
    compile.extend((abi == Abi::Standard).then(|| "-DMPI_ABI".into()));
    compile.push(flag("-I", &tree.include));
    if only_compile_flags {
        return show(&compile);
    }
    words.extend(compile.into_iter().chain(passed).chain(link.into_iter().filter(|_| links)));
    if only_show {
        return show(&words);
    }
    Err(Failure::cannot_run(&words[0], &Command::new(&words[0]).args(&words[1..]).exec()))
}
