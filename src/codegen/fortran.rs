//! The Fortran bindings: entry points in C, `mpif.h` and the `mpi` module.

use super::definition::{Function, Parameter};
use super::read;

/// These have no Fortran form.
fn is_c_only(function: &Function) -> bool {
    let name = &function.name;
    let conversion = name.starts_with("MPI_Status_") && name.contains('2');
    !name.starts_with("MPI_") || name.ends_with("_c") || name.starts_with("MPI_Abi_") || conversion
}

/// The parameters that Fortran has too.
fn parameters(function: &Function) -> impl Iterator<Item = &Parameter> {
    let starts = function.name.starts_with("MPI_Init") || function.name == "MPI_Info_create_env";
    function.parameters.iter().filter(move |it| !(starts && it.name.starts_with("arg")))
}

fn c_type(parameter: &Parameter) -> String {
    let plain = Parameter { shape: String::new(), ..parameter.clone() }.raw(false);
    if plain == "c_int" || plain == "MPI_File" { "int".into() } else { plain }
}

fn entry(function: &Function) -> String {
    let (mut list, mut lengths, mut before, mut after) = (Vec::new(), Vec::new(), String::new(), String::new());
    let mut argument = |it: &Parameter| {
        let name = &it.name;
        if !parameters(function).any(|kept| kept.name == *name) {
            return "0".into();
        }
        let (pointee, passed) = match (&*it.shape, &*it.kind) {
            (_, "Source" | "Sink") => ("void".into(), format!("buffer_of({name})")),
            (_, "StatusIn" | "StatusOut" | "Statuses" | "FileStatus") => ("void".into(), format!("status_of({name})")),
            (_, "Weight") => ("int".into(), format!("weights_of({name})")),
            (_, "Text") => {
                lengths.push(format!("size_t {name}_len"));
                before += &format!("char *{name}_c = trimmed({name}, {name}_len); ");
                after += &format!("free({name}_c); ");
                ("char".into(), format!("{name}_c"))
            }
            (_, "TextOut") => {
                lengths.push(format!("size_t {name}_len"));
                before += &format!("char {name}_c[LONGEST_TEXT] = {{UNSET, 0}}; ");
                after += &format!("pad({name}, {name}_len, {name}_c); ");
                ("char".into(), format!("{name}_c"))
            }
            ("", "MPI_File") => ("int".into(), format!("PMPI_File_f2c(*{name})")),
            (_, "MPI_File") => {
                before += &format!(
                    "MPI_File {name}_c = PMPI_File_f2c({}); ",
                    if it.shape == "Out" { "0".into() } else { format!("*{name}") }
                );
                after += &format!("*{name} = PMPI_File_c2f({name}_c); ");
                ("int".into(), format!("&{name}_c"))
            }
            (shape, "Index") => {
                let count = if shape == "Out" { "1" } else { "*outcount" };
                after += &format!("count_from_one({name}, {count}, *ierror); ");
                ("int".into(), name.clone())
            }
            ("Callback", _) => (it.kind.clone(), name.clone()),
            ("", _) if it.raw(false).starts_with('*') => ("void".into(), name.clone()),
            ("", _) => (c_type(it), format!("*{name}")),
            _ => (c_type(it), name.clone()),
        };
        list.push(format!("{pointee} *{name}"));
        passed
    };
    let arguments: Vec<_> = function.parameters.iter().map(&mut argument).collect();
    let (name, lower) = (&function.name[4..], function.name[4..].to_lowercase());
    let list = [list, vec!["int *ierror".into()], lengths].concat().join(", ");
    format!("ENTRY({lower}, ({list}), {before}*ierror = C({name})({}); {after})\n", arguments.join(", "))
}

