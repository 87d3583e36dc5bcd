//! A face's column of `src/faces/values.txt`, and its form in Rust.

use std::collections::HashSet;

use super::files::read;

/// Each type of handle, its name within the names of functions, and the size of one of Open MPI's predefined objects.
pub const HANDLES: [(&str, &str, usize); 11] = [
    ("MPI_Comm", "Comm", 512),
    ("MPI_Errhandler", "Errhandler", 1024),
    ("MPI_File", "File", 1536),
    ("MPI_Group", "Group", 256),
    ("MPI_Info", "Info", 256),
    ("MPI_Message", "Message", 256),
    ("MPI_Op", "Op", 2048),
    ("MPI_Request", "Request", 256),
    ("MPI_Session", "Session", 512),
    ("MPI_Datatype", "Type", 512),
    ("MPI_Win", "Win", 512),
];

pub fn handle(kind: &str) -> Option<(&'static str, &'static str, usize)> {
    HANDLES.into_iter().find(|known| known.0 == kind)
}

pub struct Value {
    pub name: String,
    /// The type that its section names.
    pub kind: String,
    pub text: String,
    /// The exported object whose address it is in C.
    pub object: Option<String>,
    pub in_header: bool,
}

impl Value {
    /// A hexadecimal one has 32 bits, and may be negative.
    pub fn number(&self) -> i64 {
        let hexadecimal = |digits| u32::from_str_radix(digits, 16).map(|bits| i64::from(bits as i32));
        let number = self.text.strip_prefix("0x").map_or_else(|| self.text.parse(), hexadecimal);
        number.unwrap_or_else(|cause| panic!("{} is {}: {cause}", self.name, self.text))
    }

    pub fn is_pointer(&self) -> bool {
        self.kind.ends_with('*')
    }
}

pub struct Face {
    pub name: String,
    pub values: Vec<Value>,
}

impl Face {
    pub fn named(name: &str) -> Self {
        let column = ["mpich", "standard", "openmpi"].iter().position(|&known| known == name).expect("a face");
        let (table, mut values, mut kind) = (read("src/faces/values.txt"), Vec::new(), "");
        for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if line.starts_with('[') {
                kind = line.trim_matches(['[', ']']);
                continue;
            }
            let words: Vec<_> = line.split_whitespace().collect();
            let (name, cell) = (words[0], words[1 + column]);
            let mut parts = cell.trim_matches(['(', ')']).split(':').map(str::to_owned);
            let (text, object) = (parts.next().expect("a value"), parts.next());
            let in_header = name.starts_with("MPI") && !cell.starts_with('(');
            if cell != "-" {
                values.push(Value { name: name.into(), kind: kind.into(), text, object, in_header });
            }
        }
        Self { name: name.into(), values }
    }

    pub fn get(&self, name: &str) -> &Value {
        self.values.iter().find(|value| value.name == name).expect("in the table")
    }

    /// Whether a handle of this type is a pointer in C.
    pub fn points(&self, kind: &str) -> bool {
        handle(kind).is_some() && self.get(if kind == "MPI_File" { "CarriedFile" } else { "Carried" }).text != "c_int"
    }

    /// The first name of each exported object.
    pub fn objects(&self) -> impl Iterator<Item = (&Value, &String)> {
        let is_first = |&(at, it): &(usize, &Value)| self.values[..at].iter().all(|other| other.object != it.object);
        self.values.iter().enumerate().filter(is_first).filter_map(|(_, it)| Some((it, it.object.as_ref()?)))
    }

    pub fn carriers(&self) -> String {
        let types = self.values.iter().filter(|it| it.kind == "type");
        types.map(|it| format!("pub type {} = {};\n", it.name, it.text)).collect()
    }

    /// The constants, with a handle as its number, and the exported objects.
    pub fn values(&self) -> String {
        let constant = |it: &Value| {
            let (kind, value) = match &*it.kind {
                "&str" => ("&str", format!("{:?}", it.text)),
                "bool" => ("bool", it.text.clone()),
                "Abi" => ("underway::abis::Abi", format!("underway::abis::Abi::{}", it.text)),
                "MPI_Offset" => ("i64", it.text.clone()),
                _ if it.is_pointer() => ("usize", (it.number() as usize).to_string()),
                _ => ("i32", it.number().to_string()),
            };
            format!("pub const {}: {kind} = {value};\n", it.name)
        };
        let mut text: String = self.values.iter().filter(|it| it.kind != "type").map(constant).collect();
        let datatypes = self.values.iter().filter(|it| it.kind == "MPI_Datatype");
        let datatypes: String = datatypes.map(|it| format!("(\"{0}\", {0}), ", it.name)).collect();
        text += &format!("pub const DATATYPES: &[(&str, i32)] = &[{datatypes}];\n");
        let (mut arms, mut known) = (String::new(), HashSet::new());
        for (Value { name, kind, text: number, .. }, object) in self.objects() {
            let rest = handle(kind).expect("a handle").2 - size_of::<i32>();
            text += &format!(
                "#[unsafe(no_mangle)] static mut {object}: Predefined<{rest}> = Predefined({name}, [0; _]);\n"
            );
            // Of several objects with one number, the library hands out the first.
            if known.insert((kind, number)) {
                arms += &format!("(Sort::{kind}, {name}) => (&raw const {object}).cast(),\n");
            }
        }
        text + "#[repr(C, align(16))] struct Predefined<const REST: usize>(i32, [u8; REST]);\n"
            + "#[inline(always)] #[allow(clippy::match_single_binding)]\n"
            + "pub fn object(sort: Sort, number: i32) -> *const u8 {\n"
            + &format!("match (sort, number) {{ {arms} _ => std::ptr::null() }} }}\n")
    }
}
