//! From the site's defaults, the variables and the command line to a plan. Each overrides those before it.

mod draft;
mod grammar;
mod mca;
mod table;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use super::plan::{Plan, Variables};
use super::words::split_assignment;
use crate::failure::{Failure, Result};
use crate::tree::Tree;
use draft::Draft;
use grammar::{Choice, Item, Line, located};
use table::Effect;
pub use table::SECTIONS;
pub use variables::PLAIN as VARIABLES;

/// The site's defaults within the installed tree, and the variable that names another file.
pub const DEFAULTS: &str = "etc/underway/mpiexec.conf";
pub const DEFAULTS_VARIABLE: &str = "UNDERWAY_DEFAULTS";

pub const SYNOPSIS: &str = "mpiexec [OPTIONS] PROGRAM [ARGUMENTS] [: [OPTIONS] PROGRAM [ARGUMENTS]]...";

/// The options that add to their like from the defaults and the variables. Any other replaces it.
const CUMULATIVE: [&str; 6] = ["genv", "env", "x", "runtime-options", "genvexcl", "unset-env"];

pub enum Request {
    Help,
    Version,
    Run(Box<Plan>),
}

/// What decides a job beside its command line.
#[derive(Default)]
pub struct Surroundings {
    pub variables: Variables,
    pub defaults: Option<PathBuf>,
}

impl Surroundings {
    pub fn own() -> Self {
        let defaults = match std::env::var_os(DEFAULTS_VARIABLE) {
            Some(path) if path.is_empty() => None,
            Some(path) => Some(path.into()),
            None => Tree::locate().ok().map(|tree| tree.bin.with_file_name(DEFAULTS)).filter(|path| path.exists()),
        };
        Self { variables: std::env::vars_os().collect(), defaults }
    }
}

pub fn help() -> String {
    const COLUMN: usize = 28;
    let mut text = format!("Usage: {SYNOPSIS}\n");
    for section in &SECTIONS {
        text += &format!("\n{}:\n", section.title);
        for option in section.options {
            let mut synopsis = option.synopsis();
            if synopsis.len() > COLUMN {
                synopsis += &format!("\n  {:COLUMN$}", "");
            }
            text += &format!("  {synopsis:COLUMN$}  {}\n", option.description());
        }
    }
    text
}

fn choices(items: &[Item]) -> impl Iterator<Item = &Choice> {
    items.iter().filter_map(|item| if let Item::Choice(choice) = item { Some(choice) } else { None })
}

/// The variable that `choice` sets, and its value.
fn assignment(Choice { declaration, given, .. }: &Choice) -> Option<(OsString, OsString)> {
    match declaration.name() {
        "genv" | "env" => Some(given.pair()),
        "x" => split_assignment(&given.word()),
        _ => None,
    }
}

/// The `--mca` pairs among `items`.
fn parameters(items: &[Item]) -> BTreeMap<String, String> {
    let pairs = choices(items).filter(|it| matches!(it.declaration.effect, Effect::Parameter));
    pairs.map(|it| (it.given.text(), it.given.values[1].to_string_lossy().trim().into())).collect()
}

fn line(place: String, words: Vec<String>) -> Line {
    Line { place: Some(place), words: words.into_iter().map(Into::into).collect() }
}

/// The options that stand for `pairs`, among the `known` ones. The names of those that have none go to `ignored`.
fn translate_parameters(
    pairs: &BTreeMap<String, String>,
    known: &BTreeMap<String, String>,
    ignored: &mut Vec<String>,
) -> Result<Vec<Item>> {
    let mut lines = Vec::new();
    for (name, value) in pairs {
        match mca::meaning(name, value, |name| known.get(name).map(String::as_str)) {
            Some(words) => lines.push(line(format!("--mca {name}"), words)),
            None => ignored.push(name.clone()),
        }
    }
    grammar::split(lines.into())
}

/// The options that stand for the other launchers' variables, which the command line may set too. `given` has its
/// `--mca` pairs. The names of weighty variables that have no meaning go to `ignored`.
fn translate_variables(
    own: &Variables,
    command: &[Item],
    given: &mut BTreeMap<String, String>,
    ignored: &mut Vec<String>,
) -> Result<Vec<Item>> {
    let text = |word: OsString| word.to_string_lossy().trim().to_owned();
    let all = own.clone().into_iter().chain(choices(command).filter_map(assignment));
    let mut all: BTreeMap<_, _> = all.map(|(name, value)| (text(name), text(value))).collect();
    all.retain(|_, value| !value.is_empty());
    let parameter_of = |name: &str| Some(name.strip_prefix("OMPI_MCA_").or(name.strip_prefix("PRTE_MCA_"))?.to_owned());
    let overridden = given.clone();
    for (name, value) in &all {
        if let Some(parameter) = parameter_of(name) {
            given.entry(parameter).or_insert(value.clone());
        }
    }
    let mut lines = Vec::new();
    for (name, value) in &all {
        let words = match parameter_of(name) {
            Some(parameter) if overridden.contains_key(&parameter) => continue,
            Some(parameter) => match mca::meaning(&parameter, value, |name| given.get(name).map(String::as_str)) {
                None if !mca::is_weighty(&parameter) => continue,
                words => words,
            },
            None => variables::meaning(name, value, |name| all.get(name).map(String::as_str)),
        };
        match words {
            Some(words) => lines.push(line(name.clone(), words)),
            None => ignored.push(name.clone()),
        }
    }
    grammar::split(lines.into())
}

