"""The embedder and the reranker."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from binding import CANCELLED, INVALID_ARGUMENT, OUT_OF_RANGE, ROOT, UNIMPLEMENTED, cameo_onnx
from decoders import save
from encoders import POSITIONS, WIDTH, encoder
from support import assert_agree, refused, run_peer

LOOK_UP = ROOT / "tests/folders/embedder"
TOKENIZER = LOOK_UP / "tokenizer.json"
TEXTS = [
    " ".join(np.random.default_rng(seed).choice(["cat", "dogs", "sleep", "[SEP]"], seed % 11)) for seed in range(200)
]
POOLINGS = {
    "mean": lambda tokens: tokens.mean(0),
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
    "max": lambda tokens: tokens.max(0),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(0) / len(tokens) ** 0.5,
    "weightedmean": lambda tokens: np.average(tokens, 0, np.arange(len(tokens)) + 1),
}


def folder(path, graph=None, **files):
    usual = {"tokenizer.json": TOKENIZER.read_text(), "config.json": {"max_position_embeddings": POSITIONS}}
    return save(path, graph or encoder(), usual | files)


def alone(graph, text, second=None):
    """ONNX Runtime's output for one text, without padding."""
    encoding = cameo_onnx.Tokenizer(TOKENIZER, literal_special_tokens=True, max_length=POSITIONS, pad_to=0).encode(
        text, second
    )
    return run_peer(graph, {name: encoding[name] for name in ("input_ids", "attention_mask", "token_type_ids")})[0][0]


@pytest.mark.parametrize("pooling", POOLINGS)
def test_each_vector_is_that_of_its_text_alone(pooling, tmp_path):
    graph, texts = encoder(), [*TEXTS[:22], "cat " * 99]
    expected = np.float32([POOLINGS[pooling](alone(graph, text)) for text in texts])
    found = cameo_onnx.Embedder(folder(tmp_path), pooling=pooling, overflow="truncate", threads=3).embed(texts * 9)
    assert_agree(found, np.tile(expected, (9, 1)))
    assert found.truncated_counts == ([0] * 22 + [61]) * 9 and found.token_counts[22] == 101


def test_the_folder_says_how_to_pool_and_with_which_prompts(tmp_path):
    files = {
        "modules.json": [{"type": "a.Transformer"}, {"type": "a.Pooling", "path": "pool"}, {"type": "a.Normalize"}],
        "pool/config.json": {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True, "include_prompt": False},
        "config_sentence_transformers.json": {
            "prompts": {"passage": "sleep ", "title": "dog dog "},
            "default_prompt_name": "title",
        },
        "sentence_bert_config.json": {"max_seq_length": 30},
    }
    embedder = cameo_onnx.Embedder(folder(tmp_path, **files))
    assert (embedder.width, embedder.max_length) == (2 * WIDTH, 30)
    for name, prompt in [(None, "dog dog "), ("query", "dog dog "), ("document", "sleep ")]:
        tokens = alone(encoder(), prompt + "cat sleep")[1 + len(prompt.split()) :]
        expected = np.concatenate([tokens[0], tokens.mean(0)])
        assert_agree(embedder.embed("cat sleep", name)[0], expected / np.linalg.norm(expected))
    with refused(INVALID_ARGUMENT, '"title"'):
        embedder.embed("cat", "titel")


def test_nothing_is_guessed(tmp_path):
    with refused(INVALID_ARGUMENT, 'how to pool; set the option "pooling"'):
        cameo_onnx.Embedder(folder(tmp_path))
    with refused(INVALID_ARGUMENT, f"the model takes {POSITIONS}"):
        cameo_onnx.Embedder(tmp_path, pooling="mean", max_length=POSITIONS + 1)
    with refused(UNIMPLEMENTED, "not a score"):
        cameo_onnx.Reranker(tmp_path)
    with refused(INVALID_ARGUMENT, 'set the option "max_length"'):
        cameo_onnx.Embedder(
            folder(tmp_path, **{"config.json": {}, "tokenizer_config.json": {"model_max_length": 1e30}}), pooling="mean"
        )
    with refused(UNIMPLEMENTED, '"Dense".*sentence_embedding'):
        cameo_onnx.Embedder(folder(tmp_path, **{"modules.json": [{"type": "a.Pooling"}, {"type": "a.Dense"}]}))


