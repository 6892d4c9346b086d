"""Small stacks, locales and deterministic results. tests/host has the host integration tests with small graphs."""

import json
import locale
import multiprocessing
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import helper

from binding import ROOT, CameoError, Model
from long_runs import LONG_RUNS
from support import noise, parse
from tokenizing import Tokenizer

LIMITS = dict(re.findall(r"const (\w+): usize = (\d+);", (ROOT / "src/limits.rs").read_text()))
DEEPEST, MAX_FOLDED = int(LIMITS["MAX_NESTING"]) - 1, int(LIMITS["MAX_FOLDED_NODES"])


def in_a_child(task):
    """Runs `task` in a forked process, so that a crash fails only this test."""
    child = multiprocessing.get_context("fork").Process(target=task)
    child.start()
    child.join()
    assert child.exitcode == 0


def on_a_small_stack(task):
    def start():
        threading.stack_size(128 << 10)
        ThreadPoolExecutor().submit(task).result()

    in_a_child(start)


# One nesting level per operator: it computes y{n} from a subgraph of `nodes`, whose output is y{m}.
LEVELS = {
    "If": "y{n} = If(go) <then_branch = g () => (y{m}) {{ {nodes} }}, else_branch = g () => (x) {{}}>",
    "Loop": "y{n} = Loop(once, go, x) <body = g (i{n}, go{n}, a{n}) => (go{n}, y{m}) {{ {nodes} }}>",
    "Scan": "y{n} = Scan(x, row) <num_scan_inputs = 1, body = g (a{n}, b{n}) => (y{m}) {{ {nodes} }}>",
    "SequenceMap": """s{n} = SequenceConstruct(x)
        t{n} = SequenceMap(s{n}) <body = g (a{n}) => (y{m}) {{ {nodes} }}>
        y{n} = ConcatFromSequence <axis = 0> (t{n})""",
}


def nested_model(kind, nodes, **initializers):
    for level in range(1, DEEPEST + 1):
        nodes = LEVELS[kind].format(n=level, m=level - 1, nodes=nodes)
    text = f"g (float[N, 512] x, bool go) => (y{DEEPEST}) {{ {nodes} }}"
    return parse(text, once=np.int64(1), row=noise(1, 1), **initializers)


# The innermost graphs that need the most stack: a MatMul that widens its weights on the stack, and the longest
# chain of constant-folded nodes.
CHAIN = " ".join(f"w{at + 1} = Transpose(w{at})" for at in range(MAX_FOLDED + 2))
INNERMOST = {
    "widened": "y0 = MatMul(x, w0)",
    "folded": f"{CHAIN} y0 = MatMul(x, w{MAX_FOLDED + 2})",
}


@pytest.mark.parametrize("innermost", INNERMOST)
@pytest.mark.parametrize("kind", LEVELS)
def test_the_deepest_graphs_load_run_and_are_deleted_on_a_small_stack(kind, innermost):
    source = nested_model(kind, INNERMOST[innermost], w0=np.eye(512, dtype=np.float32))
    x = np.eye(512, dtype=np.float32)[:8]
    source = source.SerializeToString()
    on_a_small_stack(lambda: np.testing.assert_array_equal(Model(source).run({"x": x, "go": np.True_}), [x]))


def test_the_deepest_functions_load_on_a_small_stack():
    model = parse(f"g (float[2] x) => (y) {{ y = own.F{DEEPEST}(x) }}", opsets={"own": 1})
    for level in range(1, DEEPEST + 1):
        op_type, domain = ("Neg", "") if level == 1 else (f"F{level - 1}", "own")
        node = helper.make_node(op_type, ["x"], ["y"], domain=domain)
        model.functions.append(helper.make_function("own", f"F{level}", ["x"], ["y"], [node], model.opset_import))
    source = model.SerializeToString()
    on_a_small_stack(lambda: np.testing.assert_array_equal(Model(source).run({"x": noise(2)}), [-noise(2)]))


