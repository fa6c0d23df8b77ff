import pytest
from fusioncheck import Builder
from opcheck import sample

ACTIVATIONS = [
    lambda g, x: g.Relu(x),
    lambda g, x: g.Clip(x, -0.5, 1.0),
    lambda g, x: g.Clip(x, "", 1.0),
    lambda g, x: g.LeakyRelu(x, alpha=0.3),
    lambda g, x: g.Tanh(x),
    lambda g, x: g.Mul(x, g.Sigmoid(x)),
]


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_product_takes_bias_residual_and_activation(activation):
    g = Builder()
    x, residual = g.input(sample(2, 3, 5)), g.input(sample(2, 3, 19))
    y = activation(g, g.Add(g.Add(sample(19), g.MatMul(x, sample(5, 19))), residual))
    assert g.check(y) == {"sard.Linear": 1}


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("inputs", "kernel"), [(17, 1), (17, 3), (1, 3)])
def test_a_convolution_takes_residual_and_activation(activation, inputs, kernel):
    g = Builder()
    x = g.input(sample(2, 17, 5, 6))
    weights = sample(17, inputs, kernel, kernel) / 8
    y = g.Conv(x, weights, sample(17), group=17 // inputs, pads=[kernel // 2] * 4)
    assert g.check(activation(g, g.Add(x, y))) == {"sard.Conv": 1, "Transpose": 2}


@pytest.mark.parametrize(("rows", "addend"), [(3, (1, 4)), (1, (3, 4)), (3, (3, 1)), (1, (1, 4))])
def test_an_addend_that_turns_out_to_broadcast(rows, addend):
    g = Builder(static=False)
    y = g.Relu(g.Add(g.MatMul(g.input(sample(rows, 5)), sample(5, 4)), g.input(sample(*addend))))
    assert g.check(y) == {"sard.Linear": 1}


def test_a_product_with_two_readers_stays():
    g = Builder()
    y = g.MatMul(g.input(sample(3, 5)), sample(5, 4))
    assert g.check(g.Relu(y), g.Add(y, y)) == {"sard.Linear": 1, "Relu": 1, "Add": 1}


def test_a_sum_after_the_activation_stays():
    g = Builder()
    y = g.Add(g.Relu(g.MatMul(g.input(sample(3, 5)), sample(5, 4))), sample(4))
    assert g.check(y) == {"sard.Linear": 1, "Add": 1}


def test_a_bound_from_an_input_stays():
    g = Builder()
    y = g.Clip(g.MatMul(g.input(sample(3, 5)), sample(5, 4)), g.input(sample()))
    assert g.check(y) == {"sard.Linear": 1, "Clip": 1}


@pytest.mark.parametrize(
    ("c", "attributes", "runs"),
    [
        ((4,), {}, "sard.Linear"),
        ((1, 4), {"transB": 1}, "sard.Linear"),
        ((4, 1), {}, "Gemm"),
        ((4,), {"beta": 2.0}, "Gemm"),
        ((4,), {"alpha": 2.0}, "Gemm"),
        ((4,), {"transA": 1}, "Gemm"),
    ],
)
def test_only_a_plain_gemm_becomes_linear(c, attributes, runs):
    g = Builder()
    y = g.Gemm(g.input(sample(4, 4)), sample(4, 4, seed=1), sample(*c), **attributes)
    assert g.check(y) == {runs: 1}
