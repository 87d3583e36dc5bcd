//! What tools hold of `MPI_T`. Each of their handles is a serial number.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::os;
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

#[derive(Clone)]
pub struct Registration {
    pub what: Happening,
    /// By the level of safety that each meets.
    pub callbacks: [Option<OnEvent>; 4],
    /// It gets the number of events that were lost, and the state that the last callback was given.
    pub on_loss: Option<OnLoss>,
    pub state: usize,
}

#[derive(Default)]
pub struct Audience {
    pub registrations: BTreeMap<i64, Registration>,
    waiting: Vec<Event>,
    lost: Vec<(Happening, usize)>,
}

/// It has a lock of its own, since endpoints add events while they hold theirs.
#[derive(Clone, Default)]
pub struct Events(Arc<Mutex<Audience>>);

impl Events {
    pub fn audience(&self) -> MutexGuard<'_, Audience> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(&self, event: Event) {
        let Audience { registrations, waiting, lost } = &mut *self.audience();
        if !registrations.values().any(|it| it.what == event.what) {
            return;
        }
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

    /// Calls the tools. Hold no lock.
    pub fn deliver(&self) {
        let mut audience = self.audience();
        let (waiting, lost) = (std::mem::take(&mut audience.waiting), std::mem::take(&mut audience.lost));
        drop(audience);
        let listeners = |what| {
            let all = &self.audience().registrations;
            all.iter().filter(|(_, it)| it.what == what).map(|(&serial, it)| (serial, it.clone())).collect::<Vec<_>>()
        };
        for event in waiting {
            for (serial, it) in listeners(event.what) {
                it.callbacks.iter().flatten().take(1).for_each(|callback| callback(serial, event));
            }
        }
        for (what, count) in lost {
            listeners(what)
                .into_iter()
                .for_each(|(serial, it)| it.on_loss.into_iter().for_each(|tell| tell(serial, count, it.state)));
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

    /// What each endpoint should have.
    pub fn observer(&self) -> Option<Observer> {
        let events = self.events.clone();
        self.is_watching.then(|| Arc::new(move |event| events.add(event)) as Observer)
    }
}
