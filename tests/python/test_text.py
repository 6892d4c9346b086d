"""What the references do not decide: options of our own, bad input, pooling, and the way into a model."""

import io
import json
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sentencepiece

from binding import (
    INVALID_ARGUMENT,
    NOT_FOUND,
    OUT_OF_RANGE,
    RESOURCE_EXHAUSTED,
    UNIMPLEMENTED,
    CameoError,
    Model,
    cameo_onnx,
)
from support import noise, parse, refused
from tokenizing import Tokenizer, download, english_lines, mixed_lines

KINDS = ["bert-uncased", "gpt2", "t5", "t5.model"]


def small(**sections):
    model = {"type": "BPE", "vocab": {"?": 0, "a": 1, "b": 2, "ab": 3}, "merges": ["a b"], "unk_token": "?"}
    return json.dumps(sections | {"model": model | sections.get("model", {})}).encode()


def test_a_pair_tells_where_each_token_comes_from():
    encoding = Tokenizer(download("roberta"), pad_to=9).encode(["😀 b"], ["c"])
    assert encoding["sequence_ids"].tolist() == [[-1, 0, 0, 0, -1, -1, 1, -1, -1]]
    assert encoding["offsets"][0, [1, 2, 3, 6, 8]].tolist() == [[0, 4], [0, 4], [5, 6], [0, 1], [0, 0]]
    with refused(NOT_FOUND, '"ids".*"input_ids"'):
        encoding["ids"]


def test_rows_are_padded_with_the_vocabularys_pad_token():
    assert Tokenizer(download("roberta")).encode(["a", ""])["input_ids"].tolist() == [[0, 102, 2], [0, 2, 1]]
    assert Tokenizer(small(), pad_token="b").encode(["aa", ""])["input_ids"].tolist() == [[1, 1], [2, 2]]
    assert Tokenizer(small()).encode([])["input_ids"].shape == (0, 0)


def test_a_sentencepiece_model_gets_special_tokens_on_request():
    plain = Tokenizer(download("t5.model")).ids("Hello dear world")
    assert Tokenizer(download("t5.model"), first_token="<pad>", last_token="</s>", max_length=4).ids(
        "Hello dear world"
    ) == [0, *plain[:2], 1]


def test_sentencepiece_offsets_cover_the_text_before_normalizing():
    text = " ﬁne  ＡＢ".encode()
    assert [text[start:end].decode() for start, end in Tokenizer(download("t5.model")).encode(text)["offsets"][0]] == [
        "ﬁne",
        " ",
        "ＡＢ",
    ]


@pytest.mark.parametrize(("name", "marker"), [("bert-cased", "[SEP]"), ("gpt2", "<|endoftext|>"), ("t5", "</s>")])
def test_a_special_token_can_be_plain_text(name, marker):
    usual, literal = (
        Tokenizer(download(name), add_special_tokens=False, literal_special_tokens=on) for on in (False, True)
    )
    assert usual.token_to_id(marker) in usual.ids(f"a {marker} b")
    assert usual.token_to_id(marker) not in literal.ids(f"a {marker} b")
    assert Tokenizer(download(name), skip_special_tokens=False).decode([usual.token_to_id(marker)]) == marker


def test_whispers_time_stamps_can_be_plain_text():
    usual, literal = (
        Tokenizer(download("whisper"), add_special_tokens=False, literal_special_tokens=on) for on in (False, True)
    )
    text = "a <|0.00|> b<|30.00|><|en|>"
    assert usual.token_to_id("<|0.00|>") in usual.ids(text)
    assert max(literal.ids(text)) < literal.token_to_id("<|endoftext|>") and literal.decode(literal.ids(text)) == text


def ordinary(*contents):
    flags = dict.fromkeys(["special", "normalized", "single_word", "lstrip", "rstrip"], False)
    return [{"id": 0, "content": content, **flags} for content in contents]


LETTERS = ["?", "<", "s", ">", "<s", "<s>", "##s", "##>"]
LETTER_IDS = {piece: number for number, piece in enumerate(LETTERS)}


@pytest.mark.parametrize(
    ("model", "pieces"),
    [
        ({"merges": ["< s", "<s >"]}, ["<s", ">"]),
        ({"merges": [], "ignore_merges": True}, ["<", "s", ">"]),
        ({"type": "Unigram", "vocab": [[piece, -1] for piece in LETTERS], "unk_id": 0}, ["<s", ">"]),
        ({"type": "WordPiece", "continuing_subword_prefix": "##", "max_input_chars_per_word": 9}, ["<s", "##>"]),
        ({"type": "WordLevel"}, ["?"]),
    ],
)
@pytest.mark.parametrize(
    "sections",
    [
        {"added_tokens": ordinary("<s>")},
        {"post_processor": {"type": "BertProcessing", "cls": ["<s>", 5], "sep": ["<s>", 5]}},
    ],
    ids=["added", "framing"],
)
def test_literal_text_never_becomes_a_marker_that_the_model_has_as_a_piece(model, pieces, sections):
    source = small(model={"vocab": LETTER_IDS} | model, **sections)
    assert Tokenizer(source, add_special_tokens=False).ids("<s>") == [5]
    literal = Tokenizer(source, add_special_tokens=False, literal_special_tokens=True)
    assert [LETTERS[number] for number in literal.ids("<s>")] == pieces


