"""The kernels that run elementwise.comp."""

import numpy as np
import pytest
from gpucheck import check_gpu, check_gpu_op, counts, load_gpu, ops_on, run_cpu
from mathcheck import EXACT_EXPONENTS, exact_powers
from modeltext import floats, parse
from onnx import helper
from opcheck import LEVELS, assert_same, node_model, sample

MAGNITUDES = floats(0, 1e-20, 1e-6, 0.01, 0.2, 0.29, 0.31, 0.5, 0.99, 1, 1.01, 1.5, 2.5, 7, 30, 80)
SPECIAL = floats(np.inf, -np.inf, np.nan)
SPREAD = np.concatenate([MAGNITUDES, -MAGNITUDES, sample(200) * 3, SPECIAL])
INT64S = np.int64(
    [0, 1, -1, 7, -9, 255, 2**31, -(2**31) - 1, 2**32, 2**53 + 1, 2**63 - 1, -(2**63)]
)
# Not dividing 2**60 + 2**36, it decides the rounding to float.
STICKY = np.int64([2**60 + 2**36 + 1, 2**60 + 2**36, -(2**40) - 2**16 - 1])

PRECISE = """Abs Neg Sign Reciprocal Sqrt Floor Ceil Round Exp Expm1 Log Log1p Erf Sin Cos Tan Asin
    Acos Atan Sinh Cosh Asinh Acosh Atanh Softplus Mish Softsign Relu LeakyRelu Sigmoid HardSigmoid
    Tanh Elu Celu Selu ThresholdedRelu Shrink IsNaN IsInf""".split()


@pytest.mark.parametrize("op", PRECISE)
def test_functions_keep_their_relative_precision(op):
    check_gpu_op(op, [SPREAD], rtol=2e-5, atol=1e-30 if op != "HardSigmoid" else 1e-7)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Gelu", {}),
        ("Gelu", {"approximate": "tanh"}),
        ("Swish", {"alpha": 1.5}),
        ("HardSwish", {}),
        ("Celu", {"alpha": 2.0}),
        ("Selu", {"alpha": 2.0, "gamma": 3.0}),
        ("Shrink", {"bias": 0.5, "lambd": 1.5}),
    ],
)
def test_activations(op, attributes):
    check_gpu_op(op, [SPREAD[np.isfinite(SPREAD)]], attributes, rtol=1e-5, atol=1e-6)


def test_one_infinity():
    check_gpu_op("IsInf", [SPREAD], {"detect_negative": 0})


@pytest.mark.parametrize(
    "op",
    "Add Sub Mul Div Pow Min Max Equal Less LessOrEqual Greater GreaterOrEqual".split(),
)
def test_every_pair_of_floats(op):
    values = np.concatenate([floats(0, 0.5, 1, 2, 3, 6, 7.25, -0.5, -1, -2, -3, -5), SPECIAL])
    check_gpu_op(op, [values[:, None], values], rtol=1e-5, atol=0)


@pytest.mark.parametrize("op", ["Sin", "Cos", "Tan"])
def test_large_angles(op):
    angles = np.ldexp(sample(40, 1), np.arange(12, 127))
    check_gpu_op(op, [angles], rtol=2e-6, atol=1e-9)


def test_a_power_that_is_a_float_is_exact():
    cases = [(*exact_powers(exponent), exponent) for exponent in EXACT_EXPONENTS]
    bases = np.concatenate([x for x, _, _ in cases])
    exponents = np.concatenate([np.full_like(x, exponent) for x, _, exponent in cases])
    check_gpu_op("Pow", [bases, exponents], rtol=0, atol=0)
    check_gpu_op("Pow", [np.float32(10), np.arange(11)], rtol=0, atol=0)


def test_whole_roots_and_means_are_exact():
    whole = np.arange(4096, dtype=np.float32)
    check_gpu_op("Sqrt", [whole * whole], rtol=0, atol=0)
    check_gpu_op("Mean", [whole] * 7, rtol=0, atol=0)


def test_whole_quotients_are_exact():
    factors = np.arange(1, 200, dtype=np.float32)
    check_gpu_op("Div", [factors[:, None] * factors, factors], rtol=0, atol=0)


@pytest.mark.parametrize(
    "op",
    """Add Sub Mul Min Max Equal Less LessOrEqual Greater GreaterOrEqual BitwiseAnd BitwiseOr
    BitwiseXor""".split(),
)
def test_int64_keeps_all_its_bits(op):
    check_gpu_op(op, [INT64S[:, None], INT64S])


@pytest.mark.parametrize("op", ["Abs", "Neg", "Sign", "BitwiseNot"])
def test_functions_of_int64(op):
    check_gpu_op(op, [INT64S])


@pytest.mark.parametrize("dtype", [np.int32, np.int8, np.uint8])
def test_narrow_integers_wrap(dtype):
    values = np.concatenate([INT64S, [100, 2**30 + 77]]).astype(dtype)
    check_gpu_op("Mul", [values[:, None], values])


def test_logic():
    bools = np.array([False, True])
    for op in ("And", "Or", "Xor"):
        check_gpu_op(op, [bools[:, None], bools])
    check_gpu_op("Not", [bools])


