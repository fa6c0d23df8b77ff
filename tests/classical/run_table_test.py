from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from onnx import TensorProto
from opcheck import load, node
from tablemodels import FLOAT, INT64, STRING, echo, echo_matrix, echo_one, passengers, with_inputs

import sard
from sard.batch_scorer import BatchScorer

TABLE = {"id": [1, 2], "home.dest": ["Köln", None], "1st class": [1, 0], "Age": [20.5, None]}


def run(model, table, **options):
    result = load(model).run_table(table, **options)
    assert all(column.ndim == 1 for column in result.values())
    return {name: column.tolist() for name, column in result.items()}


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        pa.table,
        pa.record_batch,
        lambda table: pd.DataFrame(table, index=[9, 3]).convert_dtypes(),
        lambda table: pd.DataFrame(table).convert_dtypes(dtype_backend="pyarrow"),
        lambda table: pd.DataFrame(table).astype("category"),
        lambda table: pa.table({k: pa.array(v).dictionary_encode() for k, v in table.items()}),
        lambda table: {
            k: np.ma.array([v[0], v[1] or 0], mask=[0, v[1] is None]) for k, v in table.items()
        },
    ],
)
def test_every_kind_of_table(make):
    expected = {"label": ["yes", "no"], "score_no": [-130.5, 50], "score_yes": [130.5, -50]}
    assert run(passengers(), make(TABLE)) == expected


def test_no_rows():
    assert run(passengers(), pd.DataFrame(TABLE)[:0]) == {
        "label": [],
        "score_no": [],
        "score_yes": [],
    }


def test_outputs_can_be_chosen():
    assert run(passengers(), TABLE, outputs=["label"]) == {"label": ["yes", "no"]}


def test_the_closest_spelling_wins():
    model = echo(*[(name, INT64, [None]) for name in ("a_b", "ab", "größe")])
    table = {"AB": [1], "a.b": [2], "Größe ": [3], "a b c": [4]}
    assert run(model, table) == {"out0": [2], "out1": [1], "out2": [3]}


@pytest.mark.parametrize("rows", [None, 1])
def test_a_matrix_takes_columns_in_order_or_as_listed(rows):
    table = pd.DataFrame([[1, 2, 3], [4, 5, 6]])
    expected = {"out0[0]": [1, 4], "out0[1]": [2, 5], "out0[2]": [3, 6]}
    assert run(echo_matrix(3, rows), table) == expected
    assert run(echo_matrix(None, rows), table) == expected
    assert run(echo_matrix(2, rows), table, columns=[2, 0]) == {
        "out0[0]": [3, 6],
        "out0[1]": [1, 4],
    }


def test_listed_columns_fill_several_inputs():
    model = echo(("numbers", FLOAT, [None, 2]), ("word", STRING, [None]))
    table = {"w": ["x"], "a": [1], "b": [2]}
    assert run(model, table, columns=["b", "a", "w"]) == {
        "out0[0]": [2],
        "out0[1]": [1],
        "out1": ["x"],
    }
    with pytest.raises(sard.InvalidArgument, match="list them all"):
        run(model, table)


@pytest.mark.parametrize(
    ("element_type", "column", "expected"),
    [
        (FLOAT, np.array([0.1, np.inf]), [np.float32(0.1), np.inf]),
        (FLOAT, [True, Decimal("0.5"), 3], [1, 0.5, 3]),
        (INT64, np.array([2.0, -0.0]), [2, 0]),
        (INT64, [2**62 + 1, 3.0], [2**62 + 1, 3]),
        (INT64, pd.array([2**62 + 1], "Int64"), [2**62 + 1]),
        (TensorProto.BOOL, np.array([0, 1]), [False, True]),
        (STRING, np.array([7, -1]), ["7", "-1"]),
        (STRING, ["a", np.nan, pd.NA], ["a", "", ""]),
    ],
)
def test_lossless_conversions(element_type, column, expected):
    assert run(echo_one(element_type), {"x": column}) == {"out0": expected}


