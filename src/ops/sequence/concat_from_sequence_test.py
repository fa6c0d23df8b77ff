import numpy as np
import pytest
from modeltext import check_run_fails, check_runs, parse
from opcheck import sample


def joining(axis, new_axis=0, item="float"):
    return parse(f"""g (seq({item}) s) => ({item}[] y) {{
        y = ConcatFromSequence<axis = {axis}, new_axis = {new_axis}>(s)
    }}""")


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_concatenates(axis):
    items = np.split(sample(4, 5, 6), [1, 1, 3], axis)
    check_runs(joining(axis), ({"s": items}, [sample(4, 5, 6)]), ({"s": items[1:2]}, items[1:2]))


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
def test_stacks_strings(axis):
    items = [sample(2, 3, seed=seed).astype(str).astype(object) for seed in range(4)]
    check_runs(joining(axis, 1, "string"), ({"s": items}, [np.stack(items, axis)]))


def test_wrong_items():
    check_run_fails(joining(0), {"s": []}, "empty sequence")
    check_run_fails(joining(0), {"s": [sample(1, 2), sample(1, 3)]}, "cannot be joined")
    check_run_fails(joining(1), {"s": [sample(1, 2), sample(2)]}, "cannot be joined")
    check_run_fails(joining(0, 1), {"s": [sample(1), sample(2)]}, "cannot be joined")
    check_run_fails(joining(1), {"s": [sample(2)]}, "axis 1")
