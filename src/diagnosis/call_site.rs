//! Where the program has called MPI. That is found by unwinding, so a call that nobody asks about pays nothing.
//!
//! A site is written as `[/path/of/module+0xoffset]`, which the `underway` command turns into a function and a line.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Write};
use std::ops::{ControlFlow, Range};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::bootstrap;
use crate::os::{self, CallPath, ForkSafeMutex, Module, Python};

/// What is looked up once, so that a crash or a wait need not.
struct Process {
    program: String,
    own_code: Range<usize>,
    python: Option<Python>,
}

const MOST_PATHS: usize = 256;

struct Sites {
    /// The site at each address that has been seen, or `None` for one in a binding.
    known: BTreeMap<usize, Option<&'static str>>,
    paths: Vec<CallPath>,
}

static SITES: ForkSafeMutex<Sites> = ForkSafeMutex::new(Sites { known: BTreeMap::new(), paths: Vec::new() });
/// The lines of a script.
static LINES: ForkSafeMutex<BTreeSet<&str>> = ForkSafeMutex::new(BTreeSet::new());
static ARE_RECORDED: AtomicBool = AtomicBool::new(false);

fn process() -> &'static Process {
    static PROCESS: OnceLock<Process> = OnceLock::new();
    PROCESS.get_or_init(|| {
        let (mut own_code, _no_fork) = (0..0, os::NoFork::begin());
        os::find_module((process as *const ()).addr(), &mut |module| own_code = module.segment);
        let program = std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned();
        Process { program, own_code, python: Python::find() }
    })
}

/// Call it when MPI starts.
pub(super) fn prepare() {
    process();
}

/// From now on [`CallSite::if_recorded`] finds them.
pub fn record_sites() {
    ARE_RECORDED.store(true, Relaxed);
}

pub fn is_own_code(address: usize) -> bool {
    process().own_code.contains(&address)
}

/// Whether a module is an MPI library, or one of its bindings for Fortran and C++.
pub(super) fn is_mpi(module: &Module) -> bool {
    let name = module.path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let starts = ["libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx", "libunderway", "as-libmpi"];
    starts.iter().any(|start| name.starts_with(start.as_bytes()))
}

pub(super) fn write_site(text: &mut impl Write, module: &Module, address: usize) {
    let path = if module.path.is_empty() { &process().program } else { module.path.to_str().unwrap_or("?") };
    let _ = write!(text, "[{path}+{:#x}]", address - module.base);
}

/// It is empty if the stack could not be unwound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallSite(&'static str);

impl CallSite {
    /// The site of the MPI call that this thread is in.
    #[inline(never)]
    pub fn here() -> Self {
        let (mut site, own_code, variable) = (Self::default(), &process().own_code, std::hint::black_box(0));
        let Sites { known, paths } = &mut *SITES.lock();
        // SAFETY: all the paths were made here.
        let caller = paths.iter().find_map(|path| unsafe { path.caller(&variable) });
        if let Some(&Some(site)) = caller.and_then(|caller| known.get(&caller)) {
            return Self(site);
        }
        let (mut frames, mut is_inside) = (Vec::new(), true);
        os::walk_stack(&mut |frame| {
            if is_inside {
                frames.push(frame);
            }
            if own_code.contains(&frame.address) {
                return ControlFlow::Continue(());
            }
            is_inside = false;
            let found = *known.entry(frame.address).or_insert_with(|| {
                let mut text = Some(String::new());
                os::find_module(frame.address, &mut |module| match &mut text {
                    Some(text) if !is_mpi(&module) => write_site(text, &module, frame.address),
                    _ => text = None,
                });
                text.map(|text| &*text.leak())
            });
            site = Self(found.unwrap_or_default());
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if caller.is_none() && !is_inside && paths.len() < MOST_PATHS {
            paths.extend(CallPath::new(&variable, &frames));
        }
        site
    }

    /// The line of the Python script if there is one, and else [`Self::here`]. It takes tens of microseconds.
    #[inline(always)]
    pub fn in_source() -> Self {
        if let Some(line) = Self::in_script() { line } else { Self::here() }
    }

    fn in_script() -> Option<Self> {
        let line = process().python.as_ref()?.line()?;
        let mut lines = LINES.lock();
        let line = lines.get(&*line).copied().unwrap_or_else(|| line.leak());
        lines.insert(line);
        Some(Self(line))
    }

    /// The line that ends a fatal message, or nothing.
    pub fn last_line() -> String {
        let Self(site) = Self::in_source();
        if site.is_empty() { String::new() } else { format!("\n  called at {site}") }
    }

    /// The site at which an object is made, while a checker wants to know.
    #[inline(always)]
    pub fn if_recorded() -> Option<Self> {
        ARE_RECORDED.load(Relaxed).then(Self::recorded)
    }

    #[cold]
    fn recorded() -> Self {
        Self::in_source()
    }

    pub fn as_str(self) -> &'static str {
        self.0
    }
}

/// What follows a call's name: ` at` and the site, or nothing.
impl Display for CallSite {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.0.is_empty() { Ok(()) } else { write!(out, " at {}", self.0) }
    }
}

/// The source lines of `sites`, or the sites as they are if the command cannot be run.
pub fn symbolize(sites: Vec<String>) -> Vec<String> {
    let run = |sites: &[String]| {
        let mut command = Command::new(bootstrap::command()?);
        let output = command.arg("symbolize").args(sites).env_clear().stdin(Stdio::null()).stdout(Stdio::piped());
        let mut child = os::with_signals_blocked(|| output.spawn()).ok()?;
        let text = std::io::read_to_string(child.stdout.take()?);
        // The program's own handler of SIGCHLD may have taken the status.
        let _ = child.wait();
        Some(text.ok()?.lines().map(String::from).collect::<Vec<_>>()).filter(|lines| lines.len() == sites.len())
    };
    sites.chunks(1000).flat_map(|sites| run(sites).unwrap_or_else(|| sites.to_vec())).collect()
}
