//! The command line of `mpiexec`. Its grammar, with `:` lists and long options after one dash, is MPI's own.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use super::binding::Binding;
use super::hosts::{self, Host};
use crate::{Failure, Result};

pub const HELP: &str = "\
Usage: mpiexec [OPTIONS] PROGRAM [ARGUMENTS] [: [OPTIONS] PROGRAM [ARGUMENTS]]...

For one program:
  -n, -np COUNT          Number of ranks (default 1)
  -env NAME VALUE        Set a variable
  -envnone               Inherit no variables
  -envlist A,B           Inherit only these variables
  -wdir FOLDER           Working folder
  -path FOLDERS          Look for the program here first

For the whole job:
  -genv NAME VALUE       Set a variable; likewise -genvnone and -genvlist
  -x NAME[=VALUE]        Set a variable, or pass it on
  -bind-to WHAT          none, hwthread, core, l1cache, l2cache, l3cache, numa or socket, with an optional :COUNT,
                         or user:0,1+2,4-7 (default: an equal share of the cores for each rank)
  -l, -prepend-rank      Begin each line of output with its rank
  -prepend-pattern TEXT  Begin each line with TEXT, where %r is the rank and %h the host
  -timeout SECONDS       End the job after this long (also MPIEXEC_TIMEOUT)
  -usize COUNT           The value of MPI_UNIVERSE_SIZE
  -configfile FILE       Read programs and their options from FILE, one a line
  -hosts A,B:4           Hosts, with ranks on each; Hydra starts a job that has remote ones
  -f, -hostfile FILE     The same, one host a line
  -ppn COUNT             Ranks on each host
  -h, -help, -version
";

/// Options that only matter across hosts, by the number of values they take. Hydra gets them as they are.
const FOR_HYDRA: [&[&str]; 2] = [
    &["enable-x", "disable-x", "disable-hostname-propagation", "skip-launch-node", "pmi-port", "verbose"],
    &["iface", "launcher", "launcher-exec", "bootstrap", "bootstrap-exec", "rmk", "localhost", "demux", "topolib"],
];

/// Which of the launcher's variables a rank inherits, and which it is given.
#[derive(Default, Debug)]
pub struct Environment {
    /// `None` inherits all.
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
    pub apps: Vec<App>,
    pub environment: Environment,
    pub binding: Binding,
    pub label: Option<String>,
    pub timeout: Option<Duration>,
    pub universe: Option<usize>,
    pub hosts: Vec<Host>,
    pub ranks_per_host: Option<usize>,
    /// The job-wide options that Hydra would need, beyond hosts and variables, in its spelling.
    pub for_hydra: Vec<OsString>,
}

pub enum Request {
    Help,
    Version,
    Run(Box<Plan>),
}

impl Plan {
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

/// An option, and the words that its values come from.
struct Values<'a> {
    option: String,
    attached: Option<OsString>,
    rest: &'a mut std::vec::IntoIter<OsString>,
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

/// A whole number above zero, given for `what`.
pub fn count(what: &str, text: &str) -> Result<usize> {
    let number = text.trim().parse::<i32>().ok().filter(|number| *number > 0);
    number.map(|n| n as usize).ok_or_else(|| Failure::usage(format!("{what} needs a number above 0, not `{text}`")))
}

fn split_assignment(word: &OsStr) -> Option<(OsString, OsString)> {
    let bytes = word.as_bytes();
    let at = bytes.iter().position(|byte| *byte == b'=')?;
    Some((OsStr::from_bytes(&bytes[..at]).into(), OsStr::from_bytes(&bytes[at + 1..]).into()))
}

/// The lines of a host file or a configuration file, without comments and blanks.
pub fn read_lines(path: &OsStr) -> Result<Vec<String>> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| Failure::usage(format!("cannot read {}: {error}", path.display())))?;
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or("").trim().to_owned());
    Ok(lines.filter(|line| !line.is_empty()).collect())
}

