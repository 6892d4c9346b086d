//! What the passes leave of a graph. That results stay the same is for the differential tests.

use std::sync::Arc;

use super::rewrite::{PassContext, rewrite};
use super::{Precision, Report, optimize};
use crate::graph::{Graph, VariableId};
use crate::infer::{TypedGraph, build, lower};
use crate::ops::{Dim, Fact, Resources, Wire, call};
use crate::tensor::{Budget, DType, Tensor};

/// The graph of a formula on one input, whose dims of 0 are free.
fn graph_of(dims: &[usize], formula: impl FnOnce(Wire) -> Wire) -> TypedGraph {
    let mut model = Graph::default();
    let input: VariableId = model.add_variable("x".into(), None);
    let fact = Fact::new(
        DType::F32.into(),
        Some(dims.iter().map(|&dim| if dim == 0 { Dim::Unknown } else { dim.into() }).collect()),
    );
    let mut graph: TypedGraph =
        lower(&model, vec![(input, fact)], &[input], &Default::default(), Default::default()).unwrap().graph;
    let input = graph.inputs[0];
    graph.outputs = vec![build(&mut graph, &Arc::default(), |body| Ok(formula(body.wire(input)).id)).unwrap()];
    graph
}

fn optimized(dims: &[usize], formula: impl FnOnce(Wire) -> Wire) -> (TypedGraph, Report) {
    let mut graph = graph_of(dims, formula);
    let report = optimize(&mut graph, Precision::F32, Resources::serial(&Budget::default())).unwrap();
    assert!(report.fault.is_none(), "{:?}", report.fault);
    (graph, report)
}

/// The operators that remain of a formula.
fn remaining(dims: &[usize], formula: impl FnOnce(Wire) -> Wire) -> Vec<&'static str> {
    optimized(dims, formula).0.take_needed_nodes().iter().map(|node| node.schema.name).collect()
}

/// Why fusions did not apply to a formula.
fn missed(dims: &[usize], formula: impl FnOnce(Wire) -> Wire) -> Vec<String> {
    optimized(dims, formula).1.missed.iter().map(ToString::to_string).collect()
}

fn weights<'a>(near: Wire<'a>, dims: &[usize]) -> Wire<'a> {
    near.body.tensor(Tensor::zeros(DType::F32, dims, &Budget::default()))
}

#[test]
fn a_residual_block_is_two_convolutions_with_their_channels_last() {
    fn conv(x: Wire) -> Wire {
        let (convolved, each) = (call!(Conv(x, weights(x, &[8, 8, 3, 3])), pads = [1, 1, 1, 1]), weights(x, &[8]));
        call!(BatchNormalization(convolved, each, each, each, each))
    }
    let nodes = remaining(&[0, 8, 0, 0], |x| {
        let first = call!(Relu(conv(x)));
        call!(ReduceMean(call!(Clip(conv(first) + first, x.like(0.0), x.like(6.0))), [2, 3]), keepdims = false)
    });
    assert_eq!(nodes, ["ConvChain", "ChannelsLastConv", "ReduceMean"]);
}

#[test]
fn a_spelled_out_transformer_block_is_three_nodes() {
    let nodes = remaining(&[0, 0, 16], |x| {
        let centred = x - call!(ReduceMean(x, [-1]));
        let deviation = call!(Sqrt(call!(ReduceMean(call!(Pow(centred, x.like(2.0))), [-1])) + 1e-5));
        let normal = centred / deviation * weights(x, &[16]) + weights(x, &[16]);
        let wide = weights(x, &[32]) + call!(MatMul(normal, weights(x, &[16, 32])));
        let gelu = wide * (call!(Erf(wide / std::f64::consts::SQRT_2)) + 1.0) * 0.5;
        call!(MatMul(gelu, weights(x, &[32, 16]))) + weights(x, &[16]) + x
    });
    assert_eq!(nodes, ["LayerNorm", "Linear", "Linear"]);
}

