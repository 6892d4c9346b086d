import numpy as np
import pytest
from onnx import TensorProto, helper

from harness import Node, differential, model_of
from support import parse, run_peer

MICROSOFT = {"domain": "com.microsoft", "opset": 1}
BYTES = (np.uint8, np.int8)


def dtype_of(name):
    return helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))


def peer_saturates():
    """Without VNNI, ONNX Runtime adds pairs of products in 16 bits, and is wrong for signed weights of over 7."""
    model = parse("g (uint8[4, 16] a) => (y) { y = MatMulInteger(a, b) }", b=np.full((16, 16), 127, np.int8))
    return run_peer(model, {"a": np.full((4, 16), 255, np.uint8)})[0].min() != 16 * 255 * 127


PEER_SATURATES = peer_saturates()


def codes(draw, dims, dtype=np.uint8):
    """Values from all of an integer type's range that the peer gets right, or moderate ones of a float."""
    name = np.dtype(dtype).name
    if "int" not in name:
        return draw.array(dims).astype(dtype)
    count = 2 ** (7 if name == "int8" and PEER_SATURATES else int(name.split("int")[1]))
    least = 0 if name[0] == "u" else -count // 2
    return draw.array(dims, np.int64, least, least + count - 1).astype(dtype)


def scales(draw, dims=(), low=0.01, high=0.05, dtype=np.float32):
    return draw.array(dims, dtype, low, high)


def exact_scales(draw, dims=(), exponent=-5):
    """Powers of two, so that the order of multiplications cannot move a result across a tie."""
    return np.asarray(2.0 ** draw.array(dims, np.int64, exponent - 1, exponent + 1), np.float32)


def maybe(draw, array):
    return array if draw.chance(0.7) else None


