//! Two-phase I/O. In each round an aggregator reads or writes one window of the file, and exchanges its pieces with the
//! ranks that they belong to. So its memory is a few windows, whatever the access.

use std::ops::Range;
use std::rc::Rc;

use super::disk::{Direction, Disk, Run};
use super::domains::Domains;
use super::hints::Choice;
use super::pieces::{Coverage, List};
use super::view::Stretch;
use crate::coll::internal::{alltoall, alltoallv, blocks, maxima};
use crate::error::{Error, Result};
use crate::model::{Buffer, Comm};
use crate::os::{Region, Scratch};
use crate::rma::OneSided;

/// The most runs that are listed for the disk at a time.
const RUNS: usize = 1 << 16;

/// The memory of an access.
#[derive(Clone, Copy)]
pub enum Bytes<'a> {
    Program(&'a Buffer<'static>),
    /// A converted copy, which is freed when the access returns. So it must be copied again to be in flight.
    Converted(&'a Buffer<'a>),
}

impl<'a> Bytes<'a> {
    pub fn buffer(self) -> &'a Buffer<'a> {
        match self {
            Self::Program(buffer) => buffer,
            Self::Converted(buffer) => buffer,
        }
    }
}

/// One rank's part in a collective access.
pub struct TwoPhase<'a> {
    pub comm: &'a Rc<Comm>,
    pub disk: &'a Disk,
    pub direction: Direction,
    pub sieve: Choice,
    pub domains: Domains,
    /// The ranks in the order in which they become aggregators.
    pub turns: &'a [usize],
    pub stretch: &'a Stretch<'a>,
    pub data: Bytes<'a>,
}

/// What this rank has in one aggregator's window: a range of its data, and the list of where that lies.
#[derive(Clone, Default)]
struct Part {
    data: Range<usize>,
    list: Vec<u8>,
}

/// What an aggregator hears of a rank's part.
struct Notice {
    list: usize,
    data: usize,
    extent: Range<u64>,
}

/// The bytes of the file that an aggregator holds in a round.
struct Image<'a> {
    start: u64,
    bytes: Region<'a>,
    /// Those that have been given, for a write.
    coverage: Coverage,
}

impl Image<'_> {
    fn piece(&self, offset: u64, len: usize) -> Region<'_> {
        self.bytes.part((offset - self.start) as usize, len)
    }
}

/// What lasts from round to round.
struct State {
    image: Scratch,
    /// Room for lists and data in flight.
    room: Scratch,
    /// No byte from here on can be read.
    end_of_file: u64,
    /// A rank that has failed at the disk still takes part, so that the others do not wait for it.
    failure: Option<Error>,
}

fn grow(memory: &mut Scratch, len: usize) -> Result<()> {
    if memory.region().len() < len {
        *memory = Scratch::new(0)?;
        *memory = Scratch::new(len)?;
    }
    Ok(())
}

