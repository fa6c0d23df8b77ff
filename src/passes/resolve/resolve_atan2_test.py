import numpy as np
import onnx
import pytest
from modeltext import TRUE, check_refused, check_runs, floats, function, optimized, parse
from opcheck import assert_same, check_model, run_reference

VALUES = floats(0, -0.0, 1, -1, 0.3, -7, 1e-30, np.inf, -np.inf, np.nan)
FEEDS = dict(zip("yx", np.meshgrid(VALUES, VALUES), strict=True))
ANGLES = np.arctan2(FEEDS["y"], FEEDS["x"])

CONSTANTS = "zero = Constant<value = float {0}>()  pi = Constant<value = float {3.14159274}>()"
FORMULA = """
    slope = Div(y, x)  angle = Atan(slope)
    upper = Greater(y, zero)  above = Add(angle, pi)  below = Sub(angle, pi)
    turned = Where(upper, above, below)  left = Less(x, zero)  z = Where(left, turned, angle)"""


def graph(body, outputs="float[n, n] z", extra="", opset=17):
    return parse(f"g (float[n, n] y, float[n, n] x{extra}) => ({outputs}) {{ {body} }}", opset)


@pytest.mark.parametrize("opset", [9, 17, 21])
def test_the_formula_of_the_torchscript_exporter(opset):
    check_runs(graph(CONSTANTS + FORMULA, opset=opset), (FEEDS, [ANGLES]))


def test_the_formula_of_the_dynamo_exporter_keeps_its_guard_against_nan():
    text = f"""g (float[n, n] y, float[n, n] x) => (float[n, n] guarded)
        <float zero = {{0}}, float pi = {{3.14159274}}>
        {{ {FORMULA}  undefined = IsNaN(z)  guarded = Where(undefined, zero, z) }}"""
    check_runs(parse(text), (FEEDS, [np.nan_to_num(ANGLES)]))


@pytest.mark.parametrize("name, dtype", [("float16", np.float16), ("double", np.float64)])
def test_in_a_function_that_casts_its_constants(name, dtype):
    body = f"""atan2 (y, x) => (z) {{
        nought = Constant<value_int = 0>()  zero = CastLike(nought, y)
        half = Constant<value_float = 3.14159274>()  pi = CastLike(half, y) {FORMULA} }}"""
    text = f"g ({name}[n, n] y, {name}[n, n] x) => ({name}[n, n] z) {{ z = local.atan2(y, x) }}"
    feeds = {key: value.astype(dtype) for key, value in FEEDS.items()}
    expected = [np.arctan2(feeds["y"], feeds["x"])]
    check_model(parse(text + function(body)), feeds, expected, atol=2 * np.finfo(dtype).eps)


def test_in_a_branch_that_captures_the_constants():
    branches = f"""then_branch = t () => (float[n, n] z) {{ {FORMULA} }},
        else_branch = e () => (float[n, n] other) {{ other = Neg(x) }}"""
    model = graph(f"{CONSTANTS}  r = If(c) <{branches}>", "float[n, n] r", ", bool c")
    check_runs(model, (FEEDS | {"c": TRUE}, [ANGLES]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_other_readers_of_its_parts_still_get_nan():
    model = graph(CONSTANTS + FORMULA, "float[n, n] z, float[n, n] slope, float[n, n] angle")
    slopes = FEEDS["y"] / FEEDS["x"]
    check_runs(model, (FEEDS, [ANGLES, slopes, np.arctan(slopes)]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "old, new",
    [
        ("3.14159274", "3.14"),
        ("float {0}", "float {0.5}"),
        ("Div(y, x)", "Div(x, y)"),
        ("Greater(y", "Greater(x"),
        ("Less(x", "Greater(x"),
        ("Sub(angle, pi)", "Sub(pi, angle)"),
        ("above, below", "below, above"),
        ("turned, angle)", "turned, slope)"),
    ],
)
def test_near_misses_are_computed_as_written(old, new):
    check_runs(graph((CONSTANTS + FORMULA).replace(old, new)), (FEEDS, run_reference))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_saved_model_is_standard_and_right_in_other_engines():
    saved = optimized(graph(CONSTANTS + FORMULA))
    onnx.checker.check_model(saved, full_check=True)
    assert_same(run_reference(saved, FEEDS), [ANGLES])


def test_a_malformed_formula_is_refused():
    check_refused(graph((CONSTANTS + FORMULA).replace("Div(y, x)", "Div(y)")), "required")
