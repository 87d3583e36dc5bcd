//! The constructors of datatypes: checking a recipe, and working out its outline.

use std::sync::Arc;

use super::definition::{Datatype, DistributedAxis, Distribution, Order, Recipe, Slice, Unit};
use super::outline::Outline;
use crate::error::Result;
use crate::model::basic::{Basic, Form};

impl Recipe {
    /// The types that this one is made from.
    pub fn types(&self) -> &[Arc<Datatype>] {
        match self {
            Self::Basic(_) | Self::Kind { .. } => &[],
            Self::Struct { types, .. } => types,
            Self::Dup(old)
            | Self::Contiguous { old, .. }
            | Self::Vector { old, .. }
            | Self::Indexed { old, .. }
            | Self::IndexedBlock { old, .. }
            | Self::Resized { old, .. }
            | Self::Subarray { old, .. }
            | Self::Darray { old, .. } => std::slice::from_ref(old),
        }
    }

    /// This recipe with `new` in place of [`Self::types`], one for one.
    pub(super) fn with_types(&self, new: Vec<Arc<Datatype>>) -> Self {
        let mut recipe = self.clone();
        match &mut recipe {
            Self::Basic(_) | Self::Kind { .. } => {}
            Self::Struct { types, .. } => *types = new,
            Self::Dup(old)
            | Self::Contiguous { old, .. }
            | Self::Vector { old, .. }
            | Self::Indexed { old, .. }
            | Self::IndexedBlock { old, .. }
            | Self::Resized { old, .. }
            | Self::Subarray { old, .. }
            | Self::Darray { old, .. } => old.clone_from(&new[0]),
        }
        recipe
    }

    /// How deeply constructors are nested here.
    pub(super) fn nesting(&self) -> usize {
        self.types().iter().map(|old| old.nesting + 1).max().unwrap_or(0)
    }

    pub(super) fn has_byte_displacements(&self) -> bool {
        match self {
            Self::Struct { .. }
            | Self::Indexed { unit: Unit::Bytes, .. }
            | Self::IndexedBlock { unit: Unit::Bytes, .. } => true,
            _ => self.types().iter().any(|old| old.has_byte_displacements),
        }
    }

