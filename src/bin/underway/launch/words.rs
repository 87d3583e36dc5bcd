//! Numbers, lists and files, as the command line gives them.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;

use crate::failure::{Failure, Result};

/// The most bytes that are read from a file. It exceeds any list of hosts, and stops at an endless file.
const LONGEST_FILE: u64 = 64 << 20;

/// A whole number above zero, given for `what`.
pub fn count(what: &str, text: &str) -> Result<usize> {
    let number = text.trim().parse::<i32>().ok().filter(|number| *number > 0);
    number.map(|n| n as usize).ok_or_else(|| Failure::usage(format!("{what} needs a number above 0, not `{text}`")))
}

/// With `,` as the separator, `0,2-3` is 0, 2 and 3.
pub fn numbers(text: &str, separator: char) -> Option<Vec<usize>> {
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.trim().parse::<u16>().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
    };
    let ranges: Vec<_> = text.split(separator).map(range).collect::<Option<_>>()?;
    Some(ranges.into_iter().flatten().take(1 << 16).map(usize::from).collect())
}

pub fn split_assignment(word: &OsStr) -> Option<(OsString, OsString)> {
    let bytes = word.as_bytes();
    let at = bytes.iter().position(|byte| *byte == b'=')?;
    Some((OsStr::from_bytes(&bytes[..at]).into(), OsStr::from_bytes(&bytes[at + 1..]).into()))
}

/// The lines of a host file or a configuration file, without comments and blanks. There must be some `entry`.
pub fn read_lines(path: &OsStr, entry: &str) -> Result<Vec<String>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(LONGEST_FILE).read_to_end(&mut bytes))
        .map_err(|error| Failure::usage(format!("cannot read {}: {error}", path.display())))?;
    if bytes.contains(&0) || bytes.len() as u64 == LONGEST_FILE {
        return Err(Failure::usage(format!("{} is not a text file with a {entry} on each line", path.display())));
    }
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.trim_start_matches('\u{feff}').lines().map(|line| line.split('#').next().unwrap_or("").trim());
    let lines: Vec<_> = lines.filter(|line| !line.is_empty()).map(String::from).collect();
    if lines.is_empty() {
        return Err(Failure::usage(format!("{} names no {entry}", path.display())));
    }
    Ok(lines)
}
