//! `CausalConvWithState`: a causal depthwise 1D convolution, whose state carries the last inputs of the previous run.

use cameo_kernels::elementwise::activation::Activation;

use super::F32_AND_HALVES;
use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

const fn schema(since: i64) -> Schema {
    Schema::native("CausalConvWithState", since, CausalConv::read).types(F32_AND_HALVES).inputs(2, 4).outputs(2)
}

pub const SCHEMAS: &[Schema] = &[schema(27), schema(1).domain(MICROSOFT)];

struct CausalConv {
    dilation: usize,
    activation: Activation,
}

impl CausalConv {
    fn read(reader: &AttributeReader) -> Built {
        reader.check_default(&["ndim"], 1i64)?;
        reader.check_default(&["state_window", "state_length", "state_update_capacity"], 0i64)?;
        reader.check_default(&["channels_last", "input_channels", "input_channel_offset"], 0i64)?;
        reader.check_default(&["state_channels_last"], -1i64)?;
        let swish = Activation::Swish(1.0);
        built(CausalConv {
            dilation: reader.positive("dilation", Some(1))?,
            activation: reader
                .choice("activation", &[("none", Activation::Identity), ("silu", swish), ("swish", swish)])?,
        })
    }
}

/// Calls `visit(target, sample)` for each of `targets`, with the samples of `past` followed by `new`, from `offset` on.
fn zip_with_samples(targets: &mut [f32], [past, new]: [&[f32]; 2], offset: usize, visit: impl Fn(&mut f32, f32)) {
    let (past, new) = (&past[offset.min(past.len())..], &new[offset.saturating_sub(past.len())..]);
    let (early, late) = targets.split_at_mut(past.len().min(targets.len()));
    for (targets, samples) in [(early, past), (late, new)] {
        targets.iter_mut().zip(samples).for_each(|(target, &sample)| visit(target, sample));
    }
}

impl Operator for CausalConv {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let ([batch, channels, length], [.., taps]) = (inputs.ranked(0)?, inputs.ranked::<3>(1)?);
        ensure!(!taps.is(0), ShapeMismatch, "its kernel is empty");
        let state = [batch.clone(), channels.clone(), (&taps - 1) * self.dilation];
        ensure!(taps.fixed().is_none() || state[2].fixed().is_some(), LimitExceeded, "its dilated kernel is too long");
        inputs.expect_dims(1, &[channels.clone(), 1.into(), taps])?;
        inputs.expect_dims(2, std::slice::from_ref(&channels))?;
        inputs.expect_dims(3, &state)?;
        Ok([[batch, channels, length], state].into_iter().map(|dims| Some(dims.into_iter().collect())).collect())
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, weights, bias) = (cx.values(0)?, cx.values::<f32>(1)?, cx.optional_values(2)?);
        let isa = cx.isa();
        let (channels, length) = (cx.dims(0)[1], cx.dims(0)[2]);
        let taps = cx.dims(1)[2];
        let history = (taps - 1) * self.dilation;
        let (past, past_stride) = match cx.optional_values(3)? {
            Some(past) => (past, history),
            None => {
                let zeros = cx.scratch(history)?;
                zeros.fill(0.0);
                (&*zeros, 0)
            }
        };
        let samples = |row: usize| [&past[row * past_stride..][..history], &input[row * length..][..length]];
        let parallel = cx.parallel();
        parallel.for_each_chunk(cx.output_values(0)?, TASK_ELEMENTS.next_multiple_of(length.max(1)), &|start, rows| {
            for (sums, row) in parallel.until_cancelled(rows.chunks_mut(length).zip(start / length..), length * taps) {
                sums.fill(bias.map_or(0.0, |bias| bias[row % channels]));
                for (tap, weight) in
                    parallel.until_cancelled(weights[row % channels * taps..][..taps].iter().enumerate(), length)
                {
                    zip_with_samples(sums, samples(row), tap * self.dilation, |sum, sample| *sum += weight * sample);
                }
            }
            self.activation.apply(isa, rows);
        });
        for (row, state) in cx.optional_output_values(1)?.unwrap_or_default().chunks_mut(history.max(1)).enumerate() {
            zip_with_samples(state, samples(row), length, |kept, sample| *kept = sample);
        }
        Ok(())
    }
}
