import numpy as np
from opcheck import check_op, check_op_fails


def test_the_whole_string_must_match():
    x = np.array([["ab", "abx", ""], ["añb", "a\0b", "xab"]], object)
    expected = np.array([[True, False, False], [True, True, False]])
    check_op("RegexFullMatch", [x], expected, {"pattern": "a.?b"})


def test_nested_repeats_do_not_backtrack():
    check_op("RegexFullMatch", [np.array("a" * 5000, object)], np.False_, {"pattern": "(a+)+b"})


def test_an_invalid_pattern():
    check_op_fails("RegexFullMatch", [np.array(["a"], object)], "RE2", {"pattern": "(?=a)"})
