//! `Conv`, and the choice of its kernel.

use cameo_kernels::Isa;
use cameo_kernels::conv::chain::{self, Kernel, Stage};
use cameo_kernels::conv::window::{Axis, MAX_AXES, Window};
use cameo_kernels::conv::{Convolution, InputTransform, Operands, Winograd1d, Winograd2d};
use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::gemm::Epilogue;
use cameo_kernels::host::FloatMode;

use super::geometry::{Geometry, for_each_tap, split_dims, window_and_dims};
use super::retiled::Retiled;
use super::with_channels_last;
use crate::ops::matmul::FusedEpilogue;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::decomposed("Conv", 1, conv).inputs(2, 3), Schema::private("ChannelsLastConv").inputs(2, 4)];

fn conv<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([images, weights], conv) = (node.first(), Conv::read(node)?);
    let rank = weights.rank().or_else(|_| images.rank())?;
    with_channels_last(images, rank, |images| node.body.apply(conv, &[Some(images), Some(weights), node.optional(2)]))?
        .done()
}

/// A convolution of channels-last images. The weights keep ONNX's layout:
/// `[output channels, input channels per group, kernel dims…]`.
#[derive(Clone, PartialEq)]
pub struct Conv {
    pub geometry: Geometry,
    pub groups: usize,
    pub input_transform: InputTransform,
    pub epilogue: FusedEpilogue,
    /// The Winograd tile size, if the optimizer has selected Winograd convolution.
    pub winograd_tile: Option<usize>,
    /// Present if the tile size may differ from run to run.
    pub retiled: Option<Retiled>,
    /// See [`Convolution::f16_weights`].
    pub f16_weights: bool,
}

/// The convolution algorithm.
#[derive(Clone, Copy)]
enum Algorithm {
    Direct(Convolution),
    Winograd1d(Winograd1d),
    Winograd2d(Winograd2d),
}

impl Conv {
    /// A convolution without strides, dilations or padding.
    pub fn with_groups(groups: usize) -> Self {
        Conv {
            geometry: Geometry::default(),
            groups,
            input_transform: InputTransform::Identity,
            epilogue: FusedEpilogue::default(),
            winograd_tile: None,
            retiled: None,
            f16_weights: false,
        }
    }

    pub fn read(reader: &AttributeReader) -> Result<Self> {
        Ok(Conv { geometry: Geometry::read(reader)?, ..Conv::with_groups(reader.positive("group", Some(1))?) })
    }

    /// As [`FusedEpilogue::may_flush`].
    pub fn may_flush(&self) -> bool {
        let is_sensitive =
            matches!(self.input_transform, InputTransform::Activation(first) if first.needs_subnormals());
        !is_sensitive && self.epilogue.may_flush()
    }

    /// The kernel's parameters for these weights; `None` if only the fallback loops support them.
    fn kernel(&self, isa: Isa, dtype: DType, weights: &[usize]) -> Option<Convolution> {
        let [outputs, group_inputs, ref taps @ ..] = *weights else { return None };
        let is_supported = dtype == DType::F32 && taps.len() <= MAX_AXES && outputs.is_multiple_of(self.groups);
        is_supported.then(|| Convolution {
            isa,
            groups: self.groups,
            group_inputs,
            group_outputs: outputs / self.groups,
            taps: taps.iter().product(),
            input_transform: self.input_transform,
            f16_weights: self.f16_weights,
        })
    }

    /// Selects the algorithm. `rank` is that of the weights.
    fn algorithm(&self, direct: Convolution, rank: usize) -> Algorithm {
        let Convolution { isa, group_inputs: inputs, group_outputs: outputs, taps, .. } = direct;
        let input_activation = if let InputTransform::Activation(activation) = self.input_transform {
            activation
        } else {
            Activation::Identity
        };
        match self.winograd_tile {
            None => Algorithm::Direct(direct),
            Some(_) if rank == 3 => Algorithm::Winograd1d(Winograd1d { isa, inputs, outputs, taps, input_activation }),
            Some(tile) => Algorithm::Winograd2d(Winograd2d { isa, inputs, outputs, tile }),
        }
    }

