"""Holds products and convolutions to the bounds in docs/numbers.md, on awkward numbers."""

import zlib

import numpy as np
from fusioncheck import Builder
from opcheck import LEVELS, load, make_model


def sprinkled(share, *values):
    return lambda x, rng: np.where(rng.random(x.shape) < share, rng.choice(values, x.shape), x)


def along(axis, x):
    """A shape that broadcasts over all the other axes."""
    return [size if at == axis % x.ndim else 1 for at, size in enumerate(x.shape)]


def at_one_place(value):
    """In every channel of an image's pixel, or in a column of a matrix."""

    def fill(x, rng):
        x[(..., *rng.integers(x.shape[2:])) if x.ndim > 2 else (..., 0)] = value
        return x

    return fill


INPUTS = {
    "normal": lambda x, rng: x,
    "rectified": lambda x, rng: np.maximum(x, 0),
    "sparse": lambda x, rng: x * (rng.random(x.shape) < 0.03),
    "half empty": lambda x, rng: x * (np.arange(x.shape[-1]) > x.shape[-1] // 2),
    "outliers of 300": lambda x, rng: x * np.where(rng.random(x.shape) < 0.004, 300, 1),
    "outliers of a million": lambda x, rng: x * np.where(rng.random(x.shape) < 0.02, 1e6, 1),
    "heavy tails": lambda x, rng: x * np.exp(2 * rng.standard_normal(x.shape)),
    "uneven channels": lambda x, rng: x * np.exp(5 * rng.standard_normal(along(1, x))),
    "a ramp": lambda x, rng: x * np.exp(np.arange(x.shape[-1]) % 24),
    "tiny, with outliers": lambda x, rng: sprinkled(0.002, 1e-20)(x * 1e-27, rng),
    "a fill of -9999": at_one_place(-9999),
    "a fill of 1e20": at_one_place(1e20),
    "a fill of 1e36": at_one_place(1e36),
    "not finite": sprinkled(0.001, np.nan, np.inf, -np.inf),
    "integers": lambda x, rng: rng.integers(0, 256, x.shape),
    "a mask": lambda x, rng: x > 1.5,
}
WEIGHTS = {
    "normal": lambda w, rng: w,
    "float16": lambda w, rng: w.astype(np.float16),
    "bfloat16": lambda w, rng: np.round(w * 256) / 256,
    "heavy tails": lambda w, rng: w * np.exp(rng.standard_normal(w.shape)),
    "pruned": lambda w, rng: w * (rng.random(w.shape) < 0.4),
    "dead rows": lambda w, rng: w * (np.arange(len(w)) % 3 > 0).reshape(along(0, w)),
    "dead columns": lambda w, rng: w * (rng.random(along(1, w)) < 0.7),
    "a dead tap": lambda w, rng: w * (np.arange(w.shape[-1]) != 2),
    "a few strong": lambda w, rng: w * np.where(rng.random(w.shape) < 0.01, 1, 1e-4),
    "integers": lambda w, rng: rng.integers(-40, 41, w.shape),
}


def case(op, x, w, fed=False, **attributes):
    return op, x, w, fed, attributes


PATHS = {
    "GEMM": case("MatMul", (13, 600), (600, 70)),
    "GEMM of many rows": case("MatMul", (50, 130), (130, 270)),
    "GEMV": case("MatMul", (1, 300), (300, 150)),
    "few columns": case("MatMul", (9, 150), (150, 3)),
    "two activations": case("MatMul", (2, 7, 33), (2, 33, 19), fed=True),
    "Gemm": case("Gemm", (5, 70), (21, 70), transB=1, alpha=2.0),
    "Einsum": case("Einsum", (6, 40), (17, 40), equation="ik,jk->ij"),
    "Winograd": case("Conv", (1, 16, 23, 24), (21, 16, 3, 3), pads=[1] * 4),
    "Winograd, wide": case("Conv", (1, 67, 14, 15), (24, 67, 3, 3), pads=[0, 1, 3, 1]),
    "Winograd, dilated": case("Conv", (1, 16, 20, 19), (32, 16, 3, 3), dilations=[2, 2]),
    "Winograd, three axes": case("Conv", (1, 16, 4, 10, 10), (32, 16, 3, 3, 3), pads=[1, 0, 0] * 2),
    "im2col": case("Conv", (1, 5, 40), (9, 5, 17)),
    "narrow groups": case("Conv", (1, 32, 6, 7), (32, 4, 3, 3), group=8, pads=[1] * 4),
    "few outputs": case("Conv", (1, 32, 6, 7), (3, 32, 3, 3), pads=[1] * 4),
    "indirect": case("Conv", (2, 5, 12, 11), (9, 5, 3, 4), strides=[2, 1], pads=[1] * 4),
    "fed filter": case("Conv", (1, 16, 16, 16), (24, 16, 3, 3), fed=True, pads=[1] * 4),
    "groups": case("Conv", (1, 12, 9, 9), (6, 4, 3, 3), group=3, dilations=[2, 1]),
    "pointwise": case("Conv", (1, 37, 7, 9), (21, 37, 1, 1)),
    "first layer": case("Conv", (1, 3, 5, 61), (11, 3, 3, 5), pads=[1, 2, 1, 2]),
    "depthwise": case("Conv", (1, 19, 9, 21), (19, 1, 3, 3), group=19, pads=[1] * 4),
    "depthwise, strided": case("Conv", (1, 9, 15, 23), (9, 1, 7, 7), group=9, strides=[2, 2]),
    "three axes": case("Conv", (1, 4, 5, 6, 7), (5, 4, 2, 3, 3), pads=[1] * 6),
    "transposed": case("ConvTranspose", (1, 9, 6, 7), (9, 5, 4, 3), strides=[2, 2]),
}


def session_of(path, x, w, level):
    op, _, _, fed, attributes = PATHS[path]
    g = Builder()
    y = getattr(g, op)(g.input(x), g.input(w) if fed else w, **attributes)
    session = load(make_model(g.nodes, g.feeds, [y], g.weights, 18, static=True), level, threads=1)
    return lambda x: session.run(None, g.feeds | {"in0": x})[0]


def check_path(path):
    """The reference is the operator on doubles, which is a plain loop."""
    rng = np.random.default_rng(zlib.crc32(path.encode()))
    _, x_shape, w_shape, *_ = PATHS[path]
    for weights, make_weights in WEIGHTS.items():
        w = np.float32(make_weights(rng.standard_normal(w_shape) / 8, rng))
        exact, magnitude = (
            session_of(path, np.zeros(x_shape), np.float64(v), LEVELS[0]) for v in (w, abs(w))
        )
        runs = [session_of(path, np.zeros(x_shape, np.float32), w, level) for level in LEVELS]
        for inputs, make_inputs in INPUTS.items():
            x = np.float32(make_inputs(rng.standard_normal(x_shape), rng))
            want, terms = exact(np.float64(x)), magnitude(np.float64(abs(x)))
            finite = terms < 1e38
            whole = weights == "integers" and inputs in ("integers", "a mask")
            for level, run in zip(LEVELS, runs, strict=True):
                got, where = run(x), f"{weights} weights, {inputs} inputs, {level.name}"
                np.testing.assert_equal(got[~np.isfinite(terms)], want[~np.isfinite(terms)], where)
                share = 0 if whole else 1e-4 if level == LEVELS[-1] else 5e-6
                excess = abs(got[finite] - want[finite]) - share * terms[finite]
                assert (excess <= 0).all(), f"{where}: {(~(excess <= 0)).sum()} are off"


def start_engine():
    session_of("GEMV", np.zeros((1, 300), np.float32), np.zeros((300, 150), np.float32), LEVELS[0])
