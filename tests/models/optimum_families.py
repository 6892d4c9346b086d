"""Exports tiny seeded decoders with Optimum, each into a folder of its name. It needs optimum-requirements.txt."""

import functools
import sys
import tempfile
from pathlib import Path
from typing import Any

SIZES = {"vocab_size": 49152, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
GROUPED = {"intermediate_size": 128, "num_key_value_heads": 2}
FAMILIES: dict[str, dict[str, Any]] = {
    "gpt2": {},
    "bloom": {},
    "llama": GROUPED,
    "qwen3": {**GROUPED, "head_dim": 32},
    "mistral": {**GROUPED, "sliding_window": 24},
    "gemma2": {**GROUPED, "head_dim": 32, "sliding_window": 24},
}


def export_all(cache: Path) -> None:
    import torch
    import transformers
    from optimum.exporters.onnx import main_export

    torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
    for name, settings in FAMILIES.items():
        if not (cache / name / "model.onnx").exists():
            torch.manual_seed(0)
            config = transformers.AutoConfig.for_model(
                name, initializer_range=0.2, max_position_embeddings=512, **SIZES | settings
            )
            with tempfile.TemporaryDirectory() as source:
                transformers.AutoModelForCausalLM.from_config(config).save_pretrained(source)
                transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct").save_pretrained(
                    source
                )
                main_export(source, cache / name, "text-generation-with-past", do_validation=False)


if __name__ == "__main__":
    export_all(Path(sys.argv[1]))
