"""Valid models: the standard's node tests, the differential tests' cases, and each way to store a tensor."""

import itertools
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from generators import generators
from harness import Draw, Node, model_of
from support import noise, parse
from test_node_cases import CASES, plain

MAX_BYTES = 48 << 10
# A generator of whole graphs varies more than one of a node.
DRAWS_OF_A_NODE, DRAWS_OF_A_GRAPH = 3, 12

FUNCTIONS = """g (float[N] x, bool c) => (y) { y = local.Outer <slope = 0.5> (x, c) }
<domain: "local", opset_import: ["": 21, "local": 1]>
Outer <slope> (x, c) => (y) {
    y = If(c) <then_branch = a () => (t) { t = local.Inner <slope: float = @slope> (x) },
               else_branch = b () => (e) { e = local.Inner(x) }>
}
<domain: "local", opset_import: ["": 21]>
Inner <slope: float = 0.1> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) }"""

# The nodes of graphs that neither the standard's tests nor a generator has, and their constants.
ONE, BYTE = np.ones(1, np.float32), np.ones(1, np.uint8)
OTHER_GRAPHS: list[tuple[str, dict[str, Any]]] = [
    ("y = RandomNormal <shape = [2, 3], seed = 1.0, scale = 2.0> ()", {}),
    ("y = RandomUniform <shape = [2, 3], seed = 1.0, dtype = 11, low = -1.0> ()", {}),
    ("y = RandomNormalLike <seed = 1.0, mean = 1.0> (x)", {"x": noise(2, 3)}),
    ("y = RandomUniformLike <seed = 1.0, high = 2.0> (x)", {"x": noise(2, 3)}),
    ('y = ai.cameo.AsString <width = 9, precision = 2, fill = "0", scientific = 1> (x)', {"x": noise(2, 3)}),
    ("y = ai.cameo.AsString <shortest = 1> (x)", {"x": noise(2, 3)}),
    (
        "y = com.microsoft.QLinearReduceMean <axes = [1], keepdims = 0> (x, s, z, s)",
        {"x": np.ones((2, 3), np.uint8), "s": ONE, "z": BYTE},
    ),
    (
        'y = com.microsoft.DynamicQuantizeLSTM <hidden_size = 2> (x, w, r, "", "", "", "", "", s, z, s, z)',
        {
            "x": noise(4, 1, 3),
            "w": np.ones((1, 3, 8), np.uint8),
            "r": np.ones((1, 2, 8), np.uint8),
            "s": ONE,
            "z": BYTE,
        },
    ),
    (  # Images of unknown size go through a chain.
        "a = Conv <pads = [1, 1, 1, 1]> (x, w) b = Relu(a) c = Conv <group = 4> (b, d)"
        " y = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (c)",
        {"x": noise(1, 3, 9, 8), "w": noise(4, 3, 3, 3), "d": noise(4, 1, 3, 3)},
    ),
    (  # Winograd's method, with weights that are folded.
        "w = Tile(v, repeats) y = Conv <pads = [1, 1, 1, 1]> (x, w)",
        {"x": noise(1, 32, 9, 8), "v": noise(1, 32, 3, 3), "repeats": [32, 1, 1, 1]},
    ),
]


def with_feeds(model: Any, feeds: dict[str, Any]) -> bytes:
    """The harness takes an initializer that is also an input as that input's value."""
    arrays = {name: feed for name, feed in feeds.items() if isinstance(feed, np.ndarray)}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    return bytes(model.SerializeToString())


def node_cases() -> Iterator[tuple[str, bytes]]:
    for name, (model, [(inputs, _), *_]) in CASES.items():
        # Spelled-out functions are long and much alike.
        if "_expanded" not in name or zlib.crc32(name.encode()) % 8 == 0:
            feeds = {port.name: plain(value) for port, value in zip(model.graph.input, inputs, strict=False)}
            yield name, with_feeds(onnx.load_from_string(model.SerializeToString()), feeds)


def drawn_cases() -> Iterator[tuple[str, bytes]]:
    for name, generate, parameters in generators():
        for seed in range(DRAWS_OF_A_GRAPH):
            draw = Draw(seed, zlib.crc32(name.encode()))
            case = generate(draw, **parameters)
            model, feeds = model_of(draw, case) if isinstance(case, Node) else case
            yield f"{name}-{seed}", with_feeds(model, feeds)
            if len(model.graph.node) == 1 and seed + 1 >= DRAWS_OF_A_NODE:
                break


