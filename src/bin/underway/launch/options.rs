//! The command line of `mpiexec`. Its grammar, with `:` lists and long options after one dash, is MPI's own.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use super::plan::{App, Plan};
use super::words::{count, read_lines, split_assignment};
use super::{hosts, mca};
use crate::failure::{Failure, Result};

pub const HELP: &str = include_str!("help.txt");

/// Options that only matter across hosts, by the number of values they take. Hydra gets them as they are.
const FOR_HYDRA: [&[&str]; 2] = [
    &["enable-x", "disable-x", "disable-hostname-propagation", "skip-launch-node", "pmi-port", "verbose"],
    &["iface", "launcher", "launcher-exec", "bootstrap", "bootstrap-exec", "rmk", "localhost", "demux", "topolib"],
];

/// The most configuration files on one command line. Only a file that includes itself exceeds it.
const MOST_CONFIG_FILES: usize = 64;

pub enum Request {
    Help,
    Version,
    Run(Box<Plan>),
}

type Words = std::vec::IntoIter<OsString>;

/// What follows a run of options.
enum Next {
    Program(OsString),
    /// An option asks for something other than a job.
    Instead(Request),
    Nothing,
}

/// An option, and the words that its values come from.
struct Values<'a> {
    option: String,
    attached: Option<OsString>,
    rest: &'a mut Words,
}

impl Values<'_> {
    fn word(&mut self) -> Result<OsString> {
        let word = self.attached.take().or_else(|| self.rest.next());
        word.ok_or_else(|| Failure::usage(format!("{} needs a value", self.option)))
    }

    fn text(&mut self) -> Result<String> {
        Ok(self.word()?.to_string_lossy().into_owned())
    }

    fn count(&mut self) -> Result<usize> {
        let text = self.text()?;
        count(&self.option, &text)
    }

    fn names(&mut self) -> Result<Option<Vec<String>>> {
        Ok(Some(self.text()?.split(',').map(|name| name.trim().to_owned()).collect()))
    }

    /// `NAME VALUE` or `NAME=VALUE`.
    fn variable(&mut self) -> Result<(OsString, OsString)> {
        let word = self.word()?;
        split_assignment(&word).map_or_else(|| Ok((word, self.word()?)), Ok)
    }
}

/// Whether `path` is a program. An option whose file argument was left out must not take the program for it.
fn is_program(path: &std::path::Path) -> bool {
    path.metadata()
        .is_ok_and(|it| it.mode() & 0o111 != 0 && path.extension().is_none_or(|it| it != "json" && it != "html"))
}

fn unknown(option: &str) -> Failure {
    let known = HELP.split([' ', ',', '\n']).filter(|word| word.starts_with('-'));
    let nearest = known.map(|name| (strsim::damerau_levenshtein(name, option), name)).min();
    let hint = nearest.filter(|(distance, _)| *distance <= 2).map(|(_, name)| format!(" Did you mean {name}?"));
    Failure::usage(format!("unknown option {option}.{} See mpiexec -help.", hint.unwrap_or_default()))
}

#[derive(Default)]
struct Parser {
    plan: Plan,
    /// The program whose options are being read.
    app: App,
    mca: Vec<(String, String)>,
    config_files: usize,
}

impl Parser {
    fn for_hydra(&mut self, name: &str, value: Option<&str>) {
        self.plan.for_hydra.push(format!("-{name}").into());
        self.plan.for_hydra.extend(value.map(Into::into));
    }

    /// Reads options up to the first word that is not one, and returns that word.
    fn options(&mut self, rest: &mut Words) -> Result<Next> {
        while let Some(word) = rest.next().filter(|word| word != ":") {
            if word == "--" {
                return Ok(rest.next().map_or(Next::Nothing, Next::Program));
            } else if !word.as_bytes().starts_with(b"-") {
                return Ok(Next::Program(word));
            }
            let (option, attached) = split_assignment(&word).map_or((word, None), |(key, value)| (key, Some(value)));
            let option = option.to_string_lossy().into_owned();
            match option.trim_start_matches('-') {
                "h" | "help" => return Ok(Next::Instead(Request::Help)),
                "V" | "version" | "info" => return Ok(Next::Instead(Request::Version)),
                name => self.apply(name, &mut Values { option: option.clone(), attached, rest })?,
            }
        }
        Ok(Next::Nothing)
    }

