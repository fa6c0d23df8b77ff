import pytest
from fusioncheck import Builder
from opcheck import sample


@pytest.mark.parametrize(
    ("left", "right", "attributes", "products"),
    [
        ((2, 5, 4), (2, 4, 7), {}, 0),
        ((2, 5, 4), (1, 4, 7), {}, 0),
        ((1, 5, 4), (2, 4, 7), {}, 1),
        ((2, 5, 4), (3, 2, 4, 7), {}, 1),
        ((2, 5, 4), (2, 4, 7), {"start": 1}, 1),
    ],
)
def test_the_shape_comes_from_the_factors_where_it_can(left, right, attributes, products):
    g = Builder()
    # The number of rows is then unknown at load.
    a = g.Compress(g.input(sample(*left)), g.input(sample(5) > 0), axis=1)
    product = g.Mul(g.MatMul(a, g.input(sample(*right))), 0.5)
    assert g.check(g.Shape(product, **attributes))["MatMul"] == products
