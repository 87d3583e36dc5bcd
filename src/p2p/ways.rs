//! The choice between two ways to move a long message while both ranks wait: whichever has been faster.
//!
//! The time until the next transfer counts too. Direct copies leave both buffers in the wrong caches, and a program that
//! reads what has come and writes what it sends next pays for that only afterwards.

use std::time::Duration;

use crate::os::Race;

/// A shorter transfer is not worth a system call, and goes through the ring even to a rank that is outside MPI.
pub const WORTH_A_CALL: usize = 16 << 10;
/// The shortest message for which each rank may copy half.
pub const WORTH_HALVING: usize = 256 << 10;
/// A way is used for this many transfers in a row, since the first ones find the caches as the other way has left them.
const TURN: u32 = 3;
/// Transfers that overlap are timed together as one spell, which ends after this many.
const LONGEST_SPELL: u32 = 256;
/// A pause counts up to so many times the spell before it. The rest is taken for the program's own work.
const LONGEST_PAUSE: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// Each rank copies half, directly.
    Halves,
    Ring,
}

/// What is known of one range of lengths.
#[derive(Clone, Copy, Default)]
struct Class {
    race: Race,
    /// The way whose turn it is, for how many more transfers, and the bytes and time of its fastest spell.
    way: usize,
    left: u32,
    best: Option<(usize, Duration)>,
}

#[derive(Default)]
pub struct Ways {
    /// By the logarithm of the length, from that of [`WORTH_HALVING`].
    classes: [Class; 8],
    active: u32,
    /// The latest spell: the class of its first transfer, its start, the end of its last, and the transfers and bytes that
    /// are done.
    class: usize,
    since: Duration,
    until: Duration,
    done: (u32, usize),
}

impl Ways {
    /// Picks the way for a transfer, and starts timing it. Call [`Self::end`] when the transfer is over.
    pub fn begin(&mut self, len: usize, now: Duration) -> Way {
        if self.active == 0 {
            self.begin_spell(len, now);
        }
        self.active += 1;
        [Way::Halves, Way::Ring][self.classes[self.class].way]
    }

    fn begin_spell(&mut self, len: usize, now: Duration) {
        if self.done.0 > 0 {
            self.record_spell(now);
        }
        self.class = ((len / WORTH_HALVING).ilog2() as usize).min(self.classes.len() - 1);
        self.since = now;
        self.done = (0, 0);
        let class = &mut self.classes[self.class];
        if class.left == 0 {
            class.way = class.race.pick();
            class.left = TURN;
        }
    }

    pub fn end(&mut self, len: usize, now: Duration) {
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
        for (together, faster) in [1, 64].into_iter().flat_map(|count| [(count, Way::Halves), (count, Way::Ring)]) {
            let (mut ways, mut now, mut last) = (Ways::default(), Duration::ZERO, None);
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
        for (work, winner) in [(0, Way::Ring), (10_000, Way::Halves)] {
            let (mut ways, mut now) = (Ways::default(), Duration::ZERO);
            let picks = [(); 600].map(|()| {
                let way = ways.begin(1 << 20, now);
                let (copying, misses) = if way == Way::Halves { (30, 100) } else { (40, 10) };
                now += Duration::from_micros(copying);
                ways.end(1 << 20, now);
                now += Duration::from_micros(misses + work);
                way
            });
            assert!(picks.iter().filter(|&&way| way != winner).count() < 60, "{winner:?}");
        }
    }
}
