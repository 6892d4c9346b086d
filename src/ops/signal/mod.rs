//! Signal processing.

#[cfg(feature = "tract")]
mod fourier;
mod mel;
mod tapers;

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[
    mel::SCHEMAS,
    tapers::SCHEMAS,
    #[cfg(feature = "tract")]
    fourier::SCHEMAS,
];
