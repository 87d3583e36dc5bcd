//! The installed tree, found from this executable's place in it, so that the tree can be moved.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::failure::{Failure, Result};

const SONAME: &str = "libmpi.so.12";
/// What is preloaded: see `src/preload/stand_in.c`.
const STAND_INS: [&str; 2] = ["as-libmpi.so", "as-libmpich.so"];

pub struct Tree {
    pub include: PathBuf,
    pub lib: PathBuf,
}

impl Tree {
    pub fn locate() -> Result<Self> {
        let executable = std::env::current_exe()?;
        let root = executable.ancestors().nth(2).unwrap_or(&executable);
        let tree = Self { include: root.join("include"), lib: root.join("lib") };
        if !tree.library().exists() {
            let message = format!("{} is missing: keep bin, include and lib side by side", tree.library().display());
            return Err(Failure { status: 1, message });
        }
        Ok(tree)
    }

    pub fn library(&self) -> PathBuf {
        self.lib.join(SONAME)
    }

    /// The folder of what the launcher preloads.
    pub fn stand_ins(&self) -> PathBuf {
        self.lib.join("underway")
    }

    /// The variables that make a program built for MPICH load our library, given their `current` values.
    ///
    /// The user's preloads stay first, so that a profiling library sees each call before we do.
    pub fn loader_variables(&self, current: impl Fn(&str) -> Option<OsString>) -> [(&'static str, OsString); 4] {
        // The loader splits `LD_PRELOAD` at blanks, but looks a bare name up in `LD_LIBRARY_PATH`.
        let (folder, has_blank) = (self.stand_ins(), self.lib.to_string_lossy().contains(' '));
        let [first, second] =
            STAND_INS.map(|name| Some(if has_blank { name.into() } else { folder.join(name).into() }));
        let join = |parts: &[Option<OsString>]| {
            parts.iter().flatten().filter(|part| !part.is_empty()).cloned().collect::<Vec<_>>().join(OsStr::new(":"))
        };
        let suppressions = format!("suppressions=\"{}\"", folder.join("tsan.supp").display());
        let searched = [Some(self.lib.clone().into()), has_blank.then(|| folder.into()), current("LD_LIBRARY_PATH")];
        [
            ("LD_PRELOAD", join(&[current("LD_PRELOAD"), first, second])),
            ("LD_LIBRARY_PATH", join(&searched)),
            // AddressSanitizer otherwise refuses to start behind any preloaded library.
            ("ASAN_OPTIONS", join(&[Some("verify_asan_link_order=0".into()), current("ASAN_OPTIONS")])),
            // ThreadSanitizer sees the helper thread's calls to the C library, but not the atomics that order them.
            ("TSAN_OPTIONS", join(&[Some(suppressions.into()), current("TSAN_OPTIONS")])),
        ]
    }
}
