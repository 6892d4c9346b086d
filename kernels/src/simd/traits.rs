//! What an instruction set must supply.

/// A token whose existence proves that the processor has an instruction set.
pub(crate) trait Simd: Copy + Send + Sync {
    /// The `f32`s in a vector.
    const LANES: usize;
    /// The vectors in one row of the GEMM tile, as many as the registers allow.
    const TILE_VECTORS: usize;

    /// Laid out as `[f32; LANES]`.
    type F32: Copy;
    type Mask: Copy;

    /// Calls `kernel` from a function of its own that is compiled for this instruction set.
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R;

    fn splat(self, value: f32) -> Self::F32;

    /// # Safety
    /// `LANES` values must be readable at `source`.
    unsafe fn load(self, source: *const f32) -> Self::F32;

    /// Loads the first `count` lanes, and zeroes the others.
    ///
    /// # Safety
    /// `count` must be at most `LANES`, and that many values readable at `source`.
    unsafe fn load_first(self, source: *const f32, count: usize) -> Self::F32;

    /// # Safety
    /// `LANES` values must be writable at `target`.
    unsafe fn store(self, target: *mut f32, value: Self::F32);

    /// # Safety
    /// `count` must be at most `LANES`, and that many values writable at `target`.
    unsafe fn store_first(self, target: *mut f32, count: usize, value: Self::F32);

    /// # Safety
    /// `LANES` values of type f16 must be readable at `source`.
    unsafe fn load_f16(self, source: *const u16) -> Self::F32;

    /// Asks for the line at `address` in the second-level cache. Any address will do.
    fn prefetch(self, address: *const u8);

    fn add(self, a: Self::F32, b: Self::F32) -> Self::F32;
    fn sub(self, a: Self::F32, b: Self::F32) -> Self::F32;
    fn mul(self, a: Self::F32, b: Self::F32) -> Self::F32;
    fn div(self, a: Self::F32, b: Self::F32) -> Self::F32;
    /// `a * b + c`, fused where the processor can.
    fn mul_add(self, a: Self::F32, b: Self::F32, c: Self::F32) -> Self::F32;
    /// Gives `b` where either is NaN.
    fn max(self, a: Self::F32, b: Self::F32) -> Self::F32;
    /// Gives `b` where either is NaN.
    fn min(self, a: Self::F32, b: Self::F32) -> Self::F32;
    fn sqrt(self, a: Self::F32) -> Self::F32;
    fn abs(self, a: Self::F32) -> Self::F32;
    /// `a * 2ⁿ`, for whole `n` from -125 to 128 and `a` under 2¹²⁷.
    fn scale(self, a: Self::F32, n: Self::F32) -> Self::F32;
    /// As [`Simd::scale`], for `a` from ½ to 2 and `n` from -151 on, so that the result may be subnormal.
    fn scale_to_subnormal(self, a: Self::F32, n: Self::F32) -> Self::F32;
    /// The `m` from 1 to 2 and the whole `n` of a positive, normal `m * 2ⁿ`.
    fn unscale(self, a: Self::F32) -> [Self::F32; 2];
    fn equal(self, a: Self::F32, b: Self::F32) -> Self::Mask;
    fn less(self, a: Self::F32, b: Self::F32) -> Self::Mask;
    fn select(self, mask: Self::Mask, set: Self::F32, clear: Self::F32) -> Self::F32;
    fn sum_of_lanes(self, a: Self::F32) -> f32;
    fn max_of_lanes(self, a: Self::F32) -> f32;
    /// Transposes the square that the first `LANES` vectors make. Every bit is kept.
    fn transpose(self, rows: &mut [Self::F32; 16]);

    /// Has the compiler finish `vector` before any later load, where it would load so early that registers run out.
    #[inline(always)]
    fn settle(self, _vector: Self::F32) {}

    /// Gives each lane what lane `number ^ distance` has. `distance` is under `LANES`.
    #[inline(always)]
    fn exchange_lanes(self, a: Self::F32, distance: usize) -> Self::F32 {
        let mut lanes = [0.0; 16];
        self.write(&mut lanes, a);
        self.read(&std::array::from_fn::<_, 16, _>(|lane| lanes[(lane ^ distance) % 16]))
    }

    /// Loads `count` lanes, by the cheaper instruction when that is all of them.
    ///
    /// # Safety
    /// As for [`Simd::load_first`].
    #[inline(always)]
    unsafe fn load_some(self, source: *const f32, count: usize) -> Self::F32 {
        // SAFETY: the caller's promise covers either branch.
        unsafe { if count == Self::LANES { self.load(source) } else { self.load_first(source, count) } }
    }

    /// Stores `count` lanes, by the cheaper instruction when that is all of them.
    ///
    /// # Safety
    /// As for [`Simd::store_first`].
    #[inline(always)]
    unsafe fn store_some(self, target: *mut f32, count: usize, value: Self::F32) {
        // SAFETY: the caller's promise covers either branch.
        unsafe { if count == Self::LANES { self.store(target, value) } else { self.store_first(target, count, value) } }
    }

    /// The start of `values` as a vector, filled up with zeros.
    #[inline(always)]
    fn read(self, values: &[f32]) -> Self::F32 {
        // SAFETY: no more lanes are loaded than the slice has.
        unsafe { self.load_some(values.as_ptr(), values.len().min(Self::LANES)) }
    }

