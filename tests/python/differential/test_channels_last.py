"""What the optimizer moves transpositions past, joins into formulas, or splits among threads."""

import numpy as np
import pytest

from harness import Node, differential
from support import parse

STEPS = {
    "resized": 'b = Resize<mode="linear">(a, , scales)',
    "resized to sizes": 'shape = Shape(x) b = Resize<mode="cubic">(a, , , shape)',
    "resized along axes": "b = Resize<axes=[-1, 2]>(a, , , sizes)",
    "split": "p, q = Split<axis=1, num_outputs=2>(a) b = Concat<axis=1>(q, p)",
    "sliced": "b = Slice(a, one, far, last, two)",
    "sliced without axes": "b = Slice(a, zeros, ends)",
    "padded": 'b = Pad<mode="edge">(a, sizes, , last)',
    "padded with zeros": "b = Pad(a, widths, , pixel_axes)",
    "gathered": "b = Gather<axis=1>(a, order)",
    "softmax": "b = Softmax<axis=1>(a)",
    "softmax of pixels": "b = LogSoftmax<axis=2>(a)",
    "ranked": "r = ArgMax<axis=1>(a) c = Cast<to=1>(r) b = Mul(a, c)",
    "mixed": "b = Sub(x, a)",
    "instances": "b = InstanceNormalization(a, each, other)",
    "groups": "b = GroupNormalization<num_groups=3>(a, each, other)",
    "groups spelled out": """g = Reshape(a, grouped) n = InstanceNormalization(g, three, three)
        shape = Shape(a) b = Reshape(n, shape)""",
    "shuffled": """shape = Shape(a) pixels = Shape<start=2>(a) apart = Concat<axis=0>(halves, pixels)
        s = Reshape(a, apart) t = Transpose<perm=[0, 2, 1, 3, 4]>(s) b = Reshape(t, shape)""",
    "tokens": """shape = Shape(a) f = Reshape(a, flat) t = Transpose<perm=[0, 2, 1]>(f) n = LayerNormalization(t, each)
        u = Transpose<perm=[0, 2, 1]>(n) b = Reshape(u, shape)""",
    "to space": 'wide = Concat<axis=1>(a, x, x, a) b = DepthToSpace<blocksize=2, mode="CRD">(wide)',
    "responses": "n = ReduceL2(a, pixel_axes) m = Mul(a, n) k = Mul(m, column) b = Add(a, k)",
}


@pytest.mark.parametrize("step", STEPS)
@differential
def test_between_convolutions(draw, step):
    dims = [draw.int(1, 2), 12, draw.int(2, 23), draw.int(2, 23)]
    declared = ", ".join(draw.pick(f"D{axis}", str(dim)) if axis != 1 else "12" for axis, dim in enumerate(dims))
    lists = {
        "sizes": [3, 5],
        "widths": [draw.int(-1, 3), *(draw.int(0, 3) for _ in range(3))],
        "one": [1],
        "two": [2],
        "far": [99],
        "last": [-1],
        "zeros": [0, 0, 1],
        "ends": [9, 12, 9],
        "order": draw.random.permutation(12),
        "grouped": [0, 3, -1],
        "halves": [0, 2, 6],
        "flat": [0, 12, -1],
        "pixel_axes": [2, 3],
    }
    sizes = {"w": [12, 12, 1, 1], "each": [12], "other": [12], "three": [3], "column": [12, 1, 1]}
    constants = {name: np.array(values, np.int64) for name, values in lists.items()}
    constants |= {name: draw.array(size) / 3 for name, size in sizes.items()}
    text = f"g (float[{declared}] x) => (y) {{ a = Conv(x, w) {STEPS[step]} y = Conv(b, w) }}"
    x = draw.array(dims)
    if step == "ranked":  # exact sums, so that rounding decides no rank
        x, constants["w"] = (np.round(array * 64) / 64 for array in (x, constants["w"]))
    return parse(text, scales=np.float32([1, 1, 2, 1.5]), **constants), {"x": x}


@differential
def test_large_images_alone(draw):
    channels, size = draw.pick(1, 2, 3, 4, 21), draw.pick([draw.int(30_000, 50_000)], [draw.int(150, 230), 211])
    dims, window = [draw.int(1, 2), channels, *size], [draw.int(1, 4) for _ in size]
    x, pads = draw.array(dims), [draw.int(0, taps - 1) for taps in window * 2]
    shape = f"kernel_shape={window}, pads={pads}, strides={[draw.pick(1, 1, 2) for _ in size]}"
    node, weights = draw.pick(
        (f"Conv<group={channels}, {shape}>(x, w, b)", [channels, 1, *window]),
        (f"Conv<{shape}>(x, w, b)", [channels, channels, *window]),
        (f"MaxPool<{shape}>(x)", [1]),
    )
    declared = ", ".join(draw.pick("?", str(dim)) for dim in dims)
    text = f"g (float[{declared}] x) => (y) {{ a = {node} y = {draw.pick('Relu', 'Tanh', 'Identity')}(a) }}"
    return parse(text, w=draw.array(weights) / 3, b=draw.array([channels])), {"x": x}