def other_cases() -> Iterator[tuple[str, bytes]]:
    yield "functions", parse(FUNCTIONS, opsets={"local": 1}).SerializeToString()
    yield (
        "constant-fill",
        parse("g () => (y) { y = ConstantFill <shape = [3], value = 4.0> () }", 6).SerializeToString(),
    )
    for number, (nodes, arrays) in enumerate(OTHER_GRAPHS):
        model = parse(f"g () => (y) {{ {nodes} }}", opsets={"ai.cameo": 1}, **arrays)
        if (x := arrays.get("x")) is not None:
            dtype = helper.np_dtype_to_tensor_dtype(x.dtype)
            model.graph.input.append(helper.make_tensor_value_info("x", dtype, [None] * x.ndim))
        yield f"other-{number}", model.SerializeToString()


def graphs() -> dict[str, bytes]:
    seeds = itertools.chain(node_cases(), drawn_cases(), other_cases())
    return {name: seed for name, seed in seeds if len(seed) <= MAX_BYTES}


def stored_tensors() -> Iterator[Any]:
    """Each element type in its typed field, and weights that are large or external."""
    for dtype in sorted(helper.get_all_tensor_dtypes()):
        values: Any = [b"a", b"", b"c"] if dtype == TensorProto.STRING else [1, 2, 1]
        yield helper.make_tensor("w", dtype, [3, 1], values)
    large = noise(33, 32)
    yield numpy_helper.from_array(large, "w")
    yield helper.make_tensor("w", TensorProto.FLOAT, large.shape, large.ravel())
    for dims in ([2, 3], [33, 32]):
        tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=dims, data_location=TensorProto.EXTERNAL)
        for key, value in {"location": "weights", "offset": 8, "length": 4 * np.prod(dims)}.items():
            tensor.external_data.add(key=key, value=str(value))
        yield tensor


def files() -> dict[str, bytes]:
    seeds: dict[str, Any] = {}
    for number, tensor in enumerate(stored_tensors()):
        model = parse("g () => (y, z) { y = Transpose(w) z = Slice(w, a, b) }", a=[1], b=[2])
        model.graph.initializer.append(tensor)
        seeds |= {f"tensor-{number}": tensor, f"weights-{number}": model}
    for name, indices in {"flat": [1, 7], "by-axis": [[0, 1], [2, 1]]}.items():
        seeds[f"sparse-{name}"] = model = parse("g (float[N, 3] x) => (y) { y = MatMul(x, w) }")
        parts = numpy_helper.from_array(noise(2), "w"), numpy_helper.from_array(np.array(indices))
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [3, 3]))
    seeds["functions"] = parse(FUNCTIONS, opsets={"local": 1})
    structured = ("test_if", "test_loop", "test_scan", "test_sequence_map", "test_optional", "test_ai_onnx_ml")
    chosen = (name for name in CASES if name.startswith(structured) or zlib.crc32(name.encode()) % 20 == 0)
    seeds |= {name: CASES[name][0] for name in chosen if "_expanded" not in name}
    return {name: seed.SerializeToString() for name, seed in seeds.items()} | assets()


def assets() -> dict[str, bytes]:
    """What the sequences of calls open, and the file of the external weights."""
    models = {
        "layer": parse("g (float[N, 3] x) => (y) { product = MatMul(x, w) y = Relu(product) }", w=noise(3, 3)),
        "sequence": parse("g (seq(float) list, float[N, 3] x) => (y) { y = SequenceInsert(list, x) }"),
        "text": parse(
            "g (int64[N, L] input_ids, int32[N, L] attention_mask) => (y, attention_mask) { y = Neg(input_ids) }"
        ),
        "cache": parse("""g (float[1, 2, L, 3] x, float[1, 2, P, 3] past, float[1, 2, 1, 3] sum) => (y, present, next) {
            present = Concat <axis = 2> (past, x)
            keys = Transpose <perm = [0, 1, 3, 2]> (present)
            scores = MatMul(x, keys)
            weights = Softmax(scores)
            y = MatMul(weights, present)
            next = Add(sum, y)
        }"""),
    }
    helper.set_model_props(models["layer"], {"key": "value"})
    files = {f"{name}.onnx": model.SerializeToString() for name, model in models.items()}
    return files | {"weights": noise(1100).tobytes()}
