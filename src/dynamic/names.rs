//! Published names. All of a user's jobs on a host see them, and under our launcher or Hydra so do all the hosts of a job.
//!
//! Each is a file that its publisher keeps locked, so a name ends with its process. Two jobs may publish the same one,
//! and each then finds its own.

use std::fs::{self, DirBuilder, File};
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::bootstrap::Job;
use crate::error::{Context, Result};
use crate::os::{self, sync};

static HELD: Mutex<Vec<(PathBuf, File)>> = Mutex::new(Vec::new());

fn folder() -> Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = std::env::temp_dir().join(format!("underway-names-{user}"));
    let _ = DirBuilder::new().mode(0o700).create(&folder);
    let status = fs::symlink_metadata(&folder).context(format_args!("cannot make {}", folder.display()))?;
    let is_private = status.is_dir() && status.uid() == user && status.mode() & 0o077 == 0;
    ensure!(is_private, Other, "{} is not this user's private folder: set TMPDIR to another place", folder.display());
    Ok(folder)
}

/// Encodes a service's name, which may have any characters.
fn key(service: &str) -> String {
    format!("{:016x}", rustc_hash::FxBuildHasher.hash_one(service))
}

fn own_path(job: &Job, service: &str) -> Result<PathBuf> {
    Ok(folder()?.join(format!("{}.{:x}", key(service), job.name)))
}

/// The port in a file, unless its publisher has ended. Then the file is removed.
fn read(path: &Path) -> Option<String> {
    let file = File::open(path).ok()?;
    if file.try_lock_shared().is_ok() {
        let _ = fs::remove_file(path);
        return None;
    }
    io::read_to_string(file).ok()
}

pub fn publish(job: &Job, service: &str, port: &str) -> Result<()> {
    let path = own_path(job, service)?;
    ensure!(read(&path).is_none(), Service, "`{service}` has been published already");
    // Nobody may find it before it is locked and whole.
    let draft = path.with_file_name(format!("draft.{:x}", os::random()));
    let made = File::create_new(&draft).and_then(|mut file| {
        file.lock().and_then(|()| file.write_all(port.as_bytes())).and_then(|()| fs::hard_link(&draft, &path))?;
        Ok(file)
    });
    let _ = fs::remove_file(&draft);
    let file = made.map_err(|cause| error!(Service, "cannot publish `{service}` in {}: {cause}", path.display()))?;
    sync::lock(&HELD).push((path, file));
    if port.len() < 256 && !port.contains([' ', '=', '\n']) {
        job.ask_name_service(&format!("publish_name service={} port={port}", key(service)));
    }
    Ok(())
}

pub fn unpublish(job: &Job, service: &str) -> Result<()> {
    let (path, was_known) =
        (own_path(job, service)?, job.ask_name_service(&format!("unpublish_name service={}", key(service))));
    let was_here = fs::remove_file(&path).is_ok();
    sync::lock(&HELD).retain(|held| held.0 != path);
    ensure!(was_here || was_known.is_some(), Service, "`{service}` has not been published by this job");
    Ok(())
}

pub fn lookup(job: &Job, service: &str) -> Result<String> {
    let (own, key) = (own_path(job, service)?, key(service));
    let newest = || {
        let entries = fs::read_dir(own.parent()?).ok()?.flatten();
        let named = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(key.as_bytes()));
        Some(named.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, read(&entry.path())?))).max()?.1)
    };
    let asked = || job.ask_name_service(&format!("lookup_name service={key}")).filter(|port| !port.is_empty());
    read(&own).or_else(asked).or_else(newest).ok_or_else(|| error!(Name, "nobody has published `{service}`"))
}
