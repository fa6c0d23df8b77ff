import numpy as np
from opcheck import check_op, check_op_fails, ints
from tensors import INT64_MIN, numbered, random_cases


def test_matches_numpy():
    for generator, x in random_cases(36):
        batch = int(generator.integers(x.ndim))
        lengths = np.array(x.shape[batch : generator.integers(batch, x.ndim) + 1])
        shape = (*x.shape[:batch], *generator.integers(1, 4, generator.integers(3)))
        indices = generator.integers(-lengths, lengths, (*shape, len(lengths)))
        places = (*np.indices(shape)[:batch], *np.moveaxis(indices, -1, 0))
        check_op("GatherND", [x, indices], np.asarray(x[places], x.dtype), {"batch_dims": batch})


def test_int32_and_empty_indices():
    x = numbered(2, 3)
    check_op("GatherND", [x, np.int32([[1, -1]])], np.float32([6]))
    check_op("GatherND", [x, np.zeros((0, 1), np.int64)], numbered(0, 3), opset=11)


def test_wrong_indices():
    x = numbered(2, 3)
    check_op_fails("GatherND", [x, ints(0, 3)], "index 3 is out of range")
    check_op_fails("GatherND", [x, ints(INT64_MIN)], "out of range")
    check_op_fails("GatherND", [x, ints(0, 0, 0)], "3 coordinates")
    check_op_fails("GatherND", [x, np.zeros((3, 1), np.int64)], "batch", {"batch_dims": 1})
    check_op_fails("GatherND", [x, ints(0)], "more than", {"batch_dims": -1})
