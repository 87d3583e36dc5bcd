//! Numbers, lists and files, as the command line gives them.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;

use crate::failure::{Failure, Result};

/// The most bytes that are read from a file. It exceeds any list of hosts, and stops at an endless file.
const LONGEST_FILE: u64 = 64 << 20;
/// The most numbers in a list of ranges.
const LONGEST_LIST: usize = 1 << 16;

/// A whole number above zero, given for `what`.
pub fn count(what: &str, text: &str) -> Result<usize> {
    let number = text.trim().parse::<i32>().ok().filter(|number| *number > 0);
    number.map(|n| n as usize).ok_or_else(|| Failure::usage(format!("{what} needs a number above 0, not `{text}`")))
}

/// With `,` as the separator, `0,2-3` is 0, 2 and 3.
pub fn numbers(text: &str, separator: char) -> Option<Vec<usize>> {
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.trim().parse::<u32>().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
    };
    let ranges: Vec<_> = text.split(separator).map(range).collect::<Option<_>>()?;
    let numbers: Vec<_> = ranges.into_iter().flatten().take(LONGEST_LIST + 1).map(|number| number as usize).collect();
    Some(numbers).filter(|numbers| numbers.len() <= LONGEST_LIST)
}

pub fn split_assignment(word: &OsStr) -> Option<(OsString, OsString)> {
    let bytes = word.as_bytes();
    let at = bytes.iter().position(|byte| *byte == b'=')?;
    Some((OsStr::from_bytes(&bytes[..at]).into(), OsStr::from_bytes(&bytes[at + 1..]).into()))
}

/// The items of a list with commas between them.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// A truth value, in the words of any of the three launchers.
pub fn truth(what: &str, text: &str) -> Result<bool> {
    match &*text.trim().to_lowercase() {
        "true" | "t" | "yes" | "y" | "on" | "enable" | "enabled" => Ok(true),
        "false" | "f" | "no" | "n" | "off" | "disable" | "disabled" => Ok(false),
        other => match other.parse::<i64>() {
            Ok(number) => Ok(number != 0),
            Err(_) => Err(Failure::usage(format!("{what} takes 1 or 0, not `{text}`"))),
        },
    }
}

/// A line of a file that is not blank.
pub struct Line {
    /// The file's name and the line's number, for messages.
    pub place: String,
    pub bytes: Vec<u8>,
}

impl Line {
    /// The line up to its first `#`, or `None` if that is blank.
    fn without_comment(&self) -> Option<String> {
        let text = String::from_utf8_lossy(&self.bytes);
        Some(text.split('#').next()?.trim().to_owned()).filter(|text| !text.is_empty())
    }
}

/// Reads a file that has an `entry` on each line, with the line ends of any system.
pub fn read_lines(path: &OsStr, entry: &str) -> Result<Vec<Line>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(LONGEST_FILE).read_to_end(&mut bytes))
        .map_err(|error| Failure::usage(format!("cannot read {}: {error}", path.display())))?;
    if bytes.contains(&0) || bytes.len() as u64 == LONGEST_FILE {
        return Err(Failure::usage(format!("{} is not a text file with a {entry} on each line", path.display())));
    }
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let lines = text.split(|&byte| byte == b'\n');
    let lines = lines.flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).split(|&byte| byte == b'\r'));
    let numbered = (1..).zip(lines.map(<[u8]>::trim_ascii)).filter(|(_, line)| !line.is_empty());
    let line = |(number, bytes): (usize, &[u8])| Line {
        place: format!("{}, line {number}", path.display()),
        bytes: bytes.to_vec(),
    };
    Ok(numbered.map(line).collect())
}

/// Parses each line of a file in which `#` begins a comment. There must be some `entry`.
pub fn read_entries<T>(path: &OsStr, entry: &str, mut parse: impl FnMut(&str) -> Result<T>) -> Result<Vec<T>> {
    let mut entries = Vec::new();
    for line in read_lines(path, entry)? {
        if let Some(text) = line.without_comment() {
            entries.push(parse(&text).map_err(|failure| failure.at(&line.place))?);
        }
    }
    if entries.is_empty() {
        return Err(Failure::usage(format!("{} names no {entry}", path.display())));
    }
    Ok(entries)
}
