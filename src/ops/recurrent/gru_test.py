import pytest
import recurrentcheck as shared


@pytest.mark.parametrize("direction", shared.DIRECTIONS)
@pytest.mark.parametrize("linear", [0, 1])
def test_directions_lengths_and_layouts(direction, linear):
    shared.check_direction("GRU", direction, {"linear_before_reset": linear})


@pytest.mark.parametrize("check", [shared.check_types, shared.check_threads])
@pytest.mark.parametrize("linear", [0, 1])
def test_shared_behaviour(check, linear):
    check("GRU", {"linear_before_reset": linear})


@pytest.mark.parametrize("linear", [0, 1])
def test_activations_and_clip(linear):
    attributes = {
        "activations": ["HardSigmoid", "Softsign"],
        "clip": 0.75,
        "linear_before_reset": linear,
    }
    shared.check_against_ort("GRU", shared.make_inputs("GRU"), attributes)


def test_edges():
    shared.check_edges("GRU")
