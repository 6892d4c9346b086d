import math

import numpy as np
import pytest

from harness import Node, differential

SAME = ("SAME_UPPER", "SAME_LOWER")


def numbers(draw, count, low, high):
    return [draw.int(low, high) for _ in range(count)]


def batch(draw):
    return 0 if draw.chance(0.04) else draw.int(1, 2)


def real(draw):
    return draw.pick(*[np.float32] * 4, np.float64, np.float16)


def channels(draw):
    """The groups, and the inputs and outputs of each."""
    depthwise, wide = (draw.pick(2, 9, 35, 70), 1, draw.pick(1, 1, 2)), (1, draw.pick(3, 67, 130), draw.pick(1, 33, 70))
    return draw.pick(depthwise, wide, *[(draw.pick(1, 1, 2, 5), draw.size(), draw.size())] * 2)


def window(draw, axes, dilated=True):
    """Attributes, and the size of an image that the window fits."""
    kernel, strides = numbers(draw, axes, 1, 4 if axes < 3 else 3), numbers(draw, axes, 1, draw.pick(1, 2, 3))
    dilations = numbers(draw, axes, 1, 2) if dilated and draw.chance() else None
    attributes = {"kernel_shape": kernel, "strides": strides, "dilations": dilations}
    attributes["pads"] = [draw.int(0, taps - 1) for taps in kernel * 2] if draw.chance(0.7) else None
    reach = [(taps - 1) * apart + 1 for taps, apart in zip(kernel, dilations or [1] * axes, strict=True)]
    return attributes, [least + draw.int(0, (40, 9, 3)[axes - 1]) for least in reach]


def sometimes_automatic(draw, attributes):
    """The peers have no common meaning for the padding of a window that is dilated, or shorter than its stride."""
    if not draw.chance(0.3):
        return attributes
    plain = not attributes["dilations"] and all(np.less_equal(attributes["strides"], attributes["kernel_shape"]))
    return {**attributes, "pads": None, "auto_pad": draw.pick("VALID", *SAME) if plain else "VALID"}


@differential
def test_conv(draw):
    axes, dtype, (groups, inputs, outputs) = draw.int(1, 3), real(draw), channels(draw)
    attributes, size = window(draw, axes)
    x = draw.array([batch(draw), inputs * groups, *size], dtype)
    weights = draw.array([outputs * groups, inputs, *attributes["kernel_shape"]], dtype)
    bias = draw.array([outputs * groups], dtype) if draw.chance() else None
    attributes["pads"] = numbers(draw, 2 * axes, 0, 3)
    if draw.chance(0.3):
        attributes |= {"pads": None, "auto_pad": draw.pick("VALID", *SAME)}
    if draw.chance():
        attributes["kernel_shape"] = None
    return Node("Conv", [x, weights, bias], {"group": groups, **attributes}, opset=draw.pick(7, 11, 22))


