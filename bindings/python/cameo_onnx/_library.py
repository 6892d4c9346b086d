"""The C API: calling its functions, owning its handles, and raising its errors."""

import ctypes as c
import functools
import os
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from . import _native
from ._errors import BY_CODE, CameoError, InvalidArgumentError
from ._prototypes import API_VERSION, PROTOTYPES

Option = str | int | float | bool

library = c.CDLL(str(Path(__file__).with_name("libcameo.so")))
# Its attribute `error` is what a callback on this thread raised, until the call around that callback has failed.
callback_failure = threading.local()


@functools.cache
def function(name: str) -> Any:
    """By its name without the prefix."""
    found = library[f"cameo_{name}"]
    found.restype, *found.argtypes = PROTOTYPES[name]
    return found


def raise_error(error: int) -> NoReturn:
    code, reason, message = (function(f"error_get_{part}")(error) for part in ("code", "reason", "message"))
    function("delete_error")(error)
    cause = vars(callback_failure).pop("error", None)
    _native.raise_interrupt()
    if cause and not isinstance(cause, Exception):
        raise cause
    raise BY_CODE[code](message.decode(errors="replace"), reason.decode()) from cause


def c_string(text: str | bytes) -> bytes:
    encoded = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    if b"\0" in encoded:
        raise InvalidArgumentError(f"{text!r} has a NUL", "invalid_argument")
    return encoded


def call(name: str, *arguments: Any) -> None:
    """Calls a function that can fail, without the GIL."""
    if error := function(name)(*[c_string(item) if isinstance(item, str) else item for item in arguments]):
        raise_error(error)


def get(kind: Any, name: str, *arguments: Any) -> Any:
    """Calls a function whose last parameter is an out parameter of the ctypes type `kind`."""
    out = kind()
    call(name, *arguments, c.byref(out))
    return out.value


def get_list(kind: Any, name: str, *arguments: Any) -> list[Any]:
    """Calls a function whose last parameters give an array and its length."""
    items = c.POINTER(kind)()
    count = get(c.c_size_t, name, *arguments, c.byref(items))
    return list(items[:count])


def get_bytes(name: str, *arguments: Any) -> bytes:
    """Calls a function whose last parameters give an address and a size."""
    data = c.c_void_p()
    size = get(c.c_size_t, name, *arguments, c.byref(data))
    return c.string_at(data, size)


def get_text(name: str, *arguments: Any) -> str:
    return str(get(c.c_char_p, name, *arguments).decode(errors="replace"))


def counted(kind: Any, items: Iterable[Any]) -> tuple[Any, int]:
    """The two arguments for an array."""
    listed = list(items)
    return (kind * len(listed))(*listed), len(listed)


class Handle:
    """Owns a handle of the C API. It can be passed to `call`."""

    def __init__(self, kind: str, address: int) -> None:
        self.address, self._as_parameter_, self._delete = address, c.c_void_p(address), function(f"delete_{kind}")

    def __del__(self) -> None:
        self._delete(self.address)

    def __reduce__(self) -> NoReturn:
        raise TypeError("Cameo's objects cannot be pickled or copied: pass the model's path, and load it there")


def make(kind: str, name: str, *arguments: Any) -> Handle:
    """Calls a function whose last parameter gives a new handle."""
    return Handle(kind, get(c.c_void_p, name, *arguments))


def set_options(kind: str, handle: Handle, options: Mapping[str, Option]) -> None:
    for key, value in options.items():
        call(f"{kind}_set_option", handle, key, str(value).lower() if isinstance(value, bool) else str(value))


def instruction_set() -> str:
    """The one that the kernels use on this machine: "avx512", "avx2", "neon" or "scalar"."""
    return str(function("get_instruction_set")().decode())


def backends() -> dict[str, CameoError | None]:
    """The values of the option `backend`, each with the reason why it cannot be used here, or None."""
    found: dict[str, CameoError | None] = {}
    while name := function("get_backend_name")(len(found)):
        try:
            call("check_backend", name)
            found[name.decode()] = None
        except CameoError as error:
            found[name.decode()] = error
    return found


VERSION: str = function("get_version")().decode()
RELEASE_OBJECT, HANDLE_SIGNALS = _native.initialize(
    function("get_api")(API_VERSION), raise_error, np.ndarray, np.asarray
)
_native.set_main_thread(threading.main_thread().ident or 0)
os.register_at_fork(after_in_child=lambda: _native.set_main_thread(threading.get_ident()))
