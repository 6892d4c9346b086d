import numpy as np
import pytest

from harness import Node, differential


@differential
def test_hardmax(draw):
    dims = draw.dims(1, 4, empty=True)
    x = draw.array(dims, np.int32).astype(np.float32)
    return Node("Hardmax", [x], {"axis": draw.axis(len(dims))}, opset=draw.pick(11, 13))


@differential
def test_lrn(draw):
    attributes = {
        "size": draw.pick(1, 3, 5, 9),
        "alpha": draw.pick(None, 0.5),
        "beta": draw.pick(None, 0.4),
        "bias": draw.pick(None, 2.0),
    }
    return Node("LRN", [draw.array(draw.dims(4, 4))], attributes)


@differential
def test_lp_normalization(draw):
    dims = draw.dims(1, 4)
    x = draw.array(dims, np.int32, -1, 2).astype(draw.pick(np.float32, np.float64))
    return Node("LpNormalization", [x], {"axis": draw.axis(len(dims)), "p": draw.pick(None, 1, 2)})


@differential
def test_dft(draw):
    dims, inverse, one_sided = [draw.int(2, 9) for _ in range(draw.int(2, 3))], draw.chance(), draw.chance()
    x = draw.array([*dims, 1 + inverse if one_sided else draw.int(1, 2)], draw.pick(np.float32, np.float64))
    length, axis = np.int64(draw.int(2, 12)) if draw.chance() else None, draw.pick(-2, *range(1, len(dims)))
    attributes = {"inverse": int(inverse), "onesided": int(one_sided)}
    if draw.chance():
        return Node("DFT", [x, length], {**attributes, "axis": axis}, opset=17)
    return Node("DFT", [x, length, np.int64(axis)], attributes, opset=20)


@differential
def test_stft(draw):
    length, windowed = draw.int(2, 16), draw.chance()
    inputs = [draw.array([draw.int(1, 3), draw.int(16, 60), 1]), np.int64(draw.int(1, 9))]
    inputs += [draw.array([length]) if windowed else None, np.int64(length) if not windowed or draw.chance() else None]
    return Node("STFT", inputs, {"onesided": draw.int(0, 1)})


@pytest.mark.parametrize("op_type", ["BlackmanWindow", "HammingWindow", "HannWindow"])
@differential
def test_taper(draw, op_type):
    return Node(
        op_type, [np.int32(draw.int(2, 40))], {"periodic": draw.int(0, 1), "output_datatype": draw.pick(None, 11)}
    )


@differential
def test_mel_weight_matrix(draw):
    counts = np.int64([draw.int(1, 20), draw.int(8, 300), 16000])
    return Node("MelWeightMatrix", [*counts, *np.float32([draw.int(1, 300), draw.int(3000, 7900)])])
