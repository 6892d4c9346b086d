"""Exceptions: one class for each of the C API's codes."""

from typing import ClassVar


class CameoError(Exception):
    """`code` is the kind of failure, numbered as in gRPC. `reason` is a stable name for its cause."""

    code: ClassVar[int] = 3

    def __init__(self, message: str, reason: str = "custom_operator") -> None:
        super().__init__(message)
        self.reason = reason


class CancelledError(CameoError):
    code = 1


class InvalidArgumentError(CameoError, ValueError):
    code = 3


class DeadlineExceededError(CameoError, TimeoutError):
    code = 4


class NotFoundError(CameoError, LookupError):
    code = 5


class AlreadyExistsError(CameoError):
    code = 6


class PermissionDeniedError(CameoError):
    code = 7


class ResourceExhaustedError(CameoError):
    code = 8


class FailedPreconditionError(CameoError):
    code = 9


class OutOfRangeError(CameoError):
    code = 11


class UnimplementedError(CameoError, NotImplementedError):
    code = 12


class InternalError(CameoError):
    """A bug in Cameo."""

    code = 13


class UnavailableError(CameoError):
    code = 14


class DataLossError(CameoError):
    code = 15


BY_CODE = {kind.code: kind for kind in CameoError.__subclasses__()}
