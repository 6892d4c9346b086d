"""Cameo, an ONNX inference engine: its own API, which starts at `Model`, and ONNX Runtime's `InferenceSession`."""

from . import _library
from ._embedder import Embedder, Reranker, TextResults, TruncationWarning
from ._errors import (
    AlreadyExistsError,
    CameoError,
    CancelledError,
    DataLossError,
    DeadlineExceededError,
    FailedPreconditionError,
    InternalError,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnavailableError,
    UnimplementedError,
)
from ._generator import Generation, Generator, Token
from ._library import backends, instruction_set
from ._model import Model, State
from ._model_data import ModelData
from ._operators import Node, Operator
from ._ort import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    InferenceSession,
    IOBinding,
    ModelMetadata,
    NodeArg,
    OrtValue,
    SessionOptions,
    disable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    install_as_onnxruntime,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from ._pixels import PixelConverter, PixelMapping
from ._ports import Port
from ._profile import Profile, Step
from ._run_options import RunOptions
from ._session import Session
from ._text import Decoder, Encoding, Tokenizer, normalize, pool

__version__ = _library.VERSION

__all__ = [
    "AlreadyExistsError",
    "CameoError",
    "CancelledError",
    "DataLossError",
    "DeadlineExceededError",
    "Decoder",
    "Embedder",
    "Encoding",
    "ExecutionMode",
    "ExecutionOrder",
    "FailedPreconditionError",
    "Generation",
    "Generator",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InternalError",
    "InvalidArgumentError",
    "Model",
    "ModelData",
    "ModelMetadata",
    "Node",
    "NodeArg",
    "NotFoundError",
    "Operator",
    "OrtValue",
    "OutOfRangeError",
    "PermissionDeniedError",
    "PixelConverter",
    "PixelMapping",
    "Port",
    "Profile",
    "Reranker",
    "ResourceExhaustedError",
    "RunOptions",
    "Session",
    "SessionOptions",
    "State",
    "Step",
    "TextResults",
    "Token",
    "Tokenizer",
    "TruncationWarning",
    "UnavailableError",
    "UnimplementedError",
    "backends",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "install_as_onnxruntime",
    "instruction_set",
    "normalize",
    "pool",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
