//! Every option, declared once. The parser, `--help`, the man page and `docs/options.md` come from here.

use super::draft::{Draft, Given, TAG};
use crate::failure::Result;
use crate::launch::hosts;

pub enum Effect {
    Apply(fn(&mut Draft, &Given) -> Result<()>),
    /// It stands for this other option, in which `{}` is its value.
    Means(&'static str),
    /// It changes nothing here.
    Nothing,
    /// It would change something that we do not offer, and the job runs with a warning.
    Warning,
    Refusal,
    Help,
    Version,
    /// It names a file of further words.
    File,
    /// It is one of Open MPI's parameters.
    Parameter,
}

pub struct Declaration {
    /// Without dashes, and with blanks between them.
    pub names: &'static str,
    /// A word for each value. A first value with `=` stands for two.
    pub values: &'static str,
    pub help: &'static str,
    pub effect: Effect,
}

pub struct Section {
    pub title: &'static str,
    pub options: &'static [Declaration],
}

/// Each entry is the names, the values, the help, and an [`Effect`] or the statement that applies the option.
macro_rules! options {
    (@effect ($($effect:tt)+)) => { Effect::$($effect)+ };
    (@effect { |$draft:pat_param, $given:pat_param| $body:expr }) => {
        Effect::Apply(|$draft, $given| {
            $body;
            Ok(())
        })
    };
    ($($names:literal $values:literal $help:literal $effect:tt)*) => {
        &[$(Declaration { names: $names, values: $values, help: $help, effect: options!(@effect $effect) }),*]
    };
}

const PROGRAM: &[Declaration] = options! {
    "n np c" "COUNT" "Number of ranks (default: the slots of the hosts or of the batch job, or 1)"
        { |it, given| it.demand.ranks = Some(given.count()?) }
    "host H" "A,B:4" "The program's hosts, with slots on each. Beside a host file, it picks from the file."
        { |it, given| it.demand.hosts.list.extend(hosts::parse_list(&given.text())?) }
    "env" "NAME VALUE" "Set a variable" { |it, given| it.app.environment.set.push(given.pair()) }
    "envall" "" "Inherit all variables, as by default" { |it, _| it.app.environment.inherited = None }
    "envnone" "" "Inherit no variables" { |it, _| it.app.environment.inherited = Some(Vec::new()) }
    "envlist" "A,B" "Inherit only these variables" { |it, given| it.app.environment.inherited = Some(given.names()) }
    "envexcl" "A,B" "Do not inherit these variables" { |it, given| it.app.environment.excluded.extend(given.names()) }
    "x set-env" "NAME[=VALUE]" "Set a variable, or pass on those that match. With the first program it holds for all."
        { |it, given| it.export(&given.word()) }
    "unset-env" "A,B" "Do not inherit these variables. With the first program it holds for all."
        { |it, given| it.environment().excluded.extend(given.names()) }
    "wdir wd gwdir" "FOLDER" "Working folder. The first program's serves those that have none."
        { |it, given| it.app.folder = Some(given.word()) }
    "path" "FOLDERS" "Look for the program here first" { |it, given| it.app.search_path = Some(given.word()) }
};

const JOB: &[Declaration] = options! {
    "genv" "NAME VALUE" "Set a variable" { |it, given| it.plan.spec.environment.set.push(given.pair()) }
    "genvall" "" "Inherit all variables, as by default" { |it, _| it.plan.spec.environment.inherited = None }
    "genvnone" "" "Inherit no variables" { |it, _| it.plan.spec.environment.inherited = Some(Vec::new()) }
    "genvlist" "A,B" "Inherit only these variables"
        { |it, given| it.plan.spec.environment.inherited = Some(given.names()) }
    "genvexcl" "A,B" "Do not inherit these variables"
        { |it, given| it.plan.spec.environment.excluded.extend(given.names()) }
    "mca gmca omca gomca prtemca gprtemca pmixmca gpmixmca" "NAME VALUE"
        "One of Open MPI's parameters, obeyed if it has a meaning here" (Parameter)
    "configfile app" "FILE" "Read programs and their options from FILE, one a line" (File)
    "timeout" "SECONDS" "Print the status and end the job after this long" { |it, given| it.limit_time(given)? }
    "trace" "FILE.json" "Write a timeline, which Perfetto opens" { |it, given| it.write_to("MPIR_CVAR_TRACE", given)? }
    "report" "FILE.html" "Write a page that says where the time went"
        { |it, given| it.write_to("MPIR_CVAR_REPORT", given)? }
    "check check-mpi" "" "Check the program's use of MPI, and name the lines at fault"
        { |it, _| it.plan.spec.environment.set.push(("MPIR_CVAR_CHECK".into(), "1".into())) }
    "gdb" "RANK" "Run this rank under gdb, at the terminal" { |it, given| it.debug_rank(given)? }
    "usize" "COUNT" "The value of MPI_UNIVERSE_SIZE" { |it, given| it.set_universe(given)? }
    "stdin s" "RANKS" "The ranks that get standard input: all, none, or a list such as 0,2-3 (default: 0)"
        { |it, given| it.choose_readers(given)? }
    "disable-auto-cleanup enable-recovery continuous" "" "Let the other ranks run on when one dies"
        { |it, _| it.tolerate_deaths(true) }
    "with-ft" "ulfm|no" "The same, with ulfm or mpi" { |it, given| it.choose_tolerance(given)? }
    "enable-auto-cleanup" "" "End the job when a rank fails, as by default"
        { |it, _| it.tolerate_deaths(false) }
    "initial-errhandler" "NAME" "The first error handler: mpi_errors_are_fatal, mpi_errors_abort or mpi_errors_return"
        { |it, given| it.choose_initial_handler(given)? }
    "runtime-options rtos" "LIST" "Of Open MPI's: error-nonzero-status=0, recoverable, donotlaunch and timeout=SECONDS"
        { |it, given| it.set_runtime_options(given)? }
    "do-not-launch" "" "Print the displays that are asked for, and start no rank" { |it, _| it.plan.is_dry_run = true }
    "help h" "" "Print the options" (Help)
    "version V info" "" "Print the version" (Version)
};

const HOSTS: &[Declaration] = options! {
    "hosts hostlist" "A,B:4" "The job's hosts, with slots on each" { |it, given| it.add_hosts(given)? }
    "f hostfile machinefile machine machines machinelist" "FILE" "The job's hosts, one a line"
        { |it, given| it.selection().files.push(given.word()) }
    "default-hostfile" "FILE" "The host file of a job that names no host"
        { |it, given| it.plan.layout.default_file = Some(given.word()) }
    "ppn perhost grr N npernode" "COUNT" "Ranks on each host"
        { |it, given| it.plan.layout.ranks_per_host = Some(given.count()?) }
    "pernode" "" "" (Means("-ppn 1"))
    "nolocal skip-launch-node" "" "Start no rank on the launcher's host"
        { |it, _| it.plan.spec.placement.skips_local_host = true }
    "rankmap" "LIST" "Each rank's host, by its number from 0"
        { |it, given| it.plan.layout.rank_map = Some(given.text()) }
    "rmk" "NAME" "With user, ignore the batch job's allocation"
        { |it, given| it.plan.layout.ignores_allocation = given.text() == "user" }
    "launcher bootstrap" "NAME" "What starts the agents: ssh, rsh, fork, slurm, pals, pbs, lsf, sge or flux"
        { |it, given| it.choose_starter(given)? }
    "launcher-exec bootstrap-exec" "COMMAND" "The command in place of that starter's own"
        { |it, given| it.name_starter(given)? }
    "launcher-args bootstrap-exec-args" "WORDS" "More arguments for the starter"
        { |it, given| it.add_starter_arguments(given)? }
    "remote-shell" "COMMAND" "The command in place of ssh. Under Slurm, PALS and Flux it is not used."
        { |it, given| it.plan.spec.starter.shell = given.words()? }
    "remote-shell-args" "WORDS" "More arguments for the remote shell"
        { |it, given| it.plan.spec.starter.shell_arguments = given.words()? }
    "srun-args" "WORDS" "More arguments for srun"
        { |it, given| it.plan.spec.starter.srun_arguments.extend(given.words()?) }
    "prefix" "FOLDER" "Where Underway is installed on the other hosts (default: as here)"
        { |it, given| it.plan.spec.starter.prefix = Some(given.word()) }
    "branch-count" "COUNT" "The most agents that the launcher or one agent is the parent of (default: 32)"
        { |it, given| it.plan.spec.starter.fanout = Some(given.count()?) }
    "enable-x" "" "Have ssh forward X11" { |it, _| it.plan.spec.starter.forwards_x = true }
    "disable-x" "" "Do not forward X11, as by default" { |it, _| it.plan.spec.starter.forwards_x = false }
    "iface" "NAME" "The interface over which a batch system's agents talk. UCX_NET_DEVICES chooses the ranks'."
        { |it, given| it.plan.spec.starter.interface = Some(given.text()) }
    "localhost" "NAME" "The name by which those agents call the launcher"
        { |it, given| it.plan.spec.starter.launcher_name = Some(given.text()) }
    "port-range" "FIRST-LAST" "The ports on which those agents and the launcher listen"
        { |it, given| it.limit_ports(given)? }
};

pub const PLACEMENT: &[Declaration] = options! {
    "bind-to binding" "PART[:COUNT]" "Also none, or user:0,1+2,4-7 (default: an equal share of the cores for each rank)"
        { |it, given| it.plan.spec.placement.bind_to(&given.text())? }
    "map-by" "PART[:PE=N]" "Deal the ranks to these parts in turn, with N cores each. Also ppr:N:PART and seq."
        { |it, given| it.plan.spec.placement.map_by(&given.text())? }
    "rank-by" "ORDER" "slot (host after host), node (hosts in turn), fill (part after part) or span (parts in turn)"
        { |it, given| it.plan.spec.placement.rank_by(&given.text())? }
    "rankfile rf" "FILE" "Each rank's host and cores, on lines such as: rank 0=a slot=1:0-2"
        { |it, given| it.plan.spec.placement.use_rank_file(given.text()) }
    "cpu-set cpu-list" "0,2-3" "Use only these cores" { |it, given| it.plan.spec.placement.use_only(&given.text())? }
    "cpus-per-proc cpus-per-rank" "COUNT" "Cores for each rank"
        { |it, given| it.plan.spec.placement.cpus_per_rank = Some(given.count()?) }
    "use-hwthread-cpus" "" "Count hardware threads, not cores" { |it, _| it.plan.spec.placement.counts_threads = true }
    "oversubscribe" "" "Let ranks share the cores of PE=N" { |it, _| it.plan.spec.placement.oversubscribe(true) }
    "nooversubscribe" "" "Refuse more ranks than a host has slots"
        { |it, _| it.plan.spec.placement.oversubscribe(false) }
    "membind" "POLICY" "firsttouch, bind:NODES or interleave:NODES"
        { |it, given| it.plan.spec.placement.bind_memory(&given.text())? }
    "gpus-per-proc" "COUNT" "Give each rank of a host its own GPUs, in CUDA_VISIBLE_DEVICES"
        { |it, given| it.share_gpus(given)? }
    "bynode rr loadbalance" "" "" (Means("-map-by node"))
    "byslot" "" "" (Means("-map-by slot"))
    "bycore" "" "" (Means("-map-by core"))
    "bysocket" "" "" (Means("-map-by socket"))
    "npersocket" "COUNT" "" (Means("-map-by ppr:{}:socket"))
    "ppr" "COUNT:PART" "" (Means("-map-by ppr:{}"))
    "bind-to-core" "" "" (Means("-bind-to core"))
    "bind-to-socket" "" "" (Means("-bind-to socket"))
    "bind-to-none" "" "" (Means("-bind-to none"))
};

const OUTPUT: &[Declaration] = options! {
    "l prepend-rank" "" "Begin each line with its rank" { |it, _| it.plan.spec.routing.label = "[%r] ".into() }
    "tag-output" "" "Begin each line with [1,RANK]<stdout>: or <stderr>:"
        { |it, _| it.plan.spec.routing.label = TAG.into() }
    "prepend-pattern" "PATTERN" "Begin each line with this" { |it, given| it.plan.spec.routing.label = given.text() }
    "timestamp-output prepend-timestamp" "" "Begin each line with the date" { |it, _| it.has_timestamp = true }
    "outfile-pattern outfile" "PATTERN" "Write standard output to these files"
        { |it, given| it.plan.spec.routing.files[0] = Some(given.text()) }
    "errfile-pattern errfile" "PATTERN" "Write standard error to these files"
        { |it, given| it.plan.spec.routing.files[1] = Some(given.text()) }
    "output-filename output-directory" "FOLDER" "Copy the output to FOLDER/1/rank.N/stdout and stderr"
        { |it, given| it.copy_to_folder(&given.text()) }
    "merge-stderr-to-stdout" "" "Send both to the same place" { |it, _| it.plan.spec.routing.is_merged = true }
    "output" "LIST" "Of Open MPI's: tag, tag-detailed, rank, timestamp, merge, nocopy, dir=FOLDER and file=NAME"
        { |it, given| it.direct_output(given)? }
    "display" "LIST" "Print the allocation, the map or the bindings: allocation, map, bind"
        { |it, given| it.display(given)? }
    "report-bindings" "" "Print each rank's CPUs" { |it, _| it.plan.spec.placement.is_reported = true }
    "display-map display-devel-map" "" "Print each host's ranks" { |it, _| it.plan.displays.map = true }
    "display-allocation display-devel-allocation" "" "Print the hosts and their slots"
        { |it, _| it.plan.displays.allocation = true }
    "print-rank-map" "" "Print each host's ranks, as Intel MPI does" { |it, _| it.plan.displays.rank_map = true }
    "print-all-exitcodes" "" "Print each rank's wait status at the end" { |it, _| it.plan.displays.exit_codes = true }
};

const ACCEPTED: &[Declaration] = options! {
    "allow-run-as-root hetero-nodes ordered-output report-state-on-timeout leave-session-attached" ""
        "It is always so" (Nothing)
    "memory-alloc-kinds mpi-memory-alloc-kinds gpu-support" "VALUE" "Every kind that can be had is there" (Nothing)
    "forward-signals" "LIST" "HUP, INT, QUIT, TERM, USR1, USR2, TSTP and CONT are always passed on" (Nothing)
    "verbose v quiet q show-progress silent-abort no-ready-msg debug-daemons debug-daemons-file d debug-devel profile" ""
        "It concerns the other launcher's own messages" (Nothing)
    "pmi-port disable-hostname-propagation enable-hostname-propagation do-not-resolve noprefix no-app-prefix novm \
        noconf set-sid fwd-mpirun-port" ""
        "It concerns the other launcher's own workings" (Nothing)
    "demux topolib pmix-prefix app-pmix-prefix personality tmpdir max-vm-size spawn-timeout" "VALUE"
        "It concerns the other launcher's own workings" (Nothing)
    "get-stack-traces prot display-topo display-comm display-comm-finalize report-child-jobs-separately" ""
        "With a warning: there is no such report" (Warning)
    "hybrid-hosts" "" "With a warning: each host finds its own topology" (Warning)
    "stream-buffering" "MODE" "With a warning: standard output is unbuffered" (Warning)
    "nameserver ompi-server" "ADDRESS" "With a warning: names are known within a job, and on a host" (Warning)
};

const REFUSED: &[Declaration] = options! {
    "add-host add-hostfile hosts-group order-nodes" "" "Give all hosts in their order, with -hosts or -f" (Refusal)
    "cpu-bind slot-list" "" "Use -bind-to or -rankfile" (Refusal)
    "tune am amca" "" "Give the file's options on the command line, or in the site's defaults" (Refusal)
    "append-env prepend-env append-envar prepend-envar" "" "Give the whole value with -x" (Refusal)
    "preload-binary preload-files set-cwd-to-session-dir" "" "Put the files on the hosts first" (Refusal)
    "launch-agent" "" "Use -prefix" (Refusal)
    "exec-agent xterm gdb-args gtool gtoolfile aps mps trace-imbalance" ""
        "Put the tool's command before the program" (Refusal)
    "debug debugger tv stop-on-exec stop-in-init stop-in-app output-proctable" ""
        "Use --gdb RANK, or start mpiexec under a debugger that reads the MPIR process table" (Refusal)
    "dvm hnp singleton system-server keepalive report-pid report-uri pset" ""
        "There is no daemon that outlives a job" (Refusal)
    "max-restarts" "" "A program replaces its dead ranks itself, with MPI_Comm_spawn" (Refusal)
    "output-from" "" "Use -outfile-pattern" (Refusal)
    "gpu-subdevs-per-proc" "" "Only CUDA's GPUs are dealt out, with -gpus-per-proc" (Refusal)
    "xml xml-file" "" "Use -tag-output" (Refusal)
    "arch soft file" "" "Give each program its own -n and -host" (Refusal)
};

pub const SECTIONS: [Section; 7] = [
    Section { title: "For one program", options: PROGRAM },
    Section { title: "For the whole job", options: JOB },
    Section { title: "Hosts", options: HOSTS },
    Section {
        title: "Placement, where PART is hwthread, core, l1cache, l2cache, l3cache, numa, socket or node",
        options: PLACEMENT,
    },
    Section { title: "Output, where %r in a PATTERN is the rank and %h the host", options: OUTPUT },
    Section { title: "Accepted, with no effect", options: ACCEPTED },
    Section { title: "Refused", options: REFUSED },
];

pub fn all() -> impl Iterator<Item = &'static Declaration> {
    SECTIONS.iter().flat_map(|section| section.options)
}

/// The option that is spelt `option`, with any dashes before it, and with `_` for `-`.
pub fn find(option: &str) -> Option<&'static Declaration> {
    let name = option.trim_start_matches('-').replace('_', "-");
    all().find(|it| it.names.split(' ').any(|known| known == name))
}

impl Declaration {
    pub fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or("")
    }

    /// Such as `-n, -np, -c COUNT`.
    pub fn synopsis(&self) -> String {
        format!("-{} {}", self.names.replace(' ', ", -"), self.values).trim_end().into()
    }

    pub fn description(&self) -> String {
        match self.effect {
            Effect::Means(other) => format!("As {}", other.replace("{}", self.values)),
            _ => self.help.into(),
        }
    }
}
