//! Collectives on words, for the library's own agreements.

use std::cell::RefCell;
use std::rc::Rc;

use super::collective::Collective;
use super::mirrors::Sides;
use super::plan::{Call, NO_LENS, Root};
use super::reducer::Reducer;
use super::site::Collectives;
use crate::error::{Class, Error, Result};
use crate::model::{Basic, Buffer, Builtin, Comm, Series};
use crate::os::{Region, Scratch};
use crate::progress::RequestId;

pub fn barrier(cx: &mut impl Collectives, comm: &Rc<Comm>) -> Result<()> {
    let mut collective = Collective::new(comm.clone());
    collective.plan(cx.site(), |_, _| Call::Barrier)?;
    collective.run(cx)
}

/// The barrier of `MPI_Finalize`, which no other call can match. Tells of each vote whether any rank has given it.
pub fn last_vote(cx: &mut impl Collectives, comm: &Rc<Comm>, votes: [bool; 2]) -> Result<[bool; 2]> {
    let memory = Scratch::new(comm.size())?;
    memory.region().after(comm.rank()).write(&[u8::from(votes[0]) | u8::from(votes[1]) << 1]);
    let votes = run_in(Series::Final, cx, comm, memory, all_output, |_, _| Call::Allgather { send: 0, recv: 1 })?;
    let any = votes.region().to_vec().into_iter().fold(0, |any, bits| any | bits);
    Ok([any & 1 != 0, any & 2 != 0])
}

/// Runs `call` on the buffers that `cut` makes of `memory`, and hands that back.
fn run_on(
    cx: &mut impl Collectives,
    comm: &Rc<Comm>,
    memory: Scratch,
    cut: impl FnOnce(Region) -> Sides,
    call: impl for<'a> Fn(&'a [usize], &'a [usize]) -> Call<'a>,
) -> Result<Scratch> {
    run_in(Series::Internal, cx, comm, memory, cut, call)
}

fn run_in(
    series: Series,
    cx: &mut impl Collectives,
    comm: &Rc<Comm>,
    memory: Scratch,
    cut: impl FnOnce(Region) -> Sides,
    call: impl for<'a> Fn(&'a [usize], &'a [usize]) -> Call<'a>,
) -> Result<Scratch> {
    let run = |region| {
        let (mut collective, sides) = (Collective::new(comm.clone()), cut(region));
        collective.work().series = series;
        match call(NO_LENS, NO_LENS) {
            Call::Allgather { .. } => collective.work().in_place = sides[0].is_empty(),
            Call::Allreduce { .. } => {
                collective.work().in_place = true;
                collective.reduce_with(Reducer::Builtin(Builtin::Max.kernel_for(Some(Basic::Uint64))?));
            }
            Call::Alltoallv { .. } => {
                *collective.lens() = sides.each_ref().map(|side| side.iter().map(Buffer::len).collect());
            }
            _ => {}
        }
        let [inputs, outputs] = sides;
        inputs.into_iter().for_each(|buffer| collective.input(buffer));
        outputs.into_iter().for_each(|buffer| collective.output(buffer));
        collective.plan(cx.site(), call)?;
        collective.run(cx)
    };
    // SAFETY: `cut` cannot keep the region, and a collective that has ended has nothing in flight.
    unsafe { memory.lend(run) }
}

fn all_output(memory: Region) -> Sides {
    [Vec::new(), vec![memory.into()]]
}

/// Broadcasts the root's `words`. All ranks pass the same number of words.
pub fn bcast(cx: &mut impl Collectives, comm: &Rc<Comm>, root: usize, words: &[u64]) -> Result<Vec<u64>> {
    let (memory, len) = (Scratch::from_words(words)?, size_of_val(words));
    Ok(run_on(cx, comm, memory, all_output, |_, _| Call::Bcast { root: Root::Rank(root), len })?.region().to_words())
}

/// Broadcasts any number of words from the root, or its error. `what` completes "rank R could not ...".
pub fn share(
    cx: &mut impl Collectives,
    comm: &Rc<Comm>,
    root: usize,
    words: Result<Vec<u64>>,
    what: &str,
) -> Result<Vec<u64>> {
    let head = words.as_ref().map_or_else(|error| [error.class().to_word(), 0], |words| [0, words.len() as u64]);
    let (head, mut words) = (bcast(cx, comm, root, &head)?, words?);
    if head[0] != 0 {
        return Err(Error::new(Class::from_word(head[0]), format_args!("rank {root} could not {what}")));
    }
    words.resize(head[1] as usize, 0);
    bcast(cx, comm, root, &words)
}

/// Passes the `word` of rank 0 to `then`, in a task that holds `request`.
pub fn bcast_later(
    cx: &mut impl Collectives,
    comm: &Rc<Comm>,
    word: u64,
    request: RequestId,
    then: impl FnOnce(u64) + 'static,
) -> Result<()> {
    let call = Call::Bcast { root: Root::Rank(0), len: 8 };
    start_on(cx, Collective::new(comm.clone()), call, &[word], request, move |words| then(words[0]))
}

