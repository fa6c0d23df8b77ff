import numpy as np
import pytest
from modeltext import floats, op_types, optimized
from opcheck import LEVELS, ints, load, make_model, node


@pytest.mark.parametrize(
    ("producer", "x", "addend", "dropped"),
    [
        ("Neg", ints(1, 2), ints(0), True),
        ("Neg", ints(1, 2), ints(0, 0), True),
        ("Neg", floats(0, 1), floats(-0.0), True),
        ("Abs", floats(-0.0, 1), floats(0), True),
        ("Neg", floats(0, 1), floats(0), False),  # -0 + 0 is +0
        ("Neg", ints(1, 2), ints(0, 1), False),
        ("Neg", ints(1, 2), ints(-(2**63)), False),
        ("Neg", ints(1), ints(0, 0), False),
        ("Neg", ints(1), ints(), False),
        ("Neg", ints(1, 2), ints(0).reshape(1, 1), False),
        ("Abs", floats(0, 1), floats(1e-45), False),
    ],
)
def test_only_what_changes_no_bit_and_no_shape(producer, x, addend, dropped):
    nodes = [node(producer, ["x"], ["t"]), node("Add", ["zero", "t"], ["y"])]
    model = make_model(nodes, {"x": x}, ["y"], {"zero": addend}, static=True)
    assert ("Add" not in op_types(optimized(model).graph)) == dropped
    want = addend + (np.abs(x) if producer == "Abs" else -x)
    for level in LEVELS:
        [y] = load(model, level).run(None, {"x": x})
        assert (y.shape, y.tobytes()) == (want.shape, want.tobytes())


def test_unknown_length_may_be_one():
    model = make_model(
        [node("Add", ["x", "zero"], ["y"])], {"x": ints(1)}, ["y"], {"zero": ints(0, 0)}
    )
    assert load(model).run(None, {"x": ints(7)})[0].tolist() == [7, 7]