#[test]
fn activations_are_found_in_any_order_and_near_misses_are_not() {
    fn gelu(x: Wire, cube: f64) -> Wire {
        x * 0.5 * (call!(Tanh((x + call!(Pow(x, x.like(3.0))) * cube) * 0.797_884_560_8)) + 1.0)
    }
    assert_eq!(remaining(&[0], |x| gelu(x, 0.044715)), ["Unary"]);
    assert!(!remaining(&[0], |x| gelu(x, 0.045)).contains(&"Unary"));
    assert_eq!(remaining(&[0], |x| call!(Sigmoid(x * 1.702)) * x), ["Unary"]);
    assert_eq!(remaining(&[0], |x| call!(Sigmoid(x + 1.0)) * x), ["FusedElementwise"]);
}

#[test]
fn arithmetic_on_free_dims_vanishes_from_a_reshape() {
    assert_eq!(
        remaining(&[0, 0, 12], |x| x.reshape(x.body.concat(&[x.dim(0), x.dim(1), x.body.list(&[3i64, 4])], 0))),
        ["Reshape"]
    );
}

#[test]
fn a_product_that_is_read_twice_is_computed_once() {
    let nodes = remaining(&[0, 4], |x| {
        let product = call!(MatMul(x, weights(x, &[4, 4])));
        call!(Relu(product)) - product
    });
    assert_eq!(nodes, ["Linear", "FusedElementwise"]);
}

#[test]
fn attention_is_one_node_without_its_transpositions() {
    let nodes = remaining(&[2, 0, 4, 8], |x| {
        let heads = x.transpose([0, 2, 1, 3]);
        let flat = heads.reshape([8, -1, 8]).transpose([0, 2, 1]);
        let weights = call!(Softmax(call!(MatMul(heads * 0.5, flat.reshape([2, 4, 8, -1]) * 0.5)) + x.like(1.0)));
        call!(MatMul(call!(Where(call!(IsNaN(weights)), x.like(0.0), weights)), heads)).transpose([0, 2, 1, 3])
    });
    assert_eq!(nodes, ["Sdpa"]);
}

#[test]
fn soft_caps_late_scales_and_alibi_are_fused_into_attention() {
    let spellings: [for<'a> fn(Wire<'a>, Wire<'a>) -> Wire<'a>; 4] = [
        |scores, mask| call!(Tanh(scores * 0.25 / 50.0)) * 50.0 + mask,
        |scores, mask| (scores + mask) * 0.25,
        |scores, mask| scores * 0.25 + weights(mask, &[4, 1, 9]) + mask,
        |scores, mask| {
            call!(Where(mask.cast(DType::Bool), mask.like(f32::MIN.into()), scores + weights(mask, &[4, 1, 9])))
        },
    ];
    for spelling in spellings {
        let (mut graph, _) = optimized(&[2, 4, 9, 8], |x| {
            let scores = spelling(call!(MatMul(x, x.transpose([0, 1, 3, 2]))), weights(x, &[9, 9]));
            call!(MatMul(call!(Softmax(scores)), x)).transpose([0, 2, 1, 3])
        });
        let [sdpa] = &graph.take_needed_nodes()[..] else { panic!("it is not one node") };
        assert!(sdpa.inputs[3..].iter().flatten().all(|&term| graph.fact(term).constant().unwrap().bytes() <= 4 * 81));
    }
}

#[test]
fn a_dynamically_quantized_layer_is_one_product() {
    let nodes = remaining(&[0, 4], |x| {
        let [codes, scale, zero] = call!(3 of DynamicQuantizeLinear(x))[..] else { unreachable!() };
        let sums = call!(MatMulInteger(codes, weights(x, &[4, 6]).cast(DType::I8), zero));
        weights(x, &[6]) + sums.cast(DType::F32) * (scale * weights(x, &[6]))
    });
    assert_eq!(nodes, ["DynamicQuantizeLinear", "Mul", "QuantizedGemm"]);
}

fn pointwise(x: Wire) -> Wire {
    call!(Conv(x, weights(x, &[8, 8, 1, 1])))
}

