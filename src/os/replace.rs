//! Moving out of a place that is only borrowed.

/// Replaces the value by what `change` makes of it.
pub fn replace_with<T>(place: &mut T, change: impl FnOnce(T) -> T) {
    struct AbortOnUnwind;

    impl Drop for AbortOnUnwind {
        fn drop(&mut self) {
            std::process::abort();
        }
    }

    let guard = AbortOnUnwind;
    // SAFETY: the place is filled again before anybody else can see it, or the process ends.
    unsafe { std::ptr::write(place, change(std::ptr::read(place))) };
    std::mem::forget(guard);
}

#[test]
fn the_old_value_is_consumed_once() {
    let shared = std::rc::Rc::new(());
    let mut place = vec![shared.clone(); 2];
    replace_with(&mut place, |old| old.into_iter().skip(1).collect());
    assert_eq!(std::rc::Rc::strong_count(&shared), 2);
}
