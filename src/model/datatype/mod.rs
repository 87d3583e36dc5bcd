//! Datatypes. A constructor compiles its layout at once from those of its parts, so a commit only sets a flag.

mod buffer;
mod definition;
mod external;
mod layout;
mod outline;
mod recipe;
mod reducing;
mod section;
#[cfg(test)]
mod tests;
mod wire;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub use buffer::Buffer;
use definition::MAX_NESTING;
pub use definition::{Datatype, DistributedAxis, Distribution, Order, Recipe, Slice, Unit};
use layout::Visitor;
use once_cell::sync::OnceCell;
use outline::Outline;
pub use reducing::Reducing;
use rustc_hash::FxHashMap;
pub use section::Section;

use super::basic::{Basic, Form};
use crate::error::Result;

/// Types that are nested no deeper than this are dropped by recursion.
const SHALLOW: usize = 16;

impl Drop for Datatype {
    fn drop(&mut self) {
        if self.nesting <= SHALLOW {
            return;
        }
        let give_up_parts =
            |it: &mut Self| std::mem::replace(&mut it.recipe, Recipe::Basic(Basic::Byte)).types().to_vec();
        let mut pending = give_up_parts(self);
        while let Some(part) = pending.pop() {
            if let Some(mut last) = Arc::into_inner(part) {
                pending.extend(give_up_parts(&mut last));
            }
        }
    }
}

