import numpy as np
import pytest
from mathcheck import in_doubles, tolerance, types_of
from opcheck import assert_same, check_op, check_op_fails, run_op, sample


@pytest.mark.parametrize(
    "equation, shapes",
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 9, 20), (2, 3, 7, 20)]),
        ("bqhd,bkhd->bhkq", [(2, 9, 3, 8), (2, 7, 3, 8)]),
        ("...ij, ...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...i->...", [(3, 2, 4, 3)]),
        ("...i->i", [(2, 3, 4)]),
        ("aB", [(2, 3)]),
        ("ii", [(4, 4)]),
        ("i,i", [(37,), (37,)]),
        ("ji,j->i", [(20, 30), (20,)]),
        ("ij,ij->i", [(3, 1), (3, 4)]),
        (",->", [(), ()]),
        ("ij,kl,jk->il", [(2, 3), (4, 5), (3, 4)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
        ("ij,jk->ik", [(0, 2), (2, 3)]),
    ],
)
def test_known_forms(equation, shapes):
    inputs = [sample(*shape, seed=index) for index, shape in enumerate(shapes)]
    expected = in_doubles(lambda *arrays: np.einsum(equation, *arrays, optimize=True), *inputs)
    check_op("Einsum", inputs, expected, {"equation": equation}, opset=12)


@pytest.mark.parametrize("dtype", types_of("Einsum"))
def test_every_type_and_integers_wrap(dtype):
    a, b = sample(7, 9, dtype=dtype), sample(8, 9, dtype=dtype)
    if np.dtype(dtype).kind in "iu":
        a[0] = np.iinfo(dtype).max
    for equation in ("ij,kj->ki", "ij,kj->k"):
        expected = in_doubles(lambda a, b, e=equation: np.einsum(e, a, b), a, b)
        assert_same(
            run_op("Einsum", [a, b], {"equation": equation}), [expected], **tolerance(dtype)
        )


def test_random_equations():
    generator = np.random.default_rng(1)
    for _ in range(400):
        sizes = dict(zip("abcde", generator.choice([1, 2, 3, 7], 5), strict=True))
        terms = [
            "".join(generator.choice(list(sizes), generator.integers(5)))
            for _ in range(generator.integers(1, 4))
        ]
        letters = generator.permutation(sorted(set("".join(terms))))
        equation = ",".join(terms) + "->" + "".join(letters[: generator.integers(len(letters) + 1)])
        inputs = [np.float32(generator.integers(-3, 4, [sizes[c] for c in term])) for term in terms]
        expected = np.einsum(equation, *inputs)
        assert_same(run_op("Einsum", inputs, {"equation": equation}), [expected])


@pytest.mark.parametrize(
    "equation, message",
    [
        ("ij->i", "1 terms for 2 inputs"),
        ("ij,j1", "holds letters"),
        ("......,jk", "at most one ellipsis"),
        ("ij,jk->iz", "output's 'z'"),
        ("ij,jk->ii", "output's 'i'"),
        ("i,jk", "names 1 axes of input 0"),
        ("ij,ik", "has size 3, but an earlier one with its label has 2"),
        ("ii,jk", "diagonal"),
    ],
)
def test_errors(equation, message):
    check_op_fails("Einsum", [sample(2, 3), sample(3, 4)], message, {"equation": equation})
