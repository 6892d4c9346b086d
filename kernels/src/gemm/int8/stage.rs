//! The buffer that holds a block of sums in the L1 cache, between the microkernel and the epilogue.
//!
//! Microkernels thus need no epilogue of their own, and each epilogue is compiled once and not for each tile size.

use std::mem::MaybeUninit;

use crate::elementwise::activation::{Activation, Block, clamp};
use crate::gemm::epilogue::Epilogue;
use crate::simd::{Isa, MAX_BYTES, Simd};

pub(crate) const STAGE_ROWS: usize = 48;

/// Its rows are up to four vectors wide.
#[repr(align(64))]
pub(crate) struct Stage(MaybeUninit<[[u32; MAX_BYTES]; STAGE_ROWS]>);

impl Stage {
    #[inline(always)]
    pub fn new() -> Self {
        Stage(MaybeUninit::uninit())
    }

    /// `T` is `i32` or `f32`.
    pub fn as_mut_ptr<T>(&mut self) -> *mut T {
        self.0.as_mut_ptr().cast()
    }
}

/// A block of the output, whose sums lie in a [`Stage`].
#[derive(Clone, Copy)]
pub(crate) struct Staged {
    /// Integers or floats.
    pub sums: *mut i32,
    /// Between their rows: `columns`, rounded up to whole vectors.
    pub width: usize,
    pub row: usize,
    pub rows: usize,
    pub column: usize,
    pub columns: usize,
}

impl Staged {
    /// Applies `epilogue` to `value(address of the sums, their column)`, and stores the block's first element at
    /// `target`. The epilogue is that of the whole output, whose rows are `n` long.
    ///
    /// # Safety
    /// The block must lie within the epilogue's operands, and be writable at `target` with rows `stride` apart.
    #[inline(always)]
    pub(super) unsafe fn store_floats<S: Simd>(
        self,
        s: S,
        isa: Isa,
        (epilogue, n): (&Epilogue, usize),
        (target, stride): (*mut f32, usize),
        value: impl Fn(*const i32, usize) -> S::F32,
    ) {
        let Staged { sums, width, rows, column: first, columns, .. } = self;
        let Epilogue { bias, residual, activation } = epilogue.starting_at(first, self.row * n + first);
        let (bounds, function) = activation.split();
        let is_clamped = matches!(activation, Activation::Clamp(..));
        // SAFETY: the caller's promise.
        unsafe {
            let store = std::convert::identity(
                #[inline(always)]
                |row: usize, column: usize, count: usize| {
                    let mut floats = value(sums.add(row * width + column), first + column);
                    if let Some(bias) = bias {
                        floats = s.add(floats, s.load_some(bias.as_ptr().add(column), count));
                    }
                    if let Some(residual) = residual {
                        floats = s.add(floats, s.load_some(residual.as_ptr().add(row * n + column), count));
                    }
                    floats = if is_clamped { clamp(s, floats, bounds) } else { floats };
                    s.store_some(target.add(row * stride + column), count, floats);
                },
            );
            for row in 0..rows {
                if columns == S::TILE_VECTORS * S::LANES {
                    for vector in 0..S::TILE_VECTORS {
                        store(row, vector * S::LANES, S::LANES);
                    }
                } else {
                    for column in (0..columns).step_by(S::LANES) {
                        store(row, column, S::LANES.min(columns - column));
                    }
                }
            }
            if let Some(function) = function {
                function.map_block(isa, Block { source: target, target, rows, columns, stride });
            }
        }
    }
}
