//! Hardware resources: telling a program which it is confined to, and splitting a communicator by them.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::communicators::{self, RESOURCE_TYPE};
use super::sessions;
use crate::coll::create::{self, Member};
use crate::coll::internal::allgather;
use crate::error::Result;
use crate::handle::{CommHandle, Given, InfoHandle};
use crate::model::Info;
use crate::os::{CpuMask, Level, Sysfs};
use crate::runtime::Cx;

/// The standard's example names resources by this provider's types.
const PROVIDER: &str = "hwloc://";
const SHARED_MEMORY: &str = "mpi_shared_memory";

/// The parts of a node: hwloc's name, and then MPICH's and Open MPI's others. Of two that divide the ranks alike, an
/// unguided split names the first.
const PARTS: [(Level, &[&str]); 8] = [
    (Level::Socket, &["Package", "socket", "cpu"]),
    (Level::Numa, &["NUMANode", "numa", "ddr"]),
    (Level::Die, &["Die"]),
    (Level::L3, &["L3Cache", "l3dcache", "l3ucache"]),
    (Level::Core, &["Core"]),
    (Level::L2, &["L2Cache", "l2dcache", "l2ucache"]),
    (Level::L1, &["L1Cache", "l1dcache", "l1ucache"]),
    (Level::Thread, &["PU", "hwthread"]),
];

/// What a rank asks to be grouped by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Split {
    /// It gets no communicator.
    Undefined,
    /// All ranks with the same number.
    Colour(u64),
    /// A rank that is not confined to one such part gets no communicator. [`Level::Machine`] is the node.
    Part(Level),
    /// By a part too, but a rank that is not confined to one gets a communicator of its own.
    PartOrAlone(Level),
    /// By the largest part that divides the ranks.
    Unguided,
}

impl Split {
    /// What a guided split's hints ask for.
    pub fn guided(hints: &Info) -> Self {
        let Some(name) = hints.get(RESOURCE_TYPE).map(|name| name.trim().to_ascii_lowercase()) else {
            return Self::Undefined;
        };
        let name = name.strip_prefix(PROVIDER).unwrap_or(&name);
        match PARTS.iter().find(|(_, names)| names.iter().any(|known| known.eq_ignore_ascii_case(name))) {
            Some(&(level, _)) => Self::Part(level),
            None if [SHARED_MEMORY, "machine", "node", "host", "board"].contains(&name) => Self::Part(Level::Machine),
            None if ["cluster", "cu"].contains(&name) => Self::Colour(0),
            None => Self::Undefined,
        }
    }

    /// As [`Self::guided`], and the hints may name a process set instead.
    pub fn by_resource(cx: &Cx, hints: &Info) -> Self {
        let Some(name) = hints.get("mpi_pset_name") else { return Self::guided(hints) };
        sessions::process_set(cx, name).map_or(Self::Undefined, |set| Self::Colour(cx.setup().peers.name(set.peer(0))))
    }
}

/// Where a rank runs, as far as its split needs to know.
#[derive(Clone, Copy)]
struct Place {
    /// Its node, or its colour. `None` if it wants no communicator.
    domain: Option<u64>,
    /// For each of [`PARTS`], the one that it is confined to.
    parts: [Option<u16>; PARTS.len()],
}

impl Place {
    fn own(split: Split, node: u64) -> Self {
        let part = |(level, _)| match split {
            Split::Part(wanted) | Split::PartOrAlone(wanted) if wanted != level => None,
            Split::Undefined | Split::Colour(_) => None,
            _ => Sysfs::system().part_of(&CpuMask::of_program(), level).map(|cpu| cpu as u16),
        };
        let domain = match split {
            Split::Undefined => None,
            Split::Colour(colour) => Some(colour),
            _ => Some(node),
        };
        Self { domain, parts: PARTS.map(part) }
    }

    fn to_words(self) -> [u64; 3] {
        let parts = self.parts.iter().rfold(0, |all, part| all << 16 | u128::from(part.unwrap_or(u16::MAX)));
        [self.domain.unwrap_or(u64::MAX), parts as u64, (parts >> 64) as u64]
    }

