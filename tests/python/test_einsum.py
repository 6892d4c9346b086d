import numpy as np
import pytest

from binding import INVALID_ARGUMENT, CameoError
from support import assert_agree, noise, parse, refused, run


def einsum(equation, shapes, declare=lambda dims: str(list(dims))):
    feeds = {f"x{index}": noise(*dims, seed=index) for index, dims in enumerate(shapes)}
    inputs = ", ".join(f"float{declare(x.shape)} {name}" for name, x in feeds.items())
    model = parse(f'g ({inputs}) => (y) {{ y = Einsum<equation="{equation}">({", ".join(feeds)}) }}')
    return run(model, **feeds), feeds.values()


def free(dims):
    return f"[{', '.join('?' * len(dims))}]"


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk", [(2, 0), (0, 3)]),
        ("bij,bjk->bik", [(0, 2, 3), (1, 3, 4)]),
        ("ij,jk", [(2, 1), (5, 3)]),
        ("...ij,...jk", [(4, 1, 2, 3), (5, 3, 2)]),
        ("iii->i", [(3, 3, 3)]),
        ("ii", [(0, 0)]),
    ],
)
def test_empty_dims_and_broadcasts_that_only_a_run_reveals(equation, shapes):
    outputs, operands = einsum(equation, shapes, free)
    assert_agree(outputs, [np.einsum(equation, *operands)])


def test_the_ranks_need_not_be_declared():
    outputs, operands = einsum("bij,jk->kb", [(2, 3, 4), (4, 5)], lambda _: "[]")
    assert_agree(outputs, [np.einsum("bij,jk->kb", *operands)])


@pytest.mark.parametrize(
    ("equation", "shapes", "message"),
    [
        ("ij,jk", [(2, 3)], "2 terms for 1 inputs"),
        ("ijk", [(2, 3)], "does not fit an input of 2 dims"),
        ("i.j", [(2, 3)], "only letters"),
        ("...i...", [(2, 3)], "one ellipsis"),
        ("ij->k", [(2, 3)], "no input has"),
        ("ij->ii", [(2, 3)], "twice"),
        ("ii", [(2, 3)], "diagonal"),
        ("ij,ij", [(2, 3), (3, 2)], "dims of 2 and 3"),
    ],
)
def test_an_equation_that_does_not_fit_is_refused(equation, shapes, message):
    with refused(INVALID_ARGUMENT, message):
        einsum(equation, shapes)
    with pytest.raises(CameoError):
        einsum(equation, shapes, free)


def test_determinants_of_singular_empty_and_oblong_matrices():
    model = parse("g (float[N, M] x) => (y) { y = Det(x) }")
    assert run(model, x=np.float32([[1, 2], [2, 4]])) == [0]
    assert run(model, x=noise(0, 0)) == [1]
    with refused(INVALID_ARGUMENT, "square"):
        run(model, x=noise(2, 3))


def test_a_singular_matrix_has_no_inverse():
    with refused(INVALID_ARGUMENT, "singular"):
        run(parse("g (float[2, 2] x) => (y) { y = com.microsoft.Inverse(x) }"), x=np.float32([[1, 2], [2, 4]]))
