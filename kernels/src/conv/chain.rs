//! Convolutions and pools, each on the results of the one before.
//!
//! Large images go through the whole chain in bands of a few lines, so that what lies between two
//! stages, and the padded copies, never leave a core's cache. Each thread takes lines of its own.

use std::ops::Range;

use super::parameters::{Convolution, Operands};
use crate::conv::pooling::Pooling;
use crate::conv::window::{Axis, MAX_AXES, Window};
use crate::gemm::Epilogue;
use crate::simd::Isa;
use crate::threads::{Disjoint, ParallelContext};

/// The most stages of a chain. More would make each thread repeat more of its neighbours' lines.
pub const MAX_STAGES: usize = 3;
/// The values that a band keeps in the cache, about.
pub const BAND_LEN: usize = 96 << 10;
/// The fewest pixels of a band, and how many weights ask for one more, since each band reads them all.
const MIN_PIXELS: usize = 48;
const WEIGHTS_FOR_A_PIXEL: usize = 1024;
/// With this many pixels, a product reads its weights no more often in bands than otherwise.
const ENOUGH_PIXELS: usize = 192;
const CACHE_LINE: usize = 64 / size_of::<f32>();

/// What a stage computes.
#[derive(Clone, Copy)]
pub enum Kernel<'a> {
    /// A convolution.
    Convolution {
        /// Its sizes.
        conv: Convolution,
        /// What [`Convolution::pack`] wrote.
        packed: &'a [f32],
        /// What is done to each result.
        epilogue: Epilogue<'a>,
    },
    /// A pool.
    Pooling {
        /// The instruction set to run on.
        isa: Isa,
        /// What it takes.
        pooling: Pooling,
        /// Those of the input and of the output.
        channels: usize,
    },
}

/// One link of a chain.
#[derive(Clone, Copy)]
pub struct Stage<'a> {
    /// Its input is the output of the stage before.
    pub window: Window,
    /// What it computes.
    pub kernel: Kernel<'a>,
}

impl Stage<'_> {
    /// Of the input and of the output.
    fn channels(&self) -> [usize; 2] {
        match self.kernel {
            Kernel::Convolution { conv, .. } => [conv.group_inputs, conv.group_outputs].map(|each| conv.groups * each),
            Kernel::Pooling { channels, .. } => [channels; 2],
        }
    }

    /// The values of its whole output; `usize::MAX` where that overflows.
    pub fn output_len(&self) -> usize {
        self.window
            .axes
            .iter()
            .fold(self.window.batch.saturating_mul(self.channels()[1]), |len, axis| len.saturating_mul(axis.output))
    }

    /// Enough scratch memory for any `part` of its window that is of this size.
    fn scratch_len(&self, part: &Window) -> usize {
        let Kernel::Convolution { conv, .. } = self.kernel else { return 0 };
        part.padded_pixels().saturating_mul(conv.copied_channels(&self.window))
    }

    /// The values in a line along `axis`, of the input and of the output.
    fn line_lens(&self, axis: usize) -> [usize; 2] {
        let widen = |[input, output]: [usize; 2], axis: &Axis| {
            [input.saturating_mul(axis.input), output.saturating_mul(axis.output)]
        };
        self.window.axes[axis + 1..].iter().fold(self.channels(), widen)
    }

    /// The window of some lines of one image, and the lines of the input that it reaches.
    fn band(&self, axis: usize, lines: Range<usize>) -> (Window, Range<usize>) {
        let (mut window, reached);
        window = Window { batch: 1, ..self.window };
        (window.axes[axis], reached) = window.axes[axis].part(lines);
        (window, reached)
    }

    /// Computes a `part` of its window, whose results start at element `first` of the whole output.
    pub(super) fn run(
        &self,
        parallel: ParallelContext,
        part: &Window,
        input: &[f32],
        first: usize,
        scratch: &mut [f32],
        output: &mut [f32],
    ) {
        match self.kernel {
            Kernel::Convolution { conv, packed, mut epilogue } => {
                epilogue.residual = epilogue.residual.map(|residual| &residual[first..]);
                conv.run(parallel, part, Operands { input, packed, epilogue, scratch, output })
            }
            Kernel::Pooling { isa, pooling, channels } => pooling.run(isa, parallel, part, channels, input, output),
        }
    }
}

