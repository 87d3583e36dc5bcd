//! The job that a command line asks for.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::allocation::Allocation;
use super::hosts::Host;
use super::placement::Placement;
use super::routing::Routing;
use super::topology::Level;

/// Which of the launcher's variables a rank inherits, and which it is given.
#[derive(Default, Debug)]
pub struct Environment {
    /// The names of the inherited variables. `None` inherits all.
    pub inherited: Option<Vec<String>>,
    pub set: Vec<(OsString, OsString)>,
}

/// One program of an `a : b` list.
#[derive(Default, Debug)]
pub struct App {
    pub ranks: Option<usize>,
    pub environment: Environment,
    pub folder: Option<PathBuf>,
    pub search_path: Option<OsString>,
    pub program: OsString,
    pub arguments: Vec<OsString>,
}

#[derive(Default, Debug)]
pub struct Plan {
    /// In a spawned job, a pipe that closes when the parent ends.
    pub parent: Option<std::os::fd::BorrowedFd<'static>>,
    pub apps: Vec<App>,
    pub environment: Environment,
    pub placement: Placement,
    pub routing: Routing,
    pub prints_exit_codes: bool,
    pub timeout: Option<Duration>,
    pub universe: Option<usize>,
    pub hosts: Vec<Host>,
    /// Whether the hosts are those of a Slurm allocation.
    pub is_in_slurm: bool,
    pub ranks_per_host: Option<usize>,
    /// The job-wide options that Hydra would need, beyond hosts and variables, in its spelling.
    pub for_hydra: Vec<OsString>,
    /// Warnings about options that were accepted and have no effect.
    pub warnings: Vec<String>,
}

impl Plan {
    /// Takes the allocation's hosts. A job that fits into this host's slots stays here.
    pub fn use_allocation(&mut self, Allocation { is_slurm, hosts }: Allocation) {
        self.hosts = hosts;
        self.is_in_slurm = is_slurm;
        let ranks: usize = self.apps.iter().map(|app| self.ranks_of(app)).sum();
        let fills_hosts =
            self.placement.mapping.is_some_and(|it| it.ranks_on_each.is_some() || it.level == Level::Machine);
        let fits = |host: &Host| host.is_local() && self.ranks_per_host.or(host.slots) >= Some(ranks);
        if !fills_hosts && self.hosts.first().is_some_and(fits) {
            self.hosts.truncate(1);
        }
    }
    /// Without `-n`, a lone program fills the slots that the hosts were given.
    pub fn ranks_of(&self, app: &App) -> usize {
        let slots = self.hosts.iter().map(|host| self.ranks_per_host.or(host.slots).unwrap_or(1)).reduce(|a, b| a + b);
        app.ranks.or(slots.or(self.ranks_per_host).filter(|_| self.apps.len() == 1)).unwrap_or(1)
    }

    /// As in Hydra, a folder given for the first program serves the others that have none.
    pub fn folder_of<'a>(&'a self, app: &'a App) -> Option<&'a PathBuf> {
        app.folder.as_ref().or(self.apps[0].folder.as_ref())
    }

    /// The value that `app`'s ranks would see for the variable `name`.
    pub fn variable(&self, app: &App, name: &str) -> Option<OsString> {
        let given = self.environment.set.iter().chain(&app.environment.set).rfind(|(key, _)| key == name);
        let inherits = self.inherited_by(app).is_none_or(|names| names.iter().any(|key| key == name));
        given.map(|(_, value)| value.clone()).or_else(|| std::env::var_os(name).filter(|_| inherits))
    }

    pub fn inherited_by<'a>(&'a self, app: &'a App) -> Option<&'a Vec<String>> {
        app.environment.inherited.as_ref().or(self.environment.inherited.as_ref())
    }
}
