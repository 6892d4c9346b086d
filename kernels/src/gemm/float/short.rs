//! The GEMM for rows so short that a vector holds several, as in a transform of points or colours. It sums in
//! the microkernel's order, so the choice between the two changes no result.

use std::array::from_fn;

use crate::elementwise::activation::clamp;
use crate::gemm::driver::Gemm;
use crate::gemm::panels::Tile;
use crate::simd::{Simd, dispatch};

/// The most values in a row of the LHS or the output.
const MAX_LEN: usize = 4;

/// The rows of the LHS and of the output must also be adjacent.
pub(super) fn suits(gemm: &Gemm<f32, f32>) -> bool {
    let &Gemm { isa, lhs, k, n, stride, .. } = gemm;
    let is_short = k > 0 && k.max(n) <= MAX_LEN.min(isa.lanes() / 2);
    is_short && lhs.run == k && lhs.rows.step() == Some(k) && stride == n
}

/// `weights` are one panel of float32.
pub(super) fn run(gemm: &Gemm<f32, f32>, weights: &[f32]) {
    let &Gemm { isa, lhs, k, n, epilogue, .. } = gemm;
    let (lanes, bounds) = (isa.lanes(), epilogue.activation.split().0);
    let together = lanes / k.max(n);
    // For each lane of results, its column, and where each of its row's values is in a vector of the LHS.
    let columns = from_fn(|lane| (lane % n) as u32);
    let sources: [_; MAX_LEN] = from_fn(|step| from_fn(|lane| ((lane / n * k + step) % lanes) as u32));
    gemm.for_each_task(Tile { rows: together, columns: lanes, lanes }, &|rows, _| {
        // SAFETY: the rows lie in the output, and no two tasks share one.
        let output = unsafe { gemm.output.slice(rows.start * n, rows.len() * n) };
        let input = &lhs.data[rows.start * k..rows.end * k];
        dispatch!(isa, |s| {
            let mut factors = [s.splat(0.0); MAX_LEN];
            for (factor, row) in factors.iter_mut().zip(weights.chunks(lanes)) {
                *factor = s.permute(s.read(row), &columns);
            }
            let bias = s.permute(s.read(epilogue.bias.unwrap_or_default()), &columns);
            for first in (0..rows.len()).step_by(together) {
                let (values, mut sums) = (s.read(&input[first * k..]), s.splat(0.0));
                for step in 0..MAX_LEN {
                    if step < k {
                        sums = s.mul_add(s.permute(values, &sources[step]), factors[step], sums);
                    }
                }
                sums = s.add(sums, bias);
                if let Some(residual) = epilogue.residual {
                    sums = s.add(sums, s.read(&residual[(rows.start + first) * n..]));
                }
                // The next vector overwrites the lanes that are left over.
                s.write(&mut output[first * n..], clamp(s, sums, bounds));
            }
        });
        // SAFETY: it is what was just written.
        unsafe { gemm.finish_activation(rows.start * n, 1, rows.len() * n) }
    });
}
