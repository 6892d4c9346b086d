//! Exact products of matrices of bytes, and weights of a few bits.
//!
//! The processor multiplies unsigned bytes by signed ones, so a factor of the other kind is moved by
//! 128, and its zero point with it. Zero points are taken off afterwards, by the sums of rows and
//! columns. Sums wrap around at 32 bits, and nothing saturates.

pub mod blocks;
mod tile;

use std::ops::Range;

use crate::isa::{Isa, dispatch};
use crate::threads::{Disjoint, Team};
use tile::{COLUMNS, Quad, ROWS, Step};

/// The rows of a task, which all meet one panel while that is in the cache.
const TASK_ROWS: usize = 64;
/// Multiplications under which waking another thread costs more than it saves.
const WORTH_SHARING: usize = 1 << 19;

/// Bytes that are read as `u8` or as `i8`.
#[derive(Clone, Copy)]
pub struct Bytes<'a> {
    /// Their bits.
    pub bits: &'a [u8],
    /// Whether they are `i8`.
    pub signed: bool,
}

/// What turns a byte of one kind into one of the other.
fn flip(needed: bool) -> u8 {
    if needed { 0x80 } else { 0 }
}

/// The quads of a packed row or column. The last holds its sum.
fn quads(depth: usize) -> usize {
    depth.div_ceil(4) + 1
}

/// The bytes that [`pack`] fills.
pub fn packed_len(depth: usize, columns: usize) -> usize {
    columns.div_ceil(COLUMNS).saturating_mul(quads(depth)).saturating_mul(size_of::<Step>())
}

/// The bytes of scratch memory that a product takes.
pub fn scratch_len(rows: usize, depth: usize) -> usize {
    rows.saturating_mul(quads(depth) * size_of::<Quad>())
}

/// Lays out a row-major right factor as panels of signed bytes, the same for every [`Isa`].
pub fn pack(team: Team, right: Bytes, [depth, columns]: [usize; 2], packed: &mut [u8]) {
    assert!(right.bits.len() == depth * columns && packed.len() == packed_len(depth, columns));
    let (panels, flip) = (packed.as_chunks_mut().0.as_chunks_mut().0, flip(!right.signed));
    team.for_each_chunk(panels, quads(depth), &|start, panel: &mut [Step]| {
        let (first, mut sums) = (start / quads(depth) * COLUMNS, [0i32; COLUMNS]);
        panel.fill([[0; 4]; COLUMNS]);
        for (at, row) in right.bits.chunks_exact(columns).enumerate() {
            for ((quad, sum), byte) in panel[at / 4].iter_mut().zip(&mut sums).zip(&row[first..]) {
                quad[at % 4] = byte ^ flip;
                *sum = sum.wrapping_add(((byte ^ flip) as i8).into());
            }
        }
        panel[quads(depth) - 1] = sums.map(i32::to_ne_bytes);
    });
}

/// `(left - left_zero) × (right - right_zeros) + bias`.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    /// Rows, depth and columns.
    pub sizes: [usize; 3],
    /// Row-major.
    pub left: Bytes<'a>,
    /// Of the kind of `left`.
    pub left_zero: u8,
    /// What [`pack`] made.
    pub right: &'a [u8],
    /// One for each column, or one for all; of the kind that was packed.
    pub right_zeros: Bytes<'a>,
    /// One for each column, or one for all.
    pub bias: &'a [i32],
}

/// The values for one panel's columns, from a list of one for each column or one for all.
#[inline(always)]
fn spread<T: Copy>(list: &[T], columns: &Range<usize>) -> [T; COLUMNS] {
    let mut values = [list[0]; COLUMNS];
    if list.len() > 1 {
        values[..columns.len()].copy_from_slice(&list[columns.clone()]);
    }
    values
}

/// What becomes of a sum, given its column's factor and term.
trait Output: Copy + Send {
    fn of(sum: i32, factor: f32, term: f32) -> Self;
}

impl Output for i32 {
    #[inline(always)]
    fn of(sum: i32, _factor: f32, _term: f32) -> i32 {
        sum
    }
}

