"""The cuda backend beside eager PyTorch on the same GPU. Weights are seeded random ones, so no network is needed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cases
import zoo
from cases import Feed
from engines import Cameo, PyTorch
from laps import Lane, race
from page import Table
from processes import apart
from suites import Report, Settings, Skipped

TOLERANCE = 2e-4


def resnet(batch: int) -> tuple[Any, Feed]:
    from torchvision.models import resnet50

    return resnet50(), {"input": zoo.normal(batch, 3, 224, 224)}


def vit() -> tuple[Any, Feed]:
    from transformers import ViTConfig, ViTForImageClassification

    return ViTForImageClassification(ViTConfig(num_labels=1000)), {"input": zoo.normal(1, 3, 224, 224)}


def bert(layers: int, width: int) -> tuple[Any, Feed]:
    from transformers import BertConfig, BertModel

    return BertModel(BertConfig(num_hidden_layers=layers, hidden_size=width, intermediate_size=4 * width)), zoo.tokens(
        8, 128
    )


MAKERS: dict[str, Callable[[], tuple[Any, Feed]]] = {
    "resnet50_1": partial(resnet, 1),
    "resnet50_32": partial(resnet, 32),
    "vit_1": vit,
    "minilm_8x128": partial(bert, 6, 384),
    "bert_8x128": partial(bert, 12, 768),
}
MODELS = list(MAKERS)


def build(folder: Path) -> None:
    import torch

    torch.manual_seed(0)
    module, feed = MAKERS[folder.name]()
    with torch.no_grad():  # a bias of zeros would be optimized away
        for vector in (parameter for parameter in module.parameters() if parameter.ndim == 1):
            vector += 0.02 * torch.randn_like(vector)
    torch.save(module.eval(), folder / "model.pt")
    zoo.export(folder / "model.onnx", module, feed, PyTorch.first_output)
    cases.save(folder, folder / "model.onnx", [feed, {name: zoo.varied(name, value) for name, value in feed.items()}])


def name_of_gpu() -> str:
    import cameo_onnx

    if problem := cameo_onnx.backends()["cuda"]:
        raise Skipped(str(problem))
    import torch

    return str(torch.cuda.get_device_name())


def compare_backends(case: Path) -> None:
    feeds, [expected, _] = cases.read(case, "input"), cases.read(case, "output")
    on_gpu, on_cpu = (
        Cameo({"backend": backend}).load()(case / "model.onnx", feeds, list(expected), 0) for backend in ("cuda", "cpu")
    )
    for feed in range(len(feeds)):
        cases.check(f"The cuda backend beside cpu on {case.name}", on_gpu(feed), on_cpu(feed), TOLERANCE)


def run(settings: Settings) -> Report:
    gpu, table = apart(name_of_gpu), Table("Model", "Cameo, ms", "PyTorch, ms", "Speed-up")
    for name in settings.models:
        case = cases.cached(cases.CACHE / "gpu" / name, build)
        apart(partial(compare_backends, case))
        lanes = [Lane(engine, case, 1, TOLERANCE) for engine in (Cameo({"backend": "cuda"}), PyTorch())]
        ours, peer = race(lanes, settings.rounds)
        table.add(name, ours.run_ms, peer.run_ms, peer.ratio)
    return Report(f"{table}\n\nOn an {gpu}.", ("torch",))