    fn from_words([domain, low, high]: [u64; 3]) -> Self {
        let parts = u128::from(high) << 64 | u128::from(low);
        let part = |index| Some((parts >> (16 * index)) as u16).filter(|&part| part != u16::MAX);
        Self { domain: Some(domain).filter(|&domain| domain != u64::MAX), parts: std::array::from_fn(part) }
    }

    /// A name for its part, which no other in the job has.
    fn part(&self, level: Level) -> Option<(u64, u16)> {
        match PARTS.iter().position(|part| part.0 == level) {
            Some(index) => self.domain.zip(self.parts[index]),
            None => Some((self.domain?, 0)),
        }
    }
}

/// The level of an unguided split. Of those that divide the ranks, it leaves the fewest ranks out, and then has the
/// fewest parts. So it suits both machines with several NUMA nodes in a socket, and those with several caches in a NUMA node.
fn dividing_level(places: &[Place]) -> Option<Level> {
    let ranks = places.iter().filter(|place| place.domain.is_some()).count();
    let rate = |level: Level| {
        let parts: Vec<_> = places.iter().filter_map(|place| place.part(level)).collect();
        let distinct = parts.iter().collect::<FxHashSet<_>>().len();
        let divides = distinct > 1 || (distinct == 1 && parts.len() < ranks);
        divides.then_some(((Reverse(parts.len()), distinct), level))
    };
    let levels = [Level::Machine].into_iter().chain(PARTS.map(|part| part.0));
    levels.filter_map(rate).min_by_key(|rated| rated.0).map(|rated| rated.1)
}

/// The ranks that share a communicator with rank `me`, and the level that they share.
fn companions(split: Split, places: &[Place], me: usize) -> Option<(Vec<usize>, Level)> {
    let level = match split {
        Split::Undefined => return None,
        Split::Colour(_) => Level::Machine,
        Split::Part(level) | Split::PartOrAlone(level) => level,
        Split::Unguided => dividing_level(places)?,
    };
    match places[me].part(level) {
        None if split == Split::PartOrAlone(level) => Some((vec![me], level)),
        None => None,
        own => Some(((0..places.len()).filter(|&rank| places[rank].part(level) == own).collect(), level)),
    }
}

fn name_of(level: Level) -> String {
    match PARTS.iter().find(|part| part.0 == level) {
        Some((_, names)) => format!("{PROVIDER}{}", names[0]),
        None => SHARED_MEMORY.into(),
    }
}

/// An unguided split names the resource that it has chosen in `info`.
pub fn split(
    cx: &mut Cx,
    comm: impl Given<CommHandle>,
    split: Split,
    key: i32,
    info: impl Given<InfoHandle>,
) -> Result<CommHandle> {
    let (old, mut hints, setup) = (cx.comm(comm)?.clone(), cx.hints(info)?, cx.setup());
    // A rank that wants no communicator does not know the kind of split, so all kinds exchange the same words.
    let [domain, low, high] = Place::own(split, setup.peers.node(setup.job.rank)).to_words();
    let all = allgather(cx, old.whole(), [key as u64, create::mint(&old), domain, low, high])?;
    let places: Vec<_> = all.iter().map(|&[_, _, place @ ..]| Place::from_words(place)).collect();
    let Some((ranks, level)) = companions(split, &places, old.whole().rank()) else { return Ok(CommHandle::NULL) };
    let member = |rank: usize| Member { rank, key: all[rank][0] as i32, context: all[rank][1] };
    let new = create::of_members(cx, &old, ranks.into_iter().map(member).collect());
    if split == Split::Unguided && new.is_some() {
        hints.set(RESOURCE_TYPE, name_of(level));
        if let Some(info) = cx.objects().infos.find(info.handle()) {
            info.set(RESOURCE_TYPE, name_of(level));
        }
    }
    communicators::adopt(cx, comm.handle(), new, hints)
}

