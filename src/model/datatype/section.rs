//! A Fortran array section. MPI treats it as if its elements lay one after the other.

use std::ops::Range;
use std::sync::Arc;

use super::definition::{Datatype, Recipe, Unit};
use crate::error::Result;
use crate::model::Basic;

/// One dimension.
struct Axis {
    /// The bytes from one of its items to the next.
    stride: isize,
    /// An item: all that the faster dimensions cover.
    item: Arc<Datatype>,
}

pub struct Section {
    /// The fastest comes first.
    axes: Vec<Axis>,
    size: usize,
}

/// Blocks of a struct: a length, a place and a type.
type Pieces = Vec<(usize, (isize, Arc<Datatype>))>;

fn row(count: usize, Axis { stride, item }: &Axis) -> Result<Arc<Datatype>> {
    Datatype::new(Recipe::Vector { count, block: 1, stride: *stride, unit: Unit::Bytes, old: item.clone() })
}

/// Adds the pieces that hold `bytes` of the item that has these axes and starts at `start`.
fn cover(axes: &[Axis], start: isize, mut bytes: Range<usize>, pieces: &mut Pieces) -> Result<()> {
    let Some((axis, faster)) = axes.split_last() else {
        pieces.push((bytes.len(), (start + bytes.start as isize, Datatype::basic(Basic::Byte).clone())));
        return Ok(());
    };
    let size = axis.item.size();
    while !bytes.is_empty() {
        let (place, within) = (start + (bytes.start / size) as isize * axis.stride, bytes.start % size);
        if within == 0 && bytes.len() >= size {
            pieces.push((1, (place, row(bytes.len() / size, axis)?)));
            bytes.start += bytes.len() / size * size;
        } else {
            let len = bytes.len().min(size - within);
            cover(faster, place, within..within + len, pieces)?;
            bytes.start += len;
        }
    }
    Ok(())
}

impl Section {
    /// `lengths` gives each dimension's length and its stride in bytes, from the fastest.
    pub fn new(element: usize, lengths: impl Iterator<Item = (usize, isize)>) -> Result<Self> {
        let mut item = Datatype::new(Recipe::Contiguous { count: element, old: Datatype::basic(Basic::Byte).clone() })?;
        let mut axes = Vec::new();
        for (len, stride) in lengths {
            let axis = Axis { stride, item };
            item = row(len, &axis)?;
            axes.push(axis);
        }
        Ok(Self { axes, size: item.size() })
    }

    /// Where the bytes of `count` elements really lie, if they would start `shift` bytes into the section without its
    /// gaps. `None` if they reach outside it.
    pub fn layout(&self, shift: isize, count: usize, datatype: &Datatype) -> Result<Option<Arc<Datatype>>> {
        let (len, mut pieces, mut outcome) = (count.saturating_mul(datatype.size()), Pieces::new(), Ok(()));
        let fits = |span: Range<isize>| {
            span.start.saturating_add(shift) >= 0 && span.end.saturating_add(shift) <= self.size as isize
        };
        if len > 0 && !datatype.span(count).is_some_and(fits) {
            return Ok(None);
        }
        let mut add = |at: isize, len| {
            let start = (at + shift) as usize;
            outcome = outcome.clone().and_then(|()| cover(&self.axes, 0, start..start + len, &mut pieces));
        };
        match datatype.is_contiguous(count) {
            _ if len == 0 => {}
            true => add(datatype.true_lb(), len),
            false => datatype.runs(0, len, add),
        }
        let (blocks, (places, types)) = outcome.map(|()| pieces.into_iter().unzip::<_, _, _, (_, _)>())?;
        Datatype::new(Recipe::Struct { blocks, places, types }).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn places(datatype: &Datatype, count: usize) -> Vec<isize> {
        let mut places = Vec::new();
        datatype.runs(0, count * datatype.size(), |at, len| places.extend(at..at + len as isize));
        places
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn a_layout_is_that_of_a_copy_without_gaps(
            element in 1..5usize,
            axes in prop::collection::vec((1..5usize, -200..200isize), 1..4),
            (shift, count, block, stride) in (-2..20isize, 0..4usize, 1..9usize, 1..12isize),
        ) {
            let bytes = (0..element as isize).collect();
            let copy = axes.iter().fold(bytes, |item: Vec<_>, &(len, stride)| {
                (0..len as isize).flat_map(|index| item.iter().map(move |at| at + index * stride)).collect()
            });
            let old = Datatype::basic(Basic::Byte).clone();
            let datatype = Datatype::new(Recipe::Vector { count: 2, block, stride, unit: Unit::Bytes, old })?;
            let wanted: Option<Vec<_>> =
                places(&datatype, count).iter().map(|at| copy.get((at + shift) as usize).copied()).collect();
            let layout = Section::new(element, axes.into_iter())?.layout(shift, count, &datatype)?;
            prop_assert_eq!(layout.map(|layout| places(&layout, 1)), wanted);
        }
    }
}
