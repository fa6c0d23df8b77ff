import numpy as np
import pytest
from mathcheck import onnx_type, types_of
from opcheck import check_op, check_op_fails, run_reference

# Elements and bytes of a block.
FORMATS = {
    "q1_0": (128, 18),
    "q2_0": (64, 18),
    "q4_0": (32, 18),
    "q4_1": (32, 20),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q8_1": (32, 36),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "q8_k": (256, 292),
    "iq4_nl": (32, 18),
    "iq4_xs": (256, 136),
    "tq1_0": (256, 54),
    "tq2_0": (256, 66),
    "mxfp4": (32, 17),
    "nvfp4": (64, 36),
    "iq1_s": (256, 50),
    "iq1_m": (256, 56),
    "iq2_xxs": (256, 66),
    "iq2_xs": (256, 74),
    "iq2_s": (256, 82),
    "iq3_xxs": (256, 98),
    "iq3_s": (256, 110),
}


def check_random_blocks(name, rows, **attributes):
    elements, size = FORMATS[name]
    x = np.random.default_rng(10).integers(0, 256, rows * 2 * size, np.uint8)
    attributes |= {"format": f"gguf:{name}", "shape": [rows, 2 * elements]}
    with np.errstate(all="ignore"):
        check_op("DequantizePacked", [x], run_reference, attributes, rtol=0, atol=0)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format(name):
    check_random_blocks(name, 2**15 // FORMATS[name][0] // 2 + 1)


@pytest.mark.parametrize("dtype", types_of("DequantizePacked"), ids=str)
@pytest.mark.parametrize("rows", [0, 3])
def test_every_output_type(dtype, rows):
    check_random_blocks("q4_k", rows, output_dtype=onnx_type(dtype))


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("q4_0", [64], "takes 36 bytes, but x has 18"),
        ("q4_0", [2, 16], "multiple of the 32"),
        ("q4_0", [-1, 32], "negative"),
        ("q9", [32], "no decoder for format 'gguf:q9'"),
    ],
)
def test_refusals(name, shape, message):
    attributes = {"format": f"gguf:{name}", "shape": shape}
    check_op_fails("DequantizePacked", [np.zeros(18, np.uint8)], message, attributes)
