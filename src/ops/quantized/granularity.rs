//! Quantization granularity: per-tensor, per-axis or blocked scales and zero points.

use crate::ops::prelude::*;

/// The scale is input 1 and the zero point input 2, both as `f32`.
#[derive(Clone, Copy)]
pub struct Granularity {
    pub axis: i64,
    /// The block size, or 0 if the quantization is not blocked.
    pub block: usize,
}

impl Granularity {
    pub fn read(reader: &AttributeReader) -> Result<Self> {
        Ok(Granularity { axis: reader.get_or("axis", 1)?, block: reader.get_or("block_size", 0)? })
    }

    pub fn infer(self, inputs: &Facts) -> Inferred<Shapes> {
        let (dims, Ok(scales)) = (inputs.dims(0)?, inputs.dims(1)) else { return same_dims(inputs) };
        let count = product(scales);
        if inputs.has(2)
            && inputs.dims(2).is_ok_and(|zero_points| product(zero_points).differs(&count) || count.differs(1))
        {
            inputs.expect_dims(2, scales)?;
        }
        if count.differs(1) {
            let axis = resolve_axis(self.axis, dims.len())?;
            let mut expected = inputs.own_dims(0)?;
            match self.block {
                0 => expected = smallvec![dims[axis].clone()],
                block => expected[axis] = dims[axis].div_ceil(block as i64),
            }
            let fits = scales.len() == expected.len() && !scales.iter().zip(&expected).any(|(a, b)| a.differs(b));
            ensure!(
                fits,
                ShapeMismatch,
                "its scales have the dims {}, not {}",
                DisplayDims(scales),
                DisplayDims(&expected)
            );
        }
        same_dims(inputs)
    }

    pub fn parameters<'a>(self, cx: &Context<'a>) -> Result<QuantParams<'a>> {
        let (dims, scales, zero_points) = (cx.dims(0), cx.values(1)?, cx.optional_values(2)?);
        if scales.len() == 1 {
            return Ok(QuantParams { scales, zero_points, axis_len: 1, inner: usize::MAX, block: 0 });
        }
        let [_, axis_len, inner] = split_at_axis(dims, resolve_axis(self.axis, dims.len())?);
        Ok(QuantParams { scales, zero_points, axis_len, inner, block: self.block })
    }
}

/// The scales and zero points of a tensor, and how they map to its elements.
pub struct QuantParams<'a> {
    scales: &'a [f32],
    zero_points: Option<&'a [f32]>,
    /// The size of the quantization axis.
    axis_len: usize,
    /// The product of the dims after the axis, or `usize::MAX` for per-tensor quantization.
    inner: usize,
    block: usize,
}

/// Consecutive elements whose parameters follow one pattern.
struct Run {
    len: usize,
    /// The index of the first element's scale and zero point.
    first_param: usize,
    /// Whether each element has the next scale, rather than all sharing one.
    per_element: bool,
}

impl<'a> QuantParams<'a> {
    pub fn per_tensor(scale: &'a [f32; 1], zero: &'a [f32; 1]) -> Self {
        QuantParams { scales: scale, zero_points: Some(zero), axis_len: 1, inner: usize::MAX, block: 0 }
    }

    /// The scale and the zero point, if the quantization is per-tensor.
    pub fn as_per_tensor(&self) -> Option<[f32; 2]> {
        (self.inner == usize::MAX).then(|| [self.scales[0], self.zero_points.map_or(0.0, |zero_points| zero_points[0])])
    }

    /// The run that starts at the element `offset`.
    fn run_at(&self, offset: usize) -> Run {
        let QuantParams { axis_len, inner, block, .. } = *self;
        let (outer, along, within) = (offset / inner / axis_len, offset / inner % axis_len, offset % inner);
        let block_index = || outer * axis_len.div_ceil(block) + along / block;
        match (block, inner) {
            (0, 1) => Run { len: axis_len - along, first_param: along, per_element: true },
            (0, _) => Run { len: inner - within, first_param: along, per_element: false },
            (_, 1) => {
                let len = (block - along % block).min(axis_len - along);
                Run { len, first_param: block_index(), per_element: false }
            }
            _ => Run { len: inner - within, first_param: block_index() * inner + within, per_element: true },
        }
    }

    /// Sets `results` to `function(value, scale, zero)`, for `values` that start at `first` in their tensor.
    #[inline]
    pub fn map<A: Copy, B>(&self, first: usize, values: &[A], results: &mut [B], function: impl Fn(A, f32, f32) -> B) {
        let mut done = 0;
        while done < results.len() {
            let Run { len, first_param, per_element } = self.run_at(first + done);
            let len = len.min(results.len() - done);
            let (run, scales) = (results[done..][..len].iter_mut().zip(&values[done..]), &self.scales[first_param..]);
            match (per_element, self.zero_points) {
                (true, Some(zero_points)) => run
                    .zip(scales.iter().zip(&zero_points[first_param..]))
                    .for_each(|((to, &x), (&scale, &zero))| *to = function(x, scale, zero)),
                (true, None) => run.zip(scales).for_each(|((to, &x), &scale)| *to = function(x, scale, 0.0)),
                (false, zero_points) => {
                    let (scale, zero) = (scales[0], zero_points.map_or(0.0, |zero_points| zero_points[first_param]));
                    run.for_each(|(to, &x)| *to = function(x, scale, zero));
                }
            }
            done += len;
        }
    }
}
