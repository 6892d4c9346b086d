"""Single operators on the shapes that real models give them.

A case is a node, or a few, in ONNX's text format, with its inputs. Those that are not `Fed` are constants.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cases import Array


@dataclass
class Fed:
    """Noise, or integers below `limit`."""

    dims: tuple[int, ...]
    dtype: Any = np.float32
    limit: int = 0

    def values(self) -> Array:
        random = np.random.default_rng(self.dims)
        noise = random.integers(self.limit, size=self.dims) if self.limit else random.standard_normal(self.dims)
        return noise.astype(self.dtype)


@dataclass
class Weight:
    """Made only when it is needed, since every benchmark's process imports this, and has its memory measured."""

    dims: tuple[int, ...]

    def __array__(self, *_: Any, **__: Any) -> Array:
        return Fed(self.dims).values() / np.float32(np.sqrt(np.prod(self.dims[1:])))


Case = tuple[str, dict[str, Fed | Weight | Array]]
CASES: dict[str, Case] = {}


def add(name: str, nodes: str, **inputs: Fed | Weight | Array) -> None:
    CASES[name] = nodes if " = " in nodes.split("<")[0] else f"y = {nodes}", inputs


def fed(*dims: int) -> Fed:
    return Fed(dims)


def ids(limit: int, *dims: int) -> Fed:
    return Fed(dims, np.int64, limit)


def weight(*dims: int) -> Weight:
    return Weight(dims)


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def floats(*values: float) -> Array:
    return np.array(values, np.float32)


MAP, IMAGE, TOKENS = fed(1, 64, 112, 112), fed(1, 3, 640, 640), fed(8, 128, 768)
SCORES, BOXES, AUDIO = fed(8, 12, 128, 128), fed(1, 84, 8400), fed(1, 64, 16000)

ACTIVATIONS = "Relu Sigmoid Tanh Exp Erf Gelu HardSwish HardSigmoid LeakyRelu Elu Selu Softplus Mish Softsign"

for op in f"{ACTIVATIONS} Abs Neg Sin Cos Atan Floor Round Sign Reciprocal IsNaN".split():
    add(op, f"{op}(x)", x=MAP)
for op in ("Log", "Sqrt"):
    add(op, f"a = Abs(x) y = {op}(a)", x=MAP)
for op in ["Add", "Mul", "Div", "Max", "Greater", "Equal"]:
    add(op, f"{op}(x, z)", x=MAP, z=Fed(MAP.dims, limit=99) if op == "Equal" else MAP)
    add(f"{op}_by_channel", f"{op}(x, z)", x=MAP, z=fed(1, 64, 1, 1))
add("Mul_by_pixel", "Mul(x, z)", x=MAP, z=fed(1, 1, 112, 112))
add("Sub_last_3", "Sub(x, z)", x=fed(1, 640, 640, 3), z=weight(3))
add("Sub_outer", "Sub(x, z)", x=fed(500, 1, 2), z=fed(1, 500, 2))
add("Mul_last_1", "Mul(x, z)", x=fed(100000, 4), z=fed(100000, 1))
add("Add_int64", "Add(x, z)", x=ids(99, 512, 512), z=ids(99, 512))
add("Mod_int64", "Mod(x, z)", x=ids(9999, 512, 512), z=ints(80))
add("Add_float64", "Add(x, x)", x=Fed((512, 1024), np.float64))
add("Pow_2", "Pow(x, z)", x=TOKENS, z=floats(2))
add("Pow_3", "Pow(x, z)", x=TOKENS, z=floats(3))
add("Pow_fraction", "a = Abs(x) y = Pow(a, z)", x=MAP, z=floats(0.3))
add("PRelu", "PRelu(x, z)", x=MAP, z=weight(64, 1, 1))
add("Clip", "Clip(x, low, high)", x=MAP, low=floats(0)[0], high=floats(6)[0])
add("Where_mask", "Where(c, x, z)", c=Fed((8, 1, 1, 128), bool, 2), x=SCORES, z=floats(-1e4))
add("Where", "Where(c, x, x2)", c=Fed(MAP.dims, bool, 2), x=MAP, x2=fed(1, 64, 112, 1))
add("And", "And(c, d)", c=Fed((8, 1, 512, 512), bool, 2), d=Fed((8, 1, 1, 512), bool, 2))
add("Cast_bytes", "Cast<to = 1>(x)", x=Fed(IMAGE.dims, np.uint8, 256))
add("Cast_int64", "Cast<to = 7>(x)", x=MAP)
add("Cast_float16", "Cast<to = 10>(x)", x=MAP)
add("Cast_bool", "Cast<to = 1>(x)", x=Fed(MAP.dims, bool, 2))

