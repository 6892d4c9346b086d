"""The operators of ai.onnx.ml but the trees."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import Node, differential

NUMBERS = (np.float32, np.float32, np.float64, np.int64, np.int32)
WORDS = np.array(["", "a", "b", "ab", "é", "猫", "A", "a b", "0", "zebra"], object)


def ml(op_type, inputs, outputs=1, opset=3, constants=(), rtol=None, **attributes):
    return Node(op_type, inputs, attributes, outputs, opset, "ai.onnx.ml", constants, rtol)


def floats(draw, count, low=None, high=None):
    return draw.array([count], np.float32, low, high).tolist()


def samples(draw, features, dtype):
    return draw.array(draw.pick([], [draw.size()], [draw.size()]) + [features], dtype, -2, 2)


def universe(dtype):
    return WORDS if dtype is object else np.arange(-4, 6).astype(dtype)


def some(draw, dtype, count):
    return draw.random.permutation(universe(dtype))[:count]


def categories(draw, dtype, least_dims=0):
    return np.asarray(universe(dtype)[draw.array(draw.dims(least_dims, 3), np.int64, 0, 9)], dtype)


def labels(draw, count, integers="classlabels_ints"):
    name, dtype = draw.pick((integers, np.int64), ("classlabels_strings", object))
    return {name: some(draw, dtype, count).tolist()}


def transform(draw, columns):
    # ONNX Runtime skips these for a single column.
    return draw.pick(None, "NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO") if columns > 1 else None


@differential
def test_linear_classifier(draw):
    features, columns = draw.size(), draw.int(1, 5)
    return ml(
        "LinearClassifier",
        [samples(draw, features, draw.pick(*NUMBERS))],
        outputs=2,
        coefficients=floats(draw, features * columns),
        intercepts=floats(draw, columns),
        multi_class=draw.int(0, 1),
        post_transform=transform(draw, columns) if columns > 1 else draw.pick("NONE", "LOGISTIC"),
        **labels(draw, max(columns, 2)),
    )


@differential
def test_linear_regressor(draw):
    features, targets = draw.size(), draw.size()
    return ml(
        "LinearRegressor",
        [samples(draw, features, np.float32)],
        targets=targets,
        coefficients=floats(draw, features * targets),
        intercepts=draw.pick(None, floats(draw, targets)),
        post_transform=transform(draw, targets),
    )


@differential
def test_probit(draw):
    # ONNX Runtime's floats lose digits near one half.
    x = draw.array([draw.size(), 1], np.float32, 0.1, 0.499) * draw.pick(-1, 1)
    return ml("LinearRegressor", [x], coefficients=[1.0], intercepts=[0.5], post_transform="PROBIT")


def kernel(draw, vectors, features):
    return {
        "kernel_type": draw.pick("LINEAR", "POLY", "RBF", "SIGMOID"),
        "kernel_params": [draw.pick(0.05, 0.2), draw.pick(0.0, 0.5), float(draw.int(1, 4))],
        "support_vectors": floats(draw, vectors * features) or None,
    }


@differential
def test_svm_regressor(draw):
    features, vectors = draw.size(), draw.pick(0, draw.size(), draw.size())
    return ml(
        "SVMRegressor",
        [samples(draw, features, np.float32)],
        n_supports=vectors,
        coefficients=floats(draw, vectors or features),
        rho=floats(draw, 1),
        one_class=draw.pick(0, 0, 1),
        **kernel(draw, vectors, features),
    )


@differential
def test_svm_classifier(draw):
    features, classes, calibrated = draw.size(), draw.int(2, 5), draw.chance()
    counts, pairs = [draw.size() for _ in range(classes)], classes * (classes - 1) // 2
    linear = classes > 2 and not calibrated and draw.chance(0.3)
    return ml(
        "SVMClassifier",
        [samples(draw, features, draw.pick(*NUMBERS))],
        outputs=2,
        vectors_per_class=None if linear else counts,
        coefficients=floats(draw, classes * features if linear else (classes - 1) * sum(counts)),
        rho=floats(draw, 1 if linear else pairs),
        prob_a=floats(draw, pairs) if calibrated else None,
        prob_b=floats(draw, pairs) if calibrated else None,
        post_transform=draw.pick("NONE", "NONE", "LOGISTIC", "SOFTMAX" if classes > 2 else None),
        **kernel(draw, 0 if linear else sum(counts), features),
        **labels(draw, classes),
    )


@differential
def test_cdist(draw):
    features, dtype = draw.size(), draw.pick(np.float32, np.float64)
    inputs = [draw.array([draw.size(), features], dtype) for _ in range(2)]
    return Node("CDist", inputs, {"metric": draw.pick("euclidean", "sqeuclidean")}, opset=1, domain="com.microsoft")


@differential
def test_scaler(draw):
    x = samples(draw, draw.size(), draw.pick(*NUMBERS))
    count = draw.pick(1, x.shape[-1])
    return ml("Scaler", [x], offset=floats(draw, count), scale=floats(draw, count))


@differential
def test_normalizer(draw):
    return ml("Normalizer", [samples(draw, draw.size(), draw.pick(*NUMBERS))], norm=draw.pick("MAX", "L1", "L2"))


@differential
def test_binarizer(draw):
    x = categories(draw, draw.pick(*NUMBERS))
    return ml("Binarizer", [x], threshold=draw.pick(None, 1.0, -0.5))


@differential
def test_imputer(draw):
    x = samples(draw, draw.size(), np.int64)
    count = draw.pick(1, x.shape[-1])
    if draw.chance(0.3):
        return ml("Imputer", [x], imputed_value_int64s=list(range(7, 7 + count)), replaced_value_int64=draw.int(0, 1))
    x = np.where(x == 2, np.nan, x).astype(np.float32)
    return ml("Imputer", [x], imputed_value_floats=floats(draw, count), replaced_value_float=draw.pick(None, np.nan))


@differential
def test_array_feature_extractor(draw):
    x = categories(draw, draw.pick(*NUMBERS, object), least_dims=1)
    return ml("ArrayFeatureExtractor", [x, draw.array(draw.dims(0, 2), np.int64, 0, x.shape[-1] - 1)])


@differential
def test_feature_vectorizer(draw):
    rows, dtype = draw.size(), draw.pick(*NUMBERS)
    inputs = [draw.array([rows, *draw.dims(1, 2)], dtype) for _ in range(draw.int(1, 3))]
    return ml("FeatureVectorizer", inputs, inputdimensions=[draw.pick(x[0].size, draw.size()) for x in inputs])


# ONNX Runtime lacks int32 here, and the evaluator takes only one or two dims.
@differential(max_unjudged=0.25)
def test_one_hot_encoder(draw):
    dtype, strict = draw.pick(*NUMBERS, object), draw.chance(0.3)
    known = some(draw, object if dtype is object else np.int64, 10 if strict else draw.int(1, 9)).tolist()
    name = "cats_strings" if dtype is object else "cats_int64s"
    return ml("OneHotEncoder", [categories(draw, dtype)], zeros=int(not strict), **{name: known})


@differential
def test_category_mapper(draw):
    x, count = categories(draw, draw.pick(object, np.int64)), draw.int(1, 9)
    strings, integers = (some(draw, dtype, count).tolist() for dtype in (object, np.int64))
    defaults = {"default_string": draw.pick(None, "?"), "default_int64": draw.pick(None, 99)}
    if draw.chance():
        return ml("LabelEncoder", [x], opset=1, classes_strings=strings, **defaults)
    return ml("CategoryMapper", [x], cats_strings=strings, cats_int64s=integers, **defaults)


@differential
def test_label_encoder(draw):
    opset, count, attributes = draw.pick(2, 4), draw.int(1, 9), {}
    lists = {object: "strings", np.int64: "int64s", np.float32: "floats"}
    keys, values = (draw.pick(*lists, *([np.float64, np.int16] if opset == 4 else [])) for _ in range(2))
    for role, dtype in (("keys", keys), ("values", values)):
        items = some(draw, dtype, count)
        if dtype in lists:
            attributes[f"{role}_{lists[dtype]}"] = items.tolist()
        else:
            attributes[f"{role}_tensor"] = numpy_helper.from_array(items)
    if values not in lists:
        attributes["default_tensor"] = numpy_helper.from_array(some(draw, values, 1))
    elif draw.chance():
        attributes[f"default_{lists[values][:-1]}"] = some(draw, values, 1).tolist()[0]
    return ml("LabelEncoder", [categories(draw, keys)], opset=opset, **attributes)


@differential
def test_zip_map(draw):
    count = draw.int(1, 6)
    return ml("ZipMap", [samples(draw, count, np.float32)], **labels(draw, count, "classlabels_int64s"))


@pytest.mark.parametrize("op_type", ["DictVectorizer", "CastMap"])
@differential
def test_from_maps(draw, op_type):
    if op_type == "CastMap":
        key, keys = TensorProto.INT64, draw.random.permutation(12)[: draw.int(1, 9)]
        attributes = {
            "cast_to": draw.pick("TO_FLOAT", "TO_INT64", "TO_STRING"),
            "map_form": draw.pick("DENSE", "SPARSE"),
            "max_map": draw.int(1, 14),
        }
    else:
        key, name, dtype = draw.pick((TensorProto.INT64, "int64", np.int64), (TensorProto.STRING, "string", object))
        keys, attributes = some(draw, dtype, draw.int(1, 9)), {f"{name}_vocabulary": some(draw, dtype, 6).tolist()}
    entries = dict(zip(keys.tolist(), draw.array([len(keys)], np.float32, -9, 9), strict=True))
    kind = helper.make_map_type_proto(key, helper.make_tensor_type_proto(TensorProto.FLOAT, None))
    graph = helper.make_graph(
        [helper.make_node(op_type, ["x"], ["y"], domain="ai.onnx.ml", **attributes)],
        "case",
        [helper.make_value_info("x", kind)],
        [helper.make_empty_tensor_value_info("y")],
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("ai.onnx.ml", 1)]), {"x": entries}
