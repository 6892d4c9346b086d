//! Layer, RMS, instance, group, batch, mean-variance and Lp normalization.

use cameo_kernels::reduce::normalization;

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("LayerNormalization", 1, layer_normalization)
        .role(Role::Converts)
        .types(Types::FLOATS)
        .inputs(2, 3)
        .outputs(3)
        .same_type_inputs(1),
    Schema::decomposed("RMSNormalization", 23, rms_normalization)
        .role(Role::Converts)
        .types(Types::FLOATS)
        .inputs(2, 2)
        .same_type_inputs(1),
    Schema::decomposed("InstanceNormalization", 1, |node| {
        group_normalization(node, [node.input(0).dim(1), node.body.list(&[1i64])], false)
    })
    .inputs(3, 3),
    Schema::decomposed("GroupNormalization", 18, |node| {
        let groups = node.body.list(&[node.positive("num_groups", None)? as i64]);
        group_normalization(node, [groups, node.input(0).dim(1) / groups], node.opset < 21)
    })
    .inputs(3, 3),
    Schema::decomposed("BatchNormalization", 1, batch_normalization)
        .role(Role::Converts)
        .types(Types::FLOATS)
        .inputs(5, 5)
        .outputs(5)
        .same_type_inputs(1),
    Schema::decomposed("MeanVarianceNormalization", 1, legacy_mean_variance_normalization),
    Schema::decomposed("MeanVarianceNormalization", 9, mean_variance_normalization),
    Schema::decomposed("LpNormalization", 1, lp_normalization),
    Schema::private("LayerNorm").linear_time().inputs(1, 3),
];

/// Normalizes over the dims from `axis` on. Optional inputs 1 and 2 are the element-wise scale and bias.
#[derive(Clone, Copy, PartialEq)]
pub struct LayerNorm {
    pub axis: i64,
    pub epsilon: f32,
    /// True for LayerNorm, which subtracts the mean, and false for RMSNorm.
    pub centred: bool,
}

impl Buildable for LayerNorm {
    const OP: PrivateOp = PrivateOp::LayerNorm;
}

impl LayerNorm {
    pub const SCALE: usize = 1;
    pub const BIAS: usize = 2;

    fn row_f64(&self, row: &[f64], [scale, bias]: [Option<&[f64]>; 2], results: &mut [f64]) {
        /// Scaling by this keeps the square of any finite number finite.
        const SHRINK: f64 = f64::from_bits((1023 - 600) << 52);
        fn average(row: &[f64], term: impl Fn(f64) -> f64) -> f64 {
            row.iter().map(|&x| term(x)).sum::<f64>() / row.len() as f64
        }
        let unit = if row.iter().any(|x| x.abs() > 1e140) { SHRINK } else { 1.0 };
        let mean = if self.centred { average(row, |x| x * unit) } else { 0.0 };
        // The rounding error of the mean. Without this correction, a constant row would normalize to that error instead
        // of 0.
        let residual = if self.centred { average(row, |x| x * unit - mean) } else { 0.0 };
        let centred = |x: f64| x * unit - mean - residual;
        let deviation = match average(row, |x| centred(x).powi(2)) {
            0.0 => f64::from(self.epsilon).sqrt() * unit,
            variance => (variance + f64::from(self.epsilon) * unit * unit).sqrt(),
        };
        for (i, (to, &x)) in results.iter_mut().zip(row).enumerate() {
            let normalized = centred(x) / deviation;
            *to = normalized * scale.map_or(1.0, |scale| scale[i]) + bias.map_or(0.0, |bias| bias[i]);
        }
    }
}

fn for_each_row_chunk<T: Number>(cx: &mut Context, width: usize, kernel: impl Fn(&[T], &mut [T]) + Sync) -> Result<()> {
    let input = cx.values::<T>(0)?;
    cx.parallel().for_each_chunk(
        cx.output_values::<T>(0)?,
        (TASK_ELEMENTS / 2).next_multiple_of(width),
        &|start, rows| {
            kernel(&input[start..][..rows.len()], rows);
        },
    );
    Ok(())
}

