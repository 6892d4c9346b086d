import numpy as np
import pytest

from binding import RESOURCE_EXHAUSTED, Model
from support import assert_agree, noise, parse, refused


@pytest.mark.parametrize("size", [2, 4])
def test_an_even_lrn_window_reaches_further_forward(size):
    x = noise(1, 5, 2, 3)
    sums = np.stack([(x[:, max(0, c - (size - 1) // 2) : c + size // 2 + 1] ** 2).sum(1) for c in range(5)], 1)
    model = parse(f"g (float[1, 5, 2, 3] x) => (y) {{ y = LRN<size={size}, alpha=0.5>(x) }}")
    assert_agree(Model(model).run({"x": x}), [x / (1 + np.float32(0.5 / size) * sums) ** np.float32(0.75)])


def test_a_bridged_node_takes_more_shapes_than_are_cached_and_keeps_to_the_memory_limit():
    model = Model(parse("g (float[N] x) => (y) { y = Hardmax(x) }"), memory_limit="1M")
    for length in [*range(1, 40), 1]:
        x = noise(length)
        assert_agree(model.run({"x": x}), [np.float32(x == x.max())])
    with refused(RESOURCE_EXHAUSTED, "Hardmax"):
        model.run({"x": noise(100_000)})
