import numpy as np
import pytest

from harness import differential
from versions import Version, maybe, some_axes


def summable(op):
    """The reference sums bfloat16 step by step, which is too coarse to judge by."""
    dtype = op.dtype()
    return np.dtype(np.float32) if dtype.name == "bfloat16" else dtype


@pytest.mark.parametrize("total", "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split())  # noqa: SIM905
@differential
def test_reduce(draw, total):
    op = Version(draw, "Reduce" + total)
    dtype = summable(op)
    # The logarithm of integers left the standard, and the mean of nothing is undefined.
    dtype = np.dtype(np.float32) if "Log" in total and dtype.kind in "iu" else dtype
    # The reference widens this sum, and ONNX Runtime lacks it.
    dtype = np.dtype(np.uint64) if (total, dtype) == ("SumSquare", np.uint32) else dtype
    dims = [3, 20011] if draw.chance(0.05) and dtype.itemsize > 2 else draw.dims(0, 4, empty=total != "Mean")
    x = op.array(dims, dtype, *{"LogSum": (1, 3), "Prod": (0.99, 1.01) if dtype.kind == "f" else (1, 1)}.get(total, ()))
    if total == "Prod" and x.size:
        x.flat[draw.array([6], int, 0, x.size - 1)] = 3
    switches = {name: maybe(draw, draw.int(0, 1)) for name in ("keepdims", "noop_with_empty_axes")}
    return op.node(x, axes=maybe(draw, some_axes(draw, x.ndim, negative=op.opset >= 11)), **switches)


@differential
def test_mat_mul(draw):
    op, stack = Version(draw, "MatMul"), draw.dims(0, 2, empty=True)
    dtype, (rows, depth, columns) = summable(op), (draw.pick(draw.size(empty=True), draw.int(1, 70)) for _ in range(3))
    a = [depth] if draw.chance(0.15) else [*draw.broadcastable(stack), rows, depth]
    b = [depth] if draw.chance(0.15) else [*draw.broadcastable(stack), depth, columns]
    return op.node(op.array(a, dtype), op.array(b, dtype))


@differential
def test_gemm(draw):
    op = Version(draw, "Gemm")
    dtype, (rows, depth, columns) = summable(op), (draw.pick(draw.size(empty=True), draw.int(1, 70)) for _ in range(3))
    leading = draw.pick([rows], [], [2, rows], [2, 3, rows]) if op.opset >= 29 else [rows]
    a, b, flips = (
        op.array([*leading, depth], dtype),
        op.array([depth, columns], dtype),
        (draw.int(0, 1), draw.int(0, 1)),
    )
    a, b = (x.swapaxes(-1, -2).copy() if flip and x.ndim > 1 else x for x, flip in zip((a, b), flips, strict=True))
    c = op.array(draw.broadcastable([*leading, columns]), dtype) if op.opset < 11 or draw.chance() else None
    factors = {"alpha": draw.pick(None, 0.5, 2.0), "beta": draw.pick(None, 0.0, 0.25)}
    return op.node(a, b, c, transA=flips[0], transB=flips[1], any_rank=op.opset < 29 or not flips[0], **factors)
