"""Mixtures of experts, each with its result by formula."""

import numpy as np

from harness import Node, differential


def mixture(draw, op_type, weights_of, **attributes):
    """`weights_of(dims)` gives a layer's inputs, and the float weights that they stand for."""
    rows, experts, width, inner = draw.size(), draw.int(1, 5), draw.pick(16, 32), draw.pick(16, 48)
    x, logits, k = draw.array([rows, width]), draw.array([rows, experts]), draw.int(1, experts)
    (first, w1), (second, w2) = weights_of([experts, inner, width]), weights_of([experts, width, inner])
    b1, b2, normalizes = draw.array([experts, inner]), draw.array([experts, width]), draw.pick(None, 0, 1)

    shares = np.exp(np.float64(logits)) / np.exp(np.float64(logits)).sum(1, keepdims=True)
    shares[shares < np.sort(shares)[:, -k, None]] = 0
    if normalizes:
        shares /= shares.sum(1, keepdims=True)
    hidden = np.maximum(np.einsum("rw,eiw->rei", np.float64(x), w1) + b1, 0)
    y = np.einsum("re,rew->rw", shares, np.einsum("rei,ewi->rew", hidden, w2) + b2)

    inputs = [x, logits, *first, b1, *second, b2]
    attributes |= {"k": k, "normalize_routing_weights": normalizes, "activation_type": draw.pick(None, "relu")}
    constants = tuple(range(2, len(inputs)))
    return Node(op_type, inputs, attributes, 1, 1, "com.microsoft", constants, exact=[np.float32(y)])


@differential
def test_moe(draw):
    def weights_of(dims):
        weights = draw.array(dims) / 4
        return [weights], weights

    return mixture(draw, "MoE", weights_of)


@differential(max_overruled=1)  # ONNX Runtime may round the activations to 8 bits.
def test_qmoe(draw):
    bits = draw.pick(4, 8)

    def weights_of(dims):
        values, scales = draw.array(dims, np.uint8, 0, 2**bits - 1), draw.array(dims[:2], low=0.1, high=1) / 2**bits
        stored = values if bits == 8 else values[..., ::2] | values[..., 1::2] << 4
        return [stored, scales], (np.float32(values) - 2 ** (bits - 1)) * scales[..., None]

    return mixture(draw, "QMoE", weights_of, expert_weight_bits=bits)
