import numpy as np
import pytest
from opcheck import check_op, check_op_fails, ints
from tensors import INT64_MAX, each_type, numbered


@each_type
@pytest.mark.parametrize(("mode", "starts"), [("linear", [3, 0]), ("circular", [4, INT64_MAX])])
def test_each_batch_has_its_own_place(dtype, mode, starts):
    cache, update = numbered(2, 3, 5, 2, dtype=dtype), numbered(2, 3, 2, 2, dtype=dtype, start=99)
    expected = cache.copy()
    for batch, start in enumerate(starts):
        expected[batch][:, [start % 5, (start + 1) % 5]] = update[batch]
    check_op("TensorScatter", [cache, update, ints(*starts)], expected, {"mode": mode})


def test_without_indices_the_start_is_written():
    inputs = [numbered(1, 3), np.float32([[9]])]
    check_op("TensorScatter", inputs, np.float32([[9, 2, 3]]), {"axis": 1})


def test_wrong_inputs():
    cache, update = numbered(1, 3, 2), numbered(1, 2, 2)
    for start in (2, -1, INT64_MAX):
        check_op_fails("TensorScatter", [cache, update, ints(start)], "do not fit")
    check_op_fails("TensorScatter", [update, cache], "room for 2")
    check_op_fails("TensorScatter", [cache, numbered(1, 2, 3)], "on axis 1 only")
    check_op_fails("TensorScatter", [cache, update], "batch axis", {"axis": 0})
