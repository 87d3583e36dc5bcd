//! The loops of the predefined operations, each compiled for the baseline CPU and for wider vectors.

use std::ops::{Add, Mul, Sub};

use super::Builtin;
use super::soft::{Bfloat16, Binary16, Binary128, X87};
use crate::model::basic::{Basic, Form, Scalar};
use crate::os::{Region, copy};

/// Sets `out = a op b` over `len` bytes. `out` is `a`, or `b`, or apart from both.
type Loop = unsafe fn(a: *const u8, b: *const u8, out: *mut u8, len: usize);

/// One operation on one predefined type. It works on *packed* elements at any alignment: an `MPI_DOUBLE_INT` takes
/// 12 bytes here, not 16.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    run: Loop,
    element_size: u32,
    pub op: Builtin,
}

impl Kernel {
    /// `op` fits `basic`. `wide` allows the CPU's widest vectors.
    pub(super) fn new(op: Builtin, basic: Basic, wide: bool) -> Self {
        Self { run: select(op, basic, wide), element_size: basic.size().max(1) as u32, op }
    }

    #[inline(always)]
    pub fn element_size(self) -> usize {
        self.element_size as usize
    }

    /// `inout = input op inout`, over the whole elements of `input`. Panics if `inout` is shorter.
    #[inline(always)]
    pub fn apply(self, input: Region, inout: Region) {
        self.combine(input, inout, inout);
    }

    /// `out = a op b`, over the whole elements of `a`. `out` may be `a` or `b`. Panics if another is shorter than `a`.
    #[inline(always)]
    pub fn combine(self, a: Region, b: Region, out: Region) {
        let len = a.len();
        // SAFETY: all three regions hold `len` bytes, and `vector` chose a loop that this CPU can run.
        unsafe { (self.run)(a.start(), b.part(0, len).start(), out.part(0, len).start(), len) }
    }
}

/// An operation on two `T`.
trait Rule<T> {
    fn apply(a: T, b: T) -> T;
}

/// # Safety
/// As for a [`Loop`].
#[inline(always)]
unsafe fn each<T, R: Rule<T>>(a: *const u8, b: *const u8, out: *mut u8, len: usize) {
    let (a, b, out) = (a.cast::<T>(), b.cast::<T>(), out.cast::<T>());
    for i in 0..len / size_of::<T>() {
        // SAFETY: each of the three holds this element.
        unsafe { out.add(i).write_unaligned(R::apply(a.add(i).read_unaligned(), b.add(i).read_unaligned())) }
    }
}

/// Spells out which operand is the result: the compiler vectorises only where pointers are one or far apart.
///
/// # Safety
/// As for a [`Loop`].
#[inline(always)]
unsafe fn aliased<T, R: Rule<T>>(a: *const u8, b: *const u8, out: *mut u8, len: usize) {
    // SAFETY: the caller's promise, with equal pointers exchanged.
    unsafe {
        if len == size_of::<T>() {
            each::<T, R>(a, b, out, size_of::<T>());
        } else if b == out {
            each::<T, R>(a, out, out, len);
        } else if a == out {
            each::<T, R>(out, b, out, len);
        } else {
            each::<T, R>(a, b, out, len);
        }
    }
}

/// The loop for a type that vector instructions handle. No variant fuses or reorders, so all give the same bits.
fn vector<T, R: Rule<T>>(wide: bool) -> Loop {
    #[cfg(target_arch = "x86_64")]
    if wide && is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        unsafe fn avx2<T, R: Rule<T>>(a: *const u8, b: *const u8, out: *mut u8, len: usize) {
            // SAFETY: the caller's promise.
            unsafe { aliased::<T, R>(a, b, out, len) }
        }
        return avx2::<T, R>;
    }
    let _ = wide;
    aliased::<T, R>
}

fn scalar<T, R: Rule<T>>(_wide: bool) -> Loop {
    each::<T, R>
}

macro_rules! rule {
    ($rule:ident $([$($generics:tt)*])? for $t:ty, |$a:ident, $b:ident| $result:expr) => {
        impl<$($($generics)*)?> Rule<$t> for $rule {
            #[inline(always)]
            fn apply($a: $t, $b: $t) -> $t {
                $result
            }
        }
    };
}

struct Max;
struct Min;
struct Sum;
struct Prod;
struct And;
struct Or;
struct Xor;
struct BitAnd;
struct BitOr;
struct BitXor;
struct MaxLoc;
struct MinLoc;