impl Operator for LayerNorm {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let dims = inputs.dims(0)?;
        let width = [product(&dims[resolve_axis(self.axis, dims.len())?..])];
        inputs.expect_dims(1, &width).and(inputs.expect_dims(2, &width))?;
        same_dims(inputs)
    }

    fn row_axes(&self, _inputs: &Facts, output: &[Dim], axis: usize) -> Option<RowAxes> {
        (axis < resolve_axis(self.axis, output.len()).ok()?).then(|| vec![Some(axis)])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (isa, width) = (cx.isa(), cx.dims(0)[resolve_axis(self.axis, cx.dims(0).len())?..].iter().product());
        if cx.dtype(0) == DType::F64 {
            let affine = [cx.optional_values(1)?, cx.optional_values(2)?];
            return for_each_row_chunk(cx, width, |rows, results| {
                rows.chunks(width).zip(results.chunks_mut(width)).for_each(|(row, to)| self.row_f64(row, affine, to));
            });
        }
        let kernel = normalization::LayerNorm {
            scale: cx.optional_values(1)?,
            bias: cx.optional_values(2)?,
            epsilon: self.epsilon,
            centred: self.centred,
        };
        for_each_row_chunk(cx, width, |rows, results| kernel.rows(isa, rows, results, width))
    }
}

/// Applying this twice also removes the rounding error of the first mean, which is all that would remain of a constant
/// `x`.
fn subtract_mean<'a>(x: Wire<'a>, axes: Wire<'a>) -> Wire<'a> {
    x - call!(ReduceMean(x, axes))
}

/// A divisor that brings `x` near 1 along `axes`, so that its squares neither overflow nor underflow.
fn magnitude<'a>(x: Wire<'a>, axes: Wire<'a>) -> Wire<'a> {
    let limit = if x.dtype() == DType::F64 { 1e300 } else { 1e30 };
    call!(Clip(call!(ReduceMax(call!(Abs(x)), axes)), x.like(1.0 / limit), x.like(limit)))
}

fn layer_normalization<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let x = node.input(0);
    let axis = node.get_or::<i64>("axis", -1)?;
    let epsilon = node.get_or("epsilon", 1e-5f32)?;
    let normalized = node.body.apply(LayerNorm { axis, epsilon, centred: true }, &[Some(x)]);
    let affine = |list: Wire<'a>| list.cast(x.dtype()).no_larger_than(x);
    let mut outputs = vec![(normalized * affine(node.input(1))?).plus(node.optional(2).map(affine).transpose()?)];
    let x = x.cast(node.dtype("stash_type")?.unwrap_or(DType::F32));
    if node.outputs > 1 {
        let axes = if axis < 0 { call!(Range(node.body.scalar(axis), 0, 1)) } else { x.axes_from(axis) };
        let mean = call!(ReduceMean(x, axes));
        let centred = subtract_mean(x - mean, axes);
        let variance = call!(ReduceMean(centred * centred, axes));
        outputs.extend([mean, call!(Reciprocal(call!(Sqrt(variance + f64::from(epsilon)))))]);
    }
    Ok(outputs)
}

fn rms_normalization<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [x, scale] = node.first();
    node.ignore(&["stash_type"]);
    let (axis, epsilon) = (node.get_or::<i64>("axis", -1)?, node.get_or("epsilon", 1e-5f32)?);
    let normalized = node.body.apply(LayerNorm { axis, epsilon, centred: false }, &[Some(x)]);
    (normalized.cast(scale.dtype()) * scale.no_larger_than(x)?).done()
}

/// Normalizes the channels of each image in `groups` groups. The scale and bias are per group if `affine_by_group`, and
/// otherwise per channel.
fn group_normalization<'a>(
    node: &Decomposition<'a>,
    [groups, group_size]: [Wire<'a>; 2],
    affine_by_group: bool,
) -> Result<Vec<Wire<'a>>> {
    let [x, scale, bias] = node.first();
    node.ignore(&["stash_type"]);
    let pixels = call!(ReduceProd(call!(Shape(x), start = 2)));
    let grouped = x.reshape_to(&[x.dim(0), groups, group_size * pixels]);
    let epsilon = node.get_or("epsilon", 1e-5f32)?;
    let normalized = node.body.apply(LayerNorm { axis: -1, epsilon, centred: true }, &[Some(grouped)]);
    if affine_by_group {
        (normalized * scale.unsqueeze([1]) + bias.unsqueeze([1])).reshape_to(&[x.shape()]).done()
    } else {
        (normalized.reshape_to(&[x.shape()]) * scale.along_channels_of(x) + bias.along_channels_of(x)).done()
    }
}

