//! Matrix multiplication: activations read in place, times weights packed once.

mod block;
mod ending;
mod layout;
mod narrow;
mod pack;
mod single;
mod strides;
mod tile;
mod widen;

pub(crate) use layout::tile_shape;
pub use layout::{Format, Layout, Packed, Scales, panel_width};
pub use pack::{Source, pack, packed_len, round_to_pairs};
pub(crate) use strides::Strides;

use crate::activation::Activation;
use crate::threads::{Disjoint, ParallelContext};
use tile::ROWS;

/// The most rows of a task. With `DEPTH_BLOCK`, its part of the left matrix stays in the L2 cache.
const ROW_BLOCK: usize = 192;
/// The most terms that are summed in registers before the output is touched.
const DEPTH_BLOCK: usize = 512;
/// The most segments in a block of depth.
const SEGMENT_BLOCK: usize = 64;
/// The most rows for which widening the weights again for each costs less than storing them widened.
const FEW_ROWS: usize = 3;
/// Up to so many rows, the time goes to fetching the weights, so no two threads may fetch the same.
const FETCH_BOUND_ROWS: usize = 32;
/// Multiplications under which waking another thread costs more than it saves.
const WORTH_SHARING: usize = 1 << 17;
/// Multiplications in a task at most, so that no thread is left long with the last one.
const MAX_TASK_WORK: usize = 1 << 28;

/// What is done to each result before it is stored: `activation(sum + bias + residual)`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Epilogue<'a> {
    /// A term for each column.
    pub bias: Option<&'a [f32]>,
    /// A term for each element, laid out as the output is.
    pub residual: Option<&'a [f32]>,
    /// Applied last.
    pub activation: Activation,
}

impl Epilogue<'_> {
    /// The same, for an output that starts `offset` columns further right.
    pub(crate) fn shifted(self, offset: usize) -> Self {
        Epilogue {
            bias: self.bias.map(|bias| &bias[offset..]),
            residual: self.residual.map(|terms| &terms[offset..]),
            ..self
        }
    }
}

/// The left matrix, where it lies. A row is `segments.len()` runs of `run` adjacent values,
/// which is how a convolution reads its windows without copying them.
#[derive(Clone, Copy)]
pub struct Left<'a> {
    pub(crate) data: &'a [f32],
    /// Where each row starts.
    pub(crate) rows: Strides,
    /// Where each run starts, from the start of its row.
    pub(crate) segments: Strides,
    pub(crate) run: usize,
}

impl<'a> Left<'a> {
    /// `rows` rows of `depth` values, `stride` apart.
    #[inline]
    pub fn new(data: &'a [f32], rows: usize, depth: usize, stride: usize) -> Self {
        Left { data, rows: Strides::new(&[(rows, stride)]), segments: Strides::new(&[]), run: depth }
    }

    fn depth(&self) -> usize {
        self.segments.len().saturating_mul(self.run)
    }

    /// Blocks of depth, of nearly equal size: the first segment, how many, and the part of each.
    fn depth_blocks(&self) -> impl Iterator<Item = (usize, usize, std::ops::Range<usize>)> {
        let (segments, run) = (self.segments.len(), self.run);
        let together = even_size(segments, (DEPTH_BLOCK / run.max(1)).clamp(1, SEGMENT_BLOCK), 1);
        let piece = even_size(run, DEPTH_BLOCK, layout::CODE_STEP);
        (0..segments).step_by(together).flat_map(move |first| {
            let count = together.min(segments - first);
            (0..run.max(1)).step_by(piece).map(move |start| (first, count, start..run.min(start + piece)))
        })
    }
}

/// The size, a multiple of `unit`, that splits `total` most evenly into parts of `most` or fewer.
#[inline]
fn even_size(total: usize, most: usize, unit: usize) -> usize {
    let size = if total <= most { total } else { total.div_ceil(total.div_ceil(most)) };
    size.max(1).next_multiple_of(unit)
}

/// What a product of bytes needs beside its factors. All but `large` and `factors` are words of `i32`.
#[derive(Clone, Copy)]
pub(crate) struct Integers<'a> {
    /// For each row of words of each panel, whether two adjacent products might not fit 16 bits.
    pub large: &'a [u8],
    /// A term for each column.
    pub offsets: &'a [f32],
    /// A factor for each row and one for each column, whose products are added too.
    pub corrections: Option<(&'a [f32], &'a [f32])>,
    /// One for each column. With them the sums become floats, and go on to the epilogue.
    pub factors: Option<&'a [f32]>,
}

