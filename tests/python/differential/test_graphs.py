"""Small random graphs of what the optimizer rewrites, and of near misses that it must leave alone."""

import math

import numpy as np
import pytest

from float64 import run_in_float64
from growing import Net
from harness import differential
from versions import some_axes

TO_THE_END = 2**63 - 1
MAX_ELEMENTS = 20_000


def activation(net, x):
    return net.draw.pick(
        net.Relu,
        net.Relu,
        net.Sigmoid,
        net.Tanh,
        net.HardSwish,
        net.Softplus,
        net.Identity,
        lambda x: net.LeakyRelu(x, alpha=0.2),
        lambda x: net.Clip(x, net.near(0.0, None, -1.0), net.near(6.0, None, 0.5)),
        lambda x: net.PRelu(x, net.weight(net.draw.broadcastable(x.shape))),
        lambda x: x * net.Sigmoid(net.near(x, x * 1.702, net.Neg(x))),
        lambda x: x * net.HardSigmoid(x, alpha=net.near(1 / 6, 0.2), beta=net.near(0.5, 0.4)),
        lambda x: x * net.Clip(x + net.near(3.0, 2.0), 0.0, net.near(6.0, 4.0)) / net.near(6.0, 5.0),
    )(x)


def gelu(net, x):
    if net.draw.chance():
        root = net.near(math.sqrt(2), 1.5)
        curve = net.Erf(x / root if net.draw.chance() else x * (1 / root))
    else:
        cube = net.Pow(x, net.near(3.0, 2.0)) if net.draw.chance() else x * x * x
        curve = net.Tanh((x + cube * net.near(0.044715, 0.06)) * net.near(math.sqrt(2 / math.pi), 0.7))
    half = net.near(0.5, 0.6, np.full([1] * (x.rank + 1), 0.5, np.float32))
    gate, x = curve + net.near(1.0, 1.1), net.near(x, net.Abs(x))
    return net.draw.pick(lambda: x * gate * half, lambda: x * half * gate, lambda: x * (gate * half))()


def affine(net, x):
    """A constant factor or term: for all, for each channel, for each column, or of any dims that broadcast."""
    draw = net.draw
    dims = draw.pick([], [1], x.shape[-1:], [*x.shape[1:2], *[1] * (x.rank - 2)], draw.broadcastable(x.shape))
    dims = net.near(dims, [1, *x.shape], [3 if dim == 1 else 1 for dim in x.shape])
    constant = draw.array(dims, np.float32, 0.5, 1.5) * np.float32(draw.pick(1, -1))
    constant = net.near(constant, np.ones_like(constant))
    return draw.pick(x.__add__, x.__add__, x.__mul__, x.__sub__, x.__truediv__, lambda c: net.Sub(c, x))(constant)


def residual(net, x):
    def fits(wire):
        pairs = zip(wire.shape[::-1], x.shape[::-1], strict=False)
        return wire.value.dtype == np.float32 and wire.rank <= x.rank and all(a in (1, b) for a, b in pairs)

    wider = [3 if dim == 1 else dim for dim in x.shape]
    earlier = [wire for wire in net.wires if fits(wire) and np.abs(wire.value).max() < 20]
    if earlier and net.draw.chance():
        other = net.draw.pick(*earlier)
    else:
        other = net.input(net.draw.pick(x.shape, x.shape, net.draw.broadcastable(x.shape), wider))
    return net.near(x.__add__, x.__mul__, x.__sub__, lambda other: net.Sum(other, x, other), lambda y: net.Max(x, y))(
        other
    )


