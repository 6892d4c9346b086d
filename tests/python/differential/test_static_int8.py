"""Random QDQ networks, whose values span all 8 bits.

Scales are powers of two. The peer's float arithmetic is then exact, so every quantized value must be equal.
"""

import math

import numpy as np
import pytest

from growing import Net
from harness import differential

STEP = 2.0**-5


class QdqNet(Net):
    def __init__(self, draw):
        super().__init__(draw)
        self.dtype = draw.pick(np.uint8, np.int8)

    def full_range(self, dims, dtype):
        limits = np.iinfo(dtype)
        return self.draw.array(dims, dtype, limits.min, limits.max)

    def quantization(self):
        dtype = self.near(self.dtype, np.uint8, np.int8)
        least = np.iinfo(dtype).min
        return STEP * self.draw.pick(0.5, 1, 2), dtype(least + self.draw.pick(0, 128, self.draw.int(0, 255)))

    def qdq(self, x, like=None):
        scale, zero = like.quantization if like and self.draw.chance(0.8) else self.quantization()
        self.last = self.QuantizeLinear(x, scale, zero)
        x = self.DequantizeLinear(self.last, scale, zero)
        x.quantization = scale, zero
        return x

    def parameters(self, x, dims, axis):
        """Weights and a bias. Results then have about the range of the input."""
        draw, dtype, count = self.draw, self.draw.pick(np.int8, np.int8, np.uint8), dims[axis]
        of_scales, middle = draw.pick([], [count]), np.iinfo(dtype).min + 128
        exponent = -6 - round(math.log2(math.prod(dims) / count) / 2)
        scales = np.float32(2.0 ** draw.array(of_scales, np.int64, exponent - 1, exponent))
        zeros = self.full_range(of_scales, dtype) if draw.chance(0.25) else np.full(of_scales, middle, dtype)
        weights = self.DequantizeLinear(self.full_range(dims, dtype), scales, zeros, axis=axis)
        bias = draw.array([count], np.int32, -9999, 9999), np.float32(scales * x.quantization[0])
        return weights, self.DequantizeLinear(*bias, axis=0) if draw.chance(0.8) else None

    def clamped(self, x):
        return self.draw.pick(lambda: x, lambda: self.Relu(x), lambda: self.Clip(x, -0.7, 1.3))()

    def conv(self, x, outputs=None, strides=(1,)):
        draw, channels, axes = self.draw, x.shape[1], x.rank - 2
        outputs = outputs or draw.pick(channels, channels, 2 * channels, 4, 24, 72)
        groups = draw.pick(1, *[count for count in (2, 4, channels) if math.gcd(channels, outputs) % count == 0])
        kernel = [draw.pick(1, 3, 3, 5 if groups == channels else 2)] * axes
        dilation = self.near(1, 2)
        reach = dilation * (kernel[0] - 1)
        y = self.Conv(
            x,
            *self.parameters(x, [outputs, channels // groups, *kernel], 0),
            group=groups,
            pads=[reach // 2] * axes + [reach - reach // 2] * axes,
            strides=[draw.pick(*strides)] * axes,
            dilations=[dilation] * axes,
        )
        return self.qdq(self.clamped(y))

    def linear(self, x, outputs):
        if x.rank == 2 and self.draw.chance():
            return self.qdq(self.clamped(self.Gemm(x, *self.parameters(x, [outputs, x.shape[-1]], 0), transB=1)))
        weights, bias = self.parameters(x, [x.shape[-1], outputs], 1)
        y = self.qdq(self.MatMul(x, weights))
        return self.qdq(y + bias) if bias else y

    def result(self, x):
        return self.case(self.draw.pick(x, self.last))

    def case(self, result):
        # Floats between two roundings may differ in the last bit, so only the rounded values are outputs.
        made_by = {node.output[0]: node.op_type for node in self.nodes}
        self.wires = [wire for wire in self.wires if made_by.get(wire.name) == "QuantizeLinear" or wire is result]
        return super().case(result)


def residual(net, x):
    return net.qdq(net.clamped(net.conv(net.conv(x), x.shape[1]) + x))


def gated(net, x):
    gate = net.qdq(net.draw.pick(net.Sigmoid, net.HardSwish, net.LeakyRelu, net.Tanh)(x))
    return net.qdq(x * gate) if net.draw.chance() else gate


def squeeze_and_excite(net, x):
    # Over a power of two of pixels, the mean is exact.
    axes = list(range(2, x.rank))
    corner = net.qdq(net.Slice(x, [0] * len(axes), [2 if min(x.shape[2:]) < 4 else 4] * len(axes), axes), x)
    means = net.qdq(net.GlobalAveragePool(corner) if net.draw.chance() else net.ReduceMean(corner, axes))
    return net.qdq(x * net.qdq(net.Sigmoid(net.conv(means, x.shape[1]))))


def pooled(net, x):
    axes = x.rank - 2
    if net.draw.chance():
        window = {"kernel_shape": [3] * axes, "pads": [1] * 2 * axes, "strides": [net.draw.int(1, 2)] * axes}
        return net.qdq(net.MaxPool(x, **window), x)
    window = {"kernel_shape": [2] * axes, "pads": [0] * axes + [1] * axes, "count_include_pad": net.draw.int(0, 1)}
    return net.qdq(net.AveragePool(x, **window))


def joined(net, x):
    parts = [net.qdq(part, x) for part in net.Split(x, axis=1, num_outputs=2, outputs=2)] if x.shape[1] > 1 else [x]
    return net.qdq(net.Concat(*parts, net.conv(parts[-1], 8), axis=1))


def resized(net, x):
    mode, scales = net.draw.pick("nearest", "nearest", "linear"), np.float32([1, 1, *[1] * (x.rank - 3), 2])
    return net.qdq(net.Resize(x, None, scales, mode=mode), x)


def padded(net, x):
    pads = [0, 0, *[1] * (x.rank - 2)] * 2
    return net.conv(net.qdq(net.Pad(x, pads, net.draw.pick(None, 0.0, 0.5)), x), strides=(1, 2))


def strided(net, x):
    return net.conv(x, strides=(1, 2))


BLOCKS = [strided, residual, gated, squeeze_and_excite, pooled, joined, resized, padded]


@pytest.mark.parametrize("block", BLOCKS)
@differential
def test_convolutional(draw, block):
    net, axes = QdqNet(draw), draw.pick(1, 2, 2, 2, 3)
    channels, sizes = draw.pick(3, 8, 20, 32, 68), [draw.int(2, 13 if axes < 3 else 4) for _ in range(axes)]
    x = net.qdq(net.input([draw.int(1, 2), channels, *sizes]) * 2.0)
    for add in (strided, block, draw.pick(*BLOCKS)):
        x = add(net, x)
    return net.result(x)


@differential
def test_dense(draw):
    net = QdqNet(draw)
    x = net.qdq(net.input([*draw.dims(0, 1), draw.pick(1, 7, 70), draw.pick(5, 32, 130)]) * 2.0)
    hidden = gated(net, net.linear(x, draw.pick(3, 64, 100)))
    return net.result(net.qdq(net.linear(hidden, x.shape[-1]) + x))


@differential
def test_products_of_activations(draw):
    net, (tokens, heads, size) = QdqNet(draw), (draw.int(1, 40), draw.int(1, 3), draw.pick(3, 16))
    x = net.qdq(net.input([draw.int(1, 2), tokens, 24]))

    def split(order):
        projected = net.linear(x, heads * size)
        return net.qdq(net.Transpose(net.Reshape(projected, [0, 0, heads, size]), perm=order), projected)

    scores = net.qdq(net.MatMul(split([0, 2, 1, 3]), split([0, 2, 3, 1])) * 0.125)
    return net.result(net.qdq(net.MatMul(scores, split([0, 2, 1, 3]))))
