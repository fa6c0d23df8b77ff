import pytest
from modeltext import check_refused, check_runs, parse


@pytest.mark.parametrize(("attributes", "item"), [("", "float"), ("<dtype = 8>", "string")])
def test_has_its_type(attributes, item):
    model = parse(f"g () => (seq({item}) s) {{ s = SequenceEmpty{attributes}() }}")
    check_runs(model, ({}, [[]]))


def test_takes_no_other_type():
    model = parse("g (int64 x) => (seq(int64) t) { s = SequenceEmpty() t = SequenceInsert(s, x) }")
    check_refused(model, "int64, but must have: float")
