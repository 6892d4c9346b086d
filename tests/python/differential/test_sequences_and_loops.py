"""Sequences, optionals, and the loops over them."""

import itertools

import numpy as np
from onnx import helper

from harness import Node, differential
from support import parse


def any_type(draw):
    return draw.pick(np.float32, np.float32, np.int64, np.uint8, np.float64, np.bool_)


def tensor_type(array):
    """In the text format, with every dim free."""
    name = helper.tensor_dtype_to_string(helper.np_dtype_to_tensor_dtype(array.dtype)).split(".")[1].lower()
    return name + (f"[{', '.join('?' * array.ndim)}]" if array.ndim else "")


def some_items(draw, least=1):
    dtype, rank = any_type(draw), draw.int(0, 3)
    return [draw.array(draw.dims(rank, rank, empty=True), dtype) for _ in range(draw.int(least, 4))]


def on_sequence(items, nodes, **constants):
    """A model whose `nodes` give y from the sequence s."""
    feeds = {f"x{index}": item for index, item in enumerate(items)}
    declared = ", ".join(f"{tensor_type(item)} {name}" for name, item in feeds.items())
    return parse(f"g ({declared}) => (y) {{ s = SequenceConstruct({', '.join(feeds)}) {nodes} }}", **constants), feeds


def position(draw, low, high):
    return draw.pick(np.int32, np.int64)(draw.int(low, high))


@differential
def test_sequence_at(draw):
    items = some_items(draw)
    return on_sequence(items, "y = SequenceAt(s, at)", at=position(draw, -len(items), len(items) - 1))


@differential
def test_sequence_insert(draw):
    items = some_items(draw)
    nodes = draw.pick("y = SequenceInsert(s, x0)", "y = SequenceInsert(s, x0, at)")
    return on_sequence(items, nodes, at=position(draw, -len(items), len(items)))


@differential
def test_sequence_erase(draw):
    items = some_items(draw)
    nodes = draw.pick("y = SequenceErase(s)", "y = SequenceErase(s, at)", "t = SequenceErase(s) y = SequenceLength(t)")
    return on_sequence(items, nodes, at=position(draw, -len(items), len(items) - 1))


@differential
def test_sequence_empty(draw):
    items = some_items(draw)
    dtype = helper.np_dtype_to_tensor_dtype(items[0].dtype)
    use = draw.pick("y = SequenceLength(e)", "t = SequenceInsert(e, x0) y = SequenceAt(t, at)")
    return on_sequence(items, f"e = SequenceEmpty<dtype = {dtype}>() {use}", at=position(draw, -1, 0))


@differential
def test_concat_from_sequence(draw):
    stack, dtype = draw.int(0, 1), any_type(draw)
    dims = draw.dims(1 - stack, 3, empty=True)
    axis, items = draw.axis(len(dims) + stack), []
    for _ in range(draw.int(1, 4)):
        if not stack:
            dims[axis] = draw.size(empty=True)
        items.append(draw.array(dims, dtype))
    return on_sequence(items, f"y = ConcatFromSequence<axis = {axis}, new_axis = {stack}>(s)")


@differential
def test_split_to_sequence(draw):
    x = draw.array(draw.dims(1, 4, empty=True), draw.pick(np.float32, np.int64))
    axis = draw.axis(x.ndim)
    cuts = sorted(draw.int(0, x.shape[axis]) for _ in range(draw.int(0, 3)))
    split = draw.pick(None, np.int64(draw.int(1, 4)), np.diff([0, *cuts, x.shape[axis]]))
    inputs, keep = ([x], draw.int(0, 1)) if split is None else ([x, split], None)
    return Node("SplitToSequence", inputs, {"axis": axis, "keepdims": keep}, opset=draw.pick(11, 21))


@differential
def test_optional(draw):
    inner, use = draw.pick("s", "x0"), draw.pick("OptionalHasElement", "OptionalGetElement")
    return on_sequence(some_items(draw), f"o = Optional({inner}) y = {use}(o)")


@differential
def test_sequence_map(draw):
    items = [draw.array(draw.dims(1, 1)) for _ in range(draw.int(1, 4))]
    body = "body = b (float[?] p, float[?] q) => (float[?] r) { r = Concat<axis = 0>(q, x0, p) }"
    return on_sequence(items, f"y = SequenceMap(s, {draw.pick('s', 'x0')}) <{body}>")


def scan_body(rank):
    item = tensor_type(np.zeros([1] * rank, np.float32))
    return f"""num_scan_inputs = 2,
    body = b ({item} before, {item} p, {item} q) => ({item} after, {item} r, {item} t) {{
        after = Add(before, p)
        r = Mul(after, q)
        t = Neg(q)
    }}"""


def flags(draw):
    return [draw.int(0, 1), draw.int(0, 1)]


