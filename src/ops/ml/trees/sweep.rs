//! A forest of small trees, as boosting grows them, in the form that vectors go through.

use cameo_kernels::trees::{Child, ROWS, SLOTS, Test, Tree, sweep};

use super::forest::Forest;
use super::keyed::Keyed;
use crate::ops::prelude::*;

/// A step of a walk takes about as long as this many tests of a sweep.
const TESTS_PER_STEP: usize = 12;
/// It also bounds the depth of the recursion.
const MAX_TESTS: usize = 255;
/// With fewer rows, too many lanes are idle.
const MIN_ROWS: usize = ROWS / 2;
/// The trees between two looks at whether the run was cancelled.
const GROVE: usize = 4096;

/// It gives the same bits as the forest that it is made of.
pub struct Swept {
    forest: Forest<f32>,
    trees: Vec<Tree>,
    tests: usize,
}

impl Swept {
    /// The fastest operator for a forest.
    pub fn or_walked(forest: Forest<f32>) -> Built {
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
        let mut room = (TESTS_PER_STEP * forest.trees.iter().map(|tree| tree.height as usize).sum::<usize>())
            .min(forest.nodes.len());
        let mut within_room = |tree: Tree| {
            room = room.checked_sub(tree.0.len())?;
            Some(tree)
        };
        let adds = forest.adds() && forest.features > 0;
        let trees = adds.then(|| forest.trees.iter().map(|tree| within_room(sweep(tree)?)).collect::<Option<Vec<_>>>());
        match trees.flatten() {
            Some(trees) => built(Swept { tests: trees.iter().map(|tree| tree.0.len()).sum(), trees, forest }),
            None => Keyed::or_plain(forest),
        }
    }
}

/// Appends the tests under `node`, which may use the slots from `slot` on. They must be few, and their leaves
/// must all give to one `target`.
fn add_tests(
    forest: &Forest<f32>,
    node: u32,
    (slot, depth): (u8, usize),
    tests: &mut Vec<Test>,
    target: &mut Option<u32>,
) -> Option<Child> {
    let own = forest.nodes[node as usize];
    if own.next == [node; 2] {
        let weights = forest.weights_of(node as usize);
        let fits =
            weights.len() <= 1 && weights.iter().all(|weight| *target.get_or_insert(weight.target) == weight.target);
        return fits.then_some(Child { slot: 0, constant: own.low });
    }
    if depth + tests.len() >= MAX_TESTS || usize::from(slot) >= SLOTS {
        return None;
    }
    let outside = add_tests(forest, own.next[0], (slot, depth + 1), tests, target)?;
    if own.low.partial_cmp(&own.high).is_none_or(|order| order.is_gt()) {
        return Some(outside);
    }
    let inside = add_tests(forest, own.next[1], (slot + u8::from(outside.slot > 0), depth + 1), tests, target)?;
    tests.push(Test { feature: own.feature, bounds: [own.low, own.high], children: [outside, inside], slot });
    Some(Child { slot, constant: 0.0 })
}

impl Operator for Swept {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        self.forest.infer(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (rows, width, targets) = (cx.dims(0)[0], cx.dims(0)[1], self.forest.targets);
        // Transposing features and scores must not cost more than the tests do.
        if rows < MIN_ROWS || width + targets > self.tests {
            return self.forest.run(cx);
        }
        let (isa, parallel, x, scores) = (cx.isa(), cx.parallel(), cx.values::<f32>(0)?, cx.results::<f32>(0)?);
        let scratch = cx.scratch::<f32>((width + targets) * ROWS * parallel.threads())?;
        parallel.for_each_chunk_with(scores, ROWS * targets, scratch, &|start, scores, scratch| {
            let rows = &x[start / targets * width..][..scores.len() / targets * width];
            scores.fill(0.0);
            for trees in self.trees.chunks(GROVE).take_while(|_| !parallel.is_cancelled()) {
                sweep(isa, trees, rows, width, scores, scratch);
            }
            self.forest.average(scores);
        });
        Ok(())
    }
}
