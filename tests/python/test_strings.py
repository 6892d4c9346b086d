"""Strings: AsString against the C library, what ONNX Runtime cannot be asked about, and bad input."""

import ctypes as c
import itertools

import numpy as np
import pytest
from onnx import helper

from binding import INVALID_ARGUMENT, RESOURCE_EXHAUSTED, UNIMPLEMENTED, Model
from support import noise, parse, refused, run

FILLS = ["", " ", "0", "+", "-", "#"]
FLOATS = [0.0, -0.0, 0.5, 1.5, 2.5, 0.125, 9.9996, 1e-4, 9.9999e-5, 1e5, 1e6, 1e22, 5e-324, -1.7e308, np.inf, -np.inf]
FLOATS += [np.nan, -np.nan, *noise(20, dtype=np.float64) * 10.0 ** np.arange(-10, 10)]


def apply(op_type, x, domain="", **attributes):
    x = np.asarray(x, object if isinstance(x, list) else None)
    graph = helper.make_graph(
        [helper.make_node(op_type, ["x"], ["y"], domain=domain, **attributes)],
        "one",
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), None)],
        [helper.make_empty_tensor_value_info("y")],
    )
    return run(helper.make_model(graph, opset_imports=[helper.make_opsetid(domain, 1 if domain else 21)]), x=x)[
        0
    ].tolist()


def as_string(x, **attributes):
    return apply("AsString", x, "ai.cameo", **attributes)


def printf(conversion, value, fill="", width=-1, precision=-1):
    template = f"%{fill}{width if width > 0 else ''}{f'.{precision}' if precision >= 0 else ''}{conversion}".encode()
    snprintf, buffer = c.CDLL(None).snprintf, c.create_string_buffer(max(width, precision) + 400)
    # Naming the fixed arguments tells ctypes that the rest are variadic.
    snprintf.argtypes = [c.c_char_p, c.c_size_t, c.c_char_p]
    assert snprintf(buffer, len(buffer), template, value) < len(buffer)
    return buffer.value.decode()


def formats(widths=(-1, 0, 14), precisions=(-1, 0, 1, 3, 30)):
    for fill, width, precision in itertools.product(FILLS, widths, precisions):
        yield {"fill": fill, "width": width, "precision": precision}


@pytest.mark.parametrize(("conversion", "notation"), [("f", {}), ("e", {"scientific": 1}), ("g", {"shortest": 1})])
def test_floats_are_printed_as_by_printf(conversion, notation):
    for form in [*formats(), {"precision": 70000}, {"precision": 70000, "fill": "#"}, {"width": 70000}]:
        expected = [printf(conversion, c.c_double(value), **form) for value in FLOATS]
        assert as_string(np.float64(FLOATS), **form, **notation) == expected, form


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, np.uint8, np.uint64])
def test_integers_are_printed_as_by_printf(dtype):
    limits = np.iinfo(dtype)
    values, conversion = [limits.min, 0, 7, limits.max], "lld" if limits.min else "llu"
    for form in formats():
        expected = [printf(conversion, c.c_uint64(value), **form) for value in values]
        assert as_string(np.array(values, dtype), **form) == expected, form


def test_other_types_are_printed_in_both_domains():
    assert as_string(np.array([True, False]), width=6, fill="-") == ["true  ", "false "]
    assert as_string(np.float16([[0.1]])) == [["0.099976"]]
    assert as_string(np.float32(0.1), precision=10) == "0.1000000015"
    assert as_string(np.complex128([1 - 2j]), shortest=1, width=3, fill="0") == ["(001,-02)"]
    assert apply("AsString", np.complex64([0.5j]), "ai.onnx.converters.tensorflow") == ["(0.000000,0.500000)"]


