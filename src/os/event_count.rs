//! An eventcount in shared memory: the only way in which a thread of the library blocks for long, or is woken.
//!
//! A thread calls [`EventCount::prepare`], looks at its condition again, and calls [`EventCount::commit`]. Whoever changes the
//! condition calls [`EventCount::notify`] afterwards, from any process. A notification after `prepare` is never lost.

use std::num::NonZeroU32;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::thread::futex;

use super::wake_socket::WakeSocket;

/// A set of bits. A sleeper wakes for the notifications whose channels overlap its own.
pub type Channels = u32;

#[derive(Default)]
#[repr(C, align(128))]
pub struct EventCount {
    count: AtomicU32,
    /// How many threads sleep on `count` as a futex.
    futex_sleepers: AtomicU32,
    /// The channels of the one thread that sleeps on the wake-up descriptor, or 0.
    descriptor_channels: AtomicU32,
    /// The address of that descriptor, or 0 if there is none.
    address: AtomicU64,
}

/// The count at which a sleep was prepared.
#[derive(Clone, Copy)]
pub struct SleepKey(u32);

/// A descriptor that also ends a sleep.
pub struct Source<'a> {
    descriptor: BorrowedFd<'a>,
    events: PollFlags,
    is_ready: bool,
}

impl<'a> Source<'a> {
    pub fn readable(descriptor: BorrowedFd<'a>) -> Self {
        Self { descriptor, events: PollFlags::IN, is_ready: false }
    }

    pub fn readable_or_writable(descriptor: BorrowedFd<'a>) -> Self {
        Self { descriptor, events: PollFlags::IN | PollFlags::OUT, is_ready: false }
    }

    /// Whether it was ready when the sleep ended.
    pub fn is_ready(&self) -> bool {
        self.is_ready
    }
}

/// How a sleep has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wakeup {
    /// By a notification, a source or a signal.
    Woken,
    TimedOut,
    /// It has not begun: it has sources, and another thread sleeps on the wake-up descriptor.
    DescriptorTaken,
}

impl EventCount {
    /// Names the wake-up descriptor that the owning process passes to [`Self::commit`].
    pub fn attach(&self, wake_socket: &WakeSocket) {
        self.address.store(wake_socket.address, Relaxed);
    }

    pub fn is_attached(&self) -> bool {
        self.address.load(Relaxed) != 0
    }

    pub fn prepare(&self) -> SleepKey {
        SleepKey(self.count.load(SeqCst))
    }

    /// Sleeps for at most `limit`, unless there has been a notification since `key` was taken. It may return early.
    pub fn commit(
        &self,
        key: SleepKey,
        channels: Channels,
        wake_socket: &WakeSocket,
        sources: &mut [Source],
        limit: Duration,
    ) -> Wakeup {
        #[cfg(all(test, not(loom)))]
        if let Some(kernel) = super::simulated::kernel() {
            let is_woken =
                self.count.load(SeqCst) != key.0 || kernel.sleep(self.count.as_ptr().addr(), channels, limit);
            return if is_woken { Wakeup::Woken } else { Wakeup::TimedOut };
        }
        if sources.is_empty() {
            return self.sleep_on_futex(key, channels, limit);
        }
        if self.descriptor_channels.compare_exchange(0, channels, SeqCst, Relaxed).is_err() {
            return Wakeup::DescriptorTaken;
        }
        // Even then the sources are polled, or a stream of notifications would starve them.
        let is_notified = self.count.load(SeqCst) != key.0;
        let limit = if is_notified { Duration::ZERO } else { limit };
        let mut polled: Vec<_> = sources.iter().map(|it| PollFd::from_borrowed_fd(it.descriptor, it.events)).collect();
        polled.push(PollFd::from_borrowed_fd(wake_socket.as_fd(), PollFlags::IN));
        let result = poll(&mut polled, limit.try_into().ok().as_ref());
        self.descriptor_channels.store(0, Relaxed);
        if polled.pop().is_some_and(|wake_socket| !wake_socket.revents().is_empty()) {
            wake_socket.drain();
        }
        for (source, polled) in sources.iter_mut().zip(polled) {
            source.is_ready = !polled.revents().is_empty();
        }
        if result == Ok(0) && !is_notified { Wakeup::TimedOut } else { Wakeup::Woken }
    }

