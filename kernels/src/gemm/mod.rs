//! Matrix multiplication: activations read in place, times weights packed once.

mod lattice;
mod pack;
mod tile;

pub(crate) use lattice::Lattice;
pub use pack::panel_width;
pub use pack::{Packed, Source, pack, packed_len};

use crate::activation::{Activation, Block};
use crate::isa::{Isa, dispatch};
use crate::threads::{Disjoint, Team};
use tile::{Ending, ROWS, Tile};

/// The most rows of a task. With `DEPTH_BLOCK`, its part of the left matrix stays in the L2 cache.
const ROW_BLOCK: usize = 192;
/// The most terms that are summed in registers before the output is touched.
const DEPTH_BLOCK: usize = 512;
/// The most segments in a block of depth.
const SEGMENT_BLOCK: usize = 64;
/// Multiplications under which waking another thread costs more than it saves.
const WORTH_SHARING: usize = 1 << 17;
/// Multiplications in a task at most, so that an interrupted run ends soon.
const LARGEST_TASK: usize = 1 << 28;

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
    pub(crate) rows: Lattice,
    /// Where each run starts, from the start of its row.
    pub(crate) segments: Lattice,
    pub(crate) run: usize,
}

impl<'a> Left<'a> {
    /// `rows` rows of `depth` values, `stride` apart.
    pub fn new(data: &'a [f32], rows: usize, depth: usize, stride: usize) -> Self {
        Left { data, rows: Lattice::new(&[(rows, stride)]), segments: Lattice::new(&[]), run: depth }
    }

    /// Blocks of depth, of nearly equal size: the first segment, how many, and the part of each.
    fn depth_blocks(&self) -> impl Iterator<Item = (usize, usize, std::ops::Range<usize>)> {
        let (segments, run) = (self.segments.len(), self.run);
        let together = even_size(segments, (DEPTH_BLOCK / run.max(1)).clamp(1, SEGMENT_BLOCK), 1);
        let piece = even_size(run, DEPTH_BLOCK, 16);
        (0..segments).step_by(together).flat_map(move |first| {
            let count = together.min(segments - first);
            (0..run.max(1)).step_by(piece).map(move |start| (first, count, start..run.min(start + piece)))
        })
    }
}

/// The size, a multiple of `unit`, that splits `total` most evenly into parts of `most` or fewer.
fn even_size(total: usize, most: usize, unit: usize) -> usize {
    total.div_ceil(total.div_ceil(most).max(1)).max(1).next_multiple_of(unit)
}

/// Sets the rows of `output`, which are `stride` apart, to `epilogue(left × right)`.
pub fn gemm(team: Team, left: &Left, right: &Packed, epilogue: &Epilogue, output: &mut [f32], stride: usize) {
    let (rows, columns) = (left.rows.len(), right.columns);
    if rows == 0 || columns == 0 {
        return;
    }
    let extent = Lattice::new(&[(rows, stride), (columns, 1)]).extent();
    assert!(columns <= stride && extent <= output.len());
    assert!(epilogue.bias.is_none_or(|bias| columns <= bias.len()));
    assert!(epilogue.residual.is_none_or(|residual| extent <= residual.len()));
    assert!(left.segments.len() > 0 && left.segments.len().checked_mul(left.run) == Some(right.depth));
    let reach = left.rows.extent().saturating_add(left.segments.extent()).saturating_add(left.run) - 2;
    assert!(left.run == 0 || reach <= left.data.len());

    let work = (rows * columns).saturating_mul(right.depth);
    let team = if work < WORTH_SHARING { team.alone() } else { team };
    let (task_rows, task_panels) = task_size(rows, right, team.size());
    let column_tasks = right.panels().div_ceil(task_panels);
    let product = Product { left, right, epilogue, output: Disjoint::new(output), stride };
    team.for_each(rows.div_ceil(task_rows) * column_tasks, &|task, _| {
        let (row, panel) = (task / column_tasks * task_rows, task % column_tasks * task_panels);
        // SAFETY: the sizes were checked above, and no two tasks share an output element.
        unsafe { product.block(row..rows.min(row + task_rows), panel..right.panels().min(panel + task_panels)) }
    });
}

/// The rows and panels of a task: as many as the cache holds, but enough tasks to share evenly.
fn task_size(rows: usize, right: &Packed, threads: usize) -> (usize, usize) {
    let wanted = if threads == 1 { 1 } else { 4 * threads };
    let mut task_rows = even_size(rows, ROW_BLOCK, ROWS);
    let column_tasks = wanted.div_ceil(rows.div_ceil(task_rows)).min(right.panels());
    if rows.div_ceil(task_rows) * column_tasks < wanted {
        task_rows = rows.div_ceil(wanted.div_ceil(column_tasks)).next_multiple_of(ROWS);
    }
    let most_panels = LARGEST_TASK / (task_rows * right.width).saturating_mul(right.depth.max(1));
    (task_rows, right.panels().div_ceil(column_tasks).min(most_panels.max(1)))
}

struct Product<'a> {
    left: &'a Left<'a>,
    right: &'a Packed<'a>,
    epilogue: &'a Epilogue<'a>,
    output: Disjoint<'a, f32>,
    stride: usize,
}

