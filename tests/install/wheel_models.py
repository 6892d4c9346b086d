"""For wheel.sh. `prepare` writes two models with ONNX Runtime's results, and `check` runs them with only the wheel."""

import shutil
import sys

import numpy as np

FEEDS = {
    "resnet18": {"input": np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)},
    "minilm": {name: np.ones((2, 9), np.int64) for name in ("input_ids", "attention_mask", "token_type_ids")},
}


def resnet18():
    """With seeded weights, which spares installing PyTorch."""
    from onnx import TensorProto, helper, numpy_helper

    nodes, weights, random = [], [], np.random.default_rng(0)

    def node(op_type, *inputs, **attributes):
        nodes.append(helper.make_node(op_type, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def weight(*dims):
        values = random.standard_normal(dims, np.float32) / np.float32(np.prod(dims[1:]) ** 0.5)
        weights.append(numpy_helper.from_array(values, f"w{len(weights)}"))
        return weights[-1].name

    def conv(x, inputs, outputs, size, stride):
        return node("Conv", x, weight(outputs, inputs, size, size), strides=[stride] * 2, pads=[size // 2] * 4)

    x = node("MaxPool", node("Relu", conv("input", 3, 64, 7, 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    for inputs, outputs in zip(widths, widths[1:], strict=False):
        branch = conv(node("Relu", conv(x, inputs, outputs, 3, outputs // inputs)), outputs, outputs, 3, 1)
        x = node("Relu", node("Add", branch, x if inputs == outputs else conv(x, inputs, outputs, 1, 2)))
    y = node("Gemm", node("Flatten", node("GlobalAveragePool", x)), weight(1000, 512), transB=1)
    ports = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in ("input", y))
    graph = helper.make_graph(nodes, "resnet18", *ports, weights)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)])


def prepare():
    import onnx
    import onnxruntime
    from huggingface_hub import hf_hub_download

    onnx.save(resnet18(), "resnet18.onnx")
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), "minilm.onnx")
    for name, feed in FEEDS.items():
        np.save(name, onnxruntime.InferenceSession(f"{name}.onnx").run(None, feed)[0])


def check():
    import cameo_onnx

    for name, feed in FEEDS.items():
        (found,) = cameo_onnx.Model(f"{name}.onnx").run(feed).values()
        np.testing.assert_allclose(found, np.load(f"{name}.npy"), atol=2e-4)
        print(f"{name} is right, with {cameo_onnx.__file__}")


{"prepare": prepare, "check": check}[sys.argv[1]]()
