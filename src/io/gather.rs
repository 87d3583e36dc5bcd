//! Collective writes of small pieces. Each rank collects the pieces of one stripe at a time, and writes them joined.

use std::rc::Rc;

use super::disk::{Disk, Run};
use crate::coll::internal::{allgather, alltoallv, blocks, exchange};
use crate::error::Result;
use crate::model::{Buffer, Comm};
use crate::os::Scratch;
use crate::rma::OneSided;

/// What one rank collects in one round.
pub const STRIPE: u64 = 4 << 20;
/// Pieces that are this long on average are written as they are.
const LONG: u64 = 32 << 10;

/// The memory of an access.
#[derive(Clone, Copy)]
pub enum Bytes<'a> {
    Program(&'a Buffer<'static>),
    /// It goes when the access returns, so only a copy may be sent.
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

/// Every rank calls it. It returns false, having written nothing, if collecting would not pay.
pub fn write(cx: &mut impl OneSided, file @ (comm, _): (&Rc<Comm>, &Disk), runs: &[Run], data: Bytes) -> Result<bool> {
    let (ranks, len) = (comm.size() as u64, data.buffer().len());
    let ordered = runs.is_sorted_by(|a, b| a.0 + a.1 as u64 <= b.0);
    let (first, end) = (runs.first().map_or(u64::MAX, |run| run.0), runs.last().map_or(0, |run| run.0 + run.1 as u64));
    let all = allgather(cx, comm, [first, end, runs.len() as u64, len as u64, (!ordered).into()])?;
    let sum = |field: usize| all.iter().map(|rank| rank[field]).sum::<u64>();
    let (first, end) = all.iter().fold((u64::MAX, 0), |(first, end), rank| (first.min(rank[0]), end.max(rank[1])));
    // Pieces that are few, long or far apart gain nothing.
    if ranks == 1 || sum(4) > 0 || sum(2) <= ranks || sum(3) / sum(2) >= LONG || (end - first) / 16 > sum(3) {
        return Ok(false);
    }
    let stripe = STRIPE.min((end - first).div_ceil(ranks).next_multiple_of(4096));
    let (mut runs, mut sent, mut result) = (runs.iter().copied(), 0, Ok(()));
    let mut next = runs.next();
    for round in (first..end).step_by((stripe * ranks) as usize) {
        let (mut lists, mut parts) = (Vec::new(), Vec::new());
        for limit in (1..=ranks).map(|rank| round + rank * stripe) {
            let (mut list, start) = (Vec::new(), sent);
            while let Some((offset, len)) = next.filter(|run| run.0 < limit) {
                let taken = len.min((limit - offset) as usize);
                list.extend([offset, taken as u64]);
                sent += taken;
                next = if taken < len { Some((limit, len - taken)) } else { runs.next() };
            }
            lists.push(list);
            parts.push((start, sent - start));
        }
        let lists = exchange(cx, comm, &lists)?;
        // A rank that has failed to write still takes part, so that the others do not wait for it.
        result = result.and(collect(cx, file, round + comm.rank() as u64 * stripe, stripe, &lists, (data, &parts))?);
    }
    result.map(|()| true)
}

/// Sends each rank its part of `data`, given as an offset and a length. Receives the pieces that `lists` announce for the
/// stripe at `start`, and writes them. The inner error is the disk's.
fn collect(
    cx: &mut impl OneSided,
    (comm, disk): (&Rc<Comm>, &Disk),
    start: u64,
    stripe: u64,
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
    Ok(cx.call_out(|| disk.write(&runs, |(offset, len)| image.part((offset - start) as usize, len))))
}
