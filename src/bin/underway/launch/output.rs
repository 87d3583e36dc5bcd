//! Relays the ranks' output in whole lines. It has a thread of its own, so a slow reader never delays PMI or signals.

use std::io::{self, IsTerminal, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

/// A line longer than this is passed on in pieces.
const LONGEST_LINE: usize = 16 << 20;
/// How long an unfinished line is held when it may be a prompt.
const PROMPT_DELAY: Duration = Duration::from_millis(100);
/// How long processes that the ranks left behind, such as a `tee`, get to finish writing.
const LINGER: Duration = Duration::from_secs(1);

/// Waits until some of `descriptors` can be read, and gives the index and events of each.
pub fn readable<'a>(
    descriptors: impl Iterator<Item = (usize, BorrowedFd<'a>)>,
    timeout: Option<Duration>,
) -> io::Result<Vec<(usize, PollFlags)>> {
    let (indices, mut polled): (Vec<_>, Vec<_>) =
        descriptors.map(|(index, descriptor)| (index, PollFd::from_borrowed_fd(descriptor, PollFlags::IN))).unzip();
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    rustix::io::retry_on_intr(|| poll(&mut polled, timeout.as_ref()))?;
    Ok(indices.into_iter().zip(polled.iter().map(PollFd::revents)).filter(|(_, events)| !events.is_empty()).collect())
}

/// One rank's standard output or standard error.
struct Stream {
    pipe: Option<OwnedFd>,
    label: String,
    unfinished: Vec<u8>,
}

struct Relay {
    /// Standard outputs at even indices, standard errors at odd ones.
    streams: Vec<Stream>,
    /// For each of our two outputs, the stream whose line it is in the middle of.
    mid_line: [Option<usize>; 2],
    shows_prompts: bool,
    error: Option<io::Error>,
}

fn write_all(sink: BorrowedFd, mut bytes: &[u8]) -> rustix::io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(sink, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => drop(poll(&mut [PollFd::new(&sink, PollFlags::OUT)], None)),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

impl Relay {
    /// Passes on the first `length` bytes that are held for stream `index`.
    fn emit(&mut self, index: usize, length: usize) {
        let (stream, sink) = (&mut self.streams[index], index % 2);
        let mut text = Vec::with_capacity(length);
        for line in stream.unfinished[..length].split_inclusive(|byte| *byte == b'\n') {
            if self.mid_line[sink] != Some(index) && !stream.label.is_empty() {
                text.extend(self.mid_line[sink].map(|_| b'\n'));
                text.extend(stream.label.as_bytes());
            }
            text.extend(line);
            self.mid_line[sink] = (!line.ends_with(b"\n")).then_some(index);
        }
        stream.unfinished.drain(..length);
        if let Err(error) = write_all([io::stdout().as_fd(), io::stderr().as_fd()][sink], &text) {
            // The ranks then get SIGPIPE, as they would without a launcher.
            self.streams.iter_mut().skip(sink).step_by(2).for_each(|stream| stream.pipe = None);
            if error != Errno::PIPE {
                self.error = Some(error.into());
            }
        }
    }

    fn emit_unfinished(&mut self) {
        (0..self.streams.len()).for_each(|index| self.emit(index, self.streams[index].unfinished.len()));
    }

    fn read(&mut self, index: usize, buffer: &mut [u8]) {
        let stream = &mut self.streams[index];
        let Some(pipe) = &stream.pipe else { return };
        let length = rustix::io::retry_on_intr(|| rustix::io::read(pipe, &mut *buffer)).unwrap_or(0);
        if length == 0 {
            // A last line without a newline waits for the end, where no other line can run into it.
            stream.pipe = None;
        }
        let held = stream.unfinished.len();
        stream.unfinished.extend(&buffer[..length]);
        match buffer[..length].iter().rposition(|byte| *byte == b'\n') {
            Some(newline) => self.emit(index, held + newline + 1),
            None if held > LONGEST_LINE => self.emit(index, held + length),
            None => {}
        }
    }

    /// Runs until every pipe has closed, or `LINGER` after `job` has.
    fn run(mut self, job: PipeReader) -> io::Result<()> {
        const JOB: usize = usize::MAX;
        let mut buffer = vec![0; 1 << 16];
        let mut ended: Option<Instant> = None;
        let mut prompted = Instant::now();
        while self.streams.iter().any(|stream| stream.pipe.is_some()) {
            let holds = self.shows_prompts && self.streams.iter().any(|stream| !stream.unfinished.is_empty());
            let pipes = self.streams.iter().enumerate().filter_map(|(i, s)| Some((i, s.pipe.as_ref()?.as_fd())));
            let pipes = pipes.chain(ended.is_none().then_some((JOB, job.as_fd())));
            let ready = readable(pipes, (holds || ended.is_some()).then_some(PROMPT_DELAY))?;
            let overdue = ended.is_some_and(|at| at.elapsed() > LINGER);
            let was_idle = ready.is_empty();
            for (index, events) in ready {
                if index == JOB {
                    ended = Some(Instant::now());
                    continue;
                }
                self.read(index, &mut buffer);
                // What is left in a pipe with no writer is finite, and all of it is owed to a slow reader.
                if overdue && !events.contains(PollFlags::HUP) {
                    self.streams[index].pipe = None;
                }
            }
            if was_idle && overdue {
                break;
            }
            // A lone rank's progress dots never go idle, and cannot be mixed with another's line.
            if holds && (was_idle || self.streams.len() == 2 && prompted.elapsed() > PROMPT_DELAY) {
                self.emit_unfinished();
                prompted = Instant::now();
            }
        }
        self.emit_unfinished();
        self.error.map_or(Ok(()), Err)
    }
}

pub struct Output {
    job: PipeWriter,
    thread: JoinHandle<io::Result<()>>,
}

impl Output {
    /// `ranks` gives the label and the two pipes of each.
    pub fn start(ranks: Vec<(String, [OwnedFd; 2])>) -> io::Result<Self> {
        let shows_prompts = ranks.len() == 1 || io::stdin().is_terminal() && io::stdout().is_terminal();
        let streams = ranks.into_iter().flat_map(|(label, pipes)| {
            pipes.map(|pipe| Stream { pipe: Some(pipe), label: label.clone(), unfinished: Vec::new() })
        });
        let relay = Relay { streams: streams.collect(), mid_line: [None; 2], shows_prompts, error: None };
        let (reader, job) = io::pipe()?;
        Ok(Self { job, thread: std::thread::Builder::new().spawn(move || relay.run(reader))? })
    }

    /// Call when the ranks have ended. Returns when all that they wrote has been passed on.
    pub fn finish(self) -> io::Result<()> {
        drop(self.job);
        self.thread.join().expect("the relay does not panic")
    }
}