rule!(Max[T: PartialOrd] for T, |a, b| if b > a { b } else { a });
rule!(Min[T: PartialOrd] for T, |a, b| if b < a { b } else { a });
rule!(BitAnd for u8, |a, b| a & b);
rule!(BitOr for u8, |a, b| a | b);
rule!(BitXor for u8, |a, b| a ^ b);

macro_rules! integer_rules {
    ($($t:ty),*) => {$(
        rule!(Sum for $t, |a, b| a.wrapping_add(b));
        rule!(Prod for $t, |a, b| a.wrapping_mul(b));
        rule!(And for $t, |a, b| <$t>::from((a != 0) & (b != 0)));
        rule!(Or for $t, |a, b| <$t>::from((a != 0) | (b != 0)));
        rule!(Xor for $t, |a, b| <$t>::from((a != 0) ^ (b != 0)));
    )*};
}
integer_rules!(u8, u16, u32, u64, u128);

trait Real: Copy + PartialOrd + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    /// `result`, unless this first operand is a NaN. Of two NaNs the CPU keeps the one that comes first in the
    /// instruction, and the compiler orders them differently from loop to loop.
    #[inline(always)]
    fn unless_nan(self, result: Self) -> Self {
        if self.partial_cmp(&self).is_none() { self } else { result }
    }
}

macro_rules! real_rules {
    ($($t:ty),*) => {$(
        impl Real for $t {}
        rule!(Sum for $t, |a, b| a.unless_nan(a + b));
        rule!(Prod for $t, |a, b| a.unless_nan(a * b));
    )*};
}
real_rules!(Binary16, Bfloat16, f32, f64, X87, Binary128);

rule!(Prod[T: Real] for [T; 2], |a, b| {
    let [rr, ii, ri, ir] = [(0, 0), (1, 1), (0, 1), (1, 0)].map(|(i, j)| a[i].unless_nan(a[i] * b[j]));
    [rr.unless_nan(rr - ii), ri.unless_nan(ri + ir)]
});

/// A real number of `N` bytes as a truth value, given the place of its sign and the bits of 1.
struct Truth<const N: usize, const SIGN: u32, const ONE: u128>([u8; N]);

impl<const N: usize, const SIGN: u32, const ONE: u128> Truth<N, SIGN, ONE> {
    fn new(holds: bool) -> Self {
        Self(*(u128::from(holds) * ONE).to_le_bytes().first_chunk().expect("at most 16 bytes"))
    }

    fn holds(&self) -> bool {
        self.0.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)) & ((1 << SIGN) - 1) != 0
    }
}

rule!(And[const N: usize, const S: u32, const O: u128] for Truth<N, S, O>, |a, b| Truth::new(a.holds() & b.holds()));
rule!(Or[const N: usize, const S: u32, const O: u128] for Truth<N, S, O>, |a, b| Truth::new(a.holds() | b.holds()));
rule!(Xor[const N: usize, const S: u32, const O: u128] for Truth<N, S, O>, |a, b| Truth::new(a.holds() ^ b.holds()));

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Located<V, I>(V, I);

impl<V: Copy + PartialOrd, I: Copy + PartialOrd> Located<V, I> {
    /// `self` if its value is better, or equal with a lower index.
    #[inline(always)]
    fn or(self, other: Self, better: impl Fn(&V, &V) -> bool) -> Self {
        let (Self(value, index), Self(rival, rival_index)) = (self, other);
        if better(&value, &rival) || value == rival && index < rival_index { self } else { other }
    }
}

rule!(MaxLoc[V: Copy + PartialOrd, I: Copy + PartialOrd] for Located<V, I>, |a, b| a.or(b, V::gt));
rule!(MinLoc[V: Copy + PartialOrd, I: Copy + PartialOrd] for Located<V, I>, |a, b| a.or(b, V::lt));

