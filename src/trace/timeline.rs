//! One rank's events, in the JSON trace format. The rank is the process.

use std::collections::VecDeque;
use std::fmt::{self, Display, Write};
use std::fs::File;
use std::hash::BuildHasher;
use std::time::Duration;

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde_json::json;

use super::file;
use crate::bootstrap::{self, Rank};
use crate::diagnosis::{self, CallSite};

/// The events are written once they have this many bytes, or the last write is this old.
const BUFFER: usize = 64 << 10;
const PERIOD: Duration = Duration::from_millis(100);
/// Tests and probes that follow each other this closely become one slice.
const GAP: Duration = Duration::from_micros(20);

/// What one of the program's messages is matched by.
#[derive(Clone, Copy)]
pub struct Label {
    pub context: u64,
    pub source: i32,
    pub tag: i32,
}

/// How many messages of one context have gone to each peer, or come from it. Both ends count them in the order of the wire,
/// and so agree on an arrow's id.
type Counts = FxHashMap<Rank, u64>;

/// The messages that have come in one context.
#[derive(Default)]
struct Arrivals {
    counts: Counts,
    /// The arrows of those that wait for a receive, by source and tag.
    unmatched: FxHashMap<(i32, i32), VecDeque<u64>>,
}

/// Counts one more message with `peer`, and gives its arrow's id. `ends` are the sender and the receiver.
fn next_arrow(counts: &mut Counts, peer: Rank, context: u64, ends: (Rank, Rank)) -> u64 {
    let count = counts.entry(peer).or_default();
    *count += 1;
    FxBuildHasher.hash_one((context, ends, *count))
}

#[derive(Clone, Copy)]
pub struct Slice {
    pub name: &'static str,
    pub site: CallSite,
    pub start: Duration,
    pub end: Duration,
    pub calls: u64,
}

/// Microseconds, to the nanosecond.
struct Micros(Duration);

impl Display for Micros {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let nanos = self.0.as_nanos() as u64;
        write!(out, "{}.{:03}", nanos / 1000, nanos % 1000)
    }
}

#[derive(Default)]
pub struct Timeline {
    /// `None` after a write has failed.
    file: Option<File>,
    origin: Duration,
    rank: Rank,
    events: String,
    written: Duration,
    /// Each thread's last slice, while more calls may join it.
    loops: FxHashMap<i32, Slice>,
    /// The counts of sends and of arrivals, by context.
    sends: FxHashMap<u64, Counts>,
    arrivals: FxHashMap<u64, Arrivals>,
    transfers: u64,
    /// The call sites as JSON strings, and those among them that still are addresses.
    sites: FxHashMap<CallSite, String>,
    unnamed: Vec<CallSite>,
}

impl Timeline {
    pub fn new(file: File, origin: Duration, rank: Rank, title: &str) -> Self {
        let mut timeline = Self { file: Some(file), origin, rank, written: origin, ..Self::default() };
        timeline.describe(0, "process_name", json!({"name": format!("rank {rank}: {title}")}));
        timeline.describe(0, "process_sort_index", json!({"sort_index": rank}));
        timeline
    }

    fn describe(&mut self, thread: i32, what: &str, args: serde_json::Value) {
        let _ = writeln!(
            self.events,
            ",{}",
            json!({"ph": "M", "pid": self.rank, "tid": thread, "name": what, "args": args})
        );
    }

    pub fn name_thread(&mut self, thread: i32, name: &str) {
        self.describe(thread, "thread_name", json!({"name": name}));
    }

    /// `name` is the library's own, and `rest` has more fields.
    pub fn event(&mut self, phase: char, thread: i32, time: Duration, name: &str, rest: fmt::Arguments) {
        let (rank, time) = (self.rank, Micros(time.saturating_sub(self.origin)));
        let _ = writeln!(
            self.events,
            r#",{{"ph":"{phase}","pid":{rank},"tid":{thread},"ts":{time},"name":"{name}"{rest}}}"#
        );
    }

    fn site(&mut self, site: CallSite) -> String {
        let first_use = || {
            if !site.as_str().is_empty() {
                self.unnamed.push(site);
            }
            json!(site.as_str()).to_string()
        };
        self.sites.entry(site).or_insert_with(first_use).clone()
    }

    /// Turns the sites that are new into lines, all at once since that starts a process.
    fn name_sites(&mut self) {
        let unnamed = std::mem::take(&mut self.unnamed);
        let lines = diagnosis::symbolize(unnamed.iter().map(|site| site.as_str().into()).collect());
        for (site, line) in unnamed.into_iter().zip(lines) {
            let line = json!(line).to_string();
            self.events = self.events.replace(&self.sites[&site], &line);
            self.sites.insert(site, line);
        }
    }