@differential
def test_conv_transpose(draw):
    axes, (groups, inputs, outputs) = draw.int(1, 3), channels(draw)
    dtype = real(draw) if groups == 1 else np.float32
    attributes, _ = window(draw, axes)
    kernel, strides, size = (
        attributes["kernel_shape"],
        attributes["strides"],
        numbers(draw, axes, 1, (60, 9, 4)[axes - 1]),
    )
    x = draw.array([draw.int(1, 2), inputs * groups, *size], dtype)
    weights = draw.array([inputs * groups, outputs, *kernel], dtype)
    bias = draw.array([outputs * groups], dtype) if draw.chance() else None
    attributes["pads"] = [
        draw.int(0, taps // 2 if len_ > 2 else 0) for taps, len_ in zip(kernel * 2, size * 2, strict=True)
    ]
    attributes = sometimes_automatic(draw, attributes)
    if dtype != np.float64 and draw.chance(0.2):
        attributes["pads"] = None
        attributes["output_shape"] = [
            max(1, (stops - 1) * stride + taps - draw.int(0, 3))
            for stops, stride, taps in zip(size, strides, kernel, strict=True)
        ]
    elif draw.chance(0.4):
        attributes["output_padding"] = [draw.int(0, stride - 1) for stride in strides]
    return Node("ConvTranspose", [x, weights, bias], {"group": groups, **attributes}, opset=draw.pick(7, 11, 22))


def pooling(draw, dtype, dilated, rounded):
    attributes, size = window(draw, draw.int(1, 3), dilated)
    attributes = sometimes_automatic(draw, attributes)
    if rounded and "auto_pad" not in attributes:
        attributes["ceil_mode"] = draw.int(0, 1)
    return draw.array([batch(draw), draw.pick(1, 3, 17, 70), *size], dtype), attributes


@differential
def test_max_pool(draw):
    opset = draw.pick(7, 8, 10, 11, 12, 22)
    x, attributes = pooling(
        draw, draw.pick(real(draw), np.int8, np.uint8) if opset >= 12 else np.float32, *[opset >= 10] * 2
    )
    outputs = draw.int(1, 2) if opset >= 8 else 1
    return Node(
        "MaxPool", [x], {**attributes, "storage_order": draw.int(0, 1) if outputs == 2 else None}, outputs, opset
    )


@differential
def test_average_pool(draw):
    opset, padded = draw.pick(7, 10, 11, 19, 22), draw.int(0, 1)
    x, attributes = pooling(draw, draw.pick(np.float32, np.float32, np.float16), opset >= 19, opset >= 10)
    if padded and attributes["dilations"]:
        # The reference splits an overhang of two or more between both ends, against the standard's text.
        attributes["strides"] = [min(stride, 2) for stride in attributes["strides"]]
    return Node("AveragePool", [x], {**attributes, "count_include_pad": padded}, opset=opset)


@differential
def test_lp_pool(draw):
    opset = draw.pick(7, 11, 18, 22)
    x, attributes = pooling(draw, np.float32, *[opset >= 18] * 2)
    return Node("LpPool", [x], {**attributes, "p": draw.pick(None, 1, 2, 3)}, opset=opset)


@pytest.mark.parametrize("op_type", ["MaxPool", "AveragePool", "LpPool"])
@differential
def test_pools_that_are_larger_than_their_input(draw, op_type):
    axes, opset = draw.int(1, 3), draw.pick(11, 18, 19, 22)
    kernel, strides = numbers(draw, axes, 2, 5), numbers(draw, axes, 1, 3)
    pads = [draw.pick(0, 0, 1) for _ in range(2 * axes)]
    # Short of the window by less than a stride, or now and then by less than two, which gives no output.
    short = [draw.int(0, stride * draw.pick(1, 1, 1, 2) - 1) for stride in strides]
    size = np.maximum(np.subtract(kernel, short) - pads[:axes] - pads[axes:], 1)
    attributes = {"kernel_shape": kernel, "strides": strides, "pads": pads, "ceil_mode": draw.pick(0, 0, 1)}
    if op_type == "LpPool" and opset < 18:
        del attributes["ceil_mode"]
    attributes["count_include_pad"] = draw.int(0, 1) if op_type == "AveragePool" else None
    outputs = draw.int(1, 2) if op_type == "MaxPool" else 1
    return Node(op_type, [draw.array([draw.int(1, 2), draw.pick(1, 3, 17), *size])], attributes, outputs, opset)


@pytest.mark.parametrize("op_type", ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
@differential
def test_global_pools(draw, op_type):
    x = draw.array([batch(draw), draw.pick(1, 3, 70), *draw.dims(1, 3)])
    attributes = {"p": draw.pick(None, 1, 3)} if op_type == "GlobalLpPool" else {}
    return Node(op_type, [x], attributes, opset=draw.pick(7, 21))


@differential
def test_max_unpool(draw):
    axes = draw.int(1, 3)
    kernel, strides, size = numbers(draw, axes, 2, 3), numbers(draw, axes, 1, 3), numbers(draw, axes, 2, 5)
    pads, x = numbers(draw, 2 * axes, 0, 1), draw.array([draw.int(1, 2), draw.size(), *size], real(draw))
    dims = [*x.shape[:2], *(np.subtract(size, 1) * strides + kernel - pads[:axes] - pads[axes:])]
    stated = np.int64(dims) + [0, 0, *numbers(draw, axes, 0, 2)] if draw.chance() else None
    places = draw.array(x.shape, np.int64, 0, math.prod(dims) - 1)
    attributes = {"kernel_shape": kernel, "strides": strides, "pads": pads}
    return Node("MaxUnpool", [x, places, stated], attributes, opset=draw.pick(9, 11, 22))


def stops_of(attributes, size):
    axes = len(size)
    pads, dilations = attributes["pads"] or [0] * 2 * axes, attributes["dilations"] or 1
    room = np.add(size, pads[:axes]) + pads[axes:] - np.subtract(attributes["kernel_shape"], 1) * dilations - 1
    return room // attributes["strides"] + 1


@differential
def test_col2im(draw):
    attributes, size = window(draw, draw.int(2, 3))
    stops, kernel = stops_of(attributes, size), attributes.pop("kernel_shape")
    columns = draw.array([draw.int(1, 2), draw.int(1, 3) * math.prod(kernel), math.prod(stops)])
    return Node(
        "Col2Im", [columns, np.int64(size), np.int64(kernel)], attributes, opset=18, constants=(draw.int(1, 2),)
    )


@differential
def test_deform_conv(draw):
    attributes, size = window(draw, 2)
    images, groups, sets, dtype = draw.int(1, 2), draw.int(1, 3), draw.int(1, 2), draw.pick(np.float32, np.float64)
    inputs, outputs, kernel = sets * draw.int(1, 3), groups * draw.size(), attributes["kernel_shape"]
    taps, stops = sets * math.prod(kernel), stops_of(attributes, size)
    required = [[images, inputs * groups, *size], [outputs, inputs, *kernel], [images, 2 * taps, *stops]]
    optional = [dims if draw.chance() else None for dims in ([outputs], [images, taps, *stops])]
    arrays = [dims and draw.array(dims, dtype) for dims in required + optional]
    return Node("DeformConv", arrays, {**attributes, "group": groups, "offset_group": sets}, opset=draw.pick(19, 22))
