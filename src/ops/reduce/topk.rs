//! TopK: the `k` largest or smallest elements along an axis, and their indices.

use std::cmp::Ordering;
use std::ops::Range;

use cameo_kernels::threads::ParallelContext;

use super::ordering::{ascending, sort_key};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::native("TopK", 1, TopK::read)
    .linear_time()
    .types(Types::NUMBERS)
    .inputs(2, 2)
    .outputs(2)
    .same_type_inputs(1)
    .attributes_as_inputs(&[("k", 1)])];

/// The items that are compared with the threshold at once.
const BLOCK: usize = 16;
/// Up to this `k`, the best items are kept sorted by insertion, so that the threshold is always as tight as it can be.
const MAX_INSERTED: usize = 16;

/// Leaves the first `k` items by `order` at the start of `buffer`, sorted. The items are `item(0..buffer.len())`.
/// `all_lose` may tell quickly that no item of a range comes before a given one.
fn select_top_k(
    parallel: ParallelContext,
    k: usize,
    buffer: &mut [u64],
    item: impl Fn(usize) -> u64,
    all_lose: impl Fn(Range<usize>, u64) -> bool,
    order: impl Fn(&u64, &u64) -> Ordering + Copy,
) {
    // Whenever `capacity` candidates have accumulated, only the best `k` are kept. The worst of those becomes a
    // threshold that rejects most later items.
    let capacity = 2 * k + 8;
    let mut count = 0;
    let mut threshold = None;
    let sorter = Sorter { parallel, cost: 1, order };
    let blocks = (0..buffer.len()).step_by(BLOCK).map(|start| start..start + BLOCK);
    for block in parallel.until_cancelled(blocks, BLOCK) {
        let block = block.start..block.end.min(buffer.len());
        if threshold.is_some_and(|threshold| all_lose(block.clone(), threshold)) {
            continue;
        }
        for item in block.map(&item) {
            if threshold.is_some_and(|threshold| order(&item, &threshold).is_ge()) {
                continue;
            }
            if k <= MAX_INSERTED {
                count = k.min(count + 1);
                let mut place = count - 1;
                while place > 0 && order(&item, &buffer[place - 1]).is_lt() {
                    (buffer[place], place) = (buffer[place - 1], place - 1);
                }
                buffer[place] = item;
                threshold = (count == k).then(|| buffer[k - 1]);
            } else {
                (buffer[count], count) = (item, count + 1);
                if count == capacity {
                    sorter.select(&mut buffer[..count], k - 1);
                    (threshold, count) = (Some(buffer[k - 1]), k);
                }
            }
        }
    }
    // There are fewer only if the run was cancelled.
    if k > MAX_INSERTED && count >= k {
        sorter.select(&mut buffer[..count], k - 1);
        sorter.sort(&mut buffer[..k - 1]);
    }
}

struct TopK {
    axis: i64,
    largest: bool,
}

impl TopK {
    fn read(reader: &AttributeReader) -> Built {
        // Sorted output is also valid when `sorted` is 0.
        reader.ignore(&["sorted"]);
        built(TopK { axis: reader.get_or("axis", -1)?, largest: reader.get_or("largest", true)? })
    }

    /// Returns the indices of the top `k` values of a lane, in order. `scratch` must be as long as the lane.
    fn select<'a, T: Number>(
        &self,
        parallel: ParallelContext,
        (lane, stride): (&[T], usize),
        k: usize,
        scratch: &'a mut [u64],
    ) -> &'a [u64] {
        let value = |index: usize| lane[index * stride];
        if T::DTYPE == DType::F32 && u32::try_from(scratch.len()).is_ok() {
            let key = |index: usize| sort_key(value(index).to_f64() as f32, self.largest, index as u32);
            // A later item loses a tie.
            let all_lose = |block: Range<usize>, threshold: u64| {
                let bound = value(threshold as u32 as usize);
                let loses = |x: T| if self.largest { x <= bound } else { x >= bound };
                let block = lane[block].first_chunk::<BLOCK>().filter(|_| stride == 1);
                block.is_some_and(|block| block.iter().fold(true, |all, &x| all & loses(x)))
            };
            select_top_k(parallel, k, scratch, key, all_lose, u64::cmp);
            parallel
                .cancellable_ranges(k)
                .for_each(|part| scratch[part].iter_mut().for_each(|key| *key &= u64::from(u32::MAX)));
        } else {
            select_top_k(
                parallel,
                k,
                scratch,
                |index| index as u64,
                |_, _| false,
                |a, b| {
                    let order = ascending(&value(*a as usize), &value(*b as usize));
                    (if self.largest { order.reverse() } else { order }).then(a.cmp(b))
                },
            );
        }
        &scratch[..k]
    }

    fn run_as<T: Number>(&self, cx: &mut Context) -> Result<()> {
        let input = cx.values::<T>(0)?;
        let [_, len, inner] = split_at_axis(cx.dims(0), resolve_axis(self.axis, cx.dims(0).len())?);
        let k = cx.input(1).int()? as usize;
        let (values, indices) = (cx.output_values::<T>(0)?, cx.output_values::<i64>(1)?);
        let block = k * inner;
        let scratch = cx.scratch::<u64>(len * cx.parallel().threads())?;
        let lane = |outer: usize, column: usize| &input[outer * len * inner + column..];
        let parallel = cx.parallel();
        parallel.for_each_chunk_with(
            indices,
            block * (TASK_ELEMENTS / (len * inner)).max(1),
            scratch,
            &|start, chunk, scratch| {
                for (indices, outer) in chunk.chunks_mut(block).zip(start / block..) {
                    for column in parallel.until_cancelled(0..inner, len) {
                        let found = self.select(parallel, (lane(outer, column), inner), k, scratch);
                        parallel
                            .cancellable_ranges(k)
                            .flatten()
                            .for_each(|i| indices[i * inner + column] = found[i] as i64);
                    }
                }
            },
        );
        // A cancelled run leaves arbitrary indices, which must not be used below.
        cx.resources.check_cancellation()?;
        parallel.for_each_chunk(values, TASK_ELEMENTS, &|start, values| {
            for (value, i) in values.iter_mut().zip(start..) {
                *value = lane(i / block, i % inner)[indices[i] as usize * inner];
            }
        });
        Ok(())
    }
}

impl Operator for TopK {
    fn output_type(&self, output: usize, inputs: &Facts) -> Result<Type> {
        ensure!(inputs.outputs == 2, InvalidModel, "it must have 2 outputs");
        Ok(if output == 0 { inputs.ty(0) } else { DType::I64.into() })
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let (mut dims, k) = (inputs.own_dims(0)?, inputs.count(1)?);
        let axis = resolve_axis(self.axis, dims.len())?;
        let fits = k.fixed().is_none_or(|k| (0..=dims[axis].fixed().unwrap_or(i64::MAX)).contains(&k));
        ensure!(fits, InvalidValue, "k is {k}, and axis {axis} has {} elements", dims[axis]);
        dims[axis] = k;
        output_dims(dims)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in numbers => self.run_as::<T>(cx))
    }
}
