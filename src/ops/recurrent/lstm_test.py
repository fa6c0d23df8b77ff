import pytest
import recurrentcheck as shared
from opcheck import check_op_fails, sample


@pytest.mark.parametrize("direction", shared.DIRECTIONS)
def test_directions_lengths_and_layouts(direction):
    shared.check_direction("LSTM", direction)


@pytest.mark.parametrize("check", [shared.check_types, shared.check_threads, shared.check_edges])
def test_shared_behaviour(check):
    check("LSTM")


@pytest.mark.parametrize("peepholes", [None, sample(2, 33) / 2])
@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"clip": 0.5},
        {"input_forget": 1},
        {
            "activations": ["Sigmoid", "LeakyRelu", "Tanh", "HardSigmoid", "Tanh", "ScaledTanh"],
            "activation_alpha": [0.1, 0.3, 0.7],
            "activation_beta": [0.4, 1.5],
        },
    ],
)
@pytest.mark.parametrize("lengths", [[5], [5, 2, 3]])
def test_variants_of_the_cell(peepholes, attributes, lengths):
    inputs = [*shared.make_inputs("LSTM", "bidirectional", 5, len(lengths), 11, lengths), peepholes]
    shared.check_against_ort("LSTM", inputs, {"direction": "bidirectional", **attributes})


def test_errors():
    inputs = shared.make_inputs("LSTM")
    check_op_fails("LSTM", [*inputs, sample(1, 32)], "P must have shape")
    check_op_fails("LSTM", [*inputs[:6], sample(1, 2, 11)], "initial_c must have shape")