def granularity(draw):
    """The dims of the values and of their scales, and the attributes."""
    dims = draw.dims(1, 4, empty=True) if draw.chance(0.9) else [3, 2101]
    axis, kind = draw.axis(len(dims)), draw.pick("tensor", "axis", "block")
    if kind == "tensor":
        return dims if draw.chance(0.9) else [], [], {}
    if kind == "axis":
        return dims, [dims[axis]], {"axis": axis}
    block, of_scales = draw.int(2, 5), list(dims)
    of_scales[axis] = -(-dims[axis] // block)
    return dims, of_scales, {"axis": axis, "block_size": block}


INTEGERS = ["UINT8", "INT8", "UINT16", "INT16", "UINT4", "INT4", "UINT2", "INT2"]
FLOATS = ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ", "FLOAT4E2M1", "FLOAT6E2M3", "FLOAT6E3M2"]


def zero_points(draw, dims, name):
    return codes(draw, dims, dtype_of(name)) if name in INTEGERS else np.zeros(dims, dtype_of(name))


@pytest.mark.parametrize("name", INTEGERS + FLOATS)
@differential
def test_quantize_linear(draw, name):
    (dims, of_scales, attributes), dtype = granularity(draw), draw.pick(np.float32, np.float32, np.float16)
    # Quarters over powers of two give many ties.
    x = (np.round(draw.array(dims) * 16) / 4).astype(dtype)
    scale = exact_scales(draw, of_scales, 0).astype(dtype) if draw.chance() else scales(draw, of_scales, dtype=dtype)
    zero = maybe(draw, zero_points(draw, of_scales, name))
    attributes |= {"output_dtype": getattr(TensorProto, name) if zero is None else None, "saturate": draw.pick(0, None)}
    return Node("QuantizeLinear", [x, scale, zero], attributes, opset=28, rtol=1e-6)


@pytest.mark.parametrize("name", [*INTEGERS, *FLOATS, "INT32"])
@differential
def test_dequantize_linear(draw, name):
    dims, of_scales, attributes = granularity(draw)
    dtype = np.float32 if name == "INT32" else draw.pick(np.float32, np.float16)
    zero = maybe(draw, zero_points(draw, of_scales, name))
    inputs = [codes(draw, dims, dtype_of(name)), scales(draw, of_scales, dtype=dtype), zero]
    return Node("DequantizeLinear", inputs, attributes, opset=28 if "6" in name[-5:-3] else 25)


@pytest.mark.parametrize("op_type", ["QuantizeLinear", "DequantizeLinear"])
@differential
def test_older_and_microsofts_conversions(draw, op_type):
    dims, dtype = draw.dims(2, 4), draw.pick(*BYTES)
    version = draw.pick(MICROSOFT, {"opset": 10}, {"opset": 13}, {"opset": 19}, {"opset": 21})
    axis = draw.pick(None, draw.axis(len(dims))) if version["opset"] != 10 else None
    of_scales = [] if axis is None else [dims[axis]]
    x = draw.array(dims) if op_type == "QuantizeLinear" else codes(draw, dims, dtype)
    return Node(op_type, [x, scales(draw, of_scales), codes(draw, of_scales, dtype)], {"axis": axis}, **version)


@differential
def test_dynamic_quantize_linear(draw):
    x = draw.array(draw.dims(), np.float32, *draw.pick((-3, 5), (1, 2), (-9, -1), (0, 0)))
    return Node("DynamicQuantizeLinear", [x], outputs=3)


def factor_dims(draw, stacked=True):
    rows, depth, columns = (draw.pick(draw.size(), draw.int(30, 140)) for _ in range(3))
    stack = draw.dims(0, 2)
    return [*stack, rows, depth], [*(draw.broadcastable(stack) if stacked and draw.chance(0.4) else []), depth, columns]


@differential
def test_matmul_integer(draw):
    (a, b), a_type, b_type = factor_dims(draw), draw.pick(*BYTES), draw.pick(*BYTES)
    a_zero, b_zero = draw.pick([], [], [1], [*a[:-1], 1]), draw.pick([], b[-1:], [*b[:-2], 1, b[-1]])
    if draw.chance(0.1):
        a, a_zero = a[-1:], []
    zeros = [maybe(draw, codes(draw, a_zero, a_type)), maybe(draw, codes(draw, b_zero, b_type))]
    return Node("MatMulInteger", [codes(draw, a, a_type), codes(draw, b, b_type), *zeros])


@differential
def test_matmul_integer16(draw):
    rows, depth, columns = draw.dims(3, 3)
    factors = [codes(draw, [*draw.dims(0, 1), rows, depth], np.int16), codes(draw, [depth, columns], np.int16)]
    return Node("MatMulInteger16", factors, **MICROSOFT)


def quantized(draw, dims, dtype, of_scales=(), scale=exact_scales):
    return [codes(draw, dims, dtype), scale(draw, of_scales), codes(draw, of_scales, dtype)]


def factor_types(draw):
    return draw.pick((np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8))


@differential
def test_qlinear_matmul(draw):
    (a, b), (a_type, b_type) = factor_dims(draw), factor_types(draw)
    factors = quantized(draw, a, a_type) + quantized(draw, b, b_type, draw.pick([], b[-1:]))
    return Node(
        "QLinearMatMul", [*factors, exact_scales(draw, (), 0), codes(draw, (), a_type)], opset=draw.pick(10, 21)
    )


@differential
def test_matmul_integer_to_float(draw):
    (a, b), (a_type, b_type) = factor_dims(draw, stacked=False), factor_types(draw)
    x, x_scale, x_zero = quantized(draw, a, a_type, scale=scales)
    w, w_scale, w_zero = quantized(draw, b, b_type, draw.pick([], b[-1:]), scales)
    optional = [maybe(draw, x_zero), maybe(draw, w_zero), maybe(draw, draw.array(b[-1:]))]
    return Node(
        "MatMulIntegerToFloat", [x, w, *draw.pick([x_scale, w_scale], [w_scale, x_scale]), *optional], **MICROSOFT
    )


@differential
def test_dynamic_quantize_matmul(draw):
    a, b = factor_dims(draw, stacked=False)
    w, scale, zero = quantized(draw, b, draw.pick(*BYTES), draw.pick([], b[-1:]), scales)
    inputs = [draw.array(a), w, scale, maybe(draw, zero), maybe(draw, draw.array(b[-1:]))]
    return Node("DynamicQuantizeMatMul", inputs, **MICROSOFT)


@differential
def test_qgemm(draw):
    (rows, depth, columns), (a_type, b_type) = draw.dims(3, 3), factor_types(draw)
    attributes = {"transA": draw.int(0, 1), "transB": draw.int(0, 1), "alpha": draw.pick(None, 0.5)}
    a = quantized(draw, [depth, rows] if attributes["transA"] else [rows, depth], a_type)
    b = quantized(
        draw, [columns, depth] if attributes["transB"] else [depth, columns], b_type, draw.pick([], [columns])
    )
    bias = maybe(draw, draw.array(draw.broadcastable([rows, columns]), np.int32, -9999, 9999))
    output = draw.pick([], [exact_scales(draw, (), -2), codes(draw, (), a_type)])
    return Node("QGemm", [*a, *b, bias, *output], attributes, **MICROSOFT)


def convolution(draw):
    """The dims of the images and the weights, and the attributes."""
    axes, groups = draw.int(1, 3), draw.pick(1, 1, 2, 5)
    kernel, strides, dilations = ([draw.int(1, most) for _ in range(axes)] for most in (3, 3, 2))
    inputs, outputs = draw.pick(draw.size(), 40) if axes < 3 else draw.int(1, 5), draw.int(1, 7) * groups
    padding = {"pads": [draw.int(0, 2) for _ in range(2 * axes)], "dilations": dilations}
    if draw.chance(0.3):
        padding = {"auto_pad": draw.pick("VALID", "SAME_UPPER", "SAME_LOWER")}
    x = [draw.int(1, 2), inputs * groups, *(draw.int(5, 8) for _ in range(axes))]
    return x, [outputs, inputs, *kernel], {"group": groups, "strides": strides, **padding}


@differential
def test_conv_integer(draw):
    (x, w, attributes), (x_type, w_type) = convolution(draw), factor_types(draw)
    zeros = [maybe(draw, codes(draw, (), x_type)), maybe(draw, codes(draw, (), w_type))]
    return Node("ConvInteger", [codes(draw, x, x_type), codes(draw, w, w_type), *zeros], attributes)


@differential
def test_qlinear_conv(draw):
    (x, w, attributes), (x_type, w_type) = convolution(draw), factor_types(draw)
    version = draw.pick({}, MICROSOFT)
    if version and draw.chance():
        x, attributes["channels_last"] = [x[0], *x[2:], x[1]], 1
    weights = [codes(draw, w, w_type), exact_scales(draw, draw.pick([], w[:1])), codes(draw, (), w_type)]
    rest = [exact_scales(draw, (), 1), codes(draw, (), x_type), maybe(draw, draw.array(w[:1], np.int32, -9999, 9999))]
    return Node("QLinearConv", quantized(draw, x, x_type) + weights + rest, attributes, **version)


def wrapped(draw, op_type, operands, attributes=None, before=()):
    """Its output has a scale that makes ties unlikely."""
    dtype = draw.pick(*BYTES)
    inputs = [part for dims in operands for part in quantized(draw, dims, dtype)]
    output = [scales(draw), codes(draw, (), dtype)]
    return Node(
        op_type,
        output + inputs if op_type == "QLinearConcat" else [*before, *inputs, *output],
        attributes or {},
        **MICROSOFT,
    )


@pytest.mark.parametrize("op_type", ["QLinearAdd", "QLinearMul"])
@differential
def test_qlinear_arithmetic(draw, op_type):
    dims = draw.dims(0, 3)
    return wrapped(draw, op_type, [draw.broadcastable(dims), draw.broadcastable(dims)])


@differential
def test_qlinear_activations(draw):
    op_type, attributes = draw.pick(("QLinearSigmoid", {}), ("QLinearLeakyRelu", {"alpha": draw.pick(None, 0.3)}))
    return wrapped(draw, op_type, [draw.dims()], attributes)


@differential
def test_qlinear_softmax(draw):
    dims = draw.dims(1, 3)
    node = wrapped(draw, "QLinearSoftmax", [dims], {"axis": draw.axis(len(dims)), "opset": draw.pick(11, 13)})
    # The only ones that ONNX Runtime's quantizer writes, and that its kernel takes exactly.
    node.inputs[3:] = np.float32(1 / 256), np.array(np.iinfo(node.inputs[0].dtype).min, node.inputs[0].dtype)
    return node


@differential
def test_qlinear_where(draw):
    dims = draw.dims(0, 3)
    node = wrapped(draw, "QLinearWhere", [dims, draw.broadcastable(dims)], before=[draw.array(dims, bool)])
    # ONNX Runtime crashes if only some of the scales and zero points are constant.
    node.constants = (2, 3, 5, 6, 7, 8)
    return node


@differential
def test_qlinear_concat(draw):
    dims = draw.dims(1, 3)
    axis = draw.int(0, len(dims) - 1)
    parts = [[*dims[:axis], draw.size(), *dims[axis + 1 :]] for _ in range(draw.int(1, 3))]
    return wrapped(draw, "QLinearConcat", parts, {"axis": draw.pick(axis, axis - len(dims))})


@pytest.mark.parametrize("op_type", ["QLinearAveragePool", "QLinearGlobalAveragePool", "NhwcMaxPool"])
@differential
def test_pools(draw, op_type):
    axes = draw.int(1, 2)
    dims = [draw.int(1, 2), *(draw.int(3, 6) for _ in range(axes + 1))]
    window = {"kernel_shape": [draw.int(2, 3) for _ in range(axes)], "strides": [draw.int(1, 2) for _ in range(axes)]}
    window["pads"] = [draw.int(0, 1) for _ in range(2 * axes)]
    if op_type == "NhwcMaxPool":
        return Node(op_type, [codes(draw, dims, draw.pick(*BYTES))], window, **MICROSOFT)
    window = {} if "Global" in op_type else {**window, "count_include_pad": draw.int(0, 1)}
    return wrapped(draw, op_type, [dims], {"channels_last": draw.int(0, 1), **window})


@differential
def test_matmul_nbits(draw):
    bits, block, dtype = draw.pick(2, 4, 4, 8), draw.pick(16, 32, 128), draw.pick(np.float32, np.float32, np.float16)
    depth, columns = draw.pick(block * 2, draw.int(1, 200)), draw.pick(draw.size(), 53)
    blocks = -(-depth // block)
    zeros = draw.pick(None, codes(draw, [columns, -(-blocks * bits // 8)]))
    order = None
    if bits == 4 and draw.chance(0.4):
        # ONNX Runtime ignores packed zero points beside g_idx.
        zeros = maybe(draw, draw.array([columns, blocks], dtype, 5, 9))
        order = maybe(draw, draw.array([depth], np.int32, 0, blocks - 1)) if depth == block * 2 else None
    weights = [codes(draw, [columns, blocks, block * bits // 8]), scales(draw, [columns, blocks], dtype=dtype), zeros]
    inputs = [draw.array([*draw.dims(0, 2), depth], dtype), *weights, order, maybe(draw, draw.array([columns], dtype))]
    attributes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return Node("MatMulNBits", inputs, attributes, constants=(5,), **MICROSOFT)


@differential
def test_matmul_nbits_with_int8_activations(draw):
    """Each 16 activations are whole multiples of one step and reach 127 of them, so rounding them loses nothing."""
    bits, block = draw.pick(2, 4, 4, 8), draw.pick(16, 32, 32, 64, 128, 256)
    rows, depth = draw.pick(1, 2, 4, 5, draw.int(6, 120)), draw.pick(block * draw.int(1, 9), draw.int(1, 600))
    columns, blocks = draw.pick(draw.size(), 64, draw.int(30, 200)), -(-depth // block)
    x = draw.array([rows, depth], np.int64, *draw.pick((-127, 127), (127, 127), (-127, -120)))
    x[:, ::16] = draw.pick(-127, 127)
    weights = codes(draw, [columns, blocks, block * bits // 8]) | draw.pick(0, 0, 255)
    zeros = maybe(draw, codes(draw, [columns, -(-blocks * bits // 8)]))
    inputs = [np.float32(x) * exact_scales(draw, [rows, 1]), weights, scales(draw, [columns, blocks]), zeros]
    attributes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    exact = run_peer(*model_of(draw, Node("MatMulNBits", inputs, attributes, **MICROSOFT)))
    attributes["accuracy_level"] = 4
    return Node("MatMulNBits", inputs, attributes, constants=(1, 2, 3), exact=exact, **MICROSOFT)


@differential
def test_matmul_bnb4(draw):
    depth, columns, block = draw.int(1, 70), draw.size(), draw.pick(16, 64)
    weights = [codes(draw, [-(-depth * columns // 2)]), scales(draw, [-(-depth * columns // block)])]
    attributes = {"K": depth, "N": columns, "block_size": block, "quant_type": draw.int(0, 1)}
    return Node("MatMulBnb4", [draw.array([*draw.dims(1, 2), depth]), *weights], attributes, **MICROSOFT)


@differential
def test_gather_block_quantized(draw):
    name, dims = draw.pick("UINT8", "UINT4", "INT4", "FLOAT8E4M3FN"), [draw.int(1, 40) for _ in range(draw.int(2, 3))]
    picked, blocked, bits = draw.axis(len(dims)), draw.axis(len(dims)), 4
    if name == "UINT8":
        picked, blocked, bits = 0, -1, draw.pick(2, 4, 8)
    in_byte, of_scales = 8 // bits if name == "UINT8" else 1, list(dims)
    of_scales[blocked] = -(-dims[blocked] * in_byte // 16)
    zeros = maybe(draw, codes(draw, [*of_scales[:-1], -(-of_scales[-1] // in_byte)], dtype_of(name)))
    if name in FLOATS:
        zeros, of_scales[blocked - 1 if blocked > 0 else blocked + 1] = None, 1
    reach = dims[picked] * draw.pick(1, 2)
    indices = draw.array(draw.dims(0, 2), draw.pick(np.int32, np.int64), -reach, reach - 1)
    inputs = [codes(draw, dims, dtype_of(name)), indices, scales(draw, of_scales), zeros]
    attributes = {"gather_axis": picked, "quantize_axis": blocked, "bits": bits, "block_size": 16}
    return Node("GatherBlockQuantized", inputs, attributes, constants=(0, 2, 3), **MICROSOFT)


def grouping(draw):
    """The radix, the size of a group, and the attributes that say so."""
    if draw.chance():
        bits = draw.int(1, 8)
        return 2**bits, 1, {"bits": bits}
    radix, size = draw.pick((3, 5), (3, 39), (5, 3), (256, 7), (2, 62), (11, 2))
    return radix, size, {"radix": radix, "group_size": size}


@differential
def test_pack(draw):
    (radix, _, attributes), dims = grouping(draw), draw.dims(1, 3, empty=True)
    attributes |= {"axis": draw.axis(len(dims)), "output_type": draw.pick(None, TensorProto.UINT32)}
    return Node("Pack", [draw.array(dims, np.uint8, 0, radix - 1)], attributes, opset=29)


@differential
def test_unpack(draw):
    (radix, size, attributes), dims = grouping(draw), draw.dims(1, 3)
    axis, word, count = draw.axis(len(dims)), np.dtype(draw.pick(np.uint8, np.uint32)), draw.int(0, 70)
    groups, width = -(-count // size), (radix**size - 1).bit_length()
    length = -(-groups * width // (8 * word.itemsize)) * word.itemsize
    del dims[axis]
    rows = [sum(draw.int(0, radix**size - 1) << at * width for at in range(groups)) for _ in np.ndindex(*dims)]
    words = np.frombuffer(b"".join(row.to_bytes(length, "little") for row in rows), word)
    words = np.moveaxis(words.reshape(*dims, length // word.itemsize), -1, axis)
    return Node("Unpack", [words, np.int64(count)], {"axis": axis, **attributes}, opset=29)


GGUF = {
    (32, 17): ["mxfp4"], (32, 18): ["q4_0", "iq4_nl"], (32, 20): ["q4_1"], (32, 22): ["q5_0"], (32, 24): ["q5_1"],
    (32, 34): ["q8_0"], (32, 36): ["q8_1"], (64, 18): ["q2_0"], (64, 36): ["nvfp4"], (128, 18): ["q1_0"],
    (256, 54): ["tq1_0"], (256, 66): ["tq2_0"], (256, 84): ["q2_k"], (256, 110): ["q3_k"], (256, 136): ["iq4_xs"],
    (256, 144): ["q4_k"], (256, 176): ["q5_k"], (256, 210): ["q6_k"], (256, 292): ["q8_k"],
}  # fmt: skip


@pytest.mark.parametrize(("name", "sizes"), [(name, sizes) for sizes, names in GGUF.items() for name in names])
@differential
def test_dequantize_packed(draw, name, sizes):
    (elements, size), rows, blocks = sizes, draw.int(1, 3), draw.int(1, 2)
    attributes = {"format": f"gguf:{name}", "shape": [rows, blocks * elements]}
    return Node("DequantizePacked", [codes(draw, [rows * blocks * size])], attributes, opset=29, rtol=1e-9)


@differential
def test_qattention(draw):
    heads, size, batch, length, past = draw.int(1, 3), draw.pick(4, 8), draw.int(1, 2), draw.int(1, 5), draw.int(0, 2)
    x, x_scale, x_zero = quantized(draw, [batch, length, 9], np.uint8, (), lambda *_: np.float32(0.01))
    w, w_scale, w_zero = quantized(
        draw, [9, 3 * heads * size], draw.pick(*BYTES), draw.pick([], [3 * heads * size]), scales
    )
    ends, offsets = draw.array([batch], np.int32, 1, length + past), np.arange(batch + 1, dtype=np.int32) * length
    mask = draw.pick(None, ends, np.concatenate([ends, ends // 2]), np.concatenate([ends, offsets, offsets]))
    cache = draw.array([2, batch, heads, past, size]) if past else None
    inputs = [x, w, draw.array([3 * heads * size]), x_scale, w_scale / 8, mask, x_zero, w_zero, cache]
    attributes = {"num_heads": heads, "unidirectional": draw.int(0, 1)}
    return Node("QAttention", inputs, attributes, outputs=2 if past else 1, **MICROSOFT)


@differential
def test_qembed_layer_normalization(draw):
    dims, hidden, has_segments = [draw.int(1, 3), draw.int(1, 6)], draw.int(4, 20), draw.chance()
    parts = [quantized(draw, [*rows, hidden], np.uint8, scale=scales) for rows in ([9], [6], [2], [], [])]
    parts[2] = parts[2] if has_segments else [None] * 3
    ids = [draw.array(dims, np.int32, 0, 8), draw.array(dims, np.int32, 0, 1) if has_segments else None]
    tables, table_scales, zeros = zip(*parts, strict=True)
    mask = maybe(draw, np.sort(draw.array(dims, np.int32, 0, 1))[:, ::-1])
    inputs = [*ids, *tables, mask, *table_scales, *zeros]
    return Node("QEmbedLayerNormalization", inputs, outputs=2, constants=(2, 3, 4, 5, 6), **MICROSOFT)