impl Datatype {
    /// A predefined type.
    #[inline]
    pub fn basic(basic: Basic) -> &'static Arc<Self> {
        static MADE: [OnceCell<Arc<Datatype>>; Basic::ALL.len()] = [const { OnceCell::new() }; _];
        MADE[basic as usize].get_or_init(|| Self::new(Recipe::Basic(basic)).expect("a predefined type is valid"))
    }

    pub fn new(recipe: Recipe) -> Result<Arc<Self>> {
        Self::with_counts(recipe, false)
    }

    /// As [`Self::new`], noting whether a large-count constructor was called.
    pub fn with_counts(recipe: Recipe, large_counts: bool) -> Result<Arc<Self>> {
        recipe.check()?;
        ensure!(recipe.nesting() <= MAX_NESTING, Type, "datatypes can be nested at most {MAX_NESTING} levels deep");
        Self::compile(recipe, large_counts)
    }

    /// Makes a type from a valid recipe. The library's own types may add levels to the deepest of the program's.
    fn compile(recipe: Recipe, large_counts: bool) -> Result<Arc<Self>> {
        let datatype = recipe.outline().and_then(|outline| Self::assemble(recipe, outline));
        let mut datatype = datatype.ok_or_else(|| error!(Count, "the datatype's size or bounds overflow 63 bits"))?;
        datatype.large_counts = large_counts;
        Ok(Arc::new(datatype))
    }

    fn assemble(recipe: Recipe, outline: Outline) -> Option<Self> {
        let (extent, size) = (outline.extent()?, outline.layout.size);
        outline.data.map_or(Some(0), |(lower, upper)| upper.checked_sub(lower))?;
        let contiguous_up_to = match outline.layout.shape {
            Some(_) => 0,
            None if size == 0 || extent == size as isize => usize::MAX,
            None => 1,
        };
        let mut datatype = Self {
            outline,
            extent,
            contiguous_up_to,
            committed: AtomicBool::new(matches!(&recipe, Recipe::Dup(old) if old.is_committed())),
            uniform: None,
            alignment: recipe.alignment(),
            nesting: recipe.nesting(),
            has_byte_displacements: recipe.has_byte_displacements(),
            elements: 0,
            external_size: 0,
            recipe,
            large_counts: false,
        };
        (datatype.uniform, datatype.elements, datatype.external_size) = datatype.signature();
        if datatype.predefined().is_some() {
            datatype.commit();
        }
        Some(datatype)
    }

    /// The one predefined type within, the number of basic elements, and their size in `external32`.
    fn signature(&self) -> (Option<Basic>, usize, usize) {
        if let Some(basic) = self.predefined() {
            let elements = match basic.form() {
                Form::Marker => 0,
                Form::Pair(..) => 2,
                _ => 1,
            };
            return (Some(basic), elements, external::size(basic));
        }
        // An empty type counts as made of its first part, so that an operation on it can still be checked.
        let first = self.members().map(|(_, old)| old).next().or(self.recipe.types().first().map(Arc::as_ref));
        let uniform = first.and_then(Self::uniform);
        self.members().fold((uniform, 0, 0), |(uniform, elements, external), (count, old)| {
            let uniform = uniform.filter(|_| uniform == old.uniform);
            (uniform, elements + count * old.elements, external + count * old.external_size)
        })
    }

    /// The signature of a derived type: each part that holds data, with its count, in order.
    pub fn members(&self) -> impl Iterator<Item = (usize, &Self)> {
        let filled = self.recipe.types().iter().enumerate().filter(|(_, old)| old.size() > 0);
        let counted = filled.map(|(index, old)| match &self.recipe {
            Recipe::Struct { blocks, .. } => (blocks[index], &**old),
            _ => (self.size() / old.size(), &**old),
        });
        counted.filter(|(count, _)| *count > 0)
    }

    /// The type that the same constructors make if each predefined type is replaced by `size_of` raw bytes, as in a
    /// file.
    pub fn with_sizes(self: &Arc<Self>, size_of: &mut dyn FnMut(Basic) -> Result<usize>) -> Result<Arc<Self>> {
        // A type that many others share is converted once.
        let mut converted = FxHashMap::<*const Self, Arc<Self>>::default();
        let mut open = vec![(self, self.recipe.types().iter())];
        loop {
            let (datatype, parts) = open.last_mut().expect("the root returns");
            if let Some(part) = parts.find(|part| !converted.contains_key(&Arc::as_ptr(part))) {
                open.push((part, part.recipe.types().iter()));
                continue;
            }
            let (datatype, byte) = (*datatype, Self::basic(Basic::Byte));
            let new = match datatype.predefined() {
                Some(basic) if basic.form() == Form::Marker => datatype.clone(),
                Some(basic) => Self::compile(Recipe::Contiguous { count: size_of(basic)?, old: byte.clone() }, false)?,
                None => {
                    let parts = datatype.recipe.types().iter().map(|part| converted[&Arc::as_ptr(part)].clone());
                    Self::compile(datatype.recipe.with_types(parts.collect()), false)?
                }
            };
            open.pop();
            if open.is_empty() {
                return Ok(new);
            }
            converted.insert(Arc::as_ptr(datatype), new);
        }
    }

    pub fn commit(&self) {
        self.committed.store(true, Relaxed);
    }

    #[inline(always)]
    pub fn is_committed(&self) -> bool {
        self.committed.load(Relaxed)
    }

    /// The packed bytes of one element.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.outline.layout.size
    }

    #[inline(always)]
    pub fn extent(&self) -> isize {
        self.extent
    }

    pub fn lb(&self) -> isize {
        self.outline.bounds.map_or(0, |(lower, _)| lower.at)
    }

    pub fn ub(&self) -> isize {
        self.lb() + self.extent
    }

    #[inline(always)]
    pub fn true_lb(&self) -> isize {
        self.outline.data.map_or(0, |(lower, _)| lower)
    }

    #[inline(always)]
    pub fn true_ub(&self) -> isize {
        self.outline.data.map_or(0, |(_, upper)| upper)
    }

    pub fn true_extent(&self) -> isize {
        self.true_ub() - self.true_lb()
    }

    /// The displacements from the lowest byte of `count` elements to past the highest; `None` if they overflow.
    #[inline]
    pub fn span(&self, count: usize) -> Option<std::ops::Range<isize>> {
        let (Some((lower, upper)), 1..) = (self.outline.data, count) else { return Some(0..0) };
        let last = self.extent.checked_mul(isize::try_from(count - 1).ok()?)?;
        Some(lower.checked_add(last.min(0))?..upper.checked_add(last.max(0))?)
    }

    /// Whether `count` elements lie in one run, which then starts at the true lower bound.
    #[inline(always)]
    pub fn is_contiguous(&self, count: usize) -> bool {
        count <= self.contiguous_up_to
    }

    /// The one predefined type that all the data has, if there is one.
    #[inline(always)]
    pub fn uniform(&self) -> Option<Basic> {
        self.uniform
    }

    /// The predefined type that this one is, if it is not derived.
    #[inline]
    pub fn predefined(&self) -> Option<Basic> {
        match self.recipe {
            Recipe::Basic(basic) | Recipe::Kind { basic, .. } => Some(basic),
            _ => None,
        }
    }

    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    pub fn has_large_counts(&self) -> bool {
        self.large_counts
    }

    /// The packed bytes of the first `elements` basic elements; `None` if that overflows.
    pub fn bytes_of(&self, mut elements: usize) -> Option<usize> {
        if self.elements == 0 {
            return Some(0);
        }
        let (mut datatype, mut bytes) = (self, 0usize);
        loop {
            bytes = bytes.checked_add((elements / datatype.elements).checked_mul(datatype.size())?)?;
            elements %= datatype.elements;
            if elements == 0 {
                return Some(bytes);
            }
            if let Some(Form::Pair(value, _)) = datatype.predefined().map(Basic::form) {
                return bytes.checked_add(value.size());
            }
            let mut members = datatype.members();
            datatype = loop {
                let (count, member) = members.next()?;
                if elements < count * member.elements {
                    break member;
                }
                elements -= count * member.elements;
                bytes = bytes.checked_add(count * member.size())?;
            };
        }
    }

    /// The basic elements in the first `bytes` packed bytes; `None` if those end within one.
    pub fn elements_in(&self, mut bytes: usize) -> Option<usize> {
        if self.size() == 0 {
            return (bytes == 0).then_some(0);
        }
        let (mut datatype, mut total) = (self, 0);
        loop {
            total += bytes / datatype.size() * datatype.elements;
            bytes %= datatype.size();
            match datatype.predefined().map(Basic::form) {
                _ if bytes == 0 => return Some(total),
                Some(Form::Pair(value, _)) if value.size() == bytes => return Some(total + 1),
                Some(_) => return None,
                None => {}
            }
            let mut members = datatype.members();
            datatype = loop {
                let (count, member) = members.next()?;
                if bytes < count * member.size() {
                    break member;
                }
                bytes -= count * member.size();
                total += count * member.elements;
            };
        }
    }

    /// Visits the displacement and length of each run among packed bytes `offset..offset + len` of elements laid
    /// one extent apart, in order. Runs that touch come as one. A type of size 0 has none.
    pub fn runs(&self, offset: usize, len: usize, visit: impl FnMut(isize, usize)) {
        struct Merger<F> {
            at: isize,
            len: usize,
            visit: F,
        }
        impl<F: FnMut(isize, usize)> Merger<F> {
            fn flush(&mut self) {
                if self.len > 0 {
                    (self.visit)(self.at, self.len);
                }
            }
        }
        impl<F: FnMut(isize, usize)> Visitor for Merger<F> {
            #[inline]
            fn run(&mut self, at: isize, len: usize) {
                if at != self.at.wrapping_add_unsigned(self.len) {
                    self.flush();
                    self.at = at;
                    self.len = 0;
                }
                self.len += len;
            }
        }

        let mut merger = Merger { at: 0, len: 0, visit };
        match self.size() {
            0 => {}
            _ if self.is_contiguous(usize::MAX) => merger.run(self.true_lb().wrapping_add_unsigned(offset), len),
            _ => self.outline.layout.visit_copies(0, self.extent, offset, len, &mut merger),
        }
        merger.flush();
    }
}
