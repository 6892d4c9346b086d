import numpy as np
import pytest

import float64
from harness import Node, differential

TRANSFORMATIONS = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize")
ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
NOTHING = np.float32([])


def scale(draw):
    return draw.pick(1, 2, 2, 3, 0.5, 0.75, 1.5, 0.6, 1.7, 0.34)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
# ONNX Runtime rounds a centre that lies exactly between two pixels in float32, and so either way.
@differential(max_overruled=0.25, seeds=[979])
def test_resize(draw, mode):
    opset, dims = draw.pick(11, 13, 18, 19), [draw.int(3, 12) for _ in range(draw.int(1, 4))]
    rank, dtypes = len(dims), (np.uint8, np.int32) if mode == "nearest" else (np.float64,)
    transformation = draw.pick(*TRANSFORMATIONS, *["half_pixel_symmetric"] * (opset >= 19))
    x = draw.array(dims, draw.pick(np.float32, np.float32, np.float32, np.float16, *dtypes))
    attributes = {"mode": mode, "coordinate_transformation_mode": transformation, "extrapolation_value": 7.0}
    if mode == "nearest":
        attributes["nearest_mode"] = draw.pick(*ROUNDINGS)
    else:
        attributes["antialias"] = draw.int(0, 1) if opset >= 18 else None
        attributes |= {"cubic_coeff_a": draw.pick(None, -0.5), "exclude_outside": draw.int(0, 1)}
    axes = range(rank)
    if opset >= 18 and draw.chance():
        axes = attributes["axes"] = draw.random.permutation(rank)[: draw.int(1, rank)].tolist()
    scales = np.float32([scale(draw) if draw.chance(0.7) else 1 for _ in axes])
    absent = NOTHING if opset == 11 or draw.chance(0.3) else None
    region = absent
    if transformation == "tf_crop_and_resize":
        region = np.concatenate([draw.array([len(axes)], np.float32, *span) for span in ((-0.2, 0.4), (0.6, 1.2))])
    resized = np.take(dims, axes)

    def case(inputs, sizes, scales):
        has_formula = mode != "nearest" and transformation != "tf_crop_and_resize"
        exact = [float64.resize(x, axes, sizes.astype(int), scales.astype(float), attributes)] if has_formula else None
        return Node("Resize", [x, region, *inputs], attributes, opset=opset, exact=exact)

    if draw.chance():
        return case([scales], np.float32(resized) * scales, scales)
    if opset >= 18:
        attributes["keep_aspect_ratio_policy"] = draw.pick("stretch", "stretch", "not_larger", "not_smaller")
    sizes = np.int64([max(1, dims[axis] * factor) for axis, factor in zip(axes, scales, strict=True)])
    choose = {"not_larger": np.min, "not_smaller": np.max}.get(attributes.get("keep_aspect_ratio_policy"))
    scales = np.full(len(axes), choose(sizes / resized)) if choose else sizes / resized
    return case([NOTHING if opset == 11 else None, sizes], np.floor(scales * resized + 0.5), scales)


