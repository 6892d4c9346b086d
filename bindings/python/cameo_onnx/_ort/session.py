"""InferenceSession."""

import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._errors import CameoError, FailedPreconditionError, InvalidArgumentError, NotFoundError
from .._model import Model
from .._model_data import ModelData, Source
from .._operators import Shape
from .._ports import Port
from .._run_options import RunOptions
from .metadata import ModelMetadata, NodeArg, model_metadata, node_arg, output_arg
from .options import SessionOptions
from .process import CPU, Providers, warn_of_missing
from .profiler import Profiler
from .values import IOBinding, OrtValue

Feed = Mapping[str, Any]
Names = Sequence[str] | None

SHRINK_ARENA = "memory.enable_memory_arena_shrinkage"


class InferenceSession:
    """As ONNX Runtime's class of this name. Threads may share it."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[dict[str, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        options = self._options = sess_options or SessionOptions()
        warn_of_missing(providers)
        if options.optimized_model_filepath:
            warnings.warn("Cameo writes no optimized model: load the original each time", stacklevel=2)
        folder = options._entries.get("session.model_external_initializers_file_folder_path")
        data = ModelData(path_or_bytes, folder=folder)

        def fixed(port: Port) -> Port:
            sizes = (options._fixed_dims.get(dim, dim) if isinstance(dim, str) else dim for dim in port.shape or ())
            return port if port.shape is None else replace(port, shape=tuple(sizes))

        inputs = [fixed(port) for port in data.inputs]
        self._shapes = {
            port.name: port.shape or () for port, own in zip(inputs, data.inputs, strict=True) if port != own
        }
        self._model_options = options._for_model()
        self._model = Model(data, shapes=self._shapes, **self._model_options)
        self._inputs, self._initializers = inputs, data.overridable_inputs
        inferred = {port.name: port for port in self._model.outputs}
        self._outputs = [(port, inferred[port.name]) for port in data.outputs]
        self._output_names = [port.name for port in data.outputs]
        self._keeps_memory = options.enable_cpu_mem_arena
        self._profiler = Profiler(options.profile_file_prefix) if options.enable_profiling else None
        # Cameo fixes these when it builds a model: inputs that have an initializer, and scalars, for which ONNX Runtime
        # takes any dims. A run that gives them otherwise needs a variant of the model.
        self._scalars = [port.name for port in inputs if port.shape == ()]
        self._data = data if self._scalars or self._initializers else None
        self._variants: dict[tuple[Any, ...], Model] = {}

    def _variant_for(self, data: ModelData, feed: Feed) -> Model:
        def any_dims(name: str) -> Shape:
            return (None,) * np.ndim(feed[name])

        shapes = {name: any_dims(name) for name in self._scalars if name in feed and np.ndim(feed[name])}
        shapes |= {port.name: port.shape or any_dims(port.name) for port in self._initializers if port.name in feed}
        if not shapes:
            return self._model
        if (key := tuple(shapes.items())) not in self._variants:
            self._variants[key] = Model(data, shapes=self._shapes | shapes, **self._model_options)
        return self._variants[key]

    def run(self, output_names: Names, input_feed: Feed, run_options: RunOptions | None = None) -> list[Any]:
        model = self._variant_for(self._data, input_feed) if self._data else self._model
        names = output_names or self._output_names
        try:
            if profiler := self._profiler:
                profile = model.profile(input_feed, names, run_options)
                profiler.record(profile)
                results = profile.outputs
            else:
                results = model.run(input_feed, names, run_options)
        except (
            NotFoundError,
            FailedPreconditionError,
        ) as error:  # scripts catch these as InvalidArgument or ValueError
            raise InvalidArgumentError(str(error), error.reason) from error.__cause__
        finally:
            if not self._keeps_memory or (run_options and run_options._entries.get(SHRINK_ARENA)):
                model.release_memory()
        return [results[name] for name in names]

    def run_async(
        self,
        output_names: Names,
        input_feed: Feed,
        callback: Callable[[list[Any], Any, str], None],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        def work() -> None:
            try:
                results, problem = self.run(output_names, input_feed, run_options), ""
            except CameoError as error:
                results, problem = [], str(error)
            callback(results, user_data, problem)

        threading.Thread(target=work).start()

    def run_with_ort_values(
        self, output_names: Names, input_dict_ort_values: Mapping[str, OrtValue], run_options: RunOptions | None = None
    ) -> list[OrtValue]:
        feed = {name: value._value for name, value in input_dict_ort_values.items()}
        return [OrtValue(result) for result in self.run(output_names, feed, run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if not iobinding._targets:
            raise InvalidArgumentError("no output is bound", "invalid_argument")
        iobinding._receive(self.run(list(iobinding._targets), iobinding._inputs, run_options))

    def get_inputs(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [output_arg(*pair) for pair in self._outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._initializers]

    def get_modelmeta(self) -> ModelMetadata:
        return model_metadata(self._model.metadata)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}}

    def set_providers(self, providers: Providers | None = None, provider_options: object = None) -> None:
        warn_of_missing(providers)

    def enable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    def disable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    def end_profiling(self) -> str:
        """Writes the profile, and returns its path."""
        profiler, self._profiler = self._profiler, None
        return profiler.write() if profiler else ""

    def get_profiling_start_time_ns(self) -> int:
        return self._profiler.start_ns if self._profiler else 0
