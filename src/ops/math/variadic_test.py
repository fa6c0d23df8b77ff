import functools

import numpy as np
import pytest
from mathcheck import check_binary, random_shape, shape_within
from opcheck import assert_same, run_op, sample

FUNCTIONS = {
    "Max": lambda *xs: functools.reduce(np.maximum, xs),
    "Min": lambda *xs: functools.reduce(np.minimum, xs),
    "Sum": lambda *xs: sum(xs),
    "Mean": lambda *xs: sum(xs) / np.asarray(len(xs), xs[0].dtype),
}


@pytest.mark.parametrize("op", FUNCTIONS)
def test_two_inputs_of_every_type(op):
    check_binary(op, FUNCTIONS[op])


@pytest.mark.parametrize("op", FUNCTIONS)
def test_any_number_of_inputs_broadcast(op):
    generator = np.random.default_rng(2)
    for _ in range(60):
        shape = random_shape(generator)
        count = generator.integers(1, 6)
        inputs = [sample(*shape_within(generator, shape), seed=seed) for seed in range(count)]
        assert_same(run_op(op, inputs), [FUNCTIONS[op](*inputs)])
