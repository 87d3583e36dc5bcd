//! What becomes of the library in a forked child. It is not a rank: it may ask about objects, but not communicate.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use super::lifecycle::{Phase, phase, set_phase};
use super::{CORE, Cx};
use crate::os::{self, Snapshot};

thread_local! {
    /// The forking thread stays inside the library, so that the child finds no other thread's work half done.
    /// It has no destructor, since exit handlers fork too.
    static STAY: Cell<ManuallyDrop<Option<(Cx, Vec<Snapshot>)>>> = const { Cell::new(ManuallyDrop::new(None)) };
}

pub(super) fn watch() {
    os::at_fork(before, in_parent, in_child);
}

fn take_stay() -> Option<(Cx, Vec<Snapshot>)> {
    ManuallyDrop::into_inner(STAY.take())
}

extern "C" fn before() {
    // A signal handler may fork while its thread is inside. Its child can then do as little as it can.
    let Some(mut cx) = Cx::visit() else { return };
    let snapshots =
        CORE.get(&mut cx).as_ref().map(|core| core.allocations.snapshots(&core.p2p.engine.links.shm.node.heap));
    STAY.set(ManuallyDrop::new(Some((cx, snapshots.unwrap_or_default()))));
}

extern "C" fn in_parent() {
    take_stay();
}

extern "C" fn in_child() {
    if phase() == Phase::Running {
        set_phase(Phase::Forked);
    }
    let Some((mut cx, snapshots)) = take_stay() else { return };
    if let Some(core) = CORE.get(&mut cx) {
        core.allocations.make_private(&core.p2p.engine.links.shm.node.heap, snapshots);
        core.p2p.engine.is_open = false;
    }
}
