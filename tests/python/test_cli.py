import json
import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from binding import TOOL
from support import noise, parse, why_unusable

WINDOWS = str(TOOL[-1]).endswith(".exe")


@pytest.fixture
def cameo(tmp_path):
    onnx.save(parse("g (float[N, 3] a, float[3] b) => (y) { y = Sub(a, b) }"), tmp_path / "sub.onnx")
    np.save(tmp_path / "a.npy", noise(2, 3))
    np.save(tmp_path / "b.npy", noise(3))

    def call(arguments, status=0):
        done = subprocess.run([*TOOL, *arguments.split()], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert len(done.stderr.splitlines()) == (status != 0)
        return done.stderr if status else json.loads(done.stdout) if "--json" in arguments else done.stdout

    return call


@pytest.mark.parametrize("command", ["info", "run", "bench", "tokenize", "operators", "completions", "man-pages"])
def test_help_has_an_example(cameo, command):
    assert f"Example:\n  cameo {command}" in cameo(f"{command} --help")


def test_man_pages_have_each_commands_options_and_examples(cameo, tmp_path):
    assert "man/1/cameo-run.1" in [path.replace("\\", "/") for path in cameo("man-pages man/1 --json")]
    page = (tmp_path / "man/1/cameo-run.1").read_text().replace("\\-", "-")
    assert "--expect" in page and ".SH EXAMPLES\n.nf\ncameo run " in page and "\ncameo run model.onnx" in page
    assert "cannot write a.npy/cameo.1" in cameo("man-pages a.npy", status=1).replace("\\", "/")


def test_completions_are_for_known_shells(cameo):
    assert "-l expect" in cameo("completions fish")
    assert "bash" in cameo("completions csh", status=2)


def test_info_describes_a_model(cameo):
    assert "a: float32[N, 3]" in cameo("info sub.onnx")
    info = cameo("info sub.onnx --json")
    assert [(port["name"], port["type"], port["dims"]) for port in info["outputs"]] == [("y", "float32", [-1, 3])]
    assert info["runnable"]


@pytest.mark.skipif(len(TOOL) > 1, reason="an emulated tool's library cannot be loaded here")
def test_info_lists_the_backends_and_why_one_is_unusable(cameo):
    problems = {name: why_unusable(name) for name in ("cpu", "tract", "cuda")}
    assert cameo("info").splitlines()[1:] == [f"  {name}: {why or 'usable'}" for name, why in problems.items()]
    listed = [{"name": name, "usable": not why, "problem": why} for name, why in problems.items()]
    assert cameo("info sub.onnx --json")["backends"] == listed


def test_info_says_why_a_fusion_did_not_apply(cameo, tmp_path):
    text = (
        """g (float[1,2,5,5] x) => (y) { h = Conv(x, w) p = Pad <mode = "edge"> (h, pads) [second] y = Conv(p, w) }"""
    )
    onnx.save(parse(text, w=noise(2, 2, 1, 1), pads=[0, 0, 1, 1] * 2), tmp_path / "edge.onnx")
    assert 'Pad into Conv, at node "second": it does not pad with zeros' in cameo("info edge.onnx")
    [missed] = cameo("info edge.onnx --json")["not_fused"]
    assert (missed["fusion"], missed["node"], missed["count"]) == ("Pad into Conv", "second", 1)
    assert cameo("info sub.onnx --json")["not_fused"] == []


@pytest.fixture
def layers(tmp_path):
    text = """g (float[N, 64] x) => (y, top) {
        [first] a = MatMul(x, w) b = Tanh(a) [second] c = MatMul(b, w) [head] y = MatMul(c, small) top = Shape(y) }"""
    onnx.save(parse(text, w=noise(64, 64) / 8, small=noise(64, 3)), tmp_path / "layers.onnx")


def test_info_says_which_layers_stay_in_float32(cameo, layers):
    reasons = {layer["node"]: layer["stays_float"] for layer in cameo("info layers.onnx --json")["int8_layers"]}
    assert "input of the model" in reasons["first"] and reasons["second"] is None and "small" in reasons["head"]
    assert "precision=int8 rounds 1 of 3 layers" in cameo("info layers.onnx")


def test_bench_shows_how_far_a_precision_is_from_float32(cameo, layers):
    y, top = cameo("bench layers.onnx --dim N=9 --runs 1 --option precision=int8 --json")["distance_from_f32"]
    assert 1e-4 < y["relative"] < 0.03 and 0.999 < y["cosine"] < 1 and top == {"name": "top", "equal": True}
    assert "distance_from_f32" not in cameo("bench layers.onnx --runs 1 --json")


def test_info_says_what_cannot_run(cameo, tmp_path):
    onnx.save(parse("g (float[3] x) => (y) { h = Relu(x) y = Frobnicate(h) }"), tmp_path / "odd.onnx")
    assert "Frobnicate (ai.onnx 21)  NOT SUPPORTED" in cameo("info odd.onnx")
    info = cameo("info odd.onnx --json")
    assert {use["op_type"]: use["supported"] for use in info["operators"]} == {"Frobnicate": False, "Relu": True}
    assert not info["runnable"] and "Frobnicate" in info["problem"]


def test_inputs_go_by_argument_by_stored_name_or_by_place(cameo, tmp_path):
    for name in "ab":
        onnx.save_tensor(numpy_helper.from_array(np.load(tmp_path / f"{name}.npy"), name), tmp_path / f"{name}.pb")
    for inputs in ["a.npy b.npy", "b=b.npy a=a.npy", "b.pb a.pb"]:
        [output] = cameo(f"run sub.onnx {inputs} --json")["outputs"]
        np.testing.assert_array_equal(np.float32(output["values"]).reshape(output["dims"]), noise(2, 3) - noise(3))


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(noise(2, 3, 4)),
        noise(2, 3).astype(">f8"),
        (noise(3) + 2j).astype(">c8"),
        np.float16(3),
        np.zeros((0, 2), np.uint16),
        np.array([True, False]),
        np.array([["", "naïve"], ["字", "a b"]]),
    ],
)
def test_arrays_come_back_as_numpy_saved_them(cameo, tmp_path, array):
    native = np.asarray(array).astype(array.dtype.newbyteorder("="))
    model = parse('g (float x) => ("../y") { "../y" = Identity(x) }')
    model.graph.input[0].type.CopyFrom(
        onnx.helper.make_tensor_type_proto(numpy_helper.from_array(native).data_type, None)
    )
    onnx.save(model, tmp_path / "same.onnx")
    np.save(tmp_path / "x.npy", array)
    cameo("run same.onnx x.npy --save out --expect x.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out/.._y.npy"), native, strict=True)
    cameo("run same.onnx x.npy --save out --format pb")
    np.testing.assert_array_equal(numpy_helper.to_array(onnx.load_tensor(tmp_path / "out/.._y.pb")), native)