impl TwoPhase<'_> {
    /// Collective. Returns how many bytes of the data there were. The inner error is this rank's own.
    pub fn run(&self, cx: &mut impl OneSided) -> Result<Result<usize>> {
        let mut state = State { image: Scratch::new(0)?, room: Scratch::new(0)?, end_of_file: u64::MAX, failure: None };
        let mut round = Some(self.domains.first_round);
        while let Some(number) = round {
            round = self.round(cx, number, &mut state)?;
        }
        Ok(state.failure.map_or(Ok(self.stretch.bytes_before(state.end_of_file)), Err))
    }

    fn parts(&self, round: u64) -> Vec<Part> {
        let mut parts = vec![Part::default(); self.comm.size()];
        for (aggregator, &rank) in self.turns[..self.domains.aggregators].iter().enumerate() {
            let (window, mut list) = (self.domains.window_of(round, aggregator), List::default());
            let data = self.stretch.bytes_before(window.start)..self.stretch.bytes_before(window.end);
            self.stretch.visit(data.clone(), |offset, len| list.push(offset, len));
            parts[rank] = Part { data, list: list.into_bytes() };
        }
        parts
    }

    fn notify(&self, cx: &mut impl OneSided, parts: &[Part]) -> Result<Vec<Notice>> {
        let words = |Part { data, list }: &Part| {
            let extent = self.stretch.extent_of(data.clone());
            [list.len() as u64, data.len() as u64, extent.start, extent.end]
        };
        let notice = |[list, data, start, end]: [u64; 4]| Notice {
            list: list as usize,
            data: data as usize,
            extent: start..end,
        };
        Ok(alltoall(cx, self.comm, &parts.iter().map(words).collect::<Vec<_>>())?.into_iter().map(notice).collect())
    }

    /// In how many shifts this aggregator must serve the ranks, whose parts may overlap, and the most bytes of one. A rank's
    /// shift is its number modulo that, so any greater power of two will do too.
    fn shifts(&self, notices: &[Notice]) -> (usize, usize) {
        let mut shifts = 1;
        loop {
            let load = |shift| notices.iter().skip(shift).step_by(shifts).map(|notice| notice.list + notice.data).sum();
            let most = (0..shifts).map(load).max().unwrap_or(0);
            if most as u64 <= 2 * self.domains.window || shifts >= notices.len() {
                return (shifts, most);
            }
            shifts *= 2;
        }
    }

    /// Returns the next round, if any rank has more data.
    fn round(&self, cx: &mut impl OneSided, round: u64, state: &mut State) -> Result<Option<u64>> {
        let parts = self.parts(round);
        let notices = self.notify(cx, &parts)?;
        let extents = notices.iter().filter(|notice| notice.data > 0).map(|notice| notice.extent.clone());
        let hull =
            extents.reduce(|hull, extent| hull.start.min(extent.start)..hull.end.max(extent.end)).unwrap_or_default();
        let ((shifts, served), len) = (self.shifts(&notices), (hull.end - hull.start) as usize);
        let is_copied = matches!(self.data, Bytes::Converted(_));
        let own: usize = parts.iter().map(|part| part.list.len() + if is_copied { part.data.len() } else { 0 }).sum();

        let State { image, room, end_of_file, failure } = state;
        let allocated = grow(image, len).and_then(|()| grow(room, own + served));
        if self.direction == Direction::Read && len > 0 && allocated.is_ok() {
            let (disk, into) = (self.disk, image.region().part(0, len));
            let found = cx.call_out(|| disk.read(&[(hull.start, len)], Choice::Automatic, into));
            let found = found.map_err(|error| failure.get_or_insert(error)).unwrap_or(0);
            if found < len {
                *end_of_file = (hull.start + found as u64).min(*end_of_file);
            }
        }
        let next_byte = |offset| self.stretch.next_byte(offset).filter(|byte| byte < end_of_file);
        let next = self.domains.next_round(round, next_byte).unwrap_or(u64::MAX);
        // The greatest complement is that of the least number.
        let [shifts, lacks_memory, next, end] =
            maxima(cx, self.comm, [shifts as u64, allocated.is_err().into(), !next, !*end_of_file])?;
        *end_of_file = !end;
        if lacks_memory == 1 {
            *failure = failure.take().or(allocated.err());
            return Ok(None);
        }

        let coverage = Coverage::new(if self.direction == Direction::Write { len } else { 0 });
        let mut image = Image { start: hull.start, bytes: image.region().part(0, len), coverage };
        for shift in 0..shifts as usize {
            let is_on = |rank: usize| rank % shifts as usize == shift;
            let lent = std::mem::replace(room, Scratch::new(0)?);
            *room = self.exchange(cx, (&parts, &notices), &is_on, (&mut image, *end_of_file), lent)?;
        }
        if self.direction == Direction::Write && failure.is_none() {
            *failure = self.write(cx, &image).err();
        }
        Ok(if !next == u64::MAX { None } else { Some(!next) })
    }

    /// Moves the parts of the ranks that are on this shift, as far as they lie before `limit`, to or from the images.
    fn exchange(
        &self,
        cx: &mut impl OneSided,
        (parts, notices): (&[Part], &[Notice]),
        is_on: &dyn Fn(usize) -> bool,
        (image, limit): (&mut Image, u64),
        room: Scratch,
    ) -> Result<Scratch> {
        let (idle, writes) = (Part::default(), self.direction == Direction::Write);
        let parts: Vec<_> = parts.iter().map(|part| if is_on(self.comm.rank()) { part } else { &idle }).collect();
        let lens: Vec<_> = (0..notices.len()).map(|rank| if is_on(rank) { notices[rank].list } else { 0 }).collect();
        let room = alltoallv(cx, self.comm, room, |mut rest| {
            let incoming = blocks(&mut rest, &lens);
            let copy = |part: &&Part| {
                rest.write(&part.list);
                rest.take(part.list.len()).into()
            };
            [parts.iter().map(copy).collect(), incoming]
        })?;
        let mut rest = room.region();
        let lists: Vec<_> = lens.iter().map(|&len| rest.take(len).to_vec()).collect();

        let (last, mut lens) = (self.stretch.bytes_before(limit), vec![0; lists.len()]);
        let own = || parts.iter().map(|part| part.data.start.min(last)..part.data.end.min(last));
        for (list, len) in lists.iter().zip(&mut lens) {
            List::visit(list, limit, |_, piece| *len += piece);
        }
        // The pieces for the ranks lie first in the room, and then the copies of this rank's own.
        let each_piece = |mut rest: Region, visit: &mut dyn FnMut(u64, Region)| {
            lists.iter().for_each(|list| List::visit(list, limit, |offset, len| visit(offset, rest.take(len))));
        };
        if !writes {
            each_piece(room.region(), &mut |offset, piece| piece.copy_from(image.piece(offset, piece.len())));
        }
        let room = alltoallv(cx, self.comm, room, |mut rest| {
            let served = blocks(&mut rest, &lens);
            let buffer = |range: Range<usize>| match self.data {
                Bytes::Program(data) => data.part(range.start, range.len()),
                Bytes::Converted(data) => {
                    let copy = rest.take(range.len());
                    if writes {
                        data.pack(range.start, copy);
                    }
                    copy.into()
                }
            };
            let own = own().map(buffer).collect();
            if writes { [own, served] } else { [served, own] }
        })?;
        if writes {
            each_piece(room.region(), &mut |offset, piece| {
                image.piece(offset, piece.len()).copy_from(piece);
                image.coverage.add((offset - image.start) as usize, piece.len());
            });
        } else if let Bytes::Converted(data) = self.data {
            let mut copies = room.region().after(lens.iter().sum());
            own().for_each(|range| data.unpack(range.start, copies.take(range.len())));
        }
        Ok(room)
    }

    fn write(&self, cx: &mut impl OneSided, image: &Image) -> Result<()> {
        let (disk, sieve, mut runs) = (self.disk, self.sieve, image.coverage.runs());
        loop {
            let some: Vec<Run> =
                runs.by_ref().take(RUNS).map(|run| (image.start + run.start as u64, run.len())).collect();
            if some.is_empty() {
                return Ok(());
            }
            cx.call_out(|| disk.write(&some, sieve, |(offset, len), _| image.piece(offset, len)))?;
        }
    }
}
