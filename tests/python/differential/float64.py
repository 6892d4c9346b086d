"""Results in double precision, for the cases in which the standard's evaluator is itself off."""

import itertools

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from support import run_reference


def run_in_float64(model, feeds):
    """The evaluator, with every float32 widened. In float32, an output can be nothing but rounding error."""
    wide = onnx.ModelProto.FromString(model.SerializeToString())
    scales = {node.input[2] for node in wide.graph.node if node.op_type == "Resize"}
    for tensor in wide.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and tensor.name not in scales:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float64), tensor.name))
    for node in wide.graph.node:
        if node.op_type == "Cast" and node.attribute[0].i == TensorProto.FLOAT:
            node.attribute[0].i = TensorProto.DOUBLE
        if node.op_type == "ConstantOfShape" and not node.attribute:
            node.attribute.append(onnx.helper.make_attribute("value", numpy_helper.from_array(np.zeros(1))))
    outputs = run_reference(wide, {name: converted(x, np.float32, np.float64) for name, x in feeds.items()})
    return [converted(output, np.float64, np.float32) for output in outputs]


def converted(array, old, new):
    return array.astype(new) if array.dtype == old else array


def cubic(distance, a):
    d = np.abs(distance)
    return np.select([d <= 1, d < 2], [((a + 2) * d - a - 3) * d * d + 1, ((d - 5) * d + 8) * d * a - 4 * a], 0)


def centres(transformation, size, resized, scale):
    """Where in the input each output pixel lies. `resized` is the output's size, which `scale * size` need not be."""
    x, unrounded = np.arange(resized), scale * size
    half_pixel = (x + 0.5) / scale - 0.5
    return {
        "half_pixel": half_pixel,
        "half_pixel_symmetric": half_pixel + size / 2 * (1 - resized / unrounded),
        "pytorch_half_pixel": half_pixel if resized > 1 else x * 0.0,
        "align_corners": x * (size - 1) / (resized - 1) if resized > 1 else x * 0.0,
        "asymmetric": x / scale,
    }[transformation]


def resize(x, axes, sizes, scales, attributes):
    """Linear or cubic, without cropping. The evaluator is a pixel off if a centre is rounded to just under one."""
    y = x.astype(np.float64)
    for axis, resized, scale in zip(axes, sizes, scales, strict=True):
        size, stretch = x.shape[axis], min(scale, 1) if attributes["antialias"] else 1
        taps = np.arange(-8 * size, 9 * size)
        distance = (
            taps - centres(attributes["coordinate_transformation_mode"], size, resized, scale)[:, None]
        ) * stretch
        is_cubic = attributes["mode"] == "cubic"
        weights = (
            cubic(distance, attributes["cubic_coeff_a"] or -0.75) if is_cubic else np.maximum(1 - abs(distance), 0)
        )
        if attributes["exclude_outside"]:
            weights *= (taps >= 0) & (taps < size)
        weights /= weights.sum(1, keepdims=True)
        y = np.moveaxis(np.tensordot(weights, np.take(y, taps, axis, mode="clip"), (1, axis)), 0, axis)
    return y.astype(x.dtype)


def cubic_grid_sample_with_zeros(x, grid, align_corners):
    """The evaluator computes its cubic weights in float32."""
    sizes, points = np.array(x.shape[2:]), grid[..., ::-1].astype(np.float64) + 1
    points = points * (sizes - 1) / 2 if align_corners else (points * sizes - 1) / 2
    images, y = np.arange(len(x)).reshape(-1, *[1] * len(sizes)), 0
    for offset in itertools.product(range(-1, 3), repeat=len(sizes)):
        pixel = np.floor(points).astype(int) + offset
        weight = (cubic(points - pixel, -0.75) * (pixel >= 0) * (pixel < sizes)).prod(-1)
        y += weight[..., None] * np.moveaxis(x, 1, -1)[images, *np.moveaxis(pixel.clip(0, sizes - 1), -1, 0)]
    return np.moveaxis(y, -1, 1).astype(x.dtype)
