//! Where a datatype's bytes lie, in packing order: a tree whose size does not grow with any count.

use std::sync::Arc;

/// Lists that are nested deeper than this are walked and dropped with a stack on the heap. Every other shape at least doubles
/// the size, so fewer than 64 of those are nested. Together, that bounds each recursion here.
const SHALLOW: usize = 16;

/// A sequence of bytes in memory. Displacements wrap here: `Outline` checks that the bytes' own ones fit.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// Added to every displacement within.
    pub at: isize,
    /// The packed bytes.
    pub size: usize,
    /// `None` is one contiguous run.
    pub shape: Option<Arc<Shape>>,
}

/// Two or more parts, none of them empty.
#[derive(Debug)]
pub enum Shape {
    Repeat {
        count: usize,
        stride: isize,
        item: Layout,
    },
    Scatter {
        places: Box<[isize]>,
        item: Layout,
    },
    /// `starts` holds each part's packed offset, and `depth` is the most lists that are nested here, with this one.
    List {
        starts: Box<[usize]>,
        parts: Box<[Layout]>,
        depth: usize,
    },
}

/// Receives a layout's runs in packing order, in batches where they are alike.
pub trait Visitor {
    fn run(&mut self, at: isize, len: usize);

    /// A run of `len` bytes at each of `places`.
    #[inline(always)]
    fn runs(&mut self, places: impl ExactSizeIterator<Item = isize>, len: usize) {
        places.for_each(|at| self.run(at, len));
    }
}

impl Layout {
    pub fn run(size: usize) -> Self {
        Self { at: 0, size, shape: None }
    }

    fn of(size: usize, shape: Shape) -> Self {
        Self { at: 0, size, shape: Some(Arc::new(shape)) }
    }

    pub fn shifted(self, by: isize) -> Self {
        Self { at: self.at.wrapping_add(by), ..self }
    }

    /// `count` copies, `stride` bytes apart. The caller has checked that their size fits.
    #[inline]
    pub fn repeated(self, count: usize, stride: isize) -> Self {
        let size = self.size * count;
        match self.shape.as_deref() {
            _ if size == 0 => Self::default(),
            _ if count == 1 => self,
            None if stride == self.size as isize => Self { size, ..self },
            Some(&Shape::Repeat { count: inner, stride: step, ref item })
                if step.checked_mul(inner as isize) == Some(stride) =>
            {
                item.clone().repeated(count * inner, step).shifted(self.at)
            }
            _ => Self::of(size, Shape::Repeat { count, stride, item: self }),
        }
    }

    /// The parts one after another, in the simplest shape. The caller has checked that their size fits.
    pub fn joined(mut parts: Vec<Self>) -> Self {
        parts.retain(|part| part.size > 0);
        // Equal runs copy faster than uneven ones, so a few that happen to touch are left apart.
        let touching = parts.windows(2).filter(|pair| pair[0].touches(&pair[1])).count();
        if 2 * touching >= parts.len() || !Self::alike(&parts) {
            parts.dedup_by(|next, last| {
                let merge = last.touches(next);
                last.size += if merge { next.size } else { 0 };
                merge
            });
        }
        if parts.len() <= 1 {
            return parts.pop().unwrap_or_default();
        }
        if !Self::alike(&parts) {
            let (mut starts, mut size) = (Vec::with_capacity(parts.len()), 0);
            for part in &parts {
                starts.push(size);
                size += part.size;
            }
            let depth = 1 + parts.iter().map(Self::list_depth).max().unwrap_or(0);
            return Self::of(size, Shape::List { starts: starts.into(), parts: parts.into(), depth });
        }
        let stride = parts[1].at.wrapping_sub(parts[0].at);
        if parts.windows(2).all(|pair| pair[1].at.checked_sub(pair[0].at) == Some(stride)) {
            return parts[0].clone().repeated(parts.len(), stride);
        }
        let item = Self { at: 0, ..parts[0].clone() };
        Self::of(item.size * parts.len(), Shape::Scatter { places: parts.iter().map(|part| part.at).collect(), item })
    }

