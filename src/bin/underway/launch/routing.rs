//! Where each rank's output goes, and how its lines are labelled.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Result};

/// The names of a rank's two streams, by their index.
const STREAMS: [&str; 2] = ["stdout", "stderr"];

#[derive(Clone, Default, Debug, Serialize, Deserialize)]
pub struct Routing {
    /// A pattern that begins each line.
    pub label: String,
    /// Patterns for files that take the place of the launcher's standard output and standard error.
    pub files: [Option<String>; 2],
    /// Patterns for files that get a copy of each stream. A rank's own host writes them.
    pub copies: [Option<String>; 2],
    /// Only the copies are written.
    pub is_quiet: bool,
    /// Standard error goes where standard output does.
    pub is_merged: bool,
}

/// What a pattern can name.
#[derive(Default)]
pub struct Fields<'a> {
    pub rank: usize,
    pub size: usize,
    pub host: &'a str,
    pub pid: u32,
    pub stream: usize,
    /// The job's age.
    pub seconds: u64,
}

/// Such as "Sun Jan  3 01:47:26 2027", in the local time zone.
fn date() -> String {
    let mut text = [0; 64];
    // SAFETY: `time` accepts null, and `ctime_r` writes at most 26 bytes, with a zero at their end.
    let text = unsafe {
        libc::ctime_r(&libc::time(std::ptr::null_mut()), text.as_mut_ptr());
        std::ffi::CStr::from_ptr(text.as_ptr())
    };
    text.to_string_lossy().trim_end().into()
}

/// Fills in a pattern. Hydra's group and proxy are always 0.
pub fn expand(pattern: &str, fields: &Fields) -> String {
    let (mut text, mut letters) = (String::new(), pattern.chars());
    while let Some(letter) = letters.next() {
        match if letter == '%' { letters.next() } else { None } {
            None | Some('%') => text.push(letter),
            Some('r') => text += &fields.rank.to_string(),
            Some('R') => text += &format!("{:01$}", fields.rank, fields.size.to_string().len()),
            Some('h') => text += fields.host,
            Some('i') => text += &fields.pid.to_string(),
            Some('s') => text += STREAMS[fields.stream],
            Some('t') => text += &fields.seconds.to_string(),
            Some('d') => text += &date(),
            Some('g' | 'p') => text.push('0'),
            Some(other) => text.extend(['%', other]),
        }
    }
    text
}

/// Makes an empty file, and its folders. Writes go to its end, so that several ranks can share it.
fn create(path: &str) -> Result<File> {
    let folders = Path::new(path).parent().map_or(Ok(()), std::fs::create_dir_all);
    let file = folders.and_then(|()| File::create(path)).and_then(|_| File::options().append(true).open(path));
    file.map_err(|error| Failure::new(format!("cannot write {path}: {error}")))
}

/// The files that the launcher writes, each once however many names it has.
#[derive(Default)]
pub struct Sinks {
    pub files: Vec<File>,
    /// The launcher's own standard error.
    pub errors: usize,
    /// The file of each stream of each rank.
    pub routes: Vec<[usize; 2]>,
    by_identity: HashMap<(u64, u64), usize>,
}

impl Sinks {
    fn add(&mut self, file: File) -> io::Result<usize> {
        let identity = file.metadata().map(|it| (it.dev(), it.ino()))?;
        let index = *self.by_identity.entry(identity).or_insert(self.files.len());
        if index == self.files.len() {
            self.files.push(file);
        }
        Ok(index)
    }
}

impl Routing {
    /// Opens the sinks of a job whose ranks are on `hosts`.
    pub fn open_sinks(&self, hosts: &[&str]) -> Result<Sinks> {
        let (mut sinks, mut by_name) = (Sinks::default(), HashMap::new());
        let output = sinks.add(io::stdout().as_fd().try_clone_to_owned()?.into())?;
        sinks.errors = sinks.add(io::stderr().as_fd().try_clone_to_owned()?.into())?;
        for (rank, host) in hosts.iter().enumerate() {
            let mut route = [output, sinks.errors];
            for (stream, pattern) in self.files.iter().enumerate().take(if self.is_merged { 1 } else { 2 }) {
                let Some(pattern) = pattern else { continue };
                let name = expand(pattern, &Fields { rank, size: hosts.len(), host, stream, ..Fields::default() });
                route[stream] = match by_name.get(&name) {
                    Some(&index) => index,
                    None => sinks.add(create(&name)?)?,
                };
                by_name.insert(name, route[stream]);
            }
            sinks.routes.push(if self.is_merged { [route[0]; 2] } else { route });
        }
        Ok(sinks)
    }

    /// Opens the files that get a copy of the streams of the rank that `fields` describe.
    pub fn open_copies(&self, fields: Fields) -> Result<[Option<File>; 2]> {
        let open = |stream: usize| {
            self.copies[stream]
                .as_ref()
                .map(|pattern| create(&expand(pattern, &Fields { stream, ..fields })))
                .transpose()
        };
        Ok([open(0)?, open(if self.is_merged { 0 } else { 1 })?])
    }
}
