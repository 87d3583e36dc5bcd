//! Every variable, declared once. The parser, the aliases, `underway info` and `docs/settings.md` come from here.

mod figures;
mod value;

use std::fmt::Write;
use std::time::Duration;

pub use figures::Figures;
pub use value::{
    Alltoallv, Auto, CpuChoice, NameList, OnDeadlock, PortRange, Shape, Size, Threshold, Value, Verbosity,
};

use crate::error::{Error, Result};
use crate::os::ForkSafeMutex;

/// MPICH reads each of its variables under these prefixes, and the last one set wins.
const PREFIXES: [&str; 3] = ["MPICH_", "MPIR_PARAM_", "MPIR_CVAR_"];

/// One variable as the manual describes it.
pub struct Declaration {
    /// The variable's own name, then MPICH's other names for it. Those of UCX are whole; the rest lack their prefix.
    names: &'static [&'static str],
    pub default: &'static str,
    doc: &'static str,
    pub shape: Shape,
}

/// The values that tools have written through `MPI_T`. They override the environment.
static WRITTEN: ForkSafeMutex<Vec<(String, String)>> = ForkSafeMutex::new(Vec::new());

impl Declaration {
    pub fn name(&self) -> String {
        self.spellings().next_back().expect("a variable has a name")
    }

    pub fn aliases(&self) -> impl Iterator<Item = String> {
        self.names[1..].iter().map(|name| format!("MPIR_CVAR_{name}"))
    }

    pub fn doc(&self) -> &'static str {
        self.doc.trim()
    }

    /// Sets the variable for the settings that are read from now on.
    pub fn write(&self, text: &str) -> Result<()> {
        let pair = [(self.name(), text.to_owned())];
        Settings::read(&pair)?;
        let mut written = WRITTEN.lock();
        written.retain(|(name, _)| *name != pair[0].0);
        written.extend(pair);
        Ok(())
    }

    /// The variable's full names, from the lowest precedence to the highest.
    fn spellings(&self) -> impl DoubleEndedIterator<Item = String> {
        self.names.iter().rev().flat_map(|name| {
            let prefixes: &[&str] = if name.starts_with("UCX_") { &[""] } else { &PREFIXES };
            prefixes.iter().map(move |prefix| format!("{prefix}{name}"))
        })
    }

    /// The value in force. Every spelling that is set must parse, even one that another overrides.
    fn read<T: Value>(&self, variables: &Variables, given: &mut Vec<Option<String>>) -> Result<T> {
        let (mut value, mut text) = (T::parse(self.default).expect("a default parses"), None);
        for name in self.spellings() {
            let Some((_, set)) = variables.iter().find(|(key, set)| *key == name && !set.trim().is_empty()) else {
                continue;
            };
            value =
                T::parse(set.trim()).ok_or_else(|| error!(Other, "{name}={set} is not valid: use {}", T::ACCEPTS))?;
            text = Some(set.trim().to_owned());
        }
        given.push(text);
        Ok(value)
    }
}

type Variables = [(String, String)];

