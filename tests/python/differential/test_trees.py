from collections import defaultdict

import numpy as np
from onnx import numpy_helper

from harness import Node, differential

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
# Few, so that features often equal thresholds. 0.1 is another number in each width.
VALUES = [-np.inf, -2, -1, -0.0, 0.0, 1e-42, 0.1, 1, 2, np.inf]


def samples(draw, features, dtype):
    dims = [draw.pick(1, 2, 7, 8, 9, 31, 300), features]
    if np.dtype(dtype).kind == "i":
        return draw.array(dims, dtype, -3, 3)
    return draw.random.choice([*VALUES, np.nan], dims).astype(dtype)


def append(table, prefix, **row):
    for name, value in row.items():
        table[f"{prefix}_{name}"].append(value)


def trees_by_ids(draw, features, prefix, weigh):
    """`weigh` gives the targets and weights of a leaf."""
    table, modes = defaultdict(list), draw.pick(MODES, MODES[:1], MODES[1:2])
    for tree in range(draw.pick(1, 2, 9, 20)):
        depths = [0]
        for node, depth in enumerate(depths):
            leaf = depth == 5 or draw.chance(0.3)
            children = [0, 0] if leaf else draw.random.permutation([len(depths), len(depths) + 1]).tolist()
            depths += [] if leaf else [depth + 1] * 2
            append(table, "nodes", treeids=tree, nodeids=node, truenodeids=children[0], falsenodeids=children[1])
            append(table, "nodes", modes="LEAF" if leaf else draw.pick(*modes), values=float(draw.pick(*VALUES)))
            append(table, "nodes", featureids=draw.int(0, features - 1), missing_value_tracks_true=draw.int(0, 1))
            for target, weight in weigh() if leaf else []:
                append(table, prefix, treeids=tree, nodeids=node, ids=target, weights=float(weight))
    return dict(table)


def in_doubles(attributes):
    reals = ("nodes_values", "target_weights", "class_weights", "base_values")
    for name in (name for name in reals if attributes.get(name)):
        attributes[f"{name}_as_tensor"] = numpy_helper.from_array(np.float64(attributes.pop(name)))


@differential
def test_regressor(draw):
    features, targets, dtype = draw.size(), draw.int(1, 3), draw.pick(np.float32, np.float64)

    base = draw.pick(None, draw.array([targets]).tolist())

    def weigh():
        # ONNX Runtime drops the base value of a target that gets no weight.
        chosen = draw.random.permutation(targets)[: targets if base else draw.int(1, targets)]
        return [(int(target), draw.array([])) for target in chosen]

    attributes = trees_by_ids(draw, features, "target", weigh) | {
        "n_targets": targets,
        "aggregate_function": draw.pick(None, "SUM", "AVERAGE", "MIN", "MAX"),
        "base_values": base,
        "post_transform": draw.pick("NONE", "LOGISTIC", "SOFTMAX") if targets > 1 else None,
    }
    if doubles := dtype == np.float64 and draw.chance():
        in_doubles(attributes)
    opset = 3 if doubles else draw.pick(1, 3)
    return Node("TreeEnsembleRegressor", [samples(draw, features, dtype)], attributes, 1, opset, "ai.onnx.ml")


@differential
def test_classifier(draw):
    features, classes, least = draw.size(), draw.pick(2, 2, 3, 5), draw.pick(0, -0.3)
    scored = range(classes) if classes > 2 else [draw.pick(0, 0, 0, 1)]
    attributes = trees_by_ids(draw, features, "class", lambda: [(c, draw.random.uniform(least, 0.3)) for c in scored])
    attributes |= draw.pick(
        {"classlabels_int64s": [7, 3, 9, 0, -1][:classes]}, {"classlabels_strings": [*"nyéab"][:classes]}
    )
    attributes["base_values"] = draw.pick(None, draw.array([len(scored)]).tolist()) if 0 in scored else None
    attributes["post_transform"] = draw.pick("NONE", "LOGISTIC", *(["SOFTMAX", "SOFTMAX_ZERO"] if classes > 2 else []))
    dtype = draw.pick(np.float32, np.float32, np.float64, np.int64, np.int32)
    if dtype == np.float64 and draw.chance():
        in_doubles(attributes)
    return Node("TreeEnsembleClassifier", [samples(draw, features, dtype)], attributes, 2, 3, "ai.onnx.ml")


@differential
def test_ensemble(draw):
    features, targets, dtype = draw.size(), draw.int(1, 3), draw.pick(np.float32, np.float64)
    table = defaultdict(list)
    for _ in range(draw.pick(1, 2, 9)):
        depths, root = [0], len(table["nodes_modes"])
        append(table, "tree", roots=root)
        for depth in depths:
            for side in ("true", "false"):
                leaf = depth == 4 or draw.chance(0.4)
                child = len(table["leaf_weights"]) if leaf else root + len(depths)
                append(table, "nodes", **{f"{side}nodeids": child, f"{side}leafs": int(leaf)})
                if leaf:
                    append(table, "leaf", targetids=draw.int(0, targets - 1), weights=draw.array([]))
                else:
                    depths.append(depth + 1)
            append(table, "nodes", modes=(mode := draw.int(0, 6)), splits=draw.pick(*VALUES))
            append(table, "nodes", featureids=draw.int(0, features - 1), missing_value_tracks_true=draw.int(0, 1))
            if mode == 6:
                table["membership_values"] += [*draw.random.permutation([-2, -1, 0, 1, 2])[: draw.int(1, 5)], np.nan]
    tensors = {"nodes_modes": np.uint8, "nodes_splits": dtype, "leaf_weights": dtype, "membership_values": dtype}
    attributes = {
        name: numpy_helper.from_array(np.array(values, tensors[name])) if name in tensors else values
        for name, values in table.items()
    }
    # No post_transform: ONNX Runtime swaps the numbers of two of them, and the evaluator has none.
    attributes |= {"n_targets": targets, "aggregate_function": draw.int(0, 3)}
    x = samples(draw, features, dtype)
    # ONNX Runtime tests the whole part of a feature for membership.
    x = np.trunc(x) if "membership_values" in table else x
    return Node("TreeEnsemble", [x], attributes, 1, 5, "ai.onnx.ml")


@differential
def test_boosted_trees_on_many_rows(draw):
    features, targets, attributes = draw.int(1, 5), draw.int(1, 3), defaultdict(list)
    for target in range(targets):
        for name, values in trees_by_ids(draw, features, "target", lambda at=target: [(at, draw.array([]))]).items():
            attributes[name] += [value + 100 * target for value in values] if name.endswith("treeids") else values
    rows = draw.random.choice([*VALUES, np.nan], [draw.int(30, 200), features]).astype(np.float32)
    choices = {"n_targets": targets, "aggregate_function": draw.pick("SUM", "AVERAGE")}
    return Node("TreeEnsembleRegressor", [rows], attributes | choices, 1, 3, "ai.onnx.ml")
