//! Packets, and the typed views of their headers.

use crate::bootstrap::Rank;
use crate::error::Result;
use crate::model::Buffer;
use crate::os::Region;

/// A payload that every transport takes in one packet.
pub const MIN_PAYLOAD: usize = 16 << 10;
/// A header's flag: the packet may be held back for a moment, to travel with those that follow.
pub const MAY_COALESCE: u8 = 0x40;

/// Three words: a byte for the kind, a byte of flags, and the fields that `packets!` declares for that kind.
///
/// The flag 0x20 belongs to the transports. The five flags below that hold a kind's `bool` fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header([u64; 3]);

impl Header {
    #[inline(always)]
    pub fn kind(self) -> u8 {
        self.0[0] as u8
    }

    #[inline(always)]
    pub fn flags(self) -> u8 {
        (self.0[0] >> 8) as u8
    }

    #[inline(always)]
    pub fn with_flags(self, flags: u8) -> Self {
        Self([self.0[0] | u64::from(flags) << 8, self.0[1], self.0[2]])
    }

    #[inline(always)]
    pub fn without_flags(self, flags: u8) -> Self {
        Self([self.0[0] & !(u64::from(flags) << 8), self.0[1], self.0[2]])
    }

    /// The header as it is stored in a ring or sent over a network.
    #[inline(always)]
    pub fn to_words(self) -> [u64; 3] {
        self.0
    }

    #[inline(always)]
    pub fn from_words(words: [u64; 3]) -> Self {
        Self(words)
    }
}

/// A type that a header can hold.
pub trait Field: Copy {
    const BITS: u32;

    fn to_bits(self) -> u64;

    /// Ignores the bits beyond its own.
    fn from_bits(bits: u64) -> Self;
}

