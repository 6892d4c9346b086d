from collections.abc import Callable
from typing import Any, NoReturn

from numpy.typing import NDArray

def initialize(
    api: int, raise_error: Callable[[int], NoReturn], ndarray: type, as_array: Callable[[Any], Any], /
) -> tuple[int, int]:
    """Returns the addresses of a release callback for `retain`, and of an abort callback that runs signal handlers."""

def set_main_thread(ident: int, /) -> None: ...
def raise_interrupt() -> None:
    """Raises what a signal handler raised inside the abort callback, if anything."""

def retain(context: object, /) -> int: ...
def view(array: object, writable: bool, /) -> int:
    """A new tensor over an ndarray's memory; 0 for any other object, or a type or layout that needs converting."""

def to_array(tensor: int, writable: bool, /) -> NDArray[Any] | None:
    """An array over the tensor's memory; None if NumPy lacks its type."""

def set_input(model: int, name: str, array: object, /) -> bool:
    """False where `view` would give 0."""

def run(model: int, options: int, /) -> None: ...
def take_output(model: int, name: str, /) -> NDArray[Any]:
    """The output must be a tensor of a type that NumPy has."""

def clear(model: int, /) -> None: ...
