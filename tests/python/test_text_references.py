"""Ids and decoded text against `tokenizers` and `sentencepiece`. CAMEO_LINES=10000 is the long version."""

import io
import json
import os
import random

import pytest
import sentencepiece
import tokenizers
from tokenizers import AddedToken, Regex, decoders, models, normalizers, pre_tokenizers, processors, trainers

from tokenizing import PUBLISHED, Tokenizer, download, english_lines, mixed_lines, spelling_all

LINES = mixed_lines(int(os.environ.get("CAMEO_LINES", 300)))
TEXTS = [*LINES, "", " ", "\n", " \n\n  a\r\n\tb \n", "a" * 300, "\n".join(LINES[:50])]
TRAINING = english_lines(200) + mixed_lines(100, seed=1)


def compare_json(source, decodes=True):
    ours, theirs = Tokenizer(source.encode()), tokenizers.Tokenizer.from_str(source)
    assert len(ours) == max(theirs.get_vocab().values()) + 1
    for text in TEXTS:
        ids = theirs.encode(text).ids
        assert ours.ids(text) == ids, ascii(text)
        assert not decodes or ours.decode(ids) == "".join(ours.stream(ids)) == theirs.decode(ids), ascii(text)
    strays = [len(ours), *ids[:5], len(ours) + 1000, *ids[5:9]]
    assert not decodes or ours.decode(strays) == "".join(ours.stream(strays)) == theirs.decode(strays)
    for first, second in zip(LINES[:30], LINES[30:], strict=False):
        found, expected = ours.encode([first], [second]), theirs.encode(first, second)
        assert found["input_ids"].tolist() == [expected.ids]
        assert found["token_type_ids"].tolist() == [expected.type_ids]
        assert found["attention_mask"].tolist() == [expected.attention_mask]


def compare_model(source):
    ours, theirs = Tokenizer(source), sentencepiece.SentencePieceProcessor(model_proto=source)
    assert len(ours) == len(theirs)
    # Malformed texts, and one whose score passes the point where the reference starts its sums again.
    malformed = [line.encode()[1:-1].replace(b"\x80", b"\xff") for line in LINES[:100]]
    for text in [*TEXTS, *malformed, " ".join(english_lines(1000))]:
        ids = theirs.encode(text)
        assert ours.ids(text) == ids, ascii(text)
        assert ours.decode(ids) == "".join(ours.stream(ids)) == theirs.decode(ids), ascii(text)
    ids = random.Random(0).choices(range(3, len(theirs)), k=500)
    assert ours.decode(ids) == theirs.decode(ids)
    assert [ours.id_to_token(number) for number in ids] == theirs.id_to_piece(ids)


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tokenizers(name):
    source = download(name).read_bytes()
    compare_model(source) if name.endswith(".model") else compare_json(source.decode())


@pytest.mark.parametrize("name", ["bert-uncased", "gpt2", "roberta", "t5"])
def test_offsets_are_the_references_in_bytes(name):
    ours, theirs = Tokenizer(download(name)), tokenizers.Tokenizer.from_file(str(download(name)))
    for text in [*english_lines(20), "Ångström  naïve 東京 😀 [SEP] a <mask> b</s>"]:
        expected = [[len(text[:at].encode()) for at in span] for span in theirs.encode(text).offsets]
        assert ours.encode(text)["offsets"].tolist() == [expected], text


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"user_defined_symbols": ["<mask>", "ﬁ", "the", "  ", "a▁"], "control_symbols": ["[SEP]", "q"]},
        {"byte_fallback": True, "normalization_rule_name": "identity", "remove_extra_whitespaces": False}
        | {"allow_whitespace_only_pieces": True, "split_digits": True},
        {"normalization_rule_name": "nmt_nfkc_cf", "add_dummy_prefix": False, "split_by_whitespace": False},
        {"treat_whitespace_as_suffix": True, "unk_surface": "?"},
    ],
    ids=["plain", "symbols", "llama", "phrases", "suffix"],
)
def test_trained_sentencepiece_models(model_type, settings):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TRAINING),
        model_writer=model,
        model_type=model_type,
        vocab_size=900,
        hard_vocab_limit=False,
        character_coverage=0.98,
        num_threads=1,
        minloglevel=2,
        **settings,
    )
    compare_model(model.getvalue())


def trained(model, trainer, **parts):
    tokenizer = tokenizers.Tokenizer(model)
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    tokenizer.train_from_iterator(TRAINING, trainer)
    return tokenizer


def bpe_trainer(**settings):
    return trainers.BpeTrainer(vocab_size=900, limit_alphabet=300, special_tokens=["<unk>", "<s>", "</s>"], **settings)


def with_byte_fallback(tokenizer):
    source = json.loads(tokenizer.to_str())
    vocab = source["model"]["vocab"]
    for piece in (f"<0x{byte:02X}>" for byte in range(256)):
        vocab.append([piece, 0]) if isinstance(vocab, list) else vocab.setdefault(piece, len(vocab))
    source["model"]["byte_fallback"] = True
    return tokenizers.Tokenizer.from_str(json.dumps(source))


LLAMA_DECODER = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
@pytest.mark.parametrize("legacy", [True, False])
def test_byte_fallback_as_in_llama(kind, legacy):
    unigram = models.Unigram(), trainers.UnigramTrainer(vocab_size=1200, special_tokens=["<unk>"], unk_token="<unk>")
    model, trainer = (models.BPE(unk_token="<unk>", fuse_unk=True), bpe_trainer()) if kind == "bpe" else unigram
    tokenizer = with_byte_fallback(trained(model, trainer, pre_tokenizer=pre_tokenizers.Metaspace()))
    if legacy:
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.pre_tokenizer = None if legacy else pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    tokenizer.decoder = decoders.Sequence(LLAMA_DECODER)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 1)])
    compare_json(tokenizer.to_str())


