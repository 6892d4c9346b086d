"""Weights that are stored in 16 bits: without loss where they fit, and rounded under `precision=bf16`."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

from binding import RESOURCE_EXHAUSTED, Model
from support import assert_agree, noise, parse, refused, run_peer

LAYERS = 12
HAS_BF16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def rounded(values, dtype=ml_dtypes.bfloat16):
    return values.astype(dtype).astype(np.float32)


def layers(path, weights, node):
    nodes = " ".join(node.format(n=n) for n in range(LAYERS))
    text = f"g (float[N, 301] x) => (y) {{ {nodes} y = Sum({', '.join(f'y{n}' for n in range(LAYERS))}) }}"
    onnx.save(parse(text, **{f"w{n}": w for n, w in enumerate(weights)}), path)
    return path


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16])
@pytest.mark.parametrize("stored_narrow", [False, True])
def test_weights_that_fit_16_bits_take_half_the_memory_and_lose_nothing(dtype, stored_narrow, tmp_path):
    weights = [rounded(noise(301, 700, seed=n), dtype) for n in range(LAYERS)]
    stored = [w.astype(dtype) for w in weights] if stored_narrow else weights
    path = layers(tmp_path / "model.onnx", stored, "c{n} = Cast <to = 1> (w{n}) y{n} = MatMul(x, c{n})")
    model = Model(path, memory_limit=sum(w.nbytes for w in weights) * 4 // 5)
    for rows in (1, 3, 20):
        x = noise(rows, 301)
        assert_agree(model.run({"x": x}), [x @ sum(weights)], rtol=1e-5)


def test_one_weight_that_does_not_fit_keeps_its_matrix_in_32_bits(tmp_path):
    weights = [rounded(noise(700, 301, seed=n)) for n in range(LAYERS)]
    for w in weights:
        w[-1, -1] = 1 + 2**-20
    path = layers(tmp_path / "model.onnx", weights, "y{n} = Gemm <transB = 1> (x, w{n})")
    with refused(RESOURCE_EXHAUSTED, "memory limit"):
        Model(path, memory_limit=sum(w.nbytes for w in weights) * 4 // 5)
    [y] = Model(path).run({"x": np.eye(301, dtype=np.float32)[-1:]})
    assert y[0, -1] > LAYERS


@pytest.mark.parametrize(
    ("w", "attributes"), [([260, 258, 1, 1], ""), ([96, 86, 3, 3], "pads = [1, 1, 1, 1], group = 3")]
)
def test_a_float16_network_is_converted_only_at_its_ends(w, attributes):
    x, w = noise(2, 258, 5, 6), noise(*w, dtype=np.float16) / 16
    text = f"""g (float[2, 258, 5, 6] x) => (y) {{
        a = Cast <to = HALF> (x) b = Conv <strides = [1, 1] {attributes and ", "} {attributes}> (a, w) c = Relu(b)
        d = Transpose <perm = [0, 1, 3, 2]> (c) e = Concat <axis = 1> (d, d) f = Sigmoid(e) y = Cast <to = 1> (f) }}"""
    ours = Model(parse(text.replace("HALF", "10"), w=w))
    expected = run_peer(parse(text.replace("HALF", "1"), w=np.float32(w)), {"x": rounded(x, np.float16)})
    assert_agree(ours.run({"x": x}), expected, rtol=1e-3)
    converts = ["Cast" in step.kind for step in ours.model.profile({"x": x}).steps]
    assert not any(converts[2:-2]), converts


def run_on(isa, model, x, **options):
    """In a process of its own, since the instruction set is chosen once."""
    program = (
        "import pickle, sys; from binding import Model; model, x, options = pickle.load(sys.stdin.buffer);"
        "pickle.dump(Model(model, **options).run({'x': x})[0], sys.stdout.buffer)"
    )
    environment = {**os.environ, "CAMEO_ISA": isa, "PYTHONPATH": str(Path(__file__).parent)}
    given = pickle.dumps((model, x, options))
    done = subprocess.run(
        [sys.executable, "-c", program], input=given, env=environment, capture_output=True, check=True
    )
    return pickle.loads(done.stdout)


@pytest.mark.parametrize(
    ("node", "x", "w"),
    [
        ("MatMul(x, w)", [2, 9, 77], [77, 40]),
        ("Gemm <transB = 1> (x, w)", [300, 130], [70, 130]),
        ("Conv <pads = [1, 1, 1, 1], strides = [2, 2], group = 2> (x, w)", [2, 36, 9, 11], [10, 18, 3, 3]),
        ("Conv(x, w)", [1, 64, 70, 61], [20, 64, 1, 1]),
    ],
)
def test_bf16_rounds_both_factors_only_when_asked_and_only_where_the_processor_has_it(node, x, w):
    x, w, text = noise(*x), noise(*w), f"g (float{x} x) => (y) {{ y = {node} }}"
    [exact], [coarse] = run_peer(parse(text, w=w), {"x": x}), run_peer(parse(text, w=rounded(w)), {"x": rounded(x)})
    assert np.abs(exact - coarse).max() > 1e-2
    assert_agree(run_on("scalar-bf16", parse(text, w=w), x, precision="bf16"), coarse, rtol=1e-5)
    assert_agree(run_on("scalar-bf16", parse(text, w=w), x), exact, rtol=1e-5)
    assert_agree(run_on("scalar", parse(text, w=w), x, precision="bf16"), exact, rtol=1e-5)
    assert_agree(run_on("", parse(text, w=w), x, precision="bf16"), coarse if HAS_BF16 else exact, rtol=1e-5)


def test_bf16_rounds_the_factors_of_attention():
    text = """g (float[3, 1, 2, 70, 24] x) => (y) {
        q = Gather(x, zero) k = Gather(x, one) v = Gather(x, two)
        t = Transpose <perm = [0, 1, 3, 2]> (k) s = MatMul(q, t) p = Softmax(s) y = MatMul(p, v) }"""
    model, x = parse(text, zero=np.array(0), one=np.array(1), two=np.array(2)), rounded(noise(3, 1, 2, 70, 24))
    [exact] = run_peer(model, {"x": x})
    assert_agree(run_on("scalar", model, x, precision="bf16"), exact, rtol=1e-5)
    for isa in ["scalar-bf16", ""] if HAS_BF16 else ["scalar-bf16"]:
        # The inputs are exact in bf16, so only the softmax's weights are rounded.
        assert 1e-4 < np.abs(run_on(isa, model, x, precision="bf16") - exact).max() < np.abs(x).max() * 2**-8
