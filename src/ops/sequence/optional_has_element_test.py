from modeltext import FALSE, TRUE, check_runs, floats, parse
from opcheck import check_op


def test_optionals():
    model = parse("g (optional(seq(float)) o) => (bool y) { y = OptionalHasElement(o) }", 15)
    check_runs(model, ({"o": []}, [TRUE]), ({"o": None}, [FALSE]), ({}, [FALSE]))


def test_tensor_or_nothing():
    check_op("OptionalHasElement", [floats()], TRUE, opset=18)
    check_op("OptionalHasElement", [None], FALSE, opset=18)
    check_op("OptionalHasElement", [], FALSE, opset=18)
