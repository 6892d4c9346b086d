//! Branch-free evaluation of small decision trees, for many rows at once.
//!
//! Every split of a tree is evaluated for every row, bottom-up, and selects one of its children's values. That takes
//! more comparisons than a traversal, but they vectorize and have no dependent loads.

use crate::simd::Simd;
use crate::simd::lanes;
use crate::simd::{Isa, dispatch};
use crate::transpose::transpose_block;

/// The number of rows that are evaluated together.
pub const ROWS: usize = 64;
/// The number of slots for the values of internal nodes.
pub const SLOTS: usize = 32;

/// A child's value: the contents of a slot plus a constant. Leaves use slot 0, which is never written and holds zeros.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Child {
    pub slot: u8,
    pub constant: f32,
}

/// An internal node, which tests whether a feature lies in an interval.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    /// The index of the feature.
    pub feature: u32,
    /// The inclusive lower and upper bound. The lower must not exceed the upper.
    pub bounds: [f32; 2],
    /// The child for a feature that is outside the bounds or NaN, and the child for one inside.
    pub children: [Child; 2],
    /// The slot that receives this node's value.
    pub slot: u8,
}

/// A tree's internal nodes, each after its children, and the score column that the root's value is added to.
pub type Tree = (Box<[Test]>, usize);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Slot([f32; ROWS]);

/// Adds each tree's prediction, in order, to the scores of at most [`ROWS`] rows of `width` features. `scratch` must
/// have [`ROWS`] values for each feature and each score of a row.
pub fn sweep(isa: Isa, trees: &[Tree], rows: &[f32], width: usize, scores: &mut [f32], scratch: &mut [f32]) {
    let count = rows.len() / width;
    let targets = scores.len() / count;
    assert!(count <= ROWS);
    let (features, sums) = scratch[..(width + targets) * ROWS].split_at_mut(width * ROWS);
    let mut slots = [Slot([0.0; ROWS]); SLOTS];
    dispatch!(isa, |s| {
        // SAFETY: `rows` is `count` × `width` and `scores` is `count` × `targets`. `features` and `sums` have room for
        // their transposes, with rows of `ROWS`.
        unsafe {
            transpose_block(s, (rows.as_ptr(), width), [count, width], (features.as_mut_ptr(), ROWS));
            transpose_block(s, (scores.as_ptr(), targets), [count, targets], (sums.as_mut_ptr(), ROWS));
        }
        let (features, _) = features.as_chunks::<ROWS>();
        for (tests, target) in trees {
            for test in tests {
                evaluate_node(s, test, &features[test.feature as usize], &mut slots);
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
fn evaluate_node<S: Simd>(s: S, test: &Test, features: &[f32; ROWS], slots: &mut [Slot; SLOTS]) {
    let [outside, inside] = test.children;
    let (low, high) = (s.splat(test.bounds[0]), s.splat(test.bounds[1]));
    for offset in (0..ROWS).step_by(S::LANES) {
        let x = s.read(&features[offset..]);
        let value = s.select(
            s.equal(s.min(high, s.max(low, x)), x),
            s.add(s.read(&slots[inside.slot as usize % SLOTS].0[offset..]), s.splat(inside.constant)),
            s.add(s.read(&slots[outside.slot as usize % SLOTS].0[offset..]), s.splat(outside.constant)),
        );
        s.write(&mut slots[test.slot as usize % SLOTS].0[offset..], value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{on_every_isa, random_floats};

    #[test]
    fn sweep_matches_a_tree_traversal() {
        let leaf = |constant| Child { slot: 0, constant };
        let tests = [
            Test { feature: 2, bounds: [0.0, f32::INFINITY], children: [leaf(1.0), leaf(2.0)], slot: 1 },
            Test { feature: 0, bounds: [-0.5, 0.5], children: [leaf(4.0), Child { slot: 1, constant: 0.0 }], slot: 1 },
        ];
        let traverse = |row: &[f32]| match row {
            _ if !(-0.5..=0.5).contains(&row[0]) => 4.0,
            _ if row[2] >= 0.0 => 2.0,
            _ => 1.0,
        };
        for (isa, count) in on_every_isa(1..=ROWS) {
            let (mut rows, mut scores) = (random_floats(3 * count, 1), vec![8.0; 2 * count]);
            rows.iter_mut().step_by(7).for_each(|x| *x = f32::NAN);
            sweep(isa, &[(tests.into(), 1), (tests.into(), 1)], &rows, 3, &mut scores, &mut vec![0.0; 5 * ROWS]);
            let expected: Vec<f32> = rows.chunks(3).flat_map(|row| [8.0, 8.0 + 2.0 * traverse(row)]).collect();
            assert_eq!(scores, expected, "{isa:?}");
        }
    }
}
