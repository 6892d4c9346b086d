//! Has average pools, and means over all pixels, read 8-bit images and write them.

use cameo_kernels::conv::pooling::Pooling;
use cameo_kernels::conv::window::MAX_AXES;

use super::matching::{dequantized, quantize, quantizes};
use crate::graph::VariableId;
use crate::ops::{Dequantize, Pool, QuantizedAveragePool, Reduce, ReduceKind, axes_within, call};
use crate::optimize::rewrite::pattern::{Match, Op, Pattern, Var, constant, op};
use crate::optimize::rewrite::{Fusion, Rewriter};

const NAME: &str = "an average pool of 8-bit images";

pub const AVERAGE: Fusion =
    Fusion { name: NAME, pattern: || POOL.of_if(is_average, [images()]), replace: fuse_average };
pub const MEAN: Fusion = Fusion {
    name: NAME,
    pattern: || REDUCE.of_if(|reduce| reduce.kind == ReduceKind::Mean, [images(), constant(AXES)]),
    replace: fuse_mean,
};
pub const QUANTIZE: Fusion = Fusion { name: NAME, pattern: || quantize(FUSED.of([])), replace: fuse_quantize };

const IMAGES: Var = Var(0);
const AXES: Var = Var(1);
const POOL: Op<Pool> = Op::new(2);
const REDUCE: Op<Reduce> = Op::new(3);
const FUSED: Op<QuantizedAveragePool> = Op::new(4);

fn images() -> Pattern {
    op::<Dequantize>([]).bind(IMAGES)
}

fn is_average(pool: &Pool) -> bool {
    matches!(pool.pooling(), Some(Pooling::Average | Pooling::AverageWithPadding))
}

fn fuse_average(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let (images, from) = dequantized(graph, found[IMAGES])?;
    (graph.fact(images).rank()? <= 2 + MAX_AXES).then_some(())?;
    let pool = QuantizedAveragePool { pool: Some(found.get(POOL).1.clone()), from, to: None };
    graph.build(found.root, |body| body.apply(pool, &[Some(body.wire(images))]).id)
}

fn fuse_mean(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let ((images, from), axes) = (dequantized(graph, found[IMAGES])?, graph.ints(found[AXES])?);
    let rank = graph.fact(images).rank().filter(|&rank| rank >= 3)?;
    let mut reduced = axes_within(&axes, rank).ok()?;
    reduced.sort_unstable();
    reduced.into_iter().eq(1..rank - 1).then_some(())?;
    graph.build(found.root, |body| {
        let means = body.apply(QuantizedAveragePool { pool: None, from, to: None }, &[Some(body.wire(images))]);
        if found.get(REDUCE).1.keep_dims { means.id } else { call!(Squeeze(means, axes)).id }
    })
}

fn fuse_quantize(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let ((node, pool), to) = (found.get(FUSED), quantizes(graph, found.root));
    graph.is_read_once(node.outputs[0]).then_some(())?;
    graph.replace_operator(node, QuantizedAveragePool { to, ..pool.clone() })
}