/// The operators that remain of a formula between two convolutions.
fn between_convolutions(formula: impl FnOnce(Wire) -> Wire) -> Vec<&'static str> {
    let mut nodes = remaining(&[2, 8, 6, 10], |x| pointwise(formula(pointwise(x))));
    assert_eq!(nodes.drain(..2).collect::<Vec<_>>(), ["Transpose", "ChannelsLastConv"]);
    assert_eq!(nodes.pop(), Some("Transpose"));
    assert!(matches!(nodes.last(), Some(&("ChannelsLastConv" | "ConvChain"))), "{nodes:?}");
    // A chain stays in the list, since it has taken in the end of the formula.
    nodes.pop_if(|last| *last == "ChannelsLastConv");
    nodes
}

#[test]
fn channels_stay_last_between_convolutions() {
    assert_eq!(between_convolutions(|x| call!(Resize(x, None, None, [2, 8, 9, 9]))), ["Resize"]);
    assert_eq!(between_convolutions(|x| call!(Softmax(x.slice(2, [1], [4])), axis = 1)), ["Slice", "Softmax"]);
    assert!(between_convolutions(|x| call!(Pad(x, [0, 0, 1, 0, 0, 0, 2, 3]))).is_empty());
    assert_eq!(between_convolutions(|x| call!(Pad(x, [1, 1], x.like(1.0), [2]))), ["Pad"]);
    let swapped = between_convolutions(|x| {
        let halves = call!(2 of Split(x), axis = 1);
        x.body.concat(&[halves[1], halves[0]], 1)
    });
    assert_eq!(swapped, ["Split", "ConvChain"]);
    let grouped = between_convolutions(|x| {
        call!(Sigmoid(call!(GroupNormalization(x, weights(x, &[8]), weights(x, &[8])), num_groups = 2)))
    });
    assert_eq!(grouped, ["GroupMoments", "ConvChain"]);
    let shuffled = between_convolutions(|x| x.reshape([0, 2, 4, 6, 10]).transpose([0, 2, 1, 3, 4]).reshape(x.shape()));
    assert_eq!(shuffled, ["ChannelsLastReshape", "Transpose", "ChannelsLastReshape"]);
}

#[test]
fn a_formula_takes_in_neither_shared_nor_smaller_values() {
    assert_eq!(remaining(&[0, 8], |x| call!(Sin(x * weights(x, &[8]))) / 3.0 + x), ["FusedElementwise"]);
    assert_eq!(remaining(&[0, 8], |x| x * call!(Exp(call!(ReduceMax(x, [1]))))), ["ReduceMax", "Exp", "Mul"]);
}

#[test]
fn indices_are_not_expanded() {
    let nodes =
        remaining(&[4, 8], |x| call!(GatherElements(x, call!(Expand(call!(ArgMax(x), axis = 1), [4, 8]))), axis = 1));
    assert_eq!(nodes, ["ArgMax", "BroadcastGatherElements"]);
}

#[test]
fn an_inverted_residual_block_is_one_chain_unless_its_images_are_small() {
    fn block(x: Wire) -> Wire {
        let wide = call!(Relu(call!(Conv(x, weights(x, &[48, 8, 1, 1])))));
        let filtered = call!(Relu(call!(Conv(wide, weights(x, &[48, 1, 3, 3])), group = 48, pads = [1, 1, 1, 1])));
        call!(Conv(filtered, weights(x, &[8, 48, 1, 1]))) + x
    }
    assert_eq!(remaining(&[0, 8, 0, 0], |x| block(pointwise(x))), ["ConvChain", "ConvChain"]);
    assert!(!remaining(&[1, 8, 9, 9], block).contains(&"ConvChain"));
}

#[test]
fn a_concat_and_steps_by_channel_move_into_the_convolution_after_them() {
    fn joined(x: Wire) -> Wire {
        x.body.concat(&[x.slice(1, [0], [3]), call!(Sigmoid(x.slice(1, [3], [8])))], 1)
    }
    let last = |formula: fn(Wire) -> Wire| {
        let nodes = remaining(&[0, 8, 6, 10], |x| pointwise(formula(call!(Softmax(pointwise(x)), axis = 1))));
        nodes[nodes.len() - 3..nodes.len() - 1].to_vec()
    };
    assert_eq!(
        last(|x| call!(Relu(joined(x) * weights(x, &[8, 1, 1]) + weights(x, &[8, 1, 1])))),
        ["Sigmoid", "ConvChain"]
    );
    assert_eq!(last(|x| call!(ReduceMean(x, [2, 3])) * x), ["ReduceMean", "ConvChain"]);
    assert_eq!(last(|x| joined(x) * weights(x, &[6, 10])), ["Mul", "ChannelsLastConv"]);
}

