//! Dense convolution of images whose pixels are [quantized rows](crate::quantize::rows).

use crate::conv::padding::pad;
use crate::conv::window::Window;
use crate::gemm::Epilogue;
use crate::gemm::int8::DynamicLayout;
use crate::threads::ParallelContext;

impl DynamicLayout {
    /// The bytes of scratch memory that [`DynamicLayout::convolve`] takes; `usize::MAX` where that overflows.
    pub fn scratch_bytes(&self, window: &Window) -> usize {
        if window.reads_padding() { window.padded_pixels().saturating_mul(self.format.row_bytes()) } else { 0 }
    }

    /// Sets `output` to the epilogue of the convolution of `images` with the `packed` weights.
    pub fn convolve(
        &self,
        parallel: ParallelContext,
        (window, images): (&Window, &[u8]),
        packed: &[u8],
        epilogue: &Epilogue,
        scratch: &mut [u8],
        output: &mut [f32],
    ) {
        let (pixel_bytes, padded) = (self.format.row_bytes(), &mut scratch[..self.scratch_bytes(window)]);
        assert_eq!(images.len(), window.input_pixels() * pixel_bytes);
        // A block of zero bytes has a scale of 0.
        pad(parallel, window, pixel_bytes, (padded, 0), &|first, line| {
            line.copy_from_slice(&images[first..][..line.len()])
        });
        let (rows, taps) = window.offsets(window.reads_padding(), pixel_bytes);
        let images = if window.reads_padding() { padded } else { images };
        self.run_on(parallel, (images, rows, taps), packed, epilogue, output);
    }
}
