"""Convolutions and pools, where the peers do not agree or the model is at fault."""

import numpy as np
import pytest

from binding import INVALID_ARGUMENT, OUT_OF_RANGE, Model
from support import assert_agree, noise, parse, refused, run, run_peer


@pytest.mark.parametrize(("dilation", "expected"), [(1, [1.5, 3.5, 5]), (2, [2, 4, 2.5])])
def test_an_overhang_counts_as_padding_only_in_a_dilated_mean(dilation, expected):
    attributes = f"kernel_shape = [2], strides = [2], dilations = [{dilation}], ceil_mode = 1, count_include_pad = 1"
    x = np.float32([[[1, 2, 3, 4, 5, 6][: 4 + dilation]]])
    model = parse(f"g (float[1,1,?] x) => (y) {{ y = AveragePool <{attributes}> (x) }}")
    assert_agree(run(model, x=x), [np.float32([[expected]])])


@pytest.mark.parametrize("stride", [2, 3])
def test_a_network_runs_on_images_that_shrink_below_its_pools(stride):
    pool = f"MaxPool <kernel_shape = [2, 2], strides = [{stride}, {stride}]>"
    text = f"""g (float[1, 8, H, W] x) => (y, dims) {{
        a = Conv <pads = [1, 1, 1, 1]> (x, w)  b = {pool} (a)  c = Conv <pads = [1, 1, 1, 1]> (b, w)  y = {pool} (c)
        dims = Shape(y)
    }}"""
    model = parse(text, w=noise(8, 8, 3, 3))
    ours = Model(model)
    for size in (1, 1), (2, 9), (3, 1), (8, 5), (1, 20_000), (3, 20_000), (20_000, 1):
        feeds = {"x": noise(1, 8, *size)}
        assert_agree(ours.run(feeds), run_peer(model, feeds))


def test_a_pool_that_overhangs_by_two_strides_is_refused():
    text = "g (float[1, 1, N] x) => (y) { y = MaxPool <kernel_shape = [5], strides = [2]> (x) }"
    with refused(INVALID_ARGUMENT, "a window of 5 does not fit a padded size of 1"):
        run(parse(text), x=noise(1, 1, 1))


@pytest.mark.parametrize(
    ("images", "weights", "attributes"),
    [
        ((2, 16, 300), (16, 8, 16), "strides = [8], pads = [4, 4]"),
        ((1, 6, 90), (6, 1, 1024), "strides = [256]"),
        ((1, 12, 40, 37), (12, 1, 4, 4), "strides = [2, 2], pads = [1, 1, 1, 1], group = 12"),
    ],
    ids=["vocoder", "overlap and add", "depthwise"],
)
def test_conv_transpose_in_many_tasks(images, weights, attributes):
    text = f"g (float{list(images)} x) => (y) {{ y = ConvTranspose <{attributes}> (x, w) }}"
    model, x = parse(text, w=noise(*weights)), noise(*images)
    assert_agree(run(model, x=x), run_peer(model, {"x": x}))


def test_same_padding_multiplies_the_size_even_by_a_stride_past_the_kernel():
    text = 'g (float[1,1,2] x) => (y) { y = ConvTranspose <strides = [3], auto_pad = "SAME_UPPER"> (x, w) }'
    outputs = run(parse(text, w=np.float32([[[2]]])), x=np.float32([[[1, 2]]]))
    assert_agree(outputs, [np.float32([[[2, 0, 0, 4, 0, 0]]])])


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ("group = 3", "3 groups"),
        ("strides = [2]", "strides"),
        ("strides = [2, 2], output_padding = [1]", "output_padding"),
        ("strides = [2, 2], pads = [9, 9, 9, 9]", "-11"),
        ("kernel_shape = [2, 2]", "kernel_shape"),
    ],
)
def test_conv_transpose_refuses(attributes, message):
    model = parse(f"g (float[1,4,3,3] x) => (y) {{ y = ConvTranspose <{attributes}> (x, w) }}", w=noise(4, 2, 3, 3))
    with refused(INVALID_ARGUMENT, message):
        run(model, x=noise(1, 4, 3, 3))


