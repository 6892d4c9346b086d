import math

import numpy as np
import pytest
from onnx import helper, numpy_helper

from harness import differential
from versions import Version, maybe, some_axes


def start(draw, op_type, least_rank=0, empty=True):
    op = Version(draw, op_type)
    return op, op.array(draw.dims(least_rank, 4, empty))


def axis_of(op, rank):
    """Axes count from the end since opset 11."""
    return op.draw.axis(rank) if op.opset >= 11 else op.draw.int(0, rank - 1)


@pytest.mark.parametrize("op_type", ["Identity", "Shape", "Size"])
@differential
def test_asking_for_dims(draw, op_type):
    op, x = start(draw, op_type)
    return op.node(x, start=maybe(draw, draw.int(-5, 5)), end=maybe(draw, draw.int(-5, 5)))


@differential
def test_reshape(draw):
    op, x = start(draw, "Reshape")
    dims = [*x.shape, 1] if draw.chance() else [math.prod(x.shape[:2]), *x.shape[2:]]
    dims = [int(dim) for dim in draw.random.permutation(dims)]
    if x.size == 0:
        return op.node(x, shape=dims, allowzero=1) if op.opset >= 14 else op.node(x, shape=list(x.shape))
    dims = [0 if x.shape[axis : axis + 1] == (dim,) and draw.chance() else dim for axis, dim in enumerate(dims)]
    if draw.chance():
        dims[draw.axis(len(dims))] = -1
    return op.node(x, shape=dims)


@differential
def test_flatten(draw):
    op, x = start(draw, "Flatten", 1)
    return op.node(x, axis=maybe(draw, draw.pick(x.ndim, axis_of(op, x.ndim), axis_of(op, x.ndim))))


@differential
def test_squeeze(draw):
    op = Version(draw, "Squeeze")
    dims = draw.dims(1, 5, empty=True)
    axes = some_axes(draw, len(dims), 1, op.opset >= 11)
    for axis in axes:
        dims[axis] = 1
    return op.node(op.array(dims), axes=maybe(draw, axes))


@differential
def test_unsqueeze(draw):
    op, rank = Version(draw, "Unsqueeze"), draw.int(1, 5)
    axes = some_axes(draw, rank, 1, op.opset >= 11)
    x = op.array(draw.dims(rank - len(axes), rank - len(axes), empty=True))
    node = op.node(x, axes=axes)
    # Before opset 13 the evaluator inserts the axes one by one, which misplaces negative ones.
    node.exact = [np.expand_dims(x, tuple(axes))]
    return node


@differential
def test_transpose(draw):
    op, x = start(draw, "Transpose")
    return op.node(x, perm=maybe(draw, some_axes(draw, x.ndim, x.ndim, negative=False)))


@differential
def test_expand(draw):
    op, dims = Version(draw, "Expand"), draw.dims(empty=True)
    return op.node(op.array(draw.broadcastable(dims)), shape=draw.broadcastable(dims))


@differential
def test_tile(draw):
    op, x = start(draw, "Tile")
    return op.node(x, repeats=[draw.pick(0, *[1, 2, 3] * 5) for _ in x.shape])


@pytest.mark.parametrize("op_type", ["DepthToSpace", "SpaceToDepth"])
@differential
def test_moving_blocks(draw, op_type):
    op, block = Version(draw, op_type), draw.int(1, 3)
    factors = [1, block * block, 1, 1] if op_type == "DepthToSpace" else [1, 1, block, block]
    x = op.array([draw.int(1, 3) * factor for factor in factors])
    return op.node(x, blocksize=block, mode=maybe(draw, draw.pick("DCR", "CRD")))


@differential
def test_concat(draw):
    op, x = start(draw, "Concat", 1)
    axis, dims, parts = axis_of(op, x.ndim), list(x.shape), [x]
    for _ in range(draw.int(0, 3)):
        dims[axis] = draw.int(0, 3)
        parts.append(op.array(dims, x.dtype))
    return op.node(*parts, axis=axis)


@differential
def test_split(draw):
    op, dims, count = Version(draw, "Split"), draw.dims(1, 4, empty=True), draw.int(1, 4)
    axis, sizes = axis_of(op, len(dims)), maybe(draw, [draw.int(0, 3) for _ in range(count)])
    dims[axis] = (
        sum(sizes) if sizes else count * draw.int(3, 5) - (draw.int(0, min(2, count - 1)) if op.opset >= 18 else 0)
    )
    return op.node(op.array(dims), axis=axis, split=sizes, num_outputs=None if sizes else count, outputs=count)


