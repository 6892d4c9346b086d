//! Packs and runs an int8 convolution, choosing between the depthwise kernel and the dense one.

use super::parameters::{Int8Convolution, Int8Operands};
use super::{dense, depthwise};
use crate::conv::window::Window;
use crate::gemm::int8::Int8Output;
use crate::quantize::linear::Int8Slice;
use crate::threads::ParallelContext;

impl Int8Convolution {
    fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.group_inputs == 1 && self.group_outputs == 1 && self.taps <= depthwise::MAX_TAPS
    }

    /// Nearly `usize::MAX` where that overflows.
    pub fn packed_bytes(&self) -> usize {
        if self.is_depthwise() { depthwise::packed_bytes(self) } else { dense::layout(self).packed_bytes() }
    }

    /// Packs `weights`, which are `[outputs, group_inputs, taps]` as ONNX stores them.
    pub fn pack(&self, parallel: ParallelContext, weights: Int8Slice, packed: &mut [u8]) {
        assert!(
            weights.bits.len() == self.outputs() * self.group_inputs * self.taps && packed.len() == self.packed_bytes()
        );
        if self.is_depthwise() {
            depthwise::pack(self, weights, packed)
        } else {
            dense::pack(self, parallel, weights, packed)
        }
    }

    /// The scratch memory that [`Int8Convolution::run`] takes; `usize::MAX` or a quarter of that, where it overflows.
    pub fn scratch_len(&self, window: &Window, operands: &Int8Operands) -> usize {
        let bytes = if self.is_depthwise() { self.groups } else { dense::copied_bytes(self, window, operands) };
        Int8Output::scratch_len(self.outputs()).saturating_add(bytes.div_ceil(4))
    }

    /// Its sums are exact.
    pub fn run(
        &self,
        parallel: ParallelContext,
        window: &Window,
        operands: &Int8Operands,
        scratch: &mut [i32],
        output: Int8Output,
    ) {
        assert_eq!((window.taps(), operands.packed.len()), (self.taps, self.packed_bytes()));
        assert_eq!(operands.input.bits.len(), window.input_pixels() * self.inputs());
        assert!(!self.symmetric || operands.terms.is_symmetric());
        let (terms, bytes) = scratch.split_at_mut(Int8Output::scratch_len(self.outputs()));
        let scratch = (terms, bytemuck::cast_slice_mut(bytes));
        match () {
            () if window.output_pixels() * self.outputs() == 0 => {}
            () if self.is_depthwise() => depthwise::run(self, parallel, window, operands, scratch, output),
            () => dense::run(self, parallel, window, operands, scratch, output),
        }
    }
}
