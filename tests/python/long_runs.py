"""Runs that take long within one node, for the tests of stopping them and for the benchmark of how soon they stop."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx

Feeds = dict[str, np.ndarray]


@dataclass
class LongRun:
    nodes: str  # which give y
    feeds: Callable[[int], Feeds]  # of a size
    short: int  # a size at which it is quick, but still has many tasks
    size: int  # one that makes it long
    endless: bool = False  # whether it then takes some seconds at least, in little memory

    def model(self) -> onnx.ModelProto:
        def declared(name: str, array: np.ndarray) -> str:
            dtype = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(array.dtype)).lower()
            return f"{dtype}[{', '.join('?' * array.ndim)}] {name}" if array.ndim else f"{dtype} {name}"

        inputs = ", ".join(declared(*feed) for feed in self.feeds(8).items())
        header = '<ir_version: 10, opset_import: ["": 23, "ai.onnx.ml": 3]>'
        return onnx.parser.parse_model(f"{header} g ({inputs}) => (y) {{ {self.nodes} }}")


def floats(*dims: int, dtype: type = np.float32) -> np.ndarray:
    return np.random.default_rng(0).random(dims, np.float32).astype(dtype, copy=False)


def shuffled(count: int) -> np.ndarray:
    return np.arange(count) * 1_000_003 % count


def square(side: int) -> Feeds:
    return {"x": floats(side, side)}


def vector(count: int) -> Feeds:
    return {"x": floats(count)}


def image(side: int, dtype: type = np.float32) -> Feeds:
    return {"x": floats(1, 1, side, side, dtype=dtype)}


def boxes(count: int) -> Feeds:
    corners = floats(1, count, 2)
    return {
        "boxes": np.concatenate([corners, corners + 1e-4], 2),
        "scores": floats(1, 1, count),
        "most": np.array(count),
    }


def forest(trees: int = 2000) -> str:
    """Of stumps, each of which tests the first feature."""

    def each(*values: object) -> str:
        return f"[{', '.join(map(str, values * trees))}]"

    def numbers(times: int) -> str:
        return str(np.arange(trees).repeat(times).tolist())

    leaf, branch = '"LEAF"', '"BRANCH_LEQ"'
    return f"""y = ai.onnx.ml.TreeEnsembleRegressor <n_targets = 1, nodes_treeids = {numbers(3)},
        nodes_nodeids = {each(0, 1, 2)}, nodes_featureids = {each(0, 0, 0)}, nodes_modes = {each(branch, leaf, leaf)},
        nodes_values = {each(0.5, 0.0, 0.0)}, nodes_truenodeids = {each(1, 0, 0)}, nodes_falsenodeids = {each(2, 0, 0)},
        target_treeids = {numbers(2)}, target_nodeids = {each(1, 2)}, target_ids = {each(0, 0)},
        target_weights = {each(1.0, 2.0)}> (x)"""


WINDOW = "kernel_shape = [2001, 2001], pads = [1000, 1000, 1000, 1000]"
LOOP = """y = Loop (turns, "", x) <body = turn (int64 number, bool going, float[?] old) => (bool still, new) {
    still = Identity(going)
    new = Cos(old)
}>"""
MILLION = 1_000_000

LONG_RUNS = {
    "loop": LongRun(LOOP, lambda n: {"turns": np.array(n), "x": floats(4)}, 1_000, 1 << 62, endless=True),
    "matmul": LongRun("y = MatMul(x, x)", square, 300, 8000),
    "matmul_deep": LongRun("y = MatMul(a, b)", lambda n: {"a": floats(96, n), "b": floats(n, 64)}, 10_000, MILLION),
    "matmul_f64": LongRun("y = MatMul(x, x)", lambda n: {"x": floats(n, n, dtype=np.float64)}, 300, 3000, endless=True),
    "matmul_int8": LongRun(
        "y = MatMulInteger(x, x)", lambda n: {"x": (floats(n, n) * 255).astype(np.uint8)}, 300, 10_000
    ),
    "einsum": LongRun('y = Einsum <equation = "ij,kj,kl->il"> (x, x, x)', square, 300, 6000),
    "conv": LongRun(
        "y = Conv(x, w)",
        lambda n: {"x": floats(1, 4, n, n), "w": floats(16, 4, n // 4, n // 4)},
        100,
        1000,
        endless=True,
    ),
    "conv_3x3": LongRun("y = Conv(x, w)", lambda n: {"x": floats(1, 128, n, n), "w": floats(128, 128, 3, 3)}, 24, 700),
    "conv_long_filter": LongRun(
        "y = Conv(x, w)", lambda n: {"x": floats(1, 1, 2 * n), "w": floats(1, 1, n)}, 5_000, MILLION, endless=True
    ),
    "conv_depthwise": LongRun(
        "y = Conv <group = 2> (x, w)",
        lambda n: {"x": floats(1, 2, n, n), "w": floats(2, 1, n // 2, n // 2)},
        100,
        2000,
        endless=True,
    ),
    "conv_transpose": LongRun("y = ConvTranspose(x, x)", image, 30, 90),
    "attention": LongRun("y = Attention(x, x, x)", lambda n: {"x": floats(1, 1, n, 16)}, 1_000, 400_000, endless=True),
    "lstm": LongRun(
        "y = LSTM <hidden_size = 512> (x, w, r)",
        lambda n: {"x": floats(n, 1, 1), "w": floats(1, 2048, 1), "r": floats(1, 2048, 512)},
        30,
        20_000,
    ),
    "trees": LongRun(forest(), lambda n: {"x": floats(n, 1)}, 5_000, 10 * MILLION, endless=True),
    "max_pool": LongRun(f"y = MaxPool <{WINDOW}> (x)", image, 100, 2000, endless=True),
    "average_pool_f64": LongRun(
        f"y = AveragePool <{WINDOW}> (x)", lambda n: image(n, np.float64), 30, 1000, endless=True
    ),
    "nms": LongRun("y = NonMaxSuppression(boxes, scores, most)", boxes, 2_000, MILLION, endless=True),
    "roi_align": LongRun(
        "y = RoiAlign <output_height = 30, output_width = 30, sampling_ratio = 100> (x, corners, owners)",
        lambda n: {"x": floats(1, 8, 9, 9), "corners": floats(n, 4), "owners": np.zeros(n, np.int64)},
        1,
        1000,
        endless=True,
    ),
    "resize": LongRun(
        'y = Resize <mode = "cubic", antialias = 1> (x, "", "", sizes)',
        lambda n: {"x": floats(1, 1, n, n), "sizes": np.array([1, 1, 2, 2])},
        300,
        10_000,
    ),
    "det": LongRun("y = Det(x)", square, 100, 3000),
    "dft": LongRun("y = DFT(x)", lambda n: {"x": floats(n, 4099, 1)}, 20, 5000),
    "dft_long": LongRun("y = DFT(x)", lambda n: {"x": floats(1, n, 1)}, 1 << 16, 1 << 24),
    "dft_prime": LongRun("y = DFT(x)", lambda n: {"x": floats(1, n, 1)}, 20_011, 4_000_037),
    "stft": LongRun(
        "y = STFT(x, step, window)",
        lambda n: {"x": floats(1, n + 400, 1), "step": np.array(10), "window": floats(400)},
        3_000,
        MILLION,
    ),
    "lrn": LongRun("y = LRN <size = 65535> (x)", lambda n: {"x": floats(1, n, 1, 1)}, 100_000, 30 * MILLION),
    "hardmax": LongRun("y = Hardmax(x)", vector, 300_000, 100 * MILLION),
    "erf": LongRun("y = Erf(x)", vector, 300_000, 100 * MILLION),
    "pow": LongRun("y = Pow(x, x)", vector, 300_000, 100 * MILLION),
    "cast_to_string": LongRun("y = Cast <to = 8> (x)", vector, 20_000, 2 * MILLION),
    "transpose": LongRun("y = Transpose(x)", square, 300, 10_000),
    "softmax": LongRun("y = Softmax(x)", square, 300, 10_000),
    "reduce_sum": LongRun("y = ReduceSum(x)", vector, 300_000, 100 * MILLION),
    "reduce_prod": LongRun("y = ReduceProd(x)", vector, 300_000, 100 * MILLION),
    "arg_max": LongRun("y = ArgMax(x)", lambda n: {"x": shuffled(n)}, 300_000, 50 * MILLION),
    "cum_sum": LongRun("y = CumSum(x, axis)", lambda n: {"x": floats(n), "axis": np.array(0)}, 300_000, 100 * MILLION),
    "top_k": LongRun("z, y = TopK(x, k)", lambda n: {"x": floats(n), "k": np.array([n // 3])}, 200_000, 30 * MILLION),
    "unique": LongRun("y = Unique(x)", vector, 100_000, 10 * MILLION),
    "non_zero": LongRun("y = NonZero(x)", square, 300, 5000),
    "scatter": LongRun(
        'y = ScatterElements <reduction = "add"> (x, places, x)',
        lambda n: {"x": floats(n), "places": shuffled(n)},
        300_000,
        20 * MILLION,
    ),
}
