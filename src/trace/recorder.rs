//! The process's one recorder, which calls and messages tell what happens while tracing is on.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Seek, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::timeline::{Label, Slice, Timeline};
use super::totals::{Calls, Totals};
use super::{file, page};
use crate::bootstrap::{self, Job, Rank};
use crate::config::Settings;
use crate::diagnosis::{self, CallSite};
use crate::error::{Context, Result};
use crate::os;

/// A receive is late if its long message has waited this long for it.
const LATE: Duration = Duration::from_micros(100);
/// The most names of communicators that are told apart.
const NAMES: usize = 256;

static IS_ON: AtomicBool = AtomicBool::new(false);
static RECORDER: Mutex<Option<Recorder>> = Mutex::new(None);

/// Whether no rank can leave this function before all have entered it.
fn synchronizes(name: &str) -> bool {
    ["MPI_Barrier", "MPI_All", "MPI_Reduce_scatter", "MPI_Win_fence"].iter().any(|start| name.starts_with(start))
        && !name.ends_with("_init")
        && name != "MPI_Alloc_mem"
}

/// A call that has not returned, and whether the timeline has been told of its start.
#[derive(Clone, Copy)]
struct Open {
    thread: i32,
    name: &'static str,
    site: CallSite,
    start: Duration,
    /// Since when it counts, and the time in MPI by then.
    charged: (Duration, f64),
    is_written: bool,
}

/// What has been added up for the report.
#[derive(Clone, Default)]
struct Counts {
    totals: Totals,
    sites: FxHashMap<(&'static str, CallSite), Calls>,
}

#[derive(Default)]
struct Recorder {
    timeline: Option<Timeline>,
    /// The report's file, which only rank 0 has.
    report: Option<File>,
    size: usize,
    started: Duration,
    open: Vec<Open>,
    /// When the last call has ended.
    counted_until: Duration,
    names: FxHashMap<u64, String>,
    counts: Counts,
    /// The counts and the time when the program has paused them.
    pause: Option<(Counts, Duration)>,
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Stops recording in a forked child, which must not write its parent's events again.
pub fn stop() {
    IS_ON.store(false, Relaxed);
}

/// Gives `work` the recorder, this thread's id and the time. It does nothing for a signal handler that has interrupted it.
fn with<R>(work: impl FnOnce(&mut Recorder, (i32, Duration)) -> R) -> Option<R> {
    thread_local!(static OWN: Cell<(i32, bool)> = const { Cell::new((0, false)) });
    let (known, _) = Some(OWN.get()).filter(|&(_, is_busy)| is_on() && !is_busy)?;
    let thread = if known == 0 { rustix::thread::gettid().as_raw_nonzero().get() } else { known };
    OWN.set((thread, true));
    let result = RECORDER.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map(|recorder| {
        if let Some(timeline) = recorder.timeline.as_mut().filter(|_| known == 0) {
            timeline.name_thread(thread, &rustix::thread::name().unwrap_or_default().to_string_lossy());
        }
        work(recorder, (thread, os::now()))
    });
    OWN.set((thread, false));
    result
}

/// The files of the trace and the report, which rank 0 makes before the job's last start-up barrier.
pub fn create(settings: &Settings, job: &Job) -> Result<[Option<File>; 2]> {
    let claim = |path: &str| {
        let is_wanted = !path.is_empty() && job.rank == 0;
        let claimed = is_wanted.then(|| file::claim(path)).transpose().context(format_args!("cannot write {path}"))?;
        if let Some(None) = claimed {
            bootstrap::say(format_args!("another job is writing {path}, so this one is left out of it"));
        }
        Ok::<_, crate::error::Error>(claimed.flatten())
    };
    let path = &settings.trace;
    if file::is_device(path) {
        if job.rank == 0 && path != "/dev/null" {
            bootstrap::say(format_args!("there will be no trace, since {path} is a device"));
        }
        return Ok([None, claim(&settings.report)?]);
    }
    ensure!(path.is_empty() || *path != settings.report, Other, "the trace and the report need two files");
    let trace = claim(path)?;
    if let Some(Err(cause)) = trace.as_ref().map(|trace| file::write_header(trace, job.name)) {
        bootstrap::say(format_args!("there will be no trace, since it cannot be written: {cause}"));
    }
    Ok([trace, claim(&settings.report)?])
}

fn command() -> String {
    let mut words: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    if let Some(program) = words.first_mut() {
        program.drain(..program.rfind('/').map_or(0, |at| at + 1));
    }
    words.join(" ").chars().take(200).collect()
}

pub fn start(settings: &Settings, job: &Job, [trace, report]: [Option<File>; 2]) -> Result<()> {
    let path = &settings.trace;
    if path.is_empty() && settings.report.is_empty() {
        return Ok(());
    }
    let joined = (!path.is_empty() && !file::is_device(path)).then(|| file::join(path, trace, job.name)).transpose();
    let joined = joined.context(format_args!("cannot write {path}, which all hosts must share"))?.flatten();
    let title = format!("{} on {}", command(), os::host_name());
    let timeline = joined.map(|(file, origin)| Timeline::new(file, origin, job.rank, &title));
    // A failure shows when the page is written.
    if let Some(file) = report.as_ref().filter(|file| file.metadata().is_ok_and(|it| it.is_file())) {
        let _ = replace_text(file, page::UNFINISHED);
    }
    let recorder = Recorder { timeline, report, size: job.size, started: os::now(), ..Recorder::default() };
    *RECORDER.lock().unwrap_or_else(PoisonError::into_inner) = Some(recorder);
    IS_ON.store(true, Relaxed);
    Ok(())
}

impl Recorder {
    /// Adds a call that ends now.
    fn count(&mut self, Open { name, site, charged: (since, inside_then), .. }: &Open, now: Duration) {
        let (lasted, inside) = ((now - *since).as_secs_f64(), &mut self.counts.totals.inside);
        // Where the calls of several threads overlap, the time counts once.
        *inside =
            (inside_then + lasted).max(*inside + now.saturating_sub(self.counted_until.max(*since)).as_secs_f64());
        self.counted_until = now;
        self.counts.sites.entry((name, *site)).or_default().add(lasted, synchronizes(name));
    }

