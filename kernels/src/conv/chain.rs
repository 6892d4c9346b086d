//! A chain of convolutions and pools, where each stage reads the output of the previous one.
//!
//! Large images pass through the whole chain in bands of a few rows, so that the intermediate results and the padded
//! copies stay in a core's cache. Each thread takes its own rows. A *row* here is one slice along the outermost spatial
//! axis in use.

use std::ops::Range;

pub use super::stage::{FillPixels, Kernel, Stage};
use super::window::{Axis, MAX_AXES, Window};
use crate::threads::{Disjoint, ParallelContext};
use crate::transpose::transpose_band;

/// The maximum number of stages, counting one that gives the input and one that transposes the output.
pub const MAX_STAGES: usize = 5;
/// The approximate number of floats that a band keeps in the cache.
pub const BAND_LEN: usize = 96 << 10;
/// The minimum number of pixels in a band.
const MIN_PIXELS: usize = 48;
/// Each band reads all the weights, so it needs one pixel for every this many weights.
const WEIGHTS_PER_PIXEL: usize = 1024;
/// With this many pixels per band, a GEMM reads its weights no more often than without bands.
const ENOUGH_PIXELS: usize = 192;
/// Winograd's method pays for bands only where its input or its output has more floats for each image.
pub const MIN_WINOGRAD_LEN: usize = 4 * BAND_LEN;
/// A multiple of the side of every Winograd tile.
const TILE_ROWS: usize = 4;
/// The pixels of a band that give Winograd's GEMMs enough rows.
const MIN_WINOGRAD_PIXELS: usize = 448;
/// Each task computes two more rows of Winograd's input than it has of output.
const MIN_WINOGRAD_TASK_ROWS: usize = 16;
const CACHE_LINE: usize = 64 / size_of::<f32>();

/// The lengths of a chain's temporary buffers: the output of each stage but the last, and in the last entry the scratch
/// memory that the stages share.
#[derive(Clone, Copy, Default)]
struct Buffers([usize; MAX_STAGES]);

impl Buffers {
    fn whole(stages: &[Stage], threads: usize) -> Self {
        Buffers::of(stages, threads, |index| (stages[index].window, stages[index].output_len()))
    }

    /// The buffers for bands of up to `rows` rows of the final output.
    fn banded(stages: &[Stage], axis: usize, mut rows: usize) -> Self {
        Buffers::of(stages, 1, |index| {
            let (stage, stage_rows) = (&stages[index], rows.min(stages[index].window.axes[axis].output));
            let part = stage.band(axis, 0..stage_rows).0;
            rows = part.axes[axis].padded_extent();
            (part, stage_rows.saturating_mul(stage.row_lens(axis)[1]))
        })
    }

    /// `sizes` returns a stage's largest window and output length. It is called from the last stage to the first.
    fn of(stages: &[Stage], threads: usize, mut sizes: impl FnMut(usize) -> (Window, usize)) -> Self {
        let mut lens = [0; MAX_STAGES];
        for index in (0..stages.len()).rev() {
            let (part, output_len) = sizes(index);
            lens[MAX_STAGES - 1] = lens[MAX_STAGES - 1].max(stages[index].scratch_len(&part, threads));
            if index + 1 < stages.len() {
                lens[index] = output_len;
            }
        }
        Buffers(lens.map(|len| len.div_ceil(CACHE_LINE).saturating_mul(CACHE_LINE)))
    }

    fn len(&self) -> usize {
        self.0.into_iter().fold(0, usize::saturating_add)
    }

    fn split<'a>(&self, mut scratch: &'a mut [f32]) -> [&'a mut [f32]; MAX_STAGES] {
        self.0.map(|len| scratch.split_off_mut(..len).expect("the scratch memory is long enough"))
    }
}

/// How a chain is split into bands. Rows are those of the final output along `axis`, numbered across the batch.
struct Bands {
    axis: usize,
    /// The maximum number of rows in a band.
    rows: usize,
    /// Bands and tasks start on a multiple of this many rows of an image.
    unit: usize,
    tasks: usize,
    buffers: Buffers,
}

