import numpy as np
import pytest
from contribcheck import check_contrib, check_contrib_fails, check_halves, ort_results
from opcheck import sample

OP = "MatMulBnb4"


def make_case(depth, columns, block_size=16, quant_type=1):
    codes = np.random.default_rng(depth).integers(0, 256, (depth * columns + 1) // 2, np.uint8)
    scales = abs(sample(-(-depth * columns // block_size)))
    attributes = {"K": depth, "N": columns, "block_size": block_size, "quant_type": quant_type}
    return [codes, scales], attributes


@pytest.mark.parametrize("quant_type", [0, 1])
@pytest.mark.parametrize("depth, columns, block_size", [(32, 4, 16), (37, 131, 64), (5, 3, 32)])
def test_follows_ort(quant_type, depth, columns, block_size):
    weights, attributes = make_case(depth, columns, block_size, quant_type)
    for shape in ((1, depth), (2, 7, depth)):
        check_contrib(OP, [sample(*shape), *weights], **attributes)
    check_halves(OP, [sample(3, depth), *weights], **attributes)


@pytest.mark.parametrize("quant_type", [0, 1])
def test_every_code_has_its_value(quant_type):
    weights, attributes = make_case(16, 32, quant_type=quant_type)
    check_contrib(OP, [np.eye(16, dtype=np.float32), *weights], tolerance=1e-7, **attributes)


def test_without_transposition():
    weights, attributes = make_case(67, 9)
    [matrix] = ort_results(OP, [np.eye(67, dtype=np.float32), *weights], **attributes)
    x = sample(4, 9)
    check_contrib(OP, [x, *weights], x @ matrix.T, transB=0, **attributes)


def test_empty_and_errors():
    (codes, scales), attributes = make_case(32, 4)
    x = sample(2, 32)
    check_contrib(OP, [x[:0], codes, scales], sample(0, 4), **attributes)
    check_contrib(
        OP, [x[:, :0], codes[:0], scales[:0]], np.zeros((2, 4), np.float32), **attributes | {"K": 0}
    )
    check_contrib_fails(OP, [x[:, 1:], codes, scales], "last dimension", **attributes)
    check_contrib_fails(OP, [x, codes[1:], scales], "size of B", **attributes)
    check_contrib_fails(OP, [x, codes, scales[1:]], "size of absmax", **attributes)
    for name, value in (("quant_type", 2), ("block_size", 24), ("N", -4)):
        check_contrib_fails(OP, [x, codes, scales], f"{name} must", **attributes | {name: value})
