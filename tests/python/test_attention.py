"""Attention and its kin: what random single nodes do not show."""

import numpy as np
import onnxruntime
import pytest

from binding import INVALID_ARGUMENT, OUT_OF_RANGE, UNIMPLEMENTED, Model
from support import assert_agree, noise, parse, refused, run, run_peer


def single(node, *inputs, **options):
    """Runs `node`, whose inputs are called a, b, c… and have free dims."""
    feeds = dict(zip("abcdefghi", map(np.asarray, inputs), strict=False))
    types = {"float32": "float", "float64": "double"}
    declared = [f"{types.get(x.dtype.name, x.dtype)}[{','.join('?' * x.ndim)}] {name}" for name, x in feeds.items()]
    text = f"g ({', '.join(declared).replace('[]', '')}) => (y) {{ y = {node} }}"
    return Model(parse(text, 29, {"ai.onnx.preview": 1}), **options).run(feeds)


def test_memory_is_linear_in_the_length():
    q, k, v = (noise(1, 1, 2048, 4, seed=seed) for seed in range(3))
    # All the scores would take 16M, and so would a causal mask.
    [y] = single("Attention<is_causal = 1>(a, b, c)", q, k, v, memory_limit="2M")
    weights = np.exp(k[0, 0, :1501] @ q[0, 0, 1500] / 2)
    assert_agree(y[0, 0, 1500], weights @ v[0, 0, :1501] / weights.sum())


def test_the_threads_do_not_change_the_result():
    operands = noise(1, 150, 64), noise(1, 170, 16), noise(1, 170, 24)
    node = "Attention<q_num_heads = 4, kv_num_heads = 1, left_window_size = 9>(a, b, c)"
    np.testing.assert_array_equal(single(node, *operands, threads=1), single(node, *operands, threads=3))


def test_the_padding_of_a_cache_is_never_read():
    q, cache = noise(1, 2, 3, 8), noise(1, 2, 9, 8)
    cache[:, :, 5:] = np.nan
    padded = single('Attention(a, b, b, "", "", "", c)', q, cache, np.int64([5]))
    assert_agree(padded, single("Attention(a, b, b)", q, cache[:, :, :5]))


def test_a_lone_causal_query_sees_the_past_and_one_key_and_its_raw_scores_are_not_capped():
    q, new, past = noise(1, 1, 1, 4, seed=1) * 3, noise(1, 1, 7, 4, seed=2), noise(1, 1, 2, 4, seed=3)
    text = """g (float[1, 1, 1, 4] q, float[1, 1, 7, 4] new, float[1, 1, 2, 4] past) => (y, scores) {
        y, k, v, scores = Attention<is_causal = 1, softcap = 1.5>(q, new, new, "", past, past)
    }"""
    y, scores = Model(parse(text, 23)).run({"q": q, "new": new, "past": past})
    keys = np.concatenate([past, new], axis=2)[0, 0]
    raw = keys @ q[0, 0, 0] / 2
    weights = np.exp(1.5 * np.tanh(raw[:3] / 1.5))
    assert_agree([y[0, 0, 0], scores[0, 0, 0]], [weights @ keys[:3] / weights.sum(), raw])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("batch", "queries", "keys"), [(2, 3, 0), (2, 0, 3), (0, 3, 3)])
def test_empty_sequences(dtype, batch, queries, keys):
    node = "Attention<q_num_heads = 4, kv_num_heads = 2, is_causal = 1>(a, b, b)"
    outputs = single(node, noise(batch, queries, 12, dtype=dtype), noise(batch, keys, 6, dtype=dtype))
    assert_agree(outputs, [np.zeros((batch, queries, 12), dtype)])


