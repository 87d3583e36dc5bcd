//! A plan in the making, and the effects of the options that take more than a line.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use underway::config::{PortRange, Value};
use underway::dynamic::INITIAL_HANDLER;

use crate::failure::{Failure, Result};
use crate::launch::hosts;
use crate::launch::plan::{App, Demand, Environment, Plan, Readers, Selection, TOLERANCE, Tolerance, Variables};
use crate::launch::starter::Kind;
use crate::launch::words::{count, items, numbers, split_assignment, truth};

/// The label of Open MPI's `--tag-output`, in which the user's job is number 1.
pub const TAG: &str = "[1,%r]<%s>:";

/// An option as it was written, and its values.
#[derive(Clone)]
pub struct Given {
    pub option: String,
    pub values: Vec<OsString>,
}

impl Given {
    pub fn word(&self) -> OsString {
        self.values[0].clone()
    }

    pub fn text(&self) -> String {
        self.values[0].to_string_lossy().into_owned()
    }

    pub fn count(&self) -> Result<usize> {
        count(&self.option, &self.text())
    }

    pub fn pair(&self) -> (OsString, OsString) {
        (self.word(), self.values[1].clone())
    }

    pub fn names(&self) -> Vec<String> {
        items(&self.text()).map(String::from).collect()
    }

    /// The value as a shell would split it.
    pub fn words(&self) -> Result<Vec<OsString>> {
        let words = shlex::split(&self.text()).ok_or_else(|| self.refuse("words with matching quotes"))?;
        Ok(words.into_iter().map(Into::into).collect())
    }

    fn refuse(&self, accepted: &str) -> Failure {
        Failure::usage(format!("{} takes {accepted}, not `{}`", self.option, self.text()))
    }

    /// The items of a list such as `TAG,dir=out`: each key in lower case, and its value.
    fn directives(&self) -> Vec<(String, String)> {
        let directive = |item: &str| {
            let (key, value) = item.split_once('=').unwrap_or((item, ""));
            (key.to_lowercase().replace('_', "-"), value.to_owned())
        };
        items(&self.text()).map(directive).collect()
    }
}

#[derive(Default)]
pub struct Draft {
    pub plan: Plan,
    /// The program whose options are being read.
    pub app: App,
    pub demand: Demand,
    /// The launcher's own.
    pub variables: Variables,
    pub has_timestamp: bool,
}

/// Whether `path` is a program. An option whose file argument was left out must not take the program for it.
fn is_program(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|it| it.mode() & 0o111 != 0 && path.extension().is_none_or(|it| it != "json" && it != "html"))
}

impl Draft {
    pub fn add_program(&mut self, program: OsString, arguments: Vec<OsString>) {
        self.plan.spec.apps.push(App { program, arguments, ..std::mem::take(&mut self.app) });
        self.plan.layout.demands.push(std::mem::take(&mut self.demand));
    }

    pub fn finish(mut self) -> Plan {
        let label = &mut self.plan.spec.routing.label;
        if self.has_timestamp {
            *label = format!("%d{}", if label.is_empty() { "<%s>:" } else { label.as_str() });
        }
        self.plan
    }

    /// The job's hosts, unless it has some and this is a later program.
    pub fn selection(&mut self) -> &mut Selection {
        let is_own = !self.plan.spec.apps.is_empty() && !self.plan.layout.hosts.is_empty();
        if is_own { &mut self.demand.hosts } else { &mut self.plan.layout.hosts }
    }

    pub fn add_hosts(&mut self, given: &Given) -> Result<()> {
        self.selection().list.extend(hosts::parse_list(&given.text())?);
        Ok(())
    }

    /// Open MPI's options for variables hold for the job with its first program, and otherwise for their own.
    pub fn environment(&mut self) -> &mut Environment {
        if self.plan.spec.apps.is_empty() { &mut self.plan.spec.environment } else { &mut self.app.environment }
    }