fn select(op: Builtin, basic: Basic, wide: bool) -> Loop {
    macro_rules! integer {
        ($rule:ty, $bytes:expr, $t1:ty, $t2:ty, $t4:ty, $t8:ty, $t16:ty) => {
            match $bytes {
                1 => vector::<$t1, $rule>(wide),
                2 => vector::<$t2, $rule>(wide),
                4 => vector::<$t4, $rule>(wide),
                8 => vector::<$t8, $rule>(wide),
                _ => scalar::<$t16, $rule>(wide),
            }
        };
        ($rule:ty, $bytes:expr) => {
            integer!($rule, $bytes, u8, u16, u32, u64, u128)
        };
    }
    // `$t` names the real type within `$element`.
    macro_rules! real {
        ($rule:ty, $scalar:expr, |$t:ident| $element:ty) => {{
            type Element<$t> = $element;
            match $scalar {
                Scalar::F32 => vector::<Element<f32>, $rule>(wide),
                Scalar::F64 => vector::<Element<f64>, $rule>(wide),
                Scalar::F16 => scalar::<Element<Binary16>, $rule>(wide),
                Scalar::Bfloat16 => scalar::<Element<Bfloat16>, $rule>(wide),
                Scalar::F80 => scalar::<Element<X87>, $rule>(wide),
                _ => scalar::<Element<Binary128>, $rule>(wide),
            }
        }};
    }
    macro_rules! number {
        ($rule:ty, $scalar:expr, $($signed:ty),*) => {
            match $scalar {
                Scalar::Signed(bytes) => integer!($rule, bytes $(, $signed)*),
                Scalar::Unsigned(bytes) => integer!($rule, bytes),
                scalar => real!($rule, scalar, |T| T),
            }
        };
    }
    macro_rules! logical {
        ($rule:ty, $form:expr) => {
            match $form {
                Form::Single(Scalar::Signed(bytes) | Scalar::Unsigned(bytes)) => integer!($rule, bytes),
                Form::Single(Scalar::F16) => each::<Truth<2, 15, 0x3c00>, $rule>,
                Form::Single(Scalar::Bfloat16) => each::<Truth<2, 15, 0x3f80>, $rule>,
                Form::Single(Scalar::F32) => each::<Truth<4, 31, { 0x7f << 23 }>, $rule>,
                Form::Single(Scalar::F64) => each::<Truth<8, 63, { 0x3ff << 52 }>, $rule>,
                Form::Single(Scalar::F80) => each::<Truth<16, 79, { 0x7fff << 63 }>, $rule>,
                _ => each::<Truth<16, 127, { 0x3fff << 112 }>, $rule>,
            }
        };
    }
    macro_rules! located {
        ($rule:ty, $value:expr, $index:expr) => {
            match ($value, $index) {
                (Scalar::F32, Scalar::F32) => each::<Located<f32, f32>, $rule>,
                (Scalar::F64, Scalar::F64) => each::<Located<f64, f64>, $rule>,
                (Scalar::Signed(2), _) => each::<Located<i16, i32>, $rule>,
                (Scalar::Signed(4), _) => each::<Located<i32, i32>, $rule>,
                (Scalar::Signed(8), _) => each::<Located<i64, i32>, $rule>,
                (Scalar::F32, _) => each::<Located<f32, i32>, $rule>,
                (Scalar::F64, _) => each::<Located<f64, i32>, $rule>,
                (Scalar::F80, _) => each::<Located<X87, i32>, $rule>,
                _ => each::<Located<Binary128, i32>, $rule>,
            }
        };
    }
    let halves = match basic.form() {
        Form::Pair(value, index) => (value.form(), index.form()),
        form => (form, Form::Marker),
    };
    match (op, halves) {
        // SAFETY: a loop's operands hold `len` bytes.
        (Builtin::Replace, _) => |a, _, out, len| unsafe { copy::<1>(a, out, len) },
        // SAFETY: as above.
        (Builtin::NoOp, _) => |_, b, out, len| unsafe { copy::<1>(b, out, if b == out { 0 } else { len }) },
        (Builtin::Band, _) => vector::<u8, BitAnd>(wide),
        (Builtin::Bor, _) => vector::<u8, BitOr>(wide),
        (Builtin::Bxor, _) => vector::<u8, BitXor>(wide),
        (Builtin::Land, (form, _)) => logical!(And, form),
        (Builtin::Lor, (form, _)) => logical!(Or, form),
        (Builtin::Lxor, (form, _)) => logical!(Xor, form),
        (Builtin::Max, (Form::Single(kind), _)) => number!(Max, kind, i8, i16, i32, i64, i128),
        (Builtin::Min, (Form::Single(kind), _)) => number!(Min, kind, i8, i16, i32, i64, i128),
        (Builtin::Sum, (Form::Single(kind) | Form::Complex(kind), _)) => number!(Sum, kind,),
        (Builtin::Prod, (Form::Single(kind), _)) => number!(Prod, kind,),
        (Builtin::Prod, (Form::Complex(kind), _)) => real!(Prod, kind, |T| [T; 2]),
        (Builtin::Maxloc, (Form::Single(value), Form::Single(index))) => located!(MaxLoc, value, index),
        (Builtin::Minloc, (Form::Single(value), Form::Single(index))) => located!(MinLoc, value, index),
        _ => unreachable!("`Builtin::kernel` checks that the operation fits the type"),
    }
}
