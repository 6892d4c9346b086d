import numpy as np
import pytest

from harness import Node, differential

# The gates, activations and outputs of each.
KINDS = {"RNN": (1, 1, 2), "GRU": (3, 2, 2), "LSTM": (4, 3, 3)}
# How many of alpha and beta each takes.
ACTIVATIONS = {"Relu": 0, "Tanh": 0, "Sigmoid": 0, "Softsign": 0, "Softplus": 0, "LeakyRelu": 1, "Elu": 1}
ACTIVATIONS |= {"ThresholdedRelu": 1, "Affine": 2, "ScaledTanh": 2, "HardSigmoid": 2}


def layer(draw, op_type, dtype=np.float32, layout=0):
    gates, _, outputs = KINDS[op_type]
    direction = draw.pick("forward", "reverse", "bidirectional")
    steps, batch, features, size = draw.int(1, 5), draw.size(), draw.size(), draw.pick(draw.size(), 40)
    passes, order = 2 if direction == "bidirectional" else 1, -1 if layout else 1

    def values(*dims, required=False):
        return draw.array(dims, dtype, -0.3, 0.3) if required or draw.chance() else None

    inputs = [draw.array([*[steps, batch][::order], features], dtype)]
    inputs += [values(passes, gates * size, depth, required=True) for depth in (features, size)]
    inputs += [values(passes, 2 * gates * size), None, values(*[passes, batch][::order], size)]
    if op_type == "LSTM":
        inputs += [values(*[passes, batch][::order], size), values(passes, 3 * size)]
    attributes = {"hidden_size": size, "direction": direction, "layout": layout or None}
    attributes["linear_before_reset"] = draw.int(0, 1) if op_type == "GRU" else None
    return Node(op_type, inputs, attributes, outputs=draw.int(1, outputs))


@pytest.mark.parametrize("op_type", KINDS)
@differential
def test_lengths_activations_and_clipping(draw, op_type):
    node = layer(draw, op_type)
    node.opset, (steps, batch, _), passes = draw.pick(7, 14, 22), node.inputs[0].shape, len(node.inputs[1])
    node.inputs[4] = draw.pick(None, draw.array([batch], np.int32, 0, steps))
    node.attributes["clip"] = draw.pick(None, 0.4)
    node.attributes["input_forget"] = draw.int(0, 1) if op_type == "LSTM" else None
    if draw.chance(0.7):
        # ONNX Runtime gives each direction of an RNN its own alpha and beta, even if it takes none.
        choices = [name for name, takes in ACTIVATIONS.items() if takes == 2 or (op_type, passes) != ("RNN", 2)]
        names = node.attributes["activations"] = [draw.pick(*choices) for _ in range(KINDS[op_type][1] * passes)]
        for number, attribute in enumerate(["activation_alpha", "activation_beta"]):
            values = [draw.pick(0.1, 0.3, 0.6) for name in names if ACTIVATIONS[name] > number]
            node.attributes[attribute] = values or None
    return node


@pytest.mark.parametrize("op_type", KINDS)
@differential
def test_types_and_layouts(draw, op_type):
    return layer(draw, op_type, draw.pick(np.float16, np.float32, np.float64), draw.int(0, 1))
