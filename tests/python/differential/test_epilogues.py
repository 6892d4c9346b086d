"""Products and convolutions with the nodes that the optimizer moves into them."""

import numpy as np
from onnx import helper, numpy_helper

from harness import declare, differential

ACTIVATIONS = ("Relu", "LeakyRelu", "Sigmoid", "HardSwish")


class Graph:
    def __init__(self, draw, x):
        self.draw, self.feeds, self.nodes, self.constants = draw, {"x": x}, [], []

    def add(self, op_type, *inputs, outputs=1, **attributes):
        names = [self.constant(given) if isinstance(given, np.ndarray) else given for given in inputs]
        results = [f"v{len(self.nodes)}_{output}" for output in range(outputs)]
        self.nodes.append(helper.make_node(op_type, names, results, **attributes))
        return results[0] if outputs == 1 else results

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def fed(self, array):
        self.feeds[name := f"x{len(self.feeds)}"] = array
        return name

    def sometimes_activated(self, value):
        return self.add(self.draw.pick(*ACTIVATIONS), value) if self.draw.chance() else value

    def case(self, output):
        inputs = [declare(self.draw, name, array) for name, array in self.feeds.items()]
        graph = helper.make_graph(
            self.nodes, "case", inputs, [helper.make_empty_tensor_value_info(output)], self.constants
        )
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets), self.feeds


@differential
def test_chains_over_images_too_large_for_one_band(draw):
    size = draw.pick([draw.int(4000, 9000)], [draw.int(50, 120), draw.int(50, 120)], [draw.int(17, 30), 17, 18])
    channels, axes = draw.pick(3, 8, 20), len(size)
    graph, value = Graph(draw, draw.array([draw.int(1, 3), channels, *size])), "x"
    for stage in range(draw.int(1, 4)):
        taps, stride, kind = draw.pick(1, 3, 3, 5), draw.pick(1, 1, 2), draw.pick("full", "depthwise", "groups", "pool")
        window = {"kernel_shape": [taps] * axes, "strides": [stride] * axes, "pads": [taps // 2] * 2 * axes}
        before, value = value, graph.sometimes_activated(value)
        if kind == "pool" and stage > 0:
            counted = {"count_include_pad": draw.int(0, 1), "ceil_mode": draw.int(0, 1)}
            value = (
                graph.add("MaxPool", value, **window)
                if draw.chance()
                else graph.add("AveragePool", value, **window, **counted)
            )
            continue
        groups = {"depthwise": channels, "groups": 2 - channels % 2}.get(kind, 1)
        outputs = channels if kind == "depthwise" else draw.pick(channels, 2, 36)
        weights = draw.array([outputs, channels // groups, *window["kernel_shape"]])
        value = graph.add(
            "Conv", value, weights / np.float32(weights[0].size ** 0.5), draw.array([outputs]), group=groups, **window
        )
        if stride == 1 and outputs == channels and draw.chance():
            value = graph.add("Add", value, before)
        channels = outputs
    return graph.case(graph.sometimes_activated(value))


@differential
def test_quantized_products_with_a_bias_a_residual_and_an_activation(draw):
    rows, depth, columns = [draw.int(1, 2), draw.pick(1, 3, 20)], draw.pick(16, 47, 600), draw.pick(1, 20, 150)
    graph = Graph(draw, draw.array([*rows, depth]))
    if draw.chance():
        codes, scale, zero = graph.add("DynamicQuantizeLinear", "x", outputs=3)
        # Small weights, since ONNX Runtime's sums saturate without VNNI.
        weights = draw.array([*draw.pick([], rows[:1]), depth, columns], np.int8, -60, 60)
        sums = graph.add("Cast", graph.add("MatMulInteger", codes, weights, zero), to=1)
        value = graph.add("Mul", sums, graph.add("Mul", scale, draw.array([columns], low=0.001, high=0.002)))
    else:
        bits, blocks = draw.pick(4, 8), -(-depth // 32)
        codes, scales = draw.array([columns, blocks, 4 * bits], np.uint8, 0, 255), draw.array([columns * blocks])
        sizes = {"K": depth, "N": columns, "bits": bits, "block_size": 32}
        value = graph.add("MatMulNBits", "x", codes, scales / np.float32(8 << bits), domain="com.microsoft", **sizes)
    if draw.chance():
        value = graph.add("Add", draw.array([columns]), value)
    if draw.chance():
        value = graph.add("Add", value, graph.fed(draw.array([draw.pick(1, 2), draw.pick(1, rows[1]), columns])))
    if draw.chance(0.3):
        value = graph.add("Gather", value, np.array(-1), axis=1)
    return graph.case(graph.sometimes_activated(value))


@differential
def test_products_of_dequantized_factors(draw):
    """The weights are large enough to be kept as bytes until the model is built."""
    op_type, dtype, depth, columns = draw.pick("Conv", "MatMul", "Gemm"), draw.pick(np.uint8, np.int8), 150, 140
    taps, stride = draw.pick(1, 3), draw.pick(1, 2)
    x, w, attributes = {
        "Conv": (
            [2, depth, 6, 7],
            [columns, depth, taps, taps],
            {"pads": [draw.int(0, 1)] * 4, "strides": [stride] * 2},
        ),
        "MatMul": ([*draw.dims(0, 2), depth], [depth, columns], {}),
        "Gemm": ([3, depth], [columns, depth], {"transB": 1}),
    }[op_type]
    graph, axis = Graph(draw, draw.array(x, dtype, 0, 100)), draw.pick(0, 1)
    each = draw.pick([], [w[axis]])
    zeros = [draw.array(each, np.int8)] if draw.chance() else []
    weights = graph.add(
        "DequantizeLinear",
        draw.array(w, np.int8, -128, 127),
        draw.array(each, low=0.001, high=0.002),
        *zeros,
        axis=axis,
    )
    seen = graph.add("DequantizeLinear", "x", np.array(0.02, np.float32), draw.array([], dtype, 30, 70))
    bias = [draw.array([columns])] if op_type != "MatMul" and draw.chance() else []
    return graph.case(graph.sometimes_activated(graph.add(op_type, seen, weights, *bias, **attributes)))
