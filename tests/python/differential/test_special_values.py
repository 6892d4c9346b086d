"""With a NaN in its input, a random graph gives the same outputs with the optimizer as without."""

import numpy as np
import pytest
from onnx import printer

import test_fusions
import test_graphs
from binding import Model
from harness import FIRST_SEED, ROUNDS, Draw
from support import assert_agree

GENERATORS = {
    **{mix: lambda draw, mix=mix: test_graphs.test_graph.__wrapped__(draw, mix) for mix in test_graphs.MIXES},
    "wide": test_graphs.test_wide_convolutions.__wrapped__,
    "long": test_graphs.test_long_convolutions.__wrapped__,
    "attention": test_fusions.test_spelled_out_attention.__wrapped__,
}


@pytest.mark.parametrize("name", GENERATORS)
def test_a_nan_reaches_the_same_outputs(name):
    for seed in range(FIRST_SEED, FIRST_SEED + ROUNDS):
        draw = Draw(seed)
        model, feeds = GENERATORS[name](draw)
        spoiled = draw.pick(*(x for x in feeds.values() if x.dtype.kind == "f"))
        spoiled.flat[draw.int(0, spoiled.size - 1)] = np.nan
        try:
            assert_agree(Model(model).run(feeds), Model(model, optimize=False).run(feeds))
        except AssertionError as difference:
            pytest.fail(f"CAMEO_SEED={seed}: {difference}\n{printer.to_text(model)[:2000]}", pytrace=False)
