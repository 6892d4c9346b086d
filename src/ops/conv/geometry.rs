//! The window attributes of convolutions and pools, and the sizes that follow from them.

use cameo_kernels::conv::window::{Axis, Window};

use crate::limits::MAX_WINDOW_STEP;
use crate::ops::prelude::*;

/// The `auto_pad` attribute.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Padding {
    /// `NOTSET`: the `pads` attribute applies.
    #[default]
    Explicit,
    Valid,
    /// Pads so that the output size is the input size divided by the stride. An odd pixel goes at the end.
    SameUpper,
    SameLower,
}

/// The window attributes. A list is empty if its attribute is absent.
#[derive(Clone, Default, PartialEq)]
pub struct Geometry {
    pub kernel: Vec<usize>,
    strides: Vec<usize>,
    dilations: Vec<usize>,
    pads: Vec<usize>,
    pub padding: Padding,
    /// Whether the output includes a last window that extends past the padding.
    pub ceil_mode: bool,
    pub is_pool: bool,
}

/// Reads a list attribute whose values must be from `min` to [`MAX_WINDOW_STEP`].
pub fn read_sizes(reader: &AttributeReader, name: &str, min: usize) -> Result<Vec<usize>> {
    let values = reader.list::<i64>(name)?;
    let valid = values.iter().all(|value| (min as i64..=MAX_WINDOW_STEP as i64).contains(value));
    ensure!(valid, InvalidModel, "its {name} are {values:?}, and must be within {min} and {MAX_WINDOW_STEP}");
    Ok(values.into_iter().map(|value| value as usize).collect())
}

impl Geometry {
    pub fn read(reader: &AttributeReader) -> Result<Self> {
        let paddings = [
            ("NOTSET", Padding::Explicit),
            ("VALID", Padding::Valid),
            ("SAME_UPPER", Padding::SameUpper),
            ("SAME_LOWER", Padding::SameLower),
        ];
        Ok(Geometry {
            kernel: read_sizes(reader, "kernel_shape", 1)?,
            strides: read_sizes(reader, "strides", 1)?,
            dilations: read_sizes(reader, "dilations", 1)?,
            pads: read_sizes(reader, "pads", 0)?,
            padding: reader.choice("auto_pad", &paddings)?,
            ceil_mode: false,
            is_pool: false,
        })
    }

    /// Checks that the lists are for `count` spatial dims.
    pub fn check_axes(&self, count: usize) -> Result<()> {
        let lists = [
            ("kernel_shape", &self.kernel, 1),
            ("strides", &self.strides, 1),
            ("dilations", &self.dilations, 1),
            ("pads", &self.pads, 2),
        ];
        for (name, list, per_axis_len) in lists {
            ensure!(
                list.is_empty() || list.len() == count * per_axis_len,
                ShapeMismatch,
                "its {name} {list:?} do not fit {count} spatial dims"
            );
        }
        Ok(())
    }

    pub fn stride(&self, axis: usize) -> usize {
        self.strides.get(axis).copied().unwrap_or(1)
    }

    pub fn dilation(&self, axis: usize) -> usize {
        self.dilations.get(axis).copied().unwrap_or(1)
    }

    /// The explicit pads before and after an axis.
    pub fn pads(&self, axis: usize) -> [usize; 2] {
        if self.padding == Padding::Explicit && !self.pads.is_empty() {
            [self.pads[axis], self.pads[self.pads.len() / 2 + axis]]
        } else {
            [0, 0]
        }
    }

    /// This geometry with more padding for each spatial axis, to absorb a preceding Pad. `None` if `pads` cannot
    /// express it.
    pub fn with_added_padding(&self, added: &[[i64; 2]]) -> Option<Geometry> {
        (self.padding == Padding::Explicit && self.check_axes(added.len()).is_ok()).then_some(())?;
        let total = |side: usize, axis: usize| {
            let total = self.pads(axis)[side].checked_add(usize::try_from(added[axis][side]).ok()?)?;
            (total <= MAX_WINDOW_STEP).then_some(total)
        };
        let pads = [0, 1].into_iter().flat_map(|side| (0..added.len()).map(move |axis| total(side, axis)));
        Some(Geometry { pads: pads.collect::<Option<_>>()?, ..self.clone() })
    }

