//! Relays the ranks' output. It has a thread of its own, so a slow reader never delays PMI or signals.
//!
//! Lines stay whole, and yet a prompt or a progress bar shows: an unfinished line is passed on after a moment, and the
//! other ranks' text then waits a while for its end.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use super::poll::readable;
use super::routing::{Route, expand};

/// The most that is held for one stream. A longer line is passed on in pieces.
const LONGEST_LINE: usize = 16 << 20;
/// How long an unfinished line is held.
const PROMPT_DELAY: Duration = Duration::from_millis(100);
/// How long text waits for the end of another rank's line, before it starts a new one.
const LINE_TIMEOUT: Duration = Duration::from_millis(1200);
/// How long processes that the ranks left behind, such as a `tee`, get to finish writing.
const LINGER: Duration = Duration::from_secs(1);
/// How much is dropped for a reader that has gone. Beyond it the ranks get SIGPIPE, so that `yes | head` ends.
const MOST_DROPPED: usize = 16 << 20;

/// One rank's standard output or standard error.
struct Stream {
    pipe: Option<OwnedFd>,
    route: Route,
    held: Vec<u8>,
    /// How much of `held` is whole lines.
    finished: usize,
    /// When the oldest byte of `held` arrived.
    since: Instant,
}

impl Stream {
    /// Whether the pipe has unread bytes, so that the relay is behind and the rank has not paused.
    fn has_unread(&self) -> bool {
        self.pipe.as_ref().is_some_and(|pipe| rustix::io::ioctl_fionread(pipe).is_ok_and(|bytes| bytes > 0))
    }
}

struct Sink {
    /// The destination. `None` once a write has failed.
    file: Option<File>,
    dropped: usize,
    /// The stream whose unfinished line was written last.
    mid_line: Option<usize>,
}

struct Relay {
    streams: Vec<Stream>,
    sinks: Vec<Sink>,
    label: String,
    started: Instant,
    error: Option<io::Error>,
}

/// Writes `bytes`, and closes `file` if that fails. The failure is stored in `error`, unless the reader has merely
/// gone.
fn write_all(file: &mut Option<File>, mut bytes: &[u8], error: &mut Option<io::Error>) {
    while let Some(open) = file.as_ref().filter(|_| !bytes.is_empty()) {
        match rustix::io::write(open, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => drop(poll(&mut [PollFd::new(open, PollFlags::OUT)], None)),
            Err(Errno::PIPE | Errno::BADF | Errno::CONNRESET) => *file = None,
            // A terminal that has hung up.
            Err(Errno::IO) if open.metadata().is_ok_and(|it| !it.is_file()) => *file = None,
            Err(cause) => (*file, *error) = (None, Some(cause.into())),
        }
    }
}

impl Relay {
    /// The stream of another rank that has an unfinished line in the sink of stream `index`.
    fn in_the_way(&self, index: usize) -> Option<&Stream> {
        let route = &self.streams[index].route;
        self.sinks[route.sink].mid_line.map(|other| &self.streams[other]).filter(|it| it.route.rank != route.rank)
    }

    /// How much of what is held for stream `index` should be passed on now.
    fn due(&self, index: usize) -> usize {
        let stream = &self.streams[index];
        let (waited, is_full) = (stream.since.elapsed(), stream.held.len() > LONGEST_LINE);
        let must_wait = self.in_the_way(index).is_some_and(|other| match other.pipe {
            None if other.held.is_empty() && stream.finished > 0 => false,
            _ => waited < LINE_TIMEOUT || other.has_unread(),
        });
        if must_wait && !is_full {
            0
        } else if stream.finished > 0 {
            stream.finished
        } else if is_full || waited >= PROMPT_DELAY && !stream.has_unread() {
            stream.held.len()
        } else {
            0
        }
    }

