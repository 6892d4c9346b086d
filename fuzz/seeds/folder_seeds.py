"""Seeds for the target `folders`, with every key that is read."""

import json
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parents[2] / "tests"
SAMPLING = {"do_sample": True, "temperature": 0.7, "top_k": 5, "top_p": 0.9, "min_p": 0.1, "repetition_penalty": 1.1}
TOKENS = {"bos_token": "<|im_start|>", "eos_token": {"content": "<|im_end|>"}, "model_max_length": 7}
CONFIG = {"model_type": "roberta", "max_position_embeddings": 999, "pad_token_id": 1, "eos_token_id": [257, 1]}
SCHEMA = {"type": "object", "properties": {"a": {"enum": [1, "b"]}, "c": {"type": "string", "pattern": "^x+$"}}}
REQUESTS: list[dict[str, Any]] = [
    {"tools": [{"function": {"name": "f"}}], "stop": "!", "logit_bias": "7=2"},
    {"json_schema": SCHEMA, "template_variables": {"thinks": False}},
    {"regex": "[a-c]{2,4}é", "seed": 1},
    {"grammar": 'start: "a" start | /b+/', "draft_tokens": 3},
]


def files() -> dict[str, bytes]:
    decoder = {"filename": "model.onnx", "head_size": 8}
    genai = {"model": {"context_length": 999, "eos_token_id": 257, "decoder": decoder}, "search": SAMPLING}
    seeds: list[dict[str, Any]] = [
        {"task": "chat", "genai_config.json": genai, "chat_template.json": {"chat_template": "{{ messages }}"}},
        {"task": "chat", "tokenizer_config.json": {"chat_template": [{"name": "default", "template": "a"}]}},
        {"task": "reranker", "config.json": CONFIG | {"sbert_ce_default_activation_function": "a.Sigmoid"}},
    ]
    for path, request in zip(sorted(TESTS.glob("python/templates/*")), REQUESTS, strict=True):
        shared = {"config.json": CONFIG, "tokenizer_config.json": TOKENS, "generation_config.json": SAMPLING}
        seeds.append({"task": "chat", "chat_template.jinja": path.read_text(), "request": request, **shared})
    folder = TESTS / "folders/embedder"
    embedder = {path.relative_to(folder).as_posix(): json.loads(path.read_text()) for path in folder.rglob("*config*")}
    embedder |= {"task": "embedder", "modules.json": json.loads((folder / "modules.json").read_text())}
    older = {"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True, "include_prompt": False}
    sentence = {"max_seq_length": 6, "do_lower_case": True}
    seeds += [embedder, embedder | {"1_Pooling/config.json": older, "sentence_bert_config.json": sentence}]
    return {f"{number}.json": json.dumps(seed).encode() for number, seed in enumerate(seeds)}
