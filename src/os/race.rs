//! Choosing between two ways by timing them.

use std::time::Duration;

use super::Region;
use super::bulk::{copy_around_caches, copy_over_reader};

/// Picks the faster of two ways to do a job, by timing them. Which that is depends on where two ranks' cores lie, and
/// under a hypervisor that changes from minute to minute.
#[derive(Clone, Copy, Default)]
pub struct Race {
    /// Seconds for each byte, or 0 before the first try.
    costs: [f32; 2],
    /// How often the winner has been picked since the loser was.
    streak: u32,
}

impl Race {
    /// Trying the loser again may cost one part in so many of the time.
    const BUDGET: f32 = 50.0;

    fn winner(&self) -> usize {
        usize::from(self.costs[1] < self.costs[0])
    }

    pub fn pick(&mut self) -> usize {
        let winner = self.winner();
        let loss = self.costs[1 - winner] / self.costs[winner] - 1.0;
        self.streak += 1;
        if self.costs[winner] > 0.0 && self.streak as f32 > Self::BUDGET * loss.clamp(0.3, 4.0) {
            self.streak = 0;
            return 1 - winner;
        }
        winner
    }

    pub fn record(&mut self, way: usize, bytes: usize, time: Duration) {
        let (cost, rival, known) = (time.as_secs_f32() / bytes as f32, self.costs[1 - way], &mut self.costs[way]);
        // Interruptions only ever add time, so good news is believed at once, and bad news slowly.
        *known = match *known {
            known if known == 0.0 || cost < known || known > rival => cost,
            known => known + (cost.min(4.0 * known) - known) / 4.0,
        };
    }
}

/// Fills a ring with ordinary stores, or with those that go around the caches, whichever have been faster.
#[derive(Default)]
pub struct Stores {
    race: Race,
    copies: u32,
}

impl Stores {
    /// One copy in so many is timed.
    const SAMPLE: u32 = 4;

    #[inline(never)]
    pub fn copy(&mut self, from: Region, to: Region) {
        let copy = |way| if way == 0 { copy_over_reader(from, to) } else { copy_around_caches(from, to) };
        self.copies = self.copies.wrapping_add(1);
        if !self.copies.is_multiple_of(Self::SAMPLE) {
            return copy(self.race.winner());
        }
        let (way, began) = (self.race.pick(), super::now());
        copy(way);
        // Stores around the caches must win clearly, for the reader pays too.
        self.race.record(way, from.len(), (super::now() - began) * (2 + way as u32));
    }
}

#[cfg(test)]
mod tests {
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
}