#[test]
fn the_parts_of_a_split_that_are_only_joined_again_are_not_copied() {
    let nodes = remaining(&[0, 8], |x| {
        let [first, second] = call!(2 of Split(x, [3, 5]), axis = 1)[..] else { unreachable!() };
        x.body.concat(&[first, second, call!(Sigmoid(second))], -1)
    });
    assert_eq!(nodes, ["Slice", "Sigmoid", "Concat"]);
}

#[test]
fn windowed_attention_on_one_projection_copies_nothing() {
    let nodes = remaining(&[8, 9, 64], |x| {
        let flat = call!(MatMul(x.reshape([-1, 64]), weights(x, &[64, 192]))) + weights(x, &[192]);
        let all = flat.reshape([8, 9, 192]).reshape([8, 9, 3, 2, 32]).transpose([2, 0, 3, 1, 4]);
        let [queries, keys, values] = [0, 1, 2].map(|part| call!(Squeeze(all.slice(0, [part], [part + 1]), [0])));
        let scores = call!(MatMul(queries, keys.transpose([0, 1, 3, 2]))).reshape([-1, 4, 2, 9, 9]);
        let masked = (scores + weights(x, &[1, 4, 1, 9, 9])).reshape([-1, 2, 9, 9]);
        call!(MatMul(call!(Softmax(masked)), values)).transpose([0, 2, 1, 3])
    });
    assert!(
        nodes.contains(&"Sdpa") && nodes.iter().all(|name| ["Linear", "Reshape", "Sdpa"].contains(name)),
        "{nodes:?}"
    );
}

#[test]
fn an_activation_before_a_padded_convolution_moves_into_it() {
    let nodes = remaining(&[0, 8, 0], |x| {
        let first = call!(Conv(x, weights(x, &[8, 8, 1])));
        call!(Conv(call!(LeakyRelu(first)), weights(x, &[8, 8, 3])), pads = [1, 1]) + first
    });
    assert_eq!(nodes, ["ConvChain", "ConvChain"]);
}

#[test]
fn a_decoders_attention_reads_shared_heads_and_two_masks_as_they_are() {
    let nodes = remaining(&[0, 0, 6, 8], |x| {
        let (queries, table) = (x.transpose([0, 2, 1, 3]), weights(x, &[8]));
        let swapped = x.body.concat(&[-queries.slice(3, [4], [i64::MAX]), queries.slice(3, [0], [4])], -1);
        let shared = x.slice(2, [0], [2]).transpose([0, 2, 1, 3]);
        let repeated = call!(Expand(shared.unsqueeze([2]), [3, 1, 1]));
        let repeated = repeated.reshape_to(&[x.dim(0), x.body.list(&[6i64]), x.dim(1), x.dim(3)]);
        let scores = call!(MatMul(queries * table + swapped * table, repeated.transpose([0, 1, 3, 2])));
        let hidden = call!(Where(x.like(0.0).cast(DType::Bool), x.like(f32::MIN.into()), scores));
        call!(MatMul(call!(Softmax(hidden + weights(x, &[6, 1, 1]))), repeated)).transpose([0, 2, 1, 3])
    });
    assert_eq!(nodes, ["Slice", "RotateHalf", "Sdpa"]);
}

#[test]
fn rows_that_are_dropped_are_not_computed() {
    fn block(x: Wire) -> Wire {
        let wide = call!(MatMul(call!(LayerNormalization(x, weights(x, &[4]))), weights(x, &[4, 4])));
        call!(Relu(wide)) + x
    }
    let nodes = remaining(&[0, 0, 4], |x| call!(Gather(block(x), -1), axis = 1));
    assert_eq!(nodes, ["Gather", "LayerNorm", "Linear", "Add", "Squeeze"]);
    let nodes = remaining(&[0, 0, 4], |x| block(x).slice(2, [0], [1]));
    assert_eq!(nodes, ["LayerNorm", "Linear", "Add", "Slice"]);
}

