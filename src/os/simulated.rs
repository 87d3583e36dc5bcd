//! Where the calls that block or give up the CPU go on a thread of the simulator.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

/// The scheduler, the futexes and the timer of a simulated rank.
pub trait Kernel {
    fn yield_now(&self);

    /// Sleeps on the futex at `address`. False if `limit` has passed.
    fn sleep(&self, address: usize, channels: u32, limit: Duration) -> bool;

    fn wake(&self, address: usize, channels: u32);

    /// Wakes the rank's progress thread after `delay`, or never if that is zero.
    fn set_timer(&self, delay: Duration);
}

thread_local!(static KERNEL: RefCell<Option<Rc<dyn Kernel>>> = const { RefCell::new(None) });

/// Makes the calling thread a simulated one.
pub fn set_kernel(kernel: Rc<dyn Kernel>) {
    KERNEL.set(Some(kernel));
}

/// `None` on a real thread.
pub fn kernel() -> Option<Rc<dyn Kernel>> {
    KERNEL.with_borrow(Clone::clone)
}
