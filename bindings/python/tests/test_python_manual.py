"""The code of docs/python.md and the README."""

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from PIL import Image

import binding
import cameo_onnx
from support import noise, parse


@pytest.fixture(autouse=True)
def in_the_examples(monkeypatch):
    monkeypatch.chdir(binding.ROOT / "examples-c")


def test_the_program_of_the_readme(monkeypatch, capsys):
    monkeypatch.chdir(binding.ROOT)

    import numpy as np

    import cameo_onnx

    model = cameo_onnx.Model("examples-c/digits.onnx")
    pixels = np.zeros((1, 1, 28, 28), np.float32)
    pixels[..., 4:24, 13:15] = 1
    print(model.run({"pixels": pixels})["probabilities"].argmax())
    assert capsys.readouterr().out == "1\n"


def test_the_first_program():
    pixels = np.zeros((1, 1, 28, 28), np.float32)

    import cameo_onnx

    model = cameo_onnx.Model("digits.onnx", threads=2)
    probabilities = model.run({"pixels": pixels})["probabilities"]
    assert probabilities.sum() == pytest.approx(1)
    assert model.inputs == (cameo_onnx.Port("pixels", "tensor", "float32", ("batch", 1, 28, 28)),)

    import cameo_onnx as ort

    session = ort.InferenceSession("digits.onnx", providers=["CPUExecutionProvider"])
    (probabilities,) = session.run(None, {"pixels": pixels})
    assert probabilities.sum() == pytest.approx(1)

    profile = model.profile({"pixels": pixels})
    slowest = max(profile.steps, key=lambda step: step.seconds)
    assert slowest.bytes and np.array_equal(profile.outputs["probabilities"], probabilities)


def test_a_picture():
    path, model = next(binding.ROOT.glob("examples-c/*.pgm")), cameo_onnx.Model("digits.onnx")
    converter = cameo_onnx.PixelConverter((28, 28), channels="grey")
    outputs = model.run({"pixels": converter.convert(Image.open(path))})
    assert outputs["probabilities"].max() > 0.9
    paletted = Image.open(path).convert("RGB").quantize(256)
    assert np.array_equal(converter.convert(paletted), converter.convert(Image.open(path)))


def test_text():
    files = (
        hf_hub_download("Xenova/all-MiniLM-L6-v2", name) for name in ("onnx/model_quantized.onnx", "tokenizer.json")
    )
    model, path = cameo_onnx.Model(next(files)), next(files)
    tokenizer = cameo_onnx.Tokenizer(path, max_length=256, pad_to=0)
    encoding = tokenizer.encode(["A cat sleeps.", "The kitten naps.", "Rates rose again."])
    states = model.run(encoding)["last_hidden_state"]
    vectors = cameo_onnx.normalize(cameo_onnx.pool(states, encoding["attention_mask"]))
    assert vectors[0] @ vectors[1] > 0.5 > vectors[0] @ vectors[2]


def test_generation(capsys):
    folder, messages = binding.ROOT / "tests/folders/chat", [{"role": "user", "content": ""}]
    generator = cameo_onnx.Generator(folder)
    for token in generator.generate([{"role": "user", "content": "Why is the sky blue?"}], max_tokens=200):
        print(token.text, end="")
    assert capsys.readouterr().out == "Hi, é!"

    generator = cameo_onnx.Generator(folder, context_length=40)
    schema = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
    answer = generator.generate(messages, json_schema=schema).text()
    assert answer.startswith('{"age": ')


@pytest.mark.filterwarnings("ignore::cameo_onnx.TruncationWarning")
def test_embedding():
    folder, reranker_folder = (binding.ROOT / "tests/folders" / name for name in ("embedder", "reranker"))
    passages = ["cat", "dog"]
    vectors = cameo_onnx.Embedder(folder).embed(passages)
    scores = cameo_onnx.Reranker(reranker_folder).score("What is a cameo?", passages)
    assert (vectors.tolist(), scores.tolist()) == ([[1, 0], [0, 1]], [1, 0])


def test_states(tmp_path):
    path, chunks = tmp_path / "model.onnx", [noise(2)] * 3
    onnx.save(
        parse("g (float[2] h, float[2] audio) => (h_next, speech) { h_next = Add(h, audio) speech = Neg(h_next) }"),
        path,
    )
    model = cameo_onnx.Model(path, states=[cameo_onnx.State(input="h", output="h_next")])
    session = model.session()
    for chunk in chunks:
        speech = session.run({"audio": chunk})["speech"]
    np.testing.assert_allclose(speech, -3 * noise(2))
    with pytest.raises(cameo_onnx.FailedPreconditionError, match="session"):
        model.run({"audio": chunk})


def test_a_custom_operator():
    path = parse("g (float[2] x) => (y) { y = example.Scale<by = 3.0>(x) }").SerializeToString()
    scale = cameo_onnx.Operator("example", "Scale", run=lambda node, x: x * node.attribute("by", 1))
    model = cameo_onnx.Model(path, operators=[scale])
    assert model.run({"x": [1, 2]})["y"].tolist() == [3, 6]
