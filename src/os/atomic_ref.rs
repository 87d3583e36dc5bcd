//! A shared reference that any thread may replace.

use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

pub struct AtomicRef<T: Sync + 'static>(AtomicPtr<T>);

impl<T: Sync> AtomicRef<T> {
    pub const fn none() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: it is null, or came from such a reference.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    pub fn set(&self, value: Option<&'static T>) {
        self.0.store(value.map_or(std::ptr::null(), std::ptr::from_ref).cast_mut(), Release);
    }
}
