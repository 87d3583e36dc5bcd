//! Error handlers: which one an object has, and which one hears of an error.

use std::fmt::Display;
use std::time::Duration;

use crate::error::Result;
use crate::handle::{CommHandle, ErrhandlerHandle, FileHandle, Given, Handle, Owner};
use crate::objects::{Handler, HandlerFunction, Subject};
use crate::runtime::{Mpi, Phase};
use crate::{bootstrap, dynamic, os};

const TIME_TO_EXIT: Duration = Duration::from_secs(3);

/// A handler, the object to pass to it, and its function unless it is predefined.
pub struct Recipient {
    pub handler: ErrhandlerHandle,
    pub object: Owner,
    pub function: Option<HandlerFunction>,
}

pub fn create(mpi: &Mpi, subject: Subject, function: HandlerFunction) -> Result<ErrhandlerHandle> {
    mpi.objects().handlers.insert(Handler { subject, function, users: 1 })
}

/// The handler that the launcher or the spawning job has asked for, with its name.
pub fn initial_handler() -> Option<(&'static str, ErrhandlerHandle)> {
    let asked = std::env::var(dynamic::INITIAL_HANDLER).ok()?;
    let handlers = [
        ("mpi_errors_are_fatal", ErrhandlerHandle::FATAL),
        ("mpi_errors_abort", ErrhandlerHandle::ABORT),
        ("mpi_errors_return", ErrhandlerHandle::RETURN),
    ];
    handlers.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(asked.trim()))
}

fn is_predefined(handler: ErrhandlerHandle) -> bool {
    (ErrhandlerHandle::FATAL.bits()..=ErrhandlerHandle::ABORT.bits()).contains(&handler.bits())
}

pub fn free(mpi: &Mpi, handler: impl Given<ErrhandlerHandle>) -> Result<()> {
    let mut objects = mpi.objects();
    if !is_predefined(handler.handle()) {
        objects.handlers.get(handler)?;
        objects.release_handler(Some(handler.handle()));
    }
    Ok(())
}

/// Checks that `handler` is one for this kind of object.
pub fn check(mpi: &Mpi, subject: Subject, handler: impl Given<ErrhandlerHandle>) -> Result<()> {
    let fits = is_predefined(handler.handle()) || mpi.objects().handlers.get(handler)?.subject == subject;
    ensure!(fits, Errhandler, "{} was made for another kind of object", handler.name());
    Ok(())
}

pub fn set(mpi: &Mpi, owner: Owner, handler: impl Given<ErrhandlerHandle>) -> Result<()> {
    let subject = match owner {
        Owner::File(_) => Subject::File,
        Owner::Window(_) => Subject::Window,
        Owner::Session(_) => Subject::Session,
        _ => Subject::Comm,
    };
    check(mpi, subject, handler)?;
    let (mut objects, new) = (mpi.objects(), Some(handler.handle()));
    let old = std::mem::replace(&mut objects.labels(owner)?.handler, new);
    objects.retain_handler(new);
    objects.release_handler(old);
    Ok(())
}

/// The handler that `owner` has. With `retain`, the program gets the handle and must free it.
pub fn current(mpi: &Mpi, owner: Owner, retain: bool) -> Result<Recipient> {
    let default = if matches!(owner, Owner::File(_)) { ErrhandlerHandle::RETURN } else { ErrhandlerHandle::FATAL };
    let mut objects = mpi.objects();
    let handler = objects.labels(owner)?.handler.unwrap_or(default);
    objects.retain_handler(retain.then_some(handler));
    Ok(Recipient { handler, object: owner, function: objects.handlers.find(handler).map(|it| it.function.clone()) })
}

/// The handler that gets an error on `owner`. The owner of a request may have been freed since.
pub fn responsible(mpi: &Mpi, owner: Owner, of_request: bool) -> Recipient {
    let mut objects = mpi.objects();
    if let Owner::Unborn(handler) = owner {
        let found = objects.handlers.find(handler).map(|it| (it.subject, it.function.clone()));
        let object = match found {
            Some((Subject::Session, _)) => Owner::Session(Handle::NULL),
            _ => Owner::Comm(Handle::NULL),
        };
        if found.is_some() || is_predefined(handler) {
            return Recipient { handler, object, function: found.map(|it| it.1) };
        }
    }
    let freed = match owner {
        Owner::Comm(comm) if of_request => objects.freed.get(&comm).and_then(|it| Some((it.labels.handler?, owner))),
        _ => None,
    };
    let mut set_on = |owner| Some((objects.labels(owner).ok()?.handler?, owner));
    let found = set_on(owner).or(freed).or_else(|| match owner {
        Owner::File(_) => set_on(Owner::File(FileHandle::NULL)).or(Some((ErrhandlerHandle::RETURN, owner))),
        // As in MPICH, an object that has no handler of its own defers to these two.
        _ => set_on(Owner::Comm(CommHandle::SELF)).or_else(|| set_on(Owner::Comm(CommHandle::WORLD))),
    });
    let initial = || (initial_handler().map_or(ErrhandlerHandle::FATAL, |it| it.1), Owner::Comm(CommHandle::WORLD));
    let (handler, object) = found.filter(|_| mpi.instance.has_handlers()).unwrap_or_else(initial);
    Recipient { handler, object, function: objects.handlers.find(handler).map(|it| it.function.clone()) }
}

/// What the two fatal handlers do.
pub fn die(mpi: &Mpi, status: u8, message: impl Display) -> ! {
    match mpi.instance.phase() {
        Phase::Forked => {
            bootstrap::report(&message.to_string());
            os::exit_now(status)
        }
        // The main thread is about to exit, and has left this one behind.
        Phase::After if !mpi.instance.usage.is_main_thread() => std::thread::sleep(TIME_TO_EXIT),
        _ => {}
    }
    bootstrap::abort(status.into(), message)
}
