import pytest
from fusioncheck import Builder
from opcheck import sample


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
    y = g.Relu(g.Reshape(g.Gemm(g.input(sample(6, 5)), sample(5, 4), sample(4)), target))
    assert g.check(y)["Relu"] == relus