    pub(super) fn alignment(&self) -> usize {
        match self {
            Self::Basic(basic) | Self::Kind { basic, .. } => basic.alignment(),
            _ => self.types().iter().map(|old| old.alignment).max().unwrap_or(1),
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        match self {
            Self::Subarray { slices, .. } => {
                for (axis, Slice { size, len, start }) in slices.iter().enumerate() {
                    ensure!(
                        len <= size && *start <= size - len,
                        Arg,
                        "in dimension {axis}, {len} items from index {start} do not fit in an array of {size}"
                    );
                }
            }
            Self::Darray { processes, rank, axes, .. } => {
                ensure!(rank < processes, Rank, "rank {rank} is not among {processes} processes");
                let grid = axes.iter().fold(1usize, |grid, dimension| grid.saturating_mul(dimension.processes));
                ensure!(grid == *processes, Arg, "the process grid holds {grid} processes, not {processes}");
                axes.iter().enumerate().try_for_each(|(axis, dimension)| dimension.check(axis))?;
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn outline(&self) -> Option<Outline> {
        let bytes = |distance: isize, unit: &Unit, old: &Datatype| match unit {
            Unit::Extents => distance.checked_mul(old.extent()),
            Unit::Bytes => Some(distance),
        };
        match self {
            Self::Basic(basic) | Self::Kind { basic, .. } => match basic.form() {
                Form::Marker => Some(Outline::marker(*basic == Basic::Lb)),
                Form::Pair(value, index) => {
                    let place = value.size().next_multiple_of(index.alignment()) as isize;
                    Outline::joined([Some(Outline::run(value.size())), Outline::run(index.size()).shifted(place)])?
                        .padded(basic.alignment())
                }
                _ => Some(Outline::run(basic.size())),
            },
            Self::Dup(old) => Some(old.outline.clone()),
            Self::Contiguous { count, old } => old.outline.block(*count),
            Self::Vector { count, block, stride, unit, old } => {
                let stride = if *count > 1 { bytes(*stride, unit, old)? } else { 0 };
                old.outline.block(*block)?.repeated(*count, stride)
            }
            Self::Indexed { blocks, places, unit, old } => {
                let filled = blocks.iter().zip(places).filter(|(block, _)| **block > 0);
                Outline::joined(filled.map(|(block, at)| old.outline.block(*block)?.shifted(bytes(*at, unit, old)?)))
            }
            Self::IndexedBlock { block, places, unit, old } => {
                let item = old.outline.block(*block)?;
                Outline::joined(places.iter().map(|at| item.clone().shifted(bytes(*at, unit, old)?)))
            }
            Self::Struct { blocks, places, types } => {
                let members = blocks.iter().zip(places).zip(types);
                Outline::joined(members.map(|((block, at), old)| old.outline.block(*block)?.shifted(*at)))?
                    .padded(self.alignment())
            }
            Self::Resized { lb, extent, old } => old.outline.clone().resized(*lb, *extent),
            Self::Subarray { slices, order, old } => array(old, *order, slices.len(), |axis, row| {
                let Slice { size, len, start } = slices[axis];
                Some((items(row, start, len)?, size))
            }),
            Self::Darray { rank, axes, order, old, .. } => {
                // The process grid is in C's order, whatever the array's is.
                let mut rest = *rank;
                let mut coordinates = vec![0; axes.len()];
                for (coordinate, dimension) in coordinates.iter_mut().zip(axes).rev() {
                    *coordinate = rest % dimension.processes;
                    rest /= dimension.processes;
                }
                array(old, *order, axes.len(), |axis, row| {
                    Some((axes[axis].share(coordinates[axis], &row)?, axes[axis].size))
                })
            }
        }
    }
}

/// Builds an array from its fastest dimension outward. `select` gives a dimension's chosen rows and its size.
fn array(
    old: &Datatype,
    order: Order,
    dimensions: usize,
    select: impl Fn(usize, Outline) -> Option<(Outline, usize)>,
) -> Option<Outline> {
    (0..dimensions).try_fold(old.outline.clone(), |row, step| {
        let extent = row.extent()?;
        let (chosen, size) = select(if order == Order::C { dimensions - 1 - step } else { step }, row)?;
        chosen.resized(0, extent.checked_mul(size.try_into().ok()?)?)
    })
}

/// The bytes that `count` rows span.
fn rows(row: &Outline, count: usize) -> Option<isize> {
    row.extent()?.checked_mul(count.try_into().ok()?)
}

/// `len` rows from index `start`.
#[inline]
fn items(row: Outline, start: usize, len: usize) -> Option<Outline> {
    let (extent, first) = (row.extent()?, rows(&row, start)?);
    row.repeated(len, extent)?.shifted(first)
}

impl DistributedAxis {
    fn check(&self, axis: usize) -> Result<()> {
        let Self { size, processes, .. } = *self;
        match (self.distribution, self.block) {
            (Distribution::None, _) => {
                ensure!(processes == 1, Arg, "dimension {axis} is not distributed, yet has {processes} processes");
            }
            (_, Some(0)) => bail!(Arg, "the block length of dimension {axis} is 0"),
            (Distribution::Block, Some(block)) => ensure!(
                block.saturating_mul(processes) >= size,
                Arg,
                "in dimension {axis}, {processes} blocks of {block} do not cover {size} items"
            ),
            _ => {}
        }
        Ok(())
    }

    /// The rows of the process at `coordinate`. Every distribution is a cyclic one with a suitable block.
    fn share(&self, coordinate: usize, row: &Outline) -> Option<Outline> {
        let block = match self.distribution {
            Distribution::Block => self.block.unwrap_or(self.size.div_ceil(self.processes)),
            Distribution::Cyclic => self.block.unwrap_or(1),
            Distribution::None => self.size,
        };
        let block = block.min(self.size).max(1);
        let (first, period) = (block.saturating_mul(coordinate), block.saturating_mul(self.processes));
        if first >= self.size {
            return Some(Outline::default());
        }
        let (cycles, rest) = ((self.size - first) / period, (self.size - first) % period);
        let (whole, tail) = if rest >= block { (cycles + 1, 0) } else { (cycles, rest) };
        let stride = if whole > 1 { rows(row, period)? } else { 0 };
        let blocks = row.block(block)?.repeated(whole, stride)?.shifted(rows(row, first)?);
        Outline::joined([blocks, items(row.clone(), self.size - tail, tail)])
    }
}
