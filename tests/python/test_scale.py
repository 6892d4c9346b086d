"""Below the limits, a model takes time and memory in proportion to its size, and little stack.

Nothing is timed: work that grew with the square of these sizes would not end. CAMEO_SCALE sets the size.
"""

import os

import numpy as np
import pytest
from onnx import helper, numpy_helper

from binding import Model
from support import assert_agree, noise, on_small_stack, parse, run_peer

SIZE = int(os.environ.get("CAMEO_SCALE", "100000"))
X = noise(1, 4, 4, 4)
EYE = np.eye(4, dtype=np.float32)
CONSTANTS = {"eye": EYE, "kernel": EYE.reshape(4, 4, 1, 1), "ones": np.ones(4, "f4"), "zeros": np.zeros(4, "f4")}
CONSTANTS |= {"unit": np.float32(1), "half": np.float32(0.5), "small": np.float32(1e-5), "grain": np.float32(1 / 16)}
CONSTANTS |= {"zero": [0], "one": [1], "two": [2], "four": [4], "last": [-1], "first": 0, "no_pads": [0] * 8}
CONSTANTS |= {"codes": EYE.astype(np.int8), "middle": np.uint8(128)}


def run(model, **feeds):
    """The model is also deleted there."""
    return on_small_stack(lambda: Model(model).run(feeds))


def each(pattern, count=SIZE, between=" "):
    """The pattern for each number: `#` is that number, and `+` the next."""
    return between.join(pattern.replace("#", str(at)).replace("+", str(at + 1)) for at in range(count))


def names(pattern, count=SIZE):
    return each(pattern, count, ", ")


def on_x(nodes, outputs="y", functions="", **initializers):
    text = f"g (float[n, 4, 4, 4] x0, bool flag) => ({outputs}) {{ {nodes} }} {functions}"
    return parse(text, opsets={"local": 1}, **CONSTANTS, **initializers)


FUNCTION = """<domain: "local", opset_import: ["": 21]>
F <slope> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) }"""

# Each makes `x+` of `x#`, and changes nothing more after a few rounds. Together they meet every pass.
LINKS = {
    "activations": "x+ = Relu(x#)",
    "views": "a# = Unsqueeze(x#, one) b# = Identity(a#) x+ = Squeeze(b#, one)",
    "transpositions": """a# = Transpose <perm = [0, 3, 1, 2]> (x#) b# = Abs(a#)
        x+ = Transpose <perm = [0, 2, 3, 1]> (b#)""",
    "twins": "a# = Abs(x#) b# = Abs(x#) x+ = Max(a#, b#)",
    "shapes": "s# = Shape(x#) n# = Gather(s#, zero) d# = Concat <axis = 0> (n#, four, four, four) x+ = Reshape(x#, d#)",
    "slices": "a# = MatMul(x#, eye) x+ = Slice(a#, zero, two, one)",
    "products": "a# = MatMul(x#, eye) b# = Add(a#, zeros) x+ = Relu(b#)",
    "convolutions": """a# = Pad(x#, no_pads) b# = Conv(a#, kernel) c# = Relu(b#)
        x+ = MaxPool <kernel_shape = [1, 1]> (c#)""",
    "gates": "a# = Abs(x#) b# = Sigmoid(a#) c# = Mul(a#, b#) x+ = Max(a#, c#)",
    "normalizations": """a# = Mul(x#, x#) b# = ReduceMean(a#, last) c# = Add(b#, small) d# = Sqrt(c#) e# = Div(x#, d#)
        x+ = Mul(e#, ones)""",
    "attention": """k# = Transpose <perm = [0, 1, 3, 2]> (x0) s# = MatMul(x#, k#) t# = Mul(s#, small) w# = Softmax(t#)
        x+ = MatMul(w#, x0)""",
    "rotations": """a#, b# = Split <axis = 3, num_outputs = 2> (x#) c# = Neg(b#) d# = Concat <axis = 3> (c#, a#)
        e# = Mul(d#, zeros) f# = Mul(x#, ones) x+ = Add(f#, e#)""",
    "bytes": """q# = QuantizeLinear(x#, grain, middle) a# = DequantizeLinear(q#, grain, middle)
        w# = DequantizeLinear(codes, unit) x+ = MatMul(a#, w#)""",
    "sequences": "s# = SequenceConstruct(x#) x+ = SequenceAt(s#, first)",
    "branches": "x+ = If(flag) <then_branch = t () => (a) { a = Relu(x#) }, else_branch = e () => (b) { b = Neg(x#) }>",
    "loops": 'x+ = Loop(two, "", x#) <body = b (int64 i, bool go, float[n, 4, 4, 4] v) => (go, r) { r = Relu(v) }>',
    "calls": "x+ = local.F <slope = 0.0> (x#)",
}


