import numpy as np
import pytest
from contribcheck import check_contrib, check_contrib_fails, int32
from opcheck import sample
from quantcheck import any_bytes


def weights(shape, columns, dtype, by_column):
    """Of seven bits, which ONNX Runtime multiplies exactly on any processor."""
    scales, zeros = sample(columns) / 999 + 0.004, (np.arange(columns) % 7).astype(dtype)
    parameters = [scales, zeros] if by_column else [scales[0], zeros[3]]
    return any_bytes(shape, dtype, 1) // 2, *parameters


each_weight = pytest.mark.parametrize(
    "dtype, by_column", [(np.int8, False), (np.int8, True), (np.uint8, True)]
)


@each_weight
def test_matrix_products(dtype, by_column):
    b, scale, zero = weights((19, 12), 12, dtype, by_column)
    check_contrib("DynamicQuantizeMatMul", [sample(2, 5, 19), b, scale, zero, sample(12)])
    check_contrib("DynamicQuantizeMatMul", [sample(19), b, scale])
    inputs = [any_bytes((2, 5, 19)), b, np.float32(0.02), scale, np.uint8(99), zero, sample(12)]
    check_contrib("MatMulIntegerToFloat", inputs)
    check_contrib("MatMulIntegerToFloat", [inputs[0], np.stack([b, b[::-1]]), *inputs[2:4]])


@each_weight
@pytest.mark.parametrize("transposed", [0, 1])
def test_gemm(dtype, by_column, transposed):
    a = [any_bytes((19, 5) if transposed else (5, 19)), np.float32(1 / 64), np.uint8(99)]
    b = weights((12, 19) if transposed else (19, 12), 12, dtype, by_column)
    attributes = {"transA": transposed, "transB": transposed, "alpha": 0.5}
    check_contrib("QGemm", [*a, *b], **attributes)
    for bias in (sample(12, dtype=np.int32) * 99, sample(5, 12, dtype=np.int32) * 99):
        check_contrib("QGemm", [*a, *b, bias, np.float32(1 / 32), np.uint8(128)], **attributes)
    check_contrib_fails("QGemm", [a[0][None], *a[1:], *b], "matrices", **attributes)


@each_weight
def test_attention(dtype, by_column):
    w, scale, zero = weights((12, 36), 36, dtype, by_column)
    mask = int32([1, 1, 0, 1], [1, 0, 0, 0])
    inputs = [
        any_bytes((2, 4, 12)),
        w,
        sample(36),
        np.float32(0.01),
        scale,
        mask,
        np.uint8(128),
        zero,
    ]
    check_contrib("QAttention", inputs, num_heads=3)
    inputs = [*inputs[:5], None, *inputs[6:], sample(2, 2, 3, 5, 4)]
    check_contrib("QAttention", inputs, outputs=2, num_heads=3, unidirectional=1)


@pytest.mark.parametrize("segments", [True, False])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_embed_layer_normalization(segments, dtype):
    def listed(values):
        return [*values[:2], values[2] if segments else None, *values[3:]]

    shapes = [(9, 12), (5, 12), (2, 12), 12, 12]
    tensors = listed([any_bytes(shape, dtype, seed) for seed, shape in enumerate(shapes)])
    ids = [int32([1, 8, 3], [0, 2, 2]), int32([0, 0, 1], [0, 1, 1]) if segments else None]
    parameters = listed(np.float32([0.01, 0.02, 0.03, 0.004, 0.005])) + listed(
        dtype([9, 8, 7, 6, 5])
    )
    inputs = [*ids, *tensors, int32([1, 1, 1], [1, 0, 0]), *parameters]
    check_contrib("QEmbedLayerNormalization", inputs, outputs=2, epsilon=0.01)
    check_contrib_fails("QEmbedLayerNormalization", [ids[0] + 1, *inputs[1:]], "out of range")
