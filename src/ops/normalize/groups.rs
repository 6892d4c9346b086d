//! The moments of groups of channels, in images whose channels are last.

use cameo_kernels::reduction::moments_of_columns;

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::native("GroupMoments", 1, |s| {
    built(GroupMoments { groups: s.positive("groups", None)?, epsilon: s.need("epsilon")? })
})
.of(Types::F32)
.outputs(2)
.within(PRIVATE)];

/// The pixels whose moments are found in single precision, before they join the others'.
const BAND: usize = 128;

/// Gives, for each image and channel, the mean of the channel's group and one over its deviation.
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
        let (batch, pixels) = (cx.dims(0)[0], images.len() / means.len());
        let (channels, bands) = (means.len() / batch, pixels.div_ceil(BAND));
        let band_pixels = |band: usize| BAND.min(pixels - band * BAND);
        // For each band, its channels' means and then their sums of squares.
        let (found, in_task) = (cx.scratch::<f32>(batch * bands * 2 * channels)?, (TASK / (BAND * channels)).max(1));
        cx.team().for_each_chunk(found, in_task * 2 * channels, &|start, chunk| {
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
        for (group, (means, factors)) in means.chunks_mut(size).zip(factors.chunks_mut(size)).enumerate() {
            let average = |term: &dyn Fn(f64, f64, f64) -> f64| {
                let of_band = |band: usize| {
                    let moments =
                        &found[(group / self.groups * bands + band) * 2 * channels + group % self.groups * size..];
                    let pairs = moments[..size].iter().zip(&moments[channels..]);
                    pairs
                        .map(|(&mean, &squares)| term(band_pixels(band) as f64, mean.into(), squares.into()))
                        .sum::<f64>()
                };
                (0..bands).map(of_band).sum::<f64>() / (pixels * size) as f64
            };
            let mean = average(&|count, own_mean, _| count * own_mean);
            let variance = average(&|count, own_mean, squares| squares + count * (own_mean - mean).powi(2));
            means.fill(mean as f32);
            factors.fill(1.0 / (variance as f32 + self.epsilon).sqrt());
        }
        Ok(())
    }
}