@pytest.mark.parametrize(
    ("settings", "decoder"),
    [
        ({"end_of_word_suffix": "</w>"}, decoders.BPEDecoder()),
        ({"continuing_subword_prefix": "##"}, decoders.WordPiece()),
        ({}, None),
    ],
)
@pytest.mark.parametrize("unknown", [{}, {"unk_token": "<unk>"}, {"unk_token": "<unk>", "fuse_unk": True}])
def test_bpe_with_affixes_and_unknowns(settings, decoder, unknown):
    model = models.BPE(ignore_merges=True, **settings, **unknown)
    parts = {"pre_tokenizer": pre_tokenizers.Whitespace(), "decoder": decoder}
    compare_json(trained(model, bpe_trainer(**settings), **parts).to_str())


def test_whole_words():
    trainer = trainers.WordLevelTrainer(special_tokens=["<unk>", "<s>", "</s>"])
    tokenizer = trained(models.WordLevel(unk_token="<unk>"), trainer, pre_tokenizer=pre_tokenizers.WhitespaceSplit())
    tokenizer.post_processor = processors.BertProcessing(
        *((end, tokenizer.token_to_id(end)) for end in ("</s>", "<s>"))
    )
    compare_json(tokenizer.to_str())


NORMALIZERS = [
    *(getattr(normalizers, name)() for name in ["NFC", "NFD", "NFKC", "NFKD", "Nmt", "Lowercase", "StripAccents"]),
    normalizers.ByteLevel(),
    normalizers.Strip(),
    normalizers.Strip(left=False),
    normalizers.Replace("...", "…"),
    normalizers.Replace(Regex(r"\s+"), " "),
    normalizers.BertNormalizer(clean_text=False, strip_accents=False),
    normalizers.BertNormalizer(handle_chinese_chars=False, strip_accents=True, lowercase=False),
]
LLAMA_3 = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
LLAMA_3 += r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
BEHAVIORS = ["removed", "isolated", "contiguous", "merged_with_previous", "merged_with_next"]
PRE_TOKENIZERS = [
    *(pre_tokenizers.Split(Regex(r"[aeo\s]"), how, invert) for how in BEHAVIORS for invert in (False, True)),
    *(pre_tokenizers.Split(Regex(source), "isolated") for source in [LLAMA_3, r" ?[^(\s|[.,!?…。])]+", r"\s+$|^\d"]),
    *(pre_tokenizers.Metaspace(prepend_scheme=scheme) for scheme in ["always", "first", "never"]),
    pre_tokenizers.Split("the", "removed"),
    pre_tokenizers.Punctuation("contiguous"),
    pre_tokenizers.Digits(),
    pre_tokenizers.CharDelimiterSplit("e"),
    pre_tokenizers.ByteLevel(add_prefix_space=True),
]


@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=lambda step: type(step).__name__)
def test_normalizers(normalizer):
    compare_json(spelling_all(normalizer, pre_tokenizers.Metaspace(prepend_scheme="first")).to_str(), decodes=False)


@pytest.mark.parametrize("pre_tokenizer", PRE_TOKENIZERS, ids=lambda step: type(step).__name__)
def test_pre_tokenizers(pre_tokenizer):
    compare_json(spelling_all(None, pre_tokenizer).to_str(), decodes=False)


def test_only_the_start_is_first_after_a_normalization_map():
    source = json.loads(download("flan-t5").read_text())
    source["pre_tokenizer"] = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"}
    compare_json(json.dumps(source))


@pytest.mark.parametrize("flag", ["single_word", "lstrip", "rstrip", "normalized"])
def test_added_tokens(flag):
    tokenizer = spelling_all(normalizers.Lowercase(), pre_tokenizers.Metaspace(prepend_scheme="first"))
    contents = ["The", "in", "internationalization", "<mask>", "你好", *(["  "] if "strip" not in flag else [])]
    tokenizer.add_tokens([AddedToken(content, **{"normalized": False, flag: True}) for content in contents])
    compare_json(tokenizer.to_str())


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("strategy", ["longest_first", "only_first", "only_second"])
@pytest.mark.parametrize("specials", [True, False])
def test_truncation_and_padding(side, strategy, specials):
    options = {"truncation": strategy, "truncation_side": side, "padding_side": side, "add_special_tokens": specials}
    ours = Tokenizer(download("bert-cased"), max_length=14, pad_to_multiple_of=4, **options)
    theirs = tokenizers.Tokenizer.from_file(str(download("bert-cased")))
    theirs.enable_truncation(14, strategy=strategy, direction=side)
    theirs.enable_padding(direction=side, pad_to_multiple_of=4)
    words = "one two three four five six seven eight nine ten eleven twelve up down left right".split()  # noqa: SIM905
    sizes = [range(11 if strategy == other else 17) for other in ("only_second", "only_first")]
    pairs = [(" ".join(words[:first]), " ".join(words[:second])) for first in sizes[0] for second in sizes[1]]
    found = ours.encode(*zip(*pairs, strict=True))
    expected = [theirs.encode(*pair, add_special_tokens=specials) for pair in pairs]
    whole = tokenizers.Tokenizer.from_file(str(download("bert-cased"))).encode_batch(pairs, add_special_tokens=specials)
    assert found.truncated_counts == [
        len(uncut) - sum(row.attention_mask) for uncut, row in zip(whole, expected, strict=True)
    ]
    for row in expected:
        row.pad(16, direction=side)
    assert found["input_ids"].tolist() == [row.ids for row in expected]
    assert found["token_type_ids"].tolist() == [row.type_ids for row in expected]
    assert found["attention_mask"].tolist() == [row.attention_mask for row in expected]
