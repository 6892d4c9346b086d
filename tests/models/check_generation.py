"""Generation on the files of real exporters, and on SmolLM2. scripts/test-tasks runs this."""

import json
import os
import subprocess
import sys
from pathlib import Path
from pydoc_data.topics import topics

import jsonschema
import numpy as np
import onnx
import onnxruntime
import pytest

import families
import optimum_families
from binding import LIBRARY, ROOT, TOOL, cameo_onnx
from test_chat import SCHEMAS

CACHE, SMOLLM2 = Path(os.environ["CAMEO_MODELS"]), families.TOKENIZER
GREEDY = {"temperature": 0, "ignore_eos": True, "logprobs": True, "repetition_penalty": 1}
# The builder cannot quantize the experts of gpt_oss on a CPU.
EXPORTS = [
    (name, kind) for name in families.FAMILIES for kind in ("fp32", "int4") if (name, kind) != ("gpt_oss", "int4")
]


def peer_logprobs(folder, ids):
    """After each token, from one run without a cache."""
    model = onnx.load(folder / "model.onnx")
    # A ring buffer takes no more tokens in one run than it has room for.
    for attribute in (attribute for node in model.graph.node for attribute in node.attribute):
        if attribute.name == "sliding_window_cache":
            attribute.i = 0
    session, feeds = onnxruntime.InferenceSession(model.SerializeToString()), {}
    given = {"input_ids": [ids], "attention_mask": [[1] * len(ids)], "position_ids": [range(len(ids))]}
    genai = folder / "genai_config.json"
    head_size = json.loads(genai.read_text())["model"]["decoder"]["head_size"] if genai.exists() else 0
    for port in session.get_inputs():
        dims = [dim if isinstance(dim, int) else head_size * dim.endswith("_dim") for dim in port.shape[1:]]
        feeds[port.name] = np.int64(given[port.name]) if port.name in given else np.zeros([1, *dims], np.float32)
    logits = session.run(["logits"], feeds)[0][0].astype(np.float64)
    return logits - np.logaddexp.reduce(logits, 1, keepdims=True)


def check_batch(folder, tolerance):
    generator, random = cameo_onnx.Generator(folder), np.random.default_rng(0)
    prompts = [random.integers(100, 40000, length).tolist() for length in (3, 30, 300)]
    steps = zip(*[generator.generate(ids, max_tokens=30, **GREEDY) for ids in prompts], strict=True)
    for ids, tokens in zip(prompts, zip(*steps, strict=True), strict=True):
        chosen = [token.id for token in tokens]
        expected = peer_logprobs(folder, ids + chosen[:-1])[len(ids) - 1 :]
        own = expected[np.arange(len(chosen)), chosen]
        # The median, since rounding may send a token to another expert.
        distance = np.median if tolerance > 0.01 else np.max
        assert distance(abs(own - [token.logprob for token in tokens])) < tolerance > distance(expected.max(1) - own)


@pytest.mark.parametrize(("name", "precision"), EXPORTS)
def test_a_family_from_the_genai_builder(name, precision):
    # With 4 bits, both engines round their activations to int8.
    check_batch(families.exported(name, precision, CACHE), 1e-3 if precision == "fp32" else 0.05)


@pytest.mark.parametrize("name", optimum_families.FAMILIES)
def test_a_family_from_optimum(name):
    check_batch(CACHE / "optimum" / name, 1e-3)


def test_200_greedy_tokens_are_those_of_transformers():
    import torch
    import transformers

    messages = [{"role": "user", "content": "Tell me a long story about a lighthouse keeper."}]
    generator = cameo_onnx.Generator(families.published(SMOLLM2, "fp32", CACHE))
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    expected = model.generate(**inputs, max_new_tokens=200, do_sample=False, eos_token_id=[])[0].tolist()
    found = [token.id for token in generator.generate(messages, max_tokens=200, **GREEDY)]
    assert len(found) == 200 and generator.encode_messages(messages) + found == expected


def test_the_perplexity_with_4_bits_is_that_of_onnx_runtime():
    folder = families.published(SMOLLM2, "int4", CACHE)
    generator = cameo_onnx.Generator(folder)
    ids = generator.encode_messages(" ".join(topics["execmodel"].split()))[:1024]
    # Each token is forced in turn, and the cache of the request before has the rest.
    ours = [
        next(generator.generate(ids[:at], max_tokens=1, logit_bias={ids[at]: 1e4}, **GREEDY)).logprob
        for at in range(1, len(ids))
    ]
    found, expected = np.exp(-np.mean(ours)), np.exp(-peer_logprobs(folder, ids)[np.arange(len(ours)), ids[1:]].mean())
    print(f"perplexity {found:.3f}; ONNX Runtime's {expected:.3f}")
    assert found == pytest.approx(expected, rel=0.01)


def test_200_answers_fit_their_schemas():
    generator, cut = cameo_onnx.Generator(families.published(SMOLLM2, "int4", CACHE)), 0
    for schema in SCHEMAS:
        messages = [{"role": "user", "content": f"Give an example of {json.dumps(schema)}"}]
        for answer in [
            generator.generate(messages, json_schema=schema, temperature=1, seed=seed, max_tokens=80)
            for seed in range(20)
        ]:
            text = answer.text()
            cut += answer.finish_reason == "length"
            if answer.finish_reason != "length":
                jsonschema.validate(json.loads(text), schema)
    print(f"{cut} of 200 met the token limit")
    assert cut < 50


@pytest.mark.parametrize(
    "command",
    [
        [*TOOL, "chat"],
        [LIBRARY.parent / "examples-c/chat"],
        [sys.executable, ROOT / "bindings/python/examples/chat.py"],
        ["gjs", "-m", ROOT / "bindings/glib/examples/chat.js"],
        ["go", "run", "-C", ROOT / "bindings/go", "./examples/chat"],
    ],
    ids=["tool", "c", "python", "javascript", "go"],
)
def test_each_chat_example_says_the_same(command):
    folder, messages, expected = families.published(SMOLLM2, "int4", CACHE), [], ""
    lines, generator = ["What is the capital of France?", "And that of Italy?"], cameo_onnx.Generator(folder)
    for line in lines:
        messages.append({"role": "user", "content": line})
        messages.append({"role": "assistant", "content": generator.generate(messages).text()})
        expected += messages[-1]["content"] + "\n"
    places = dict.fromkeys(["GI_TYPELIB_PATH", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH"], str(LIBRARY.parent))
    environment = os.environ | places | {"PYTHONPATH": str(LIBRARY.parent / "python")}
    assert subprocess.check_output([*command, folder], input="\n".join(lines), text=True, env=environment) == expected
    assert "Paris" in expected and "Rome" in expected
