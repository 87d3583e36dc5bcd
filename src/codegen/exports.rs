//! The exported functions as Rust source without macros, which both the crate and `cbindgen` read.

use super::definition::{Form, Function, Parameter};
use super::face::HANDLES;

fn export(name: &str, twin: bool, signature: &str, body: &str) -> String {
    let prefixes: &[_] = if twin { &["", "P"] } else { &[""] };
    prefixes
        .iter()
        .map(|p| format!("#[unsafe(no_mangle)]\npub unsafe extern \"C\" fn {p}{name}{signature} {{ {body} }}\n"))
        .collect()
}

/// The kinds of handle that decide a call's endpoint, and their types below the face.
const ROUTED: [(&str, &str); 5] = [
    ("MPI_Comm", "CommHandle"),
    ("MPI_Win", "WindowHandle"),
    ("MPI_File", "FileHandle"),
    ("MPI_Request", "Request"),
    ("MPI_Message", "Message"),
];

/// The handle that is passed in `parameter`, if it is one of those.
fn handle_in(parameter: &Parameter) -> Option<String> {
    let (name, (_, handle)) = (&parameter.name, ROUTED.iter().find(|(kind, _)| *kind == parameter.kind)?);
    match &*parameter.shape {
        "" => Some(format!("Arg::<{handle}>::of({name})")),
        "InOut" => Some(format!("unsafe {{ Arg::<{handle}>::at({name}) }}")),
        _ => None,
    }
}

/// Whose error handler is called: that of the first communicator, window, file or session that is passed in.
fn owner(function: &Function) -> String {
    let by_value = |kind| function.parameters.iter().any(|it| it.kind == kind && it.shape.is_empty());
    if by_value("MPI_Session") {
        return "Arg::<SessionHandle>::of(session)".into();
    } else if function.name == "MPI_Session_finalize" {
        return "unsafe { Arg::<SessionHandle>::at(session) }".into();
    } else if by_value("MPI_Errhandler") && by_value("MPI_Info") {
        return "Arg::<ErrhandlerHandle>::of(errhandler)".into();
    }
    let is_file = function.name.starts_with("MPI_File_") || function.name.starts_with("MPI_Register_datarep");
    let kinds: &[_] = if is_file { &["MPI_File"] } else { &["MPI_Comm", "MPI_Win"] };
    let found = function.parameters.iter().filter(|it| kinds.contains(&&*it.kind)).find_map(handle_in);
    let is_of_files = is_file && !function.name.ends_with("errhandler");
    found.unwrap_or_else(|| if is_of_files { "Owner::File(FileHandle::NULL)" } else { "Owner::None" }.into())
}

/// Where a function runs: in the endpoint of the first handle that has one, or else in the first endpoint.
fn endpoint(Function { parameters, .. }: &Function) -> String {
    let of = |it: &Parameter| match it.kind == "MPI_Request" && it.shape.starts_with("List") {
        true => Some(format!("unsafe {{ entry::endpoint_of_all({}, {}) }}", parameters[0].name, it.name)),
        false if it.kind == "MPI_Message" => handle_in(it).map(|it| format!("entry::endpoint_of({it}.as_request())")),
        false => handle_in(it).map(|handle| format!("entry::endpoint_of({handle})")),
    };
    parameters.iter().find_map(of).unwrap_or("0".into())
}

/// Side by side, functions need few pages when the caches are cold. The shortcuts lie there, and all of these.
const IN_HOT_SECTION: &str = "#[unsafe(link_section = \".hot\")]\n";
const HOT: [&str; 6] = ["MPI_Send", "MPI_Recv", "MPI_Isend", "MPI_Irecv", "MPI_Wait", "MPI_Waitall"];

