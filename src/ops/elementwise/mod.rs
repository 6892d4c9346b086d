//! Operators that treat each element on its own.

mod activations;
mod arithmetic;
mod cast;
mod fused;
mod logic;
mod unary;

pub use activations::Unary;
pub use cast::Cast;
pub use fused::{ElementwiseStep, FusedElementwise};
pub use logic::{IsNan, Where};

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] =
    &[activations::SCHEMAS, arithmetic::SCHEMAS, cast::SCHEMAS, fused::SCHEMAS, logic::SCHEMAS, unary::SCHEMAS];

/// Sets the output from the first input, by a kernel for stretches of equal length.
fn map_runs<A: Element, O: Element>(cx: &mut Context, kernel: &(dyn Fn(&[A], &mut [O]) + Sync)) -> Result<()> {
    let input = cx.values::<A>(0)?;
    cx.parallel()
        .for_each_chunk(cx.results::<O>(0)?, TASK, &|start, chunk| kernel(&input[start..][..chunk.len()], chunk));
    Ok(())
}

pub fn map<A: Element + Copy, O: Element>(cx: &mut Context, function: impl Fn(A) -> O + Sync) -> Result<()> {
    map_runs(cx, &|input: &[A], output: &mut [O]| {
        output.iter_mut().zip(input).for_each(|(to, &from)| *to = function(from))
    })
}

/// A kernel whose operands are each as long as its output, or one value that stands for all.
type PairKernel<'a, T, O> = dyn Fn(&[T], &[T], &mut [O]) + Sync + 'a;

/// Sets `output` from two tensors that broadcast to it.
pub fn zip_into<T: Element, O: Element>(
    resources: Resources,
    [a, b]: [TensorRef; 2],
    output: TensorMut,
    kernel: &PairKernel<T, O>,
) -> Result<()> {
    let (dims, left, right) = (output.dims, a.values::<T>()?, b.values::<T>()?);
    let walk = Walk::new(dims, [&broadcast_strides(a.dims, dims.len()), &broadcast_strides(b.dims, dims.len())]);
    resources.parallel.for_each_chunk(output.values::<O>()?, TASK, &|start, chunk| {
        walk.for_runs(start..start + chunk.len(), |places, [in_left, in_right]| {
            let [left_len, right_len] = walk.steps.map(|step| if step == 0 { 1 } else { places.len() });
            kernel(&left[in_left as usize..][..left_len], &right[in_right as usize..][..right_len], &mut chunk[places]);
        });
    });
    Ok(())
}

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

/// The contents of the first `N` inputs, broadcast together and combined by `function`.
fn zip_contents<const N: usize>(inputs: &Facts, function: impl Fn([&Dim; N]) -> Dim) -> Inferred<Dims> {
    let lists = (0..N).map(|input| inputs.short_list(input)).collect::<Inferred<Vec<_>>>()?;
    let len = lists.iter().map(Dims::len).find(|&len| len != 1).unwrap_or(1);
    Ok((0..len).map(|at| function(std::array::from_fn(|input| &lists[input][at % lists[input].len()]))).collect())
}
