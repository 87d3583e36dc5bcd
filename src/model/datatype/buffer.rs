//! The user's memory seen through a datatype, as a sequence of packed bytes.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::{Arc, OnceLock};

use super::Datatype;
use super::Reducing;
use super::layout::Visitor;
use crate::error::Result;
use crate::model::{Form, Kernel};
use crate::os::{Region, Scratch, copy};

/// The size of the stack buffer through which data is copied between two layouts. It stays in the first-level cache.
const STAGE: usize = 8192;

/// A run this long is worth a call of its own, and needs no stage.
const LONG_RUN: usize = 128;

/// Blocks for a [`Buffer::copy_from`] in which at least one buffer is on a GPU.
type DeviceCopier = for<'a> fn(into: &Buffer<'a>, from: &Buffer<'a>);

static DEVICE_COPIER: OnceLock<DeviceCopier> = OnceLock::new();

#[cold]
fn copy_on_device(into: &Buffer, from: &Buffer) {
    DEVICE_COPIER.get().expect("set with the first buffer on a device")(into, from);
}

/// Elements of a datatype, in memory that lasts for `'a`. It keeps the datatype alive, so the user may free that at any time.
#[derive(Clone, Debug)]
pub struct Buffer<'a> {
    /// The first byte when contiguous, and otherwise the address that displacements count from.
    start: *mut u8,
    len: usize,
    shape: Shape,
    /// The packed bytes of the elements that come before these.
    skip: usize,
    memory: PhantomData<Region<'a>>,
}

#[derive(Clone, Debug)]
enum Shape {
    /// One run in the CPU's memory.
    Contiguous,
    Typed(Arc<Datatype>),
    /// In a GPU's memory, which the CPU cannot touch. It has a datatype if it has gaps.
    Device(Option<Arc<Datatype>>),
    /// It can only be unpacked into, from its first byte to its last.
    Reducing(Arc<Reducing>),
}

// SAFETY: as for a region.
unsafe impl Send for Buffer<'_> {}

impl<'a> From<Region<'a>> for Buffer<'a> {
    #[inline(always)]
    fn from(region: Region<'a>) -> Self {
        Self::at(region.start(), region.len(), Shape::Contiguous)
    }
}

impl<'a> Buffer<'a> {
    pub const EMPTY: Self = Self::at(ptr::dangling_mut(), 0, Shape::Contiguous);

    #[inline(always)]
    const fn at(start: *mut u8, len: usize, shape: Shape) -> Self {
        Self { start, len, shape, skip: 0, memory: PhantomData }
    }

    pub fn reducing(reducing: Reducing) -> Self {
        Self::at(ptr::dangling_mut(), reducing.result.len(), Shape::Reducing(Arc::new(reducing)))
    }

    /// `None` when it is contiguous. Panics for a buffer that reduces.
    #[inline(always)]
    fn datatype(&self) -> Option<&Arc<Datatype>> {
        match &self.shape {
            Shape::Contiguous => None,
            Shape::Typed(datatype) => Some(datatype),
            Shape::Device(datatype) => datatype.as_ref(),
            Shape::Reducing(_) => panic!("a buffer that reduces has no layout"),
        }
    }

    /// # Safety
    /// The bytes of `count` elements at `base` stay mapped while the buffer or a clone is in use, and writable if it
    /// is written. Their number does not overflow.
    #[inline(always)]
    pub unsafe fn new(base: *mut u8, count: usize, datatype: &Arc<Datatype>) -> Self {
        let len = count.wrapping_mul(datatype.size());
        if datatype.is_contiguous(count) {
            Self::at(base.wrapping_offset(datatype.outline.layout.at), len, Shape::Contiguous)
        } else {
            Self::at(base, len, Shape::Typed(datatype.clone()))
        }
    }

    /// Drops the buffer's lifetime, so that it can stay in flight after the call.
    ///
    /// # Safety
    /// The memory's owner outlives every use of the result, even if a wait for that gives up.
    #[inline(always)]
    pub unsafe fn detach(self) -> Buffer<'static> {
        // SAFETY: the two types differ only in the lifetime, for which the caller vouches.
        unsafe { std::mem::transmute::<Self, Buffer<'static>>(self) }
    }

