import numpy as np
from opcheck import check_op
from tensors import each_type, numbered


@each_type
def test_counts_elements(dtype):
    for shape in ((), (2, 0), (3, 5)):
        x = numbered(*shape, dtype=dtype)
        check_op("Size", [x], np.int64(x.size))
