"""A stream of runs that carries states."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from . import _native
from ._arrays import Array, as_array, to_array
from ._errors import FailedPreconditionError, InvalidArgumentError, OutOfRangeError
from ._library import Handle, call, make
from ._profile import Profile
from ._run_options import RunOptions, handle_of
from ._signature import Inputs, Signature
from ._values import from_value


class Session:
    """One stream of runs, such as a conversation or a recording, for one thread at a time. `Model.session` makes one.

    It carries the states from each run to the next. An input stays set until a run replaces it, and its array is read
    anew by each run. An input that is a state replaces that state. A run that fails does not advance the states.
    """

    def __init__(self, handle: Handle, signature: Signature) -> None:
        self._handle, self._signature, self._lock = handle, signature, threading.Lock()

    @contextmanager
    def _exclusive(self) -> Iterator[Handle]:
        # Waiting would deadlock a signal handler or a custom operator that uses the running session.
        if not self._lock.acquire(blocking=False):
            raise FailedPreconditionError("the session is in use; give each thread its own", "session_in_use")
        try:
            yield self._handle
        finally:
            self._lock.release()

    def run(
        self, inputs: Inputs, outputs: Iterable[str] | None = None, run_options: RunOptions | None = None
    ) -> dict[str, Any]:
        """As `Model.run`. By default it leaves out the outputs that feed states."""
        with self._exclusive() as model:
            return self._signature.run(model, inputs, outputs, handle_of(run_options))

    def profile(
        self, inputs: Inputs, outputs: Iterable[str] | None = None, run_options: RunOptions | None = None
    ) -> Profile:
        with self._exclusive() as model:
            return self._signature.profile(model, inputs, outputs, handle_of(run_options))

    def set_inputs(self, inputs: Inputs) -> None:
        """Sets inputs for later runs, or replaces states."""
        with self._exclusive() as model:
            self._signature.set_inputs(model, inputs)

    def output(self, name: str) -> Any:
        """An output that the last run computed and did not return. Its arrays are read-only."""
        with self._exclusive() as model:
            return from_value(make("value", "model_get_output_value", model, name))

    def bind_output(self, name: str, array: Any) -> None:
        """Has later runs write an output into a writable array. None undoes that."""
        with self._exclusive() as model:
            if array is None:
                return call("model_unbind_output", model, name)
            if not (address := _native.view(as_array(array), True)):
                problem = "must be a writable, aligned array of one of NumPy's own types, with no negative stride"
                raise InvalidArgumentError(f'the array for the output "{name}" {problem}', "not_writable")
            call("model_bind_output", model, name, Handle("tensor", address))

    def state(self, name: str) -> Array:
        """By its input's name. The array is read-only, and later runs do not change it."""
        with self._exclusive() as model:
            return to_array(make("tensor", "model_get_state", model, name))

    def truncate_state(self, axis: int, length: int, name: str | None = None) -> None:
        """Keeps only the first `length` entries along an axis of one state, or of all."""
        if not 0 <= length < 2**63:
            raise OutOfRangeError(f"a state cannot have {length} entries", "index_out_of_range")
        with self._exclusive() as model:
            call("model_truncate_state", model, name, axis, length)

    def reset_state(self) -> None:
        with self._exclusive() as model:
            call("model_reset_state", model)

    def reset(self) -> None:
        """Also lets go of the inputs, the bound outputs and the working memory."""
        with self._exclusive() as model:
            call("model_reset", model)