@pytest.mark.parametrize("dtype", [np.float16, np.int64])
def test_where(dtype):
    picks = [sample(3, 1, 5, dtype=bool), sample(4, 1, dtype=dtype), sample(5, dtype=dtype)]
    check_gpu_op("Where", picks)


CASTS = np.concatenate(
    [SPREAD, floats(300.7, -200.2, 3e9, -3e9, 1e15, 1e19, -1e19, 65519, 65520, 2049, 2051, 9e-8)]
)


@pytest.mark.parametrize(
    ("source", "to"),
    [
        *((CASTS, to) for to in (np.float16, np.int64, np.int32, np.int8, np.uint8, bool)),
        *((np.concatenate([INT64S, STICKY]), to) for to in (np.float32, np.int32, np.int8, bool)),
        (np.int32([-5, 2**31 - 1]), np.int64),
        (np.uint8([0, 200]), np.float16),
        (np.array([True, False]), np.float32),
        (np.float16([0.1, -6e-8, np.inf]), np.float32),
    ],
)
def test_casts_are_exact(source, to):
    number = helper.np_dtype_to_tensor_dtype(np.dtype(to))
    check_gpu_op("Cast", [source], {"to": number}, rtol=0, atol=0)


def test_cast_like():
    check_gpu_op("CastLike", [CASTS, np.int64([1])], graph_optimization_level=LEVELS[0])


def test_clip():
    check_gpu_op("Clip", [SPREAD, np.float32(-1), np.float32(0.3)])
    check_gpu_op("Clip", [SPREAD], {"min": -0.5}, opset=6)
    check_gpu_op("Clip", [INT64S, None, np.int64(2**32)])


def test_other_operands():
    check_gpu_op("PRelu", [sample(2, 3, 4), sample(3, 1)])
    check_gpu_op("Pow", [sample(5), np.int64([-2, 0, 1, 3, 4])])
    check_gpu_op("Add", [sample(2, 1, 3, 1, 2), sample(3, 1, 2, 1)])
    check_gpu_op("Add", [np.float32(1), np.float32(2)])
    check_gpu_op("Add", [sample(0, 3), sample(3)])


def test_more_inputs_than_a_shader_binds():
    terms = [sample(3, 4, seed=seed)[seed % 2 :: 3] for seed in range(7)] + [sample(5, 1)]
    assert counts(check_gpu_op("Mean", terms), "dispatches") == (2,)
    check_gpu_op("Sum", terms[:1], graph_optimization_level=LEVELS[0])


def test_a_chain_is_one_dispatch():
    model = parse("""g (float[n, 7] x, float[7] s) => (float[n, 7] y) {
        a = Mul(x, s)  b = Tanh(a)  c = Sub(b, x)  d = Abs(c)  e = Sqrt(d)  y = Max(e, a) }""")
    session = check_gpu(model, {"x": sample(50, 7), "s": sample(7)})
    assert ops_on(session, "vulkan") == ["ElementwiseChain"]
    assert counts(session, "dispatches") == (1,)


def test_a_long_chain_that_reuses_its_values():
    steps = [f"v{n + 2} = {['Add', 'Sub', 'Min'][n % 3]}(v{n + 1}, v{n // 2})" for n in range(18)]
    model = parse(f"g (float[9] v0, float[3, 1] v1) => (float[3, 9] v19) {{ {' '.join(steps)} }}")
    session = check_gpu(model, {"v0": sample(9), "v1": sample(3, 1)})
    assert ops_on(session, "vulkan") == ["ElementwiseChain"]


def test_batch_normalization():
    statistics = [sample(3), sample(3, seed=1), sample(3, seed=2), sample(3, seed=3) + 2]
    check_gpu_op("BatchNormalization", [sample(2, 3, 4, 5), *statistics], {"epsilon": 0.01})


@pytest.mark.parametrize(("upper", "k"), [(1, 1), (0, -2), (1, -(2**62))])
def test_trilu(upper, k):
    check_gpu_op("Trilu", [sample(2, 5, 4, dtype=np.int64), np.int64(k)], {"upper": upper})


def test_broadcasting_along_too_many_axes_falls_back():
    inputs = [sample(2, 1, 2, 1, 2, 1), sample(2, 1, 2, 1, 2)]
    model, feeds = node_model("Add", inputs, {}, 1, 21, "")
    session = load_gpu(model)
    assert_same(session.run(None, feeds), run_cpu(model, feeds))
    assert counts(session, "submissions", "cpu_fallbacks") == (0, 1)
    fixed, _ = node_model("Add", inputs, {}, 1, 21, "", static=True)
    assert load_gpu(fixed).placement()[0]["reason"] == "it broadcasts along too many axes"


def test_halves_are_floats_between_nodes():
    x = np.float16([[300, -400], [2, 0.5]])
    model = parse("g (float16[2, 2] x) => (y) { s = Mul(x, x) t = Transpose(s) y = Sqrt(t) }")
    assert check_gpu(model, {"x": x}).run(None, {"x": x})[0].tolist() == abs(x.T).tolist()
