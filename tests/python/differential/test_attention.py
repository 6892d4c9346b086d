import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import Node, differential, model_of
from support import run_peer


def contrib(op_type, inputs, attributes=None, outputs=1, constants=()):
    return Node(op_type, inputs, attributes or {}, outputs, opset=1, domain="com.microsoft", constants=constants)


def maybe(draw, dims, dtype=np.float32):
    return draw.array(dims, dtype) if draw.chance() else None


def length_of(draw):
    """Now and then past a block of queries."""
    return draw.pick(49, 100) if draw.chance(0.15) else draw.size()


def head_counts(draw):
    groups = draw.int(1, 3)
    return groups * draw.int(1, 3), groups


@differential
def test_attention(draw):
    opset, dtype = draw.int(23, 25), draw.pick(np.float32, np.float32, np.float32, np.float64, np.float16)
    batch, (heads, groups), queries, keys = draw.int(1, 3), head_counts(draw), length_of(draw), length_of(draw)
    width, value_width = draw.size(), draw.size()
    dims = [[batch, heads, queries, width], [batch, groups, keys, width], [batch, groups, keys, value_width]]
    attributes = {"is_causal": draw.int(0, 1), "scale": draw.pick(None, 0.25), "softcap": draw.pick(None, None, 1.5)}
    if draw.chance():
        dims = [[batch, length, count * size] for _, count, length, size in dims]
        attributes |= {"q_num_heads": heads, "kv_num_heads": groups}
    past, lengths, outputs = [None, None], None, draw.pick(1, 1, 3, 4)
    if draw.chance(0.4):
        before = draw.size()
        past, outputs = (
            [draw.array([batch, groups, before, size], dtype) for size in (width, value_width)],
            max(outputs, 3),
        )
        keys += before
    elif opset >= 24 and draw.chance():
        lengths, outputs = draw.array([batch], np.int64, 0, keys), 1
    if opset >= 25:
        attributes["left_window_size"] = draw.pick(None, -1, 0, 3)
        attributes["right_window_size"] = None if attributes["is_causal"] else draw.pick(None, 0, 2)
    if outputs == 4:
        attributes["qk_matmul_output_mode"] = mode = draw.int(0, 3)
        if mode == 0 and queries == 1 and attributes["is_causal"] and past[0] is not None:
            # No peer would be right: ONNX Runtime lets this query see all keys, and the evaluator caps raw scores.
            attributes["softcap"] = None
    covered = keys if lengths is None else draw.int(max(lengths.max(), 1), keys)
    mask = maybe(draw, [*draw.broadcastable([batch, heads]), queries, covered], draw.pick(dtype, bool))
    return Node(
        "Attention",
        [*(draw.array(d, dtype) for d in dims), mask, *past, *[lengths][: opset - 23]],
        attributes,
        outputs,
        opset,
    )


@pytest.mark.parametrize("domain", ["", "com.microsoft"])
@differential
def test_rotary_embedding(draw, domain):
    batch, heads, length, pairs, rest = draw.size(), draw.size(), draw.size(), draw.size(), draw.pick(0, 0, 2, 6)
    width, flat = 2 * pairs + rest, draw.chance()
    x = draw.array([batch, length, heads * width] if flat else [batch, heads, length, width])
    attributes = {"interleaved": draw.int(0, 1), "rotary_embedding_dim": 2 * pairs if rest else None}
    attributes["num_heads"] = heads if rest or (flat and not domain) or draw.chance() else None
    positions, tables = draw.array([batch, length], np.int64, 0, 29), [draw.array([30, pairs]) for _ in range(2)]
    if domain:
        return contrib(
            "RotaryEmbedding", [x, draw.pick(positions, draw.array([1], np.int64, 0, 9)), *tables], attributes
        )
    inputs = [*tables, positions] if draw.chance() else [table[positions] for table in tables]
    return Node("RotaryEmbedding", [x, *inputs], attributes, opset=23)


