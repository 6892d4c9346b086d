"""Building a model, and running it from any number of threads."""

import ctypes as c
import logging
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from . import _native
from ._arrays import TYPE_NUMBERS, to_tensor
from ._errors import FailedPreconditionError
from ._library import Handle, Option, call, make, set_options
from ._model_data import ModelData, Source
from ._operators import Operator, Shape, add_operator, dims_of
from ._ports import read_ports
from ._profile import Profile
from ._run_options import RunOptions, handle_of
from ._session import Session
from ._signature import Inputs, Signature

Result = TypeVar("Result")

# A clone, with its working memory, is freed once this many runs have gone by without it.
MAX_IDLE_RUNS = 16

logger = logging.getLogger("cameo_onnx")


@c.CFUNCTYPE(None, c.c_void_p, c.c_int32, c.c_char_p)  # type: ignore[untyped-decorator]
def log(_context: int, level: int, message: bytes) -> None:
    logger.log(level, "%s", message.decode())  # Cameo's levels are numbered as Python's


@dataclass(frozen=True)
class State:
    """Each run of a session leaves `output` as the next run's `input`. It starts as `initial`, or as zeros."""

    input: str
    output: str
    initial: Any = None


def table_builder(
    data: ModelData, shapes: Mapping[str, Shape], outputs: Iterable[str], operators: Iterable[Operator]
) -> Handle:
    builder = make("profile_table_builder", "make_profile_table_builder")
    dtypes = {port.name: port.dtype for port in data.inputs + data.overridable_inputs} if shapes else {}
    for name, shape in shapes.items():
        # For a name that the model lacks, any type will do: the library reports the name.
        dtype = TYPE_NUMBERS[dtypes.get(name) or "float32"]
        call("profile_table_builder_add_input_profile", builder, name, dtype, *dims_of(shape))
    for name in outputs:
        call("profile_table_builder_add_output_name", builder, name)
    for operator in operators:
        add_operator(builder, operator)
    return builder


class Model:
    """A model that is ready to run. Threads may share it.

    `shapes` overrides the declared shapes of inputs. `outputs` may name any variables of the graph. Further keywords
    are the C API's options: `threads`, `precision`, `memory_limit`, `optimize`, `backend` and `device`.
    """

    def __init__(
        self,
        source: Source | ModelData,
        *,
        shapes: Mapping[str, Shape] | None = None,
        outputs: Iterable[str] = (),
        states: Iterable[State] = (),
        operators: Iterable[Operator] = (),
        run_options: RunOptions | None = None,
        **options: Option,
    ) -> None:
        data = source if isinstance(source, ModelData) else ModelData(source, run_options=run_options)
        stop, states = handle_of(run_options), list(states)
        choices = table_builder(data, shapes or {}, outputs, operators)
        table = make("profile_table", "build_profile_table_with_options", choices, data._handle, stop)
        builder = make("model_builder", "make_model_builder", table)
        set_options("model_builder", builder, options)
        call("model_builder_set_log_callback", builder, log, None, None)
        for state in states:
            initial = None if state.initial is None else to_tensor(state.initial)
            call("model_builder_add_state", builder, state.input, state.output, initial)
        # It never runs, so that it can be cloned at any time.
        self._original = make("model", "build_model_with_options", builder, data._handle, stop)
        self.inputs = read_ports(self._original, "model_get_input")
        """Those that the outputs need."""
        self.outputs = read_ports(self._original, "model_get_output")
        """With the shapes that Cameo infers."""
        self.metadata = data.metadata
        self._signature = Signature(data.inputs + self.inputs, self.outputs, (state.output for state in states))
        self._has_states = bool(states)
        # Each with the number of the last run that it served. The last is the most recently used.
        self._idle: deque[tuple[Handle, int]] = deque()
        self._runs = 0

    def run(
        self, inputs: Inputs, outputs: Iterable[str] | None = None, run_options: RunOptions | None = None
    ) -> dict[str, Any]:
        """Returns the named outputs, or all. Inputs are not copied, and must not change until it returns."""
        return self._on_a_clone(Signature.run, inputs, outputs, run_options)

    def profile(
        self, inputs: Inputs, outputs: Iterable[str] | None = None, run_options: RunOptions | None = None
    ) -> Profile:
        """Runs, and times each step."""
        return self._on_a_clone(Signature.profile, inputs, outputs, run_options)

    def session(self) -> Session:
        """Starts a stream of runs from the initial states. It shares this model's weights and threads."""
        return Session(make("model", "model_clone", self._original), self._signature)

    def release_memory(self) -> None:
        """Frees the working memory that finished runs have kept for the next."""
        self._idle.clear()

    def _on_a_clone(
        self,
        task: Callable[[Signature, Handle, Inputs, Iterable[str] | None, Handle], Result],
        inputs: Inputs,
        outputs: Iterable[str] | None,
        run_options: RunOptions | None,
    ) -> Result:
        if self._has_states:
            raise FailedPreconditionError("a model with states runs in a session: call model.session()", "has_states")
        try:
            clone, _ = self._idle.pop()
        except IndexError:
            clone = make("model", "model_clone", self._original)
        try:
            return task(self._signature, clone, inputs, outputs, handle_of(run_options))
        finally:
            _native.clear(clone.address)
            self._runs += 1
            if self._idle:
                self._free_stale_clone()
            self._idle.append((clone, self._runs))

    def _free_stale_clone(self) -> None:
        try:
            if self._runs - self._idle[0][1] > MAX_IDLE_RUNS:
                self._idle.popleft()
        except IndexError:
            pass  # another thread has just taken it
