import itertools

import numpy as np

from harness import Node, differential, model_of

LETTERS = "aaabbAB1_-.é٣Σ猫"
ATOM_TABLE = r"""
    a b ab . é \. \- a{ \x61 \141 \Qa.\E ^ $ \b \B \d \D \w \W \s \S \pL \p{Greek} \P{Lu} \p{^L}
    [ab] [^a] [a-z] [\w-] [\w-.] [^\W_] [[:upper:]] []a] [a[] [a&&b] [+--] [--a]
    (?i:a) (?i:σ) (?P<x>b) (a|ab) (|b)
"""
ATOMS = ATOM_TABLE.split()


def texts(draw, dims, letters=LETTERS, least=0, most=6):
    words = ["".join(draw.pick(*letters) for _ in range(draw.int(least, most))) for _ in range(int(np.prod(dims)))]
    return np.array(words, object).reshape(dims)


def pattern(draw):
    def branch():
        atoms = (f"(?:{draw.pick(*ATOMS)})" for _ in range(draw.int(1, 2)))
        return "".join(atom + draw.pick("", "", "+", "*", "?", "+?", "{1,2}", "{2}") for atom in atoms)

    source = "|".join(branch() for _ in range(draw.int(1, 3)))
    return source.replace("?P<x>", "") if source.count("?P<x>") > 1 else source


@differential
def test_concat(draw):
    dims = draw.dims(0, 3, empty=True)
    return Node("StringConcat", [texts(draw, draw.broadcastable(dims)) for _ in range(2)])


@differential
def test_split(draw):
    delimiter = draw.pick(None, "", " ", "é", "ab")
    x = texts(draw, draw.dims(0, 2), "ab é ", least=1, most=9)
    return Node("StringSplit", [x], {"delimiter": delimiter, "maxsplit": draw.pick(None, 0, 1, 3)}, outputs=2)


@differential
def test_normalizer(draw):
    letters = "aAéÉßΣ"
    attributes = {
        "stopwords": list(texts(draw, [draw.int(0, 5)], letters, 1, 2)) or None,
        "is_case_sensitive": draw.pick(None, 0, 1),
        "case_change_action": draw.pick(None, "NONE", "LOWER", "UPPER"),
        "locale": "C.UTF-8",
    }
    x = texts(draw, [*draw.pick([], [1]), draw.size()], letters, 0, 2)
    model, feeds = model_of(draw, Node("StringNormalizer", [x], attributes))
    # ONNX Runtime refuses a free count of rows.
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = len(x)
    return model, feeds


@differential
def test_regex_full_match(draw):
    return Node("RegexFullMatch", [texts(draw, [60], LETTERS + " \n{[&", most=2)], {"pattern": pattern(draw)})


@differential
def test_tokenizer(draw):
    least = draw.int(1, 3)
    separators = [draw.pick(" ", r"\.", "a+", "[-_]", "a|ab", "é") for _ in range(draw.int(1, 3))]
    ways = [{"separators": separators}, {"tokenexp": f"(?:{pattern(draw)})"}, {"tokenexp": "[a-zA-Z0-9_]+"}]
    way = draw.pick(*ways, *([{"tokenexp": "."}, {"separators": [""]}] if least == 1 else []))
    attributes = {"mark": draw.int(0, 1), "mincharnum": least, "pad_value": "#", **way}
    x = texts(draw, draw.dims(1, 2), LETTERS + "  ", most=12)
    return Node("Tokenizer", [x], attributes, opset=1, domain="com.microsoft")


@differential
def test_murmur_hash(draw):
    dims, dtype = draw.dims(1, 3), draw.pick(np.int32, np.uint32, np.int64, np.uint64, np.float32, np.float64)
    x = texts(draw, dims, most=9) if draw.chance() else draw.array(dims, dtype)
    attributes = {"seed": draw.pick(None, 42, -1), "positive": draw.int(0, 1)}
    return Node("MurmurHash3", [x], attributes, opset=1, domain="com.microsoft")


# The evaluator looks weights up by column, where the standard has one for each n-gram.
@differential(max_overruled=0)
def test_tf_idf_vectorizer(draw):
    longest, dtype = draw.int(1, 3), draw.pick(np.int32, np.int64, object)
    tokens, pool, starts, count = [*"abcd"] if dtype is object else [-1, 0, 5, 6], [], [], 0
    for length in range(1, longest + 1):
        ngrams = [ngram for ngram in itertools.product(tokens[:3], repeat=length) if draw.chance(0.6)]
        ngrams = ngrams or [tokens[:1] * length]
        starts.append(len(pool))
        pool, count = [*pool, *itertools.chain(*ngrams)], count + len(ngrams)
    least = draw.int(1, longest)
    attributes = {
        "pool_strings" if dtype is object else "pool_int64s": pool,
        "ngram_counts": starts,
        "ngram_indexes": draw.random.permutation(count).tolist(),
        "min_gram_length": least,
        "max_gram_length": draw.int(least, longest),
        "max_skip_count": draw.pick(0, 0, 1, 30),
        "mode": draw.pick("TF", "IDF", "TFIDF"),
        "weights": draw.pick(None, draw.array([count]).tolist()),
    }
    return Node("TfIdfVectorizer", [np.array(tokens, dtype)[draw.array(draw.dims(1, 2), np.int64, 0, 3)]], attributes)
