//! Convolution.

use cameo_kernels::Isa;
use cameo_kernels::conv::{Convolution, Operands, Winograd};
use cameo_kernels::gemm;
use cameo_kernels::window::{Axis, MOST_AXES, Window};

use super::geometry::{Geometry, for_each_tap, parts};
use super::with_channels_last;
use crate::graph::Attribute;
use crate::ops::linear::Ending;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::expanded("Conv", 1, conv).inputs(2, 3),
    Schema::native("ChannelsLastConv", 1, Conv::read).inputs(2, 4).within(PRIVATE),
];

fn conv<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let ([images, weights], attributes) = (e.first(), e.rest());
    let rank = weights.rank().or_else(|_| images.rank())?;
    with_channels_last(images, rank, |images| {
        e.body.node("ChannelsLastConv", &[Some(images), Some(weights), e.optional(2)], attributes)
    })?
    .done()
}

/// Its weights are as the standard stores them: `[outputs, inputs of a group, taps…]`.
struct Conv {
    geometry: Geometry,
    groups: usize,
    ending: Ending,
    /// Set by the optimizer, where Winograd's method fits.
    winograd_tile: Option<usize>,
}

impl Conv {
    fn read(settings: &Settings) -> Built {
        built(Conv {
            geometry: Geometry::read(settings)?,
            groups: settings.positive("group", Some(1))?,
            ending: Ending::read(settings)?,
            winograd_tile: if let Some(&Attribute::Chosen(tile)) = settings.raw("winograd_tile") {
                Some(tile)
            } else {
                None
            },
        })
    }

    /// The kernel for these weights, if there is one.
    fn kernel(&self, isa: Isa, dtype: DType, weights: &[usize]) -> Option<Convolution> {
        let [outputs, group_inputs, ref taps @ ..] = *weights else { return None };
        let served = dtype == DType::F32 && taps.len() <= MOST_AXES && outputs.is_multiple_of(self.groups);
        served.then(|| Convolution {
            isa,
            groups: self.groups,
            group_inputs,
            group_outputs: outputs / self.groups,
            taps: taps.iter().product(),
        })
    }

    fn winograd(&self, direct: &Convolution) -> Option<Winograd> {
        self.winograd_tile.map(|tile| Winograd {
            isa: direct.isa,
            inputs: direct.group_inputs,
            outputs: direct.group_outputs,
            tile,
        })
    }

    fn by_loops<T: Number>(&self, cx: &mut Context, axes: &[Axis]) -> Result<()> {
        let (input, weights, bias) = (cx.values::<T>(0)?, cx.values::<T>(1)?, cx.optional_values::<T>(Ending::BIAS)?);
        let (outputs, group_inputs) = (cx.dims(1)[0], cx.dims(1)[1]);
        let count = |size: fn(&Axis) -> usize| axes.iter().map(size).product::<usize>();
        let (pixels, stops, taps) = (count(|axis| axis.input), count(|axis| axis.output), count(|axis| axis.kernel));
        cx.team().for_each_chunk(cx.results::<T>(0)?, outputs, &|start, sums| {
            (0..outputs).for_each(|output| sums[output] = bias.map_or(T::ZERO, |bias| bias[output]));
            for_each_tap(axes, start / outputs % stops, &mut |tap, pixel| {
                let pixel = &input[(start / outputs / stops * pixels + pixel) * self.groups * group_inputs..];
                for (output, sum) in sums.iter_mut().enumerate() {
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
        Ending::infer(inputs, dims)
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        let Some(kernel) = self.kernel(resources.isa, weights.dtype, weights.dims).filter(|_| input == 1) else {
            return Ok(None);
        };
        let winograd = self.winograd(&kernel);
        let mut packed = Buffer::of_floats(
            winograd.map_or(kernel.packed_len(), |winograd| winograd.packed_len()),
            resources.budget,
        )?;
        match winograd {
            Some(winograd) => winograd.pack(resources.team, weights.values()?, packed.floats_mut()),
            None => kernel.pack(resources.team, weights.values()?, packed.floats_mut()),
        }
        Ok(Some(packed))
    }

    fn rows_packed_apart(&self, input: usize, dtype: DType, dims: &[usize], resources: Resources) -> Option<usize> {
        let is_one_matrix = input == 1 && self.groups == 1 && self.winograd_tile.is_none();
        self.kernel(resources.isa, dtype, dims).filter(|_| is_one_matrix).map(|_| gemm::panel_width(resources.isa))
    }

    fn products_per_result(&self, inputs: Inputs) -> usize {
        inputs.dims(1)[1..].iter().product()
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let ((&batch, spatial, _), weights) = (parts(cx.dims(0)), cx.dims(1));
        let axes = self.geometry.axes(spatial, &weights[2..])?;
        let Some(kernel) = self.kernel(cx.isa(), cx.dtype(1), weights) else {
            return with_type!(cx.dtype(0), T in floats => self.by_loops::<T>(cx, &axes));
        };
        let (team, window, input, mut spare) = (cx.team(), Window::new(batch, &axes), cx.values(0)?, None);
        let winograd = self.winograd(&kernel);
        let scratch_len =
            winograd.map_or(kernel.scratch_len(&window), |winograd| winograd.scratch_len(&window, team.size()));
        let (packed, scratch) = (cx.packed(self, 1, &mut spare)?.floats(), cx.scratch(scratch_len)?);
        let dims: Shape = [batch].into_iter().chain(axes.iter().map(|axis| axis.output)).chain([weights[0]]).collect();
        self.ending.run(cx, &dims, |epilogue, output| {
            let operands = Operands { input, packed, epilogue, scratch, output };
            match winograd {
                Some(winograd) => winograd.run(team, &window, operands),
                None => kernel.run(team, &window, operands),
            }
        })
    }
}