def test_decoding_token_by_token_equals_one_prompt():
    model = Model(
        parse(
            """g (float[1, L, 64] qkv, float[1, 1, P, 16] k, float[1, 1, P, 16] v, int32[1] last, int32 total)
            => (y, keys, values) {
                y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1, do_rotary = 1>
                    (qkv, "", "", k, v, last, total, cos, sin)
            }""",
            cos=np.cos(noise(9, 8)),
            sin=np.sin(noise(9, 8)),
        )
    )

    def step(tokens, k, v):
        total = k.shape[2] + tokens.shape[1]
        return model.run({"qkv": tokens, "k": k, "v": v, "last": np.int32([total - 1]), "total": np.int32(total)})

    tokens, cache, outputs = noise(1, 6, 64), [noise(1, 1, 0, 16)] * 2, []
    whole = step(tokens, *cache)
    for part in np.split(tokens, [3, 4, 5], axis=1):
        output, *cache = step(part, *cache)
        outputs.append(output)
    assert_agree([np.concatenate(outputs, 1), *cache], whole)


@pytest.mark.parametrize("capacity", [3, 5])
def test_a_window_sized_cache_decodes_as_a_whole_one_does(capacity):
    def decode(attributes, capacity):
        text = f"""g (float[1, L, 64] qkv, float[1, 1, C, 16] k, float[1, 1, C, 16] v, int32[1] last, int32 total)
        => (y, keys, values) {{
            y, keys, values = com.microsoft.GroupQueryAttention
                <num_heads = 2, kv_num_heads = 1, do_rotary = 1, local_window_size = 3 {attributes}>
                (qkv, "", "", k, v, last, total, cos, sin)
        }}"""
        model = Model(parse(text, cos=np.cos(noise(20, 8)), sin=np.sin(noise(20, 8))))
        k, v, total = np.full((1, 1, capacity, 16), np.nan, np.float32), noise(1, 1, capacity, 16), 0
        for tokens in np.split(noise(1, 20, 64), [2, 3, 4, 5, 6, 14, 15, 17], axis=1):
            total += tokens.shape[1]
            y, k, v = model.run(
                {"qkv": tokens, "k": k, "v": v, "last": np.int32([total - 1]), "total": np.int32(total)}
            )
            assert k.shape[2] == capacity and np.isfinite(y).all()
            yield y

    assert_agree([*decode(", sliding_window_cache = 1", capacity)], [*decode("", 20)])


def test_attention_with_a_cache_of_fixed_capacity():
    def attend(attributes, past):
        text = f"""g (float[2, 2, 4] x, float[2, 2, 2, ?, 3] past) => (y, present) {{
            y, present = com.microsoft.Attention<num_heads = 2, unidirectional = 1 {attributes}>
                (x, w, bias, "", past, "", length)
        }}"""
        return parse(text, w=noise(4, 18), bias=noise(18), length=np.int32([3])), {"x": noise(2, 2, 4), "past": past}

    past = noise(2, 2, 2, 7, 3)
    # ONNX Runtime has this only on a GPU.
    y, grown = run_peer(*attend("", past[:, :, :, :3]))
    model, feeds = attend(", past_present_share_buffer = 1", past)
    assert_agree(run(model, **feeds), [y, np.concatenate([grown, past[:, :, :, 5:]], 3)])


def test_the_subgraphs_of_flex_attention_see_the_graph_around_them():
    q, bias = noise(1, 2, 3, 4), noise(3, 3)
    flexible = single("ai.onnx.preview.FlexAttention<score_mod = m (s) => (t) { t = Add(s, b) }>(a, a, a)", q, bias)
    assert_agree(flexible, single("Attention(a, a, a, b)", q, bias))


def test_a_model_that_onnx_runtime_has_optimized(tmp_path):
    model = parse(
        """g (float[2, 3, 8] x) => (float[2, 3, 3] y) {
            product = MatMul(x, w)  sum = Add(product, bias)  gate = Sigmoid(sum)  swish = Mul(sum, gate)
            residual = Add(swish, x)  normal = LayerNormalization(residual, bias, bias)
            turned = Transpose<perm = [0, 2, 1]>(normal)  y = MatMul(x, turned)
        }""",
        w=noise(8, 8),
        bias=noise(8),
    )
    settings, path, feeds = onnxruntime.SessionOptions(), tmp_path / "fused.onnx", {"x": noise(2, 3, 8)}
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    settings.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(model.SerializeToString(), settings, providers=["CPUExecutionProvider"])
    assert b"FusedMatMul" in path.read_bytes()
    assert_agree(run(str(path), **feeds), run_peer(model, feeds))


