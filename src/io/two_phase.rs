//! Two-phase I/O, for collective writes of small pieces. Each aggregator collects the pieces of one stripe at a time,
//! and writes them joined.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::disk::{Disk, Run};
use super::hints::{Choice, Hints};
use crate::coll::internal::{allgather, alltoallv, blocks, exchange};
use crate::error::Result;
use crate::model::{Buffer, Comm};
use crate::os::Scratch;
use crate::rma::OneSided;

/// Pieces that are this long on average are written as they are.
const LONG: u64 = 32 << 10;

/// The memory of an access.
#[derive(Clone, Copy)]
pub enum Bytes<'a> {
    Program(&'a Buffer<'static>),
    /// A converted copy, which is freed when the access returns. So it must be copied again to be sent.
    Converted(&'a Buffer<'a>),
}

impl<'a> Bytes<'a> {
    pub fn buffer(self) -> &'a Buffer<'a> {
        match self {
            Self::Program(buffer) => buffer,
            Self::Converted(buffer) => buffer,
        }
    }
}

/// All ranks in the order in which they become aggregators: the first of each node, then the second of each, and so on.
pub fn by_turns(nodes: impl Iterator<Item = u64>) -> (Vec<usize>, usize) {
    let mut seen = BTreeMap::<u64, usize>::new();
    let mut turns: Vec<_> = nodes
        .enumerate()
        .map(|(rank, node)| (*seen.entry(node).and_modify(|turn| *turn += 1).or_default(), rank))
        .collect();
    turns.sort_unstable();
    (turns.into_iter().map(|(_, rank)| rank).collect(), seen.len())
}

/// Collective. Writes in two phases, by the first rank's hints. Returns false, having written nothing, if that would
/// not pay or if some rank gives no `runs`.
pub fn write(
    cx: &mut impl OneSided,
    (comm, disk): (&Rc<Comm>, &Disk),
    (hints, turns): (Hints, &[usize]),
    runs: Option<&[Run]>,
    data: Bytes,
) -> Result<bool> {
    let (ranks, len) = (comm.size() as u64, data.buffer().len());
    let ordered = runs.is_some_and(|runs| runs.is_sorted_by(|a, b| a.0 + a.1 as u64 <= b.0));
    let runs = runs.unwrap_or_default();
    let (first, end) = (runs.first().map_or(u64::MAX, |run| run.0), runs.last().map_or(0, |run| run.0 + run.1 as u64));
    let own_hints =
        [(hints.collects == Choice::Enable).into(), hints.aggregators, hints.stripe, hints.alignment.unwrap_or(1)];
    let [a, b, c, d] = own_hints.map(|hint| hint as u64);
    let all = allgather(cx, comm, [first, end, runs.len() as u64, len as u64, (!ordered).into(), a, b, c, d])?;
    let ([.., is_forced, aggregators, most, alignment], sum) =
        (all[0], |field: usize| all.iter().map(|rank| rank[field]).sum::<u64>());
    let (first, end) = all.iter().fold((u64::MAX, 0), |(first, end), rank| (first.min(rank[0]), end.max(rank[1])));
    // Pieces that are few, long or far apart gain nothing.
    let pays = || ranks > 1 && sum(2) > ranks && sum(3) / sum(2) < LONG && (end - first) / 16 <= sum(3);
    if sum(4) > 0 || sum(3) == 0 || is_forced == 0 && !pays() {
        return Ok(false);
    }
    let stripe = most.min((end - first).div_ceil(aggregators).next_multiple_of(4096)).next_multiple_of(alignment);
    let turns = &turns[..aggregators as usize];
    let (mut runs, mut sent, mut result) = (runs.iter().copied(), 0, Ok(()));
    let (mut next, mut round) = (runs.next(), first - first % alignment);
    while round < end {
        let (mut lists, mut parts) = (vec![Vec::new(); comm.size()], vec![(0, 0); comm.size()]);
        for (&rank, limit) in turns.iter().zip((1..).map(|turn| round + turn * stripe)) {
            let start = sent;
            while let Some((offset, len)) = next.filter(|run| run.0 < limit) {
                let taken = len.min((limit - offset) as usize);
                lists[rank].extend([offset, taken as u64]);
                sent += taken;
                next = if taken < len { Some((limit, len - taken)) } else { runs.next() };
            }
            parts[rank] = (start, sent - start);
        }
        let lists = exchange(cx, comm, &lists)?;
        let own = turns
            .iter()
            .position(|&rank| rank == comm.rank())
            .map_or((0, 0), |turn| (round + turn as u64 * stripe, stripe));
        // A rank that has failed to write still takes part, so that the others do not wait for it.
        result = result.and(collect(cx, (comm, disk), own, hints.sieves[1], &lists, (data, &parts))?);
        round += stripe * aggregators;
        if is_forced == 1 && round < end {
            // The pieces may be far apart.
            let least = allgather(cx, comm, [next.map_or(end, |run| run.0)])?.concat().into_iter().min().unwrap_or(end);
            round = if least < end { least - least % alignment } else { end };
        }
    }
    result.map(|()| true)
}

/// Sends each rank its part of `data`, given as an offset and a length. Receives the pieces that `lists` announce for the
/// stripe at `start`, and writes them. The inner error is the disk's.
fn collect(
    cx: &mut impl OneSided,
    (comm, disk): (&Rc<Comm>, &Disk),
    (start, stripe): (u64, u64),
    sieve: Choice,
    lists: &[Vec<u64>],
    (data, parts): (Bytes, &[(usize, usize)]),
) -> Result<Result<()>> {
    let pieces =
        |list: &Vec<u64>| list.as_chunks().0.iter().map(|&[offset, len]| (offset, len as usize)).collect::<Vec<Run>>();
    let lens: Vec<usize> = lists.iter().map(|list| pieces(list).iter().map(|run| run.1).sum()).collect();
    let copied = if let Bytes::Converted(_) = data { parts.iter().map(|part| part.1).sum() } else { 0 };
    let (room, image) = (Scratch::new(lens.iter().sum::<usize>() + copied)?, Scratch::new(stripe as usize)?);
    let arrived = alltoallv(cx, comm, room, |mut room| {
        let into = blocks(&mut room, &lens);
        let from = parts.iter().map(|&(at, len)| match data {
            Bytes::Program(data) => data.part(at, len),
            Bytes::Converted(data) => {
                let copy = room.take(len);
                data.pack(at, copy);
                copy.into()
            }
        });
        [from.collect(), into]
    })?;

    let (mut runs, mut rest): (Vec<_>, _) = (lists.iter().flat_map(pieces).collect(), arrived.region());
    for &(offset, len) in &runs {
        image.region().after((offset - start) as usize).copy_from(rest.take(len));
    }
    runs.sort_unstable();
    runs.dedup_by(|next, joined| {
        let touches = next.0 <= joined.0 + joined.1 as u64;
        joined.1 = if touches { joined.1.max((next.0 - joined.0) as usize + next.1) } else { joined.1 };
        touches
    });
    let image = image.region();
    Ok(cx.call_out(|| disk.write(&runs, sieve, |(offset, len), _| image.part((offset - start) as usize, len))))
}

#[cfg(test)]
mod tests {
    #[test]
    fn aggregators_are_dealt_to_the_nodes_in_turn() {
        assert_eq!(super::by_turns([7, 7, 7, 2, 2, 9].into_iter()), (vec![0, 3, 5, 1, 4, 2], 3));
    }
}