    /// The length of its first run, which the others are usually like.
    pub fn first_run(&self) -> usize {
        let mut layout = self;
        while let Some(shape) = &layout.shape {
            layout = &shape.children()[0];
        }
        layout.size
    }

    fn list_depth(&self) -> usize {
        match self.shape.as_deref() {
            None => 0,
            Some(Shape::Repeat { item, .. } | Shape::Scatter { item, .. }) => item.list_depth(),
            Some(Shape::List { depth, .. }) => *depth,
        }
    }

    fn touches(&self, next: &Self) -> bool {
        self.shape.is_none() && next.shape.is_none() && self.at.wrapping_add_unsigned(self.size) == next.at
    }

    /// Whether the parts differ only in where they start.
    fn alike(parts: &[Self]) -> bool {
        let key = |part: &Self| (part.size, part.shape.as_ref().map(Arc::as_ptr));
        parts.windows(2).all(|pair| key(&pair[0]) == key(&pair[1]))
    }

    /// Visits packed bytes `offset..offset + len` of endless copies of this layout, `stride` bytes apart from `base`.
    pub fn visit_copies(&self, base: isize, stride: isize, offset: usize, len: usize, visitor: &mut impl Visitor) {
        let place = move |index: usize| base.wrapping_add(stride.wrapping_mul(index as isize));
        self.visit_each(|range| range.map(place), offset, len, visitor);
    }

    /// Visits part of a sequence of copies. `places` says where a range of them lies.
    #[inline(always)]
    fn visit_each<P: ExactSizeIterator<Item = isize>>(
        &self,
        places: impl Fn(std::ops::Range<usize>) -> P,
        offset: usize,
        mut len: usize,
        visitor: &mut impl Visitor,
    ) {
        if len == 0 {
            return;
        }
        let (mut index, skip) = if offset == 0 { (0, 0) } else { (offset / self.size, offset % self.size) };
        if skip > 0 {
            let head = len.min(self.size - skip);
            places(index..index + 1).for_each(|base| self.visit_part(base, skip, head, visitor));
            index += 1;
            len -= head;
        }
        let (end, tail) = (index + len / self.size, len % self.size);
        self.visit_all(places(index..end), visitor);
        if tail > 0 {
            places(end..end + 1).for_each(|base| self.visit_part(base, 0, tail, visitor));
        }
    }

    /// Visits a whole copy at each of `bases`.
    #[inline(always)]
    fn visit_all(&self, bases: impl ExactSizeIterator<Item = isize>, visitor: &mut impl Visitor) {
        let at = self.at;
        let bases = bases.map(move |base| base.wrapping_add(at));
        match &self.shape {
            None => visitor.runs(bases, self.size),
            Some(shape) => bases.for_each(|base| shape.visit(base, visitor)),
        }
    }

    fn visit_part(&self, base: isize, offset: usize, mut len: usize, visitor: &mut impl Visitor) {
        let base = base.wrapping_add(self.at);
        match self.shape.as_deref() {
            None => visitor.run(base.wrapping_add_unsigned(offset), len),
            Some(shape) if len == self.size => shape.visit(base, visitor),
            Some(Shape::Repeat { stride, item, .. }) => item.visit_copies(base, *stride, offset, len, visitor),
            Some(Shape::Scatter { places, item }) => {
                item.visit_each(
                    |range| places[range].iter().map(move |at| base.wrapping_add(*at)),
                    offset,
                    len,
                    visitor,
                );
            }
            Some(Shape::List { starts, parts, depth }) if *depth > SHALLOW => {
                visit_deep_list(starts, parts, base, offset, len, visitor);
            }
            Some(Shape::List { starts, parts, .. }) => {
                let mut index = starts.partition_point(|&start| start <= offset) - 1;
                let mut skip = offset - starts[index];
                while len > 0 {
                    let part = &parts[index];
                    let take = len.min(part.size - skip);
                    match part.shape {
                        None => visitor.run(base.wrapping_add(part.at).wrapping_add_unsigned(skip), take),
                        Some(_) => part.visit_part(base, skip, take, visitor),
                    }
                    index += 1;
                    skip = 0;
                    len -= take;
                }
            }
        }
    }
}

