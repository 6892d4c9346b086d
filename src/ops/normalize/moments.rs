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
    Schema::expanded("BatchNormalization", 7, batch_normalization)
        .role(Role::Converts)
        .of(Types::FLOATS)
        .inputs(5, 5)
        .outputs(5)
        .alike(1),
    Schema::expanded("MeanVarianceNormalization", 1, early_mean_variance_normalization),
    Schema::expanded("MeanVarianceNormalization", 9, mean_variance_normalization),
    Schema::expanded("LpNormalization", 1, lp_normalization),
    Schema::native("Normalize", 1, Normalize::read).inputs(1, 3).within(PRIVATE),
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
        let mean = if self.centred { row.iter().sum::<f64>() / row.len() as f64 } else { 0.0 };
        let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / row.len() as f64;
        for (at, (to, x)) in results.iter_mut().zip(row).enumerate() {
            let normal = (x - mean) / (variance + f64::from(self.epsilon)).sqrt();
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

fn layer_normalization<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let (x, axis, epsilon) = (e.input(0), e.or::<i64>("axis", -1)?, e.or("epsilon", 1e-5f32)?);
    let normal = call!(Normalize(x), axis = axis, epsilon = epsilon);
    let affine = |list: Wire<'a>| list.cast(x.dtype()).no_larger_than(x);
    let mut outputs = vec![(normal * affine(e.input(1))?).plus(e.optional(2).map(affine).transpose()?)];
    let x = x.cast(e.or("stash_type", DType::F32)?);
    if e.outputs > 1 {
        let axes = if axis < 0 { call!(Range(e.body.scalar(axis), 0, 1)) } else { x.axes_from(axis) };
        let mean = call!(ReduceMean(x, axes));
        let variance = call!(ReduceMean((x - mean) * (x - mean), axes));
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

fn batch_normalization<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let wide = if e.input(0).dtype() == DType::F64 { DType::F64 } else { DType::F32 };
    let [x, scale, bias, mut mean, mut variance] = e.first().map(|input| input.cast(wide));
    let (momentum, by_channel, mut running) = (e.number("momentum", 0.9)?, e.or("spatial", true)?, Vec::new());
    if e.or("training_mode", false)? {
        let axes = e.body.concat(&[e.body.list(&[0i64]), x.axes_from(2)], 0);
        let centred = x - call!(ReduceMean(x, axes));
        let current = [x, centred * centred].map(|terms| call!(ReduceMean(terms, axes), keepdims = false));
        let update = |old: Wire<'a>, new: Wire<'a>| (old * momentum + new * (1.0 - momentum)).cast(e.input(3).dtype());
        running = vec![update(mean, current[0]), update(variance, current[1])];
        [mean, variance] = current;
    }
    ensure!(e.outputs <= 1 + running.len(), Unsupported, "its further outputs are supported only with training_mode");
    let factor = scale / call!(Sqrt(variance + e.number("epsilon", 1e-5)?));
    let [factor, term] =
        [factor, bias - mean * factor].map(|list| if by_channel { list.along_channels_of(x) } else { list });
    Ok([(x * factor + term).cast(e.input(0).dtype())].into_iter().chain(running).collect())
}

fn mean_variance_normalization<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let axes = e.body.list(&e.or("axes", vec![0i64, 2, 3])?);
    let centred = e.input(0) - call!(ReduceMean(e.input(0), axes));
    (centred / (call!(Sqrt(call!(ReduceMean(centred * centred, axes)))) + e.number("epsilon", 1e-9)?)).done()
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
    let (x, axis) = (e.input(0), e.or::<i64>("axis", -1)?);
    let norm = match e.or::<i64>("p", 2)? {
        1 => call!(ReduceL1(x, [axis])),
        2 => call!(ReduceL2(x, [axis])),
        other => bail!(InvalidModel, "the attribute \"p\" must be 1 or 2, not {other}"),
    };
    (x / call!(Where(call!(Equal(norm, x.like(0.0))), x.like(1.0), norm))).done()
}
