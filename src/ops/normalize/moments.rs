//! The normalizations that subtract a mean and divide by a deviation.

use cameo_kernels::reduce::normalization;

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("LayerNormalization", 1, layer_normalization)
        .role(Role::Converts)
        .of(Types::FLOATS)
        .inputs(2, 3)
        .outputs(3)
        .alike(1),
    Schema::decomposed("RMSNormalization", 23, rms_normalization)
        .role(Role::Converts)
        .of(Types::FLOATS)
        .inputs(2, 2)
        .alike(1),
    Schema::decomposed("InstanceNormalization", 1, |node| {
        in_groups(node, [node.input(0).dim(1), node.body.list(&[1i64])], false)
    })
    .inputs(3, 3),
    Schema::decomposed("GroupNormalization", 18, |node| {
        let groups = node.body.list(&[node.positive("num_groups", None)? as i64]);
        in_groups(node, [groups, node.input(0).dim(1) / groups], node.opset < 21)
    })
    .inputs(3, 3),
    Schema::decomposed("BatchNormalization", 1, batch_normalization)
        .role(Role::Converts)
        .of(Types::FLOATS)
        .inputs(5, 5)
        .outputs(5)
        .alike(1),
    Schema::decomposed("MeanVarianceNormalization", 1, early_mean_variance_normalization),
    Schema::decomposed("MeanVarianceNormalization", 9, mean_variance_normalization),
    Schema::decomposed("LpNormalization", 1, lp_normalization),
    Schema::private("LayerNorm").linear_time().inputs(1, 3),
];

/// Normalizes over the dims from an axis on. Inputs 1 and 2 are a factor and a term for each place.
#[derive(Clone, Copy, PartialEq)]
pub struct LayerNorm {
    pub axis: i64,
    pub epsilon: f32,
    /// Whether it subtracts the mean. Without that it is RMSNorm.
    pub centred: bool,
}

impl Buildable for LayerNorm {
    const OP: PrivateOp = PrivateOp::LayerNorm;
}

impl LayerNorm {
    pub const SCALE: usize = 1;
    pub const BIAS: usize = 2;

    fn row_f64(&self, row: &[f64], [scale, bias]: [Option<&[f64]>; 2], results: &mut [f64]) {
        /// Times this, the square of any number is finite.
        const SHRINK: f64 = f64::from_bits((1023 - 600) << 52);
        fn average(row: &[f64], term: impl Fn(f64) -> f64) -> f64 {
            row.iter().map(|&x| term(x)).sum::<f64>() / row.len() as f64
        }
        let unit = if row.iter().any(|x| x.abs() > 1e140) { SHRINK } else { 1.0 };
        let mean = if self.centred { average(row, |x| x * unit) } else { 0.0 };
        // What the mean has lost to rounding is all that a constant row would have left.
        let rest = if self.centred { average(row, |x| x * unit - mean) } else { 0.0 };
        let centred = |x: f64| x * unit - mean - rest;
        let deviation = match average(row, |x| centred(x).powi(2)) {
            0.0 => f64::from(self.epsilon).sqrt() * unit,
            variance => (variance + f64::from(self.epsilon) * unit * unit).sqrt(),
        };
        for (at, (to, &x)) in results.iter_mut().zip(row).enumerate() {
            let normal = centred(x) / deviation;
            *to = normal * scale.map_or(1.0, |scale| scale[at]) + bias.map_or(0.0, |bias| bias[at]);
        }
    }
}

fn in_rows<T: Number>(cx: &mut Context, width: usize, kernel: impl Fn(&[T], &mut [T]) + Sync) -> Result<()> {
    let input = cx.values::<T>(0)?;
    cx.parallel().for_each_chunk(cx.results::<T>(0)?, (TASK / 2).next_multiple_of(width), &|start, rows| {
        kernel(&input[start..][..rows.len()], rows);
    });
    Ok(())
}

impl Operator for LayerNorm {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let dims = inputs.dims(0)?;
        let width = [product(&dims[axis_within(self.axis, dims.len())?..])];
        inputs.expect_dims(1, &width).and(inputs.expect_dims(2, &width))?;
        same_dims(inputs)
    }

    fn row_axes(&self, _inputs: &Facts, output: &[Dim], axis: usize) -> Option<RowAxes> {
        (axis < axis_within(self.axis, output.len()).ok()?).then(|| vec![Some(axis)])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (isa, width) = (cx.isa(), cx.dims(0)[axis_within(self.axis, cx.dims(0).len())?..].iter().product());
        if cx.dtype(0) == DType::F64 {
            let affine = [cx.optional_values(1)?, cx.optional_values(2)?];
            return in_rows(cx, width, |rows, results| {
                rows.chunks(width).zip(results.chunks_mut(width)).for_each(|(row, to)| self.row_f64(row, affine, to));
            });
        }
        let kernel = normalization::LayerNorm {
            scale: cx.optional_values(1)?,
            bias: cx.optional_values(2)?,
            epsilon: self.epsilon,
            centred: self.centred,
        };
        in_rows(cx, width, |rows, results| kernel.rows(isa, rows, results, width))
    }
}

/// Done twice, it also takes off the rounding error of the first mean, which is all that a constant `x` would have left.
fn less_mean<'a>(x: Wire<'a>, axes: Wire<'a>) -> Wire<'a> {
    x - call!(ReduceMean(x, axes))
}

/// A divisor that brings `x` near 1 along `axes`, so that its squares neither overflow nor underflow.
fn magnitude<'a>(x: Wire<'a>, axes: Wire<'a>) -> Wire<'a> {
    let limit = if x.dtype() == DType::F64 { 1e300 } else { 1e30 };
    call!(Clip(call!(ReduceMax(call!(Abs(x)), axes)), x.like(1.0 / limit), x.like(limit)))
}

