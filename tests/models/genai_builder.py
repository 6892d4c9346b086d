"""Runs ONNX Runtime GenAI's model builder, which reads Gemma 3's rotary settings where `transformers` 4 kept them."""

import runpy
import sys
from typing import Any

import onnxruntime_genai

sys.path.insert(0, onnxruntime_genai.__path__[0] + "/models")
from builders import Gemma3Model  # noqa: E402

initialize = Gemma3Model.__init__


def with_flat_settings(self: Gemma3Model, config: Any, *rest: Any) -> None:
    config.rope_local_base_freq = config.rope_parameters["sliding_attention"]["rope_theta"]
    config.rope_parameters = config.rope_parameters["full_attention"]
    initialize(self, config, *rest)


Gemma3Model.__init__ = with_flat_settings
runpy.run_module("builder", run_name="__main__")
