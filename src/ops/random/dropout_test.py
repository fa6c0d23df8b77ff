import numpy as np
import pytest
from mathcheck import types_of
from opcheck import assert_same, check_op, check_op_fails, run_op, sample


@pytest.mark.parametrize(
    ("opset", "attributes", "mask"),
    [
        (1, {"is_test": 1}, np.float32),
        (7, {}, np.float32),
        (10, {"ratio": 0.3}, bool),
        (22, {}, bool),
    ],
)
def test_inference_changes_nothing(opset, attributes, mask):
    x = sample(3, 700)
    check_op("Dropout", [x], x, attributes, opset=opset)
    check_op("Dropout", [x], [x, np.ones(x.shape, mask)], attributes, opset=opset)


def test_the_ratio_counts_only_in_training():
    x = sample(5)
    check_op("Dropout", [x, np.float32(7), np.array(False)], x)
    check_op("Dropout", [x, np.float32(0), np.array(True)], [x, np.ones(5, bool)])
    check_op_fails("Dropout", [x, np.float32(1), np.array(True)], r"ratio must be in \[0, 1\)")


@pytest.mark.parametrize("dtype", types_of("Dropout"), ids=str)
def test_training_scales_what_it_keeps(dtype):
    x = sample(20000, dtype=dtype)
    y, mask = run_op("Dropout", [x, np.array(0.75, dtype), np.array(True)], {"seed": 1}, outputs=2)
    assert mask.mean() == pytest.approx(0.25, abs=0.012)
    assert_same(y, (x.astype(float) * 4 * mask).astype(dtype), 0, 0)


def test_opset_6_trains_by_default():
    x = sample(200)
    y, mask = run_op("Dropout", [x], outputs=2, opset=6)
    assert set(mask) == {0, 1}
    assert_same(y, x * mask * 2)