    fn sleep_on_futex(&self, key: SleepKey, channels: Channels, limit: Duration) -> Wakeup {
        let channels = NonZeroU32::new(channels).expect("a sleeper has a channel");
        // With a deadline the kernel never restarts the call after a signal handler, which may have called MPI.
        let deadline = super::thread::now().saturating_add(limit).min(Duration::from_secs(i32::MAX as u64));
        let deadline = deadline.try_into().expect("it is in range");
        self.futex_sleepers.fetch_add(1, SeqCst);
        let result = futex::wait_bitset(&self.count, futex::Flags::empty(), key.0, Some(&deadline), channels);
        self.futex_sleepers.fetch_sub(1, Relaxed);
        if result == Err(Errno::TIMEDOUT) { Wakeup::TimedOut } else { Wakeup::Woken }
    }

    /// The simulator's half of a notification. Returns the futex's address.
    #[cfg(all(test, not(loom)))]
    pub fn advance(&self) -> usize {
        self.count.fetch_add(1, SeqCst);
        self.count.as_ptr().addr()
    }

    /// Wakes the sleepers on `channels`. `via` is any wake-up descriptor of the calling process.
    #[cold]
    pub fn notify(&self, channels: Channels, via: &WakeSocket) {
        self.count.fetch_add(1, SeqCst);
        #[cfg(all(test, not(loom)))]
        if let Some(kernel) = super::simulated::kernel() {
            return kernel.wake(self.count.as_ptr().addr(), channels);
        }
        if self.descriptor_channels.load(SeqCst) & channels != 0 {
            via.wake(self.address.load(Relaxed));
        }
        if let Some(channels) = NonZeroU32::new(channels)
            && self.futex_sleepers.load(SeqCst) > 0
        {
            let _ = futex::wake_bitset(&self.count, futex::Flags::empty(), i32::MAX as u32, channels);
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::io::Write;
    use std::os::unix::net::UnixStream;

    use super::*;

    const LONG: Duration = Duration::from_secs(60);
    const SHORT: Duration = Duration::from_millis(1);

    #[test]
    fn a_notification_ends_a_sleep_whenever_it_comes_after_prepare() {
        let (count, wake_socket, (quiet, _other)) =
            (EventCount::default(), WakeSocket::new().unwrap(), UnixStream::pair().unwrap());
        count.attach(&wake_socket);
        for has_source in [false, true] {
            let sleep = |key, limit| {
                let mut sources = Vec::from_iter(has_source.then(|| Source::readable(quiet.as_fd())));
                count.commit(key, 0b10, &wake_socket, &mut sources, limit)
            };
            assert_eq!(sleep(count.prepare(), SHORT), Wakeup::TimedOut);
            let key = count.prepare();
            count.notify(0b10, &wake_socket);
            assert_eq!(sleep(key, LONG), Wakeup::Woken);
            std::thread::scope(|scope| {
                let key = count.prepare();
                let sleeper = scope.spawn(move || sleep(key, LONG));
                while count.futex_sleepers.load(SeqCst) + count.descriptor_channels.load(SeqCst) == 0 {
                    std::thread::yield_now();
                }
                count.notify(0b110, &wake_socket);
                assert_eq!(sleeper.join().unwrap(), Wakeup::Woken);
            });
        }
    }

    #[test]
    fn a_source_ends_a_sleep_and_one_thread_has_the_descriptor() {
        let (count, wake_socket, (ours, mut theirs)) =
            (EventCount::default(), WakeSocket::new().unwrap(), UnixStream::pair().unwrap());
        let sleep = |source| {
            let mut sources = [source];
            (count.commit(count.prepare(), 1, &wake_socket, &mut sources, LONG), sources[0].is_ready())
        };
        assert_eq!(sleep(Source::readable_or_writable(ours.as_fd())), (Wakeup::Woken, true));
        std::thread::scope(|scope| {
            let sleeper = scope.spawn(|| sleep(Source::readable(ours.as_fd())));
            while count.descriptor_channels.load(SeqCst) == 0 {
                std::thread::yield_now();
            }
            assert_eq!(sleep(Source::readable(ours.as_fd())), (Wakeup::DescriptorTaken, false));
            theirs.write_all(&[1]).unwrap();
            assert_eq!(sleeper.join().unwrap(), (Wakeup::Woken, true));
        });
    }
}
