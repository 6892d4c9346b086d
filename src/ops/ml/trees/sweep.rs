//! SIMD evaluation of small trees, as boosting produces. Instead of following one path, a sweep evaluates every test
//! for many rows at once.

use cameo_kernels::trees::{Child, ROWS, SLOTS, Test, Tree, sweep};

use super::forest::Forest;
use super::keyed::KeyedForest;
use crate::ops::prelude::*;

/// One step of a traversal takes about as long as this many tests of a sweep.
const TESTS_PER_STEP: usize = 12;
/// The maximum number of tests in one tree. It also bounds the recursion depth.
const MAX_TESTS: usize = 255;
/// With fewer rows, too many lanes are idle.
const MIN_ROWS: usize = ROWS / 2;
/// The number of trees between cancellation checks.
const TREES_PER_CHECK: usize = 4096;

/// Gives bit-identical results to the [`Forest`] that it is built from.
pub struct SweptForest {
    forest: Forest<f32>,
    trees: Vec<Tree>,
    tests: usize,
}

impl SweptForest {
    /// Returns a `SweptForest` if the trees are suitable, and otherwise falls back to traversal.
    pub fn build_or_fall_back(forest: Forest<f32>) -> Built {
        let sweep = |tree: &super::forest::Tree| {
            let (mut tests, mut target) = (Vec::new(), None);
            let child = add_tests(&forest, tree.root, (1, 0), &mut tests, &mut target)?;
            tests.extend(tests.is_empty().then_some(Test {
                feature: 0,
                bounds: [0.0; 2],
                children: [child; 2],
                slot: 1,
            }));
            Some((tests.into(), target.unwrap_or(0) as usize))
        };
        // Nodes may be shared, so the tests could far outnumber them.
        let traversal_steps: usize = forest.trees.iter().map(|tree| tree.height as usize).sum();
        let mut remaining_tests = (TESTS_PER_STEP * traversal_steps).min(forest.nodes.len());
        let mut charge = |tree: Tree| {
            remaining_tests = remaining_tests.checked_sub(tree.0.len())?;
            Some(tree)
        };
        let is_additive = forest.is_additive() && forest.features > 0;
        let trees =
            is_additive.then(|| forest.trees.iter().map(|tree| charge(sweep(tree)?)).collect::<Option<Vec<_>>>());
        match trees.flatten() {
            Some(trees) => built(SweptForest { tests: trees.iter().map(|tree| tree.0.len()).sum(), trees, forest }),
            None => KeyedForest::build_or_fall_back(forest),
        }
    }
}

/// Appends the tests of the subtree at `node`, which may use the slots from `slot` on. Returns `None` if there are too
/// many tests, or if the leaves do not all contribute to the same `target`.
fn add_tests(
    forest: &Forest<f32>,
    node: u32,
    (slot, depth): (u8, usize),
    tests: &mut Vec<Test>,
    target: &mut Option<u32>,
) -> Option<Child> {
    let current = forest.nodes[node as usize];
    if current.next == [node; 2] {
        let weights = forest.weights_of(node as usize);
        let fits =
            weights.len() <= 1 && weights.iter().all(|weight| *target.get_or_insert(weight.target) == weight.target);
        return fits.then_some(Child { slot: 0, constant: current.low });
    }
    if depth + tests.len() >= MAX_TESTS || usize::from(slot) >= SLOTS {
        return None;
    }
    let outside = add_tests(forest, current.next[0], (slot, depth + 1), tests, target)?;
    if current.low.partial_cmp(&current.high).is_none_or(|order| order.is_gt()) {
        return Some(outside);
    }
    let inside = add_tests(forest, current.next[1], (slot + u8::from(outside.slot > 0), depth + 1), tests, target)?;
    tests.push(Test {
        feature: current.feature,
        bounds: [current.low, current.high],
        children: [outside, inside],
        slot,
    });
    Some(Child { slot, constant: 0.0 })
}

impl Operator for SweptForest {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        self.forest.infer(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (rows, width, targets) = (cx.dims(0)[0], cx.dims(0)[1], self.forest.targets);
        // Transposing features and scores must not cost more than the tests do.
        if rows < MIN_ROWS || width + targets > self.tests {
            return self.forest.run(cx);
        }
        let (isa, parallel) = (cx.isa(), cx.parallel());
        let x = cx.values::<f32>(0)?;
        let scores = cx.output_values::<f32>(0)?;
        let scratch = cx.scratch::<f32>((width + targets) * ROWS * parallel.threads())?;
        parallel.for_each_chunk_with(scores, ROWS * targets, scratch, &|start, scores, scratch| {
            let rows = &x[start / targets * width..][..scores.len() / targets * width];
            scores.fill(0.0);
            for trees in self.trees.chunks(TREES_PER_CHECK).take_while(|_| !parallel.is_cancelled()) {
                sweep(isa, trees, rows, width, scores, scratch);
            }
            self.forest.average(scores);
        });
        Ok(())
    }
}