def test_each_output_is_saved_in_a_file_of_its_own(cameo, tmp_path):
    names = ["a/b", "a:b", "y", "Y", "aux", "Nul.x", "com1", "com10"]
    stems = "a_b a_b_ y Y_ aux_ Nul_.x com1_ com10" if WINDOWS else "a_b a_b_ y Y aux Nul.x com1 com10"
    nodes = [f'"{name}" = Constant<value_int = {number}>()' for number, name in enumerate(names)]
    onnx.save(parse(f"g () => ({json.dumps(names)[1:-1]}) {{ {' '.join(nodes)} }}"), tmp_path / "many.onnx")
    cameo("run many.onnx --save out")
    assert [np.load(tmp_path / f"out/{stem}.npy") for stem in stems.split()] == list(range(len(names)))


def test_paths_and_names_may_be_of_any_script(cameo, tmp_path):
    (folder := tmp_path / "камея_模型_𝔠").mkdir()
    model = parse('g (float[3] "é") => ("ß") { "ß" = Sub("é", w) }', w=noise(2, 3))
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="веса", size_threshold=0)
    np.save(folder / "值.npy", noise(3))
    assert "ß: float32[2, 3]" in cameo(f"run {folder.name}/m.onnx é={folder.name}/值.npy --save {folder.name}/出")
    np.testing.assert_array_equal(np.load(folder / "出/ß.npy"), noise(3) - noise(2, 3))


