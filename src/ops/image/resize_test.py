import ml_dtypes
import numpy as np
import pytest
from opcheck import (
    assert_same,
    check_op,
    check_op_fails,
    ints,
    load,
    node_model,
    run_op,
    run_ort,
    run_reference,
    sample,
)
from tensors import INT64_MAX, each_common_type, numbered, random_cases

MAPS = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def check_with_reference(inputs, attributes, **tolerances):
    model, feeds = node_model("Resize", inputs, attributes, 1, 19, "")
    assert_same(load(model).run(None, feeds), run_reference(model, feeds), **tolerances)


@pytest.mark.parametrize("coordinates", MAPS)
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_blending_any_axes_matches_the_reference(mode, coordinates):
    for generator, x in random_cases(24):
        attributes = {
            "mode": mode,
            "coordinate_transformation_mode": coordinates,
            "antialias": int(generator.integers(2)),
            "exclude_outside": int(generator.integers(2)),
            "cubic_coeff_a": float(generator.choice([-0.5, -0.75])),
        }
        x = sample(*x.shape[:-1], 7 * x.shape[-1], dtype=generator.choice([np.float32, np.float64]))
        scales = generator.choice([0.375, 0.5, 1, 1, 1.125, 2, 2.75], x.ndim).astype(np.float32)
        check_with_reference([x, None, scales], attributes)
        sizes = np.maximum(x.shape * scales, 1).astype(np.int64)
        check_with_reference([x, None, None, sizes], attributes)


@pytest.mark.parametrize("coordinates", MAPS)
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_nearest_matches_the_reference(rounding, coordinates):
    attributes = {"nearest_mode": rounding, "coordinate_transformation_mode": coordinates}
    for generator, x in random_cases(12):
        scales = generator.choice([0.25, 0.5, 1, 1, 2, 4], x.ndim).astype(np.float32)
        x = np.tile(x, 4)
        places = numbered(*x.shape, start=0)
        picked = run_reference(*node_model("Resize", [places, None, scales], attributes, 1, 19, ""))
        assert_same(
            run_op("Resize", [x, None, scales], attributes), [x.ravel()[picked[0].astype(int)]]
        )


# The reference misplaces its window where rounding leaves a coordinate just below a whole number.
@pytest.mark.parametrize(("length", "scale"), [(35, 0.5), (4, 0.6), (5, 1.3), (6, 2)])
def test_the_symmetric_map_keeps_the_centre_in_place(length, scale):
    steps = np.arange(int(length * scale))
    expected = np.clip((length - 1) / 2 + (steps - steps.mean()) / scale, 0, length - 1)
    attributes = {"mode": "linear", "coordinate_transformation_mode": "half_pixel_symmetric"}
    inputs = [numbered(length, start=0), None, np.float32([scale])]
    check_op("Resize", inputs, np.float32(expected), attributes)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    ("shape", "sizes"),
    [
        ((1, 5, 40, 45), (1, 5, 101, 130)),
        ((1, 3, 300, 250), (1, 3, 75, 100)),
        ((2, 20, 20, 3), (2, 80, 80, 3)),
        ((1, 9, 9, 32), (1, 18, 18, 32)),
    ],
)
def test_images_come_out_the_same_on_any_number_of_threads(mode, shape, sizes):
    inputs = [sample(*shape), None, None, ints(*sizes)]
    model, feeds = node_model("Resize", inputs, {"mode": mode}, 1, 19, "")
    alone = load(model, threads=1).run(None, feeds)
    assert_same(alone, run_reference(model, feeds))
    assert_same(load(model, threads=3).run(None, feeds), alone, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16, np.uint16, np.int32, np.uint32])
@pytest.mark.parametrize("scales", [(1, 2, 2), (1, 0.5, 0.5), (2, 1, 2), (1, 2, 1)])
def test_integers_round_and_saturate(dtype, scales):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(0).choice(np.array([limits.min, limits.max, 3], dtype), (2, 6, 20))
    attributes = {"mode": "cubic", "coordinate_transformation_mode": "asymmetric"}
    check_with_reference([x, None, np.float32(scales)], attributes)


@each_common_type
@pytest.mark.parametrize("rounding", ["floor", "ceil"])
def test_doubling(dtype, rounding):
    x = numbered(2, 3, 37, dtype=dtype)
    rows, columns = (
        np.minimum(getattr(np, rounding)(np.arange(2 * n) / 2), n - 1).astype(int) for n in (3, 37)
    )
    attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": rounding}
    check_op("Resize", [x, None, np.float32([1, 2, 2])], x[:, rows][..., columns], attributes)


def test_the_largest_int64_saturates():
    x = ints(INT64_MAX, INT64_MAX)
    check_op("Resize", [x, None, np.float32([1.5])], ints(*[INT64_MAX] * 3), {"mode": "linear"})


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.complex64, np.complex128])
def test_other_types_blend(dtype):
    unit = 1 + 2j if np.dtype(dtype).kind == "c" else 1
    x, expected = (np.multiply(v, unit).astype(dtype) for v in ([0, 4], [0, 1, 3, 4]))
    check_op("Resize", [x, None, np.float32([2])], expected, {"mode": "linear"})