for op in ["ReduceMean", "ReduceSum", "ReduceMax", "ReduceL2", "ReduceSumSquare"]:
    add(f"{op}_last", f"{op}(x, axes)", x=TOKENS, axes=ints(-1))
    add(f"{op}_channels", f"{op}(x, axes)", x=MAP, axes=ints(1))
    add(f"{op}_pairs", f"{op}(x, axes)", x=fed(1000, 257, 2), axes=ints(-1))
add("ReduceLogSumExp", "ReduceLogSumExp(x, axes)", x=fed(64, 8000), axes=ints(-1))
add("ArgMax_last", "ArgMax<axis = -1>(x)", x=fed(80, 6625))
add("ArgMax_channels", "ArgMax<axis = 1>(x)", x=fed(1, 21, 256, 256))
add("CumSum_last", "CumSum(x, axis)", x=fed(256, 2048), axis=ints(1)[0])
add("CumSum_rows", "CumSum(x, axis)", x=fed(1, 50000, 9), axis=ints(1)[0])
add("TopK_300", "y, i = TopK(x, k)", x=fed(1, 672000), k=ints(300))
add("TopK_rows", "y, i = TopK(x, k)", x=fed(512, 1000), k=ints(5))
add("NonZero", "NonZero(x)", x=Fed((512, 512), bool, 2))
add("Softmax_last", "Softmax(x)", x=SCORES)
add("Softmax_channels", "Softmax<axis = 1>(x)", x=fed(1, 21, 256, 256))
add("Softmax_16", "Softmax<axis = 1>(x)", x=fed(1, 16, 4, 8400))
add("Softmax_pairs", "Softmax(x)", x=fed(1, 16800, 2))
add("LogSoftmax", "LogSoftmax(x)", x=fed(64, 8000))
add("LayerNormalization", "LayerNormalization(x, s, s)", x=TOKENS, s=weight(768))
add("LayerNormalization_narrow", "LayerNormalization(x, s, s)", x=fed(16384, 32), s=weight(32))
add("InstanceNormalization", "InstanceNormalization(x, s, s)", x=MAP, s=weight(64))
add("GroupNormalization", "GroupNormalization<num_groups = 8>(x, s, s)", x=MAP, s=weight(64))
add("BatchNormalization", "BatchNormalization(x, s, s, s, v)", x=MAP, s=weight(64), v=abs(fed(64).values()))
add("LpNormalization", "LpNormalization<axis = 1>(x)", x=MAP)
add("LRN", "LRN<size = 5>(x)", x=fed(1, 96, 55, 55))

