//! `InterleavePhases`: puts the phases of a polyphase `ConvTranspose` in their places, and crops the result.

use super::geometry::{read_sizes, split_dims};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::native("InterleavePhases", 1, |reader| {
    let (strides, crops) = (read_sizes(reader, "strides", 1)?, read_sizes(reader, "crops", 0)?);
    ensure!(!strides.is_empty() && crops.len() == 2 * strides.len(), InvalidModel, "each stride needs two crops");
    built(InterleavePhases { phases: crate::tensor::checked_count(&strides)?, strides, crops })
})
.domain(PRIVATE)];

/// From `[batch, positions…, phases × channels]` to channels-last images.
struct InterleavePhases {
    strides: Vec<usize>,
    phases: usize,
    /// The pixels to drop before and after each axis in turn.
    crops: Vec<usize>,
}

impl InterleavePhases {
    fn copy<T: Number>(&self, cx: &mut Context) -> Result<()> {
        let (input, output, (_, positions, &depth)) = (cx.values::<T>(0)?, cx.output(0)?, split_dims(cx.dims(0)));
        let (_, size, &channels) = split_dims(output.dims);
        let last = size.len() - 1;
        // The phases along the width are adjacent in the input too.
        let (row_len, run, skipped) =
            (size[last] * channels, self.strides[last] * channels, self.crops[2 * last] * channels);
        let source_of = |mut row: usize| {
            let (mut start, mut position_step, mut phase_step) = (0, positions[last] * depth, run);
            for axis in (0..last).rev() {
                let (pixel, stride) = (row % size[axis] + self.crops[2 * axis], self.strides[axis]);
                start += pixel / stride * position_step + pixel % stride * phase_step;
                (row, position_step, phase_step) =
                    (row / size[axis], position_step * positions[axis], phase_step * stride);
            }
            start + row * position_step + skipped / run * depth
        };
        cx.parallel().for_each_chunk(output.values::<T>()?, TASK_ELEMENTS.next_multiple_of(row_len), &|start, rows| {
            for (row, number) in rows.chunks_mut(row_len).zip(start / row_len..) {
                let (source, (head, rest)) = (source_of(number), row.split_at_mut(row_len.min(run - skipped % run)));
                head.copy_from_slice(&input[source + skipped % run..][..head.len()]);
                let from = input.get(source + depth..).unwrap_or_default().chunks(depth);
                // A call of memcpy would take far longer than a pair does.
                if run == 2 && rest.len().is_multiple_of(2) {
                    rest.as_chunks_mut().0.iter_mut().zip(from).for_each(|(to, from)| *to = [from[0], from[1]]);
                } else {
                    rest.chunks_mut(run).zip(from).for_each(|(to, from)| to.copy_from_slice(&from[..to.len()]));
                }
            }
        });
        Ok(())
    }
}

impl Operator for InterleavePhases {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let dims = inputs.dims(0)?;
        ensure!(dims.len() == self.strides.len() + 2, ShapeMismatch, "its input has the dims {}", DisplayDims(dims));
        let (batch, positions, depth) = split_dims(dims);
        let axes = positions.iter().zip(&self.strides).zip(self.crops.chunks(2));
        let size = axes.map(|((positions, &stride), crops)| (positions * stride - crops[0] - crops[1]).at_least_zero());
        output_dims([batch.clone()].into_iter().chain(size).chain([depth.div_floor(self.phases as i64)]))
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in floats => self.copy::<T>(cx))
    }
}
