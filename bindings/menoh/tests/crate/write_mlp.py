"""Writes the MLP.onnx that Menoh's clients test with and do not ship. Usage: write_mlp.py PATH"""

import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper


def declared(name: str, *dims: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, dims)


def counting(name: str, *dims: int) -> onnx.TensorProto:
    """Consecutive integers around zero."""
    count = int(np.prod(dims))
    return numpy_helper.from_array((np.arange(count, dtype=np.float32) - count // 2).reshape(dims), name)


def main() -> None:
    # As in the clients' own model, no declaration has a batch, and both biases are declared with four values.
    graph = helper.make_graph([], "mlp", [declared("input", 3)], [])
    for source, layer, width, height in [("input", "fc1", 3, 4), ("fc1", "fc2", 4, 5)]:
        weights, bias, product = (f"{layer}_{part}" for part in ("weights", "bias", "product"))
        graph.initializer.extend([counting(weights, height, width), counting(bias, height)])
        graph.input.extend([declared(weights, height, width), declared(bias, 4)])
        graph.node.append(helper.make_node("Gemm", [source, weights, bias], [product], transB=1))
        graph.node.append(helper.make_node("Relu", [product], [layer]))
        graph.output.append(declared(layer, height))
    onnx.save(helper.make_model(graph, ir_version=3, opset_imports=[helper.make_opsetid("", 8)]), sys.argv[1])


if __name__ == "__main__":
    main()
