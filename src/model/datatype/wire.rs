//! A datatype's layout as bytes, for the target of a one-sided operation.
//!
//! The form is a sequence of signed LEB128 numbers: the predefined type (-1 if mixed), the lower bound, the extent,
//! the number of shapes, the shapes, and the root. A shape names only earlier shapes, so a shared one is sent once.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::layout::{Layout, Shape};
use super::outline::Outline;
use super::{Datatype, MAX_NESTING, Recipe};
use crate::error::Result;
use crate::model::Basic;

const REPEAT: isize = 0;
const SCATTER: isize = 1;
const LIST: isize = 2;

/// A struct or an indexed type adds a list to a layout's depth. Any other level at least doubles its size.
const MAX_DEPTH: usize = MAX_NESTING + 2 * usize::BITS as usize;

impl Datatype {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut body = Writer::default();
        body.define(&self.outline.layout);
        body.layout(&self.outline.layout);
        let mut head = Writer::default();
        head.numbers([self.uniform.map_or(-1, |basic| basic as isize), self.lb(), self.extent]);
        head.numbers([body.shapes.len() as isize]);
        [head.bytes, body.bytes].concat()
    }

    /// A committed type with the layout, bounds and [`Self::uniform`] of the one that gave `bytes`. The true bounds
    /// are worked out here, so they hold whatever the bytes say. A mixed type's signature becomes raw bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Arc<Self>> {
        let datatype = Reader { bytes, shapes: Vec::new() }.datatype();
        datatype.map(Arc::new).ok_or_else(|| error!(Type, "a peer sent a malformed datatype"))
    }
}

#[derive(Default)]
struct Writer {
    bytes: Vec<u8>,
    shapes: FxHashMap<*const Shape, isize>,
}

impl Writer {
    fn numbers<const N: usize>(&mut self, numbers: [isize; N]) {
        for number in numbers {
            leb128::write::signed(&mut self.bytes, number as i64).expect("a vector takes all");
        }
    }

    /// Writes a displacement, then a run's length or the complement of a shape's index.
    fn layout(&mut self, layout: &Layout) {
        let what = layout.shape.as_ref().map_or(layout.size as isize, |shape| !self.shapes[&Arc::as_ptr(shape)]);
        self.numbers([layout.at, what]);
    }

    /// Writes the shapes within `layout`, each once and after those that it is made of.
    fn define(&mut self, layout: &Layout) {
        let Some(root) = layout.shape.as_deref() else { return };
        let mut open = vec![(root, root.children().iter())];
        while let Some((shape, children)) = open.last_mut() {
            let is_new = |inner: &&Shape| !self.shapes.contains_key(&std::ptr::from_ref(*inner));
            match children.filter_map(|child| child.shape.as_deref()).find(is_new) {
                Some(inner) => open.push((inner, inner.children().iter())),
                None => {
                    self.shape(shape);
                    open.pop();
                }
            }
        }
    }

    fn shape(&mut self, shape: &Shape) {
        match shape {
            Shape::Repeat { count, stride, item } => {
                self.numbers([REPEAT, *count as isize, *stride]);
                self.layout(item);
            }
            Shape::Scatter { places, item } => {
                self.numbers([SCATTER, places.len() as isize]);
                self.layout(item);
                places.iter().for_each(|at| self.numbers([*at]));
            }
            Shape::List { parts, .. } => {
                self.numbers([LIST, parts.len() as isize]);
                parts.iter().for_each(|part| self.layout(part));
            }
        }
        self.shapes.insert(shape, self.shapes.len() as isize);
    }
}

struct Reader<'a> {
    bytes: &'a [u8],
    /// Each shape so far, with its depth.
    shapes: Vec<(Outline, usize)>,
}

impl Reader<'_> {
    fn number(&mut self) -> Option<isize> {
        leb128::read::signed(&mut self.bytes).ok().map(|number| number as isize)
    }

    fn count(&mut self) -> Option<usize> {
        self.number()?.try_into().ok()
    }

    /// The length of a list whose entries are still to be read, and so take a byte each at least.
    fn len(&mut self) -> Option<usize> {
        self.count().filter(|len| *len <= self.bytes.len())
    }

    /// Reads a layout, and raises `depth` above its depth.
    fn layout(&mut self, depth: &mut usize) -> Option<Outline> {
        let (at, what) = (self.number()?, self.number()?);
        let (outline, below) =
            if what < 0 { self.shapes.get(!what as usize)?.clone() } else { (Outline::run(what as usize), 0) };
        *depth = (below + 1).max(*depth);
        outline.shifted(at)
    }

    fn shape(&mut self, depth: &mut usize) -> Option<Outline> {
        match self.number()? {
            REPEAT => {
                let (count, stride) = (self.count()?, self.number()?);
                self.layout(depth)?.repeated(count, stride)
            }
            SCATTER => {
                let (len, item) = (self.len()?, self.layout(depth)?);
                Outline::joined((0..len).map(|_| item.clone().shifted(self.number()?)))
            }
            LIST => Outline::joined((0..self.len()?).map(|_| self.layout(depth))),
            _ => None,
        }
    }

    fn datatype(mut self) -> Option<Datatype> {
        let uniform = match self.number()? {
            -1 => None,
            number => Some(Basic::from_u8(number.try_into().ok()?)?),
        };
        let (lb, extent) = (self.number()?, self.number()?);
        for _ in 0..self.len()? {
            let mut depth = 0;
            let shape = self.shape(&mut depth).filter(|_| depth <= MAX_DEPTH)?;
            self.shapes.push((shape, depth));
        }
        let outline = self.layout(&mut 0)?.resized(lb, extent)?;
        let old = Datatype::basic(uniform.unwrap_or(Basic::Byte)).clone();
        let count = outline.layout.size.checked_div(old.size()).unwrap_or(0);
        if !self.bytes.is_empty() || count * old.size() != outline.layout.size {
            return None;
        }
        let mut datatype = Datatype::assemble(Recipe::Contiguous { count, old }, outline)?;
        datatype.commit();
        datatype.uniform = uniform;
        Some(datatype)
    }
}