impl Output for f32 {
    #[inline(always)]
    fn of(sum: i32, factor: f32, term: f32) -> f32 {
        sum as f32 * factor + term
    }
}

impl Product<'_> {
    /// Sets the row-major `output` to the product.
    pub fn exact(&self, isa: Isa, team: Team, scratch: &mut [u8], output: &mut [i32]) {
        self.run(isa, team, [&[1.0], &[0.0]], scratch, output);
    }

    /// Sets it to `product * factors + terms`. Each list has a value for each column, or one for all.
    pub fn scaled(&self, isa: Isa, team: Team, lists: [&[f32]; 2], scratch: &mut [u8], output: &mut [f32]) {
        self.run(isa, team, lists, scratch, output);
    }

    /// Copies the left factor as unsigned bytes, with each row padded to whole quads and followed by its sum.
    fn pack_left(&self, isa: Isa, team: Team, packed: &mut [Quad]) {
        let (depth, flip) = (self.sizes[1], flip(self.left.signed));
        team.for_each_chunk(packed, TASK_ROWS * quads(depth), &|start, rows| {
            dispatch!(isa, |_simd| {
                for (row, at) in rows.chunks_exact_mut(quads(depth)).zip(start / quads(depth)..) {
                    let ((bytes, padding), mut sum) = (row.as_flattened_mut().split_at_mut(depth), 0i32);
                    for (to, byte) in bytes.iter_mut().zip(&self.left.bits[at * depth..]) {
                        *to = byte ^ flip;
                        sum = sum.wrapping_add((byte ^ flip).into());
                    }
                    padding.fill(0);
                    row[quads(depth) - 1] = sum.to_ne_bytes();
                }
            })
        });
    }

    fn run<T: Output>(&self, isa: Isa, team: Team, lists: [&[f32]; 2], scratch: &mut [u8], output: &mut [T]) {
        let [rows, depth, columns] = self.sizes;
        assert!(self.left.bits.len() == rows * depth && Some(output.len()) == rows.checked_mul(columns));
        let team = if output.len().saturating_mul(depth) < WORTH_SHARING { team.alone() } else { team };
        let left = scratch[..scratch_len(rows, depth)].as_chunks_mut().0;
        self.pack_left(isa, team, left);
        let (left, output, panels) = (&*left, Disjoint::new(output), columns.div_ceil(COLUMNS));
        team.for_each(rows.div_ceil(TASK_ROWS) * panels, &|task, _| {
            let (row, column) = (task / panels * TASK_ROWS, task % panels * COLUMNS);
            let block = [row..rows.min(row + TASK_ROWS), column..columns.min(column + COLUMNS)];
            // SAFETY: the output's size was checked above, and no two tasks share an element of it.
            dispatch!(isa, |_simd| unsafe { self.block(isa, left, lists, block, &output) })
        });
    }

    /// # Safety
    /// The block must lie within `output`, and nothing else may use it meanwhile.
    #[inline(always)]
    unsafe fn block<T: Output>(
        &self,
        isa: Isa,
        left: &[Quad],
        [factors, terms]: [&[f32]; 2],
        [rows, columns]: [Range<usize>; 2],
        output: &Disjoint<T>,
    ) {
        let (depth, quads) = (self.sizes[1], quads(self.sizes[1]));
        let panel: &[Step] = &self.right.as_chunks().0.as_chunks().0[columns.start / COLUMNS * quads..][..quads];
        let (steps, column_sums) = (&panel[..quads - 1], &panel[quads - 1]);
        let (factors, terms) = (spread(factors, &columns), spread(terms, &columns));
        let left_zero = i32::from(self.left_zero ^ flip(self.left.signed));
        let (mut zeros, mut offsets) = ([0; COLUMNS], spread(self.bias, &columns));
        for (at, zero) in spread(self.right_zeros.bits, &columns).into_iter().enumerate() {
            zeros[at] = i32::from((zero ^ flip(!self.right_zeros.signed)) as i8);
            let centred_sum = i32::from_ne_bytes(column_sums[at]).wrapping_sub(zeros[at].wrapping_mul(depth as i32));
            offsets[at] = offsets[at].wrapping_sub(left_zero.wrapping_mul(centred_sum));
        }
        let mut tile = [[0; COLUMNS]; ROWS];
        for first in rows.clone().step_by(ROWS) {
            let tile = &mut tile[..ROWS.min(rows.end - first)];
            tile::multiply(isa, &left[first * quads..], quads, steps, tile);
            for (sums, row) in tile.iter().zip(first..) {
                let row_sum = i32::from_ne_bytes(left[row * quads + quads - 1]);
                // SAFETY: it is a part of the block.
                let results = unsafe { output.slice(row * self.sizes[2] + columns.start, columns.len()) };
                for (result, at) in results.iter_mut().zip(0..COLUMNS) {
                    let sum = sums[at].wrapping_add(offsets[at]).wrapping_sub(zeros[at].wrapping_mul(row_sum));
                    *result = T::of(sum, factors[at], terms[at]);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{bytes, noise};
    use crate::threads::ThreadPool;

    fn check(sizes @ [rows, depth, columns]: [usize; 3], [a, b, zeros]: [&[u8]; 3], a_zero: u8) {
        let (pool, bias): (_, Vec<i32>) = (ThreadPool::new(2).unwrap(), (-9..).take(columns).collect());
        for [a_signed, b_signed] in [[false, true], [false, false], [true, true], [true, false]] {
            let value = |byte: u8, signed| if signed { i64::from(byte as i8) } else { i64::from(byte) };
            let plain = |at: usize| {
                let (row, column) = (at / columns, at % columns);
                let left = |k: usize| value(a[row * depth + k], a_signed) - value(a_zero, a_signed);
                let right =
                    |k: usize| value(b[k * columns + column], b_signed) - value(zeros[column % zeros.len()], b_signed);
                (0..depth).fold(i64::from(bias[column]), |sum, k| sum + left(k) * right(k)) as i32
            };
            let expected: Vec<i32> = (0..rows * columns).map(plain).collect();
            let (team, mut right) = (Team::new(&pool), vec![7; packed_len(depth, columns)]);
            pack(team, Bytes { bits: b, signed: b_signed }, [depth, columns], &mut right);
            let (left, right_zeros) = (Bytes { bits: a, signed: a_signed }, Bytes { bits: zeros, signed: b_signed });
            let product = Product { sizes, left, left_zero: a_zero, right: &right, right_zeros, bias: &bias };
            for isa in Isa::available() {
                let (mut sums, mut floats) = (vec![7; expected.len()], vec![7.0; expected.len()]);
                let (mut scratch, terms) = (vec![7; scratch_len(rows, depth)], noise(columns, 4));
                product.exact(isa, team, &mut scratch, &mut sums);
                assert!(sums == expected, "{isa:?} {sizes:?} {a_signed} {b_signed}");
                product.scaled(isa, team, [&[0.3], &terms], &mut scratch, &mut floats);
                assert!((0..sums.len()).all(|at| floats[at] == sums[at] as f32 * 0.3 + terms[at % columns]));
            }
        }
    }

    #[test]
    fn products_are_those_of_a_plain_loop() {
        for sizes @ [rows, depth, columns] in [[1, 1, 1], [3, 0, 5], [4, 8, 64], [7, 13, 65], [70, 67, 130]] {
            for zeros in [1, columns] {
                check(sizes, [&bytes(rows * depth, 1), &bytes(depth * columns, 2), &bytes(zeros, 3)], 201);
            }
        }
    }

    #[test]
    fn extremes_do_not_saturate_and_long_sums_wrap() {
        for (a, b) in [(0xff, 0x7f), (0xff, 0x80), (0x80, 0x80), (0xff, 0xff), (0x7f, 0x00)] {
            check([5, 9, 2], [&[a; 45], &[b; 18], &[!b]], !a);
        }
        check([1, 70_000, 1], [&[0xff; 70_000], &[0x80; 70_000], &[0]], 0);
    }
}
