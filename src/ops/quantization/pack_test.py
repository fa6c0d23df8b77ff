import numpy as np
import pytest
from mathcheck import onnx_type, random_shape
from opcheck import assert_same, check_op, check_op_fails, run_op


def pack(codes, axis, radix, group_size, dtype):
    width, word = (radix**group_size - 1).bit_length(), np.iinfo(dtype).bits
    rows = np.moveaxis(codes, axis, -1)
    count = -(-(-(-rows.shape[-1] // group_size) * width) // word)
    words = np.zeros((*rows.shape[:-1], count), dtype)
    for row in np.ndindex(rows.shape[:-1]):
        stream = sum(
            int(code) * radix ** (index % group_size) << index // group_size * width
            for index, code in enumerate(rows[row])
        )
        words[row] = [stream >> index * word & 2**word - 1 for index in range(count)]
    return np.moveaxis(words, -1, axis)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint32])
@pytest.mark.parametrize(
    "attributes",
    [{"bits": bits} for bits in (1, 3, 4, 8)]
    + [{"radix": r, "group_size": g} for r, g in ((3, 5), (3, 39), (256, 7), (10, 1), (2, 62))],
    ids=str,
)
def test_there_and_back(attributes, dtype):
    generator = np.random.default_rng(9)
    radix = attributes.get("radix") or 2 ** attributes["bits"]
    for _ in range(8):
        shape = (*random_shape(generator, 2, (0, 1, 2, 5)), generator.choice([0, 1, 7, 130]))
        codes = generator.integers(0, radix, shape, np.uint8)
        axis = int(generator.integers(-codes.ndim, codes.ndim))
        words = pack(codes, axis, radix, attributes.get("group_size", 1), dtype)
        given = {**attributes, "axis": axis}
        assert_same(run_op("Pack", [codes], {**given, "output_type": onnx_type(dtype)}), [words])
        assert_same(run_op("Unpack", [words, np.int64(shape[axis])], given), [codes])


def test_padding_is_ignored():
    check_op("Unpack", [np.uint8([255]), np.int64(2)], np.uint8([7, 7]), {"bits": 3})


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({}, "either bits"),
        ({"bits": 2, "radix": 4, "group_size": 1}, "either bits"),
        ({"radix": 4}, "either bits"),
        ({"bits": 9}, "bits must be in"),
        ({"radix": 1, "group_size": 2}, "radix must be in"),
        ({"radix": 2, "group_size": 0}, "group_size must be positive"),
        ({"radix": 2, "group_size": 2**62}, "does not fit"),
        ({"bits": 1}, "codes must be below 2"),
        ({"bits": 4, "output_type": 1}, "output_type"),
    ],
)
def test_pack_refusals(attributes, message):
    check_op_fails("Pack", [np.uint8([0, 2])], message, attributes)


@pytest.mark.parametrize(("count", "message"), [(3, "take 2 words"), (-1, "negative")])
def test_the_count_must_fit_the_words(count, message):
    check_op_fails("Unpack", [np.uint8([1]), np.int64(count)], message, {"bits": 4})
