//! `mpi.h`: the preamble's types and pointer constants, then what `cbindgen` finds.

use std::path::Path;

use cbindgen::{Builder, Config, ItemType, Language, Layout};

pub fn generate(exports: &Path) -> String {
    let mut config = Config {
        language: Language::C,
        cpp_compat: true,
        no_includes: true,
        documentation: false,
        line_length: 1000,
        include_guard: Some("MPI_INCLUDED".into()),
        autogen_warning: Some("/* `make generated` writes this file from src/abi. */".into()),
        after_includes: Some(super::read("src/abi/mpich/preamble.h")),
        ..Config::default()
    };
    config.export.item_types = vec![ItemType::Constants, ItemType::Functions];
    config.function.args = Layout::Horizontal;
    let builder = Builder::new().with_config(config).with_src("src/abi/mpich/constants.rs").with_src(exports);
    let mut text = Vec::new();
    builder.generate().expect("the exports parse").write(&mut text);
    String::from_utf8(text)
        .expect("ASCII")
        .replace(");\n\nint ", ");\nint ")
        .replace("\n\n#define MPI", "\n#define MPI")
}
