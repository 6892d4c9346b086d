//! The attributes that say how a window moves, and the sizes that follow from them.

use cameo_kernels::conv::window::{Axis, Window};

use crate::limits::MAX_WINDOW_STEP;
use crate::ops::prelude::*;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Padding {
    #[default]
    Stated,
    None,
    /// Enough to keep the size, but for the stride; an odd one out goes at the end.
    SameUpper,
    SameLower,
}

/// A list is empty where its attribute is not given.
#[derive(Clone, Default, PartialEq)]
pub struct Geometry {
    pub kernel: Vec<usize>,
    strides: Vec<usize>,
    dilations: Vec<usize>,
    pads: Vec<usize>,
    pub padding: Padding,
    /// Whether a last window that reaches past the padding counts.
    pub rounds_up: bool,
    pub is_pool: bool,
}

/// A list of sizes or steps, none under `least`.
pub fn steps(reader: &AttributeReader, name: &str, least: usize) -> Result<Vec<usize>> {
    let values = reader.list::<i64>(name)?;
    let valid = values.iter().all(|value| (least as i64..=MAX_WINDOW_STEP as i64).contains(value));
    ensure!(valid, InvalidModel, "its {name} are {values:?}, and must be within {least} and {MAX_WINDOW_STEP}");
    Ok(values.into_iter().map(|value| value as usize).collect())
}

impl Geometry {
    pub fn read(reader: &AttributeReader) -> Result<Self> {
        let paddings = [
            ("NOTSET", Padding::Stated),
            ("VALID", Padding::None),
            ("SAME_UPPER", Padding::SameUpper),
            ("SAME_LOWER", Padding::SameLower),
        ];
        Ok(Geometry {
            kernel: steps(reader, "kernel_shape", 1)?,
            strides: steps(reader, "strides", 1)?,
            dilations: steps(reader, "dilations", 1)?,
            pads: steps(reader, "pads", 0)?,
            padding: reader.choice("auto_pad", &paddings)?,
            rounds_up: false,
            is_pool: false,
        })
    }