@pytest.mark.parametrize("kind", LINKS)
def test_a_deep_chain(kind):
    def chain(count):
        return on_x(each(LINKS[kind], count), f"x{count}", FUNCTION)

    # There are many kinds, and any recursion shows at this depth.
    count, feeds = SIZE // 5 // LINKS[kind].count(" = "), {"x0": X, "flag": np.array(True)}
    assert_agree(run(chain(count), **feeds), run_peer(chain(6), feeds), rtol=1e-3)


@pytest.mark.parametrize("link", ["x+ = Mul(x#, unit)", "x+ = Add(x#, zeros)"])
def test_a_deep_chain_into_one_product(link):
    model = on_x(each(link).replace("(x0", "(p") + " p = MatMul(x0, eye)", f"x{SIZE}")
    assert_agree(run(model, x0=X), [X])


@pytest.mark.parametrize("size", [4, 2000])
def test_a_deep_chain_of_constants(size):
    assert_agree(run(on_x(each("w+ = Abs(w#)"), f"w{SIZE}", w0=noise(size))), [np.abs(noise(size))])


def test_a_deep_chain_in_reverse_order():
    model = on_x(" ".join(reversed(each("x+ = Relu(x#)", between=";").split(";"))), f"x{SIZE}")
    assert_agree(run(model, x0=X), [np.maximum(X, 0)])


