import pytest

from binding import INVALID_ARGUMENT, Model
from support import assert_agree, noise, parse, refused


@pytest.mark.parametrize("optimize", [True, False])
def test_a_reshape_to_another_count_fails(optimize):
    model = parse("g (float[N] x, float[M] like) => (y) { dims = Shape(like) y = Reshape(x, dims) }")
    model = Model(model, optimize=optimize)
    assert_agree(model.run({"x": noise(2), "like": noise(2)}), [noise(2)])
    with refused(INVALID_ARGUMENT, r"\[2\] cannot be reshaped to \[3\]"):
        model.run({"x": noise(2), "like": noise(3)})
