//! Writes the ranks' output. It has a thread of its own, so a slow reader never delays PMI or signals.
//!
//! Lines stay whole, and yet a prompt or a progress bar shows: an unfinished line is passed on after a moment, and the
//! other ranks' text then waits a while for its end.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use super::map::Map;
use super::message::Chunk;
use super::routing::{Fields, Routing, expand};
use crate::failure::Result;

/// The most that is held for one stream. A longer line is passed on in pieces.
const LONGEST_LINE: usize = 16 << 20;
/// How long an unfinished line is held.
const PROMPT_DELAY: Duration = Duration::from_millis(100);
/// How long text waits for the end of another rank's line, before it starts a new one.
const LINE_TIMEOUT: Duration = Duration::from_millis(1200);
/// How much is dropped for a reader that has gone. Beyond it the ranks get SIGPIPE, so that `yes | head` ends.
const MOST_DROPPED: usize = 16 << 20;

enum Item {
    Chunk(Chunk),
    /// The launcher's own text, for its standard error.
    Note(String),
}

/// What the relay tells the launcher.
pub enum Feedback {
    /// It has room for this many more bytes.
    Taken(usize),
    /// Nobody reads this stream.
    Unread { rank: usize, stream: usize },
}

/// One rank's standard output or standard error. Its index is twice the rank, plus one for the second.
#[derive(Default)]
struct Stream {
    sink: usize,
    pid: u32,
    held: Vec<u8>,
    /// How much of `held` is whole lines.
    finished: usize,
    /// When the oldest byte of `held` arrived, by [`Relay::clock`].
    since: Duration,
    /// More is on its way, so the relay is behind and the rank has not paused.
    has_more: bool,
    is_closed: bool,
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
    /// The streams that hold text.
    holders: BTreeSet<usize>,
    sinks: Vec<Sink>,
    /// The sink that is the launcher's standard error.
    errors: usize,
    label: String,
    map: Map,
    started: Instant,
    /// The time spent in writing.
    blocked: Duration,
    error: Option<io::Error>,
}

impl Relay {
    /// A clock that stands still while a slow reader holds the relay up, since the ranks cannot be heard meanwhile.
    fn clock(&self) -> Duration {
        self.started.elapsed().saturating_sub(self.blocked)
    }

    /// Writes `bytes`, and closes the sink if that fails. That is an error, unless the reader has merely gone.
    fn write(&mut self, sink: usize, mut bytes: &[u8]) {
        let (Sink { file, dropped, .. }, began) = (&mut self.sinks[sink], Instant::now());
        while let Some(open) = file.as_ref().filter(|_| !bytes.is_empty()) {
            match rustix::io::write(open, bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(Errno::AGAIN | Errno::INTR) => drop(poll(&mut [PollFd::new(open, PollFlags::OUT)], None)),
                Err(Errno::PIPE | Errno::BADF | Errno::CONNRESET) => *file = None,
                // A terminal that has hung up.
                Err(Errno::IO) if open.metadata().is_ok_and(|it| !it.is_file()) => *file = None,
                Err(cause) => {
                    *file = None;
                    self.error = Some(cause.into());
                }
            }
        }
        *dropped += bytes.len();
        self.blocked += began.elapsed();
    }

    /// The stream of another rank that has an unfinished line in the sink of stream `index`.
    fn in_the_way(&self, index: usize) -> Option<&Stream> {
        let other = self.sinks[self.streams[index].sink].mid_line.filter(|other| other / 2 != index / 2)?;
        Some(&self.streams[other])
    }

