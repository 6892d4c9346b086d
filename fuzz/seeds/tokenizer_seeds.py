"""Tiny tokenizers of both formats, which have every step among them."""

import io
import itertools
import tempfile
from typing import Any

import sentencepiece
from sentencepiece import sentencepiece_model_pb2
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, processors

from test_text_references import LLAMA_DECODER, NORMALIZERS, PRE_TOKENIZERS, with_byte_fallback
from tokenizing import english_lines

# A small map of characters: the stock ones have hundreds of kilobytes.
RULES = "41\t61\nFB01\t66 69\n65 301\tE9\nA0\t20\n200B\t\n"
PIECES = ["<unk>", "<s>", "</s>", *"▁Ġaeht.é東", "th", "the", "▁the", "##e", "##h", "e</w>"]


def sentencepiece_model(**settings: Any) -> bytes:
    model = io.BytesIO()
    with tempfile.NamedTemporaryFile("w") as rules:
        print(RULES, end="", file=rules, flush=True)
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(english_lines(10)),
            model_writer=model,
            vocab_size=80 + 256 * settings.get("byte_fallback", False),
            hard_vocab_limit=False,
            normalization_rule_tsv=rules.name,
            num_threads=1,
            minloglevel=2,
            **settings,
        )
    # The file's name is kept in the model, and differs each time.
    return model.getvalue().replace(rules.name.encode(), b"x" * len(rules.name.encode()))


def json_files(character_map: bytes) -> list[str]:
    vocab = {piece: number for number, piece in enumerate(PIECES)}
    merges = [("t", "h"), ("th", "e"), ("▁", "the")]
    cutters = [
        models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=True),
        models.BPE(vocab, [("t", "##h")], continuing_subword_prefix="##", end_of_word_suffix="</w>"),
        models.WordPiece(vocab, unk_token="<unk>"),
        models.Unigram([(piece, -1.0 - number % 4) for piece, number in vocab.items()], 0),
        models.WordLevel(vocab, unk_token="<unk>"),
    ]
    ends = ("</s>", 2), ("<s>", 1)
    framings = [
        processors.TemplateProcessing("<s> $A", "<s> $A </s>:1 $B:1", ends),
        processors.RobertaProcessing(*ends),
        processors.Sequence([processors.ByteLevel(), processors.BertProcessing(*ends)]),
    ]
    rewrites = [normalizers.Precompiled(character_map), normalizers.Prepend("▁"), *NORMALIZERS]
    decodings: list[Any] = [decoders.ByteLevel(), decoders.Metaspace(), decoders.WordPiece(), decoders.BPEDecoder()]
    decodings += [decoders.Sequence(LLAMA_DECODER), None, decoders.ByteFallback()]
    steps: list[list[Any]] = [cutters, rewrites, PRE_TOKENIZERS, framings, decodings]
    parts = zip(*(itertools.cycle(choices) for choices in steps), strict=True)
    files = []
    for number, (cutter, rewrite, split, framing, decoding) in enumerate(itertools.islice(parts, 80)):
        tokenizer = Tokenizer(cutter)
        tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Sequence([rewrite]), split
        tokenizer.post_processor, tokenizer.decoder = framing, decoding
        tokenizer.add_special_tokens(["<s>", AddedToken("<mask>", lstrip=True)])
        tokenizer.add_tokens([AddedToken("Heat", single_word=True, rstrip=True)])
        if number % 4 == 1:
            tokenizer.enable_truncation(12)
            tokenizer.enable_padding(length=16, pad_to_multiple_of=4)
        files.append((with_byte_fallback(tokenizer) if number % 20 in (5, 18) else tokenizer).to_str())
    return files


def files() -> dict[str, bytes]:
    variants: list[dict[str, Any]] = [
        {},
        {"user_defined_symbols": ["<mask>", "ﬁ", "a▁"], "control_symbols": ["[SEP]"], "unk_surface": "?"},
        {"byte_fallback": True, "remove_extra_whitespaces": False},
        {"treat_whitespace_as_suffix": True, "split_by_whitespace": False},
        {"add_dummy_prefix": False},
    ]
    trained = [sentencepiece_model(model_type=kind, **variant) for kind in ("unigram", "bpe") for variant in variants]
    messages: Any = sentencepiece_model_pb2  # its classes are made at run time
    character_map = messages.ModelProto.FromString(trained[0]).normalizer_spec.precompiled_charsmap
    written = [file.encode() for file in json_files(character_map)]
    return {
        f"tokenizer{number or ''}.{suffix}": file
        for suffix, group in {"model": trained, "json": written}.items()
        for number, file in enumerate(group)
    }
