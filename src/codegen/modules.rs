//! Fortran's declarations: `mpif.h`, the modules `mpi` and `mpi_f08`, and Open MPI's extensions of each.

use super::definition::{Function, Parameter};
use super::face::{Face, HANDLES, Value, handle};
use super::files::read;

struct Constant<'a> {
    name: String,
    kind: &'a str,
    number: i64,
}

/// The constants that Fortran has, and their values there.
fn constants(face: &Face) -> Vec<Constant<'_>> {
    let is_shared = |it: &&Value| {
        it.in_header && !it.is_pointer() && ["MPI_", "MPIX_ERR_"].iter().any(|start| it.name.starts_with(start))
    };
    // A Fortran string has no terminator.
    let terminator = |name: &str| i64::from(name.starts_with("MPI_MAX_") && !name.contains("INFO"));
    let shared = face
        .values
        .iter()
        .filter(is_shared)
        .filter(|it| !it.name.starts_with("MPI_F_") && !it.name.starts_with("MPI_T_"));
    let mut constants = Vec::new();
    for it in shared {
        let (kind, number) = (&*it.kind, it.number() - terminator(&it.name));
        constants.push(Constant { name: it.name.clone(), kind, number });
        // The classes of fault tolerance also have the names that the Forum has voted for.
        if let Some(class) = it.name.strip_prefix("MPIX_") {
            constants.push(Constant { name: format!("MPI_{class}"), kind, number });
        }
    }
    constants
}

/// What `mpif.h` and the module `mpi` both declare. It reads the same in fixed and in free form.
fn shared_declarations(face: &Face) -> String {
    let declare = |Constant { name, kind, number }| {
        let kind = if kind == "MPI_Offset" { "(KIND=8)" } else { "" };
        format!("      INTEGER{kind} {name}\n      PARAMETER ({name}={number})\n")
    };
    constants(face).into_iter().map(declare).collect::<String>() + &read("src/fortran/mpif.inc")
}

/// `mpif.h`. With `has_explicit_kinds`, it is for programs whose MPI arguments are not default integers.
pub fn include_file(face: &Face, has_explicit_kinds: bool) -> String {
    let argument = if has_explicit_kinds { "0_4" } else { "0" };
    "!     The build writes this file from src/faces and src/fortran.\n".to_owned()
        + &shared_declarations(face)
        + &read("src/fortran/mpif-only.inc").replace("ARGUMENT", argument)
}

/// `mpif-ext.h`, which follows `mpif.h`.
pub fn extension_include_file(face: &Face) -> String {
    format!("      INTEGER MPIX_FT\n      PARAMETER (MPIX_FT={})\n", face.get("MPIX_FT").number())
}

/// The modules `mpi_ext` and `mpi_f08_ext`. They pass on what `mpi` and `mpi_f08` have, so that a program may use both.
pub fn extension_modules(face: &Face, functions: &[Function]) -> String {
    let calls =
        functions.iter().filter(|it| it.is_for_faults()).flat_map(|it| ["", "P"].map(|p| [p, &it.name].concat()));
    let classes = constants(face).into_iter().map(|it| it.name).filter(|name| name.starts_with("MPIX_"));
    let names: Vec<_> = calls.chain(classes).collect();
    let (names, own) = (names.join(", &\n    "), extension_include_file(face));
    format!(
        "module mpi_ext\n  use mpi, only: {names}\n{own}end module\n\n\
         module mpi_f08_ext\n  use mpi_f08, only: {names}\n  use mpi_ext, only: MPIX_FT\nend module\n"
    )
}

/// Each part between two lines `! EACH name` stands once for each value, with that in place of the name.
fn repeat(template: &str, name: &str, values: &[&str]) -> String {
    let marker = format!("! EACH {name}\n");
    let parts = template.split(&marker).enumerate().map(|(index, part)| match index % 2 {
        0 => part.to_owned(),
        _ => values.iter().map(|value| part.replace(name, value)).collect(),
    });
    parts.collect()
}

fn template(path: &str) -> String {
    let text = repeat(&read(path), "HANDLE", &HANDLES.map(|(kind, ..)| kind));
    repeat(&text, "PREFIX", &["MPI", "PMPI"])
}

/// The type of a parameter that is a number or a flag in both modules.
fn scalar(function: &Function, it: &Parameter) -> &'static str {
    match &*it.kind {
        "Flag" => "logical",
        _ if it.name.starts_with("logical_") && it.kind == "Pointer" => "logical",
        // MPI-1's functions take addresses as default integers.
        _ if function.is_removed() => "integer",
        "Count" | "Disp" if function.large => "integer(8)",
        "Span" | "Aint" | "Offset" | "Large" | "Pointer" | "PointerOut" => "integer(8)",
        _ => "integer",
    }
}