@pytest.mark.parametrize("place", [-1, 4])
def test_max_unpool_refuses_a_place_outside(place):
    text = "g (float[1,1,2] x) => (y) { y = MaxUnpool <kernel_shape = [2], strides = [2]> (x, places) }"
    with refused(OUT_OF_RANGE, f"index {place}"):
        run(parse(text, places=[[[0, place]]]), x=noise(1, 1, 2))


@pytest.mark.parametrize("axes", [1, 3])
def test_deform_conv_by_whole_pixels_is_a_moved_convolution(axes):
    x, w = noise(2, 4, *[5] * axes), noise(6, 2, *[2] * axes)
    offsets = np.zeros((2, 2**axes, axes, *[4] * axes), np.float32)
    offsets[:, :, 0] = 1
    declared = f"g (float{list(x.shape)} x) => (y)"
    deformed = f"{declared} {{ y = DeformConv <group = 2> (x, w, offsets) }}"
    padded = f"{declared} {{ y = Conv <group = 2, pads = {[0] * axes + [1] + [0] * (axes - 1)}> (x, w) }}"
    outputs = run(parse(deformed, w=w, offsets=offsets.reshape(2, -1, *[4] * axes)), x=x)
    assert_agree(outputs, [run_peer(parse(padded, w=w), {"x": x})[0][:, :, 1:]])


@pytest.mark.parametrize(("groups", "outputs"), [(1, 1), (1, 5), (3, 1)])
@pytest.mark.parametrize(
    ("kernel", "attributes"),
    [
        ([16], "strides = [8], pads = [4, 4]"),
        ([12], "strides = [2], pads = [4, 6]"),
        ([2, 2], "strides = [2, 2]"),
        ([4, 6], "strides = [2, 3], pads = [1, 4, 2, 1], output_padding = [1, 0]"),
        ([2, 3, 4], "strides = [2, 1, 4], pads = [1, 0, 3, 0, 2, 0]"),
    ],
)
def test_a_transposed_convolution_by_phases_agrees_with_the_peer(groups, outputs, kernel, attributes):
    free = ", ?" * len(kernel)
    text = f"g (float[N, 3{free}] x) => (y) {{ y = ConvTranspose <group = {groups}, {attributes}> (x, w, b) }}"
    model = parse(text, w=noise(3, outputs, *kernel), b=noise(groups * outputs))
    for size in [1, 1, 1], [5, 4, 3]:
        feeds = {"x": noise(2, 3, *size[: len(kernel)])}
        assert_agree(Model(model).run(feeds), run_peer(model, feeds))


def test_a_depthwise_convolution_with_a_multiplier_agrees_with_the_peer():
    model = parse(
        "g (float[1, 5, 9, 9] x) => (y) { y = Conv <group = 5> (x, w, b) }", w=noise(15, 1, 3, 3), b=noise(15)
    )
    assert_agree(run(model, x=noise(1, 5, 9, 9)), run_peer(model, {"x": noise(1, 5, 9, 9)}))


@pytest.mark.parametrize(("inputs", "outputs"), [(16, 50), (512, 33)])
def test_a_convolution_of_free_dims_agrees_whichever_winograd_tile_suits_the_run(inputs, outputs):
    """The weights are packed for the large tile first if there are few channels, and else for the small one."""
    text = f"g (float[N, {inputs}, H, W] x) => (y) {{ y = Conv <pads = [1, 1, 1, 1]> (x, w, b) }}"
    model = parse(text, w=noise(outputs, inputs, 3, 3) / (9 * inputs) ** 0.5, b=noise(outputs))
    ours = Model(model)
    for batch, *size in (1, 5, 6), (2, 41, 38), (1, 1, 1), (1, 33, 47):
        x = noise(batch, inputs, *size)
        x[0, 0, 0, 0] = np.nan
        assert_agree(ours.run({"x": x}), run_peer(model, {"x": x}))