def test_long_runs_and_the_tract_backend_fit_a_small_stack():
    def run_all():
        for run in LONG_RUNS.values():
            Model(run.model()).run(run.feeds(8))
        pixels = {"pixels": noise(1, 1, 28, 28)}
        ours, theirs = (Model(ROOT / "examples-c/digits.onnx", backend=name).run(pixels) for name in ("cpu", "tract"))
        np.testing.assert_allclose(ours, theirs, atol=1e-4)

    on_a_small_stack(run_all)


@pytest.mark.parametrize("depth", [8, 30, 60, 120, 240, 10_000])
def test_nested_patterns_and_tokenizers_work_or_are_refused_on_a_small_stack(depth):
    pattern = "(b|" * depth + "a" + ")+" * depth
    matcher = parse(f'g (string[1] x) => (y) {{ y = RegexFullMatch <pattern = "{pattern}"> (x) }}').SerializeToString()
    pieces = json.dumps({"type": "WordLevel", "vocab": {"a": 0, "?": 1}, "unk_token": "?"})
    split = json.dumps({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False})
    steps = '{"type": "Sequence", "normalizers": [' * depth + '{"type": "Lowercase"}' + "]}" * depth

    def attempt(task):
        try:
            assert task()
        except CameoError:
            assert depth > 8

    def attempt_all():
        attempt(lambda: Model(matcher).run({"x": np.array(["a"], object)})[0].all())
        for section in (f'"pre_tokenizer": {split}', f'"normalizer": {steps}'):
            file = f'{{"model": {pieces}, {section}}}'.encode()
            attempt(lambda file=file: Tokenizer(file).ids("a") == [0])

    on_a_small_stack(attempt_all)


def test_a_locale_with_a_decimal_comma_and_a_dotless_i_changes_nothing(tmp_path, monkeypatch):
    characters = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128))
    (tmp_path / "charmap").write_text(f"<code_set_name> ODD\nCHARMAP\n{characters}<U0131> \\xfd\nEND CHARMAP\n")
    (tmp_path / "source").write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
        "LC_CTYPE\nupper <U0049>\nlower <U0069>;<U0131>\ntolower (<U0049>,<U0131>)\nEND LC_CTYPE\n"
    )
    # localedef warns about the omitted categories and exits with an error, but still writes the locale.
    command = ["localedef", "--force", "-f", tmp_path / "charmap", "-i", tmp_path / "source", tmp_path / "odd"]
    subprocess.run(command, capture_output=True, check=False)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    text = """g (string[1] number, string[1] word) => (read, written, lower) {
        read = Cast <to = 1> (number)
        written = Cast <to = 8> (read)
        lower = StringNormalizer <case_change_action = "LOWER"> (word)
    }"""
    source, feeds = parse(text).SerializeToString(), {"number": ["1234.5"], "word": ["TITLE"]}

    def run():
        for category in (locale.LC_NUMERIC, locale.LC_CTYPE):
            locale.setlocale(category, "odd")
        assert locale.localeconv()["decimal_point"] == ","
        outputs = Model(source).run({name: np.array(texts, object) for name, texts in feeds.items()})
        assert [output.item() for output in outputs] == [1234.5, "1234.5", "title"]
        assert locale.setlocale(locale.LC_NUMERIC) == "odd"

    in_a_child(run)


def bits_of_runs(threads, warm):
    """With `warm`, each model first runs other inputs, which leaves different arena slots and stale memory."""
    digits = onnx.load(ROOT / "examples-c/digits.onnx")
    cases = [(digits, {"pixels": noise(1, 1, 28, 28)}, {"pixels": noise(1, 1, 28, 28, seed=1)})]
    cases += [(run.model(), run.feeds(run.short), run.feeds(9)) for run in LONG_RUNS.values()]
    found = []
    for source, feeds, others in cases:
        model = Model(source, threads=threads)
        if warm:
            model.run(feeds)
            model.run(others)
        found += [output.tolist() if output.dtype == object else output.tobytes() for output in model.run(feeds)]
    return found


def test_the_same_inputs_give_the_same_bits_on_any_threads_and_after_any_runs():
    first = bits_of_runs(1, warm=False)
    for threads, warm in [(1, True), (2, False), (5, True)]:
        assert bits_of_runs(threads, warm) == first
