//! What only TCP promises: it needs no polling, and it tells how a peer has gone.

use super::pair::{PROGRESS_THREAD, Seen, Side, WAITER, between_jobs, connected, packets, pass, until, within_job};
use super::setup::{LONG, filled, open_tcp};
use crate::transport::interface::{Post, WorkId};
use crate::transport::network::Work;

/// Starts a payload that no socket can take at once.
fn start_long_payload(writer: &mut Side, target: &mut Side) -> WorkId {
    let [from, into] = [1, 0].map(|byte| filled(&vec![byte; 4 * LONG]).region());
    let (key, peer, mut post) =
        (target.network.transport.open_sink(target.peer, 0, into).unwrap(), writer.peer, Post::NoRoom);
    until("a payload goes", || {
        writer.poll();
        post = writer.network.post(Work::Awaited, |it, id| it.send_payload(peer, &key, from, id));
        post != Post::NoRoom
    });
    let Post::Pending(id) = post else { panic!() };
    id
}

/// Sleeps and polls until the peer is lost. Checks that `count` packets came first, and returns `has_died`.
fn await_loss(side: &mut Side, count: u64) -> bool {
    until("the peer is lost", || {
        side.arm();
        side.has_lost() || !side.is_woken(WAITER, 30_000)
    });
    assert!(side.try_send(8) && !side.network.transport.is_delivering());
    side.arm();
    assert!(!side.network.is_busy() && !side.is_woken(WAITER, 0));
    let Some(Seen::Lost { peer: Some(1), cause, has_died }) = side.seen.pop() else { panic!("{:?}", side.seen) };
    assert!(cause.starts_with("the link to rank 1 over lo (tcp) has failed: "), "{cause}");
    assert_eq!(side.seen, packets(count));
    assert!(side.network.transport.has_left(1));
    has_died
}

#[test]
fn a_full_socket_needs_no_polling() {
    let [mut sender, mut receiver] = connected(within_job(&open_tcp));
    sender.fill_link();
    assert!(!sender.network.needs_polling() && !sender.is_woken(WAITER, 0));
    receiver.poll();
    assert!(sender.is_woken(WAITER, 30_000) && !sender.is_woken(PROGRESS_THREAD, 0));
}

#[test]
fn a_long_payload_ends_by_wake_ups_alone() {
    let [mut writer, mut target] = connected(within_job(&open_tcp));
    let id = start_long_payload(&mut writer, &mut target);
    assert!(writer.network.needs_polling());
    writer.arm();
    until("the write completes", || {
        assert!(!writer.network.needs_polling());
        target.poll();
        if writer.is_woken(WAITER, 1) {
            writer.arm();
        }
        writer.seen.contains(&Seen::Completion(id))
    });
    until("the writer can sleep again", || {
        target.poll();
        writer.arm();
        !writer.is_woken(WAITER, 0)
    });
}

#[test]
fn a_process_that_says_goodbye_has_not_died() {
    for says_goodbye in [true, false] {
        for has_unread_bytes in [true, false] {
            let [mut stayer, mut leaver] = connected(between_jobs(&open_tcp));
            assert!((0..50).all(|_| leaver.try_send(100)));
            assert!(!has_unread_bytes || stayer.try_send(8));
            if says_goodbye {
                leaver.network.transport.say_goodbye();
            }
            drop(leaver);
            assert_eq!(await_loss(&mut stayer, 51), !says_goodbye);
        }
    }
}

#[test]
fn a_process_that_only_receives_is_known_to_have_died() {
    let [mut stayer, mut leaver] = between_jobs(&open_tcp);
    pass(&mut stayer, &mut leaver);
    drop(leaver);
    assert!(await_loss(&mut stayer, 0));
}

#[test]
fn a_connection_that_was_never_accepted_gets_a_goodbye() {
    let [mut stayer, mut leaver] = between_jobs(&open_tcp);
    until("a packet goes", || {
        stayer.poll();
        stayer.try_send(8)
    });
    until("it has arrived", || !stayer.network.transport.is_delivering());
    leaver.network.transport.say_goodbye();
    drop(leaver);
    until("the peer is lost", || {
        stayer.poll();
        stayer.has_lost()
    });
    assert!(matches!(&stayer.seen[..], [Seen::Lost { cause, has_died: false, .. }] if !cause.contains("refused")));
}

#[test]
fn a_refused_first_dial_is_a_loss_and_no_death() {
    let [mut stayer, leaver] = between_jobs(&open_tcp);
    drop(leaver);
    stayer.try_send(8);
    assert!(!await_loss(&mut stayer, 0));
    stayer.network.transport.forget(1);
    assert!(!stayer.network.transport.has_left(1));
}

#[test]
fn packets_on_a_connection_that_is_not_yet_accepted_come_before_the_loss() {
    let [mut stayer, mut leaver] = between_jobs(&open_tcp);
    until("packets go", || {
        leaver.poll();
        leaver.try_send(8) && leaver.sent == 3
    });
    drop(leaver);
    stayer.try_send(8);
    assert!(await_loss(&mut stayer, 3));
}

#[test]
fn a_rank_of_the_job_is_lost_only_when_it_is_sent_to() {
    let [mut stayer, leaver] = connected(within_job(&open_tcp));
    drop(leaver);
    assert!(stayer.is_woken(WAITER, 30_000));
    stayer.arm();
    assert!(!stayer.has_lost());
    until("a send fails", || stayer.try_send(8) && stayer.network.is_busy());
    assert!(!await_loss(&mut stayer, 1));
}

#[test]
fn a_lost_payload_counts_as_complete_only_once_the_loss_is_taken() {
    let [mut writer, mut target] = connected(between_jobs(&open_tcp));
    let id = start_long_payload(&mut writer, &mut target);
    writer.arm();
    drop(target);
    let network = &mut writer.network;
    until("the peer is lost", || network.next().is_none() && !network.lost.is_empty());
    assert!(!network.take_completion(id) && network.is_accessing(1) && network.is_busy() && network.needs_polling());
    network.lost.clear();
    assert!(network.take_completion(id) && !network.is_accessing(1) && !network.is_busy() && !network.needs_polling());
}

#[test]
fn a_packet_overtakes_a_payload_that_is_stuck() {
    let [mut writer, mut target] = connected(within_job(&open_tcp));
    start_long_payload(&mut writer, &mut target);
    assert!(writer.try_send(8));
    until("the packet arrives", || {
        target.poll();
        target.seen.len() == 2
    });
    assert_eq!(target.seen, packets(2));
}

#[test]
fn a_payload_that_is_longer_than_its_sink_ends_the_link() {
    let [mut target, mut writer] = connected(between_jobs(&open_tcp));
    let memory = filled(&[0; 64]).region();
    let key = target.network.transport.open_sink(1, 0, memory.part(0, 56)).unwrap();
    until("a payload goes", || {
        writer.poll();
        writer.network.transport.send_payload(1, &key, filled(&[1; 64]).region(), WorkId(0)) == Post::Done
    });
    assert!(!await_loss(&mut target, 1) && memory.to_vec() == [0; 64]);
}
