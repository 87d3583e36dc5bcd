//! The library that a process gets if it starts without MPI. Each of its functions passes its arguments on to the face that
//! `src/preload/choose.c` finds at its first call.

use super::definition::Function;
use super::exports::conversions;

/// The faces' types differ, but each argument of MPI fills one integer register or one word of the stack.
fn forward(name: &str, arity: usize, result: &str) -> String {
    let names: Vec<_> = (0..arity).map(|index| format!("a{index}")).collect();
    let list = if arity == 0 { "void".into() } else { format!("long {}", names.join(", long ")) };
    format!(
        "{result} {name}({list}) {{ static void *_Atomic found; \
         return ((__typeof__(&{name}))(found ?: (found = underway_find_late(__func__))))({}); }}\n",
        names.join(", ")
    )
}

pub fn source(functions: &[Function], absent: &[&str]) -> String {
    let result = |function: &Function| if function.returns.as_deref() == Some("f64") { "double" } else { "long" };
    let public = functions.iter().filter(|function| function.is_public());
    let defined = public.map(|function| (function.name.clone(), function.parameters.len(), result(function)));
    let converting = conversions().map(|[name, ..]| (name, 1, "long"));
    let all = defined.chain(converting).chain(absent.iter().map(|&name| (name.into(), 1, "long")));
    let twins =
        all.map(|(name, arity, result)| forward(&name, arity, result) + &forward(&format!("P{name}"), arity, result));
    format!(
        "void *underway_find_late(const char *);\n{}{}",
        twins.collect::<String>(),
        forward("MPIR_Dup_fn", 6, "long")
    )
}
