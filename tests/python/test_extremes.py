"""What fuzzing has found, each with the others of its kind: nodes that are nearly valid, or valid and odd."""

import pytest

from binding import INVALID_ARGUMENT, Model
from support import noise, parse, refused


def run_node(node, feeds, opset=21, **initializers):
    """The inputs have their ranks declared, and no sizes, so that only the run can tell what is wrong."""
    declared = (f"float[{', '.join('?' * x.ndim)}] {name}" for name, x in feeds.items())
    return Model(parse(f"g ({', '.join(declared)}) => (y) {{ {node} }}", opset, **initializers)).run(feeds)


@pytest.mark.parametrize(
    "name, node, feeds, initializers",
    [
        (
            "window",
            "y = STFT(x, step, window, length)",
            {"x": noise(1, 16, 1), "window": noise(1)},
            {"step": 4, "length": 8},
        ),
        ("theta", "y = AffineGrid(theta, size)", {"theta": noise(2, 2, 3)}, {"size": [1, 1, 4, 4]}),
        ("theta", "y = AffineGrid(theta, size)", {"theta": noise(1, 3, 2)}, {"size": [1, 1, 4, 4]}),
        (
            "offset",
            "y = DeformConv(x, w, offset)",
            {"x": noise(1, 1, 3, 4), "offset": noise(1, 8, 3, 2)},
            {"w": noise(1, 1, 2, 2)},
        ),
        (
            "mask",
            'y = DeformConv(x, w, offset, "", mask)',
            {"x": noise(1, 1, 3, 4), "offset": noise(1, 8, 2, 3), "mask": noise(1, 4, 3, 2)},
            {"w": noise(1, 1, 2, 2)},
        ),
    ],
)
def test_an_input_of_other_dims_is_not_reshaped_or_broadcast_to_fit(name, node, feeds, initializers):
    with refused(INVALID_ARGUMENT, f"{name} has the dims"):
        run_node(node, feeds, **initializers)
