//! The normalizations that subtract a mean and divide by a deviation.

use cameo_kernels::normalization::LayerNorm;

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::expanded("LayerNormalization", 1, layer_normalization)
        .role(Role::Converts)
        .of(Types::FLOATS)
        .inputs(2, 3)
        .outputs(3)
        .alike(1),
    Schema::expanded("RMSNormalization", 23, rms_normalization)
        .role(Role::Converts)
        .of(Types::FLOATS)
        .inputs(2, 2)
        .alike(1),
    Schema::expanded("InstanceNormalization", 1, |e| in_groups(e, [e.input(0).dim(1), e.body.list(&[1i64])], false))
        .inputs(3, 3),
    Schema::expanded("GroupNormalization", 18, |e| {
        let groups = e.body.list(&[e.positive("num_groups", None)? as i64]);
        in_groups(e, [groups, e.input(0).dim(1) / groups], e.opset < 21)
    })
    .inputs(3, 3),
    Schema::expanded("BatchNormalization", 1, batch_normalization)
        .role(Role::Converts)
        .of(Types::FLOATS)
        .inputs(5, 5)
        .outputs(5)
        .alike(1),
    Schema::expanded("MeanVarianceNormalization", 1, early_mean_variance_normalization),
    Schema::expanded("MeanVarianceNormalization", 9, mean_variance_normalization),
    Schema::expanded("LpNormalization", 1, lp_normalization),
    Schema::native("Normalize", 1, Normalize::read).linear_time().inputs(1, 3).within(PRIVATE),
];

/// Normalizes over the dims from an axis on. Inputs 1 and 2 are a factor and a term for each place.
struct Normalize {
    axis: i64,
    epsilon: f32,
    centred: bool,
}

impl Normalize {
    fn read(settings: &Settings) -> Built {
        built(Normalize {
            axis: settings.or("axis", -1)?,
            epsilon: settings.need("epsilon")?,
            centred: settings.or("centred", true)?,
        })
    }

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
    cx.team().for_each_chunk(cx.results::<T>(0)?, (TASK / 2).next_multiple_of(width), &|start, rows| {
        kernel(&input[start..][..rows.len()], rows);
    });
    Ok(())
}

impl Operator for Normalize {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let dims = inputs.dims(0)?;
        let width = [product(&dims[axis_within(self.axis, dims.len())?..])];
        inputs.expect_dims(1, &width).and(inputs.expect_dims(2, &width))?;
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (isa, width) = (cx.isa(), cx.dims(0)[axis_within(self.axis, cx.dims(0).len())?..].iter().product());
        if cx.dtype(0) == DType::F64 {
            let affine = [cx.optional_values(1)?, cx.optional_values(2)?];
            return in_rows(cx, width, |rows, results| {
                rows.chunks(width).zip(results.chunks_mut(width)).for_each(|(row, to)| self.row_f64(row, affine, to));
            });
        }
        let kernel = LayerNorm {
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

fn layer_normalization<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let (x, axis, epsilon) = (e.input(0), e.or::<i64>("axis", -1)?, e.or("epsilon", 1e-5f32)?);
    let normal = call!(Normalize(x), axis = axis, epsilon = epsilon);
    let affine = |list: Wire<'a>| list.cast(x.dtype()).no_larger_than(x);
    let mut outputs = vec![(normal * affine(e.input(1))?).plus(e.optional(2).map(affine).transpose()?)];
    let x = x.cast(e.dtype("stash_type")?.unwrap_or(DType::F32));
    if e.outputs > 1 {
        let axes = if axis < 0 { call!(Range(e.body.scalar(axis), 0, 1)) } else { x.axes_from(axis) };
        let mean = call!(ReduceMean(x, axes));
        let centred = less_mean(x - mean, axes);
        let variance = call!(ReduceMean(centred * centred, axes));
        outputs.extend([mean, call!(Reciprocal(call!(Sqrt(variance + f64::from(epsilon)))))]);
    }
    Ok(outputs)
}

fn rms_normalization<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let [x, scale] = e.first();
    e.ignore(&["stash_type"]);
    let normal =
        call!(Normalize(x), axis = e.or::<i64>("axis", -1)?, epsilon = e.or("epsilon", 1e-5f32)?, centred = false);
    (normal.cast(scale.dtype()) * scale.no_larger_than(x)?).done()
}