fn layer_normalization<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (x, axis, epsilon) = (node.input(0), node.get_or::<i64>("axis", -1)?, node.get_or("epsilon", 1e-5f32)?);
    let normal = node.body.apply(LayerNorm { axis, epsilon, centred: true }, &[Some(x)]);
    let affine = |list: Wire<'a>| list.cast(x.dtype()).no_larger_than(x);
    let mut outputs = vec![(normal * affine(node.input(1))?).plus(node.optional(2).map(affine).transpose()?)];
    let x = x.cast(node.dtype("stash_type")?.unwrap_or(DType::F32));
    if node.outputs > 1 {
        let axes = if axis < 0 { call!(Range(node.body.scalar(axis), 0, 1)) } else { x.axes_from(axis) };
        let mean = call!(ReduceMean(x, axes));
        let centred = less_mean(x - mean, axes);
        let variance = call!(ReduceMean(centred * centred, axes));
        outputs.extend([mean, call!(Reciprocal(call!(Sqrt(variance + f64::from(epsilon)))))]);
    }
    Ok(outputs)
}

fn rms_normalization<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [x, scale] = node.first();
    node.ignore(&["stash_type"]);
    let (axis, epsilon) = (node.get_or::<i64>("axis", -1)?, node.get_or("epsilon", 1e-5f32)?);
    let normal = node.body.apply(LayerNorm { axis, epsilon, centred: false }, &[Some(x)]);
    (normal.cast(scale.dtype()) * scale.no_larger_than(x)?).done()
}

/// Normalizes each image's channels in `groups` groups. The scale and bias are of each group, or of each channel.
fn in_groups<'a>(
    node: &Decomposition<'a>,
    [groups, group_size]: [Wire<'a>; 2],
    affine_by_group: bool,
) -> Result<Vec<Wire<'a>>> {
    let [x, scale, bias] = node.first();
    node.ignore(&["stash_type"]);
    let pixels = call!(ReduceProd(call!(Shape(x), start = 2)));
    let grouped = x.reshape_to(&[x.dim(0), groups, group_size * pixels]);
    let epsilon = node.get_or("epsilon", 1e-5f32)?;
    let normal = node.body.apply(LayerNorm { axis: -1, epsilon, centred: true }, &[Some(grouped)]);
    if affine_by_group {
        (normal * scale.unsqueeze([1]) + bias.unsqueeze([1])).reshape_to(&[x.shape()]).done()
    } else {
        (normal.reshape_to(&[x.shape()]) * scale.along_channels_of(x) + bias.along_channels_of(x)).done()
    }
}

/// Whether a BatchNormalization takes its statistics from the batch.
fn is_training(node: &Decomposition) -> Result<bool> {
    let is_test = if node.opset < 7 { node.get::<bool>("is_test")? } else { None };
    // Until `training_mode` came, further outputs said so, whether anything reads them or not.
    let implied = is_test.map_or(node.opset < 14 && node.outputs > 1, |is_test| !is_test);
    node.get_or("training_mode", implied)
}

/// Its further outputs are the running mean and variance, the mean that it subtracted, and, as in Caffe2 and ONNX
/// Runtime, one over the deviation that it divided by.
fn batch_normalization<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let wide = if node.input(0).dtype() == DType::F64 { DType::F64 } else { DType::F32 };
    let [x, scale, bias, mut mean, mut variance] = node.first().map(|input| input.cast(wide));
    let (momentum, mut running) = (node.number("momentum", 0.9)?, [mean, variance]);
    // With `spatial` = 0 the parameters may have all the dims of an image. Many exporters still give one for each channel.
    let rank_of = |x: Wire<'a>| call!(Size(x.shape()));
    let own_axes = if node.get_or("spatial", true)? { node.body.scalar(1i64) } else { rank_of(mean) };
    let shared_axes = call!(Range(own_axes + 1.0, rank_of(x), 1));
    if is_training(node)? {
        let axes = node.body.concat(&[node.body.list(&[0i64]), shared_axes], 0);
        let centred = x - call!(ReduceMean(x, axes));
        [mean, variance] = [x, centred * centred].map(|terms| call!(ReduceMean(terms, axes), keepdims = false));
        running =
            [(running[0], mean), (running[1], variance)].map(|(old, new)| old * momentum + new * (1.0 - momentum));
    }
    let deviation = call!(Sqrt(variance + node.number("epsilon", 1e-5)?));
    let factor = scale / deviation;
    let [factor, term] = [factor, bias - mean * factor].map(|parameter| parameter.unsqueeze(shared_axes - 1.0));
    let mut outputs = vec![(x * factor + term).cast(node.input(0).dtype())];
    if node.outputs > 1 {
        let statistics = [running[0], running[1], mean, call!(Reciprocal(deviation))];
        outputs.extend(statistics.map(|statistic| statistic.cast(node.input(3).dtype())));
    }
    Ok(outputs)
}

fn mean_variance_normalization<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let axes = node.body.list(&node.get_or("axes", vec![0i64, 2, 3])?);
    let centred = less_mean(less_mean(node.input(0), axes), axes);
    let unit = magnitude(centred, axes);
    let scaled = centred / unit;
    let deviation = call!(Sqrt(call!(ReduceMean(scaled * scaled, axes)))) * unit;
    (centred / (deviation + node.number("epsilon", 1e-9)?)).done()
}

fn early_mean_variance_normalization<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (x, axes) =
        (node.input(0), if node.get_or("across_channels", false)? { vec![0, 1, 2, 3] } else { vec![0i64, 2, 3] });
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
