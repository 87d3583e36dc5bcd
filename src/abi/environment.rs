//! The environment: starting, ending, threads, versions and clocks.

use std::sync::OnceLock;

use super::attributes::{self, Holder};
use super::buffered;
use super::frame::entry::ensure_initialized;
use super::frame::raw::c_int;
use super::prelude::*;
use crate::model::{Comm, Info};
use crate::runtime::{self, Phase};
use crate::{bootstrap, os};

/// The thread level, and the thread that called `MPI_Init`.
static THREADS: OnceLock<(i32, usize)> = OnceLock::new();

fn threads() -> Result<(i32, usize)> {
    ensure_initialized().map(|()| *THREADS.wait())
}

pub fn is_main_thread() -> bool {
    THREADS.get().is_none_or(|&(_, main)| main == os::sync::thread_id())
}

pub struct Environment {
    /// What the predefined attributes of communicators point to, in the order of their keys.
    pub facts: [i32; 7],
}

impl Environment {
    pub const NEW: Self = Self { facts: [0; 7] };
}

fn find_communicator(cx: &mut Cx, context: u64) -> Option<(String, Rc<Comm>)> {
    let objects = cx.objects();
    let mut all = objects.comms.iter().chain(objects.freed.comms.iter().map(|(handle, entry)| (*handle, entry)));
    let (handle, entry) = all.find(|(_, entry)| entry.comm.context() == context)?;
    let name = String::from_utf8_lossy(&entry.labels.name);
    let unnamed = || format!("communicator {handle:#010x} of size {}", entry.comm.size());
    Some((if name.is_empty() { unnamed() } else { name.into() }, entry.comm.clone()))
}

fn initialize(cx: &mut Cx, thread_level: i32) -> Result<()> {
    ensure!(runtime::phase() == Phase::Before, Other, "MPI has been initialized before");
    if os::has_symbol(c"ompi_mpi_comm_world") {
        bail!(Other, "this program was built for Open MPI, whose ABI is not MPICH's: rebuild it with Underway's mpicc");
    }
    THREADS.get_or_init(|| (thread_level, os::sync::thread_id()));
    runtime::initialize(cx, find_communicator, thread_level == MPI_THREAD_MULTIPLE)?;
    let (job, objects) = (runtime::job(), cx.objects());
    objects.predefine(job.rank as usize, job.size);
    Ok(())
}

pub fn MPI_Init(cx: &mut Anytime, _argc: IntPointer, _argv: WordsPointer) -> Result<()> {
    initialize(cx, MPI_THREAD_SINGLE)
}

pub fn MPI_Init_thread(
    cx: &mut Anytime,
    _argc: IntPointer,
    _argv: WordsPointer,
    required: Int,
    provided: Out<Int>,
) -> Result<()> {
    let level = required.value.clamp(MPI_THREAD_SINGLE, MPI_THREAD_MULTIPLE);
    initialize(cx, level)?;
    provided.give(level)
}

pub fn MPI_Finalize(cx: &mut Cx) -> Result<()> {
    // A child that ends with `exit` runs its parent's exit handlers.
    if runtime::phase() == Phase::Forked {
        return Ok(());
    }
    attributes::delete_all(cx, Holder::Comm, Int { value: MPI_COMM_SELF, name: &"comm" })?;
    attributes::delete_all(cx, Holder::Comm, Int { value: MPI_COMM_WORLD, name: &"comm" })?;
    buffered::flush_all(cx)?;
    let world = cx.world();
    runtime::finalize(cx, &world)
}

pub fn MPI_Abort(_comm: MPI_Comm, errorcode: Int) -> Result<()> {
    bootstrap::abort(errorcode.value, format_args!("MPI_Abort was called with code {}", errorcode.value))
}

pub fn MPI_Initialized(flag: Out<Flag>) -> Result<()> {
    flag.give((runtime::phase() != Phase::Before).into())
}

pub fn MPI_Finalized(flag: Out<Flag>) -> Result<()> {
    flag.give((runtime::phase() == Phase::After).into())
}

pub fn MPI_Query_thread(provided: Out<Int>) -> Result<()> {
    provided.give(threads()?.0)
}

pub fn MPI_Is_thread_main(flag: Out<Flag>) -> Result<()> {
    flag.give(threads().map(|_| is_main_thread().into())?)
}

pub fn MPI_Get_version(version: Out<Int>, subversion: Out<Int>) -> Result<()> {
    version.set(MPI_VERSION);
    subversion.give(MPI_SUBVERSION)
}

pub fn MPI_Get_library_version(version: TextOut, resultlen: Out<Int>) -> Result<()> {
    let text = format!("{}: MPI {MPI_VERSION}.{MPI_SUBVERSION} with the MPICH ABI\n", crate::VERSION);
    resultlen.give(version.set(text, MPI_MAX_LIBRARY_VERSION_STRING as usize)?)
}

/// This is not the standard ABI, which the answer of -1 says.
pub fn MPI_Abi_get_version(abi_major: Out<Int>, abi_minor: Out<Int>) -> Result<()> {
    abi_major.set(-1);
    abi_minor.give(-1)
}

pub fn MPI_Abi_get_info(cx: &mut Anytime, info: Out<MPI_Info>) -> Result<()> {
    let mut sizes = Info::new();
    ["aint", "count", "offset"]
        .iter()
        .for_each(|name| sizes.set(&format!("mpi_{name}_size"), size_of::<i64>().to_string()));
    info.give(cx.objects().infos.insert(sizes)?)
}

pub fn MPI_Abi_get_fortran_info(info: Out<MPI_Info>) -> Result<()> {
    info.give(MPI_INFO_NULL)
}

pub fn MPI_Get_processor_name(name: TextOut, resultlen: Out<Int>) -> Result<()> {
    resultlen.give(name.set(os::host_name(), MPI_MAX_PROCESSOR_NAME as usize)?)
}

/// The library knows no resource below the node, so the object has no keys.
pub fn MPI_Get_hw_resource_info(cx: &mut Cx, hw_info: Out<MPI_Info>) -> Result<()> {
    hw_info.give(cx.objects().infos.insert(Info::new())?)
}

pub fn MPI_Wtime() -> f64 {
    os::now().as_secs_f64()
}

pub fn MPI_Wtick() -> f64 {
    let resolution = rustix::time::clock_getres(rustix::time::ClockId::Monotonic);
    resolution.tv_sec as f64 + resolution.tv_nsec as f64 * 1e-9
}

/// The standard leaves its effect to profiling libraries.
pub fn MPI_Pcontrol(_level: Int) -> Result<()> {
    Ok(())
}

/// No GPU memory is supported, and programs ask before they pass any.
pub fn MPIX_Query_cuda_support() -> c_int {
    0
}

pub fn MPIX_Query_hip_support() -> c_int {
    0
}

pub fn MPIX_Query_ze_support() -> c_int {
    0
}

pub fn MPIX_GPU_query_support(_gpu_type: Int, is_supported: Out<Flag>) -> Result<()> {
    is_supported.give(0)
}
