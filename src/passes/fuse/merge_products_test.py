import pytest
from fusioncheck import Builder
from opcheck import sample


@pytest.mark.parametrize("rows", [0, 1, 29])
@pytest.mark.parametrize("depth", [5, 130])
def test_parts_keep_their_own_biases_and_activations(rows, depth):
    g = Builder(static=False)
    x = g.input(sample(rows, depth))
    outputs = [
        g.Add(g.MatMul(x, sample(depth, 131, seed=1)), sample(131, seed=2)),
        g.LeakyRelu(g.Gemm(x, sample(140, depth, seed=3), transB=1), alpha=0.3),
        g.Tanh(g.Gemm(x, sample(depth, 128, seed=4), sample(128, seed=5))),
    ]
    assert set(g.check(g.Concat(*outputs, axis=1), tolerance=1e-4)) <= {
        "sard.MergedLinear",
        "Concat",
    }


def test_a_product_with_an_addend_stays():
    g = Builder()
    x = g.input(sample(3, 4))
    first, second = (g.MatMul(x, sample(4, 4, seed=seed)) for seed in (1, 2))
    assert g.check(g.Add(g.Softmax(first), second)) == {"sard.Linear": 2, "Softmax": 1}


def test_groups_are_bounded():
    g = Builder()
    x = g.input(sample(3, 4))
    outputs = [g.MatMul(x, sample(4, 2, seed=seed)) for seed in range(9)]
    assert g.check(g.Concat(*outputs, axis=1)) == {
        "sard.MergedLinear": 2,
        "sard.Linear": 1,
        "Concat": 1,
    }


def test_only_products_that_an_output_needs_together_are_merged():
    g = Builder()
    x = g.input(sample(3, 4))
    a, b, head, other_head = (g.MatMul(x, sample(4, 2, seed=seed)) for seed in range(4))
    expected = {"sard.MergedLinear": 1, "sard.Linear": 2, "Concat": 1}
    assert g.check(g.Concat(a, b, axis=1), b, head, other_head) == expected