def normalization(net, x):
    draw, last = net.draw, net.draw.pick(-1, x.rank - 1)
    axes = draw.pick([last], [last], [last], [last], [-2, -1], [1], [0, -1]) if x.rank > 1 else [last]
    if draw.chance(0.2):
        return net.LayerNormalization(x, net.weight(x.shape[axes[0] :]), axis=axes[0], epsilon=0.01)
    centred = x - net.ReduceMean(x, net.near(axes, [0])) if draw.chance(0.6) else x
    squares = net.Pow(centred, net.near(2.0, 4.0)) if draw.chance() else centred * centred
    variance = net.near(net.ReduceMean, net.ReduceSum)(squares, net.near(axes, [0]))
    deviation = net.Sqrt(variance + net.near(draw.pick(0.01, 0.3), draw.array(x.shape[-1:], np.float32, 0.1, 1)))
    centred = net.near(centred, x)
    inverse = draw.pick(None, net.Reciprocal, lambda deviation: net.Div(net.near(1.0, 2.0), deviation))
    normal = centred * inverse(deviation) if inverse else centred / deviation
    for combine in (net.Mul, net.Add)[: draw.int(0, 2)]:
        normal = combine(*net.shuffled(normal, net.weight(net.near(x.shape[-1:], x.shape, [1], [*x.shape[:-1], 1]))))
    return normal


def linear(net, x):
    draw, depth, columns = net.draw, x.shape[-1], net.draw.pick(1, 3, 8, 17, 40, x.shape[-1])
    flipped, scale = draw.chance(0.3), depth**-0.5
    weights = net.weight([columns, depth] if flipped else [depth, columns], scale)
    if x.rank == 2 and draw.chance():
        term = net.weight(draw.broadcastable([x.shape[0], columns])) if draw.chance(0.8) else None
        return net.Gemm(x, weights, term, transB=int(flipped), alpha=net.near(1.0, 0.5), beta=net.near(1.0, 2.0))
    if draw.chance(0.1) and x.rank > 1:
        return net.MatMul(net.weight([columns, x.shape[-2]], x.shape[-2] ** -0.5), x)
    product = net.MatMul(x, net.Transpose(weights) if flipped else weights)
    return product + net.weight([columns]) if draw.chance() else product


def attention(net, x):
    draw, heads, size = net.draw, net.draw.int(1, 3), net.draw.pick(1, 4, 8)
    x = x if x.rank == 3 else net.Reshape(x, [0, -1, x.shape[-1] if x.rank > 1 else 1])
    x = net.Slice(x, [0], [12], [1]) if x.shape[1] > 12 else x
    memory = x if draw.chance(0.7) else net.input([net.near(x.shape[0], 1), draw.size(), x.shape[2]])

    def split(source, order, heads=heads):
        projected = net.MatMul(source, net.weight([x.shape[2], heads * size], x.shape[2] ** -0.5))
        leading = [0, 0] if draw.chance() else net.Shape(source, end=2)
        return net.Transpose(net.Reshape(projected, net.Concat(leading, [heads, size], axis=0)), perm=order)

    queries, values = split(x, [0, 2, 1, 3]), split(memory, [0, 2, 1, 3], net.near(heads, 1))
    if draw.chance():
        keys = split(memory, [0, 2, 3, 1], net.near(heads, 1))
    else:
        keys = net.Transpose(split(memory, [0, 2, 1, 3]), perm=[0, 1, 3, 2])
    scale = net.near(size**-0.5, -0.5, draw.array([heads, 1, 1], np.float32, 0.2, 1))
    scores = draw.pick(
        lambda: net.MatMul(queries, keys) * scale,
        lambda: net.MatMul(queries, keys) / (1 / scale),
        lambda: net.MatMul(queries * scale, keys),
        lambda: net.MatMul(queries * scale, keys * scale),
        lambda: net.MatMul(queries, keys),
    )()
    mask = net.near(draw.broadcastable(scores.shape), [*(3 if dim == 1 else dim for dim in scores.shape[:3]), 1])
    scores = draw.pick(
        lambda: scores,
        lambda: scores + net.input(mask),
        lambda: scores + net.weight(mask),
        lambda: net.Where(net.Less(net.input(mask), 0.5), scores, -1e4),
        lambda: net.Where(draw.array(mask, bool), -1e4, scores),
    )()
    weights = net.Softmax(scores, axis=net.near(draw.pick(-1, 3), 2, 1))
    weights = net.Where(net.IsNaN(weights), 0.0, weights) if draw.chance(0.2) else weights
    mixed = net.Transpose(net.MatMul(weights, values), perm=net.near([0, 2, 1, 3], [0, 2, 3, 1]))
    return net.Reshape(mixed, [0, 0, -1])


