import pytest
from fusioncheck import Builder
from opcheck import sample


@pytest.mark.parametrize(
    ("first", "second", "left"),
    [([1, 2, 0], [2, 0, 1], 0), ([1, 2, 0], [1, 2, 0], 1), (None, None, 0), (None, [1, 0, 2], 1)],
)
def test_two_transposes_become_at_most_one(first, second, left):
    g = Builder()
    y = g.Transpose(g.Transpose(g.input(sample(2, 3, 4)), perm=first), perm=second)
    assert g.check(y)["Transpose"] == left


def test_the_first_stays_for_its_other_reader():
    g = Builder()
    middle = g.Transpose(g.input(sample(2, 3)))
    assert g.check(g.Transpose(middle), middle) == {"Transpose": 1}
