//! Sessions.

use super::environment::program;
use super::prelude::*;
use underway::chapters::sessions::{self, PROCESS_SETS};
use underway::model::Info;

pub fn MPI_Session_init(
    mpi: &Anytime,
    info: MPI_Info,
    errhandler: MPI_Errhandler,
    session: Out<MPI_Session>,
) -> Result<()> {
    let level = sessions::level_in(&mpi.hints(info)?)?;
    session.give(sessions::open(mpi, program(level)?, errhandler)?)
}

pub fn MPI_Session_finalize(mpi: &Anytime, session: InOut<MPI_Session>) -> Result<()> {
    sessions::close(mpi, session.get())?;
    session.give(Handle::NULL)
}

pub fn MPI_Session_get_info(mpi: &Mpi, session: MPI_Session, info_used: Out<MPI_Info>) -> Result<()> {
    let hints = mpi.objects().sessions.get(session)?.labels.hints.clone();
    info_used.give(mpi.add_info(hints)?)
}

pub fn MPI_Session_get_num_psets(mpi: &Mpi, session: MPI_Session, info: MPI_Info, npset_names: Out<Int>) -> Result<()> {
    session.owner(mpi).and_then(|_| mpi.hints(info))?;
    npset_names.give(PROCESS_SETS.len() as i32)
}

pub unsafe fn MPI_Session_get_nth_pset(
    mpi: &Mpi,
    session: MPI_Session,
    info: MPI_Info,
    n: Int,
    pset_len: InOut<Int>,
    pset_name: TextOut,
) -> Result<()> {
    session.owner(mpi).and_then(|_| mpi.hints(info))?;
    let name = PROCESS_SETS[n.below(PROCESS_SETS.len(), Class::Arg)?];
    // SAFETY: `pset_name` is as long as the call's arguments say.
    unsafe { pset_name.set(name, pset_len.get().natural(Class::Arg)?) }?;
    pset_len.give(name.len() as i32 + 1)
}

pub fn MPI_Session_get_pset_info(mpi: &Mpi, session: MPI_Session, pset_name: Text, info: Out<MPI_Info>) -> Result<()> {
    session.owner(mpi)?;
    let mut facts = Info::new();
    facts.set("mpi_size", sessions::process_set(mpi, &pset_name.string())?.len().to_string());
    info.give(mpi.add_info(facts)?)
}

pub fn MPI_Group_from_session_pset(
    mpi: &Mpi,
    session: MPI_Session,
    pset_name: Text,
    newgroup: Out<MPI_Group>,
) -> Result<()> {
    session.owner(mpi)?;
    newgroup.set(Handle::NULL);
    newgroup.give(mpi.add_group(sessions::process_set(mpi, &pset_name.string())?, session.handle())?)
}
