//! The tool interface, `MPI_T`: control variables, events and categories. `measures` has the performance variables.

pub mod measures;
mod watching;

use std::ops::Range;

use crate::config::{DECLARATIONS, Settings};
use crate::error::{Error, Result};
use crate::objects::tools::Registration;
use crate::progress::Happening;
use crate::runtime::{Mpi, Phase};

/// The events, each with its name and description.
pub const EVENTS: [(Happening, &str, &str); 2] = [
    (Happening::Matched, "receive_matched", "A message has been matched with one of the program's receives."),
    (Happening::Completed, "receive_completed", "All of a message is in the buffer of one of the program's receives."),
];

/// A category, with the indices of its control variables, performance variables and events.
pub struct Category {
    pub name: &'static str,
    pub description: &'static str,
    pub members: [Range<usize>; 3],
}

pub const CATEGORIES: [Category; 4] = [
    Category {
        name: "settings",
        description: "The environment variables.",
        members: [0..DECLARATIONS.len(), 0..0, 0..0],
    },
    Category {
        name: "progress",
        description: "The counters of the progress report.",
        members: [0..0, measures::PROGRESS, 0..0],
    },
    Category {
        name: "matching",
        description: "Queues, and what leaves them.",
        members: [0..0, measures::QUEUES, 0..EVENTS.len()],
    },
    Category {
        name: "transports",
        description: "The bytes that each transport has carried.",
        members: [0..0, measures::TRANSPORTS, 0..0],
    },
];

pub fn open(mpi: &Mpi) {
    mpi.objects().tools.users += 1;
}

pub fn ensure_open(mpi: &Mpi) -> Result<()> {
    ensure!(mpi.objects().tools.users > 0, ToolNotInitialized, "it was called before MPI_T_init_thread");
    Ok(())
}

pub fn close(mpi: &Mpi) {
    let mut objects = mpi.objects();
    let tools = &mut objects.tools;
    tools.users = tools.users.saturating_sub(1);
    if tools.users == 0 {
        tools.controls.clear();
        tools.sessions.clear();
        *tools.events.audience() = Default::default();
        tools.is_watching = false;
        drop(objects);
        watching::update_endpoints(mpi);
    }
}

/// The place among the settings of the variable that has this handle.
pub fn control(mpi: &Mpi, handle: i64) -> Result<usize> {
    mpi.objects().tools.controls.get(&handle).copied().ok_or_else(|| error!(ToolHandle, "no such control variable"))
}

pub fn free_control(mpi: &Mpi, handle: i64) -> Result<()> {
    mpi.objects().tools.controls.remove(&handle).map(drop).ok_or_else(|| error!(ToolHandle, "no such control variable"))
}

/// Whether it is too late to change settings. They are read once, when MPI starts.
pub fn are_settings_fixed(mpi: &Mpi) -> bool {
    mpi.instance.phase() != Phase::Before
}

pub fn read_control(mpi: &Mpi, index: usize) -> Result<String> {
    Ok(if are_settings_fixed(mpi) {
        mpi.setup().settings.text(index).into()
    } else {
        Settings::from_environment()?.text(index).into()
    })
}

pub fn write_control(mpi: &Mpi, index: usize, text: &str) -> Result<()> {
    ensure!(!are_settings_fixed(mpi), ToolSetNever, "MPI has started");
    DECLARATIONS[index].write(text)
}

pub fn register(mpi: &Mpi, what: Happening) -> i64 {
    watching::start(mpi);
    let tools = &mut mpi.objects().tools;
    let serial = tools.serial();
    tools.events.audience().register(serial, what);
    serial
}

fn unknown_registration() -> Error {
    error!(ToolHandle, "no such registration")
}

pub fn with_registration(mpi: &Mpi, serial: i64, work: impl FnOnce(&mut Registration)) -> Result<()> {
    let found = mpi.objects().tools.events.audience().get(serial).map(work);
    found.ok_or_else(unknown_registration)
}

/// The events that wait are delivered first. `on_free` runs once no thread is in a callback of the registration.
pub fn unregister(mpi: &Mpi, serial: i64, on_free: impl FnOnce() + Send + Sync + 'static) -> Result<()> {
    with_registration(mpi, serial, |_| ())?;
    let events = mpi.objects().tools.events.clone();
    events.deliver();
    // A callback or another thread may have freed it meanwhile.
    let registration = events.audience().remove(serial).ok_or_else(unknown_registration)?;
    registration.free(on_free);
    Ok(())
}
