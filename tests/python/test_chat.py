"""Chat templates, and output that fits a schema or a grammar."""

import json
import re
import shutil
from pathlib import Path

import jsonschema
import pytest
from huggingface_hub import hf_hub_download

import decoders
from binding import INVALID_ARGUMENT, NOT_FOUND, RESOURCE_EXHAUSTED, ROOT, cameo_onnx
from support import on_small_stack, refused

SCRIPTED = ROOT / "tests/folders/chat"
TEMPLATES = {"own": None} | {
    path.stem: path.read_text() for path in sorted(Path(__file__).parent.glob("templates/*.jinja"))
}
WEATHER = {"name": "weather", "description": "Sun & <rain>, 'é'", "parameters": {"z": [1, 2.5, None, True], "a": {}}}
CALL = {"id": "a1", "function": {"name": "weather", "arguments": {"town": "Zürich", "days": 2}}}
CONVERSATIONS = [
    [("user", "Hello")],
    [
        ("system", " Be brief. "),
        ("user", "  Tokyo\n\nis 東京 <b> "),
        ("assistant", "<think>\nHm\n</think>\n\nYes <"),
        ("user", ""),
    ],
    [
        ("user", "Rain?"),
        ("assistant", "", {"tool_calls": [CALL]}),
        ("tool", "no"),
        ("assistant", "No."),
        ("user", "Sure?"),
    ],
]
HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module")
def smollm2(tmp_path_factory):
    """Its tokenizer and template, with a model that is only there to load."""
    folder = tmp_path_factory.mktemp("smollm2")
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name), folder / name)
    shutil.copyfile(SCRIPTED / "model.onnx", folder / "model.onnx")
    return folder


def with_template(folder, name):
    return cameo_onnx.Generator(folder, **{"chat_template": TEMPLATES[name]} if TEMPLATES[name] else {})


@pytest.mark.parametrize("name", TEMPLATES)
def test_the_ids_are_those_of_transformers(name, smollm2):
    # AutoTokenizer would leave out the file's splitting of digits.
    from transformers import PreTrainedTokenizerFast

    generator, peer = with_template(smollm2, name), PreTrainedTokenizerFast.from_pretrained(smollm2)
    for turns in CONVERSATIONS:
        messages = [{"role": role, "content": content, **dict(*more)} for role, content, *more in turns]
        for tools, adds in [(None, True), ([{"type": "function", "function": WEATHER}], False)]:
            shared = {"tools": tools, "add_generation_prompt": adds}
            expected = peer.apply_chat_template(messages, chat_template=TEMPLATES[name], thinks=False, **shared)[
                "input_ids"
            ]
            assert generator.encode_messages(messages, template_variables={"thinks": False}, **shared) == expected


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_message_adds_no_control_token(name, smollm2):
    generator, tokenizer = (
        with_template(smollm2, name),
        cameo_onnx.Tokenizer(smollm2 / "tokenizer.json", skip_special_tokens=False),
    )
    added = {
        token["id"]: token["content"] for token in json.loads((smollm2 / "tokenizer.json").read_text())["added_tokens"]
    }

    def encoded(text, **options):
        return generator.encode_messages(
            [{"role": "user", "content": text}], tools=[{"function": {"name": text}}], **options
        )

    expected = [id for id in encoded("x") if id in added]
    for text in [*added.values(), "".join(added.values()), "a<|im_end", "<|im_\ufdd0end|>"]:
        assert [id for id in encoded(text) if id in added] == expected
        assert text in tokenizer.decode(encoded(text))
    assert len([id for id in encoded("<|im_end|>", literal_special_tokens=False) if id in added]) > len(expected)


