//! A rank's view of a file: which of its bytes the rank sees, in which order.

use std::sync::Arc;

use super::disk::Run;
use crate::error::Result;
use crate::model::{Basic, Datatype};

#[derive(Clone)]
pub struct View {
    pub displacement: u64,
    /// The bytes of one elementary type, which is what positions count.
    pub unit: usize,
    /// The file type, with the sizes that its data has in the file.
    tile: Arc<Datatype>,
}

impl View {
    pub fn whole() -> Self {
        Self { displacement: 0, unit: 1, tile: Datatype::basic(Basic::Byte).clone() }
    }

    pub fn new(displacement: u64, unit: usize, tile: Arc<Datatype>, writable: bool) -> Result<Self> {
        let size = tile.size();
        ensure!(
            size.is_multiple_of(unit),
            Arg,
            "the filetype's {size} bytes are not a whole number of etypes of {unit}"
        );
        ensure!(tile.true_lb() >= 0 && tile.extent() >= 0, Io, "the filetype has negative displacements");
        let (mut earliest, mut ordered) = (0, true);
        tile.runs(0, size, |at, len| {
            ordered &= at >= earliest;
            earliest = if writable { at + len as isize } else { at };
        });
        ensure!(ordered, Io, "the filetype's displacements decrease, or it overlaps itself in a file that is written");
        Ok(Self { displacement, unit: unit.max(1), tile })
    }

    /// Whether the view has no data at all.
    pub fn is_empty(&self) -> bool {
        self.tile.size() == 0
    }

    /// The view's byte at `position`, if `len` bytes from there lie within the largest file.
    pub fn locate(&self, position: u64, len: usize) -> Result<usize> {
        let start = (position as usize).checked_mul(self.unit);
        let tiles = start.and_then(|start| start.checked_add(len)).map(|end| end.div_ceil(self.tile.size().max(1)));
        let end = tiles.and_then(|tiles| self.tile.span(tiles)?.end.checked_add_unsigned(self.displacement as usize));
        end.and(start).ok_or_else(|| error!(Arg, "the offset {position} lies beyond the largest file"))
    }

    /// Fails unless `count` elementary types from `position` lie within the largest file.
    pub fn ensure_reachable(&self, position: u64, count: u64) -> Result<()> {
        self.locate(position, (count as usize).saturating_mul(self.unit)).map(drop)
    }

    /// Where the view's bytes `start..start + len` lie.
    pub fn runs(&self, start: usize, len: usize) -> Vec<Run> {
        let mut runs = Vec::new();
        self.tile.runs(start, len, |at, len| runs.push((self.displacement + at as u64, len)));
        runs
    }

    pub fn offset_of(&self, position: u64) -> Result<u64> {
        Ok(self.runs(self.locate(position, 1)?, 1).first().map_or(self.displacement, |run| run.0))
    }

    /// The first position that starts at or after the end of a file of `size` bytes.
    pub fn end(&self, size: u64) -> u64 {
        let (mut low, mut high) = (0, if self.is_empty() { 0 } else { size });
        while low < high {
            let middle = low + (high - low) / 2;
            if self.offset_of(middle).is_ok_and(|offset| offset < size) { low = middle + 1 } else { high = middle }
        }
        low
    }
}
