//! The Fortran entry points, in C. `src/fortran/special.h` has those that are written out.

use super::definition::{Form, Function, Parameter};
use super::face::{Face, handle};
use super::files::read;

/// An entry's parts, as its parameters add to them.
#[derive(Default)]
struct Entry {
    parameters: Vec<String>,
    /// The hidden lengths of strings.
    lengths: Vec<String>,
    before: String,
    after: String,
}

/// How many handles an array has, as a C expression.
fn length(function: &Function, list: &Parameter) -> String {
    match (&*list.name, function.name.to_lowercase().contains("neighbor")) {
        ("sendtypes", false) => "buffer_of(sendbuf) == MPI_IN_PLACE ? 0 : peers(*comm)".into(),
        ("recvtypes", false) => "peers(*comm)".into(),
        ("sendtypes", true) => "degree(*comm, 1)".into(),
        ("recvtypes", true) => "degree(*comm, 0)".into(),
        ("array_of_info", _) => "AT_ROOT(*count)".into(),
        ("array_of_datatypes", _) => "contained(*datatype, *max_datatypes)".into(),
        _ => format!("*{}", function.parameters[0].name),
    }
}

impl Entry {
    /// Converts a handle that is a pointer in C, and returns the argument.
    fn handle(&mut self, function: &Function, it: &Parameter) -> String {
        let (name, (kind, sort, _)) = (&it.name, handle(&it.kind).expect("a handle"));
        let store = format!("*{name} = PMPI_{sort}_c2f({name}_c); ");
        let (before, after) = match &*it.shape {
            "" => return format!("PMPI_{sort}_f2c(*{name})"),
            "Out" => (format!("{kind} {name}_c = 0; "), store),
            "InOut" => (format!("{kind} {name}_c = PMPI_{sort}_f2c(*{name}); "), store),
            shape => {
                self.before += &format!("ARRAY_IN({kind}, {sort}, {name}, {}) ", length(function, it));
                self.after += &format!("ARRAY_OUT({sort}, {name}, {}) ", u8::from(shape == "ListOut"));
                return format!("{name}_c");
            }
        };
        self.before += &before;
        self.after += &after;
        format!("&{name}_c")
    }

    /// Adds a parameter, and returns the argument for the C function.
    fn add(&mut self, face: &Face, function: &Function, it: &Parameter, has_descriptors: bool) -> String {
        let (name, element) = (&it.name, Parameter { shape: String::new(), ..it.clone() }.raw(function.large));
        let scalar = if element == "c_int" || handle(&element).is_some() { "int" } else { &element };
        let (pointee, passed) = match (&*it.shape, &*it.kind) {
            // Only where it starts matters.
            _ if it.is_buffer() && has_descriptors && name == "location" => ("void", format!("start_of({name})")),
            _ if it.is_buffer() && has_descriptors => {
                self.before += &format!("struct section {name}_section; ");
                ("void", format!("section_of({name}, &{name}_section)"))
            }
            _ if it.is_buffer() => ("void", format!("buffer_of({name})")),
            _ if it.is_status() => ("void", format!("status_of({name})")),
            (_, kind) if face.points(kind) => ("int", self.handle(function, it)),
            (_, "Weight") => ("int", format!("weights_of({name})")),
            (_, "Verdict") => ("int", format!("verdicts_of({name})")),
            (_, "Words" | "WordsPointer") => {
                let (maker, rows) = match &**name {
                    "argv" => ("arguments_of", "1"),
                    "array_of_argv" => ("table_of", "*count"),
                    _ => ("commands_of", "*count"),
                };
                self.lengths.push(format!("size_t {name}_len"));
                self.before += &format!("void **{name}_c = {maker}({name}, {name}_len, AT_ROOT({rows})); ");
                self.after += &format!("release({name}_c, {}); ", 1 + u8::from(it.kind == "WordsPointer"));
                ("char", format!("(void *){name}_c"))
            }
            (_, "Text" | "RootText") => {
                self.lengths.push(format!("size_t {name}_len"));
                self.before += &format!("char *{name}_c = trimmed({name}, {name}_len); ");
                self.after += &format!("free({name}_c); ");
                ("char", format!("{name}_c"))
            }
            (_, "TextOut") => {
                self.lengths.push(format!("size_t {name}_len"));
                self.before += &format!("char {name}_c[LONGEST_TEXT] = {{UNSET, 0}}; ");
                self.after += &format!("pad({name}, {name}_len, {name}_c); ");
                ("char", format!("{name}_c"))
            }
            (shape, "Index") => {
                let count = if shape == "Out" { "1" } else { "*outcount" };
                self.after += &format!("count_from_one({name}, {count}, *ierror); ");
                ("int", name.clone())
            }
            ("Callback", kind) => {
                let made = [("User", "Op", "op"), ("errhandler", "Errhandler", "errhandler")];
                if let Some((_, sort, made)) = made.iter().find(|made| kind.contains(made.0)) {
                    let made = if face.points("MPI_Op") { format!("{made}_c") } else { format!("*{made}") };
                    self.after += &format!("if (*ierror == MPI_SUCCESS) MPII_{sort}_set_fortran({made}); ");
                }
                (kind, name.clone())
            }
            ("", _) if element.starts_with('*') => ("void", name.clone()),
            ("", _) => (scalar, format!("*{name}")),
            _ => (scalar, name.clone()),
        };
        self.parameters.push(format!("{pointee} *{name}"));
        passed
    }
}

