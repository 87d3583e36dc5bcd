//! The build script's code. Each MPI function is defined once in `src/abi`, and all its other forms are made here.

mod definition;
mod entries;
mod exports;
mod face;
mod files;
mod fortran;
mod header;
mod late;
mod modules;

use std::path::PathBuf;

pub use face::Face;
use files::{read, write};

pub fn generate(face: &Face) {
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
    let (functions, absent) = (definition::functions(face), read("src/abi/absent.txt"));
    let absent: Vec<_> = absent.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace).collect();
    let exported = absent.iter().filter(|name| face.name == "openmpi" || !name.starts_with("OMPI_"));
    let exported: Vec<_> = exported.copied().collect();

    write(out.join("exports.rs"), &exports::source(&functions, &exported));
    write(out.join("values.rs"), &face.values());
    write(out.join("carried.rs"), &face.carriers());
    // The Makefile finds these beside the library.
    let folder = out.ancestors().nth(3).expect("the profile's folder").join("generated").join(&face.name);
    std::fs::create_dir_all(&folder).expect("the target folder is writable");
    write(folder.join("mpi.h"), &header::generate(face, &out.join("exports.rs")));
    if face.name != "standard" {
        write(folder.join("entries.c"), &entries::source(face, &functions));
    }
    if face.name == "mpich" {
        write(folder.join("unsupported.txt"), &absent.join("\n"));
        write(folder.join("coverage.md"), &exports::coverage(&functions, &absent));
        write(folder.join("late.c"), &late::source(&functions, &exported));
        write(folder.join("mpif.h"), &modules::include_file(face, false));
        write(folder.join("mpif-explicit-kinds.h"), &modules::include_file(face, true));
        write(folder.join("mpi.f90"), &modules::mpi(face, &functions));
        write(folder.join("mpi_f08.f90"), &modules::mpi_f08(face, &functions));
        write(folder.join("mpif-ext.h"), &modules::extension_include_file(face));
        write(folder.join("mpi_ext.f90"), &modules::extension_modules(face, &functions));
    }
}