macro_rules! settings {
    ($($(#[doc = $doc:literal])+ $field:ident: $type:ty = $default:literal, $($name:literal)|+;)*) => {
        #[derive(Debug)]
        pub struct Settings {
            $($(#[doc = $doc])+ pub $field: $type,)*
            /// What the user wrote for each of [`DECLARATIONS`].
            given: Vec<Option<String>>,
        }

        pub const DECLARATIONS: &[Declaration] = &[$(Declaration {
            names: &[$($name),+],
            default: $default,
            doc: concat!($($doc),+),
            shape: <$type>::SHAPE,
        }),*];

        impl Settings {
            pub fn read(variables: &Variables) -> Result<Self> {
                let (mut declarations, mut given) = (DECLARATIONS.iter(), Vec::new());
                Ok(Self { $($field: declarations.next().expect("declared").read(variables, &mut given)?,)* given })
            }
        }
    };
}

settings! {
    /// Rank 0 prints the library's name, the settings in force and its routes to stderr.
    debug_summary: Verbosity = "0", "DEBUG_SUMMARY";
    /// A sleeping progress thread moves operations on while the application is outside MPI. `0` starts no thread.
    async_progress: bool = "1", "ASYNC_PROGRESS";
    /// The CPU of each local rank's progress thread. Unset, it may run on any CPU that a rank of its node may.
    progress_affinity: CpuChoice = "", "PROGRESS_THREAD_AFFINITY";
    /// Idle waits yield and then sleep, and tight loops of tests yield. `0` spins.
    throttle: bool = "1", "CH4_PROGRESS_THROTTLE";
    /// The empty polls before the first yield. Unless this is set, it is 0 when ranks outnumber CPUs, and a wait on a network yields sooner.
    throttle_count: u32 = "4096", "CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT";
    /// A yield is the shortest possible sleep, in place of `sched_yield`.
    heavy_yield: bool = "0", "ENABLE_HEAVY_YIELD";
    /// A wait reports what it waits for after this many seconds, and fails after twice as many. `0` never does.
    progress_timeout: u32 = "0", "PROGRESS_TIMEOUT" | "DEBUG_PROGRESS_TIMEOUT";
    /// `MPI_Finalize` prints what moved when, and why any overlap was lost.
    progress_report: bool = "0", "PROGRESS_REPORT";
    /// What a deadlock that has been proved leads to: `abort`, `report` or `ignore`. With a debugger attached, it is only reported.
    deadlock: OnDeadlock = "abort", "DEADLOCK";
    /// Checks the program's use of MPI, as `mpiexec --check` does.
    check: bool = "0", "CHECK";
    /// The job goes on when a rank dies, as with `mpiexec --with-ft ulfm`.
    tolerates_faults: bool = "0", "ENABLE_FT";
    /// A rank that crashes prints its stack, unless the program handles that signal.
    backtrace: bool = "1", "BACKTRACE";
    /// A fatal error or `MPI_Abort` raises SIGABRT, for a core file or a debugger.
    core_on_abort: bool = "0", "COREDUMP_ON_ABORT";
    /// The file for a timeline of all ranks, which Perfetto opens.
    trace: String = "", "TRACE";
    /// The file for a page that says where the time went, which `MPI_Finalize` writes.
    report: String = "", "REPORT";
    /// Messages from this size on wait for their receive. `auto` is just above 64 KiB.
    rendezvous: Threshold = "auto", "UCX_RNDV_THRESH";
    /// From this size on, an eager message is matched on behalf of a rank that is outside MPI.
    match_threshold: Size = "1024", "UCX_TM_THRESH";
    /// The bytes of short messages that a rank keeps for receivers that are far behind. Past them, a send waits for its
/// receive. `auto` is 256 MiB.
    unexpected_limit: Size = "auto", "UNEXPECTED_LIMIT";
    /// Large transfers within a node may use cross-process copy.
    cross_copy: bool = "1", "CH4_CMA_ENABLE";
    /// Buffers may be in GPU memory, once the program has loaded the CUDA driver. `0` never looks.
    gpu: bool = "1", "ENABLE_GPU";
    /// Long messages go straight between GPU memory and the network, where libfabric has `FI_HMEM` or verbs has dma-buf.
    gpu_direct: bool = "0", "GPU_DIRECT_RDMA" | "CH4_OFI_ENABLE_HMEM";
    /// One-sided operations travel as messages, even where the target's memory is shared.
    rma_messages: bool = "0", "RMA_FORCE_MESSAGES";
    /// A window across nodes that has more ranks than this learns of each target at its first use, in one round trip.
    listed_ranks: u32 = "256", "RMA_LISTED_RANKS";
    /// How `MPI_Alltoallv` and `MPI_Alltoallw` run. `pairwise_sendrecv_replace` exchanges with one peer at a time, which `auto`
    /// does in place. `scattered` has many transfers in flight, and in place first copies all blocks.
    alltoallv: Alltoallv = "auto", "ALLTOALLV_INTRA_ALGORITHM";
    /// A pairwise alltoall pairs a rank with `rank ^ round`, and not with each rank in ascending order.
    xor_pairs: bool = "0", "ALLTOALLV_PAIRWISE_NEW" | "ALLTOALL_PAIRWISE_NEW" | "ALLTOALLW_PAIRWISE_NEW";
    /// How many peers an alltoall has transfers in flight with. `0` is all of them.
    alltoall_throttle: u32 = "32", "ALLTOALL_THROTTLE";
    /// The figures by which collectives choose their algorithms between nodes, such as `latency:2us,bandwidth:100Gbit`.
    network_model: Figures = "auto", "NETWORK_MODEL";
    /// The figures by which collectives choose their algorithms within a node.
    node_model: Figures = "auto", "NODE_MODEL";
    /// Every rank is a node of its own.
    no_local: bool = "0", "NOLOCAL" | "NO_LOCAL";
    /// A job on one host acts as this many nodes, with ranks dealt round-robin.
    cliques: u32 = "1", "NUM_CLIQUES";
    /// Two cliques, unless more are asked for.
    odd_even_cliques: bool = "0", "ODD_EVEN_CLIQUES" | "EVEN_ODD_CLIQUES";
    /// Each clique is a block of consecutive ranks.
    cliques_by_block: bool = "0", "CLIQUES_BY_BLOCK";
    /// The network devices that may be used, such as `eth0` or `mlx5_0:1`.
    net_devices: NameList = "all", "UCX_NET_DEVICES";
    /// The transports that may be used, such as `sm`, `tcp` and `rc`.
    transports: NameList = "all", "UCX_TLS";
    /// `ofi` makes a job of several nodes use libfabric, and `ucx` keeps it from doing so.
    netmod: String = "", "CH4_NETMOD";
    /// The entry of a port's table of GIDs that verbs uses. `auto` prefers RoCE v2 over IPv4.
    gid_index: Auto<u8> = "auto", "UCX_IB_GID_INDEX";
    /// The partition key of verbs, such as `0x7fff`. `auto` is the first in which the port is a full member.
    partition: Auto<u16> = "auto", "UCX_IB_PKEY";
    /// The service level of verbs, which is the priority on RoCE. `auto` is 0.
    service_level: Auto<u8> = "auto", "UCX_IB_SL";
    /// The traffic class of verbs, which holds the DSCP on RoCE v2. `auto` is 106 there, and otherwise 0.
    traffic_class: Auto<u8> = "auto", "UCX_IB_TRAFFIC_CLASS";
    /// The most connections that verbs keep open for one endpoint of a rank. `auto` is the rank's share of the card's.
    max_connections: Auto<usize> = "auto", "MAX_CONNECTIONS";
    /// The ports that TCP may listen on, such as `50000-50100`. `0` is any.
    port_range: PortRange = "0", "UCX_TCP_PORT_RANGE" | "CH3_PORT_RANGE" | "PORTRANGE" | "PORT_RANGE";
    /// The job ends when a network peer's host has not answered for this many seconds.
    link_timeout: u32 = "60", "LINK_TIMEOUT";
}

fn environment() -> Vec<(String, String)> {
    let text = |word: std::ffi::OsString| word.to_string_lossy().into_owned();
    let ours = |name: &str| name.starts_with("MPI") || name.starts_with("UCX_");
    std::env::vars_os().map(|(name, value)| (text(name), text(value))).filter(|(name, _)| ours(name)).collect()
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        Self::read(&[WRITTEN.lock().clone(), environment()].concat())
    }

    /// The value in force of the variable at this place of [`DECLARATIONS`].
    pub fn text(&self, index: usize) -> &str {
        self.given[index].as_deref().unwrap_or(DECLARATIONS[index].default)
    }

    /// `MPIR_CVAR_PROGRESS_TIMEOUT`, unless that is 0.
    pub fn timeout(&self) -> Option<Duration> {
        (self.progress_timeout > 0).then(|| Duration::from_secs(self.progress_timeout.into()))
    }

    /// The error for an operation that has taken twice `MPIR_CVAR_PROGRESS_TIMEOUT`.
    pub fn timeout_error(&self) -> Error {
        error!(Other, "no end after twice MPIR_CVAR_PROGRESS_TIMEOUT={} seconds", self.progress_timeout)
    }

    /// Whether the user set the variable whose own name, without its prefix, is `name`.
    pub fn is_set(&self, name: &str) -> bool {
        DECLARATIONS.iter().zip(&self.given).any(|(declared, given)| declared.names[0] == name && given.is_some())
    }

    /// A line for each variable, with its value in force.
    pub fn summary(&self) -> String {
        DECLARATIONS.iter().zip(&self.given).fold(String::new(), |mut text, (declared, given)| {
            let (value, mark) = given.as_deref().map_or((declared.default, ""), |value| (value, "  (set)"));
            let _ = writeln!(text, "  {}={value}{mark}", declared.name());
            text
        })
    }
}

/// A warning for each variable of the environment that is nearly one of ours.
pub fn misspellings() -> Vec<String> {
    let known: Vec<_> = DECLARATIONS.iter().flat_map(Declaration::spellings).collect();
    let warn = |(name, _): (String, String)| {
        let upper = name.to_uppercase();
        let alike = known.iter().filter(|ours| ours.len().abs_diff(name.len()) <= 3);
        let distances = alike.map(|ours| (strsim::damerau_levenshtein(&upper, ours), ours));
        let (distance, nearest) = distances.min()?;
        let is_similar = distance <= (name.len() / 8).clamp(1, 3);
        is_similar.then(|| format!("{name} is not a setting, and is ignored; did you mean {nearest}?"))
    };
    environment().into_iter().filter(|(name, _)| !known.contains(name)).filter_map(warn).collect()
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The words and signs of settings, and other characters, in any order.
    pub fn damaged_text() -> impl Strategy<Value = String> {
        let words = "auto|inf|all|on|intra|inter|k|MB|t|rc|tcp|:aux|mlx5_|65535|4294967295|18446744073709551615";
        let piece = prop_oneof![words, "[0-9]{1,5}", r"[-+^,: \[\]\\]", r"\[[0-9]{1,5}-[0-9]{1,5}\]", "."];
        prop::collection::vec(piece, 0..8).prop_map(|pieces| pieces.concat())
    }

    fn read(variables: &[(&str, &str)]) -> Result<Settings> {
        Settings::read(&variables.iter().map(|&(name, value)| (name.into(), value.into())).collect::<Vec<_>>())
    }

    #[test]
    fn the_strongest_spelling_wins() {
        assert!(!read(&[("MPICH_ASYNC_PROGRESS", " Off ")]).unwrap().async_progress);
        assert!(read(&[("MPIR_CVAR_ASYNC_PROGRESS", "Y"), ("MPIR_PARAM_ASYNC_PROGRESS", "0")]).unwrap().async_progress);
        assert!(!read(&[("MPIR_CVAR_NO_LOCAL", "1"), ("MPICH_NOLOCAL", "0")]).unwrap().no_local);
    }

    #[test]
    fn a_bad_value_names_the_variable_and_what_it_accepts() {
        let error = read(&[("MPICH_NUM_CLIQUES", "two"), ("MPIR_CVAR_NUM_CLIQUES", "2")]).unwrap_err();
        assert_eq!(error.to_string(), "MPICH_NUM_CLIQUES=two is not valid: use a whole number from 0");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]
        #[test]
        fn a_damaged_variable_is_accepted_or_named(text in damaged_text()) {
            for name in DECLARATIONS.iter().map(Declaration::name) {
                if let Err(error) = read(&[(&name, &text)]) {
                    prop_assert!(error.to_string().starts_with(&name));
                }
            }
        }
    }
}
