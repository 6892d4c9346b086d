import os
import warnings

import numpy as np
import pytest

from binding import INVALID_ARGUMENT, OUT_OF_RANGE, Model
from support import noise, parse, refused, run

COUNT = 40_000
# Five standard errors of the mean of a variable of deviation 1.
ERROR = 5 / np.sqrt(COUNT)


def generator(node):
    return Model(parse(f"g () => (y) {{ y = {node}() }}"))


def test_normal_noise_has_its_mean_its_deviation_and_its_tails():
    [y] = generator(f"RandomNormal<shape=[{COUNT}], mean=3.0, scale=2.0, seed=1.5>").run({})
    standard = (y - 3) / 2
    found = [standard.mean(), standard.std(), (abs(standard) < 1).mean(), (standard[1:] * standard[:-1]).mean()]
    np.testing.assert_allclose(found, [0, 1, 0.6827, 0], atol=ERROR)


def test_uniform_noise_fills_its_range_evenly():
    [y] = generator(f"RandomUniform<shape=[{COUNT}], low=-2.0, high=6.0, seed=2.0>").run({})
    np.testing.assert_allclose(np.bincount(np.floor(y + 2).astype(int)) / COUNT, [1 / 8] * 8, atol=ERROR / 3)


def test_rounding_does_not_reach_the_upper_bound():
    [y] = generator("RandomUniform<shape=[1000], low=16777214.0, high=16777216.0>").run({})
    assert set(y) == {16777214, 16777215}


def test_bernoulli_follows_its_chances():
    chances = np.float32([0, 0.1, 0.5, 0.9, 1])
    [y] = run(parse("g (float[N, 5] p) => (y) { y = Bernoulli<seed=3.0>(p) }"), p=np.tile(chances, (COUNT, 1)))
    np.testing.assert_allclose(y.mean(0), chances, atol=ERROR / 2)


def test_multinomial_follows_its_logits():
    chances = np.float32([[0.1, 0, 0.6, 0.3], [0, 0.5, 0.5, 0]])
    with np.errstate(divide="ignore"):
        logits = np.log(chances) + 200
    [y] = run(parse(f"g (float[2, 4] x) => (y) {{ y = Multinomial<sample_size={COUNT}, seed=4.0>(x) }}"), x=logits)
    found = np.array([np.bincount(row, minlength=4) for row in y]) / COUNT
    np.testing.assert_allclose(found, chances, atol=ERROR / 2)
    assert not found[chances == 0].any()


@pytest.mark.parametrize("logits", [[0, np.nan], [-np.inf, -np.inf], [np.inf, 0], []])
def test_logits_without_a_distribution_are_refused(logits):
    with refused(INVALID_ARGUMENT, "largest logit of row 0"):
        run(parse("g (float[1, N] x) => (y) { y = Multinomial(x) }"), x=np.float32([logits]))


def draws(model):
    return [model.run({})[0].tolist() for _ in range(3)]


def test_a_seed_repeats_the_sequence_of_runs_and_no_run_repeats_another():
    first, again, other = (draws(generator(f"RandomUniform<shape=[4], seed={seed}>")) for seed in (0.25, 0.25, 0.75))
    assert first == again != other
    assert first[0] != first[1] != first[2]


def test_each_clone_has_its_own_sequence():
    model = generator("RandomNormal<shape=[3], seed=7.0>")
    clone = model.clone()
    assert draws(model) == draws(clone)


def test_without_a_seed_no_two_nodes_or_models_are_alike():
    model = parse("g () => (a, b) { a = RandomUniformLike(x) b = RandomUniformLike(x) }", x=noise(4))
    assert len({tuple(y) for y in run(model) + run(model)}) == 4


DROPOUT = "g (float[N] x, float ratio, bool training) => (y, mask) { y, mask = Dropout<seed=5>(x, ratio, training) }"


def test_dropout_drops_its_share_only_in_training():
    model, feeds = Model(parse(DROPOUT)), {"x": noise(COUNT), "ratio": np.float32(0.75)}
    y, mask = model.run({**feeds, "training": np.True_})
    np.testing.assert_array_equal(y, feeds["x"] * mask * 4)
    assert abs(mask.mean() - 0.25) < ERROR / 2
    y, mask = model.run({**feeds, "training": np.False_})
    assert mask.all() and (y == feeds["x"]).all()


@pytest.mark.parametrize("ratio", [1, -0.1, np.nan])
def test_a_dropout_ratio_out_of_range_is_refused(ratio):
    with refused(INVALID_ARGUMENT, "the ratio is"):
        run(parse(DROPOUT), x=noise(3), ratio=np.float32(ratio), training=np.True_)


@pytest.mark.parametrize(("settings", "message"), [("shape=[2, -1]", "dims"), ("shape=[2], dtype=7", "of floats")])
def test_impossible_noise_is_refused(settings, message):
    with refused(INVALID_ARGUMENT, message):
        generator(f"RandomNormal<{settings}>").run({})


def test_a_seeded_stream_goes_on_after_a_failed_run_and_after_a_reset():
    text = "g (int64[1] at) => (y) { r = RandomUniform <shape = [4], seed = 1.0> () y = Gather(r, at) }"
    model, undisturbed = Model(parse(text)), Model(parse(text))
    expected = [undisturbed.run({"at": [0]}) for _ in range(4)]
    assert model.run({"at": [0]}) == expected[0]
    with refused(OUT_OF_RANGE, "index 9"):
        model.run({"at": [9]})
    assert model.run({"at": [0]}) == expected[2]
    model.session.reset()
    assert model.run({"at": [0]}) == expected[3]


def drawn_in_child(model):
    reader, writer = os.pipe()
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if not child:
        try:
            os.write(writer, model.run({})[0].tobytes())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader, "rb") as pipe:
        return pipe.read()


@pytest.mark.parametrize("earlier_runs", [0, 1])
@pytest.mark.parametrize(("seed", "distinct"), [("", 3), (", seed = 1.0", 1)])
def test_forked_children_draw_their_own_numbers_unless_there_is_a_seed(earlier_runs, seed, distinct):
    model = generator(f"RandomUniform <shape = [8] {seed}>")
    for _ in range(earlier_runs):
        model.run({})
    assert len({drawn_in_child(model), drawn_in_child(model), model.run({})[0].tobytes()}) == distinct
