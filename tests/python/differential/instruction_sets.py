"""The package once for each instruction set, in one process, so that the peers run each case only once.

A library reads CAMEO_ISA once, so each further instruction set gets a copy of the package, under another name.
"""

import functools
import importlib
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

from binding import cameo_onnx


def package_capped_at(isa):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Path(cameo_onnx.__file__).parent, Path(folder) / f"cameo_onnx_{isa}")
        with mock.patch.dict(os.environ, CAMEO_ISA=isa), mock.patch.object(sys, "path", [folder, *sys.path]):
            package = importlib.import_module(f"cameo_onnx_{isa}")
            package.instruction_set()
    return package


@functools.cache
def packages_by_isa():
    """Those that this machine has."""
    packages = {}
    for package in (cameo_onnx, package_capped_at("avx2"), package_capped_at("scalar")):
        packages.setdefault(package.instruction_set(), package)
    assert "scalar" in packages
    return packages


@functools.cache
def packages_by_int8_isa():
    """With the other ways that this machine has to multiply int8 values."""
    flags = Path("/proc/cpuinfo").read_text().split()
    caps = {"avx2-vnni": "avx_vnni", "avx512-base": "avx512_vnni", "neon-base": "asimddp", "neon-dotprod": "i8mm"}
    return packages_by_isa() | {cap: package_capped_at(cap) for cap, flag in caps.items() if flag in flags}