/// Whether a BatchNormalization takes its statistics from the batch.
fn is_training(node: &Decomposition) -> Result<bool> {
    let is_test = if node.opset < 7 { node.get::<bool>("is_test")? } else { None };
    // Before `training_mode` existed, having extra outputs implied training, whether or not anything reads them.
    let implied = is_test.map_or(node.opset < 14 && node.outputs > 1, |is_test| !is_test);
    node.get_or("training_mode", implied)
}

/// The extra outputs are the running mean, the running variance, the mean that was subtracted and, as in Caffe2 and
/// ONNX Runtime, the inverse of the standard deviation that was used.
fn batch_normalization<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let wide = if node.input(0).dtype() == DType::F64 { DType::F64 } else { DType::F32 };
    let [x, scale, bias, mut mean, mut variance] = node.first().map(|input| input.cast(wide));
    let momentum = node.number("momentum", 0.9)?;
    let mut running = [mean, variance];
    // With `spatial` = 0 the parameters may have all the dims of an image, though many exporters still give one value
    // per channel.
    let rank_of = |x: Wire<'a>| call!(Size(x.shape()));
    let parameter_rank = if node.get_or("spatial", true)? { node.body.scalar(1i64) } else { rank_of(mean) };
    let shared_axes = call!(Range(parameter_rank + 1.0, rank_of(x), 1));
    if is_training(node)? {
        let axes = node.body.concat(&[node.body.list(&[0i64]), shared_axes], 0);
        let centred = x - call!(ReduceMean(x, axes));
        [mean, variance] = [x, centred * centred].map(|terms| call!(ReduceMean(terms, axes), keepdims = false));
        running =
            [(running[0], mean), (running[1], variance)].map(|(old, new)| old * momentum + new * (1.0 - momentum));
    }
    let deviation = call!(Sqrt(variance + node.number("epsilon", 1e-5)?));
    let multiplier = scale / deviation;
    let [multiplier, offset] =
        [multiplier, bias - mean * multiplier].map(|parameter| parameter.unsqueeze(shared_axes - 1.0));
    let mut outputs = vec![(x * multiplier + offset).cast(node.input(0).dtype())];
    if node.outputs > 1 {
        let statistics = [running[0], running[1], mean, call!(Reciprocal(deviation))];
        outputs.extend(statistics.map(|statistic| statistic.cast(node.input(3).dtype())));
    }
    Ok(outputs)
}

fn mean_variance_normalization<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let axes = node.body.list(&node.get_or("axes", vec![0i64, 2, 3])?);
    let centred = subtract_mean(subtract_mean(node.input(0), axes), axes);
    let unit = magnitude(centred, axes);
    let scaled = centred / unit;
    let deviation = call!(Sqrt(call!(ReduceMean(scaled * scaled, axes)))) * unit;
    (centred / (deviation + node.number("epsilon", 1e-9)?)).done()
}

fn legacy_mean_variance_normalization<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let x = node.input(0);
    let axes = if node.get_or("across_channels", false)? { vec![0, 1, 2, 3] } else { vec![0i64, 2, 3] };
    if node.get_or("normalize_variance", true)? {
        call!(MeanVarianceNormalization(x), axes = axes)
    } else {
        x - call!(ReduceMean(x, axes))
    }
    .done()
}

fn lp_normalization<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let axes = node.body.list(&[node.get_or::<i64>("axis", -1)?]);
    let x = node.input(0) / magnitude(node.input(0), axes);
    let norm = match node.get_or::<i64>("p", 2)? {
        1 => call!(ReduceL1(x, axes)),
        2 => call!(ReduceL2(x, axes)),
        other => bail!(InvalidModel, "the attribute \"p\" must be 1 or 2, not {other}"),
    };
    (x / call!(Where(call!(Equal(norm, x.like(0.0))), x.like(1.0), norm))).done()
}
