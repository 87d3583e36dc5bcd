//! Choosing between two ways by timing them.

use std::time::Duration;

use super::Region;
use super::bulk::{copy_around_caches, copy_over_reader};

/// Picks the faster of two ways to do a job, by timing them. Which that is depends on where two ranks' cores lie, and
/// under a hypervisor that changes from minute to minute.
#[derive(Clone, Copy, Default)]
pub struct Race {
    /// Nanoseconds for each MiB, or 0 before the first try. They are integers, since the program may trap on floats.
    costs: [u64; 2],
    /// How often the winner has been picked since the loser was.
    winner_picks: u32,
}

impl Race {
    /// Retrying the slower way may cost 1/`BUDGET` of the total time.
    const BUDGET: u64 = 50;

    /// What is compared: the nanoseconds for each MiB. It is not 0.
    pub fn cost(bytes: usize, time: Duration) -> u64 {
        ((time.as_nanos().min(1 << 36) as u64) << 20) / (bytes as u64).max(1) + 1
    }

    fn winner(&self) -> usize {
        usize::from(self.costs[1] < self.costs[0])
    }

    pub fn pick(&mut self) -> usize {
        let winner = self.winner();
        let loss = (Self::BUDGET * (self.costs[1 - winner] - self.costs[winner])).checked_div(self.costs[winner]);
        self.winner_picks += 1;
        if loss.is_some_and(|loss| u64::from(self.winner_picks) > loss.clamp(Self::BUDGET * 3 / 10, Self::BUDGET * 4)) {
            self.winner_picks = 0;
            return 1 - winner;
        }
        winner
    }

    pub fn record(&mut self, way: usize, bytes: usize, time: Duration) {
        let (cost, rival, known) = (Self::cost(bytes, time), self.costs[1 - way], &mut self.costs[way]);
        // Interruptions only ever add time, so a lower cost is accepted at once, and a higher one gradually.
        *known = match *known {
            known if known == 0 || cost < known || known > rival => cost,
            known => known + (cost.min(4 * known) - known) / 4,
        };
    }
}

/// Fills a ring with ordinary stores, or with non-temporal ones, whichever have been faster.
pub struct Stores {
    race: Race,
    /// The length of the ring.
    lap: usize,
    /// The way in use, and the bytes to go before a copy is timed.
    way: usize,
    untimed: usize,
}

impl Stores {
    const ORDINARY: usize = 0;
    const AROUND: usize = 1;

    pub fn new(lap: usize) -> Self {
        Self { race: Race::default(), lap, way: Self::ORDINARY, untimed: 2 * lap }
    }

    #[inline(never)]
    pub fn copy(&mut self, from: Region, to: Region) {
        self.run(from.len(), super::now, |way| match way {
            Self::ORDINARY => copy_over_reader(from, to),
            _ => copy_around_caches(from, to),
        });
    }

    #[inline(always)]
    fn run(&mut self, len: usize, now: impl Fn() -> Duration, copy: impl FnOnce(usize)) {
        if self.untimed > 0 {
            self.untimed = self.untimed.saturating_sub(len);
            return copy(self.way);
        }
        let began = now();
        copy(self.way);
        // Non-temporal stores must win clearly, because they also slow the reader down.
        self.race.record(self.way, len, (now() - began) * (2 + self.way as u32));
        let last = std::mem::replace(&mut self.way, self.race.pick());
        self.untimed = match (last, self.way) {
            (Self::ORDINARY, Self::ORDINARY) => self.lap / 4,
            (Self::ORDINARY, Self::AROUND) => 0,
            // Ordinary stores are slow until a lap of them has brought the ring back into the caches.
            (Self::AROUND, Self::ORDINARY) => self.lap + len,
            // That makes it costly to try them, so it is done more rarely.
            _ => 2 * self.lap,
        };
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_race_follows_the_faster_way() {
        let mut race = Race::default();
        for times in [[10, 30], [40, 20], [5, 20]] {
            let picks = [(); 1000].map(|()| {
                let way = race.pick();
                race.record(way, 1000, Duration::from_micros(times[way]));
                times[way]
            });
            assert!(picks[500..].iter().filter(|&&time| time != times[0].min(times[1])).count() <= 11);
        }
    }

    #[test]
    fn stores_come_back_to_the_caches_when_the_reader_comes_near() {
        let (mut stores, clock, mut cached) = (Stores::new(32), Cell::new(Duration::ZERO), [false; 32]);
        for (over_reader, faster) in [(30, Stores::AROUND), (4, Stores::ORDINARY), (30, Stores::AROUND)] {
            let mut ways = Vec::new();
            for at in (0..32).cycle().take(32_000) {
                stores.run(
                    1,
                    || clock.get(),
                    |way| {
                        let ordinary = way == Stores::ORDINARY;
                        let time = if !ordinary {
                            10
                        } else if cached[at] {
                            over_reader
                        } else {
                            20
                        };
                        clock.set(clock.get() + Duration::from_micros(time));
                        cached[at] = ordinary;
                        ways.push(way);
                    },
                );
            }
            let slower = ways[4000..].iter().filter(|&&way| way != faster).count();
            assert!(slower < 500, "{slower} copies took the slower way at {over_reader}");
        }
    }
}