fn definition(function: &Function) -> String {
    let Function { name, path, parameters, .. } = function;
    let list: Vec<_> = parameters.iter().map(|it| format!("{}: {}", it.name, it.raw(function.large))).collect();
    let signature = format!("({}) -> {}", list.join(", "), function.returns.as_deref().unwrap_or("c_int"));
    let names: Vec<_> = parameters.iter().map(|it| &*it.name).collect();
    let wrap = |name: &&str| match function.returns {
        Some(_) => format!("unsafe {{ Wrap::wrap({name}, &\"{name}\") }}.expect(\"an argument that needs no check\")"),
        None => format!("unsafe {{ Wrap::wrap({name}, &\"{name}\") }}?"),
    };
    let mut arguments: Vec<_> = names.iter().map(wrap).collect();
    let form = match function.form {
        Form::Only => function.takes_width.then(|| format!("Width({})", function.large)),
        Form::Blocking => Some("Form::Blocking".into()),
        Form::Nonblocking => Some(format!("Form::Nonblocking({})", arguments.split_off(names.len() - 1).join(", "))),
        Form::Persistent => Some(format!("Form::Persistent({})", arguments.split_off(names.len() - 2).join(", "))),
    };
    let arguments: Vec<_> = function.library.iter().map(|_| "cx".into()).chain(arguments).chain(form).collect();
    let (call, owner, endpoint) =
        (format!("unsafe {{ crate::{path}({}) }}", arguments.join(", ")), owner(function), endpoint(function));
    let (given, closure) = (format!("let owner = {owner};"), format!("#[inline(always)] move |cx| {call}"));
    let body = match (&function.returns, function.library.as_deref()) {
        (Some(_), _) => call,
        (None, _) if name.starts_with("MPI_T_") => format!("entry::tool(&\"{name}\", {closure})"),
        (None, None) => format!("entry::call(&\"{name}\", {owner}, Needs::Nothing, |_| {call})"),
        (None, Some("&mutCx")) => format!(
            "{given} let endpoint = {endpoint}; unsafe {{ entry::communicate(&\"{name}\", owner, endpoint, {closure}) }}"
        ),
        (None, Some(library)) => format!("entry::call(&\"{name}\", {owner}, Needs::{}, {closure})", &library[1..]),
    };
    let private = format!("{}_", name.to_lowercase());
    let forward = format!("unsafe {{ {private}({}) }}", names.join(", "));
    let hot = if HOT.contains(&name.as_str()) { IN_HOT_SECTION } else { "" };
    let general = format!("#[inline(never)]\n{hot}unsafe extern \"C\" fn {private}{signature} {{ {body} }}\n");
    let placed = |section: &str, export: String| export.replace("pub unsafe", &format!("{section}pub unsafe"));
    if !function.has_shortcut {
        return general + &placed(hot, export(name, function.is_public(), &signature, &forward));
    }
    let arguments: Vec<_> = names.iter().map(|name| format!("unsafe {{ Wrap::try_wrap({name}, &\"\") }}?")).collect();
    let shortcut =
        format!("unsafe {{ super::shortcuts::{}(cx, {}) }}", name.trim_end_matches("_c"), arguments.join(", "));
    // Without a cold way out, the compiler takes the end of a long row of checks for rare, and neither inlines there
    // nor keeps registers for it.
    let declined = format!("#[cold] #[inline(never)] {hot} unsafe extern \"C\" fn declined{signature} {{ {forward} }}");
    let attempt = format!("entry::attempt({owner}, #[inline(always)] move |cx| {shortcut})");
    let body = format!("{declined} unsafe {{ if {attempt} {{ 0 }} else {{ declined({}) }} }}", names.join(", "));
    general + &placed(IN_HOT_SECTION, export(name, true, &signature, &body))
}

/// The name, signature and body of each conversion of a handle.
pub fn conversions() -> impl Iterator<Item = [String; 3]> {
    HANDLES.into_iter().flat_map(|(handle, name, _)| {
        [("c2f", "f2c", "MPI_Fint"), ("toint", "fromint", "c_int")].into_iter().flat_map(move |(to, from, number)| {
            let back = format!("Carrier::of(Sort::{handle}, handle)");
            [
                [format!("MPI_{name}_{to}"), format!("(handle: {handle}) -> {number}"), "handle.number()".into()],
                [format!("MPI_{name}_{from}"), format!("(handle: {number}) -> {handle}"), back],
            ]
        })
    })
}

pub fn source(functions: &[Function], absent: &[&str]) -> String {
    let hide = |source: String| source.replace("#[unsafe", "/// cbindgen:ignore\n#[unsafe");
    let conversions = conversions().map(|[name, signature, body]| export(&name, true, &signature, &body));
    let absent = absent.iter().map(|name| {
        // One on a communicator has that as its first argument, and calls its error handler.
        let (signature, owner) = match name.contains("_Comm_") {
            true => ("(comm: MPI_Comm) -> c_int", "Arg::<CommHandle>::of(comm)"),
            false => ("() -> c_int", "Owner::None"),
        };
        let body = format!("entry::refuse(&\"{name}\", {owner})");
        hide(export(name, name.starts_with("MPI"), signature, &body))
    });
    let defined = functions.iter().map(|function| {
        let is_in_header = function.is_public() && function.name != "MPI_Pcontrol";
        if is_in_header { definition(function) } else { hide(definition(function)) }
    });
    defined.chain(conversions).chain(absent).collect()
}

fn paragraph(names: impl Iterator<Item = String>) -> String {
    let mut lines = vec![String::new()];
    for name in names {
        match lines.last_mut().filter(|line| line.len() + name.len() < 116) {
            Some(line) => *line += &format!(" `{name}`"),
            None => lines.push(format!("`{name}`")),
        }
    }
    lines.join("\n").trim().to_owned() + "\n"
}

pub fn coverage(functions: &[Function], absent: &[&str]) -> String {
    let mut text = "# Coverage\n\n`make generated` writes this page from `src/abi`. Every function has its `PMPI_` twin.\n\n## Supported\n".to_owned();
    let working: Vec<_> = functions.iter().filter(|function| function.is_public()).collect();
    for chapter in working.chunk_by(|a, b| a.chapter == b.chapter) {
        text += &format!("\n### {}\n\n{}", chapter[0].chapter, paragraph(chapter.iter().map(|it| it.name.clone())));
    }
    text + &format!(
        "\n### Handle conversions\n\n{}\n## Unsupported\n\nNone of these is in the standard. \
         They raise `MPI_ERR_UNSUPPORTED_OPERATION` with their name.\n\n{}",
        paragraph(conversions().map(|[name, ..]| name)),
        paragraph(absent.iter().map(|&name| name.into())),
    )
}
