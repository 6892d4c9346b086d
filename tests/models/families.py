"""Tiny seeded decoders of today's families, exported by ONNX Runtime GenAI's model builder."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
SIZES = {
    "vocab_size": 49152,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "initializer_range": 0.2,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
WINDOWED = {"head_dim": 32, "sliding_window": 24, "layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
LONG_ROPE = {"type": "longrope", "short_factor": [1.0] * 8, "long_factor": [1.0, 2.0] * 4, "rope_theta": 1e4}

# The model type of `transformers`, and what its configuration has besides SIZES.
FAMILIES: dict[str, tuple[str, dict[str, Any]]] = {
    "llama": ("llama", {"tie_word_embeddings": True}),
    "qwen2": ("qwen2", {}),
    "qwen3": ("qwen3", {"head_dim": 32}),
    "mistral": ("mistral", {"sliding_window": 24}),
    "phi3": ("phi3", {"original_max_position_embeddings": 512}),
    "phi4": ("phi3", {"original_max_position_embeddings": 64, "rope_parameters": LONG_ROPE}),
    "gemma2": ("gemma2", WINDOWED),
    "gemma3": ("gemma3_text", WINDOWED),
    "lfm2": ("lfm2", {"layer_types": ["conv", "full_attention"]}),
    "lfm2_moe": ("lfm2_moe", {"layer_types": ["conv", "full_attention"], "num_dense_layers": 1, **EXPERTS}),
    "gpt_oss": ("gpt_oss", {**WINDOWED, "num_local_experts": 4, "num_experts_per_tok": 2}),
}


def seeded(folder: Path, model_type: str, settings: dict[str, Any]) -> None:
    """Saves a model with random weights, and a real tokenizer."""
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **SIZES | settings)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(TOKENIZER).save_pretrained(folder)


def export(source: Path, folder: Path, precision: str) -> None:
    builder = [sys.executable, str(Path(__file__).with_name("genai_builder.py"))]
    arguments = ["-p", precision, "-e", "cpu", "-i", str(source), "-o", str(folder), "-c", str(folder / "scratch")]
    subprocess.run([*builder, *arguments, "--extra_options", "hf_token=false"], check=True, capture_output=True)


def exported(name: str, precision: str, cache: Path) -> Path:
    source, folder = cache / name / "source", cache / name / precision
    if not (source / "tokenizer.json").exists():
        seeded(source, *FAMILIES[name])
    if not (folder / "tokenizer.json").exists():
        export(source, folder, precision)
    return folder


def published(repository: str, precision: str, cache: Path) -> Path:
    folder = cache / repository.split("/")[1] / precision
    if not (folder / "tokenizer.json").exists():
        export(Path(snapshot_download(repository, allow_patterns=["*.json", "model.safetensors"])), folder, precision)
    return folder