    /// Applies the option `name`, to the job or to the program that follows it.
    fn apply(&mut self, name: &str, values: &mut Values) -> Result<()> {
        let Self { plan, app, .. } = self;
        match name {
            "n" | "np" | "c" => app.ranks = Some(values.count()?),
            "env" => app.environment.set.push(values.variable()?),
            "genv" => plan.environment.set.push(values.variable()?),
            "x" => {
                let word = values.word()?;
                let passed_on = || std::env::var_os(&word).map(|value| (word.clone(), value));
                plan.environment.set.extend(split_assignment(&word).or_else(passed_on));
            }
            "envall" => app.environment.inherited = None,
            "envnone" => app.environment.inherited = Some(Vec::new()),
            "envlist" => app.environment.inherited = values.names()?,
            "genvall" => plan.environment.inherited = None,
            "genvnone" => plan.environment.inherited = Some(Vec::new()),
            "genvlist" => plan.environment.inherited = values.names()?,
            "wdir" | "wd" | "gwdir" => app.folder = Some(values.word()?.into()),
            "path" => app.search_path = Some(values.word()?),
            "mca" | "gmca" | "omca" | "prtemca" | "pmixmca" => self.mca.push((values.text()?, values.text()?)),
            "timeout" => plan.timeout = Some(Duration::from_secs(values.count()? as u64)),
            "usize" => {
                let text = values.text()?;
                let is_word = ["SYSTEM", "INFINITE"].contains(&&*text.to_uppercase());
                plan.universe = if is_word { None } else { Some(count("-usize", &text)?) };
                self.for_hydra("usize", Some(&text));
            }
            "hosts" | "host" | "hostlist" | "H" => plan.hosts.extend(hosts::parse_list(&values.text()?)?),
            "f" | "hostfile" | "machinefile" => plan.hosts.extend(hosts::read(&values.word()?)?),
            "ppn" | "perhost" | "N" | "npernode" => plan.ranks_per_host = Some(values.count()?),
            "pernode" => plan.ranks_per_host = Some(1),
            "configfile" => {
                let path = values.word()?;
                self.config_files += 1;
                if self.config_files > MOST_CONFIG_FILES {
                    return Err(Failure::usage(format!("-configfile {} names itself", path.display())));
                }
                let lines = read_lines(&path, "program")?.join(" : ");
                let words = lines.split_whitespace().map(OsString::from).chain(values.rest.by_ref());
                *values.rest = words.collect::<Vec<_>>().into_iter();
            }
            "trace" | "report" => {
                // The ranks may have another working folder.
                let path = std::path::absolute(values.word()?).ok().filter(|path| !is_program(path));
                let path = path.ok_or_else(|| Failure::usage(format!("-{name} needs the name of a file to write")))?;
                plan.environment.set.push((format!("MPIR_CVAR_{}", name.to_uppercase()).into(), path.into()));
            }
            // Open MPI needs an option for this, and here it is always so.
            "allow-run-as-root" => {}
            // Every kind that can be had is always there.
            "memory-alloc-kinds" | "mpi-memory-alloc-kinds" => drop(values.text()?),
            _ if FOR_HYDRA[0].contains(&name) => self.for_hydra(name, None),
            _ if FOR_HYDRA[1].contains(&name) => self.for_hydra(name, Some(&values.text()?)),
            _ if name.starts_with('n') && name[1..].parse::<i32>().is_ok() => {
                app.ranks = Some(count("-n", &name[1..])?);
            }
            _ if self.apply_placement(name, values)? || self.apply_output(name, values)? => {}
            _ => return Err(unknown(&values.option)),
        }
        Ok(())
    }

