"""A graph that is grown a node at a time. Each node is run as it is added, so that the next can fit its dims."""

import numpy as np
from onnx import helper, numpy_helper

from harness import declare
from support import run_peer

OPSET = 21


class Wire:
    def __init__(self, net, name, value):
        self.net, self.name, self.value, self.shape, self.rank = net, name, value, list(value.shape), value.ndim

    def __add__(self, other):
        return self.net.Add(*self.net.shuffled(self, other))

    def __mul__(self, other):
        return self.net.Mul(*self.net.shuffled(self, other))

    def __sub__(self, other):
        return self.net.Sub(self, other)

    def __truediv__(self, other):
        return self.net.Div(self, other)


def model_of(nodes, inputs, outputs, initializers=()):
    ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(nodes, "case", inputs, ports, initializers)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", OPSET)])


class Net:
    """`net.Softmax(x, axis=1)` adds a node. Operands that are not wires become initializers."""

    def __init__(self, draw):
        self.draw, self.nodes, self.wires, self.feeds, self.initializers = draw, [], [], {}, []

    def input(self, dims):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = self.draw.array(dims)
        return Wire(self, name, self.feeds[name])

    def weight(self, dims, scale=1.0):
        """Nearly always a constant."""
        return self.input(dims) * float(scale) if self.draw.chance(0.07) else self.draw.array(dims) * np.float32(scale)

    def near(self, usual, *misses):
        """What a pattern expects, or now and then something close that must not be taken for it."""
        return self.draw.pick(*misses) if self.draw.chance(0.08) else usual

    def shuffled(self, a, b):
        return (a, b) if self.draw.chance(0.7) else (b, a)

    def wired(self, operand):
        if isinstance(operand, Wire):
            return operand
        value = np.asarray(operand, np.float32 if isinstance(operand, float) else None)
        self.initializers.append(numpy_helper.from_array(value, f"c{len(self.initializers)}"))
        return Wire(self, self.initializers[-1].name, value)

    def __getattr__(self, op_type):
        def add(*operands, outputs=1, **attributes):
            wires = [None if operand is None else self.wired(operand) for operand in operands]
            names = [f"v{len(self.wires) + index}" for index in range(outputs)]
            node = helper.make_node(op_type, [wire.name if wire else "" for wire in wires], names, **attributes)
            known = [numpy_helper.from_array(wire.value, wire.name) for wire in set(wires) if wire]
            results = [
                Wire(self, *pair) for pair in zip(names, run_peer(model_of([node], [], names, known), {}), strict=True)
            ]
            self.nodes.append(node)
            self.wires += results
            return results if outputs > 1 else results[0]

        return add

    def case(self, result):
        """The model and its feeds. Some intermediates are outputs too."""
        often = self.draw.pick(0, 0, 0.05, 0.25)
        outputs = [wire.name for wire in self.wires if wire is result or self.draw.chance(often)]
        fixed = self.draw.chance(0.3)
        inputs = [
            helper.make_tensor_value_info(name, 1, x.shape) if fixed else declare(self.draw, name, x)
            for name, x in self.feeds.items()
        ]
        return model_of(self.nodes, inputs, outputs or [result.name], self.initializers), self.feeds
