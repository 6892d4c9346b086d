"""Resampling and detection."""

import numpy as np
import pytest

from binding import INVALID_ARGUMENT, OUT_OF_RANGE, RESOURCE_EXHAUSTED, Model
from support import assert_agree, noise, parse, refused, run, run_peer

NOTHING = np.float32([])


def resize(attributes, x="float[?,?]", **initializers):
    inputs = ", ".join(name if name in initializers else '""' for name in ("roi", "scales", "sizes"))
    return parse(f"g ({x} x) => (y) {{ y = Resize <{attributes}> (x, {inputs}) }}", **initializers)


def test_resize_takes_empty_tensors_for_inputs_left_out():
    model = parse(
        """g (float[1,2,4,3] x) => (y) {
            y = Resize <mode = "linear", coordinate_transformation_mode = "pytorch_half_pixel"> (x, none, none, sizes)
        }""",
        opset=11,
        none=NOTHING,
        sizes=[1, 2, 1, 3],
    )
    x = noise(1, 2, 4, 3)
    assert_agree(run(model, x=x), [x[:, :, :1]])


def test_resize_follows_scales_that_change_between_runs():
    model = Model(parse('g (float[2,10] x, float[2] scales) => (y) { y = Resize (x, "", scales) }'))
    for scale, width in [(2, 20), (0.7, 7), (0.01, 0), (1.55, 15)]:
        assert model.run({"x": noise(2, 10), "scales": np.float32([1, scale])})[0].shape == (2, width)


def test_resize_finds_a_pixel_in_the_centre_of_a_symmetric_shrink():
    x, attributes = noise(5, 9), 'mode = "cubic", coordinate_transformation_mode = "half_pixel_symmetric"'
    assert_agree(run(resize(attributes, scales=np.float32([0.34, 0.5])), x=x), [x[2:3, 1::2]])


def test_resize_finds_a_pixel_whose_centre_is_met_only_up_to_rounding():
    x, attributes = noise(10, 5), 'mode = "linear", antialias = 1, keep_aspect_ratio_policy = "not_smaller"'
    [y] = run(resize(attributes, sizes=[10, 7]), x=x)
    # Both axes grow by 1.4, and (10 + 0.5) / 1.4 - 0.5 is 7.
    assert_agree(y[10], np.float32(np.interp((np.arange(7) + 0.5) / 1.4 - 0.5, np.arange(5), x[7])))


def test_resize_rounds_and_saturates_integers():
    x = np.uint8([[0, 0, 255, 255, 3, 100]])
    exact = run(resize('mode = "cubic"', sizes=[1, 17]), x=np.float32(x))[0]
    assert exact.min() < -1 and exact.max() > 256
    assert_agree(
        run(resize('mode = "cubic"', "uint8[?,?]", sizes=[1, 17]), x=x), [np.uint8(exact.round().clip(0, 255))]
    )


def test_resize_repeats_strings():
    x = np.array([["a", "b"]], object)
    assert_agree(run(resize('mode = "nearest"', "string[?,?]", sizes=[2, 4]), x=x), [x.repeat(2, 0).repeat(2, 1)])


@pytest.mark.parametrize(
    ("inputs", "code", "message"),
    [
        ({"scales": NOTHING}, INVALID_ARGUMENT, "either scales or sizes"),
        ({"scales": np.float32([1, 2]), "sizes": [2, 6]}, INVALID_ARGUMENT, "not both"),
        ({"scales": np.float32([1, -2])}, INVALID_ARGUMENT, "positive"),
        ({"scales": np.float32([1, np.nan])}, INVALID_ARGUMENT, "finite"),
        ({"scales": np.float32([1, 1e30])}, RESOURCE_EXHAUSTED, "too large"),
        ({"sizes": [2]}, INVALID_ARGUMENT, "input 3"),
        ({"sizes": [2, -1]}, INVALID_ARGUMENT, "-1"),
    ],
)
def test_resize_refuses(inputs, code, message):
    with refused(code, message):
        run(resize('mode = "linear"', **inputs), x=noise(2, 3))


def test_resize_cannot_make_something_of_nothing():
    with refused(INVALID_ARGUMENT, "empty"):
        run(resize('mode = "linear"', sizes=[2, 2]), x=noise(2, 0))


def test_a_detector_may_find_nothing_and_then_something():
    source = parse(
        """g (float[1,4,8,8] features, float[1,5,4] boxes, float[1,1,5] scores) => (kept, crops) {
            hits = NonMaxSuppression (boxes, scores, most, overlap, least)
            numbers = Gather <axis = 1> (hits, two)
            owners = Gather <axis = 1> (hits, zero)
            first = Gather (boxes, zero)
            kept = Gather (first, numbers)
            crops = RoiAlign <output_height = 2, output_width = 3> (features, kept, owners)
        }""",
        most=[3],
        overlap=np.float32([0.5]),
        least=np.float32([0.9]),
        zero=0,
        two=2,
    )
    model, boxes = Model(source), np.arange(20, dtype=np.float32).reshape(1, 5, 4) / 3
    for score, count in [(0.1, 0), (0.95, 3), (0.2, 0)]:
        feeds = {"features": noise(1, 4, 8, 8), "boxes": boxes, "scores": np.full((1, 1, 5), score, np.float32)}
        outputs = model.run(feeds)
        assert len(outputs[0]) == count
        assert_agree(outputs, run_peer(source, feeds))


@pytest.mark.parametrize(
    ("corner", "owner", "code", "message"),
    [(4, 1, OUT_OF_RANGE, "image 1 of 1"), (1e20, 0, RESOURCE_EXHAUSTED, "samples")],
)
def test_roi_align_refuses(corner, owner, code, message):
    model = parse("g (float[1,1,4,4] x, float[1,4] boxes, int64[1] owners) => (y) { y = RoiAlign (x, boxes, owners) }")
    with refused(code, message):
        run(model, x=noise(1, 1, 4, 4), boxes=np.float32([[0, 0, corner, corner]]), owners=np.int64([owner]))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_points_that_are_not_finite_lie_outside(mode):
    model = parse(f'g (float[1,1,3,3] x, float[1,1,4,2] grid) => (y) {{ y = GridSample <mode = "{mode}"> (x, grid) }}')
    grid = np.float32([[[[np.nan, 0], [0, np.inf], [-np.inf, 0], [3e38, -3e38]]]])
    assert_agree(run(model, x=noise(1, 1, 3, 3), grid=grid), [np.zeros((1, 1, 1, 4), np.float32)])


def test_a_grid_must_fit_its_images():
    with refused(INVALID_ARGUMENT, "grid"):
        Model(parse("g (float[1,1,3,3] x, float[1,1,4,3] grid) => (y) { y = GridSample (x, grid) }"))
