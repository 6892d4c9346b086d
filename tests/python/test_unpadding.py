"""A plain model leaves out its padding only where no output can tell."""

import numpy as np
import pytest

from binding import Model
from encoders import ENDINGS, MASKS, WIDTH, encoder
from support import assert_agree, noise, run_peer

PLACES = np.arange(24)
BATCHES = {
    "right": np.array([[24], [1], [9], [17]]) > PLACES,
    "left": np.array([[0], [23], [7]]) <= PLACES,
    "holes": np.array([PLACES % 3 == 1, abs(PLACES - 9) < 4]),
    "whole": np.ones((2, 24)),
    "many": np.arange(1, 25).repeat(2)[:, None] > PLACES,
}


def feeds(mask):
    ids = np.random.default_rng(0).integers(1, 8, mask.shape)
    return {"input_ids": ids * (mask > 0), "attention_mask": np.int64(mask), "token_type_ids": ids % 2}


def operations(model, given):
    return sum(step.operations for step in model.model.profile(given).steps if step.kind == "Linear")


@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("ending", ENDINGS)
def test_results_stay_and_only_unseen_padding_is_dropped(ending, mask, has_bias):
    graph = encoder(ending, mask, has_bias)
    model = Model(graph, threads=2)
    for batch in BATCHES.values():
        assert_agree(model.run(feeds(batch)), run_peer(graph, feeds(batch)))
    short, full = (operations(model, feeds(np.full((3, 1), length) > PLACES)) for length in (6, 24))
    assert (short < full / 2) == (ending in ("first", "masked_mean", "masked_max", "score") and mask != "weak")


def test_a_text_of_padding_alone_and_inputs_that_broadcast_keep_their_results():
    graph = encoder("first", "ten_thousand")
    given = feeds(np.array([[0], [5]]) > PLACES)
    for name in [None, *given]:
        changed = {other: value[1:] if other == name else value for other, value in given.items()}
        assert_agree(Model(graph).run(changed), run_peer(graph, changed), 2e-3)


@pytest.mark.parametrize("value", [np.nan, 1e6])
def test_padding_that_gets_through_a_mask_is_kept(value):
    vocabulary = np.concatenate([value * noise(1, WIDTH), noise(7, WIDTH)])
    graph, given = encoder("first", "ten_thousand", vocabulary=vocabulary), feeds(BATCHES["right"])
    assert_agree(Model(graph).run(given), run_peer(graph, given), 1e-3)
