"""Profiles, as JSON in the form that ONNX Runtime's tools read."""

import json
import os
import time
from pathlib import Path
from typing import Any

from .._profile import Profile
from .process import CPU


class Profiler:
    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._path = f"{prefix}_{self.start_ns}.json"
        self._events: list[dict[str, Any]] = []

    def _add(self, category: str, name: str, start: float, seconds: float, **arguments: str) -> None:
        times = {"ts": round(start * 1e6), "dur": round(seconds * 1e6)}
        self._events.append(
            {"cat": category, "name": name, "ph": "X", "pid": os.getpid(), "tid": 0, **times, "args": arguments}
        )

    def record(self, profile: Profile) -> None:
        """A run that has just ended."""
        seconds = sum(step.seconds for step in profile.steps)
        start = (time.time_ns() - self.start_ns) / 1e9 - seconds
        self._add("Session", "model_run", start, seconds)
        for step in profile.steps:
            self._add("Node", f"{step.node}_kernel_time", start, step.seconds, op_name=step.op_type, provider=CPU)
            start += step.seconds

    def write(self) -> str:
        Path(self._path).write_text(json.dumps(self._events), encoding="utf-8")
        return self._path
