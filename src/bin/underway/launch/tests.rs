//! From a command line to each rank's host and CPUs, on made-up machines.

use std::ffi::OsString;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use proptest::prelude::*;

use super::binding;
use super::connections::Connections;
use super::hosts;
use super::map::Map;
use super::options::{self, Request, Surroundings};
use super::plan::Plan;
use super::pool::Pool;
use super::routing::{Fields, expand};
use super::topology::{Level, Topology};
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

pub fn plan(line: &str) -> Result<Box<Plan>> {
    let words: Vec<OsString> = line.split(' ').chain(["program"]).map(Into::into).collect();
    Ok(match options::parse(&words, &Surroundings::default())? {
        Request::Run(plan) => plan,
        _ => Box::default(),
    })
}

/// Deals the ranks to hosts that are all like [`machine`].
fn map(plan: &Plan) -> Result<(Pool, Map)> {
    let pool = Pool::new(&plan.layout, &plan.spec.placement, Vec::new())?;
    let capacities = vec![binding::capacity(&plan.spec.placement, &machine())?; pool.hosts.len()];
    let map = Map::new(plan, &pool, &capacities)?;
    Ok((pool, map))
}

/// The name of each rank's host.
fn hosts_of(line: &str) -> Result<String> {
    let (_, map) = map(&*plan(line)?)?;
    Ok((0..map.size()).map(|rank| map.host_name(rank)).collect())
}

/// The CPUs of the first host's ranks. It is empty if none is bound.
fn cpus(line: &str) -> Result<String> {
    let mut plan = plan(line)?;
    if plan.spec.apps.is_empty() {
        return Ok(String::new());
    }
    plan.layout.demands.iter_mut().flat_map(|demand| &mut demand.ranks).for_each(|ranks| *ranks = 100.min(*ranks));
    let (pool, map) = map(&plan)?;
    let (host, share) = map.launch(&plan.readers, &pool, None)?.shares.remove(0);
    let slots: Vec<_> = share.iter().take(100).map(|it| &it.slots[..]).collect();
    let cpus = binding::of_host(&plan.spec.placement, &pool.hosts[host], &machine(), &slots)?;
    assert_eq!(cpus.len(), slots.len());
    let digits: Vec<String> = cpus.iter().map(|cpus| cpus.iter().map(|cpu| format!("{cpu:x}")).collect()).collect();
    Ok(digits.join(" ").trim_end().into())
}

#[test]
fn ranks_are_dealt_to_hosts() {
    for (line, expected) in [
        ("-hosts a:2,b:3", "aabbb"),
        ("-hosts a,b -n 5", "ababa"),
        ("-hosts a:2,b:1 -n 7", "aabaaba"),
        ("-H a,b,A", "aab"),
        ("-hosts a:9,b -ppn 2", "aabb"),
        ("-hosts a:3,b:1 --map-by node", "abaa"),
        ("-hosts a:2,b:2 --rank-by node", "abab"),
        ("-hosts a:2,b:2 --map-by node --rank-by slot", "aabb"),
        ("-hosts a,b --map-by ppr:1:socket", "aabb"),
        ("-hosts a:8,b:8 --map-by socket:span -n 6", "aabbaa"),
        ("-hosts a:8,b:8 --map-by slot:PE=4", "aabb"),
        ("-hosts localhost,a -nolocal -n 2", "aa"),
        ("-hosts a,b,c -rankmap 2,0,0 -n 3", "caa"),
        ("-hosts a:2,b:2 -n 1 one : -n 2", "aab"),
        ("-host b -n 2 one : -host a:2", "bbaa"),
        ("-hosts a,b -n 1 -host +n1", "b"),
    ] {
        assert_eq!(hosts_of(line).unwrap(), expected, "{line}");
    }
    assert!(hosts_of("-hosts a:2 -n 3 --nooversubscribe").unwrap_err().message.contains("at most 2"));
    let shown = plan("-hosts a:2,b --display-map --display-allocation -print-rank-map").unwrap();
    let (pool, map) = map(&shown).unwrap();
    let text = map.display(&shown, &pool);
    assert!(["a: slots=2\n", "Data for node: b\tNum procs: 1\n", "(a:0,1)\n"].iter().all(|part| text.contains(part)));
}

/// What `run` makes of an option that ends with the path of a file of `text`.
fn with_file(option: &str, text: &str, run: fn(&str) -> Result<String>) -> String {
    let (_open, path) = file_of(text.as_bytes());
    run(&format!("{option}{}", path.display())).unwrap_or_else(|failure| failure.message)
}

#[test]
fn files_place_ranks_or_name_their_line() {
    let typed = "\u{feff}# two\r\n\r\nRANK\t1 = A  Slot = 1:0-1 # last\rrank 0=a slots=2\r\nrank 2=b";
    for text in ["rank 0=a slot=2\nrank 1=a slot=1:0,1\nrank 2=b\n", typed] {
        assert_eq!(with_file("-rf ", text, cpus), "2a 4c5d");
        assert_eq!(with_file("--map-by rankfile:file=", text, hosts_of), "aab");
    }
    assert_eq!(with_file("--map-by seq:file=", "b\na\nb\n", hosts_of), "bab");
    assert_eq!(with_file("-H b -f ", "a slots=3\nb\tSLOTS=2\n", hosts_of), "bb");
    assert_eq!(with_file("-f ", "a:2 binding=socket", cpus), "08192a3b 4c5d6e7f");
    for (option, text, cause) in [
        ("-rf ", "rank 0=a slot=0\nrank 0=a slot=1", "line 2: rank 0 is given twice"),
        ("-rf ", "\nrank 0=a core=1", "line 2: `rank"),
        ("-rf ", "rank 1=a slot=0", "no line for rank 0"),
        ("-rf ", "rank 0=a slot=2:0", "2 sockets"),
        ("-f ", "a\r\nb c\r\n", "line 2: `c` follows b"),
        ("-f ", "a ifhn=b", "line 1: `ifhn`"),
        ("-f ", "-oProxyCommand", "not the name of a host"),
        ("-n 3 -f ", "a max_slots=2", "at most 2"),
        ("-H c -f ", "a", "lacks c"),
    ] {
        let message = with_file(option, text, cpus);
        assert!(message.contains(cause), "{text}: {message}");
    }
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

/// A path at which `bytes` can be read once.
pub fn file_of(bytes: &[u8]) -> (std::io::PipeReader, OsString) {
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
    let fields = Fields { rank: 12, size: 100, host: "a", pid: 7, stream: 1, seconds: 3 };
    assert_eq!(expand("%r.%g.%p.%t %R %h %i %s %%r %q%", &fields), "12.0.0.3 012 a 7 stderr %r %q%");
    assert_eq!(expand("%d", &fields).len(), "Sun Jan  3 01:47:26 2027".len());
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
