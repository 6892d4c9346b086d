//! CDist: pairwise distances between the rows of two matrices.

use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("CDist", 1, |node| {
        let squares = call!(SquaredDistances(node.input(0), node.input(1)));
        let is_euclidean = node.choice("metric", &[("sqeuclidean", false), ("euclidean", true)])?;
        if is_euclidean { call!(Sqrt(squares)) } else { squares }.done()
    })
    .domain(MICROSOFT)
    .inputs(2, 2),
    Schema::native("SquaredDistances", 1, |_| plain(pair_dims, squared_distances)).domain(PRIVATE).inputs(2, 2),
];

fn pair_dims(inputs: &Facts) -> Inferred<Shapes> {
    let ([rows, features], [others, expected]) = (inputs.ranked(0)?, inputs.ranked(1)?);
    ensure!(!features.differs(&expected), ShapeMismatch, "its input has {features} features, not {expected}");
    output_dims([rows, others])
}

fn squared_distances(cx: &mut Context) -> Result<()> {
    let (others, width) = (cx.dims(1)[0], cx.dims(1)[1]);
    with_type!(cx.dtype(0), T in floats => {
        let (a, b) = (cx.values::<T>(0)?, cx.values::<T>(1)?);
        cx.parallel().for_each_chunk(cx.output_values::<T>(0)?, TASK_ELEMENTS.div_ceil(width.max(1)), &|start, chunk| {
            let (mut row, mut other) = (start / others, start % others);
            for distance in chunk {
                *distance = squared_distance(&a[row * width..][..width], &b[other * width..][..width]);
                (row, other) = if other + 1 == others { (row + 1, 0) } else { (row, other + 1) };
            }
        });
    });
    Ok(())
}

/// Sums the squared differences directly, since `a² - 2ab + b²` loses precision for points far from the origin.
fn squared_distance<T: Number>(a: &[T], b: &[T]) -> T {
    const LANES: usize = 8;
    let add = |sums: &mut [T; LANES], a: &[T], b: &[T]| {
        for ((sum, &a), &b) in sums.iter_mut().zip(a).zip(b) {
            *sum = sum.plus(a.minus(b).times(a.minus(b)));
        }
    };
    let (a, a_rest) = a.as_chunks::<LANES>();
    let (b, b_rest) = b.as_chunks::<LANES>();
    let mut sums = [T::ZERO; LANES];
    a.iter().zip(b).for_each(|(a, b)| add(&mut sums, a, b));
    add(&mut sums, a_rest, b_rest);
    sums.into_iter().fold(T::ZERO, T::plus)
}
