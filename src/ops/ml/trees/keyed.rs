//! A forest of deep trees, in the form that many rows walk fastest. Features become integers of the same
//! order once for all trees, so that a step is a subtraction and an addition of its carry.

use std::array::from_fn;

use super::forest::{Forest, GROVE, LANES, MAX_BLOCK_ROWS, Node, Weight};
use crate::ops::prelude::*;
use crate::ops::reduce::integer_key as key;

/// The key of NaN, which no interval holds. Column 0 has it for every row, and leaves test that.
const MISSING: u32 = u32::MAX;
/// The steps between two looks at whether all the walks have ended.
const STRIDE: u32 = 4;

type Keys = [u32; LANES];

#[derive(Clone, Copy, Default)]
#[repr(align(16))]
struct Step {
    /// Keys from `low` to `low + span` are inside. Of a leaf, the first of its weights and their count.
    low: u32,
    span: u32,
    column: u32,
    /// The step for a key outside; that for one inside follows it. A leaf leads to itself.
    next: u32,
}

/// It gives the same bits as the forest that it is made of.
pub struct Keyed {
    forest: Forest<f32>,
    /// The roots, and then the two children of each test.
    steps: Vec<Step>,
    /// The feature of each column after the first.
    features: Vec<u32>,
}

impl Keyed {
    /// The faster of the two operators.
    pub fn or_plain(mut forest: Forest<f32>) -> Built {
        let is_test = |&node: &usize| forest.nodes[node].next != [node as u32; 2];
        let tests: Vec<usize> = (0..forest.nodes.len()).filter(is_test).collect();
        let mut features: Vec<u32> = tests.iter().map(|&node| forest.nodes[node].feature).collect();
        features.sort_unstable();
        features.dedup();
        let worth_keys = features.len() <= forest.trees.iter().map(|tree| tree.height as usize).sum();
        // For one target, the plain walk adds a leaf's weights to each other first.
        let same_order = forest.targets > 1 || (0..forest.nodes.len()).all(|node| forest.weights_of(node).len() <= 1);
        if !(forest.adds() && worth_keys && same_order) {
            return built(forest);
        }

        // With a weight for every leaf, the count of them is mostly predicted.
        let zero = forest.weights.len() as u32;
        forest.weights.push(Weight { target: 0, value: 0.0 });
        let step = |(at, node): (usize, u32)| {
            let Ok(test) = tests.binary_search(&(node as usize)) else {
                let count = forest.weights_of(node as usize).len() as u32;
                let low = if count == 0 { zero } else { forest.weight_starts[node as usize] };
                return Step { low, span: count.max(1), column: 0, next: at as u32 };
            };
            let Node { low, high, feature, .. } = forest.nodes[node as usize];
            // No number has the key 0.
            let (low, span) = if low <= high { (key(low), key(high) - key(low)) } else { (0, 0) };
            let column = features.partition_point(|&other| other < feature) as u32 + 1;
            Step { low, span, column, next: (forest.trees.len() + 2 * test) as u32 }
        };
        let children = tests.iter().flat_map(|&node| forest.nodes[node].next);
        let steps = forest.trees.iter().map(|tree| tree.root).chain(children).enumerate().map(step).collect();
        built(Keyed { forest, steps, features })
    }

    fn columns(&self) -> usize {
        self.features.len() + 1
    }

    /// The leaves that some rows reach in one tree.
    #[inline]
    fn descend(&self, tree: usize, keys: &[Keys]) -> [&Step; LANES] {
        assert!(keys.len() == self.columns() && tree < self.forest.trees.len());
        // SAFETY: the walks start at a root. A test leads to one of its two children, and a leaf to itself, since
        // MISSING is past the end of its weights.
        let step = |at: usize| unsafe { self.steps.get_unchecked(at) };
        let (mut at, mut height) = ([tree; LANES], self.forest.trees[tree].height);
        while at.iter().fold(0, |columns, &at| columns | step(at).column) != 0 {
            for _ in 0..height.min(STRIDE) {
                at = from_fn(|lane| {
                    let Step { low, span, column, next } = *step(at[lane]);
                    // SAFETY: a step's column is 0, or that of one of the features.
                    let key = unsafe { keys.get_unchecked(column as usize) }[lane];
                    next.wrapping_add(u32::from(key.wrapping_sub(low) <= span)) as usize
                });
            }
            height = height.saturating_sub(STRIDE);
        }
        at.map(step)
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

impl Operator for Keyed {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        self.forest.infer(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (rows, width, targets) = (cx.dims(0)[0], cx.dims(0)[1], self.forest.targets);
        if rows < LANES || width == 0 {
            return self.forest.run(cx);
        }
        let (parallel, x, scores) = (cx.parallel(), cx.values::<f32>(0)?, cx.results::<f32>(0)?);
        let block = rows.div_ceil(parallel.threads()).next_multiple_of(LANES).min(MAX_BLOCK_ROWS);
        let scratch = cx.scratch::<u32>(block * self.columns() * parallel.threads())?;
        parallel.for_each_chunk_with(scores, block * targets, scratch, &|start, scores, scratch| {
            let (keys, _) = scratch[..block * self.columns()].as_chunks_mut();
            self.write_keys(&x[start / targets * width..][..scores.len() / targets * width], width, keys);
            scores.fill(0.0);
            for tree in (0..self.forest.trees.len()).take_while(|tree| tree % GROVE > 0 || !parallel.is_cancelled()) {
                self.add_tree(tree, keys, scores);
            }
            self.forest.average(scores);
        });
        Ok(())
    }
}