    /// `NAME=VALUE`, or a name to pass on, which may end with `*`.
    pub fn export(&mut self, word: &OsStr) {
        let is_named = |name: &OsStr| match word.as_bytes().strip_suffix(b"*") {
            Some(start) => name.as_bytes().starts_with(start),
            None => name == word,
        };
        let pairs = match split_assignment(word) {
            Some(pair) => vec![pair],
            None => self.variables.clone().into_iter().filter(|(name, _)| is_named(name)).collect(),
        };
        self.environment().set.extend(pairs);
    }

    /// Sets the variable `name` to the absolute path of a file to write, since the ranks may have another folder.
    pub fn write_to(&mut self, name: &str, given: &Given) -> Result<()> {
        let path = std::path::absolute(given.word()).ok().filter(|path| !is_program(path));
        let path = path.ok_or_else(|| Failure::usage(format!("{} needs the name of a file to write", given.option)))?;
        self.plan.spec.environment.set.push((name.into(), path.into()));
        Ok(())
    }

    /// Scripts turn Hydra's limit off with 0 or -1.
    pub fn limit_time(&mut self, given: &Given) -> Result<()> {
        let is_off = ["0", "-1"].contains(&given.text().trim());
        self.plan.timeout = if is_off { None } else { Some(Duration::from_secs(given.count()? as u64)) };
        Ok(())
    }

    pub fn set_universe(&mut self, given: &Given) -> Result<()> {
        let is_word = ["SYSTEM", "INFINITE"].contains(&&*given.text().to_uppercase());
        self.plan.spec.universe = if is_word { None } else { Some(given.count()?) };
        Ok(())
    }

    pub fn share_gpus(&mut self, given: &Given) -> Result<()> {
        self.plan.spec.gpus_per_rank =
            if given.text().eq_ignore_ascii_case("auto") { None } else { Some(given.count()?) };
        Ok(())
    }

    pub fn choose_tolerance(&mut self, given: &Given) -> Result<()> {
        match given.text().trim().to_lowercase().as_str() {
            "ulfm" | "mpi" | "yes" => self.tolerate_deaths(true),
            "no" => self.tolerate_deaths(false),
            _ => return Err(given.refuse("ulfm or no")),
        }
        Ok(())
    }

    /// It overrides the variable that the launcher has inherited.
    pub fn tolerate_deaths(&mut self, tolerates: bool) {
        self.plan.tolerance = if tolerates { Tolerance::Deaths } else { Tolerance::None };
        self.plan.spec.environment.set.push((TOLERANCE.into(), u8::from(tolerates).to_string().into()));
    }

    pub fn choose_initial_handler(&mut self, given: &Given) -> Result<()> {
        let name = given.text().trim().to_lowercase();
        let name = match name.strip_prefix("mpi_errors_").unwrap_or(&name) {
            "fatal" | "are_fatal" => "mpi_errors_are_fatal",
            "abort" => "mpi_errors_abort",
            "return" => "mpi_errors_return",
            _ => return Err(given.refuse("mpi_errors_are_fatal, mpi_errors_abort or mpi_errors_return")),
        };
        self.plan.spec.environment.set.push((INITIAL_HANDLER.into(), name.into()));
        Ok(())
    }

    pub fn debug_rank(&mut self, given: &Given) -> Result<()> {
        self.plan.spec.debugged_rank = Some(given.text().trim().parse().map_err(|_| given.refuse("a rank"))?);
        Ok(())
    }

    pub fn choose_readers(&mut self, given: &Given) -> Result<()> {
        self.plan.readers = match given.text().trim().to_lowercase().as_str() {
            "all" => Readers::All,
            "none" => Readers::Listed(Vec::new()),
            list => {
                Readers::Listed(numbers(list, ',').ok_or_else(|| given.refuse("all, none or ranks such as 0,2-3"))?)
            }
        };
        Ok(())
    }

    pub fn choose_starter(&mut self, given: &Given) -> Result<()> {
        let kind = Kind::named(&given.text().trim().to_lowercase());
        let kind = kind.ok_or_else(|| given.refuse("ssh, rsh, fork, slurm, pals, pbs, lsf, sge or flux"))?;
        self.plan.spec.starter.kind = Some(kind);
        Ok(())
    }

