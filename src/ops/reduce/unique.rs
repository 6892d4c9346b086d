//! Unique: the distinct elements of a tensor, or its distinct slices along an axis.

use std::cmp::Ordering;

use super::ordering::ascending;
use crate::ops::prelude::*;

const ORDERED: Types = Types::NUMBERS.and(Types::STRING);

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("Unique", 11, unique).types(ORDERED.and(Types::BOOL)).outputs(4),
    Schema::native("UniqueIndices", 1, |reader| {
        built(UniqueIndices { axis: reader.required("axis")?, sorted: reader.required("sorted")? })
    })
    .linear_time()
    .types(ORDERED)
    .outputs(3)
    .domain(PRIVATE),
];

fn unique<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (x, axis) =
        node.get::<i64>("axis")?.map_or_else(|| (node.input(0).reshape([-1]), 0), |axis| (node.input(0), axis));
    let keys = if x.dtype() == DType::Bool { x.cast(DType::U8) } else { x };
    let mut outputs = call!(3 of UniqueIndices(keys), axis = axis, sorted = node.get_or("sorted", true)?);
    outputs.insert(0, call!(Gather(x, outputs[0]), axis = axis));
    Ok(outputs)
}

/// Groups equal slices. Outputs the index of each group's first slice, the group of each slice, and the size of each
/// group.
struct UniqueIndices {
    axis: i64,
    /// Whether the groups are ordered by value, rather than by first occurrence.
    sorted: bool,
}

fn compare_slices<T: PartialOrd>(values: &[T], [outer, len, inner]: [usize; 3], a: usize, b: usize) -> Ordering {
    let element = |slice: usize, i: usize| &values[(i / inner * len + slice) * inner + i % inner];
    let mut orders = (0..outer * inner).map(|i| ascending(element(a, i), element(b, i)));
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

impl Operator for UniqueIndices {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::I64.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let len = match inputs.dims(0) {
            Ok(dims) => dims[resolve_axis(self.axis, dims.len())?].clone(),
            Err(_) => Dim::Unknown,
        };
        Ok([Dim::Unknown, len, Dim::Unknown].into_iter().map(|dim| Some(smallvec![dim])).collect())
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let input = cx.input(0);
        let sizes = split_at_axis(input.dims, resolve_axis(self.axis, input.rank())?);
        let compare: &dyn Fn(usize, usize) -> Ordering = with_type!(
            input.dtype, T in numbers, Text => &move |a, b| compare_slices(input.stored::<T>(), sizes, a, b)
        );
        let slices = cx.scratch::<usize>(sizes[1])?;
        let (parallel, cost) = (cx.parallel(), sizes[0] * sizes[2]);
        parallel.for_each_chunk(slices, TASK_ELEMENTS, &|start, part| {
            part.iter_mut().zip(start..).for_each(|(to, i)| *to = i)
        });
        cx.resources.check_cancellation()?;
        Sorter { parallel, cost, order: |a: &usize, b: &usize| compare(*a, *b).then(a.cmp(b)) }.sort(slices);

        let runs = || {
            let mut check = parallel.cancellation_check();
            parallel
                .until_cancelled(slices.chunk_by(move |&a, &b| check.should_continue(cost) && compare(a, b).is_eq()), 1)
        };
        let mut groups = cx.budget().vector::<&[usize]>(runs().count(), &[])?;
        groups.iter_mut().zip(runs()).for_each(|(group, run)| *group = run);
        cx.resources.check_cancellation()?;
        if !self.sorted {
            Sorter { parallel, cost: 1, order: |a: &&[usize], b: &&[usize]| a[0].cmp(&b[0]) }.sort(&mut groups);
        }
        let count = [groups.len()];
        let first_indices = cx.allocate_output(0, DType::I64, &count)?.values::<i64>()?;
        let inverse_indices = cx.output_values::<i64>(1)?;
        let counts = cx.allocate_output(2, DType::I64, &count)?.values::<i64>()?;
        let mut check = parallel.cancellation_check();
        for (group_index, group) in groups.iter().enumerate() {
            (first_indices[group_index], counts[group_index]) = (group[0] as i64, group.len() as i64);
            for &slice in *group {
                if !check.should_continue(1) {
                    return Ok(());
                }
                inverse_indices[slice] = group_index as i64;
            }
        }
        Ok(())
    }
}
