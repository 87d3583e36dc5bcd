//! What shared memory promises between two ranks: arming, waking and announcing room.
//!
//! The ranks are those of two jobs in this process. Each has its own file, and maps the other's.

use std::time::Duration;

use super::setup::settings;
use crate::bootstrap::{Job, Rank};
use crate::os::{EventCount, SleepKey, WakeSocket, Wakeup};
use crate::transport::interface::{Event, Neighbours, Post, Transport};
use crate::transport::packet::{Numbered, Payload};
use crate::transport::shm::{Node, Shm};

/// Each rank's index for the other.
const PEER: Rank = 1;

struct Side {
    shm: Shm,
    sent: u64,
    received: u64,
    _progress_thread: WakeSocket,
}

impl Side {
    fn open() -> Self {
        let (job, progress_thread) = (Job::join(settings()).unwrap(), WakeSocket::new().unwrap());
        let node = Node::join(&job, Some(&progress_thread), false, None).unwrap();
        Self { shm: Shm::open(&node.into(), 0).unwrap(), sent: 0, received: 0, _progress_thread: progress_thread }
    }

    /// Sends the next numbered packet. False if there is no room.
    fn try_send(&mut self) -> bool {
        let header = Numbered { number: self.sent }.into();
        let is_sent = self.shm.send(PEER, header, Payload::whole(&crate::os::Region::EMPTY.into())) == Post::Done;
        self.sent += u64::from(is_sent);
        is_sent
    }

    /// Reads one packet, and checks that it is the peer's next. False if there is none.
    fn try_receive(&mut self) -> bool {
        let Some(event) = self.shm.poll() else { return false };
        let Event::Packet(packet) = event else { panic!("shared memory has only packets") };
        assert_eq!((packet.from, Numbered::from(packet.header).number), (PEER, self.received));
        self.received += 1;
        self.shm.release();
        true
    }

    fn waiters(&self) -> &'static EventCount {
        &self.shm.notifier.counts.waiters
    }

    fn progress_thread(&self) -> &'static EventCount {
        &self.shm.notifier.counts.progress_thread
    }

    /// Whether `count` has been notified since `key` was taken. The sleep has no length, so only that can end it early.
    fn is_notified(&self, count: &EventCount, key: SleepKey) -> bool {
        let notifier = &self.shm.notifier;
        count.commit(key, notifier.channel, &notifier.wake_socket, &mut [], Duration::ZERO) == Wakeup::Woken
    }
}

fn pair() -> [Side; 2] {
    let [mut one, mut other] = [Side::open(), Side::open()];
    one.shm.admit(PEER, [10, 20], other.shm.node.locator()).unwrap();
    other.shm.admit(PEER, [20, 10], one.shm.node.locator()).unwrap();
    [one, other]
}

#[test]
fn a_send_ends_the_sleep_of_an_armed_receiver_once() {
    let [mut sender, mut receiver] = pair();
    for _ in 0..3 {
        let [key, progress_key] = [receiver.waiters().prepare(), receiver.progress_thread().prepare()];
        receiver.shm.arm();
        assert!(!receiver.try_receive() && !receiver.is_notified(receiver.waiters(), key));
        assert!(sender.try_send());
        assert!(receiver.is_notified(receiver.waiters(), key));
        assert!(!receiver.is_notified(receiver.progress_thread(), progress_key));

        // That send has disarmed the receiver.
        let key = receiver.waiters().prepare();
        assert!(sender.try_send());
        assert!(!receiver.is_notified(receiver.waiters(), key));
        assert!(receiver.try_receive() && receiver.try_receive());
    }
}

#[test]
fn a_send_does_not_notify_an_unarmed_receiver() {
    let [mut sender, mut receiver] = pair();
    let [key, progress_key] = [receiver.waiters().prepare(), receiver.progress_thread().prepare()];
    assert!(sender.try_send());
    assert!(!receiver.is_notified(receiver.waiters(), key));
    assert!(!receiver.is_notified(receiver.progress_thread(), progress_key));
    assert!(receiver.try_receive() && !receiver.try_receive());
}

#[test]
fn wake_notifies_the_progress_thread_once_for_each_request() {
    let [mut sender, receiver] = pair();
    let (presence, waiter_key) = (receiver.shm.notifier.presence, receiver.waiters().prepare());
    for _ in 0..3 {
        let key = receiver.progress_thread().prepare();
        assert!(!presence.is_progress_requested());
        sender.shm.wake(PEER);
        assert!(presence.is_progress_requested() && receiver.is_notified(receiver.progress_thread(), key));

        let key = receiver.progress_thread().prepare();
        sender.shm.wake(PEER);
        assert!(!receiver.is_notified(receiver.progress_thread(), key));
        presence.acknowledge_request();
    }
    assert!(!receiver.is_notified(receiver.waiters(), waiter_key));
    assert!(!sender.shm.notifier.presence.is_progress_requested());
}

#[test]
fn a_read_notifies_only_a_sender_that_awaits_room() {
    let [mut sender, mut receiver] = pair();
    for awaits_room in [false, true, false, true] {
        assert!((0..10_000).any(|_| !sender.try_send()), "the inbox never fills");
        let key = sender.waiters().prepare();
        sender.shm.arm();
        if awaits_room {
            assert_eq!([sender.shm.await_room(PEER), sender.shm.await_room(PEER)], [false, true]);
        }
        assert!(!sender.try_send() && !sender.is_notified(sender.waiters(), key));
        assert!(receiver.try_receive());
        assert_eq!(sender.is_notified(sender.waiters(), key), awaits_room);
        assert!(sender.try_send());
    }
    while receiver.try_receive() {}
    assert!(receiver.received == sender.sent && sender.shm.has_consumed(PEER));
}
