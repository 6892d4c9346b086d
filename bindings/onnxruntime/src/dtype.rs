//! Element types.

use std::fmt;

use crate::engine::{self, raw};
use crate::status::{Result, error};

/// Cameo's number for each of ONNX Runtime's, from 1 on, and its bits. They differ in the last three.
const TYPES: [(raw::cameo_dtype, usize); 26] = [
    (raw::CAMEO_FLOAT32, 32),
    (raw::CAMEO_UINT8, 8),
    (raw::CAMEO_INT8, 8),
    (raw::CAMEO_UINT16, 16),
    (raw::CAMEO_INT16, 16),
    (raw::CAMEO_INT32, 32),
    (raw::CAMEO_INT64, 64),
    (raw::CAMEO_STRING, 0),
    (raw::CAMEO_BOOL, 8),
    (raw::CAMEO_FLOAT16, 16),
    (raw::CAMEO_FLOAT64, 64),
    (raw::CAMEO_UINT32, 32),
    (raw::CAMEO_UINT64, 64),
    (raw::CAMEO_COMPLEX64, 64),
    (raw::CAMEO_COMPLEX128, 128),
    (raw::CAMEO_BFLOAT16, 16),
    (raw::CAMEO_FLOAT8E4M3FN, 8),
    (raw::CAMEO_FLOAT8E4M3FNUZ, 8),
    (raw::CAMEO_FLOAT8E5M2, 8),
    (raw::CAMEO_FLOAT8E5M2FNUZ, 8),
    (raw::CAMEO_UINT4, 4),
    (raw::CAMEO_INT4, 4),
    (raw::CAMEO_FLOAT4E2M1, 4),
    (raw::CAMEO_UINT2, 2),
    (raw::CAMEO_INT2, 2),
    (raw::CAMEO_FLOAT8E8M0, 8),
];

/// An element type that both APIs have: its place in `TYPES`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DType(usize);

impl DType {
    pub fn from_client(number: i32) -> Result<Self> {
        let index = usize::try_from(number).ok().and_then(|number| number.checked_sub(1));
        let unknown = || error!(ORT_NOT_IMPLEMENTED, "there is no element type {number}");
        index.filter(|&index| index < TYPES.len()).map(DType).ok_or_else(unknown)
    }

    pub fn from_engine(number: raw::cameo_dtype) -> Result<Self> {
        let unknown = || error!(ORT_NOT_IMPLEMENTED, "ONNX Runtime's API has no {}", engine::dtype_name(number));
        TYPES.iter().position(|&(own, _)| own == number).map(DType).ok_or_else(unknown)
    }

    pub fn for_client(self) -> i32 {
        self.0 as i32 + 1
    }

    pub fn for_engine(self) -> raw::cameo_dtype {
        TYPES[self.0].0
    }

    pub fn is_string(self) -> bool {
        self.for_engine() == raw::CAMEO_STRING
    }

    /// Of one element; 0 for strings.
    pub fn bits(self) -> usize {
        TYPES[self.0].1
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&engine::dtype_name(self.for_engine()))
    }
}
