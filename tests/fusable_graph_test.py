"""Seeded graphs that aim at each pass, or just miss it, give the same results optimized as written,
on finite inputs and on NaN and infinity.

SARD_RANDOM_GRAPHS sets their number, for a longer hunt.
"""

import os
import random
from collections import Counter

import numpy as np
import pytest
from onnx import TensorProto, helper
from opcheck import LEVELS, ints, load, make_model, node
from quantcheck import QuantizedBuilder

GRAPHS = int(os.environ.get("SARD_RANDOM_GRAPHS", "1000"))
LOWEST = np.finfo(np.float32).min
ML = "ai.onnx.ml"
OPSETS = {"": 21, ML: 5}
SWAP = [0, 1, 3, 2]


class FusableGraph:
    """Each `add_` method appends a pattern that keeps x's shape, of four axes."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.g = QuantizedBuilder(
            self.pick(np.uint8, np.int8), opset=OPSETS, static=self.chance(0.7)
        )
        self.shape = self.pick(1, 2), self.pick(2, 4, 6), self.pick(1, 3, 11), self.pick(4, 8, 16)
        self.outputs, self.data = [], []
        patterns = [name for name in dir(self) if name.startswith("add_")]
        self.names = [patterns[seed % len(patterns)], *self.random.sample(patterns, seed % 3)]
        x = self.input(*self.shape)
        for name in self.names:
            x = getattr(self, name)(x)
        self.outputs.append(x)
        if self.chance(0.3):
            self.outputs.append(self.end_quantized())
        if self.chance(0.1):
            self.outputs.append(self.end_sparse())

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def array(self, *shape):
        return np.asarray(self.numbers.uniform(-1.5, 1.5, shape), np.float32)

    def input(self, *shape):
        self.data.append(self.g.input(self.array(*shape)))
        return self.data[-1]

    def weights(self, *shape):
        """Often with zeros, which turn infinity into NaN."""
        w = self.array(*shape)
        return np.asarray(self.pick(w, w, w * (w > -0.5), np.round(w)))

    def operand(self):
        shape = [self.pick(1, size) for size in self.shape][self.pick(0, 1, 3, 4) :]
        return self.pick(self.input, self.weights)(*shape)

    def near(self, usual, *others):
        return self.pick(*others) if self.chance(0.1) else usual

    def either(self, op, left, right):
        """A commutative operator, whose result may also be an output, which hinders fusion."""
        y = getattr(self.g, op)(*self.random.sample([left, right], 2))
        if self.chance(0.03):
            self.outputs.append(y)
        return y

    def scaled(self, x, factor):
        return self.either("Mul", x, factor) if self.chance() else self.g.Div(x, 1 / factor)

    def activation(self, x):
        g = self.g
        if self.chance(0.25):
            return g.Clip(
                x, *self.pick((0.0, 6.0), ("", 1.0), (-1.0,), (1.0, -1.0), (-np.inf, 0.0))
            )
        choices = "Relu Relu LeakyRelu Sigmoid HardSigmoid HardSwish Tanh Gelu Identity".split()
        return getattr(g, self.pick(*choices))(x)

    def epilogue(self, y, x):
        for term in self.random.sample([self.operand(), self.weights(self.shape[3]), x], 2):
            y = self.either("Add", y, term) if self.chance() else y
        return self.activation(y)

    def conv(self, x, kernel=None, group=None):
        channels = self.shape[1]
        kernel, group = kernel or self.pick(1, 3), group or self.pick(1, 2, channels)
        w = self.weights(channels, channels // group, kernel, kernel) / np.float32(kernel)
        bias = [self.weights(channels)] * self.chance()
        return self.g.Conv(x, w, *bias, group=group, pads=[kernel // 2] * 4)

    def batch_normalization(self, x):
        scale, bias, mean, spread = self.weights(4, self.shape[1])
        return self.g.BatchNormalization(x, scale, bias, mean, abs(spread) + 1)

    def add_identities(self, x):
        g, zeros = self.g, np.zeros(self.pick((), self.shape[3:]), np.float32)
        return self.pick(
            lambda: g.Dropout(g.Identity(x)),
            lambda: g.CastLike(g.Cast(x, to=self.pick(TensorProto.FLOAT, TensorProto.DOUBLE)), x),
            lambda: g.Expand(g.Reshape(x, ints(*self.shape)), ints(1)),
            lambda: self.either("Add", self.pick(g.Abs, g.Neg)(x), self.pick(zeros, -zeros)),
            lambda: self.either("Mul", x, g.Sub(g.Mul(self.weights(), 2.0), self.weights())),
            lambda: g.OptionalGetElement(g.Optional(x)),
        )()

    def add_branch(self, x):
        def branch(op):
            name = f"{op}{len(self.g.nodes)}"
            result = helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
            return helper.make_graph([node(op, [x, other], [name])], op, [], [result])

        other = self.g.Identity(self.operand())
        condition = self.pick(np.array, lambda flag: self.g.input(np.array(flag)))(self.chance())
        return self.g.If(condition, then_branch=branch("Mul"), else_branch=branch("Max"))

    def add_transposes(self, x):
        g, perm = self.g, self.random.sample(range(4), 4)
        y = g.Transpose(x, perm=perm)
        y = self.pick(y, g.Reshape(g.Neg(y), g.Shape(y)))
        y = g.Transpose(y, perm=np.argsort(perm).tolist())
        flipped = g.Transpose(g.Reshape(y, ints(-1, *self.shape[2:])), perm=[0, 2, 1])
        return g.Transpose(g.Reshape(flipped, ints(*np.take(self.shape, SWAP))), perm=SWAP)

    def add_softmax(self, x):
        g, axis = self.g, self.pick(-1, 1, 2)
        shifted = g.Sub(x, self.near(g.ReduceMax, g.ReduceMin)(x, [axis]))
        powers = g.Exp(shifted)
        total = g.ReduceSum(powers, [self.near(axis, 3)])
        return g.Div(powers, total) if self.chance() else g.Sub(shifted, g.Log(total))

    def add_gelu(self, x):
        g = self.g
        if self.chance():
            curve = g.Erf(self.scaled(x, self.near(0.5**0.5, 0.7)))
        else:
            cube = g.Pow(x, 3.0) if self.chance() else g.Mul(g.Mul(x, x), x)
            inner = self.either("Add", x, self.either("Mul", cube, self.near(0.044715, 0.04)))
            curve = g.Tanh(self.scaled(inner, (2 / np.pi) ** 0.5))
        gate = self.either("Add", curve, self.near(1.0, 2.0))
        first, second = self.random.sample([x, 0.5], 2)
        return self.either("Mul", self.either("Mul", gate, first), second)

    def add_gate(self, x):
        g = self.g
        gate = self.pick(
            lambda: g.Sigmoid(x),
            lambda: g.Sigmoid(self.either("Mul", x, self.pick(1.702, -1.0, 0.0))),
            lambda: g.HardSigmoid(x, alpha=self.near(1 / 6, 0.2)),
        )()
        return self.either("Mul", self.near(x, self.operand()), gate)

    def add_normalization(self, x):
        g, axes = self.g, [self.near(-1, 2)]
        y = g.Sub(x, g.ReduceMean(x, axes)) if self.chance() else x
        square = g.Pow(y, 2.0) if self.chance() else g.Mul(y, y)
        root = g.Sqrt(self.either("Add", g.ReduceMean(square, axes), self.pick(0.1, 0.01)))
        y = g.Div(y, root) if self.chance() else self.either("Mul", y, g.Reciprocal(root))
        for op in ("Mul", "Add"):
            y = self.either(op, y, self.weights(self.shape[3])) if self.chance(0.7) else y
        return y

    def add_products(self, x):
        g, width = self.g, self.shape[3]

        def product():
            w = self.weights(width, width) / np.float32(2)
            if self.chance(0.6):
                return g.MatMul(x, w)
            options = {"transB": self.pick(0, 1), "beta": self.near(1.0, 0.0, 2.0)}
            rows = g.Gemm(g.Reshape(x, ints(-1, width)), w, self.weights(width), **options)
            return g.Reshape(rows, ints(*self.shape))

        results = [self.epilogue(product(), x) for _ in range(self.pick(1, 2, 3))]
        self.outputs.append(g.Concat(*results, axis=0))  # a common output lets them merge
        return results[0]

    def add_low_bit_product(self, x):
        g, width = self.g, self.shape[3]
        codes = self.numbers.integers(-3, 4, (32, width)).astype(np.int8)
        w = g.DequantizeLinear(codes, self.weights(2, width) / 8, axis=0, block_size=16)
        rows = g.Tile(x, ints(1, 1, 1, 32 // width))
        return self.epilogue(g.MatMul(rows, w), x)

    def add_attention(self, x):
        g, (batch, heads, queries, depth) = self.g, self.shape
        keys, group = self.pick(1, 5, 21), self.pick(1, 2)

        def projection():
            y = self.input(batch, heads // group, keys, depth)
            if group > 1:
                y = g.Expand(g.Unsqueeze(y, [2]), ints(1, 1, group, 1, 1))
                y = g.Reshape(y, ints(batch, heads, keys, depth))
            return y

        def seen():
            causal = np.tri(queries, keys, self.pick(-1, 0, keys - queries), bool)
            padding = np.arange(keys) < self.numbers.integers(0, keys + 1, (batch, 1, 1, 1))
            return self.pick(causal, padding, self.array(heads, queries, keys) < 1)

        q = self.scaled(x, 0.5) if self.chance(0.3) else x
        scores = g.MatMul(q, g.Transpose(projection(), perm=SWAP))
        scores = self.scaled(scores, self.pick(0.25, -0.5)) if self.chance() else scores
        # Sums of two fills, or of -10000 and a score, would round by their order.
        fill = np.float32(self.pick(-np.inf, LOWEST, -1e9, -65504, -1e4))
        for _ in range(self.pick(0, 1, 1, 2, 3)):
            mask = self.pick(g.input, np.asarray)
            scores = self.pick(
                lambda y=scores, mask=mask: g.Where(mask(seen()), y, fill),
                lambda y=scores, mask=mask: g.Where(mask(~seen()), fill, y),
                lambda y=scores: self.either("Add", y, self.input(queries, keys)),
                lambda y=scores, mask=mask: self.either(
                    "Add", y, mask(np.float32(np.where(seen(), 0, self.pick(-np.inf, LOWEST))))
                ),
            )()
        if self.chance(0.2):
            self.outputs.append(g.Shape(scores))
        weights = g.Softmax(scores, axis=self.near(-1, 2))
        if self.chance(0.3):
            weights = g.Where(g.IsNaN(weights), self.near(0.0, 1.0), weights)
        return g.MatMul(weights, projection())

    def add_rotary(self, x):
        g, half = self.g, self.shape[3] // 2
        if self.chance():
            halves = g.Split(x, axis=3, num_outputs=2, outputs=2)
        else:
            halves = [g.Slice(x, [start], [start + half], [-1]) for start in (0, half)]
        first, second = self.near(halves, halves[::-1])
        cos, sin = (self.pick(self.input, self.weights)(*self.shape[2:]) for _ in range(2))
        turned = self.either("Mul", g.Concat(g.Neg(second), first, axis=-1), sin)
        return self.either("Add", self.either("Mul", x, cos), turned)

    def add_convolution(self, x):
        channels = self.shape[1]
        if self.chance(0.2):
            y = self.g.ConvTranspose(x, self.weights(channels, channels, 3, 3) / 3, pads=[1] * 4)
        else:
            y = self.conv(x)
        for _ in range(self.pick(0, 1, 2)):
            constant = self.weights(*self.pick((), (channels, 1, 1)))
            op = self.pick("Mul", "Add", None)
            y = self.either(op, y, constant) if op else self.batch_normalization(y)
        return self.epilogue(y, x)

    def add_separable(self, x):
        y = self.activation(self.conv(x, 1, 1)) if self.chance(0.7) else x
        y = self.activation(self.conv(y, 3, self.shape[1]))
        return self.epilogue(self.conv(y, 1, 1), x) if self.chance(0.7) else y

    def add_channels_last(self, x):
        g, y = self.g, self.conv(x, 1, self.pick(1, self.shape[1]))
        window = {"kernel_shape": [3, 3], "pads": [1] * 4}
        reduce = self.pick(g.ReduceMax, g.ReduceMin, g.ReduceMean, g.ReduceSum)
        mode = self.pick("nearest", "linear", "cubic")
        return self.pick(
            lambda: self.pick(g.MaxPool, g.AveragePool)(y, **window),
            lambda: g.Add(y, self.pick(g.GlobalMaxPool, g.GlobalAveragePool)(y)),
            lambda: g.Sub(y, reduce(y, self.pick([1], [2, 3], [3]))),
            lambda: self.batch_normalization(g.Relu(y)),
            lambda: g.PRelu(y, self.weights(self.shape[1], 1, 1)),
            lambda: g.Concat(*g.Split(y, axis=1, num_outputs=2, outputs=2)[::-1], axis=1),
            lambda: g.Slice(g.Pad(y, ints(0, 0, 0, 1, 0, 0, 0, 0)), [0], [-1], [3]),
            lambda: g.Slice(
                g.Resize(y, "", np.float32([1, 1, 1, self.pick(2, 3)]), mode=mode),
                [0],
                [self.shape[3]],
                [3],
            ),
        )()

    def add_elementwise(self, x):
        g, values = self.g, [x]
        for _ in range(self.pick(2, 3, 5)):
            y, other = values[-1], self.pick(self.operand(), *values)
            values.append(
                self.pick(
                    lambda y=y, z=other: self.either(self.pick("Add", "Sub", "Mul", "Sum"), y, z),
                    lambda y=y, z=other: self.either(self.pick("Max", "Min"), y, z),
                    lambda y=y, z=other: g.Div(y, g.Add(g.Abs(z), 1.0)),
                    lambda y=y: self.pick(g.Neg, g.Erf, g.Mish, g.Softplus, g.Sin, g.Cos)(y),
                    lambda y=y: self.pick(g.Sqrt, g.Log, g.Reciprocal)(g.Add(g.Abs(y), 0.5)),
                    lambda y=y: g.Exp(g.Neg(g.Abs(y))),
                    lambda y=y: g.Pow(y, self.pick(2.0, 3.0, 1.0, 0.0)),
                    lambda y=y: self.activation(y),
                )()
            )
        return values[-1]

    def add_duplicates(self, x):
        zero = self.pick(0.0, -0.0, 1.0)
        return self.g.Sub(self.g.Mul(x, zero), self.g.Mul(x, self.near(zero, 2.0)))

    def end_quantized(self):
        """Reads an input, with scales that are powers of two, so that no rounding differs."""
        g, (_, channels, _, width) = self.g, self.shape
        x = self.input(*self.shape)
        y = g.coded(x, 1 / 32)
        result = self.pick(
            lambda: g.Relu(g.conv(y, channels, channels, group=self.pick(1, channels))),
            lambda: g.Add(g.coded(g.MatMul(y, g.coded_weights(width, width))), y),
            lambda: self.pick(g.Add, g.Mul)(y, g.coded(self.input(width), 1 / 8)),
            lambda: g.Clip(g.Neg(y), -0.5, 1.0),
            lambda: g.AveragePool(y, kernel_shape=[1, 2]),
            lambda: g.MaxPool(self.pick(x, y), kernel_shape=[1, 2]),
            lambda: g.Concat(g.Transpose(y, perm=[0, 1, 2, 3]), self.pick(x, y), axis=1),
            lambda: self.pick(g.Relu, lambda z: g.Clip(z, -1.0, 2.0))(x),
        )()
        return g.coded(result, self.pick(1 / 32, 1 / 4))

    def end_sparse(self):
        g, width = self.g, 100
        codes = g.input(self.numbers.integers(0, width, (9, 1)))
        y = g.Reshape(
            g.OneHotEncoder(codes, domain=ML, cats_int64s=range(width - 2)), ints(-1, width - 2)
        )
        y = g.Concat(y, self.input(9, 2), axis=1)
        for _ in range(self.pick(0, 1, 2)):
            y = self.pick(
                lambda y=y: self.either("Mul", y, self.weights(width)),
                lambda y=y: g.Scaler(y, domain=ML, offset=[self.near(0.0, 1.0)], scale=[2.0]),
                lambda y=y: g.Normalizer(y, domain=ML, norm=self.pick("L1", "L2")),
                lambda y=y: g.Cast(g.Cast(y, to=TensorProto.BOOL), to=TensorProto.FLOAT),
                lambda y=y: g.Gather(y, self.numbers.permutation(width), axis=1),
            )()
        if self.chance():
            return g.MatMul(y, self.weights(width, 3))
        return g.LinearRegressor(y, domain=ML, coefficients=self.weights(width).tolist())

    def hostile_feeds(self):
        feeds = dict(self.g.feeds)
        for name in self.random.sample(self.data, min(len(self.data), self.pick(1, 1, 2))):
            feeds[name] = x = feeds[name].copy()
            for _ in range(self.pick(1, 1, 3)):
                first = self.pick(self.random.randrange(x.size), x.size - 1)
                run = slice(first, first + self.pick(1, 1, 20))
                x.reshape(-1)[run] = self.pick(np.nan, np.inf, -np.inf, 0)
        return feeds


def check(seed):
    graph = FusableGraph(seed)
    g, outputs = graph.g, list(dict.fromkeys(graph.outputs))
    model = make_model(g.nodes, g.feeds, outputs, g.weights, g.opset, g.static)
    as_written, optimized = (load(model, level) for level in LEVELS)
    for feeds in (g.feeds, *(graph.hostile_feeds() for _ in range(4))):
        for got, want in zip(optimized.run(None, feeds), as_written.run(None, feeds), strict=True):
            size = abs(want[np.isfinite(want)]).max(initial=1)
            np.testing.assert_allclose(got, want, 0, 1e-4 * size, err_msg=f"{seed}: {graph.names}")


@pytest.mark.parametrize("first", range(0, GRAPHS, 50))
def test_optimized_graphs_give_the_same_results(first):
    for seed in range(first, first + 50):
        check(seed)


def test_the_graphs_reach_the_fused_operators():
    ran = Counter()
    for seed in range(150):
        graph = FusableGraph(seed)
        ran += graph.g.check(*dict.fromkeys(graph.outputs), tolerance=1e-3)
    fused = "Attention GroupedAttention Rotary Linear MergedLinear LowBitLinear Conv ConvTranspose"
    fused += " SeparableConv ElementwiseChain IntegerConv IntegerLinear ByteLookup ByteAveragePool"
    fused += " SparseOneHotEncoder"
    wanted = {f"sard.{name}" for name in fused.split()}
    wanted |= {"LayerNormalization", "RMSNormalization", "LogSoftmax", "Swish"}
    assert wanted - ran.keys() == set()
