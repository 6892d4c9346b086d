import numpy as np

from harness import Node, differential


@differential
def test_conv(draw):
    axes, groups, dtype = draw.int(1, 3), draw.pick(1, 1, 2, 5), draw.pick(np.float32, np.float32, np.float64)
    kernel, strides, dilations = ([draw.int(1, most) for _ in range(axes)] for most in (3, 3, 2))
    inputs, outputs = draw.size(), draw.size() * groups
    x = draw.array([draw.int(1, 2), inputs * groups, *(draw.int(5, 8) for _ in range(axes))], dtype)
    bias = draw.array([outputs], dtype) if draw.chance() else None
    padding = {"pads": [draw.int(0, 2) for _ in range(2 * axes)], "dilations": dilations}
    if draw.chance(0.3):
        padding = {"auto_pad": draw.pick("VALID", "SAME_UPPER", "SAME_LOWER")}
    weights = draw.array([outputs, inputs, *kernel], dtype)
    return Node("Conv", [x, weights, bias], {"group": groups, "strides": strides, **padding})
