//! `Det` and `Inverse`, by Gaussian elimination in double precision.

use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::native("Det", 11, |_| {
        plain(
            |inputs| output_dims(batch_dims(inputs)?.iter().cloned()),
            |cx| with_type!(cx.dtype(0), T in floats => determinants::<T>(cx)),
        )
    }),
    Schema::native("Inverse", 1, |_| {
        plain(
            |inputs| batch_dims(inputs).and_then(|_| same_dims(inputs)),
            |cx| with_type!(cx.dtype(0), T in floats => inverses::<T>(cx)),
        )
    })
    .domain(MICROSOFT),
];

fn batch_dims<'a>(inputs: &Facts<'a>) -> Inferred<&'a [Dim]> {
    match inputs.dims(0)? {
        [batch @ .., rows, columns] if !rows.differs(columns) => Ok(batch),
        dims => bail!(ShapeMismatch, "the dims {} are not those of square matrices", DisplayDims(dims)),
    }
}

fn subtract_scaled(row: &mut [f64], factor: f64, other: &[f64]) {
    row.iter_mut().zip(other).for_each(|(to, term)| *to -= factor * term);
}

/// Makes the first `size` columns upper triangular, with partial pivoting. Returns the sign of the row permutation, or
/// `None` if the matrix is singular.
fn triangulate(resources: Resources, matrix: &mut [f64], size: usize, width: usize) -> Result<Option<f64>> {
    let mut sign = 1.0;
    for column in 0..size {
        resources.check_cancellation()?;
        let (row, below) = matrix[column * width..].split_at_mut(width);
        let magnitude = |row: &[f64]| row[column].abs();
        if let Some(pivot) = below.chunks_mut(width).max_by(|a, b| magnitude(a).total_cmp(&magnitude(b)))
            && magnitude(pivot).total_cmp(&magnitude(row)).is_gt()
        {
            row.swap_with_slice(pivot);
            sign = -sign;
        }
        if row[column] == 0.0 {
            return Ok(None);
        }
        for other in resources.parallel.until_cancelled(below.chunks_mut(width), width) {
            let factor = other[column] / row[column];
            subtract_scaled(&mut other[column..], factor, &row[column..]);
        }
    }
    Ok(Some(sign))
}

fn determinants<T: Number>(cx: &mut Context) -> Result<()> {
    let (input, size) = (cx.values::<T>(0)?, cx.dims(0)[cx.dims(0).len() - 1]);
    let matrix = cx.scratch::<f64>(size * size)?;
    for (index, result) in cx.output_values::<T>(0)?.iter_mut().enumerate() {
        matrix.iter_mut().zip(&input[index * size * size..]).for_each(|(to, from)| *to = from.to_f64());
        let sign = triangulate(cx.resources, matrix, size, size)?;
        *result = T::from_f64(sign.map_or(0.0, |sign| sign * matrix.iter().step_by(size + 1).product::<f64>()));
    }
    Ok(())
}

fn inverses<T: Number>(cx: &mut Context) -> Result<()> {
    let (input, size) = (cx.values::<T>(0)?, cx.dims(0)[cx.dims(0).len() - 1]);
    // Each matrix is augmented with the identity on its right, which elimination turns into the inverse.
    let (width, augmented) = (2 * size, cx.scratch::<f64>(2 * size * size)?);
    let pairs = input.chunks(size * size).zip(cx.output_values::<T>(0)?.chunks_mut(size * size));
    for (index, (matrix, inverse)) in pairs.enumerate() {
        augmented.fill(0.0);
        for (i, (row, source)) in augmented.chunks_mut(width).zip(matrix.chunks(size)).enumerate() {
            row.iter_mut().zip(source).for_each(|(to, from)| *to = from.to_f64());
            row[size + i] = 1.0;
        }
        ensure!(
            triangulate(cx.resources, augmented, size, width)?.is_some(),
            InvalidValue,
            "matrix {index} is singular"
        );
        for i in (0..size).rev() {
            cx.resources.check_cancellation()?;
            let (above, row) = augmented[..(i + 1) * width].split_at_mut(i * width);
            for other in cx.parallel().until_cancelled(above.chunks_mut(width), width) {
                let factor = other[i] / row[i];
                subtract_scaled(&mut other[size..], factor, &row[size..]);
            }
            inverse[i * size..].iter_mut().zip(&row[size..]).for_each(|(to, from)| *to = T::from_f64(from / row[i]));
        }
    }
    Ok(())
}
