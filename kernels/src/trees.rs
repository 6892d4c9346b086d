//! Small decision trees, for many rows at once.
//!
//! Every test of a tree is made for every row, from the leaves up, and chooses between its children's
//! values. That is more tests than a walk makes, but they fill vectors and wait for no load.

use crate::simd::Simd;
use crate::simd::lanes;
use crate::simd::{Isa, dispatch};
use crate::transpose::transpose_block;

/// The rows that are taken at once.
pub const ROWS: usize = 64;
/// The places for the values of tests.
pub const SLOTS: usize = 32;

/// A leaf's value or a test's, as the sum of a slot and a constant. Slot 0 is never written, and holds zeros.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Child {
    pub slot: u8,
    pub constant: f32,
}

/// One node that is not a leaf.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    /// The column that it looks at.
    pub feature: u32,
    /// The least and the greatest value that is inside; they must be in this order.
    pub bounds: [f32; 2],
    /// For a feature outside the bounds or NaN, and for one inside.
    pub children: [Child; 2],
    /// Where its own value goes.
    pub slot: u8,
}

/// Its tests, each after its children, and the column of the scores that the last one's value is added to.
pub type Tree = (Box<[Test]>, usize);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Slot([f32; ROWS]);

/// Adds the trees, in their order, to the scores of at most [`ROWS`] rows of `width` features.
/// `scratch` must have [`ROWS`] values for each feature and each score of a row.
pub fn sweep(isa: Isa, trees: &[Tree], rows: &[f32], width: usize, scores: &mut [f32], scratch: &mut [f32]) {
    let count = rows.len() / width;
    let targets = scores.len() / count;
    assert!(count <= ROWS);
    let (features, sums) = scratch[..(width + targets) * ROWS].split_at_mut(width * ROWS);
    let mut slots = [Slot([0.0; ROWS]); SLOTS];
    dispatch!(isa, |s| {
        // SAFETY: the rows and the scores are `count` by `width` and by `targets`, and the others the reverse with room for `ROWS`.
        unsafe {
            transpose_block(s, (rows.as_ptr(), width), [count, width], (features.as_mut_ptr(), ROWS));
            transpose_block(s, (scores.as_ptr(), targets), [count, targets], (sums.as_mut_ptr(), ROWS));
        }
        let (features, _) = features.as_chunks::<ROWS>();
        for (tests, target) in trees {
            for test in tests {
                choose(s, test, &features[test.feature as usize], &mut slots);
            }
            let values = &slots[tests.last().map_or(0, |root| root.slot as usize)].0;
            for (sums, values) in
                sums[target * ROWS..][..ROWS].chunks_exact_mut(lanes(s)).zip(values.chunks_exact(lanes(s)))
            {
                s.write(sums, s.add(s.read(sums), s.read(values)));
            }
        }
        // SAFETY: as above.
        unsafe { transpose_block(s, (sums.as_ptr(), ROWS), [targets, count], (scores.as_mut_ptr(), targets)) }
    })
}

#[inline(always)]
fn choose<S: Simd>(s: S, test: &Test, features: &[f32; ROWS], slots: &mut [Slot; SLOTS]) {
    let [outside, inside] = test.children;
    let (low, high) = (s.splat(test.bounds[0]), s.splat(test.bounds[1]));
    for at in (0..ROWS).step_by(S::LANES) {
        let x = s.read(&features[at..]);
        let value = s.select(
            s.equal(s.min(high, s.max(low, x)), x),
            s.add(s.read(&slots[inside.slot as usize % SLOTS].0[at..]), s.splat(inside.constant)),
            s.add(s.read(&slots[outside.slot as usize % SLOTS].0[at..]), s.splat(outside.constant)),
        );
        s.write(&mut slots[test.slot as usize % SLOTS].0[at..], value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{noise, on_every_isa};

    #[test]
    fn a_sweep_matches_a_walk() {
        let leaf = |constant| Child { slot: 0, constant };
        let tests = [
            Test { feature: 2, bounds: [0.0, f32::INFINITY], children: [leaf(1.0), leaf(2.0)], slot: 1 },
            Test { feature: 0, bounds: [-0.5, 0.5], children: [leaf(4.0), Child { slot: 1, constant: 0.0 }], slot: 1 },
        ];
        let walk = |row: &[f32]| match row {
            _ if !(-0.5..=0.5).contains(&row[0]) => 4.0,
            _ if row[2] >= 0.0 => 2.0,
            _ => 1.0,
        };
        for (isa, count) in on_every_isa(1..=ROWS) {
            let (mut rows, mut scores) = (noise(3 * count, 1), vec![8.0; 2 * count]);
            rows.iter_mut().step_by(7).for_each(|x| *x = f32::NAN);
            sweep(isa, &[(tests.into(), 1), (tests.into(), 1)], &rows, 3, &mut scores, &mut vec![0.0; 5 * ROWS]);
            let expected: Vec<f32> = rows.chunks(3).flat_map(|row| [8.0, 8.0 + 2.0 * walk(row)]).collect();
            assert_eq!(scores, expected, "{isa:?}");
        }
    }
}