/// A barrier in a task that holds `request`. Outside the internal series, another thread may meanwhile run the
/// internal collectives that have been called before it.
pub fn barrier_later(cx: &mut impl Collectives, comm: &Rc<Comm>, series: Series, request: RequestId) -> Result<()> {
    let mut collective = Collective::new(comm.clone());
    collective.work().series = series;
    start_on(cx, collective, Call::Barrier, &[], request, drop)
}

/// Gives `words` to the others' [`allgather`], in a task that holds `request`.
pub fn allgather_later<const N: usize>(
    cx: &mut impl Collectives,
    comm: &Rc<Comm>,
    words: [u64; N],
    request: RequestId,
) -> Result<()> {
    let mut collective = Collective::new(comm.clone());
    collective.work().in_place = true;
    start_on(cx, collective, Call::Allgather { send: 0, recv: 8 * N }, &words.repeat(comm.size()), request, drop)
}

/// Starts `call` with `words` as its output, which it passes to `then` if it succeeds.
fn start_on(
    cx: &mut impl Collectives,
    mut collective: Collective,
    call: Call<'static>,
    words: &[u64],
    request: RequestId,
    then: impl FnOnce(Vec<u64>) + 'static,
) -> Result<()> {
    let memory = Scratch::from_words(words)?;
    // SAFETY: the task owns the memory through `then`, and ends with nothing in flight.
    collective.output(unsafe { memory.region().detach() }.into());
    collective.plan(cx.site(), |_, _| call)?;
    let then = Box::new(move || then(memory.region().to_words()));
    Collective::start(Rc::new(RefCell::new(collective)), cx.p2p(), request, Some(then));
    Ok(())
}

/// Gathers every rank's `words` on every rank.
pub fn allgather<const N: usize>(cx: &mut impl Collectives, comm: &Rc<Comm>, words: [u64; N]) -> Result<Vec<[u64; N]>> {
    let memory = Scratch::from_words(&words.repeat(comm.size()))?;
    let memory = run_on(cx, comm, memory, all_output, |_, _| Call::Allgather { send: 0, recv: 8 * N })?;
    Ok(memory.region().to_words().as_chunks().0.to_vec())
}

/// The greatest of each of `words` over all ranks.
pub fn maxima<const N: usize>(cx: &mut impl Collectives, comm: &Rc<Comm>, words: [u64; N]) -> Result<[u64; N]> {
    let memory = run_on(cx, comm, Scratch::from_words(&words)?, all_output, |_, _| Call::Allreduce { len: 8 * N })?;
    Ok(memory.region().to_words().as_chunks().0[0])
}

/// Sends `outgoing[rank]` to each rank, and returns what each sent here.
pub fn exchange(cx: &mut impl Collectives, comm: &Rc<Comm>, outgoing: &[Vec<u64>]) -> Result<Vec<Vec<u64>>> {
    let sent: Vec<_> = outgoing.iter().map(|words| 8 * words.len()).collect();
    let lens = alltoall(cx, comm, &sent.iter().map(|&len| [len as u64]).collect::<Vec<_>>())?;
    let lens: Vec<_> = lens.into_iter().map(|[len]| len as usize).collect();
    let memory = Scratch::from_words(&[outgoing.concat(), vec![0; lens.iter().sum::<usize>() / 8]].concat())?;
    let memory = alltoallv(cx, comm, memory, |mut rest| [blocks(&mut rest, &sent), blocks(&mut rest, &lens)])?;
    let mut rest = memory.region().after(sent.iter().sum());
    Ok(lens.iter().map(|&len| rest.take(len).to_words()).collect())
}

/// Tells each rank its entry of `words`, and returns theirs for this rank.
pub fn alltoall<const N: usize>(
    cx: &mut impl Collectives,
    comm: &Rc<Comm>,
    words: &[[u64; N]],
) -> Result<Vec<[u64; N]>> {
    let (memory, half) = (Scratch::from_words(&words.as_flattened().repeat(2))?, size_of_val(words));
    let memory = run_on(
        cx,
        comm,
        memory,
        |both| [vec![both.part(0, half).into()], vec![both.after(half).into()]],
        |_, _| Call::Alltoall { send: 8 * N, recv: 8 * N },
    )?;
    Ok(memory.region().after(half).to_words().as_chunks().0.to_vec())
}

/// Exchanges a block with each rank. `cut` makes the blocks, of `memory` or of the program's. Hands `memory` back.
pub fn alltoallv(
    cx: &mut impl Collectives,
    comm: &Rc<Comm>,
    memory: Scratch,
    cut: impl FnOnce(Region) -> Sides,
) -> Result<Scratch> {
    run_on(cx, comm, memory, cut, |send, recv| Call::Alltoallv { send, recv })
}

/// Takes blocks of these lengths off the front of `rest`.
pub fn blocks<'a>(rest: &mut Region<'a>, lens: &[usize]) -> Vec<Buffer<'a>> {
    lens.iter().map(|&len| rest.take(len).into()).collect()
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
