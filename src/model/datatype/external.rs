//! The standard's portable representation, `external32`: big-endian, with fixed sizes and IEEE reals.

use super::{Buffer, Datatype};
use crate::model::basic::{Basic, Category, Form, Scalar};
use crate::model::op::{Binary128, X87};
use crate::os::Region;

/// The native bytes converted at a time.
const BATCH: usize = 4096;

pub(super) fn size(basic: Basic) -> usize {
    match (basic, basic.form()) {
        (Basic::Long | Basic::UnsignedLong, _) => 4,
        (Basic::Wchar, _) => 2,
        (_, Form::Pair(value, index)) => size(value) + size(index),
        _ => basic.size(),
    }
}

impl Datatype {
    /// The bytes of one element in `external32`. It is never more than [`Self::size`].
    pub fn external_size(&self) -> usize {
        self.external_size
    }

    /// Converts the elements of this type in `from` into the start of `external`. Integers that are narrower there
    /// keep their low bytes. Panics if they do not fit.
    pub fn to_external(&self, from: &Buffer, external: Region) {
        self.batches(from.len(), external, |basic, offset, native, external| {
            from.pack(offset, Region::of(native));
            let (scalar, width) = numbers(basic);
            for (index, number) in native.chunks_exact_mut(scalar.size()).enumerate() {
                let mut bits = [0; 16];
                bits[..number.len()].copy_from_slice(number);
                let bits = match u128::from_le_bytes(bits) {
                    bits if scalar == Scalar::F80 => Binary128::from(X87(bits)).0,
                    bits => bits,
                };
                external.after(index * width).write(&bits.to_be_bytes()[16 - width..]);
            }
        });
    }

    /// Fills `into`, which holds elements of this type, from the start of `external`. Panics if that is too short.
    pub fn from_external(&self, external: Region, into: &Buffer) {
        self.batches(into.len(), external, |basic, offset, native, external| {
            let (scalar, width) = numbers(basic);
            for (index, number) in native.chunks_exact_mut(scalar.size()).enumerate() {
                let mut bytes = [0; 16];
                external.after(index * width).read(&mut bytes[..width]);
                let (high, unused) = (u128::from_be_bytes(bytes), 128 - 8 * width);
                let bits = match scalar {
                    _ if basic.category() == Category::Logical => u128::from(high != 0),
                    Scalar::F80 => X87::from(Binary128(high)).0,
                    Scalar::Signed(_) => (high as i128 >> unused) as u128,
                    _ => high >> unused,
                };
                number.copy_from_slice(&bits.to_le_bytes()[..number.len()]);
            }
            into.unpack(offset, Region::of(native));
        });
    }

    /// Splits `len` packed bytes into batches of one basic type. `convert` gets each one's type, its packed offset,
    /// room for its native bytes, and its external bytes.
    fn batches(&self, len: usize, mut external: Region, mut convert: impl FnMut(Basic, usize, &mut [u8], Region)) {
        let (mut room, mut offset) = ([0; BATCH], 0);
        self.basics(len.checked_div(self.size()).unwrap_or(0), &mut |basic, mut count| {
            while count > 0 {
                let batch = count.min(BATCH / basic.size());
                let (native, portable) = (batch * basic.size(), batch * size(basic));
                convert(basic, offset, &mut room[..native], external.part(0, portable));
                offset += native;
                external = external.after(portable);
                count -= batch;
            }
        });
    }

    /// Visits the signature of `count` elements as repeats of basic types, with pairs taken apart.
    fn basics(&self, count: usize, visit: &mut impl FnMut(Basic, usize)) {
        // Each mixed type that has been entered, its members that are left, and its elements after this one.
        let mut open = Vec::new();
        let mut next = Some((count, self));
        loop {
            match next.take() {
                None | Some((0, _)) => {}
                Some((count, datatype)) => match datatype.uniform {
                    Some(basic) => visit_uniform(basic, count * datatype.size(), visit),
                    None => open.push((datatype, datatype.members(), count - 1)),
                },
            }
            let Some((datatype, members, left)) = open.last_mut() else { return };
            next = members.next();
            if next.is_none() && *left > 0 {
                *members = datatype.members();
                *left -= 1;
            } else if next.is_none() {
                open.pop();
            }
        }
    }
}

/// Visits `len` packed bytes of one predefined type, with pairs taken apart.
fn visit_uniform(basic: Basic, len: usize, visit: &mut impl FnMut(Basic, usize)) {
    let count = len.checked_div(basic.size()).unwrap_or(0);
    match basic.form() {
        Form::Pair(value, index) => (0..count).flat_map(|_| [value, index]).for_each(|half| visit(half, 1)),
        _ => visit(basic, count),
    }
}

/// How the numbers of a basic type are stored here, and the bytes of each in `external32`.
fn numbers(basic: Basic) -> (Scalar, usize) {
    match basic.form() {
        Form::Single(scalar) => (scalar, size(basic)),
        Form::Complex(scalar) => (scalar, size(basic) / 2),
        Form::Marker | Form::Pair(..) => unreachable!("markers hold no data, and pairs are taken apart"),
    }
}