/// Sets the rows of `output`, which are `stride` apart, to `epilogue(left × right)`.
pub fn gemm(
    parallel: ParallelContext,
    left: &Left,
    right: &Packed,
    epilogue: &Epilogue,
    output: &mut [f32],
    stride: usize,
) {
    multiply(parallel, (left, right), None, epilogue, output, stride)
}

/// As [`gemm`], for bytes too.
pub(crate) fn multiply(
    parallel: ParallelContext,
    (left, right): (&Left, &Packed),
    integers: Option<&Integers>,
    epilogue: &Epilogue,
    output: &mut [f32],
    stride: usize,
) {
    let (rows, columns, format) = (left.rows.len(), right.columns, right.format);
    if rows == 0 || columns == 0 {
        return;
    }
    let extent = (rows - 1).saturating_mul(stride).saturating_add(columns);
    assert!(columns <= stride && extent <= output.len());
    assert!(epilogue.bias.is_none_or(|bias| columns <= bias.len()));
    assert!(epilogue.residual.is_none_or(|residual| extent <= residual.len()));
    assert_eq!(left.depth(), if format.is_widened() { right.depth } else { format.words(right.depth) });
    assert!(left.segments.len() == 1 || (left.segments.len() > 0 && !format.is_widened()));
    let reach = left.rows.extent().saturating_add(left.segments.extent()).saturating_add(left.run) - 2;
    assert!(left.run == 0 || reach <= left.data.len());
    assert_eq!(integers.is_some(), format == Format::Bytes);
    if let Some(Integers { offsets, corrections, factors, .. }) = integers {
        assert!(offsets.len() == columns && factors.is_none_or(|factors| factors.len() == columns));
        assert!(corrections.is_none_or(|(of_rows, of_columns)| (of_rows.len(), of_columns.len()) == (rows, columns)));
    }

    let work = (rows * columns).saturating_mul(right.depth);
    let parallel = if work < WORTH_SHARING { parallel.serial() } else { parallel };
    let product = Product { left, right, integers, epilogue, output: Disjoint::new(output), stride };
    let few_rows = if format.is_widened() { FEW_ROWS } else { usize::from(format == Format::F32) };
    if rows <= few_rows && left.segments.len() == 1 && left.run > 0 {
        // SAFETY: the sizes were checked above.
        return unsafe { product.row_by_row(parallel) };
    }
    let (task_rows, task_panels) = task_size(rows, right, parallel.threads());
    let column_tasks = right.panels().div_ceil(task_panels);
    parallel.for_each(rows.div_ceil(task_rows) * column_tasks, &|task, _| {
        let (row, panel) = (task / column_tasks * task_rows, task % column_tasks * task_panels);
        let (rows, panels) = (row..rows.min(row + task_rows), panel..right.panels().min(panel + task_panels));
        // SAFETY: the sizes were checked above, and no two tasks share an output element.
        unsafe {
            if format == Format::Narrow {
                product.narrow_block(parallel, rows)
            } else {
                product.block(parallel, rows, panels)
            }
        }
    });
}

/// The rows and panels of a task: as many as the cache holds, but enough tasks to share evenly.
fn task_size(rows: usize, right: &Packed, threads: usize) -> (usize, usize) {
    if threads == 1 && rows <= ROW_BLOCK && (rows * right.columns).saturating_mul(right.depth) <= MAX_TASK_WORK {
        return (rows, right.panels());
    }
    let wanted = if threads == 1 { 1 } else { 4 * threads };
    let wanted = if rows <= FETCH_BOUND_ROWS && right.panels() >= threads { threads } else { wanted };
    let mut task_rows = even_size(rows, ROW_BLOCK, ROWS);
    let column_tasks = wanted.div_ceil(rows.div_ceil(task_rows)).min(right.panels());
    if rows.div_ceil(task_rows) * column_tasks < wanted {
        task_rows = rows.div_ceil(wanted.div_ceil(column_tasks)).next_multiple_of(ROWS);
    }
    let most_panels = MAX_TASK_WORK / (task_rows * right.width).saturating_mul(right.depth.max(1));
    (task_rows, right.panels().div_ceil(column_tasks).min(most_panels.max(1)))
}

struct Product<'a> {
    left: &'a Left<'a>,
    right: &'a Packed<'a>,
    integers: Option<&'a Integers<'a>>,
    epilogue: &'a Epilogue<'a>,
    output: Disjoint<'a, f32>,
    stride: usize,
}

#[cfg(test)]
mod tests;