    /// Passes on the first `length` bytes that are held for stream `index`, on a new line if they `interrupt` one.
    fn emit(&mut self, index: usize, length: usize, interrupt: bool) {
        if length == 0 {
            return;
        }
        let stream = &mut self.streams[index];
        let (place, label) =
            (stream.route.sink, expand(&self.label, stream.route.rank, self.started.elapsed().as_secs()));
        let (sink, mut text) = (&mut self.sinks[place], Vec::with_capacity(length));
        for line in stream.held[..length].split_inclusive(|byte| *byte == b'\n') {
            if sink.mid_line != Some(index) {
                text.extend(sink.mid_line.filter(|_| interrupt || !label.is_empty()).map(|_| b'\n'));
                text.extend(label.as_bytes());
            }
            text.extend(line);
            sink.mid_line = (!line.ends_with(b"\n")).then_some(index);
        }
        stream.held.drain(..length);
        write_all(&mut sink.file, &text, &mut self.error);
        stream.finished = 0;
        stream.since = Instant::now();
        sink.dropped += if sink.file.is_none() { length } else { 0 };
        if sink.dropped > MOST_DROPPED {
            self.streams.iter_mut().filter(|stream| stream.route.sink == place).for_each(|stream| stream.pipe = None);
        }
    }

    /// The streams that hold text: first those that continue a line, then the oldest.
    fn holders(&self) -> Vec<usize> {
        let mut holders: Vec<_> = (0..self.streams.len()).filter(|&i| !self.streams[i].held.is_empty()).collect();
        holders.sort_by_key(|&i| (self.sinks[self.streams[i].route.sink].mid_line != Some(i), self.streams[i].since));
        holders
    }

    fn read(&mut self, index: usize, buffer: &mut [u8]) {
        let stream = &mut self.streams[index];
        let Some(pipe) = &stream.pipe else { return };
        let length = rustix::io::retry_on_intr(|| rustix::io::read(pipe, &mut *buffer)).unwrap_or(0);
        if length == 0 {
            stream.pipe = None;
        }
        if stream.held.is_empty() {
            stream.since = Instant::now();
        }
        if let Some(newline) = buffer[..length].iter().rposition(|byte| *byte == b'\n') {
            stream.finished = stream.held.len() + newline + 1;
        }
        stream.held.extend(&buffer[..length]);
        write_all(&mut stream.route.copy, &buffer[..length], &mut self.error);
    }

    /// Runs until every pipe has closed, or `LINGER` after `job` has.
    fn run(mut self, job: PipeReader) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        let mut ended: Option<Instant> = None;
        while self.streams.iter().any(|stream| stream.pipe.is_some()) {
            let holds = self.streams.iter().any(|stream| !stream.held.is_empty());
            let pipes = self.streams.iter().enumerate().filter_map(|(i, s)| Some((Some(i), s.pipe.as_ref()?.as_fd())));
            let pipes = pipes.chain(ended.is_none().then_some((None, job.as_fd())));
            let ready = readable(pipes, (holds || ended.is_some()).then_some(PROMPT_DELAY))?;
            let overdue = ended.is_some_and(|at| at.elapsed() > LINGER);
            if ready.is_empty() && overdue {
                break;
            }
            for (index, events) in ready {
                let Some(index) = index else {
                    ended = Some(Instant::now());
                    continue;
                };
                self.read(index, &mut buffer);
                // What is left in a pipe with no writer is finite, so even a slow reader gets all of it.
                if overdue && !events.contains(PollFlags::HUP) {
                    self.streams[index].pipe = None;
                }
            }
            for index in self.holders() {
                self.emit(index, self.due(index), self.in_the_way(index).is_some());
            }
        }
        for index in self.holders() {
            self.emit(index, self.streams[index].finished, self.in_the_way(index).is_some());
        }
        // Last lines without a newline come at the very end, where no whole line can run into them.
        for index in self.holders() {
            self.emit(index, self.streams[index].held.len(), false);
        }
        self.error.map_or(Ok(()), Err)
    }
}

pub struct Output {
    job: PipeWriter,
    thread: JoinHandle<io::Result<()>>,
}

impl Output {
    pub fn start(pipes: impl Iterator<Item = (OwnedFd, Route)>, sinks: Vec<File>, label: &str) -> io::Result<Self> {
        let started = Instant::now();
        let stream = |(pipe, route)| Stream { pipe: Some(pipe), route, held: Vec::new(), finished: 0, since: started };
        let sinks = sinks.into_iter().map(|file| Sink { file: Some(file), dropped: 0, mid_line: None }).collect();
        let relay = Relay { streams: pipes.map(stream).collect(), sinks, label: label.into(), started, error: None };
        let (reader, job) = io::pipe()?;
        Ok(Self { job, thread: std::thread::Builder::new().spawn(move || relay.run(reader))? })
    }

    /// Call when the ranks have ended. Returns when all that they wrote has been passed on.
    pub fn finish(self) -> io::Result<()> {
        drop(self.job);
        self.thread.join().expect("the relay does not panic")
    }
}