@pytest.mark.parametrize("policy", ["stretch", "not_larger", "not_smaller"])
def test_listed_axes_and_aspect_ratios(policy):
    attributes = {"mode": "linear", "axes": [-1, 1], "keep_aspect_ratio_policy": policy}
    check_op("Resize", [sample(2, 5, 3, 8), None, None, ints(12, 4)], run_reference, attributes)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("region", [(0, 0.25, 0.125, 1, 0.75, 1.5), (0, 1, -0.5, 1, 0, 0.5)])
def test_a_region_may_be_mirrored_or_reach_outside(mode, region):
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": "tf_crop_and_resize",
        "extrapolation_value": 9.0,
    }
    inputs = [sample(2, 5, 6), np.float32(region), None, ints(2, 5, 9)]
    check_op("Resize", inputs, run_reference, attributes)


def test_scales_apply_to_the_region():
    attributes = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}
    inputs = [numbered(5), np.float32([0, 0.5]), np.float32([2])]
    check_op("Resize", inputs, np.float32([1, 1.5, 2, 2.5, 3]), attributes)


def test_a_region_that_is_not_a_number_is_extrapolated():
    attributes = {"mode": "cubic", "coordinate_transformation_mode": "tf_crop_and_resize"}
    inputs = [numbered(5), np.float32([np.nan, np.inf]), None, ints(2)]
    check_op("Resize", inputs, np.float32([0, 0]), attributes)


def test_a_decimal_scale_means_what_it_says():
    attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    x = numbered(10, start=0)
    check_op("Resize", [x, None, np.float32([0.7])], np.float32([0, 1, 2, 4, 5, 7, 8]), attributes)
    check_op("Resize", [x, None, np.float32([0.6])], np.float32([0, 1, 3, 5, 6, 8]), attributes)


def test_opset_11_takes_empty_tensors_for_absent_ones():
    inputs = [numbered(1, 4), numbered(0), numbered(0), ints(1, 2)]
    attributes = {"coordinate_transformation_mode": "tf_half_pixel_for_nn"}
    check_op("Resize", inputs, np.float32([[2, 4]]), attributes, opset=11)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(
    ("op", "opset", "scale"), [("Resize", 10, 0.6), ("Resize", 10, 2.5), ("Upsample", 9, 1.5)]
)
def test_old_opsets_match_onnxruntime(mode, op, opset, scale):
    inputs = [sample(1, 2, 5, 7), np.float32([1, 1, scale, scale])]
    check_op(op, inputs, run_ort, {"mode": mode}, opset=opset)


def test_upsample_with_attributes():
    x, expected = np.float32([[[[0, 2]]]]), np.float32([[[[0, 1, 2, 2]]]])
    check_op("Upsample", [x], expected, {"mode": "linear", "scales": [1.0, 1.0, 1.0, 2.0]}, opset=7)
    attributes = {"mode": "bilinear", "height_scale": 1.0, "width_scale": 2.0}
    check_op("Upsample", [x], expected, attributes, opset=1)


def test_one_model_takes_changing_shapes_and_scales():
    model, _ = node_model("Resize", [sample(1, 1), None, sample(2)], {"mode": "linear"}, 1, 19, "")
    session = load(model)
    for shape, scales in (
        ((4, 4), (2, 2)),
        ((4, 4), (2, 2.125)),
        ((3, 9), (1, 1)),
        ((0, 2), (1, 2)),
    ):
        feeds = {"in0": sample(*shape), "in2": np.float32(scales)}
        assert_same(session.run(None, feeds), run_reference(model, feeds))


def test_wrong_targets():
    x = numbered(2, 2)
    for scale in (0, -1, np.nan, np.inf):
        check_op_fails("Resize", [x, None, np.float32([1, scale])], "must be positive")
    check_op_fails("Resize", [x, None, np.float32([1, 1e30])], "cannot be resized")
    check_op_fails("Resize", [x], "must have 2 entries")
    check_op_fails("Resize", [x, None, np.float32([1, 1]), ints(2, 2)], "not both")
    check_op_fails("Resize", [x, None, None, ints(2, -1)], "negative")
    check_op_fails("Resize", [x, None, None, ints(2, 2**50)], "out of memory")
    check_op_fails("Resize", [numbered(0), None, None, ints(2)], "empty input")
    check_op_fails("Resize", [x > 1, None, None, ints(2, 2)], "'nearest' only", {"mode": "linear"})
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize"}
    check_op_fails("Resize", [x, None, None, ints(2, 2)], "roi", crop)
    check_op_fails("Resize", [x, numbered(2), None, ints(2, 2)], "roi must have", crop)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_scales_that_change_no_length_copy_the_input(mode):
    x = sample(1, 2, 9, 10)
    attributes = {"mode": mode, "nearest_mode": "floor"}
    check_op("Resize", [x, None, np.float32([1, 1, 1.05, 1.05])], x, attributes)
