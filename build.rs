//! The build script of each face. It derives the exported functions, the header, the Fortran bindings and the coverage page
//! from `src/abi` and the face's column of `src/faces/values.txt`.

#[path = "src/codegen/mod.rs"]
mod codegen;

fn main() {
    let package = std::env::var("CARGO_PKG_NAME").expect("cargo sets it");
    std::env::set_current_dir("../../..").expect("a face lies in src/faces");
    let face = codegen::Face::named(package.trim_start_matches("underway-"));
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{}", face.get("SONAME").text);
    // The progress thread and the exit handler outlive any `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    for source in ["types.h", "../values.txt", "../common.h", "../mpich/macros.h", "../../abi", "../../fortran"] {
        println!("cargo::rerun-if-changed={source}");
    }
    println!("cargo::rerun-if-changed={}", if face.name == "standard" { "lib.rs" } else { "extensions.rs" });
    codegen::generate(&face);
}
