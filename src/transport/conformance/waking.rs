//! What every network promises between two ranks: arming, waking, delivery and failed links.

use super::pair::{PROGRESS_THREAD, Seen, Side, UNREACHABLE, WAITER, connected, packets, pass, until, within_job};
use super::setup::filled;
use crate::transport::address::AddressBook;
use crate::transport::interface::{Post, Remote, Rights, WorkId};
use crate::transport::network::Driver;

pub fn check(open: &dyn Fn(AddressBook) -> Driver) {
    let [mut one, mut other] = connected(within_job(open));
    if one.network.wake_fds().is_some() {
        a_packet_wakes_the_waiter(&mut one, &mut other);
        wake_reaches_the_progress_thread(&mut one, &mut other);
    }
    room_is_announced_or_polled_for(&mut one, &mut other);
    assert_eq!(other.seen, packets(one.sent));
    a_failure_in_a_send_is_reported_once(&mut one, &mut other);
    if one.network.attributes().reads {
        a_failed_read_completes_before_the_loss(&mut one, &mut other);
    }
    let [one, other] = connected(within_job(open));
    delivered_packets_outlive_their_sender(one, other);
}

/// Polls both until `sleeper` is armed, needs no polling, and has two silent descriptors.
/// A network without descriptors must ask to be polled instead.
fn fall_asleep(sleeper: &mut Side, other: &mut Side) {
    until("an idle rank can sleep", || {
        other.poll();
        sleeper.arm();
        if sleeper.network.wake_fds().is_none() {
            assert!(sleeper.network.needs_polling());
            return !sleeper.network.is_busy();
        }
        !sleeper.network.needs_polling() && !sleeper.is_woken(WAITER, 20) && !sleeper.is_woken(PROGRESS_THREAD, 0)
    });
}

fn a_packet_wakes_the_waiter(sender: &mut Side, sleeper: &mut Side) {
    // More than TCP reads in a row before it stops watching a connection.
    for _ in 0..100 {
        pass(sender, sleeper);
    }
    for _ in 0..3 {
        fall_asleep(sleeper, sender);
        assert!(sender.try_send(8));
        until("a packet wakes the waiter", || {
            sender.poll();
            sleeper.is_woken(WAITER, 1)
        });
    }
}

fn wake_reaches_the_progress_thread(sender: &mut Side, sleeper: &mut Side) {
    for _ in 0..3 {
        fall_asleep(sleeper, sender);
        assert!(sender.try_send(8));
        sender.network.transport().wake(sender.peer);
        until("the progress thread is woken", || {
            sender.poll();
            sleeper.is_woken(PROGRESS_THREAD, 1)
        });
    }
}

fn room_is_announced_or_polled_for(sender: &mut Side, receiver: &mut Side) {
    sender.fill_link();
    if !sender.network.needs_polling() {
        until("room wakes the waiter", || {
            receiver.poll();
            sender.is_woken(WAITER, 1)
        });
    }
    let mut is_sent = false;
    until("the link drains", || {
        is_sent = is_sent || sender.try_send(8);
        sender.poll();
        receiver.poll();
        is_sent && receiver.seen.len() as u64 == sender.sent
    });
}

fn a_failure_in_a_send_is_reported_once(side: &mut Side, other: &mut Side) {
    fall_asleep(side, other);
    side.seen.clear();
    let (peer, sent) = (std::mem::replace(&mut side.peer, UNREACHABLE), side.sent);
    assert!(side.try_send(8) && side.network.is_busy());
    assert!(side.network.needs_polling() || side.is_woken(WAITER, 0) && side.is_woken(PROGRESS_THREAD, 0));
    side.poll();
    assert!(side.try_send(8));
    let (memory, transport) = (filled(&[0; 64]).region(), side.network.transport());
    let key = transport.register(memory, Rights::Write(peer)).unwrap();
    assert_eq!(transport.write(Remote { peer: UNREACHABLE, key: &key, offset: 0 }, memory, WorkId(1)), Post::Refused);
    transport.deregister(&key);
    fall_asleep(side, other);
    let [Seen::Lost { peer: Some(UNREACHABLE), cause, has_died: false }] = &side.seen[..] else {
        panic!("{:?}", side.seen)
    };
    assert!(cause.starts_with("the link to rank 2 over ") && cause.ends_with("published a malformed address"));
    side.peer = peer;
    side.sent = sent;
    pass(side, other);
}

fn a_failed_read_completes_before_the_loss(reader: &mut Side, owner: &mut Side) {
    let [source, target] = [1, 0].map(|byte| filled(&vec![byte; 1 << 20]).region());
    let key = owner.network.transport().register(source, Rights::Read(owner.peer)).unwrap();
    owner.network.transport().deregister(&key);
    reader.seen.clear();
    let (remote, mut post) = (Remote { peer: reader.peer, key: &key, offset: 0 }, Post::NoRoom);
    until("the link is lost", || {
        if post == Post::NoRoom {
            post = reader.network.transport().read(remote, target, WorkId(5));
        }
        reader.poll();
        owner.poll();
        reader.has_lost()
    });
    assert_eq!(post, Post::Pending(WorkId(5)));
    assert!(
        matches!(reader.seen[..], [Seen::Completion(WorkId(5)), Seen::Lost { peer: Some(1), .. }]),
        "{:?}",
        reader.seen
    );
    assert_eq!(reader.network.transport().read(remote, target, WorkId(5)), Post::Refused);
    assert!(reader.try_send(8) && !reader.network.is_delivering());
}

fn delivered_packets_outlive_their_sender(mut sender: Side, mut receiver: Side) {
    sender.fill_link();
    assert!(sender.network.is_delivering());
    until("all is delivered", || {
        receiver.poll();
        sender.poll();
        !sender.network.is_delivering()
    });
    let sent = sender.sent;
    drop(sender);
    receiver.poll();
    receiver.seen.retain(|event| matches!(event, Seen::Packet(_)));
    assert_eq!(receiver.seen, packets(sent));
}