    /// Applies `name` if it is a placement option, and tells whether it was.
    fn apply_placement(&mut self, name: &str, values: &mut Values) -> Result<bool> {
        let placement = &mut self.plan.placement;
        match name {
            "bind-to" | "binding" => placement.bind_to(&values.text()?)?,
            "map-by" => placement.map_by(&values.text()?)?,
            "rank-by" => placement.rank_by(&values.text()?)?,
            "bynode" | "byslot" | "bycore" | "bysocket" => placement.map_by(&name[2..])?,
            "npersocket" => placement.map_by(&format!("ppr:{}:socket", values.count()?))?,
            "cpus-per-proc" | "cpus-per-rank" => placement.cpus_per_rank = Some(values.count()?),
            "cpu-set" | "cpu-list" => placement.use_only(&values.text()?)?,
            "use-hwthread-cpus" => placement.counts_threads = true,
            "oversubscribe" | "nooversubscribe" => placement.may_overload = name == "oversubscribe",
            "report-bindings" => placement.is_reported = true,
            "membind" => {
                let text = values.text()?;
                if !["none", "firsttouch"].contains(&&*text) {
                    self.plan.warnings.push(format!("-membind {text} has no effect within one host"));
                }
                self.for_hydra(name, Some(&text));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Applies `name` if it is an output option, and tells whether it was.
    fn apply_output(&mut self, name: &str, values: &mut Values) -> Result<bool> {
        let routing = &mut self.plan.routing;
        match name {
            "l" | "prepend-rank" | "tag-output" => routing.label = Some("[%r] ".into()),
            "prepend-pattern" => routing.label = Some(values.text()?),
            "outfile-pattern" | "outfile" => routing.files[0] = Some(values.text()?),
            "errfile-pattern" | "errfile" => routing.files[1] = Some(values.text()?),
            "output-filename" | "output-directory" => {
                let text = values.text()?;
                let folder = text.strip_suffix(":nocopy").or(text.strip_suffix(":NOCOPY"));
                if folder.is_some() {
                    routing.files = [(); 2].map(|()| Some("/dev/null".into()));
                }
                routing.copies = Some(folder.unwrap_or(&text).into());
            }
            "merge-stderr-to-stdout" => routing.is_merged = true,
            "print-all-exitcodes" => self.plan.prints_exit_codes = true,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Applies the `--mca` pairs. A variable that is given by name overrides a pair that implies it.
    fn apply_mca(&mut self) -> Result<()> {
        let (pairs, given) = (std::mem::take(&mut self.mca), std::mem::take(&mut self.plan.environment.set));
        let (words, ignored) = mca::translate(&pairs);
        self.options(&mut words.into_iter().map(OsString::from).collect::<Vec<_>>().into_iter())?;
        self.plan.environment.set.extend(given);
        if !ignored.is_empty() {
            let names = ignored.join(", ");
            self.plan.warnings.push(format!("these --mca parameters have no meaning here, and are ignored: {names}"));
        }
        Ok(())
    }
}

pub fn parse(arguments: &[OsString]) -> Result<Request> {
    let (mut rest, mut parser) = (Vec::from(arguments).into_iter(), Parser::default());
    while parser.plan.apps.is_empty() || rest.len() > 0 {
        let program = match parser.options(&mut rest)? {
            Next::Program(program) => program,
            Next::Instead(request) => return Ok(request),
            Next::Nothing => return Err(Failure::usage("no program given. See mpiexec -help.")),
        };
        let arguments = rest.by_ref().take_while(|word| word != ":").collect();
        parser.plan.apps.push(App { program, arguments, ..std::mem::take(&mut parser.app) });
    }
    parser.apply_mca()?;
    let mut plan = parser.plan;
    if let Some(path) = std::env::var_os("HYDRA_HOST_FILE").filter(|path| plan.hosts.is_empty() && !path.is_empty()) {
        plan.hosts = hosts::read(&path)?;
    }
    // Scripts turn Hydra's limit off with 0 or -1.
    let limit = std::env::var("MPIEXEC_TIMEOUT").ok().filter(|text| !["", "0", "-1"].contains(&text.trim()));
    if let (None, Some(text)) = (plan.timeout, limit) {
        plan.timeout = Some(Duration::from_secs(count("MPIEXEC_TIMEOUT", &text)? as u64));
    }
    Ok(Request::Run(Box::new(plan)))
}
