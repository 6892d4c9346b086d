import numpy as np

from harness import Node, differential


@differential
def test_einsum(draw):
    sizes, hidden = {letter: draw.int(1, 4) for letter in "abcAZ"}, draw.pick([], [], [2], [3, 2])
    dtype, terms, inputs = draw.pick(np.float32, np.float32, np.float64, np.int64), [], []
    for _ in range(draw.pick(1, 2, 2, 2, 3, 4)):
        term = [draw.pick(*sizes) for _ in range(draw.int(0, 4))]
        own = {letter: 1 if draw.chance(0.1) else size for letter, size in sizes.items()}
        dims = [own[letter] for letter in term]
        if hidden:
            at = draw.int(0, len(term))
            term[at:at], dims[at:at] = ["..."], [1 if draw.chance(0.2) else size for size in hidden]
        terms.append(term)
        inputs.append(draw.array(dims, dtype))
    equation = draw.pick(",", ", ").join(map("".join, terms))
    if draw.chance(0.7):
        kept = [label for label in sorted(set(sum(terms, []))) if label == "..." or draw.chance()]
        equation += "->" + "".join(draw.random.permutation(kept))
    return Node("Einsum", inputs, {"equation": equation or "->"})


def square_matrices(draw):
    """Far from singular, with their rows in an order that needs pivoting."""
    size = draw.size()
    matrices = draw.array([*draw.dims(0, 2), size, size], low=-1 / size, high=1 / size) + 2 * np.eye(size)
    return matrices[..., draw.random.permutation(size), :].astype(draw.pick(np.float32, np.float64))


@differential
def test_det(draw):
    return Node("Det", [square_matrices(draw)])


@differential
def test_inverse(draw):
    return Node("Inverse", [square_matrices(draw)], opset=1, domain="com.microsoft")