fn unknown(option: &str) -> Failure {
    let known = HELP.split([' ', ',', '\n']).filter(|word| word.starts_with('-'));
    let nearest = known.map(|name| (strsim::damerau_levenshtein(name, option), name)).min();
    let hint = nearest.filter(|(distance, _)| *distance <= 2).map(|(_, name)| format!(" Did you mean {name}?"));
    Failure::usage(format!("unknown option {option}.{} See mpiexec -help.", hint.unwrap_or_default()))
}

/// Applies the option `name`, to the job or to the program that follows it.
fn apply(name: &str, values: &mut Values, plan: &mut Plan, app: &mut App) -> Result<()> {
    let mut for_hydra = |option: &str, value: &str| plan.for_hydra.extend([option.into(), value.into()]);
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
        "bind-to" | "binding" => {
            let text = values.text()?;
            plan.binding = Binding::parse(&text)?;
            for_hydra("-bind-to", &text);
        }
        "map-by" | "membind" => {
            let text = values.text()?;
            if !["core", "hwthread", "slot", "node", "none", "firsttouch"].contains(&&*text) {
                eprintln!("mpiexec: -{name} {text} has no effect within one host; -bind-to places ranks");
            }
            for_hydra(&format!("-{name}"), &text);
        }
        "l" | "prepend-rank" | "tag-output" => plan.label = Some("[%r] ".into()),
        "prepend-pattern" => plan.label = Some(values.text()?),
        "timeout" => plan.timeout = Some(Duration::from_secs(values.count()? as u64)),
        "usize" => {
            let text = values.text()?;
            let is_word = ["SYSTEM", "INFINITE"].contains(&&*text.to_uppercase());
            plan.universe = if is_word { None } else { Some(count("-usize", &text)?) };
            for_hydra("-usize", &text);
        }
        "hosts" | "host" | "hostlist" | "H" => plan.hosts.extend(hosts::parse(values.text()?.split(','))?),
        "f" | "hostfile" | "machinefile" => plan.hosts.extend(hosts::read(&values.word()?)?),
        "ppn" | "perhost" | "N" | "npernode" => plan.ranks_per_host = Some(values.count()?),
        "configfile" => {
            let lines = read_lines(&values.word()?)?.join(" : ");
            let words = lines.split_whitespace().map(OsString::from).chain(values.rest.by_ref());
            *values.rest = words.collect::<Vec<_>>().into_iter();
        }
        // Open MPI has to be told these. They always hold here.
        "oversubscribe" | "allow-run-as-root" => {}
        _ if FOR_HYDRA[0].contains(&name) => plan.for_hydra.push(format!("-{name}").into()),
        _ if FOR_HYDRA[1].contains(&name) => for_hydra(&format!("-{name}"), &values.text()?),
        _ if name.starts_with('n') && name[1..].parse::<i32>().is_ok() => app.ranks = Some(count("-n", &name[1..])?),
        _ => return Err(unknown(&values.option)),
    }
    Ok(())
}

pub fn parse(arguments: &[OsString]) -> Result<Request> {
    let mut rest = Vec::from(arguments).into_iter();
    let mut plan = Plan::default();
    while plan.apps.is_empty() || rest.len() > 0 {
        let mut app = App::default();
        let no_program = || Failure::usage("no program given. See mpiexec -help.");
        app.program = loop {
            let word = rest.next().filter(|word| word != ":").ok_or_else(no_program)?;
            if word == "--" {
                break rest.next().ok_or_else(no_program)?;
            } else if !word.as_bytes().starts_with(b"-") {
                break word;
            }
            let (option, attached) = split_assignment(&word).map_or((word, None), |(key, value)| (key, Some(value)));
            let option = option.to_string_lossy().into_owned();
            let mut values = Values { option: option.clone(), attached, rest: &mut rest };
            match option.trim_start_matches('-') {
                "h" | "help" => return Ok(Request::Help),
                "V" | "version" | "info" => return Ok(Request::Version),
                name => apply(name, &mut values, &mut plan, &mut app)?,
            }
        };
        app.arguments = rest.by_ref().take_while(|word| word != ":").collect();
        plan.apps.push(app);
    }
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