@differential
def test_resize_in_many_tasks(draw):
    dims, factors = [draw.int(1, 2), draw.pick(3, 20), draw.int(30, 70), draw.int(30, 70)], [1, 1, scale(draw), 2]
    order, mode = draw.pick([0, 1, 2, 3], [0, 2, 3, 1]), draw.pick("nearest", "linear")
    inputs = [draw.array(np.take(dims, order)), None, np.float32(factors)[order]]
    return Node(
        "Resize", inputs, {"mode": mode, "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    )


@differential
def test_upsample_and_the_first_resize(draw):
    opset, mode = draw.pick(7, 9, 10), draw.pick("nearest", "linear")
    x = draw.array([draw.int(1, 2), draw.size(), draw.int(4, 9), draw.int(4, 9)])
    scales = [1.0, 1.0, *(float(draw.pick(1, 2, 3, 1.5, 2.3, *[0.5, 0.6] * (opset == 10))) for _ in range(2))]
    if opset == 7:
        return Node("Upsample", [x], {"mode": mode, "scales": scales}, opset=opset)
    return Node("Upsample" if opset == 9 else "Resize", [x, np.float32(scales)], {"mode": mode}, opset=opset)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@differential(seeds=[609])
def test_grid_sample(draw, mode):
    domain, opset = draw.pick(("", 16), ("", 20), ("", 22), ("com.microsoft", 1))
    axes, dtype = (draw.pick(1, 2, 2, 3), draw.pick(np.float32, np.float64)) if opset >= 20 else (2, np.float32)
    x = draw.array([draw.int(1, 2), draw.int(1, 5), *(draw.int(2, 6) for _ in range(axes))], dtype)
    grid = draw.array([len(x), *(draw.int(1, 3) for _ in range(axes)), axes], dtype, *draw.pick((-1.2, 1.2), (-6, 6)))
    attributes = {"padding_mode": draw.pick("zeros", "border", "reflection"), "align_corners": draw.int(0, 1)}
    if mode == "cubic" and axes != 2 and attributes["padding_mode"] == "border":
        # Only the reference runs these. It moves a point outside onto the edge; like PyTorch and
        # ONNX Runtime, we repeat the edge under the filter instead.
        grid = grid.clip(-1, 1)
    name = mode if opset >= 20 or mode == "nearest" else f"bi{mode}"
    has_formula = mode == "cubic" and attributes["padding_mode"] == "zeros"
    exact = [float64.cubic_grid_sample_with_zeros(x, grid, attributes["align_corners"])] if has_formula else None
    return Node("GridSample", [x, grid], {"mode": name, **attributes}, opset=opset, domain=domain, exact=exact)


@differential
def test_affine_grid(draw):
    axes, batch = draw.int(2, 3), draw.int(1, 3)
    size = np.int64([batch, draw.size(), *(draw.int(2, 7) for _ in range(axes))])
    theta = draw.array([batch, axes, axes + 1])
    return Node("AffineGrid", [theta, size], {"align_corners": draw.int(0, 1)}, opset=20, constants=(1,))


def images_and_boxes(draw, dtype):
    x, count = draw.array([draw.int(1, 3), draw.size(), draw.int(1, 12), draw.int(1, 12)], dtype), draw.size(empty=True)
    corners = draw.array([count, 2], dtype, -3, 10)
    boxes = np.hstack([corners, corners + draw.array([count, 2], dtype, 0, 12)])
    return x, boxes, draw.array([count], np.int64, 0, len(x) - 1)


@differential
def test_roi_align(draw):
    opset = draw.pick(10, 16, 22)
    attributes = {
        "mode": draw.pick("avg", "max"),
        "output_height": draw.int(1, 5),
        "output_width": draw.int(1, 5),
        "sampling_ratio": draw.int(0, 3),
        "spatial_scale": draw.pick(1.0, 0.5, 0.3),
        "coordinate_transformation_mode": draw.pick(None, "half_pixel", "output_half_pixel") if opset > 10 else None,
    }
    return Node("RoiAlign", images_and_boxes(draw, draw.pick(np.float32, np.float64)), attributes, opset=opset)


@differential
def test_max_roi_pool(draw):
    x, boxes, owners = images_and_boxes(draw, np.float32)
    attributes = {"pooled_shape": [draw.int(1, 4), draw.int(1, 4)], "spatial_scale": draw.pick(1.0, 0.5)}
    return Node("MaxRoiPool", [x, np.float32(np.column_stack([owners, boxes]))], attributes, opset=draw.pick(7, 21))


@differential
def test_non_max_suppression(draw):
    batch, count = draw.int(1, 2), draw.pick(0, 1, 5, 40, 300)
    # Whole numbers make ties, and boxes without an area.
    boxes = draw.array([batch, count, 4], draw.pick(np.float32, np.int32), 0, 6).astype(np.float32)
    scores = draw.array([batch, draw.int(1, 4), count]).round(draw.pick(1, 6))
    limits = [np.int64([draw.pick(0, 3, 50, 2**62)]), np.float32([draw.pick(0, 0.3, 0.5, 1)]), draw.array([1])]
    inputs = [boxes, scores, *(limit if draw.chance(0.85) else None for limit in limits)]
    return Node("NonMaxSuppression", inputs, {"center_point_box": draw.int(0, 1)}, opset=draw.pick(10, 11))


@pytest.mark.parametrize("op_type", ["Affine", "Scale", "ScaledTanh", "ParametricSoftplus", "ImageScaler", "Crop"])
@differential
def test_experimental(draw, op_type):
    x = draw.array([draw.int(1, 2), draw.size(), draw.int(5, 9), draw.int(5, 9)])
    alpha, beta = draw.array([2]).tolist()
    attributes = {
        "Scale": {"scale": alpha},
        "ImageScaler": {"scale": alpha, "bias": draw.array([x.shape[1]]).tolist()},
        "Crop": {"border": [draw.int(0, 2) for _ in range(4)], "scale": draw.pick(None, [draw.int(1, 3), 2])},
    }
    return Node(op_type, [x], attributes.get(op_type, {"alpha": alpha, "beta": beta}), opset=draw.int(7, 9))


@differential
def test_dynamic_slice(draw):
    x = draw.array(draw.dims(1, 4), draw.pick(np.float32, np.int64))
    axes = draw.random.permutation(x.ndim)[: draw.int(1, x.ndim)]
    starts, ends = (draw.array(axes.shape, np.int64) for _ in range(2))
    return Node("DynamicSlice", [x, starts, ends, axes if draw.chance() else None], opset=9)
