//! How a wait blocks: prepare, look again, commit. What it waits for decides whom it listens to.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::cx::Cx;
use super::operations::{self, EndpointSet};
use crate::os::{self, SleepKey, Source, Wakeup, sync};
use crate::progress::{Awaited, Backoff, Progress, Sleeper, TUNING};
use crate::rma::WindowId;

/// A sleep that has been prepared. No notification is lost from then on.
pub(super) struct Sleep {
    key: SleepKey,
    awaited: Awaited,
    is_poller: bool,
    /// The endpoints that have this thread among their sleepers, and its entry there.
    endpoints: EndpointSet,
    sleeper: Sleeper,
    /// Those of them at which it also listens to the peers.
    armed: EndpointSet,
    /// Whether all of those were armed before, and the writer of an awaited flag had been asked to notify.
    was_armed: bool,
}

/// What a sleep listens to besides its eventcount.
#[derive(Default)]
struct Interest {
    networks: Vec<Arc<OwnedFd>>,
    /// The longest sleep that those networks allow.
    limit: Option<Duration>,
    /// Whether a peer has only now been asked to notify.
    is_new: bool,
    /// Whether there is work that nobody will announce.
    needs_retry: bool,
}

impl Sleep {
    /// A thread that is not the endpoint's poller leaves the packets to the one that is.
    pub fn prepare(cx: &mut Cx, awaited: Awaited, is_poller: bool) -> Self {
        let (own, key) = (cx.index(), cx.engine().links.notifier().counts.waiters.prepare());
        let request = if is_poller { None } else { operations::only_request(cx, &awaited) };
        let sleeper = Sleeper { thread: sync::thread_id(), channel: cx.engine().waiters.free_channel(own), request };
        let mut endpoints = operations::endpoints(cx, &awaited);
        if is_poller && !cx.instance.has_progress_thread() {
            endpoints = EndpointSet::open(cx.instance);
        }
        // The poller cannot see that a lock in shared memory has come free, or that a flag is up.
        let listens_here = is_poller || matches!(awaited, Awaited::Window(_) | Awaited::Flag(..));
        if let Awaited::Window(number) = awaited {
            cx.endpoint().rma.window(WindowId(number)).subscribe_to_locks();
        }
        let is_new = matches!(&awaited, Awaited::Flag(_, subscribe) if subscribe());
        let (mut armed, mut was_armed) = (EndpointSet::default(), !is_new);
        for index in endpoints.iter() {
            cx.visit(index, |cx| {
                let engine = cx.engine();
                engine.waiters.add(sleeper);
                let listens = if index == own { listens_here } else { !engine.has_waiters() };
                if listens {
                    armed.insert(index);
                    was_armed &= engine.links.presence().arm();
                    engine.links.arm();
                }
            });
        }
        Self { key, awaited, is_poller, endpoints, sleeper, armed, was_armed }
    }

    pub fn is_pollers(&self) -> bool {
        self.is_poller
    }

    pub fn cancel(self, cx: &mut Cx) {
        for index in self.endpoints.iter() {
            cx.visit(index, |cx| cx.engine().waiters.remove(self.sleeper));
        }
    }

    /// Sleeps until `deadline` at most. True if nothing has ended it early, which is the next sleep's `has_napped`.
    pub fn commit(self, cx: &mut Cx, deadline: Duration, backoff: &Backoff, has_napped: bool) -> bool {
        let (own, mut interest) = (cx.index(), Interest::default());
        interest.needs_retry = operations::need_polling(cx, &self.awaited);
        for index in self.armed.iter().filter(|&index| index != own || self.is_poller) {
            cx.visit(index, |cx| interest.add_endpoint(cx));
        }
        let mut sources: Vec<_> = interest.networks.iter().map(|network| Source::readable(network.as_fd())).collect();
        let now = os::now();
        let mut limit = deadline.saturating_sub(now).min(interest.limit.unwrap_or(Duration::MAX));
        if let Awaited::Descriptors { descriptors, deadline } = &self.awaited {
            sources.extend(descriptors.iter().map(|(descriptor, writes)| match writes {
                true => Source::readable_or_writable(descriptor.as_fd()),
                false => Source::readable(descriptor.as_fd()),
            }));
            limit = limit.min(deadline.map_or(Duration::MAX, |deadline| deadline.saturating_sub(now)));
        }
        let retry = limit.min(backoff.retry_after(now));
        // See `Presence::arm`.
        let must_nap = !self.armed.is_empty() && (interest.is_new || !self.was_armed || !has_napped);
        let engine = cx.engine();
        if must_nap {
            limit = limit.min(TUNING.wake_cost);
        } else if interest.needs_retry {
            limit = retry;
        } else if self.is_poller {
            engine.timer.clear();
        }
        engine.stats.sleeps += 1;
        let (key, channels) = (self.key, self.sleeper.channel | self.armed.channels());
        let notifier = engine.links.notifier().clone();
        let (instance, armed) = (cx.instance, self.armed);
        let can_depute = instance.has_progress_thread() && sources.len() == interest.networks.len();
        let wakeup = cx.unlocked(|| {
            let count = &notifier.counts.waiters;
            match count.commit(key, channels, &notifier.wake_socket, &mut sources, limit) {
                // Only one thread of a rank can sleep on descriptors. The progress thread watches the others' networks.
                Wakeup::DescriptorTaken if can_depute => {
                    let slots = || armed.iter().filter_map(|index| instance.slot(index));
                    slots().for_each(|slot| _ = slot.deputed.fetch_add(1, SeqCst));
                    notifier.notify_progress_thread();
                    let wakeup = count.commit(key, channels, &notifier.wake_socket, &mut [], limit);
                    slots().for_each(|slot| _ = slot.deputed.fetch_sub(1, SeqCst));
                    wakeup
                }
                Wakeup::DescriptorTaken => {
                    count.commit(key, channels, &notifier.wake_socket, &mut [], limit.min(retry))
                }
                wakeup => wakeup,
            }
        });
        if self.is_poller {
            cx.engine().links.arm();
        }
        self.cancel(cx);
        wakeup == Wakeup::TimedOut
    }
}

impl Interest {
    /// Makes sure that the endpoint's peers read what it has sent, and say so where it waits for room.
    fn add_endpoint(&mut self, cx: &mut Cx) {
        self.needs_retry |= cx.endpoint().rma.has_abandoned_locks();
        let engine = cx.engine();
        for peer in engine.unread.blocked() {
            self.is_new |= !engine.links.await_room(peer);
        }
        engine.unread.wake_all(&mut engine.links);
        self.needs_retry |= engine.links.needs_polling() || engine.has_device_work();
        self.networks.extend(engine.links.wake_fds());
        self.limit = engine.links.poll_backoffs().map(|poll_backoff| poll_backoff.round()).chain(self.limit).min();
    }
}
