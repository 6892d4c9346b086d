"""The commands that take a model's folder, and the chat example in Python."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from binding import LIBRARY, ROOT, TOOL

CHAT, EMBEDDER, RERANKER = (ROOT / "tests/folders" / name for name in ("chat", "embedder", "reranker"))


def cameo(*arguments, given=b"", status=0):
    done = subprocess.run([*TOOL, *arguments], input=given, capture_output=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stdout.decode(), done.stderr.decode()


def records(*arguments, **options):
    return [json.loads(line) for line in cameo(*arguments, **options)[0].splitlines()]


def test_generate_continues_or_answers(tmp_path):
    assert cameo("generate", CHAT, "H") == ("i, é!\n", "")
    assert cameo("generate", CHAT, "--chat", "--max-tokens", "2", given=b"H") == (
        "Hi\n",
        "cameo: stopped at the token limit\n",
    )
    [answer] = records("generate", CHAT, "H", "--json", "--option", "stop=!", "--option", "context_length=99")
    assert (answer["text"], answer["finish_reason"], answer["prompt_tokens"], answer["ids"][0]) == (
        "i, é",
        "stop",
        1,
        105,
    )
    (tmp_path / "schema.json").write_text('{"const": [1]}', "utf-8-sig")
    assert cameo("generate", CHAT, "a", "--schema", tmp_path / "schema.json")[0] == "[1]\n"
    assert "temperature" in cameo("generate", CHAT, "a", "--option", "temprature=1", status=1)[1]


def test_chat_remembers_until_its_context_is_full():
    first, second, third = records("chat", CHAT, "--json", "--option", "context_length=80", given=b"a\r\n\nb\rc")
    assert first["text"] == "Hi, é!" and first["prompt_tokens"] < second["prompt_tokens"] == third["prompt_tokens"]
    printed, remarks = cameo("chat", CHAT, "--system", "Be brief.", given=b"a\n")
    assert printed == "Hi, é!\n" and "tokens a second" in remarks


@pytest.mark.skipif(len(TOOL) > 1, reason="the signal would go to the emulator")
def test_ctrl_c_stops_an_answer_and_not_the_chat():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*TOOL, "chat", CHAT, "--option", "ignore_eos=true"], **pipes) as chat:
        for _ in range(2):
            chat.stdin.write(b"a\n")
            chat.stdin.flush()
            assert chat.stdout.read(2) == b"Hi"
            chat.send_signal(signal.SIGINT)
            chat.stdout.readline()
            assert chat.stderr.readline().startswith(b"[stopped; ")
        chat.stdin.close()
    assert chat.returncode == 0


def test_the_python_example_chats():
    command, environment = (
        [sys.executable, ROOT / "bindings/python/examples/chat.py", CHAT],
        {"PYTHONPATH": str(LIBRARY.parent / "python")},
    )
    assert (
        subprocess.check_output(command, input="a\nb\n", encoding="utf-8", env=os.environ | environment)
        == "Hi, é!\n" * 2
    )


def test_embed_writes_a_row_for_each_line(tmp_path):
    lines = b"\xef\xbb\xbf" + b"cat\r\n\r\ndog\r\n" * 2000 + b"cat " * 9
    assert (
        "1 of 6001 texts were too long and were cut, the first on line 6001"
        in cameo("embed", EMBEDDER, "-o", tmp_path / "v.npy", given=lines)[1]
    )
    assert np.load(tmp_path / "v.npy").tolist() == [[1, 0], [0, 0], [0, 1]] * 2000 + [[1, 0]]
    assert records("embed", EMBEDDER, "--prompt-name", "query", given=b"\n") == [
        {"line": 1, "text": "", "truncated": 0, "embedding": [0, 1]}
    ]


def test_json_lines_keep_their_fields(tmp_path):
    (path := tmp_path / "in.jsonl").write_text('{"id": 7, "text": "dog"}\n\n{"id": 8, "text": "cat\\ncat"}\n')
    assert [record["score"] for record in records("rerank", RERANKER, "dog", path)] == [0, 2]
    assert records("rerank", RERANKER, "dog", path, "--top", "1") == [
        {"id": 8, "text": "cat\ncat", "truncated": 0, "score": 2}
    ]
    cameo("rerank", RERANKER, "dog", path, "-o", tmp_path / "scores.npy")
    assert np.load(tmp_path / "scores.npy").tolist() == [0, 2]


@pytest.mark.parametrize(
    ("given", "arguments", "message"),
    [
        (b"cat\n\xff\n", [], "line 2: it is not UTF-8"),
        (b"cat\n" + b"cat " * 9 + b"\n", ["--option", "overflow=error"], "line 2: it has 11 tokens"),
        (b'{"body": "a"}\n{"text": "a"}\n', ["--field", "body"], 'line 2: it has no string "body"'),
    ],
)
def test_a_bad_line_is_named_and_the_old_output_stays(given, arguments, message, tmp_path):
    (path := tmp_path / "v.npy").write_text("old")
    assert message in cameo("embed", EMBEDDER, "-o", path, *arguments, given=given, status=1)[1]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