macro_rules! integer_fields {
    ($($integer:ty),*) => {$(
        impl Field for $integer {
            const BITS: u32 = <$integer>::BITS;

            #[inline(always)]
            fn to_bits(self) -> u64 {
                self as u64 & u64::MAX >> (64 - Self::BITS)
            }

            #[inline(always)]
            fn from_bits(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}

integer_fields!(u8, u32, i32, u64, usize);

impl Field for bool {
    const BITS: u32 = 1;

    #[inline(always)]
    fn to_bits(self) -> u64 {
        self.into()
    }

    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        bits & 1 == 1
    }
}

/// Gives each of a header's fields the next free bits that lie within one word. It folds to constant shifts.
pub struct Layout {
    flag: u32,
    field: u32,
}

impl Layout {
    pub const START: Self = Self { flag: 8, field: 16 };

    /// The first bit of the next field.
    #[inline(always)]
    pub const fn place(&mut self, bits: u32) -> u32 {
        let next = if bits == 1 { &mut self.flag } else { &mut self.field };
        let first = if *next % 64 + bits > 64 { next.next_multiple_of(64) } else { *next };
        *next = first + bits;
        assert!(self.flag <= 13 && self.field <= 192, "the fields do not fit in a header");
        first
    }

    #[inline(always)]
    pub fn put<T: Field>(&mut self, words: &mut [u64; 3], value: T) {
        let first = self.place(T::BITS);
        words[first as usize / 64] |= value.to_bits() << (first % 64);
    }

    #[inline(always)]
    pub fn get<T: Field>(&mut self, header: Header) -> T {
        let first = self.place(T::BITS);
        T::from_bits(header.0[first as usize / 64] >> (first % 64))
    }
}

/// Declares structs that convert to and from a [`Header`]. `struct Name = KIND { .. }` has that one of `kind`.
/// One without a kind serves several, through `header`. Structs that begin with the same fields hold them in the same bits.
macro_rules! packets {
    ($(
        $(#[$doc:meta])* $vis:vis struct $name:ident $(= $kind:ident)? {
            $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)?
        }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        $vis struct $name {
            $($(#[$field_doc])* pub $field: $type),*
        }

        const _: () = {
            use $crate::transport::{Field, Header, Layout};

            let mut layout = Layout::START;
            $(layout.place(<$type as Field>::BITS);)*

            impl $name {
                #[inline(always)]
                #[allow(dead_code, reason = "some views are only read")]
                pub fn header(self, kind: u8) -> Header {
                    let (mut layout, mut words) = (Layout::START, [kind.into(), 0, 0]);
                    $(layout.put(&mut words, self.$field);)*
                    Header::from_words(words)
                }
            }

            impl From<Header> for $name {
                #[inline(always)]
                fn from(header: Header) -> Self {
                    let mut layout = Layout::START;
                    Self { $($field: layout.get(header)),* }
                }
            }

            $(
                impl $name {
                    pub const KIND: u8 = $crate::transport::kind::$kind;
                }

                impl From<$name> for Header {
                    #[inline(always)]
                    fn from(fields: $name) -> Self {
                        fields.header($name::KIND)
                    }
                }
            )?
        };
    )*};
}

/// Some packed bytes of a buffer, on their way out.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    pub buffer: &'a Buffer<'a>,
    pub offset: usize,
    pub len: usize,
}

impl<'a> Payload<'a> {
    #[inline(always)]
    pub fn whole(buffer: &'a Buffer) -> Self {
        Self { buffer, offset: 0, len: buffer.len() }
    }

    #[inline(always)]
    pub fn write(self, into: Region) {
        self.buffer.pack(self.offset, into);
    }
}

/// A packet that has arrived.
#[derive(Clone, Copy)]
pub struct Packet<'a> {
    pub from: Rank,
    pub header: Header,
    pub payload: Region<'a>,
}

packets! {
    /// From the own transport: a payload of `len` bytes is in the sink with this number.
    pub struct Placed = PLACED { sink: u32, len: usize }

    /// From one transport to another. The layers above never see it.
    pub(super) struct Notice = NOTICE { notices: u8 }
}

impl Packet<'_> {
    pub(super) fn placed(from: Rank, sink: u32, len: usize) -> Self {
        Self { from, header: Placed { sink, len }.into(), payload: Region::EMPTY }
    }

    /// A copy to pass to a call that is not inlined. The original can then stay in registers.
    #[inline(always)]
    pub fn spilled(&self) -> Self {
        let [first, second, third] = self.header.0;
        Self { from: self.from, header: Header([first, second, third]), payload: self.payload }
    }

    /// The payload, which must be `N` words.
    pub fn words<const N: usize>(&self) -> Result<[u64; N]> {
        ensure!(self.payload.len() == 8 * N, Intern, "a payload of {} bytes for {N} words", self.payload.len());
        let mut bytes = [[0; 8]; N];
        self.payload.read(bytes.as_flattened_mut());
        Ok(bytes.map(u64::from_ne_bytes))
    }
}

#[cfg(test)]
packets! {
    /// For tests that tell packets apart.
    pub struct Numbered = DATA { number: u64 }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use proptest::prelude::*;

    use super::*;

    packets! {
        struct Full = FENCE { first: bool, tag: i32, small: u8, last: bool, wide: u64, low: i32, high: u32 }
        struct Start { first: bool, tag: i32 }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]
        #[test]
        fn fields_disturb_neither_each_other_nor_the_flags(fields: (bool, i32, u8, bool, u64, i32, u32)) {
            let (first, tag, small, last, wide, low, high) = fields;
            let full = Full { first, tag, small, last, wide, low, high };
            let (bare, flagged) = (Header::from(full), Header::from(full).with_flags(0xe0));
            prop_assert_eq!((bare.kind(), bare.flags() & 0xe0, flagged.flags() & 0xe0), (Full::KIND, 0, 0xe0));
            prop_assert_eq!((Full::from(flagged), Start::from(flagged)), (full, Start { first, tag }));
            prop_assert_eq!(flagged.without_flags(0xe0), bare);
        }
    }
}