    /// The dims of the result before any epilogue.
    pub fn result_dims(&self, images: &[Dim], weights: &[Dim]) -> Result<Dims> {
        ensure!(images.len() >= 3, ShapeMismatch, "its input has the dims {}", DisplayDims(images));
        let ((batch, spatial, channels), groups) = (split_dims(images), self.groups);
        let [outputs, group_inputs, kernel @ ..] = weights else {
            bail!(ShapeMismatch, "its weights have the dims {}", DisplayDims(weights))
        };
        let fits = !channels.differs(group_inputs * groups)
            && outputs.fixed().is_none_or(|outputs| outputs % groups as i64 == 0);
        ensure!(
            fits,
            ShapeMismatch,
            "weights of dims {} in {groups} groups do not fit {channels} channels",
            DisplayDims(weights)
        );
        self.geometry.check_kernel(kernel)?;
        let mut dims = self.geometry.output_dims(spatial, kernel)?;
        dims.insert(0, batch.clone());
        dims.push(outputs.clone());
        Ok(dims)
    }

    /// The window and the output dims, for images and weights of these dims.
    pub fn window(&self, images: &[usize], weights: &[usize]) -> Result<(Window, Shape)> {
        let (&batch, spatial, _) = split_dims(images);
        Ok(window_and_dims(batch, &self.geometry.axes(spatial, &weights[2..])?, weights[0]))
    }

    /// This convolution as a stage of a chain, and its output dims. It must have a kernel, other than 1-D Winograd.
    pub fn stage<'a>(
        &'a self,
        resources: Resources,
        [images, weights]: [&[usize]; 2],
        packed: &'a [f32],
        epilogue: Epilogue<'a>,
    ) -> Result<(Stage<'a>, Shape)> {
        let (window, dims) = self.window(images, weights)?;
        let conv = self.kernel(resources.isa, DType::F32, weights).expect("it has a kernel");
        let kernel = match self.algorithm_for(conv, weights.len(), packed, &window, resources)? {
            (Algorithm::Direct(conv), packed) => Kernel::Convolution { conv, packed, epilogue },
            (Algorithm::Winograd2d(conv), packed) => Kernel::Winograd { conv, packed, epilogue },
            (Algorithm::Winograd1d(_), _) => unreachable!("it is in no chain"),
        };
        Ok((Stage { window, kernel }, dims))
    }

    /// The algorithm for one run, and its weights.
    fn algorithm_for<'a>(
        &'a self,
        direct: Convolution,
        rank: usize,
        packed: &'a [f32],
        window: &Window,
        resources: Resources,
    ) -> Result<(Algorithm, &'a [f32])> {
        match (self.algorithm(direct, rank), &self.retiled) {
            (Algorithm::Winograd2d(conv), Some(retiled)) => retiled
                .best((conv, packed), window, resources)
                .map(|(conv, packed)| (Algorithm::Winograd2d(conv), packed)),
            (algorithm, _) => Ok((algorithm, packed)),
        }
    }

    /// The scalar fallback, for types and ranks that have no kernel.
    fn run_fallback<T: Number>(&self, cx: &mut Context, axes: &[Axis]) -> Result<()> {
        let (input, weights, bias) =
            (cx.values::<T>(0)?, cx.values::<T>(1)?, cx.optional_values::<T>(FusedEpilogue::BIAS)?);
        let (outputs, group_inputs) = (cx.dims(1)[0], cx.dims(1)[1]);
        let count = |size: fn(&Axis) -> usize| axes.iter().map(size).product::<usize>();
        let (input_pixels, output_pixels, taps) =
            (count(|axis| axis.input), count(|axis| axis.output), count(|axis| axis.kernel));
        cx.parallel().for_each_chunk(cx.output_values::<T>(0)?, outputs, &|start, sums| {
            (0..outputs).for_each(|output| sums[output] = bias.map_or(T::ZERO, |bias| bias[output]));
            let mut check = cx.parallel().cancellation_check();
            for_each_tap(axes, start / outputs % output_pixels, &mut |tap, pixel| {
                let pixel =
                    &input[(start / outputs / output_pixels * input_pixels + pixel) * self.groups * group_inputs..];
                for (output, sum) in sums.iter_mut().enumerate().take_while(|_| check.should_continue(group_inputs)) {
                    let values = &pixel[output / (outputs / self.groups) * group_inputs..][..group_inputs];
                    let products = values
                        .iter()
                        .enumerate()
                        .map(|(channel, x)| x.times(weights[(output * group_inputs + channel) * taps + tap]));
                    *sum = products.fold(*sum, T::plus);
                }
            });
        });
        Ok(())
    }
}