/// A key for each kind of part that the machine has, which says whether this process is confined to one of them.
pub fn resources() -> Info {
    let (sysfs, cpus, mut info) = (Sysfs::system(), CpuMask::of_program(), Info::new());
    info.set(&format!("{PROVIDER}Machine"), "true");
    for (level, _) in PARTS {
        if cpus.iter().any(|cpu| sysfs.siblings(cpu, level).is_some()) {
            info.set(&name_of(level), sysfs.part_of(&cpus, level).is_some().to_string());
        }
    }
    info
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A rank on these threads of a node. `widths` has the threads in each of [`PARTS`], or 0 if there is no such part.
    fn place(node: u64, widths: [u16; 8], (first, last): (u16, u16)) -> Place {
        let part = |width: u16| (width > 0 && first / width == last / width).then(|| first / width * width);
        Place::from_words(Place { domain: Some(node), parts: widths.map(part) }.to_words())
    }

    /// Sockets of two NUMA nodes, which have two third-level caches each. And NUMA nodes within one such cache.
    const CHIPLETS: [u16; 8] = [16, 8, 0, 4, 2, 2, 2, 1];
    const CLUSTERED: [u16; 8] = [16, 4, 0, 8, 2, 2, 2, 1];

    /// The names of the splits that lead rank 0 from the whole job down to itself.
    fn descend(mut places: Vec<Place>) -> Vec<String> {
        let mut names = Vec::new();
        while let Some((ranks, level)) = companions(Split::Unguided, &places, 0) {
            names.push(format!("{} {}", name_of(level).trim_start_matches(PROVIDER), ranks.len()));
            places = ranks.into_iter().map(|rank| places[rank]).collect();
        }
        names
    }

    #[test]
    fn unguided_splits_descend_the_machine() {
        let job = |widths| (0..64).map(|rank| place(rank / 32, widths, (rank as u16 % 32, rank as u16 % 32))).collect();
        assert_eq!(
            descend(job(CHIPLETS)),
            ["mpi_shared_memory 32", "Package 16", "NUMANode 8", "L3Cache 4", "Core 2", "PU 1"]
        );
        assert_eq!(descend(job(CLUSTERED))[2..4], ["L3Cache 8", "NUMANode 4"]);
        assert_eq!(descend([(0, 7), (8, 15)].map(|threads| place(0, CHIPLETS, threads)).into()), ["NUMANode 1"]);
        assert!(descend(vec![place(0, CHIPLETS, (0, 31)); 4]).is_empty());
    }

    #[test]
    fn a_rank_that_spans_parts_is_left_out() {
        let mut places = [(0, 1), (6, 9), (4, 5), (16, 16), (0, 0), (0, 0)].map(|it| place(0, CHIPLETS, it));
        places[4].domain = Some(1);
        places[5].domain = None;
        let ranks = |split, me| companions(split, &places, me).map(|found| found.0);
        assert_eq!(ranks(Split::Part(Level::Socket), 1), Some(vec![0, 1, 2]));
        assert_eq!([0, 1].map(|me| ranks(Split::Part(Level::Numa), me)), [Some(vec![0, 2]), None]);
        assert_eq!(ranks(Split::PartOrAlone(Level::Numa), 1), Some(vec![1]));
        assert_eq!(ranks(Split::Part(Level::Machine), 3), Some(vec![0, 1, 2, 3]));
        assert_eq!([ranks(Split::Part(Level::Die), 0), ranks(Split::Undefined, 5)], [None, None]);
    }

    #[test]
    fn names_are_taken_in_every_spelling() {
        let named = |name| {
            let mut hints = Info::new();
            hints.set(RESOURCE_TYPE, name);
            Split::guided(&hints)
        };
        assert_eq!(["hwloc://NUMANode", "numanode", " NUMA "].map(named), [Split::Part(Level::Numa); 3]);
        assert_eq!(["hwloc://Machine", "host", SHARED_MEMORY].map(named), [Split::Part(Level::Machine); 3]);
        assert_eq!(["cluster", "hwloc://", "hbm"].map(named), [Split::Colour(0), Split::Undefined, Split::Undefined]);
    }
}
