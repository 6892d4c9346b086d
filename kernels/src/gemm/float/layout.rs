//! The formats of float weights, the microkernel that each belongs to, and packing.

use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;

use crate::gemm::microkernel::encoding::MAX_STEP;
use crate::gemm::microkernel::{BlockScales, FloatKernel, Packing, Source};
use crate::gemm::panels::Tile;
use crate::simd::{Isa, Simd, dispatch, with_bf16_dot, with_token};
use crate::threads::ParallelContext;

/// How weights are stored. All but [`Format::Bf16Dot`] are multiplied as float32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// float32.
    F32,
    /// float32, column after column and not in panels: for columns too few to fill a vector.
    Narrow,
    /// float16.
    F16,
    /// bfloat16.
    Bf16,
    /// The same bytes as [`Format::Bf16`], for [`gemm_bf16`](crate::gemm::gemm_bf16). The instruction set must
    /// [have bf16](Isa::has_bf16).
    Bf16Dot,
    /// Four bits, with the first weight of a word in the lowest. See [`Packed::with_scales`].
    Int4Blocks,
    /// Eight bits, likewise.
    Int8Blocks,
}

/// Evaluates `$body` with the microkernel that multiplies a float32 LHS by weights of `$layout`, and its parameters.
macro_rules! with_microkernel {
    ($layout:expr, $scales:expr, |$kernel:ident, $params:pat_param| $body:expr) => {{
        use $crate::gemm::microkernel::{DequantizingKernel, FloatKernel, encoding};
        use $crate::simd::{Fma, with_token};
        macro_rules! run {
            (|$s:ident| $made:expr, $given:expr) => {
                with_token!($layout.isa, |$s| {
                    let ($kernel, $params) = ($made, $given);
                    $body
                })
            };
        }
        match $layout.format {
            Format::F32 => run!(|s| FloatKernel(Fma(s)), ()),
            Format::F16 => run!(|s| DequantizingKernel(s, encoding::F16), $scales),
            Format::Bf16 => run!(|s| DequantizingKernel(s, encoding::Bf16), $scales),
            Format::Int4Blocks => run!(|s| DequantizingKernel(s, encoding::Int4), $scales),
            Format::Int8Blocks => run!(|s| DequantizingKernel(s, encoding::Int8), $scales),
            format @ (Format::Narrow | Format::Bf16Dot) => unreachable!("{format:?} has a path of its own"),
        }
    }};
}
pub(super) use with_microkernel;

impl Format {
    /// The format that keeps every bit of any weights, and is fastest at this size.
    pub fn plain(isa: Isa, k: usize, n: usize) -> Format {
        if 4 * n <= isa.lanes() && k >= 4 * isa.lanes() { Format::Narrow } else { Format::F32 }
    }

    /// A format of 16 bits that holds every one of `weights` exactly, as one does where a model was trained in it.
    pub fn lossless_half(isa: Isa, weights: &[f32]) -> Option<Format> {
        let all_bits = |chunk: &[f32]| chunk.iter().fold(0, |bits, weight| bits | weight.to_bits());
        let is_f16 = |weight: &f32| f16::from_f32(*weight).to_f32().to_bits() == weight.to_bits();
        if dispatch!(isa, |_s| weights.chunks(1024).all(|chunk| all_bits(chunk) & 0xffff == 0)) {
            Some(Format::Bf16)
        } else {
            weights.iter().all(is_f16).then_some(Format::F16)
        }
    }
}

/// The columns of a full panel, in any format.
#[inline]
pub fn panel_width(isa: Isa) -> usize {
    fn width<S: Simd>(_: S) -> usize {
        Tile::of::<S>(1).columns
    }
    with_token!(isa, |s| width(s))
}

/// Everything that fixes the bytes of a packed matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The instruction set that multiplies by it.
    pub isa: Isa,
    /// How its weights are stored.
    pub format: Format,
    /// Its rows.
    pub k: usize,
    /// Its columns.
    pub n: usize,
}

impl Layout {
    /// Panels of float32.
    pub fn floats(isa: Isa, k: usize, n: usize) -> Self {
        Layout { isa, format: Format::F32, k, n }
    }

