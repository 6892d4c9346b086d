"""The library once for each instruction set, in one process, so that the peers run each case only once.

A library reads CAMEO_ISA once, so each further instruction set gets a copy of the file, and of `binding`.
"""

import ctypes
import functools
import importlib.util
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import binding


def instruction_set_of(module):
    function = module.library.cameo_get_instruction_set
    function.restype = ctypes.c_char_p
    return function().decode()


def binding_capped_at(isa):
    with tempfile.TemporaryDirectory() as folder:
        library = shutil.copy(binding.LIBRARY, Path(folder) / binding.LIBRARY.name)
        with mock.patch.dict(os.environ, CAMEO_ISA=isa, CAMEO_LIBRARY=str(library)):
            spec = importlib.util.spec_from_file_location(f"binding_{isa}", binding.__file__)
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            instruction_set_of(module)
    return module


@functools.cache
def bindings_by_isa():
    """Those that this machine has."""
    modules = {}
    for module in (binding, binding_capped_at("avx2"), binding_capped_at("scalar")):
        modules.setdefault(instruction_set_of(module), module)
    assert "scalar" in modules
    return modules