/// The lengths of what a chain holds beside its input and output: the output of each stage but
/// the last, and at the end the stages' own scratch memory.
#[derive(Clone, Copy, Default)]
struct Buffers([usize; MAX_STAGES]);

impl Buffers {
    fn whole(stages: &[Stage]) -> Self {
        Buffers::of(stages, |at| (stages[at].window, stages[at].output_len()))
    }

    /// For bands of up to `lines` lines of the last output.
    fn banded(stages: &[Stage], axis: usize, mut lines: usize) -> Self {
        Buffers::of(stages, |at| {
            let (stage, own) = (&stages[at], lines.min(stages[at].window.axes[axis].output));
            let part = stage.band(axis, 0..own).0;
            lines = part.axes[axis].reach();
            (part, own.saturating_mul(stage.line_lens(axis)[1]))
        })
    }

    /// `sizes` gives a stage's largest window and output, from the last stage to the first.
    fn of(stages: &[Stage], mut sizes: impl FnMut(usize) -> (Window, usize)) -> Self {
        let mut lens = [0; MAX_STAGES];
        for at in (0..stages.len()).rev() {
            let (part, output_len) = sizes(at);
            lens[MAX_STAGES - 1] = lens[MAX_STAGES - 1].max(stages[at].scratch_len(&part));
            if at + 1 < stages.len() {
                lens[at] = output_len;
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

/// How a chain is cut. Lines are those of its last output, along `axis`, and numbered through the batch.
struct Bands {
    axis: usize,
    /// The most of a band.
    lines: usize,
    tasks: usize,
    buffers: Buffers,
}

impl Bands {
    /// `None` where the stages are better run whole, one after the other.
    fn of(stages: &[Stage], threads: usize) -> Option<Bands> {
        let is_used = |axis: &usize| stages.iter().any(|stage| stage.window.axes[*axis] != Axis::UNIT);
        let (axis, last) = ((0..MAX_AXES).find(is_used)?, &stages[stages.len() - 1]);
        let (mut weights, mut grouped) = (0, false);
        for stage in stages {
            if let Kernel::Convolution { conv, packed, .. } = stage.kernel {
                // Each group is a product of its own, and too small to share among threads.
                (weights, grouped) = (weights + packed.len(), grouped || (conv.groups > 1 && !conv.is_depthwise()));
            }
        }
        if stages.iter().any(|stage| stage.output_len() == 0) || (Buffers::whole(stages).len() <= BAND_LEN && !grouped)
        {
            return None;
        }
        let (height, line_pixels) = (last.window.axes[axis].output, last.line_lens(axis)[1] / last.channels()[1]);
        let least = (weights / WEIGHTS_FOR_A_PIXEL).clamp(MIN_PIXELS, ENOUGH_PIXELS).div_ceil(line_pixels);
        let shares = (last.window.batch * height / least / threads).min(if threads == 1 { 1 } else { 3 });
        if least > height || shares == 0 {
            return None;
        }
        let [one, all] = [1, height].map(|lines| Buffers::banded(stages, axis, lines).len());
        let lines = (1 + BAND_LEN.saturating_sub(one) / (all - one).div_ceil(height).max(1)).clamp(least, height);
        Some(Bands { axis, lines, tasks: shares * threads, buffers: Buffers::banded(stages, axis, lines) })
    }

    /// Computes `lines` of one image, which are all of `output`.
    fn run(
        &self,
        parallel: ParallelContext,
        stages: &[Stage],
        (image, lines): (usize, Range<usize>),
        input: &[f32],
        scratch: &mut [f32],
        output: &mut [f32],
    ) {
        let (axis, last, [buffers @ .., scratch]) = (self.axis, stages.len() - 1, &mut self.buffers.split(scratch));
        // The lines of each stage's output that its buffer holds.
        let mut held = [const { 0..0 }; MAX_STAGES];
        held[last] = lines.clone();
        let count = lines.len().div_ceil(self.lines);
        for band in (0..count).take_while(|_| !parallel.is_cancelled()) {
            // Each stage computes only the lines that the next one lacks.
            let mut fresh = [const { 0..0 }; MAX_STAGES];
            fresh[last] = lines.start + band * lines.len() / count..lines.start + (band + 1) * lines.len() / count;
            for at in (0..last).rev() {
                if fresh[at + 1].is_empty() {
                    break;
                }
                let (needed, len) = (stages[at + 1].band(axis, fresh[at + 1].clone()).1, stages[at].line_lens(axis)[1]);
                if needed.start < held[at].end {
                    buffers[at].copy_within((needed.start - held[at].start) * len..held[at].len() * len, 0);
                }
                (fresh[at], held[at]) = (held[at].end.max(needed.start)..needed.end, needed);
            }
            for (at, stage) in stages.iter().enumerate().filter(|(at, _)| !fresh[*at].is_empty()) {
                let ((part, reached), [input_len, output_len]) =
                    (stage.band(axis, fresh[at].clone()), stage.line_lens(axis));
                let (along, (before, rest)) = (&stage.window.axes[axis], buffers.split_at_mut(at));
                let source = match before.last() {
                    Some(buffer) => &**buffer,
                    None => &input[(image * along.input + reached.start) * input_len..],
                };
                let target = if at == last { &mut *output } else { &mut *rest[0] };
                let target =
                    &mut target[(fresh[at].start - held[at].start) * output_len..][..fresh[at].len() * output_len];
                let first = (image * along.output + fresh[at].start) * output_len;
                stage.run(parallel, &part, &source[..reached.len() * input_len], first, scratch, target);
            }
        }
    }
}

/// The scratch memory that a run on a team of this size needs; `usize::MAX` where that overflows.
pub fn scratch_len(stages: &[Stage], threads: usize) -> usize {
    Bands::of(stages, threads)
        .map_or_else(|| Buffers::whole(stages).len(), |bands| bands.buffers.len().saturating_mul(threads))
}

/// Sets `output` to that of the last stage. There are from one to [`MAX_STAGES`].
pub fn run(parallel: ParallelContext, stages: &[Stage], input: &[f32], scratch: &mut [f32], output: &mut [f32]) {
    let last = &stages[stages.len() - 1];
    assert_eq!(output.len(), last.output_len());
    let Some(bands) = Bands::of(stages, parallel.threads()) else {
        let ([buffers @ .., scratch], mut input) = (Buffers::whole(stages).split(scratch), input);
        for (stage, buffer) in stages[..stages.len() - 1].iter().zip(buffers) {
            let results = &mut buffer[..stage.output_len()];
            stage.run(parallel, &stage.window, input, 0, scratch, results);
            input = results;
        }
        return last.run(parallel, &last.window, input, 0, scratch, output);
    };
    let (height, line_len) = (last.window.axes[bands.axis].output, last.line_lens(bands.axis)[1]);
    let (total, output) = (last.window.batch * height, Disjoint::new(output));
    let scratch = &mut scratch[..bands.buffers.len() * parallel.threads()];
    parallel.for_each_chunk_with(&mut vec![(); bands.tasks], 1, scratch, &|task, _, scratch| {
        let (start, end) = (task * total / bands.tasks, (task + 1) * total / bands.tasks);
        for image in start / height..end.div_ceil(height) {
            let (first, end) = (start.max(image * height), end.min((image + 1) * height));
            // SAFETY: the lines lie in the output, and each is in one task.
            let results = unsafe { output.slice(first * line_len, (end - first) * line_len) };
            bands.run(
                parallel.serial(),
                stages,
                (image, first - image * height..end - image * height),
                input,
                scratch,
                results,
            );
        }
    });
}
