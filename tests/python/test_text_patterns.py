"""The regular expressions of a tokenizer.json against those of `tokenizers`. CAMEO_ROUNDS=20000 is the long version."""

import json
import os
import random

import pytest
import tokenizers
from tokenizers import Regex, normalizers, pre_tokenizers

from binding import RESOURCE_EXHAUSTED, UNIMPLEMENTED
from support import refused
from tokenizing import Tokenizer, mixed_lines, spelling_all

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
UPPER, LOWER = r"\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}", r"\p{Ll}\p{Lm}\p{Lo}\p{M}"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"


def cased_words(upper, lower, ending=""):
    return rf"[^\r\n\p{{L}}\p{{N}}]?[{upper}]*[{lower}]+{ending}|[^\r\n\p{{L}}\p{{N}}]?[{upper}]+[{lower}]*{ending}"


PUBLISHED = {
    "r50k": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
    "cl100k": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    "ling": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+",
    "o200k": cased_words(UPPER, LOWER, f"{CONTRACTIONS}?") + r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + SPACES,
    "tekken": cased_words(UPPER, LOWER) + r"|\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + SPACES,
    "kimi": r"[\p{Han}]+|" + cased_words(UPPER + r"&&[^\p{Han}]", LOWER + r"&&[^\p{Han}]") + "|" + SPACES,
    "qwen": CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + SPACES,
    "deepseek": r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    r"| ?[\p{P}\p{S}]+[\r\n]*|" + SPACES,
    "deepseek-llm": r"\s+$",
    "falcon": r"[\p{P}\$\+<=>\^~\|`]+",
    "bloom": r" ?[^(\s|[.,!?…。，、।۔،])]+",
    "starcoder": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)",
    "jais": r"\p{L}+|\s*[\r\n]+|"
    + "".join(rf"\s{{{1 << power}}}(?!\S)|" for power in range(9, 1, -1))
    + r"\s{1,2}(?!\S)|\s{1}",
    "aya": r"\d{1,3}(?=(?:\d{3})*\b)",
    "superbpe": r"(?=(\d{3})+(?!\d))",
    "raon": r" ?(?:(?:(?![\u4e00-\u9fa5])\p{L})\p{M}*)+(?: (?:(?:(?![\u4e00-\u9fa5])\p{L})\p{M}*)+)*|" + SPACES,
}
OTHERS = [
    r"(?<=[.!?])\s+",
    r"(?<!\w)\d+(?!\w)",
    r"(?<=\p{Ll})(?=\p{Lu})",
    r"(?<=the|\d,) ",
    r"(?<!^)\B[aeo]",
    r"(?>a|an|the)\b",
    r"(?i)'s|k|[^a-r\s](?-i:A)",
    r"(?i:\p{Lu}[\P{Ll}])",
    r"\<[]s(?=]*\>|\…",
    r"[\x00-\x1f\x7f-\x9f]|[^\x00-\xbf]{3}",
    r"\A.|.\z|\n^|e{2}?n",
    r"a?a|a?.",
    r"\s*",
    "",
]
TEXTS = [
    *mixed_lines(100),
    " ",
    "\n",
    " \n\n  a\r\n\tb \n",
    "12345678 1234x 123²",
    "a" + " " * 1500 + "b",
    "Aſ\u212a'ſ",
]


def splitting(pattern, behavior="isolated", invert=False):
    return spelling_all(None, pre_tokenizers.Split(Regex(pattern), behavior, invert))


def compare_replacing(pattern, texts):
    """The reference can normalize a text whose start is an empty match, but panics if it is to encode one."""
    normalizer, plain = normalizers.Replace(Regex(pattern), "#"), spelling_all()
    found = Tokenizer(spelling_all(normalizer).to_str().encode()).encode(texts).ids
    for text, ids in zip(texts, found, strict=True):
        assert ids == plain.encode(normalizer.normalize_str(text)).ids, (pattern, ascii(text[:200]))


def compare(theirs, texts):
    found = Tokenizer(theirs.to_str().encode()).encode(texts).ids
    for text, ids in zip(texts, found, strict=True):
        assert ids == theirs.encode(text).ids, (theirs.pre_tokenizer, theirs.normalizer, ascii(text[:200]))


@pytest.mark.parametrize("pattern", [*PUBLISHED.values(), *OTHERS], ids=[*PUBLISHED, *OTHERS])
def test_a_pattern_splits_and_replaces_as_in_the_reference(pattern):
    compare(splitting(pattern), TEXTS)
    compare_replacing(pattern, TEXTS)


