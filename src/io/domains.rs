//! Whether a collective access is worth two phases, and which aggregator then has which bytes of the file.

use std::collections::BTreeMap;
use std::ops::Range;

use super::hints::Hints;

/// Ranks whose data fills less than this part of the stretch that they span gain nothing from collecting it.
const SPARSE: u64 = 16;

/// What the ranks tell each other of an access.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// The stretch of the file that it spans.
    pub extent: Range<u64>,
    /// Its bytes, and about how many pieces they are in.
    pub len: u64,
    pub pieces: u64,
}

impl Outline {
    /// `None` stands for a rank that makes its access alone, so that all must.
    pub fn to_words(outline: Option<&Self>) -> [u64; 5] {
        outline.map_or([0; 5], |it| [1, it.extent.start, it.extent.end, it.len, it.pieces])
    }

    pub fn from_words([is_given, start, end, len, pieces]: [u64; 5]) -> Option<Self> {
        (is_given == 1).then_some(Self { extent: start..end, len, pieces })
    }
}

/// All ranks in the order in which they become aggregators: the first of each node, then the second of each, and so on.
/// Also returns the number of nodes.
pub fn by_turns(nodes: impl Iterator<Item = u64>) -> (Vec<usize>, usize) {
    let mut seen = BTreeMap::<u64, usize>::new();
    let mut turns: Vec<_> = nodes
        .enumerate()
        .map(|(rank, node)| (*seen.entry(node).and_modify(|turn| *turn += 1).or_default(), rank))
        .collect();
    turns.sort_unstable();
    (turns.into_iter().map(|(_, rank)| rank).collect(), seen.len())
}

/// The file from `origin` on, as rows that have a stripe for each aggregator. A round takes one window of each stripe of a row.
#[derive(Debug, PartialEq)]
pub struct Domains {
    origin: u64,
    stripe: u64,
    pub window: u64,
    pub aggregators: usize,
    pub first_round: u64,
}

impl Domains {
    /// `None` if there is no data, or if collecting it would not pay and is not `forced`.
    pub fn of(mut outlines: Vec<Outline>, hints: &Hints, forced: bool) -> Option<Self> {
        outlines.retain(|outline| outline.len > 0);
        outlines.sort_unstable_by_key(|outline| outline.extent.start);
        let extent = outlines.first()?.extent.start..outlines.iter().map(|outline| outline.extent.end).max()?;
        let sum = |field: fn(&Outline) -> u64| outlines.iter().map(field).fold(0, u64::saturating_add);
        let (len, piece) = (sum(|it| it.len), sum(|it| it.len) / sum(|it| it.pieces));
        let interleaves = outlines.windows(2).any(|pair| pair[1].extent.start < pair[0].extent.end);
        let shares_stripes = outlines.len() > 1 && piece < hints.striping.unit.into();
        let pays = interleaves && piece < hints.buffer as u64 || shares_stripes;
        (forced || pays && (extent.end - extent.start) / SPARSE <= len).then(|| Self::new(extent, hints))
    }

    fn new(extent: Range<u64>, hints: &Hints) -> Self {
        let (servers, buffer, unit) =
            (hints.striping.count as usize, hints.buffer as u64, hints.alignment.max(1) as u64);
        // Each server then has the same clients in every round, so that none takes a lock from another.
        let fits = |count: &usize| servers.is_multiple_of(*count) || count.is_multiple_of(servers);
        let aggregators = (1..=hints.aggregators).rfind(fits).unwrap_or(1);
        let (origin, stripe) = if servers > 0 && aggregators > 1 {
            (0, unit)
        } else {
            let origin = extent.start - extent.start % unit;
            let share =
                (extent.end - origin).div_ceil(aggregators as u64).next_multiple_of(4096).next_multiple_of(unit);
            (origin, share.min(buffer - buffer % unit).max(unit))
        };
        let domains = Self { origin, stripe, window: stripe.min(buffer), aggregators, first_round: 0 };
        Self { first_round: domains.row_of(extent.start) * domains.rounds_of_row(), ..domains }
    }

    fn rounds_of_row(&self) -> u64 {
        self.stripe.div_ceil(self.window)
    }

    fn row_of(&self, offset: u64) -> u64 {
        (offset - self.origin) / self.stripe / self.aggregators as u64
    }