    /// The start of `values` as a vector, filled up with `fill`.
    #[inline(always)]
    fn read_or(self, values: &[f32], fill: f32) -> Self::F32 {
        const INDICES: [f32; 16] = [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];
        let present = self.less(self.read(&INDICES), self.splat(values.len() as f32));
        self.select(present, self.read(values), self.splat(fill))
    }

    /// Writes as many lanes as `values` has room for.
    #[inline(always)]
    fn write(self, values: &mut [f32], value: Self::F32) {
        // SAFETY: no more lanes are stored than the slice has.
        unsafe { self.store_some(values.as_mut_ptr(), values.len().min(Self::LANES), value) }
    }

    /// Sets each vector of `output` to `compute` of the vectors of `inputs` at its place.
    #[inline(always)]
    fn map<const N: usize>(
        self,
        inputs: [&[f32]; N],
        output: &mut [f32],
        mut compute: impl FnMut([Self::F32; N]) -> Self::F32,
    ) {
        let len = output.len();
        assert!(inputs.iter().all(|input| input.len() == len));
        let whole = len - len % Self::LANES;
        let mut vectors = [self.splat(0.0); N];
        // SAFETY: every slice has `len` values, and no access reaches past that.
        unsafe {
            for at in (0..whole).step_by(Self::LANES) {
                for (vector, input) in vectors.iter_mut().zip(inputs) {
                    *vector = self.load(input.as_ptr().add(at));
                }
                self.store(output.as_mut_ptr().add(at), compute(vectors));
            }
            if whole < len {
                for (vector, input) in vectors.iter_mut().zip(inputs) {
                    *vector = self.load_first(input.as_ptr().add(whole), len - whole);
                }
                self.store_first(output.as_mut_ptr().add(whole), len - whole, compute(vectors));
            }
        }
    }

    /// Folds `values` into a vector through four independent chains, which `merge` then joins.
    /// Lanes past the end hold `fill`.
    #[inline(always)]
    fn fold(
        self,
        values: &[f32],
        (start, fill): (f32, f32),
        step: impl Fn(Self::F32, Self::F32) -> Self::F32,
        merge: impl Fn(Self::F32, Self::F32) -> Self::F32,
    ) -> Self::F32 {
        let mut chains = [self.splat(start); 4];
        let mut groups = values.chunks_exact(4 * Self::LANES);
        for group in &mut groups {
            for (index, chain) in chains.iter_mut().enumerate() {
                *chain = step(*chain, self.read(&group[index * Self::LANES..]));
            }
        }
        for rest in groups.remainder().chunks(Self::LANES) {
            chains[0] = step(chains[0], self.read_or(rest, fill));
        }
        merge(merge(chains[0], chains[1]), merge(chains[2], chains[3]))
    }
}

#[inline(always)]
pub(crate) fn lanes<S: Simd>(_: S) -> usize {
    S::LANES
}

/// Vectors of 32-bit integers, with as many lanes as those of floats. Arithmetic wraps around.
pub(crate) trait Integers: Simd {
    /// Whether [`Integers::dot_u8_i8`] saturates the sum of two adjacent products to 16 bits, as `pmaddubsw` does.
    const DOT_SATURATES: bool;

    type I32: Copy;

    /// The same bits. It takes no instruction.
    fn bits_of(self, a: Self::F32) -> Self::I32;
    /// The same bits.
    fn bits_as_f32(self, a: Self::I32) -> Self::F32;
    /// The nearest floats.
    fn i32_to_f32(self, a: Self::I32) -> Self::F32;
    fn add_i32(self, a: Self::I32, b: Self::I32) -> Self::I32;
    fn mul_i32(self, a: Self::I32, b: Self::I32) -> Self::I32;
    fn and_i32(self, a: Self::I32, mask: u32) -> Self::I32;
    fn shift_left_i32(self, a: Self::I32, bits: usize) -> Self::I32;
    /// The value of each lane's field number `place`, of 4 or 8 `bits`, less the middle of its range.
    fn centred_field(self, a: Self::I32, bits: usize, place: usize) -> Self::F32;
    /// Adds to each lane of `sums` the four products of the bytes in that lane.
    fn dot_u8_i8(self, unsigned: Self::I32, signed: Self::I32, sums: Self::I32) -> Self::I32;

    #[inline(always)]
    fn splat_i32(self, value: i32) -> Self::I32 {
        self.bits_of(self.splat(f32::from_bits(value as u32)))
    }

    /// # Safety
    /// As for [`Simd::load_first`].
    #[inline(always)]
    unsafe fn load_i32(self, source: *const i32, count: usize) -> Self::I32 {
        // SAFETY: the caller's promise.
        self.bits_of(unsafe { self.load_some(source.cast(), count) })
    }

    /// # Safety
    /// As for [`Simd::store_first`].
    #[inline(always)]
    unsafe fn store_i32(self, target: *mut i32, count: usize, value: Self::I32) {
        // SAFETY: the caller's promise.
        unsafe { self.store_some(target.cast(), count, self.bits_as_f32(value)) }
    }

    /// The value of the first or the second bf16 in each lane.
    #[inline(always)]
    fn bf16_of_pair(self, a: Self::I32, place: usize) -> Self::F32 {
        self.bits_as_f32(if place == 0 { self.shift_left_i32(a, 16) } else { self.and_i32(a, 0xffff_0000) })
    }
}

/// Defines methods of [`Simd`] that are one expression of intrinsics each.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: `self` exists only where the processor has these instructions.
            unsafe { $body }
        }
    )*};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(crate) use intrinsics;
