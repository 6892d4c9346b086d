"""Standing in for the package onnxruntime."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any

from .. import _errors
from .._run_options import RunOptions

# The release whose API this follows. Libraries compare it with the oldest that they support.
VERSION = "1.32.0"
EXCEPTIONS = {
    "Fail": _errors.CameoError,
    "RuntimeException": _errors.CameoError,
    "EPFail": _errors.UnavailableError,
    "InvalidArgument": _errors.InvalidArgumentError,
    "InvalidGraph": _errors.InvalidArgumentError,
    "InvalidProtobuf": _errors.InvalidArgumentError,
    "NoSuchFile": _errors.NotFoundError,
    "NotImplemented": _errors.UnimplementedError,
}


def add_module(name: str, members: dict[str, Any]) -> None:
    module = sys.modules[name] = module_from_spec(ModuleSpec(name, None, origin="cameo_onnx", is_package=True))
    vars(module).update(members)
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)


def install_as_onnxruntime() -> None:
    """Makes `import onnxruntime` give Cameo, in this process. Call it before importing the libraries that use that."""
    api = importlib.import_module(__package__)
    if present := sys.modules.get("onnxruntime"):
        if getattr(present, "InferenceSession", None) is api.InferenceSession:
            return
        message = "onnxruntime is already imported: call install_as_onnxruntime() before importing what uses it"
        raise _errors.FailedPreconditionError(message, "already_imported")
    members = {name: getattr(api, name) for name in api.__all__} | {"RunOptions": RunOptions}
    add_module("onnxruntime", members | {"__version__": VERSION})
    add_module("onnxruntime.capi", {})
    for name in ("onnxruntime_pybind11_state", "_pybind_state", "onnxruntime_inference_collection"):
        add_module(f"onnxruntime.capi.{name}", members | EXCEPTIONS)