    /// The start of a call that has not ended.
    pub fn begin(&mut self, thread: i32, start: Duration, name: &str, site: CallSite) {
        let site = self.site(site);
        self.event('B', thread, start, name, format_args!(r#","args":{{"site":{site}}}"#));
    }

    fn write_slice(&mut self, thread: i32, Slice { name, site, start, end, calls }: Slice) {
        let (lasted, site) = (Micros(end - start), self.site(site));
        let calls = if calls == 1 { String::new() } else { format!(r#","calls":{calls}"#) };
        self.event('X', thread, start, name, format_args!(r#","dur":{lasted},"args":{{"site":{site}{calls}}}"#));
    }

    pub fn slice(&mut self, thread: i32, new: Slice) {
        let polls = ["MPI_Test", "MPI_Iprobe", "MPI_Improbe", "MPI_Parrived", "MPI_Win_test", "MPI_Request_get"];
        match self.loops.remove(&thread) {
            Some(last)
                if (last.name, last.site) == (new.name, new.site)
                    && (last.end..last.end + GAP).contains(&new.start) =>
            {
                self.loops.insert(thread, Slice { end: new.end, calls: last.calls + 1, ..last });
                return;
            }
            Some(last) => self.write_slice(thread, last),
            None => {}
        }
        if polls.iter().any(|start| new.name.starts_with(start)) {
            self.loops.insert(thread, new);
        } else {
            self.write_slice(thread, new);
        }
    }

    pub fn sent(&mut self, (thread, now): (i32, Duration), to: Rank, label: Label, len: usize, comm: &str) {
        let id = next_arrow(self.sends.entry(label.context).or_default(), to, label.context, (self.rank, to));
        let (tag, comm) = (label.tag, json!(comm));
        let args = format_args!(r#"{{"to":{to},"tag":{tag},"bytes":{len},"communicator":{comm}}}"#);
        self.event('s', thread, now, "message", format_args!(r#","cat":"message","id":"{id:#x}","args":{args}"#));
    }

    pub fn arrived(&mut self, from: Rank, Label { context, source, tag }: Label) {
        let arrivals = self.arrivals.entry(context).or_default();
        let id = next_arrow(&mut arrivals.counts, from, context, (from, self.rank));
        arrivals.unmatched.entry((source, tag)).or_default().push_back(id);
    }

    pub fn matched(&mut self, (thread, now): (i32, Duration), Label { context, source, tag }: Label) -> Option<()> {
        let unmatched = &mut self.arrivals.get_mut(&context)?.unmatched;
        let mut ids = unmatched.remove(&(source, tag))?;
        let id = ids.pop_front()?;
        if !ids.is_empty() {
            unmatched.insert((source, tag), ids);
        }
        self.event('f', thread, now, "message", format_args!(r#","cat":"message","id":"{id:#x}","bp":"e""#));
        Some(())
    }

    pub fn retire_sends(&mut self, context: u64) {
        self.sends.remove(&context);
    }

    pub fn retire_receives(&mut self, context: u64) {
        self.arrivals.remove(&context);
    }

    /// Transfers overlap, so they lie on tracks of their own, which `name` chooses.
    pub fn transfer(
        &mut self,
        (thread, now): (i32, Duration),
        since: Option<Duration>,
        name: &str,
        peer: Rank,
        len: usize,
    ) {
        self.transfers += 1;
        let track = format!(r#","cat":"bytes","id2":{{"local":"{:#x}"}}"#, self.transfers);
        let phase = if since.is_some() { 'b' } else { 'n' };
        let rest = format_args!(r#"{track},"args":{{"peer":{peer},"bytes":{len}}}"#);
        self.event(phase, thread, since.unwrap_or(now), name, rest);
        if since.is_some() {
            self.event('e', thread, now, name, format_args!("{track}"));
        }
    }

    pub fn is_due(&self, now: Duration) -> bool {
        self.events.len() >= BUFFER || now >= self.written + PERIOD
    }

    pub fn write(&mut self, now: Duration) {
        std::mem::take(&mut self.loops).into_iter().for_each(|(thread, last)| self.write_slice(thread, last));
        self.name_sites();
        if let Some(file) = self.file.as_ref().filter(|_| !self.events.is_empty())
            && let Err(cause) = file::append(file, &mut self.events)
        {
            bootstrap::say(format_args!("the trace ends here, since it cannot be written: {cause}"));
            self.file = None;
        }
        self.events.clear();
        self.written = now;
    }
}