add("Transpose_to_last", "Transpose<perm = [0, 2, 3, 1]>(x)", x=MAP)
add("Transpose_rgb_to_last", "Transpose<perm = [0, 2, 3, 1]>(x)", x=IMAGE)
add("Transpose_rgb_to_first", "Transpose<perm = [0, 3, 1, 2]>(x)", x=fed(1, 640, 640, 3))
add("Transpose_heads", "Transpose<perm = [0, 2, 1, 3]>(x)", x=fed(8, 128, 12, 64))
add("Transpose_windows", "Transpose<perm = [0, 1, 3, 2, 4, 5]>(x)", x=fed(1, 8, 7, 8, 7, 96))
add("Transpose_boxes", "Transpose<perm = [0, 2, 1]>(x)", x=BOXES)
add("DepthToSpace", 'DepthToSpace<blocksize = 2, mode = "CRD">(x)', x=MAP)
add("SpaceToDepth", "SpaceToDepth<blocksize = 2>(x)", x=IMAGE)
add("Concat_channels", "Concat<axis = 1>(x, x)", x=MAP)
add("Concat_last", "Concat<axis = -1>(x, x)", x=fed(12544, 32))
add("Concat_columns", "Concat<axis = -1>(x, x, x, x)", x=fed(100000, 1))
add("Split_last", "y, z, w = Split<axis = -1, num_outputs = 3>(x)", x=TOKENS)
add("Slice_last", "Slice(x, b, e, a)", x=fed(8, 12, 128, 64), b=ints(32), e=ints(64), a=ints(-1))
add("Slice_stride", "Slice(x, b, e, a, s)", x=IMAGE, b=ints(0, 1), e=ints(640, 640), a=ints(2, 3), s=ints(2, 2))
add("Slice_column", "Slice(x, b, e, a)", x=fed(200000, 4), b=ints(1), e=ints(2), a=ints(1))
add("Slice_reverse", "Slice(x, b, e, a, s)", x=AUDIO, b=ints(-1), e=ints(-99999), a=ints(2), s=ints(-1))
for mode in ("constant", "reflect", "edge"):
    add(f"Pad_{mode}", f'Pad<mode = "{mode}">(x, p)', x=MAP, p=ints(0, 0, 1, 1, 0, 0, 1, 1))
add("Pad_pairs", "Pad(x, p)", x=fed(1000, 512, 1), p=ints(0, 0, 0, 0, 0, 1))
add("Pad_channels_last", "Pad(x, p)", x=fed(1, 224, 224, 3), p=ints(0, 3, 3, 0, 0, 3, 3, 0))
add("Expand", "Expand(x, s)", x=fed(8, 1, 1, 512), s=ints(8, 1, 512, 512))
add("Expand_last", "Expand(x, s)", x=fed(100000, 1), s=ints(100000, 4))
add("Tile", "Tile(x, r)", x=fed(1, 300, 1), r=ints(8, 1, 256))
add("Trilu", "Trilu(x)", x=fed(1024, 1024))
add("Gather_rows", "Gather(w, i)", w=weight(30000, 768), i=ids(30000, 8, 128))
add("Gather_last", "Gather<axis = -1>(x, i)", x=fed(512, 1024), i=ids(1024, 512))
add("Gather_frames", "Gather<axis = 1>(x, i)", x=fed(1, 160000), i=ids(160000, 1000, 400))
add("GatherElements_last", "GatherElements<axis = -1>(x, i)", x=fed(12, 128, 512), i=ids(512, 12, 128, 128))
add("GatherElements_rows", "GatherElements<axis = 1>(x, i)", x=fed(1, 8400, 256), i=ids(8400, 1, 900, 256))
add("GatherND", "GatherND(x, i)", x=fed(256, 256, 8), i=ids(256, 50000, 2))
add("ScatterND", 'ScatterND<reduction = "max">(x, i, u)', x=fed(4096, 256), i=ids(4096, 1000, 1), u=fed(1000, 256))
add("ScatterElements", 'ScatterElements<reduction = "max">(x, i, x)', x=fed(2048, 64), i=ids(2048, 2048, 64))
add("OneHot", "OneHot(i, depth, v)", i=ids(256, 4096), depth=ints(256), v=floats(0, 1))
add("Compress", "Compress<axis = 0>(x, c)", x=fed(25200, 85), c=Fed((25200,), bool, 2))

for mode in ("nearest", "linear", "cubic"):
    add(f"Resize_{mode}", f'Resize<mode = "{mode}">(x, "", s)', x=fed(1, 64, 56, 56), s=floats(1, 1, 2, 2))
