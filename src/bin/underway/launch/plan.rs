//! The job that a command line asks for.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::hosts::Host;
use super::placement::Placement;
use super::routing::Routing;
use super::starter::Starter;

pub type Variables = BTreeMap<OsString, OsString>;

/// Which of the launcher's variables a rank inherits, and which it is given.
#[derive(Clone, Default, Debug, Serialize, Deserialize)]
pub struct Environment {
    /// The names of the inherited variables. `None` inherits all.
    pub inherited: Option<Vec<String>>,
    pub excluded: Vec<String>,
    pub set: Vec<(OsString, OsString)>,
}

/// One program of an `a : b` list.
#[derive(Clone, Default, Debug, Serialize, Deserialize)]
pub struct App {
    pub environment: Environment,
    pub folder: Option<OsString>,
    pub search_path: Option<OsString>,
    pub program: OsString,
    pub arguments: Vec<OsString>,
}

/// The part of the plan that every host gets. Its size does not grow with the job.
#[derive(Clone, Default, Debug, Serialize, Deserialize)]
pub struct Spec {
    /// The job's name in PMI.
    pub name: String,
    pub apps: Vec<App>,
    pub environment: Environment,
    /// The launcher's variables that the starter does not bring to a host. They override the agent's own.
    pub forwarded: Variables,
    /// The signals that the launcher was started to ignore, as by `nohup`. Ranks on every host inherit that.
    pub ignored_signals: Vec<i32>,
    /// The launcher's working folder.
    pub folder: Option<OsString>,
    pub placement: Placement,
    pub gpus_per_rank: Option<usize>,
    /// The rank that runs under `gdb`, with the launcher's own streams.
    pub debugged_rank: Option<usize>,
    pub routing: Routing,
    pub universe: Option<usize>,
    pub starter: Starter,
    /// How long an agent or its parent may be silent. `None` for ever.
    pub link_timeout: Option<Duration>,
}

/// The hosts that options name. A list picks from the files, if there are any.
#[derive(Default, Debug)]
pub struct Selection {
    pub files: Vec<OsString>,
    pub list: Vec<Host>,
}

/// How many ranks a program wants, and on which hosts.
#[derive(Default, Debug)]
pub struct Demand {
    pub ranks: Option<usize>,
    pub hosts: Selection,
}

/// What decides each rank's host, beside the placement.
#[derive(Default, Debug)]
pub struct Layout {
    /// One for each program.
    pub demands: Vec<Demand>,
    /// The hosts of the programs that name none.
    pub hosts: Selection,
    /// The host file of a job that names no host.
    pub default_file: Option<OsString>,
    pub ranks_per_host: Option<usize>,
    /// Hydra's list of each rank's host, by number.
    pub rank_map: Option<String>,
    pub ignores_allocation: bool,
}

impl Selection {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.list.is_empty()
    }
}

impl Layout {
    /// Whether every program has hosts from an option or a file.
    pub fn names_hosts(&self) -> bool {
        !self.hosts.is_empty() || self.default_file.is_some() || self.demands.iter().all(|it| !it.hosts.is_empty())
    }
}

/// The ranks that get the launcher's standard input.
#[derive(Debug, PartialEq)]
pub enum Readers {
    All,
    Listed(Vec<usize>),
}

impl Default for Readers {
    fn default() -> Self {
        Self::Listed(vec![0])
    }
}

/// The ranks' setting for [`Tolerance::Deaths`]. Either one turns the other on.
pub const TOLERANCE: &str = "MPIR_CVAR_ENABLE_FT";

/// The failures of a rank that the other ranks outlive.
#[derive(Clone, Copy, Default, Debug, PartialEq, PartialOrd)]
pub enum Tolerance {
    #[default]
    None,
    /// An exit status other than 0, outside MPI.
    Statuses,
    /// Any end but an abort.
    Deaths,
}

/// What the launcher prints about the job.
#[derive(Default, Debug)]
pub struct Displays {
    pub allocation: bool,
    pub map: bool,
    pub rank_map: bool,
    pub exit_codes: bool,
}

#[derive(Default, Debug)]
pub struct Plan {
    pub spec: Spec,
    pub layout: Layout,
    /// In a spawned job, a pipe that closes when the parent ends.
    pub parent: Option<std::os::fd::BorrowedFd<'static>>,
    pub readers: Readers,
    pub tolerance: Tolerance,
    pub timeout: Option<Duration>,
    pub displays: Displays,
    /// The ranks are placed, and not started.
    pub is_dry_run: bool,
    /// Warnings about options that were accepted and have no effect.
    pub warnings: Vec<String>,
}

impl Spec {
    /// As in Hydra, a folder given for the first program serves the others that have none.
    pub fn folder_of<'a>(&'a self, app: &'a App) -> Option<&'a Path> {
        app.folder.as_ref().or(self.apps[0].folder.as_ref()).map(Path::new)
    }

    /// The value that ranks on this host can inherit for the variable `name`.
    pub fn inheritable(&self, name: &OsStr) -> Option<OsString> {
        self.forwarded.get(name).cloned().or_else(|| std::env::var_os(name))
    }

    /// Whether `app`'s ranks inherit the variable `name`. Slingshot's always pass, since its network needs them.
    pub fn inherits(&self, app: &App, name: &OsStr) -> bool {
        let has_name = |names: &Vec<String>| names.iter().any(|it| name == it.as_str());
        let listed = app.environment.inherited.as_ref().or(self.environment.inherited.as_ref());
        let is_excluded = has_name(&app.environment.excluded) || has_name(&self.environment.excluded);
        // The port of a job that spawned the launcher's own.
        let is_excluded = is_excluded || name == underway::dynamic::PARENT;
        !is_excluded && (listed.is_none_or(has_name) || name.as_encoded_bytes().starts_with(b"SLINGSHOT_"))
    }

    /// The value that `app`'s ranks would see for the variable `name`.
    pub fn variable(&self, app: &App, name: &str) -> Option<OsString> {
        match self.environment.set.iter().chain(&app.environment.set).rfind(|(key, _)| key == name) {
            Some((_, value)) => Some(value.clone()),
            None => self.inheritable(name.as_ref()).filter(|_| self.inherits(app, name.as_ref())),
        }
    }

    /// All the variables that `app`'s ranks inherit or are given.
    pub fn variables(&self, app: &App) -> Variables {
        let inherited = std::env::vars_os().chain(self.forwarded.clone()).filter(|(name, _)| self.inherits(app, name));
        inherited.chain(self.environment.set.iter().chain(&app.environment.set).cloned()).collect()
    }
}
