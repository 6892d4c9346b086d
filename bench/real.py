"""Builds cases of the architectures in tests/models, from the exports that scripts/real-models keeps."""

import warnings
from pathlib import Path

import cases
from cases import Feed

# Named here too, since importing `architectures` imports PyTorch.
MODELS = ["convnext_v2", "deberta", "detr", "dinov2", "faster_rcnn", "lraspp", "smollm2", "t5", "tagger", "wav2vec2"]
TOLERANCE = 1e-3


def model(name: str) -> Path:
    import architectures

    warnings.simplefilter("ignore")
    path: Path = architectures.exported(name, cases.CACHE / "real-models")
    return path


def with_mirror(feed: Feed) -> list[Feed]:
    """The feed, and another of the same shapes."""
    return [
        feed,
        {name: array if name == "attention_mask" else array[..., ::-1].copy() for name, array in feed.items()},
    ]


def build(folder: Path) -> None:
    from architectures import ARCHITECTURES

    cases.save(folder, cases.link(folder, model(folder.name)), with_mirror(ARCHITECTURES[folder.name].feeds[1]))


def case(name: str) -> Path:
    return cases.cached(cases.CACHE / "real-cases" / name, build)
