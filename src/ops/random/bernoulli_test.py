import numpy as np
from mathcheck import onnx_type, types_of
from opcheck import check_op, run_op


def test_frequencies():
    chances = np.float32([0.02, 0.25, 0.5, 0.9])
    (y,) = run_op("Bernoulli", [np.tile(chances, (20000, 1))], {"seed": 1.0})
    assert set(y.ravel()) == {0, 1}
    np.testing.assert_allclose(y.mean(0), chances, atol=0.012)


def test_certain_outcomes_in_every_type():
    x = np.arange(1500) % 2
    for dtype in types_of("Bernoulli", "T1"):
        check_op("Bernoulli", [x.astype(dtype)], x.astype(dtype))
    for dtype in types_of("Bernoulli", "T2"):
        check_op("Bernoulli", [x.astype(float)], x.astype(dtype), {"dtype": onnx_type(dtype)})
