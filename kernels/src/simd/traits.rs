//! The vector operations that each instruction set implements.

/// A token whose existence proves that the processor has an instruction set.
pub(crate) trait Simd: Copy + Send + Sync {
    /// The number of `f32` lanes in a vector.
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

    /// Prefetches the cache line at `address` into L2. The address need not be valid.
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
    /// `a * 2ⁿ`, for an integer `n` from -125 to 128 and `a` below 2¹²⁷.
    fn ldexp(self, a: Self::F32, n: Self::F32) -> Self::F32;
    /// Like [`Simd::ldexp`], for `a` from ½ to 2 and `n` of at least -151, so that the result may be subnormal.
    fn ldexp_subnormal(self, a: Self::F32, n: Self::F32) -> Self::F32;
    /// Splits a positive normal number into `[m, n]`, where `a = m * 2ⁿ`, `m` is from 1 to 2, and `n` is an integer.
    fn mantissa_and_exponent(self, a: Self::F32) -> [Self::F32; 2];
    fn equal(self, a: Self::F32, b: Self::F32) -> Self::Mask;
    fn less(self, a: Self::F32, b: Self::F32) -> Self::Mask;
    fn select(self, mask: Self::Mask, set: Self::F32, clear: Self::F32) -> Self::F32;
    fn sum_of_lanes(self, a: Self::F32) -> f32;
    fn max_of_lanes(self, a: Self::F32) -> f32;
    /// Transposes the matrix formed by the first `LANES` vectors. Bit patterns are preserved.
    fn transpose(self, rows: &mut [Self::F32; 16]);

    /// A scheduling barrier: `vector` is computed before any later load. Otherwise the compiler may hoist loads until
    /// it runs out of registers.
    #[inline(always)]
    fn schedule_barrier(self, _vector: Self::F32) {}

    /// Sets lane `i` to lane `indices[i]` of `a`. The first `LANES` indices must be less than `LANES`.
    #[inline(always)]
    fn permute(self, a: Self::F32, indices: &[u32; 16]) -> Self::F32 {
        let mut lanes = [0.0; 16];
        self.write(&mut lanes, a);
        self.read(&indices.map(|index| lanes[index as usize % 16]))
    }

    /// Sets lane `i` to lane `i ^ distance` of `a`. `distance` must be less than `LANES`.
    #[inline(always)]
    fn permute_xor(self, a: Self::F32, distance: usize) -> Self::F32 {
        self.permute(a, &std::array::from_fn(|lane| (lane ^ distance) as u32))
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

    /// Loads the start of `values`, padded with zeros.
    #[inline(always)]
    fn read(self, values: &[f32]) -> Self::F32 {
        // SAFETY: no more lanes are loaded than the slice has.
        unsafe { self.load_some(values.as_ptr(), values.len().min(Self::LANES)) }
    }

    /// Loads the start of `values`, padded with `fill`.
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

    /// Maps `compute` over the corresponding vectors of `inputs`, and stores the results in `output`.
    #[inline(always)]
    fn map<const N: usize>(
        self,
        inputs: [&[f32]; N],
        output: &mut [f32],
        mut compute: impl FnMut([Self::F32; N]) -> Self::F32,
    ) {
        let len = output.len();
        assert!(inputs.iter().all(|input| input.len() == len));
        let body_len = len - len % Self::LANES;
        let mut vectors = [self.splat(0.0); N];
        // SAFETY: every slice has `len` values, and no access reaches past that.
        unsafe {
            for offset in (0..body_len).step_by(Self::LANES) {
                for (vector, input) in vectors.iter_mut().zip(inputs) {
                    *vector = self.load(input.as_ptr().add(offset));
                }
                self.store(output.as_mut_ptr().add(offset), compute(vectors));
            }
            if body_len < len {
                for (vector, input) in vectors.iter_mut().zip(inputs) {
                    *vector = self.load_first(input.as_ptr().add(body_len), len - body_len);
                }
                self.store_first(output.as_mut_ptr().add(body_len), len - body_len, compute(vectors));
            }
        }
    }

    /// Folds `values` into a vector using four independent accumulators, which `merge` then combines. Lanes past the
    /// end hold `fill`.
    #[inline(always)]
    fn fold(
        self,
        values: &[f32],
        (start, fill): (f32, f32),
        step: impl Fn(Self::F32, Self::F32) -> Self::F32,
        merge: impl Fn(Self::F32, Self::F32) -> Self::F32,
    ) -> Self::F32 {
        let mut accumulators = [self.splat(start); 4];
        let mut groups = values.chunks_exact(4 * Self::LANES);
        for group in &mut groups {
            for (index, accumulator) in accumulators.iter_mut().enumerate() {
                *accumulator = step(*accumulator, self.read(&group[index * Self::LANES..]));
            }
        }
        for rest in groups.remainder().chunks(Self::LANES) {
            accumulators[0] = step(accumulators[0], self.read_or(rest, fill));
        }
        merge(merge(accumulators[0], accumulators[1]), merge(accumulators[2], accumulators[3]))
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

    /// Reinterprets floats as integers. This compiles to no instruction.
    fn bits_of(self, a: Self::F32) -> Self::I32;
    /// Reinterprets integers as floats.
    fn bits_as_f32(self, a: Self::I32) -> Self::F32;
    /// Converts to the nearest floats.
    fn i32_to_f32(self, a: Self::I32) -> Self::F32;
    fn add_i32(self, a: Self::I32, b: Self::I32) -> Self::I32;
    fn mul_i32(self, a: Self::I32, b: Self::I32) -> Self::I32;
    fn and_i32(self, a: Self::I32, mask: u32) -> Self::I32;
    fn xor_i32(self, a: Self::I32, mask: u32) -> Self::I32;
    fn shift_left_i32(self, a: Self::I32, bits: usize) -> Self::I32;
    /// Shifts zeros in.
    fn shift_right_i32(self, a: Self::I32, bits: usize) -> Self::I32;
    /// Extracts one bit field (4 or 8 `bits` wide) from each lane, and subtracts the midpoint of its range.
    fn centred_field(self, a: Self::I32, bits: usize, field_index: usize) -> Self::F32;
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

    /// Widens the first (`index` 0) or the second bf16 of each lane.
    #[inline(always)]
    fn bf16_of_pair(self, a: Self::I32, index: usize) -> Self::F32 {
        self.bits_as_f32(if index == 0 { self.shift_left_i32(a, 16) } else { self.and_i32(a, 0xffff_0000) })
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
