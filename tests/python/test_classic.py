"""ai.onnx.ml: what ONNX Runtime cannot be asked about, and damaged models."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

from binding import INVALID_ARGUMENT, UNIMPLEMENTED
from support import assert_agree, parse, refused, run

X = np.float32([[-1], [1], [np.nan]])
STUMP = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_featureids": [0, 0, 0],
    "nodes_values": [0.0, 0.0, 0.0],
    "nodes_modes": ["BRANCH_LT", "LEAF", "LEAF"],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
}
CLASSIFIER = STUMP | {
    "class_treeids": [0, 0],
    "class_nodeids": [1, 2],
    "class_ids": [0, 0],
    "class_weights": [-1.0, 2.0],
    "classlabels_strings": ["no", "yes"],
}
REGRESSOR = STUMP | {
    "target_treeids": [0, 0],
    "target_nodeids": [1, 2],
    "target_ids": [0, 0],
    "target_weights": [-1.0, 2.0],
}
ENSEMBLE = {
    "n_targets": 2,
    "tree_roots": [0],
    "nodes_modes": np.uint8([1]),
    "nodes_featureids": [0],
    "nodes_splits": np.float32([0]),
    "nodes_truenodeids": [0],
    "nodes_trueleafs": [1],
    "nodes_falsenodeids": [1],
    "nodes_falseleafs": [1],
    "leaf_targetids": [0, 0],
    "leaf_weights": np.float32([-1, 2]),
}
MARGINS = np.float32([[-1], [2], [2]])


def apply(op_type, x, attributes, outputs=1):
    """Runs one node, whose input has free dims."""
    values = {name: numpy_helper.from_array(v) if isinstance(v, np.ndarray) else v for name, v in attributes.items()}
    names = [f"y{index}" for index in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op_type, ["x"], names, domain="ai.onnx.ml", **values)],
        "one",
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim)],
        [helper.make_empty_tensor_value_info(name) for name in names],
    )
    return run(helper.make_model(graph, opset_imports=[helper.make_opsetid("ai.onnx.ml", 5)]), x=x)


def logistic(x):
    return 1 / (1 + np.exp(-x))


def test_a_boosted_classifier_of_two_classes_has_one_margin_and_routes_missing_values():
    boosted = {"post_transform": "LOGISTIC", "base_values": [0.5], "nodes_missing_value_tracks_true": [1, 0, 0]}
    margins = np.float32([[-0.5], [2.5], [-0.5]])
    expected = [np.array(["no", "yes", "no"]), logistic(np.hstack([-margins, margins]))]
    assert_agree(apply("TreeEnsembleClassifier", X, CLASSIFIER | boosted, 2), expected)


def test_two_classes_with_a_score_each_take_the_higher():
    both = {"class_treeids": [0] * 4, "class_nodeids": [1, 1, 2, 2], "class_ids": [0, 1, 0, 1]}
    labels, _ = apply("TreeEnsembleClassifier", X, CLASSIFIER | both | {"class_weights": [0.8, 0.2, 0.3, 0.7]}, 2)
    assert labels.tolist() == ["no", "yes", "yes"]


def test_a_long_chain_of_categories_may_share_one_leaf():
    count = 5000
    chain = {
        "nodes_treeids": [0] * (count + 2),
        "nodes_nodeids": range(count + 2),
        "nodes_featureids": [0] * (count + 2),
        "nodes_values": [2.0 * node for node in range(count + 2)],
        "nodes_modes": ["BRANCH_EQ"] * count + ["LEAF"] * 2,
        "nodes_truenodeids": [count + 1] * (count + 2),
        "nodes_falsenodeids": range(1, count + 3),
        "target_nodeids": [count, count + 1],
    }
    assert_agree(apply("TreeEnsembleRegressor", np.int64([[3], [0], [9998]]), REGRESSOR | chain), [MARGINS])


def test_a_threshold_in_doubles_is_not_rounded_to_the_floats_of_the_input():
    exact = {"nodes_values": None, "nodes_values_as_tensor": np.float64([1 + 1e-12, 0, 0])}
    x = np.float32([[1], [np.nextafter(np.float32(1), 2)], [np.inf]])
    assert_agree(apply("TreeEnsembleRegressor", x, REGRESSOR | exact), [MARGINS])


def test_a_target_without_weights_has_its_base_value():
    found = apply("TreeEnsembleRegressor", X, REGRESSOR | {"n_targets": 2, "base_values": [0.0, 7.0]})
    assert_agree(found, [np.hstack([MARGINS, np.full_like(MARGINS, 7)])])


def test_a_single_target_is_transformed_too():
    assert_agree(apply("TreeEnsembleRegressor", X, REGRESSOR | {"post_transform": "LOGISTIC"}), [logistic(MARGINS)])


@pytest.mark.parametrize(
    ("number", "second"), [(0, 0 * MARGINS), (1, logistic(-MARGINS)), (2, 0 * MARGINS + 0.5), (3, 0 * MARGINS)]
)
def test_transforms_have_the_numbers_of_the_standard(number, second):
    first = [MARGINS, logistic(MARGINS), logistic(MARGINS), np.ones_like(MARGINS)][number]
    found = apply("TreeEnsemble", X.astype(np.float16), ENSEMBLE | {"post_transform": number})
    assert_agree(found, [np.hstack([first, second]).astype(np.float16)])


def test_membership_is_exact():
    members = {"nodes_modes": np.uint8([6]), "membership_values": np.float32([3, 0.25, 0, np.nan]), "n_targets": 1}
    assert_agree(apply("TreeEnsemble", np.float32([[0.25], [0.5], [3.5]]), ENSEMBLE | members), [MARGINS])


def test_no_samples_give_no_labels():
    assert_agree(apply("TreeEnsembleClassifier", X[:0], CLASSIFIER, 2), [np.empty(0, object), np.empty((0, 2), "f")])
    assert apply("ZipMap", X[:0], {"classlabels_int64s": [1]}) == [[]]


def test_a_label_encoder_matches_any_nan_and_takes_the_last_of_equal_keys():
    attributes = {"keys_floats": [1.0, np.nan, 1.0], "values_strings": ["first", "missing", "last"]}
    assert apply("LabelEncoder", -X[:, 0], attributes)[0].tolist() == ["last", "_Unused", "missing"]


def test_a_map_of_strings_is_parsed_in_the_order_of_its_keys():
    model = parse("g (map(int64, string) x) => (y) { y = ai.onnx.ml.CastMap(x) }")
    assert_agree(run(model, x={9: "1.5", -2: "3"}), [np.float32([[3, 1.5]])])


SVM = {"classlabels_ints": [0, 1], "vectors_per_class": [1, 1], "support_vectors": [1.0, 2.0], "rho": [0.0]}
SVM |= {"coefficients": [1.0, -1.0]}
DAMAGED = [
    ("TreeEnsembleClassifier", CLASSIFIER | {"nodes_falsenodeids": [0, 0, 0]}, "cycle"),
    ("TreeEnsembleClassifier", CLASSIFIER | {"nodes_truenodeids": [9, 0, 0]}, "no node 9"),
    ("TreeEnsembleClassifier", CLASSIFIER | {"nodes_nodeids": [0, 1, 1]}, "node 1 twice"),
    ("TreeEnsembleClassifier", CLASSIFIER | {"nodes_featureids": [-1, 0, 0]}, "nodes_featureids.*-1"),
    ("TreeEnsembleClassifier", CLASSIFIER | {"nodes_featureids": [4, 0, 0]}, "1 features.*need 5"),
    ("TreeEnsembleClassifier", CLASSIFIER | {"nodes_values": [0.0]}, "nodes_values.*1 values, not 3"),
    ("TreeEnsembleClassifier", CLASSIFIER | {"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "BRANCH"),
    ("TreeEnsembleClassifier", CLASSIFIER | {"class_ids": [0, 2]}, "class_ids.*2"),
    ("TreeEnsembleClassifier", CLASSIFIER | {"classlabels_int64s": [0, 1]}, "exactly one"),
    ("TreeEnsembleRegressor", REGRESSOR | {"base_values": [1.0, 2.0]}, "2 base values"),
    ("TreeEnsembleRegressor", REGRESSOR | {"n_targets": 1 << 40}, "n_targets"),
    ("TreeEnsemble", ENSEMBLE | {"nodes_trueleafs": [0]}, "cycle"),
    ("TreeEnsemble", ENSEMBLE | {"nodes_falsenodeids": [2]}, "nodes_falsenodeids.*2"),
    ("TreeEnsemble", ENSEMBLE | {"nodes_modes": np.uint8([6])}, "too few sets"),
    ("TreeEnsemble", ENSEMBLE | {"nodes_modes": np.uint8([7])}, "nodes_modes.*7"),
    ("TreeEnsemble", ENSEMBLE | {"tree_roots": [1]}, "tree_roots"),
    ("SVMClassifier", SVM | {"vectors_per_class": [3, -1]}, "-1 vectors"),
    ("SVMClassifier", SVM | {"vectors_per_class": [2]}, "vectors_per_class"),
    ("SVMClassifier", SVM | {"coefficients": [1.0]}, "coefficients"),
    ("SVMClassifier", SVM | {"prob_a": [1.0]}, "prob_b"),
    ("SVMClassifier", SVM | {"support_vectors": [1.0] * 4, "kernel_type": "RBF"}, "1 features, not 2"),
    ("LinearRegressor", {"coefficients": [1.0] * 3, "targets": 2}, "coefficients"),
    ("LinearRegressor", {"coefficients": [1.0] * 2}, "LinearRegressor"),
    ("Scaler", {"offset": [1.0, 2.0], "scale": [1.0, 2.0]}, "2 values for the features"),
    ("Imputer", {"imputed_value_int64s": [1]}, "imputed values"),
    ("LabelEncoder", {"keys_int64s": [1], "values_int64s": [1]}, "keys are int64"),
    ("LabelEncoder", {"keys_floats": [1.0], "values_int64s": [1, 2]}, "1 keys and 2 values"),
    ("OneHotEncoder", {"cats_int64s": [-1], "zeros": 0}, "element 1.*unknown category"),
    ("FeatureVectorizer", {"inputdimensions": [-1]}, "negative"),
    ("ZipMap", {"classlabels_int64s": [1, 2]}, "2 labels"),
    ("DictVectorizer", {"int64_vocabulary": [1]}, "expected a map"),
]


@pytest.mark.parametrize(("op_type", "attributes", "message"), DAMAGED, ids=[case[2] for case in DAMAGED])
def test_a_damaged_node_is_refused(op_type, attributes, message):
    with refused(INVALID_ARGUMENT, message):
        apply(op_type, X, attributes)


def test_an_unknown_transform_is_unsupported():
    with refused(UNIMPLEMENTED, "post_transform"):
        apply("TreeEnsembleRegressor", X, REGRESSOR | {"post_transform": "TANH"})