fn declaration(function: &Function, it: &Parameter) -> String {
    let (name, raw) = (&it.name, it.raw(false));
    let is_number = ["attribute_val", "extra_state", "logical_true", "logical_false"].contains(&&**name);
    let is_address = raw.contains("c_void") || raw.contains("c_char") || it.shape == "ListOut" && it.kind == "Weight";
    match &*it.kind {
        _ if it.shape == "Callback" => format!("external :: {name}"),
        "Text" | "RootText" | "TextOut" => format!("character(len=*) :: {name}"),
        "Words" => format!("character(len=*) :: {name}(*)"),
        "WordsPointer" => format!("character(len=*) :: {name}(count, *)"),
        kind if kind.starts_with("F08") => format!("type(MPI_Status) :: {name}"),
        _ if is_address && !is_number => {
            format!(
                "!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\n      !DIR$ IGNORE_TKR {name}\n      type(*) :: {name}(*)"
            )
        }
        kind if kind == "Ranges" || it.is_status() => format!("integer :: {name}(*)"),
        _ => format!("{} :: {name}{}", scalar(function, it), if it.is_list() { "(*)" } else { "" }),
    }
}

/// Whether its buffers are still in use when it returns.
fn outlives_call(function: &Function) -> bool {
    let lasts = |it: &Parameter| matches!(&*it.kind, "MPI_Request" | "MPI_Win");
    function.parameters.iter().any(lasts)
        || ["_begin", "_end", "attach", "address"].iter().any(|part| function.name.contains(part))
}

fn f08_declaration(function: &Function, it: &Parameter) -> String {
    let name = &it.name;
    // With `target`, gfortran knows that a later call may change the buffer.
    let lasting = if outlives_call(function) { ", asynchronous, target" } else { "" };
    let (kind, shape) = match &*it.kind {
        kind if it.shape == "Callback" => return format!("procedure({kind}) :: {name}"),
        "Source" if name != "location" => return format!("type(*), dimension(..), intent(in){lasting} :: {name}"),
        _ if it.is_buffer() => return format!("type(*), dimension(..){lasting} :: {name}"),
        "Text" | "RootText" | "TextOut" => ("character(len=*)".into(), ""),
        "Words" => ("character(len=*)".into(), "(*)"),
        "WordsPointer" => ("character(len=*)".into(), "(count, *)"),
        "Ranges" => ("integer".into(), "(3, *)"),
        "Statuses" => ("type(MPI_Status)".into(), "(*)"),
        "PointerOut" if name != "attribute_val" => ("type(c_ptr)".into(), ""),
        _ if it.is_status() => ("type(MPI_Status)".into(), ""),
        kind if handle(kind).is_some() => (format!("type({kind})"), ""),
        _ => (scalar(function, it).to_owned(), ""),
    };
    let is_read = it.shape == "List" || it.shape.is_empty() && !it.raw(false).starts_with("*mut");
    format!("{kind}{} :: {name}{}", if is_read { ", intent(in)" } else { "" }, if it.is_list() { "(*)" } else { shape })
}

/// The interface of one subroutine. `first` and `last` are statements around its own declarations.
fn interface(
    name: &str,
    function: &Function,
    declare: fn(&Function, &Parameter) -> String,
    [first, last]: [&str; 2],
) -> String {
    let names: Vec<_> = function.dummies().map(|it| &*it.name).chain(["ierror"]).collect();
    let declarations: String = function.dummies().map(|it| format!("      {}\n", declare(function, it))).collect();
    format!(
        "    subroutine {name}({})\n{first}{declarations}      {last}\n    end subroutine\n",
        names.join(", &\n        ")
    )
}

pub fn mpi(face: &Face, functions: &[Function]) -> String {
    let mut interfaces = String::new();
    for function in functions.iter().filter(|it| it.is_in_mpif()) {
        let suffixes: &[_] = if function.has_cptr_form() { &["", "_cptr"] } else { &[""] };
        for suffix in suffixes {
            for prefix in ["", "P"] {
                let name = format!("{prefix}{}{suffix}", function.name);
                interfaces += &interface(&name, function, declaration, ["      import\n", "integer :: ierror"]);
            }
        }
    }
    let text = template("src/fortran/mpi.f90").replace("! CONSTANTS\n", &shared_declarations(face));
    text.replace("! INTERFACES\n", &interfaces)
}

pub fn mpi_f08(face: &Face, functions: &[Function]) -> String {
    let generic = |function: &Function, p| {
        // A callback's interface cannot tell two procedures apart.
        let has_own_name = function.parameters.iter().any(|it| it.shape == "Callback");
        let name = if has_own_name { &function.name } else { function.name.trim_end_matches("_c") };
        let around = ["      import\n", "integer, optional, intent(out) :: ierror"];
        let specific = interface(&format!("{p}{}", function.specific()), function, f08_declaration, around);
        format!("  interface {p}{name}\n{specific}  end interface\n")
    };
    let interfaces = functions.iter().filter(|it| it.is_in_f08()).flat_map(|it| ["", "P"].map(|p| generic(it, p)));
    let constant = |Constant { name, kind, number }| match kind {
        "int" => format!("  integer, parameter :: {name} = {number}\n"),
        "MPI_Offset" => format!("  integer(8), parameter :: {name} = {number}\n"),
        _ => format!("  type({kind}), parameter :: {name} = {kind}({number})\n"),
    };
    template("src/fortran/mpi_f08.f90")
        .replace("! CONSTANTS\n", &constants(face).into_iter().map(constant).collect::<String>())
        .replace("! INTERFACES\n", &interfaces.collect::<String>())
}