    /// The packed bytes.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn is_on_device(&self) -> bool {
        matches!(self.shape, Shape::Device(_))
    }

    /// Marks the buffer as being in a GPU's memory. Its bytes are then copied by `copier`, which is the same for all.
    pub fn on_device(self, copier: DeviceCopier) -> Self {
        DEVICE_COPIER.get_or_init(|| copier);
        Self { shape: Shape::Device(self.datatype().cloned()), ..self }
    }

    /// Whether its base is `MPI_BOTTOM`.
    pub fn has_absolute_addresses(&self) -> bool {
        self.start.is_null()
    }

    /// Whether its datatype has displacements in bytes, which may lead from one allocation to another.
    pub fn may_span_allocations(&self) -> bool {
        self.datatype().is_some_and(|datatype| datatype.has_byte_displacements)
    }

    /// The address of the packed byte at `offset`. Panics outside the buffer.
    pub fn address_of(&self, offset: usize) -> usize {
        let mut address = 0;
        self.places(offset, 1, |at, _| address = at);
        address
    }

    /// The `len` packed bytes from `offset`. Panics outside the buffer.
    #[inline(always)]
    pub fn part(&self, offset: usize, len: usize) -> Self {
        self.check(offset, len);
        match self.region() {
            Some(region) => region.part(offset, len).into(),
            None => Self { len, skip: self.skip + offset, ..self.clone() },
        }
    }

    /// Whether `len` bytes would stop in the middle of a basic element. A contiguous buffer does not know.
    pub fn splits_element(&self, len: usize) -> bool {
        matches!(&self.shape, Shape::Typed(datatype) | Shape::Device(Some(datatype)) if datatype.elements_in(self.skip + len).is_none())
    }

    /// The memory, if it is contiguous and the CPU's.
    #[inline(always)]
    pub fn region(&self) -> Option<Region<'a>> {
        // SAFETY: the maker of a contiguous buffer vouched for these bytes.
        matches!(self.shape, Shape::Contiguous).then(|| unsafe { Region::new(self.start, self.len) })
    }

    /// Fills `into` with the packed bytes from `offset`. Panics outside the buffer.
    #[inline(always)]
    pub fn pack(&self, offset: usize, into: Region) {
        match self.region() {
            Some(region) => into.copy_from(region.part(offset, into.len())),
            None => self.transfer::<true>(offset, into),
        }
    }

    /// A copy of the packed bytes.
    pub fn packed(&self) -> Result<Scratch> {
        let copy = Scratch::new(self.len)?;
        self.pack(0, copy.region());
        Ok(copy)
    }

    /// Appends the `len` packed bytes from `offset` to `bytes`. Panics outside the buffer.
    #[inline]
    pub fn append_to(&self, offset: usize, len: usize, bytes: &mut Vec<u8>) {
        bytes.reserve(len);
        // SAFETY: the room has been reserved, and `pack` fills it without reading it.
        unsafe {
            self.pack(offset, Region::new(bytes.spare_capacity_mut().as_mut_ptr().cast(), len));
            bytes.set_len(bytes.len() + len);
        }
    }

    /// Stores `from` as the packed bytes from `offset`. Panics outside the buffer.
    #[inline(always)]
    pub fn unpack(&self, offset: usize, from: Region) {
        match self.region() {
            Some(region) => region.after(offset).fetch_from(from),
            None => self.transfer::<false>(offset, from),
        }
    }

    /// Copies all of `source` to the first packed bytes of this buffer. Panics if it does not fit.
    #[inline(always)]
    pub fn copy_from(&self, source: &Buffer) {
        match (self.region(), source.region()) {
            (_, Some(from)) => self.unpack(0, from),
            (Some(into), None) => source.pack(0, into.part(0, source.len)),
            (None, None) if self.is_on_device() || source.is_on_device() => copy_on_device(self, source),
            (None, None) if source.has_long_runs() => {
                let mut offset = 0;
                source.runs(0, source.len, |run| {
                    self.unpack(offset, run);
                    offset += run.len();
                });
            }
            (None, None) => staged(source.len, 1, |offset, stage| {
                source.pack(offset, stage);
                self.unpack(offset, stage);
            }),
        }
    }

    /// Sets the elements from packed byte `offset` to `from op themselves`. Panics outside the buffer.
    #[inline]
    pub fn combine(&self, offset: usize, mut from: Region, kernel: Kernel) {
        // The gap within a pair would cut an element in two.
        let has_whole_elements =
            |it: &Datatype| it.uniform().is_some_and(|basic| !matches!(basic.form(), Form::Pair(..)));
        match self.region() {
            None if self.has_long_runs() && self.datatype().is_some_and(|it| has_whole_elements(it)) => {
                self.runs(offset, from.len(), |run| kernel.apply(from.take(run.len()), run))
            }
            Some(region) => kernel.apply(from, region.part(offset, from.len())),
            None => staged(from.len(), kernel.element_size(), |done, stage| {
                self.pack(offset + done, stage);
                kernel.apply(from.part(done, stage.len()), stage);
                self.unpack(offset + done, stage);
            }),
        }
    }

    fn has_long_runs(&self) -> bool {
        !self.is_on_device() && self.datatype().is_none_or(|it| it.outline.layout.first_run() >= LONG_RUN)
    }

    pub fn is_one_run(&self) -> bool {
        self.datatype().is_none()
    }

    /// Visits the contiguous runs of packed bytes `offset..offset + len` in order. Panics outside the buffer.
    pub(super) fn runs(&self, offset: usize, len: usize, mut visit: impl FnMut(Region<'a>)) {
        assert!(!self.is_on_device());
        // SAFETY: each run is among the bytes that the buffer's maker vouched for.
        self.places(offset, len, |at, len| visit(unsafe { Region::new(ptr::with_exposed_provenance_mut(at), len) }));
    }

    /// Visits the address and length of each run among packed bytes `offset..offset + len`. Panics outside the buffer.
    pub fn places(&self, offset: usize, len: usize, mut visit: impl FnMut(usize, usize)) {
        self.check(offset, len);
        let (base, offset) = (self.start.expose_provenance(), self.skip + offset);
        match self.datatype() {
            Some(datatype) => datatype.runs(offset, len, |at, len| visit(base.wrapping_add_signed(at), len)),
            None if len > 0 => visit(base + offset, len),
            None => {}
        }
    }

    #[inline(always)]
    fn check(&self, offset: usize, len: usize) {
        assert!(offset <= self.len && len <= self.len - offset, "access outside a buffer");
    }

    #[inline(never)]
    fn transfer<const PACK: bool>(&self, offset: usize, packed: Region) {
        self.check(offset, packed.len());
        if let (Shape::Reducing(reducing), false) = (&self.shape, PACK) {
            return reducing.take(self.skip + offset, packed);
        }
        if self.is_on_device() {
            let (part, packed) = (self.part(offset, packed.len()), packed.into());
            return if PACK { copy_on_device(&packed, &part) } else { copy_on_device(&part, &packed) };
        }
        let datatype = self.datatype().expect("a contiguous buffer is copied as a region");
        let (base, mut copier) = (self.start.expose_provenance() as isize, Copier::<PACK>(packed.start()));
        datatype.outline.layout.visit_copies(base, datatype.extent, self.skip + offset, packed.len(), &mut copier);
    }
}