@differential
def test_winograd_on_large_images(draw):
    dims = [draw.int(1, 2), 8, draw.int(150, 190), draw.int(150, 190)]
    after = draw.pick("Conv(b, v)", "MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(b)", "Conv<strides=[2, 2]>(b, v)")
    declared = ", ".join(draw.pick("?", str(dim)) if axis != 1 else "8" for axis, dim in enumerate(dims))
    text = f"""g (float[{declared}] x) => (y) {{ p = Conv(x, u) q = Tanh(p) c = Concat<axis=1>(p, q)
        a = Conv<pads={[draw.int(0, 2) for _ in range(4)]}>(c, w) b = Relu(a) y = {after} }}"""
    sizes = {"u": [10, 8, 1, 1], "w": [16, 20, 3, 3], "v": [5, 16, 1, 1]}
    return parse(text, **{name: draw.array(size) / 9 for name, size in sizes.items()}), {"x": draw.array(dims)}


@differential
def test_formulas(draw):
    dims = draw.pick(draw.dims(1, 4), [3, 70, 190], [2, 9000, 3])
    feeds = {f"x{at}": draw.array(draw.broadcastable(dims) if draw.chance(0.7) else dims) for at in range(10)}
    nodes = ["v0 = Identity(x0)"]
    for at in range(draw.int(2, 12)):
        pair = [f"v{at}", f"x{draw.int(0, 9)}"][:: draw.pick(1, -1)]
        binary = f"{draw.pick('Add', 'Sub', 'Mul', 'Max', 'Min')}({', '.join(pair)})"
        unary = f"{draw.pick('Tanh', 'Neg', 'Elu', 'Softplus', 'Sin', 'Relu')}(v{at})"
        nodes.append(f"v{at + 1} = {draw.pick(binary, binary, unary, f'Mul(v{at}, v{at})' if at < 3 else unary)}")
    declared = ", ".join(f"float[{', '.join(['?'] * x.ndim)}] {name}".replace("[]", "") for name, x in feeds.items())
    return parse(f"g ({declared}) => (y) {{ {' '.join(nodes)} y = Identity(v{len(nodes) - 1}) }}"), feeds


@differential
def test_expanded_indices(draw):
    dims = draw.dims(1, 4)
    axis = draw.axis(len(dims))
    few = [dim if at == axis % len(dims) else draw.pick(1, dim) for at, dim in enumerate(dims)]
    feeds = {"x": draw.array(dims), "i": draw.array(few, np.int64, -dims[axis], dims[axis] - 1)}
    free = ", ".join("?" * len(dims))
    body = f"""shape = Shape(x) e = Expand(i, shape) g = GatherElements<axis={axis}>(x, e)
        n = Neg(x) s = ScatterElements<axis={axis}, reduction="add">(n, e, g) y = Abs(s)"""
    return parse(f"g (float[{free}] x, int64[{free}] i) => (y) {{ {body} }}"), feeds


@differential
def test_tensors_of_several_tasks(draw):
    dims = [int(dim) for dim in draw.random.permutation(draw.pick([1, 190, 370], [3, 7, 3400], [35, 41, 50]))]
    x, axis = draw.array(dims), draw.axis(3)
    return draw.pick(
        Node("Transpose", [x], {"perm": [int(axis) for axis in draw.random.permutation(3)]}),
        Node("Concat", [x, x + 1, x.take([0], axis)], {"axis": axis}),
        Node("Cast", [x * 9], {"to": draw.pick(6, 7, 9, 10)}),
        Node("Pad", [x, draw.array([6], np.int64, 0, 2)], {"mode": draw.pick("constant", "edge")}),
        Node("Softmax", [x], {"axis": axis}),
        Node(draw.pick("ReduceMean", "ReduceMax", "ReduceSumSquare"), [x, np.array([axis])]),
        Node(draw.pick("ArgMax", "ArgMin"), [x.round()], {"axis": axis, "select_last_index": draw.int(0, 1)}),
        Node("Gather", [x, draw.array([dims[axis]], np.int64, -dims[axis], dims[axis] - 1)], {"axis": axis}),
        Node("GatherElements", [x, draw.array(dims, np.int64, -dims[axis], dims[axis] - 1)], {"axis": axis}),
    )
