"""Session options, and what they mean to Cameo."""

import enum
from dataclasses import dataclass, field
from typing import Any

from .._errors import UnimplementedError


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True)
class SessionOptions:
    """A configuration entry such as "cameo.precision" sets one of Cameo's own options."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_cpu_mem_arena: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    # Hints that change no result, and that Cameo decides for itself.
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict, init=False)
    _fixed_dims: dict[str, int] = field(default_factory=dict, init=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"there is no configuration entry {key!r}")
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._fixed_dims[name] = size

    def register_custom_ops_library(self, path: str) -> None:
        advice = "write its operators as cameo_onnx.Operator, and use cameo_onnx.Model"
        raise UnimplementedError(f"Cameo cannot load {path!r}: {advice}", "unsupported")

    def _for_model(self) -> dict[str, Any]:
        own = {key.removeprefix("cameo."): value for key, value in self._entries.items() if key.startswith("cameo.")}
        optimize = self.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL
        return {"threads": max(self.intra_op_num_threads, 0), "optimize": optimize, **own}
