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


@differential
def test_attention_in_windows(draw):
    images, windows, heads, length = draw.int(1, 3), draw.int(1, 4), draw.int(1, 3), draw.pick(4, 9, 49)
    feeds = {name: draw.array([images * windows, heads, length, 8]) for name in "qkv"}
    dims = [draw.pick(1, 1, images), draw.pick(windows, windows, 1), draw.pick(1, heads), length, length]
    mask = np.where(draw.array(dims[draw.int(0, 1) :], bool), np.float32(-100), np.float32(0))
    body = f"""t = Transpose<perm=[0, 1, 3, 2]>(k) s = MatMul(q, t) b = {draw.pick("Add(s, bias)", "Identity(s)")}
        a = Reshape(b, split) m = Add({draw.pick("a, mask", "mask, a")}) j = Reshape(m, joined)
        w = Softmax(j) y = MatMul(w, v)"""
    targets = lists(split=[-1, windows, heads, length, length], joined=[-1, heads, length, length])
    return with_inputs(draw, body, feeds, mask=mask, bias=draw.array([heads, length, length]), **targets)


@differential
def test_a_projection_that_is_cut_up(draw):
    batch, length, columns = draw.int(1, 2), draw.pick(3, 17), draw.pick([3, 2, 32], [2, 3, 32], [2, 32, 3], [3, 5, 4])
    order, width = draw.pick([0, 1, 2, 3, 4], [2, 0, 3, 1, 4], [3, 0, 4, 2, 1]), int(np.prod(columns))
    axis, is_transposed = order.index(2 + columns.index(3)), draw.chance()
    layer = draw.pick(
        f"f = Reshape(x, flat) g = Gemm<transB={is_transposed:d}>(f, w, b) l = Reshape(g, rows)",
        f"u = {'Transpose' if is_transposed else 'Identity'}(w) m = MatMul(x, u) l = Add(b, m)",
    )
    cut = draw.pick(
        f"p0, p1, p2 = Split<axis={axis}, num_outputs=3>(t)",
        " ".join(f"p{part} = Slice(t, at{part}, at{part + 1}, axis)" for part in range(3)),
        " ".join(f"p{part} = Gather<axis={axis}>(t, index{part})" for part in range(3)),
    )
    squeeze = "Identity({})" if "Gather" in cut or draw.chance() else "Squeeze({}, axis)"
    parts = " ".join(f"s{part} = {squeeze.format(f'p{part}')}" for part in range(3))
    body = f"{layer} r = Reshape(l, split) t = Transpose<perm={order}>(r) {cut} {parts} d = Sub(s0, s1) y = Mul(d, s2)"
    constants = lists(flat=[-1, 6], rows=[batch, length, width], split=[0, 0, *columns], axis=[axis])
    constants |= lists(at0=[0], at1=[1], at2=[-1], at3=[99], index0=0, index1=1, index2=-1)
    weights = draw.array([width, 6] if is_transposed else [6, width])
    return with_inputs(draw, body, {"x": draw.array([batch, length, 6])}, w=weights, b=draw.array([width]), **constants)


@differential
def test_what_comes_before_a_convolution(draw):
    batch, size, widths = draw.int(1, 3), [draw.pick(1, 7, 40), draw.pick(2, 33)], [draw.int(1, 20) for _ in range(3)]
    channels = widths[0] + widths[1] + widths[2]
    operand = draw.pick([channels, 1, 1], [batch, channels, 1, 1], [batch, 1, 1, 1], [], size)
    source = draw.pick(
        "p, q = Split<axis=1>(a, sizes) r = Conv(x, narrow) c = Concat<axis=1>(p, q, r)",
        "p, q = Split<axis=1>(a, sizes) r = Conv(q, last) c = Concat<axis=1>(p, q, r)",
        "r = Conv(x, narrow) c = Concat<axis=1>(r, a)",
        "c = Conv(x, wide)",
    )
    steps = draw.pick(
        "e = Identity(c)",
        "e = Mul(c, gate)",
        "e = Sub(gate, c)",
        "m = Mul(c, shift) s = Add(m, shift) e = Relu(s)",
        "m = Sub(gate, c) s = Tanh(m) e = Mul(s, c)",
        "m = GlobalAveragePool(c) s = Sigmoid(m) e = Mul(s, c)",
    )
    reader = draw.pick(
        "Conv(e, pointwise)",
        "Conv<pads=[1, 1, 1, 1], strides=[2, 2]>(e, dense)",
        f"Conv<group={channels}, pads=[1, 1, 1, 1]>(e, depthwise)",
        "MaxPool<kernel_shape=[2, 2], pads=[1, 1, 0, 0]>(e)",
    )
    dims = {"first": [widths[0] + widths[1], 4], "narrow": [widths[2], 4], "last": [widths[2], widths[1]]}
    dims |= {"wide": [channels, 4], "pointwise": [5, channels], "shift": [channels]}
    constants = {name: draw.array([*own, 1, 1]) for name, own in dims.items()} | lists(sizes=widths[:2])
    constants |= {"dense": draw.array([5, channels, 3, 3]), "depthwise": draw.array([channels, 1, 3, 3])}
    feeds = {"x": draw.array([batch, 4, *size]), "gate": draw.array(operand or [1])}
    return with_inputs(draw, f"a = Conv(x, first) {source} {steps} y = {reader}", feeds, **constants)
