"""Embedding and reranking beside sentence-transformers, and the Go service. scripts/test-tasks runs this."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import openai
import pytest
from sentence_transformers import CrossEncoder, SentenceTransformer

import families
from binding import LIBRARY, ROOT, cameo_onnx
from sentence_models import ENCODERS, exported

CACHE = Path(os.environ["CAMEO_MODELS"])
TEXTS = ["", " ", "  Ångström's naïve café:\t東京 😀 ", topics["execmodel"], *topics["types"].split("\n\n")[:40]]


@pytest.mark.parametrize("name", [name for name in ENCODERS if name != "msmarco"])
def test_vectors_are_those_of_sentence_transformers(name):
    found = cameo_onnx.Embedder(exported(name, CACHE), overflow="truncate").embed(TEXTS)
    distance = abs(found - SentenceTransformer(ENCODERS[name][0], device="cpu").encode(TEXTS)).max()
    print(f"{name}: within {distance:.1e}")
    assert distance <= 1e-5 and found.truncated_counts[3] > 0


def test_scores_are_those_of_sentence_transformers():
    query = "What is a mutable sequence?"
    found = cameo_onnx.Reranker(exported("msmarco", CACHE), overflow="truncate").score(query, TEXTS)
    expected = CrossEncoder(ENCODERS["msmarco"][0], device="cpu").predict([(query, text) for text in TEXTS])
    print(f"msmarco: within {abs(found - expected).max():.1e}, of scores up to {abs(expected).max():.1f}")
    np.testing.assert_allclose(found, expected, 1e-5, 1e-5)


@pytest.fixture
def service(tmp_path):
    environment = os.environ | {"PKG_CONFIG_PATH": str(LIBRARY.parent), "LD_LIBRARY_PATH": str(LIBRARY.parent)}
    subprocess.run(
        ["go", "build", "-C", ROOT / "bindings/go", "-o", tmp_path, "./examples/serve"], env=environment, check=True
    )
    models = ["-embedder", exported("minilm", CACHE), "-chat", families.published(families.TOKENIZER, "int4", CACHE)]
    with subprocess.Popen(
        [tmp_path / "serve", "-listen", "127.0.0.1:0", *models], stderr=subprocess.PIPE, text=True, env=environment
    ) as process:
        yield process.stderr.readline().split()[-1]
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 0


def test_32_clients_of_openai_embed_and_chat_and_some_hang_up(service):
    texts, expected = TEXTS[4:12], cameo_onnx.Embedder(exported("minilm", CACHE)).embed(TEXTS[4:12])
    question = {
        "model": "any",
        "messages": [{"role": "user", "content": "What is the capital of France?"}],
        "max_tokens": 20,
    }

    def client(number):
        with openai.OpenAI(base_url=f"{service}/v1", api_key="none", max_retries=0) as api:
            for _ in range(3):
                np.testing.assert_allclose(
                    [item.embedding for item in api.embeddings.create(model="any", input=texts).data],
                    expected,
                    atol=1e-5,
                )
                with api.chat.completions.create(stream=True, **question) as stream:
                    assert next(stream).choices[0].delta.role == "assistant"
                    assert number % 3 == 0 or "Paris" in "".join(
                        chunk.choices[0].delta.content or "" for chunk in stream
                    )
            assert (
                "Paris" in api.chat.completions.create(**question).choices[0].message.content
                and len(api.models.list().data) == 2
            )

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(client, range(32)))
