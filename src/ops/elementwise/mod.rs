//! Element-wise operators, and the map and zip loops that they share.

mod activations;
mod arithmetic;
mod cast;
mod fused;
mod logic;
mod unary;

pub use activations::Unary;
pub use cast::Cast;
pub use fused::{ElementwiseStep, FusedElementwise, apply_steps};
pub use logic::{IsNan, Where};

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] =
    &[activations::SCHEMAS, arithmetic::SCHEMAS, cast::SCHEMAS, fused::SCHEMAS, logic::SCHEMAS, unary::SCHEMAS];

/// Computes the output from the first input, by calling `kernel` on matching chunks in parallel.
fn map_chunks<A: Element, O: Element>(cx: &mut Context, kernel: &(dyn Fn(&[A], &mut [O]) + Sync)) -> Result<()> {
    let input = cx.values::<A>(0)?;
    cx.parallel().for_each_chunk(cx.output_values::<O>(0)?, TASK_ELEMENTS, &|start, chunk| {
        kernel(&input[start..][..chunk.len()], chunk)
    });
    Ok(())
}

/// Applies `function` to each element of the first input.
pub fn map<A: Element + Copy, O: Element>(cx: &mut Context, function: impl Fn(A) -> O + Sync) -> Result<()> {
    map_chunks(cx, &|input: &[A], output: &mut [O]| {
        output.iter_mut().zip(input).for_each(|(to, &from)| *to = function(from))
    })
}

/// A binary kernel. Each operand is either as long as the output, or a single value to broadcast.
type PairKernel<'a, T, O> = dyn Fn(&[T], &[T], &mut [O]) + Sync + 'a;

/// Computes `output` from two tensors that broadcast to it.
pub fn zip_into<T: Element, O: Element>(
    resources: Resources,
    [a, b]: [TensorRef; 2],
    output: TensorMut,
    kernel: &PairKernel<T, O>,
) -> Result<()> {
    let (dims, lhs, rhs) = (output.dims, a.values::<T>()?, b.values::<T>()?);
    let walk = Walk::new(dims, [&broadcast_strides(a.dims, dims.len()), &broadcast_strides(b.dims, dims.len())]);
    resources.parallel.for_each_chunk(output.values::<O>()?, TASK_ELEMENTS, &|start, chunk| {
        walk.for_runs(start..start + chunk.len(), |range, [lhs_offset, rhs_offset]| {
            let [lhs_len, rhs_len] = walk.steps.map(|step| if step == 0 { 1 } else { range.len() });
            kernel(&lhs[lhs_offset as usize..][..lhs_len], &rhs[rhs_offset as usize..][..rhs_len], &mut chunk[range]);
        });
    });
    Ok(())
}

/// Applies `function` to each pair of elements of the first two inputs, with broadcasting.
pub fn zip<T: Element, O: Element>(cx: &mut Context, function: impl Fn(T, T) -> O + Sync) -> Result<()> {
    zip_into(
        cx.resources,
        [cx.input(0), cx.input(1)],
        cx.output(0)?,
        &|a: &[T], b: &[T], output: &mut [O]| match (a, b) {
            ([a], _) if b.len() == output.len() => {
                output.iter_mut().zip(b).for_each(|(to, b)| *to = function(a.clone(), b.clone()))
            }
            (_, [b]) if a.len() == output.len() => {
                output.iter_mut().zip(a).for_each(|(to, a)| *to = function(a.clone(), b.clone()))
            }
            _ => output.iter_mut().zip(a).zip(b).for_each(|((to, a), b)| *to = function(a.clone(), b.clone())),
        },
    )
}

/// Helps to implement [`Operator::contents`]: broadcasts the symbolic elements of the first `N` inputs, and combines
/// them with `function`.
fn zip_contents<const N: usize>(inputs: &Facts, function: impl Fn([&Dim; N]) -> Dim) -> Inferred<Dims> {
    let lists = (0..N).map(|input| inputs.short_list(input)).collect::<Inferred<Vec<_>>>()?;
    let len = lists.iter().map(Dims::len).find(|&len| len != 1).unwrap_or(1);
    Ok((0..len).map(|i| function(std::array::from_fn(|input| &lists[input][i % lists[input].len()]))).collect())
}