@differential
def test_slice(draw):
    op, x = start(draw, "Slice", 1)
    axes, dtype = some_axes(draw, x.ndim, 1, op.opset >= 11), op.dtype(1) if op.opset >= 10 else np.int64
    far = np.iinfo(dtype)
    lists = {
        "starts": [draw.pick(0, 0, 1, -1, draw.int(-9, 9), far.min, far.max) for _ in axes],
        "ends": [draw.pick(far.max, far.max, -1, draw.int(-9, 9), far.min) for _ in axes],
        "axes": maybe(draw, axes),
        "steps": maybe(draw, [draw.pick(1, 1, 2, 3, -1, -2, 1000) for _ in axes]),
    }
    # Going backwards, ONNX Runtime takes the largest end for the least, which the standard does not.
    for at, step in enumerate(lists["steps"] or []):
        lists["ends"][at] -= step < 0 and lists["ends"][at] == far.max
        # Nor does the evaluator, the only peer for some types, clamp a start before the beginning as the standard does.
        if step < 0 and x.dtype != np.float32:
            lists["starts"][at] = max(lists["starts"][at], -x.shape[axes[at] if lists["axes"] else at])
    if op.opset >= 10:
        lists = {name: values and np.array(values, dtype) for name, values in lists.items()}
    return op.node(x, **lists)


