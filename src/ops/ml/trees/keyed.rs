//! Fast traversal of deep trees for large batches. Features are converted once, for all trees, to integer keys with the
//! same order, so that each step is a subtraction followed by an add with carry.

use std::array::from_fn;

use super::forest::{Forest, LANES, MAX_BLOCK_ROWS, Node, TREES_PER_CHECK, Weight};
use crate::ops::prelude::*;
use crate::ops::reduce::integer_key as key;

/// The key of NaN, which is outside every interval. Column 0 holds it for every row, and leaves test that column.
const MISSING: u32 = u32::MAX;
/// The number of steps between checks of whether all lanes have reached a leaf.
const STEPS_PER_CHECK: u32 = 4;

type Keys = [u32; LANES];

#[derive(Clone, Copy, Default)]
#[repr(align(16))]
struct KeyedNode {
    /// Keys in `low..=low + span` are inside. In a leaf, `low` is the index of its first weight and `span` is their
    /// count.
    low: u32,
    span: u32,
    column: u32,
    /// The child for a key outside the interval; the child for a key inside is `next + 1`. A leaf points to itself.
    next: u32,
}

/// Gives bit-identical results to the [`Forest`] that it is built from.
pub struct KeyedForest {
    forest: Forest<f32>,
    /// The roots, followed by the two children of each test.
    keyed_nodes: Vec<KeyedNode>,
    /// The feature of each column after the first.
    features: Vec<u32>,
}

impl KeyedForest {
    /// Returns a `KeyedForest`, or the plain `Forest` if keys would be slower or would change the results.
    pub fn build_or_fall_back(mut forest: Forest<f32>) -> Built {
        let is_test = |&node: &usize| forest.nodes[node].next != [node as u32; 2];
        let tests: Vec<usize> = (0..forest.nodes.len()).filter(is_test).collect();
        let mut features: Vec<u32> = tests.iter().map(|&node| forest.nodes[node].feature).collect();
        features.sort_unstable();
        features.dedup();
        let worth_keys = features.len() <= forest.trees.iter().map(|tree| tree.height as usize).sum();
        // With one target, the plain traversal sums a leaf's weights first, which would round differently.
        let same_order = forest.targets > 1 || (0..forest.nodes.len()).all(|node| forest.weights_of(node).len() <= 1);
        if !(forest.is_additive() && worth_keys && same_order) {
            return built(forest);
        }

        // Giving every leaf at least one weight makes the loop over its weights predictable.
        let zero_weight = forest.weights.len() as u32;
        forest.weights.push(Weight { target: 0, value: 0.0 });
        let keyed_node = |(index, node): (usize, u32)| {
            let Ok(test) = tests.binary_search(&(node as usize)) else {
                let count = forest.weights_of(node as usize).len() as u32;
                let low = if count == 0 { zero_weight } else { forest.weight_starts[node as usize] };
                return KeyedNode { low, span: count.max(1), column: 0, next: index as u32 };
            };
            let Node { low, high, feature, .. } = forest.nodes[node as usize];
            // No number has the key 0.
            let (low, span) = if low <= high { (key(low), key(high) - key(low)) } else { (0, 0) };
            let column = features.partition_point(|&other| other < feature) as u32 + 1;
            KeyedNode { low, span, column, next: (forest.trees.len() + 2 * test) as u32 }
        };
        let children = tests.iter().flat_map(|&node| forest.nodes[node].next);
        let keyed_nodes =
            forest.trees.iter().map(|tree| tree.root).chain(children).enumerate().map(keyed_node).collect();
        built(KeyedForest { forest, keyed_nodes, features })
    }

    fn columns(&self) -> usize {
        self.features.len() + 1
    }

    /// The leaves that [`LANES`] rows reach in one tree.
    #[inline]
    fn descend(&self, tree: usize, keys: &[Keys]) -> [&KeyedNode; LANES] {
        assert!(keys.len() == self.columns() && tree < self.forest.trees.len());
        // SAFETY: each lane starts at a root. A test leads to one of its two children. A leaf leads to itself, since
        // MISSING is greater than the end of its weight range.
        let keyed_node = |index: usize| unsafe { self.keyed_nodes.get_unchecked(index) };
        let (mut current, mut height) = ([tree; LANES], self.forest.trees[tree].height);
        while current.iter().fold(0, |columns, &index| columns | keyed_node(index).column) != 0 {
            for _ in 0..height.min(STEPS_PER_CHECK) {
                current = from_fn(|lane| {
                    let KeyedNode { low, span, column, next } = *keyed_node(current[lane]);
                    // SAFETY: a node's column is 0 or that of a feature, and `keys` has all the columns, as asserted
                    // above.
                    let key = unsafe { keys.get_unchecked(column as usize) }[lane];
                    next.wrapping_add(u32::from(key.wrapping_sub(low) <= span)) as usize
                });
            }
            height = height.saturating_sub(STEPS_PER_CHECK);
        }
        current.map(keyed_node)
    }

    fn add_tree(&self, tree: usize, keys: &[Keys], scores: &mut [f32]) {
        let targets = self.forest.targets;
        for (keys, scores) in keys.chunks(self.columns()).zip(scores.chunks_mut(LANES * targets)) {
            for (leaf, scores) in self.descend(tree, keys).into_iter().zip(scores.chunks_mut(targets)) {
                for &Weight { target, value } in &self.forest.weights[leaf.low as usize..][..leaf.span as usize] {
                    scores[target as usize] += value;
                }
            }
        }
    }

    fn write_keys(&self, rows: &[f32], width: usize, keys: &mut [Keys]) {
        for (keys, rows) in keys.chunks_mut(self.columns()).zip(rows.chunks(LANES * width)) {
            keys.fill([MISSING; LANES]);
            for (lane, row) in rows.chunks(width).enumerate() {
                let columns = keys[1..].iter_mut().zip(&self.features);
                columns.for_each(|(keys, &feature)| keys[lane] = key(row[feature as usize]));
            }
        }
    }
}

impl Operator for KeyedForest {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        self.forest.infer(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (rows, width, targets) = (cx.dims(0)[0], cx.dims(0)[1], self.forest.targets);
        if rows < LANES || width == 0 {
            return self.forest.run(cx);
        }
        let (parallel, x, scores) = (cx.parallel(), cx.values::<f32>(0)?, cx.output_values::<f32>(0)?);
        let block = rows.div_ceil(parallel.threads()).next_multiple_of(LANES).min(MAX_BLOCK_ROWS);
        let scratch = cx.scratch::<u32>(block * self.columns() * parallel.threads())?;
        parallel.for_each_chunk_with(scores, block * targets, scratch, &|start, scores, scratch| {
            let (keys, _) = scratch[..block * self.columns()].as_chunks_mut();
            self.write_keys(&x[start / targets * width..][..scores.len() / targets * width], width, keys);
            scores.fill(0.0);
            for tree in
                (0..self.forest.trees.len()).take_while(|tree| tree % TREES_PER_CHECK > 0 || !parallel.is_cancelled())
            {
                self.add_tree(tree, keys, scores);
            }
            self.forest.average(scores);
        });
        Ok(())
    }
}
