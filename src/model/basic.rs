//! The predefined datatypes, and how the machine stores each.

use std::ffi::c_char;

use crate::handle::TypeHandle;

/// How one number is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    /// A two's complement integer of this many bytes.
    Signed(u8),
    Unsigned(u8),
    F16,
    Bfloat16,
    F32,
    F64,
    /// The x87's 80 bits, padded to 16 bytes.
    F80,
    F128,
}

impl Scalar {
    const CHAR: Self = if c_char::MIN == 0 { Self::Unsigned(1) } else { Self::Signed(1) };
    const LONG_DOUBLE: Self = if cfg!(target_arch = "x86_64") { Self::F80 } else { Self::F128 };

    pub const fn size(self) -> usize {
        match self {
            Self::Signed(bytes) | Self::Unsigned(bytes) => bytes as usize,
            Self::F16 | Self::Bfloat16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
            Self::F80 | Self::F128 => 16,
        }
    }
}

/// What a predefined datatype consists of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// `MPI_LB` and `MPI_UB`, which hold no data.
    Marker,
    Single(Scalar),
    Complex(Scalar),
    /// A value and an index, laid out as a C struct.
    Pair(Basic, Basic),
}

/// The standard's groups of types, which decide the operations that apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    /// C's integers, and `MPI_AINT`, `MPI_OFFSET` and `MPI_COUNT`.
    CInteger,
    FortranInteger,
    Floating,
    Logical,
    Complex,
    Byte,
    Pair,
    /// Text, packed data and markers.
    Other,
}

macro_rules! basics {
    ($($variant:ident $name:literal $category:ident $form:expr;)*) => {
        /// A predefined datatype.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Basic { $($variant),* }

        impl Basic {
            /// Every predefined datatype, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            const FACTS: &[(&str, Category, Form)] = {
                use {Form::*, Scalar::*};
                &[$(($name, Category::$category, $form)),*]
            };
        }
    };
}

