//! Convolution.

use cameo_kernels::Isa;
use cameo_kernels::conv::chain::{self, Kernel, Stage};
use cameo_kernels::conv::window::{Axis, MAX_AXES, Window};
use cameo_kernels::conv::{Convolution, Operands, Reading, Winograd, WinogradLine};
use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::gemm::Epilogue;

use super::geometry::{Geometry, for_each_tap, parts, window_and_dims};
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

/// A convolution of channels-last images. Its weights are as the standard stores them: `[outputs, inputs of a group, taps…]`.
#[derive(Clone, PartialEq)]
pub struct Conv {
    pub geometry: Geometry,
    pub groups: usize,
    pub reading: Reading,
    pub epilogue: FusedEpilogue,
    /// Set by the optimizer, where Winograd's method fits.
    pub winograd_tile: Option<usize>,
}

/// The kernel that runs. The last two are Winograd's.
#[derive(Clone, Copy)]
enum Method {
    Direct(Convolution),
    Line(WinogradLine),
    Square(Winograd),
}

impl Conv {
    /// Without strides, dilations or padding.
    pub fn with_groups(groups: usize) -> Self {
        Conv {
            geometry: Geometry::default(),
            groups,
            reading: Reading::Plain,
            epilogue: FusedEpilogue::default(),
            winograd_tile: None,
        }
    }

    pub fn read(reader: &AttributeReader) -> Result<Self> {
        Ok(Conv { geometry: Geometry::read(reader)?, ..Conv::with_groups(reader.positive("group", Some(1))?) })
    }

    /// The kernel for these weights, if there is one.
    fn kernel(&self, isa: Isa, dtype: DType, weights: &[usize]) -> Option<Convolution> {
        let [outputs, group_inputs, ref taps @ ..] = *weights else { return None };
        let served = dtype == DType::F32 && taps.len() <= MAX_AXES && outputs.is_multiple_of(self.groups);
        served.then(|| Convolution {
            isa,
            groups: self.groups,
            group_inputs,
            group_outputs: outputs / self.groups,
            taps: taps.iter().product(),
            reading: self.reading,
        })
    }

    /// For weights of this rank.
    fn method(&self, direct: Convolution, rank: usize) -> Method {
        let Convolution { isa, group_inputs: inputs, group_outputs: outputs, taps, .. } = direct;
        let reading = if let Reading::Activated(activation) = self.reading { activation } else { Activation::Identity };
        match self.winograd_tile {
            None => Method::Direct(direct),
            Some(_) if rank == 3 => Method::Line(WinogradLine { isa, inputs, outputs, taps, reading }),
            Some(tile) => Method::Square(Winograd { isa, inputs, outputs, tile }),
        }
    }

    /// For images and weights of these dims, with the dims of the result.
    pub fn window(&self, images: &[usize], weights: &[usize]) -> Result<(Window, Shape)> {
        let (&batch, spatial, _) = parts(images);
        Ok(window_and_dims(batch, &self.geometry.axes(spatial, &weights[2..])?, weights[0]))
    }

