//! Dynamic processes.

use super::prelude::*;
use underway::chapters::processes;
use underway::dynamic::{Launch, Port, names};
use underway::model::Info;
use underway::os;

pub unsafe fn MPI_Open_port(mpi: &Mpi, info: MPI_Info, port_name: TextOut) -> Result<()> {
    mpi.hints(info)?;
    ensure!(!port_name.is_null(), Arg, "port_name is a null pointer");
    // SAFETY: the standard requires room for `MPI_MAX_PORT_NAME` bytes.
    unsafe { port_name.set(processes::open_port(mpi)?, MPI_MAX_PORT_NAME as usize) }.map(drop)
}

pub fn MPI_Close_port(_: &Mpi, port_name: Text) -> Result<()> {
    Port::close(&port_name.string())
}

/// The root's rank, and what `read` gives there. Elsewhere that is not called, and the result is not looked at.
fn at_root<T: Default>(
    cx: &mut Cx,
    root: Int,
    comm: MPI_Comm,
    read: impl FnOnce(&Mpi) -> Result<T>,
) -> Result<(usize, Result<T>)> {
    let local = cx.intracomm(comm)?;
    let root = root.below(local.size(), Class::Root)?;
    Ok((root, if root == local.rank() { read(cx) } else { Ok(T::default()) }))
}

/// # Safety
/// `port_name` is null or a C string.
unsafe fn port(mpi: &Mpi, port_name: RootText, info: MPI_Info) -> Result<(String, Info)> {
    // SAFETY: the caller's promise.
    Ok((unsafe { port_name.text() }?.string(), mpi.hints(info)?))
}

pub unsafe fn MPI_Comm_accept(
    cx: &mut Cx,
    port_name: RootText,
    info: MPI_Info,
    root: Int,
    comm: MPI_Comm,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    newcomm.set(Handle::NULL);
    // SAFETY: only the root reads `port_name`, and there it is a string.
    let (root, given) = at_root(cx, root, comm, |mpi| unsafe { port(mpi, port_name, info) })?;
    newcomm.give(processes::accept(cx, comm, root, given)?)
}

pub unsafe fn MPI_Comm_connect(
    cx: &mut Cx,
    port_name: RootText,
    info: MPI_Info,
    root: Int,
    comm: MPI_Comm,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    newcomm.set(Handle::NULL);
    // SAFETY: only the root reads `port_name`, and there it is a string.
    let (root, given) = at_root(cx, root, comm, |mpi| unsafe { port(mpi, port_name, info) })?;
    newcomm.give(processes::connect(cx, comm, root, given)?)
}

pub fn MPI_Comm_join(mpi: &Mpi, fd: Int, intercomm: Out<MPI_Comm>) -> Result<()> {
    intercomm.set(Handle::NULL);
    let socket = fd.natural(Class::Arg).ok().and_then(|_| os::inherit_socket(fd.value).ok());
    let socket = socket.ok_or_else(|| fd.invalid(Class::Arg, "a connected socket"))?;
    intercomm.give(mpi.enter(0, |cx| processes::join(cx, socket))?)
}

/// # Safety
/// `command` is null or a C string.
unsafe fn launch(
    mpi: &Mpi,
    command: RootText,
    arguments: Vec<Vec<u8>>,
    maxprocs: Int,
    info: MPI_Info,
) -> Result<Launch> {
    Ok(Launch {
        // SAFETY: the caller's promise.
        program: unsafe { command.text() }?.0,
        arguments,
        count: maxprocs.natural(Class::Arg)?,
        hints: mpi.hints(info)?,
    })
}

