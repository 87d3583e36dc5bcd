//! What every network promises between two ranks: arming, waking, delivery and failed links.

use super::pair::{PROGRESS_THREAD, Seen, Side, UNREACHABLE, WAITER, connected, packets, pass, until, within_job};
use super::setup::{LONG, Open, filled};
use crate::transport::interface::{Key, Post, Remote, Rights, WorkId};
use crate::transport::packet::Placed;

pub fn check(open: Open) {
    let [mut one, mut other] = connected(within_job(open));
    if one.network.wake_fds().is_some() {
        a_packet_wakes_the_waiter(&mut one, &mut other);
        wake_reaches_the_progress_thread(&mut one, &mut other);
    }
    room_is_announced_or_polled_for(&mut one, &mut other);
    assert_eq!(other.seen, packets(one.sent));
    payloads_reach_their_sinks_and_hold_up_no_packet(&mut one, &mut other);
    a_failure_in_a_send_is_reported_once(&mut one, &mut other);
    if one.network.attributes().windows {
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
        sender.network.transport.wake(sender.peer);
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

fn payloads_reach_their_sinks_and_hold_up_no_packet(sender: &mut Side, receiver: &mut Side) {
    let lens = [LONG.min(sender.network.attributes().max_copy), 300_000, 40_000, 1];
    let sinks = lens.map(|len| filled(&vec![0; len + 8]).region());
    let open = |at: usize| receiver.network.transport.open_sink(receiver.peer, at as u32 + 5, sinks[at]).unwrap();
    let (keys, mut ended) = ([0, 1, 2, 3].map(open), 0);
    let unused = filled(&[0; 70_000]).region();
    assert!(receiver.network.transport.open_sink(receiver.peer, 0, unused).is_some());
    receiver.network.transport.close_sink(0);
    sender.seen.clear();
    receiver.seen.clear();
    assert_eq!(sender.network.transport.send_payload(sender.peer, &Key::of([1; 3]), unused, WorkId(9)), Post::Refused);
    for at in [2, 0, 3, 1] {
        let bytes = filled(&vec![at as u8 + 1; lens[at]]).region();
        until("a payload goes", || {
            let post = sender.network.transport.send_payload(sender.peer, &keys[at], bytes, WorkId(at as u32));
            ended += usize::from(post == Post::Done);
            if post == Post::NoRoom {
                sender.poll();
                receiver.poll();
            }
            post != Post::NoRoom
        });
    }
    assert!(sender.try_send(8));
    until("the payloads arrive", || {
        sender.poll();
        receiver.poll();
        ended + sender.seen.len() == 4 && receiver.seen.len() == 5
    });
    for (at, len) in lens.into_iter().enumerate() {
        assert!(receiver.seen.contains(&Seen::Placed(Placed { sink: at as u32 + 5, len })));
        assert!(sinks[at].to_vec() == [vec![at as u8 + 1; len], vec![0; 8]].concat());
    }
}

fn a_failure_in_a_send_is_reported_once(side: &mut Side, other: &mut Side) {
    fall_asleep(side, other);
    side.seen.clear();
    let (peer, sent) = (std::mem::replace(&mut side.peer, UNREACHABLE), side.sent);
    assert!(side.try_send(8) && side.network.is_busy());
    assert!(side.network.needs_polling() || side.is_woken(WAITER, 0) && side.is_woken(PROGRESS_THREAD, 0));
    side.poll();
    assert!(side.try_send(8));
    let (memory, transport) = (filled(&[0; 64]).region(), &mut side.network.transport);
    let key = transport.open_sink(peer, 0, memory).unwrap();
    assert_eq!(transport.send_payload(UNREACHABLE, &key, memory, WorkId(1)), Post::Refused);
    transport.close_sink(0);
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
    let key = owner.network.transport.register(source, Rights::Window).unwrap();
    owner.network.transport.deregister(&key);
    reader.seen.clear();
    let (remote, mut post) = (Remote { peer: reader.peer, key: &key, offset: 0 }, Post::NoRoom);
    until("the link is lost", || {
        if post == Post::NoRoom {
            post = reader.network.transport.read(remote, target, WorkId(5));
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
    assert_eq!(reader.network.transport.read(remote, target, WorkId(5)), Post::Refused);
    assert!(reader.try_send(8) && !reader.network.transport.is_delivering());
}

fn delivered_packets_outlive_their_sender(mut sender: Side, mut receiver: Side) {
    sender.fill_link();
    assert!(sender.network.transport.is_delivering());
    until("all is delivered", || {
        receiver.poll();
        sender.poll();
        !sender.network.transport.is_delivering()
    });
    let sent = sender.sent;
    drop(sender);
    receiver.poll();
    receiver.seen.retain(|event| matches!(event, Seen::Packet(_)));
    assert_eq!(receiver.seen, packets(sent));
}
