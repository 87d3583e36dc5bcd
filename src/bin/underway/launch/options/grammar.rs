//! Words into options and programs. The grammar, with `:` lists and long options after one dash, is MPI's own.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::draft::Given;
use super::table::{self, Declaration, Effect};
use crate::failure::{Failure, Result};
use crate::launch::words::{read_lines, split_assignment};

/// The most files on one command line. Only a file that includes itself exceeds it.
const MOST_FILES: usize = 64;

/// Words that belong together: the command line, a line of a file, or the meaning of a variable.
pub struct Line {
    /// The file and the line, or the variable, for messages.
    pub place: Option<String>,
    pub words: VecDeque<OsString>,
}

pub struct Choice {
    pub declaration: &'static Declaration,
    pub given: Given,
    pub place: Option<String>,
}

pub enum Item {
    Choice(Choice),
    Program(OsString, Vec<OsString>),
}

pub fn located(failure: Failure, place: &Option<String>) -> Failure {
    match place {
        Some(place) => failure.at(place),
        None => failure,
    }
}

/// The lines of a file of options. As in Hydra, blanks end a word, quotes are plain letters, and a word that begins with
/// `#` begins a comment.
pub fn read(path: &OsStr) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for line in read_lines(path, "program")? {
        let words = line.bytes.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let words = words.take_while(|word| !word.starts_with(b"#")).map(|word| OsStr::from_bytes(word).into());
        lines.push(Line { words: words.collect(), place: Some(line.place) });
    }
    lines.retain(|line| !line.words.is_empty());
    Ok(lines)
}

fn unknown(option: &str) -> Failure {
    let offered = table::all().filter(|it| !matches!(it.effect, Effect::Refusal)).flat_map(|it| it.names.split(' '));
    let nearest = offered.map(|name| (strsim::damerau_levenshtein(name, option.trim_start_matches('-')), name)).min();
    let hint = nearest.filter(|(distance, _)| *distance <= 2).map(|(_, name)| format!(" Did you mean -{name}?"));
    Failure::usage(format!("unknown option {option}.{} See mpiexec -help.", hint.unwrap_or_default()))
}

/// Reads the option `word`, and its values from `rest`.
fn option(word: OsString, rest: &mut VecDeque<OsString>) -> Result<(&'static Declaration, Given)> {
    let (option, mut attached) = split_assignment(&word).map_or((word, None), |(key, value)| (key, Some(value)));
    let mut option = option.to_string_lossy().into_owned();
    if let Some(count) = option.trim_start_matches('-').strip_prefix('n').filter(|it| it.parse::<i32>().is_ok()) {
        attached = Some(count.into());
        option = "-n".into();
    }
    let declaration = table::find(&option).ok_or_else(|| unknown(&option))?;
    let (needed, mut values) = (declaration.values.split_whitespace().count(), Vec::new());
    while values.len() < needed {
        let value = attached.take().or_else(|| rest.pop_front());
        let value = value.ok_or_else(|| Failure::usage(format!("{option} needs a value")))?;
        match split_assignment(&value).filter(|_| needed == 2 && values.is_empty()) {
            Some((name, value)) => values.extend([name, value]),
            None => values.push(value),
        }
    }
    match declaration.effect {
        Effect::Refusal => Err(Failure::usage(format!("{option} is not supported. {}.", declaration.help))),
        _ if attached.is_some() => Err(Failure::usage(format!("{option} takes no value"))),
        Effect::Means(other) => {
            let value = values.first().map(|value| value.to_string_lossy()).unwrap_or_default();
            let mut words: VecDeque<_> = other.split(' ').map(|word| word.replace("{}", &value).into()).collect();
            self::option(words.pop_front().unwrap_or_default(), &mut words)
        }
        _ => Ok((declaration, Given { option, values })),
    }
}

/// Splits `lines` into items. A program's arguments end at a `:` or with its line, and options that no program follows
/// there go with the next. It stops after an option that asks for help or the version.
pub fn split(mut lines: VecDeque<Line>) -> Result<Vec<Item>> {
    let (mut items, mut files) = (Vec::new(), 0);
    while let Some(Line { place, words }) = lines.front_mut() {
        let Some(word) = words.pop_front() else {
            lines.pop_front();
            continue;
        };
        if word == ":" {
            continue;
        }
        if word == "--" || !word.as_bytes().starts_with(b"-") {
            let program = if word == "--" { words.pop_front() } else { Some(word) };
            let arguments = std::iter::from_fn(|| words.pop_front()).take_while(|word| word != ":").collect();
            items.extend(program.map(|program| Item::Program(program, arguments)));
            continue;
        }
        let (declaration, given) = option(word, words).map_err(|failure| located(failure, place))?;
        if let Effect::File = declaration.effect {
            let (path, name) = (given.word(), given.text());
            files += 1;
            if files > MOST_FILES {
                return Err(Failure::usage(format!("{} {name} names itself", given.option)));
            }
            let included = read(&path).map_err(|failure| located(failure, place))?;
            if included.is_empty() {
                return Err(Failure::usage(format!("{name} names no program")));
            }
            included.into_iter().rev().for_each(|line| lines.push_front(line));
            continue;
        }
        items.push(Item::Choice(Choice { declaration, given, place: place.clone() }));
        if matches!(declaration.effect, Effect::Help | Effect::Version) {
            break;
        }
    }
    Ok(items)
}
