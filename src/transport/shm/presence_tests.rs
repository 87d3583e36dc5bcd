//! A sender and a receiver that arms, waits or hands off, under every interleaving.

use std::sync::atomic::Ordering::SeqCst;

use super::presence::Presence;
use super::reader::Reader;
use super::ring::Ring;
use super::ring_tests::Sent;
use super::writer::Writer;
use crate::os::sync;
use crate::transport::packet::Header;

/// Whatever the order, the receiver sees the packet after `prepare`, or the sender is told to notify.
fn check(before: fn(&Presence), prepare: fn(&Presence), must_ring: fn(&Presence) -> bool) {
    loom::model(move || {
        let (ring, presence): (_, &Presence) = (Ring::on_heap(2, 128), Box::leak(Box::default()));
        before(presence);
        let writer = Sent(Writer::sole(ring, 0, None));
        let sender = loom::thread::spawn(move || {
            let mut writer = writer;
            writer.0.push(Header::default(), 0, |_| ()) && must_ring(presence)
        });
        prepare(presence);
        let seen = Reader::new(ring, None).pop().is_some();
        assert!(sender.join().unwrap() || seen);
    });
}

#[test]
fn a_sleeper_misses_no_packet() {
    let fall_asleep = |presence: &Presence| {
        presence.arm();
        // This fence stands for the short first sleep.
        sync::fence(SeqCst);
    };
    check(|_| (), fall_asleep, Presence::must_notify);
}

#[test]
fn a_wait_misses_no_packet_that_was_handed_off() {
    loom::model(|| {
        let (ring, presence): (_, &Presence) = (Ring::on_heap(2, 128), Box::leak(Box::default()));
        let writer = Sent(Writer::sole(ring, 0, None));
        let sender = loom::thread::spawn(move || {
            let mut writer = writer;
            writer.0.push(Header::default(), 0, |_| ()) && presence.hand_off(true)
        });
        presence.set_waiting(true);
        presence.accept_hand_offs();
        let seen = presence.refuse_hand_offs() == Some(true) && Reader::new(ring, None).pop().is_some();
        assert!(!sender.join().unwrap() || seen);
    });
}

#[test]
fn a_progress_thread_that_is_already_notified_misses_no_packet() {
    check(|presence| assert!(presence.request_progress()), Presence::acknowledge_request, Presence::request_progress);
}
