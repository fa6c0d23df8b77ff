import numpy as np
import pytest
from opcheck import check_op, check_op_fails, sample


def statistics(*shape, dtype=np.float32):
    scale, bias, mean, variance = (sample(*shape, dtype=dtype, seed=seed) for seed in range(4))
    return [scale, bias, mean, np.abs(variance) + 1]


def normalized(x, *statistics):
    scale, bias, mean, variance = (
        value.reshape(value.shape + (1,) * (x.ndim - 1 - value.ndim)) for value in statistics
    )
    return ((x - mean) / np.sqrt(variance + 1e-5) * scale + bias).astype(x.dtype)


@pytest.mark.parametrize("opset", [1, 7, 9, 15])
@pytest.mark.parametrize("shape", [(4, 3), (2, 3, 5), (2, 3, 4, 5), (0, 3, 2)])
def test_inference(shape, opset):
    inputs = [sample(*shape), *statistics(3)]
    check_op("BatchNormalization", inputs, normalized(*inputs), opset=opset)


def test_statistics_of_another_type():
    inputs = [sample(2, 3, 4), *statistics(3, dtype=np.float64)]
    check_op("BatchNormalization", inputs, normalized(*inputs))


def test_a_statistic_per_pixel():
    inputs = [sample(2, 3, 4), *statistics(3, 4)]
    check_op("BatchNormalization", inputs, normalized(*inputs), {"spatial": 0}, opset=7)


def test_training():
    x, (scale, bias, mean, variance) = sample(2, 3, 4), statistics(3)
    own = [x.mean((0, 2)), x.var((0, 2))]
    running = [0.75 * mean + 0.25 * own[0], 0.75 * variance + 0.25 * own[1]]
    inputs, expected = (
        [x, scale, bias, mean, variance],
        [normalized(x, scale, bias, *own), *running],
    )
    check_op("BatchNormalization", inputs, expected, {"momentum": 0.75, "training_mode": 1})
    check_op("BatchNormalization", inputs, expected + own, {"momentum": 0.75}, opset=9)


def test_training_on_many_empty_images_ends():
    x = np.zeros((2**50, 3, 0), np.float32)
    undefined = np.full(3, np.nan, np.float32)
    attributes = {"training_mode": 1}
    check_op("BatchNormalization", [x, *statistics(3)], [x, undefined, undefined], attributes)


def test_refusals():
    check_op_fails("BatchNormalization", [sample(2, 4), *statistics(3)], r"shape \[4\]")
    check_op_fails("BatchNormalization", [sample(2, 3), *statistics(3)], "training", outputs=3)
