import numpy as np
import pytest
from mathcheck import dtype_of, onnx_type
from opcheck import check_op_fails, run_op, sample


@pytest.mark.parametrize(
    "names",
    [
        ("int8", "uint8", "float8e4m3fn", "float8e8m0"),
        ("uint16", "float16", "bfloat16"),
        ("int32", "float"),
        ("uint64", "double", "complex64"),
        ("int4", "uint4", "float4e2m1"),
    ],
)
def test_bits_are_kept(names):
    codes = np.random.default_rng(0).integers(0, 16 if "int4" in names else 256, (3, 64), np.uint8)
    for source in map(dtype_of, names):
        for target in map(dtype_of, names):
            x = codes.view(source)
            (y,) = run_op("BitCast", [x], {"to": onnx_type(target)})
            assert (y.dtype, y.shape, y.tobytes()) == (target, x.shape, codes.tobytes())


def test_widths_must_agree():
    check_op_fails("BitCast", [sample(2)], "32 bits", {"to": onnx_type(np.int64)})
