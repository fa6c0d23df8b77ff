"""Seeded graphs give the same results optimized, as written, and in ONNX Runtime."""

import itertools
import random
from typing import NamedTuple

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper
from opcheck import LEVELS, assert_same, load, make_model, node, sample
from tensors import INT64_MAX


class Value(NamedTuple):
    """A float tensor. A dimension is a number, or a string if it changes from run to run."""

    name: str
    shape: tuple


class RandomGraph:
    """Each `add_` method appends a pattern that reads x, or returns None if x does not suit it.

    All patterns are continuous, so that rounding cannot change which way a result goes.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.nodes, self.weights = [], {}
        self.names = (f"v{index}" for index in itertools.count())
        self.values = [Value("a", ("n", 4, 6)), Value("b", ("n", "m", 4)), Value("c", (6,))]
        self.values.insert(self.random.randrange(4), Value("image", ("n", 8, "m", 6)))
        patterns = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        while len(self.values) < 24:
            x = self.random.choice(self.values[-self.random.choice([1, 1, 4, 30]) :])
            if y := self.random.choice(patterns)(x):
                self.values.append(y)

    def model(self):
        read = {name for entry in self.nodes for name in entry.input}
        outputs = [v.name for v in self.values if v.name not in read or self.random.random() < 0.1]
        model = make_model(self.nodes, {}, outputs, self.weights, opset=21)
        inputs = [(v.name, TensorProto.FLOAT, v.shape) for v in self.values[:4]]
        inputs += [("keep", TensorProto.BOOL, ["n"]), ("flag", TensorProto.BOOL, [])]
        model.graph.input.extend(helper.make_tensor_value_info(*entry) for entry in inputs)
        return model

    def op(self, op_type, *inputs, **attributes):
        """An input is a value, a name, or the elements of a new constant."""
        names = [self.name_of(entry) for entry in inputs]
        self.nodes.append(node(op_type, names, [next(self.names)], **attributes))
        return self.nodes[-1].output[0]

    def name_of(self, entry):
        if isinstance(entry, (str, Value)):
            return getattr(entry, "name", entry)
        name = next(self.names)
        self.weights[name] = np.asarray(entry)
        return name

    def weight(self, *shape):
        return sample(*shape, seed=self.random.randrange(99)) / np.float32(2)

    def axis(self, x):
        return self.random.randrange(len(x.shape))

    def resized(self, x, axis, length):
        """The shape with one axis changed by a function of its length."""
        new = length(x.shape[axis]) if isinstance(x.shape[axis], int) else next(self.names)
        return (*x.shape[:axis], new, *x.shape[axis + 1 :])

    def partner(self, x):
        """Something that broadcasts to x."""

        def fits(y):
            pairs = zip(y.shape[::-1], x.shape[::-1], strict=False)
            return len(y.shape) <= len(x.shape) and all(a in (1, b) for a, b in pairs)

        shape = [d if isinstance(d, int) and self.random.random() < 0.6 else 1 for d in x.shape]
        constants = [self.weight(*shape[self.axis(x) :]), np.float32(self.random.choice([0, 1]))]
        return self.random.choice([*filter(fits, self.values), *constants])

    def add_unary(self, x):
        choices = ["Relu", "Neg", "Abs", "Tanh", "Sigmoid", "Identity", "Dropout", "Erf", "Gelu"]
        return Value(self.op(self.random.choice(choices), x), x.shape)

    def add_binary(self, x):
        inputs = self.random.sample([x, self.partner(x)], 2)
        op_type = self.random.choice(["Add", "Add", "Sub", "Mul", "Max"])
        return Value(self.op(op_type, *inputs), x.shape)

    def add_gate(self, x):
        gated = self.random.choice([x, self.partner(x)])
        return Value(self.op("Mul", gated, self.op("Sigmoid", x)), x.shape)

    def add_clip(self, x):
        return Value(self.op("Clip", x, np.float32(-0.5), np.float32(1)), x.shape)

    def add_choice(self, x):
        y = self.partner(x)
        return Value(self.op("Where", self.op("Less", x, y), x, y), x.shape)

    def add_casts(self, x):
        return Value(self.op("CastLike", self.op("Cast", x, to=TensorProto.DOUBLE), x), x.shape)

    def add_softmax(self, x):
        return Value(self.op("Softmax", x, axis=self.axis(x)), x.shape)

    def add_reduction(self, x):
        axis, op_type = self.axis(x), self.random.choice(["ReduceMean", "ReduceMax", "ReduceSum"])
        return Value(self.op(op_type, x, [axis]), (*x.shape[:axis], 1, *x.shape[axis + 1 :]))

    def add_normalization(self, x):
        if isinstance(width := x.shape[-1], int):
            parameters = self.weight(width), self.weight(width)
            return Value(self.op("LayerNormalization", x, *parameters, epsilon=0.1), x.shape)

    def add_projection(self, x):
        if isinstance(depth := x.shape[-1], int) and len(x.shape) > 1:
            width = self.random.choice([1, 4, 6, 17])
            weights = self.weight(depth, width) / np.float32(depth**0.5)
            return Value(self.op("MatMul", x, weights), (*x.shape[:-1], width))

    def add_similarities(self, x):
        if (rank := len(x.shape)) > 1:
            bounded = self.op("Tanh", x)
            keys = self.op("Transpose", bounded, perm=[*range(rank - 2), rank - 1, rank - 2])
            scores = self.op("Softmax", self.op("MatMul", bounded, keys))
            return Value(self.op("MatMul", scores, x), x.shape)

    def add_convolution(self, x):
        if (rank := len(x.shape) - 2) > 0 and isinstance(channels := x.shape[1], int):
            groups, side = self.random.choice([1, channels]), self.random.choice([1, 3])
            weights = self.weight(channels, channels // groups, *[side] * rank) / np.float32(side)
            inputs = x, weights, self.weight(channels)
            pads = [side // 2] * 2 * rank
            return Value(self.op("Conv", *inputs, group=groups, pads=pads), x.shape)

    def add_pool(self, x):
        if (rank := len(x.shape) - 2) > 0:
            window = {"kernel_shape": [3] * rank, "pads": [1] * 2 * rank}
            op_type = self.random.choice(["MaxPool", "AveragePool"])
            return Value(self.op(op_type, x, **window), x.shape)

    def add_batch_normalization(self, x):
        if len(x.shape) > 1 and isinstance(channels := x.shape[1], int):
            scale, bias, mean, spread = self.weight(4, channels)
            return Value(self.op("BatchNormalization", x, scale, bias, mean, spread + 2), x.shape)

    def add_resize(self, x):
        if len(x.shape) == 4:
            resized = self.op("Resize", x, "", np.float32([1, 1, 1, 2]))
            return Value(resized, self.resized(x, 3, lambda n: 2 * n))

    def add_transpose(self, x):
        perm = self.random.sample(range(len(x.shape)), len(x.shape))
        return Value(self.op("Transpose", x, perm=perm), tuple(x.shape[axis] for axis in perm))

    def add_unsqueeze(self, x):
        if len(x.shape) < 5:
            axis = self.axis(x)
            return Value(self.op("Unsqueeze", x, [axis]), (*x.shape[:axis], 1, *x.shape[axis:]))

    def add_squeeze(self, x):
        if 1 in x.shape[1:]:
            axis = x.shape.index(1)
            return Value(self.op("Squeeze", x, [axis]), x.shape[:axis] + x.shape[axis + 1 :])

    def add_reshape(self, x):
        """Swaps two lengths, with the shape arithmetic that exporters write."""
        order = list(range(len(x.shape)))
        left, right = self.axis(x), self.axis(x)
        order[left], order[right] = right, left
        shape = self.op("Shape", x)
        lengths = [self.op("Unsqueeze", self.op("Gather", shape, axis), [0]) for axis in order]
        lengths[left] = self.random.choice([lengths[left], [-1]])
        target = self.op("Concat", *lengths, axis=0)
        return Value(self.op("Reshape", x, target), tuple(x.shape[axis] for axis in order))

    def add_flatten_and_back(self, x):
        flat = self.op("Relu", self.op("Flatten", x, axis=self.axis(x)))
        return Value(self.op("Reshape", flat, self.op("Shape", x)), x.shape)

    def add_expand(self, x):
        return Value(self.op("Expand", self.partner(x), self.op("Shape", x)), x.shape)

    def add_concat(self, x):
        axis, y = self.axis(x), self.random.choice([y for y in self.values if y.shape == x.shape])
        return Value(self.op("Concat", x, y, axis=axis), self.resized(x, axis, lambda n: 2 * n))

    def add_split(self, x):
        axis = self.axis(x)
        if x.shape[axis] in (2, 4, 6, 8):
            halves = [next(self.names), next(self.names)]
            self.nodes.append(node("Split", [x.name], halves, axis=axis, num_outputs=2))
            shape = self.resized(x, axis, lambda n: n // 2)
            self.values.append(Value(halves[0], shape))
            return Value(halves[1], shape)

    def add_slice(self, x):
        axis, step = self.axis(x), self.random.choice([1, 2, -1])
        start, end = (0, INT64_MAX) if step > 0 else (-1, -(2**40))
        shape = self.resized(x, axis, lambda n: (n + 1) // 2) if step == 2 else x.shape
        return Value(self.op("Slice", x, [start], [end], [axis], [step]), shape)

    def add_pad(self, x):
        axis, before, after = self.axis(x), self.random.randrange(2), self.random.randrange(2)
        padded = self.op("Pad", x, [before, after], "", [axis])
        return Value(padded, self.resized(x, axis, lambda n: n + before + after))

    def add_scatter(self, x):
        last = self.op("Neg", self.op("Gather", x, [-1]))
        return Value(self.op("ScatterND", x, [[0]], last), x.shape)

    def add_compress(self, x):
        if "n" in x.shape:
            axis = x.shape.index("n")
            shape = (*x.shape[:axis], "kept", *x.shape[axis + 1 :])
            return Value(self.op("Compress", x, "keep", axis=axis), shape)

    def add_branches(self, x):
        def branch(op_type, *inputs):
            body = node(op_type, [self.name_of(entry) for entry in inputs], [next(self.names)])
            result = helper.make_tensor_value_info(body.output[0], TensorProto.FLOAT, None)
            return helper.make_graph([body], op_type, [], [result])

        branches = {
            "then_branch": branch("Identity", x),
            "else_branch": branch("Sub", x, self.partner(x)),
        }
        condition = self.random.choice(["flag", "flag", True, False])
        return Value(self.op("If", condition, **branches), x.shape)


def feeds_for(seed):
    generator = np.random.default_rng(seed)
    for run, (n, m) in enumerate([(2, 3), (2, 3), (1, 1), (5, 3), (2, 4)]):
        yield {
            "a": sample(n, 4, 6, seed=run),
            "b": sample(n, m, 4, seed=run),
            "c": sample(6, seed=run),
            "image": sample(n, 8, m, 6, seed=run),
            "keep": generator.permutation(n) <= generator.integers(n),
            "flag": np.array(run % 2 == 0),
        }


@pytest.mark.parametrize("seed", range(100))
def test_random_graph(seed):
    model = RandomGraph(seed).model()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    oracle = onnxruntime.InferenceSession(model.SerializeToString(), options)
    as_written, optimized = (load(model, level) for level in LEVELS)
    for feeds in feeds_for(seed):
        plain = as_written.run(None, feeds)
        assert_same(plain, oracle.run(None, feeds), rtol=1e-4, atol=1e-4)
        assert_same(optimized.run(None, feeds), plain, rtol=1e-4, atol=1e-4)


def misaligned_like(array):
    """Aligned for its elements and for no vector, and full of what no result holds."""
    room = np.full(array.size + 1, np.nan, array.dtype)
    return room[1:].reshape(array.shape)


def random_binding(choose, feeds, expected):
    """Some outputs, each new, in memory of its own, or over an input that has room for it."""
    places, free = {}, [name for name, feed in feeds.items() if feed.dtype == np.float32]
    for name in choose.sample(list(expected), choose.randint(1, len(expected))):
        result, kind = expected[name], choose.choice(["new", "own", "input", "input"])
        hosts = [host for host in free if feeds[host].size >= result.size]
        places[name] = None if kind == "new" else misaligned_like(result)
        if kind == "input" and hosts:
            host = min(hosts, key=lambda host: feeds[host].size)
            free.remove(host)
            places[name] = feeds[host].reshape(-1)[: result.size].reshape(result.shape)
    return places, free


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("seed", range(50))
def test_any_binding_gives_the_bits_of_a_plain_run(seed, level):
    model, choose = RandomGraph(seed).model(), random.Random(seed)
    plain, session = load(model, level), load(model, level)
    for original in feeds_for(seed):
        names = [port.name for port in plain.get_outputs()]
        expected = dict(zip(names, plain.run(None, original), strict=True))
        for _ in range(4):
            feeds = {name: feed.copy() for name, feed in original.items()}
            places, untouched = random_binding(choose, feeds, expected)
            given_up = [name for name in feeds if choose.random() < 0.5]
            results = session.run_into(places, feeds, overwritable=given_up)
            for name, result in zip(places, results, strict=True):
                np.testing.assert_array_equal(result, expected[name], name, strict=True)
            for name in set(untouched) - set(given_up):
                np.testing.assert_array_equal(feeds[name], original[name])
