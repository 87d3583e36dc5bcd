//! Reading sources and writing results. A failure stops the build.

use std::path::Path;

/// Leaves an unchanged file alone, so that nothing is rebuilt for it.
pub fn write(path: impl AsRef<Path>, text: &str) {
    if std::fs::read_to_string(&path).ok().as_deref() != Some(text) {
        std::fs::write(&path, text).unwrap_or_else(|cause| panic!("{}: {cause}", path.as_ref().display()));
    }
}

pub fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(&path).unwrap_or_else(|cause| panic!("{}: {cause}", path.as_ref().display()))
}
