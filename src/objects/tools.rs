//! What tools hold of `MPI_T`. Each of their handles is a serial number.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use crate::os::{self, ForkSafeGuard, ForkSafeMutex};
use crate::progress::{Event, Happening, Observer};

/// The most events that wait for an MPI call to end.
const MOST_EVENTS: usize = 1 << 16;
/// The numbers below this are the null handle and the one for all handles.
const FIRST_SERIAL: i64 = 2;

/// A handle of a performance variable.
#[derive(Clone, Copy)]
pub struct Gauge {
    pub variable: usize,
    /// What it has counted up to its last start, and if it runs, the variable's value then.
    pub before: u64,
    pub since: Option<u64>,
}

/// A tool's functions get the registration first.
pub type OnEvent = Arc<dyn Fn(i64, Event) + Send + Sync>;
pub type OnLoss = Arc<dyn Fn(i64, usize, usize) + Send + Sync>;

/// Calls a registration's free callback when it is dropped. Every call of the registration's other callbacks holds it, so
/// that happens after the last of them, and nobody has to wait.
#[derive(Default)]
struct FreeCallback(OnceLock<Box<dyn FnOnce() + Send + Sync>>);

impl Drop for FreeCallback {
    fn drop(&mut self) {
        if let Some(callback) = self.0.take() {
            callback();
        }
    }
}

#[derive(Clone)]
pub struct Registration {
    what: Happening,
    /// The callbacks, by the level of safety that each meets.
    pub callbacks: [Option<OnEvent>; 4],
    /// It gets the number of events that were lost, and the state that the last callback was given.
    pub on_loss: Option<OnLoss>,
    pub state: usize,
    on_free: Arc<FreeCallback>,
}

impl Registration {
    /// Calls `on_free` now, or has the last thread that is in a callback of this registration do so. Hold no lock.
    pub fn free(self, on_free: impl FnOnce() + Send + Sync + 'static) {
        let _ = self.on_free.0.set(Box::new(on_free));
    }
}

#[derive(Default)]
pub struct Audience {
    registrations: BTreeMap<i64, Registration>,
    /// The serial numbers of the registrations, each after the event that it is for.
    by_event: BTreeSet<(usize, i64)>,
    waiting: Vec<Event>,
    lost: Vec<(Happening, usize)>,
}

impl Audience {
    pub fn register(&mut self, serial: i64, what: Happening) {
        let new =
            Registration { what, callbacks: Default::default(), on_loss: None, state: 0, on_free: Arc::default() };
        self.registrations.insert(serial, new);
        self.by_event.insert((what as usize, serial));
    }

    pub fn get(&mut self, serial: i64) -> Option<&mut Registration> {
        self.registrations.get_mut(&serial)
    }

    pub fn remove(&mut self, serial: i64) -> Option<Registration> {
        let registration = self.registrations.remove(&serial)?;
        self.by_event.remove(&(registration.what as usize, serial));
        Some(registration)
    }

    /// The serial numbers of the registrations for an event.
    fn listeners(&self, what: Happening) -> impl Iterator<Item = i64> {
        self.by_event.range((what as usize, 0)..=(what as usize, i64::MAX)).map(|&(_, serial)| serial)
    }
}

/// The registrations and the waiting events. They have a lock of their own, since endpoints add events while they hold
/// theirs.
#[derive(Clone, Default)]
pub struct Events(Arc<ForkSafeMutex<Audience>>);

impl Events {
    pub fn audience(&self) -> ForkSafeGuard<'_, Audience> {
        self.0.lock()
    }

    fn add(&self, event: Event) {
        let mut audience = self.audience();
        if audience.listeners(event.what).next().is_none() {
            return;
        }
        let Audience { waiting, lost, .. } = &mut *audience;
        if waiting.is_empty() {
            let events = self.clone();
            os::defer(move || events.deliver());
        }
        match lost.iter_mut().find(|lost| lost.0 == event.what) {
            _ if waiting.len() < MOST_EVENTS => waiting.push(event),
            Some(lost) => lost.1 += 1,
            None => lost.push((event.what, 1)),
        }
    }

    /// Calls `tell` with no lock held, for each registration for `what` that still exists when its turn comes.
    fn for_each_listener(&self, what: Happening, tell: impl Fn(i64, &Registration)) {
        let serials: Vec<_> = self.audience().listeners(what).collect();
        for serial in serials {
            let found = self.audience().get(serial).cloned();
            if let Some(registration) = found {
                tell(serial, &registration);
            }
        }
    }

    /// Delivers the waiting events to the tools. The caller must hold no lock.
    pub fn deliver(&self) {
        let mut audience = self.audience();
        let (waiting, lost) = (std::mem::take(&mut audience.waiting), std::mem::take(&mut audience.lost));
        drop(audience);
        for event in waiting {
            self.for_each_listener(event.what, |serial, registration| {
                if let Some(callback) = registration.callbacks.iter().flatten().next() {
                    callback(serial, event);
                }
            });
        }
        for (what, count) in lost {
            self.for_each_listener(what, |serial, registration| {
                if let Some(on_loss) = &registration.on_loss {
                    on_loss(serial, count, registration.state);
                }
            });
        }
    }
}

#[derive(Default)]
pub struct Tools {
    /// The calls of `MPI_T_init_thread` that have not been undone.
    pub users: usize,
    serials: i64,
    /// Each handle's place among the settings.
    pub controls: BTreeMap<i64, usize>,
    pub sessions: BTreeMap<i64, BTreeMap<i64, Gauge>>,
    pub events: Events,
    /// Whether a tool has asked for something that costs messages time.
    pub is_watching: bool,
}

impl Tools {
    pub fn serial(&mut self) -> i64 {
        self.serials += 1;
        FIRST_SERIAL + self.serials
    }

    /// The observer to install at each endpoint.
    pub fn observer(&self) -> Option<Observer> {
        let events = self.events.clone();
        self.is_watching.then(|| Arc::new(move |event| events.add(event)) as Observer)
    }
}
