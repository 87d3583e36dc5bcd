//! Reads the definitions: every `pub fn MPI...` in `src/abi`, and a face's own.

use std::path::Path;

use quote::ToTokens;
use syn::{FnArg, Item, ReturnType, Visibility};

use super::face::Face;
use super::files::read;

/// The kinds of value: the name in `args.rs`, the C type, and the C type in the large-count form.
const VALUES: [(&str, &str, &str); 12] = [
    ("Verdict", "c_int", "c_int"),
    ("Keyval", "c_int", "c_int"),
    ("Int", "c_int", "c_int"),
    ("Flag", "c_int", "c_int"),
    ("Index", "c_int", "c_int"),
    ("Weight", "c_int", "c_int"),
    ("Count", "c_int", "MPI_Count"),
    ("Disp", "c_int", "MPI_Aint"),
    ("Span", "MPI_Aint", "MPI_Count"),
    ("Aint", "MPI_Aint", "MPI_Aint"),
    ("Offset", "MPI_Offset", "MPI_Offset"),
    ("Large", "MPI_Count", "MPI_Count"),
];

const POINTERS: [(&str, &str); 17] = [
    ("RootText", "*const c_char"),
    ("Source", "*const c_void"),
    ("Sink", "*mut c_void"),
    ("Pointer", "*mut c_void"),
    ("PointerOut", "*mut c_void"),
    ("Text", "*const c_char"),
    ("TextOut", "*mut c_char"),
    ("StatusIn", "*const MPI_Status"),
    ("StatusOut", "*mut MPI_Status"),
    ("Statuses", "*mut MPI_Status"),
    ("FileStatus", "*mut MPI_Status"),
    ("F08StatusIn", "*const MPI_F08_status"),
    ("F08StatusOut", "*mut MPI_F08_status"),
    ("Ranges", "*mut [c_int; 3]"),
    ("IntPointer", "*mut c_int"),
    ("Words", "*mut *mut c_char"),
    ("WordsPointer", "*mut *mut *mut c_char"),
];

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    /// `Out` in `Out<Count>`; empty for a type that has no parameter.
    pub shape: String,
    pub kind: String,
}

impl Parameter {
    fn new(name: &str, written: &str) -> Self {
        let (shape, kind) = written.trim_end_matches('>').split_once('<').unwrap_or(("", written));
        Self { name: name.trim_start_matches('_').into(), shape: shape.into(), kind: kind.into() }
    }