impl Bands {
    /// `None` if it is better to run each stage on its whole input.
    fn of(stages: &[Stage], threads: usize) -> Option<Bands> {
        let is_used = |axis: &usize| stages.iter().any(|stage| stage.window.axes[*axis] != Axis::UNIT);
        let axis = (0..MAX_AXES).find(is_used)?;
        let last = &stages[stages.len() - 1];
        // What a source writes should be read by the same core, whatever its size.
        let (mut weights, mut needs_bands) = (0, matches!(stages[0].kernel, Kernel::Source { .. }));
        for stage in stages {
            if let Kernel::Convolution { conv, packed, .. } = stage.kernel {
                weights += packed.len();
                // Each group is a separate GEMM, too small to split among threads.
                needs_bands |= conv.groups > 1 && !conv.is_depthwise();
            }
        }
        if stages.iter().any(|stage| stage.output_len() == 0)
            || (Buffers::whole(stages, 1).len() <= BAND_LEN && !needs_bands)
        {
            return None;
        }

        let height = last.window.axes[axis].output;
        let row_pixels = last.row_lens(axis)[1] / last.channels()[1];
        let (unit, min_pixels, min_task_rows) =
            match stages.iter().position(|stage| matches!(stage.kernel, Kernel::Winograd { .. })) {
                None => (1, (weights / WEIGHTS_PER_PIXEL).clamp(MIN_PIXELS, ENOUGH_PIXELS), 1),
                Some(index) if suits_bands(&stages[index..], axis) => {
                    (TILE_ROWS, MIN_WINOGRAD_PIXELS, MIN_WINOGRAD_TASK_ROWS)
                }
                Some(_) => return None,
            };
        let min_rows = min_pixels.div_ceil(row_pixels);
        let tasks_per_thread =
            (last.window.batch * height / min_rows.max(min_task_rows) / threads).min(if threads == 1 { 1 } else { 3 });
        if min_rows > height || tasks_per_thread == 0 {
            return None;
        }

        // Takes as many rows as fit in the cache, assuming that the buffers grow linearly with the rows.
        let [one_row_len, all_rows_len] = [1, height].map(|rows| Buffers::banded(stages, axis, rows).len());
        let len_per_row = (all_rows_len - one_row_len).div_ceil(height).max(1);
        let rows =
            (1 + BAND_LEN.saturating_sub(one_row_len) / len_per_row).clamp(min_rows, height).next_multiple_of(unit);
        Some(Bands {
            axis,
            rows,
            unit,
            tasks: tasks_per_thread * threads,
            buffers: Buffers::banded(stages, axis, rows),
        })
    }

    /// Computes `rows` of one image.
    ///
    /// # Safety
    /// `output` must be the chain's whole output, of which nothing else uses these rows.
    unsafe fn run(
        &self,
        parallel: ParallelContext,
        stages: &[Stage],
        (image, rows): (usize, Range<usize>),
        input: &[f32],
        scratch: &mut [f32],
        output: &Disjoint<f32>,
    ) {
        let axis = self.axis;
        let last = stages.len() - 1;
        let [buffers @ .., scratch] = &mut self.buffers.split(scratch);
        // The rows of each stage's output that its buffer currently holds.
        let mut held = [const { 0..0 }; MAX_STAGES];
        let (count, units) = (rows.len().div_ceil(self.rows), rows.len().div_ceil(self.unit));
        let start_of = |band: usize| rows.end.min(rows.start + band * units / count * self.unit);
        for band in (0..count).take_while(|_| !parallel.is_cancelled()) {
            // Each stage computes only the rows that the next stage needs and the buffer does not hold yet.
            let mut to_compute = [const { 0..0 }; MAX_STAGES];
            to_compute[last] = start_of(band)..start_of(band + 1);
            for index in (0..last).rev() {
                if to_compute[index + 1].is_empty() {
                    break;
                }
                let (_, needed) = stages[index + 1].band(axis, to_compute[index + 1].clone());
                let len = stages[index].row_lens(axis)[1];
                if needed.start < held[index].end {
                    buffers[index].copy_within((needed.start - held[index].start) * len..held[index].len() * len, 0);
                }
                to_compute[index] = held[index].end.max(needed.start)..needed.end;
                held[index] = needed;
            }
            for (index, stage) in stages.iter().enumerate().filter(|(index, _)| !to_compute[*index].is_empty()) {
                let (part, input_rows) = stage.band(axis, to_compute[index].clone());
                let [input_len, output_len] = stage.row_lens(axis);
                let (band_axis, computed) = (&stage.window.axes[axis], &to_compute[index]);
                let (before, rest) = buffers.split_at_mut(index);
                let source = match before.last() {
                    Some(buffer) => &**buffer,
                    None => &input[(image * band_axis.input + input_rows.start) * input_len..],
                };
                let (first, len) =
                    ((image * band_axis.output + computed.start) * output_len, computed.len() * output_len);
                // In channels-first images, the length of a channel, and where the band starts in the first.
                let planes = |channels: usize| {
                    let image_len = band_axis.output * output_len;
                    (image_len / channels, image * image_len + computed.start * output_len / channels)
                };
                if let Kernel::ToChannelsFirst { isa, channels } = stage.kernel {
                    let (plane, start) = planes(channels);
                    let (source, target) = (source[..len].as_ptr(), output.as_ptr().wrapping_add(start));
                    // SAFETY: the caller's promise.
                    unsafe { transpose_band(isa, (source, channels), [len / channels, channels], (target, plane)) };
                    continue;
                }
                let target = if index == last {
                    // SAFETY: the caller's promise.
                    unsafe { output.slice(first, len) }
                } else {
                    &mut rest[0][(computed.start - held[index].start) * output_len..][..len]
                };
                if let Kernel::ToChannelsLast { isa, channels } = stage.kernel {
                    let ((plane, start), pixels) = (planes(channels), len / channels);
                    let source = input[start..][..(channels - 1) * plane + pixels].as_ptr();
                    // SAFETY: both were just sliced to these sizes.
                    unsafe {
                        transpose_band(isa, (source, plane), [channels, pixels], (target.as_mut_ptr(), channels))
                    };
                } else {
                    stage.run(parallel, &part, &source[..input_rows.len() * input_len], first, scratch, target);
                }
            }
        }
    }
}

