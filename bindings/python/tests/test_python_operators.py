"""Custom operators, written in Python."""

import gc
import weakref

import numpy as np
import pytest

from binding import cameo_onnx
from support import assert_agree, noise, parse

SIMPLE = parse("g (float[N] x) => (y) { y = mine.Op(x) }").SerializeToString()


def model_with(run, infer=None, source=SIMPLE):
    return cameo_onnx.Model(source, operators=[cameo_onnx.Operator("mine", "Op", run, infer)])


def test_a_node_has_attributes_missing_inputs_and_several_outputs():
    text = 'g (float[N] x) => (y, z) { y, z = mine.Op<scale = 1.5, label = "é">(x, "", k) }'

    def infer(node):
        assert (node.opset, node.output_count, node.inputs[1], node.constant_input(2).tolist()) == (2, 2, None, [5])
        return [(node.inputs[0].dtype, node.inputs[0].shape), (str, ())]

    def run(node, x, missing, k):
        assert missing is None and node.attribute("other", 7) == 7
        return x * node.attribute("scale"), node.attribute("label") * k[0]

    model = model_with(run, infer, parse(text, opsets={"mine": 2}, k=[5]).SerializeToString())
    assert [port.shape for port in model.outputs] == [(None,), ()]
    assert_agree(list(model.run({"x": noise(3)}).values()), [1.5 * noise(3), np.array("ééééé", object)])


@pytest.mark.parametrize(("raised", "expected"), [(KeyError("k"), 3), (cameo_onnx.OutOfRangeError("k"), 11)])
def test_an_exception_fails_the_run_and_is_its_cause(raised, expected):
    def run(node, x):
        raise raised

    with pytest.raises(cameo_onnx.CameoError, match='node "y".*k') as caught:
        model_with(run).run({"x": noise(1)})
    assert (caught.value.code, caught.value.reason, caught.value.__cause__) == (expected, "custom_operator", raised)


def test_an_interrupt_passes_through():
    def run(node, x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model_with(run).run({"x": noise(1)})


def test_what_an_operator_keeps_stays_right_or_is_refused():
    kept = []
    source = parse("g (float[N] x) => (y) { n = Neg(x) y = mine.Op(n) }").SerializeToString()
    model = model_with(lambda node, x: kept.append((node, x)) or x, source=source)
    for value in range(3):
        model.run({"x": [value]})
    assert [x.tolist() for _, x in kept] == [[0], [-1], [-2]]
    with pytest.raises(cameo_onnx.FailedPreconditionError, match="had returned"):
        kept[0][0].attribute("a")


def test_the_function_lives_as_long_as_the_model():
    def run(node, x):
        return x + 1

    watcher, model = weakref.ref(run), model_with(run)
    del run
    gc.collect()
    assert model.run({"x": [1]})["y"] == 2
    del model
    assert watcher() is None
