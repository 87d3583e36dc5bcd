//! What a rank needs of the launcher that has started it.

use std::sync::OnceLock;
use std::time::Duration;

use crate::error::Result;

#[derive(Clone, Default)]
pub struct Identity {
    pub rank: u32,
    pub size: u32,
    /// The launcher's name for the job.
    pub job: String,
}

pub trait Launcher: Send + Sync {
    fn identity(&self) -> &Identity;

    /// Each rank's host, if the launcher tells.
    fn hosts(&self) -> Result<Option<Vec<u32>>>;

    /// Stores a value, which must hold no blank. Others can read it after the next barrier.
    fn put(&self, key: &str, value: &str) -> Result<()>;

    fn get(&self, key: &str, rank: u32) -> Result<Option<String>>;

    /// Enters the barrier without waiting. Other requests may be made until it has been passed.
    fn enter_barrier(&self) -> Result<()>;

    /// Waits for the barrier, but not much longer than `timeout`. True if it has been passed.
    fn has_passed(&self, timeout: Option<Duration>) -> Result<bool>;

    fn appnum(&self) -> Option<i32> {
        None
    }

    fn universe_size(&self) -> Option<i32> {
        None
    }

    /// Sends a PMI request to the name service, and returns the port in its answer. That is empty except for a lookup.
    fn ask_name_service(&self, _request: &str) -> Option<String> {
        None
    }

    fn finalize(&self) -> Result<()>;

    /// Tells whether the launcher serves this rank. Only one that `stays_open` does so after [`Self::finalize`].
    fn resume(&self, _stays_open: bool) -> Result<bool> {
        Ok(false)
    }

    /// Writes a request that has no reply, with no lock and no allocation. False if it could not.
    fn send_line(&self, _line: &str) -> bool {
        false
    }

    fn abort(&self, code: i32);
}

pub(super) static LAUNCHER: OnceLock<Box<dyn Launcher>> = OnceLock::new();

#[cfg(test)]
thread_local!(pub static STAND_IN: std::cell::Cell<Option<&'static dyn Launcher>> = const { std::cell::Cell::new(None) });

/// `None` in a job of one process that no launcher has started.
pub(super) fn launcher() -> Option<&'static dyn Launcher> {
    #[cfg(test)]
    if let Some(launcher) = STAND_IN.get() {
        return Some(launcher);
    }
    LAUNCHER.get().map(|launcher| &**launcher)
}
