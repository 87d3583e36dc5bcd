use super::*;
use crate::os::Region;

fn region<T>(items: &mut [T]) -> Region<'_> {
    // SAFETY: each region is used at once, while its memory lives.
    unsafe { Region::new(items.as_mut_ptr().cast(), size_of_val(items)) }
}

fn reduce<T, const N: usize>(op: Builtin, basic: Basic, mut input: [T; N], mut inout: [T; N]) -> [T; N] {
    op.kernel(basic).unwrap().apply(region(&mut input), region(&mut inout));
    inout
}

/// 149 elements of `size` bytes, at an odd address.
fn part(bytes: &mut [u8], size: usize) -> Region<'_> {
    Region::of(bytes).part(1, 149 * size)
}

#[test]
fn known_results() {
    use Builtin::*;
    assert_eq!(reduce(Max, Basic::Short, [-1i16, 5], [1, 4]), [1, 5]);
    assert_eq!(reduce(Max, Basic::UnsignedShort, [-1i16, 5], [1, 4]), [-1, 5]);
    assert_eq!(reduce(Min, Basic::Integer16, [-1i128 << 100], [1]), [-1 << 100]);
    assert_eq!(reduce(Sum, Basic::Int, [i32::MAX, 2], [1, 3]), [i32::MIN, 5]);
    assert_eq!(reduce(Lxor, Basic::Long, [0i64, 256, 4], [0, 0, 2]), [0, 1, 0]);
    assert_eq!(reduce(Lor, Basic::Integer, [0, 0, 7], [0, 2, 0]), [0, 1, 1]);
    assert_eq!(reduce(Land, Basic::Double, [-0.0, 0.5, f64::NAN], [3.0, -2.0, 1.0]), [0.0, 1.0, 1.0]);
    assert_eq!(reduce(Lxor, Basic::Float, [0f32, 0.5], [3.0, 3.0]), [1.0, 0.0]);
    assert_eq!(reduce(Max, Basic::Character, *b"az", *b"bc"), *b"bz");
    assert_eq!(reduce(Band, Basic::Int, [0x0ff0], [0x3c3c]), [0x0c30]);
    assert_eq!(reduce(Prod, Basic::CDoubleComplex, [1.0, 2.0], [3.0, 4.0]), [-5.0, 10.0]);
    assert_eq!(reduce(Minloc, Basic::TwoInt, [1, 9, 2, 3, 5, 0], [1, 4, 2, 8, 4, 1]), [1, 4, 2, 3, 4, 1]);
    assert_eq!(reduce(Replace, Basic::Float, [1f32], [2.0]), [1.0]);
    assert_eq!(reduce(NoOp, Basic::Float, [1f32], [2.0]), [2.0]);
    assert_eq!(reduce(Sum, Basic::Real2, [0x3c00u16], [0x4000]), [0x4200]);
    // (1 + 2^-112) * 3 is a tie, which goes to the even neighbour.
    assert_eq!(reduce(Prod, Basic::Real16, [0x3fffu128 << 112 | 1], [0x40008 << 108]), [0x40008 << 108 | 2]);
}

#[test]
fn a_misfit_names_both_sides() {
    assert_eq!(Builtin::Band.kernel(Basic::Double).unwrap_err().to_string(), "MPI_BAND is not defined for MPI_DOUBLE");
}

/// The bytes are often 0xff, so that NaNs with different payloads meet.
#[test]
fn every_variant_and_position_gives_the_same_bits() {
    let noise = |seed: u64| -> Vec<u8> {
        let states = std::iter::successors(Some(seed), |state| Some(state.wrapping_mul(6364136223846793005) + 1));
        states.skip(1).take(5000).map(|state| if state >> 62 == 0 { (state >> 40) as u8 } else { 0xff }).collect()
    };
    for (op, &basic) in Builtin::ALL.into_iter().flat_map(|op| Basic::ALL.iter().map(move |basic| (op, basic))) {
        let Ok(wide) = op.kernel(basic) else { continue };
        let (narrow, size) = (Kernel::new(op, basic, false), wide.element_size());
        let (mut a, mut b, mut wanted) = (noise(1), noise(2), noise(2));
        for at in (0..149 * size).step_by(size) {
            narrow.apply(part(&mut a, size).part(at, size), part(&mut wanted, size).part(at, size));
        }
        for kernel in [wide, narrow] {
            let (mut apart, mut left, mut right) = (noise(3), noise(1), noise(2));
            let (apart, left, right) = (part(&mut apart, size), part(&mut left, size), part(&mut right, size));
            kernel.combine(part(&mut a, size), part(&mut b, size), apart);
            kernel.combine(left, part(&mut b, size), left);
            kernel.apply(part(&mut a, size), right);
            for result in [apart, left, right] {
                assert!(result.to_vec() == part(&mut wanted, size).to_vec(), "{op:?} on {basic:?}");
            }
        }
    }
}
