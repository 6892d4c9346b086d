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
        draw.pick(
            "m = Add(s, mask)",
            "m = Add(mask, s)",
            "m = Identity(s)",
            "b = Add(s, bias) m = Add(mask, b)",
            "c = Less(mask, low) m = Where(c, lowest, s)",
            "c = Greater(mask, low) b = Where(c, s, lowest) m = Add(b, bias)",
            "c = Greater(mask, low) m = Where(c, s, root)",
        ),
        f"w = Softmax<axis={draw.pick(-1, -1, -1, len(stack) + 1, -2)}>(m)",
        "nan = IsNaN(w) z = Where(nan, zero, w)" if guarded else "z = Identity(w)",
        "y = MatMul(z, vt)",
    ]
    numbers = {"scale": 0.2, "root": 8, "zero": 0, "low": -1e9, "lowest": np.finfo(np.float32).min}
    constants = {name: np.float32(number) for name, number in numbers.items()}
    return with_inputs(draw, " ".join(nodes), feeds, bias=draw.array([keys]), **constants)


def lists(**items):
    return {name: np.array(item, np.int64) for name, item in items.items()}


@differential
def test_attention_with_repeated_heads(draw):
    batch, groups, copies, queries, keys = draw.int(1, 2), draw.int(1, 3), draw.int(2, 3), draw.size(), draw.size()
    feeds = {"q": draw.array([batch, groups * copies, queries, 8])}
    feeds |= {name: draw.array([batch, groups, keys, 8]) for name in "kv"}
    # Along axis 1 the copies are not neighbours.
    axis, wide = draw.pick((2, [1, 1, copies, 1, 1]), (2, [1, 1, copies, 1, 1]), (1, [1, copies, 1, 1, 1]))
    repeat = "{0}u = Unsqueeze({0}, axis) {0}e = Expand({0}u, wide) {0}r = Reshape({0}e, heads)".format
    body = f"""{repeat("k")} {repeat("v")} t = Transpose<perm=[0, 1, 3, 2]>(kr)
        s = MatMul(q, t) w = Softmax(s) y = MatMul(w, vr)"""
    return with_inputs(draw, body, feeds, **lists(axis=[axis], wide=wide, heads=[batch, groups * copies, keys, 8]))


@differential
def test_attention_with_the_heads_in_the_batch(draw):
    batch, heads, length = draw.int(1, 3), draw.int(1, 3), draw.size()
    feeds = {"x": draw.array([batch, length, heads, 4])}
    feeds["mask"] = draw.array(draw.broadcastable([batch, heads, length, length]))
    bias = draw.array(draw.broadcastable([batch * heads, length, length]))
    middle = draw.pick(
        "a = Reshape(s, whole) m = Add(a, mask) f = Reshape(m, flat) w = Softmax(f)",
        "b = Add(s, bias) a = Reshape(b, whole) m = Add(a, mask) e = Softmax(m) w = Reshape(e, flat)",
        "a = Reshape(s, whole) m = Add(a, mask) f = Reshape(m, flat) b = Add(f, bias) w = Softmax(b)",
        "a = Reshape(s, whole) e = Softmax<axis=2>(a) w = Reshape(e, flat)",
        "b = Add(s, bias) w = Softmax(b)",
    )
    keys = draw.pick("k = Transpose<perm=[0, 2, 1]>(v)", "u = Transpose<perm=[0, 2, 3, 1]>(x) k = Reshape(u, columns)")
    body = f"""t = Transpose<perm=[0, 2, 1, 3]>(x) q = Reshape(t, rows) v = {draw.pick("Identity", "Tanh")}(q) {keys}
        s = MatMul(q, k) {middle} o = MatMul(w, v) h = Reshape(o, back) y = Transpose<perm=[0, 2, 1, 3]>(h)"""
    stack, matrix = batch * heads, [length, length]
    shapes = lists(rows=[stack, length, 4], columns=[stack, 4, length], back=[batch, heads, length, 4])
    shapes |= lists(whole=[batch, heads, *matrix], flat=[stack, *matrix])
    return with_inputs(draw, body, feeds, bias=bias, **shapes)