/// C source. `src/fortran/special.h` has the entries that are written out, and the rest derive from the definitions.
pub fn entries(functions: &[Function]) -> String {
    let special = read("src/fortran/special.h");
    // Their names are among the first arguments of the macros that begin a line.
    let macros = special.lines().filter(|line| line.starts_with(|first: char| first.is_ascii_uppercase()));
    let written: Vec<_> = macros.filter_map(|line| line.split('(').nth(1)).flat_map(|list| list.split(", ")).collect();
    let is_special = |function: &Function| written.contains(&&*function.name[4..].to_lowercase());
    let derived =
        functions.iter().filter(|function| !is_c_only(function) && function.returns.is_none() && !is_special(function));
    "#include \"support.h\"\n#include \"special.h\"\n".to_owned() + &derived.map(entry).collect::<String>()
}

/// It reads the same in fixed and in free form.
pub fn include_file(constants: &[(String, String, i64)]) -> String {
    let declare = |(name, kind, value): &(String, String, i64)| {
        let kind = if kind == "MPI_Offset" { "*8" } else { "" };
        format!("      INTEGER{kind} {name}\n      PARAMETER ({name}={value})\n")
    };
    let standard = constants
        .iter()
        .filter(|(name, ..)| name.starts_with("MPI_") && !name.starts_with("MPI_F_") && !name.starts_with("MPI_MAX_"));
    // A Fortran string has no terminator.
    let lengths = constants
        .iter()
        .filter(|it| it.0.starts_with("MPI_MAX_"))
        .map(|it| (it.0.clone(), it.1.clone(), it.2 - i64::from(!it.0.contains("INFO"))));
    let constants = standard.map(declare).chain(lengths.map(|it| declare(&it))).collect::<String>();
    "!     The build writes this file from src/abi and src/fortran.\n".to_owned()
        + &constants
        + &read("src/fortran/mpif.inc")
}

fn declaration(function: &Function, it: &Parameter) -> String {
    let name = &it.name;
    let is_old = function.name.starts_with("MPI_Attr_") || function.name == "MPI_Keyval_create";
    let scalar = match (&*it.shape, &*it.kind) {
        ("Callback", _) => return format!("external :: {name}"),
        (_, "Text" | "TextOut") => return format!("character(len=*) :: {name}"),
        (_, "StatusIn" | "StatusOut" | "FileStatus" | "Statuses" | "Ranges") => return format!("integer :: {name}(*)"),
        (_, "Pointer" | "PointerOut") if name == "attribute_val" || name == "extra_state" => {
            if is_old {
                "integer"
            } else {
                "integer(8)"
            }
        }
        _ if it.raw(false).contains("c_void")
            || it.raw(false).contains("c_char")
            || it.kind == "IntPointer"
            || it.shape == "ListOut" && it.kind == "Weight" =>
        {
            return format!("!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\n      type(*) :: {name}(*)");
        }
        _ if is_legacy_address(function, it) => "integer",
        (_, "Flag") => "logical",
        (_, "Span" | "Aint" | "Offset" | "Large") => "integer(8)",
        _ => "integer",
    };
    format!("{scalar} :: {name}{}", if it.shape.starts_with("List") { "(*)" } else { "" })
}

/// MPI-1's functions take addresses as default integers.
fn is_legacy_address(function: &Function, it: &Parameter) -> bool {
    function.path.starts_with("removed::") && it.kind == "Aint"
}

pub fn module(functions: &[Function]) -> String {
    let interface = |function: &Function| {
        let names: Vec<_> = parameters(function).map(|it| &*it.name).chain(["ierror"]).collect();
        let declarations: String =
            parameters(function).map(|it| format!("      {}\n", declaration(function, it))).collect();
        let names = names.join(", &\n        ");
        ["", "P"]
            .map(|p| {
                format!(
                    "    subroutine {p}{}({names})\n{declarations}      integer :: ierror\n    end subroutine\n",
                    function.name
                )
            })
            .concat()
    };
    let subroutines = functions.iter().filter(|it| !is_c_only(it) && it.returns.is_none() && it.name != "MPI_Pcontrol");
    read("src/fortran/module.f90").replace("! INTERFACES\n", &subroutines.map(interface).collect::<String>())
}
