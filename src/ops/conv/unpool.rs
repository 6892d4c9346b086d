//! `MaxUnpool`: scatters pooled values back to the indices that `MaxPool` reported.

use super::geometry::Geometry;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::native("MaxUnpool", 9, |reader| built(MaxUnpool(Geometry::read(reader)?)))
    .inputs(2, 3)
    .same_type_inputs(1)];

struct MaxUnpool(Geometry);

impl Operator for MaxUnpool {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let (MaxUnpool(geometry), mut dims) = (self, inputs.own_dims(0)?);
        let kernel = &geometry.kernel;
        ensure!(
            dims.len() == kernel.len() + 2,
            ShapeMismatch,
            "its kernel_shape {kernel:?} does not fit {}",
            DisplayDims(&dims)
        );
        geometry.check_axes(kernel.len())?;
        inputs.expect_dims(1, &dims)?;
        if inputs.has(2) {
            inputs.expect_dims(2, &[dims.len().into()])?;
            return output_dims(inputs.list(2)?);
        }
        for (axis, dim) in dims[2..].iter_mut().enumerate() {
            *dim = geometry.input_size(axis, dim, &kernel[axis].into())?;
        }
        output_dims(dims)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in floats => {
            let (values, indices, results) = (cx.values::<T>(0)?, cx.values::<i64>(1)?, cx.output_values::<T>(0)?);
            let len = results.len();
            results.fill(T::ZERO);
            for (&value, &index) in cx.parallel().until_cancelled(values.iter().zip(indices), 1) {
                let found = usize::try_from(index).ok().and_then(|index| results.get_mut(index));
                *found.ok_or_else(|| error!(IndexOutOfRange, "the index {index} is out of range for a size of {len}"))? =
                    value;
            }
        });
        Ok(())
    }
}
