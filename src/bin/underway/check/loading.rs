//! What the loader makes of a program under the launcher's variables. `ldd` asks it, and runs none of the program.

use std::path::{Path, PathBuf};
use std::process::Command;

use underway::abis::{Abi, LIBRARIES};

use crate::failure::{Failure, Result};
use crate::tree::Tree;

#[derive(Default)]
pub struct Loading {
    pub libraries: Vec<PathBuf>,
    /// The loader's message for each missing library, version and symbol that stops the program at its start.
    pub faults: Vec<String>,
    /// The loader's message for each missing function that is bound lazily, at its first call.
    pub late_faults: Vec<String>,
}

impl Loading {
    pub fn trace(program: &Path, interpreter: Option<&str>, abi: Option<Abi>, tree: &Tree) -> Result<Self> {
        // `ldd` runs no constructor, so the program is not re-executed. Preloading stand-ins for all of an ABI's
        // libraries has the same effect.
        let mut variables = tree.loader_variables(std::iter::empty(), |name| std::env::var_os(name));
        for (name, _) in LIBRARIES.iter().filter(|library| Some(library.1) == abi) {
            variables[0].1.push(format!(":as-{name}"));
        }
        variables[1].1 = [tree.private().into(), variables[1].1.clone()].join(":".as_ref());
        let ask = |relocations| {
            let mut ldd = Command::new("ldd");
            ldd.arg(relocations).arg(program).envs(variables.clone());
            let output = ldd.env("LC_ALL", "C").output().map_err(|cause| Failure::cannot_run("ldd", &cause))?;
            let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            Ok::<_, Failure>(Self::read(&text, output.status.success(), interpreter.is_some()))
        };
        let mut loading = ask("--data-relocs")?;
        loading.late_faults = ask("--function-relocs")?.faults;
        let absent = interpreter.filter(|path| !Path::new(path).exists());
        loading.faults.extend(absent.map(|path| format!("  {path} => not found")));
        Ok(loading)
    }

    fn read(text: &str, succeeded: bool, is_program: bool) -> Self {
        let mut loading = Self::default();
        for line in text.lines().map(str::trim) {
            if let Some((library, _address)) = line.rsplit_once(" (0x") {
                loading.libraries.push(library.split_once(" => ").map_or(library, |(_, path)| path).into());
                continue;
            }
            let is_fault = match line.strip_prefix("undefined symbol: ") {
                // A module finds its other symbols in the program that loads it.
                Some(symbol) => is_program || symbol.to_lowercase().trim_start_matches('p').starts_with("mpi"),
                None => !succeeded || line.contains(" not found") && !line.contains("weak version"),
            };
            let fault = format!("  {}", line.replace('\t', " "));
            if is_fault && !loading.faults.contains(&fault) {
                loading.faults.push(fault);
            }
        }
        if !succeeded && loading.faults.is_empty() {
            loading.faults.push("  the loader cannot read it, or one of its libraries".into());
        }
        loading
    }
}
