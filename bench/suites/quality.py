"""What precision=int8 costs in quality, on real text and on the photographs in the folder CAMEO_PICTURES."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np

import cases
import zoo
from cases import Array, Feed
from page import Table
from processes import apart
from suites import Report, Settings, Skipped

DECODER, WINDOW, WINDOWS = "HuggingFaceTB/SmolLM2-135M-Instruct", 256, 24
TEXTS = 500


def paragraphs() -> list[str]:
    """The prose of Python's language reference, which comes with Python."""
    blocks = (block for topic in sorted(topics) for block in topics[topic].split("\n\n"))
    return list(dict.fromkeys(" ".join(block.split()) for block in blocks if len(block) > 150 and block[0].isupper()))


def in_both_precisions(case: Path, feeds: Iterable[Feed], summary: Callable[[Array, Feed], Any]) -> list[Array]:
    import cameo_onnx

    models = [cameo_onnx.Model(case / "model.onnx", precision=precision) for precision in ("f32", "int8")]
    rows = [[summary(next(iter(model.run(feed).values())), feed) for model in models] for feed in feeds]
    return [np.array(column) for column in zip(*rows, strict=True)]


def embeddings() -> tuple[str, str]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained(zoo.MINILM)
    tokenizer.no_padding()
    rows = [np.array([tokenizer.encode(text).ids]) for text in paragraphs()[:TEXTS]]
    feeds = [zoo.tokens(*ids.shape) | {"input_ids": ids} for ids in rows]
    exact, rounded = in_both_precisions(zoo.case("minilm_8x128"), feeds, lambda hidden, _: hidden[0].mean(0))
    cosines = (exact * rounded).sum(1) / np.linalg.norm(exact, axis=1) / np.linalg.norm(rounded, axis=1)
    return f"Cosine to float32's vector, for {len(rows)} texts", f"mean {cosines.mean():.4f}, least {cosines.min():.4f}"


def top_class(name: str, mean: Any, deviation: Any) -> tuple[str, str]:
    from PIL import Image, ImageOps

    def feed(file: Path) -> Feed:
        pixels = np.asarray(ImageOps.fit(Image.open(file).convert("RGB"), (224, 224))) / 255
        return {"input": ((pixels - mean) / deviation).transpose(2, 0, 1)[None].astype(np.float32, order="C")}

    folder = Path(os.environ["CAMEO_PICTURES"])
    files = sorted(file for file in folder.iterdir() if file.suffix.lower() in (".jpg", ".jpeg", ".png"))
    exact, rounded = in_both_precisions(zoo.case(name), map(feed, files), lambda logits, _: logits.argmax())
    return f"The same top class, on {len(files)} photographs", f"{(exact == rounded).mean():.1%}"


def build_decoder(folder: Path) -> None:
    import torch
    from transformers import AutoModelForCausalLM

    model, ids = AutoModelForCausalLM.from_pretrained(DECODER, dtype=torch.float32), zoo.tokens(1, WINDOW)["input_ids"]
    feed = zoo.export(folder / "model.onnx", model, {"input_ids": ids}, lambda m, x: m(x, use_cache=False).logits)
    cases.save(folder, folder / "model.onnx", [feed, feed])


def perplexity() -> tuple[str, str]:
    from tokenizers import Tokenizer

    def loss(logits: Array, feed: Feed) -> float:
        logits = logits[0, :-1] - logits[0, :-1].max(1, keepdims=True)
        return float(np.mean(np.log(np.exp(logits).sum(1)) - logits[range(WINDOW - 1), feed["input_ids"][0, 1:]]))

    ids = Tokenizer.from_pretrained(DECODER).encode("\n\n".join(paragraphs())).ids[: WINDOWS * WINDOW]
    feeds = [{"input_ids": window} for window in np.reshape(ids, (WINDOWS, 1, WINDOW))]
    case = cases.cached(cases.CACHE / "decoder/all_logits", build_decoder)
    exact, rounded = (np.exp(losses.mean()) for losses in in_both_precisions(case, feeds, loss))
    return f"Perplexity, on {len(ids)} tokens", f"{rounded:.2f} for {exact:.2f}: {rounded / exact - 1:+.1%}"


MEASURES: dict[str, Callable[[], tuple[str, str]]] = {
    "minilm": embeddings,
    "resnet50": partial(top_class, "resnet50", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "vit_base": partial(top_class, "vit_base", 0.5, 0.5),
    "smollm2": perplexity,
}
MODELS = list(MEASURES)


def run(settings: Settings) -> Report:
    if "CAMEO_PICTURES" not in os.environ:
        raise Skipped("set CAMEO_PICTURES to a folder of photographs of ImageNet's classes")
    table = Table("Model", "Measure", "With int8")
    for name in settings.models:
        table.add(name, *apart(MEASURES[name]))
    return Report(str(table), ())
