"""Tiny seeded decoders, in the spellings of the exporters. Each byte is a token."""

import sys

import numpy as np
import onnx

from binding import ROOT
from support import noise, parse, run_peer

sys.path.append(str(ROOT / "tests"))
from folders.write import CHAT_ML, END, START, byte_tokenizer, save, write_all  # noqa: E402, F401

VOCABULARY, WIDTH, HEADS, SIZE, LAYERS, CONTEXT, EOS = 258, 64, 4, 16, 2, 1024, 257
CONSTANTS = {
    **{f"i{number}": np.array(number) for number in range(4)},
    **{f"l{number}": np.array([number]) for number in range(5)},
    "last": np.array([-1]),
    "end": np.array([1 << 40]),
    "zero": np.float32(0),
    "lowest": np.finfo(np.float32).min,
    "heads": np.array([0, 0, -1, SIZE]),
    "merged": np.array([0, 0, WIDTH]),
}
LENGTHS = """
    mask_dims = Shape(attention_mask) total = Gather(mask_dims, i1) ids_dims = Shape(input_ids)
    new = Gather(ids_dims, i1)
"""


def angles(stretch=1.0):
    turns = np.arange(CONTEXT)[:, None] * 100.0 ** -np.linspace(0, 1, SIZE // 2) / stretch
    return np.float32(np.cos(turns)), np.float32(np.sin(turns))


def group_query(layer, window=-1, softcap=0.0, **_):
    """As ONNX Runtime GenAI's builder writes it."""
    return f"""
        y@, present_@_key, present_@_value = com.microsoft.GroupQueryAttention
            <num_heads = {HEADS}, kv_num_heads = 2, do_rotary = 1, softcap = {softcap},
            local_window_size = {window if layer == 0 else -1}>
            (q@, k@, v@, past_@_key, past_@_value, seqlens, total32, cos, sin)
    """


def concatenated(layer, alibi=False, softcap=0.0, window=None, **_):
    """As Optimum writes it, from PyTorch's plain attention."""
    split = "".join(f"{x}s@ = Reshape({x}@, heads) {x}h@ = Transpose <perm = [0, 2, 1, 3]> ({x}s@)\n" for x in "qkv")
    scores = "c@ = Identity(s@)" if not softcap else "d@ = Div(s@, cap) t@ = Tanh(d@) c@ = Mul(t@, cap)"
    return f"""{split}
        present_@_key = Concat <axis = -2> (past_@_key, kh@) present_@_value = Concat <axis = -2> (past_@_value, vh@)
        kt@ = Transpose <perm = [0, 1, 3, 2]> (present_@_key) r@ = MatMul(qh@, kt@) s@ = Mul(r@, scale) {scores}
        {"b@ = Add(c@, alibi)" if alibi else "b@ = Identity(c@)"}
        m@ = Add(b@, {"windowed" if window and layer == 0 else "causal"}) w@ = Softmax <axis = -1> (m@)
        o@ = MatMul(w@, present_@_value) ot@ = Transpose <perm = [0, 2, 1, 3]> (o@) y@ = Reshape(ot@, merged)
    """


MASKS = """
    past_dims = Shape(past_0_key) before = Gather(past_dims, i2) after = Add(before, new)
    queries = Range(before, after, i1) keys = Range(i0, after, i1) column = Unsqueeze(queries, l1)
    is_earlier = LessOrEqual(keys, column) is_real = Cast <to = 9> (attention_mask) real3 = Unsqueeze(is_real, l1)
    real4 = Unsqueeze(real3, l1) is_seen = And(is_earlier, real4) causal = Where(is_seen, zero, lowest)
    oldest = Sub(column, window) is_recent = Greater(keys, oldest) in_window = And(is_seen, is_recent)
    windowed = Where(in_window, zero, lowest) distances = Cast <to = 1> (keys) alibi = Mul(slopes, distances)
"""
LONG_ROPE = """
    is_long = Greater(total, short_len)
    cos, sin = If(is_long) <then_branch = a () => (float[L, 8] c, float[L, 8] s) { c = Identity(long_cos)
    s = Identity(long_sin) },
        else_branch = b () => (float[L, 8] d, float[L, 8] t) { d = Identity(short_cos) t = Identity(short_sin) }>
"""
# Mixes each token with the two before it, which a state keeps.
CONVOLUTION = """
    across = Transpose <perm = [0, 2, 1]> (x0) joined = Concat <axis = 2> (past_conv, across)
    present_conv = Slice(joined, minus2, end, l2) mixed = Conv <group = 64> (joined, taps)
    h0 = Transpose <perm = [0, 2, 1]> (mixed)
"""

STYLES = {
    "group_query": {},
    "sliding_window": {"window": 70, "softcap": 2.0},
    "long_rope": {"short_len": 90},
    "hybrid": {"has_convolution": True},
    "concatenated": {"attention": concatenated},
    "masked_window": {"attention": concatenated, "window": 70, "softcap": 2.0},
    "alibi": {"attention": concatenated, "alibi": True},
}


def decoder(attention=group_query, has_convolution=False, short_len=None, **options):
    is_grouped = attention is group_query
    kv_heads = 2 if is_grouped else HEADS
    constants = CONSTANTS | {"embedding": noise(VOCABULARY, WIDTH), "head": noise(WIDTH, VOCABULARY) / 3}
    constants |= {"norm": np.ones(WIDTH, np.float32)}
    inputs, outputs = ["int64[B, S] input_ids", "int64[B, T] attention_mask"], [f"float[B, S, {VOCABULARY}] logits"]
    if is_grouped:
        nodes = LENGTHS + "counts = ReduceSum <keepdims = 0> (attention_mask, l1) ends = Sub(counts, i1)"
        nodes += " seqlens = Cast <to = 6> (ends) total32 = Cast <to = 6> (total) x0 = Gather(embedding, input_ids)"
        names = ["short_cos", "short_sin", "long_cos", "long_sin"] if short_len else ["cos", "sin"]
        constants |= dict(zip(names, [*angles(), *angles(3)], strict=False)) | {"short_len": np.array(short_len or 0)}
        nodes += LONG_ROPE if short_len else ""
    else:
        inputs.append("int64[B, S] position_ids")
        nodes = (
            LENGTHS
            + MASKS
            + "words = Gather(embedding, input_ids) places = Gather(positions, position_ids) x0 = Add(words, places)"
        )
        constants |= {
            "positions": noise(CONTEXT, WIDTH),
            "scale": np.float32(SIZE**-0.5),
            "cap": np.float32(options.get("softcap", 0)),
        }
        constants |= {
            "window": np.array(options.get("window", 0)),
            "slopes": np.float32([0.01, 0.03, 0.1, 0.3]).reshape(1, 4, 1, 1),
        }
    nodes += CONVOLUTION if has_convolution else " h0 = Identity(x0)"
    if has_convolution:
        inputs.append(f"float[B, {WIDTH}, 2] past_conv")
        outputs.append(f"float[B, {WIDTH}, 2] present_conv")
        constants |= {"taps": noise(WIDTH, 1, 3), "minus2": np.array([-2])}
    for layer in range(LAYERS):
        text = "n@ = LayerNormalization(h@, norm) q@ = MatMul(n@, wq@) k@ = MatMul(n@, wk@) v@ = MatMul(n@, wv@)"
        text += attention(layer, **options) + f"p@ = MatMul(y@, wo@) h{layer + 1} = Add(h@, p@)\n"
        nodes += " " + text.replace("@", str(layer))
        for seed, (name, heads) in enumerate({"q": HEADS, "k": kv_heads, "v": kv_heads, "o": HEADS}.items()):
            constants[f"w{name}{layer}"] = noise(WIDTH, heads * SIZE, seed=4 * layer + seed) / 6
        inputs += [f"float[B, {kv_heads}, P, {SIZE}] past_{layer}_{part}" for part in ("key", "value")]
        outputs += [f"float[B, {kv_heads}, T, {SIZE}] present_{layer}_{part}" for part in ("key", "value")]
    nodes += f"final = LayerNormalization(h{LAYERS}, norm) logits = MatMul(final, head)"
    return parse(f"g ({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {nodes} }}", **constants)


def folder(path, style="group_query", **files):
    config = {"eos_token_id": EOS, "max_position_embeddings": CONTEXT}
    usual = {"tokenizer.json": byte_tokenizer([START, END]), "chat_template.jinja": CHAT_ML, "config.json": config}
    return save(path, decoder(**STYLES[style]), usual | files)


def first_feeds(model, ids):
    feeds = {"input_ids": [ids], "attention_mask": [[1] * len(ids)], "position_ids": [range(len(ids))]}
    dims = {port.name: [dim.dim_value for dim in port.type.tensor_type.shape.dim] for port in model.graph.input}
    return {
        name: np.int64(feeds[name]) if name in feeds else np.zeros([1, *dims[name][1:]], np.float32) for name in dims
    }


def reference(path, ids):
    """ONNX Runtime's log-probabilities after each token, from one run without a cache."""
    model = onnx.load(path / "model.onnx")
    logits = run_peer(model, first_feeds(model, ids))[0][0].astype(np.float64)
    return logits - np.log(np.exp(logits).sum(1, keepdims=True))


def prompt(length, seed=0):
    return np.random.default_rng([seed, length]).integers(0, 256, length).tolist()


def assert_greedy(path, ids, tokens, tolerance=2e-3):
    """Each token is the likeliest by ONNX Runtime, or all but tied with that one, and has its log-probability."""
    chosen = [token.id for token in tokens]
    expected = reference(path, ids + chosen[:-1])[len(ids) - 1 :]
    own = expected[np.arange(len(chosen)), chosen]
    np.testing.assert_allclose([token.logprob for token in tokens], own, atol=tolerance)
    np.testing.assert_allclose(own, expected.max(1), atol=tolerance)