    /// Likewise, where there is a kernel, and it is not Winograd's.
    pub fn stage<'a>(
        &self,
        isa: Isa,
        [images, weights]: [&[usize]; 2],
        packed: &'a [f32],
        epilogue: Epilogue<'a>,
    ) -> Result<(Stage<'a>, Shape)> {
        let ((window, dims), conv) = (self.window(images, weights)?, self.kernel(isa, DType::F32, weights));
        Ok((
            Stage { window, kernel: Kernel::Convolution { conv: conv.expect("it has a kernel"), packed, epilogue } },
            dims,
        ))
    }

    fn by_loops<T: Number>(&self, cx: &mut Context, axes: &[Axis]) -> Result<()> {
        let (input, weights, bias) =
            (cx.values::<T>(0)?, cx.values::<T>(1)?, cx.optional_values::<T>(FusedEpilogue::BIAS)?);
        let (outputs, group_inputs) = (cx.dims(1)[0], cx.dims(1)[1]);
        let count = |size: fn(&Axis) -> usize| axes.iter().map(size).product::<usize>();
        let (pixels, stops, taps) = (count(|axis| axis.input), count(|axis| axis.output), count(|axis| axis.kernel));
        cx.parallel().for_each_chunk(cx.results::<T>(0)?, outputs, &|start, sums| {
            (0..outputs).for_each(|output| sums[output] = bias.map_or(T::ZERO, |bias| bias[output]));
            let mut check = cx.parallel().cancellation_check();
            for_each_tap(axes, start / outputs % stops, &mut |tap, pixel| {
                let pixel = &input[(start / outputs / stops * pixels + pixel) * self.groups * group_inputs..];
                for (output, sum) in sums.iter_mut().enumerate().take_while(|_| check.should_continue(group_inputs)) {
                    let values = &pixel[output / (outputs / self.groups) * group_inputs..][..group_inputs];
                    let products = values
                        .iter()
                        .enumerate()
                        .map(|(at, x)| x.times(weights[(output * group_inputs + at) * taps + tap]));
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
        let (images, weights) = (inputs.dims(0)?, inputs.dims(1)?);
        let ((batch, spatial, channels), groups) = (parts(images), self.groups);
        let [outputs, group_inputs, kernel @ ..] = weights else {
            bail!(ShapeMismatch, "its weights have the dims {}", Shown(weights))
        };
        let fits = !channels.differs(group_inputs * groups)
            && outputs.fixed().is_none_or(|outputs| outputs % groups as i64 == 0);
        ensure!(
            fits,
            ShapeMismatch,
            "weights of dims {} in {groups} groups do not fit {channels} channels",
            Shown(weights)
        );
        self.geometry.expect_kernel(kernel)?;
        let mut dims = self.geometry.output_dims(spatial, kernel)?;
        dims.insert(0, batch.clone());
        dims.push(outputs.clone());
        FusedEpilogue::infer(inputs, dims)
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        let Some(kernel) = self.kernel(resources.isa, weights.dtype, weights.dims).filter(|_| input == 1) else {
            return Ok(None);
        };
        let method = self.method(kernel, weights.dims.len());
        let len = match method {
            Method::Direct(conv) => conv.packed_len(),
            Method::Line(conv) => conv.packed_len(),
            Method::Square(conv) => conv.packed_len(),
        };
        let mut packed = Buffer::blank(len.saturating_mul(size_of::<f32>()), resources.budget)?;
        let (parallel, weights) = (resources.parallel, weights.values()?);
        match method {
            Method::Direct(conv) => conv.pack(parallel, weights, packed.floats_mut()),
            Method::Line(conv) => conv.pack(parallel, weights, packed.floats_mut()),
            Method::Square(conv) => conv.pack(parallel, weights, packed.floats_mut()),
        }
        Ok(Some(packed))
    }

    fn rows_packed_apart(&self, input: usize, dtype: DType, dims: &[usize], resources: Resources) -> Option<usize> {
        self.kernel(resources.isa, dtype, dims)
            .filter(|_| input == 1 && self.winograd_tile.is_none())?
            .outputs_packed_apart()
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
            let axes = self.geometry.axes(parts(images).1, &weights[2..])?;
            return with_type!(cx.dtype(0), T in floats => self.by_loops::<T>(cx, &axes));
        };
        let (parallel, (window, dims), input, mut spare) =
            (cx.parallel(), self.window(images, weights)?, cx.values(0)?, None);
        let packed = cx.packed(self, 1, &mut spare)?.floats();
        let bare = Stage { window, kernel: Kernel::Convolution { conv, packed, epilogue: Epilogue::default() } };
        let method = self.method(conv, weights.len());
        let scratch = cx.scratch(match method {
            Method::Direct(_) => chain::scratch_len(&[bare], parallel.threads()),
            Method::Line(conv) => conv.scratch_len(&window, parallel.threads()),
            Method::Square(conv) => conv.scratch_len(&window, parallel.threads()),
        })?;
        self.epilogue.run(
            cx,
            || dims,
            |epilogue, output| match method {
                Method::Direct(conv) => {
                    let kernel = Kernel::Convolution { conv, packed, epilogue };
                    chain::run(parallel, &[Stage { window, kernel }], input, scratch, output)
                }
                Method::Line(conv) => {
                    conv.run(parallel, &window, Operands { input, packed, epilogue, scratch, output })
                }
                Method::Square(conv) => {
                    conv.run(parallel, &window, Operands { input, packed, epilogue, scratch, output })
                }
            },
        )
    }
}
