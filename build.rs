//! Derives the exported functions, `mpi.h`, the Fortran bindings and the coverage page from `src/abi`.

#[path = "src/codegen/mod.rs"]
mod codegen;

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi.so.12");
    // The helper thread and the exit handler outlive any `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=src/abi");
    println!("cargo::rerun-if-changed=src/fortran");

    codegen::generate();
}
