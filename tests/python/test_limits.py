"""Past a limit a model is refused, before it takes the memory that it asks for. The manual states each limit."""

import re

import numpy as np
import pytest
from onnx import helper, numpy_helper

from binding import INVALID_ARGUMENT, RESOURCE_EXHAUSTED, ROOT, CameoError, Model, model_data
from support import assert_agree, field, noise, on_small_stack, parse, refused

UNITS = {"": 1, "s": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


def limits_in_code():
    """Of a value that depends on the platform, that for 64 bits, which comes last."""
    found = re.findall(
        r"pub const (\w+): \S+ = .*?(\d+)(?: << (\d+))?(?: \}|\))?;", (ROOT / "src/limits.rs").read_text()
    )
    return {name: int(number) << int(shift or 0) for name, number, shift in found}


LIMITS = limits_in_code()


def test_the_manual_has_every_limit_with_its_value():
    rows = re.findall(r"^\|.*\| ([\d,]+) ?(\w*) \| `(\w+)` \|$", (ROOT / "docs/limits.md").read_text(), re.MULTILINE)
    assert {name: int(number.replace(",", "")) * UNITS[unit] for number, unit, name in rows} == LIMITS
    assert len(LIMITS) == (ROOT / "src/limits.rs").read_text().count("pub const")


NESTS = {
    "If": "{y} = If(flag) <then_branch = t () => ({z}) {{ {inner} }}, else_branch = e () => (x) {{}}>",
    "Loop": '{y} = Loop(once, "", x) <body = b (i{y}, go{y}, v{y}) => (go{y}, {z}) {{ {inner} }}>',
    "Scan": "{y}, s{y} = Scan <num_scan_inputs = 1, body = b (v{y}, r{y}) => ({z}, r{y}) {{ {inner} }}> (x, row)",
    # Of opset 8, which is two loops.
    "batched Scan": "{y}, s{y} = Scan <num_scan_inputs = 1, body = b (v{y}, r{y}) => (n{y}, r{y}) {{ {inner} "
    'n{y} = Squeeze({z}) }}> ("", start, rows)',
}


def nested_graphs(kind, depth):
    nodes = f"y{depth} = Neg(x)"
    for level in reversed(range(depth)):
        nodes = NESTS[kind].format(y=f"y{level}", z=f"y{level + 1}", inner=nodes)
    return parse(
        f"g (float[2] x, bool flag) => (y0) {{ {nodes} }}",
        8 if kind == "batched Scan" else 21,
        once=1,
        row=noise(1, 2),
        start=noise(1, 2),
        rows=noise(1, 1, 2),
    )


def nested_functions(depth, body="y = local.{inner}(x)", innermost="y = Neg(x)"):
    head = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    bodies = [body.format(inner=f"F{level + 1}") for level in range(depth - 1)] + [innermost]
    functions = " ".join(f"{head} F{level} (x) => (y) {{ {nodes} }}" for level, nodes in enumerate(bodies))
    return parse(f"g (float[2] x, bool flag) => (y) {{ y = local.F0(x) }} {functions}", opsets={"local": 1})


@pytest.mark.parametrize("kind", [*NESTS, "functions"])
def test_the_deepest_nesting_runs_on_a_small_stack(kind):
    nest = nested_functions if kind == "functions" else lambda depth: nested_graphs(kind, depth)
    deepest = nest(LIMITS["MAX_NESTING"] - 1).SerializeToString()
    [y] = on_small_stack(lambda: Model(deepest).run({"x": noise(2), "flag": True}))
    assert_agree(y.ravel(), -noise(2))
    with refused(RESOURCE_EXHAUSTED, "nested more than"):
        Model(nest(LIMITS["MAX_NESTING"]))


def test_a_type_that_is_nested_without_end():
    nest = b""
    for _ in range(5000):
        nest = field(4, field(1, nest))
    model = parse("g () => (y) {}").SerializeToString() + field(7, field(11, field(2, nest)))
    with refused(RESOURCE_EXHAUSTED, "nested more than"):
        on_small_stack(lambda: model_data(model))


DOUBLING = "t = local.{inner}(x) y = local.{inner}(t)"


def test_functions_that_double_at_every_level():
    with refused(RESOURCE_EXHAUSTED, f"more than {LIMITS['MAX_NODES']} nodes"):
        model_data(nested_functions(22, DOUBLING))


def test_a_wide_node_in_a_function_that_is_called_often():
    with refused(RESOURCE_EXHAUSTED, f"more than {LIMITS['MAX_GRAPH_PARTS']} inputs"):
        model_data(nested_functions(15, DOUBLING, f"y = Sum({', '.join(['x'] * 10_000)})"))


@pytest.mark.parametrize(("number", "limit"), [(1, "MAX_NODES"), (5, "MAX_GRAPH_PARTS"), (11, "MAX_GRAPH_PARTS")])
def test_empty_messages_of_two_bytes_are_counted_before_they_are_decoded(number, limit):
    model = parse("g () => (y) {}").SerializeToString() + field(7, bytes([number << 3 | 2, 0]) * (LIMITS[limit] + 1))
    with refused(RESOURCE_EXHAUSTED, f"more than {LIMITS[limit]} "):
        model_data(model)


@pytest.mark.parametrize("length", [2**16, 2**27, 2**30])
def test_a_sparse_attribute_is_measured_before_it_is_filled(length):
    model = parse(
        "g (float[1] x) => (y) { y = ai.onnx.ml.LabelEncoder <values_floats = [1.0]> (x) }", opsets={"ai.onnx.ml": 4}
    )
    parts = numpy_helper.from_array(np.float32([1]), "keys"), numpy_helper.from_array(np.int64([0]))
    model.graph.node[0].attribute.append(
        helper.make_attribute("keys_tensor", helper.make_sparse_tensor(*parts, [length]))
    )
    with refused(RESOURCE_EXHAUSTED, f"keys_tensor.*sparse tensor.*would take {4 * length}"):
        Model(model)


@pytest.mark.parametrize(
    ("nodes", "n", "limit"),
    [
        ("d = Expand(one, n) y = ConstantOfShape(d)", LIMITS["MAX_DIMS"] + 1, "MAX_DIMS"),
        ("d = Expand(one, n) y = ConstantOfShape(d)", LIMITS["MAX_LIST_ITEMS"] + 1, "MAX_LIST_ITEMS"),
        ("d = Concat <axis = 0> (n, zero) e = Expand(one, d) y = SplitToSequence(e)", 2**40, "MAX_SEQUENCE_ITEMS"),
        ("t = Expand(page, n) y = StringConcat(t, t)", 2**20, "MAX_TEXT_BYTES"),
    ],
)
def test_what_an_input_decides_is_limited_too(nodes, n, limit):
    model = parse(f"g (int64[1] n) => (y) {{ {nodes} }}", one=[1], zero=[0], page=np.array(["a" * 1000], object))
    with refused(RESOURCE_EXHAUSTED, rf"\b{LIMITS[limit]}\b"):
        Model(model).run({"n": [n]})


def test_a_message_keeps_both_ends_of_a_long_name():
    name = f"start{'é' * 1_000_000}end"
    with pytest.raises(CameoError, match='^node "starté+ ... é+end" .Neg.: nothing defines.* ... é+end_"$') as caught:
        model_data(parse(f'g () => ("{name}") {{ "{name}" = Neg("{name}_") }}'))
    assert caught.value.code == INVALID_ARGUMENT
    assert len(str(caught.value).encode()) < 2 * LIMITS["MAX_MESSAGE_BYTES"]


def test_a_sampled_image_with_too_many_spatial_dims():
    axes = LIMITS["MAX_SAMPLED_AXES"] + 1
    ones = "1," * axes
    with refused(RESOURCE_EXHAUSTED, f"more than {axes - 1} spatial dims"):
        Model(parse(f"g (float[{ones}1,1] x, float[1,{ones}{axes}] grid) => (y) {{ y = GridSample (x, grid) }}"))
