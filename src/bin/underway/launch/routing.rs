//! Where each rank's output goes: to the launcher's own, or into files.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use underway::os::host_name;

use crate::failure::{Failure, Result};

#[derive(Default, Debug)]
pub struct Routing {
    /// A pattern that begins each line.
    pub label: Option<String>,
    /// Patterns for files that take the place of our standard output and standard error.
    pub files: [Option<String>; 2],
    /// A folder that gets a copy of each rank's output.
    pub copies: Option<PathBuf>,
    /// Standard error goes where standard output does.
    pub is_merged: bool,
}

/// The destination of one rank's standard output or standard error.
pub struct Route {
    pub rank: usize,
    pub sink: usize,
    pub copy: Option<File>,
}

/// Fills in one of Hydra's patterns. A job on one host has only group 0 and proxy 0.
pub fn expand(pattern: &str, rank: usize, seconds: u64) -> String {
    let (mut text, mut letters) = (String::new(), pattern.chars());
    while let Some(letter) = letters.next() {
        match (letter == '%').then(|| letters.next()).flatten() {
            None | Some('%') => text.push(letter),
            Some('r') => text += &rank.to_string(),
            Some('h') => text += &host_name(),
            Some('t') => text += &seconds.to_string(),
            Some('g' | 'p') => text.push('0'),
            Some(other) => text.extend(['%', other]),
        }
    }
    text
}

fn create(path: &Path) -> Result<File> {
    let folders = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    let file = folders.and_then(|()| File::create(path));
    file.map_err(|error| Failure::new(format!("cannot write {}: {error}", path.display())))
}

impl Routing {
    /// Opens the sinks, each file once however many names it has, and makes two routes for each of `size` ranks.
    pub fn open(&self, size: usize) -> Result<(Vec<File>, Vec<Route>)> {
        let (mut sinks, mut places) = (Vec::new(), HashMap::new());
        let mut add = |file: File| {
            let identity = file.metadata().map(|it| (it.dev(), it.ino()))?;
            io::Result::Ok(*places.entry(identity).or_insert_with(|| {
                sinks.push(file);
                sinks.len() - 1
            }))
        };
        let own = [
            add(io::stdout().as_fd().try_clone_to_owned()?.into())?,
            add(io::stderr().as_fd().try_clone_to_owned()?.into())?,
        ];
        let (mut routes, digits) = (Vec::<Route>::new(), size.to_string().len());
        for (rank, stream) in (0..size).flat_map(|rank| [(rank, 0), (rank, 1)]) {
            if let (1, true, Some(output)) = (stream, self.is_merged, routes.last()) {
                routes.push(Route { copy: output.copy.as_ref().map(File::try_clone).transpose()?, ..*output });
                continue;
            }
            let sink = match &self.files[stream] {
                Some(pattern) => add(create(expand(pattern, rank, 0).as_ref())?)?,
                None => own[stream],
            };
            // Open MPI's layout, in which the user's job is number 1.
            let name = format!("1/rank.{rank:0digits$}/{}", ["stdout", "stderr"][stream]);
            let copy = self.copies.as_ref().map(|folder| create(&folder.join(name))).transpose()?;
            routes.push(Route { rank, sink, copy });
        }
        Ok((sinks, routes))
    }
}
