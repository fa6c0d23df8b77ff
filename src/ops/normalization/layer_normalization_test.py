import numpy as np
import pytest
from mathcheck import dtype_of, onnx_type, random_shape, shape_within, tolerance, types_of
from opcheck import assert_same, check_op, check_op_fails, run_op, run_ort, sample


def normalize(x, scale, bias=None, axis=-1, epsilon=0.25, centered=True):
    wide = x.astype(float)
    axes = tuple(range(axis % x.ndim, x.ndim))
    mean = wide.mean(axes, keepdims=True) * centered
    factor = 1 / np.sqrt(np.square(wide - mean).mean(axes, keepdims=True) + epsilon)
    y = (wide - mean) * factor * scale.astype(float) + (0 if bias is None else bias.astype(float))
    return [y.astype(scale.dtype), mean.astype(np.float32), factor.astype(np.float32)]


@pytest.mark.parametrize("dtype", types_of("LayerNormalization"), ids=str)
def test_random_axes_and_broadcasts(dtype):
    generator = np.random.default_rng(7)
    for _ in range(40):
        x = sample(*random_shape(generator, 3, (1, 2, 3)), 19, dtype=dtype)
        axis = int(generator.integers(-x.ndim, x.ndim))
        scale, bias = (
            sample(*shape_within(generator, x.shape[generator.choice([0, axis]) :]), dtype=dtype)
            for _ in range(2)
        )
        inputs = [x, scale, bias][: generator.integers(2, 4)]
        attributes = {"axis": axis, "epsilon": 0.25}
        y, *statistics = run_op("LayerNormalization", inputs, attributes, outputs=3)
        want = normalize(*inputs, **attributes)
        assert_same(y, want[0], **tolerance(dtype))
        assert_same(statistics, want[1:])


def test_work_that_is_split():
    inputs = [sample(3, 67, 384), sample(384), sample(384, seed=1)]
    check_op("LayerNormalization", inputs, normalize(*inputs, epsilon=1e-5))


def test_statistics_in_bfloat16():
    x, scale, bfloat16 = np.float32([[1, 3]]), np.float32([1, 2]), dtype_of("bfloat16")
    expected = [np.float32([[-1, 2]]), np.array([[2]], bfloat16), np.array([[1]], bfloat16)]
    attributes = {"stash_type": onnx_type(bfloat16), "epsilon": 0.0}
    check_op("LayerNormalization", [x, scale], expected, attributes)


def test_no_rows():
    check_op("LayerNormalization", [sample(0, 3), sample(3)], [sample(0, 3), sample(0, 1)])


@pytest.mark.parametrize("dtype", types_of("RMSNormalization"), ids=str)
def test_rms_takes_the_type_of_its_scale(dtype):
    x = sample(2, 3, 19, dtype=dtype)
    for scale_type in types_of("RMSNormalization", "V"):
        scale = sample(19, dtype=scale_type)
        want = normalize(x, scale, axis=1, centered=False)[0]
        bounds = tolerance(np.float32 if scale_type == np.float64 != dtype else scale_type)
        check_op("RMSNormalization", [x, scale], want, {"axis": 1, "epsilon": 0.25}, **bounds)


def test_refusals():
    check_op_fails("LayerNormalization", [sample(2, 3), sample(2)], "the scale")
    check_op_fails("LayerNormalization", [sample(2, 3), sample(3), sample(2, 2, 3)], "the bias")
    check_op_fails("LayerNormalization", [sample(2, 3), sample(3)], "axis", {"axis": 3})


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16])
def test_the_forms_that_ort_puts_in_the_default_domain(dtype):
    x, scale, bias = sample(2, 3, 5, dtype=dtype), sample(3, 5, dtype=dtype), sample(3, 5, seed=1)
    options = {"attributes": {"axis": 1, "epsilon": 0.25}, "opset": 11}
    options["rtol"] = options["atol"] = 2e-3 if dtype == np.float16 else 1e-5
    check_op("LayerNormalization", [x, scale, bias.astype(dtype)], run_ort, outputs=3, **options)
    check_op("SimplifiedLayerNormalization", [x, scale], run_ort, outputs=2, **options)
