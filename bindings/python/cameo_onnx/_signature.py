"""A built model's inputs and outputs, and running one of its clones with them."""

from collections.abc import Iterable, Mapping
from typing import Any

from . import _native
from ._arrays import NUMPY_TYPES, TYPE_NAMES
from ._errors import InvalidArgumentError
from ._library import Handle, call, make
from ._ports import Port
from ._profile import Profile, read_profile
from ._text import Encoding
from ._values import from_value, to_value, writable

Inputs = Mapping[str, Any] | Encoding

NUMPY_TYPE_NAMES = {TYPE_NAMES[number] for number in NUMPY_TYPES}


class Signature:
    def __init__(self, inputs: Iterable[Port], outputs: Iterable[Port], state_outputs: Iterable[str] = ()) -> None:
        outputs, states = list(outputs), set(state_outputs)
        self.inputs = {port.name: port for port in inputs}
        self.default_outputs = [port.name for port in outputs if port.name not in states]
        plain = (port for port in outputs if port.kind == "tensor" and not port.optional)
        self.array_outputs = {port.name for port in plain if port.dtype in NUMPY_TYPE_NAMES}

    def set_inputs(self, model: Handle, inputs: Inputs) -> None:
        if isinstance(inputs, Encoding):
            return call("model_set_encoding", model, inputs._handle)
        for name, value in inputs.items():
            try:
                if not _native.set_input(model.address, name, value):
                    converted = to_value(value, self.inputs.get(name) or Port(name, None, None, None))
                    call("model_set_input_value", model, name, converted)
            except InvalidArgumentError as error:
                raise self._with_advice(error, name, value) from error.__cause__

    def _with_advice(self, error: InvalidArgumentError, name: str, value: Any) -> InvalidArgumentError:
        port, message = self.inputs.get(name), str(error)
        if not message.startswith("the input"):
            message = f'the input "{name}": {message}'
        elif error.reason == "type_mismatch" and port and port.dtype in NUMPY_TYPE_NAMES and port.kind == "tensor":
            message += "" if value is None else f'; convert it with np.asarray(x, "{port.dtype}")'
        elif message.endswith("batch dim of 1 in front"):
            message += ", with x[None]"
        return InvalidArgumentError(message, error.reason)

    def take_outputs(self, model: Handle, names: Iterable[str] | None) -> dict[str, Any]:
        if isinstance(names, str):
            raise TypeError(f"outputs must be a list of names, such as [{names!r}]")
        results = {}
        for name in self.default_outputs if names is None else names:
            if name in results:
                continue
            if name in self.array_outputs:
                results[name] = _native.take_output(model.address, name)
            else:
                results[name] = writable(from_value(make("value", "model_get_output_value", model, name)))
        return results

    def run(self, model: Handle, inputs: Inputs, outputs: Iterable[str] | None, options: Handle) -> dict[str, Any]:
        self.set_inputs(model, inputs)
        _native.run(model.address, options.address)
        return self.take_outputs(model, outputs)

    def profile(self, model: Handle, inputs: Inputs, outputs: Iterable[str] | None, options: Handle) -> Profile:
        self.set_inputs(model, inputs)
        timeline = make("timeline", "model_run_timed", model, options)
        return read_profile(timeline, self.take_outputs(model, outputs))
