"""What the tool makes of a user's files, and how it shows the answers."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from PIL import Image

import decoders
from binding import ROOT, TOOL
from support import noise, parse

DIGITS, DIGIT = ROOT / "examples-c/digits.onnx", ROOT / "examples-c/digit.pgm"


@pytest.fixture
def cameo(tmp_path):
    def call(*arguments, status=0):
        done = subprocess.run([*TOOL, *map(str, arguments)], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        call.said = done.stderr
        return done.stderr if status else json.loads(done.stdout) if "--json" in arguments else done.stdout

    return call


@pytest.fixture
def echo(cameo, tmp_path):
    """Gives a file to a model that returns its input."""

    def call(port, name, content, status=0):
        onnx.save(parse(f"g ({port} x) => (y) {{ y = Identity(x) }}"), tmp_path / "m.onnx")
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        report = cameo("run", "m.onnx", name, "--json", status=status)
        return report if status else np.reshape(report["outputs"][0]["values"], report["outputs"][0]["dims"]).tolist()

    return call


@pytest.mark.parametrize(
    ("port", "name", "content", "expected"),
    [
        ("float[N, 2]", "x.json", "\ufeff[[1, 2.5],\r\n [3, null]]", [["1.0", "2.5"], ["3.0", "NaN"]]),
        ("int64[1]", "x.JSON", '{"x": [9007199254740993]}', [9007199254740993]),
        ("string[N]", "x.json", '["é", "1"]', ["é", "1"]),
        ("bool", "x.json", "true", True),
        ("float[N, 2]", "x.csv", "1,2\n3,4", [[1, 2], [3, 4]]),
        ("float[N, 2]", "x.csv", '\ufeffa,"b, c"\r\n1, 2\r\n\r\n"3",4\r\n', [[1, 2], [3, 4]]),
        ("float[N, 2]", "x.csv", ",0,1\n0,1,2\n1,3,4\n", [[1, 2], [3, 4]]),
        ("float[N, 2]", "x.csv", "a;b\n1;2\n \n3;4\n;\n", [[1, 2], [3, 4]]),
        ("float[N, 2]", "x.csv", "1\t2\n3\t4\n", [[1, 2], [3, 4]]),
        ("string[N, 1]", "x.csv", "x\na; b\n", [["a; b"]]),
        ("int32[N]", "x.csv", "1\r2.0\r3\r", [1, 2, 3]),
        ("uint8[N, 1, 2]", "x.csv", "1,2\n", [[[1, 2]]]),
        ("string[N, 1]", "x.csv", "id,x\n1,a\n", [["a"]]),
        ("uint8[H, W, 1]", "x", b"P5 2 1 255\n\n\x20", [[[10], [32]]]),
        ("uint8[H, W, 1]", "x", b"P2\r\n# by GIMP\r\n2 1\r\n15\r\n15 1\r\n", [[[255], [17]]]),
        ("uint8[H, W, 3]", "x", b"P6 1 1 65535 \xff\xff\0\0\x80\0", [[[255, 0, 128]]]),
    ],
)
def test_a_file_takes_its_inputs_type(echo, port, name, content, expected):
    assert echo(port, name, content) == expected


@pytest.mark.parametrize(
    ("port", "name", "content", "words"),
    [
        ("float[N, 2]", "x.json", "[[1, 2], [3]]", "differ in length"),
        ("float[N, 2]", "x.json", "[[1, 2]", "not JSON"),
        ("float[1]", "x.json", "[1e300]", "too large for float32"),
        ("uint8[1]", "x.json", "[256]", '"256" is not a value of uint8'),
        ("int64[N, 2]", "x.csv", "a,b\n1,2\n3,4.5\n", 'line 3: "4.5"'),
        ("float[N, 2]", "x.csv", "1,oops\n3,4\n", 'line 1: "oops"'),
        ("float[N, 2]", "x.csv", "1,2\n3\n", "line 2 has 1 cells"),
        ("float[N, 2]", "x.csv", "1,5;2\n", 'line 1: "1,5"'),
        ("float[N, 2]", "x.csv", b"\xff\xfe1\0", "not UTF-8"),
        ("uint8[H, W, 1]", "x.pgm", b"P5 2 2 255\n123", "truncated"),
        ("float[N]", "x.wav", b"RIFF\x24\0\0\0WAVEfmt ", ".csv, PNG, JPEG"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(echo, port, name, content, words):
    assert words in echo(port, name, content, status=1)


def test_float64_and_a_missing_batch_dim_are_mended_with_a_remark(cameo, echo, tmp_path):
    np.save(tmp_path / "saved.npy", np.float64([1, 2]))
    assert echo("float[N, 2]", "x.npy", (tmp_path / "saved.npy").read_bytes()) == [[1, 2]]
    assert "from float64 to float32" in cameo.said and "batch dim of 1" in cameo.said


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("l.txt", "\ufeffa\r\nb\r\nc\r\n\r\n"),
        ("l.json", '["a", "b", "c"]'),
        ("l.json", '{"id2label": {"2": "c", "0": "a", "1": "b"}}'),
    ],
)
def test_the_top_classes_have_their_labels(cameo, echo, tmp_path, name, labels):
    echo("float[N, 3, 1, 1]", "x.csv", "1,3,2\n9,nan,8")
    (tmp_path / name).write_text(labels)
    [output] = cameo("run", "m.onnx", "x.csv", "--labels", name, "--top", 2, "--json")["outputs"]
    assert [[(best["label"], best["value"]) for best in row] for row in output["top"]] == [
        [("b", 3), ("c", 2)],
        [("a", 9), ("c", 8)],
    ]
    assert "     1    3.0000  b\n" in cameo("run", "m.onnx", "x.csv", "--labels", name)
    assert "3 labels, but the outputs have [10] classes" in cameo("run", DIGITS, DIGIT, "--labels", name, status=1)


def test_pictures_make_a_batch_and_tell_how_they_map(cameo, tmp_path):
    for name, size, colour in ("wide.png", (16, 8), 10), ("tall.png", (4, 8), 20):
        Image.new("L", size, colour).save(tmp_path / name)
    for name, dims in ("any", "N, 1, 8, 8"), ("one", "1, 1, 8, 8"), ("free", "N, 1, H, W"):
        onnx.save(parse(f"g (uint8[{dims}] x) => (y) {{ y = Identity(x) }}"), tmp_path / f"{name}.onnx")
    report = cameo("run", "any.onnx", "wide.png", "tall.png", "--picture-option", "fit=letterbox", "--json")
    assert np.reshape(report["outputs"][0]["values"], (2, 8, 8))[:, 4, 4].tolist() == [10, 20]
    assert [(each["scale"], each["offset"]) for each in report["pictures"]] == [([2, 2], [0, -4]), ([1, 1], [-2, 0])]
    assert "holds 1 of these" in cameo("run", "one.onnx", "x=wide.png", "x=tall.png", status=1)
    assert "size=WIDTHxHEIGHT" in cameo("run", "free.onnx", "wide.png", "tall.png", status=1)


@pytest.mark.parametrize("style", decoders.STYLES)
def test_bench_feeds_a_decoder(cameo, tmp_path, style):
    report = cameo("bench", decoders.folder(tmp_path, style), "--runs", 1, "--json")
    assert {each["name"]: each["dims"] for each in report["inputs"]}["input_ids"] == [1, 1]


def test_bench_finds_a_size_that_works_or_says_what_to_pass(cameo, tmp_path):
    for name, taps in ("short", 300), ("long", 1000):
        onnx.save(
            parse("g (float[?, 1, ?] x) => (y) { y = Conv(x, w) }", w=noise(1, 1, taps)), tmp_path / f"{name}.onnx"
        )
    assert cameo("bench", "short.onnx", "--runs", 1, "--json")["inputs"][0]["dims"] == [1, 1, 512]
    said = cameo("bench", "long.onnx", status=1)
    assert "made-up inputs (x: float32[1, 1, 1])" in said and "--shape" in said
    assert "x: float32[2, 1, 1000]" in cameo("bench", "long.onnx", "--runs", 1, "--shape", "x=2x1x1000")


def test_info_describes_a_folder_and_folds_its_caches(cameo, tmp_path):
    text = cameo("info", decoders.folder(tmp_path))
    assert "context length: 1024" in text and "chat: usable" in text
    assert text.count("4 caches") == 2 and text.count("past_") == 2
    folders = [cameo("info", ROOT / "tests/folders" / name, "--json")["folder"] for name in ("embedder", "reranker")]
    assert [(folder["task"], "problem" in folder) for folder in folders] == [("embed", False), ("rerank", False)]
