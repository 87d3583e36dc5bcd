//! How the protocols wait, and how they say what for.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use super::engine::Engine;
use super::request::RequestId;
use crate::error::Result;
use crate::handle::{Owner, Request};
use crate::model::Buffer;
use crate::os::Scratch;

/// The envelope of an awaited message, which may have wildcards.
#[derive(Clone, Copy)]
pub struct Pattern {
    pub context: u64,
    pub source: i32,
    pub tag: i32,
}

/// What a wait is for. From it a sleep learns whom to listen to, and the watchdog what to fail.
pub enum Awaited {
    /// What nothing can cut short: another thread of this rank, or transfers that are under way.
    Other,
    /// The peers' word that they have this rank's last bytes, which no transport announces.
    Delivery,
    /// The request of a blocking call.
    Request(RequestId),
    /// Any of these requests of the program's, which may be of several endpoints.
    Handles(Vec<Request>),
    /// Operations that have no handle, such as buffered sends, with a bit for each endpoint that may have some.
    Detached(u8),
    /// A message, as a probe describes it.
    Message(Pattern),
    /// A flag in shared memory that stands for such a message. The function asks its writer for one notification, and tells
    /// whether that is new.
    Flag(Pattern, Arc<dyn Fn() -> bool + Send + Sync>),
    /// The locks, replies or fences of the window with this number.
    Window(u32),
    /// These descriptors, each with whether room to write counts, or the deadline.
    Descriptors { descriptors: Vec<(OwnedFd, bool)>, deadline: Option<Duration> },
}

/// An endpoint, as the protocols that must wait see it.
pub trait Progress: Sized {
    fn engine(&mut self) -> &mut Engine;

    /// Polls until `done`. It cannot fail: if what is awaited cannot end well, the watchdog fails that, which must make
    /// `done` true. `awaited` is called only once the wait has become long.
    fn wait(&mut self, awaited: impl Fn(&mut Self) -> Awaited, done: impl FnMut(&mut Self) -> bool);

    /// Polls until `done` or until nothing moves, and never sleeps. A loop of tests backs off as a wait does.
    fn test(&mut self, awaited: impl Fn(&mut Self) -> Awaited, done: impl FnMut(&mut Self) -> bool) -> bool;

    /// Runs `work` outside the endpoint, which `work` itself may call. Other threads do the polling meanwhile.
    fn call_out<R: Send>(&mut self, work: impl FnOnce() -> R + Send) -> R;

    /// Copies as [`Buffer::copy_from`] does, but waits for a GPU outside the endpoint.
    #[inline(always)]
    fn copy(&mut self, into: &Buffer, from: &Buffer) {
        if into.is_on_device() || from.is_on_device() {
            let (into, from) = (into.clone(), from.clone());
            self.call_out(move || into.copy_from(&from));
        } else {
            into.copy_from(from);
        }
    }

    /// As [`Buffer::packed`], but it waits for a GPU outside the endpoint.
    fn packed(&mut self, buffer: &Buffer) -> Result<Scratch> {
        let copy = Scratch::new(buffer.len())?;
        self.copy(&copy.region().into(), buffer);
        Ok(copy)
    }

    /// Waits for the copies that GPUs have been given so far.
    #[inline(always)]
    fn await_copies(&mut self) {
        if !self.engine().copies.is_empty() {
            let mark = self.engine().copies.mark();
            self.wait(|_| Awaited::Other, |cx| cx.engine().copies.have_ended(mark));
        }
    }

    /// Waits for the request of a blocking call.
    #[inline(always)]
    fn await_request(&mut self, request: RequestId) {
        self.wait(move |_| Awaited::Request(request), |cx| cx.engine().requests.is_done(request));
    }

    /// Gives `start` a request of the library's own, and waits for it. The request's error comes before that of `start`.
    fn run_request(&mut self, start: impl FnOnce(&mut Self, RequestId) -> Result<()>) -> Result<()> {
        let request = self.engine().requests.create(Owner::None);
        let started = start(self, request);
        self.await_request(request);
        self.engine().requests.take(request).error.map_or(started, Err)
    }
}
