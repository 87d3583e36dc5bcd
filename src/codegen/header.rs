//! A face's `mpi.h`: its types, the types of callbacks, its values, and the functions that `cbindgen` finds.

use std::path::Path;

use cbindgen::{Builder, Config, ItemType, Language, Layout};

use super::face::{Face, HANDLES, Value};
use super::files::read;

fn define(face: &Face, value: &Value) -> String {
    let Value { name, kind, .. } = value;
    match &value.object {
        Some(object) => format!("#define {name} (({kind})&{object})\n"),
        None if value.is_pointer() || face.points(kind) => format!("#define {name} (({kind}){})\n", value.text),
        None => format!("#define {name} {}\n", value.number()),
    }
}

/// MPICH's ABI converts every handle that is an `int` by a macro, so its libraries lack these functions.
fn conversion_macros() -> String {
    let mut text = read("src/faces/mpich/macros.h");
    for (handle, name, _) in HANDLES.into_iter().filter(|known| known.0 != "MPI_File") {
        for prefix in ["MPI", "PMPI"] {
            text += &format!("#define {prefix}_{name}_c2f(handle) UNDERWAY_CAST(MPI_Fint, handle)\n");
            text += &format!("#define {prefix}_{name}_f2c(handle) UNDERWAY_CAST({handle}, handle)\n");
        }
    }
    text + "\n"
}

/// The number of release 1.2.3 is 10203.
fn version_macros() -> String {
    let parts = [env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION_MINOR"), env!("CARGO_PKG_VERSION_PATCH")];
    let number = parts.iter().fold(0, |number, part| number * 100 + part.parse::<u32>().expect("a number"));
    let text = env!("CARGO_PKG_VERSION");
    format!("#define UNDERWAY 1\n#define UNDERWAY_VERSION \"{text}\"\n#define UNDERWAY_NUMVERSION {number}\n")
}

pub fn generate(face: &Face, exports: &Path) -> String {
    let objects = face.objects().map(|(_, object)| format!("extern struct ompi_predefined {object};\n"));
    let values = face.values.iter().filter(|value| value.in_header).map(|value| define(face, value));
    let own = read(format!("src/faces/{}/types.h", face.name));
    let own = own.replace("#include \"../common.h\"\n", &read("src/faces/common.h"));
    let preamble = "#include <stddef.h>\n#include <stdint.h>\n\n".to_owned()
        + &version_macros()
        + "\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
        + &own
        + "\n#ifdef __cplusplus\n}\n#endif\n\n"
        + &objects.chain(values).collect::<String>();
    // As with MPICH, this macro turns the usual header into the standard ABI's.
    let defers = face.name == "mpich";
    let mut config = Config {
        language: Language::C,
        cpp_compat: true,
        no_includes: true,
        documentation: false,
        line_length: 1000,
        header: defers.then(|| "#ifdef MPI_ABI\n#include \"mpi_abi.h\"\n#endif".into()),
        include_guard: Some("MPI_INCLUDED".into()),
        autogen_warning: Some("/* The build writes this file from src/abi and src/faces. */".into()),
        after_includes: Some(preamble),
        ..Config::default()
    };
    config.export.item_types = vec![ItemType::Functions];
    config.function.args = Layout::Horizontal;
    let mut text = Vec::new();
    Builder::new().with_config(config).with_src(exports).generate().expect("the exports parse").write(&mut text);
    let text = String::from_utf8(text).expect("ASCII").replace(");\n\nint ", ");\nint ");
    // cbindgen ends some lines with comments that C89 lacks.
    let mut text: String =
        text.lines().map(|line| line.split("//").next().unwrap_or("").trim_end().to_owned() + "\n").collect();
    if face.name == "mpich" {
        text.insert_str(text.rfind("#endif").expect("the guard's end"), &conversion_macros());
    }
    text
}
