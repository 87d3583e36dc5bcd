//! A rank's view of a file: which of its bytes the rank sees, in which order.

use std::ops::Range;
use std::sync::Arc;

use super::disk::Run;
use super::domains::Outline;
use crate::error::Result;
use crate::model::{Basic, Datatype};

#[derive(Clone)]
pub struct View {
    pub displacement: u64,
    /// The bytes of one elementary type, which is what positions count.
    pub unit: usize,
    /// The file type, with the sizes that its data has in the file.
    tile: Arc<Datatype>,
    /// How many runs a tile has, and whether any two of them overlap.
    runs: usize,
    overlaps: bool,
}

impl View {
    pub fn whole() -> Self {
        Self { displacement: 0, unit: 1, tile: Datatype::basic(Basic::Byte).clone(), runs: 1, overlaps: false }
    }

    pub fn new(displacement: u64, unit: usize, tile: Arc<Datatype>, writable: bool) -> Result<Self> {
        let size = tile.size();
        ensure!(
            size.is_multiple_of(unit),
            Arg,
            "the filetype's {size} bytes are not a whole number of etypes of {unit}"
        );
        ensure!(tile.true_lb() >= 0 && tile.extent() >= 0, Io, "the filetype has negative displacements");
        let (mut last, mut runs, mut ordered, mut overlaps) = (0..0, 0, true, false);
        tile.runs(0, size, |at, len| {
            ordered &= at >= if writable { last.end } else { last.start };
            overlaps |= at < last.end;
            last = at..at + len as isize;
            runs += 1;
        });
        ensure!(ordered, Io, "the filetype's displacements decrease, or it overlaps itself in a file that is written");
        Ok(Self { displacement, unit: unit.max(1), tile, runs, overlaps })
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
        Stretch { view: self, start, len }.visit(0..len, |offset, len| runs.push((offset, len)));
        runs
    }

    /// The view's bytes `start..start + len`, if each lies further on in the file than the one before.
    pub fn ascending(&self, start: usize, len: usize) -> Option<Stretch<'_>> {
        let (stretch, size) = (Stretch { view: self, start, len }, self.tile.size());
        let tiles_are_apart = || {
            let tile = Stretch { view: self, start: 0, len: size }.extent_of(0..size);
            tile.end - tile.start <= self.tile.extent() as u64
        };
        (len == 0 || !self.overlaps && (start % size + len <= size || tiles_are_apart())).then_some(stretch)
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

/// Consecutive bytes of a view. Its methods count them from its start.
pub struct Stretch<'a> {
    view: &'a View,
    start: usize,
    len: usize,
}

impl Stretch<'_> {
    /// Visits the offset in the file and the length of each run of `bytes`.
    pub fn visit(&self, bytes: Range<usize>, mut visit: impl FnMut(u64, usize)) {
        let View { displacement, tile, .. } = self.view;
        tile.runs(self.start + bytes.start, bytes.len(), |at, len| visit(displacement + at as u64, len));
    }

    fn offset_of(&self, byte: usize) -> u64 {
        let mut found = 0;
        self.visit(byte..byte + 1, |offset, _| found = offset);
        found
    }

    /// The stretch of the file that `bytes` span.
    pub fn extent_of(&self, bytes: Range<usize>) -> Range<u64> {
        if bytes.is_empty() { 0..0 } else { self.offset_of(bytes.start)..self.offset_of(bytes.end - 1) + 1 }
    }

    /// How many of its bytes lie before `offset` in the file.
    pub fn bytes_before(&self, offset: u64) -> usize {
        let (mut low, mut high) = (0, self.len);
        while low < high {
            let middle = low + (high - low) / 2;
            if self.offset_of(middle) < offset { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// Where the first of its bytes lies that is not before `offset`.
    pub fn next_byte(&self, offset: u64) -> Option<u64> {
        Some(self.bytes_before(offset)).filter(|&byte| byte < self.len).map(|byte| self.offset_of(byte))
    }

    pub fn outline(&self) -> Outline {
        let View { tile, runs, .. } = self.view;
        let piece = if tile.is_contiguous(usize::MAX) { self.len } else { tile.size() / runs.max(&1) };
        let pieces = self.len.div_ceil(piece.max(1));
        Outline { extent: self.extent_of(0..self.len), len: self.len as u64, pieces: pieces as u64 }
    }
}
