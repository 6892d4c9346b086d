#!/usr/bin/env python3
"""Writes the seeds of the fuzz targets into a folder, with the generators that the tests have."""

import shutil
import sys
from pathlib import Path
from unittest import mock

HERE = Path(__file__).resolve().parent
TESTS = HERE.parents[1] / "tests/python"


def main(folder: Path) -> None:
    # The two folders have modules of one name.
    sys.path[1:1] = [str(TESTS / "differential"), str(TESTS)]
    # The generators' modules import the library, which need not have been built.
    sys.modules["binding"] = mock.Mock(ROOT=HERE.parents[1])
    import folder_seeds
    import onnx_seeds
    import tokenizer_seeds

    shutil.rmtree(folder, ignore_errors=True)
    tokenizers = tokenizer_seeds.files()
    seeds = {
        "graphs": onnx_seeds.graphs(),
        "files": onnx_seeds.files(),
        "tokenizers": tokenizers,
        "folders": folder_seeds.files(),
        "assets": onnx_seeds.assets() | {name: tokenizers[name] for name in ("tokenizer.json", "tokenizer.model")},
    }
    for target, files in seeds.items():
        (folder / target).mkdir(parents=True)
        for name, contents in files.items():
            (folder / target / name).write_bytes(contents)
    shutil.copytree(HERE / "calls", folder / "calls")
    for name in "chat", "embedder", "reranker":
        shutil.copytree(TESTS.parent / "folders" / name, folder / "assets" / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
