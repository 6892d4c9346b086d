import numpy as np
import pytest
from onnx import TensorProto, helper

from harness import differential
from versions import Version, maybe

UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Expm1 Floor Gelu HardSigmoid
HardSwish IsInf IsNaN LeakyRelu Log Log1p Mish Neg Not Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh
Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu"""
BINARY = """Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less LessOrEqual Mod Mul
Or Sub Xor"""


def operand_dims(draw, count):
    # Now and then long enough for several threads and whole vectors.
    dims = [draw.int(2, 3), 20011] if draw.chance(0.05) else draw.dims(empty=True)
    return [draw.broadcastable(dims) for _ in range(count)]


def with_specials(draw, x):
    if "float" in x.dtype.name and x.size:
        x.flat[draw.array([3], int, 0, x.size - 1)] = [draw.pick(np.inf, -np.inf, np.nan, -0.0, 2.5) for _ in range(3)]
    return x


@pytest.mark.parametrize("op_type", UNARY.split())
@differential
def test_function_of_one_number(draw, op_type):
    op = Version(draw, op_type)
    # Erf of integers left the standard without ever being defined.
    x = op.array(operand_dims(draw, 1)[0], draw.pick("f2", "f4", "f8") if op_type == "Erf" else None)
    if op_type in ("IsInf", "IsNaN") or (draw.chance(0.3) and op_type not in ("Gelu", "HardSwish", "Mish", "Swish")):
        x = with_specials(draw, x)
    # The only peer for bfloat16 rounds each step to it, so that 1 + tanh cancels in GELU's tail.
    if op_type == "Gelu" and x.dtype.name == "bfloat16":
        x = np.asarray(np.maximum(x, x.dtype.type(-1)))
    numbers = {name: maybe(draw, draw.int(1, 8) / 4) for name in ("alpha", "beta", "gamma", "lambd")}
    switches = {name: maybe(draw, draw.int(0, 1)) for name in ("detect_negative", "detect_positive")}
    return op.node(x, bias=maybe(draw, 1.0), approximate=maybe(draw, draw.pick("none", "tanh")), **numbers, **switches)


@pytest.mark.parametrize("op_type", BINARY.split())
@differential
def test_function_of_two_numbers(draw, op_type):
    op = Version(draw, op_type)
    dtype = op.dtype()
    a, b = (op.array(dims, dtype) for dims in operand_dims(draw, 2))
    if op_type in ("Div", "Mod"):
        b[b == 0] = 3
    if draw.chance(0.3):
        a, b = with_specials(draw, a), with_specials(draw, b)
    truncated = "float" in dtype.name and op.opset < 28 or draw.chance()
    return op.node(a, b, direction=draw.pick("LEFT", "RIGHT"), fmod=int(truncated))


@pytest.mark.parametrize("op_type", ["Max", "Mean", "Min", "Sum"])
@differential
def test_function_of_many_numbers(draw, op_type):
    op, shapes = Version(draw, op_type), operand_dims(draw, draw.int(1, 4))
    dtype = op.dtype()
    operands = [op.array(dims if op.opset >= 8 else shapes[0], dtype) for dims in shapes]
    return op.node(*(with_specials(draw, x) if draw.chance(0.2) else x for x in operands))


@differential
def test_pow(draw):
    op, (dims, exponent_dims) = Version(draw, "Pow"), operand_dims(draw, 2)
    base = op.array(dims)
    dtype = op.dtype(1) if op.opset >= 12 else base.dtype
    if base.dtype.kind == "i" or draw.chance():
        return op.node(base, draw.array(exponent_dims, int, 0, 4).astype(dtype))
    return op.node(np.abs(base), op.array(exponent_dims, dtype, 0, 3))


@differential
def test_prelu(draw):
    op = Version(draw, "PRelu")
    x = op.array(draw.dims(empty=True))
    return op.node(x, op.array(draw.broadcastable(x.shape), x.dtype))


@differential
def test_clip(draw):
    op = Version(draw, "Clip")
    x = op.array(draw.dims(empty=True))
    low, high = (maybe(draw, op.array([], x.dtype) if op.opset >= 11 else draw.int(-4, 4) / 4) for _ in range(2))
    return op.node(x, min=low, max=high)


@differential
def test_where(draw):
    op, (condition, *shapes) = Version(draw, "Where"), operand_dims(draw, 3)
    dtype = op.dtype(1)
    return op.node(draw.array(condition, bool), *(op.array(dims, dtype) for dims in shapes))


@pytest.mark.parametrize("op_type", ["Cast", "CastLike"])
@differential
def test_cast(draw, op_type):
    op = Version(draw, op_type)
    # How numbers are spelled is left open, and so are floats out of an integer's range.
    source, target = (np.dtype(np.int32) if dtype.kind == "O" else dtype for dtype in (op.dtype(), op.dtype()))
    limits = (0.3, 1.9) if "int" in target.name or "e8m0" in target.name + source.name else (-500, 500)
    limits = (0, limits[1]) if source.kind == "u" else limits
    limits = (0, 1.9) if source.name[-4:] in ("int2", "int4") else limits
    x = draw.array(draw.dims(empty=True), np.float32, *limits).astype(source)
    if "e8m0" in target.name:
        x = np.where(x.astype(float) == 0, np.ones((), source), x)
    like = [np.ones([2], target)] if op_type == "CastLike" else []
    return op.node(
        x, *like, to=helper.np_dtype_to_tensor_dtype(target), saturate=maybe(draw, draw.int(0, 1)), rtol=1e-7
    )


@differential
def test_cast_between_strings_and_integers(draw):
    op, x = Version(draw, "Cast"), draw.array(draw.dims(), np.int64, -(2**62), 2**62)
    op.opset = max(op.opset, 9)
    if draw.chance():
        return op.node(x, to=TensorProto.STRING)
    return op.node(x.astype(str).astype(object), to=draw.pick(TensorProto.INT64, TensorProto.DOUBLE, TensorProto.FLOAT))


@differential
def test_bit_cast(draw):
    op = Version(draw, "BitCast")
    alike = draw.pick("u1 i1", "u2 i2 f2", "u4 i4 f4", "u8 i8 f8 c8").split()
    x = op.array(draw.dims(empty=True), draw.pick(*alike))
    return op.node(x, to=helper.np_dtype_to_tensor_dtype(np.dtype(draw.pick(*alike))))
