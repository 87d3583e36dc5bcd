//! Floating-point formats that stable Rust lacks, in software. Results are rounded to nearest, ties to even.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Neg, Sub};

/// An IEEE 754 binary format with `E` bits of exponent and `F` stored bits of fraction.
struct Format<const E: u32, const F: u32>;

/// The bit that a working significand's leading one stands at. That leaves one bit for a carry, and at least 14 below
/// any format's last place, of which the lowest records whether anything was shifted out.
const LEAD: u32 = 126;

fn shift_out(bits: u128, by: u32) -> u128 {
    let kept = bits.checked_shr(by).unwrap_or(0);
    kept | u128::from(kept.checked_shl(by).unwrap_or(0) != bits)
}

impl<const E: u32, const F: u32> Format<E, F> {
    const SIGN: u128 = 1 << (E + F);
    const INFINITY: u128 = ((1 << E) - 1) << F;
    const QUIET: u128 = 1 << (F - 1);
    const INVALID: u128 = Self::INFINITY | Self::QUIET;
    const BIAS: i32 = (1 << (E - 1)) - 1;

    fn magnitude(x: u128) -> u128 {
        x & (Self::SIGN - 1)
    }

    /// The first NaN among the operands, made quiet.
    fn nan(a: u128, b: u128) -> Option<u128> {
        [a, b].into_iter().find(|x| Self::magnitude(*x) > Self::INFINITY).map(|x| x | Self::QUIET)
    }

    /// A finite, nonzero number as `significand * 2^(exponent - LEAD)`, with the leading one at `LEAD`.
    fn split(x: u128) -> (i32, u128) {
        let field = (Self::magnitude(x) >> F) as i32;
        let significand = x & ((1 << F) - 1) | u128::from(field > 0) << F;
        let shift = significand.leading_zeros() - 1;
        (field.max(1) - Self::BIAS + (LEAD - F) as i32 - shift as i32, significand << shift)
    }

    /// The magnitude nearest to `significand * 2^(exponent - LEAD)`. The significand is not zero.
    fn round(exponent: i32, significand: u128) -> u128 {
        let zeros = significand.leading_zeros();
        let significand = if zeros == 0 { shift_out(significand, 1) } else { significand << (zeros - 1) };
        let field = exponent + 1 - zeros as i32 + Self::BIAS;
        if field >= (1 << E) - 1 {
            return Self::INFINITY;
        }
        let significand = shift_out(significand, (1 - field).max(0) as u32);
        let spare = LEAD - F;
        let rounded = (significand + (1 << (spare - 1)) - 1 + (significand >> spare & 1)) >> spare;
        // The leading one adds to the exponent's field, as does a carry out of the fraction.
        (((field.max(1) - 1) as u128) << F) + rounded
    }

    fn add(a: u128, b: u128) -> u128 {
        if let Some(nan) = Self::nan(a, b) {
            return nan;
        }
        let (large, small) = if Self::magnitude(a) >= Self::magnitude(b) { (a, b) } else { (b, a) };
        if a ^ b == Self::SIGN {
            return if Self::magnitude(a) == Self::INFINITY { Self::INVALID } else { 0 };
        }
        if Self::magnitude(large) == Self::INFINITY || Self::magnitude(small) == 0 {
            return large;
        }
        let ((exponent, x), (lower, y)) = (Self::split(large), Self::split(small));
        let y = shift_out(y, (exponent - lower) as u32);
        large & Self::SIGN | Self::round(exponent, if (a ^ b) & Self::SIGN == 0 { x + y } else { x - y })
    }

    fn mul(a: u128, b: u128) -> u128 {
        if let Some(nan) = Self::nan(a, b) {
            return nan;
        }
        let (sign, either) = ((a ^ b) & Self::SIGN, |x| Self::magnitude(a) == x || Self::magnitude(b) == x);
        match (either(0), either(Self::INFINITY)) {
            (true, true) => return Self::INVALID,
            (true, false) => return sign,
            (false, true) => return sign | Self::INFINITY,
            (false, false) => {}
        }
        let ((a_exponent, x), (b_exponent, y)) = (Self::split(a), Self::split(b));
        let halves = |x: u128| (x >> 64, x & u128::from(u64::MAX));
        let ((x1, x0), (y1, y0)) = (halves(x), halves(y));
        let (carry, lowest) = halves(x0 * y0);
        let (carry, low) = halves(x1 * y0 + x0 * y1 + carry);
        sign | Self::round(a_exponent + b_exponent + 2, (x1 * y1 + carry) | u128::from(low | lowest != 0))
    }

