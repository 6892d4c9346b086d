//! The contrib operators `MoE` and `QMoE`: a mixture of feed-forward experts, of which each token takes its best `k`.

use cameo_kernels::gemm::int8::NBitsLayout;

use super::grouped_matmul::for_each_expert;
use crate::ops::attention::{F32_AND_HALVES, refuse_inputs};
use crate::ops::domains::MICROSOFT;
use crate::ops::layout::{expect, expect_rank};
use crate::ops::prelude::*;
use crate::ops::quantized::{BlockLayout, PackedMatMulNBits};

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("MoE", 1, moe).types(F32_AND_HALVES).inputs(3, 8).domain(MICROSOFT),
    Schema::decomposed("QMoE", 1, qmoe).types(F32_AND_HALVES).inputs(3, 21).same_type_inputs(2).domain(MICROSOFT),
    Schema::private("QuantizedExpertMatMul").types(Types::F32).inputs(3, 6).same_type_inputs(1),
];

/// Multiplies `[rows, K]` by the first, second or third weights of each row's experts. `None` if the node lacks those.
type Project<'a, 'b> = &'b dyn Fn(usize, Wire<'a>, Wire<'a>) -> Result<Option<Wire<'a>>>;

fn moe<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    mixture(node, None, &|layer, rows, experts| {
        let (weights, bias) = (node.optional(2 + 2 * layer), node.optional(3 + 2 * layer));
        Ok(weights.map(|weights| call!(ExpertMatMul(rows, weights, experts, bias), transposed = true)))
    })
}

fn qmoe<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    refuse_inputs(node, &[15, 16, 17, 18, 19, 20].map(|input| (input, "for the scales of FP4 and FP8")))?;
    node.choice("quant_type", &[("int", ())])?;
    ensure!(
        node.get_or("weights_prepacked", 0i64)? <= 0,
        Unsupported,
        "weights that are packed for a GPU are not supported"
    );
    let (bits, block_size) = (node.get_or("expert_weight_bits", 4usize)?, node.get_or("block_size", 0usize)?);
    let allows_int8 = node.get_or("accuracy_level", 0i64)? == 4;
    let own_bits = [1, 2, 3].map(|layer| node.get_or(&format!("fc{layer}_expert_weight_bits"), bits));
    mixture(node, node.optional(14), &|layer, rows, experts| {
        let (Some(weights), bits) = (node.optional(2 + 3 * layer), own_bits[layer].clone()?) else { return Ok(None) };
        ensure!(matches!(bits, 4 | 8), Unsupported, "its weights have {bits} bits, and may have 4 or 8");
        let scales = node.optional(3 + 3 * layer).ok_or_else(|| error!(InvalidModel, "its scales are missing"))?;
        let Some(&[count, n, bytes]) = weights.fact().fixed_dims().as_deref().filter(|dims| !dims.contains(&0)) else {
            bail!(Unsupported, "its weights must have three fixed dims, none of them 0")
        };
        let (k, zeros) = (bytes * 8 / bits, node.optional(11 + layer));
        let (block_size, scales) = if block_size == 0 {
            ensure!(
                zeros.is_none() && k.is_multiple_of(16),
                Unsupported,
                "without a block_size, it may have no zero points, and K must be a multiple of 16"
            );
            let block_size = 1 << k.trailing_zeros();
            (block_size, call!(Expand(scales.reshape([count as i64, n as i64, 1]), [(k / block_size) as i64])))
        } else {
            let fits = block_size.is_power_of_two() && block_size >= 16 && k.is_multiple_of(block_size);
            ensure!(fits, InvalidModel, "its block_size {block_size} is not a power of 2 from 16 on that divides {k}");
            (block_size, scales)
        };
        let blocks = BlockLayout { k, n, bits, block_size, allows_int8 };
        let inputs = [
            Some(rows),
            Some(weights),
            Some(experts),
            node.optional(4 + 3 * layer),
            Some(scales.cast(DType::F32)),
            zeros,
        ];
        Ok(Some(node.body.apply(QuantizedExpertMatMul(blocks), &inputs)))
    })
}

/// `mixing` has the weights of the experts, if they are not the softmax of the router's logits.
fn mixture<'a>(node: &Decomposition<'a>, mixing: Option<Wire<'a>>, project: Project<'a, '_>) -> Result<Vec<Wire<'a>>> {
    node.check_default(&["use_sparse_mixer", "swiglu_limit_after_activation"], 0i64)?;
    let (x, logits, k) = (node.input(0), expect_rank(node.input(1), "router_probs", 2), node.positive("k", Some(1))?);
    let rows = call!(Flatten(x), axis = -1i64);
    let logits = expect(logits, "router_probs", &[rows.dim(0), node.input(2).dim(0)]);
    let experts = call!(2 of TopK(logits, [k as i64]))[1];
    let mut weights = call!(GatherElements(mixing.unwrap_or_else(|| call!(Softmax(logits))), experts), axis = 1);
    if node.get_or("normalize_routing_weights", false)? {
        weights = weights / call!(ReduceSum(weights, [1]));
    }
    let missing = || error!(InvalidModel, "the weights of fc1 or fc2 are missing");
    let hidden = activated(node, project(0, rows, experts)?.ok_or_else(missing)?, project(2, rows, experts)?)?;
    let results =
        project(1, call!(Flatten(hidden), axis = 2), call!(Flatten(experts), axis = 2))?.ok_or_else(missing)?;
    let weighted = results.reshape_to(&[experts.shape(), results.dim(2)]) * weights.unsqueeze([2]);
    call!(ReduceSum(weighted, [1]), keepdims = false).reshape_to(&[x.shape()]).done()
}

