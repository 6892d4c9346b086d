"""Damaged files and impossible models are refused with a message that names the cause, and never crash."""

import bz2
import contextlib
import gzip
import io
import json
import lzma
import os
import pickle
import struct
import tarfile
import zipfile

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, helper, numpy_helper

from binding import INVALID_ARGUMENT, OUT_OF_RANGE, RESOURCE_EXHAUSTED, UNIMPLEMENTED, CameoError, Model
from support import field, noise, parse, refused, run

ROUNDS = int(os.environ.get("CAMEO_ROUNDS", "12"))
X = noise(2, 3, 4)
EXTREMES = [-(2**63), 1 - 2**63, -(2**31), -5, -1, 0, 1, 2, 2**31 - 1, 2**31, 2**40, 2**62, 2**63 - 1]


def on_x(nodes, opset=21, declared="[2, 3, 4]", **initializers):
    return parse(f"g (float{declared} x) => (y) {{ {nodes} }}", opset, **initializers)


def sound_model():
    nodes = """
        c = Conv <pads = [1, 1]> (x, w)
        s = Shape <end = 1> (c)
        dims = Concat <axis = 0> (s, rest)
        r = Reshape(c, dims)
        y = If(flag) <then_branch = a () => (t) { t = Softmax <axis = 1> (r) },
                      else_branch = b () => (e) { e = Neg(r) }>
    """
    return on_x(nodes, declared="[n, 3, 4]", w=noise(1, 3, 3), rest=[-1], flag=True).SerializeToString()


def zipped(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, sound_model())
    return buffer.getvalue()