@differential
def test_spelled_out_rotation(draw):
    dims, half = draw.dims(3, 3), draw.pick(1, 4, 19)
    order = draw.pick([0, 2, 1, 3], [0, 1, 2, 3])
    feeds = {"x": draw.array([*(1 if draw.chance(0.1) else dims[axis] for axis in order[:3]), 2 * half])}
    feeds |= {name: draw.array([*draw.broadcastable(dims), draw.pick(1, *[2 * half] * 8)]) for name in ("cos", "sin")}
    halves = draw.pick(
        "a = Slice(t, zero, half, last) b = Slice(t, half, end, last)",
        "a = Slice(t, zero, back, last) b = Slice(t, back, end, last)",
        "a, b = Split<axis=-1, num_outputs=2>(t)",
        "b, a = Split<axis=-1, num_outputs=2>(t)",
    )
    body = f"""t = Transpose<perm={order}>(x) {halves} n = Neg(b)
        r = Concat<axis=-1>({draw.pick("n, a", "n, a", "a, n")})
        c = Mul(t, cos) s = Mul(sin, r) y = Add({draw.pick("c, s", "s, c")})"""
    return with_inputs(draw, body, feeds, **lists(zero=[0], half=[half], back=[-half], end=[2**62], last=[-1]))


@differential
def test_some_rows_of_a_transformer_block(draw):
    batch, length = draw.int(1, 2), draw.pick(2, 7, 20)
    feeds = {"x": draw.array([batch, length, 8]), "mask": draw.array(draw.broadcastable([batch, 2, length, length]))}
    selection = draw.pick("Gather<axis={}>(z, one)", "Gather<axis={}>(z, last)", "Slice(z, last, end, axis, step)")
    axis = draw.pick(1, 1, -2, 2, 0 if batch > 1 else 1)
    body = f"""p = MatMul(x, w) h = Reshape(p, heads) q = Transpose<perm=[0, 2, 1, 3]>(h)
        g = Reshape(x, heads) k = Transpose<perm=[0, 2, 3, 1]>(g) v = Transpose<perm=[0, 2, 1, 3]>(g)
        s = MatMul(q, k) m = Add(s, mask) e = Softmax(m) a = MatMul(e, v) t = Transpose<perm=[0, 2, 1, 3]>(a)
        j = Reshape(t, tokens) r = Add(j, x) n = LayerNormalization<axis={draw.pick(-1, -1, 1)}>(r, scale)
        f = Reshape(n, rows) d = MatMul(f, w) u = Reshape(d, whole) o = Mul(u, term) z = Add(o, r)
        y = {selection.format(axis)}"""
    shapes = lists(heads=[0, 0, 2, 4], tokens=[0, 0, 8], rows=draw.pick([-1, 8], [0, 0, 8]), whole=[batch, length, 8])
    places = lists(one=1, last=[-1], end=[draw.pick(0, -99)], axis=[axis], step=[draw.pick(-1, -2)])
    weights = {"w": draw.array([8, 8]), "scale": draw.array([8]), "term": draw.array(draw.broadcastable([length, 8]))}
    return with_inputs(draw, body, feeds, **shapes, **places, **weights)


@differential
def test_dims_that_are_joined_into_a_list(draw):
    feeds = {name: draw.array(draw.dims(3, 3)) for name in "ab"}
    body = f"""s = Shape(a) r = Relu(b) t = Shape(r) p = Gather(s, i) q = Gather(t, j) u = Unsqueeze(q, zero)
        sum = Add(p, u) y = Concat<axis=0>(u, minus, p, {draw.pick("t", "sum", "zero")})"""
    return with_inputs(draw, body, feeds, **lists(i=[draw.axis(3)], j=draw.axis(3), zero=[0], minus=[-1]))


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