@pytest.mark.parametrize(("name", "spells_any_text"), [("gpt2", True), ("flan-t5", False)])
def test_literal_text_keeps_added_whitespace_and_characters(name, spells_any_text):
    source = json.loads(download(name).read_text())
    source["added_tokens"] += ordinary("    ", "\n", "語", "(語)")
    literal = Tokenizer(json.dumps(source).encode(), add_special_tokens=False, literal_special_tokens=True)
    ids = literal.ids("a    b\n(語)")
    assert literal.token_to_id("(語)") not in ids
    assert [literal.token_to_id(piece) in ids for piece in ("    ", "\n", "語")] == [not spells_any_text] * 3
    assert all(piece in literal.decode(ids) for piece in ("    ", "\n", "語"))


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_a_sentencepiece_models_user_symbols_can_be_plain_text(model_type):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(english_lines(100)),
        model_writer=(model := io.BytesIO()),
        model_type=model_type,
        vocab_size=400,
        hard_vocab_limit=False,
        user_defined_symbols=["<turn>", "the", "¶", "\n\n"],
        byte_fallback=True,
        normalization_rule_name="identity",
        minloglevel=2,
    )
    usual, literal = (Tokenizer(model.getvalue(), literal_special_tokens=on) for on in (False, True))
    text, symbols = "a<turn>the¶\n\nb", [usual.token_to_id(symbol) for symbol in ("<turn>", "the", "¶", "\n\n")]
    assert [symbol in usual.ids(text) for symbol in symbols] == [True] * 4
    assert [symbol in literal.ids(text) for symbol in symbols] == [False, False, False, True]
    assert literal.decode(literal.ids(text)) == text


@pytest.mark.parametrize("name", ["gpt2", "t5"])
def test_each_bad_byte_is_a_replacement_character(name):
    tokenizer = Tokenizer(download(name))
    assert tokenizer.ids(b"a\xe2\x82b\xed\xa0\x80\0c\xff") == tokenizer.ids("a\ufffd\ufffdb\ufffd\ufffd\ufffd\0c\ufffd")


def test_offsets_count_the_callers_bytes():
    assert Tokenizer(small()).encode(b"\xffa\0\xc3\xa9b")["offsets"].tolist() == [
        [[0, 1], [1, 2], [2, 3], [3, 5], [5, 6]]
    ]


def test_a_stream_holds_back_half_a_character():
    tokenizer = Tokenizer(download("gpt2"))
    ids = tokenizer.ids("a😀")
    assert tokenizer.stream(ids) == ["a", "", "😀", ""]
    assert tokenizer.stream(ids[:2]) == ["a", "", "\ufffd"]


@pytest.mark.parametrize("number", [-1, 4, 2**32 + 1])
def test_an_id_out_of_range_has_no_piece(number):
    with refused(OUT_OF_RANGE, f"{number} is out of range: ids are 0 to 3"):
        Tokenizer(small()).id_to_token(number)


def test_decoding_skips_ids_without_a_piece_and_refuses_negative_ones():
    tokenizer = Tokenizer(small(model={"vocab": {"?": 0, "a": 1, "b": 2, "ab": 5}}))
    assert tokenizer.decode([6, 1, 3, 2**32 + 1, 5]) == "a ab"
    with refused(OUT_OF_RANGE, "-1 is out of range"):
        tokenizer.decode([1, -1])
    t5 = Tokenizer(download("t5.model"))
    assert t5.decode([32100, *t5.ids("a cameo"), 32127]) == "a cameo"


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"padding": 3}, '"padding".*"pad_to"'),
        ({"max_length": -1}, "number"),
        ({"pad_to": 2**40}, "from 0 to"),
        ({"first_token": "<s>"}, "a piece"),
        ({"max_length": 1, "first_token": "a", "last_token": "b"}, "cannot hold the 2 special"),
        ({"max_length": 2, "truncation": "only_second"}, "no room"),
    ],
)
def test_wrong_options(options, pattern):
    with refused(INVALID_ARGUMENT, pattern):
        Tokenizer(small(), **options).ids("aaa")