    fn compare(a: u128, b: u128) -> Option<Ordering> {
        let key = |x| if x & Self::SIGN == 0 { Self::magnitude(x) as i128 } else { -(Self::magnitude(x) as i128) };
        Self::nan(a, b).is_none().then(|| key(a).cmp(&key(b)))
    }
}

/// Defines a number type over a [`Format`], given how its stored bits map to that format's and back.
macro_rules! real {
    ($(#[$doc:meta])* $name:ident($bits:ty), $format:ty, $load:expr, $store:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        #[repr(transparent)]
        pub struct $name(pub $bits);

        impl Add for $name {
            type Output = Self;
            fn add(self, other: Self) -> Self {
                Self($store(<$format>::add($load(self.0), $load(other.0))))
            }
        }

        impl Neg for $name {
            type Output = Self;
            fn neg(self) -> Self {
                Self($store($load(self.0) ^ <$format>::SIGN))
            }
        }

        impl Sub for $name {
            type Output = Self;
            fn sub(self, other: Self) -> Self {
                self.add(-other)
            }
        }

        impl Mul for $name {
            type Output = Self;
            fn mul(self, other: Self) -> Self {
                Self($store(<$format>::mul($load(self.0), $load(other.0))))
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.partial_cmp(other) == Some(Ordering::Equal)
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                <$format>::compare($load(self.0), $load(other.0))
            }
        }
    };
}

type Extended = Format<15, 63>;
type Quadruple = Format<15, 112>;

real!(Binary16(u16), Format<5, 10>, u128::from, |bits| bits as u16);
real!(Bfloat16(u16), Format<8, 7>, u128::from, |bits| bits as u16);
real!(Binary128(u128), Quadruple, u128::from, u128::from);
real!(
    /// The x87's format, which stores its leading one. Results have zeros in the six bytes of padding.
    X87(u128), Extended, hide_lead, show_lead
);

const FRACTION_80: u128 = (1 << 63) - 1;

fn hide_lead(bits: u128) -> u128 {
    (bits >> 64 & 0xffff) << 63 | bits & FRACTION_80
}

fn show_lead(bits: u128) -> u128 {
    (bits >> 63) << 64 | u128::from(bits >> 63 & 0x7fff != 0) << 63 | bits & FRACTION_80
}

impl From<X87> for Binary128 {
    fn from(x: X87) -> Self {
        Self(hide_lead(x.0) << (112 - 63))
    }
}

impl From<Binary128> for X87 {
    fn from(Binary128(bits): Binary128) -> Self {
        // The exponents match, so rounding the bits rounds the number.
        let spare = 112 - 63;
        Self(show_lead(match Quadruple::nan(bits, bits) {
            Some(nan) => nan >> spare,
            None => (bits + (1 << (spare - 1)) - 1 + (bits >> spare & 1)) >> spare,
        }))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// Doubles with few significant bits and near exponents, so that ties, cancellation and underflow all occur.
    fn double() -> impl Strategy<Value = f64> {
        let exponent = prop_oneof![0..60u64, 490..540u64, 990..1060u64, 2040..2048u64];
        (any::<bool>(), exponent, any::<u64>(), 0..53u32).prop_map(|(negative, exponent, fraction, zeros)| {
            f64::from_bits(u64::from(negative) << 63 | exponent << 52 | fraction >> 12 >> zeros << zeros)
        })
    }

    proptest! {
        #![proptest_config(seeded(50_000))]

        #[test]
        fn the_arithmetic_is_the_hardwares(a in double(), b in double()) {
            type Double = Format<11, 52>;
            for b in [b, a, -a] {
                let (x, y) = (u128::from(a.to_bits()), u128::from(b.to_bits()));
                for (soft, hard) in [(Double::add(x, y), a + b), (Double::mul(x, y), a * b)] {
                    let soft = f64::from_bits(soft as u64);
                    prop_assert!(soft.to_bits() == hard.to_bits() || soft.is_nan() && hard.is_nan(), "{soft} {hard}");
                }
                prop_assert_eq!(Double::compare(x, y), a.partial_cmp(&b));
            }
        }
    }
}
