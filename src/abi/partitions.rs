//! Partitioned messages.

use super::messages::{incoming, outgoing};
use super::prelude::*;
use underway::chapters::partitions;

/// The number of partitions, and of all their elements.
fn measure(partitions: Int, count: Large) -> Result<(usize, Count)> {
    let number = partitions.natural(Class::Arg)?;
    ensure!(number > 0, Arg, "partitions is 0, and must be at least 1");
    let all = (count.count()? as i64).checked_mul(number as i64);
    Ok((number, Count { value: all.ok_or_else(|| count.invalid(Class::Count, "small enough for memory"))?, ..count }))
}

pub unsafe fn MPI_Psend_init(
    cx: &mut Cx,
    buf: Source,
    partitions: Int,
    count: Large,
    datatype: MPI_Datatype,
    dest: Int,
    tag: Int,
    comm: MPI_Comm,
    info: MPI_Info,
    request: Out<MPI_Request>,
) -> Result<()> {
    let (number, all) = cx.hints(info).and(measure(partitions, count))?;
    // SAFETY: `buf` is as long as the call's arguments say.
    let send = unsafe { outgoing(cx, buf, all, datatype, dest, tag, comm) }?;
    request.give(partitions::make_send(cx, send, number)?)
}

pub unsafe fn MPI_Precv_init(
    cx: &mut Cx,
    buf: Sink,
    partitions: Int,
    count: Large,
    datatype: MPI_Datatype,
    source: Int,
    tag: Int,
    comm: MPI_Comm,
    info: MPI_Info,
    request: Out<MPI_Request>,
) -> Result<()> {
    let (number, all) = cx.hints(info).and(measure(partitions, count))?;
    ensure!(source.value != MPI_ANY_SOURCE, Rank, "source is MPI_ANY_SOURCE, which is not allowed here");
    ensure!(tag.value != MPI_ANY_TAG, Tag, "tag is MPI_ANY_TAG, which is not allowed here");
    // SAFETY: `buf` is as long as the call's arguments say.
    let receive = unsafe { incoming(cx, buf, all, datatype, source, tag, comm) }?;
    request.give(partitions::make_receive(cx, receive, number)?)
}

pub fn MPI_Pready(mpi: &Mpi, partition: Int, request: MPI_Request) -> Result<()> {
    partitions::mark_ready(mpi, request, [partition.value].into_iter())
}

pub fn MPI_Pready_range(mpi: &Mpi, partition_low: Int, partition_high: Int, request: MPI_Request) -> Result<()> {
    partitions::mark_ready(mpi, request, partition_low.value..=partition_high.value)
}

pub unsafe fn MPI_Pready_list(
    mpi: &Mpi,
    length: Int,
    array_of_partitions: List<Int>,
    request: MPI_Request,
) -> Result<()> {
    // SAFETY: `array_of_partitions` is as long as the call's arguments say.
    partitions::mark_ready(mpi, request, unsafe { array_of_partitions.read(length.count()?) }?.into_iter())
}

pub fn MPI_Parrived(cx: &mut Cx, request: MPI_Request, partition: Int, flag: Out<Flag>) -> Result<()> {
    flag.give(partitions::has_arrived(cx, request, partition.value)?.into())
}
