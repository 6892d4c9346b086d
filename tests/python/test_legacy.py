"""Operators in the forms that they had up to opset 6. ONNX Runtime runs few of them, so NumPy is the judge."""

import numpy as np
import pytest

from binding import INVALID_ARGUMENT, UNIMPLEMENTED
from support import assert_agree, noise, parse, refused, run

X = noise(2, 3, 3, 3)


def legacy(node, x=X, outputs="y", opset=6, **constants):
    """Runs a node on `x`, whose dims are free."""
    declared = f"{'bool' if x.dtype == bool else 'float'}[{','.join('?' * x.ndim)}] x"
    return run(parse(f"g ({declared}) => ({outputs}) {{ {outputs} = {node} }}", opset, **constants), x=x)


ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Pow": np.power}
COMPARISONS = {"Greater": np.greater, "Less": np.less, "Equal": np.equal}
LOGIC = {"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor}


@pytest.mark.parametrize(("op_type", "function"), (ARITHMETIC | COMPARISONS | LOGIC).items())
@pytest.mark.parametrize(
    ("attributes", "dims", "aligned"),
    [
        ("broadcast = 0", X.shape, X.shape),
        ("broadcast = 1", (), ()),
        ("broadcast = 1", (3, 3), (3, 3)),
        ("broadcast = 1, axis = -1", (3, 3), (3, 3)),
        ("broadcast = 1, axis = 0", (2,), (2, 1, 1, 1)),
        ("broadcast = 1, axis = 0", (2, 1), (2, 1, 1, 1)),
        ("broadcast = 1, axis = 1", (3,), (3, 1, 1)),
        ("broadcast = 1, axis = 1", (3, 3), (3, 3, 1)),
        ("axis = 1", (3,), (3, 1, 1)),
        ("broadcast = 0, axis = 1", X.shape, X.shape),
        ("broadcast = 1, axis = -2", (3,), (3, 1)),
        ("broadcast = 1, axis = 3", (3,), (3,)),
        ("broadcast = 1, axis = 3", (1, 1), ()),
    ],
)
def test_the_second_operand_broadcasts_from_the_axis(op_type, function, attributes, dims, aligned):
    x, b = (a > 0 if op_type in LOGIC else np.ceil(np.abs(a) * 2) for a in (X, noise(*dims, seed=1)))
    assert_agree(legacy(f"{op_type} <{attributes}> (x, b)", x, b=b), [function(x, np.reshape(b, aligned))])


@pytest.mark.parametrize(("axis", "pattern"), [(3, "2 dims does not fit one of 4 from axis 3"), (4, "axis 4")])
def test_an_operand_that_reaches_past_the_last_axis_is_refused(axis, pattern):
    with refused(INVALID_ARGUMENT, pattern):
        legacy(f"Add <broadcast = 1, axis = {axis}> (x, b)", b=noise(3, 3))


def test_from_opset_7_on_an_axis_is_refused():
    with refused(UNIMPLEMENTED, "axis"):
        legacy("Add <broadcast = 1, axis = 1> (x, b)", opset=7, b=noise(3))


@pytest.mark.parametrize(("broadcast", "dims"), [(0, (3, 5)), (1, (5,)), (1, (1,))])
def test_gemm(broadcast, dims):
    x, w, c = noise(3, 4), noise(5, 4), noise(*dims)
    outputs = legacy(f"Gemm <broadcast = {broadcast}, transB = 1, beta = 2.0> (x, w, c)", x, w=w, c=c)
    assert_agree(outputs, [x @ w.T + 2 * c])


@pytest.mark.parametrize(("dims", "aligned"), [((1,), ()), ((3,), (3, 1, 1)), ((3, 1, 1), (3, 1, 1))])
def test_prelu_has_a_slope_for_each_channel(dims, aligned):
    slope = noise(*dims)
    assert_agree(legacy("PRelu(x, slope)", slope=slope), [np.where(X < 0, X * slope.reshape(aligned), X)])


@pytest.mark.parametrize(
    ("attributes", "outputs", "trains"),
    [
        ("is_test = 1, consumed_inputs = [0, 0, 0, 1, 1]", "y", False),
        ("is_test = 1, spatial = 0", "y", False),
        ("is_test = 1", "y, a, b, c, d", False),
        ("spatial = 1", "y", False),
        ("is_test = 0", "y", True),
        ("spatial = 1", "y, a, b, c, d", True),
    ],
)
def test_batch_normalization_trains_as_is_test_or_else_its_outputs_say(attributes, outputs, trains):
    lists = {"scale": noise(3), "bias": noise(3, seed=1), "mean": noise(3, seed=2), "var": noise(3, seed=3) ** 2}
    y, *_ = legacy(f"BatchNormalization <{attributes}> (x, scale, bias, mean, var)", outputs=outputs, **lists)
    scale, bias, mean, var = (values[:, None, None] for values in lists.values())
    if trains:
        mean, var = X.mean((0, 2, 3), keepdims=True), X.var((0, 2, 3), keepdims=True)
    assert_agree(y, (X - mean) / np.sqrt(var + 1e-5) * scale + bias)


@pytest.mark.parametrize("attributes", ["is_test = 1, ratio = 0.75", "ratio = 0.75"])
def test_dropout_does_nothing_in_a_test(attributes):
    assert_agree(legacy(f"Dropout <{attributes}> (x)", outputs="y, mask"), [X, np.ones_like(X)])


def test_dropout_trains_if_told_so():
    x = noise(4000)
    y, mask = legacy("Dropout <is_test = 0, ratio = 0.75> (x)", x, "y, mask")
    assert_agree(y, x * mask * 4)
    assert 0.2 < mask.mean() < 0.3


SELU = np.float32(1.0507 * np.where(X > 0, X, 1.6732 * np.expm1(X)))


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ('Cast <to = "INT32"> (x)', X.astype(np.int32)),
        ("Cast <to = 11> (x)", X.astype(np.float64)),
        ("Concat(x, x)", np.concatenate([X, X], 1)),
        ("Concat <axis = 0> (x, x)", np.concatenate([X, X])),
        ("ConstantFill <value = 2.0, extra_shape = [2]> (x)", np.full((*X.shape, 2), 2, np.float32)),
        ("ConstantFill <input_as_shape = 1> (dims)", np.zeros((2, 1), np.float32)),
        ("ConstantFill <shape = [3], dtype = 7, value = 4.0> ()", np.int64([4, 4, 4])),
        ("GlobalLpPool <p = 1.5> (x)", (np.abs(X) ** 1.5).sum((2, 3), keepdims=True) ** (1 / 1.5)),
        ("LpPool <kernel_shape = [1, 3]> (x)", np.linalg.norm(X, axis=3, keepdims=True)),
        (
            "Pad <paddings = [0, 0, 1, 0, 0, 0, 0, 2], value = 5.0> (x)",
            np.pad(X, [(0, 0), (0, 0), (1, 0), (0, 2)], constant_values=5),
        ),
        ("Relu <consumed_inputs = [0]> (x)", np.maximum(X, 0)),
        ("Reshape <shape = [0, -1], consumed_inputs = [0]> (x)", X.reshape(2, -1)),
        ("Selu(x)", SELU),
        ("Tile(x, count, axis)", np.tile(X, (1, 1, 3, 1))),
        ("Upsample <height_scale = 2.0, width_scale = 3.0> (x)", X.repeat(2, 2).repeat(3, 3)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_first_opset(node, expected):
    assert_agree(legacy(node, opset=1, dims=[2, 1], count=np.float32(3), axis=np.float32(2)), [expected])


def test_split_in_the_first_opset():
    assert_agree(legacy("Split <axis = 1, split = [1, 2]> (x)", outputs="a, b", opset=1), np.split(X, [1], 1))


@pytest.mark.parametrize(("op_type", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers_mean_what_they_do_in_opset_7(op_type, gates):
    x, weights = noise(4, 2, 3), {"w": noise(1, 2 * gates, 3), "r": noise(1, 2 * gates, 2)}
    early = legacy(f"{op_type} <hidden_size = 2, output_sequence = 1> (x, w, r)", x, "y, h", **weights)
    assert_agree(early, legacy(f"{op_type} <hidden_size = 2> (x, w, r)", x, "y, h", 7, **weights))