def safetensors():
    header = json.dumps({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(4)


def tarred():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.onnx"))
    return buffer.getvalue()


# By what each is, and what to do about it.
OTHER_FILES = {
    "empty; download": b"",
    "filled with zeros.*; download": bytes(5000),
    "Git LFS pointer; `git lfs pull`": b"version https://git-lfs.github.com/spec/v1\noid sha256:"
    + b"ab" * 32
    + b"\nsize 1\n",
    "git-annex pointer; `git annex get`": b"/annex/objects/SHA256E-s123--abab.onnx\n",
    "DVC pointer; `dvc pull`": b"outs:\n- md5: abab\n  path: model.onnx\n",
    "gzip; decompress": gzip.compress(sound_model()),
    "xz; decompress": lzma.compress(sound_model()),
    "bzip2; decompress": bz2.compress(sound_model()),
    "tar archive; extract": tarred(),
    "HTML page.*; download the raw file": b"\n<!DOCTYPE html><html><body>Not found</body></html>",
    "HTML page.*; download": b"\xef\xbb\xbf<!-- a proxy's page -->\n<HTML>Sign in</HTML>",
    "XML.*; read it": b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>',
    "OpenVINO model; use the .onnx": b'<?xml version="1.0"?>\n<net name="g" version="11"></net>',
    "JSON text; check": b'{"error": "no such model"}',
    "plain text; check": b"Entry not found",
    "UTF-16.*PowerShell.*; download": sound_model().decode("latin-1").encode("utf-16"),
    "ONNX written as text; load": str(on_x("y = Neg(x)")).encode(),
    "ONNX written as text; .*binary": onnx.printer.to_text(on_x("y = Neg(x)")).encode(),
    "zip archive; extract": zipped("model.onnx"),
    "PyTorch checkpoint; export the model to ONNX, with": zipped("archive/data.pkl"),
    "pickle, such as a PyTorch checkpoint; export": pickle.dumps({"w": [1.0]}, 2),
    "pickle; export": pickle.dumps({"w": [1.0]}, 5),
    "safetensors.*; export": safetensors(),
    "GGUF.*; export": b"GGUF" + struct.pack("<IQQ", 3, 0, 0),
    "TensorFlow Lite model; convert": b"\x1c\0\0\0TFL3" + bytes(24),
    "truncated: it has 150 bytes.*; download": sound_model()[:150],
    "incomplete, with a zero at byte.*; download": sound_model() + bytes(100),
    "a protobuf of another kind": b"\x08\x01" + field(2, bytes(range(1, 99))),
}


@pytest.mark.parametrize("kind", OTHER_FILES)
def test_a_file_of_another_kind_is_named_with_what_to_do(kind, tmp_path):
    (tmp_path / "model.onnx").write_bytes(OTHER_FILES[kind])
    for source in (tmp_path / "model.onnx", OTHER_FILES[kind]):
        with refused(INVALID_ARGUMENT, f"it is .*{kind}"):
            Model(source)


def test_what_is_no_file_is_named_and_never_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with refused(INVALID_ARGUMENT, "it is a folder; give the path of a file"):
        Model(tmp_path)
    for path in (tmp_path / "pipe", os.devnull):
        with refused(INVALID_ARGUMENT, "not a regular file; copy"):
            Model(path)


def nested(depth):
    """Written as bytes, since protobuf's own library stops at such depths."""
    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    return on_x("y = Neg(x)").SerializeToString() + field(7, graph)


def with_weight(**changes):
    model = on_x("y = Add(x, w)", w=noise(4))
    model.graph.initializer[0].MergeFrom(type(model.graph.initializer[0])(**changes))
    return model


def with_node(op_type, *attributes):
    model = on_x("")
    model.graph.node.add(op_type=op_type, input=["x"], output=["y"], attribute=attributes)
    return model


def without_opsets():
    model = on_x("y = Neg(x)")
    del model.opset_import[0]
    return model


def forest(true_ids="1, 0, 0", class_ids="0, 1"):
    return on_x(f"""rows = Flatten(x)
    y, scores = ai.onnx.ml.TreeEnsembleClassifier <
        classlabels_int64s = [0, 1], nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [0, 0, 0],
        nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [0.0, 0.0, 0.0],
        nodes_truenodeids = [{true_ids}], nodes_falsenodeids = [2, 0, 0],
        class_treeids = [0, 0], class_nodeids = [1, 2], class_ids = [{class_ids}], class_weights = [1.0, 1.0]
    > (rows)""")


def branching(then_branch, else_branch="e () => (x) {}", condition="c"):
    nodes = f"c = Greater(w, w) d = ReduceSum(x) e = Less(d, d) y = If({condition}) "
    return on_x(f"{nodes} <then_branch = {then_branch}, else_branch = {else_branch}>", w=noise(2))


AXIS = helper.make_attribute("axis", 1)
MUTUAL = """g (float[2, 3, 4] x) => (y) { y = local.F(x) }
<domain: "local", opset_import: ["local": 1]> F (x) => (y) { y = local.G(x) }
<domain: "local", opset_import: ["local": 1]> G (x) => (y) { y = local.F(x) }"""
RECURSIVE = """g (float[2, 3, 4] x) => (y) { y = local.F(x) }
<domain: "local", opset_import: ["local": 1]> F (x) => (y) { y = local.F(x) }"""

INVALID = {
    '"axis" must be an integer': on_x("y = Softmax <axis = 1.0> (x)"),
    "Softmax.*axis 3 is out of range": on_x("y = Softmax <axis = 3> (x)"),
    r"Add.*\[2, 3, 4\] and \[5\] do not broadcast": on_x("y = Add(x, w)", w=noise(5)),
    "Add.*input 1 is int64": on_x("y = Add(x, w)", w=[1]),
    "Add.*input 1 is missing": on_x("y = Add(x)"),
    "Conv.*group": on_x("y = Conv <group = 2> (x, w)", w=noise(2, 1, 1)),
    "Conv.*stride": on_x("y = Conv <strides = [0]> (x, w)", w=noise(2, 3, 1)),
    'cycle through node "[ab]"': on_x("y = Neg(a) a = Add(x, b) b = Neg(a)"),
    '"w".*takes 16 bytes, not 5': with_weight(raw_data=bytes(5)),
    '"w".*negative': with_weight(dims=[-1]),
    "Div.*divided by zero": on_x("i = Cast <to = 6> (x) y = Div(i, w)", w=np.int32(0)),
    "Mod.*divided by zero": on_x("i = Cast <to = 6> (x) y = Mod(i, w)", w=np.int32(0)),
    "MatMul.*cannot be multiplied": on_x("y = MatMul(x, w)", w=noise(5, 2)),
    "Gemm.*must have 2 dims": on_x("y = Gemm(x, w)", w=noise(4, 2)),
    "Gemm.*do not broadcast": on_x("y = Gemm(x, w, c)", 29, w=noise(4, 1), c=noise(5)),
    "LayerNormalization.*do not broadcast": on_x("y = LayerNormalization(x, w)", w=noise(2, 1, 1, 4)),
    'Concat.*"axis" is missing': on_x("y = Concat(x, x)"),
    "Reshape.*cannot be reshaped": on_x("y = Reshape(x, w)", w=[5, -1]),
    "Pad.*cropped to nothing": on_x('y = Pad <mode = "edge"> (x, w)', w=[0, 0, -4, 0, 0, 2]),
    "Cast.*not a number": on_x("n = Cast <to = 1> (w) y = Add(x, n)", w=np.array(["one"], object)),
    'output.*nothing defines.*"y"': on_x("z = Neg(x)"),
    'nothing defines.*"ghost"': on_x("y = Add(x, ghost)"),
    '"y" is defined twice': on_x("y = Neg(x) y = Abs(x)"),
    '"x" is defined twice': on_x("x = Neg(w) y = Abs(x)", w=noise(1)),
    'cycle through node "y"': on_x("y = Add(x, y)"),
    'cycle through node "y" .If': branching("t () => (r) { r = Neg(y) }", condition="e"),
    'If.*nothing defines.*"ghost"': branching("t () => (r) { r = Neg(ghost) }", condition="e"),
    "If.*one branch gives int64": branching("t () => (r) { r = Shape(x) }", condition="e"),
    "If.*has 1 inputs, and must have 0": branching("t (a) => (a) {}", condition="e"),
    "If.*single value": branching("t () => (x) {}"),
    "Loop.*subgraph has 1 inputs": on_x('y = Loop("", "", x) <body = b (i) => (i) {}>'),
    "TreeEnsembleClassifier.*cycle": forest(true_ids="0, 0, 0"),
    "TreeEnsembleClassifier.*77": forest(true_ids="77, 0, 0"),
    "TreeEnsembleClassifier.*1000": forest(class_ids="0, 1000"),
    "TreeEnsembleClassifier.*has 2 values, not 3": forest(true_ids="1, 0"),
    "names no operator": with_node(""),
    '"axis" is given twice': with_node("Softmax", AXIS, AXIS),
    '"axis".*has no value': with_node("Softmax", AttributeProto(name="axis")),
    '"axis".*not of the type that it states': with_node("Softmax", AttributeProto(name="axis", type="INT", f=1)),
    '"axis" is a reference': with_node("Softmax", AttributeProto(name="axis", type="INT", ref_attr_name="a")),
    "imports no opset": without_opsets(),
    "declares no outputs": parse("g (float[2, 3, 4] x) => () { y = Neg(x) }"),
    '"w".*dims .4, 1000000000. takes': with_weight(dims=[10**9]),
    '"w".*take 4 strings, not 0': with_weight(data_type=onnx.TensorProto.STRING),
    '"w".*element type': with_weight(data_type=-1),
    "Relu.*2 inputs": on_x("y = Relu(x, x)"),
    "Transpose.*twice": on_x("y = Transpose <perm = [0, 1, 1]> (x)"),
    "Slice.*step": on_x("y = Slice(x, w, w, w, w)", w=[0]),
    "Range.*(step|delta)": on_x("y = Range(w, w, w)", w=0),
    "Split.*cannot be split": on_x("y, z = Split(x, w)", w=[1, 5]),
    "TopK.*9": on_x("y, z = TopK(x, w)", w=[9]),
    "MaxPool.*kernel": on_x("y = MaxPool <kernel_shape = [0]> (x)"),
    "Resize.*positive": on_x('y = Resize(x, "", w)', w=np.float32([1, 1, np.nan])),
    "Einsum": on_x('y = Einsum <equation = "ab->c"> (x)'),
}
TOO_LARGE = {
    "ConstantOfShape.*memory": on_x("y = ConstantOfShape(w)", w=[2**23, 2**23]),
    "Tile.*memory": on_x("y = Tile(x, w)", w=[2**14] * 3),
    "Expand.*too large": on_x("y = Expand(x, w)", w=[2**62, 2**62, 1, 1, 1]),
    "nested more than": nested(5000),
    "nested": nested(60),
    '"w".*too large': with_weight(dims=[2**62, 2**62]),
    '"w".*rank of 101': with_weight(dims=[1] * 100),
    '"x".*too large': on_x("y = Neg(x)", declared=f"[{2**40}, {2**40}]"),
    "Range.*(memory|too large)": on_x("y = Range(w, limit, step)", w=0, limit=2**46, step=1),
    "Pad.*(memory|too large)": on_x("y = Pad(x, w)", w=[2**14] * 6),
    "or recursive": parse(MUTUAL, opsets={"local": 1}),
    "recursive": parse(RECURSIVE, opsets={"local": 1}),
}
UNKNOWN = {
    "opset 500, past the newest": on_x("y = Neg(x)", 500),
    "Neg .domain org.example": on_x("y = org.example.Neg(x)"),
    "Polish": on_x("y = Polish(x)"),
    'Neg.*"gently" is not supported': on_x("y = Neg <gently = 1> (x)"),
    '"w".*unknown type 99': with_weight(data_type=99),
}
OUTSIDE = {
    "Gather.*index 70 is out of range": on_x("y = Gather(x, w)", w=[0, 70]),
    "GatherND.*index -4": on_x("y = GatherND(x, w)", w=[[0, -4]]),
    "ScatterElements.*index 2": on_x("y = ScatterElements(x, w, u)", w=[[[2]]], u=noise(1, 1, 1)),
}
FAULTS = {INVALID_ARGUMENT: INVALID, RESOURCE_EXHAUSTED: TOO_LARGE, UNIMPLEMENTED: UNKNOWN, OUT_OF_RANGE: OUTSIDE}


@pytest.mark.parametrize(("code", "message"), [(code, message) for code in FAULTS for message in FAULTS[code]])
def test_a_fault_is_named(code, message):
    with refused(code, message):
        run(FAULTS[code][message], x=X)


def survive(model, **feeds):
    """It may run or be refused. An internal error is no CameoError."""
    with contextlib.suppress(CameoError, UnicodeDecodeError):
        Model(model, memory_limit="8M").run(feeds)


def test_every_truncation_is_refused():
    whole = on_x("r = Relu(x) y = MatMul(r, w)", w=noise(4, 260))
    del whole.opset_import[1:]
    whole = whole.SerializeToString()
    run(whole, x=X)
    for size in range(len(whole)):
        with refused(INVALID_ARGUMENT, "truncated|incomplete|empty"):
            Model(whole[:size])


def test_no_change_of_bytes_crashes():
    whole, random = sound_model(), np.random.default_rng(0)
    run(whole, x=X)
    for _ in range(200 * ROUNDS):
        damaged = bytearray(whole)
        for at in random.integers(len(whole), size=random.integers(1, 4)):
            damaged[at] = random.choice([damaged[at] ^ 1 << random.integers(8), random.integers(256), 0, 1, 0x7F])
        survive(bytes(damaged), x=X)


LISTS = {"one": [1], "two": [2], "zero": [0], "each": [1, 2, 1], "pads": [0, 1, 0, 1, 0, 2]}
LISTS |= {"dims": [2, 12, -1], "full": [2, 3, 4], "pair": [1, 2], "tuples": [[1, 0]], "places": [[[1, 0]]]}
LISTS |= {"first": 0, "step": 1, "limit": 5, "flags": [True, False], "steps": noise(2, 1, 4), "row": noise(1, 4)}
LISTS |= {"gain": noise(4), "lanes": noise(3), "bits": noise(1, 1, 2), "matrix": noise(4, 5), "cube": noise(2, 4, 2, 2)}
SOUND_NODES = """
    y = Reshape <allowzero = 0> (x, dims)
    y = Flatten <axis = 1> (x)
    u = Unsqueeze(x, one) y = Squeeze(u, one)
    y = Shape <start = 0, end = 2> (x)
    y = Transpose <perm = [0, 2, 1]> (x)
    y = Expand(x, full)
    y = Tile(x, each)
    y = DepthToSpace <blocksize = 2> (cube)
    y = SpaceToDepth <blocksize = 2> (cube)
    y = Concat <axis = 1> (x, steps)
    y, z = Split <axis = 1> (x, pair)
    z, y = Split <axis = 1, num_outputs = 2> (x)
    y = Slice(x, zero, two, one, stride)
    s = Shape(x) t = Slice(s, zero, two, "", one) u = Mul(t, pair) v = Div(u, stride) y = ConstantOfShape(v)
    s = Shape(x) t = Gather(s, step) y = Range(first, t, limit)
    y = Pad(x, pads)
    y = Pad <mode = "reflect"> (x, pair, "", one)
    y = Pad <mode = "wrap"> (x, pair, "", two)
    y = Pad <mode = "edge"> (x, pads)
    y = CenterCropPad <axes = [1, 2]> (x, pair)
    y = Trilu(x, step)
    y = ReverseSequence <batch_axis = 0, time_axis = 1> (x, pair)
    y = Gather <axis = 1> (x, pair)
    y = GatherElements <axis = 2> (x, places)
    y = GatherND <batch_dims = 0> (x, tuples)
    y = ScatterElements <axis = 2, reduction = "mean"> (x, places, bits)
    y = ScatterND <reduction = "add"> (x, tuples, row)
    y = TensorScatter <axis = 1> (x, steps, pair)
    y = TensorScatter <axis = 1, mode = "circular"> (x, steps, pair)
    y = Compress <axis = 1> (x, flags)
    y = NonZero(x)
    y = ConstantOfShape(each)
    y = Range(first, limit, step)
    y = EyeLike <k = 1, dtype = 1> (matrix)
    y = OneHot <axis = 1> (tuples, limit, pair)
    y = Cast <to = 3> (x)
    y = BitCast <to = 6> (x)
    a = Div(pair, one) b = Mod(a, two) c = Pow(b, limit) d = Abs(c) y = BitShift <direction = "LEFT"> (d, step)
    y = Clip(full, first, limit)
    y = Where(flags, bits, bits)
    y = ReduceSum <keepdims = 0> (x, pair)
    y = ReduceMax(x, one)
    y = ReduceMean(places, two)
    y = ReduceLogSumExp(x, zero)
    y = Softmax <axis = 1> (x)
    y, m, d = LayerNormalization <axis = 2, stash_type = 1> (x, gain)
    y = GroupNormalization <num_groups = 3> (x, lanes, lanes)
    y = InstanceNormalization(x, lanes, lanes)
    y = BatchNormalization <training_mode = 1> (x, lanes, lanes, lanes, lanes)
    y = MeanVarianceNormalization <axes = [0, 2]> (x)
    y = MatMul(x, matrix)
    t = Transpose <perm = [0, 2, 1]> (x) y = MatMul(x, t)
    y = MatMul(tuples, pair)
    y = Gemm <transA = 0, transB = 1> (x, row, term)
"""
LISTS |= {"stride": [1], "term": noise(1)}


def twisted(random, array):
    """With extreme integers, or other dims, or another type."""
    kind = random.integers(6)
    if kind == 0:
        return np.resize(array, random.integers(4, size=random.integers(5)))
    if kind == 1 and array.ndim:
        # An empty tensor costs nothing, however large its other dims.
        dims = list(array.shape)
        dims[random.integers(array.ndim)] *= random.choice([1, 2**36])
        dims[random.integers(array.ndim)] = 0
        return np.empty(dims, array.dtype)
    if kind == 2 and random.integers(3) == 0:
        return array.astype(random.choice(["f2", "f8", "u1", "i4", "u8", "?"]))
    if array.dtype == np.int64:
        return np.where(random.random(array.shape) < 0.6, random.choice(EXTREMES, array.shape), array)
    return array


@pytest.mark.parametrize("nodes", SOUND_NODES.strip().split("\n    "))
def test_no_extreme_attribute_or_operand_crashes(nodes):
    random = np.random.default_rng(list(nodes.encode()))
    run(on_x(nodes, 29, **LISTS), x=X)
    for _ in range(10 * ROUNDS):
        model = on_x(nodes, 29)
        for attribute in (attribute for node in model.graph.node for attribute in node.attribute):
            if attribute.type == AttributeProto.INT and random.random() < 0.3:
                attribute.i = random.choice(EXTREMES)
            elif attribute.ints and random.random() < 0.3:
                attribute.ints[:] = twisted(random, np.int64(attribute.ints)).astype(np.int64).ravel()
        del model.graph.input[:]
        operands, feeds = {"x": X, **LISTS}, {}
        for name in sorted({name for node in model.graph.node for name in node.input} & operands.keys()):
            array = np.asarray(operands[name])
            array = twisted(random, array) if random.random() < 0.5 else array
            if random.random() < 0.4:
                model.graph.initializer.append(numpy_helper.from_array(array, name))
                continue
            dims, feeds[name] = [array.shape, [None] * array.ndim, None][random.integers(3)], array
            model.graph.input.append(
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), dims)
            )
        survive(model, **feeds)
