//! The choice between two ways to move a long message while both ranks wait: whichever has been faster.
//!
//! The time until the next transfer counts too. Direct copies leave both buffers in the wrong caches, and a program that
//! reads what has come and writes what it sends next pays for that only afterwards.

use std::time::Duration;

use super::packets::{Rts, Way};
use crate::os::Race;
use crate::transport::Rank;

/// A shorter transfer is not worth a system call, and goes through the ring even to a rank that is outside MPI.
pub const WORTH_A_CALL: usize = 16 << 10;
/// The shortest message for which there is a choice.
pub const WORTH_CHOOSING: usize = 256 << 10;
/// A way is used for this many transfers in a row, since the first ones find the caches as the other way has left them.
const TURN: u32 = 3;
/// Transfers that overlap are timed together as one spell, which ends after this many.
const LONGEST_SPELL: u32 = 256;
/// A pause counts up to so many times the spell before it. The rest is taken for the program's own work.
const LONGEST_PAUSE: u32 = 4;

/// What is known of one range of lengths.
#[derive(Clone, Copy, Default)]
struct Class {
    race: Race,
    /// The way whose turn it is, for how many more transfers, and the bytes and time of its fastest spell.
    way: usize,
    left: u32,
    best: Option<(usize, Duration)>,
}

const CLASSES: usize = 8;

/// By the logarithm of the length.
fn class_of(len: usize) -> usize {
    ((len / WORTH_CHOOSING).max(1).ilog2() as usize).min(CLASSES - 1)
}

pub struct Ways {
    own: Rank,
    one_way: Trials,
    /// Both ranks of an exchange must go the same way, or one makes two copies. So the lower one chooses, and tells the
    /// other in its RTS.
    exchanges: Trials,
    latest_exchanges: [Way; CLASSES],
}

impl Ways {
    pub fn new(own: Rank) -> Self {
        Self { own, one_way: Trials::default(), exchanges: Trials::default(), latest_exchanges: [Way::Ring; CLASSES] }
    }

    pub fn of_exchange(&self, len: usize) -> Way {
        self.latest_exchanges[class_of(len)]
    }

    /// `None` if the peer chooses.
    fn trials(&mut self, from: Rank, rts: &Rts) -> Option<&mut Trials> {
        if rts.is_exchange { (self.own < from).then_some(&mut self.exchanges) } else { Some(&mut self.one_way) }
    }

    /// Picks the way for a message, and starts timing it. Call [`Self::end`] when it has come.
    pub fn begin(&mut self, from: Rank, rts: &Rts, len: usize, now: Duration) -> Way {
        let way = match self.trials(from, rts) {
            Some(trials) => trials.begin(len, now),
            None => rts.exchange_way,
        };
        if rts.is_exchange {
            self.latest_exchanges[class_of(len)] = way;
        }
        way
    }

    pub fn end(&mut self, from: Rank, rts: &Rts, len: usize, now: Duration) {
        if let Some(trials) = self.trials(from, rts) {
            trials.end(len, now);
        }
    }
}

#[derive(Default)]
struct Trials {
    classes: [Class; CLASSES],
    active: u32,
    /// The latest spell: the class of its first transfer, its start, the end of its last, and the transfers and bytes that
    /// are done.
    class: usize,
    since: Duration,
    until: Duration,
    done: (u32, usize),
}

impl Trials {
    fn begin(&mut self, len: usize, now: Duration) -> Way {
        if self.active == 0 {
            self.begin_spell(len, now);
        }
        self.active += 1;
        [Way::Direct, Way::Ring][self.classes[self.class].way]
    }

    fn begin_spell(&mut self, len: usize, now: Duration) {
        if self.done.0 > 0 {
            self.record_spell(now);
        }
        self.class = class_of(len);
        self.since = now;
        self.done = (0, 0);
        let class = &mut self.classes[self.class];
        if class.left == 0 {
            class.way = class.race.pick();
            class.left = TURN;
        }
    }

    fn end(&mut self, len: usize, now: Duration) {
        self.active -= 1;
        self.done = (self.done.0 + 1, self.done.1 + len);
        self.until = now;
        if self.active > 0 && self.done.0 >= LONGEST_SPELL {
            self.begin_spell(len, now);
        }
    }

    fn record_spell(&mut self, now: Duration) {
        let (busy, pause) = (self.until - self.since, now - self.until);
        let (class, spell) = (&mut self.classes[self.class], (self.done.1, busy + pause.min(LONGEST_PAUSE * busy)));
        let cost = |(bytes, time)| Race::cost(bytes, time);
        class.best = class.best.filter(|&best| cost(best) < cost(spell)).or(Some(spell));
        class.left = class.left.saturating_sub(self.done.0);
        if let Some((bytes, time)) = class.best.take_if(|_| class.left == 0) {
            class.race.record(class.way, bytes, time);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_faster_way_wins_however_many_transfers_overlap() {
        for (together, faster) in [1, 64].into_iter().flat_map(|count| [(count, Way::Direct), (count, Way::Ring)]) {
            let (mut ways, mut now, mut last) = (Trials::default(), Duration::ZERO, None);
            let spells = [(); 600].map(|()| {
                let picks: Vec<_> = (0..together).map(|_| ways.begin(1 << 20, now)).collect();
                assert!(picks.iter().all(|&way| way == picks[0]));
                // A change of way makes the next transfer slow.
                now += Duration::from_micros(if last.replace(picks[0]) == Some(picks[0]) { 0 } else { 300 });
                for _ in 0..together {
                    now += Duration::from_micros(if picks[0] == faster { 50 } else { 100 });
                    ways.end(1 << 20, now);
                }
                picks[0]
            });
            assert!(spells.iter().filter(|&&way| way != faster).count() < 20, "{together} at once, {faster:?}");
        }
    }

    #[test]
    fn misses_that_a_way_leaves_behind_count_and_long_work_does_not() {
        for (work, winner) in [(0, Way::Ring), (10_000, Way::Direct)] {
            let (mut ways, mut now) = (Trials::default(), Duration::ZERO);
            let picks = [(); 600].map(|()| {
                let way = ways.begin(1 << 20, now);
                let (copying, misses) = if way == Way::Direct { (30, 100) } else { (40, 10) };
                now += Duration::from_micros(copying);
                ways.end(1 << 20, now);
                now += Duration::from_micros(misses + work);
                way
            });
            assert!(picks.iter().filter(|&&way| way != winner).count() < 60, "{winner:?}");
        }
    }

    #[test]
    fn both_ranks_of_an_exchange_come_to_the_faster_way() {
        const LEN: usize = 4 << 20;
        for faster in [Way::Direct, Way::Ring] {
            let (mut ranks, mut now) = ([0, 1].map(Ways::new), Duration::ZERO);
            let rounds = [(); 600].map(|()| {
                let sent = ranks.each_ref().map(|it| Rts {
                    is_exchange: true,
                    exchange_way: it.of_exchange(LEN),
                    ..Rts::default()
                });
                let ways = [0, 1].map(|rank| ranks[rank].begin(1 - rank as Rank, &sent[1 - rank], LEN, now));
                now += Duration::from_micros(if ways[0] != ways[1] {
                    300
                } else if ways[0] == faster {
                    100
                } else {
                    200
                });
                (0..2).for_each(|rank| ranks[rank].end(1 - rank as Rank, &sent[1 - rank], LEN, now));
                ways
            });
            assert!(rounds.iter().filter(|&&ways| ways != [faster; 2]).count() < 30, "{faster:?}");
        }
    }
}
