//! Communicators that have been freed. Each keeps its error handler and its messages while operations on it remain.

use rustc_hash::FxHashSet;

use super::errors;
use super::frame::objects::CommEntry;
use super::prelude::*;
use super::requests::Special;

/// A search for remaining operations looks at all requests. So there is one for every so many that it would look at.
const LOOKS_PER_FREE: usize = 64;

#[derive(Default)]
pub struct Freed {
    /// By their handles, which are not given out again meanwhile.
    pub comms: Vec<(i32, CommEntry)>,
    /// How many have come since the last search.
    recent: usize,
}

impl Freed {
    pub const NEW: Self = Self { comms: Vec::new(), recent: 0 };
}

pub fn add(cx: &mut Cx, handle: i32, entry: CommEntry) {
    let (requests, objects) = (cx.engine().requests.capacity(), cx.objects());
    objects.freed.comms.push((handle, entry));
    objects.freed.recent += 1;
    let looks = requests + objects.specials.capacity() + objects.messages.capacity() + objects.freed.comms.len();
    if objects.freed.recent * LOOKS_PER_FREE >= looks {
        release_unused(cx);
    }
}

fn release_unused(cx: &mut Cx) {
    let mut used: FxHashSet<_> = cx.engine().requests.labels().collect();
    let objects = cx.objects();
    used.extend(objects.messages.iter().map(|(_, (_, comm))| *comm));
    used.extend(objects.specials.iter().filter_map(|(_, special)| Special::comm(special)));
    // A probe or a collective that is under way holds the communicator itself.
    let is_unused =
        |(handle, entry): &mut (i32, CommEntry)| !used.contains(handle) && Rc::strong_count(&entry.comm) == 1;
    objects.freed.recent = 0;
    for (handle, entry) in objects.freed.comms.extract_if(.., is_unused).collect::<Vec<_>>() {
        cx.objects().comms.recycle(handle);
        errors::release(cx, entry.labels.handler);
        if cx.is_running() {
            cx.p2p().retire(entry.comm.context());
        }
    }
}
