import pytest
from fusioncheck import Builder
from modeltext import check_run_fails
from opcheck import ints, make_model, sample


@pytest.mark.parametrize(
    ("merged", "result", "transposes"),
    [([6, 4, 5], [2, 3, 5, 4], 0), ([6, 5, 4], [2, 3, 5, 4], 2), ([6, 4, 5], [3, 2, 5, 4], 2)],
)
def test_a_transposition_between_reshapes_can_cancel(merged, result, transposes):
    g = Builder()
    y = g.Reshape(
        g.Transpose(g.Reshape(g.input(sample(2, 3, 4, 5)), merged), perm=[0, 2, 1]), result
    )
    assert g.check(g.Transpose(y, perm=[0, 1, 3, 2]))["Transpose"] == transposes


@pytest.mark.parametrize(
    ("target", "relus"), [([2, -1, 4], 0), ([1, 2, 3, 4], 0), ([4, 6], 1), ([0, 1, 4], 1)]
)
def test_an_activation_fuses_through_a_reshape_of_the_rows(target, relus):
    g = Builder(static=False)
    rows = g.Reshape(g.input(sample(2, 3, 5)), [-1, 5])
    y = g.Relu(g.Reshape(g.Gemm(rows, sample(5, 4), sample(4)), target))
    assert g.check(y)["Relu"] == relus


def test_rows_of_the_wrong_length_are_not_cut_to_fit():
    g = Builder()
    y = g.Reshape(g.MatMul(g.input(sample(4, 6)), sample(3, 5)), [2, -1, 5])
    check_run_fails(make_model(g.nodes, g.feeds, [y], g.weights), g.feeds, "are 6 and 3")


def test_a_zero_given_as_data_copies_the_product_s_axis():
    g = Builder()
    target = g.Concat(g.input(ints(3, 0)), [2], axis=0)
    g.check(g.Reshape(g.MatMul(g.input(sample(6, 4)), sample(4, 2)), target))


def test_an_activation_fuses_through_a_reshape_by_dimensions():
    g = Builder(static=False)
    x = g.input(sample(2, 3, 5))
    product = g.Gemm(g.Reshape(x, [-1, 5]), sample(5, 4))
    assert (
        g.check(g.Relu(g.Reshape(product, g.Concat(g.Shape(x, end=2), [4], axis=0))))["Relu"] == 0
    )