def transpose(net, x):
    usual = net.draw.pick([0, *range(2, x.rank), 1], [0, x.rank - 1, *range(1, x.rank - 1)]) if x.rank > 2 else None
    order = usual if usual and net.draw.chance() else some_axes(net.draw, x.rank, x.rank, negative=False)
    return net.Transpose(x, perm=net.near(order, None))


def sandwich(net, x):
    """Something between a transposition and its inverse."""
    order = some_axes(net.draw, x.rank, x.rank, negative=False)
    inner = net.draw.pick(activation, affine, normalization, linear, softmax, pad, concat)(
        net, net.Transpose(x, perm=order)
    )
    return net.Transpose(inner, perm=np.argsort(order).tolist()) if inner.rank == x.rank else inner


def size_of(net, x, axis):
    """A list of one, in each of the ways that exporters get it."""
    return net.draw.pick(
        lambda: net.Unsqueeze(net.Gather(net.Shape(x), axis), [0]),
        lambda: net.Gather(net.Shape(x), [axis - x.rank]),
        lambda: net.Shape(x, start=axis, end=axis + 1),
        lambda: net.Cast(net.Slice(net.Cast(net.Shape(x), to=6), [axis], [axis + 1]), to=7),
    )()


def reshape(net, x):
    draw, sizes = net.draw, [size_of(net, x, axis) for axis in range(x.rank)]
    axis, kind = draw.int(0, x.rank - 1), draw.int(0, 3)
    if kind == 0 and axis > 0:
        sizes[axis - 1 : axis + 1] = [sizes[axis - 1] * sizes[axis]]
    elif kind == 1 and x.rank < 5:
        factor = next(factor for factor in (3, 2, 1) if x.shape[axis] % factor == 0)
        sizes[axis : axis + 1] = net.shuffled([factor], sizes[axis] / [factor])
    elif kind == 2:
        sizes.insert(0, sizes.pop(axis))
    if draw.chance():
        sizes[draw.axis(len(sizes))] = [-1]
    return net.Reshape(x, net.Concat(*sizes, axis=0))


def view(net, x):
    ones = [axis for axis, dim in enumerate(x.shape) if dim == 1]
    if ones and x.rank > 1 and net.draw.chance():
        return net.Squeeze(x, [net.draw.pick(*ones)])
    return net.Unsqueeze(x, [net.draw.axis(x.rank + 1)]) if x.rank < 4 else net.Flatten(x, axis=net.draw.int(0, 3))


def part(net, x):
    draw, axis = net.draw, net.draw.int(0, x.rank - 1)
    size = size_of(net, x, axis)
    if x.shape[axis] % 2 == 0 and draw.chance():
        first, second = net.Split(x, axis=axis, num_outputs=2, outputs=2)
        return draw.pick(lambda: first * net.Sigmoid(second), lambda: net.Concat(net.Neg(second), first, axis=axis))()
    start, end, step = draw.pick(
        lambda: ([0], [TO_THE_END], draw.int(1, 2)),
        lambda: (size / [2], size, 1),
        lambda: ([0], (size + [1]) / [2], 1),
        lambda: (size - [draw.int(1, 3)], [TO_THE_END], 1),
        lambda: (net.Neg(size), [draw.int(1, 9)], 2),
        lambda: ([-1], [-TO_THE_END], -1),
        lambda: ([-draw.int(1, 4)], net.Max(size, [4]), 1),
    )()
    return net.Slice(x, start, end, [axis], [step])


