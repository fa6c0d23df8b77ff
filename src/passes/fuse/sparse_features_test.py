import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from mlcheck import ML, floats, strings
from onnx import TensorProto, helper
from opcheck import LEVELS, assert_same, ints, load, make_model, node, sample

import sard

WORDS = [f"w{number}" for number in range(100)]
WIDTH = len(WORDS)
generator = np.random.default_rng(0)
TEXTS = strings([" ".join(generator.choice([*WORDS, "?", "x"], row % 90)) for row in range(600)])
NGRAMS = {
    "mode": "TF",
    "min_gram_length": 1,
    "max_gram_length": 2,
    "max_skip_count": 0,
    "ngram_counts": [0, 60],
    "ngram_indexes": generator.permutation(WIDTH),
    "pool_strings": WORDS[:60] + WORDS[20:],
}


class Pipeline:
    def __init__(self):
        self.nodes, self.feeds, self.weights = [], {}, {}

    def input(self, array):
        self.feeds[f"in{len(self.feeds)}"] = array
        return f"in{len(self.feeds) - 1}"

    def add(self, op, *operands, domain="", outputs=1, **attributes):
        names = [
            x if isinstance(x, str) else f"w{len(self.nodes)}_{i}" for i, x in enumerate(operands)
        ]
        self.weights |= {n: x for n, x in zip(names, operands, strict=True) if n is not x}
        results = [f"v{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(node(op, names, results, domain=domain, **attributes))
        return results[-1]

    def counts(self, texts=TEXTS, **tokenizer):
        rule = {"mark": 0, "mincharnum": 1, "pad_value": "#", "tokenexp": r"\w+"} | tokenizer
        words = self.add("Tokenizer", self.input(texts), domain="com.microsoft", **rule)
        return self.add("TfIdfVectorizer", self.add("Flatten", words), **NGRAMS)

    def one_hot(self, width=WIDTH):
        codes = self.input(generator.integers(0, width + 3, (len(TEXTS), 1)))
        return self.add("OneHotEncoder", codes, domain=ML, cats_int64s=range(width))

    def rows(self, x, width=WIDTH):
        return self.add("Reshape", x, ints(-1, width))

    def gaps(self):
        numbers = sample(len(TEXTS), 2)
        return self.input(np.where(numbers > 1.8, np.float32("nan"), numbers))

    def linear(self, x, width=WIDTH, targets=1, first=1.0):
        weights = [first, *sample(width * targets - 1).tolist()]
        return self.add("LinearRegressor", x, domain=ML, coefficients=weights, targets=targets)

    def run(self, *outputs):
        """Compares with the graph as written, and returns the operators that ran."""
        model = make_model(
            self.nodes, {}, outputs, self.weights, {"": 21, ML: 5, "com.microsoft": 1}
        )
        for name, array in self.feeds.items():
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            model.graph.input.append(
                helper.make_tensor_value_info(name, element, [None, *array.shape[1:]])
            )
        plain = load(model, LEVELS[0])
        with tempfile.TemporaryDirectory() as folder:
            options = sard.SessionOptions(
                enable_profiling=True, profile_file_prefix=f"{folder}/p", intra_op_num_threads=2
            )
            session = sard.InferenceSession(model.SerializeToString(), options)
            for rows in (slice(None), slice(5, 6), slice(0, 1), slice(0, 0), slice(3, 20)):
                feeds = {name: array[rows] for name, array in self.feeds.items()}
                assert_same(session.run(None, feeds), plain.run(None, feeds), 1e-4, 1e-4)
            events = json.loads(Path(session.end_profiling()).read_text())
        return {event["args"]["op_name"].rpartition(".")[2] for event in events}


def is_sparse(operators):
    return not operators & {"TfIdfVectorizer", "OneHotEncoder"}


STEPS = {
    "scale": (lambda p, x: p.add("Mul", sample(WIDTH), x), True),
    "scale by one number": (lambda p, x: p.add("Mul", x, floats(2)), True),
    "scale by infinity": (lambda p, x: p.add("Mul", x, floats(np.inf)), False),
    "square": (lambda p, x: p.add("Mul", x, x), False),
    "scaler": (lambda p, x: p.add("Scaler", x, domain=ML, offset=[0.0], scale=sample(WIDTH)), True),
    "centring scaler": (
        lambda p, x: p.add("Scaler", x, domain=ML, offset=[1.0], scale=[2.0]),
        False,
    ),
    "l1": (lambda p, x: p.add("Normalizer", x, domain=ML, norm="L1"), True),
    "l2": (lambda p, x: p.add("Normalizer", x, domain=ML, norm="L2"), True),
    "max": (lambda p, x: p.add("Normalizer", p.add("Mul", x, floats(-1)), domain=ML), False),
    "logarithm": (lambda p, x: p.add("Log", p.add("Add", x, np.ones(WIDTH, np.float32))), True),
    "other logarithm": (lambda p, x: p.add("Log", p.add("Add", x, floats(2))), False),
    "presence": (lambda p, x: p.add("Cast", p.add("Cast", x, to=TensorProto.BOOL), to=1), True),
    "rounding": (lambda p, x: p.add("Cast", p.add("Cast", x, to=TensorProto.INT8), to=1), False),
    "reorder": (lambda p, x: p.add("Gather", x, np.arange(WIDTH)[::-1], axis=1), True),
    "repeat": (lambda p, x: p.add("Gather", x, np.arange(WIDTH) // 2, axis=-1), False),
    "negative indices": (lambda p, x: p.add("Gather", x, np.arange(WIDTH) - 1, axis=1), False),
}


@pytest.mark.parametrize("name", STEPS)
def test_steps_that_keep_zeros(name):
    step, stays_sparse = STEPS[name]
    p = Pipeline()
    assert is_sparse(p.run(p.linear(step(p, p.counts())))) == stays_sparse


@pytest.mark.parametrize(
    ("arguments", "fused"),
    [
        ({}, True),
        ({"texts": TEXTS[:, None], "tokenexp": "[^ ]+"}, True),
        ({"texts": np.stack([TEXTS, TEXTS[::-1]], axis=1)}, False),
        ({"pad_value": "w1"}, False),
        ({"mark": 1}, False),
    ],
)
def test_the_tokenizer_is_fused_only_if_it_adds_nothing(arguments, fused):
    p = Pipeline()
    operators = p.run(p.linear(p.counts(**arguments)))
    assert is_sparse(operators) and ("Tokenizer" not in operators) == fused


def joined(p):
    codes = p.rows(p.add("Concat", p.one_hot(3), p.one_hot(40), axis=-1), 43)
    chosen = p.add("ArrayFeatureExtractor", p.counts(), np.arange(0, 55), domain=ML)
    return p.add("Concat", codes, p.gaps(), chosen, axis=1)


def stumps(p, x):
    features = np.arange(WIDTH)
    return p.add(
        "TreeEnsemble",
        x,
        domain=ML,
        n_targets=1,
        tree_roots=features,
        nodes_featureids=features,
        nodes_modes=helper.make_tensor("", TensorProto.UINT8, [WIDTH], [0] * WIDTH),
        nodes_splits=helper.make_tensor("", TensorProto.FLOAT, [WIDTH], [0.5] * WIDTH),
        nodes_trueleafs=[1] * WIDTH,
        nodes_falseleafs=[1] * WIDTH,
        nodes_truenodeids=features,
        nodes_falsenodeids=features + WIDTH,
        leaf_targetids=[0] * 2 * WIDTH,
        leaf_weights=helper.make_tensor("", TensorProto.FLOAT, [2 * WIDTH], sample(2 * WIDTH)),
    )


MODELS = {
    "linear": lambda p, x: p.linear(x, targets=7),
    "product": lambda p, x: p.add("MatMul", x, sample(WIDTH, 3)),
    "trees": stumps,
    "classifier": lambda p, x: p.add(
        "LinearClassifier",
        x,
        domain=ML,
        outputs=2,
        coefficients=sample(WIDTH),
        classlabels_ints=[0, 1],
    ),
    "svm": lambda p, x: p.add(
        "SVMRegressor",
        x,
        domain=ML,
        kernel_type="RBF",
        kernel_params=[0.01, 0.0, 0.0],
        n_supports=3,
        support_vectors=sample(3 * WIDTH),
        coefficients=sample(3),
        rho=[1.0],
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_model_reads_joined_features(name):
    p = Pipeline()
    assert is_sparse(p.run(MODELS[name](p, joined(p))))


def test_two_models_share_the_features():
    p = Pipeline()
    x = p.rows(p.one_hot())
    assert is_sparse(p.run(p.linear(x), stumps(p, x)))


def test_features_that_are_an_output_are_still_given():
    p = Pipeline()
    x = p.rows(p.one_hot())
    assert {"OneHotEncoder", "SparseOneHotEncoder"} <= p.run(p.linear(x), x)


NEAR_MISSES = {
    "an infinite weight": lambda p: p.linear(p.rows(p.one_hot()), first=np.inf),
    "a NaN under a norm": lambda p: stumps(p, p.add("Normalizer", joined(p), domain=ML, norm="L2")),
    "other rows": lambda p: p.linear(p.rows(p.one_hot(), 50), 50),
    "stacked rows": lambda p: p.linear(p.add("Concat", p.counts(), p.counts(), axis=0)),
    "hardly sparse": lambda p: p.linear(
        p.add("Concat", p.rows(p.one_hot(2), 2), p.gaps(), axis=1), 4
    ),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(name):
    p = Pipeline()
    assert not any(operator.startswith("Sparse") for operator in p.run(NEAR_MISSES[name](p)))


def test_joined_features_must_have_equal_rows():
    p = Pipeline()
    y = p.linear(joined(p))
    model = make_model(p.nodes, p.feeds, [y], p.weights, {"": 21, ML: 5, "com.microsoft": 1})
    for declared, array in zip(model.graph.input, p.feeds.values(), strict=True):
        for dim, size in zip(declared.type.tensor_type.shape.dim[1:], array.shape[1:], strict=True):
            dim.dim_value = size
    with pytest.raises(sard.RunFailed, match="numbers of rows of the joined features"):
        load(model).run(None, p.feeds | {"in0": p.feeds["in0"][:5]})


def test_a_width_that_no_model_reads_takes_no_memory():
    p = Pipeline()
    wide = NGRAMS | {"ngram_indexes": [*range(WIDTH - 1), 2**30]}
    y = p.add("Mul", p.add("TfIdfVectorizer", "words", **wide), floats(2))
    model = make_model(p.nodes, {"words": strings([["a"]])}, [y], p.weights)
    options = sard.SessionOptions(memory_limit=2**24)
    assert (
        sard.InferenceSession(model.SerializeToString(), options).get_outputs()[0].shape[1] > 2**30
    )
