//! Sessions and their process sets. All of a process's sessions share its instance.

use std::sync::Arc;

use super::hints::{MEMORY_KINDS, memory_kinds};
use super::{environment, errors};
use crate::error::Result;
use crate::handle::{ErrhandlerHandle, Given, Owner, SessionHandle};
use crate::model::{Group, Info};
use crate::objects::{Labels, SessionEntry, Subject};
use crate::progress::Progress;
use crate::runtime::{self, Cx, Model, Mpi, Phase, Program, ThreadLevel};

pub const PROCESS_SETS: [&str; 3] = ["mpi://WORLD", "mpi://SELF", "mpix://SHARED"];

const LEVEL_KEY: &str = "thread_level";
/// In the order of [`ThreadLevel::ALL`].
const LEVELS: [&str; 4] = ["MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED", "MPI_THREAD_MULTIPLE"];

/// The level that `hints` ask for. As in MPICH, the default is the highest.
pub fn level_in(hints: &Info) -> Result<ThreadLevel> {
    let Some(text) = hints.get(LEVEL_KEY) else { return Ok(ThreadLevel::Multiple) };
    let found = LEVELS.iter().position(|name| name.eq_ignore_ascii_case(text.trim())).map(|at| ThreadLevel::ALL[at]);
    found.ok_or_else(|| error!(Arg, "{LEVEL_KEY} is `{text}`, and must be one of {}", LEVELS.join(", ")))
}

pub fn open(mpi: &Mpi, program: Program, handler: impl Given<ErrhandlerHandle>) -> Result<SessionHandle> {
    let has_handler = handler.handle() != ErrhandlerHandle::NULL;
    if has_handler {
        errors::check(mpi, Subject::Session, handler)?;
    }
    environment::initialize(mpi, program, Model::Session)?;
    let mut labels = Labels::default();
    labels.hints.set(LEVEL_KEY, LEVELS[program.level as usize]);
    labels.hints.set(MEMORY_KINDS, memory_kinds());
    let session = mpi.objects().sessions.insert(SessionEntry { labels, attached: None })?;
    if has_handler {
        errors::set(mpi, Owner::Session(session), handler)?;
    }
    Ok(session)
}

/// Waits for the session's operations at this endpoint that have no handle, and until what they have sent is safe.
fn complete_operations(cx: &mut Cx, session: SessionHandle) -> Result<()> {
    let owners = runtime::comms_of(cx, session);
    runtime::await_all(cx, |cx| runtime::detached(cx, &owners));
    runtime::await_delivery(cx);
    cx.engine().requests.take_detached_error(|owner| owners.contains(&owner)).map_or(Ok(()), Err)
}

/// It waits for other processes only where they have yet to receive what this one has sent.
pub fn close(mpi: &Mpi, session: impl Given<SessionHandle>) -> Result<()> {
    mpi.objects().sessions.get(session)?;
    // A child that ends with `exit` runs its parent's exit handlers.
    if mpi.instance.phase() == Phase::Forked {
        return Ok(());
    }
    let mut result = Ok(());
    mpi.enter(0, |cx| cx.everywhere(|cx| result = result.clone().and(complete_operations(cx, session.handle()))))?;
    result?;
    let mut objects = mpi.objects();
    let handler = objects.sessions.remove(session)?.labels.handler;
    objects.release_handler(handler);
    drop(objects);
    runtime::end_session(mpi)
}

pub fn process_set(mpi: &Mpi, name: &str) -> Result<Arc<Group>> {
    let job = &mpi.setup().job;
    Ok(Arc::new(match PROCESS_SETS.iter().position(|known| known.eq_ignore_ascii_case(name.trim())) {
        Some(0) => Group::range(0, job.size),
        Some(1) => Group::range(job.rank, 1),
        Some(_) => job.neighbours().into_iter().collect(),
        None => bail!(Arg, "`{name}` is no process set; there are {}", PROCESS_SETS.join(", ")),
    }))
}