@differential
def test_scan(draw):
    dims, length = draw.dims(0, 2), draw.size()
    axes = [draw.axis(len(dims) + 1) for _ in range(4)]
    a, b = (np.moveaxis(draw.array([length, *dims]), 0, axis).copy() for axis in axes[:2])
    feeds = {"first": draw.array(dims), "a": a, "b": b}
    declared = ", ".join(f"{tensor_type(x)} {name}" for name, x in feeds.items())
    text = f"""g ({declared}) => (last, y, z) {{ last, y, z = Scan(first, a, b) <
        scan_input_axes = {axes[:2]}, scan_output_axes = {axes[2:]},
        scan_input_directions = {flags(draw)}, scan_output_directions = {flags(draw)}, {scan_body(len(dims))}> }}"""
    return parse(text, opset=draw.pick(11, 16, 21)), feeds


@differential
def test_batched_scan(draw):
    dims, batch, length = draw.dims(1, 2), draw.size(), draw.size()
    feeds = {"first": draw.array([batch, *dims]), **{name: draw.array([batch, length, *dims]) for name in "ab"}}
    feeds["lengths"] = draw.array([batch], np.int64, 1, length)
    declared = ", ".join(f"{tensor_type(x)} {name}" for name, x in feeds.items())
    lengths = draw.pick("lengths", '""')
    text = f"""g ({declared}) => (last, y, z) {{
        last, y, z = Scan({lengths}, first, a, b) <directions = {flags(draw)}, {scan_body(len(dims))}> }}"""
    return parse(text, opset=8), feeds


class Program:
    """Random nested Ifs and Loops over lists of floats, whose lengths change as they run."""

    def __init__(self, draw):
        self.draw, self.names = draw, (f"v{number}" for number in itertools.count())

    def block(self, visible, depth, results):
        """The text of some nodes, and the names of `results` new lists."""
        visible, text = list(visible), ""
        for _ in range(self.draw.int(1, 3)):
            nodes, outputs = self.draw.pick(self.plain, *[self.branch, self.loop] * (depth > 0))(visible, depth - 1)
            text, visible = text + nodes, visible + outputs
        names = [next(self.names) for _ in range(results)]
        return text + "".join(f"{name} = Identity({self.draw.pick(*visible[-3:])})\n" for name in names), names

    def plain(self, visible, _depth):
        a, b, t, y = self.draw.pick(*visible), self.draw.pick(*visible), next(self.names), next(self.names)
        nodes = self.draw.pick(
            f"{t} = Concat<axis = 0>({a}, {b}) {y} = Slice({t}, one, nine)",
            f"{t} = ReduceMax({a}) {y} = Sub({b}, {t})",
            f"{t} = Shape({a}) {t}f = Cast<to = 1>({t}) {y} = Concat<axis = 0>({t}f, k)",
            f"{t} = Shape({a}) {y} = Expand(k, {t})",
        )
        return nodes + "\n", [y]

    def condition(self, visible):
        a, b, y = self.draw.pick(*visible), self.draw.pick(*visible), next(self.names)
        measure = self.draw.pick("Size", "ReduceMax<keepdims = 0>")
        return f"{y}a = {measure}({a}) {y}b = {measure}({b}) {y} = LessOrEqual({y}a, {y}b)\n", y

    def branch(self, visible, depth):
        (text, condition), y = self.condition(visible), next(self.names)
        blocks = {side: self.block(visible, depth, 1) for side in ("then", "else")}
        branches = (f"{side}_branch = b () => ({name}) {{ {nodes} }}" for side, (nodes, [name]) in blocks.items())
        return f"{text}{y} = If({condition}) <{', '.join(branches)}>\n", [y]

    def loop(self, visible, depth):
        p, q, a, b, turns = (next(self.names) for _ in range(5))
        nodes, results = self.block([*visible, p, q], depth, 2)
        test, going = self.condition([p, *results]) if self.draw.chance() else (f"{p}on = Identity({p}go)\n", f"{p}on")
        firsts = self.draw.pick("n", "three"), "yes", self.draw.pick(*visible), self.draw.pick(*visible)
        head = f"(int64 {p}i, bool {p}go, float[?] {p}, float[?] {q}) => ({going}, {', '.join(results)}, {p}r)"
        body = f"{nodes}{test}{p}r = ReduceMax<keepdims = 0>({p})"
        text = f"{a}, {b}, {turns} = Loop({', '.join(firsts)}) <body = b {head} {{ {body} }}>\n"
        return f"{text}{turns}k = Concat<axis = 0>({turns}, k)\n", [f"{turns}k", a, b]


@differential
def test_nested_ifs_and_loops(draw):
    nodes, outputs = Program(draw).block(["k", "x", "z"], 3, 3)
    text = f"g (float[{draw.pick('?', 3)}] x, float[?] z, int64 n) => ({', '.join(outputs)}) {{ {nodes} }}"
    constants = {"one": np.int64([1]), "nine": np.int64([9]), "three": np.int64(3), "yes": True, "k": np.float32([0.5])}
    feeds = {"x": draw.array([3]), "z": draw.array(draw.dims(1, 1)), "n": np.array(draw.int(0, 4))}
    return parse(text, **constants), feeds