/// Calls `step` with each offset below `len` and a piece of stack as long as the step, a multiple of `unit`.
#[inline(never)]
fn staged(len: usize, unit: usize, mut step: impl FnMut(usize, Region)) {
    let mut memory = [MaybeUninit::uninit(); STAGE];
    let stage = Region::of_uninit(&mut memory[..STAGE - STAGE % unit]);
    for offset in (0..len).step_by(stage.len()) {
        step(offset, stage.part(0, stage.len().min(len - offset)));
    }
}

/// Copies between runs, given by address, and the next packed bytes. Only `Buffer::transfer` makes one, and it visits
/// as many of the buffer's bytes as the packed region holds.
struct Copier<const PACK: bool>(*mut u8);

impl<const PACK: bool> Copier<PACK> {
    /// Copies `N` bytes at `skip` into the run at `at`, whose packed bytes start at `packed`.
    #[inline(always)]
    fn piece<const N: usize>(packed: *mut u8, at: isize, skip: usize) {
        let (from, to) = Self::ends(packed, at);
        // SAFETY: the piece lies within one run and within its packed bytes; see the type.
        unsafe { to.add(skip).cast::<[u8; N]>().write(from.add(skip).cast::<[u8; N]>().read()) }
    }

    #[inline(always)]
    fn ends(packed: *mut u8, at: isize) -> (*const u8, *mut u8) {
        let unpacked = ptr::with_exposed_provenance_mut(at as usize);
        if PACK { (unpacked, packed) } else { (packed, unpacked) }
    }

    /// Copies runs of `N..=2 * N` bytes, as a first and a last piece of `N`.
    #[inline(always)]
    fn short<const N: usize>(&mut self, places: impl Iterator<Item = isize>, len: usize) {
        self.0 = places.fold(self.0, |packed, at| {
            Self::piece::<N>(packed, at, 0);
            if len != N {
                Self::piece::<N>(packed, at, len - N);
            }
            packed.wrapping_add(len)
        });
    }

    #[inline(always)]
    fn any(&mut self, places: impl Iterator<Item = isize>, len: usize) {
        match len {
            8..=16 => self.short::<8>(places, len),
            4..8 => self.short::<4>(places, len),
            17..=32 => self.short::<16>(places, len),
            33..=64 => self.short::<32>(places, len),
            2..4 => self.short::<2>(places, len),
            1 => self.short::<1>(places, 1),
            _ => {
                self.0 = places.fold(self.0, |packed, at| {
                    let (from, to) = Self::ends(packed, at);
                    // SAFETY: these are one run and its packed bytes; see the type.
                    unsafe { copy::<1>(from, to, len) };
                    packed.wrapping_add(len)
                });
            }
        }
    }
}

impl<const PACK: bool> Visitor for Copier<PACK> {
    #[inline(always)]
    fn run(&mut self, at: isize, len: usize) {
        self.any(std::iter::once(at), len);
    }

    /// The sizes of the common scalars get loops in which the length is a constant.
    #[inline(never)]
    fn runs(&mut self, places: impl ExactSizeIterator<Item = isize>, len: usize) {
        match len {
            4 => self.short::<4>(places, 4),
            8 => self.short::<8>(places, 8),
            16 => self.short::<16>(places, 16),
            _ => self.any(places, len),
        }
    }
}