    /// How much of what is held for stream `index` should be passed on now.
    fn due(&self, index: usize) -> usize {
        let stream = &self.streams[index];
        let (waited, is_full) = (self.clock().saturating_sub(stream.since), stream.held.len() > LONGEST_LINE);
        let must_wait = self.in_the_way(index).is_some_and(|other| {
            let is_over = other.is_closed && other.held.is_empty() && stream.finished > 0;
            !is_over && (waited < LINE_TIMEOUT || other.has_more)
        });
        if must_wait && !is_full {
            0
        } else if stream.finished > 0 {
            stream.finished
        } else if is_full || waited >= PROMPT_DELAY && !stream.has_more {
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
        let (rank, now, seconds) = (index / 2, self.clock(), self.started.elapsed().as_secs());
        let (stream, host, size) = (&mut self.streams[index], self.map.host_name(rank), self.map.size());
        let label = expand(&self.label, &Fields { rank, size, host, pid: stream.pid, stream: index % 2, seconds });
        let (sink, mut text) = (&mut self.sinks[stream.sink], Vec::with_capacity(length));
        for line in stream.held[..length].split_inclusive(|byte| *byte == b'\n') {
            if sink.mid_line != Some(index) {
                if sink.mid_line.is_some() && (interrupt || !label.is_empty()) {
                    text.push(b'\n');
                }
                text.extend(label.as_bytes());
            }
            text.extend(line);
            sink.mid_line = (!line.ends_with(b"\n")).then_some(index);
        }
        stream.held.drain(..length);
        stream.finished = 0;
        stream.since = now;
        if stream.held.is_empty() {
            self.holders.remove(&index);
        }
        self.write(self.streams[index].sink, &text);
    }

    /// The streams that hold text: first those that continue a line, then the oldest.
    fn in_turn(&self) -> Vec<usize> {
        let mut holders: Vec<_> = self.holders.iter().copied().collect();
        holders.sort_by_key(|&i| (self.sinks[self.streams[i].sink].mid_line != Some(i), self.streams[i].since));
        holders
    }

    fn take(&mut self, Chunk { rank, pid, stream, bytes, has_more }: Chunk, post: &impl Fn(Feedback)) {
        let (index, now) = (2 * rank + stream, self.clock());
        let it = &mut self.streams[index];
        it.pid = pid;
        it.has_more = has_more;
        it.is_closed = bytes.is_empty();
        if it.is_closed {
            return;
        }
        if self.holders.insert(index) {
            it.since = now;
        }
        if let Some(newline) = bytes.iter().rposition(|byte| *byte == b'\n') {
            it.finished = it.held.len() + newline + 1;
        }
        it.held.extend(bytes);
        if self.sinks[it.sink].dropped > MOST_DROPPED {
            post(Feedback::Unread { rank, stream });
        }
    }

    fn note(&mut self, text: &str) {
        let newline = if self.sinks[self.errors].mid_line.take().is_some() { "\n" } else { "" };
        self.write(self.errors, format!("{newline}{}\n", text.trim_end()).as_bytes());
    }

    /// Runs until the sender of `items` has gone.
    fn run(mut self, items: Receiver<Item>, post: impl Fn(Feedback)) -> io::Result<()> {
        loop {
            let first = match items.recv_timeout(if self.holders.is_empty() { Duration::MAX } else { PROMPT_DELAY }) {
                Err(RecvTimeoutError::Disconnected) => break,
                first => first.ok(),
            };
            let mut taken = 0;
            for item in first.into_iter().chain(items.try_iter()) {
                match item {
                    Item::Chunk(chunk) => {
                        taken += chunk.cost();
                        self.take(chunk, &post);
                    }
                    Item::Note(text) => self.note(&text),
                }
            }
            if taken > 0 {
                post(Feedback::Taken(taken));
            }
            for index in self.in_turn() {
                self.emit(index, self.due(index), self.in_the_way(index).is_some());
            }
        }
        for index in self.in_turn() {
            self.emit(index, self.streams[index].finished, self.in_the_way(index).is_some());
        }
        // Last lines without a newline come at the very end, where no whole line can run into them.
        for index in self.in_turn() {
            self.emit(index, self.streams[index].held.len(), false);
        }
        self.error.map_or(Ok(()), Err)
    }
}

pub struct Output {
    items: Sender<Item>,
    thread: JoinHandle<io::Result<()>>,
}

impl Output {
    /// Opens the files of `routing`. `post` gets the feedback, on another thread.
    pub fn start(routing: &Routing, map: &Map, post: impl Fn(Feedback) + Send + 'static) -> Result<Self> {
        let sinks = routing.open_sinks(&(0..map.size()).map(|rank| map.host_name(rank)).collect::<Vec<_>>())?;
        let relay = Relay {
            streams: sinks.routes.iter().flatten().map(|&sink| Stream { sink, ..Stream::default() }).collect(),
            holders: BTreeSet::new(),
            sinks: sinks.files.into_iter().map(|file| Sink { file: Some(file), dropped: 0, mid_line: None }).collect(),
            errors: sinks.errors,
            label: routing.label.clone(),
            map: map.clone(),
            started: Instant::now(),
            blocked: Duration::ZERO,
            error: None,
        };
        let (items, received) = channel();
        Ok(Self { items, thread: std::thread::Builder::new().spawn(move || relay.run(received, post))? })
    }

    pub fn send(&self, chunk: Chunk) {
        let _ = self.items.send(Item::Chunk(chunk));
    }

    pub fn note(&self, text: String) {
        let _ = self.items.send(Item::Note(text));
    }

    /// Returns when all that was sent has been passed on.
    pub fn finish(self) -> io::Result<()> {
        drop(self.items);
        self.thread.join().expect("the relay does not panic")
    }
}
