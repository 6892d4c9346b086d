"""Fetches or exports the models of the text examples, and checks the examples on them."""

import argparse
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

MINILM, MINILM_ONNX = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
TOLERANCE = 1e-4
LINES = [
    "The lighthouse keeper rowed out every Monday.",
    "Knead the dough, and let it rise for an hour.",
    "Ångström's naïve café: 東京 😀, [SEP] and\tso on",
    "A long line, which is cut short. " * 60,
    *(f"There are {count} ships" + " in the harbour" * count for count in range(16)),
]
PROMPT, NEW_TOKENS = "In Japanese, Tokyo is written 東京, and Kyoto is written", 24


def say(text: str) -> None:
    print(f"==> {text}", file=sys.stderr)


def fetch(repository: str, file: str, folder: Path) -> None:
    say(f"Fetching {file} of {repository}")
    shutil.copyfile(hf_hub_download(repository, file), folder / Path(file).name)


def prepare_search(folder: Path, _tools: Path) -> str:
    fetch(MINILM_ONNX, "onnx/model.onnx", folder)
    fetch(MINILM, "tokenizer.json", folder)
    return '"how fast is it?" < README.md'


def prepare_generate(folder: Path, tools: Path) -> str:
    from architectures import DECODER, exported

    fetch(DECODER, "tokenizer.json", folder)
    say(f"Exporting {DECODER}; the first time takes a few minutes")
    (folder / "model.onnx").unlink(missing_ok=True)
    (folder / "model.onnx").symlink_to(exported("smollm2", tools / "real-models").resolve())
    return '"Once upon a time"'


def check_search(command: list[Path]) -> None:
    from sentence_transformers import SentenceTransformer

    printed = subprocess.check_output([*command, "--vectors"], input="\n".join(LINES), encoding="utf-8")
    distance = np.abs(np.loadtxt(printed.splitlines()) - SentenceTransformer(MINILM, device="cpu").encode(LINES)).max()
    print(f"search: {len(LINES)} embeddings are within {distance:.1e} of sentence-transformers'")
    if not distance <= TOLERANCE:
        sys.exit(f"only {TOLERANCE} is allowed")


def check_generate(command: list[Path]) -> None:
    import torch
    import transformers

    from architectures import DECODER

    library: Any = transformers
    tokenizer = library.AutoTokenizer.from_pretrained(DECODER)
    model = library.AutoModelForCausalLM.from_pretrained(DECODER, dtype=torch.float32)
    ids = model.generate(**tokenizer(PROMPT, return_tensors="pt"), max_new_tokens=NEW_TOKENS, do_sample=False)
    expected = tokenizer.decode(ids[0], skip_special_tokens=True) + "\n"
    printed = subprocess.check_output([*command, PROMPT, str(NEW_TOKENS)], encoding="utf-8")
    if printed != expected:
        sys.exit(f"generate prints {printed!r}, and transformers {expected!r}")
    print(f"generate: prints the same as transformers: {printed!r}")


EXAMPLES = {"search": (prepare_search, check_search), "generate": (prepare_generate, check_generate)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/example-models", description=__doc__)
    parser.add_argument("--check", action="store_true", help="compare the examples with their references")
    parser.add_argument("names", nargs="*", metavar="EXAMPLE", help="search or generate; both by default")
    parser.add_argument("--tools", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(EXAMPLES):
        parser.error(f"there is no example {unknown.pop()}")
    warnings.simplefilter("ignore")
    for name in arguments.names or EXAMPLES:
        (prepare, check), folder = EXAMPLES[name], arguments.tools / "examples" / name
        folder.mkdir(parents=True, exist_ok=True)
        rest = prepare(folder, arguments.tools)
        command = [arguments.build / "examples-c" / name, folder / "model.onnx", folder / "tokenizer.json"]
        check(command) if arguments.check else print("Try:", *command, rest)


if __name__ == "__main__":
    main()
