//! Signal processing.

mod fft;
mod fourier;
mod mel;
mod spectrum;
mod tapers;

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[fourier::SCHEMAS, mel::SCHEMAS, spectrum::SCHEMAS, tapers::SCHEMAS];
