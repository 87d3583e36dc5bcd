//! The installed tree, found from this executable's place in it, so that the tree can be moved.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::{Failure, Result};

const SONAME: &str = "libmpi.so.12";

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

    /// The variables that make a program built for MPICH load our library, given their `current` values.
    ///
    /// The user's preloads stay first, so that a profiling library sees each call before we do.
    pub fn loader_variables(&self, current: impl Fn(&str) -> Option<OsString>) -> [(&'static str, OsString); 3] {
        // The loader splits `LD_PRELOAD` at blanks, but looks a bare name up in `LD_LIBRARY_PATH`.
        let library = if self.lib.to_string_lossy().contains(' ') { SONAME.into() } else { self.library() };
        let join = |parts: [Option<OsString>; 2]| {
            parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(OsStr::new(":"))
        };
        [
            ("LD_PRELOAD", join([current("LD_PRELOAD"), Some(library.into())])),
            ("LD_LIBRARY_PATH", join([Some(self.lib.clone().into()), current("LD_LIBRARY_PATH")])),
            // AddressSanitizer otherwise refuses to start behind any preloaded library.
            ("ASAN_OPTIONS", join([Some("verify_asan_link_order=0".into()), current("ASAN_OPTIONS")])),
        ]
    }
}
