//! Who uses an instance: the world model, from `MPI_Init` to `MPI_Finalize`, and any number of sessions.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::sync::{Mutex, MutexGuard};

use crate::os::sync;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadLevel {
    Single,
    Funneled,
    Serialized,
    Multiple,
}

impl ThreadLevel {
    pub const ALL: [Self; 4] = [Self::Single, Self::Funneled, Self::Serialized, Self::Multiple];
}

#[derive(Clone, Copy, PartialEq)]
pub enum Model {
    World,
    Session,
}

/// How far the world model has got.
#[derive(Clone, Copy, PartialEq)]
pub enum World {
    Before,
    Running,
    Ending,
    After,
}

pub struct Usage {
    turn: Mutex<()>,
    world: AtomicU8,
    sessions: AtomicUsize,
    has_had_session: AtomicBool,
    /// The thread level and the thread of `MPI_Init`, or until then of the first session.
    provided: AtomicU8,
    main_thread: AtomicUsize,
    /// The highest level that anyone has been given.
    highest: AtomicU8,
}

impl Usage {
    pub const fn none() -> Self {
        Self {
            turn: Mutex::new(()),
            world: AtomicU8::new(World::Before as u8),
            sessions: AtomicUsize::new(0),
            has_had_session: AtomicBool::new(false),
            provided: AtomicU8::new(0),
            main_thread: AtomicUsize::new(0),
            highest: AtomicU8::new(0),
        }
    }

    /// Whoever starts or ends the instance, or changes its users, holds this.
    pub(super) fn take_turn(&self) -> MutexGuard<'_, ()> {
        sync::lock(&self.turn)
    }

    /// Call it before the instance starts for this user.
    pub(super) fn expect(&self, level: ThreadLevel) {
        self.highest.fetch_max(level as u8, Relaxed);
    }

    pub fn add(&self, model: Model, level: ThreadLevel) {
        if model == Model::World || self.main_thread.load(Relaxed) == 0 {
            self.provided.store(level as u8, Relaxed);
            self.main_thread.store(sync::thread_id(), Relaxed);
        }
        match model {
            Model::World => self.set_world(World::Running),
            Model::Session => {
                self.has_had_session.store(true, Relaxed);
                self.sessions.fetch_add(1, Relaxed);
            }
        }
    }

    pub(super) fn remove_session(&self) {
        self.sessions.fetch_sub(1, Relaxed);
    }

    pub fn world(&self) -> World {
        [World::Before, World::Running, World::Ending, World::After][usize::from(self.world.load(Acquire) & 3)]
    }

    pub(super) fn set_world(&self, world: World) {
        self.world.store(world as u8, Release);
    }

    pub fn has_sessions(&self) -> bool {
        self.sessions.load(Relaxed) > 0
    }

    pub(super) fn has_had_session(&self) -> bool {
        self.has_had_session.load(Relaxed)
    }

    pub fn is_idle(&self) -> bool {
        !self.has_sessions() && matches!(self.world(), World::Before | World::After)
    }

    pub fn provided(&self) -> ThreadLevel {
        ThreadLevel::ALL[usize::from(self.provided.load(Relaxed) & 3)]
    }

    pub fn is_multithreaded(&self) -> bool {
        self.highest.load(Relaxed) == ThreadLevel::Multiple as u8
    }

    pub fn is_main_thread(&self) -> bool {
        self.main_thread.load(Relaxed) == sync::thread_id()
    }
}
