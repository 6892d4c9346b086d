"""What concerns the whole process: providers and logging."""

import logging
import warnings
from collections.abc import Iterable
from typing import Any

from .._model import logger

CPU = "CPUExecutionProvider"
Providers = Iterable[str | tuple[str, dict[str, Any]]]


def get_available_providers() -> list[str]:
    return [CPU]


def get_all_providers() -> list[str]:
    return [CPU]


def get_device() -> str:
    return "CPU"


def warn_of_missing(providers: Providers | None) -> None:
    for provider in [providers] if isinstance(providers, str) else providers or ():
        if (name := provider if isinstance(provider, str) else provider[0]) != CPU:
            warnings.warn(f"Cameo has no provider {name!r}, and uses {CPU!r}", stacklevel=3)


def set_default_logger_severity(severity: int) -> None:
    """From 0, verbose, to 4, fatal. It sets the level of the logger "cameo_onnx"."""
    logger.setLevel([logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL][severity])


def set_default_logger_verbosity(verbosity: int) -> None:
    """Cameo has no verbose messages."""


def disable_telemetry_events() -> None:
    """Cameo has no telemetry."""
