import numpy as np
import pytest
from mathcheck import in_doubles, tolerance, types_of
from opcheck import check_op, check_op_fails, ints, run_reference, sample

NLL, SCE = "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"


@pytest.mark.parametrize("op, outputs", [(NLL, 1), (SCE, 1), (SCE, 2)])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_weights_and_ignored_labels(op, outputs, reduction):
    for shape in ((6, 5), (3, 5, 2, 4)):
        labels = sample(shape[0], *shape[2:], dtype=np.int32) % 5
        inputs = [sample(*shape), labels, sample(5) + 3]
        attributes = {"reduction": reduction, "ignore_index": 2}
        check_op(op, inputs, run_reference, attributes, outputs=outputs, opset=13)


@pytest.mark.parametrize("dtype", types_of(SCE))
def test_every_type(dtype):
    x, labels = sample(3, 21, dtype=dtype), ints(0, 20, 7)
    y = in_doubles(lambda x: np.log(np.exp(x).sum(1)) - x[range(3), labels], x)
    check_op(SCE, [x, labels], y, {"reduction": "none"}, **tolerance(dtype))


@pytest.mark.parametrize("op", [NLL, SCE])
def test_empty_batch_and_errors(op):
    check_op(op, [sample(0, 3), ints()], np.float32(0), {"reduction": "sum"}, opset=12)
    check_op(op, [sample(0, 3), ints()], np.float32(np.nan))
    for label in (-1, 3):
        check_op_fails(op, [sample(1, 3), ints(label)], "out of range for 3 classes")
    check_op_fails(op, [sample(2, 3), ints(0)], "labels must have shape")
    check_op_fails(op, [sample(1, 3), ints(0), sample(2)], "weights and classes")
    check_op_fails(op, [sample(3), ints(0)], "class axis")
