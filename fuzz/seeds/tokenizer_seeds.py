"""Tiny tokenizers of both formats, which together cover every kind of component."""

import io
import itertools
import tempfile
from typing import Any

import sentencepiece
from sentencepiece import sentencepiece_model_pb2
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, processors

from test_text_references import LLAMA_DECODER, NORMALIZERS, PRE_TOKENIZERS, with_byte_fallback
from tokenizing import english_lines

# A small normalization map, since the stock ones take hundreds of kilobytes.
NORMALIZATION_RULES = "41\t61\nFB01\t66 69\n65 301\tE9\nA0\t20\n200B\t\n"
PIECES = ["<unk>", "<s>", "</s>", *"▁Ġaeht.é東", "th", "the", "▁the", "##e", "##h", "e</w>"]


def sentencepiece_model(**options: Any) -> bytes:
    model = io.BytesIO()
    with tempfile.NamedTemporaryFile("w") as rules:
        print(NORMALIZATION_RULES, end="", file=rules, flush=True)
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(english_lines(10)),
            model_writer=model,
            vocab_size=80 + 256 * options.get("byte_fallback", False),
            hard_vocab_limit=False,
            normalization_rule_tsv=rules.name,
            num_threads=1,
            minloglevel=2,
            **options,
        )
    # The file's name is kept in the model, and differs each time.
    return model.getvalue().replace(rules.name.encode(), b"x" * len(rules.name.encode()))


def json_files(character_map: bytes) -> list[str]:
    vocab = {piece: number for number, piece in enumerate(PIECES)}
    merges = [("t", "h"), ("th", "e"), ("▁", "the")]
    tokenizer_models = [
        models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=True),
        models.BPE(vocab, [("t", "##h")], continuing_subword_prefix="##", end_of_word_suffix="</w>"),
        models.WordPiece(vocab, unk_token="<unk>"),
        models.Unigram([(piece, -1.0 - number % 4) for piece, number in vocab.items()], 0),
        models.WordLevel(vocab, unk_token="<unk>"),
    ]
    sep_and_cls = ("</s>", 2), ("<s>", 1)
    post_processors = [
        processors.TemplateProcessing("<s> $A", "<s> $A </s>:1 $B:1", sep_and_cls),
        processors.RobertaProcessing(*sep_and_cls),
        processors.Sequence([processors.ByteLevel(), processors.BertProcessing(*sep_and_cls)]),
    ]
    normalizer_choices = [normalizers.Precompiled(character_map), normalizers.Prepend("▁"), *NORMALIZERS]
    decoder_choices: list[Any] = [decoders.ByteLevel(), decoders.Metaspace(), decoders.WordPiece()]
    decoder_choices += [decoders.BPEDecoder(), decoders.Sequence(LLAMA_DECODER), None, decoders.ByteFallback()]
    axes: list[list[Any]] = [tokenizer_models, normalizer_choices, PRE_TOKENIZERS, post_processors, decoder_choices]
    combinations = zip(*(itertools.cycle(choices) for choices in axes), strict=True)
    files = []
    for number, combination in enumerate(itertools.islice(combinations, 80)):
        model, normalizer, pre_tokenizer, post_processor, decoder = combination
        tokenizer = Tokenizer(model)
        tokenizer.normalizer = normalizers.Sequence([normalizer])
        tokenizer.pre_tokenizer = pre_tokenizer
        tokenizer.post_processor = post_processor
        tokenizer.decoder = decoder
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
