"""Ports and metadata, in ONNX Runtime's forms."""

from dataclasses import dataclass

from .._ports import Port

TYPE_NAMES: dict[str | None, str] = {"float32": "float", "float64": "double"}


def tensor_type(dtype: str | None) -> str:
    return f"tensor({TYPE_NAMES.get(dtype, dtype)})"


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


def node_arg(port: Port) -> NodeArg:
    described = tensor_type(port.dtype)
    if port.key_dtype:
        described = f"map({port.key_dtype},{described})"
    if port.kind in ("sequence", "map_sequence"):
        described = f"seq({described})"
    return NodeArg(port.name, f"optional({described})" if port.optional else described, list(port.shape or ()))


def output_arg(declared: Port, inferred: Port) -> NodeArg:
    """A dim that varies keeps the name that the model declares for it."""
    described = node_arg(inferred)
    if declared.shape is None or (inferred.shape is not None and len(inferred.shape) != len(declared.shape)):
        return described
    pairs = zip(inferred.shape or declared.shape, declared.shape, strict=True)
    shape = [found if isinstance(found, int) or stated is None else stated for found, stated in pairs]
    return NodeArg(described.name, described.type, shape)


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def model_metadata(entries: dict[str, str]) -> ModelMetadata:
    custom = dict(entries)

    def header(name: str) -> str:
        return custom.pop(f"onnx.{name}", "")

    header("producer_version")
    # ONNX Runtime's number for a model that has none.
    version = int(header("model_version") or 2**63 - 1)
    names = header("producer_name"), header("graph_name"), header("domain")
    return ModelMetadata(*names, header("doc_string"), header("graph_doc_string"), version, custom)
