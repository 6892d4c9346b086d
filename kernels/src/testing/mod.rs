//! Helpers for the kernel tests.

#[cfg(unix)]
mod guard_pages;

use std::fmt::Debug;

use crate::conv::window::{Axis, Window};
use crate::simd::Isa;

/// Pairs every case with every available instruction set.
pub fn on_every_isa<T>(cases: impl Iterator<Item = T> + Clone) -> impl Iterator<Item = (Isa, T)> {
    Isa::available().into_iter().flat_map(move |isa| cases.clone().map(move |case| (isa, case)))
}

/// Seeded pseudo-random values between -1 and 1.
pub fn random_floats(len: usize, seed: u64) -> Vec<f32> {
    let mut state = seed;
    let mut next = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    (0..len).map(|_| next()).collect()
}

/// Seeded pseudo-random bytes from 0 to 255.
pub fn random_bytes(len: usize, seed: u64) -> Vec<u8> {
    random_floats(len, seed).into_iter().map(|value| ((value + 1.0) * 128.0) as u8).collect()
}

/// The tolerance is absolute up to 1 and relative above.
#[track_caller]
pub fn assert_close(actual: &[f32], expected: &[f64], tolerance: f64, case: impl Debug) {
    assert_eq!(actual.len(), expected.len(), "{case:?}");
    for (index, (&actual, &expected)) in actual.iter().zip(expected).enumerate() {
        let actual = f64::from(actual);
        let close = expected.is_finite() && (actual - expected).abs() <= tolerance * expected.abs().max(1.0);
        let same = actual == expected || (actual.is_nan() && expected.is_nan());
        assert!(close || same, "{case:?}: element {index} is {actual}, not {expected}");
    }
}

/// Windows of one, two and three dims, with strides, dilations and uneven padding.
pub fn windows() -> Vec<Window> {
    let axis = |input, kernel, stride, dilation, pad_before, pad_after| Axis {
        input,
        output: (input + pad_before + pad_after - (kernel - 1) * dilation - 1) / stride + 1,
        kernel,
        stride,
        dilation,
        pad_before,
        pad_after,
    };
    [
        vec![axis(5, 1, 1, 1, 0, 0), axis(7, 1, 1, 1, 0, 0)],
        vec![axis(7, 1, 2, 1, 0, 0), axis(8, 1, 2, 1, 0, 0)],
        vec![axis(9, 3, 1, 1, 1, 1), axis(13, 3, 1, 1, 1, 1)],
        vec![axis(12, 7, 2, 1, 3, 3), axis(11, 7, 2, 1, 3, 3)],
        vec![axis(8, 2, 2, 1, 0, 0), axis(8, 4, 4, 1, 0, 0)],
        vec![axis(6, 3, 2, 2, 0, 3), axis(9, 2, 1, 3, 2, 0)],
        vec![axis(2, 3, 1, 1, 2, 2), axis(1, 5, 1, 1, 2, 2)],
        vec![axis(31, 5, 3, 2, 4, 1)],
        vec![axis(3, 3, 2, 1, 1, 1), axis(33, 3, 2, 1, 1, 1)],
        vec![axis(3, 5, 2, 1, 2, 2), axis(20, 5, 2, 1, 1, 2)],
        vec![axis(3, 2, 1, 1, 0, 0), axis(15, 7, 1, 1, 3, 3)],
        vec![axis(4, 3, 1, 1, 1, 1), axis(5, 2, 2, 1, 0, 1), axis(6, 3, 1, 2, 1, 1)],
    ]
    .into_iter()
    .map(|axes| Window::new(2, &axes))
    .collect()
}

/// For each output pixel, the input pixel under each tap; `None` in the padding.
pub fn reference_taps(window: &Window) -> Vec<Vec<Option<usize>>> {
    let mut pixels: Vec<Vec<Option<usize>>> = (0..window.batch).map(|image| vec![Some(image)]).collect();
    for axis in window.axes {
        let extend = |taps: &[Option<usize>], output: usize| {
            let index = |tap: usize| (output * axis.stride + tap * axis.dilation).checked_sub(axis.pad_before);
            let inside = |tap| index(tap).filter(|&index| index < axis.input);
            taps.iter()
                .flat_map(|&outer| (0..axis.kernel).map(move |tap| Some(outer? * axis.input + inside(tap)?)))
                .collect()
        };
        pixels = pixels.iter().flat_map(|taps| (0..axis.output).map(|output| extend(taps, output))).collect();
    }
    pixels
}