    /// Its type in the exported function, as Rust writes C's.
    pub fn raw(&self, large: bool) -> String {
        let value = VALUES.iter().find(|it| it.0 == self.kind).map(|it| if large { it.2 } else { it.1 });
        let value = value.or_else(|| POINTERS.iter().find(|it| it.0 == self.kind).map(|it| it.1)).unwrap_or(&self.kind);
        match &*self.shape {
            "" => value.into(),
            "List" => format!("*const {value}"),
            _ => format!("*mut {value}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// The definition has no `Form` parameter.
    Only,
    Blocking,
    Nonblocking,
    Persistent,
}

/// One exported function, without its `PMPI_` twin.
#[derive(Clone)]
pub struct Function {
    pub name: String,
    /// The definition's path in the face's crate.
    pub path: String,
    /// The first line of its file's comment.
    pub chapter: String,
    /// The type of its first parameter, if that is the library.
    pub library: Option<String>,
    pub parameters: Vec<Parameter>,
    pub form: Form,
    pub large: bool,
    /// Whether the definition has a `Width` parameter.
    pub takes_width: bool,
    /// `None` for an error code.
    pub returns: Option<String>,

    /// Whether `abi/shortcuts.rs` has a function of the same name and parameters, to try first.
    pub has_shortcut: bool,
}

fn text(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string().replace(' ', "")
}

fn parse(path: &Path) -> syn::File {
    syn::parse_file(&read(path)).unwrap_or_else(|cause| panic!("{}: {cause}; `cargo fmt` shows where", path.display()))
}

pub fn functions(face: &Face) -> Vec<Function> {
    let mut files: Vec<_> = std::fs::read_dir("src/abi").expect("the sources").flatten().map(|it| it.path()).collect();
    files.retain(|path| path.extension().is_some_and(|extension| extension == "rs"));
    files.sort();
    let extensions = Path::new("src/faces").join(&face.name).join("extensions.rs");
    if extensions.exists() {
        files.push(extensions);
    }
    let (mut functions, shortcuts) = (Vec::new(), read("src/abi/shortcuts.rs"));
    for path in files {
        let (module, source) = (path.file_stem().expect("a file").to_string_lossy().into_owned(), read(&path));
        let module = if path.starts_with("src/abi") { format!("abi::{module}") } else { module };
        let chapter =
            source.lines().next().unwrap_or("").trim_start_matches("//! ").split(['.', ':']).next().unwrap_or("");
        for item in parse(&path).items {
            let Item::Fn(definition) = item else { continue };
            let name = definition.sig.ident.to_string();
            if !(name.starts_with("MPI") || name.to_lowercase().starts_with("ompi_"))
                || !matches!(definition.vis, Visibility::Public(_))
                || definition.sig.abi.is_some()
            {
                continue;
            }
            let parameter = |input: &FnArg| match input {
                FnArg::Typed(input) => Parameter::new(&text(&input.pat), &text(&input.ty)),
                FnArg::Receiver(_) => unreachable!("a free function"),
            };
            let mut parameters: Vec<_> = definition.sig.inputs.iter().map(parameter).collect();
            let library =
                parameters.first().is_some_and(|it| it.kind.starts_with('&')).then(|| parameters.remove(0).kind);
            let has_forms = parameters.pop_if(|it| it.kind == "Form").is_some();
            let takes_width = parameters.pop_if(|it| it.kind == "Width").is_some();
            let ReturnType::Type(_, returns) = &definition.sig.output else { panic!("{name} returns nothing") };
            let function = Function {
                path: format!("{module}::{name}"),
                has_shortcut: shortcuts.contains(&format!(" fn {name}(")),
                name,
                chapter: chapter.into(),
                library,
                parameters,
                form: Form::Only,
                large: false,
                takes_width,
                returns: Some(text(returns)).filter(|returns| returns != "Result<()>"),
            };
            functions.extend(if has_forms { function.forms() } else { vec![function] });
        }
    }
    let names: Vec<_> = functions.iter().map(|function| function.name.clone()).collect();
    // Open MPI 4.1 has the persistent collectives as extensions.
    let extension = |it: &Function| Function { name: it.name.replace("MPI_", "MPIX_"), ..it.clone() };
    let is_extension = |it: &Function| it.form == Form::Persistent && face.name == "openmpi";
    let all = |it: &Function| [Some(it.clone()), it.large_form(&names), is_extension(it).then(|| extension(it))];
    functions.iter().flat_map(all).flatten().collect()
}

impl Function {
    fn forms(self) -> Vec<Self> {
        let (request, info) = (Parameter::new("request", "Out<MPI_Request>"), Parameter::new("info", "MPI_Info"));
        let with = |name, form, more: &[Parameter]| Self {
            name,
            form,
            parameters: [&self.parameters, more].concat(),
            ..self.clone()
        };
        vec![
            with(self.name.clone(), Form::Blocking, &[]),
            with(format!("MPI_I{}", self.name[4..].to_lowercase()), Form::Nonblocking, std::slice::from_ref(&request)),
            with(format!("{}_init", self.name), Form::Persistent, &[info, request]),
        ]
    }

    /// The `_c` form, if any parameter differs in it and it has no definition of its own.
    fn large_form(&self, defined: &[String]) -> Option<Self> {
        let name = format!("{}_c", self.name);
        let differs = self.parameters.iter().any(|it| it.raw(true) != it.raw(false));
        (differs && !defined.contains(&name)).then(|| Self { name, large: true, ..self.clone() })
    }

    /// Whether it has a `PMPI_` twin and a line in the header.
    pub fn is_public(&self) -> bool {
        self.name.starts_with("MPI_") || self.name.starts_with("MPIX_")
    }
}
