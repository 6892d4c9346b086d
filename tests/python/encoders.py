"""A tiny seeded BERT, with the endings that models have."""

import numpy as np

from support import noise, parse

WIDTH, POSITIONS = 32, 40
MASKS = {
    "lowest": "hidden = Sub(one, weights4) mask = Mul(hidden, lowest)",
    "ten_thousand": "hidden = Sub(one, weights4) mask = Mul(hidden, ten_thousand)",
    "where": "seen = Cast <to = 9> (weights4) mask = Where(seen, zero, infinity)",
    # This hides nothing, so the padding counts.
    "weak": "hidden = Sub(one, weights4) mask = Mul(hidden, minus_two)",
}
ENDINGS = {
    "tokens": "y = Identity(h2)",
    "first": "first = Gather <axis = 1> (h2, i0) y = MatMul(first, w0q)",
    "last_place": "last = Slice(h2, minus_one, end, l1) y = Squeeze(last, l1)",
    "masked_mean": "dims = Shape(h2) spread = Expand(weights3, dims) kept = Mul(h2, spread) "
    "y = ReduceSum <keepdims = 0> (kept, l1)",
    "masked_max": "is = Cast <to = 9> (weights3) kept = Where(is, h2, lowest) y = ReduceMax <keepdims = 0> (kept, l1)",
    "plain_mean": "y = ReduceMean <keepdims = 0> (h2, l1)",
    "score": "first = Gather <axis = 1> (h2, i0) y = MatMul(first, column)",
}
LAYER = """
    q@ = MatMul(h@, w@q) k@ = MatMul(h@, w@k) v@ = MatMul(h@, w@v) qs@ = Reshape(q@, heads) ks@ = Reshape(k@, heads)
    vs@ = Reshape(v@, heads)
    qh@ = Transpose <perm = [0, 2, 1, 3]> (qs@) kh@ = Transpose <perm = [0, 2, 3, 1]> (ks@)
    vh@ = Transpose <perm = [0, 2, 1, 3]> (vs@)
    s@ = MatMul(qh@, kh@) b@ = BIASED m@ = Add(b@, mask) p@ = Softmax <axis = -1> (m@) o@ = MatMul(p@, vh@)
    t@ = Transpose <perm = [0, 2, 1, 3]> (o@) j@ = Reshape(t@, merged) r@ = Add(j@, h@)
    n@ = LayerNormalization(r@, gain)
    f@ = MatMul(n@, w@f) g@ = Gelu(f@) NEXT = Add(g@, n@)
"""


def encoder(ending="tokens", mask="lowest", has_bias=False, **overrides):
    layers = [
        LAYER.replace("BIASED", "Add(s@, bias)" if has_bias else "Identity(s@)")
        .replace("NEXT", f"h{at + 1}")
        .replace("@", str(at))
        for at in range(2)
    ]
    text = f"""g (int64[B, S] input_ids, int64[B, S] attention_mask, int64[B, S] token_type_ids) => (y) {{
        length = Shape <start = 1> (input_ids) places = Slice(positions, l0, length)
        words = Gather(vocabulary, input_ids)
        types = Gather(segments, token_type_ids) typed = Add(words, types) h0 = Add(typed, places)
        rows = Slice(biases, l0, length, l2) bias = Slice(rows, l0, length, l3)
        weights = Cast <to = 1> (attention_mask) weights3 = Unsqueeze(weights, l2) weights4 = Unsqueeze(weights, l12)
        {MASKS[mask]} {"".join(layers)} {ENDINGS[ending]}
    }}"""
    floats = {
        "one": 1,
        "zero": 0,
        "minus_two": -2,
        "ten_thousand": -1e4,
        "infinity": -np.inf,
        "lowest": np.finfo(np.float32).min,
    }
    integers = {"i0": 0, "l0": [0], "l1": [1], "l2": [2], "l3": [3], "l12": [1, 2], "minus_one": [-1], "end": [999]}
    integers |= {"heads": [0, 0, 4, 8], "merged": [0, 0, WIDTH]}
    constants = {name: np.float32(value) for name, value in floats.items()} | {
        name: np.int64(value) for name, value in integers.items()
    }
    constants |= {f"w{at // 4}{'qkvf'[at % 4]}": noise(WIDTH, WIDTH, seed=at) / 8 for at in range(8)}
    constants |= {"vocabulary": noise(8, WIDTH), "segments": noise(2, WIDTH), "positions": noise(POSITIONS, WIDTH)}
    constants |= {"gain": noise(WIDTH), "column": noise(WIDTH, 1) / 8, "biases": noise(1, 4, POSITIONS, POSITIONS)}
    return parse(text, **constants | overrides)
