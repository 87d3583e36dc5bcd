//! The algebra of type maps that every constructor is written in. `None` means that a size or a bound overflows.

use super::layout::Layout;

/// A lower or an upper bound. One that a marker sets wins over any that data sets.
#[derive(Clone, Copy, Debug, Default)]
pub struct Edge {
    pub marked: bool,
    pub at: isize,
}

/// A type map without its signature.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub layout: Layout,
    /// `None` for a map with neither data nor markers.
    pub bounds: Option<(Edge, Edge)>,
    /// The true bounds; `None` for a map without data.
    pub data: Option<(isize, isize)>,
}

impl Outline {
    pub fn run(size: usize) -> Self {
        let end = size as isize;
        let bounds = (Edge::default(), Edge { marked: false, at: end });
        Self { layout: Layout::run(size), bounds: Some(bounds), data: (size > 0).then_some((0, end)) }
    }

    pub fn marker(lower: bool) -> Self {
        Self { bounds: Some((Edge { marked: lower, at: 0 }, Edge { marked: !lower, at: 0 })), ..Self::default() }
    }

    pub fn extent(&self) -> Option<isize> {
        self.bounds.map_or(Some(0), |(lower, upper)| upper.at.checked_sub(lower.at))
    }

    /// Moves the lower bounds by `down` and the upper bounds by `up`.
    fn stretched(mut self, down: isize, up: isize) -> Option<Self> {
        let bounds = self.bounds.as_mut().map(|(lower, upper)| (&mut lower.at, &mut upper.at));
        for (lower, upper) in bounds.into_iter().chain(self.data.as_mut().map(|(lower, upper)| (lower, upper))) {
            *lower = lower.checked_add(down)?;
            *upper = upper.checked_add(up)?;
        }
        Some(self)
    }

    pub fn shifted(self, by: isize) -> Option<Self> {
        Self { layout: self.layout.shifted(by), ..self }.stretched(by, by)
    }

    #[inline]
    pub fn repeated(self, count: usize, stride: isize) -> Option<Self> {
        if count == 0 {
            return Some(Self::default());
        }
        isize::try_from(self.layout.size.checked_mul(count)?).ok()?;
        let last = stride.checked_mul(isize::try_from(count - 1).ok()?)?;
        Self { layout: self.layout.repeated(count, stride), ..self }.stretched(last.min(0), last.max(0))
    }

    /// `count` copies, one extent apart.
    pub fn block(&self, count: usize) -> Option<Self> {
        self.clone().repeated(count, self.extent()?)
    }

    pub fn resized(self, lb: isize, extent: isize) -> Option<Self> {
        let bounds = (Edge { marked: true, at: lb }, Edge { marked: true, at: lb.checked_add(extent)? });
        Some(Self { bounds: Some(bounds), ..self })
    }

    /// Rounds the extent up as a C compiler would, unless a marker sets the upper bound.
    pub fn padded(mut self, alignment: usize) -> Option<Self> {
        let missing = self.extent()?.wrapping_neg().rem_euclid(alignment as isize);
        if let Some((_, Edge { marked: false, at })) = &mut self.bounds {
            *at = at.checked_add(missing)?;
        }
        Some(self)
    }

    pub fn joined(parts: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        let parts = parts.into_iter();
        let mut layouts = Vec::with_capacity(parts.size_hint().0);
        let (mut whole, mut size) = (Self::default(), 0isize);
        for part in parts {
            let Self { layout, bounds, data } = part?;
            size = size.checked_add_unsigned(layout.size)?;
            layouts.push(layout);
            whole.data = data.into_iter().chain(whole.data).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
            whole.bounds = bounds.into_iter().chain(whole.bounds).reduce(|a, b| {
                let lower = std::cmp::min_by_key(a.0, b.0, |edge| (!edge.marked, edge.at));
                (lower, std::cmp::max_by_key(a.1, b.1, |edge| (edge.marked, edge.at)))
            });
        }
        Some(Self { layout: Layout::joined(layouts), ..whole })
    }
}