add("Resize_masks", 'Resize<mode = "linear">(x, "", s)', x=fed(1, 21, 64, 64), s=floats(1, 1, 8, 8))
add("Resize_down", 'Resize<mode = "linear">(x, "", s)', x=IMAGE, s=floats(1, 1, 0.35, 0.35))
add("Resize_channels_last", 'Resize<mode = "linear">(x, "", s)', x=fed(1, 56, 56, 64), s=floats(1, 2, 2, 1))
add("Resize_audio", 'Resize<mode = "linear">(x, "", s)', x=fed(1, 9, 400), s=floats(1, 1, 300))
add("GridSample", "GridSample(x, g)", x=fed(8, 32, 80, 80), g=fed(8, 300, 4, 2))
add("GridSample_flow", "GridSample(x, g)", x=fed(1, 3, 256, 256), g=fed(1, 256, 256, 2))
add(
    "RoiAlign",
    "RoiAlign<output_height = 7, output_width = 7, sampling_ratio = 2>(x, r, b)",
    x=fed(1, 256, 50, 50),
    r=np.sort(Fed((100, 4), limit=50).values()),
    b=ids(1, 100),
)
add(
    "NonMaxSuppression",
    "NonMaxSuppression(b, s, most, iou, least)",
    b=Fed((1, 8400, 4), limit=640),
    s=fed(1, 80, 8400),
    most=ints(100),
    iou=floats(0.5),
    least=floats(2.5),
)

add("MaxPool_3x3", "MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(x)", x=MAP)
add("MaxPool_5x5", "MaxPool<kernel_shape = [5, 5], pads = [2, 2, 2, 2]>(x)", x=fed(1, 256, 20, 20))
add("MaxPool_31x31", "MaxPool<kernel_shape = [31, 31], pads = [15, 15, 15, 15]>(x)", x=fed(1, 1, 256, 256))
add("MaxPool_heatmap", "MaxPool<kernel_shape = [9, 9], pads = [4, 4, 4, 4]>(x)", x=fed(1, 1, 480, 640))
add("MaxPool_1d", "MaxPool<kernel_shape = [3], strides = [3]>(x)", x=AUDIO)
add("MaxPool_indices", "y, i = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)", x=MAP)
add("AveragePool_2x2", "AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(x)", x=MAP)
add("AveragePool_3x3", "AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x)", x=fed(1, 192, 35, 35))
add("AveragePool_rgb", "AveragePool<kernel_shape = [11, 11]>(x)", x=fed(1, 3, 256, 256))
add("GlobalAveragePool", "GlobalAveragePool(x)", x=MAP)

