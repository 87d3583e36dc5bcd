//! From a command line to a plan and to each rank's CPUs, on a made-up machine.

use std::ffi::OsString;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use proptest::prelude::*;

use super::connections::Connections;
use super::options::{self, Request};
use super::plan::Plan;
use super::topology::{Level, Topology};
use super::{binding, hosts, routing};
use crate::failure::Result;

/// Two sockets of four cores. Core `n` has the threads `n` and `n + 8`, which are shown as hexadecimal digits.
fn machine() -> Topology {
    let part_of = |cpu: usize, level| match level {
        Level::Thread => Some(cpu),
        Level::Core | Level::L1 | Level::L2 => Some(cpu % 8),
        Level::L3 | Level::Die | Level::Numa | Level::Socket => Some(cpu % 8 / 4),
        Level::Machine => Some(0),
    };
    Topology { cpus: (0..8).flat_map(|core| [core, core + 8]).collect(), part_of }
}

fn plan(line: &str) -> Result<Box<Plan>> {
    let words: Vec<OsString> = line.split(' ').chain(["program"]).map(Into::into).collect();
    Ok(match options::parse(&words)? {
        Request::Run(plan) => plan,
        _ => Box::default(),
    })
}

fn cpus(line: &str) -> Result<String> {
    let plan = plan(line)?;
    let implied = binding::implied_ranks(&plan.placement, &machine())?;
    let ranks = plan.apps.first().and_then(|app| app.ranks).or(implied).unwrap_or(1).min(100);
    let cpus = binding::assign(&plan.placement, &machine(), ranks)?.unwrap_or_default();
    assert!(cpus.iter().all(|cpus| !cpus.is_empty()) && [0, ranks].contains(&cpus.len()));
    Ok(cpus.iter().map(|cpus| cpus.iter().map(|cpu| format!("{cpu:x}")).collect()).collect::<Vec<String>>().join(" "))
}

#[test]
fn ranks_are_placed_as_by_hydra_and_open_mpi() {
    for (line, expected) in [
        ("-n 1", ""),
        ("-n 3", "0819 2a3b4c 5d6e7f"),
        ("-n 9", ""),
        ("-n 2 -bind-to none", ""),
        ("-n 2 -bind-to Core:2", "0819 2a3b"),
        ("-n 3 -bind-to socket", "08192a3b 4c5d6e7f 08192a3b"),
        ("-n 3 -bind-to user:0+2,4-6", "02 456 02"),
        ("-n 2 -map-by core:2 -bind-to hwthread", "0 2"),
        ("-n 2 --map-by core", "08 19"),
        ("-n 2 --map-by core --bind-to socket", "08192a3b 08192a3b"),
        ("-n 2 --map-by socket", "08192a3b 4c5d6e7f"),
        ("-n 4 --map-by socket --bind-to core", "08 4c 19 5d"),
        ("-n 4 --map-by socket --bind-to core --rank-by core", "08 19 4c 5d"),
        ("-n 3 --map-by socket:PE=2", "0819 4c5d 2a3b"),
        ("-n 2 --map-by core:pe=3 --bind-to core", "08192a 3b4c5d"),
        ("--map-by slot:PE=4", "08192a3b 4c5d6e7f"),
        ("-n 3 --map-by node:PE=4,OVERSUBSCRIBE", "08192a3b 4c5d6e7f 08192a3b"),
        ("--map-by ppr:2:socket --bind-to core", "08 19 4c 5d"),
        ("--map-by ppr:2:package:PE=2 --rank-by span", "0819 4c5d 2a3b 6e7f"),
        ("--map-by ppr:2:node", "08192a3b 4c5d6e7f"),
        ("-n 2 --use-hwthread-cpus --map-by slot:PE=3", "081 92a"),
        ("--use-hwthread-cpus --cpu-set 1-3", "8 1 9"),
        ("--cpu-set 1,6", "19 6e"),
        ("-n 3 --cpu-set 1,6", "196e 196e 196e"),
        ("-n 2 --map-by pe-list=2,5:ordered", "2a 5d"),
        ("-n 2 --mca hwloc_base_binding_policy hwthread", "0 8"),
    ] {
        assert_eq!(cpus(line).unwrap(), expected, "{line}");
    }
}

#[test]
fn a_placement_that_cannot_be_had_is_named() {
    for (line, cause) in [
        ("-bind-to user:", "user:LIST"),
        ("-bind-to user:3-1", "user:LIST"),
        ("-bind-to user:16", "CPU 16"),
        ("-bind-to core:0", "above 0"),
        ("-bind-to gpu", "`gpu`"),
        ("-map-by ppr:2", "`ppr:2`"),
        ("-rank-by size", "`size`"),
        ("-n 3 -map-by socket:PE=3", "rank 2, and 1 are left"),
        ("-n 3 -map-by ppr:1:socket", "room for 2"),
        ("-cpu-set 7-8", "names 8"),
    ] {
        let message = cpus(line).unwrap_err().message;
        assert!(message.contains(cause), "{line}: {message}");
    }
}

