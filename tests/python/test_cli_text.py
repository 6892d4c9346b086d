"""`cameo tokenize`, and texts in `cameo run`."""

import json
import subprocess

import onnx
import pytest
import sentencepiece
import tokenizers

from binding import ROOT, TOOL
from support import parse
from tokenizing import download, mixed_lines

LINES = [f"a{line}a".replace("\r", " ") for line in mixed_lines(50)] + ["", "the end"]


def cameo(*arguments, stdin=b"", status=0):
    done = subprocess.run([*TOOL, *arguments], input=stdin, capture_output=True)
    assert done.returncode == status, done.stderr
    assert len(done.stderr.splitlines()) == (status != 0)
    return (done.stderr if status else done.stdout).decode()


@pytest.mark.parametrize("name", ["gpt2", "mpnet", "t5.model"])
@pytest.mark.parametrize(
    ("mark", "ending", "last"), [("", "\n", "\n"), ("\ufeff", "\r\n", "\r\n"), ("", "\n", ""), ("", "\r", "\r")]
)
def test_each_line_gets_the_references_ids(name, mark, ending, last):
    path = str(download(name))
    if name.endswith(".model"):
        expected = sentencepiece.SentencePieceProcessor(path).encode(LINES)
    else:
        expected = [row.ids for row in map(tokenizers.Tokenizer.from_file(path).encode, LINES)]
    printed = cameo("tokenize", path, stdin=(mark + ending.join(LINES) + last).encode())
    assert printed == "".join(" ".join(map(str, ids)) + "\n" for ids in expected)


def test_json_options_and_decoding():
    path = download("bert-uncased")
    printed = cameo("tokenize", path, "--json", "--option", "add_special_tokens=false", stdin="É b".encode())
    assert json.loads(printed) == {
        "ids": [1041, 1038],
        "pieces": ["e", "b"],
        "offsets": [[0, 2], [3, 4]],
        "truncated": 0,
    }
    printed = cameo("tokenize", path, "--json", "--option", "max_length=3", stdin=b'" b c d\n\n')
    assert [json.loads(line)["truncated"] for line in printed.splitlines()] == [3, 0]
    assert cameo("tokenize", path, "--decode", stdin=b"101 7592 2088 102\n\n") == "hello world\n\n"
    assert cameo("tokenize", path, stdin=b"\xef\xbb\xbf") == ""


def test_files_and_texts(tmp_path):
    (tmp_path / "lines.txt").write_text("world\nhello")
    arguments = "tokenize", download("bert-uncased"), tmp_path / "lines.txt", "--text", "hello\nworld"
    assert cameo(*arguments, stdin=b"unread") == "101 7592 2088 102\n101 2088 102\n101 7592 102\n"


def test_the_standard_streams_are_binary():
    path, line = download("gpt2"), b"a\x1a\0b"
    assert (
        cameo("tokenize", path, "--decode", stdin=cameo("tokenize", path, stdin=line).encode()) == line.decode() + "\n"
    )


def test_failures_name_the_cause():
    path = download("bert-uncased")
    assert "line 2: the id -1 is out of range" in cameo("tokenize", path, "--decode", stdin=b"99999\n-1", status=1)
    assert "line 2: it is not UTF-8" in cameo("tokenize", path, stdin=b"a\r\xe9", status=1)
    assert "save the file as UTF-8" in cameo("tokenize", path, stdin="hello\n".encode("utf-16"), status=1)
    assert "digits.onnx" in cameo("tokenize", ROOT / "examples-c/digits.onnx", status=1)


def test_run_takes_texts(tmp_path):
    def run(graph, *arguments, status=0):
        onnx.save(parse(graph), tmp_path / "model.onnx")
        printed = cameo("run", tmp_path / "model.onnx", "--json", *arguments, status=status)
        return printed if status else json.loads(printed)["outputs"][0]["values"]

    ids = "g (int64[B, N] input_ids, int64[B, N] token_type_ids) => (y) { y = Add(input_ids, token_type_ids) }"
    bert = "--tokenizer", download("bert-uncased")
    assert run(ids, *bert, "--text", "hello", "--text", "") == [101, 7592, 102, 101, 102, 0]
    assert run(ids, *bert, "--text", "hello", "--pair", "world") == [101, 7592, 102, 2089, 103]
    assert run(ids, *bert, "--text", "hello", "--tokenizer-option", "add_special_tokens=false") == [7592]
    assert "KEY=VALUE" in run(ids, *bert, "--text", "hello", "--tokenizer-option", "pad_to", status=2)
    assert "needs --tokenizer" in run(ids, "--text", "hello", status=1)
    assert run("g (string[N, 1] x) => (y) { y = Identity(x) }", "--text", "-é", "--text", "b") == ["-é", "b"]