/// Whether the first stage, which is Winograd's, is worth bands, and gets the same tiles in them as in a whole image. That
/// takes later stages whose windows divide their rows exactly.
fn suits_bands(stages: &[Stage], axis: usize) -> bool {
    let ([_, height, width], [input, output]) = (stages[0].window.axes, stages[0].row_lens(axis));
    let divides = |rows: Axis| {
        (rows.extent(), rows.pad_before, rows.input) == (rows.stride, 0, rows.output.saturating_mul(rows.stride))
    };
    input.max(output).saturating_mul(height.output) > MIN_WINOGRAD_LEN
        && axis == 1
        && width.output > TILE_ROWS
        && stages[1..].iter().all(|stage| divides(stage.window.axes[axis]))
}

/// The scratch length for a run on this many threads; `usize::MAX` on overflow.
pub fn scratch_len(stages: &[Stage], threads: usize) -> usize {
    Bands::of(stages, threads)
        .map_or_else(|| Buffers::whole(stages, threads).len(), |bands| bands.buffers.len().saturating_mul(threads))
}

/// Runs the chain, and writes the last stage's results to `output`. There must be from one to [`MAX_STAGES`] stages.
pub fn run(parallel: ParallelContext, stages: &[Stage], input: &[f32], scratch: &mut [f32], output: &mut [f32]) {
    let last = &stages[stages.len() - 1];
    assert_eq!(output.len(), last.output_len());
    let Some(bands) = Bands::of(stages, parallel.threads()) else {
        let ([buffers @ .., scratch], mut input) = (Buffers::whole(stages, parallel.threads()).split(scratch), input);
        for (stage, buffer) in stages[..stages.len() - 1].iter().zip(buffers) {
            let results = &mut buffer[..stage.output_len()];
            stage.run(parallel, &stage.window, input, 0, scratch, results);
            input = results;
        }
        return last.run(parallel, &last.window, input, 0, scratch, output);
    };
    let height = last.window.axes[bands.axis].output;
    let units = height.div_ceil(bands.unit);
    let (total, output) = (last.window.batch * units, Disjoint::new(output));
    let scratch = &mut scratch[..bands.buffers.len() * parallel.threads()];
    parallel.for_each_chunk_with(&mut vec![(); bands.tasks], 1, scratch, &|task, _, scratch| {
        let (start, end) = (task * total / bands.tasks, (task + 1) * total / bands.tasks);
        for image in start / units..end.div_ceil(units) {
            let row_of = |unit: usize| height.min(unit.saturating_sub(image * units) * bands.unit);
            let rows = row_of(start)..row_of(end);
            // SAFETY: the rows lie in the output, and each belongs to one task.
            unsafe { bands.run(parallel.serial(), stages, (image, rows), input, scratch, &output) }
        }
    });
}