impl Buildable for Conv {
    const OP: PrivateOp = PrivateOp::ChannelsLastConv;
}

impl TakesEpilogue for Conv {
    fn with_activation(&self, activation: Activation) -> Instance {
        Instance::new(Conv { epilogue: FusedEpilogue { activation }, ..self.clone() })
    }
}

impl Operator for Conv {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        FusedEpilogue::infer(inputs, self.result_dims(inputs.dims(0)?, inputs.dims(1)?)?)
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        let Some(kernel) = self.kernel(resources.isa, weights.dtype, weights.dims).filter(|_| input == 1) else {
            return Ok(None);
        };
        let algorithm = self.algorithm(kernel, weights.dims.len());
        let len = match algorithm {
            Algorithm::Direct(conv) => conv.packed_len(),
            Algorithm::Winograd1d(conv) => conv.packed_len(),
            Algorithm::Winograd2d(conv) => conv.packed_len(),
        };
        let mut packed = Buffer::blank(len.saturating_mul(size_of::<f32>()), resources.budget)?;
        let (parallel, weights) = (resources.parallel, weights.values()?);
        match algorithm {
            Algorithm::Direct(conv) => conv.pack(parallel, weights, packed.floats_mut()),
            Algorithm::Winograd1d(conv) => conv.pack(parallel, weights, packed.floats_mut()),
            Algorithm::Winograd2d(conv) => conv.pack(parallel, weights, packed.floats_mut()),
        }
        Ok(Some(packed))
    }

    fn packing_granularity(&self, input: usize, dtype: DType, dims: &[usize], resources: Resources) -> Option<usize> {
        self.kernel(resources.isa, dtype, dims)
            .filter(|_| input == 1 && self.winograd_tile.is_none())?
            .packing_granularity()
    }

    fn multiply_adds(&self, input_dims: &[&[usize]], results: usize) -> usize {
        results.saturating_mul(input_dims[1][1..].iter().product())
    }

    fn open_epilogue(&self, inputs: &Facts) -> Option<&dyn TakesEpilogue> {
        let has_kernel = inputs.dims(0).ok()?.len() <= 2 + MAX_AXES;
        (has_kernel && self.epilogue.is_open()).then_some(self)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (images, weights) = (cx.dims(0), cx.dims(1));
        let Some(conv) = self.kernel(cx.isa(), cx.dtype(1), weights) else {
            let axes = self.geometry.axes(split_dims(images).1, &weights[2..])?;
            return with_type!(cx.dtype(0), T in floats => self.run_fallback::<T>(cx, &axes));
        };
        let parallel = cx.parallel();
        let (window, dims) = self.window(images, weights)?;
        let input = cx.values(0)?;
        let mut spare = None;
        let packed = cx.packed(self, 1, &mut spare)?.floats();
        let (algorithm, packed) = self.algorithm_for(conv, weights.len(), packed, &window, cx.resources)?;
        let without_epilogue =
            Stage { window, kernel: Kernel::Convolution { conv, packed, epilogue: Epilogue::default() } };
        let scratch = cx.scratch(match algorithm {
            Algorithm::Direct(_) => chain::scratch_len(&[without_epilogue], parallel.threads()),
            Algorithm::Winograd1d(conv) => conv.scratch_len(&window, parallel.threads()),
            Algorithm::Winograd2d(conv) => conv.scratch_len(&window, parallel.threads()),
        })?;
        let _mode = (cx.is_packed(1) && self.may_flush()).then(|| FloatMode::new(true));
        self.epilogue.run(
            cx,
            || dims,
            |epilogue, output| match algorithm {
                Algorithm::Direct(conv) => {
                    let kernel = Kernel::Convolution { conv, packed, epilogue };
                    chain::run(parallel, &[Stage { window, kernel }], input, scratch, output)
                }
                Algorithm::Winograd1d(conv) => {
                    conv.run(parallel, &window, Operands { input, packed, epilogue, scratch, output })
                }
                Algorithm::Winograd2d(conv) => {
                    conv.run(parallel, &window, Operands { input, packed, epilogue, scratch, output })
                }
            },
        )
    }
}
