//! The one file that all ranks add their events to. It is a whole JSON array between any two writes.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::bootstrap::Name;
use crate::os::{self, RangeLock};

/// The bytes whose locks say who is writing, and whose job the file belongs to.
const WRITER: std::ops::Range<u64> = 0..1;
const OWNER: std::ops::Range<u64> = 1..2;
/// The longest that an event can be, in bytes.
const LONGEST: u64 = 16 << 10;
/// A writer gives up once the file has been locked, and has not grown, for this long.
const STALLED: Duration = Duration::from_secs(10);
/// The first and the longest pause between two tries for the lock.
const FIRST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

/// Whether `path` is a device such as `/dev/null`, which holds nothing and belongs to no job.
pub fn is_device(path: &str) -> bool {
    std::fs::metadata(path).is_ok_and(|it| it.file_type().is_char_device())
}

fn open(path: &str) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Empties the file and keeps it for this process, unless a job that is running has it, such as the one that started this.
pub fn claim(path: &str) -> io::Result<Option<File>> {
    let file = open(path)?;
    if is_device(path) {
        return Ok(Some(file));
    }
    os::try_lock_range(&file, OWNER)?.then(|| file.set_len(0).map(|()| file)).transpose()
}

fn wall_clock() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub fn write_header(file: &File, job: Name) -> io::Result<()> {
    let args = json!({"job": job, "epoch_ns": wall_clock().as_nanos() as u64});
    let header = format!("[{}\n]", json!({"ph": "M", "pid": 0, "name": "underway", "args": args}));
    if let Err(cause) = os::without_size_signal(|| file.write_all_at(header.as_bytes(), 0)) {
        return file.set_len(0).and(Err(cause));
    }
    file.sync_data()
}

/// The file if it is this job's, and the time on [`os::now`]'s clock that its events count from.
pub fn join(path: &str, claimed: Option<File>, job: Name) -> io::Result<Option<(File, Duration)>> {
    let (file, mut start) = (claimed.map_or_else(|| open(path), Ok)?, [0; 256]);
    let len = file.read_at(&mut start, 1)?;
    let header = serde_json::Deserializer::from_slice(&start[..len]).into_iter::<Value>().next().and_then(Result::ok);
    let epoch = header.filter(|it| it["args"]["job"] == job).and_then(|it| it["args"]["epoch_ns"].as_u64());
    Ok(epoch.map(|epoch| (file, (os::now() + Duration::from_nanos(epoch)).saturating_sub(wall_clock()))))
}

/// Takes the writer's lock without sleeping in the kernel. That looks for deadlocks between whole processes, and would fail this
/// wait or the program's own if another thread held a lock on some other file.
fn lock_writer(file: &File) -> io::Result<()> {
    let (mut pause, mut len, mut since) = (FIRST_PAUSE, None, os::now());
    while !os::try_lock_range(file, WRITER)? {
        let present = Some(file.metadata()?.len());
        if present != len {
            len = present;
            since = os::now();
        } else if os::now() - since > STALLED {
            return Err(io::Error::other("another process keeps it locked"));
        }
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(2 * pause);
    }
    Ok(())
}

/// Appends `events`, whole lines that each start with a comma. They replace the closing bracket, or what a killed
/// writer has left.
pub fn append(file: &File, events: &mut String) -> io::Result<()> {
    lock_writer(file)?;
    events.push(']');
    let write = || {
        let end = file.metadata()?.len();
        let mut tail = vec![0; end.min(LONGEST) as usize];
        let start = end - tail.len() as u64;
        file.read_exact_at(&mut tail, start)?;
        let at = start + tail.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at as u64 + 1);
        let outcome = file.write_all_at(events.as_bytes(), at);
        if outcome.is_err() {
            file.write_all_at(b"]", at).and_then(|()| file.set_len(at + 1))?;
        } else if at + (events.len() as u64) < end {
            file.set_len(at + events.len() as u64)?;
        }
        outcome
    };
    os::without_size_signal(write).and(os::lock_range(file, RangeLock::Unlock, WRITER))
}

#[test]
fn a_torn_write_is_mended_by_the_next() {
    let path = std::env::temp_dir().join(format!("underway-trace-{}", std::process::id())).display().to_string();
    let file = claim(&path).unwrap().unwrap();
    write_header(&file, 7).unwrap();
    append(&file, &mut ",1\n".into()).unwrap();
    file.write_all_at(b",2\n,{\"torn and longer", file.metadata().unwrap().len() - 1).unwrap();
    append(&file, &mut ",3\n".into()).unwrap();
    let all: Vec<Value> = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    assert_eq!(all[1..], [1, 2, 3]);
    assert!(join(&path, None, 8).unwrap().is_none() && join(&path, None, 7).unwrap().is_some());
    std::fs::remove_file(path).unwrap();
}