type Activation = fn(Wire) -> Wire;

fn activated<'a>(node: &Decomposition<'a>, first: Wire<'a>, third: Option<Wire<'a>>) -> Result<Wire<'a>> {
    let (alpha, beta) = (node.get_or("activation_alpha", 1f32)?, node.number("activation_beta", 0.0)?);
    let (limit, fusion) = (node.number("swiglu_limit", f32::INFINITY)?, node.get_or("swiglu_fusion", 0i64)?);
    let plain: [(&str, Option<Activation>); 5] = [
        ("relu", Some(|x| call!(Relu(x)))),
        ("gelu", Some(|x| call!(Gelu(x), approximate = "tanh"))),
        ("silu", Some(|x| call!(Swish(x)))),
        ("identity", Some(|x| x)),
        ("swiglu", None),
    ];
    if let Some(function) = node.choice("activation_type", &plain)? {
        return Ok(third.map_or_else(|| function(first), |third| function(first) * third));
    }
    let [gate, linear] = match (fusion, third) {
        (0, Some(third)) => [first, third],
        // Files from before the attribute have interleaved weights.
        (0 | 1, None) => [0, 1].map(|start| call!(Slice(first, [start], [i64::MAX], [2], [2]))),
        (2, None) => call!(2 of Split(first), axis = 2, num_outputs = 2).try_into().unwrap_or([first; 2]),
        _ => bail!(InvalidModel, "a swiglu_fusion of {fusion} does not fit its weights"),
    };
    let gate = call!(Swish(call!(Clip(gate, None, gate.like(limit)))), alpha = alpha);
    Ok(gate * (call!(Clip(linear, gate.like(-limit), gate.like(limit))) + beta))
}

/// `ExpertMatMul` with the weights of `MatMulNBits` for each expert. Its scales and zero points are inputs 4 and 5.
#[derive(PartialEq)]
struct QuantizedExpertMatMul(BlockLayout);

const QUANTIZED_INPUTS: [usize; 3] = [1, 4, 5];

impl QuantizedExpertMatMul {
    fn of_one(&self) -> PackedMatMulNBits {
        if self.0.allows_int8 { PackedMatMulNBits::with_int8_input(self.0).0 } else { PackedMatMulNBits::new(self.0) }
    }
}

impl Buildable for QuantizedExpertMatMul {
    const OP: PrivateOp = PrivateOp::QuantizedExpertMatMul;
}

impl Operator for QuantizedExpertMatMul {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        inputs.check_type(3, Types::F32)?;
        let ([rows, top_k], [experts, _, _]) = (inputs.ranked(2)?, inputs.ranked(1)?);
        inputs.expect_dims(0, &[rows.clone(), self.0.k.into()])?;
        inputs.expect_dims(3, &[experts.clone(), self.0.n.into()])?;
        for input in QUANTIZED_INPUTS {
            inputs.expect_dims(input, &[experts.clone(), self.0.n.into(), Dim::Unknown])?;
        }
        output_dims([rows, top_k, self.0.n.into()])
    }

    fn pack(&self, input: usize, stored: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        let Some(&experts @ 1..) = stored.dims.first().filter(|_| QUANTIZED_INPUTS.contains(&input)) else {
            return Ok(None);
        };
        ensure!(
            matches!(stored.dtype, DType::U8 | DType::F32),
            TypeMismatch,
            "input {input} cannot be {}",
            stored.dtype
        );
        let mut all: Option<Buffer> = None;
        for (expert, bytes) in stored.stored::<u8>().chunks((stored.stored::<u8>().len() / experts).max(1)).enumerate()
        {
            let own = Tensor::from_bytes(stored.dtype, &stored.dims[1..], bytes)?;
            let packed = self.of_one().pack(input, own.dense(), resources)?.expect("it packs this input");
            let all = Buffer::grow(&mut all, packed.len().saturating_mul(experts), resources.budget)?;
            all.bytes_mut()[expert * packed.len()..][..packed.len()].copy_from_slice(packed.bytes());
        }
        all.map(Some).ok_or_else(|| error!(ShapeMismatch, "input {input} is empty"))
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (BlockLayout { k, n, block_size, .. }, resources, experts) = (self.0, cx.resources, cx.dims(1)[0]);
        let [weights, scales, zeros] = &mut [None, None, None];
        let zeros = cx.inputs().layout(5).map(|_| cx.packed(self, 5, zeros)).transpose()?;
        let (weights, scales) = (cx.packed(self, 1, weights)?, cx.packed(self, 4, scales)?);
        let format = NBitsLayout::row_format(k, block_size);
        for_each_expert(cx, [k, n], format.row_bytes() / 4, |expert, rows, epilogue, scratch, output| {
            let part = |all: &'_ Buffer| expert * (all.len() / experts)..(expert + 1) * (all.len() / experts);
            let packed =
                [Some(weights), Some(scales), zeros].map(|all| all.map_or(&[][..], |all| &all.bytes()[part(all)]));
            let mut rows: &[u8] = bytemuck::cast_slice(rows);
            if self.0.allows_int8 {
                let quantized = &mut bytemuck::cast_slice_mut(scratch)[..output.len() / n * format.row_bytes()];
                format.quantize(resources.isa, resources.parallel, bytemuck::cast_slice(rows), quantized);
                rows = quantized;
            }
            self.of_one().multiply(resources, rows, packed, epilogue, output);
        })
    }
}