    pub fn has_explicit_padding(&self) -> bool {
        self.padding == Padding::Explicit && self.pads.iter().any(|&pad| pad > 0)
    }

    pub fn max_stride(&self) -> usize {
        self.strides.iter().copied().max().unwrap_or(1)
    }

    pub fn max_dilation(&self) -> usize {
        self.dilations.iter().copied().max().unwrap_or(1)
    }

    pub fn total_pad(&self, axis: usize) -> usize {
        self.pads(axis).iter().sum()
    }

    /// Collects `getter` for each of `count` axes.
    pub fn per_axis(&self, count: usize, getter: impl Fn(&Self, usize) -> usize) -> Vec<i64> {
        (0..count).map(|axis| getter(self, axis) as i64).collect()
    }

    /// Checks `kernel_shape`, which may be left out, against the weights.
    pub fn check_kernel(&self, kernel: &[Dim]) -> Result<()> {
        let fits = !self.kernel.iter().zip(kernel).any(|(&given, found)| found.differs(given));
        ensure!(
            fits,
            ShapeMismatch,
            "its kernel_shape is {:?}, but its weights' is {}",
            self.kernel,
            DisplayDims(kernel)
        );
        Ok(())
    }

    /// The size of the dilated kernel: from its first tap to its last.
    fn extent(&self, axis: usize, kernel: &Dim) -> Result<Dim> {
        let fits = kernel.fixed().is_none_or(|taps| (1..=MAX_WINDOW_STEP as i64).contains(&taps));
        ensure!(fits, ShapeMismatch, "a window cannot have the size {kernel}");
        Ok((kernel - 1) * self.dilation(axis) + 1)
    }

    /// The input size that this many window positions cover, excluding the explicit pads: the inverse of
    /// [`Geometry::output_size`].
    pub fn input_size(&self, axis: usize, output: &Dim, kernel: &Dim) -> Result<Dim> {
        let [before, after] = self.pads(axis);
        Ok((output - 1) * self.stride(axis) + self.extent(axis, kernel)? - before - after)
    }

    /// The output size along an axis, for a window of `kernel` taps.
    pub fn output_size(&self, axis: usize, input: &Dim, kernel: &Dim) -> Result<Dim> {
        if self.is_pool {
            self.pool_output_size(axis, input, kernel)
        } else {
            self.strict_output_size(axis, input, kernel)
        }
    }

    /// The output size for a window that must fit in its padded input.
    fn strict_output_size(&self, axis: usize, input: &Dim, kernel: &Dim) -> Result<Dim> {
        let (stride, [before, after]) = (self.stride(axis) as i64, self.pads(axis));
        let slack = input + before + after - self.extent(axis, kernel)?;
        let output = match self.padding {
            Padding::SameUpper | Padding::SameLower => input.div_ceil(stride),
            // No window may start in the padding at the end.
            _ if self.ceil_mode => (slack.div_ceil(stride) + 1).at_least_zero().min(&(input + before).div_ceil(stride)),
            _ => slack.div_floor(stride) + 1,
        };
        let empty = output.fixed().is_some_and(|output| output < 1) && !input.is(0);
        ensure!(!empty, ShapeMismatch, "a window of {kernel} does not fit a padded size of {}", input + before + after);
        Ok(output.at_least_zero())
    }

