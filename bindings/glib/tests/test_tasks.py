"""tests/folders/write.py says what these models do."""

import math
import threading
from pathlib import Path

from gi.repository import Cameo, Gio

from support import Pending, listed, refused

FOLDERS = Path(__file__).parents[3] / "tests/folders"


def loaded(kind, name, options):
    kind.load_async(str(FOLDERS / name), options, None, pending := Pending())
    return kind.load_finish(pending.wait())


def chat(**options):
    generator = loaded(Cameo.Generator, "chat", Cameo.GeneratorOptions(context_length=1 << 20, cache_type="f16"))
    request = Cameo.Request.new(generator)
    request.add_message("user", "Hello")
    for option in options.items():
        request.set_option(*option)
    return generator, request


def test_tokens_come_on_the_main_loop_before_the_callback():
    (generator, request), tokens, pending = chat(), [], Pending()
    generation = generator.generate(request)
    generation.connect("token", lambda _, *token: tokens.append((*token, threading.get_ident(), pending.result)))
    generation.run_async(None, pending)
    assert generation.run_finish(pending.wait()) == "".join(token[0] for token in tokens) == "Hi, é!"
    assert {token[3:] for token in tokens} == {(threading.get_ident(), None)}
    assert tokens[0][1] == ord("H") and math.isnan(tokens[0][2])
    assert generation.get_finish_reason() == Cameo.FinishReason.END
    assert generation.get_prompt_length() == generator.encode(request).get_size() < generator.get_context_length()
    with refused(Cameo.Error.FAILED_PRECONDITION, "run before"):
        generation.run(None)


def test_no_token_comes_after_a_cancellation():
    (generator, request), tokens, cancellable = chat(ignore_eos="true"), [], Gio.Cancellable()
    generation = generator.generate(request)
    generation.connect("token", lambda _, text, *rest: (tokens.append(text), cancellable.cancel()))
    generation.run_async(cancellable, pending := Pending())
    with refused(Gio.IOErrorEnum.CANCELLED):
        generation.run_finish(pending.wait())
    assert tokens == ["H"]


def test_each_kind_of_prompt_is_answered():
    generator, request = chat(max_tokens="2")
    for setter, prompt in [("text", "\n"), ("ids", [10]), ("messages", '[{"role": "user", "content": ""}]')]:
        getattr(request, f"set_{setter}")(prompt)
        assert generator.generate(request).run(None) == "Hi"


def test_texts_are_embedded_and_scored():
    embedder = loaded(Cameo.Embedder, "embedder", Cameo.EmbedderOptions(max_length=4, pooling="mean", normalize=True))
    embedder.embed_async(["cat", "dog dog cat"], None, None, pending := Pending())
    found = embedder.embed_finish(pending.wait())
    assert (listed(found.get_values()), embedder.get_width(), embedder.get_max_length()) == ([[1, 0], [0, 1]], 2, 4)
    assert (found.get_token_counts(), found.get_truncated_counts()) == ([3, 5], [0, 1])
    assert listed(embedder.embed([""], "query", None).get_values()) == [[0, 1]]

    reranker = loaded(Cameo.Reranker, "reranker", Cameo.RerankerOptions(overflow=Cameo.Overflow.ERROR))
    reranker.score_async("dog", ["cat cat", ""], None, pending := Pending())
    assert listed(reranker.score_finish(pending.wait()).get_values()) == [2, 0]
    with refused(Cameo.Error.OUT_OF_RANGE, f"the model takes {reranker.get_max_length()}"):
        reranker.score("dog", ["cat " * 9], None)