    /// Checks that the lists are for `count` spatial dims.
    pub fn expect_axes(&self, count: usize) -> Result<()> {
        let lists = [
            ("kernel_shape", &self.kernel, 1),
            ("strides", &self.strides, 1),
            ("dilations", &self.dilations, 1),
            ("pads", &self.pads, 2),
        ];
        for (name, list, each) in lists {
            ensure!(
                list.is_empty() || list.len() == count * each,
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

    /// The stated pads before and after an axis.
    pub fn pads(&self, axis: usize) -> [usize; 2] {
        if self.padding == Padding::Stated && !self.pads.is_empty() {
            [self.pads[axis], self.pads[self.pads.len() / 2 + axis]]
        } else {
            [0, 0]
        }
    }

    /// The same window over an input that lacks this padding, which is for each spatial axis. `None` if it cannot be stated.
    pub fn with_added_padding(&self, added: &[[i64; 2]]) -> Option<Geometry> {
        (self.padding == Padding::Stated && self.expect_axes(added.len()).is_ok()).then_some(())?;
        let total = |side: usize, axis: usize| {
            let total = self.pads(axis)[side].checked_add(usize::try_from(added[axis][side]).ok()?)?;
            (total <= MAX_WINDOW_STEP).then_some(total)
        };
        let pads = [0, 1].into_iter().flat_map(|side| (0..added.len()).map(move |axis| total(side, axis)));
        Some(Geometry { pads: pads.collect::<Option<_>>()?, ..self.clone() })
    }

    pub fn has_stated_padding(&self) -> bool {
        self.padding == Padding::Stated && self.pads.iter().any(|&pad| pad > 0)
    }

    pub fn max_stride(&self) -> usize {
        self.strides.iter().copied().max().unwrap_or(1)
    }

    pub fn max_dilation(&self) -> usize {
        self.dilations.iter().copied().max().unwrap_or(1)
    }

    pub fn both_pads(&self, axis: usize) -> usize {
        self.pads(axis).iter().sum()
    }

    /// One of its numbers for each of `count` axes.
    pub fn listed(&self, count: usize, number: impl Fn(&Self, usize) -> usize) -> Vec<i64> {
        (0..count).map(|axis| number(self, axis) as i64).collect()
    }

    /// Checks `kernel_shape`, which may be left out, against the weights.
    pub fn expect_kernel(&self, kernel: &[Dim]) -> Result<()> {
        let fits = !self.kernel.iter().zip(kernel).any(|(&stated, found)| found.differs(stated));
        ensure!(fits, ShapeMismatch, "its kernel_shape is {:?}, but its weights' is {}", self.kernel, Shown(kernel));
        Ok(())
    }

    /// The pixels from the first of a window's `kernel` taps to the last.
    fn extent(&self, axis: usize, kernel: &Dim) -> Result<Dim> {
        let fits = kernel.fixed().is_none_or(|taps| (1..=MAX_WINDOW_STEP as i64).contains(&taps));
        ensure!(fits, ShapeMismatch, "a window cannot have the size {kernel}");
        Ok((kernel - 1) * self.dilation(axis) + 1)
    }

    /// The pixels that so many stops cover, without the stated pads: the reverse of [`Geometry::stops`].
    pub fn covered(&self, axis: usize, stops: &Dim, kernel: &Dim) -> Result<Dim> {
        let [before, after] = self.pads(axis);
        Ok((stops - 1) * self.stride(axis) + self.extent(axis, kernel)? - before - after)
    }

    /// The places that a window of `kernel` taps stops at along an axis.
    pub fn stops(&self, axis: usize, input: &Dim, kernel: &Dim) -> Result<Dim> {
        if self.is_pool { self.pool_stops(axis, input, kernel) } else { self.fitting_stops(axis, input, kernel) }
    }

    /// The stops of a window that must fit its padded input.
    fn fitting_stops(&self, axis: usize, input: &Dim, kernel: &Dim) -> Result<Dim> {
        let (stride, [before, after]) = (self.stride(axis) as i64, self.pads(axis));
        let room = input + before + after - self.extent(axis, kernel)?;
        let stops = match self.padding {
            Padding::SameUpper | Padding::SameLower => input.div_ceil(stride),
            // No window may start in the padding at the end.
            _ if self.rounds_up => (room.div_ceil(stride) + 1).at_least_zero().min(&(input + before).div_ceil(stride)),
            _ => room.div_floor(stride) + 1,
        };
        let empty = stops.fixed().is_some_and(|stops| stops < 1) && !input.is(0);
        ensure!(!empty, ShapeMismatch, "a window of {kernel} does not fit a padded size of {}", input + before + after);
        Ok(stops.at_least_zero())
    }

    /// The stops of a pool, which may be larger than its padded input. As in ONNX Runtime, it stops once if it
    /// overhangs by less than a stride, and else gives an empty result if by less than two.
    fn pool_stops(&self, axis: usize, input: &Dim, kernel: &Dim) -> Result<Dim> {
        let (stride, [before, after]) = (self.stride(axis) as i64, self.pads(axis));
        // The least input that the window fits.
        let needed = self.extent(axis, kernel)? - before - after;
        let is_same = matches!(self.padding, Padding::SameUpper | Padding::SameLower);
        let Some(needed) = needed.fixed().filter(|&needed| needed > 1 && !is_same) else {
            return self.fitting_stops(axis, input, kernel);
        };
        match input.fixed() {
            Some(size) if size > 0 && (1..2 * stride).contains(&(needed - size)) => {
                Ok(Dim::Fixed((needed - size < stride).into()))
            }
            None if !self.rounds_up && stride > 1 => {
                let (stops, too_small) =
                    ((input - needed).at_least_zero().div_floor(stride) + 1, (needed - stride).max(0));
                Ok(stops.min(&(input - too_small).at_least_zero()))
            }
            _ => self.fitting_stops(axis, input, kernel),
        }
    }

    /// The spatial dims of the output.
    pub fn output_dims(&self, input: &[Dim], kernel: &[Dim]) -> Result<Dims> {
        self.expect_axes(input.len())?;
        ensure!(
            input.len() == kernel.len(),
            ShapeMismatch,
            "a window of {} does not fit images of {}",
            Shown(kernel),
            Shown(input)
        );
        (0..input.len()).map(|axis| self.stops(axis, &input[axis], &kernel[axis])).collect()
    }

    /// The movement along each axis, for sizes that [`Geometry::output_dims`] has passed.
    pub fn axes(&self, input: &[usize], kernel: &[usize]) -> Result<List<Axis>> {
        let along = |axis: usize| {
            let (input, kernel, stride, dilation) = (input[axis], kernel[axis], self.stride(axis), self.dilation(axis));
            let output = self.stops(axis, &input.into(), &kernel.into())?.fixed().unwrap_or(0) as usize;
            let needed = (output.saturating_sub(1) * stride + (kernel - 1) * dilation + 1).saturating_sub(input);
            let [pad_before, pad_after] = match self.padding {
                Padding::SameUpper => [needed / 2, needed.div_ceil(2)],
                Padding::SameLower => [needed.div_ceil(2), needed / 2],
                _ => self.pads(axis),
            };
            Ok(Axis { input, output, kernel, stride, dilation, pad_before, pad_after })
        };
        (0..input.len()).map(along).collect()
    }
}

/// Calls `visit(tap, pixel)` for each tap of one stop that falls on the input. All three are numbered
/// in row-major order. This is the slow way, for types and ranks that have no kernel.
pub fn for_each_tap(axes: &[Axis], stop: usize, visit: &mut dyn FnMut(usize, usize)) {
    let Some((axis, outer)) = axes.split_last() else { return visit(0, 0) };
    let place = stop % axis.output;
    for_each_tap(outer, stop / axis.output, &mut |outer_tap, outer_pixel| {
        axis.taps_on_input(place)
            .for_each(|tap| visit(outer_tap * axis.kernel + tap, outer_pixel * axis.input + axis.place(place, tap)));
    });
}

/// The window that moves so over a batch, and the dims of an output with these channels.
pub fn window_and_dims(batch: usize, axes: &[Axis], channels: usize) -> (Window, Shape) {
    (
        Window::new(batch, axes),
        [batch].into_iter().chain(axes.iter().map(|axis| axis.output)).chain([channels]).collect(),
    )
}

/// The batch, spatial dims and channels of channels-last images.
pub fn parts<T>(dims: &[T]) -> (&T, &[T], &T) {
    let [batch, spatial @ .., channels] = dims else { unreachable!("a transposition fixed the rank") };
    (batch, spatial, channels)
}
