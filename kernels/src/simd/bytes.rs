//! Operations on vectors of bytes. A vector of 32-bit integers holds four bytes for each lane.

use super::traits::Integers;

/// The bytes of the widest vector.
pub(crate) const MAX_BYTES: usize = 64;

/// The defaults are plain loops, which an instruction set replaces with its own instructions.
pub(crate) trait Bytes: Integers {
    const BYTES: usize = 4 * Self::LANES;

    /// Loads the first `count` bytes, and zeroes the others.
    ///
    /// # Safety
    /// `count` must be at most [`Bytes::BYTES`], and that many bytes readable at `source`.
    #[inline(always)]
    unsafe fn load_bytes(self, source: *const u8, count: usize) -> Self::I32 {
        // SAFETY: the caller's promise.
        unsafe { load_by_copy(self, source, count) }
    }

    /// # Safety
    /// `count` must be at most [`Bytes::BYTES`], and that many bytes writable at `target`.
    #[inline(always)]
    unsafe fn store_bytes(self, target: *mut u8, count: usize, value: Self::I32) {
        // SAFETY: the caller's promise.
        unsafe { store_by_copy(self, target, count, value) }
    }

    /// Loads `count` unsigned bytes, one into each lane.
    ///
    /// # Safety
    /// `count` must be at most `LANES`, and that many bytes readable at `source`.
    #[inline(always)]
    unsafe fn load_widened(self, source: *const u8, count: usize) -> Self::I32 {
        // SAFETY: the caller's promise.
        let bytes = to_array(self, unsafe { self.load_bytes(source, count) });
        from_fn(self, |at| if at % 4 == 0 { bytes[at / 4] } else { 0 })
    }

    /// The larger of each pair of unsigned bytes.
    #[inline(always)]
    fn max_u8(self, a: Self::I32, b: Self::I32) -> Self::I32 {
        let (a, b) = (to_array(self, a), to_array(self, b));
        from_fn(self, |at| a[at].max(b[at]))
    }

    /// `round(float) + zero` as bytes, in order. Ties go to even, results saturate, and NaN gives 0. The floats must be
    /// under 2³¹.
    #[inline(always)]
    fn round_to_u8(self, floats: [Self::F32; 4], zero: u8) -> Self::I32 {
        let mut all = [0.0; MAX_BYTES];
        for (vector, floats) in floats.into_iter().enumerate() {
            self.write(&mut all[vector * Self::LANES..], floats);
        }
        from_fn(self, |at| (all[at].round_ties_even() + f32::from(zero)) as u8)
    }

    /// Gives each lane the bytes at one position of the four vectors. The lanes are in an order that suits the
    /// instruction set.
    #[inline(always)]
    fn interleave(self, vectors: [Self::I32; 4]) -> [Self::I32; 4] {
        let bytes = vectors.map(|vector| to_array(self, vector));
        std::array::from_fn(|vector| from_fn(self, |at| bytes[at % 4][vector * Self::LANES + at / 4]))
    }

    /// Puts lanes from the order of [`Bytes::interleave`] into that of their positions.
    #[inline(always)]
    fn sort_interleaved(self, vectors: [Self::I32; 4]) -> [Self::I32; 4] {
        vectors
    }
}

#[inline(always)]
fn to_array<S: Bytes>(s: S, vector: S::I32) -> [u8; MAX_BYTES] {
    let mut lanes = [0.0; MAX_BYTES / 4];
    s.write(&mut lanes, s.bits_as_f32(vector));
    bytemuck::cast(lanes)
}

#[inline(always)]
fn from_array<S: Bytes>(s: S, bytes: [u8; MAX_BYTES]) -> S::I32 {
    s.bits_of(s.read(&bytemuck::cast::<_, [f32; MAX_BYTES / 4]>(bytes)))
}

#[inline(always)]
fn from_fn<S: Bytes>(s: S, byte: impl Fn(usize) -> u8) -> S::I32 {
    let mut bytes = [0; MAX_BYTES];
    for (at, to) in bytes[..S::BYTES].iter_mut().enumerate() {
        *to = byte(at);
    }
    from_array(s, bytes)
}

/// Copies of a whole, a half or a quarter vector have a constant length, and so become one instruction.
macro_rules! copy_bytes {
    ($source:expr, $target:expr, $count:expr) => {
        match $count {
            count if count == S::BYTES => std::ptr::copy_nonoverlapping($source, $target, S::BYTES),
            count if count == S::BYTES / 2 => std::ptr::copy_nonoverlapping($source, $target, S::BYTES / 2),
            count if count == S::BYTES / 4 => std::ptr::copy_nonoverlapping($source, $target, S::BYTES / 4),
            count => std::ptr::copy_nonoverlapping($source, $target, count),
        }
    };
}

/// # Safety
/// As for [`Bytes::load_bytes`].
#[inline(always)]
pub(super) unsafe fn load_by_copy<S: Bytes>(s: S, source: *const u8, count: usize) -> S::I32 {
    let mut bytes = [0; MAX_BYTES];
    // SAFETY: the caller's promise.
    unsafe { copy_bytes!(source, bytes.as_mut_ptr(), count) };
    from_array(s, bytes)
}

/// # Safety
/// As for [`Bytes::store_bytes`].
#[inline(always)]
pub(super) unsafe fn store_by_copy<S: Bytes>(s: S, target: *mut u8, count: usize, value: S::I32) {
    let bytes = to_array(s, value);
    // SAFETY: the caller's promise.
    unsafe { copy_bytes!(bytes.as_ptr(), target, count) }
}