@pytest.mark.parametrize(
    ("element_type", "column", "message"),
    [
        (FLOAT, np.array([1, 1e300]), r"row 1 holds 1e\+300, but the model takes float32"),
        (FLOAT, [1, "2"], "row 1 holds '2'"),
        (FLOAT, np.array([1j]), "row 0 holds 1j"),
        (FLOAT, np.array(["2020-01-01"], "datetime64[ns]"), "it holds times"),
        (FLOAT, np.zeros((2, 2)), "one value per row"),
        (INT64, np.array([1, 2.5]), "row 1 holds 2.5"),
        (INT64, [1, 2.5], "row 1 holds 2.5"),
        (INT64, np.array([2.0**63]), "row 0 holds"),
        (INT64, np.array([2**63], np.uint64), "row 0 holds"),
        (INT64, [1, None], "row 1 is missing"),
        (INT64, np.array([np.nan]), "row 0 is missing"),
        (TensorProto.INT32, np.array([2**31]), "row 0 holds 2147483648"),
        (TensorProto.BOOL, np.array([2]), "row 0 holds 2"),
        (STRING, np.array([1.0]), "row 0 holds 1.0, but the model takes text"),
    ],
)
def test_a_loss_is_refused(element_type, column, message):
    with pytest.raises(sard.InvalidArgument, match=f"column 'x': .*{message}"):
        run(echo_one(element_type), {"x": column})


@pytest.mark.parametrize(
    ("model", "table", "message"),
    [
        (passengers(), {"age": [1]}, "no column for '_1st_class', 'home_dest'"),
        (passengers(), TABLE | {"AGE": [1, 2]}, "'Age'.* and .*'AGE'.* could both be 'age'"),
        (passengers(), TABLE | {"Age": [1]}, "has 2 rows, not 1"),
        (echo_matrix(), {"a": [1], "b": [2]}, "takes 3 columns, but gets 2"),
        (echo(("x", FLOAT, [])), {"x": [1]}, "no axis of rows"),
        (echo(("A", FLOAT, [None]), ("a ", FLOAT, [None])), {"a": [1]}, "could be 'A' or 'a '"),
        (
            with_inputs([node("ReduceSum", ["x"], ["y"])], ["y"], [("x", FLOAT, [None])]),
            {"x": [1, 2]},
            "output 'y' does not have one row per row",
        ),
    ],
)
def test_tables_that_do_not_fit(model, table, message):
    with pytest.raises(sard.InvalidArgument, match=message):
        run(model, table)


def test_an_array_is_no_table():
    with pytest.raises(TypeError, match="not ndarray"):
        run(echo_matrix(), np.zeros((2, 3)))


@pytest.mark.parametrize("column", [pd.array([1, None], "Int64"), pd.Categorical([1, None])])
def test_integers_with_gaps_as_text(column):
    assert run(echo_one(STRING), pd.DataFrame({"x": column})) == {"out0": ["1", ""]}


STORES = pa.array([3, 7, 3]).dictionary_encode()


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"store": pd.Categorical([3, 7, 3]), "price": 1.0}),
        pd.DataFrame({"store": pd.Categorical(list("aba")), "price": 1.0}),
        pd.DataFrame({"store": pd.arrays.ArrowExtensionArray(STORES), "price": 1.0}),
        pa.table({"store": STORES, "price": [1.0] * 3}),
        pa.record_batch({"store": STORES, "price": [1.0] * 3}),
        {"store": pd.Categorical([3, 7, 3]), "price": [1.0] * 3},
    ],
)
def test_a_categorical_in_a_matrix_is_refused_with_both_remedies(table):
    refusal = "column 'store': it is categorical.*Give the codes.*or give the values"
    with pytest.raises(sard.InvalidArgument, match=refusal):
        run(echo_matrix(2), table)
    with pytest.raises(sard.InvalidArgument, match=refusal):
        run(echo_matrix(1), table, columns=["store"])


def test_a_worker_refuses_a_categorical_unless_it_is_only_kept():
    table = pa.table({"store": STORES, "price": [1.0] * 3})
    with pytest.raises(sard.InvalidArgument, match="column 'store': it is categorical"):
        BatchScorer(load(echo_matrix(2)), None, None, None).score(table)
    scored = BatchScorer(load(echo_matrix(1)), ["store"], None, None).score(table)
    assert scored["store"].to_pylist() == [3, 7, 3]


def test_a_worker_keeps_every_column_by_default():
    table = pa.table({"out0[0]": [1.0], "input_out0[0]": [2.0]})
    scored = BatchScorer(load(echo_matrix(2)), None, None, None).score(table)
    assert scored.to_pylist() == [
        {"input_input_out0[0]": 1, "input_out0[0]": 2, "out0[0]": 1, "out0[1]": 2}
    ]
    bare = BatchScorer(load(echo_matrix(2)), [], None, None).score(table)
    assert bare.column_names == ["out0[0]", "out0[1]"]