@pytest.mark.parametrize("behavior", ["removed", "contiguous", "merged_with_previous", "merged_with_next"])
@pytest.mark.parametrize("invert", [False, True])
def test_an_empty_match_is_a_delimiter_too(behavior, invert):
    compare(splitting(r"e|\b", behavior, invert), TEXTS)


@pytest.mark.parametrize("pattern", [r"\w", r"[\w]", r"\b", r"\s|\d"])
def test_classes_have_the_references_characters(pattern):
    compare_replacing(pattern, ["".join(map(chr, range(0x3400)))])


def random_pattern(chance, depth=0):
    def part():
        if chance.random() < 0.12:
            return chance.choice(["^", "$", r"\b", r"\z", "(?<=a)", "(?<!b|ab)", r"(?<=\s[ab])"])
        if depth < 2 and chance.random() < 0.15:
            return f"(?{chance.choice('=!')}{random_pattern(chance, depth + 1)})"
        if depth < 2 and chance.random() < 0.25:
            # Not one repetition alone: Oniguruma merges that with the group's own, and not always faithfully.
            atom = f"(?{chance.choice(':>')}.(?:{random_pattern(chance, depth + 1)})|{chance.choice(['a', 'b?', 'é'])})"
        else:
            atom = chance.choice(["a", "b", "é", ".", "[ab]", r"\s", r"\S"])
        return atom + chance.choice([*[""] * 8, "?", "*", "+", "??", "*?", "+?", "?+", "*+", "++", "{1,2}", "{2,}?"])

    return "|".join("".join(part() for _ in range(chance.randint(1, 3))) for _ in range(chance.randint(1, 2)))


def test_random_patterns_match_as_in_the_reference():
    chance = random.Random(0)
    for _ in range(int(os.environ.get("CAMEO_ROUNDS", 300))):
        texts = ["".join(chance.choices("aaabbé \n", k=chance.randint(1, 12))) for _ in range(8)]
        compare_replacing(random_pattern(chance), texts)


def counting_words(pattern):
    """It gives a token for each word."""
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    return json.dumps({"pre_tokenizer": split, "model": model})


@pytest.mark.parametrize("name", PUBLISHED)
@pytest.mark.parametrize("unit", [" ", "a", "1"])
def test_a_megabyte_of_one_character_is_split(name, unit):
    """The reference takes quadratic time on some, so it judges a shorter run."""
    source = counting_words(PUBLISHED[name])
    ours, short = Tokenizer(source.encode()), unit * 3000 + "X"
    assert ours.encode(short)["offsets"][0].tolist() == [
        list(span) for span in tokenizers.Tokenizer.from_str(source).encode(short).offsets
    ]
    starts, ends = ours.encode(unit * 1_100_000 + "X")["offsets"][0].T
    assert starts[0] == 0 and (starts[1:] == ends[:-1]).all() and ends[-1] == 1_100_001


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("a*b|a", 500_000),
        ("a(?=a*$)", 500_000),
        ("(a+)+(?=b)", 1),
        ("(?:a|aa)*(?<!a)b", 1),
        ("a++b", 1),
        ("(?<=ba*)a", 1),
    ],
)
def test_patterns_that_are_slow_elsewhere_take_linear_time(pattern, words):
    """Quadratic work would not end."""
    assert len(Tokenizer(counting_words(pattern).encode()).ids("a" * 500_000)) == words


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(?:a|a){60}(?=b)", "steps for each byte"),
        ("(?>(?:aa)+)b", "steps for each byte"),
        ("(?:(?:|b){99}a)*(?=b)", "open choices"),
        ("(?:(?:a{999}){999}){999}", "too large"),
        ("(?:(?:){999999999}){999999999}", "too large"),
    ],
)
def test_a_hostile_pattern_is_stopped(pattern, cause):
    with refused(RESOURCE_EXHAUSTED, cause):
        Tokenizer(counting_words(pattern).encode()).ids("a" * 10_000)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (r"(a)\1", "backreferences"),
        ("[[:alpha:]]", "POSIX"),
        ("a(?i)b|c", "flag outside"),
        ("(?m:.)", "flag other"),
        ("a{1, 2}", "space"),
        ("a++?", "three quantifiers"),
        (r"\xc3\xa9", "without braces"),
        ("[a--b]", "-- or ~~"),
    ],
)
def test_what_would_be_misread_is_refused(pattern, cause):
    with refused(UNIMPLEMENTED, cause):
        Tokenizer(counting_words(pattern).encode())
