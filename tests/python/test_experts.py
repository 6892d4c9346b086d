"""The contrib operators MoE and QMoE, beside ONNX Runtime."""

import numpy as np
import pytest

from support import assert_agree, noise, parse, run, run_peer

EXPERTS, WIDTH, INNER = 5, 64, 32
SWIGLU = (
    'activation_type = "swiglu", swiglu_fusion = 1, activation_alpha = 1.702, activation_beta = 1.0, swiglu_limit = 2.0'
)


def model(node, constants):
    return parse(
        f"g (float[1, N, {WIDTH}] x, float[N, {EXPERTS}] router) => (y) {{ y = com.microsoft.{node} }}", **constants
    )


def feeds(rows):
    return {"x": noise(1, rows, WIDTH), "router": noise(rows, EXPERTS)}


@pytest.mark.parametrize("rows", [1, 37])
@pytest.mark.parametrize("activation", [SWIGLU, *(f'activation_type = "{name}"' for name in ("relu", "silu", "gelu"))])
@pytest.mark.parametrize(("k", "normalizes"), [(1, 0), (3, 1)])
def test_moe(rows, activation, k, normalizes):
    first = 2 * INNER if activation == SWIGLU else INNER
    weights = {
        "w1": noise(EXPERTS, first, WIDTH) / 8,
        "b1": noise(EXPERTS, first),
        "w2": noise(EXPERTS, WIDTH, INNER),
        "b2": noise(EXPERTS, WIDTH, seed=1),
    }
    graph = model(
        f"MoE <k = {k}, normalize_routing_weights = {normalizes}, {activation}> (x, router, w1, b1, w2, b2)", weights
    )
    assert_agree(run(graph, **feeds(rows)), run_peer(graph, feeds(rows)))


@pytest.mark.parametrize("rows", [1, 37])
@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("block", [0, 32])
def test_qmoe(rows, bits, block):
    """It is compared with MoE on the weights that it stands for, since ONNX Runtime's own rounds its activations."""
    quantized, floats = {}, {}
    for layer, (n, k) in enumerate([(2 * INNER, WIDTH), (WIDTH, INNER)], 1):
        values = np.random.default_rng(layer).integers(0, 2**bits, (EXPERTS, n, k), np.uint8)
        scales = abs(noise(EXPERTS, n, k // (block or k))) / 2**bits
        quantized[f"w{layer}"] = values if bits == 8 else values[..., ::2] | values[..., 1::2] << 4
        quantized[f"s{layer}"] = scales if block else scales[..., 0]
        floats[f"w{layer}"] = (np.float32(values) - 2 ** (bits - 1)) * scales.repeat(block or k, 2)
        quantized[f"b{layer}"] = floats[f"b{layer}"] = noise(EXPERTS, n, seed=layer)
    shared, own = (
        f"k = 2, normalize_routing_weights = 1, {SWIGLU}",
        f"expert_weight_bits = {bits}" + f", block_size = {block}" * bool(block),
    )
    found = run(model(f"QMoE <{shared}, {own}> (x, router, w1, s1, b1, w2, s2, b2)", quantized), **feeds(rows))
    assert_agree(found, run_peer(model(f"MoE <{shared}> (x, router, w1, b1, w2, b2)", floats), feeds(rows)))
