"""Builds the zoo's cases.

Weights come from Hugging Face, but VGG-16, MobileNetV2, the LSTM and the MLP have seeded random ones.
"""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import cases
from cases import Array, Feed

Maker = Callable[[Path], Feed]


def normal(*shape: int) -> Array:
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def tokens(batch: int, length: int) -> Feed:
    ids = np.random.default_rng(0).integers(1000, 20000, (batch, length))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def export(path: Path, module: Any, feed: Feed, call: Callable[..., Any] | None = None) -> Feed:
    """Export `module` with PyTorch's default exporter; `call` picks what it returns."""
    import torch

    class Wrapper(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.inner = module

        def forward(self, *args: Any) -> Any:
            return call(self.inner, *args) if call else self.inner(*args)

    args = tuple(torch.from_numpy(value) for value in feed.values())
    torch.onnx.export(
        Wrapper().eval(),
        args,
        str(path),
        input_names=list(feed),
        output_names=["output"],
        external_data=False,
        verbose=False,
    )
    return feed


def download(path: Path, repo: str, file: str, feed: Feed) -> Feed:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repo, file), path)
    return feed


def timm_model(path: Path, name: str, pretrained: bool) -> Feed:
    import timm
    import torch

    torch.manual_seed(0)
    feed = {"input": normal(1, 3, 224, 224)}
    model = timm.create_model(name, pretrained=pretrained)
    if not pretrained and any(isinstance(m, torch.nn.BatchNorm2d) for m in model.modules()):
        with torch.no_grad():  # settle the batch-norm statistics, or activations shrink to nothing
            for _ in range(30):
                model(torch.randn(2, 3, 224, 224))
    return export(path, model, feed)


def vit(path: Path) -> Feed:
    from transformers import ViTForImageClassification

    model = ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return export(path, model, {"input": normal(1, 3, 224, 224)}, lambda m, x: m(x).logits)


def whisper_encoder(path: Path) -> Feed:
    from transformers import WhisperModel

    model = WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    return export(path, model, {"input": normal(1, 80, 3000)}, lambda m, x: m(x).last_hidden_state)


def gpt2(path: Path) -> Feed:
    from transformers import GPT2LMHeadModel

    model = GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    feed = {"input_ids": tokens(1, 32)["input_ids"]}
    return export(path, model, feed, lambda m, x: m(x, use_cache=False).logits[:, -1])


def lstm(path: Path) -> Feed:
    import torch

    torch.manual_seed(0)
    return export(path, torch.nn.LSTM(128, 256, 2), {"input": normal(64, 1, 128)}, lambda m, x: m(x)[0])


def mlp(path: Path) -> Feed:
    import torch
    from torch.nn import Linear, ReLU, Sequential, Softmax

    torch.manual_seed(0)
    model = Sequential(Linear(32, 64), ReLU(), Linear(64, 64), ReLU(), Linear(64, 8), Softmax(1))
    return export(path, model, {"input": normal(1, 32)})


def forest(path: Path) -> Feed:
    from skl2onnx import to_onnx
    from sklearn.datasets import load_digits
    from sklearn.ensemble import RandomForestClassifier

    x, y = load_digits(return_X_y=True)
    x = x.astype(np.float32)
    model = RandomForestClassifier(100, random_state=0).fit(x, y)
    onnx.save(to_onnx(model, x[:1], options={"zipmap": False}), path)
    return {"X": x[:256]}


def piper(path: Path) -> Feed:
    phonemes = np.random.default_rng(0).integers(3, 100, (1, 64))
    no_noise = np.array([0, 1, 0], np.float32)  # makes the speech repeatable
    feed = {"input": phonemes, "input_lengths": np.array([64]), "scales": no_noise}
    return download(path, "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", feed)


MINILM = "Xenova/all-MiniLM-L6-v2"
MODELS: dict[str, Maker] = {
    "mlp": mlp,
    "resnet18": lambda p: timm_model(p, "resnet18.a1_in1k", True),
    "resnet50": lambda p: timm_model(p, "resnet50.a1_in1k", True),
    "vgg16": lambda p: timm_model(p, "vgg16", False),
    "mobilenetv2": lambda p: timm_model(p, "mobilenetv2_100", False),
    "minilm_1x16": lambda p: download(p, MINILM, "onnx/model.onnx", tokens(1, 16)),
    "minilm_8x128": lambda p: download(p, MINILM, "onnx/model.onnx", tokens(8, 128)),
    "minilm_int8_1x128": lambda p: download(p, MINILM, "onnx/model_quantized.onnx", tokens(1, 128)),
    "vit_base": vit,
    "whisper_encoder": whisper_encoder,
    "distilgpt2": gpt2,
    "lstm": lstm,
    "forest": forest,
    "piper": piper,
}
# From Python, the time of mlp would be the binding's.
RACED = sorted(set(MODELS) - {"mlp"})


def tolerance(name: str) -> float:
    """The int8 model is judged against the f32 one, from which ONNX Runtime's is 0.2 away."""
    return {"minilm_int8_1x128": 0.27, "piper": 2e-3}.get(name, 2e-4)


def varied(name: str, value: Array) -> Array:
    """Another input of the same shape: the values reversed, the text padded and in two segments."""
    if name in ("attention_mask", "token_type_ids"):
        tail = np.arange(value.shape[1]) >= value.shape[1] * 3 // 4
        return np.where(tail, 1 - value, value)
    return value if value.ndim < 2 else value.ravel()[::-1].reshape(value.shape).copy()


def build(folder: Path) -> None:
    reference = folder / "model.onnx"
    feed = MODELS[folder.name](reference)
    if "int8" in folder.name:  # rounding amplifies the last bit, so int8 is judged against f32
        from huggingface_hub import hf_hub_download

        reference = Path(hf_hub_download(MINILM, "onnx/model.onnx"))
    cases.save(folder, reference, [feed, {name: varied(name, value) for name, value in feed.items()}])


def case(name: str) -> Path:
    return cases.cached(cases.CACHE / "zoo" / name, build)
