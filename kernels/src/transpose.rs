//! Transposing matrices of 32-bit elements.

use crate::isa::{Isa, dispatch};
use crate::threads::Team;

/// Rows of the input that are read side by side. Their cache lines must all stay in the first level.
const BAND: usize = 16;
/// Elements in a task, about.
const TASK_SIZE: usize = 1 << 15;

/// Transposes each of the matrices of `[rows, columns]` in `input`.
pub fn transpose(isa: Isa, team: Team, input: &[u32], [rows, columns]: [usize; 2], output: &mut [u32]) {
    assert_eq!(input.len(), output.len());
    let lines_in_task = (TASK_SIZE / rows.max(1)).max(1).next_multiple_of(BAND.min(columns.max(1)));
    team.for_each_chunk(output, lines_in_task * rows, &|start, mut chunk| {
        let mut line = start / rows;
        while !chunk.is_empty() {
            let (matrix, column) = (line / columns, line % columns);
            let count = (columns - column).min(chunk.len() / rows).min(16 * BAND);
            let (lines, rest) = chunk.split_at_mut(count * rows);
            let source = &input[matrix * rows * columns + column..];
            dispatch!(isa, |_s| copy_columns(source, rows, columns, lines));
            (line, chunk) = (line + count, rest);
        }
    });
}

/// Sets each line of `rows` elements to the next column of `source`.
#[inline(always)]
fn copy_columns(source: &[u32], rows: usize, stride: usize, lines: &mut [u32]) {
    for first in (0..rows).step_by(BAND) {
        for (column, line) in lines.chunks_exact_mut(rows).enumerate() {
            for (to, row) in line[first..].iter_mut().zip(first..first + BAND) {
                *to = source[row * stride + column];
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transposing_matches_a_plain_loop() {
        for (isa, [rows, columns]) in Isa::available()
            .into_iter()
            .flat_map(|isa| [[1, 1], [3, 700], [700, 3], [33, 47], [300, 290]].map(|size| (isa, size)))
        {
            let input: Vec<u32> = (0..3 * rows * columns).map(|at| at as u32).collect();
            let mut output = vec![0; input.len()];
            transpose(isa, Team::default(), &input, [rows, columns], &mut output);
            let plain =
                |at: usize| input[at / (rows * columns) * rows * columns + at % rows * columns + at / rows % columns];
            assert!((0..input.len()).all(|at| output[at] == plain(at)), "{isa:?} {rows}x{columns}");
        }
    }
}