/// Visits packed bytes `offset..offset + len` of a list at `base`, and enters the lists within it without recursion.
#[cold]
#[inline(never)]
fn visit_deep_list(
    starts: &[usize],
    parts: &[Layout],
    base: isize,
    offset: usize,
    mut len: usize,
    visitor: &mut impl Visitor,
) {
    // The parts from the one that holds `offset`, and the offset within that.
    fn seek<'a>(starts: &[usize], parts: &'a [Layout], offset: usize) -> (std::slice::Iter<'a, Layout>, usize) {
        let index = starts.partition_point(|&start| start <= offset) - 1;
        (parts[index..].iter(), offset - starts[index])
    }

    let (rest, mut skip) = seek(starts, parts, offset);
    let mut open = vec![(rest, base)];
    while len > 0 {
        let (rest, base) = open.last_mut().expect("the bytes lie within the list");
        let base = *base;
        let Some(part) = rest.next() else {
            open.pop();
            continue;
        };
        if let Some(Shape::List { starts, parts, .. }) = part.shape.as_deref() {
            let (rest, within) = seek(starts, parts, skip);
            open.push((rest, base.wrapping_add(part.at)));
            skip = within;
        } else {
            let take = len.min(part.size - skip);
            part.visit_part(base, skip, take, visitor);
            len -= take;
            skip = 0;
        }
    }
}

impl Drop for Shape {
    fn drop(&mut self) {
        if !matches!(self, Self::List { depth, .. } if *depth > SHALLOW) {
            return;
        }
        let mut pending = Vec::new();
        self.give_up_children(&mut pending);
        while let Some(shape) = pending.pop() {
            if let Some(mut last) = Arc::into_inner(shape) {
                last.give_up_children(&mut pending);
            }
        }
    }
}

impl Shape {
    /// The layouts that it is made of.
    pub fn children(&self) -> &[Layout] {
        match self {
            Self::Repeat { item, .. } | Self::Scatter { item, .. } => std::slice::from_ref(item),
            Self::List { parts, .. } => parts,
        }
    }

    /// Moves the shapes that it is made of to `into`, so that dropping it drops no other.
    fn give_up_children(&mut self, into: &mut Vec<Arc<Self>>) {
        match self {
            Self::Repeat { item, .. } | Self::Scatter { item, .. } => into.extend(item.shape.take()),
            Self::List { parts, .. } => into.extend(parts.iter_mut().filter_map(|part| part.shape.take())),
        }
    }

    fn visit(&self, base: isize, visitor: &mut impl Visitor) {
        match self {
            &Self::Repeat { count, stride, ref item } => {
                item.visit_all((0..count).map(move |i| base.wrapping_add(stride.wrapping_mul(i as isize))), visitor);
            }
            Self::Scatter { places, item } => {
                item.visit_all(places.iter().map(move |at| base.wrapping_add(*at)), visitor)
            }
            Self::List { starts, parts, depth } if *depth > SHALLOW => {
                let last = parts.len() - 1;
                visit_deep_list(starts, parts, base, 0, starts[last] + parts[last].size, visitor);
            }
            Self::List { parts, .. } => {
                for part in parts {
                    match &part.shape {
                        None => visitor.run(base.wrapping_add(part.at), part.size),
                        Some(shape) => shape.visit(base.wrapping_add(part.at), visitor),
                    }
                }
            }
        }
    }
}
