"""Model data that is put together node by node."""

import ctypes as c

import numpy as np
import pytest
from onnx import TensorProto

from binding import ALREADY_EXISTS, FAILED_PRECONDITION, INVALID_ARGUMENT, RESOURCE_EXHAUSTED, UNIMPLEMENTED
from c_api import RawModel, call, dims_arguments, make, to_tensor
from support import assert_agree, noise, refused


def names_arguments(names):
    return (c.c_char_p * len(names))(*(name.encode() for name in names)), c.c_size_t(len(names))


class Graph:
    def __init__(self, *outputs, opset=21, **inputs):
        self._as_parameter_ = make("model_data_builder", "make_model_data_builder", opset)
        for name, (dtype, dims) in inputs.items():
            self.add("input", name, dtype, *dims_arguments(dims))
        for name in outputs:
            self.add("output", name)

    def add(self, what, *arguments):
        call(f"model_data_builder_add_{what}", self, *arguments)
        return self

    def node(self, op_type, inputs, *outputs, domain=""):
        return self.add("node", domain, op_type, *names_arguments(inputs), *names_arguments(outputs))

    def model(self):
        return RawModel(make("model_data", "build_model_data", self))


FLOATS = (TensorProto.FLOAT, [-1])


def test_every_kind_of_attribute_arrives():
    cases = [
        ("int", "value_int", [c.c_int64(-(2**40))], np.int64(-(2**40))),
        ("float", "value_float", [c.c_float(1.5)], np.float32(1.5)),
        ("string", "value_string", ["é"], np.array("é", object)),
        ("ints", "value_ints", dims_arguments([3, -4]), np.int64([3, -4])),
        ("ints", "value_ints", [None, c.c_size_t(0)], np.int64([])),
        ("floats", "value_floats", [(c.c_float * 2)(1, 2), c.c_size_t(2)], np.float32([1, 2])),
        ("strings", "value_strings", names_arguments(["a", ""]), np.array(["a", ""], object)),
        ("tensor", "value", [to_tensor(noise(40, 50))], noise(40, 50)),
    ]
    for kind, name, arguments, expected in cases:
        graph = Graph("y").node("Constant", [], "y").add(f"attribute_{kind}", name, *arguments)
        assert_agree(graph.model().run({}), [expected])


def test_nodes_come_in_any_order_and_subgraphs_read_the_graph_around_them():
    graph = Graph("y", x=FLOATS, go=(TensorProto.BOOL, [])).node("If", ["go"], "y")
    graph.add("attribute_graph", "then_branch", Graph("r").node("Neg", ["low"], "r"))
    graph.add("attribute_graph", "else_branch", Graph("x"))
    graph.node("Clip", ["x", "", "top"], "low").add("parameter", "top", to_tensor(np.float32(1)))
    model, x = graph.model(), np.float32([-3, 4])
    assert_agree([model.run({"x": x, "go": go})[0] for go in (True, False)], [np.float32([3, -1]), x])


def test_the_opset_decides_what_an_operator_means():
    graph, x = Graph("y", x=(TensorProto.FLOAT, [1, 2, 2]), opset=11).node("Softmax", ["x"], "y"), noise(1, 2, 2)
    old = graph.model()
    call("model_data_builder_set_opset", graph, "ai.onnx", c.c_int64(13))
    assert [model.run({"x": x})[0].sum() for model in (old, graph.model())] == pytest.approx([1, 2])


@pytest.mark.parametrize(
    ("step", "code", "message"),
    [
        (lambda g: Graph(opset=0), INVALID_ARGUMENT, "opset cannot be 0"),
        (lambda g: Graph(x=(TensorProto.FLOAT, [-2])), INVALID_ARGUMENT, "cannot be -2"),
        (lambda g: Graph(x=(99, [])), INVALID_ARGUMENT, "99"),
        (lambda g: g.add("parameter", "x", to_tensor(noise(1))), ALREADY_EXISTS, '"x"'),
        (lambda g: g.add("parameter", "", to_tensor(noise(1))), INVALID_ARGUMENT, "needs a name"),
        (lambda g: g.add("node", "", "Relu", (c.c_char_p * 1)(), c.c_size_t(1), None, 0), INVALID_ARGUMENT, "NULL"),
        (lambda g: g.add("attribute_string", "mode", "edge"), FAILED_PRECONDITION, "no node"),
        (
            lambda g: g.node("Pad", [], "y").add("attribute_string", "a", "").add("attribute_string", "a", ""),
            ALREADY_EXISTS,
            '"a"',
        ),
        (lambda g: g.node("If", [], "y").add("attribute_graph", "a", g), INVALID_ARGUMENT, "contain itself"),
        (lambda g: g.model(), INVALID_ARGUMENT, 'nothing defines the variable "y"'),
        (lambda g: g.node("Add", ["x", "y"], "y").model(), INVALID_ARGUMENT, "cycle"),
        (lambda g: g.node("Nothing", ["x"], "y", domain="mine").model(), UNIMPLEMENTED, "Nothing"),
    ],
)
def test_a_mistake_is_refused(step, code, message):
    with refused(code, message):
        step(Graph("y", x=FLOATS))


def test_a_refused_node_leaves_nothing_behind():
    graph = Graph("y", x=FLOATS)
    with refused(ALREADY_EXISTS, '"y"'):
        graph.node("Split", ["x"], "y", "y")
    assert_agree(graph.node("Neg", ["x"], "y").model().run({"x": noise(2)}), [-noise(2)])


def test_nesting_has_a_limit():
    graph = Graph()
    with refused(RESOURCE_EXHAUSTED, "nested"):
        for _ in range(100):
            graph = Graph().node("If", [], "y").add("attribute_graph", "then_branch", graph)