#[test]
fn a_list_of_free_dims_is_made_in_one_step() {
    let nodes = remaining(&[0, 0, 12], |x| x.reshape(x.body.concat(&[x.dim(1), x.dim(0), x.body.list(&[-1i64])], 0)));
    assert_eq!(nodes, ["GatherDims", "Reshape"]);
}

#[test]
fn heads_that_were_put_in_the_batch_are_taken_out_again() {
    let nodes = remaining(&[0, 0, 2, 8], |x| {
        let [batch, length, heads, width] = [0, 1, 2, 3].map(|axis| x.dim(axis));
        let flat = x.transpose([0, 2, 1, 3]).reshape_to(&[batch * heads, length, width]);
        let scores = call!(MatMul(flat, flat.transpose([0, 2, 1]))).reshape_to(&[batch, heads, length, length]);
        let masked = (scores + weights(x, &[2, 1, 1])).reshape_to(&[batch * heads, length, length]);
        call!(MatMul(call!(Softmax(masked)), flat)).reshape_to(&[batch, heads, length, width]).transpose([0, 2, 1, 3])
    });
    assert_eq!(nodes, ["Sdpa"]);
}

#[test]
fn dequantized_factors_are_multiplied_as_bytes() {
    let nodes = remaining(&[1, 3, 0, 0], |x| {
        let x = call!(Conv(x, weights(x, &[512, 3, 1, 1])));
        let codes = x.body.tensor(Tensor::zeros(DType::I8, &[512, 512, 1, 1], &Budget::default()));
        let filters = call!(DequantizeLinear(codes, weights(x, &[512])), axis = 0);
        let seen = call!(DequantizeLinear(call!(QuantizeLinear(x, x.like(0.1))), x.like(0.1)));
        call!(Relu(call!(Conv(seen, filters, weights(x, &[512])))))
    });
    assert_eq!(nodes, ["ConvChain", "Quantize", "QuantizedConv", "Transpose"]);
}

/// Quantizes and dequantizes.
fn qdq(x: Wire, scale: f64) -> Wire {
    let zero = x.like(3.0).cast(DType::I8);
    call!(DequantizeLinear(call!(QuantizeLinear(x, x.like(scale), zero)), x.like(scale), zero))
}

fn int8_conv(x: Wire, dims: [usize; 4], group: i64) -> Wire {
    let values = x.body.tensor(Tensor::zeros(DType::I8, &dims, &Budget::default()));
    let pads = [dims[2] as i64 / 2; 4];
    qdq(call!(Conv(x, call!(DequantizeLinear(values, x.like(0.1)))), group = group, pads = pads), 0.2)
}

#[test]
fn an_inverted_residual_block_with_squeeze_and_excite_stays_in_8_bits() {
    let nodes = remaining(&[1, 8, 0, 0], |x| {
        let x = int8_conv(qdq(x, 0.1), [8, 8, 1, 1], 1);
        let wide = int8_conv(x, [32, 8, 1, 1], 1);
        let filtered = int8_conv(qdq(wide * qdq(call!(Sigmoid(wide)), 0.01), 0.3), [32, 1, 3, 3], 32);
        let gate = int8_conv(qdq(call!(GlobalAveragePool(filtered)), 0.4), [32, 32, 1, 1], 1);
        qdq(int8_conv(qdq(filtered * gate, 0.5), [8, 32, 1, 1], 1) + x, 0.6)
    });
    let conv = "QuantizedConv";
    assert_eq!(
        nodes[2..nodes.len() - 2],
        [conv, conv, "Int8Table", conv, "QuantizedAveragePool", conv, "QuantizedElementwise", conv]
    );
}