def padding_and_bias(draw, batch, heads, queries, keys):
    ends = draw.array([batch], np.int32, 0, keys)
    raw = [draw.array(dims, np.int32, 0, 1) for dims in ([batch, keys], [batch, queries, keys])]
    bias = maybe(draw, [draw.pick(1, batch), draw.pick(1, heads), queries, keys])
    offsets = [np.arange(batch + 1, dtype=np.int32) * length for length in (queries, keys)]
    return [None, ends, *raw, np.concatenate([ends, *offsets]), np.concatenate([ends, ends // 2])], bias


def head_attributes(draw, heads):
    # Under the default of -10000, a row that is all masked keeps only three digits.
    return {
        "num_heads": heads,
        "unidirectional": draw.int(0, 1),
        "scale": draw.pick(None, 0.3),
        "mask_filter_value": -3.0,
    }


@differential
def test_microsofts_attention(draw):
    batch, heads, length, depth, width = draw.int(1, 3), draw.int(1, 3), length_of(draw), draw.size(), draw.size()
    before, sizes, attributes = draw.pick(0, draw.size()), [heads * width] * 3, head_attributes(draw, heads)
    if not before and draw.chance():
        sizes[2] = heads * draw.size()
        attributes["qkv_hidden_sizes"] = sizes
    masks, bias = padding_and_bias(draw, batch, heads, length, before + length)
    past, bias = (draw.array([2, batch, heads, before, width]), None) if before else (None, bias)
    projection = [draw.array([batch, length, depth]), draw.array([depth, sum(sizes)]) / 3, draw.array([sum(sizes)])]
    outputs = 2 if before or (sizes[0] == sizes[2] and draw.chance()) else 1
    return contrib("Attention", [*projection, draw.pick(*masks), past, bias], attributes, outputs)


@differential
def test_multi_head_attention(draw):
    batch, heads, queries, width = draw.int(1, 3), draw.int(1, 3), length_of(draw), draw.size()
    keys, before = draw.pick(queries, length_of(draw)), draw.pick(0, draw.size())
    value_width, cached = width if before else draw.size(), not before and draw.chance(0.3)
    if cached:
        operands = [draw.array([batch, heads, keys, width])] * 2
        value_width = width
    else:
        operands = [draw.array([batch, keys, heads * size]) for size in (width, value_width)]
    past = [draw.array([batch, heads, before, width]) if before else None for _ in range(2)]
    if before and draw.chance():
        # A cache of fixed capacity, and how much of it is in use.
        capacity, before = before + keys, draw.int(0, before)
        past = [*(draw.array([batch, heads, capacity, width]) for _ in range(2)), np.int32([before])]
    masks, bias = padding_and_bias(draw, batch, heads, queries, before + keys)
    inputs = [draw.array([batch, queries, heads * width]), *operands, maybe(draw, [heads * (2 * width + value_width)])]
    outputs = draw.pick(3, 4) if past[0] is not None else 1 if cached or width != value_width else draw.pick(1, 3)
    inputs += [draw.pick(*masks[:5]), bias, *past]
    model, feeds = model_of(draw, contrib("MultiHeadAttention", inputs, head_attributes(draw, heads), outputs))
    # ONNX Runtime does not infer the type of the scores.
    model.graph.output[-1].type.tensor_type.elem_type = TensorProto.FLOAT
    return model, feeds


@differential
def test_multi_head_attention_with_packed_inputs(draw):
    batch, heads, queries, width, parts = draw.int(1, 3), draw.int(1, 3), length_of(draw), draw.size(), draw.int(2, 3)
    keys = queries if parts == 3 else length_of(draw)
    packed = draw.array([batch, keys, heads, parts, width])
    query = [draw.array([batch, queries, heads * width])][: 3 - parts]
    masks, bias = padding_and_bias(draw, batch, heads, queries, keys)
    rest, attributes = [maybe(draw, [3 * heads * width]), draw.pick(*masks[:5]), bias], head_attributes(draw, heads)
    # ONNX Runtime takes these only on a GPU, so it is given them apart.
    apart = [*query, *(packed[:, :, :, part].reshape(batch, keys, -1) for part in range(parts))]
    node = contrib("MultiHeadAttention", [*query, packed, *[None] * (parts - 1), *rest], attributes)
    node.exact = run_peer(*model_of(draw, contrib("MultiHeadAttention", [*apart, *rest], attributes)))
    return node


def rotary_bias_and_sinks(draw, attributes, query_dims, total):
    """The optional inputs of GroupQueryAttention. It adds the attributes that go with them."""
    (batch, heads, length, width), rotary = query_dims, [None] * 3
    if draw.chance():
        attributes |= {"do_rotary": 1, "rotary_interleaved": draw.int(0, 1)}
        pairs, positions = draw.pick(8, width // 2), draw.array([batch, length], np.int64, 0, total)
        rotary = [*(draw.array([total + 5, pairs], low=-1, high=1) for _ in range(2)), draw.pick(None, positions)]
    return [*rotary, maybe(draw, [draw.pick(1, batch), draw.pick(1, heads), length, total]), maybe(draw, [heads])]


def decoding_step(draw):
    """The batch, the new tokens, and each sequence's tokens after a prompt, a later chunk or a single token."""
    step = draw.pick("first", "later", "token")
    batch, length = 1 if step == "later" else draw.int(1, 3), 1 if step == "token" else length_of(draw)
    total = length + (0 if step == "first" else length_of(draw))
    return batch, length, np.int32([total, *draw.array([batch - 1], np.int32, length, total)])


@differential
def test_group_query_attention_with_a_borrowed_cache(draw):
    (heads, groups), width, (batch, length, ends) = head_counts(draw), draw.pick(16, 32), decoding_step(draw)
    attributes = {"num_heads": heads, "kv_num_heads": groups}
    attributes |= draw.pick({}, {"local_window_size": draw.int(1, 5)}, {"causal": 0})
    query, nothing = draw.array([batch, length, heads * width]), draw.array([batch, 0, groups * width])
    past = draw.array([2, batch, groups, ends[0] + draw.pick(0, 3), width])
    extras = rotary_bias_and_sinks(draw, attributes, [batch, heads, length, width], int(ends[0]))
    inputs = [query, nothing, nothing, *past, ends - 1, ends[0], *extras]
    return contrib("GroupQueryAttention", inputs, attributes, draw.pick(1, 3))


@differential
def test_group_query_attention_with_a_window_sized_cache(draw):
    (heads, groups), width, (batch, length, ends) = head_counts(draw), draw.pick(16, 32), decoding_step(draw)
    window, slack = draw.pick(1, 2, 3, 5, 70), draw.pick(0, 0, 1, 4)
    capacity = window + slack
    attributes = {"num_heads": heads, "kv_num_heads": groups, "local_window_size": window, "sliding_window_cache": 1}
    operands = [draw.array([batch, length, count * width]) for count in (heads, groups, groups)]
    if draw.chance():
        operands = [np.concatenate(operands, -1), None, None]
    extras = rotary_bias_and_sinks(draw, attributes, [batch, heads, length, width], int(ends[0]))
    inputs = [*operands, *draw.array([2, batch, groups, capacity, width]), ends - 1, ends[0], *extras]
    model, feeds = model_of(draw, contrib("GroupQueryAttention", inputs, attributes, 3))
    # ONNX Runtime leaves anything in the rows that are not in use.
    in_use = np.where(ends <= capacity, ends, window + (ends - capacity - 1) % (slack + 1))
    used = np.arange(capacity)[:, None] < in_use[:, None, None, None]
    model.graph.initializer.extend(map(numpy_helper.from_array, [used, np.float32(0)], ["used", "zero"]))
    for present in model.graph.output[1:]:
        model.graph.node.append(helper.make_node("Where", ["used", present.name, "zero"], [f"{present.name}_used"]))
        present.name += "_used"
    return model, feeds


@differential
def test_group_query_attention(draw):
    (heads, groups), width, step = head_counts(draw), draw.pick(16, 32), draw.pick("first", "later", "token")
    batch, length = 1 if step == "later" else draw.int(1, 3), 1 if step == "token" else length_of(draw)
    before = 0 if step == "first" else draw.size()
    total = before + length
    ends = draw.array([batch], np.int32, 1, total)
    ends[0] = total
    capacity = draw.pick(before, total + 3)
    past = [draw.array([batch, groups, capacity, width]) for _ in range(2)] if before or draw.chance() else [None] * 2
    operands = [draw.array([batch, length, count * width]) for count in (heads, groups, groups)]
    if draw.chance():
        operands = [np.concatenate(operands, -1), None, None]
    attributes = {
        "num_heads": heads,
        "kv_num_heads": groups,
        "scale": draw.pick(None, 0.3),
        "softcap": draw.pick(None, 2.0),
    }
    attributes |= draw.pick({}, {"local_window_size": draw.int(1, 5)}, {"smooth_softmax": 1}, {"causal": 0})
    if step == "first" and "local_window_size" in attributes:
        # What the padding of a prompt sees through a window depends on ONNX Runtime's choice of kernel.
        ends[:] = total
    extras = rotary_bias_and_sinks(draw, attributes, [batch, heads, length, width], total)
    return contrib("GroupQueryAttention", [*operands, *past, ends - 1, np.int32(total), *extras], attributes, 3)


@differential
def test_flex_attention(draw):
    def modifier(*operators):
        """A chain of some of them."""
        names = ["scores", *(f"{operator}_out" for operator in operators)]
        nodes = [
            helper.make_node(operator, [a], [b]) for operator, a, b in zip(operators, names, names[1:], strict=False)
        ]
        ports = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in (names[0], names[-1])]
        return helper.make_graph(nodes, "modifier", *ports) if draw.chance() else None

    batch, (heads, groups), keys, width = draw.size(), head_counts(draw), draw.size(), draw.size()
    dims = [[batch, heads, draw.size(), width], [batch, groups, keys, width], [batch, groups, keys, draw.size()]]
    attributes = {"scale": draw.pick(None, 0.3), "score_mod": modifier("Tanh", "Neg"), "prob_mod": modifier("Sqrt")}
    dtype = draw.pick(np.float32, np.float16)
    return Node("FlexAttention", [draw.array(d, dtype) for d in dims], attributes, opset=1, domain="ai.onnx.preview")


@pytest.mark.parametrize("domain", ["", "com.microsoft"])
@differential
def test_linear_attention(draw, domain):
    batch, length, (heads, groups), width, value_width = (
        draw.size(),
        draw.size(),
        head_counts(draw),
        draw.size(),
        draw.size(),
    )
    rule, states = draw.pick("linear", "gated", "delta", "gated_delta"), groups
    attributes = {"update_rule": rule, "q_num_heads": heads, "kv_num_heads": groups, "scale": draw.pick(None, 0.5)}
    if not domain and draw.chance(0.3):
        heads, states = groups, heads
        attributes |= {"q_num_heads": heads, "v_num_heads": states}
    inputs = [draw.array([batch, length, size]) / 3 for size in (heads * width, groups * width, states * value_width)]
    inputs.append(maybe(draw, [batch, states, width, value_width]))
    inputs.append(
        draw.array([batch, length, states * draw.pick(1, width)], low=-1, high=0) if "gated" in rule else None
    )
    inputs.append(draw.array([batch, length, draw.pick(1, states)], low=0, high=1) if "delta" in rule else None)
    if domain:
        return contrib("LinearAttention", inputs, attributes, 2)
    return Node("LinearAttention", inputs, attributes, draw.int(2, 3), opset=29)


@pytest.mark.parametrize("domain", ["", "com.microsoft"])
@differential
def test_causal_conv_with_state(draw, domain):
    batch, channels, taps, dilation = draw.size(), draw.size(), draw.int(1, 4), draw.int(1, 3)
    inputs = [draw.array([batch, channels, draw.size()]), draw.array([channels, 1, taps]), maybe(draw, [channels])]
    inputs.append(maybe(draw, [batch, channels, (taps - 1) * dilation]))
    attributes = {"activation": draw.pick(None, "silu", "swish"), "dilation": dilation}
    return Node("CausalConvWithState", inputs, attributes, 2, 1 if domain else 29, domain)


@differential
def test_grouped_matmul(draw):
    rows, experts, depth, columns = draw.pick(draw.size(True), 250), draw.size(), draw.size(), draw.size()
    dtype, transposed = draw.pick(np.float32, np.float32, np.float64), draw.int(0, 1)
    weights = draw.array([experts, columns, depth] if transposed else [experts, depth, columns], dtype)
    choices = draw.array([rows, draw.int(1, 3)], draw.pick(np.int32, np.int64), 0, experts - 1)
    inputs = [draw.array([rows, depth], dtype), weights, choices, maybe(draw, [experts, columns], dtype)]
    return Node("GroupedMatMul", inputs, {"transB": transposed}, opset=29)


@pytest.mark.parametrize("op_type", ["SwiGLU", "GeGLU"])
@differential
def test_gated_units(draw, op_type):
    dims, dtype = draw.dims(empty=True), draw.pick(np.float32, np.float64, np.float16)
    attributes = {"alpha": draw.pick(None, 0.5)} if op_type == "SwiGLU" else {"approximate": draw.pick(None, "tanh")}
    return Node(op_type, [draw.array(dims, dtype), draw.array(dims, dtype)], attributes, opset=29)


@pytest.mark.parametrize("op_type", ["Gelu", "BiasGelu", "FastGelu", "QuickGelu"])
@differential
def test_gelus(draw, op_type):
    x = draw.array(draw.dims(1)) * 3
    biased = op_type == "BiasGelu" or (op_type == "FastGelu" and draw.chance())
    attributes = {"alpha": draw.pick(None, 1.0)} if op_type == "QuickGelu" else {}
    node = contrib(op_type, [x, draw.array(x.shape[-1:])] if biased else [x], attributes)
    # ONNX Runtime's tanh and sigmoid lose the digits of the negative tail.
    z = sum(node.inputs).astype(np.float64)
    if op_type in ("FastGelu", "QuickGelu"):
        gate = (attributes["alpha"] or 1.702) * z if attributes else np.sqrt(8 / np.pi) * (z + 0.044715 * z**3)
        node.exact = [np.float32(z * np.exp(-np.logaddexp(0, -gate)))]
    return node


@pytest.mark.parametrize("op_type", ["FusedMatMul", "TransposeMatMul"])
@differential
def test_fused_matmul(draw, op_type):
    stack, depth, attributes, factors = draw.dims(0, 2), draw.size(), {"alpha": draw.pick(None, 0.125)}, []
    for name, matrix in ("A", [draw.size(), depth]), ("B", [depth, draw.size()]):
        attributes[f"trans{name}"] = draw.int(0, 1)
        first, last = matrix[::-1] if attributes[f"trans{name}"] else matrix
        moved = op_type == "FusedMatMul" and stack and draw.chance(0.3)
        attributes[f"transBatch{name}"] = 1 if moved else None
        factors.append(draw.array([first, *stack, last] if moved else [*stack, first, last]))
    return contrib(op_type, factors, attributes)


@differential
def test_fused_gemm(draw):
    rows, depth, columns, transposed = draw.size(), draw.size(), draw.size(), draw.int(0, 1)
    name, *parameters = draw.pick(
        *([name] for name in ("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign")),
        *([name, "alpha"] for name in ("LeakyRelu", "Elu", "ThresholdedRelu")),
        ["HardSigmoid", "alpha", "beta"],
        ["Selu", "alpha", "gamma"],
    )
    attributes = {f"activation_{parameter}": draw.pick(0.25, 0.75) for parameter in parameters}
    attributes |= {
        "activation": name,
        "transB": transposed,
        "alpha": draw.pick(None, 0.5),
        "beta": draw.pick(None, 2.0),
    }
    weights = draw.array([columns, depth] if transposed else [depth, columns])
    return contrib("FusedGemm", [draw.array([rows, depth]), weights, maybe(draw, [columns])], attributes)


@differential
def test_fused_conv(draw):
    channels, outputs, sides = draw.size(), draw.size(), draw.dims(1, 2)
    name, parameters = draw.pick(
        *((name, None) for name in (None, "Relu", "Sigmoid", "Tanh", "HardSwish")),
        ("LeakyRelu", [0.2]),
        ("Clip", [-0.5, 1.0]),
        ("HardSigmoid", [0.3, 0.4]),
    )
    inputs = [draw.array([2, channels, *sides]), draw.array([outputs, channels, *[3] * len(sides)]) / 3]
    inputs += [maybe(draw, [outputs]), maybe(draw, [2, outputs, *sides])]
    return contrib(
        "FusedConv", inputs, {"activation": name, "activation_params": parameters, "pads": [1, 1] * len(sides)}
    )


@differential
def test_simplified_layer_normalization(draw):
    dims = draw.dims(1)
    axis, dtype = draw.axis(len(dims)), draw.pick(np.float32, np.float64, np.float16)
    inputs = [draw.array(dims, dtype), draw.array(dims[axis:], dtype)]
    return Node("SimplifiedLayerNormalization", inputs, {"axis": axis, "epsilon": draw.pick(None, 0.1)}, draw.int(1, 2))


@pytest.mark.parametrize("op_type", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
@differential
def test_skip_layer_normalization(draw, op_type):
    dims, dtype = [draw.size(), draw.size(), draw.size() + 3], draw.pick(np.float32, np.float32, np.float16)
    inputs = [draw.array(d, dtype) for d in (dims, draw.pick(dims, dims[1:], [1, *dims[1:]]), dims[2:])]
    inputs += [maybe(draw, dims[2:], dtype) for _ in range(1 if "Simplified" in op_type else 2)]
    return contrib(op_type, inputs, {"epsilon": draw.pick(1e-5, 0.1)}, draw.pick(1, 4))


@differential
def test_embed_layer_normalization(draw):
    batch, length, hidden, segmented = draw.size(), draw.size(), draw.size() + 3, draw.chance()
    ids, segments, mask = (draw.array([batch, length], np.int32, 0, most) for most in (9, 1, 1))
    tables = [draw.array([10, hidden]), draw.array([20, hidden]), draw.array([2, hidden]) if segmented else None]
    positions = draw.array([draw.pick(1, batch), length], np.int32, 0, 19)
    inputs = [ids, segments if segmented else None, *tables, draw.array([hidden]), draw.array([hidden])]
    inputs += [draw.pick(None, mask), draw.pick(None, positions)]
    return contrib("EmbedLayerNormalization", inputs, {"epsilon": draw.pick(None, 0.1)}, draw.int(2, 3), range(2, 7))