HEADS, TOKENS, TABLE = noise(1, 2, 3, 4), noise(1, 3, 8), noise(5, 2)
GROUPED = 'com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 2>(a, a, a, "", "", b, c)'
WINDOWED = (
    "com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 2, local_window_size = {}, "
    "sliding_window_cache = 1>(a, b, b, c, c, d, e)"
)
FIXED_CACHE = 'com.microsoft.MultiHeadAttention<num_heads = 2>(a, a, a, "", "", "", b, b, c)'
COUNTS = [np.int32([8]), np.int32(9)]


@pytest.mark.parametrize(
    ("node", "inputs", "code", "pattern"),
    [
        ("Attention(a, b, b)", [noise(1, 3, 3, 4), HEADS], INVALID_ARGUMENT, "3 heads of queries cannot share 2"),
        ("Attention(a, a, a, b)", [HEADS, noise(2, 3)], INVALID_ARGUMENT, "of the mask do not broadcast"),
        ('Attention(a, a, a, "", a)', [HEADS], INVALID_ARGUMENT, "must be given together"),
        ("Attention(a, a, a)", [TOKENS], INVALID_ARGUMENT, "q_num_heads"),
        ("RotaryEmbedding(a, b, b, c)", [HEADS, TABLE, np.int64([[0, 1, 5]])], OUT_OF_RANGE, "position 5"),
        ("RotaryEmbedding(a, b, b, c)", [HEADS, noise(5, 1), np.int64([[0, 1, 2]])], INVALID_ARGUMENT, "cos_cache"),
        ("SwiGLU(a, b)", [noise(2, 3), noise(1, 3)], INVALID_ARGUMENT, r"B has the dims \[1, 3\], not \[2, 3\]"),
        ("GroupedMatMul(a, b, c)", [noise(1, 3), TOKENS, np.int64([[-1]])], OUT_OF_RANGE, "group index -1"),
        ("LinearAttention<q_num_heads = 2, kv_num_heads = 2>(a, a, a)", [TOKENS], INVALID_ARGUMENT, "needs.*decay"),
        (GROUPED, [TOKENS, np.int32([7]), np.int32(8)], INVALID_ARGUMENT, "asks for 8 tokens, and there are 3"),
        (GROUPED, [TOKENS, np.int32([1]), np.int32(2)], INVALID_ARGUMENT, "less than the 3 new tokens"),
        (WINDOWED.format(4), [TOKENS, TOKENS, HEADS, *COUNTS], INVALID_ARGUMENT, "3 tokens cannot hold a window of 4"),
        (WINDOWED.format(-1), [TOKENS, TOKENS, HEADS, *COUNTS], INVALID_ARGUMENT, "needs.*local_window_size"),
        (WINDOWED.format(3), [TOKENS, noise(1, 0, 8), HEADS, *COUNTS], INVALID_ARGUMENT, "the key has the dims"),
        (FIXED_CACHE, [TOKENS, HEADS, np.int32([1])], OUT_OF_RANGE, "outside a cache of length 3"),
        (FIXED_CACHE, [TOKENS, HEADS, np.int32([-1])], OUT_OF_RANGE, "outside a cache of length 3"),
        ("com.microsoft.MultiHeadAttention<num_heads = 2>(a)", [TOKENS], INVALID_ARGUMENT, "without a key, the query"),
        ("com.microsoft.CausalConvWithState<state_window = 2>(a, a)", [TOKENS], UNIMPLEMENTED, "state_window.*as 0"),
        ("com.microsoft.Attention<num_heads = 1, do_rotary = 1>(a, b)", [TOKENS, TABLE], UNIMPLEMENTED, "do_rotary"),
        ('com.microsoft.FusedGemm<activation = "Abs">(a, a)', [noise(2, 2)], UNIMPLEMENTED, "activation"),
    ],
)
def test_what_cannot_be_run_is_refused(node, inputs, code, pattern):
    with refused(code, pattern):
        single(node, *inputs)
