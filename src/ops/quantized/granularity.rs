//! Which scale and zero point each element has: one for all, one along an axis, or one for a block.

use crate::ops::prelude::*;

/// The scale is input 1 and the zero point input 2, both as `f32`.
#[derive(Clone, Copy)]
pub struct Granularity {
    pub axis: i64,
    /// 0 where there are no blocks.
    pub block: usize,
}

impl Granularity {
    pub fn read(reader: &AttributeReader) -> Result<Self> {
        Ok(Granularity { axis: reader.get_or("axis", 1)?, block: reader.get_or("block_size", 0)? })
    }

    pub fn infer(self, inputs: &Facts) -> Inferred<Shapes> {
        let (dims, Ok(scales)) = (inputs.dims(0)?, inputs.dims(1)) else { return same_dims(inputs) };
        let count = product(scales);
        if inputs.has(2) && inputs.dims(2).is_ok_and(|zeros| product(zeros).differs(&count) || count.differs(1)) {
            inputs.expect_dims(2, scales)?;
        }
        if count.differs(1) {
            let axis = axis_within(self.axis, dims.len())?;
            let mut expected = inputs.own_dims(0)?;
            match self.block {
                0 => expected = smallvec![dims[axis].clone()],
                block => expected[axis] = dims[axis].div_ceil(block as i64),
            }
            let fits = scales.len() == expected.len() && !scales.iter().zip(&expected).any(|(a, b)| a.differs(b));
            ensure!(fits, ShapeMismatch, "its scales have the dims {}, not {}", Shown(scales), Shown(&expected));
        }
        same_dims(inputs)
    }

    pub fn parameters<'a>(self, cx: &Context<'a>) -> Result<Parameters<'a>> {
        let (dims, scales, zeros) = (cx.dims(0), cx.values(1)?, cx.optional_values(2)?);
        if scales.len() == 1 {
            return Ok(Parameters { scales, zeros, len: 1, inner: usize::MAX, block: 0 });
        }
        let [_, len, inner] = split_at_axis(dims, axis_within(self.axis, dims.len())?);
        Ok(Parameters { scales, zeros, len, inner, block: self.block })
    }
}

pub struct Parameters<'a> {
    scales: &'a [f32],
    zeros: Option<&'a [f32]>,
    /// The size of the axis, and the product of those after it.
    len: usize,
    inner: usize,
    block: usize,
}

impl<'a> Parameters<'a> {
    pub fn uniform(scale: &'a [f32; 1], zero: &'a [f32; 1]) -> Self {
        Parameters { scales: scale, zeros: Some(zero), len: 1, inner: usize::MAX, block: 0 }
    }

    /// The scale and the zero point, if all elements have the same.
    pub fn single(&self) -> Option<[f32; 2]> {
        (self.inner == usize::MAX).then(|| [self.scales[0], self.zeros.map_or(0.0, |zeros| zeros[0])])
    }

    /// The run of elements from `place` on: its length, its first parameter, and whether each
    /// element has the next one, or all the same.
    fn run_at(&self, place: usize) -> (usize, usize, bool) {
        let Parameters { len, inner, block, .. } = *self;
        let (outer, along, within) = (place / inner / len, place / inner % len, place % inner);
        let of_block = || outer * len.div_ceil(block) + along / block;
        match (block, inner) {
            (0, 1) => (len - along, along, true),
            (0, _) => (inner - within, along, false),
            (_, 1) => ((block - along % block).min(len - along), of_block(), false),
            _ => (inner - within, of_block() * inner + within, true),
        }
    }

    /// Sets `results` to `function(value, scale, zero)`, for `values` that start at `first` in their tensor.
    #[inline]
    pub fn map<A: Copy, B>(&self, first: usize, values: &[A], results: &mut [B], function: impl Fn(A, f32, f32) -> B) {
        let mut done = 0;
        while done < results.len() {
            let (len, at, varies) = self.run_at(first + done);
            let len = len.min(results.len() - done);
            let (run, scales) = (results[done..][..len].iter_mut().zip(&values[done..]), &self.scales[at..]);
            match (varies, self.zeros) {
                (true, Some(zeros)) => run
                    .zip(scales.iter().zip(&zeros[at..]))
                    .for_each(|((to, &x), (&scale, &zero))| *to = function(x, scale, zero)),
                (true, None) => run.zip(scales).for_each(|((to, &x), &scale)| *to = function(x, scale, 0.0)),
                (false, zeros) => {
                    let (scale, zero) = (scales[0], zeros.map_or(0.0, |zeros| zeros[at]));
                    run.for_each(|(to, &x)| *to = function(x, scale, zero));
                }
            }
            done += len;
        }
    }
}