# Both peers refuse to reflect an axis of size 1.
@differential(max_unjudged=0.3)
def test_pad(draw):
    op, x = start(draw, "Pad", 1, empty=False)
    mode = draw.pick("constant", "constant", "edge", "reflect", "wrap" if op.opset >= 19 else None)
    axes = maybe(draw, some_axes(draw, x.ndim, 1)) if op.opset >= 18 else None
    sizes = [x.shape[axis] for axis in axes or range(x.ndim)]
    pads = [draw.int(-((size - 1) // 2) if draw.chance(0.2) else 0, 3) for size in sizes * 2]
    value = op.array([], x.dtype) if draw.chance() or x.dtype.kind == "O" or "e8m0" in x.dtype.name else None
    return op.node(x, pads=pads, mode=mode, axes=axes, constant_value=value, value=maybe(draw, 1.5))


@differential
def test_center_crop_pad(draw):
    op = Version(draw, "CenterCropPad")
    x = op.array(draw.dims(1), draw.pick(np.float32, np.float16, np.uint8, np.int64, bool))
    axes = maybe(draw, some_axes(draw, x.ndim, 1))
    return op.node(x, draw.array([len(axes or x.shape)], op.dtype(1), 1, 8), axes=axes)


@differential
def test_trilu(draw):
    op, x = start(draw, "Trilu", 2)
    x = x if x.dtype.kind != "O" else draw.array(x.shape)
    return op.node(x, k=maybe(draw, np.int64(draw.int(-6, 6))), upper=maybe(draw, draw.int(0, 1)))


@differential
def test_reverse_sequence(draw):
    (op, x), batch = start(draw, "ReverseSequence", 2, empty=False), draw.int(0, 1)
    lengths = draw.array([x.shape[batch]], np.int64, 1, x.shape[1 - batch])
    return op.node(x, lengths, batch_axis=batch, time_axis=1 - batch)


def indices_within(op, dims, size):
    return op.draw.array(dims, op.dtype(1), -size if op.opset >= 11 else 0, size - 1)


@differential
def test_gather(draw):
    op, x = start(draw, "Gather", 1, empty=False)
    axis = draw.axis(x.ndim)
    return op.node(x, indices_within(op, draw.dims(0, 2, empty=True), x.shape[axis]), axis=axis)


def element_indices(op, x, axis):
    dims = [op.draw.int(1, dim) if op.draw.chance(0.3) else dim for dim in x.shape]
    dims[axis] = op.draw.size()
    return indices_within(op, dims, x.shape[axis])


@differential
def test_gather_elements(draw):
    op, x = start(draw, "GatherElements", 1, empty=False)
    axis = draw.axis(x.ndim)
    return op.node(x, element_indices(op, x, axis), axis=axis)


def index_tuples(op, dims, sizes):
    return np.stack([indices_within(op, dims, size) for size in sizes], -1).astype(op.dtype(1))


@differential(seeds=[24])
def test_gather_nd(draw):
    op, x = start(draw, "GatherND", 1, empty=False)
    batch = draw.int(0, x.ndim - 1) if op.opset >= 12 else 0
    indices = index_tuples(op, [*x.shape[:batch], *draw.dims(0, 2)], x.shape[batch : draw.int(batch + 1, x.ndim)])
    return op.node(x, indices, batch_dims=batch)


def reduction_for(op, dtype):
    known = [
        name for name, since in (("add", 16), ("mul", 16), ("max", 18), ("min", 18), ("mean", 29)) if since <= op.opset
    ]
    # Halves are summed in single precision here, and step by step by the peers.
    most = 0 if dtype.kind == "O" or "float16" in dtype.name else {"c": 2, "b": 4}.get(dtype.kind, 5)
    return op.draw.pick(None, *known[:most], *known[4:most])


@pytest.mark.parametrize("op_type", ["Scatter", "ScatterElements"])
@differential
def test_scatter_elements(draw, op_type):
    op, x = start(draw, op_type, 1, empty=False)
    axis = axis_of(op, x.ndim)
    indices = element_indices(op, x, axis)
    return op.node(x, indices, op.array(indices.shape, x.dtype), axis=axis, reduction=reduction_for(op, x.dtype))


@differential
def test_scatter_nd(draw):
    op, x = start(draw, "ScatterND", 1, empty=False)
    dims, depth = draw.dims(0, 2, empty=True), draw.int(1, x.ndim)
    updates = op.array([*dims, *x.shape[depth:]], x.dtype)
    return op.node(x, index_tuples(op, dims, x.shape[:depth]), updates, reduction=reduction_for(op, x.dtype))


@differential
def test_tensor_scatter(draw):
    (op, cache), mode = start(draw, "TensorScatter", 3, empty=False), draw.pick("linear", "circular")
    axis, dims = draw.int(1, cache.ndim - 1), list(cache.shape)
    dims[axis] = draw.int(1, dims[axis])
    starts = draw.array(dims[:1], np.int64, 0, cache.shape[axis] - dims[axis] if mode == "linear" else 40)
    return op.node(cache, op.array(dims, cache.dtype), maybe(draw, starts), axis=axis, mode=mode)


@differential
def test_compress(draw):
    op, x = start(draw, "Compress", 1)
    axis = maybe(draw, axis_of(op, x.ndim))
    size = x.size if axis is None else x.shape[axis]
    return op.node(x, draw.array([draw.pick(size, draw.int(0, size))], bool), axis=axis)


@differential
def test_non_zero(draw):
    op, x = start(draw, "NonZero", 1)
    x[draw.array(x.shape, bool)] = "" if x.dtype.kind == "O" else 0
    return op.node(x)


@differential
def test_constant(draw):
    op = Version(draw, "Constant")
    tensor = numpy_helper.from_array(op.array(draw.dims(empty=True), draw.pick(np.float32, np.float16, np.float64)))
    values = {
        "value": tensor,
        "value_float": 1.5,
        "value_floats": [1.5, -2.0],
        "value_int": -7,
        "value_ints": [3, 2**40],
    }
    values |= {"value_string": "ä", "value_strings": ["", "b"]}
    name = draw.pick(*(name for name in values if name in op.schema.attributes))
    return op.node(**{name: values[name]})


@differential
def test_constant_of_shape(draw):
    op = Version(draw, "ConstantOfShape")
    value = numpy_helper.from_array(op.array([1], draw.pick(np.float32, np.float16, np.int64, np.uint8, bool)))
    return op.node(np.int64(draw.dims(empty=True)), value=maybe(draw, value))


@differential
def test_range(draw):
    op = Version(draw, "Range")
    dtype = op.dtype()
    numbers = draw.int(-20, 20), draw.int(-20, 20), draw.pick(1, 1, 2, 7, -1, -3)
    return op.node(*(np.array(number if dtype.kind == "i" else number / 4, dtype) for number in numbers))


@differential
def test_eye_like(draw):
    op = Version(draw, "EyeLike")
    dtype = helper.np_dtype_to_tensor_dtype(op.dtype())
    return op.node(op.array(draw.dims(2, 2, empty=True)), k=maybe(draw, draw.int(-4, 4)), dtype=maybe(draw, dtype))


# ONNX Runtime has few of the types, and the evaluator takes no list as the depth.
@differential(max_unjudged=0.25)
def test_one_hot(draw):
    op, depth = Version(draw, "OneHot"), draw.size()
    dtypes = (np.int64, np.int64, np.int32, np.float32)
    indices = draw.array(draw.dims(1, 3), int, -depth - 1 if op.opset >= 11 else 0, depth).astype(draw.pick(*dtypes))
    depth = np.full([], depth, draw.pick(*dtypes)) if draw.chance(0.8) else np.int64([depth])
    values = op.array([2], draw.pick(np.float32, np.float32, np.int64, np.int32, np.float64))
    return op.node(indices, depth, values, axis=maybe(draw, axis_of(op, indices.ndim + 1)))
