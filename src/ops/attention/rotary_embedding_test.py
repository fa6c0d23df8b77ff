import numpy as np
import pytest
from mathcheck import types_of
from opcheck import check_op, check_op_fails, run_reference, sample

OP = "RotaryEmbedding"


@pytest.mark.parametrize("shape", [(2, 3, 5, 22), (2, 5, 66)])
@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("rotated", [0, 6])
def test_matches_the_reference(shape, interleaved, rotated):
    attributes = {"num_heads": 3, "interleaved": interleaved, "rotary_embedding_dim": rotated}
    x, pairs = sample(*shape), (rotated or 22) // 2
    for batch in (1, 2):
        indexed = [sample(10, pairs), sample(10, pairs, seed=1), sample(batch, 5, dtype=np.int64)]
        check_op(OP, [x, *indexed], run_reference, attributes)
    check_op(OP, [x, sample(2, 5, pairs), sample(2, 5, pairs, seed=1)], run_reference, attributes)


@pytest.mark.parametrize("dtype", types_of(OP))
def test_a_quarter_turn_in_every_type(dtype):
    inputs = [np.array([[[[1, 2]]]], dtype), np.zeros((1, 1, 1), dtype), np.ones((1, 1, 1), dtype)]
    check_op(OP, inputs, np.array([[[[-2, 1]]]], dtype), opset=23)


def test_empty_and_errors():
    x, cache, ids = sample(1, 1, 2, 4), sample(3, 2), np.int64([[0, 1]])
    check_op(OP, [x[:, :, :0], cache, cache, ids[:, :0]], x[:, :, :0])
    check_op_fails(OP, [x, cache, cache, ids + 2], "position 3 is out of range")
    check_op_fails(OP, [x, cache, cache[:2], ids], "one shape")
    check_op_fails(OP, [x, cache, cache, np.int64([[0, 1, 2]])], "position_ids has shape")
    check_op_fails(OP, [x[0], cache, cache, ids], "num_heads")
    for rotated in (3, 6):
        check_op_fails(
            OP, [x, cache, cache, ids], "even and at most", {"rotary_embedding_dim": rotated}
        )