    /// The output size of a pool, whose window may be larger than its padded input. As in ONNX Runtime, the size is 1
    /// if the window overhangs by less than one stride, and 0 if by less than two.
    fn pool_output_size(&self, axis: usize, input: &Dim, kernel: &Dim) -> Result<Dim> {
        let (stride, [before, after]) = (self.stride(axis) as i64, self.pads(axis));
        // The minimum input size that the window fits in.
        let needed = self.extent(axis, kernel)? - before - after;
        let is_same = matches!(self.padding, Padding::SameUpper | Padding::SameLower);
        let Some(needed) = needed.fixed().filter(|&needed| needed > 1 && !is_same) else {
            return self.strict_output_size(axis, input, kernel);
        };
        match input.fixed() {
            Some(size) if size > 0 && (1..2 * stride).contains(&(needed - size)) => {
                Ok(Dim::Fixed((needed - size < stride).into()))
            }
            None if !self.ceil_mode && stride > 1 => {
                let output = (input - needed).at_least_zero().div_floor(stride) + 1;
                let too_small = (needed - stride).max(0);
                Ok(output.min(&(input - too_small).at_least_zero()))
            }
            _ => self.strict_output_size(axis, input, kernel),
        }
    }

    /// The spatial dims of the output.
    pub fn output_dims(&self, input: &[Dim], kernel: &[Dim]) -> Result<Dims> {
        self.check_axes(input.len())?;
        ensure!(
            input.len() == kernel.len(),
            ShapeMismatch,
            "a window of {} does not fit images of {}",
            DisplayDims(kernel),
            DisplayDims(input)
        );
        (0..input.len()).map(|axis| self.output_size(axis, &input[axis], &kernel[axis])).collect()
    }

    /// The kernel's description of each axis, for sizes that [`Geometry::output_dims`] has accepted.
    pub fn axes(&self, input: &[usize], kernel: &[usize]) -> Result<List<Axis>> {
        let axis_at = |axis: usize| {
            let (input, kernel, stride, dilation) = (input[axis], kernel[axis], self.stride(axis), self.dilation(axis));
            let output = self.output_size(axis, &input.into(), &kernel.into())?.fixed().unwrap_or(0) as usize;
            let needed = (output.saturating_sub(1) * stride + (kernel - 1) * dilation + 1).saturating_sub(input);
            let [pad_before, pad_after] = match self.padding {
                Padding::SameUpper => [needed / 2, needed.div_ceil(2)],
                Padding::SameLower => [needed.div_ceil(2), needed / 2],
                _ => self.pads(axis),
            };
            Ok(Axis { input, output, kernel, stride, dilation, pad_before, pad_after })
        };
        (0..input.len()).map(axis_at).collect()
    }
}

/// Calls `visit(tap, pixel)` for each tap that falls on the input, for the window at an output position. Taps, pixels
/// and positions are flat row-major indices. This is the slow path, for types and ranks that have no kernel.
pub fn for_each_tap(axes: &[Axis], position: usize, visit: &mut dyn FnMut(usize, usize)) {
    let Some((axis, outer)) = axes.split_last() else { return visit(0, 0) };
    let index = position % axis.output;
    for_each_tap(outer, position / axis.output, &mut |outer_tap, outer_pixel| {
        axis.taps_on_input(index).for_each(|tap| {
            visit(outer_tap * axis.kernel + tap, outer_pixel * axis.input + axis.input_index(index, tap))
        });
    });
}

/// The window with these axes over a batch, and the dims of an output with this many channels.
pub fn window_and_dims(batch: usize, axes: &[Axis], channels: usize) -> (Window, Shape) {
    let dims = [batch].into_iter().chain(axes.iter().map(|axis| axis.output)).chain([channels]).collect();
    (Window::new(batch, axes), dims)
}

/// Splits channels-last dims into the batch, the spatial dims and the channels.
pub fn split_dims<T>(dims: &[T]) -> (&T, &[T], &T) {
    let [batch, spatial @ .., channels] = dims else { unreachable!("a transposition fixed the rank") };
    (batch, spatial, channels)
}