    /// A thread that waits for a message while another makes calls has been idle, and has cost nothing so far.
    fn excuse_idle_threads(&mut self, active: i32, now: Duration) {
        let is_waiting =
            |name: &str| ["MPI_Recv", "MPI_Probe", "MPI_Mprobe", "MPI_Wait"].iter().any(|it| name.starts_with(it));
        for open in self.open.iter_mut().filter(|open| open.thread != active && is_waiting(open.name)) {
            open.charged = (now, self.counts.totals.inside);
        }
    }

    fn resume(&mut self, now: Duration) {
        if let Some((counts, since)) = self.pause.take() {
            self.counts = counts;
            self.started += now - since;
            self.open.iter_mut().for_each(|open| open.charged = (now, self.counts.totals.inside));
        }
    }

    /// Writes the buffered events. Calls that are under way go in too, so that the trace of a job that hangs shows
    /// where.
    fn write(&mut self, now: Duration, if_due: bool) {
        let Some(timeline) = self.timeline.as_mut().filter(|timeline| !if_due || timeline.is_due(now)) else { return };
        for open in self.open.iter_mut().filter(|open| !open.is_written) {
            timeline.begin(open.thread, open.start, open.name, open.site);
            open.is_written = true;
        }
        timeline.write(now);
    }
}

/// Records the time that `work` takes. `name` is an MPI function, or a visit of the progress thread.
#[inline(always)]
pub fn during<R>(is_shown: bool, name: &'static str, work: impl FnOnce() -> R) -> R {
    if is_shown && is_on() {
        begin(name);
    }
    let result = work();
    if is_shown && is_on() {
        end(name);
    }
    result
}

#[cold]
fn begin(name: &'static str) {
    with(|recorder, (thread, start)| {
        let mut site = CallSite::default();
        if name.starts_with("MPI") {
            site = CallSite::here();
            recorder.excuse_idle_threads(thread, start);
        }
        let charged = (start, recorder.counts.totals.inside);
        recorder.open.push(Open { thread, name, site, start, charged, is_written: false });
        if name == "MPI_Finalize" {
            recorder.write(start, false);
        }
    });
}

#[cold]
fn end(name: &'static str) {
    with(|recorder, (thread, end)| {
        let at = recorder.open.iter().rposition(|open| open.thread == thread && open.name == name)?;
        let open @ Open { site, start, is_written, .. } = recorder.open.remove(at);
        if name.starts_with("MPI") {
            recorder.count(&open, end);
        }
        let timeline = recorder.timeline.as_mut()?;
        match is_written {
            true => timeline.event('E', thread, end, name, format_args!("")),
            false => timeline.slice(thread, Slice { name, site, start, end, calls: 1 }),
        }
        recorder.write(end, name != "MPI_Finalize");
        Some(())
    });
}

/// Leaves what follows out of the report, or no longer.
pub fn set_paused(is_paused: bool) {
    with(|recorder, (_, now)| {
        if is_paused {
            recorder.pause.get_or_insert_with(|| (recorder.counts.clone(), now));
        } else {
            recorder.resume(now);
        }
    });
}

pub fn flush() {
    with(|recorder, (_, now)| recorder.write(now, false));
}

/// Records that a wait has become long.
pub fn note_waiting() {
    with(|recorder, (_, now)| recorder.write(now, true));
}

pub fn name(context: u64, name: &[u8]) {
    with(|recorder, _| recorder.names.insert(context, String::from_utf8_lossy(name).chars().take(128).collect()));
}

/// Forgets a communicator that has been freed.
pub fn retire(context: u64) {
    with(|recorder, _| recorder.names.remove(&context));
    retire_sends(context);
    retire_receives(context);
}

/// This rank will send nothing more in `context`.
pub fn retire_sends(context: u64) {
    with(|recorder, _| recorder.timeline.as_mut().map(|timeline| timeline.retire_sends(context)));
}

/// This rank will receive nothing more in `context`.
pub fn retire_receives(context: u64) {
    with(|recorder, _| recorder.timeline.as_mut().map(|timeline| timeline.retire_receives(context)));
}

/// Records a send. The library's own messages have no label.
#[cold]
pub fn sent(to: Rank, label: Option<Label>, len: usize) {
    with(|Recorder { counts: Counts { totals, .. }, timeline, names, size, open, .. }, (thread, now)| {
        // The receiver may have it by now, so the arrow starts with the call.
        let call = open.iter().rfind(|open| open.thread == thread);
        let moment = (thread, call.map_or(now, |call| call.start + Duration::from_nanos(1)));
        totals.sizes.entry(usize::BITS - len.leading_zeros()).or_default().add(len as f64);
        // The ranks of another job are not in the picture.
        if to as usize >= *size {
            return;
        }
        totals.sent.entry(to).or_default().add(len as f64);
        let Some(label) = label else { return };
        let name = names.get(&label.context).map_or("without a name", String::as_str);
        let listed = if totals.named.len() < NAMES || totals.named.contains_key(name) { name } else { "others" };
        totals.named.entry(listed.into()).or_default().add(len as f64);
        if let Some(timeline) = timeline {
            timeline.sent(moment, to, label, len, name);
        }
    });
}

#[cold]
pub fn arrived(from: Rank, label: Label) {
    with(|it, _| {
        it.timeline.as_mut().filter(|_| (from as usize) < it.size).map(|timeline| timeline.arrived(from, label))
    });
}

#[cold]
pub fn matched(label: Label) {
    with(|recorder, moment| recorder.timeline.as_mut()?.matched(moment, label));
}

/// A message whose bytes are now all in its receive's buffer.
#[derive(Default)]
pub struct Moved {
    pub peer: Rank,
    pub len: usize,
    /// Whether no call of the receiver's has spent time on them.
    pub by_progress_thread: bool,
    /// Of a rendezvous: when it was matched, how long it had waited for that, and whether its sender had to wait too.
    pub since: Option<Duration>,
    pub unclaimed: Duration,
    pub holds_sender: bool,
    /// Whether it had to go through the ring, within a node.
    pub is_copied_twice: bool,
}

#[cold]
pub fn moved(Moved { peer, len, by_progress_thread, since, unclaimed, holds_sender, is_copied_twice }: Moved) {
    with(|Recorder { counts: Counts { totals, .. }, timeline, .. }, moment| {
        let exposed = since.filter(|_| !by_progress_thread).map_or(0.0, |since| (moment.1 - since).as_secs_f64());
        totals.received += len as u64;
        totals.overlapped += if by_progress_thread { len as u64 } else { 0 };
        totals.exposed += exposed;
        if unclaimed >= LATE {
            totals.late.add(exposed + if holds_sender { unclaimed.as_secs_f64() } else { 0.0 });
        }
        if is_copied_twice {
            totals.copied_twice.add(exposed);
        }
        let name = if by_progress_thread { "received while away" } else { "received in a call" };
        timeline.as_mut().filter(|_| len > 0).map(|timeline| timeline.transfer(moment, since, name, peer, len))
    });
}

/// This rank has moved its part of a long message, which the receiver has asked for.
#[cold]
pub fn pushed(peer: Rank, len: usize, since: Duration, by_progress_thread: bool) {
    let name = if by_progress_thread { "sent by the helper" } else { "sent in a call" };
    with(|it, moment| it.timeline.as_mut().map(|timeline| timeline.transfer(moment, Some(since), name, peer, len)));
}

/// This rank's part of the report, as words to send to rank 0. Call it when all ranks have done their work.
pub fn take_totals(has_progress_thread: bool, shares_cpu: bool) -> Vec<u64> {
    let totals = with(|recorder, (thread, now)| {
        recorder.resume(now);
        if let Some(&own) = recorder.open.iter().rfind(|open| open.thread == thread) {
            recorder.count(&own, now);
        }
        let Counts { mut totals, sites } = std::mem::take(&mut recorder.counts);
        for ((name, site), calls) in sites {
            totals.calls.entry(name.into()).or_default().join(calls.sum);
            totals.sites.insert(format!("{name}{site}"), calls);
        }
        let elapsed = now.saturating_sub(recorder.started).as_secs_f64();
        Totals { elapsed, has_progress_thread, shares_cpu, ..totals }
    });
    let mut text = serde_json::to_vec(&totals.unwrap_or_default()).expect("totals are plain data");
    text.resize(text.len().next_multiple_of(8), b' ');
    text.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
}

/// Turns addresses into lines. Sites in one line become one.
fn name_sites(ranks: &mut [Totals]) {
    let sites = Vec::from_iter(ranks.iter().flat_map(|rank| rank.sites.keys().cloned()).collect::<BTreeSet<_>>());
    let lines: FxHashMap<_, _> = sites.iter().zip(diagnosis::symbolize(sites.clone())).collect();
    for rank in ranks {
        for (site, calls) in std::mem::take(&mut rank.sites) {
            rank.sites.entry(lines[&site].clone()).and_modify(|known| known.sum.join(calls.sum)).or_insert(calls);
        }
    }
}

/// A device cannot be emptied, and has not been written to before.
fn replace_text(mut file: &File, text: &str) -> std::io::Result<()> {
    if file.metadata()?.is_file() {
        file.set_len(0).and_then(|()| file.rewind())?;
    }
    os::without_size_signal(|| file.write_all(text.as_bytes()))
}

/// Writes the report, on rank 0. `ranks` has every rank's [`take_totals`].
pub fn write_report(ranks: &[Vec<u64>]) {
    let Some(file) = with(|recorder, _| recorder.report.take()).flatten() else { return };
    let parse =
        |words: &Vec<u64>| serde_json::from_slice(&Vec::from_iter(words.iter().flat_map(|it| it.to_ne_bytes())));
    let mut ranks: Vec<Totals> = ranks.iter().map(|words| parse(words).unwrap_or_default()).collect();
    name_sites(&mut ranks);
    let page = page::page(&command(), &ranks);
    if let Err(cause) = replace_text(&file, &page).and_then(|()| os::close(file)) {
        bootstrap::say(format_args!("cannot write the report: {cause}"));
    }
}
