"""What the random nodes do not show: whole models from ONNX Runtime's quantizer, extremes, and bad input."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization

from binding import INVALID_ARGUMENT, OUT_OF_RANGE, UNIMPLEMENTED
from support import assert_agree, noise, parse, refused, run, run_peer


def random_bytes(*dims, dtype=np.uint8):
    return np.random.default_rng(dims).integers(0, 256, dims).astype(dtype)


@pytest.mark.parametrize("axis", [0, 1, -1, -2])
@pytest.mark.parametrize("size", [4, 96])
def test_each_channel_of_a_weight_has_its_own_scale(axis, size):
    # A square weight fits its scales along either axis.
    w, zeros = random_bytes(size, size, dtype=np.int8), random_bytes(size, dtype=np.int8)
    x, scales = noise(3, size), np.linspace(0.01, 1, size, dtype=np.float32)
    graph = f"g (float[3, {size}] x) => (y) {{ v = DequantizeLinear<axis = {axis}>(w, s, z) y = MatMul(x, v) }}"
    along = (-1, 1) if axis % 2 == 0 else (1, -1)
    expected = x @ ((w - zeros.astype(np.float32).reshape(along)) * scales.reshape(along))
    assert_agree(run(parse(graph, w=w, s=scales, z=zeros), x=x), [expected])


def test_quantizing_saturates_and_rounds_ties_to_even_before_the_zero_point():
    model = parse("g (float[N] x) => (y) { y = QuantizeLinear(x, s, z) }", s=np.float32(1), z=np.int8(1))
    x = np.float32([0.5, 1.5, -0.5, -2.5, 1e30, -1e30, np.inf, -np.inf, np.nan])
    assert_agree(run(model, x=x), [np.int8([1, 3, 1, -1, 127, -128, 127, -128, -128])])


@pytest.mark.parametrize("groups", [1, 2])
def test_integer_convolutions_are_exact_past_the_precision_of_floats(groups):
    w, zeros = np.full((2, 129, 3, 3), 255, np.uint8), np.uint8([0, 2])
    graph = f"g (uint8[N, C, 3, 3] x) => (y) {{ y = ConvInteger<group = {groups}>(x, w, '', z) }}".replace("'", '"')
    [y] = run(parse(graph, w=w, z=zeros), x=np.full((1, 129 * groups, 3, 3), 255, np.uint8))
    assert y.ravel().tolist() == [129 * 9 * 255 * 255, 129 * 9 * 255 * 253]


@pytest.mark.parametrize("declared", ["[3]", "[]"])
def test_a_list_of_the_left_factors_zero_points_runs_along_its_rows(declared):
    a, b, zeros = random_bytes(3, 3), random_bytes(3, 2), np.uint8([1, 50, 200])
    model = parse(f"g (uint8[3, 3] a, uint8{declared} z) => (y) {{ y = MatMulInteger(a, b, z) }}", b=b)
    assert_agree(run(model, a=a, z=zeros), [(a.astype(np.int32) - zeros[:, None]) @ b])


@pytest.mark.parametrize(("rows", "depth", "columns"), [(0, 3, 2), (2, 0, 3), (2, 3, 0)])
def test_empty_factors(rows, depth, columns):
    model = parse("g (uint8[M, K] a) => (y) { y = MatMulInteger(a, b) }", b=random_bytes(depth, columns))
    assert_agree(run(model, a=random_bytes(rows, depth)), [np.zeros((rows, columns), np.int32)])


def few_bits(bits=4, inputs="w, s", **initializers):
    node = f"com.microsoft.MatMulNBits<K = 40, N = 2, bits = {bits}, block_size = 16>(x, {inputs})"
    weights = {"w": random_bytes(2, 3, 2 * bits), "s": noise(2, 3)} | initializers
    return parse(f"g (float[M, K] x) => (y) {{ y = {node} }}", **weights)


@pytest.mark.parametrize("bits", range(2, 9))
def test_weights_and_zero_points_of_every_width(bits):
    def unpacked(rows, count):
        stream = np.unpackbits(rows.reshape(2, -1), axis=1, bitorder="little")[:, : count * bits]
        return (stream.reshape(2, 3, -1, bits) @ 2 ** np.arange(bits)).astype(np.float32)

    x, zeros = noise(5, 40), random_bytes(2, -(-3 * bits // 8))
    weights = (unpacked(random_bytes(2, 3, 2 * bits), 48) - unpacked(zeros, 3)) * noise(2, 3)[..., None]
    assert_agree(run(few_bits(bits, "w, s, z", z=zeros), x=x), [x @ weights.reshape(2, 48)[:, :40].T])


def test_g_idx_picks_packed_zero_points_too():
    order, x = np.arange(40, dtype=np.int32) % 3, noise(2, 40)
    packed, plain = np.uint8([[0x21, 0x0F], [0x90, 0x04]]), np.float32([[1, 2, 15], [0, 9, 4]])
    models = [few_bits(inputs="w, s, z, g", z=zeros, g=order) for zeros in (packed, plain)]
    assert_agree(run(models[0], x=x), run_peer(models[1], {"x": x}))


def test_empty_weights_of_a_few_bits_give_the_bias():
    model = few_bits(inputs='w, s, "", "", b', w=random_bytes(0, 3, 8), s=noise(0, 3), b=noise(2))
    assert_agree(run(model, x=noise(1, 40)), [noise(2)[None]])


def test_weights_of_a_few_bits_must_fit_their_attributes():
    with refused(INVALID_ARGUMENT, "weights have 32 elements, not 48"):
        run(few_bits(w=random_bytes(2, 2, 8)), x=noise(1, 40))
    with refused(INVALID_ARGUMENT, "last dim is 39, but K is 40"):
        run(few_bits(), x=noise(1, 39))
    with refused(OUT_OF_RANGE, "names block -1 of 3"):
        run(few_bits(inputs='w, s, "", g', g=np.full(40, -1, np.int32)), x=noise(1, 40))


def test_qlinear_reduce_mean():
    node = "com.microsoft.QLinearReduceMean<axes = [1], keepdims = 0>(x, s, z, t)"
    model = parse(f"g (uint8[2, 2] x) => (y) {{ y = {node} }}", s=np.float32(2), z=np.uint8(1), t=np.float32(0.5))
    assert_agree(run(model, x=np.uint8([[1, 4], [9, 255]])), [np.uint8([6, 255])])


@pytest.mark.parametrize(
    ("node", "code", "message"),
    [
        ("DequantizeLinear(x, three)", INVALID_ARGUMENT, r"scales have the dims \[3\], not \[4\]"),
        ("DequantizeLinear<axis = 2>(x, three)", INVALID_ARGUMENT, "axis 2 is out of range"),
        ("DequantizeLinear<block_size = 2>(x, three)", INVALID_ARGUMENT, r"scales have the dims \[3\]"),
        ("DequantizeLinear(x, one, list)", INVALID_ARGUMENT, "input 2 has the dims"),
        ("DequantizeLinear(x, one, count)", INVALID_ARGUMENT, "zero point of int64"),
        ("QuantizeLinear<output_dtype = 7>(three, one)", UNIMPLEMENTED, "quantized to int64"),
        ("MatMulInteger(x, x)", INVALID_ARGUMENT, "cannot be multiplied"),
        ('MatMulInteger(x, matrix, "", list)', INVALID_ARGUMENT, "3 zero points do not fit 2 columns"),
        ("ConvInteger(x, matrix)", INVALID_ARGUMENT, "must have 3"),
        ("Pack<bits = 2>(x)", INVALID_ARGUMENT, "code 255 is not under the radix 4"),
        ("Pack<radix = 256, group_size = 8>(x)", INVALID_ARGUMENT, "does not fit 63 bits"),
        ("Unpack<bits = 3>(x, count)", INVALID_ARGUMENT, "20 codes take 8 words, not 4"),
        ("Unpack<radix = 3, group_size = 5>(x, count)", INVALID_ARGUMENT, "255 is no group"),
        ('DequantizePacked<format = "gguf:q4_0", shape = [32]>(list)', INVALID_ARGUMENT, r"not \[18\]"),
        ('DequantizePacked<format = "gguf:q4_0", shape = [33]>(list)', INVALID_ARGUMENT, "whole blocks of 32"),
        ('DequantizePacked<format = "gguf:iq1_s", shape = [256]>(list)', UNIMPLEMENTED, "iq1_s"),
        ("com.microsoft.QLinearAdd(x, one)", INVALID_ARGUMENT, "input 3 is missing"),
    ],
)
def test_bad_nodes_are_refused(node, code, message):
    constants = {"one": np.float32(1), "three": noise(3), "count": np.int64(20)}
    constants |= {"list": random_bytes(3), "matrix": random_bytes(4, 2)}
    with refused(code, message):
        run(parse(f"g (uint8[A, B] x) => (y) {{ y = {node} }}", 29, **constants), x=np.full((2, 4), 255, np.uint8))


CONVOLUTIONAL = """g (float[N, 3, 12, 12] x) => (float[N, 10] y) {
    a = Conv<pads = [1, 1, 1, 1]>(x, stem, stem_bias)
    b = Relu(a)
    c = Conv<pads = [1, 1, 1, 1], group = 8>(b, depthwise)
    d = LeakyRelu(c)
    e = Add(b, d)
    gate = Sigmoid(c)
    f = Mul(e, gate)
    highest = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(f)
    mean = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(f)
    both = Concat<axis = 1>(highest, mean)
    pooled = GlobalAveragePool(both)
    flat = Flatten(pooled)
    hidden = MatMul(flat, dense)
    y = Gemm<transB = 1>(hidden, head, head_bias)
}"""


def convolutional():
    dims = {"stem": (8, 3, 3, 3), "stem_bias": (8,), "depthwise": (8, 1, 3, 3), "dense": (16, 32), "head": (10, 32)}
    return parse(CONVOLUTIONAL, **{name: noise(*dims) / 4 for name, dims in dims.items()}, head_bias=noise(10))


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = ({"x": noise(4, 3, 12, 12, seed=seed)} for seed in range(3))

    def get_next(self):
        return next(self.feeds, None)


def assert_runs_as_in_the_peer(path, op_types, tolerance, **feeds):
    """Both as it is and as the peer optimizes it. The tolerance is a share of the largest output."""
    model = onnx.load(path)
    assert set(op_types.split()) <= {node.op_type for node in model.graph.node}
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    settings.optimized_model_filepath = str(path.with_name("optimized.onnx"))
    onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
    for form in (model, onnx.load(settings.optimized_model_filepath)):
        [actual], [expected] = run(form, **feeds), run_peer(form, feeds)
        np.testing.assert_allclose(actual, expected, 0, tolerance * np.abs(expected).max(), strict=True)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("activations", ["QUInt8", "QInt8"])
@pytest.mark.parametrize(
    ("form", "op_types"),
    [("QDQ", "QuantizeLinear"), ("QOperator", "QLinearConv QLinearAdd QLinearConcat QLinearMatMul QGemm")],
)
def test_static_quantization(tmp_path, form, op_types, activations, per_channel):
    form, activations = quantization.QuantFormat[form], quantization.QuantType[activations]
    path = tmp_path / "model.onnx"
    # Without VNNI, ONNX Runtime's own sums saturate unless the weights keep to 7 bits.
    options = {"per_channel": per_channel, "activation_type": activations, "reduce_range": True}
    quantization.quantize_static(convolutional(), path, Samples(), form, **options)
    assert_runs_as_in_the_peer(path, op_types, 0.01, x=noise(2, 3, 12, 12))


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_quantization(tmp_path, per_channel):
    path = tmp_path / "model.onnx"
    quantization.quantize_dynamic(convolutional(), path, per_channel=per_channel, reduce_range=True)
    assert_runs_as_in_the_peer(path, "ConvInteger MatMulInteger", 0.005, x=noise(2, 3, 12, 12))


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_dynamically_quantized_lstm(tmp_path, per_channel):
    graph = """g (float[5, 2, 12] x) => (float[5, 2, 2, 8] y) {
        y = LSTM<hidden_size = 8, direction = "bidirectional">(x, w, r, b)
    }"""
    model = parse(graph, w=noise(2, 32, 12) / 4, r=noise(2, 32, 8) / 4, b=noise(2, 64))
    path = tmp_path / "model.onnx"
    quantization.quantize_dynamic(model, path, per_channel=per_channel, reduce_range=True)
    assert_runs_as_in_the_peer(path, "DynamicQuantizeLSTM", 0.02, x=noise(5, 2, 12))


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(
    ("form", "op_types"), [("QOperator", "MatMulNBits GatherBlockQuantized"), ("QDQ", "DequantizeLinear")]
)
def test_quantization_in_blocks(tmp_path, form, op_types, symmetric):
    from onnxruntime.quantization import matmul_nbits_quantizer as module

    graph = "g (int64[N, L] ids) => (float[N, L, 50] y) { x = Gather(table, ids) y = MatMul(x, w) }"
    quantizer = module.MatMulNBitsQuantizer(
        parse(graph, table=noise(20, 96), w=noise(96, 50)),
        block_size=32,
        is_symmetric=symmetric,
        quant_format=quantization.QuantFormat[form],
        op_types_to_quantize=("MatMul", "Gather") if form == "QOperator" else ("MatMul",),
    )
    quantizer.process()
    onnx.save(quantizer.model.model, tmp_path / "model.onnx")
    # The peer's optimizer allows its MatMulNBits to round the input to bytes.
    tolerance = 0.02 if form == "QDQ" else 1e-5
    assert_runs_as_in_the_peer(tmp_path / "model.onnx", op_types, tolerance, ids=np.int64([[3, 19, 0], [7, 7, -1]]))
