//! The installed tree, found from this executable's place in it, so that the tree can be moved.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use underway::abis::LIBRARIES;

use crate::binary::Binary;
use crate::failure::{Failure, Result};

/// What is preloaded: see `src/preload/choose.c`.
const CHOOSER: &str = "libunderway-choose.so";

pub struct Tree {
    pub bin: PathBuf,
    pub include: PathBuf,
    pub lib: PathBuf,
}

/// The libraries whose stand-ins a program needs from its start. Without them it would have to start again, and so leave a
/// tool such as Valgrind behind.
fn stand_ins(program: &Path) -> Option<Vec<&'static str>> {
    let binary = program.is_file().then(|| Binary::open(program).ok())??;
    // A module among the arguments says nothing of the program that opens it.
    binary.interpreter.as_ref()?;
    let named: Vec<_> =
        LIBRARIES.iter().map(|known| known.0).filter(|&name| binary.needed.iter().any(|it| it == name)).collect();
    if !named.is_empty() {
        return Some(if binary.has_rpath { named } else { Vec::new() });
    }
    let starts_mpi = ["MPI_Init", "MPI_Init_thread", "MPI_Session_init"].iter().any(|&it| binary.imports.contains(it));
    starts_mpi.then(|| vec![LIBRARIES[0].0])
}

impl Tree {
    pub fn locate() -> Result<Self> {
        let executable = std::env::current_exe()?;
        let root = executable.ancestors().nth(2).unwrap_or(&executable);
        let tree = Self { bin: root.join("bin"), include: root.join("include"), lib: root.join("lib") };
        let chooser = tree.private().join(CHOOSER);
        if !chooser.exists() {
            return Err(Failure::new(format!(
                "{} is missing: keep bin, include and lib side by side",
                chooser.display()
            )));
        }
        Ok(tree)
    }

    /// The folder of what only our commands use.
    pub fn private(&self) -> PathBuf {
        self.lib.join("underway")
    }

    /// The variables that make any MPI's program load our libraries, given their `current` values. The first of `words`
    /// that is an MPI program counts as the one that will run.
    ///
    /// The user's preloads stay first, so that a profiling library sees each call before we do.
    pub fn loader_variables(
        &self,
        mut words: impl Iterator<Item = PathBuf>,
        current: impl Fn(&str) -> Option<OsString>,
    ) -> [(&'static str, OsString); 4] {
        // The loader splits `LD_PRELOAD` at blanks, but looks a bare name up in `LD_LIBRARY_PATH`.
        let (folder, has_blank) = (self.private(), self.lib.to_string_lossy().contains(' '));
        let stand_ins = words.find_map(|word| stand_ins(&word)).into_iter().flatten().map(|name| format!("as-{name}"));
        let ours = std::iter::once(CHOOSER.to_owned()).chain(stand_ins);
        let ours = ours.map(|name| Some(if has_blank { name.into() } else { folder.join(name).into() }));
        // A job around this one has left the stand-ins for its own program.
        let is_users =
            |path: &PathBuf| path.parent() != Some(&folder) && !path.to_string_lossy().starts_with("as-libmpi");
        let earlier = current("LD_PRELOAD").unwrap_or_default();
        let earlier = std::env::split_paths(&earlier).filter(is_users).map(|path| Some(path.into_os_string()));
        let preloads: Vec<_> = earlier.chain(ours).collect();
        let join = |parts: &[Option<OsString>]| {
            parts.iter().flatten().filter(|part| !part.is_empty()).cloned().collect::<Vec<_>>().join(OsStr::new(":"))
        };
        let suppressions = format!("suppressions=\"{}\"", folder.join("tsan.supp").display());
        let searched = [Some(self.lib.clone().into()), has_blank.then(|| folder.into()), current("LD_LIBRARY_PATH")];
        [
            ("LD_PRELOAD", join(&preloads)),
            ("LD_LIBRARY_PATH", join(&searched)),
            // AddressSanitizer otherwise refuses to start behind any preloaded library.
            ("ASAN_OPTIONS", join(&[Some("verify_asan_link_order=0".into()), current("ASAN_OPTIONS")])),
            // ThreadSanitizer sees the progress thread's calls to the C library, but not the atomics that order them.
            ("TSAN_OPTIONS", join(&[Some(suppressions.into()), current("TSAN_OPTIONS")])),
        ]
    }
}

/// As Hydra does, this looks for a bare name on `PATH`, and then in the working folder.
pub fn find(program: &OsStr) -> PathBuf {
    let folders = std::env::var_os("PATH").filter(|_| !program.as_encoded_bytes().contains(&b'/')).unwrap_or_default();
    let on_path = std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file());
    on_path.unwrap_or(Path::new(".").join(program))
}
