import numpy as np
import pytest
from mathcheck import in_doubles, tolerance, types_of
from opcheck import check_op, check_op_fails, sample


@pytest.mark.parametrize("dtype", types_of("GroupedMatMul"))
@pytest.mark.parametrize("rows, depth, columns", [(9, 17, 21), (3, 2, 5), (0, 2, 3), (2, 0, 3)])
def test_each_row_meets_its_groups(dtype, rows, depth, columns):
    x, w, b = (sample(*s, dtype=dtype) for s in ((rows, depth), (4, depth, columns), (4, columns)))
    groups = sample(rows, 2, dtype=np.int32) % 3
    y = in_doubles(lambda x, w, b: np.einsum("mk,mskn->msn", x, w[groups]) + b[groups], x, w, b)
    check_op("GroupedMatMul", [x, w, groups, b], y, **tolerance(dtype))
    inputs = [x, w.transpose(0, 2, 1).copy(), groups.astype(np.int64), b]
    check_op("GroupedMatMul", inputs, y, {"transB": 1}, **tolerance(dtype))


def test_errors():
    x, w = sample(1, 2), sample(3, 2, 4)
    for index in (-1, 3):
        check_op_fails("GroupedMatMul", [x, w, np.int64([[index]])], "out of range for 3 groups")
    check_op_fails("GroupedMatMul", [sample(1, 3), w, np.int64([[0]])], "depths")
    check_op_fails("GroupedMatMul", [x, w, np.int64([[0], [0]])], "rows")
    check_op_fails("GroupedMatMul", [x, w, np.int64([[0]]), sample(3, 3)], "bias must have shape")