    /// What an aggregator has in a round.
    pub fn window_of(&self, round: u64, aggregator: usize) -> Range<u64> {
        let (row, within) = (round / self.rounds_of_row(), round % self.rounds_of_row() * self.window);
        let stripe = self.origin + (row * self.aggregators as u64 + aggregator as u64) * self.stripe;
        stripe + within..stripe + self.stripe.min(within + self.window)
    }

    /// A round after `round` before which a rank has no more data. `next_byte` gives its first at or after an offset.
    pub fn next_round(&self, round: u64, next_byte: impl Fn(u64) -> Option<u64>) -> Option<u64> {
        let (rounds, row) = (self.rounds_of_row(), round / self.rounds_of_row());
        let round_of = |offset: u64| match self.row_of(offset) {
            later if later > row => later * rounds,
            _ => row * rounds + (offset - self.origin) % self.stripe / self.window,
        };
        let window_ends = (0..self.aggregators).map(|aggregator| self.window_of(round, aggregator).end);
        let row_end = self.window_of((row + 1) * rounds, 0).start;
        window_ends.chain([row_end]).filter_map(next_byte).map(round_of).filter(|&next| next > round).min()
    }
}

#[cfg(test)]
mod tests {
    use super::super::striping::Striping;
    use super::*;

    const MIB: u64 = 1 << 20;

    fn hints(nodes: usize, unit: u64, count: u32) -> Hints {
        Hints::new(nodes, nodes, Striping { unit: unit as u32, count })
    }

    #[test]
    fn aggregators_are_dealt_to_the_nodes_in_turn() {
        assert_eq!(by_turns([7, 7, 7, 2, 2, 9].into_iter()), (vec![0, 3, 5, 1, 4, 2], 3));
    }

    #[test]
    fn pieces_are_collected_where_they_interleave_or_share_stripes() {
        let pays = |unit, pieces, extents: [Range<u64>; 2], len| {
            Domains::of(extents.map(|extent| Outline { extent, len, pieces }).to_vec(), &hints(2, unit, 0), false)
                .is_some()
        };
        assert!(
            pays(0, 100, [0..80 * MIB, 1..80 * MIB], 40 * MIB) && !pays(0, 5, [0..80 * MIB, 1..80 * MIB], 40 * MIB)
        );
        assert!(!pays(0, 100, [0..80 * MIB, 1..80 * MIB], MIB) && !pays(0, 0, [0..0, 0..0], 0));
        assert!(!pays(0, 1, [0..1000, 1000..2000], 1000) && pays(MIB, 1, [0..1000, 1000..2000], 1000));
    }

    #[test]
    fn a_server_of_lustre_has_one_aggregator() {
        for (nodes, servers, aggregators) in [(8, 60, 6), (100, 20, 20), (4, 4, 4), (6, 7, 1)] {
            let domains = Domains::new(5 * MIB + 7..900 * MIB, &hints(nodes, MIB, servers));
            assert_eq!(domains.aggregators, aggregators);
            for (round, aggregator) in (0..9).zip((0..aggregators).cycle()).filter(|_| aggregators > 1) {
                let window = domains.window_of(round, aggregator);
                assert_eq!((window.start % MIB, window.end - window.start), (0, MIB));
                assert_eq!((window.start / MIB % u64::from(servers)) as usize % aggregators, aggregator);
            }
        }
    }

    #[test]
    fn the_rounds_cover_each_byte_once_and_skip_the_gaps() {
        let bytes = [70_000, 70_001, 200_000, 270_000, 3 * MIB + 5, 1 << 40, (1 << 40) + 65_536];
        for (unit, servers, buffer) in [(0, 0, 10_000), (65_536, 0, 200_000), (65_536, 0, 999), (65_536, 3, 999)] {
            let domains = Domains::new(bytes[0]..bytes[6] + 1, &Hints { buffer, ..hints(3, unit, servers) });
            let next =
                |&round: &u64| domains.next_round(round, |offset| bytes.into_iter().find(|&byte| byte >= offset));
            let rounds: Vec<_> = std::iter::successors(Some(domains.first_round), next).collect();
            let windows: Vec<_> =
                rounds.iter().flat_map(|&round| [0, 1, 2].map(|it| domains.window_of(round, it))).collect();
            assert!(bytes.iter().all(|byte| windows.iter().filter(|window| window.contains(byte)).count() == 1));
            assert!(rounds.len() <= 2 * bytes.len() && windows.iter().all(|it| it.end - it.start <= buffer as u64));
        }
    }
}
