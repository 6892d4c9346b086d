"""Writes the three folders beside this file, for the tests of every language.

- chat: each byte is a token, and each token is followed by a fixed one. So a line is answered by "Hi, é!".
- embedder: "cat" has the vector [1, 0], "dog" has [0, 1], and other tokens have zeros. The query's prompt is "dog".
- reranker: a score counts the cats.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx

HERE = Path(__file__).parent
START, END = "<|im_start|>", "<|im_end|>"
CHAT_ML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def byte_tokenizer(specials: list[str]) -> dict[str, Any]:
    """Each byte's id is its value, and the special tokens come after those."""
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {
        "added_tokens": [
            {"id": 256 + at, "content": text, "special": True, **flags} for at, text in enumerate(specials)
        ],
        "decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]},
        "model": {
            "type": "BPE",
            "byte_fallback": True,
            "vocab": {f"<0x{byte:02X}>": byte for byte in range(256)},
            "merges": [],
        },
    }


def save(folder: Path, model: onnx.ModelProto, files: dict[str, Any]) -> Path:
    """A file that is not given as text is written as JSON."""
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    for name, contents in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(contents if isinstance(contents, str) else json.dumps(contents) + "\n", "utf-8")
    return folder


def model(text: str, **constants: Any) -> onnx.ModelProto:
    parsed = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text)
    parsed.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in constants.items())
    return parsed


def write_all(root: Path) -> None:
    following, answer = np.full(258, ord("H")), list("Hi, é!".encode())
    following[answer] = [*answer[1:], 257]
    graph = """g (int64[B, S] input_ids) => (float[B, S, 258] logits) {
        n = Gather(next, input_ids) logits = OneHot(n, v, on)
    }"""
    files = {
        "tokenizer.json": byte_tokenizer([START, END]),
        "chat_template.jinja": CHAT_ML,
        "config.json": {"eos_token_id": 257, "max_position_embeddings": 1 << 20},
    }
    save(root / "chat", model(graph, next=following, v=np.array(258), on=np.array([0, 20], np.float32)), files)

    # The padding token's vector must never count.
    vectors = np.array([[9, 9], [0, 0], [0, 0], [0, 0], [1, 0], [0, 1], [0, 0], [0, 0]], np.float32)
    inputs = "int64[B, S] input_ids, int64[B, S] attention_mask"
    words = (HERE.parents[1] / "bindings/go/testdata/tokenizer.json").read_text()
    files = {
        "tokenizer.json": words,
        "config.json": {"max_position_embeddings": 8},
        "modules.json": [{"type": "Transformer"}, {"type": "Pooling", "path": "1_Pooling"}, {"type": "Normalize"}],
        "1_Pooling/config.json": {"pooling_mode": "mean"},
        "config_sentence_transformers.json": {"prompts": {"query": "dog "}},
    }
    graph = f"g ({inputs}) => (float[B, S, 2] last_hidden_state) {{ last_hidden_state = Gather(vectors, input_ids) }}"
    save(root / "embedder", model(graph, vectors=vectors), files)

    graph = f"""g ({inputs}) => (float[B, 1] logits) {{
        each = Gather(cats, input_ids) mask = Cast <to = 1> (attention_mask) kept = Mul(each, mask)
        logits = ReduceSum(kept, one)
    }}"""
    config = {"max_position_embeddings": 8, "sentence_transformers": {"activation_fn": "torch.nn.Identity"}}
    save(
        root / "reranker",
        model(graph, cats=vectors[:, 0], one=np.array([1])),
        {"tokenizer.json": words, "config.json": config},
    )


if __name__ == "__main__":
    write_all(Path(sys.argv[1]) if len(sys.argv) > 1 else HERE)