impl Product<'_> {
    /// # Safety
    /// The sizes must be as [`gemm`] checks them, and nothing else may use this part of the output.
    unsafe fn block(&self, rows: std::ops::Range<usize>, panels: std::ops::Range<usize>) {
        let Product { left, right, epilogue, stride, .. } = *self;
        let isa: Isa = right.isa;
        let (bounds, afterwards) = epilogue.activation.split();
        let (mut row_starts, mut segment_starts) = ([0; ROW_BLOCK], [0; SEGMENT_BLOCK]);
        let row_starts = &mut row_starts[..rows.len()];
        left.rows.fill(rows.start, row_starts);

        let mut done = 0;
        for (first_segment, count, part) in left.depth_blocks() {
            let segments = &mut segment_starts[..count];
            left.segments.fill(first_segment, segments);
            let depth = count * part.len();
            let last = done + depth == right.depth;
            for panel in panels.clone() {
                let (column, columns) = right.columns_of(panel);
                let at = rows.start * stride + column;
                let next = if panel + 1 < panels.end {
                    right.address(panel + 1, done)
                } else if last {
                    right.address(panels.end % right.panels(), 0)
                } else {
                    right.address(panels.start, done + depth)
                };
                let tile = Tile {
                    left: left.data.as_ptr().wrapping_add(part.start),
                    segments,
                    run: part.len(),
                    panel: right.address(panel, done),
                    next_panel: next.cast(),
                    output: self.output.as_ptr().wrapping_add(at),
                    stride,
                    columns,
                    accumulate: done > 0,
                    ending: last.then(|| Ending {
                        bias: epilogue.bias.map(|bias| bias[column..].as_ptr()),
                        residual: epilogue.residual.map(|residual| residual[at..].as_ptr()),
                        bounds,
                    }),
                };
                // SAFETY: the caller's promise covers every address that the tiles reach.
                dispatch!(isa, |s| unsafe { tile.run_down(s, row_starts) });
                if let Some(activation) = afterwards.filter(|_| last) {
                    let strip = Block { source: tile.output, target: tile.output, rows: rows.len(), columns, stride };
                    // SAFETY: the strip is what the tiles just wrote.
                    unsafe { activation.map_block(isa, strip) }
                }
            }
            done += depth;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, noise};
    use crate::threads::ThreadPool;

    /// Multiplies matrices whose rows have gaps between them, and compares with a plain loop.
    fn check(isa: Isa, team: Team, [rows, depth, columns]: [usize; 3], variant: usize) -> Vec<f32> {
        let (left_stride, stride) = (depth + 3, columns + 2);
        let (a, b) = (noise(rows * left_stride, 1), noise(depth * columns, 2));
        let (bias, residual) = (noise(columns, 3), noise(rows * stride, 4));
        let (row_stride, column_stride) = if variant.is_multiple_of(2) { (columns, 1) } else { (1, depth) };
        let epilogue = Epilogue {
            bias: (variant & 2 != 0).then_some(&bias[..]),
            residual: (variant & 4 != 0).then_some(&residual[..]),
            activation: [Activation::Identity, Activation::RELU, Activation::Gelu][variant % 3],
        };
        let mut storage = vec![f32::NAN; packed_len(isa, depth, columns)];
        let source = Source::matrix(&b, [depth, columns], [row_stride, column_stride]).times(0.5);
        let packed = pack(isa, team, &source, &mut storage);
        let mut output = vec![7.0; rows * stride];
        gemm(team, &Left::new(&a, rows, depth, left_stride), &packed, &epilogue, &mut output, stride);

        let plain = |at: usize| {
            let (row, column) = (at / stride, at % stride);
            if column >= columns {
                return 7.0;
            }
            let term =
                |k: usize| f64::from(a[row * left_stride + k]) * f64::from(b[k * row_stride + column * column_stride]);
            let added =
                epilogue.bias.map_or(0.0, |bias| bias[column]) + epilogue.residual.map_or(0.0, |terms| terms[at]);
            epilogue.activation.exact(0.5 * (0..depth).map(term).sum::<f64>() + f64::from(added))
        };
        assert_close(
            &output,
            &(0..output.len()).map(plain).collect::<Vec<_>>(),
            3e-5,
            (isa, rows, depth, columns, variant),
        );
        output
    }

    #[test]
    fn every_tile_size_matches_a_plain_loop() {
        for isa in Isa::available() {
            for rows in 0..14 {
                for columns in (0..70).chain([127, 129]) {
                    check(isa, Team::default(), [rows, (rows + columns) % 11, columns], rows * 7 + columns);
                }
            }
        }
    }

    #[test]
    fn large_products_match_a_plain_loop_and_do_not_depend_on_the_threads() {
        let pool = ThreadPool::new(3).unwrap();
        for isa in Isa::available() {
            for (variant, size) in
                [[1, 1100, 300], [200, 513, 70], [49, 1030, 130], [400, 64, 16], [17, 600, 200]].into_iter().enumerate()
            {
                assert_eq!(
                    check(isa, Team::default(), size, variant + 4),
                    check(isa, Team::new(&pool), size, variant + 4)
                );
            }
        }
    }
}
