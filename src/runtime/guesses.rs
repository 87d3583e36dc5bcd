//! Where a shortcut should be tried. If a guess is wrong, the shortcut does not find its object there.

use crate::handle::{CommHandle, Owner, PREDEFINED};
use crate::os::AtomicRef;

/// The entries for communicators, and as many for windows.
const EACH: usize = 2 * PREDEFINED;

/// For each communicator and window, the `T` of the last one whose index has the same last bits.
pub struct Guesses<T: Sync + 'static>([AtomicRef<T>; 2 * EACH]);

#[inline(always)]
fn place(object: Owner) -> usize {
    match object {
        Owner::Comm(comm) => comm.index() % EACH,
        Owner::Window(window) => EACH + window.index() % EACH,
        _ => 0,
    }
}

impl<T: Sync> Guesses<T> {
    pub const fn none() -> Self {
        Self([const { AtomicRef::none() }; _])
    }

    #[inline(always)]
    pub fn get(&self, object: Owner) -> Option<&'static T> {
        self.0[place(object)].get()
    }

    pub fn set(&self, object: Owner, value: Option<&'static T>) {
        let predefined = [CommHandle::WORLD, CommHandle::SELF].map(Owner::Comm);
        if predefined.iter().all(|&it| it == object || place(it) != place(object)) {
            self.0[place(object)].set(value);
        }
    }

    pub fn clear(&self) {
        self.0.iter().for_each(|guess| guess.set(None));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guess_never_displaces_the_worlds() {
        let (guesses, comm) = (Guesses::none(), |index| Owner::Comm(CommHandle::new(index, 0)));
        guesses.set(comm(1), Some(&0));
        [EACH + 1, 200].into_iter().for_each(|index| guesses.set(comm(index), Some(&5)));
        assert_eq!([1, 200, 201].map(|index| guesses.get(comm(index))), [Some(&0), Some(&5), None]);
        guesses.clear();
        assert_eq!(guesses.get(comm(1)), None);
    }
}
