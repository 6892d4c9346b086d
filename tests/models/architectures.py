"""Real architectures, and how each is exported. Those without a repository have seeded random weights."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import timm
import torch
import torchvision
import transformers

Feeds = dict[str, npt.NDArray[Any]]

DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass
class Architecture:
    load: Callable[[], Any]
    call: Callable[..., Any]  # from the module and the inputs to the outputs
    feeds: tuple[Feeds, Feeds]  # it is exported with the first; the dims in which the second differs are dynamic
    dynamo: bool  # which of PyTorch's exporters

    def export(self, path: Path) -> None:
        torch.manual_seed(0)
        first, second = self.feeds
        axes = {
            name: [axis for axis, dim in enumerate(array.shape) if dim != second[name].shape[axis]]
            for name, array in first.items()
        }
        options: dict[str, Any]
        if self.dynamo:
            shapes = tuple(dict.fromkeys(dynamic, torch.export.Dim.DYNAMIC) for dynamic in axes.values())
            options = {"dynamic_shapes": (shapes,), "external_data": False}
        else:
            named = {name: {axis: f"{name}_{axis}" for axis in dynamic} for name, dynamic in axes.items()}
            options = {"dynamic_axes": named, "opset_version": 17}
        module, inputs = Wrapper(self.load(), self.call).eval(), tuple(map(torch.from_numpy, first.values()))
        torch.onnx.export(module, inputs, path, input_names=list(first), dynamo=self.dynamo, verbose=False, **options)


class Wrapper(torch.nn.Module):
    def __init__(self, inner: Any, call: Callable[..., Any]) -> None:
        super().__init__()
        self.inner, self.call = inner, call

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.call(self.inner, *inputs)


def noise(*dims: int) -> npt.NDArray[np.float32]:
    return np.random.default_rng(dims).standard_normal(dims).astype(np.float32)


def signals(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[Feeds, Feeds]:
    return {"input": noise(*first)}, {"input": noise(*second)}


def tokens(batch: int, length: int) -> npt.NDArray[np.int64]:
    return np.random.default_rng([batch, length]).integers(5, 1000, (batch, length))


def text(batch: int, length: int) -> Feeds:
    """Each row is shorter than the one before."""
    mask = np.arange(length) < length - 2 * np.arange(batch)[:, None]
    return {"input_ids": tokens(batch, length), "attention_mask": mask.astype(np.int64)}


def settled(model: Any, layers: Any = None) -> Any:
    """Sets batch-norm statistics from one batch; without them, random activations shrink to nothing."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        (layers or model).train()(torch.randn(4, 3, 128, 128))
    return model


def pretrained(kind: str, repository: str, **options: str) -> Callable[[], Any]:
    return lambda: getattr(transformers, kind).from_pretrained(repository, dtype=torch.float32, **options)


def faster_rcnn() -> Any:
    model = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(
        weights_backbone=None, num_classes=5, min_size=160, max_size=256, box_detections_per_img=20
    )
    return settled(model, model.backbone)


def lraspp() -> Any:
    return settled(torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None))


def deberta() -> Any:
    sizes = {"vocab_size": 1000, "hidden_size": 96, "num_hidden_layers": 3, "intermediate_size": 256}
    positions = {"relative_attention": True, "position_buckets": 16, "pos_att_type": ["p2c", "c2p"]}
    library: Any = transformers
    return library.DebertaV2Model(library.DebertaV2Config(**sizes, **positions, initializer_range=0.1))


def tagger() -> Any:
    layers = [torch.nn.Embedding(1000, 48), torch.nn.LSTM(48, 40, 2, bidirectional=True), torch.nn.GRU(80, 56)]
    return torch.nn.ModuleList(layers)


def tag(layers: Any, ids: torch.Tensor, mask: torch.Tensor) -> Any:
    embedding, lstm, gru = layers
    states, last = gru(lstm(torch.nn.utils.rnn.pack_padded_sequence(embedding(ids.T), mask.sum(1)))[0])
    return torch.nn.utils.rnn.pad_packed_sequence(states)[0].log_softmax(-1), last


def decoder_feeds(ids: npt.NDArray[np.int64], past: int) -> Feeds:
    """The cache is the keys and the values of 30 layers, each with 3 heads of 64."""
    batch, length = ids.shape
    cache = {f"past_{index}": noise(batch, 3, past, 64) for index in range(60)}
    return {"input_ids": ids, "attention_mask": np.ones((batch, past + length), np.int64), **cache}


def decode(model: Any, ids: torch.Tensor, mask: torch.Tensor, *past: torch.Tensor) -> Any:
    cache: Any = transformers.DynamicCache()
    for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
        cache.update(keys, values, layer)
    logits = model(input_ids=ids, attention_mask=mask, past_key_values=cache, logits_to_keep=1).logits
    return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


ARCHITECTURES = {
    "smollm2": Architecture(
        pretrained("LlamaForCausalLM", DECODER),
        decode,
        (decoder_feeds(tokens(2, 3), 4), decoder_feeds(tokens(1, 5), 7)),
        dynamo=False,
    ),
    "faster_rcnn": Architecture(
        faster_rcnn,
        lambda model, image: tuple(model([image.sigmoid()])[0].values()),
        signals((3, 160, 200), (3, 231, 187)),
        dynamo=False,
    ),
    "tagger": Architecture(tagger, tag, (text(2, 9), text(5, 14)), dynamo=False),
    "deberta": Architecture(
        deberta, lambda model, ids, mask: model(ids, mask).last_hidden_state, (text(2, 9), text(3, 37)), dynamo=False
    ),
    "detr": Architecture(
        pretrained("DetrForObjectDetection", "facebook/detr-resnet-50"),
        lambda model, images: model(images)[:2],
        signals((2, 3, 96, 128), (1, 3, 161, 143)),
        dynamo=False,
    ),
    "t5": Architecture(
        pretrained("T5ForConditionalGeneration", "google-t5/t5-small", attn_implementation="eager"),
        lambda model, ids, mask, targets: model(ids, mask, decoder_input_ids=targets, use_cache=False).logits,
        ({**text(2, 9), "targets": tokens(2, 4)}, {**text(3, 21), "targets": tokens(3, 7)}),
        dynamo=True,
    ),
    "wav2vec2": Architecture(
        pretrained("Wav2Vec2ForCTC", "facebook/wav2vec2-base-960h"),
        lambda model, sound: model(sound).logits,
        signals((2, 4000), (1, 16001)),
        dynamo=True,
    ),
    "lraspp": Architecture(
        lraspp, lambda model, images: model(images)["out"], signals((2, 3, 96, 128), (1, 3, 161, 143)), dynamo=True
    ),
    "dinov2": Architecture(
        pretrained("Dinov2Model", "facebook/dinov2-small"),
        lambda model, images: model(images).last_hidden_state,
        signals((2, 3, 56, 84), (1, 3, 126, 98)),
        dynamo=True,
    ),
    "convnext_v2": Architecture(
        lambda: timm.create_model("convnextv2_atto"),
        lambda model, images: model(images),
        signals((2, 3, 96, 128), (1, 3, 161, 143)),
        dynamo=True,
    ),
}


def exported(name: str, cache: Path) -> Path:
    path = cache / f"{name}.onnx"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        ARCHITECTURES[name].export(unfinished)
        unfinished.rename(path)
    return path
