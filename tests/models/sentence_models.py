"""Embedding models and a cross-encoder, as folders with an ONNX file beside sentence-transformers' own files."""

import shutil
import warnings
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

# The repository, and whether PyTorch's newer exporter writes it.
ENCODERS = {
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", True),
    "mpnet": ("sentence-transformers/all-mpnet-base-v2", False),
    "e5": ("intfloat/e5-small-v2", False),
    "multilingual": ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", True),
    "msmarco": ("cross-encoder/ms-marco-MiniLM-L6-v2", False),
}


def export(source: Path, path: Path, is_classifier: bool, dynamo: bool) -> None:
    import torch
    import transformers

    library: Any = transformers
    model = (library.AutoModelForSequenceClassification if is_classifier else library.AutoModel).from_pretrained(source)
    feed = dict(
        library.AutoTokenizer.from_pretrained(source)(["a b c d", "e", "f g"], padding=True, return_tensors="pt")
    )

    class Positional(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
            first: torch.Tensor = self.model(**dict(zip(feed, inputs, strict=True)))[0]
            return first

    axes = {0: "batch", 1: "sequence"}
    free: Any = {"dynamic_shapes": ((axes,) * len(feed),)} if dynamo else {"dynamic_axes": dict.fromkeys(feed, axes)}
    names: Any = {"input_names": list(feed), "output_names": ["logits" if is_classifier else "last_hidden_state"]}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Positional().eval(), tuple(feed.values()), path, dynamo=dynamo, verbose=False, **free, **names
        )


def exported(name: str, cache: Path) -> Path:
    (repository, dynamo), folder = ENCODERS[name], cache / name
    if not (folder / "onnx/model.onnx").exists():
        source = Path(snapshot_download(repository, allow_patterns=["*.json", "*.txt", "model.safetensors"]))
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.safetensors"), dirs_exist_ok=True)
        (folder / "onnx").mkdir(exist_ok=True)
        export(source, folder / "onnx/model.onnx", name == "msmarco", dynamo)
    return folder
