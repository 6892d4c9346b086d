//! Tree traversal. The direction taken at a node is unpredictable, so each step is branchless, and several traversals
//! are interleaved to hide the latency of their loads.

use std::array::from_fn;

use cameo_kernels::threads::ParallelContext;

use crate::ops::prelude::*;

/// The number of interleaved traversals.
pub const LANES: usize = 8;
/// The maximum number of rows that go through a tree while it is in the cache.
pub const MAX_BLOCK_ROWS: usize = 128;
/// The number of trees between cancellation checks.
pub const TREES_PER_CHECK: usize = 32 * LANES;

/// An interval test, or a leaf. A leaf points to itself, and its `low` holds the sum of its weights, which is all that
/// a single-target model needs.
#[derive(Clone, Copy)]
pub struct Node<T> {
    pub low: T,
    pub high: T,
    pub feature: u32,
    /// The child for a feature outside `low..=high`, and the child for one inside.
    pub next: [u32; 2],
}

#[derive(Clone, Copy)]
pub struct Tree {
    pub root: u32,
    pub height: u32,
}

/// A leaf's contribution to one target.
#[derive(Clone, Copy)]
pub struct Weight<T> {
    pub target: u32,
    pub value: T,
}

#[derive(Clone, Copy)]
pub enum Aggregate {
    Sum,
    Average,
    Min,
    Max,
}

pub struct Forest<T> {
    pub nodes: Vec<Node<T>>,
    pub trees: Vec<Tree>,
    /// Sorted by leaf.
    pub weights: Vec<Weight<T>>,
    /// The index of each node's first weight, followed by the total number of weights.
    pub weight_starts: Vec<u32>,
    /// The number of features that a row must have.
    pub features: usize,
    pub targets: usize,
    pub aggregate: Aggregate,
}

impl<T: Number> Forest<T> {
    /// Follows each lane from its node in `current` down to a leaf, using that lane's row.
    #[inline]
    fn descend(&self, mut current: [u32; LANES], rows: &[&[T]; LANES], height: u32) -> [u32; LANES] {
        for _ in 0..height {
            let mut moved = 0;
            for (current, row) in current.iter_mut().zip(rows) {
                let node = &self.nodes[*current as usize];
                let x = row[node.feature as usize];
                let next = node.next[usize::from((node.low <= x) & (x <= node.high))];
                moved |= std::mem::replace(current, next) ^ next;
            }
            if moved == 0 {
                break;
            }
        }
        current
    }

    /// Calls `visit(row, leaf)` for each row and tree. Each row sees the trees in order, so its sum does not depend on
    /// the batch size.
    fn walk(&self, trees: &[Tree], rows: &[&[T]], mut visit: impl FnMut(usize, usize)) {
        let (groups, remainder) = rows.as_chunks::<LANES>();
        for tree in trees {
            for (first, group) in (0..).step_by(LANES).zip(groups) {
                let leaves = self.descend([tree.root; LANES], group, tree.height);
                (first..).zip(leaves).for_each(|(row, leaf)| visit(row, leaf as usize));
            }
        }
        // Each remaining row goes through several trees at once.
        for (row, &features) in (groups.len() * LANES..).zip(remainder) {
            for group in trees.chunks(LANES) {
                let roots = from_fn(|lane| group[lane.min(group.len() - 1)].root);
                let height = group.iter().fold(0, |height, tree| tree.height.max(height));
                let leaves = self.descend(roots, &[features; LANES], height);
                leaves[..group.len()].iter().for_each(|&leaf| visit(row, leaf as usize));
            }
        }
    }

    #[inline]
    pub fn weights_of(&self, leaf: usize) -> &[Weight<T>] {
        &self.weights[self.weight_starts[leaf] as usize..self.weight_starts[leaf + 1] as usize]
    }

    fn accumulate(&self, trees: &[Tree], rows: &[&[T]], scores: &mut [T], merge: impl Fn(T, T) -> T) {
        self.walk(trees, rows, |row, leaf| {
            let scores = &mut scores[row * self.targets..];
            for &Weight { target, value } in self.weights_of(leaf) {
                scores[target as usize] = merge(scores[target as usize], value);
            }
        });
    }

    fn score(&self, rows: &[&[T]], scores: &mut [T], parallel: ParallelContext) {
        let is_min_or_max = !self.is_additive();
        // NaN marks a minimum or maximum that has not seen a weight yet.
        scores.fill(if is_min_or_max { T::from_f64(f64::NAN) } else { T::ZERO });
        for trees in self.trees.chunks(TREES_PER_CHECK).take_while(|_| !parallel.is_cancelled()) {
            match self.aggregate {
                _ if self.targets == 1 && !is_min_or_max => {
                    self.walk(trees, rows, |row, leaf| scores[row] = scores[row].plus(self.nodes[leaf].low));
                }
                Aggregate::Sum | Aggregate::Average => self.accumulate(trees, rows, scores, T::plus),
                Aggregate::Min => self.accumulate(trees, rows, scores, |old, new| if old < new { old } else { new }),
                Aggregate::Max => self.accumulate(trees, rows, scores, |old, new| if old > new { old } else { new }),
            }
        }
        if is_min_or_max {
            scores.iter_mut().filter(|score| score.is_nan()).for_each(|score| *score = T::ZERO);
        }
        self.average(scores);
    }

    /// Whether the aggregate is a sum or an average.
    pub fn is_additive(&self) -> bool {
        matches!(self.aggregate, Aggregate::Sum | Aggregate::Average)
    }

    /// Divides the sums by the number of trees, if the aggregate is an average.
    pub fn average(&self, scores: &mut [T]) {
        if matches!(self.aggregate, Aggregate::Average) {
            scores.iter_mut().for_each(|score| *score = score.over(T::from_u64(self.trees.len() as u64)));
        }
    }
}

impl<T: Number> Operator for Forest<T> {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let [rows, width] = inputs.ranked(0)?;
        let enough = width.fixed().is_none_or(|width| width as usize >= self.features);
        ensure!(enough, ShapeMismatch, "its input has {width} features, and its trees need {}", self.features);
        output_dims([rows, self.targets.into()])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let x = cx.values::<T>(0)?;
        let (rows, width) = (cx.dims(0)[0], cx.dims(0)[1]);
        let parallel = cx.parallel();
        let block = rows.div_ceil(parallel.threads()).next_multiple_of(LANES).min(MAX_BLOCK_ROWS);
        parallel.for_each_chunk(cx.output_values::<T>(0)?, block * self.targets, &|start, scores| {
            let (first, count) = (start / self.targets, scores.len() / self.targets);
            let mut block = [&x[..0]; MAX_BLOCK_ROWS];
            (first..).zip(&mut block[..count]).for_each(|(i, row)| *row = &x[i * width..][..width]);
            self.score(&block[..count], scores, parallel);
        });
        Ok(())
    }
}
