"""Builds models as people deploy them: converted by ONNX Runtime's tools, and judged against their originals."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import onnx

import cases
import zoo
from cases import Feed

# Writes the second path from the first, given inputs to calibrate with.
Converter = Callable[[Path, Path, list[Feed]], None]


def static(original: Path, path: Path, feeds: list[Feed], form: str, activations: str) -> None:
    from onnxruntime import quantization

    class Reader:
        remaining: Iterator[Feed] = iter(feeds)

        def get_next(self) -> Feed | None:
            return next(self.remaining, None)

    # With all 8 bits of the weights, ONNX Runtime is wrong where there is no VNNI.
    settings = {"per_channel": True, "reduce_range": True, "activation_type": quantization.QuantType[activations]}
    quantization.quantize_static(original, path, Reader(), quantization.QuantFormat[form], **settings)


def dynamic(original: Path, path: Path, _: list[Feed]) -> None:
    from onnxruntime import quantization

    model = onnx.load(original)
    model.graph.ClearField("value_info")  # the quantizer transposes weights, and leaves their declared shapes
    quantization.quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True)


def four_bits(original: Path, path: Path, _: list[Feed]) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(str(original), block_size=32, accuracy_level=4)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def float16(original: Path, path: Path, _: list[Feed]) -> None:
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = OnnxModel(onnx.load(original))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    model.save_model_to_file(str(path))


def distilbert(path: Path) -> Feed:
    from transformers import AutoModel

    model, ids = AutoModel.from_pretrained("distilbert/distilbert-base-uncased"), zoo.tokens(1, 128)["input_ids"]
    return zoo.export(path, model, {"input_ids": ids}, lambda model, ids: model(ids).last_hidden_state)


def minilm(path: Path) -> Feed:
    return zoo.download(path, zoo.MINILM, "onnx/model.onnx", zoo.tokens(1, 128))


def seeded(name: str) -> zoo.Maker:
    return partial(zoo.timm_model, name=name, pretrained=False)


QDQ, QOPERATOR = (partial(static, form=form, activations="QUInt8") for form in ("QDQ", "QOperator"))
MODELS: dict[str, tuple[zoo.Maker, Converter]] = {
    "resnet50_int8_qdq": (zoo.MODELS["resnet50"], QDQ),
    "resnet18_int8_qop": (zoo.MODELS["resnet18"], QOPERATOR),
    "mobilenetv2_int8_qdq": (zoo.MODELS["mobilenetv2"], partial(QDQ, activations="QInt8")),
    "efficientnet_int8_qdq": (seeded("efficientnet_b0"), QDQ),
    "regnety_int8_qop": (seeded("regnety_008"), QOPERATOR),
    "distilbert_int8": (distilbert, dynamic),
    "minilm_int4_1x128": (minilm, four_bits),
    "distilbert_f16": (distilbert, float16),
    "resnet18_f16": (zoo.MODELS["resnet18"], float16),
}


def build(folder: Path) -> None:
    logging.disable(logging.WARNING)
    (make, convert), original = MODELS[folder.name], folder / "float32.onnx"
    feed = make(original)
    feeds = [feed, {name: zoo.varied(name, value) for name, value in feed.items()}]
    convert(original, folder / "model.onnx", feeds)
    cases.save(folder, original, feeds)
    original.unlink()


def case(name: str) -> Path:
    return cases.cached(cases.CACHE / "quantized" / name, build)


def tolerance(case: Path) -> float:
    """Rounding amplifies the last bit, so engines may differ from each other as much as from the float32 original."""
    peer = cases.session(case / "model.onnx")
    distances: list[float] = []
    for feed, expected in zip(cases.read(case, "input"), cases.read(case, "output"), strict=True):
        distances += map(cases.distance, peer.run(list(expected), feed), expected.values())
    return max(1.35 * max(distances), 0.01)