/// Normalizes each image's channels in `groups` groups. The scale and bias are of each group, or of each channel.
fn in_groups<'a>(
    e: &Expansion<'a>,
    [groups, group_size]: [Wire<'a>; 2],
    affine_by_group: bool,
) -> Result<Vec<Wire<'a>>> {
    let [x, scale, bias] = e.first();
    e.ignore(&["stash_type"]);
    let pixels = call!(ReduceProd(call!(Shape(x), start = 2)));
    let grouped = x.reshape_to(&[x.dim(0), groups, group_size * pixels]);
    let normal = call!(Normalize(grouped), epsilon = e.or("epsilon", 1e-5f32)?);
    if affine_by_group {
        (normal * scale.unsqueeze([1]) + bias.unsqueeze([1])).reshape_to(&[x.shape()]).done()
    } else {
        (normal.reshape_to(&[x.shape()]) * scale.along_channels_of(x) + bias.along_channels_of(x)).done()
    }
}

/// Whether a BatchNormalization takes its statistics from the batch.
fn is_training(e: &Expansion) -> Result<bool> {
    let is_test = if e.opset < 7 { e.get::<bool>("is_test")? } else { None };
    // Until `training_mode` came, further outputs said so, whether anything reads them or not.
    let implied = is_test.map_or(e.opset < 14 && e.outputs > 1, |is_test| !is_test);
    e.or("training_mode", implied)
}

/// Its further outputs are the running mean and variance, the mean that it subtracted, and, as in Caffe2 and ONNX
/// Runtime, one over the deviation that it divided by.
fn batch_normalization<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let wide = if e.input(0).dtype() == DType::F64 { DType::F64 } else { DType::F32 };
    let [x, scale, bias, mut mean, mut variance] = e.first().map(|input| input.cast(wide));
    let (momentum, mut running) = (e.number("momentum", 0.9)?, [mean, variance]);
    // With `spatial` = 0 the parameters may have all the dims of an image. Many exporters still give one for each channel.
    let rank_of = |x: Wire<'a>| call!(Size(x.shape()));
    let own_axes = if e.or("spatial", true)? { e.body.scalar(1i64) } else { rank_of(mean) };
    let shared_axes = call!(Range(own_axes + 1.0, rank_of(x), 1));
    if is_training(e)? {
        let axes = e.body.concat(&[e.body.list(&[0i64]), shared_axes], 0);
        let centred = x - call!(ReduceMean(x, axes));
        [mean, variance] = [x, centred * centred].map(|terms| call!(ReduceMean(terms, axes), keepdims = false));
        running =
            [(running[0], mean), (running[1], variance)].map(|(old, new)| old * momentum + new * (1.0 - momentum));
    }
    let deviation = call!(Sqrt(variance + e.number("epsilon", 1e-5)?));
    let factor = scale / deviation;
    let [factor, term] = [factor, bias - mean * factor].map(|parameter| parameter.unsqueeze(shared_axes - 1.0));
    let mut outputs = vec![(x * factor + term).cast(e.input(0).dtype())];
    if e.outputs > 1 {
        let statistics = [running[0], running[1], mean, call!(Reciprocal(deviation))];
        outputs.extend(statistics.map(|statistic| statistic.cast(e.input(3).dtype())));
    }
    Ok(outputs)
}

fn mean_variance_normalization<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let axes = e.body.list(&e.or("axes", vec![0i64, 2, 3])?);
    let centred = less_mean(less_mean(e.input(0), axes), axes);
    let unit = magnitude(centred, axes);
    let scaled = centred / unit;
    let deviation = call!(Sqrt(call!(ReduceMean(scaled * scaled, axes)))) * unit;
    (centred / (deviation + e.number("epsilon", 1e-9)?)).done()
}

fn early_mean_variance_normalization<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let (x, axes) = (e.input(0), if e.or("across_channels", false)? { vec![0, 1, 2, 3] } else { vec![0i64, 2, 3] });
    if e.or("normalize_variance", true)? {
        call!(MeanVarianceNormalization(x), axes = axes)
    } else {
        x - call!(ReduceMean(x, axes))
    }
    .done()
}

fn lp_normalization<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let axes = e.body.list(&[e.or::<i64>("axis", -1)?]);
    let x = e.input(0) / magnitude(e.input(0), axes);
    let norm = match e.or::<i64>("p", 2)? {
        1 => call!(ReduceL1(x, axes)),
        2 => call!(ReduceL2(x, axes)),
        other => bail!(InvalidModel, "the attribute \"p\" must be 1 or 2, not {other}"),
    };
    (x / call!(Where(call!(Equal(norm, x.like(0.0))), x.like(1.0), norm))).done()
}