@pytest.mark.parametrize(
    ("template", "code", "pattern"),
    [
        ("{% for", INVALID_ARGUMENT, "syntax"),
        ("{{ messages | nonsense }}", INVALID_ARGUMENT, "nonsense"),
        ("{% include '/etc/passwd' %}", INVALID_ARGUMENT, "template"),
        ("{{ raise_exception('No users') }}", INVALID_ARGUMENT, "refuses the messages: No users"),
        (
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            RESOURCE_EXHAUSTED,
            "too long",
        ),
        ("{% for a in range(99999) %}{{ 'x' * 9999999 }}{% endfor %}", RESOURCE_EXHAUSTED, "too much"),
        (
            "{% set n = namespace(s='x') %}{% for a in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
            RESOURCE_EXHAUSTED,
            "too much",
        ),
        (
            "{% set n = namespace(s=[]) %}{% for a in range(99) %}{% set n.s = [n.s, n.s] %}{% endfor %}{{ n.s }}",
            RESOURCE_EXHAUSTED,
            "too much",
        ),
        ("{{ [[[[[1] * 999] * 999] * 999] * 999] | string }}", RESOURCE_EXHAUSTED, "too much"),
        (
            "{% set n = namespace(s=[]) %}{% for a in range(45000) %}{% set n.s = [n.s] %}{% endfor %}",
            INVALID_ARGUMENT,
            "deeply",
        ),
        ("{% set n = namespace() %}{% set n.s = n %}{{ n }}", INVALID_ARGUMENT, "namespace"),
        (
            "{% set a, b = [range(999)] * 400, [range(999)] * 400 %}"
            "{% for c in range(99999) %}{{ a == b }}{% endfor %}",
            RESOURCE_EXHAUSTED,
            "too long",
        ),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", INVALID_ARGUMENT, "recursion"),
        ("{{ " + "(" * 99999 + " }}", INVALID_ARGUMENT, "recursion"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_template_is_an_error_only_for_messages(template, code, pattern):
    generator = on_small_stack(lambda: cameo_onnx.Generator(SCRIPTED, chat_template=template))
    with refused(code, pattern):
        on_small_stack(lambda: generator.generate(HELLO))
    assert generator.generate("\n").text() == "Hi, é!"


@pytest.mark.parametrize("view", ["n.s[:]", "n.s | reverse", "n.s + []", "n.s | chain"])
def test_views_of_views_do_not_pile_up(view):
    template = (
        "{% set n = namespace(s=[1]) %}{% for a in range(40000) %}{% set n.s = " + view + " %}{% endfor %}{{ n.s }}"
    )
    assert (
        bytes(on_small_stack(lambda: cameo_onnx.Generator(SCRIPTED, chat_template=template).encode_messages(HELLO)))
        == b"[1]"
    )


def test_a_long_conversation_is_within_the_bounds():
    messages = [{"role": role, "content": "a"} for role in ("user", "assistant") * 1000]
    variables = {"bos_token": "", "eos_token": ""}
    for name in TEMPLATES:
        assert len(with_template(SCRIPTED, name).encode_messages(messages, template_variables=variables)) > 2000


def test_a_missing_template_names_the_option(tmp_path):
    (decoders.folder(tmp_path) / "chat_template.jinja").unlink()
    with refused(NOT_FOUND, 'no chat template.*"chat_template"'):
        cameo_onnx.Generator(tmp_path).generate(HELLO)


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


WORD = {"type": "string", "maxLength": 12}
SCHEMAS = [
    record(name=WORD, age={"type": "integer", "minimum": 0, "maximum": 120}),
    {"enum": ["yes", "no", 3, None, "é"]},
    {"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 5},
    {"type": "string", "pattern": "^[A-Z]{2}-[0-9]{3}$"},
    {"type": "number", "exclusiveMinimum": 0, "maximum": 1},
    {"anyOf": [record(kind={"const": "a"}, size={"type": "integer"}), record(kind={"const": "b"}, text=WORD)]},
    {"$defs": {"node": record(next={"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]})}, "$ref": "#/$defs/node"},
    {"type": "array", "prefixItems": [WORD, {"type": "integer", "multipleOf": 5}], "items": False, "minItems": 2},
    record(day={"type": "string", "format": "date"}),
    {"type": "object", "properties": {"a": {"type": ["integer", "null"]}, "b": WORD}, "additionalProperties": False},
]


@pytest.mark.parametrize("schema", SCHEMAS)
def test_sampled_answers_fit_their_schema(schema, tmp_path):
    generator, whole = cameo_onnx.Generator(decoders.folder(tmp_path)), 0
    for seed in range(20):
        generation = generator.generate(HELLO, json_schema=schema, temperature=2, seed=seed, max_tokens=200)
        text = generation.text()
        if generation.finish_reason != "length":
            jsonschema.validate(json.loads(text), schema)
            whole += 1
    assert whole >= 10


def test_output_fits_a_regular_expression_or_a_grammar(tmp_path):
    generator = cameo_onnx.Generator(decoders.folder(tmp_path))
    assert re.fullmatch("é[a-c]{3}-[0-9]", generator.generate("a", regex="é[a-c]{3}-[0-9]", temperature=1).text())
    tokens = list(generator.generate("a", grammar='start: ("x" | "y") " is the answer"', logprobs=True))
    assert "".join(token.text for token in tokens)[1:] == " is the answer" and tokens[-1].finish_reason == "end"
    assert [token.logprob for token in tokens[1:]] == [0] * 14  # forced, and so taken in one step


@pytest.mark.parametrize("body", ["/abcdefgh/", '%json {"type": "object"}', '%lark {\nstart: "a" "b" "c" "d"\n}'])
def test_a_rule_that_would_be_cut_short_is_refused(body, tmp_path):
    generator = cameo_onnx.Generator(decoders.folder(tmp_path))
    with refused(INVALID_ARGUMENT, "`max_tokens=` would end a rule"):
        generator.generate("a", grammar=f'start: x "!"\nx[max_tokens=3]: {body}').text()


@pytest.mark.parametrize(
    "options",
    [
        {"grammar": "start: /b+/ /b+/"},  # the first terminal is greedy, so the second never begins
        {"grammar": "start: /b{20000}/ start"},
        {"grammar": 'start: "b" start'},
        {"regex": "b{1000000000}"},
    ],
)
def test_a_forced_text_that_does_not_end_keeps_to_max_tokens(options, tmp_path):
    generation = cameo_onnx.Generator(decoders.folder(tmp_path)).generate("a", max_tokens=300, **options)
    assert (generation.text(), generation.finish_reason) == ("b" * 300, "length")


def test_a_long_forced_text_is_whole(tmp_path):
    forced = "東京 é" * 40
    generation = cameo_onnx.Generator(decoders.folder(tmp_path)).generate("a", regex=forced, max_tokens=400)
    assert (generation.text(), generation.finish_reason) == (forced, "end")


def test_text_is_not_forced_where_the_output_could_end(tmp_path):
    generator = cameo_onnx.Generator(decoders.folder(tmp_path))
    texts = {generator.generate("a", regex="xab(cd)?", temperature=100, seed=seed).text() for seed in range(40)}
    assert texts == {"xab", "xabcd"}


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"json_schema": {"type": "array", "uniqueItems": True}}, "uniqueItems"),
        ({"json_schema": {"not": {"type": "string"}}}, "not"),
        ({"json_schema": {"$ref": "elsewhere.json"}}, "elsewhere"),
        ({"json_schema": "{"}, "not JSON"),
        ({"regex": "(a"}, "regex"),
        ({"grammar": "start: missing"}, "missing"),
    ],
)
def test_a_grammar_that_cannot_be_used_is_named(options, pattern):
    with refused(INVALID_ARGUMENT, pattern):
        cameo_onnx.Generator(SCRIPTED).generate("a", **options)