@pytest.mark.parametrize(
    ("source", "code", "pattern"),
    [
        (b"", INVALID_ARGUMENT, "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", INVALID_ARGUMENT, "Git LFS"),
        (b"<!DOCTYPE html>", INVALID_ARGUMENT, "HTML"),
        (b"[PAD]\n[UNK]\n", INVALID_ARGUMENT, "vocab.txt"),
        (b'{"model": 5, "a": 1}', INVALID_ARGUMENT, "vocab.json"),
        (small().decode().encode("utf-16"), INVALID_ARGUMENT, "UTF-16"),
        (parse("g (float x) => (y) { y = Neg(x) }").SerializeToString(), INVALID_ARGUMENT, "neither a tokenizer.json"),
        (small()[:-9], INVALID_ARGUMENT, "JSON is damaged.*line 1"),
        (b'{"model":' * 1000, INVALID_ARGUMENT, "recursion"),
        (small(model={"merges": ["b a"]}), INVALID_ARGUMENT, 'merge 0: "ba" is not in the vocabulary'),
        (small(model={"vocab": {"a": -1}}), INVALID_ARGUMENT, '"a" has -1 where an id'),
        (small(model={"vocab": {"a": 2**30}}), RESOURCE_EXHAUSTED, "over the limit"),
        (small(normalizer={"type": "Precompiled", "precompiled_charsmap": "AAAA"}), INVALID_ARGUMENT, "map is damaged"),
        (small(model={"dropout": 0.1}), UNIMPLEMENTED, "dropout"),
        (small(pre_tokenizer={"type": "UnicodeScripts"}), UNIMPLEMENTED, "pre_tokenizer.*UnicodeScripts"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_foreign_damaged_and_unsupported_files(source, code, pattern):
    with refused(code, pattern):
        Tokenizer(source)


def test_files_that_cannot_be_read(tmp_path):
    with refused(NOT_FOUND, "missing.json"):
        Tokenizer(tmp_path / "missing.json")
    with refused(INVALID_ARGUMENT, "folder"):
        Tokenizer(tmp_path)


def test_an_unsupported_decoder_fails_only_decoding():
    tokenizer = Tokenizer(b"\xef\xbb\xbf\r\n" + small(decoder={"type": "CTC"}))
    assert tokenizer.ids("abb") == [3, 2]
    with refused(UNIMPLEMENTED, "CTC"):
        tokenizer.decode([1])


def test_steps_that_blow_a_text_up_are_stopped():
    step = {"type": "Replace", "pattern": {"String": "a"}, "content": "a" * 100}
    with refused(RESOURCE_EXHAUSTED, "times the text's length"):
        Tokenizer(small(normalizer={"type": "Sequence", "normalizers": [step] * 20})).ids("a")


def test_a_damaged_sentencepiece_model_is_refused_or_works():
    whole, chance, lines = download("t5.model").read_bytes(), random.Random(0), mixed_lines(10)
    for length in [20, 1000, len(whole) // 2, len(whole) - 1]:
        with refused(INVALID_ARGUMENT, "damaged or cut short"):
            Tokenizer(whole[:length])
    for _ in range(10):
        damaged = bytearray(whole)
        for _ in range(300):  # within the normalization map's trie
            damaged[-chance.randrange(70_000, 230_000)] = chance.randrange(128)
        try:
            Tokenizer(bytes(damaged)).encode(lines)
        except CameoError as error:
            assert "map is damaged" in str(error)


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("unit", ["ab", " ", "\u0301"])
def test_one_word_of_a_megabyte(name, unit):
    """Quadratic work would not end."""
    text = ("a" + unit * 500_000 + "a").encode()
    assert Tokenizer(download(name)).encode(text)["offsets"].max() == len(text)


def test_threads_share_a_tokenizer():
    tokenizer, lines = Tokenizer(download("gpt2")), mixed_lines(200)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tokenizer.ids, lines)) == tokenizer.encode(lines).ids


def test_an_encoding_sets_the_inputs_that_a_model_has():
    model = Model(parse("g (int32[B, N] input_ids, int32[B, N] input_mask) => (y) { y = Add(input_ids, input_mask) }"))
    encoding = Tokenizer(small()).encode(["abb", "a"])
    assert model.run(encoding)[0].tolist() == [[4, 3], [2, 0]]
    with refused(NOT_FOUND, 'no input "input_ids".*"x"'):
        Model(parse("g (float x) => (y) { y = Neg(x) }")).run(encoding)


def test_pooling_leaves_masked_tokens_out():
    states, mask = noise(3, 4, 5), np.array([[1, 1, 1, 0], [0, 0, 1, 1], [0, 0, 0, 0]])
    np.testing.assert_allclose(cameo_onnx.pool(states, None, "mean"), states.mean(1), atol=1e-6)
    states[mask == 0] = np.nan
    zeros = np.zeros(5)
    np.testing.assert_allclose(
        cameo_onnx.pool(states, mask, "mean"), [states[0, :3].mean(0), states[1, 2:].mean(0), zeros], atol=1e-6
    )
    np.testing.assert_array_equal(cameo_onnx.pool(states, mask, "first"), [states[0, 0], states[1, 2], zeros])
    np.testing.assert_array_equal(cameo_onnx.pool(states, mask == 1, "last"), [states[0, 2], states[1, 3], zeros])
    for arguments, pattern in [
        ((states[0], None, "mean"), "rows, length, width"),
        ((states, mask.T, "mean"), "the mask has dims"),
        ((mask[None], None, "mean"), "not floats"),
        ((states, mask, 7), "no pooling 7"),
    ]:
        with refused(INVALID_ARGUMENT, pattern):
            cameo_onnx.pool(*arguments)


def test_normalizing_gives_unit_vectors():
    vectors = np.array([[3, 4], [0, 0], [3e30, -4e30]], np.float32)
    found = cameo_onnx.normalize(vectors)
    np.testing.assert_allclose(found, [[0.6, 0.8], [0, 0], [0.6, -0.8]], atol=1e-7)
