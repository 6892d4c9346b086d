//! `MatMulBnb4`: bitsandbytes' FP4 and NF4 weights, where each 4-bit value indexes a codebook.

use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::decomposed("MatMulBnb4", 1, matmul).inputs(3, 3).same_type_inputs(1).domain(MICROSOFT)];

/// The magnitudes of the FP4 codebook, times 12.
const FLOAT4: [f32; 8] = [0.0, 0.0625, 8.0, 12.0, 4.0, 6.0, 2.0, 3.0];

/// The NF4 codebook: quantiles of the normal distribution.
const NORMAL_FLOAT4: [f32; 16] = [
    -1.0,
    -0.6961928,
    -0.52507305,
    -0.3949175,
    -0.28444138,
    -0.18477343,
    -0.09105004,
    0.0,
    0.0795803,
    0.1609302,
    0.2461123,
    0.33791524,
    0.44070983,
    0.562617,
    0.72295684,
    1.0,
];

fn matmul<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [a, quantized, scales] = node.first();
    ensure!(quantized.dtype() == DType::U8, TypeMismatch, "its weights are {}, not uint8", quantized.dtype());
    node.ignore(&["training_mode"]);
    let (k, n) = (node.positive("K", None)? as i64, node.positive("N", None)? as i64);
    let block = node.positive("block_size", None)? as i64;
    let codebook = match node.required::<i64>("quant_type")? {
        0 => std::array::from_fn(|index| FLOAT4[index % 8] / if index < 8 { 12.0 } else { -12.0 }),
        1 => NORMAL_FLOAT4,
        other => bail!(Unsupported, "its quant_type is {other}, and may be 0 or 1"),
    };
    // The first value of each byte is in the high nibble.
    let pairs: Vec<f32> = (0..256).flat_map(|byte| [codebook[byte / 16], codebook[byte % 16]]).collect();
    let unscaled = call!(Gather(node.body.list(&pairs).reshape([256, 2]), quantized.cast(DType::I32))).reshape([-1]);
    let missing = node.body.list(&[0, (-k * n).rem_euclid(block) - k * n % 2]);
    let weights = call!(Pad(unscaled, missing)).reshape([-1, block]) * scales.reshape([-1, 1]);
    let weights = weights.reshape([-1]).slice(0, [0], [k * n]).reshape([n, k]);
    call!(MatMul(a, if node.get_or("transB", true)? { weights.transpose([1, 0]) } else { weights })).done()
}
