//! The moments of groups of channels, in images whose channels are last.

use cameo_kernels::reduce::normalization::is_variance_in_range;
use cameo_kernels::reduce::reduction::moments_of_columns;

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::native("GroupMoments", 1, |reader| {
    built(GroupMoments { groups: reader.positive("groups", None)?, epsilon: reader.required("epsilon")? })
})
.of(Types::F32)
.outputs(3)
.within(PRIVATE)];

/// The pixels whose moments are found in single precision, before they join the others'.
const BAND: usize = 128;

/// Gives, for each image and channel, the mean of the channel's group, one over its deviation, and a term that makes up
/// for the mean's rounding: `(x - mean) * factor + term` is normalized.
struct GroupMoments {
    groups: usize,
    epsilon: f32,
}

impl Operator for GroupMoments {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let mut dims = inputs.own_dims(0)?;
        let [_, pixels @ .., channels] = &mut dims[..] else { unreachable!("the pass checked the rank") };
        let whole = channels.fixed().is_none_or(|channels| channels % self.groups as i64 == 0);
        ensure!(whole, ShapeMismatch, "{channels} channels do not make {} groups", self.groups);
        pixels.fill(Dim::Fixed(1));
        one(dims)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (isa, images, means, factors) = (cx.isa(), cx.values(0)?, cx.results::<f32>(0)?, cx.results::<f32>(1)?);
        let terms = cx.results::<f32>(2)?;
        let (batch, pixels) = (cx.dims(0)[0], images.len() / means.len());
        let (channels, bands) = (means.len() / batch, pixels.div_ceil(BAND));
        let band_pixels = |band: usize| BAND.min(pixels - band * BAND);
        // For each band, its channels' means, less its first pixel, and then their sums of squares.
        let (found, in_task) = (cx.scratch::<f32>(batch * bands * 2 * channels)?, (TASK / (BAND * channels)).max(1));
        cx.parallel().for_each_chunk(found, in_task * 2 * channels, &|start, chunk| {
            for (moments, at) in chunk.chunks_mut(2 * channels).zip(start / (2 * channels)..) {
                let (first, (means, squares)) =
                    (at / bands * pixels + at % bands * BAND, moments.split_at_mut(channels));
                moments_of_columns(
                    isa,
                    &images[first * channels..][..band_pixels(at % bands) * channels],
                    means,
                    squares,
                );
            }
        });
        let size = channels / self.groups;
        let (parallel, epsilon) = (cx.parallel(), f64::from(self.epsilon));
        for start in parallel.until_cancelled((0..means.len()).step_by(size), bands * size) {
            let (image, channel) = (start / channels, start % channels);
            let values = |pixel: usize| &images[(image * pixels + pixel) * channels + channel..][..size];
            let average = |term: &dyn Fn(f64, f64, f64) -> f64| {
                let of_band = |band: usize| {
                    let moments = &found[(image * bands + band) * 2 * channels + channel..];
                    let means = values(band * BAND).iter().zip(moments).map(|(&a, &b)| f64::from(a) + f64::from(b));
                    let pairs = means.zip(&moments[channels..]);
                    pairs.map(|(mean, &squares)| term(band_pixels(band) as f64, mean, squares.into())).sum::<f64>()
                };
                (0..bands).map(of_band).sum::<f64>() / (pixels * size) as f64
            };
            let mut mean = average(&|count, own_mean, _| count * own_mean);
            let mut variance = average(&|count, own_mean, squares| squares + count * (own_mean - mean).powi(2));
            if !is_variance_in_range((variance + epsilon) as f32) {
                let all = || parallel.until_cancelled(0..pixels, size).flat_map(values).map(|&x| f64::from(x));
                mean = all().sum::<f64>() / (pixels * size) as f64;
                variance = all().map(|x| (x - mean).powi(2)).sum::<f64>() / (pixels * size) as f64;
            }
            let factor = 1.0 / (variance + epsilon).sqrt();
            means[start..][..size].fill(mean as f32);
            factors[start..][..size].fill(factor as f32);
            terms[start..][..size].fill(((f64::from(mean as f32) - mean) * factor) as f32);
        }
        Ok(())
    }
}
