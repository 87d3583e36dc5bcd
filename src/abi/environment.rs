//! The environment: starting, ending, threads, versions and clocks.

use super::frame::raw::c_int;
use super::prelude::*;
use underway::chapters::{environment, faults, hardware};
use underway::diagnosis::CallSite;
use underway::runtime::{Model, PROCESS, Program, ThreadLevel, World};
use underway::{bootstrap, os};

const LEVELS: [(c_int, ThreadLevel); 4] = [
    (MPI_THREAD_SINGLE, ThreadLevel::Single),
    (MPI_THREAD_FUNNELED, ThreadLevel::Funneled),
    (MPI_THREAD_SERIALIZED, ThreadLevel::Serialized),
    (MPI_THREAD_MULTIPLE, ThreadLevel::Multiple),
];

/// The lowest level that is at least `required`.
pub fn level_for(required: c_int) -> (c_int, ThreadLevel) {
    LEVELS.into_iter().find(|known| known.0 >= required).unwrap_or(LEVELS[3])
}

pub fn program(level: ThreadLevel) -> Result<Program> {
    ABI.ensure_unmixed().map(|()| Program { level, spell: |comm| comm.encode().word() })
}

/// Returns the thread level.
fn initialize(mpi: &Mpi, required: c_int) -> Result<c_int> {
    let (provided, level) = level_for(required);
    environment::initialize(mpi, program(level)?, Model::World).map(|()| provided)
}

pub fn MPI_Init(mpi: &Anytime, _argc: IntPointer, _argv: WordsPointer) -> Result<()> {
    initialize(mpi, MPI_THREAD_SINGLE).map(drop)
}

pub fn MPI_Init_thread(
    mpi: &Anytime,
    _argc: IntPointer,
    _argv: WordsPointer,
    required: Int,
    provided: Out<Int>,
) -> Result<()> {
    provided.give(initialize(mpi, required.value)?)
}

pub fn MPI_Finalize(mpi: &Mpi) -> Result<()> {
    environment::finalize(mpi)
}

pub fn MPI_Abort(comm: MPI_Comm, errorcode: Int) -> Result<()> {
    let message = format!("MPI_Abort was called with code {}{}", errorcode.value, CallSite::last_line());
    faults::abort_part(&Mpi::new(&PROCESS, &"MPI_Abort"), comm, errorcode.value, &message);
    bootstrap::abort(errorcode.value, message)
}

pub fn MPI_Initialized(flag: Out<Flag>) -> Result<()> {
    flag.give((PROCESS.usage.world() != World::Before).into())
}

pub fn MPI_Finalized(flag: Out<Flag>) -> Result<()> {
    flag.give((PROCESS.usage.world() == World::After).into())
}

pub fn MPI_Query_thread(mpi: &LockFree, provided: Out<Int>) -> Result<()> {
    provided.give(LEVELS[mpi.instance.usage.provided() as usize].0)
}

pub fn MPI_Is_thread_main(mpi: &LockFree, flag: Out<Flag>) -> Result<()> {
    flag.give(mpi.instance.usage.is_main_thread().into())
}

pub fn MPI_Get_version(version: Out<Int>, subversion: Out<Int>) -> Result<()> {
    version.set(MPI_VERSION);
    subversion.give(MPI_SUBVERSION)
}

pub unsafe fn MPI_Get_library_version(version: TextOut, resultlen: Out<Int>) -> Result<()> {
    let text = format!("{}{}: MPI {MPI_VERSION}.{MPI_SUBVERSION} with {ABI}\n", ABI.family(), underway::VERSION);
    // SAFETY: the standard requires room for `MPI_MAX_LIBRARY_VERSION_STRING` bytes.
    resultlen.give(unsafe { version.set(text, MPI_MAX_LIBRARY_VERSION_STRING as usize) }?)
}

pub unsafe fn MPI_Get_processor_name(name: TextOut, resultlen: Out<Int>) -> Result<()> {
    // SAFETY: the standard requires room for `MPI_MAX_PROCESSOR_NAME` bytes.
    resultlen.give(unsafe { name.set(os::host_name(), MPI_MAX_PROCESSOR_NAME as usize) }?)
}

pub fn MPI_Get_hw_resource_info(mpi: &Mpi, hw_info: Out<MPI_Info>) -> Result<()> {
    hw_info.give(mpi.add_info(hardware::resources())?)
}

pub fn MPI_Wtime() -> f64 {
    os::now().as_secs_f64()
}

pub fn MPI_Wtick() -> f64 {
    os::clock_resolution().as_secs_f64()
}

/// Level 0 leaves what follows out of the report, until a call with another level.
pub fn MPI_Pcontrol(level: Int) -> Result<()> {
    underway::trace::set_paused(level.value == 0);
    Ok(())
}

pub fn MPIX_Query_cuda_support() -> c_int {
    underway::device::is_offered().into()
}

pub fn MPIX_Query_hip_support() -> c_int {
    0
}

pub fn MPIX_Query_ze_support() -> c_int {
    0
}

pub fn MPIX_GPU_query_support(gpu_type: Int, is_supported: Out<Flag>) -> Result<()> {
    // MPICH's `MPIX_GPU_SUPPORT_CUDA`.
    is_supported.give((gpu_type.value == 0 && underway::device::is_offered()).into())
}
