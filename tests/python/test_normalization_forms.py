"""Normalizations as exporters write them, where the standard is unclear or ONNX Runtime refuses."""

import numpy as np
import pytest

from support import assert_agree, noise, parse, run, run_peer

X = noise(2, 3, 3, 3)


def batch_normalization(outputs, attributes, opset, dims=(3,), wanted="y"):
    lists = {name: noise(*dims, seed=seed) ** 2 for seed, name in enumerate(["scale", "bias", "mean", "var"])}
    node = f"{outputs} = BatchNormalization <{attributes}> (x, scale, bias, mean, var)"
    return parse(f"g (float[N, 3, H, W] x) => ({wanted}) {{ {node} }}", opset, **lists)


@pytest.mark.parametrize("opset", [7, 9, 13])
def test_further_outputs_make_batch_normalization_train_though_nothing_reads_them(opset):
    model = batch_normalization("y, a, b, c, d", "epsilon = 0.1", opset)
    assert_agree(run(model, x=X), run_peer(model, {"x": X}))


@pytest.mark.parametrize(
    ("outputs", "attributes", "opset"),
    [("y", "spatial = 0", 7), ('y, "", "", "", ""', "momentum = 0.5", 9), ("y, a, b", "training_mode = 0", 15)],
)
def test_batch_normalization_uses_the_statistics_that_it_is_given_for_each_channel(outputs, attributes, opset):
    expected = run_peer(batch_normalization("y", "momentum = 0.5", 9), {"x": X})
    assert_agree(run(batch_normalization(outputs, attributes, opset), x=X), expected)


def test_batch_normalization_that_is_not_spatial_trains_each_element():
    model = batch_normalization("y, a, b, saved, d", "spatial = 0", 7, X.shape[1:], "saved")
    assert_agree(run(model, x=X), [X.mean(0)])


@pytest.mark.parametrize(
    ("outputs", "node"),
    [
        ("y, mean, inverse", "LayerNormalization <stash_type = {}> (x, scale)"),
        ("y, inverse", "SimplifiedLayerNormalization <stash_type = {}> (x, scale)"),
        ("y", "RMSNormalization <stash_type = {}> (x, scale)"),
        ("y", "GroupNormalization <stash_type = {}, num_groups = 1> (x, scale, scale)"),
        ("y", "Attention <softmax_precision = {}> (x, x, x)"),
    ],
)
@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("float16", np.float16)])
def test_a_stash_type_of_zero_is_float32(outputs, node, name, dtype):
    def results(number):
        text = f"g ({name}[2, 3, 3, 3] x) => ({outputs}) {{ {outputs} = {node.format(number)} }}"
        return run(parse(text, 23, scale=noise(3, dtype=dtype)), x=X.astype(dtype))

    assert_agree(results(0), results(1))
