"""ONNX Runtime's library and headers, for programs that are not in Python."""

import os
import shutil
import subprocess
from importlib.metadata import distribution
from pathlib import Path

import cases

# Only its headers are used. The C API is a table that only grows, so an older header serves a newer library.
HEADER_PACKAGE = "onnxruntime-cpp=1.24.2=*_cpu"


def library() -> Path:
    wheel = distribution("onnxruntime")
    return Path(str(wheel.locate_file(f"onnxruntime/capi/libonnxruntime.so.{wheel.version}")))


def headers() -> Path:
    """The folder of onnxruntime_c_api.h, which the wheel lacks."""
    if folder := os.environ.get("ONNXRUNTIME_INCLUDE"):
        return Path(folder)
    prefix = cases.CACHE / "onnxruntime-cpp"
    if not (prefix / "include").exists():
        if not shutil.which("micromamba"):
            raise FileNotFoundError("install micromamba, or set ONNXRUNTIME_INCLUDE to onnxruntime_c_api.h's folder")
        options = ["--quiet", "--yes", "--no-deps", "--channel", "conda-forge", "--prefix"]
        subprocess.run(["micromamba", "create", *options, str(prefix), HEADER_PACKAGE], check=True)
    return next(prefix.glob("include/**/onnxruntime_c_api.h")).parent
