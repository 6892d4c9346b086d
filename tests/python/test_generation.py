"""The generator: its caches, its batches, and how requests end."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import decoders
from binding import (
    CANCELLED,
    DEADLINE_EXCEEDED,
    INVALID_ARGUMENT,
    NOT_FOUND,
    OUT_OF_RANGE,
    RESOURCE_EXHAUSTED,
    ROOT,
    UNIMPLEMENTED,
    Model,
    cameo_onnx,
)
from decoders import STYLES, assert_greedy, prompt
from support import assert_agree, refused, run_peer

SCRIPTED = ROOT / "tests/folders/chat"
GREEDY = {"temperature": 0, "ignore_eos": True, "logprobs": True}
# The bytes of one page in every layer of the grouped decoders.
PAGE_BYTES = decoders.LAYERS * 2 * 64 * 2 * decoders.SIZE * 4
each_style = pytest.mark.parametrize("style", [style for style in STYLES if style != "long_rope"])


def test_the_committed_folders_are_those_of_their_script(tmp_path):
    decoders.write_all(tmp_path)
    for path in tmp_path.rglob("*.*"):
        assert path.read_bytes() == (SCRIPTED.parent / path.relative_to(tmp_path)).read_bytes(), path


@each_style
def test_tokens_are_those_of_one_run_without_a_cache(style, tmp_path):
    generator = cameo_onnx.Generator(decoders.folder(tmp_path, style), threads=3)
    for length in (1, 63, 600):
        assert_greedy(tmp_path, prompt(length), list(generator.generate(prompt(length), max_tokens=70, **GREEDY)))


@each_style
def test_requests_in_one_batch_and_with_shared_prefixes_do_not_affect_each_other(style, tmp_path):
    generator, shared = cameo_onnx.Generator(decoders.folder(tmp_path, style), threads=2), prompt(150)
    prompts = [prompt(5), shared, shared + prompt(300), shared[:128], shared[:140] + prompt(3), prompt(40) * 4]
    for _ in range(2):
        steps = zip(*[generator.generate(ids, max_tokens=40, **GREEDY) for ids in prompts], strict=True)
        for ids, tokens in zip(prompts, zip(*steps, strict=True), strict=True):
            assert_greedy(tmp_path, ids, tokens)


def test_long_rope_computes_a_sequence_again_when_it_grows_long(tmp_path):
    generator = cameo_onnx.Generator(decoders.folder(tmp_path, "long_rope"))
    long, tokens = zip(
        *zip(*[generator.generate(prompt(n), max_tokens=30, **GREEDY) for n in (300, 80)], strict=True), strict=True
    )
    assert_greedy(tmp_path, prompt(300), long)
    assert_greedy(tmp_path, prompt(80), tokens[:11])
    assert_greedy(tmp_path, prompt(80) + [token.id for token in tokens[:11]], tokens[11:])


@pytest.mark.parametrize("temperature", [0, 0.3])
def test_drafting_changes_no_token(temperature, tmp_path):
    folder, options = (
        decoders.folder(tmp_path),
        {"max_tokens": 300, "temperature": temperature, "seed": 3, "ignore_eos": True},
    )
    # With few tokens to choose from, the text repeats itself, and drafts are both taken and refused.
    options["logit_bias"] = dict.fromkeys(range(1, 13), 30)
    plain, drafted = (
        list(cameo_onnx.Generator(folder).generate([1, 2, 3] * 9, draft_tokens=count, **options)) for count in (0, 12)
    )
    assert plain == drafted and len({token.id for token in plain}) > 1


def test_a_seed_repeats_a_text_and_the_folder_gives_the_defaults(tmp_path):
    def texts(**settings):
        generator = cameo_onnx.Generator(decoders.folder(tmp_path, **{"generation_config.json": settings}))
        return [[token.id for token in generator.generate("a", seed=seed, ignore_eos=True)] for seed in (1, 1, 2)]

    first, same, other = texts(do_sample=True, temperature=2, max_new_tokens=20)
    assert first == same != other and len(first) == 20
    assert (
        len({*map(tuple, texts(temperature=2, max_new_tokens=20) + texts(do_sample=True, top_k=1, max_new_tokens=20))})
        == 1
    )


def test_a_float16_cache_takes_half_the_memory(tmp_path):
    options = {"cache_limit": 3 * PAGE_BYTES}
    with refused(RESOURCE_EXHAUSTED, "the KV cache"):
        list(cameo_onnx.Generator(decoders.folder(tmp_path), **options).generate(prompt(300), max_tokens=9))
    tokens = list(
        cameo_onnx.Generator(tmp_path, cache_type="f16", **options).generate(prompt(300), max_tokens=9, **GREEDY)
    )
    assert_greedy(tmp_path, prompt(300), tokens, 0.1)


def test_a_sliding_window_frees_its_pages(tmp_path):
    generator = cameo_onnx.Generator(decoders.folder(tmp_path, "sliding_window"), cache_limit=10 * PAGE_BYTES)
    assert_greedy(tmp_path, [1], list(generator.generate([1], max_tokens=15 * 64, **GREEDY)))


def test_requests_wait_for_a_full_cache_and_only_one_that_never_fits_fails(tmp_path):
    generator = cameo_onnx.Generator(decoders.folder(tmp_path), cache_limit=5 * PAGE_BYTES)
    unread = generator.generate(prompt(200), **GREEDY, max_tokens=60)
    start = [next(unread)]
    with ThreadPoolExecutor(8) as pool:
        *fitting, large = (
            pool.submit(list, generator.generate(prompt(n), max_tokens=80, **GREEDY)) for n in [*range(100, 107), 400]
        )
    for length, tokens in enumerate(fitting, 100):
        assert_greedy(tmp_path, prompt(length), tokens.result())
    assert_greedy(tmp_path, prompt(200), start + list(unread))
    with refused(RESOURCE_EXHAUSTED, "the KV cache"):
        large.result()


def test_a_request_that_must_wait_can_share_the_page_that_another_is_writing(tmp_path):
    generator = cameo_onnx.Generator(decoders.folder(tmp_path), threads=1)
    start = prompt(70)
    first = generator.generate(start, max_tokens=5, draft_tokens=0, **GREEDY)
    tokens = [next(first)]
    # The second takes all the room for prompts in the next step.
    prompts = [prompt(300)[::-1], start + prompt(50)]
    later = [generator.generate(ids, max_tokens=5, **GREEDY) for ids in prompts]
    assert_greedy(tmp_path, start, tokens + list(first))
    for ids, generation in zip(prompts, later, strict=True):
        assert_greedy(tmp_path, ids, list(generation))


def test_threads_start_cancel_and_abandon_requests(tmp_path):
    generator = cameo_onnx.Generator(decoders.folder(tmp_path), threads=2)

    def client(seed):
        ids, options = prompt(70) + prompt(seed), cameo_onnx.RunOptions()
        generation = generator.generate(ids, max_tokens=50, run_options=options, **GREEDY)
        tokens = [next(generation) for _ in range(1 + seed % 50)]
        if seed % 3 == 0 and len(tokens) < 50:
            options.cancel()
            with refused(CANCELLED, "request"):
                next(generation)
        return ids, tokens

    with ThreadPoolExecutor(16) as pool:
        for ids, tokens in list(pool.map(client, range(64))):
            assert_greedy(tmp_path, ids, tokens)


@pytest.mark.parametrize(
    ("options", "text", "reason"),
    [
        ({}, "Hi, é!", "end"),
        ({"max_tokens": 3}, "Hi,", "length"),
        ({"max_tokens": 5}, "Hi, \ufffd", "length"),
        ({"max_tokens": 0}, "", None),
        ({"stop": [", x", "é!"]}, "Hi, ", "stop"),
        ({"stop": "!?"}, "Hi, é!", "end"),
        ({"stop_token": ord(",")}, "Hi", "stop"),
        ({"ignore_eos": True, "max_tokens": 10}, "Hi, é!Hi", "length"),
    ],
)
def test_how_a_text_ends(options, text, reason):
    generation = cameo_onnx.Generator(SCRIPTED).generate("\n", **options)
    assert (generation.text(), generation.finish_reason) == (text, reason)


def test_a_character_comes_whole():
    assert [token.text for token in cameo_onnx.Generator(SCRIPTED).generate(" ")] == ["", "é", "!", ""]


def test_the_context_bounds_the_prompt_and_the_answer():
    generator = cameo_onnx.Generator(SCRIPTED, context_length=6)
    assert generator.generate("abc\n").text() == "Hi"
    with refused(OUT_OF_RANGE, "the prompt has 7 tokens, and the context holds 6"):
        generator.generate("1234567")


def test_a_timeout_and_ctrl_c_end_a_request():
    generator = cameo_onnx.Generator(SCRIPTED)
    with refused(DEADLINE_EXCEEDED, "timeout"):
        generator.generate("\n", ignore_eos=True, timeout=0.05).text()
    # A shell starts its background jobs with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        generator.generate("\n", ignore_eos=True).text()
    assert generator.generate("\n").text() == "Hi, é!"


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_goes_on(tmp_path):
    generator = cameo_onnx.Generator(decoders.folder(tmp_path), threads=2)
    expected = list(generator.generate(prompt(300), max_tokens=9, ignore_eos=True))
    if not (child := os.fork()):
        os._exit(list(generator.generate(prompt(300), max_tokens=9, ignore_eos=True)) != expected)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    ("options", "code", "pattern"),
    [
        ({"temprature": 1}, INVALID_ARGUMENT, "temperature"),
        ({"top_p": 2}, INVALID_ARGUMENT, "from 0 to 1"),
        ({"stop": ""}, INVALID_ARGUMENT, "not empty"),
        ({"logit_bias": {999: 1}}, OUT_OF_RANGE, "999"),
    ],
)
def test_a_wrong_option_is_named(options, code, pattern):
    with refused(code, pattern):
        cameo_onnx.Generator(SCRIPTED).generate("a", **options)


def test_a_folder_says_what_it_lacks(tmp_path):
    with refused(NOT_FOUND, "no tokenizer.json"):
        cameo_onnx.Generator(tmp_path)
    with refused(INVALID_ARGUMENT, 'config.json.*"max_position_embeddings" must be a number'):
        cameo_onnx.Generator(decoders.folder(tmp_path, **{"config.json": {"max_position_embeddings": "many"}}))
    with refused(INVALID_ARGUMENT, "not a path within"):
        cameo_onnx.Generator(
            decoders.folder(
                tmp_path / "a", **{"genai_config.json": {"model": {"decoder": {"filename": "../model.onnx"}}}}
            )
        )
    (decoders.folder(tmp_path) / "onnx").mkdir()
    (tmp_path / "model.onnx").rename(tmp_path / "onnx/model_q4.onnx")
    (tmp_path / "onnx/model_fp16.onnx").symlink_to(ROOT / "examples-c/digits.onnx")
    with refused(NOT_FOUND, '"model_fp16.onnx", "model_q4.onnx"'):
        cameo_onnx.Generator(tmp_path)
    with refused(NOT_FOUND, "logits"):
        cameo_onnx.Generator(tmp_path / "onnx/model_fp16.onnx")
    assert cameo_onnx.Generator(tmp_path / "onnx/model_q4.onnx").context_length == decoders.CONTEXT


def test_an_input_that_no_generator_knows_is_named(tmp_path):
    model = onnx.load(decoders.folder(tmp_path) / "model.onnx")
    model.graph.input.append(onnx.helper.make_tensor_value_info("pixel_values", 1, [1, 3]))
    onnx.save(model, tmp_path / "model.onnx")
    with refused(UNIMPLEMENTED, "pixel_values"):
        cameo_onnx.Generator(tmp_path)


def test_the_states_of_group_query_attention_grow_in_place():
    graph, ids = decoders.decoder(), prompt(12)
    feeds = decoders.first_feeds(graph, ids)
    expected, empty = run_peer(graph, feeds), [name for name in feeds if name.startswith("past")]
    model = Model(graph, [(name, name.replace("past", "present"), feeds[name]) for name in empty])
    for start, end in [(0, 5), (5, 6), (6, 11), (9, 12)]:
        model.session.truncate_state(2, start)
        found = model.run({"input_ids": np.int64([ids[start:end]]), "attention_mask": np.ones((1, end), np.int64)})
        assert_agree(found, [expected[0][:, start:end], *(cache[:, :, :end] for cache in expected[1:])])
