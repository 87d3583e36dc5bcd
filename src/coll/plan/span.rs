//! The ranges of a call's buffers that plans work on, and how they are cut into blocks.

/// A rank of the local group, or the group's size plus a rank of the remote group.
pub type Peer = u32;

/// A buffer of the call. The `v` and `w` forms have one for each rank, the others only number 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Input(u32),
    Output(u32),
    Scratch,
    /// A staging buffer. Number 0 is this rank's, and the only one that it writes. Each `Step::Map` adds a peer's.
    Staging(u32),
    /// The bytes in this round's flag of a member of the node.
    Flag(u32),
}

/// A range of an area's packed bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub area: Area,
    pub offset: usize,
    pub len: usize,
}

impl Span {
    pub(super) const NOTHING: Self = Self { area: Area::Scratch, offset: 0, len: 0 };

    pub(super) fn input(len: usize) -> Self {
        Self { area: Area::Input(0), offset: 0, len }
    }

    pub(super) fn output(len: usize) -> Self {
        Self { area: Area::Output(0), offset: 0, len }
    }

    pub(super) fn part(self, offset: usize, len: usize) -> Self {
        debug_assert!(offset + len <= self.len);
        Self { area: self.area, offset: self.offset + offset, len }
    }

    pub(super) fn between(self, start: usize, end: usize) -> Self {
        self.part(start, end - start)
    }

    /// Takes `len` bytes off the front.
    pub(super) fn take(&mut self, len: usize) -> Self {
        let front = self.part(0, len);
        *self = self.between(len, self.len);
        front
    }

    /// The `index`th piece of `size` bytes: short at the end, and empty past it.
    pub(super) fn piece(self, index: usize, size: usize) -> Self {
        self.between((index * size).min(self.len), ((index + 1) * size).min(self.len))
    }
}

/// Gives the span of a rank.
pub(super) type BlockOf<'a> = &'a dyn Fn(usize) -> Span;

/// One span for each rank.
#[derive(Clone, Copy)]
pub(super) enum Blocks<'a> {
    /// Consecutive pieces of this length.
    Even(Span, usize),
    /// Consecutive pieces between these offsets, of which there is one more than ranks.
    Cut(Span, &'a [usize]),
    /// Whole elements of this length, shared out among this many ranks as evenly as they can be.
    Shared(Span, usize, usize),
    Inputs(&'a [usize]),
    Outputs(&'a [usize]),
}

impl Blocks<'_> {
    pub(super) fn get(self, rank: usize) -> Span {
        match self {
            Self::Inputs(lens) => Span { area: Area::Input(rank as u32), offset: 0, len: lens[rank] },
            Self::Outputs(lens) => Span { area: Area::Output(rank as u32), offset: 0, len: lens[rank] },
            _ => self.run(rank, rank + 1),
        }
    }

    /// The blocks of ranks `first..end` as one span. They must be consecutive.
    pub(super) fn run(self, first: usize, end: usize) -> Span {
        match self {
            Self::Even(whole, each) => whole.between(first * each, end * each),
            Self::Cut(whole, cuts) => whole.between(cuts[first], cuts[end]),
            Self::Shared(whole, unit, ranks) => {
                let count = whole.len / unit;
                let cut = |rank: usize| (count / ranks * rank + rank.min(count % ranks)) * unit;
                whole.between(cut(first), cut(end))
            }
            _ => unreachable!("these blocks are not consecutive"),
        }
    }
}

/// `spans` without the empty ones, and with those that follow each other in one area as one.
pub(super) fn runs(spans: impl IntoIterator<Item = Span>) -> Vec<Span> {
    let mut runs = Vec::<Span>::new();
    for span in spans.into_iter().filter(|span| span.len > 0) {
        match runs.last_mut() {
            Some(last) if last.area == span.area && last.offset + last.len == span.offset => last.len += span.len,
            _ => runs.push(span),
        }
    }
    runs
}

/// The offsets at which consecutive blocks start, and their total.
pub(super) fn cuts(lens: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let ends = lens.into_iter().scan(0, |end, len| {
        *end += len;
        Some(*end)
    });
    std::iter::once(0).chain(ends).collect()
}

/// 1, 2, 4 and so on, below `limit`.
pub(super) fn doublings(limit: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..limit.next_power_of_two().ilog2()).map(|shift| 1 << shift)
}