#[test]
fn a_detectors_neck_stays_in_8_bits() {
    let nodes = remaining(&[1, 8, 6, 6], |x| {
        let x = int8_conv(qdq(x, 0.1), [8, 8, 1, 1], 1);
        let pooled = qdq(call!(MaxPool(x), kernel_shape = [2, 2], strides = [2, 2]), 0.2);
        let resized = qdq(call!(Resize(pooled, None, None, [1, 8, 6, 6])), 0.2);
        int8_conv(qdq(x.body.concat(&[x, resized], 1), 0.2), [8, 16, 3, 3], 1)
    });
    assert_eq!(nodes[2..nodes.len() - 2], ["QuantizedConv", "ChannelsLastPool", "Resize", "Concat", "QuantizedConv"]);
}

#[test]
fn a_replacement_that_is_refused_is_reported_and_leaves_the_node() {
    let (mut graph, budget) = (graph_of(&[4], |x| call!(Relu(x))), Budget::default());
    let context = PassContext::new(Resources::serial(&budget), Precision::F32, graph.folding_budget());
    rewrite(&mut graph, &context, |graph, node| {
        graph.build(node, |body| body.wire(node.inputs[0].unwrap()).reshape([3]).id)
    });
    assert!(context.report.into_inner().fault.unwrap().message().contains("cannot be reshaped"));
    assert_eq!(graph.take_needed_nodes()[0].schema.name, "Relu");
}

#[test]
fn near_misses_say_why_once_for_each_reason() {
    fn reflected(x: Wire) -> Wire {
        pointwise(call!(Pad(x, [0, 0, 1, 1, 0, 0, 1, 1]), mode = "reflect"))
    }
    assert_eq!(
        missed(&[1, 8, 5, 5], |x| reflected(reflected(pointwise(x)))),
        [r#"Pad into Conv, at node "" and 1 more: it does not pad with zeros, or by constant amounts"#]
    );
    let capped = missed(&[2, 0, 8], |x| {
        call!(MatMul(call!(Softmax(call!(Sigmoid(call!(MatMul(x, x.transpose([0, 2, 1]))))))), x))
    });
    assert!(
        matches!(&capped[..], [only] if only.starts_with("attention") && only.contains("its scores")),
        "{capped:?}"
    );
}

#[test]
fn ordinary_arithmetic_is_no_near_miss() {
    let gated = missed(&[0, 4], |x| {
        let hidden = call!(MatMul(x, weights(x, &[4, 4])));
        hidden * call!(Sigmoid(call!(MatMul(hidden, weights(x, &[4, 4]))))) + hidden
    });
    assert!(gated.is_empty(), "{gated:?}");
}

#[test]
fn nodes_that_passes_built_are_merged_only_if_their_operators_are_equal() {
    let count = |other: f64| {
        let nodes =
            remaining(&[0], |x| x.body.concat(&[x * call!(Sigmoid(x * 2.0)), call!(Sigmoid(x * other)) * x], 0));
        nodes.iter().filter(|&&name| name == "Unary").count()
    };
    assert_eq!([count(2.0), count(3.0)], [1, 2]);
}

#[test]
fn only_small_images_are_transposed_apart_from_their_convolution() {
    assert_eq!(remaining(&[1, 8, 200, 200], pointwise), ["ConvChain"]);
    assert_eq!(remaining(&[1, 8, 9, 9], pointwise), ["Transpose", "ChannelsLastConv", "Transpose"]);
}

#[test]
fn a_transpose_of_unit_dims_is_a_view() {
    assert_eq!(remaining(&[0, 1, 0, 1], |x| x.transpose([3, 0, 2, 1])), ["Squeeze", "Unsqueeze"]);
    assert_eq!(remaining(&[0, 1, 0], |x| x.transpose([2, 1, 0])), ["Transpose"]);
}

#[test]
fn winograd_joins_a_chain_on_large_images_unless_a_window_follows() {
    fn wide(x: Wire, taps: usize) -> Wire {
        call!(Conv(x, weights(x, &[16, 16, taps, taps])))
    }
    assert_eq!(remaining(&[1, 16, 200, 200], |x| wide(wide(x, 3), 1)), ["ConvChain"]);
    assert_eq!(remaining(&[1, 16, 200, 200], |x| wide(wide(x, 3), 3)), ["ConvChain", "ConvChain"]);
    assert!(remaining(&[1, 16, 100, 100], |x| wide(wide(x, 3), 1)).contains(&"ChannelsLastConv"));
}