@pytest.mark.parametrize("off, status", [(1e-6, 0), (1e-1, 1), (np.nan, 1), (np.inf, 1)])
def test_expect_decides_the_status(cameo, tmp_path, off, status):
    np.save(tmp_path / "y.npy", noise(2, 3) - noise(3) + np.float32([0, off, 0]))
    assert ("2 of 6 values differ" if status else "y: as expected") in cameo(
        "run sub.onnx a.npy b.npy --expect y.npy", status
    )


def test_bench_makes_up_inputs(cameo):
    report = cameo("bench sub.onnx --dim N=5 --runs 4 --threads 1 --json")
    assert (report["inputs"][0]["dims"], report["runs"]) == ([5, 3], 4)
    assert 0 < report["fastest_ms"] <= report["median_ms"] <= report["slowest_ms"]


def test_bench_profiles_and_traces(cameo, tmp_path):
    model = parse("g (float[2, 3] x) => (y) { h = MatMul(x, w) r = Relu(h) y = Softmax(r) }", w=noise(3, 5))
    model.graph.node[0].name = 'a "quoted"\\name\n'
    onnx.save(model, tmp_path / "layer.onnx")
    profile = cameo("bench layer.onnx --runs 3 --profile --trace trace.json --json")["profile"]
    assert {row["name"]: row["steps"] for row in profile["kinds"]} == {"Linear": 1, "Softmax": 1}
    first, second = json.loads((tmp_path / "trace.json").read_text())
    assert first["args"] == {"node": model.graph.node[0].name, "op_type": "MatMul", "operations": 60, "bytes": 124}
    assert first["ts"] == 0 and second["ts"] >= first["dur"]


def test_a_trace_has_each_task_within_its_step(cameo, tmp_path):
    onnx.save(parse("g (float[256, 256] x) => (y) { y = MatMul(x, w) }", w=noise(256, 256)), tmp_path / "wide.onnx")
    cameo("bench wide.onnx --runs 1 --threads 3 --trace trace.json")
    step, *tasks = json.loads((tmp_path / "trace.json").read_text())
    assert len(tasks) >= 3 and sorted(task["args"]["index"] for task in tasks) == list(range(len(tasks)))
    assert all(task["tid"] in (2, 3, 4) and task["ts"] + task["dur"] <= step["dur"] + 0.01 for task in tasks)


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ("info missing.onnx", 1, '"missing.onnx": ' + ("File not found" if WINDOWS else "No such file")),
        ("info a.npy", 1, "NumPy array"),
        ("run sub.onnx a.npy", 1, 'the input "b"'),
        ("run sub.onnx a.npy a.npy", 1, "float32[3], but was given float32[2, 3]"),
        ("run sub.onnx c=a.npy", 1, 'there are: "a", "b"'),
        ("run sub.onnx a.npy b.npy b.npy", 1, "one input more"),
        ("run sub.onnx cut.npy", 1, "truncated"),
        ("run sub.onnx sub.onnx", 1, "not a kind of file that is read"),
        ("run sub.onnx a.npy b.npy --option colour=blue", 1, '"threads"'),
        ("run sub.onnx a.npy b.npy --save a.npy", 1, "cannot write"),
        ("bench sub.onnx --dim M=2", 1, '["N"]'),
        ("run", 2, "<MODEL>"),
        ("run sub.onnx --frobnicate", 2, "--frobnicate"),
        ("run sub.onnx --picture fit=crop", 2, "--picture-option"),
    ],
)
def test_a_failure_is_one_line_that_names_the_cause(cameo, tmp_path, arguments, status, words):
    (tmp_path / "cut.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-1])
    assert words in cameo(arguments, status)
