"""A sample of the standard's node tests, through the tool of another platform. scripts/lib/cross.sh names this file.

Each case is a process under an emulator, so there is one for each operator, unless CAMEO_ALL_CASES is set.
"""

import json
import os
import subprocess

import onnx
import pytest
from onnx import numpy_helper

from binding import TOOL
from test_node_cases import CASES, REFUSED, assert_as_expected, plain, tolerances_of


def tool(*arguments, folder=None):
    done = subprocess.run([*TOOL, *arguments, "--json"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def chosen_cases():
    built = {operator["op_type"] for operator in tool("operators")}
    chosen = {}
    for name, (model, _) in sorted(CASES.items(), key=lambda case: size_of_outputs(*case[1])):
        graph = model.graph
        operators = frozenset(node.op_type for node in graph.node)
        # The tool has files only for tensors.
        takes_tensors = all(port.type.HasField("tensor_type") for port in [*graph.input, *graph.output])
        if takes_tensors and operators <= built and not REFUSED.match(name):
            chosen[name if os.environ.get("CAMEO_ALL_CASES") else operators] = name
    assert len(chosen) > 200
    return sorted(chosen.values())


def size_of_outputs(_, data_sets):
    """The largest case of an operator is the likeliest to fill a vector."""
    return sum(getattr(output, "size", 0) for output in data_sets[0][1])


@pytest.mark.parametrize("name", chosen_cases())
def test_case(name, tmp_path):
    model, [(inputs, outputs), *_] = CASES[name]
    onnx.save(model, tmp_path / "model.onnx")
    files = [f"{place}.pb" for place in range(len(inputs))]
    for file, port, value in zip(files, model.graph.input, inputs, strict=False):
        onnx.save_tensor(numpy_helper.from_array(plain(value), port.name), tmp_path / file)
    tool("run", "model.onnx", *files, "--save", "outputs", "--format", "pb", folder=tmp_path)
    saved = {proto.name: proto for proto in map(onnx.load_tensor, (tmp_path / "outputs").iterdir())}
    actual = [saved[port.name] for port in model.graph.output]
    assert_as_expected(plain(actual), plain(list(outputs)), tolerances_of(name))