basics! {
    Byte "MPI_BYTE" Byte Single(Unsigned(1));
    Packed "MPI_PACKED" Other Single(Unsigned(1));
    Char "MPI_CHAR" CInteger Single(Scalar::CHAR);
    SignedChar "MPI_SIGNED_CHAR" CInteger Single(Signed(1));
    UnsignedChar "MPI_UNSIGNED_CHAR" CInteger Single(Unsigned(1));
    Wchar "MPI_WCHAR" Other Single(Unsigned(4));
    Short "MPI_SHORT" CInteger Single(Signed(2));
    UnsignedShort "MPI_UNSIGNED_SHORT" CInteger Single(Unsigned(2));
    Int "MPI_INT" CInteger Single(Signed(4));
    Unsigned "MPI_UNSIGNED" CInteger Single(Unsigned(4));
    Long "MPI_LONG" CInteger Single(Signed(8));
    UnsignedLong "MPI_UNSIGNED_LONG" CInteger Single(Unsigned(8));
    LongLong "MPI_LONG_LONG_INT" CInteger Single(Signed(8));
    UnsignedLongLong "MPI_UNSIGNED_LONG_LONG" CInteger Single(Unsigned(8));
    Float "MPI_FLOAT" Floating Single(F32);
    Double "MPI_DOUBLE" Floating Single(F64);
    LongDouble "MPI_LONG_DOUBLE" Floating Single(Scalar::LONG_DOUBLE);
    Float16 "MPIX_C_FLOAT16" Floating Single(F16);
    Bfloat16 "MPIX_BFLOAT16" Floating Single(Bfloat16);
    Int8 "MPI_INT8_T" CInteger Single(Signed(1));
    Int16 "MPI_INT16_T" CInteger Single(Signed(2));
    Int32 "MPI_INT32_T" CInteger Single(Signed(4));
    Int64 "MPI_INT64_T" CInteger Single(Signed(8));
    Uint8 "MPI_UINT8_T" CInteger Single(Unsigned(1));
    Uint16 "MPI_UINT16_T" CInteger Single(Unsigned(2));
    Uint32 "MPI_UINT32_T" CInteger Single(Unsigned(4));
    Uint64 "MPI_UINT64_T" CInteger Single(Unsigned(8));
    Aint "MPI_AINT" CInteger Single(Signed(8));
    Offset "MPI_OFFSET" CInteger Single(Signed(8));
    Count "MPI_COUNT" CInteger Single(Signed(8));
    CBool "MPI_C_BOOL" Logical Single(Unsigned(1));
    CFloatComplex "MPI_C_COMPLEX" Complex Complex(F32);
    CDoubleComplex "MPI_C_DOUBLE_COMPLEX" Complex Complex(F64);
    CLongDoubleComplex "MPI_C_LONG_DOUBLE_COMPLEX" Complex Complex(Scalar::LONG_DOUBLE);
    CxxBool "MPI_CXX_BOOL" Logical Single(Unsigned(1));
    CxxFloatComplex "MPI_CXX_FLOAT_COMPLEX" Complex Complex(F32);
    CxxDoubleComplex "MPI_CXX_DOUBLE_COMPLEX" Complex Complex(F64);
    CxxLongDoubleComplex "MPI_CXX_LONG_DOUBLE_COMPLEX" Complex Complex(Scalar::LONG_DOUBLE);
    Character "MPI_CHARACTER" Other Single(Unsigned(1));
    Integer "MPI_INTEGER" FortranInteger Single(Signed(4));
    Integer1 "MPI_INTEGER1" FortranInteger Single(Signed(1));
    Integer2 "MPI_INTEGER2" FortranInteger Single(Signed(2));
    Integer4 "MPI_INTEGER4" FortranInteger Single(Signed(4));
    Integer8 "MPI_INTEGER8" FortranInteger Single(Signed(8));
    Integer16 "MPI_INTEGER16" FortranInteger Single(Signed(16));
    Real "MPI_REAL" Floating Single(F32);
    DoublePrecision "MPI_DOUBLE_PRECISION" Floating Single(F64);
    Real2 "MPI_REAL2" Floating Single(F16);
    Real4 "MPI_REAL4" Floating Single(F32);
    Real8 "MPI_REAL8" Floating Single(F64);
    Real16 "MPI_REAL16" Floating Single(F128);
    Complex "MPI_COMPLEX" Complex Complex(F32);
    DoubleComplex "MPI_DOUBLE_COMPLEX" Complex Complex(F64);
    Complex4 "MPI_COMPLEX4" Complex Complex(F16);
    Complex8 "MPI_COMPLEX8" Complex Complex(F32);
    Complex16 "MPI_COMPLEX16" Complex Complex(F64);
    Complex32 "MPI_COMPLEX32" Complex Complex(F128);
    Logical "MPI_LOGICAL" Logical Single(Signed(4));
    Logical1 "MPI_LOGICAL1" Logical Single(Signed(1));
    Logical2 "MPI_LOGICAL2" Logical Single(Signed(2));
    Logical4 "MPI_LOGICAL4" Logical Single(Signed(4));
    Logical8 "MPI_LOGICAL8" Logical Single(Signed(8));
    Logical16 "MPI_LOGICAL16" Logical Single(Signed(16));
    FloatInt "MPI_FLOAT_INT" Pair Pair(Self::Float, Self::Int);
    DoubleInt "MPI_DOUBLE_INT" Pair Pair(Self::Double, Self::Int);
    LongInt "MPI_LONG_INT" Pair Pair(Self::Long, Self::Int);
    ShortInt "MPI_SHORT_INT" Pair Pair(Self::Short, Self::Int);
    LongDoubleInt "MPI_LONG_DOUBLE_INT" Pair Pair(Self::LongDouble, Self::Int);
    TwoInt "MPI_2INT" Pair Pair(Self::Int, Self::Int);
    TwoInteger "MPI_2INTEGER" Pair Pair(Self::Integer, Self::Integer);
    TwoReal "MPI_2REAL" Pair Pair(Self::Real, Self::Real);
    TwoDoublePrecision "MPI_2DOUBLE_PRECISION" Pair Pair(Self::DoublePrecision, Self::DoublePrecision);
    TwoComplex "MPI_2COMPLEX" Other Pair(Self::Complex, Self::Complex);
    TwoDoubleComplex "MPI_2DOUBLE_COMPLEX" Other Pair(Self::DoubleComplex, Self::DoubleComplex);
    Lb "MPI_LB" Other Marker;
    Ub "MPI_UB" Other Marker;
}

impl Basic {
    pub fn from_u8(number: u8) -> Option<Self> {
        Self::ALL.get(usize::from(number)).copied()
    }

    pub const fn name(self) -> &'static str {
        Self::FACTS[self as usize].0
    }

    pub const fn category(self) -> Category {
        Self::FACTS[self as usize].1
    }

    pub const fn form(self) -> Form {
        Self::FACTS[self as usize].2
    }

    /// The bytes of one packed element. A pair's padding does not count.
    pub const fn size(self) -> usize {
        match self.form() {
            Form::Marker => 0,
            Form::Single(scalar) => scalar.size(),
            Form::Complex(scalar) => 2 * scalar.size(),
            Form::Pair(value, index) => value.size() + index.size(),
        }
    }

    pub fn alignment(self) -> usize {
        match self.form() {
            Form::Marker => 1,
            Form::Single(scalar) | Form::Complex(scalar) => scalar.size(),
            Form::Pair(value, index) => value.alignment().max(index.alignment()),
        }
    }
}

impl From<Basic> for TypeHandle {
    #[inline(always)]
    fn from(basic: Basic) -> Self {
        Self::new(basic as usize + 1, 0)
    }
}

impl TypeHandle {
    /// The predefined datatype that it names.
    #[inline(always)]
    pub fn basic(self) -> Option<Basic> {
        Basic::ALL.get((self.bits() as usize).wrapping_sub(1)).copied()
    }
}