/// `symbol` is the entry's name, without its last underscore.
fn entry(face: &Face, function: &Function, symbol: &str) -> String {
    let mut entry = Entry::default();
    let argument = |it: &Parameter| match function.dummies().any(|kept| kept.name == it.name) {
        true => entry.add(face, function, it, symbol.ends_with("_f08ts")),
        false => "0".into(),
    };
    let arguments = function.parameters.iter().map(argument).collect::<Vec<_>>().join(", ");
    let Entry { parameters, lengths, before, after } = entry;
    let list = [parameters, vec!["int *ierror".into()], lengths].concat().join(", ");
    format!("SUBROUTINE({symbol}, ({list}), {before}*ierror = TWIN({})({arguments}); {after})\n", function.name)
}

pub fn source(face: &Face, functions: &[Function]) -> String {
    let special = read("src/fortran/special.h");
    // Their names are among the first arguments of the macros that begin a line.
    let macros = special.lines().filter(|line| line.starts_with(|first: char| first.is_ascii_uppercase()));
    let written: Vec<_> =
        macros.filter_map(|line| line.split(['(', ')']).nth(1)).flat_map(|list| list.split(", ")).collect();
    let derive = |function, symbol: &str| {
        let is_written = symbol.strip_prefix("mpi_").is_some_and(|stem| written.contains(&stem));
        if is_written { String::new() } else { entry(face, function, symbol) }
    };
    let mut text = "#include \"sentinels.h\"\n#include \"support.h\"\n#include \"special.h\"\n".to_owned();
    for function in functions {
        let name = function.name.to_lowercase();
        if function.is_in_mpif() {
            text += &derive(function, &name);
        }
        if function.has_cptr_form() {
            text += &format!("TWIN_ALIASES({name}, {name}_cptr)\n");
        }
        if face.name == "openmpi" && function.is_in_mpif() && function.form == Form::Persistent {
            text += &format!("EXTENSION({})\n", &name["mpi_".len()..]);
        }
        // Open MPI's `mpi_f08` has neither descriptors nor large counts.
        let modern = match &*face.name {
            _ if !function.is_in_f08() => continue,
            "openmpi" if !function.is_in_mpif() => continue,
            "openmpi" => format!("{name}_f08"),
            _ => function.specific().to_lowercase(),
        };
        // Only `mpi_f08` gets the address of a buffer back.
        let is_alike =
            function.is_in_mpif() && modern.ends_with("_f08") && function.dummies().all(|it| it.name != "buffer_addr");
        text += &if is_alike { format!("TWIN_ALIASES({name}, {modern})\n") } else { derive(function, &modern) };
    }
    // Open MPI's `mpi_f08` keeps its predefined handles in variables, whose names differ between 4.1 and 5.0.
    for value in face.values.iter().filter(|value| value.object.is_some()) {
        let name = value.name.to_lowercase();
        text += &format!("int ompi_f08_{} = {};\n", name.trim_end_matches("_t"), value.number());
        text += &format!("int __mpi_f08_types_MOD_{name} = {};\n", value.number());
    }
    text + "#include \"extras.h\"\n"
}
