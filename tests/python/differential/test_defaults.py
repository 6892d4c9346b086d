"""Exporters may write out an attribute at its default value, which must change nothing.

The nodes come from the generators of the other differential tests, and the defaults from the schemas of the standard
and of ONNX Runtime.
"""

import json
import subprocess
from collections import Counter

import numpy as np
from onnx import AttributeProto, defs, helper
from onnxruntime.capi._pybind_state import get_all_operator_schema

from binding import TOOL, CameoError
from generators import generators
from harness import Draw, Node, model_of
from support import assert_agree, run

MICROSOFT = "com.microsoft"
CONTRIB_SCHEMAS = {(schema.domain, schema.name): schema for schema in get_all_operator_schema()}

# Those that ONNX Runtime's schemas give only in words, or that its kernels assume.
UNSTATED = {
    "do_rotary": 0,
    "interleaved": 0,
    "is_packed_batching": 0,
    "kv_cache_bit_width": 0,
    "mask_filter_value": -10000.0,
    "mask_index_type": 1,
    "past_present_share_buffer": 0,
    "rotary_embedding_dim": 0,
    "rotary_interleaved": 0,
    "softcap": 0.0,
}


def defaults_of(domain, op_type, opset):
    if op_type == "MeanVarianceNormalization" and opset < 9:
        # The standard has dropped the schema of this experimental form.
        return {"normalize_variance": helper.make_attribute("", 1), "across_channels": helper.make_attribute("", 0)}
    if defs.has(op_type, opset, domain):
        attributes = defs.get_schema(op_type, opset, domain).attributes
        return {name: stated.default_value for name, stated in attributes.items() if stated.default_value.type}
    attributes = CONTRIB_SCHEMAS[domain, op_type].attributes if (domain, op_type) in CONTRIB_SCHEMAS else {}
    unstated = UNSTATED | {"scale": 1.0 if op_type == "RotaryEmbedding" else 0.0} if domain == MICROSOFT else {}
    defaults = {name: helper.make_attribute(name, unstated[name]) for name in attributes.keys() & unstated.keys()}
    stated = {name: AttributeProto.FromString(attribute._default_value) for name, attribute in attributes.items()}
    return defaults | {name: value for name, value in stated.items() if value.type}


def dynamic_quantize_lstm(draw):
    """It has no differential test, since ONNX Runtime rounds its state to 8 bits."""
    weights, recurrence = (draw.array([1, size, 8], np.uint8) for size in (3, 2))
    scale, zero = np.float32([0.1]), np.uint8([4])
    inputs = [draw.array([4, 1, 3]), weights, recurrence, *[None] * 5, scale, zero, scale, zero]
    return Node("DynamicQuantizeLSTM", inputs, {"hidden_size": 2}, opset=1, domain=MICROSOFT)


def single_nodes():
    yield model_of(Draw(0), dynamic_quantize_lstm(Draw(0)))
    for _, generate, parameters in generators():
        for seed in range(8):
            draw = Draw(seed)
            case = generate(draw, **parameters)
            model, feeds = model_of(draw, case) if isinstance(case, Node) else case
            if len(model.graph.node) > 1:
                break
            yield model, feeds


def test_attributes_at_their_defaults_change_nothing():
    tried, failures = Counter(), []
    for model, feeds in single_nodes():
        node = model.graph.node[0]
        opset = next(imported.version for imported in model.opset_import if imported.domain == node.domain)
        given = {attribute.name for attribute in node.attribute}
        missing = {
            name: value for name, value in defaults_of(node.domain, node.op_type, opset).items() if name not in given
        }
        try:
            expected = run(model, **feeds)
        except CameoError:
            continue  # Generators also draw a few invalid nodes.
        tried[node.domain, node.op_type] += 1
        for name, value in missing.items():
            node.attribute.append(value)
            node.attribute[-1].name = name
        try:
            assert_agree(run(model, **feeds), expected)
        except (AssertionError, CameoError) as error:
            failures.append(f"{node.op_type} of opset {opset} with {sorted(missing)}: {error}")
    assert not failures, "\n".join(sorted(set(failures)))

    listed = json.loads(subprocess.run([*TOOL, "operators", "--json"], capture_output=True, check=True).stdout)
    contrib = [row["op_type"] for row in listed if row["domain"] == MICROSOFT]
    assert not [name for name in contrib if defaults_of(MICROSOFT, name, 1) and not tried[MICROSOFT, name]]
