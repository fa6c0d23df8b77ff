import numpy as np
import pytest
from contribcheck import check_contrib, check_contrib_fails, check_halves, ort_results
from opcheck import LEVELS, load, node_model, run_ort, sample

OP = "MatMulNBits"


def random_bytes(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def weights(depth=70, columns=19, bits=4, block_size=32, zero_points=None):
    """B, the scales and the zero points; and the attributes."""
    blocks = -(-depth // block_size)
    zeros = {
        None: None,
        "packed": random_bytes(columns, -(-blocks * bits // 8)),
        "float": (sample(columns, blocks, seed=1) + 2) * 2 ** (bits - 2),
    }
    levels = random_bytes(columns, blocks, block_size * bits // 8)
    attributes = {"K": depth, "N": columns, "bits": bits, "block_size": block_size}
    return [levels, sample(columns, blocks) / 2**bits, zeros[zero_points]], attributes


def dequantized(levels, scales, zeros, groups, bits):
    unpacked = levels[..., None] >> np.arange(0, 8, bits) & (2**bits - 1)
    unpacked = unpacked.reshape(len(levels), -1)[:, : len(groups)]
    return ((unpacked - zeros[:, groups]) * scales[:, groups]).T.astype(np.float32)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("block_size", [16, 128])
@pytest.mark.parametrize("zero_points", [None, "packed"])
@pytest.mark.parametrize("rows", [(), (2, 11)])
def test_agrees_with_ort(bits, block_size, zero_points, rows):
    parts, attributes = weights(150, 19, bits, block_size, zero_points)
    check_contrib(OP, [sample(*rows, 150), *parts, None, sample(19)], **attributes)


def test_float_zero_points_flat_inputs_and_halves():
    (levels, scales, zeros), attributes = weights(zero_points="float")
    check_contrib(OP, [sample(3, 70), levels, scales.ravel(), zeros.ravel()], **attributes)
    check_halves(OP, [sample(3, 70), levels, scales, zeros, None, sample(19)], **attributes)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("rows", [1, 22])
def test_groups(bits, rows):
    parts, attributes = weights(bits=bits, zero_points="float")
    a, generator, plain = sample(rows, 70), np.random.default_rng(0), np.arange(70) // 32
    for groups in (plain, generator.permutation(plain), generator.choice(3, 70, p=[0.7, 0, 0.3])):
        expected = a @ dequantized(*parts, groups, bits)
        check_contrib(OP, [a, *parts, groups.astype(np.int32)], expected, **attributes)


def test_groups_agree_with_ort():
    """With groups, ORT 1.32 ignores zero points that are packed, so it is given them as floats."""
    (levels, scales, packed), attributes = weights(128, zero_points="packed")
    zeros = np.stack([packed & 15, packed >> 4], -1).reshape(19, 4).astype(np.float32)
    a, groups = sample(2, 128), np.random.default_rng(0).permutation(128).astype(np.int32) // 32
    expected = ort_results(OP, [a, levels, scales, zeros, groups], **attributes)
    check_contrib(OP, [a, levels, scales, packed, groups], expected, **attributes)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("block_size", [16, 32, 128])
def test_rounded_activations_stray_no_further_than_orts(bits, block_size):
    parts, attributes = weights(256, 70, bits, block_size, "packed")
    inputs = [sample(9, 256) ** 3, *parts]
    (exact,) = ort_results(OP, inputs, **attributes)
    attributes["accuracy_level"] = 4
    model, feeds = node_model(OP, inputs, attributes, 1, 1, "com.microsoft", first_constant=1)
    (theirs,), (ours,) = run_ort(model, feeds), load(model).run(None, feeds)
    assert np.std(ours - exact) <= 1.05 * np.std(theirs - exact)


def test_empty_weights_leave_the_bias():
    (levels, scales, _), attributes = weights()
    inputs = [sample(2, 70), levels[:, :0], scales[:0], None, None, sample(19)]
    check_contrib(OP, inputs, np.tile(sample(19), (2, 1)), **attributes)


@pytest.mark.parametrize(
    ("index", "array", "message"),
    [
        (0, sample(2, 71), "last dimension must be K"),
        (1, random_bytes(19, 2, 16), "B must have shape"),
        (2, sample(19, 2), "scales must have shape"),
        (3, random_bytes(19, 3), "zero_points must have shape"),
        (4, np.zeros(69, np.int32), "g_idx must have shape"),
        (4, np.full(70, 3, np.int32), "g_idx has 3"),
        (5, sample(18), "size of bias"),
    ],
)
def test_wrong_inputs_fed_or_constant(index, array, message):
    parts, attributes = weights()
    inputs = [sample(2, 70), *parts, None, None]
    inputs[index] = array
    check_contrib_fails(OP, inputs, message, **attributes)
    model, feeds = node_model(OP, inputs, attributes, 1, 1, "com.microsoft", first_constant=1)
    model.graph.input[0].type.tensor_type.ClearField("shape")
    for level in LEVELS:
        with pytest.raises(RuntimeError, match=message):
            load(model, level).run(None, feeds)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"bits": 3}, "2, 4 or 8"), ({"block_size": 24}, "power of two"), ({"N": -1}, "negative")],
)
def test_wrong_attributes(change, message):
    parts, attributes = weights()
    check_contrib_fails(OP, [sample(2, 70), *parts], message, **attributes | change)
