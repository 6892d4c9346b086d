//! The multiply-accumulate instructions on floats, which the GEMM and attention share.

use bytemuck::{Pod, Zeroable};
use half::bf16;

use super::traits::{Integers, Simd};

/// Two bf16 values that are adjacent along K, and share one 32-bit lane.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(4))]
pub struct Bf16Pair([bf16; 2]);

impl Bf16Pair {
    /// Rounds both values to the nearest bf16.
    #[inline(always)]
    pub(crate) fn new(first: f32, second: f32) -> Self {
        Bf16Pair([bf16::from_f32(first), bf16::from_f32(second)])
    }
}

pub(crate) type Vector<D> = <<D as FloatDot>::Simd as Simd>::F32;

/// An instruction that accumulates, in each float32 lane, the dot product of the two operands' values in that lane.
pub(crate) trait FloatDot: Copy + Sync {
    type Simd: Integers;
    /// What one lane of an operand holds: an `f32` or a [`Bf16Pair`].
    type Operand: Pod + Send + Sync;
    /// Whether [`FloatDot::Operand`] is a [`Bf16Pair`].
    const PAIRED: bool = false;
    /// Whether the instruction is emulated, for tests.
    const IS_EMULATED: bool = false;

    fn simd(self) -> Self::Simd;

    /// Like [`Simd::vectorize`], but also enables the target features that this instruction needs.
    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.simd().vectorize(kernel)
    }

    fn dot(self, lhs: Vector<Self>, rhs: Vector<Self>, sums: Vector<Self>) -> Vector<Self>;

    /// Rounds the lanes of `low` and then those of `high` to bf16, two neighbours to a lane.
    #[inline(always)]
    fn pair_neighbours(self, low: Vector<Self>, high: Vector<Self>) -> Vector<Self> {
        pair_lanes(self.simd(), [low, high], |lane| [2 * lane, 2 * lane + 1])
    }

    /// Rounds to bf16, and pairs each lane of `first` with the same lane of `second`.
    #[inline(always)]
    fn pair_across(self, first: Vector<Self>, second: Vector<Self>) -> Vector<Self> {
        pair_lanes(self.simd(), [first, second], |lane| [lane, Self::Simd::LANES + lane])
    }

    /// Rounds a row to bf16 pairs. A row of odd length is padded with a zero.
    #[inline(always)]
    fn pair_row(self, row: &[f32], pairs: &mut [Bf16Pair]) {
        let (s, lanes) = (self.simd(), Self::Simd::LANES);
        for (pairs, values) in bytemuck::cast_slice_mut(pairs).chunks_mut(lanes).zip(row.chunks(2 * lanes)) {
            s.write(pairs, self.pair_neighbours(s.read(values), s.read(&values[lanes.min(values.len())..])));
        }
    }
}

/// `sources` maps each output lane to its two input lanes, as indices into the concatenated `vectors`.
#[inline(always)]
fn pair_lanes<S: Simd>(s: S, vectors: [S::F32; 2], sources: impl Fn(usize) -> [usize; 2]) -> S::F32 {
    let (mut lanes, mut pairs) = ([0.0; 32], [Bf16Pair::default(); 16]);
    s.write(&mut lanes, vectors[0]);
    s.write(&mut lanes[S::LANES..], vectors[1]);
    for (lane, pair) in pairs[..S::LANES].iter_mut().enumerate() {
        let [first, second] = sources(lane);
        *pair = Bf16Pair::new(lanes[first], lanes[second]);
    }
    s.read(bytemuck::cast_slice(&pairs))
}

/// The float32 multiply-add.
#[derive(Clone, Copy)]
pub(crate) struct Fma<S>(pub S);

impl<S: Integers> FloatDot for Fma<S> {
    type Simd = S;
    type Operand = f32;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn dot(self, lhs: S::F32, rhs: S::F32, sums: S::F32) -> S::F32 {
        self.0.mul_add(lhs, rhs, sums)
    }
}

/// An emulated bf16 dot product, so that any machine can test the bf16 kernels.
#[derive(Clone, Copy)]
pub(crate) struct EmulatedBf16<S>(pub S);

impl<S: Integers> FloatDot for EmulatedBf16<S> {
    type Simd = S;
    type Operand = Bf16Pair;
    const PAIRED: bool = true;
    const IS_EMULATED: bool = true;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline]
    fn dot(self, lhs: S::F32, rhs: S::F32, sums: S::F32) -> S::F32 {
        let (s, lhs, rhs) = (self.0, self.0.bits_of(lhs), self.0.bits_of(rhs));
        let second = s.mul_add(s.bf16_of_pair(lhs, 1), s.bf16_of_pair(rhs, 1), sums);
        s.mul_add(s.bf16_of_pair(lhs, 0), s.bf16_of_pair(rhs, 0), second)
    }
}
