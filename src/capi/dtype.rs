//! Element types.

use std::ffi::c_char;

use crate::tensor::DType;

/// The type of a tensor's elements, numbered as in ONNX's TensorProto.DataType.
///
/// A bool is one byte. Elements of fewer than 8 bits are packed, with the first in the lowest bits.
pub type cameo_dtype = i32;

pub const CAMEO_FLOAT32: cameo_dtype = 1;
pub const CAMEO_UINT8: cameo_dtype = 2;
pub const CAMEO_INT8: cameo_dtype = 3;
pub const CAMEO_UINT16: cameo_dtype = 4;
pub const CAMEO_INT16: cameo_dtype = 5;
pub const CAMEO_INT32: cameo_dtype = 6;
pub const CAMEO_INT64: cameo_dtype = 7;
pub const CAMEO_STRING: cameo_dtype = 8;
pub const CAMEO_BOOL: cameo_dtype = 9;
pub const CAMEO_FLOAT16: cameo_dtype = 10;
pub const CAMEO_FLOAT64: cameo_dtype = 11;
pub const CAMEO_UINT32: cameo_dtype = 12;
pub const CAMEO_UINT64: cameo_dtype = 13;
pub const CAMEO_COMPLEX64: cameo_dtype = 14;
pub const CAMEO_COMPLEX128: cameo_dtype = 15;
pub const CAMEO_BFLOAT16: cameo_dtype = 16;
pub const CAMEO_FLOAT8E4M3FN: cameo_dtype = 17;
pub const CAMEO_FLOAT8E4M3FNUZ: cameo_dtype = 18;
pub const CAMEO_FLOAT8E5M2: cameo_dtype = 19;
pub const CAMEO_FLOAT8E5M2FNUZ: cameo_dtype = 20;
pub const CAMEO_UINT4: cameo_dtype = 21;
pub const CAMEO_INT4: cameo_dtype = 22;
pub const CAMEO_FLOAT4E2M1: cameo_dtype = 23;
pub const CAMEO_FLOAT8E8M0: cameo_dtype = 24;
pub const CAMEO_UINT2: cameo_dtype = 25;
pub const CAMEO_INT2: cameo_dtype = 26;
pub const CAMEO_FLOAT6E2M3: cameo_dtype = 27;
pub const CAMEO_FLOAT6E3M2: cameo_dtype = 28;

/// Returns the name of an element type, such as "float32", or NULL for an unknown type. The string is never
/// freed.
#[unsafe(no_mangle)]
pub extern "C" fn cameo_get_dtype_name(dtype: cameo_dtype) -> *const c_char {
    DType::from_number(dtype.into()).map_or(std::ptr::null(), |dtype| dtype.name_with_nul().as_ptr().cast())
}
