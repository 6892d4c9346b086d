//! The statistics for group and instance normalization of channels-last images.

use cameo_kernels::reduce::normalization::is_variance_in_range;
use cameo_kernels::reduce::reduction::moments_of_columns;

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::native("GroupMoments", 1, |reader| {
    built(GroupMoments { groups: reader.positive("groups", None)?, epsilon: reader.required("epsilon")? })
})
.types(Types::F32)
.outputs(3)
.domain(PRIVATE)];

/// Moments are computed in single precision over bands of this many pixels, and then combined in double precision.
const BAND: usize = 128;

/// For each image and channel, outputs the mean of the channel's group, its inverse standard deviation, and a
/// correction for the rounding of the mean. The normalized value is `(x - mean) * inv_std_dev + correction`.
struct GroupMoments {
    groups: usize,
    epsilon: f32,
}

impl Operator for GroupMoments {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let mut dims = inputs.own_dims(0)?;
        let [_, pixels @ .., channels] = &mut dims[..] else { unreachable!("the pass checked the rank") };
        let is_divisible = channels.fixed().is_none_or(|channels| channels % self.groups as i64 == 0);
        ensure!(is_divisible, ShapeMismatch, "{channels} channels do not make {} groups", self.groups);
        pixels.fill(Dim::Fixed(1));
        output_dims(dims)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let isa = cx.isa();
        let images = cx.values(0)?;
        let means = cx.output_values::<f32>(0)?;
        let inv_std_devs = cx.output_values::<f32>(1)?;
        let corrections = cx.output_values::<f32>(2)?;
        let batch = cx.dims(0)[0];
        let pixels = images.len() / means.len();
        let channels = means.len() / batch;
        let bands = pixels.div_ceil(BAND);
        let band_pixels = |band: usize| BAND.min(pixels - band * BAND);

        // Each band has two rows: the mean of each channel relative to the band's first pixel, and its sum of squares.
        let band_moments = cx.scratch::<f32>(batch * bands * 2 * channels)?;
        let bands_per_task = (TASK_ELEMENTS / (BAND * channels)).max(1);
        cx.parallel().for_each_chunk(band_moments, bands_per_task * 2 * channels, &|start, chunk| {
            for (moments, index) in chunk.chunks_mut(2 * channels).zip(start / (2 * channels)..) {
                let (image, band) = (index / bands, index % bands);
                let first_pixel = image * pixels + band * BAND;
                let (means, squares) = moments.split_at_mut(channels);
                moments_of_columns(
                    isa,
                    &images[first_pixel * channels..][..band_pixels(band) * channels],
                    means,
                    squares,
                );
            }
        });

        // Combine the bands and channels of each group.
        let group_size = channels / self.groups;
        let parallel = cx.parallel();
        let epsilon = f64::from(self.epsilon);
        for start in parallel.until_cancelled((0..means.len()).step_by(group_size), bands * group_size) {
            let (image, channel) = (start / channels, start % channels);
            let values = |pixel: usize| &images[(image * pixels + pixel) * channels + channel..][..group_size];
            // `term` takes the pixel count, mean and sum of squares of one channel in one band.
            let average = |term: &dyn Fn(f64, f64, f64) -> f64| {
                let band_sum = |band: usize| {
                    let moments = &band_moments[(image * bands + band) * 2 * channels + channel..];
                    let means = values(band * BAND).iter().zip(moments).map(|(&a, &b)| f64::from(a) + f64::from(b));
                    let pairs = means.zip(&moments[channels..]);
                    pairs.map(|(mean, &squares)| term(band_pixels(band) as f64, mean, squares.into())).sum::<f64>()
                };
                (0..bands).map(band_sum).sum::<f64>() / (pixels * group_size) as f64
            };
            let mut mean = average(&|count, band_mean, _| count * band_mean);
            let mut variance = average(&|count, band_mean, squares| squares + count * (band_mean - mean).powi(2));
            if !is_variance_in_range((variance + epsilon) as f32) {
                // Single precision may have overflowed or underflowed, so start again in double precision.
                let all = || parallel.until_cancelled(0..pixels, group_size).flat_map(values).map(|&x| f64::from(x));
                mean = all().sum::<f64>() / (pixels * group_size) as f64;
                variance = all().map(|x| (x - mean).powi(2)).sum::<f64>() / (pixels * group_size) as f64;
            }
            let inv_std_dev = 1.0 / (variance + epsilon).sqrt();
            means[start..][..group_size].fill(mean as f32);
            inv_std_devs[start..][..group_size].fill(inv_std_dev as f32);
            corrections[start..][..group_size].fill(((f64::from(mean as f32) - mean) * inv_std_dev) as f32);
        }
        Ok(())
    }
}
