"""Operators from before the standard had their like."""

import numpy as np
import pytest

from harness import Node, differential


@pytest.mark.parametrize("op_type", ["ExpandDims", "GatherND", "Range", "Trilu"])
@differential
def test_microsofts(draw, op_type):
    x, dtype = draw.array(draw.dims(2)), draw.pick(np.float32, np.int32, np.int64)
    inputs = {
        "ExpandDims": [x, np.int32(draw.axis(x.ndim + 1))],
        "GatherND": [x, draw.array([draw.size(), 1], draw.pick(np.int32, np.int64), 0, len(x) - 1)],
        "Range": [dtype(draw.int(-5, 0)), dtype(draw.int(0, 9)), draw.pick(None, dtype(2))],
        "Trilu": [x, draw.pick(None, np.int64(draw.int(-3, 3)))],
    }
    attributes = {"upper": draw.int(0, 1)} if op_type == "Trilu" else {}
    return Node(op_type, inputs[op_type], attributes, opset=1, domain="com.microsoft")


@differential
def test_early_mean_variance_normalization(draw):
    attributes = {name: draw.pick(None, 0, 1) for name in ("across_channels", "normalize_variance")}
    return Node("MeanVarianceNormalization", [draw.array([*draw.dims(3, 3), 5])], attributes, opset=draw.pick(7, 8))