def positions(net, x):
    """Masks and tables that are made from dims."""
    axis, shape = net.draw.int(0, x.rank - 1), net.Shape(x)
    if net.draw.chance():
        places = net.Range(0, net.Gather(shape, axis), 1)
        return x + net.Gather(net.draw.array([x.shape[axis] + 2, *[1] * (x.rank - 1 - axis)]), places)
    wanted = net.Concat(net.Slice(shape, [0], [-1]), [-1], axis=0)
    ones = net.Cast(net.ConstantOfShape(net.Shape(wanted)) + 1.0, to=7)
    dims = net.Where(net.Equal(wanted, ones * -1), ones, wanted)
    return x * net.Expand(net.weight(net.draw.broadcastable(x.shape)), dims)


def softmax(net, x):
    return net.draw.pick(net.Softmax, net.LogSoftmax)(x, axis=net.draw.axis(x.rank))


def total(net, x):
    axes = net.draw.pick(list(range(2, x.rank)) or [0], some_axes(net.draw, x.rank, 1))
    keep = len(axes) == x.rank or net.draw.chance()
    return net.draw.pick(net.ReduceMean, net.ReduceMean, net.ReduceMax)(x, axes, keepdims=int(keep))


def pad(net, x):
    pads = [net.draw.int(0, 2) if axis >= 2 else net.near(0, 1) for _ in range(2) for axis in range(x.rank)]
    pads[-1] = net.near(pads[-1], -1) if x.shape[-1] > 1 else pads[-1]
    return net.Pad(x, pads, net.near(None, 0.0, 1.0), mode=net.near("constant", "edge"))


def concat(net, x):
    axis = net.draw.pick(min(1, x.rank - 1), net.draw.axis(x.rank))
    other = net.draw.pick(x, net.input(x.shape), net.weight(x.shape), net.Tanh(x))
    return net.Concat(*net.shuffled(x, other), axis=axis)


def cast(net, x):
    return net.Cast(net.Cast(x, to=net.draw.pick(1, 11)), to=1)


def window(net, x):
    kernel = [min(net.draw.pick(1, 1, 2, 3, 3), dim) for dim in x.shape[2:]]
    pads = [net.draw.int(0, size - 1) for size in kernel * 2]
    padding = net.near({"pads": pads}, {"auto_pad": "VALID"}, {"auto_pad": "SAME_UPPER"})
    return {"kernel_shape": kernel, "strides": [min(net.draw.pick(1, 1, 2), size + 1) for size in kernel], **padding}