#[test]
fn mca_pairs_become_settings_or_one_warning() {
    let transports = |line| plan(line).map(|plan| plan.variable(&plan.apps[0], "UCX_TLS")).unwrap();
    assert_eq!(transports("-genvnone --mca btl self,vader,tcp").unwrap(), "sm,tcp");
    assert_eq!(transports("-genvnone --mca btl ^tcp,openib").unwrap(), "^tcp");
    assert_eq!(transports("-genvnone -x UCX_TLS=rc --mca btl tcp").unwrap(), "rc");
    assert_eq!(transports("-genvnone --mca btl ^openib"), None);
    assert_eq!(transports("-genvnone --mca btl ^vader,tcp --mca pml ucx"), None);
    let ports = plan("--mca btl_tcp_port_min_v4 5000 --mca btl_tcp_port_range_v4 10").unwrap();
    assert_eq!(ports.variable(&ports.apps[0], "MPIR_CVAR_CH3_PORT_RANGE").unwrap(), "5000:5009");
    let warnings = plan("--mca a 1 --mca btl tcp --prtemca b 2").unwrap().warnings;
    assert!(matches!(&warnings[..], [only] if only.ends_with(": a, b")));
}

/// A path at which `bytes` can be read once.
fn file_of(bytes: &[u8]) -> (std::io::PipeReader, OsString) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(bytes).unwrap();
    let path = format!("/proc/self/fd/{}", reader.as_raw_fd());
    (reader, path.into())
}

#[test]
fn host_files_are_read_as_people_write_them() {
    let (_open, path) = file_of("\u{feff}a:2\r\n# note\n b slots = 3 max_slots=9\nc: 4\n::1\nd user=me # e".as_bytes());
    let hosts: Vec<_> = hosts::read(&path).unwrap().into_iter().map(|host| (host.name, host.slots)).collect();
    let expected = [("a", Some(2)), ("b", Some(3)), ("c", Some(4)), ("::1", None), ("d", None)];
    assert_eq!(hosts, expected.map(|(name, slots)| (name.to_owned(), slots)));
    for list in ["", " , ", ":4", "a:0", "a slots=", "slots=2"] {
        assert!(hosts::parse_list(list).is_err(), "{list}");
    }
}

#[test]
fn patterns_are_filled_in() {
    assert_eq!(routing::expand("%r.%g.%p.%t %%r %q%", 12, 3), "12.0.0.3 %r %q%");
}

const OPTION: &str = "--?(n|np|x|env|genv|genvlist|usize|hosts|ppn|timeout|mca( (btl|smsc|mca_base_env_list))?|bind-to|\
    map-by|rank-by|cpu-set|npersocket|cpus-per-rank|use-hwthread-cpus|oversubscribe|output-filename|prepend-pattern|.?)\
    [ =]((core|socket|hwthread|node|ppr|PE=|pe-list=|user|fill|tcp|\\^|[0-9]{1,2}|2147483647|.)[:,+;-]?){0,4}";

proptest! {
    #![proptest_config(crate::testing::seeded(2000))]

    #[test]
    fn a_damaged_command_line_is_obeyed_or_refused(options in prop::collection::vec(OPTION, 1..4)) {
        if let Err(failure) = cpus(&options.join(" ")) {
            prop_assert!(failure.status == 2 && !failure.message.is_empty());
        }
    }

    #[test]
    fn damaged_hosts_have_names_and_slots(text in "(a|::1|:|slots|=|[0-9]{1,11}| |,|#|\r?\n|.){0,12}", byte: u8) {
        let (_open, path) = file_of(&[text.as_bytes(), &[byte]].concat());
        for hosts in [hosts::read(&path), hosts::parse_list(&text)].into_iter().flatten() {
            prop_assert!(!hosts.is_empty());
            prop_assert!(hosts.iter().all(|host| !host.name.is_empty() && host.slots != Some(0)));
        }
    }

    #[test]
    fn damaged_requests_are_cut_at_their_newlines(
        pieces in prop::collection::vec(prop::collection::vec(prop_oneof![any::<u8>(), Just(b'\n')], 1..20), 0..8),
    ) {
        let ((socket, mut rank), mut connections) = (UnixStream::pair().unwrap(), Connections::new(1));
        connections.add(0, socket).unwrap();
        let mut lines = 0;
        for piece in &pieces {
            rank.write_all(piece).unwrap();
            lines += connections.read(0).unwrap().1.len();
        }
        prop_assert_eq!(lines, pieces.concat().iter().filter(|byte| **byte == b'\n').count());
    }
}