fn read_defaults(path: &OsStr) -> Result<Vec<Item>> {
    let items = grammar::split(grammar::read(path)?.into())?;
    for item in &items {
        match item {
            Item::Program(word, _) => {
                return Err(Failure::usage(format!("{}: `{}` is no option", path.display(), word.display())));
            }
            Item::Choice(Choice { declaration, given, place })
                if ["hosts", "host", "f"].contains(&declaration.name()) =>
            {
                return Err(located(
                    Failure::usage(format!("for {}, use -default-hostfile here", given.option)),
                    place,
                ));
            }
            Item::Choice(_) => {}
        }
    }
    Ok(items)
}

fn apply(draft: &mut Draft, Choice { declaration, given, place }: &Choice) -> Result<()> {
    match declaration.effect {
        Effect::Apply(apply) => apply(draft, given).map_err(|failure| located(failure, place))?,
        Effect::Warning => draft.plan.warnings.push(format!("{} has no effect here", given.option)),
        _ => {}
    }
    Ok(())
}

/// Applies the command line's own options, and adds its programs.
fn apply_command(draft: &mut Draft, items: &[Item]) -> Result<()> {
    let is_alike = |one: &Choice, other: &Choice| {
        one.declaration.names == other.declaration.names && one.given.values == other.given.values
    };
    for (index, item) in items.iter().enumerate() {
        let choice = match item {
            Item::Program(program, arguments) => {
                draft.add_program(program.clone(), arguments.clone());
                continue;
            }
            Item::Choice(choice) => choice,
        };
        let is_placement = table::PLACEMENT.iter().any(|it| it.names == choice.declaration.names);
        if is_placement && !draft.plan.spec.apps.is_empty() && !choices(&items[..index]).any(|it| is_alike(it, choice))
        {
            draft.plan.warnings.push(format!("{} holds for the whole job, not for one program", choice.given.option));
        }
        apply(draft, choice)?;
    }
    if draft.plan.spec.apps.is_empty() || draft.demand.ranks.is_some() || !draft.demand.hosts.is_empty() {
        let place = if let Some(Item::Choice(last)) = items.last() { &last.place } else { &None };
        return Err(located(Failure::usage("no program given. See mpiexec -help."), place));
    }
    Ok(())
}

pub fn parse(arguments: &[OsString], surroundings: &Surroundings) -> Result<Request> {
    let command = grammar::split([Line { place: None, words: arguments.iter().cloned().collect() }].into())?;
    match choices(&command).last().map(|choice| &choice.declaration.effect) {
        Some(Effect::Help) => return Ok(Request::Help),
        Some(Effect::Version) => return Ok(Request::Version),
        _ => {}
    }
    let own = &surroundings.variables;
    let defaults = surroundings.defaults.as_ref().map_or(Ok(Vec::new()), |path| read_defaults(path.as_ref()))?;
    let (site_pairs, pairs, mut ignored) = (parameters(&defaults), parameters(&command), Vec::new());
    let mut known = pairs.clone();
    let from_variables = translate_variables(own, &command, &mut known, &mut ignored)?;
    let layers = [
        translate_parameters(&site_pairs, &site_pairs, &mut ignored)?,
        defaults,
        from_variables,
        translate_parameters(&pairs, &known, &mut ignored)?,
    ];
    let mut draft = Draft { variables: own.clone(), ..Draft::default() };
    for (level, layer) in layers.iter().enumerate() {
        let (is_variable, is_given) = (level == 2, level == 3);
        for choice in choices(layer) {
            let name = choice.declaration.name();
            let mut above = layers[level + 1..].iter().chain([&command]).flat_map(|items| choices(items));
            let is_replaced = !CUMULATIVE.contains(&name) && above.any(|it| it.declaration.name() == name);
            // A setting that the user's environment has outranks one that is only implied, or the site's.
            let is_set = (name == "genv" || level < 2) && assignment(choice).is_some_and(|it| own.contains_key(&it.0));
            if is_replaced || is_set && !is_given {
                continue;
            }
            match apply(&mut draft, choice) {
                // A module may have set it for another MPI.
                Err(failure) if is_variable && name != "timeout" => {
                    draft.plan.warnings.push(format!("{}; it is ignored", failure.message));
                }
                outcome => outcome?,
            }
        }
    }
    apply_command(&mut draft, &command)?;
    if !ignored.is_empty() {
        let names = ignored.join(", ");
        draft.plan.warnings.push(format!("these parameters have no meaning here, and are ignored: {names}"));
    }
    Ok(Request::Run(Box::new(draft.finish())))
}