def conv(net, x):
    channels, geometry = x.shape[1], window(net, x)
    groups = net.draw.pick(1, 1, channels, math.gcd(channels, 2))
    outputs = groups * net.draw.pick(1, 1, 2) if groups == channels > 1 else groups * net.draw.pick(1, 4, 9, 20)
    dims = [outputs, channels // groups, *geometry["kernel_shape"]]
    bias = net.weight([outputs]) if net.draw.chance() else None
    return net.Conv(x, net.weight(dims, math.prod(dims[1:]) ** -0.5), bias, group=groups, **geometry)


def pool(net, x):
    geometry = window(net, x)
    geometry.pop("auto_pad", None)
    return net.draw.pick(
        lambda: net.MaxPool(x, **geometry),
        lambda: net.AveragePool(x, count_include_pad=net.draw.int(0, 1), **geometry),
        lambda: net.draw.pick(net.GlobalAveragePool, net.GlobalMaxPool)(x),
    )()


def batch_normalization(net, x):
    lists = (net.weight(x.shape[1:2]) for _ in range(3))
    return net.BatchNormalization(x, *lists, net.draw.array(x.shape[1:2], np.float32, 0.5, 2))


def instance_normalization(net, x):
    return net.InstanceNormalization(x, net.weight(x.shape[1:2]), net.weight(x.shape[1:2]), epsilon=0.05)


def excitation(net, x):
    return x * net.Sigmoid(net.Conv(net.GlobalAveragePool(x), net.weight([x.shape[1]] * 2 + [1] * (x.rank - 2), 0.3)))


def upsample(net, x):
    return net.Resize(x, None, np.float32([1, 1] + [2] * (x.rank - 2)), mode=net.draw.pick("nearest", "linear"))


def branches(net, x):
    """Two convolutions of one image, joined again."""
    dims = [net.draw.size(), x.shape[1], *[1] * (x.rank - 2)]
    first, second = (activation(net, net.Conv(x, net.weight(dims, x.shape[1] ** -0.5))) for _ in range(2))
    return first + second if net.draw.chance() else net.Concat(first, second, x, axis=1)


OF_IMAGES = [conv] * 5 + [pool, batch_normalization] * 2 + [instance_normalization, excitation, upsample, branches]
ENDINGS = [activation, affine, residual] * 2 + [gelu]
MOVES = [transpose, sandwich, reshape, view, part, positions, pad, concat, total, cast]
MIXES = {
    "images": OF_IMAGES + ENDINGS + [pad, pad, concat, transpose, sandwich, total, part, softmax],
    "tokens": [linear] * 4 + [normalization, attention] * 2 + ENDINGS + [softmax, transpose, reshape],
    "shapes": MOVES + [reshape, part, transpose, affine],
    "all": OF_IMAGES + ENDINGS + MOVES + [linear, normalization] * 2 + [attention, softmax],
}


@pytest.mark.parametrize("mix", MIXES)
@differential(evaluator=run_in_float64, seeds=[830])
def test_graph(draw, mix):
    net, rank = Net(draw), draw.pick(4, 4, 4, 3, 5) if mix == "images" else draw.pick(2, 3, 3, 4)
    x = net.input([draw.int(1, 2), draw.size(), *(draw.pick(1, 2, 4, 5, 6, 8) for _ in range(rank - 2))])
    for _ in range(draw.int(2, 9)):
        step = draw.pick(*(step for step in MIXES[mix] if 3 <= x.rank <= 5 or step not in OF_IMAGES))
        x = step(net, x)
        if x.value.size > MAX_ELEMENTS or np.abs(x.value).max() > 30:
            break
    return net.case(x)


def wide_conv(net, x):
    outputs = net.draw.pick(32, 50, 64, x.shape[1], x.shape[1])
    pads = [1] * 4 if min(x.shape[2:]) < 3 or net.draw.chance() else [net.draw.int(0, 2) for _ in range(4)]
    weights = net.weight([outputs, x.shape[1], 3, 3], (9 * x.shape[1]) ** -0.5)
    return net.Conv(x, weights, net.weight([outputs]) if net.draw.chance() else None, pads=pads)


@differential
def test_wide_convolutions(draw):
    """Large enough for Winograd's method."""
    net = Net(draw)
    x = net.input([draw.int(1, 2), draw.pick(32, 50, 64), draw.int(1, 30), draw.int(8, 30)])
    for _ in range(draw.int(1, 2)):
        x = wide_conv(net, x)
        for step in (batch_normalization, residual, activation):
            x = step(net, x) if draw.chance() else x
    return net.case(x)


@differential
def test_long_convolutions(draw):
    """As a vocoder has them, for Winograd's method along one dim."""
    net = Net(draw)
    x = net.input([draw.int(1, 2), draw.pick(32, 50), draw.int(100, 400)])
    for _ in range(draw.int(1, 2)):
        outputs, taps, dilation = draw.pick(33, x.shape[1], x.shape[1]), draw.int(3, 11), draw.pick(1, 1, 2, 3, 5)
        reach = (taps - 1) * dilation
        pads = draw.pick([reach // 2, reach - reach // 2], [reach, 0], [draw.int(0, 9), draw.int(0, 9)])
        weights = net.weight([outputs, x.shape[1], taps], (taps * x.shape[1]) ** -0.5)
        x = activation(net, x) if draw.chance() else x
        x = net.Conv(x, weights, net.weight([outputs]) if draw.chance() else None, pads=pads, dilations=[dilation])
        for step in (residual, activation):
            x = step(net, x) if draw.chance() else x
    return net.case(x)