def test_a_model_that_pools_by_itself_needs_no_option(tmp_path):
    graph = encoder("first")
    graph.graph.output[0].name = graph.graph.node[-1].output[0] = "sentence_embedding"
    assert_agree(
        cameo_onnx.Embedder(folder(tmp_path, graph)).embed(TEXTS[:9]),
        np.float32([alone(graph, text) for text in TEXTS[:9]]),
    )


def test_a_long_text_is_cut_with_a_word_or_refused_or_taken_in_windows():
    texts = ["cat", "cat " * 6 + "dog " * 12]
    with pytest.warns(cameo_onnx.TruncationWarning, match="8 tokens"):
        found = cameo_onnx.Embedder(LOOK_UP).embed(texts)
    assert (found.tolist(), found.truncated_counts) == ([[1, 0], [1, 0]], [0, 12])
    with refused(OUT_OF_RANGE, "text 1: it has 20 tokens, and the model takes 8"):
        cameo_onnx.Embedder(LOOK_UP, overflow="error").embed(texts)
    embedder = cameo_onnx.Embedder(LOOK_UP, overflow="windows", normalize=False)
    assert_agree(embedder.embed(texts)[1], np.float32([6, 12]) / 24)
    assert_agree(embedder.embed("cat " * 10, "query")[0], np.float32([10, 2]) / 16)


def test_what_is_computed_from_results_is_a_plain_array():
    found = cameo_onnx.Embedder(LOOK_UP).embed(["cat", "dog"])
    assert {type(each) for each in (found[0], found + 1, found @ found.T, pickle.loads(pickle.dumps(found)))} == {
        np.ndarray
    }
    assert type(found.sum()) is np.float32 and cameo_onnx.Embedder(LOOK_UP).embed([]).shape == (0, 2)


def test_the_calls_of_threads_are_merged_and_kept_apart(tmp_path):
    embedder = cameo_onnx.Embedder(folder(tmp_path), pooling="mean", overflow="windows", threads=2)
    expected, stopped = embedder.embed(TEXTS), cameo_onnx.RunOptions()
    stopped.cancel()

    def client(start):
        with refused(CANCELLED, "cancelled"):
            embedder.embed(TEXTS, run_options=stopped)
        assert_agree(embedder.embed(TEXTS[start::7]), expected[start::7])

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(client, range(100)))
    assert_agree(embedder.embed(TEXTS * 30), np.tile(expected[:], (30, 1)))


def test_scores_are_those_of_each_pair_alone(tmp_path):
    graph, passages = encoder("score"), [*TEXTS[1:9], "dog " * 99]
    logits = np.float32([alone(graph, "cat sleep", passage)[0] for passage in passages])
    assert_agree(
        cameo_onnx.Reranker(folder(tmp_path, graph), overflow="truncate").score("cat sleep", passages),
        1 / (1 + np.exp(-logits)),
    )
    assert_agree(
        cameo_onnx.Reranker(tmp_path, activation="identity", overflow="truncate").score("cat sleep", passages), logits
    )


def test_a_passage_in_windows_has_the_score_of_its_best():
    reranker = cameo_onnx.Reranker(LOOK_UP.with_name("reranker"), overflow="windows")
    assert reranker.score("dog", ["dog " * 8 + "cat cat cat dog"]).tolist() == [3]
    with refused(OUT_OF_RANGE, "its query or prompt has 9 tokens"):
        reranker.score("dog " * 9, ["cat"])
