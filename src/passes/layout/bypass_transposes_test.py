import pytest
from fusioncheck import Builder
from opcheck import sample


@pytest.mark.parametrize(
    "bounds", [{}, {"start": 1}, {"start": -9, "end": -1}, {"start": 2, "end": 1}]
)
def test_a_transpose_that_only_shape_reads_is_not_run(bounds):
    g = Builder(static=False)
    shape = g.Shape(g.Transpose(g.input(sample(2, 3, 4)), perm=[1, 2, 0]), **bounds)
    assert "Transpose" not in g.check(shape)
