//! The build script's code. Each MPI function is defined once in `src/abi`, and all its other faces are made here.

mod definition;
mod exports;
mod fortran;
mod header;

use std::path::{Path, PathBuf};

/// Leaves an unchanged file alone, so that nothing is rebuilt for it.
fn write(path: impl AsRef<Path>, text: &str) {
    if std::fs::read_to_string(&path).ok().as_deref() != Some(text) {
        std::fs::write(&path, text).unwrap_or_else(|cause| panic!("{}: {cause}", path.as_ref().display()));
    }
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(&path).unwrap_or_else(|cause| panic!("{}: {cause}", path.as_ref().display()))
}

pub fn generate() {
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
    let (functions, constants) = (definition::functions(), definition::constants());
    let absent = read("src/abi/absent.txt");
    let absent: Vec<_> = absent.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace).collect();

    write(out.join("exports.rs"), &exports::source(&functions, &absent));
    write(out.join("constants.rs"), &exports::constant_table(&constants));
    write(out.join("symbols.txt"), &exports::symbols(&functions, &absent));
    // The Makefile finds these beside the library.
    let folder = out.ancestors().nth(3).expect("the profile's folder").join("generated");
    std::fs::create_dir_all(&folder).expect("the target folder is writable");
    write(folder.join("mpi.h"), &header::generate(&out.join("exports.rs")));
    write(folder.join("coverage.md"), &exports::coverage(&functions, &absent));
    write(folder.join("entries.c"), &fortran::entries(&functions));
    write(folder.join("mpif.h"), &fortran::include_file(&constants));
    write(folder.join("mpi.f90"), &fortran::module(&functions));
}