add("Conv_stem", "Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, w)", x=IMAGE, w=weight(16, 3, 3, 3))
add("Conv_1x1", "Conv(x, w)", x=MAP, w=weight(64, 64, 1, 1))
add("Conv_to_rgb", "Conv<pads = [1, 1, 1, 1]>(x, w)", x=MAP, w=weight(3, 64, 3, 3))
add("Conv_blur", "Conv<group = 3>(x, w)", x=fed(1, 3, 256, 256), w=weight(3, 1, 11, 11))
add("Conv_gray", "Conv(x, w)", x=fed(1, 1, 480, 640), w=weight(1, 1, 3, 3))
add("Conv_depthwise_7x7", "Conv<group = 64, pads = [3, 3, 3, 3]>(x, w)", x=MAP, w=weight(64, 1, 7, 7))
add("Conv_multiplier", "Conv<group = 64>(x, w)", x=fed(1, 64, 56, 56), w=weight(128, 1, 3, 3))
add("Conv_grouped", "Conv<group = 32, pads = [1, 1, 1, 1]>(x, w)", x=fed(1, 128, 56, 56), w=weight(128, 4, 3, 3))
add(
    "Conv_dilated",
    "Conv<dilations = [6, 6], pads = [6, 6, 6, 6]>(x, w)",
    x=fed(1, 256, 33, 33),
    w=weight(128, 256, 3, 3),
)
add("Conv_fed_weights", "Conv(x, w)", x=fed(1, 256, 26, 26), w=fed(10, 256, 4, 4))
add("Conv_filterbank", "Conv<strides = [160]>(x, w)", x=fed(1, 1, 160000), w=weight(402, 1, 400))
add("Conv_1d_depthwise", "Conv<group = 256, pads = [15, 15]>(x, w)", x=fed(1, 256, 1000), w=weight(256, 1, 31))
add("Conv_3d", "Conv<pads = [1, 1, 1, 1, 1, 1]>(x, w)", x=fed(1, 16, 24, 24, 24), w=weight(16, 16, 3, 3, 3))
add("ConvTranspose_2x2", "ConvTranspose<strides = [2, 2]>(x, w)", x=fed(1, 64, 56, 56), w=weight(64, 32, 2, 2))
add("ConvTranspose_4x4", "ConvTranspose<strides = [2, 2]>(x, w)", x=fed(1, 64, 56, 56), w=weight(64, 64, 4, 4))
add("ConvTranspose_to_mask", "ConvTranspose<strides = [2, 2]>(x, w)", x=fed(1, 24, 320, 320), w=weight(24, 1, 2, 2))
add("ConvTranspose_vocoder", "ConvTranspose<strides = [8]>(x, w)", x=fed(1, 256, 400), w=weight(256, 128, 16))
add("ConvTranspose_istft", "ConvTranspose<strides = [256]>(x, w)", x=fed(1, 1026, 200), w=weight(1026, 1, 1024))
add("ConvTranspose_depthwise", "ConvTranspose<group = 64, strides = [2, 2]>(x, w)", x=MAP, w=weight(64, 1, 4, 4))
add("ConvTranspose_filter", "ConvTranspose<group = 64, strides = [2]>(x, w)", x=AUDIO, w=weight(64, 1, 12))

add("MatMul_row", "MatMul(x, w)", x=fed(1, 2048), w=weight(2048, 2048))
add("MatMul_fed", "MatMul(x, z)", x=fed(512, 256), z=fed(256, 512))
add("MatMul_windows", "MatMul(x, z)", x=fed(192, 49, 32), z=fed(192, 32, 49))
add("MatMul_3x3", "MatMul(x, z)", x=fed(20000, 3, 3), z=fed(20000, 3, 3))
add("MatMul_points", "MatMul(x, w)", x=fed(200000, 3), w=weight(3, 3))
add("MatMul_column", "MatMul(x, z)", x=fed(4096, 384), z=fed(384, 1))
add("MatMul_left_weight", "MatMul(w, x)", w=weight(80, 201), x=fed(1, 201, 3000))
add("MatMul_float64", "MatMul(x, z)", x=Fed((256, 512), np.float64), z=Fed((512, 256), np.float64))
add("MatMul_float64_row", "MatMul(x, z)", x=Fed((1, 1024), np.float64), z=Fed((1024, 1024), np.float64))
add("Gemm_transposed", "Gemm<transB = 1>(x, z)", x=fed(64, 384), z=fed(4096, 384))
add("Einsum_masks", 'Einsum<equation = "bqc,bchw->bqhw">(x, z)', x=fed(1, 100, 64), z=MAP)
add("Einsum_relative", 'Einsum<equation = "bhwc,hkc->bhwk">(x, z)', x=fed(300, 14, 14, 64), z=fed(14, 14, 64))
for op, gates in (("LSTM", 4), ("GRU", 3)):
    w, r = weight(1, gates * 128, 128), weight(1, gates * 128, 128)
    add(op, f"{op}<hidden_size = 128>(x, w, r)", x=fed(200, 1, 128), w=w, r=r)
    add(f"{op}_batch", f"{op}<hidden_size = 128>(x, w, r)", x=fed(50, 32, 128), w=w, r=r)
for size in (400, 512):
    add(f"STFT_{size}", "STFT(x, step, w)", x=fed(1, 160000, 1), step=ints(160)[0], w=weight(size))
add("DFT_inverse", "DFT<inverse = 1>(x)", x=fed(500, 1024, 2))