@pytest.mark.parametrize(
    ("code", "message", "attributes"),
    [
        *((INVALID_ARGUMENT, "fill", {"fill": fill}) for fill in ("%n", "00", "x", "1", "\0")),
        (INVALID_ARGUMENT, "both", {"scientific": 1, "shortest": 1}),
        (INVALID_ARGUMENT, "width cannot be -2", {"width": -2}),
        (RESOURCE_EXHAUSTED, "bytes", {"width": 2**31 - 1}),
        (RESOURCE_EXHAUSTED, "bytes", {"precision": 2**63 - 1}),
    ],
)
def test_a_bad_format_is_refused(code, message, attributes):
    with refused(code, message):
        as_string(np.float32([1]), **attributes)


def test_integers_have_no_scientific_notation():
    with refused(INVALID_ARGUMENT, "for floats"):
        as_string(np.int32([1]), scientific=1)


def test_joined_strings_must_fit_the_memory_limit():
    model = Model(parse("g (string[N, 1] a, string[M] b) => (y) { y = StringConcat(a, b) }"), memory_limit=1 << 20)
    with refused(RESOURCE_EXHAUSTED, "memory limit"):
        model.run({"a": np.full((20, 1), "a" * 5000, object), "b": np.full(20, "b", object)})


def test_any_whitespace_splits_and_an_empty_string_is_one_piece():
    assert apply("StringSplit", ["\ta\u00a0b\nc ", ""]) == [["a", "b", "c"], ["", "", ""]]
    assert apply("StringSplit", [""], delimiter=",") == [[""]]


def test_case_follows_the_locale_of_the_node():
    assert apply("StringNormalizer", ["Éa"], case_change_action="LOWER") == ["éa"]
    assert apply("StringNormalizer", ["éa"], case_change_action="UPPER", locale="C") == ["éA"]
    with refused(UNIMPLEMENTED, "tr_TR"):
        apply("StringNormalizer", ["I"], case_change_action="LOWER", locale="tr_TR.UTF-8")


def test_a_pattern_that_would_backtrack_for_ever_is_matched_at_once():
    assert apply("RegexFullMatch", ["a" * 10000, "a" * 10000 + "b"], pattern="(a+)+b") == [False, True]


@pytest.mark.parametrize(
    "pattern", ["(a", "a)(b", "[a", r"(a)\1", "(?=a)", "(?u)a", "a\\", r"\x{110000}", "[b-a]", r"\pX"]
)
def test_a_bad_pattern_is_refused(pattern):
    with refused(INVALID_ARGUMENT, "pattern"):
        apply("RegexFullMatch", ["a"], pattern=pattern)


@pytest.mark.parametrize("pattern", ["((a{999}){999}){999}", "a" * 100000], ids=["repeated", "long"])
def test_a_huge_pattern_is_refused(pattern):
    with refused(RESOURCE_EXHAUSTED, "pattern"):
        apply("RegexFullMatch", ["a"], pattern=pattern)


def test_text_that_is_not_utf8_cannot_be_tokenized():
    with refused(INVALID_ARGUMENT, "UTF-8"):
        apply("Tokenizer", [b"\xff"], "com.microsoft", tokenexp=".", mark=0, mincharnum=1, pad_value="#")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"ngram_counts": [0, 5]}, "ngram_counts"),
        ({"ngram_counts": [0, 1]}, "ngram_counts"),
        ({"ngram_indexes": [0]}, "too few"),
        ({"ngram_indexes": [0, -1]}, "-1"),
        ({"pool_int64s": [3, 3]}, "twice"),
        ({"weights": [1.0]}, "1 weights"),
        ({"min_gram_length": 2}, "min_gram_length"),
        ({"pool_int64s": None, "pool_strings": ["a", "b"]}, "keys are string"),
    ],
)
def test_a_damaged_vectorizer_is_refused(damage, message):
    attributes = {"mode": "IDF", "min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0}
    attributes |= {"pool_int64s": [3, 4], "ngram_counts": [0], "ngram_indexes": [0, 1]}
    with refused(INVALID_ARGUMENT, message):
        apply("TfIdfVectorizer", np.int64([3]), **attributes | damage)
