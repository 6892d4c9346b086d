"""Cancellation and timeouts."""

import math

from ._errors import InvalidArgumentError
from ._library import HANDLE_SIGNALS, Handle, call, make


class RunOptions:
    """Can stop a run, a load or a build. `timeout` is in seconds, from the start of each call.

    It also has the members of ONNX Runtime's class of this name.
    """

    def __init__(self, timeout: float | None = None) -> None:
        if timeout is not None and math.isnan(timeout):
            raise InvalidArgumentError("the timeout is NaN", "invalid_argument")
        self._timeout, self._cancelled = timeout, False
        self._handle = self._make_handle()
        self._entries: dict[str, str] = {}
        self.logid, self.log_severity_level, self.log_verbosity_level = "", -1, 0
        self.only_execute_path_to_fetches = False

    def _make_handle(self) -> Handle:
        handle = make("run_options", "make_run_options")
        call("run_options_set_abort_callback", handle, HANDLE_SIGNALS, None, None)
        if self._timeout is not None:
            call("run_options_set_timeout", handle, math.ceil(min(max(self._timeout * 1e6, 1), 1e18)))
        return handle

    def cancel(self) -> None:
        """Ends every call that has these options, now or later. Any thread may call it."""
        self._cancelled = True
        call("run_options_cancel", self._handle)

    @property
    def terminate(self) -> bool:
        """Setting it is `cancel`. Clearing it lets later calls run again."""
        return self._cancelled

    @terminate.setter
    def terminate(self, terminate: bool) -> None:
        if terminate:
            self.cancel()
        elif self._cancelled:
            self._handle, self._cancelled = self._make_handle(), False

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entries[key]


# Ctrl-C stops a call that has no options too.
DEFAULT = RunOptions()._handle


def handle_of(options: RunOptions | None) -> Handle:
    return DEFAULT if options is None else options._handle