    /// A multiple of 4; or `usize::MAX`, where it overflows.
    #[inline]
    pub fn packed_bytes(&self) -> usize {
        let Layout { isa, format, k, n } = *self;
        match format {
            Format::Narrow => k.saturating_mul(n).saturating_mul(size_of::<f32>()),
            Format::Bf16Dot => with_bf16_dot!(isa, |dot| FloatKernel(dot).packed_bytes(k, n)),
            _ => with_microkernel!(self, (), |kernel, _| kernel.packed_bytes(k, n)),
        }
    }

    /// For a quantized format, the rows of words that its [`Source::quantized`] must have.
    pub fn source_words(&self) -> usize {
        self.k.next_multiple_of(MAX_STEP) / if self.format == Format::Int4Blocks { 8 } else { 4 }
    }

    /// Packs `source` into `storage`, which has [`Layout::packed_bytes`] and is best aligned to a cache line.
    pub fn pack(self, parallel: ParallelContext, source: &Source, storage: &mut [u8]) {
        let Layout { isa, format, k, n } = self;
        let rows = if let Format::Int4Blocks | Format::Int8Blocks = format { self.source_words() } else { k };
        assert_eq!((source.rows.len(), source.columns, storage.len()), (rows, n, self.packed_bytes()));
        match format {
            _ if storage.is_empty() => {}
            Format::Narrow => pack_columns(source, cast_slice_mut(storage)),
            Format::Bf16Dot => with_bf16_dot!(isa, |dot| FloatKernel(dot).pack(parallel, source, storage)),
            _ => with_microkernel!(self, (), |kernel, _| kernel.pack(parallel, source, storage)),
        }
    }

    /// A view of what [`Layout::pack`] wrote to `data`.
    #[inline]
    pub fn view(self, data: &[u8]) -> Packed<'_> {
        assert_eq!(data.len(), self.packed_bytes());
        // An empty slice may lie anywhere.
        let data = if data.is_empty() { cast_slice::<f32, _>(&[]) } else { data };
        Packed { layout: self, data, scales: None, backwards: false, continues: false }
    }
}

fn pack_columns(source: &Source, storage: &mut [f32]) {
    let k = source.rows.len();
    for (at, weight) in storage.iter_mut().enumerate() {
        let mut start = [0];
        source.rows.fill(at % k, &mut start);
        *weight = source.data[start[0] + at / k * source.column_stride];
    }
}

/// The floats that [`pack`] writes; `usize::MAX` where that overflows.
#[inline]
pub fn packed_len(isa: Isa, k: usize, n: usize) -> usize {
    n.checked_next_multiple_of(isa.lanes()).unwrap_or(usize::MAX).saturating_mul(k)
}

/// Packs `source` into panels of float32.
pub fn pack<'a>(isa: Isa, parallel: ParallelContext, source: &Source, storage: &'a mut [f32]) -> Packed<'a> {
    let layout = Layout::floats(isa, source.rows.len(), source.columns);
    layout.pack(parallel, source, cast_slice_mut(storage));
    layout.view(cast_slice(storage))
}

/// A packed RHS.
#[derive(Clone, Copy)]
pub struct Packed<'a> {
    pub(super) layout: Layout,
    pub(super) data: &'a [u8],
    pub(super) scales: Option<BlockScales<'a>>,
    pub(super) backwards: bool,
    pub(super) continues: bool,
}

impl<'a> Packed<'a> {
    /// A view of what [`pack`] wrote to `data`.
    #[inline]
    pub fn new(isa: Isa, k: usize, n: usize, data: &'a [f32]) -> Self {
        Layout::floats(isa, k, n).view(cast_slice(data))
    }

    /// Gives quantized weights their scales, without which they cannot be multiplied by.
    pub fn with_scales(self, scales: BlockScales<'a>) -> Self {
        assert!(scales.block.is_power_of_two() && scales.block >= MAX_STEP);
        let len = packed_len(self.layout.isa, self.layout.k.div_ceil(scales.block), self.layout.n);
        assert!(scales.scales.len() == len && scales.shifts.is_none_or(|shifts| shifts.len() == len));
        Packed { scales: Some(scales), ..self }
    }

    /// Has a single row meet the panels from the last to the first. Weights that are used over and over in alternating
    /// order are found in a cache that holds only a part of them.
    pub fn backwards(self, backwards: bool) -> Self {
        Packed { backwards, ..self }
    }

    /// Says that the matrix after it in memory is multiplied by next, so that prefetching that can start early.
    pub(crate) fn continued(self) -> Self {
        Packed { continues: true, ..self }
    }
}
