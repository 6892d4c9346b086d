"""OrtValue and IOBinding. Arrays already go in and out without a copy, so these only hold them."""

from typing import Any

import numpy as np

from .._arrays import TYPE_NAMES, Array, as_array, dtype_number
from .._errors import InvalidArgumentError, UnimplementedError
from .metadata import tensor_type


def check_device(device_type: str) -> None:
    if device_type != "cpu":
        raise UnimplementedError(f"Cameo's values are on the 'cpu', not on {device_type!r}", "unsupported")


class OrtValue:
    def __init__(self, value: Any) -> None:
        self._value = value

    @staticmethod
    def ortvalue_from_numpy(numpy_obj: Any, device_type: str = "cpu", device_id: int = 0) -> "OrtValue":
        check_device(device_type)
        return OrtValue(as_array(numpy_obj))

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: list[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        return OrtValue.ortvalue_from_numpy(np.zeros(shape, element_type), device_type)

    def numpy(self) -> Array:
        return as_array(self._value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._value, dtype) if copy else np.asarray(self._value, dtype)

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        return tensor_type(TYPE_NAMES[dtype_number(self.numpy().dtype)])

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def update_inplace(self, np_arr: Array) -> None:
        own = self.numpy()
        if (own.dtype, own.shape) != (np_arr.dtype, np_arr.shape):
            found, wanted = (f"{array.dtype}{list(array.shape)}" for array in (np_arr, own))
            raise InvalidArgumentError(f"the OrtValue is {wanted}, but was given {found}", "shape_mismatch")
        own[...] = np_arr


class IOBinding:
    def __init__(self, session: object = None) -> None:
        self._inputs: dict[str, Any] = {}
        # None where the run is to allocate the output.
        self._targets: dict[str, OrtValue | None] = {}
        self._outputs: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue._value

    def bind_output(self, name: str, device_type: str = "cpu", device_id: int = 0) -> None:
        check_device(device_type)
        self._targets[name] = None

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._targets[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        return list(self._outputs)

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [value._value.copy() for value in self._outputs]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """The CPU has nothing to wait for."""

    def synchronize_outputs(self) -> None:
        """The CPU has nothing to wait for."""

    def _receive(self, results: list[Any]) -> None:
        for target, result in zip(self._targets.values(), results, strict=True):
            if target:
                target.update_inplace(result)
        self._outputs = [
            target or OrtValue(result) for target, result in zip(self._targets.values(), results, strict=True)
        ]