/// # Safety
/// `verdicts` is `MPI_ERRCODES_IGNORE`, or has an entry for each process that the root asks for.
unsafe fn spawn(
    cx: &mut Cx,
    root: Int,
    comm: MPI_Comm,
    intercomm: Out<MPI_Comm>,
    verdicts: ListOut<Verdict>,
    read: impl FnOnce(&Mpi) -> Result<Vec<Launch>>,
) -> Result<()> {
    intercomm.set(Handle::NULL);
    let (root, launches) = at_root(cx, root, comm, read)?;
    let (asked, made) = processes::spawn(cx, comm, root, launches)?;
    let started = match made {
        Ok(Some(new)) => cx.members(new)?.peers().len(),
        Ok(None) => asked,
        Err(_) => 0,
    };
    if verdicts.address() != MPI_ERRCODES_IGNORE {
        // SAFETY: the caller's promise.
        unsafe { verdicts.write(asked, (0..asked).map(|at| if at < started { MPI_SUCCESS } else { MPI_ERR_SPAWN })) }?;
    }
    made?.map_or(Ok(()), |new| intercomm.give(new))
}

pub unsafe fn MPI_Comm_spawn(
    cx: &mut Cx,
    command: RootText,
    argv: Words,
    maxprocs: Int,
    info: MPI_Info,
    root: Int,
    comm: MPI_Comm,
    intercomm: Out<MPI_Comm>,
    array_of_errcodes: ListOut<Verdict>,
) -> Result<()> {
    // SAFETY: only the root reads `command` and `argv`, which are valid there. Each process has an error code.
    unsafe {
        spawn(cx, root, comm, intercomm, array_of_errcodes, |mpi| {
            Ok(vec![launch(mpi, command, argv.texts()?, maxprocs, info)?])
        })
    }
}

pub unsafe fn MPI_Comm_spawn_multiple(
    cx: &mut Cx,
    count: Int,
    array_of_commands: Words,
    array_of_argv: WordsPointer,
    array_of_maxprocs: List<Int>,
    array_of_info: List<MPI_Info>,
    root: Int,
    comm: MPI_Comm,
    intercomm: Out<MPI_Comm>,
    array_of_errcodes: ListOut<Verdict>,
) -> Result<()> {
    // SAFETY: only the root reads the arrays, which have `count` entries there. Each process has an error code.
    unsafe {
        spawn(cx, root, comm, intercomm, array_of_errcodes, |mpi| {
            let count = count.natural(Class::Arg)?;
            let (counts, infos) = (array_of_maxprocs.items(count)?, array_of_info.items(count)?);
            let one = |at| {
                let arguments =
                    if array_of_argv.address.is_null() { Vec::new() } else { array_of_argv.nth(at)?.texts()? };
                launch(mpi, array_of_commands.nth(at)?, arguments, counts.arg(at), infos.arg(at))
            };
            (0..count).map(one).collect()
        })
    }
}

pub fn MPI_Comm_get_parent(mpi: &Mpi, parent: Out<MPI_Comm>) -> Result<()> {
    parent.give(mpi.objects().parent.unwrap_or(Handle::NULL))
}

pub fn MPI_Comm_disconnect(mpi: &Mpi, comm: InOut<MPI_Comm>) -> Result<()> {
    processes::disconnect(mpi, comm.get())?;
    comm.give(Handle::NULL)
}

pub fn MPI_Publish_name(mpi: &Mpi, service_name: Text, info: MPI_Info, port_name: Text) -> Result<()> {
    mpi.hints(info)?;
    names::publish(&mpi.setup().job, &service_name.string(), &port_name.string())
}

pub fn MPI_Unpublish_name(mpi: &Mpi, service_name: Text, info: MPI_Info, _port_name: Text) -> Result<()> {
    mpi.hints(info)?;
    names::unpublish(&mpi.setup().job, &service_name.string())
}

pub unsafe fn MPI_Lookup_name(mpi: &Mpi, service_name: Text, info: MPI_Info, port_name: TextOut) -> Result<()> {
    mpi.hints(info)?;
    // SAFETY: the standard requires room for `MPI_MAX_PORT_NAME` bytes.
    unsafe { port_name.set(names::lookup(&mpi.setup().job, &service_name.string())?, MPI_MAX_PORT_NAME as usize) }
        .map(drop)
}
