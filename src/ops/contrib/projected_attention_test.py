import numpy as np
import pytest
from contribcheck import check_contrib, check_contrib_fails, check_halves, int32, ort_results
from opcheck import sample

INPUTS = [sample(2, 4, 10), sample(10, 36) / 4, sample(36)]
MASKS = {
    "none": None,
    "lengths": int32(4, 2),
    "ends and starts": int32(4, 3, 1, 0),
    "keys": int32([1, 1, 0, 1], [1, 0, 0, 0]),
    "pairs": (sample(2, 4, 4) > -1).astype("int32") | int32(1, 0, 0, 0),
}


@pytest.mark.parametrize("mask", MASKS)
def test_masks(mask):
    check_contrib("Attention", [*INPUTS, MASKS[mask]], num_heads=3)


def test_other_value_size_scale_and_biases():
    inputs = [*INPUTS, MASKS["keys"], None, sample(1, 3, 4, 4)]
    sizes = {"qkv_hidden_sizes": [9, 9, 18], "scale": 0.3, "mask_filter_value": -2.0}
    check_contrib("Attention", inputs, num_heads=3, **sizes)


@pytest.mark.parametrize("length", [1, 4])
def test_causal_with_a_past(length):
    mask = (sample(2, 5 + length) > -1).astype("int32")
    inputs = [INPUTS[0][:, :length], *INPUTS[1:], mask, sample(2, 2, 3, 5, 4)]
    check_contrib("Attention", inputs, outputs=2, num_heads=3, unidirectional=1)
    check_halves("Attention", inputs, outputs=2, num_heads=3, unidirectional=1)


@pytest.mark.parametrize("rotated", [0, 2])
def test_rotation_goes_on_from_the_past(rotated):
    """ONNX Runtime has it only on a GPU."""
    past, half = sample(2, 2, 3, 5, 4), (rotated or 4) // 2
    parts = np.split(INPUTS[0] @ INPUTS[1] + INPUTS[2], 3, -1)
    turns = np.exp(1j * np.arange(5, 9)[:, None, None] * 1e4 ** -(np.arange(half) / half))
    for index in (0, 1):
        heads = parts[index].reshape(2, 4, 3, 4).copy()
        turned = (heads[..., :half] + 1j * heads[..., half : 2 * half]) * turns
        heads[..., : 2 * half] = np.concatenate([turned.real, turned.imag], -1)
        parts[index] = heads.reshape(2, 4, 12)
    y, *caches = ort_results(
        "MultiHeadAttention", [*parts, None, None, None, *past], 3, num_heads=3
    )
    attributes = {"num_heads": 3, "do_rotary": 1, "rotary_embedding_dim": rotated}
    check_contrib("Attention", [*INPUTS, None, past], [y, np.stack(caches)], **attributes)
    buffer = np.pad(past, ((0, 0),) * 3 + ((0, 4), (0, 0)))
    inputs = [*INPUTS, None, buffer, None, int32(5)]
    check_contrib(
        "Attention", inputs, [y, np.stack(caches)], past_present_share_buffer=1, **attributes
    )


def test_refusals():
    check_contrib_fails("Attention", INPUTS, "does not divide into 5 heads", num_heads=5)
    check_contrib_fails(
        "Attention", INPUTS, "needs past_seq", num_heads=3, past_present_share_buffer=1
    )
    check_contrib_fails("Attention", INPUTS, "3 entries", num_heads=3, qkv_hidden_sizes=[36])
    check_contrib_fails("Attention", [*INPUTS, int32(1, 2, 3)], "does not fit", num_heads=3)
