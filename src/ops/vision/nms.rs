//! NonMaxSuppression.

use cameo_kernels::threads::ParallelContext;

use crate::ops::prelude::*;
use crate::ops::reduce::sort_key;

pub const SCHEMAS: &[Schema] = &[Schema::native("NonMaxSuppression", 10, |reader| {
    built(NonMaxSuppression { center_point_box: reader.get_or("center_point_box", false)? })
})
.types(Types::F32.and(Types::HALVES))
.inputs(2, 5)
.same_type_inputs(2)];

struct NonMaxSuppression {
    /// Whether a box is a centre and a size. Otherwise it is two opposite corners.
    center_point_box: bool,
}

#[derive(Clone, Copy, Default)]
struct BoundingBox {
    low: [f32; 2],
    high: [f32; 2],
    area: f32,
}

impl BoundingBox {
    fn new(coordinates: &[f32], center_point_box: bool) -> Self {
        let (mut low, mut high, mut size) = ([0.0; 2], [0.0; 2], [0.0; 2]);
        for axis in 0..2 {
            let (a, b) = (coordinates[axis], coordinates[axis + 2]);
            (low[axis], high[axis], size[axis]) =
                if center_point_box { (a - b / 2.0, a + b / 2.0, b) } else { (a.min(b), a.max(b), (a - b).abs()) };
        }
        BoundingBox { low, high, area: size[0] * size[1] }
    }

    /// Whether the intersection over union exceeds `iou_threshold`.
    fn overlaps(&self, other: &BoundingBox, iou_threshold: f32) -> bool {
        // Most pairs are disjoint, but on an unpredictable side, so the four tests share one branch.
        let apart = |axis: usize| (self.high[axis] <= other.low[axis]) | (other.high[axis] <= self.low[axis]);
        if apart(0) | apart(1) {
            return false;
        }
        let [a, b] = [0, 1].map(|axis| self.high[axis].min(other.high[axis]) - self.low[axis].max(other.low[axis]));
        a > 0.0 && b > 0.0 && a * b / (self.area + other.area - a * b) > iou_threshold
    }
}

struct Thresholds {
    iou: f32,
    /// Only boxes with a higher score are candidates.
    score: Option<f32>,
}

impl Thresholds {
    /// Writes the indices of the selected boxes to the start of `kept`, best first, and returns their count.
    fn select(
        &self,
        parallel: ParallelContext,
        boxes: &[BoundingBox],
        scores: &[f32],
        keys: &mut [u64],
        kept: &mut [u64],
    ) -> usize {
        let passing = (0..).zip(scores).filter(|&(_, &score)| self.score.is_none_or(|min_score| score > min_score));
        let count =
            keys.iter_mut().zip(passing).map(|(key, (index, &score))| *key = sort_key(score, true, index)).count();
        let mut candidates = &mut keys[..count];
        let mut found = 0;
        let mut batch = 2 * kept.len();
        // The best few candidates usually fill the list, so the rest are sorted lazily, a batch at a time.
        let sorter = Sorter { parallel, cost: 1, order: u64::cmp };
        let mut check = parallel.cancellation_check();
        while !candidates.is_empty() {
            if batch < candidates.len() {
                sorter.select(candidates, batch);
            }
            let (next, later) = candidates.split_at_mut(batch.min(candidates.len()));
            sorter.sort(next);
            for index in next.iter().map(|&key| key as u32) {
                let overlaps = |&better: &u64| boxes[index as usize].overlaps(&boxes[better as usize], self.iou);
                if !kept[..found].iter().any(overlaps) {
                    (kept[found], found) = (index.into(), found + 1);
                }
                if found == kept.len() || !check.should_continue(found) {
                    return found;
                }
            }
            (candidates, batch) = (later, 4 * batch);
        }
        found
    }
}

impl Operator for NonMaxSuppression {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::I64.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let [batch, _, count] = inputs.ranked(1)?;
        inputs.expect_dims(0, &[batch, count, Dim::Fixed(4)])?;
        output_dims([Dim::Unknown, Dim::Fixed(3)])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (coordinates, scores, parallel) = (cx.values::<f32>(0)?, cx.values::<f32>(1)?, cx.parallel());
        let [batch, classes, count] = *cx.dims(1) else { unreachable!("shape inference checked the rank") };
        let given = |input| cx.optional(input).filter(|tensor| tensor.len() > 0);
        let float = |input| given(input).map(|tensor| tensor.float().map(|value| value as f32)).transpose();
        let max_kept = given(2).map_or(Ok(0), TensorRef::int)?.clamp(0, count as i64) as usize;
        let thresholds = Thresholds { iou: float(3)?.unwrap_or(0.0), score: float(4)? };
        ensure!((0.0..=1.0).contains(&thresholds.iou), InvalidValue, "its iou_threshold is {}", thresholds.iou);
        if max_kept == 0 {
            return cx.allocate_output(0, DType::I64, &[0, 3]).map(drop);
        }
        ensure!(count < u32::MAX as usize, LimitExceeded, "{count} boxes are too many");
        let mut boxes = cx.budget().vector(batch * count, BoundingBox::default())?;
        boxes
            .iter_mut()
            .zip(coordinates.chunks_exact(4))
            .for_each(|(to, coordinates)| *to = BoundingBox::new(coordinates, self.center_point_box));

        // One list per image and class: the number of boxes kept, followed by their indices.
        let (list_len, lists_len) = (1 + max_kept, batch * classes * (1 + max_kept));
        let (lists, keys) = cx.scratch::<u64>(lists_len + parallel.threads() * count)?.split_at_mut(lists_len);
        parallel.for_each_chunk_with(lists, list_len, keys, &|start, list, keys| {
            let list_index = start / list_len;
            let (boxes, scores) = (&boxes[list_index / classes * count..], &scores[list_index * count..][..count]);
            list[0] = thresholds.select(parallel, boxes, scores, keys, &mut list[1..]) as u64;
        });
        cx.resources.check_cancellation()?;

        let found = lists.chunks_exact(list_len).enumerate().flat_map(|(list_index, list)| {
            list[1..=list[0] as usize]
                .iter()
                .flat_map(move |&kept| [list_index / classes, list_index % classes, kept as usize])
        });
        let total = lists.iter().step_by(list_len).sum::<u64>() as usize;
        let results = cx.allocate_output(0, DType::I64, &[total, 3])?.values::<i64>()?;
        results.iter_mut().zip(found).for_each(|(to, index)| *to = index as i64);
        Ok(())
    }
}
