"""A machine with an NVIDIA GPU, imitated by tests/cuda/mock for the processes that get its environment."""

import os
import subprocess
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "cuda/mock"
CUDNN_PARTS = ["graph", "ops", "cnn", "heuristic", "engines_precompiled", "engines_runtime_compiled"]
# The names that are tried first, so that a real library is not found instead.
LIBRARIES = [f"lib{stem}.so" for stem in ("cuda", "cudart", "nvrtc", "cublas", "cudnn")]
LIBRARIES += [f"libcudnn_{part}.so.9" for part in CUDNN_PARTS]
HEADERS = ["cuda_fp16.h", "cuda_bf16.h", "cuda_runtime.h", "math_constants.h", "cccl/cuda/std/cstdint"]


def build(folder):
    """One library stands for them all."""
    library, script = folder / "mock.so", f'-DCOMPILE_KERNELS="{SOURCES / "compile-kernels"}"'
    flags = ["-std=c++17", "-O1", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", script]
    subprocess.run(["c++", *flags, *SOURCES.glob("*.cpp"), "-ldl", "-o", library], check=True)
    return library


def machine(library, folder, without=None, **settings):
    """The environment of a machine in `folder`, which lacks the file `without`."""
    for name in set(LIBRARIES) - {without}:
        (folder / name).symlink_to(library)
    for name in set(HEADERS) - {without}:
        (folder / "include" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "include" / name).touch()
    places = {"LD_LIBRARY_PATH": folder, "CUDA_HOME": folder, "XDG_CACHE_HOME": folder / "cache"}
    return os.environ | {name: str(value) for name, value in (places | settings).items()}
