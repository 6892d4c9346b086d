import numpy as np
import pytest

from binding import INVALID_ARGUMENT, UNIMPLEMENTED, Model
from support import assert_agree, noise, parse, refused, run, run_peer

WEIGHTS = {"w": noise(1, 12, 2), "r": noise(1, 12, 3), "b": noise(1, 24)}


def lstm(settings="hidden_size=3", inputs="", rest="", **weights):
    text = f"g (float[T, N, 2] x {inputs}) => (y, h, c) {{ y, h, c = LSTM<{settings}>(x, w, r, b {rest}) }}"
    return parse(text, **WEIGHTS | weights)


@pytest.mark.parametrize(
    ("settings", "alpha", "beta"), [("", 0.2, 0.5), (", activation_alpha=[0.3], activation_beta=[0.4]", 0.3, 0.4)]
)
def test_gates_of_hard_sigmoid(settings, alpha, beta):
    x, state, memory, history = noise(4, 2, 2), np.zeros((2, 3), np.float32), 0, []
    for step in x:
        gates = np.split(
            step @ WEIGHTS["w"][0].T + state @ WEIGHTS["r"][0].T + WEIGHTS["b"].reshape(2, 12).sum(0), 4, 1
        )
        admitted, shown, kept = (np.clip(alpha * gate + beta, 0, 1) for gate in gates[:3])
        memory = kept * memory + admitted * np.tanh(gates[3])
        history.append(state := shown * np.tanh(memory))
    model = lstm(f'hidden_size=3, activations=["HardSigmoid", "Tanh", "Tanh"]{settings}')
    assert_agree(run(model, x=x), [np.stack(history)[:, None], state[None], memory[None]])


def test_the_first_outputs_may_be_left_out():
    model, x = lstm(), noise(5, 2, 2)
    expected = run_peer(model, {"x": x})[2:]
    model.graph.node[0].output[:2] = ["", ""]
    del model.graph.output[:2]
    assert_agree(run(model, x=x), expected)


def test_a_sequence_can_be_fed_in_pieces():
    model, x = Model(lstm(inputs=", float[1, N, 3] h0, float[1, N, 3] c0", rest=', "", h0, c0')), noise(6, 2, 2)
    h = c = np.zeros((1, 2, 3), np.float32)
    for piece in np.split(x, [1, 4]):
        _, h, c = model.run({"x": piece, "h0": h, "c0": c})
    assert_agree([h, c], run_peer(lstm(), {"x": x})[1:])


@pytest.mark.parametrize(("steps", "batch"), [(0, 2), (3, 0)])
def test_an_empty_input_gives_zeros(steps, batch):
    expected = [np.zeros(dims, np.float32) for dims in [(steps, 1, batch, 3), (1, batch, 3), (1, batch, 3)]]
    assert_agree(run(lstm(), x=noise(steps, batch, 2)), expected)


@pytest.mark.parametrize(
    ("lengths", "message"), [([1, 5], "length of 5"), ([-1, 2], "length of -1"), ([2], "sequence lengths do not fit")]
)
def test_lengths_that_do_not_fit_are_refused(lengths, message):
    with refused(INVALID_ARGUMENT, message):
        run(lstm(inputs=", int32[L] lengths", rest=", lengths"), x=noise(4, 2, 2), lengths=np.int32(lengths))


def test_an_initial_state_of_another_batch_is_refused():
    with refused(INVALID_ARGUMENT, "initial states do not fit a batch of 2"):
        run(lstm(inputs=", float[1, M, 3] h0", rest=', "", h0'), x=noise(4, 2, 2), h0=noise(1, 1, 3))


@pytest.mark.parametrize(
    ("settings", "code", "message"),
    [
        ("hidden_size=4", INVALID_ARGUMENT, r"input 1 has the dims \[1, 12, 2\], not \[1, 16, 2\]"),
        ("hidden_size=0", INVALID_ARGUMENT, "hidden_size"),
        ('direction="bidirectional"', INVALID_ARGUMENT, r"not \[2, 12, 2\]"),
        ('direction="sideways"', UNIMPLEMENTED, "sideways"),
        ('activations=["Tanh"]', INVALID_ARGUMENT, "names 1 activations, and needs 3"),
        ('activations=["Tanh", "Gelu", "Tanh"]', UNIMPLEMENTED, "Gelu"),
        ("clip=-1.0", INVALID_ARGUMENT, "clip"),
        ("linear_before_reset=1", UNIMPLEMENTED, "linear_before_reset"),
    ],
)
def test_bad_attributes_are_refused(settings, code, message):
    with refused(code, message):
        Model(lstm(settings))
