//! Walking trees. Which way a node leads cannot be predicted, so a step has no branch, and several
//! walks go on at once to hide the latency of its loads.

use std::array::from_fn;

use cameo_kernels::threads::ParallelContext;

use crate::ops::prelude::*;

/// The walks that go on at once.
pub const LANES: usize = 8;
/// The most rows that pass through a tree while it is in the cache.
pub const MAX_BLOCK_ROWS: usize = 128;
/// The trees between two looks at whether the run was cancelled.
pub const GROVE: usize = 32 * LANES;

/// A leaf leads to itself, and its `low` is the sum of its weights: all that one target needs.
#[derive(Clone, Copy)]
pub struct Node<T> {
    pub low: T,
    pub high: T,
    pub feature: u32,
    /// For a feature outside `low..=high`, and for one inside.
    pub next: [u32; 2],
}

#[derive(Clone, Copy)]
pub struct Tree {
    pub root: u32,
    pub height: u32,
}

/// What a leaf gives to one target.
#[derive(Clone, Copy)]
pub struct Weight<T> {
    pub target: u32,
    pub value: T,
}

#[derive(Clone, Copy)]
pub enum Aggregate {
    Sum,
    Average,
    Least,
    Greatest,
}

pub struct Forest<T> {
    pub nodes: Vec<Node<T>>,
    pub trees: Vec<Tree>,
    /// In the order of their leaves.
    pub weights: Vec<Weight<T>>,
    /// Where each node's weights start, and then their count.
    pub weight_starts: Vec<u32>,
    /// How many a row must have.
    pub features: usize,
    pub targets: usize,
    pub aggregate: Aggregate,
}

impl<T: Number> Forest<T> {
    /// The leaves that walks reach from the nodes `at`, each with its own row.
    #[inline]
    fn descend(&self, mut at: [u32; LANES], rows: &[&[T]; LANES], height: u32) -> [u32; LANES] {
        for _ in 0..height {
            let mut moved = 0;
            for (at, row) in at.iter_mut().zip(rows) {
                let node = &self.nodes[*at as usize];
                let x = row[node.feature as usize];
                let next = node.next[usize::from((node.low <= x) & (x <= node.high))];
                moved |= std::mem::replace(at, next) ^ next;
            }
            if moved == 0 {
                break;
            }
        }
        at
    }

    /// Calls `take(row, leaf)`; for each row in the order of the trees, so no sum depends on the batch.
    fn walk(&self, trees: &[Tree], rows: &[&[T]], mut take: impl FnMut(usize, usize)) {
        let (groups, left_over) = rows.as_chunks::<LANES>();
        for tree in trees {
            for (first, group) in (0..).step_by(LANES).zip(groups) {
                let leaves = self.descend([tree.root; LANES], group, tree.height);
                (first..).zip(leaves).for_each(|(row, leaf)| take(row, leaf as usize));
            }
        }
        // A row on its own goes through several trees at once.
        for (row, &features) in (groups.len() * LANES..).zip(left_over) {
            for group in trees.chunks(LANES) {
                let roots = from_fn(|lane| group[lane.min(group.len() - 1)].root);
                let height = group.iter().fold(0, |height, tree| tree.height.max(height));
                let leaves = self.descend(roots, &[features; LANES], height);
                leaves[..group.len()].iter().for_each(|&leaf| take(row, leaf as usize));
            }
        }
    }

    #[inline]
    pub fn weights_of(&self, leaf: usize) -> &[Weight<T>] {
        &self.weights[self.weight_starts[leaf] as usize..self.weight_starts[leaf + 1] as usize]
    }

    fn gather(&self, trees: &[Tree], rows: &[&[T]], scores: &mut [T], merge: impl Fn(T, T) -> T) {
        self.walk(trees, rows, |row, leaf| {
            let scores = &mut scores[row * self.targets..];
            for &Weight { target, value } in self.weights_of(leaf) {
                scores[target as usize] = merge(scores[target as usize], value);
            }
        });
    }

    fn score(&self, rows: &[&[T]], scores: &mut [T], parallel: ParallelContext) {
        let extreme = !self.adds();
        // NaN marks an extreme that has had no weight yet.
        scores.fill(if extreme { T::from_f64(f64::NAN) } else { T::ZERO });
        for trees in self.trees.chunks(GROVE).take_while(|_| !parallel.is_cancelled()) {
            match self.aggregate {
                _ if self.targets == 1 && !extreme => {
                    self.walk(trees, rows, |row, leaf| scores[row] = scores[row].plus(self.nodes[leaf].low));
                }
                Aggregate::Sum | Aggregate::Average => self.gather(trees, rows, scores, T::plus),
                Aggregate::Least => self.gather(trees, rows, scores, |old, new| if old < new { old } else { new }),
                Aggregate::Greatest => self.gather(trees, rows, scores, |old, new| if old > new { old } else { new }),
            }
        }
        if extreme {
            scores.iter_mut().filter(|score| score.is_nan()).for_each(|score| *score = T::ZERO);
        }
        self.average(scores);
    }

    /// Whether its scores are sums, or means of them.
    pub fn adds(&self) -> bool {
        matches!(self.aggregate, Aggregate::Sum | Aggregate::Average)
    }

    /// Turns sums into means, if it gives those.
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
        one([rows, self.targets.into()])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (x, rows, width, parallel) = (cx.values::<T>(0)?, cx.dims(0)[0], cx.dims(0)[1], cx.parallel());
        let block = rows.div_ceil(parallel.threads()).next_multiple_of(LANES).min(MAX_BLOCK_ROWS);
        parallel.for_each_chunk(cx.results::<T>(0)?, block * self.targets, &|start, scores| {
            let (first, count) = (start / self.targets, scores.len() / self.targets);
            let mut block = [&x[..0]; MAX_BLOCK_ROWS];
            (first..).zip(&mut block[..count]).for_each(|(at, row)| *row = &x[at * width..][..width]);
            self.score(&block[..count], scores, parallel);
        });
        Ok(())
    }
}
