//! Signal processing: Fourier transforms, window functions and mel filter banks.

mod complex_fft;
mod dft;
mod fft;
mod mel;
mod windows;

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[dft::SCHEMAS, mel::SCHEMAS, complex_fft::SCHEMAS, windows::SCHEMAS];
