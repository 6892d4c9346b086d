"""Where the time of a run went."""

import ctypes as c
from dataclasses import dataclass
from typing import Any

from ._library import Handle, call, get, get_text


@dataclass(frozen=True)
class Step:
    """What ran for one node of the optimized graph."""

    node: str
    op_type: str
    kind: str
    """The fused operator that ran. Kinds may change between versions."""
    seconds: float
    operations: int
    """The multiplications and additions of its matmuls and convolutions."""
    bytes: int
    """The size of its inputs and outputs."""


@dataclass(frozen=True)
class Profile:
    outputs: dict[str, Any]
    steps: list[Step]
    chrome_trace: str
    """JSON that Perfetto opens."""


def read_step(timeline: Handle, index: int) -> Step:
    names, costs = [c.c_char_p() for _ in range(3)], [c.c_uint64() for _ in range(3)]
    call("timeline_get_step_names", timeline, index, *map(c.byref, names))
    call("timeline_get_step_cost", timeline, index, *map(c.byref, costs))
    node, op_type, kind = ((name.value or b"").decode() for name in names)
    return Step(node, op_type, kind, costs[0].value / 1e9, costs[1].value, costs[2].value)


def read_profile(timeline: Handle, outputs: dict[str, Any]) -> Profile:
    steps = [read_step(timeline, index) for index in range(get(c.c_size_t, "timeline_get_step_count", timeline))]
    return Profile(outputs, steps, get_text("timeline_get_chrome_trace", timeline))