    /// A path keeps its blanks.
    pub fn name_starter(&mut self, given: &Given) -> Result<()> {
        let is_path = Path::new(&given.word()).is_file();
        self.plan.spec.starter.program = if is_path { vec![given.word()] } else { given.words()? };
        Ok(())
    }

    /// Slurm itself puts `--external-launcher` into these variables, whichever starter is then used.
    pub fn add_starter_arguments(&mut self, given: &Given) -> Result<()> {
        let starter = &mut self.plan.spec.starter;
        for word in given.words()? {
            if word == "--external-launcher" {
                starter.srun_arguments.push(word);
            } else {
                starter.arguments.push(word);
            }
        }
        Ok(())
    }

    pub fn limit_ports(&mut self, given: &Given) -> Result<()> {
        PortRange::parse(given.text().trim()).ok_or_else(|| given.refuse("ports such as 50000-50100"))?;
        self.plan.spec.starter.ports = Some(given.text().trim().into());
        Ok(())
    }

    /// Copies each stream to `names` after `path`, which may end with `:nocopy`.
    fn copy_output(&mut self, path: &str, names: [&str; 2]) {
        let quiet = path.strip_suffix(":nocopy").or(path.strip_suffix(":NOCOPY"));
        let (routing, path) = (&mut self.plan.spec.routing, quiet.unwrap_or(path).replace('%', "%%"));
        routing.is_quiet |= quiet.is_some();
        routing.copies = names.map(|name| Some(format!("{path}{name}")));
    }

    pub fn copy_to_folder(&mut self, path: &str) {
        self.copy_output(path, ["/1/rank.%R/%s"; 2]);
    }

    pub fn direct_output(&mut self, given: &Given) -> Result<()> {
        for (key, value) in given.directives() {
            let routing = &mut self.plan.spec.routing;
            for word in key.split(':') {
                match word {
                    "tag" => routing.label = TAG.into(),
                    "tag-detailed" | "tag-fullname" => routing.label = "[1,%r][%h:%i]<%s>:".into(),
                    "rank" => routing.label = "[%r]<%s>:".into(),
                    "timestamp" => self.has_timestamp = true,
                    "merge" | "merge-stderr-to-stdout" => routing.is_merged = true,
                    "nocopy" => routing.is_quiet = true,
                    "copy" | "raw" => {}
                    "dir" | "directory" | "file" | "filename" if !value.is_empty() => {}
                    _ => return Err(given.refuse("tag, tag-detailed, rank, timestamp, merge, dir=FOLDER or file=NAME")),
                }
            }
            if key.starts_with("dir") {
                self.copy_to_folder(&value);
            } else if key.starts_with("file") {
                self.copy_output(&value, [".1.%R.out", ".1.%R.err"]);
            }
        }
        Ok(())
    }

    pub fn display(&mut self, given: &Given) -> Result<()> {
        for (key, _) in given.directives() {
            match key.split(':').next().unwrap_or("") {
                "alloc" | "allocation" => self.plan.displays.allocation = true,
                "map" | "map-devel" => self.plan.displays.map = true,
                "bind" | "bindings" => self.plan.spec.placement.is_reported = true,
                _ => self.plan.warnings.push(format!("{} {key} has no effect", given.option)),
            }
        }
        Ok(())
    }

    pub fn set_runtime_options(&mut self, given: &Given) -> Result<()> {
        for (key, value) in given.directives() {
            let is_on = || if value.is_empty() { Ok(true) } else { truth(&key, &value) };
            match &*key {
                "error-nonzero-status" | "abort-nonzero-status" => {
                    self.plan.tolerance = if is_on()? { Tolerance::None } else { Tolerance::Statuses };
                }
                "recoverable" | "continuous" if is_on()? => self.tolerate_deaths(true),
                "donotlaunch" => self.plan.is_dry_run = is_on()?,
                "timeout" => self.limit_time(&Given { option: key.clone(), values: vec![value.into()] })?,
                "recoverable" | "continuous" | "show-progress" | "report-state-on-timeout" | "get-stack-traces" => {}
                "fwd-environment" | "aggregate-help" | "notifyerrors" => {}
                _ => return Err(Failure::usage(format!("{} {key} is not supported", given.option))),
            }
        }
        Ok(())
    }
}