def test_a_deep_chain_of_growing_dims():
    model = on_x(each("x+ = Pad(x#, pads)", SIZE // 2) + f" y = Shape(x{SIZE // 2})", pads=[1] + [0] * 7)
    assert_agree(run(model, x0=X), [np.int64([1 + SIZE // 2, 4, 4, 4])])


def test_many_attentions_behind_one_chain_of_factors():
    count = SIZE // 5
    heads = each(f"s# = MatMul(x{count}, x#) w# = Softmax(s#) a# = MatMul(w#, x0)", count)
    model = on_x(f"{each('x+ = Mul(x#, unit)', count)} {heads} y = Max({names('a#', count)})")
    scores = np.exp(X @ X)
    assert_agree(run(model, x0=X), [scores / scores.sum(-1, keepdims=True) @ X])


@pytest.mark.parametrize("op_type", ["Max", "Concat <axis = 0>"])
def test_wide_nodes_that_share_a_constant_and_meet_in_one(op_type):
    nodes = " ".join(
        f"a{at} = ThresholdedRelu <alpha = {at}.5> (x0) b{at} = Mul(a{at}, unit)" for at in range(SIZE // 2)
    )
    parts = np.where(np.arange(SIZE // 2).reshape(-1, 1, 1, 1) + 0.5 < X, X, 0)
    expected = parts.max(0, keepdims=True) if op_type == "Max" else parts
    assert_agree(run(on_x(f"{nodes} y = {op_type}({names('b#', SIZE // 2)})"), x0=X), [expected])


def test_one_constant_many_times_in_one_node():
    model = on_x(f"a = Reshape(x0, last) y = Concat <axis = 0> ({names('ones')}, a)")
    assert_agree(run(model, x0=X), [np.concatenate([np.ones(4 * SIZE, "f4"), X.ravel()])])


def test_one_weight_split_into_many():
    model = on_x(
        f"{names('a#')} = Split <num_outputs = {SIZE}> (w) y = Concat <axis = 0> ({names('a#')})", w=noise(SIZE)
    )
    assert_agree(run(model), [noise(SIZE)])


def test_many_small_parts_of_one_large_weight():
    w, count = noise(SIZE * 20), SIZE // 2
    nodes = " ".join(f"i{at} = Constant <value_ints = [{at}]> () a{at} = Gather(v, i{at})" for at in range(count))
    assert_agree(run(on_x(f"v = Neg(w) {nodes} y = Concat <axis = 0> ({names('a#', count)})", w=w)), [-w[:count]])


def test_many_inputs_outputs_and_profiles():
    model = parse(f"g ({names('float[n] x#')}) => ({names('y#')}) {{ {each('y# = Neg(x#)')} }}")

    def work():
        ours = Model(model, shapes={f"x{at}": [1] for at in range(SIZE)}, outputs=[f"y{at}" for at in range(SIZE)])
        results = ours.session.run({f"x{at}": np.float32([at % 7]) for at in range(SIZE)})
        return [([*port.shape], results[port.name][0]) for port in ours.outputs[::11]]

    assert on_small_stack(work) == [([1], -(at % 7)) for at in range(0, SIZE, 11)]


def test_many_initializers():
    model = parse(
        f"g (float[1] x) => (y) <{names('float[1] w# = {#}')}> {{ y = Concat <axis = 0> (x, {names('w#')}) }}"
    )
    assert_agree(run(model, x=np.float32([-1])), [np.arange(-1, SIZE, dtype="f4")])


def test_many_attributes_references_and_opsets():
    marks = ", ".join(f"__{SIZE - at:07}: int = @a{at}" for at in range(SIZE))
    function = (
        f"""<domain: "local", opset_import: ["": 21]> G <{names("a#")}> (x) => (y) {{ y = Relu <{marks}> (x) }}"""
    )
    model = on_x(f"p = local.G <{names('a# = #')}> (x0) {each('x+ = Abs(x#)')} y = Add(p, x{SIZE})", functions=function)
    model.opset_import.extend(helper.make_opsetid(f"org.example.{at}", 1) for at in range(SIZE))
    assert_agree(run(model, x0=X), [np.maximum(X, 0) + np.abs(X)])


def test_many_calls_share_their_function_s_weights():
    function = """<domain: "local", opset_import: ["": 21]>
    G <slope> (x) => (y) {
        w = Constant() a = LeakyRelu <alpha: float = @slope> (x) i = Cast <to = 7> (a) y = Gather(w, i)
    }"""
    count, w = SIZE // 5, np.arange(100_000, dtype="f4")
    model = on_x(each("x+ = local.G <slope = 0.0> (x#)", count), f"x{count}", function)
    model.functions[0].node[0].attribute.append(helper.make_attribute("value", numpy_helper.from_array(w)))
    assert_agree(Model(model, memory_limit=2 * w.nbytes).run({"x0": X}), [np.floor(np.maximum(X, 0))])


def test_many_captures_and_carried_variables():
    count = SIZE // 4
    body = f"b (i, go, {names('v#', count)}) => (go, {names('r#', count)}) {{ {each('r# = Add(v#, a#)', count)} }}"
    nodes = (
        f'{each("a# = Identity(x0)", count)} {names("e#", count)} = Loop(two, "", {names("a#", count)}) <body = {body}>'
    )
    assert_agree(run(on_x(f"{nodes} y = Max({names('e#', count)})"), x0=X), [3 * X])


def test_long_names():
    first, second = ("a" * 100 * SIZE + end for end in "12")
    assert_agree(run(on_x(f"{first} = Neg(x0) {second} = Neg({first}) y = Neg({second})"), x0=X), [-X])


def test_a_sequence_grows_in_a_branch_and_shrinks_at_both_ends():
    text = """g (int64 count, int64 most, bool flag) => (y) {
        none = SequenceEmpty <dtype = 7> ()
        all = Loop(count, "", none) <body = grow (i, go, s) => (go, r) {
            r = If(flag) <then_branch = t () => (a) { a = SequenceInsert(s, i) }, else_branch = e () => (s) {}>
        }>
        rest = Loop(most, "", all) <body = shrink (i, go, s) => (go, r) {
            t = SequenceErase(s) r = SequenceErase(t, first)
        }>
        y = ConcatFromSequence <axis = 0, new_axis = 1> (rest)
    }"""
    outputs = run(parse(text, first=0), count=2 * SIZE, most=SIZE - 2, flag=True)
    assert_agree(outputs, [np.arange(SIZE - 2, SIZE + 2)])
