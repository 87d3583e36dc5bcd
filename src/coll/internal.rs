//! Collectives on words, for the library's own agreements.

use std::rc::Rc;

use super::collective::Collective;
use super::plan::{Call, Root};
use super::site::Collectives;
use crate::error::{Class, Error, Result};
use crate::model::{Buffer, Comm, Series};
use crate::os::Scratch;

pub fn barrier(cx: &mut impl Collectives, comm: &Rc<Comm>) -> Result<()> {
    barrier_in(cx, comm, Series::Internal)
}

/// The barrier of `MPI_Finalize`, which no other call can match.
pub fn last_barrier(cx: &mut impl Collectives, comm: &Rc<Comm>) -> Result<()> {
    barrier_in(cx, comm, Series::Final)
}

fn barrier_in(cx: &mut impl Collectives, comm: &Rc<Comm>, series: Series) -> Result<()> {
    let mut collective = Collective::new(comm.clone());
    collective.work().series = series;
    collective.plan(cx.site(), |_, _| Call::Barrier)?;
    collective.run(cx)
}

/// Runs `collective` on `memory`, which outlives a wait that gives up.
fn run_on(cx: &mut impl Collectives, mut collective: Collective, memory: Scratch) -> Result<Vec<u64>> {
    match collective.run(cx) {
        Ok(()) => Ok(memory.region().to_words()),
        Err(error) => {
            std::mem::forget(memory);
            Err(error)
        }
    }
}

/// A planned broadcast of `memory`.
pub fn plan_bcast(cx: &mut impl Collectives, comm: &Rc<Comm>, root: usize, memory: &Scratch) -> Result<Collective> {
    let (mut collective, len) = (Collective::new(comm.clone()), memory.region().len());
    collective.output(memory.region().into());
    collective.plan(cx.site(), |_, _| Call::Bcast { root: Root::Rank(root), len })?;
    Ok(collective)
}

/// The root's `words`. All ranks pass as many.
pub fn bcast(cx: &mut impl Collectives, comm: &Rc<Comm>, root: usize, words: &[u64]) -> Result<Vec<u64>> {
    let memory = Scratch::from_words(words)?;
    let collective = plan_bcast(cx, comm, root, &memory)?;
    run_on(cx, collective, memory)
}

/// Each rank's `words`.
pub fn allgather<const N: usize>(cx: &mut impl Collectives, comm: &Rc<Comm>, words: [u64; N]) -> Result<Vec<[u64; N]>> {
    let (memory, mut collective) = (Scratch::from_words(&words.repeat(comm.size()))?, Collective::new(comm.clone()));
    collective.work().in_place = true;
    collective.output(memory.region().into());
    collective.plan(cx.site(), |_, _| Call::Allgather { send: 0, recv: 8 * N })?;
    Ok(run_on(cx, collective, memory)?.as_chunks().0.to_vec())
}

/// Sends `outgoing[rank]` to each rank, and returns what each sent here.
pub fn exchange(cx: &mut impl Collectives, comm: &Rc<Comm>, outgoing: &[Vec<u64>]) -> Result<Vec<Vec<u64>>> {
    let sent: Vec<_> = outgoing.iter().map(|words| 8 * words.len()).collect();
    let lens = exchange_lens(cx, comm, &sent)?;
    let memory = Scratch::from_words(&[outgoing.concat(), vec![0; lens.iter().sum::<usize>() / 8]].concat())?;
    let mut rest = memory.region();
    let mut cut = |len: &usize| Buffer::from(rest.take(*len));
    let (inputs, outputs) = (sent.iter().map(&mut cut).collect(), lens.iter().map(&mut cut).collect());
    let collective = plan_alltoallv(cx, comm, inputs, outputs)?;
    let mut words = run_on(cx, collective, memory)?.into_iter().skip(sent.iter().sum::<usize>() / 8);
    Ok(lens.iter().map(|len| words.by_ref().take(len / 8).collect()).collect())
}

/// Tells each rank its entry of `lens`, and returns theirs for this rank.
pub fn exchange_lens(cx: &mut impl Collectives, comm: &Rc<Comm>, lens: &[usize]) -> Result<Vec<usize>> {
    let words: Vec<_> = lens.iter().chain(lens).map(|&len| len as u64).collect();
    let (memory, mut collective) = (Scratch::from_words(&words)?, Collective::new(comm.clone()));
    collective.input(memory.region().part(0, 8 * lens.len()).into());
    collective.output(memory.region().after(8 * lens.len()).into());
    collective.plan(cx.site(), |_, _| Call::Alltoall { send: 8, recv: 8 })?;
    Ok(run_on(cx, collective, memory)?[lens.len()..].iter().map(|&len| len as usize).collect())
}

pub fn plan_alltoallv(
    cx: &mut impl Collectives,
    comm: &Rc<Comm>,
    from: Vec<Buffer>,
    into: Vec<Buffer>,
) -> Result<Collective> {
    let mut collective = Collective::new(comm.clone());
    *collective.lens() = [&from, &into].map(|buffers| buffers.iter().map(Buffer::len).collect());
    from.into_iter().for_each(|buffer| collective.input(buffer));
    into.into_iter().for_each(|buffer| collective.output(buffer));
    collective.plan(cx.site(), |send, recv| Call::Alltoallv { send, recv })?;
    Ok(collective)
}

/// Fails on every rank if `result` is an error on any. `what` completes "rank R could not ...".
pub fn agree<T>(cx: &mut impl Collectives, comm: &Rc<Comm>, result: Result<T>, what: &str) -> Result<T> {
    let class = result.as_ref().err().map_or(0, |error| error.class().to_word());
    let failed = allgather(cx, comm, [class])?.into_iter().enumerate().find(|(_, [class])| *class != 0);
    match (result, failed) {
        (Ok(_), Some((rank, [class]))) => {
            Err(Error::new(Class::from_word(class), format_args!("rank {rank} could not {what}")))
        }
        (result, _) => result,
    }
}
