"""One interface over Cameo and its peers. Each is imported only by the process that times it."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cases
from cases import Array, Feed

# From the number of a feed to the outputs.
Run = Callable[[int], list[Array]]
# From a model, its feeds, the names of the outputs and the number of threads.
Opener = Callable[[Path, list[Feed], list[str], int], Run]


@dataclass
class Cameo:
    options: dict[str, Any] = field(default_factory=dict)
    isa: str | None = None
    name = "Cameo"

    def load(self) -> Opener:
        if self.isa:
            os.environ["CAMEO_ISA"] = self.isa
        import cameo_onnx

        def opened(path: Path, feeds: list[Feed], outputs: list[str], threads: int) -> Run:
            model = cameo_onnx.Model(path, threads=threads, **self.options)
            return lambda feed: list(model.run(feeds[feed], outputs).values())

        return opened


class OnnxRuntime:
    name = "ONNX Runtime"

    def load(self) -> Opener:
        import onnxruntime  # noqa: F401 (before the clock starts)

        def opened(path: Path, feeds: list[Feed], outputs: list[str], threads: int) -> Run:
            session = cases.session(path, threads)
            return lambda feed: session.run(outputs, feeds[feed])

        return opened


class OpenVino:
    name = "OpenVINO"

    def load(self) -> Opener:
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment] # or it reports its use
        import openvino

        core = openvino.Core()

        def opened(path: Path, feeds: list[Feed], outputs: list[str], threads: int) -> Run:
            graph = core.read_model(path)
            graph.reshape({name: list(array.shape) for name, array in feeds[0].items()})
            settings = {
                "INFERENCE_NUM_THREADS": threads,
                "INFERENCE_PRECISION_HINT": "f32",  # left alone, it picks bf16 where it can
                "PERFORMANCE_HINT": "LATENCY",
            }
            request = core.compile_model(graph, "CPU", settings).create_infer_request()

            def run(feed: int) -> list[Array]:
                results = request.infer(feeds[feed], share_inputs=True)
                return [results[name] for name in outputs]

            return run

        return opened


class PyTorch:
    """Eager, on the GPU. It takes the module that is pickled beside the model."""

    name = "PyTorch"

    @staticmethod
    def first_output(module: Any, *inputs: Any) -> Any:
        outputs = module(*inputs)
        return next(iter(outputs.values())) if isinstance(outputs, dict) else outputs

    def load(self) -> Opener:
        os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # left alone, it rounds convolutions' factors to 10 bits
        import torch

        def opened(path: Path, feeds: list[Feed], outputs: list[str], threads: int) -> Run:
            module = torch.load(path.with_suffix(".pt"), weights_only=False).cuda()

            def run(feed: int) -> list[Array]:
                with torch.inference_mode():
                    inputs = (torch.from_numpy(array).cuda() for array in feeds[feed].values())
                    return [self.first_output(module, *inputs).cpu().numpy()]

            return run

        return opened


Engine = Cameo | OnnxRuntime | OpenVino | PyTorch
