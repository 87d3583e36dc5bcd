//! Rings checked against a reference queue, and under every interleaving of a few packets.

use super::reader::{Passed, Reader};
use super::ring::*;
use super::writer::Writer;
use crate::transport::packet::{Header, Numbered};

impl Ring {
    pub fn on_heap(slots: usize, bytes: usize) -> Self {
        let slots = Vec::leak((0..slots).map(|_| Slot::default()).collect());
        Self {
            ends: Box::leak(Box::default()),
            slots,
            order: Order::Scattered,
            bytes: Box::leak(Box::new(crate::os::Scratch::new(bytes).unwrap())).region(),
        }
    }
}

/// Ends of rings, on their way to another thread.
#[cfg(loom)]
pub struct Sent<T>(pub T);

// SAFETY: a rank's ends are made to be used from another process, and go there together.
#[cfg(loom)]
unsafe impl<T> Send for Sent<T> {}

fn writer(ring: Ring, shared: bool, number: u16) -> Writer {
    if shared { Writer::shared(ring, number) } else { Writer::sole(ring, number, None) }
}

/// The ends of two ranks that have a lane each way, and a reply slot.
fn pair(slots: usize) -> [(Writer, Reader); 2] {
    let (rings, slot) = ([(); 2].map(|()| Ring::on_heap(slots, 256)), &*Box::leak(Box::default()));
    [0, 1].map(|me| {
        let reply_slot = Some(ReplySlot::new(slot, 1 - me as u16, me == 0));
        (Writer::sole(rings[1 - me], me as u16, reply_slot), Reader::new(rings[me], reply_slot))
    })
}

#[cfg(not(loom))]
mod queues {
    use std::collections::{HashSet, VecDeque};

    use proptest::prelude::*;

    use super::*;

    /// Pushes a packet as a send does.
    fn push(writer: &mut Writer, header: Header, bytes: &mut [u8]) -> bool {
        writer.try_push_inline(header, crate::os::Region::of(bytes)).is_some()
            || writer.push(header, bytes.len(), |payload| payload.write(bytes))
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]
        #[test]
        fn a_ring_acts_like_a_queue(shared: bool, steps in prop::collection::vec(prop::option::of(0..=256usize), 0..300)) {
            let ring = Ring::on_heap(4, 512);
            let (mut writer, mut reader, mut queue) = (writer(ring, shared, 7), Reader::new(ring, None), VecDeque::new());
            for (number, step) in steps.into_iter().enumerate() {
                if let Some(len) = step {
                    let (header, mut bytes) = (Header::from(Numbered { number: number as u64 }), vec![number as u8; len]);
                    match push(&mut writer, header, &mut bytes) {
                        true => queue.push_back((7, header, bytes)),
                        false => prop_assert!(!queue.is_empty()),
                    }
                } else {
                    let popped = reader.pop().map(|(from, header, payload)| (from, header, payload.to_vec()));
                    prop_assert_eq!(popped, queue.pop_front());
                    reader.release();
                }
                prop_assert_eq!(writer.is_consumed(), queue.is_empty());
            }
        }

        #[test]
        fn a_burst_stops_at_the_first_packet_that_is_not_for_it(
            packets in prop::collection::vec((0..9u16, 0..=INLINE + 8), 0..100),
            (most, declined) in (0..9usize, 2..9u64),
        ) {
            let ring = Ring::on_heap(8, 2048);
            let (mut writers, mut reader) = ([0, 1].map(|number| Writer::shared(ring, number)), Reader::new(ring, None));
            for lap in packets.chunks(8) {
                let packet = |(c, &(from, len)): (u64, &(u16, usize))| (from / 8, c, vec![c as u8; len]);
                let sent: Vec<_> = (0..).zip(lap).map(packet).collect();
                for (from, c, bytes) in &sent {
                    let header = Numbered { number: *c }.into();
                    prop_assert!(writers[usize::from(*from)].push(header, bytes.len(), |it| it.write(bytes)));
                }
                let mut got = Vec::new();
                reader.pop_burst(0, most, |header, payload| {
                    (Numbered::from(header).number != declined).then(|| got.push((0, Numbered::from(header).number, payload.to_vec()))).is_some()
                });
                let fit = sent.iter().take_while(|(from, c, bytes)| *from == 0 && *c != declined && bytes.len() <= INLINE);
                prop_assert_eq!(got.len(), fit.count().min(most));
                prop_assert!(ring.head() == reader.next);
                got.extend(std::iter::from_fn(|| reader.pop().map(|(from, header, it)| (from, Numbered::from(header).number, it.to_vec()))));
                reader.release();
                prop_assert_eq!(got, sent);
            }
        }

