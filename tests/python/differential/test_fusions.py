"""The graphs that are large or regular enough for the optimizer's heavier rewrites."""

import numpy as np

from harness import differential
from support import parse


def with_inputs(draw, body, feeds, **constants):
    def declared(name, array):
        return f"float[{', '.join(draw.pick('N', str(dim)) for dim in array.shape)}] {name}"

    return parse(f"g ({', '.join(map(declared, feeds, feeds.values()))}) => (y) {{ {body} }}", **constants), feeds


@differential
def test_spelled_out_attention(draw):
    stack, (queries, keys, width) = draw.dims(1, 2), (draw.pick(1, 5, 70) for _ in range(3))
    feeds, nodes = {}, []
    for name, matrix in {"q": [queries, width], "k": [width, keys], "v": [keys, draw.size()]}.items():
        array = draw.array([*(1 if draw.chance(0.15) else dim for dim in stack), *matrix])
        order = (
            draw.pick([0, 2, 1, 3], [0, 2, 3, 1], [0, 1, 2, 3]) if array.ndim == 4 else draw.pick([0, 2, 1], [0, 1, 2])
        )
        feeds[name] = np.ascontiguousarray(array.transpose(np.argsort(order)))
        nodes.append(f"{name}t = Transpose<perm={order}>({name})")
    mask = draw.array(draw.broadcastable([*stack, draw.size() if queries == 1 else queries, keys]) or [1])
    hidden, guarded = draw.array(mask.shape, bool), draw.chance()
    feeds["mask"] = np.where(hidden, np.float32(-np.inf if guarded else np.finfo(np.float32).min), mask)
    nodes += [
        draw.pick("qs = Mul(qt, scale) s = MatMul(qs, kt)", "p = MatMul(qt, kt) s = Div(p, root)"),
        draw.pick("m = Add(s, mask)", "m = Add(mask, s)", "m = Identity(s)"),
        f"w = Softmax<axis={draw.pick(-1, -1, -1, len(stack) + 1, -2)}>(m)",
        "nan = IsNaN(w) z = Where(nan, zero, w)" if guarded else "z = Identity(w)",
        "y = MatMul(z, vt)",
    ]
    return with_inputs(draw, " ".join(nodes), feeds, scale=np.float32(0.2), root=np.float32(8), zero=np.float32(0))


@differential
def test_wide_convolutions_of_three_by_three(draw):
    channels, pads = draw.pick(24, 33, 64), [draw.int(0, 2) for _ in range(4)]
    feeds = {"x": draw.array([draw.int(1, 2), channels, draw.int(3, 30), draw.int(3, 30)])}
    body = f"""a = Conv<pads={pads}>(x, w, b) h = Relu(a)
        c = Conv<auto_pad="SAME_UPPER">(h, w) r = Add(c, h) y = {draw.pick("Identity", "Tanh")}(r)"""
    return with_inputs(draw, body, feeds, w=draw.array([channels, channels, 3, 3]) / 20, b=draw.array([channels]))


@differential
def test_dynamically_quantized_layer(draw):
    rows, depth, columns = draw.size(), draw.size(), draw.size()
    scale, bias = (draw.array(draw.pick([], [1], [columns], [rows, 1], [1, 1, columns])) for _ in range(2))
    body = """codes, step, zero = DynamicQuantizeLinear(x) sums = MatMulInteger(codes, w, zero)
        wide = Cast<to=1>(sums) factor = Mul(step, scale) scaled = Mul(wide, factor) y = Add(bias, scaled)"""
    weights = draw.array([depth, columns], np.int8)
    return with_inputs(draw, body, {"x": draw.array([rows, depth])}, w=weights, scale=scale, bias=bias)
