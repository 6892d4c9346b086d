//! Keeping the best of overlapping boxes.

use cameo_kernels::threads::ParallelContext;

use crate::ops::prelude::*;
use crate::ops::reduce::sort_key;

pub const SCHEMAS: &[Schema] = &[Schema::native("NonMaxSuppression", 10, |reader| {
    built(Suppression { centred: reader.get_or("center_point_box", false)? })
})
.of(Types::F32.and(Types::HALVES))
.inputs(2, 5)
.alike(2)];

struct Suppression {
    /// Whether a box is a centre and a size. Otherwise it is two opposite corners.
    centred: bool,
}

#[derive(Clone, Copy, Default)]
struct Bounds {
    low: [f32; 2],
    high: [f32; 2],
    area: f32,
}

impl Bounds {
    fn new(numbers: &[f32], centred: bool) -> Self {
        let side = |axis: usize| {
            let (a, b) = (numbers[axis], numbers[axis + 2]);
            if centred { (a - b / 2.0, a + b / 2.0, b) } else { (a.min(b), a.max(b), (a - b).abs()) }
        };
        let (first, second) = (side(0), side(1));
        Bounds { low: [first.0, second.0], high: [first.1, second.1], area: first.2 * second.2 }
    }

    /// Whether the intersection is more than `share` of the union.
    fn overlaps(&self, other: &Bounds, share: f32) -> bool {
        // Most pairs lie apart, in ways that no branch predicts.
        let apart = |axis: usize| (self.high[axis] <= other.low[axis]) | (other.high[axis] <= self.low[axis]);
        if apart(0) | apart(1) {
            return false;
        }
        let [a, b] = [0, 1].map(|axis| self.high[axis].min(other.high[axis]) - self.low[axis].max(other.low[axis]));
        a > 0.0 && b > 0.0 && a * b / (self.area + other.area - a * b) > share
    }
}

struct Limits {
    overlap: f32,
    /// A score must be above it.
    score: Option<f32>,
}

impl Limits {
    /// Sets the start of `kept` to the numbers of the boxes to keep, best first, and returns how many they are.
    fn select(
        &self,
        parallel: ParallelContext,
        boxes: &[Bounds],
        scores: &[f32],
        keys: &mut [u64],
        kept: &mut [u64],
    ) -> usize {
        let passing = (0..).zip(scores).filter(|&(_, &score)| self.score.is_none_or(|least| score > least));
        let count = keys.iter_mut().zip(passing).map(|(key, (at, &score))| *key = sort_key(score, true, at)).count();
        let (mut waiting, mut found, mut batch) = (&mut keys[..count], 0, 2 * kept.len());
        // The best few mostly fill the list, so the others are sorted only when their turn comes.
        let (sorter, mut check) = (Sorter { parallel, cost: 1, order: u64::cmp }, parallel.cancellation_check());
        while !waiting.is_empty() {
            if batch < waiting.len() {
                sorter.select(waiting, batch);
            }
            let (next, later) = waiting.split_at_mut(batch.min(waiting.len()));
            sorter.sort(next);
            for at in next.iter().map(|&key| key as u32) {
                let overlaps = |&better: &u64| boxes[at as usize].overlaps(&boxes[better as usize], self.overlap);
                if !kept[..found].iter().any(overlaps) {
                    (kept[found], found) = (at.into(), found + 1);
                }
                if found == kept.len() || !check.should_continue(found) {
                    return found;
                }
            }
            (waiting, batch) = (later, 4 * batch);
        }
        found
    }
}

impl Operator for Suppression {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::I64.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let [batch, _, count] = inputs.ranked(1)?;
        inputs.expect_dims(0, &[batch, count, Dim::Fixed(4)])?;
        one([Dim::Unknown, Dim::Fixed(3)])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (numbers, scores, parallel) = (cx.values::<f32>(0)?, cx.values::<f32>(1)?, cx.parallel());
        let [batch, classes, count] = *cx.dims(1) else { unreachable!("the rule checked the rank") };
        let given = |input| cx.optional(input).filter(|tensor| tensor.len() > 0);
        let float = |input| given(input).map(|tensor| tensor.float().map(|value| value as f32)).transpose();
        let most_kept = given(2).map_or(Ok(0), TensorRef::int)?.clamp(0, count as i64) as usize;
        let limits = Limits { overlap: float(3)?.unwrap_or(0.0), score: float(4)? };
        ensure!((0.0..=1.0).contains(&limits.overlap), InvalidValue, "its iou_threshold is {}", limits.overlap);
        if most_kept == 0 {
            return cx.emit(0, DType::I64, &[0, 3]).map(drop);
        }
        ensure!(count < u32::MAX as usize, LimitExceeded, "{count} boxes are too many");
        let mut boxes = cx.budget().vector(batch * count, Bounds::default())?;
        boxes
            .iter_mut()
            .zip(numbers.chunks_exact(4))
            .for_each(|(to, numbers)| *to = Bounds::new(numbers, self.centred));

        // For each image and class: how many boxes are kept, and then their numbers.
        let (list_len, lists_len) = (1 + most_kept, batch * classes * (1 + most_kept));
        let (lists, orders) = cx.scratch::<u64>(lists_len + parallel.threads() * count)?.split_at_mut(lists_len);
        parallel.for_each_chunk_with(lists, list_len, orders, &|start, list, order| {
            let number = start / list_len;
            let (boxes, scores) = (&boxes[number / classes * count..], &scores[number * count..][..count]);
            list[0] = limits.select(parallel, boxes, scores, order, &mut list[1..]) as u64;
        });
        cx.resources.check_cancellation()?;

        let found = lists.chunks_exact(list_len).enumerate().flat_map(|(number, list)| {
            list[1..=list[0] as usize].iter().flat_map(move |&kept| [number / classes, number % classes, kept as usize])
        });
        let total = lists.iter().step_by(list_len).sum::<u64>() as usize;
        let results = cx.emit(0, DType::I64, &[total, 3])?.values::<i64>()?;
        results.iter_mut().zip(found).for_each(|(to, number)| *to = number as i64);
        Ok(())
    }
}