        #[test]
        fn a_reply_slot_keeps_both_orders(steps in prop::collection::vec((0..2usize, prop::option::of(0..=128usize)), 0..300)) {
            let (mut ends, mut queues) = (pair(4), [VecDeque::new(), VecDeque::new()]);
            for (number, (side, step)) in steps.into_iter().enumerate() {
                let (writer, reader) = &mut ends[side];
                if let Some(len) = step {
                    let mut bytes = vec![number as u8; len];
                    if push(writer, Header::default(), &mut bytes) {
                        queues[1 - side].push_back(bytes);
                    }
                } else {
                    // An answer may be sent while the payload is still in use.
                    let popped = reader.pop();
                    if popped.is_some() && number % 2 == 0 && writer.push(Header::default(), 1, |it| it.write(&[255])) {
                        queues[1 - side].push_back(vec![255]);
                    }
                    prop_assert_eq!(popped.map(|(_, _, payload)| payload.to_vec()), queues[side].pop_front());
                    reader.release();
                }
            }
        }
    }

    #[test]
    fn a_writer_that_stops_in_mid_write_holds_up_no_other() {
        let ring = Ring::on_heap(8, 1024);
        let ([mut slow, mut other], mut reader) = ([0, 1].map(|it| Writer::shared(ring, it)), Reader::new(ring, None));
        let seen = |(from, header, bytes): (u16, Header, crate::os::Region)| (from, header.kind(), bytes.to_vec());
        let kind = Header::from(Numbered::default()).kind();
        for _lap in 0..5 {
            slow.push(Numbered::default().into(), 130, |payload| {
                for len in [3, 200, 97] {
                    assert!(other.push(Numbered::default().into(), len, |it| it.write(&vec![len as u8; len])));
                }
                assert!(reader.pop().is_none());
                let overtaking: Vec<_> = std::iter::from_fn(|| reader.overtake().map(seen)).collect();
                assert_eq!(overtaking, [3, 200, 97].map(|len| (1, kind, vec![len as u8; len])));
                payload.write(&[9; 130]);
            });
            assert!(reader.overtake().is_none());
            let rest: Vec<_> = std::iter::from_fn(|| reader.pop().map(seen)).collect();
            assert_eq!((&rest[0], rest.len()), (&(0, kind, vec![9; 130]), 4));
            assert!(rest[1..].iter().all(|packet| packet.1 == Passed::KIND));
            reader.release();
        }
    }

    #[test]
    fn a_lap_visits_every_slot() {
        for (order, start) in [(Order::Straight, 0), (Order::Scattered, 0), (Order::Scattered, u32::MAX - 500)] {
            let ring = Ring { order, ..Ring::on_heap(1024, 256) };
            let slot = |step| std::ptr::from_ref(ring.slot(Position { slot: start.wrapping_add(step), byte: 0 }));
            assert_eq!((0..1024).map(slot).collect::<HashSet<_>>().len(), 1024, "{order:?} from {start}");
        }
    }

    #[test]
    fn slots_that_a_reply_slot_stood_in_for_do_not_look_new_after_a_wrap() {
        let mut ends = pair(4);
        // Every packet between these stretches would have gone in the reply slot, and left its slot alone.
        for start in (0..=5).map(|quarter: u32| (quarter << 30).wrapping_sub(if quarter == 0 { 0 } else { 8 })) {
            for (writer, reader) in &mut ends {
                let at = Position { slot: start, byte: 0 };
                writer.tail = at;
                writer.head = at;
                reader.move_to(at);
                reader.release();
            }
            for (c, side) in (0..32).zip([0, 1].into_iter().cycle()) {
                assert!(ends[1 - side].1.pop().is_none());
                assert!(ends[side].0.push(Numbered { number: c }.into(), 0, |_| ()));
                let reader = &mut ends[1 - side].1;
                let reply_slot = reader.reply_slot.unwrap();
                let was_held = reply_slot.held.get();
                assert_eq!(reader.pop().map(|(_, header, _)| Numbered::from(header).number), Some(c));
                assert!(c < 30 || !was_held && reply_slot.held.get());
                reader.release();
            }
        }
    }
}

#[cfg(loom)]
mod interleavings {
    use super::*;

    fn spawn_writer(writer: Writer, packets: u64) {
        let writer = Sent(writer);
        loom::thread::spawn(move || {
            let mut writer = writer;
            for c in 0..packets {
                while !writer.0.push(Numbered { number: c }.into(), 0, |_| ()) {
                    loom::thread::yield_now();
                }
            }
        });
    }

    fn model(test: impl Fn() + Send + Sync + 'static) {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(2);
        builder.check(test);
    }

    fn check(slots: usize, writers: u16, each: u64) {
        model(move || {
            let ring = Ring::on_heap(slots, 128);
            for number in 0..writers {
                spawn_writer(writer(ring, writers > 1, number), each);
            }
            let (mut reader, mut seen) = (Reader::new(ring, None), vec![0; writers.into()]);
            while seen.iter().any(|&count| count < each) {
                let Some((from, header, _)) = reader.pop().or_else(|| (writers > 1).then(|| reader.overtake())?) else {
                    loom::thread::yield_now();
                    continue;
                };
                if header.kind() != Passed::KIND {
                    assert_eq!(Numbered::from(header).number, seen[usize::from(from)]);
                    seen[usize::from(from)] += 1;
                }
                reader.release();
            }
        });
    }

    #[test]
    fn one_writer_laps_the_ring() {
        check(2, 1, 4);
    }

    #[test]
    fn bursts_lap_the_ring() {
        model(|| {
            let (ring, mut seen) = (Ring::on_heap(2, 128), 0);
            spawn_writer(writer(ring, false, 0), 4);
            let mut reader = Reader::new(ring, None);
            while seen < 4 {
                reader.pop_burst(0, 4, |header, _| {
                    assert_eq!(Numbered::from(header).number, seen);
                    seen += 1;
                    true
                });
                loom::thread::yield_now();
            }
        });
    }

    #[test]
    fn a_reply_slot_goes_back_and_forth() {
        fn exchange(ends: Sent<(Writer, Reader)>) {
            let Sent((mut writer, mut reader)) = ends;
            for c in 0..4 {
                while !writer.push(Numbered { number: c }.into(), 0, |_| ()) {
                    loom::thread::yield_now();
                }
                let (_, header, _) = loop {
                    match reader.pop() {
                        Some(packet) => break packet,
                        None => loom::thread::yield_now(),
                    }
                };
                assert_eq!(Numbered::from(header).number, c);
                reader.release();
            }
        }
        model(|| {
            let [own, other] = pair(2).map(Sent);
            loom::thread::spawn(|| exchange(other));
            exchange(own);
        });
    }

    #[test]
    fn two_writers_keep_their_order() {
        check(4, 2, 2);
    }
}
