import numpy as np
from opcheck import check_op, check_op_fails


def words(*texts):
    return np.array(texts, object)


def test_lower_case_is_that_of_python():
    x = words("MiXed @[`{", "ÉCOLE", "ΟΔΟΣ ΣΑΣ. Σ", "İSTANBUL", "")
    expected = words(*(text.lower() for text in x))
    check_op("StringNormalizer", [x], expected, {"case_change_action": "LOWER"})


def test_upper_case_ignores_the_locale():
    attributes = {"case_change_action": "UPPER", "locale": "xx_NOWHERE"}
    check_op("StringNormalizer", [words("i", "école")], words("I", "ÉCOLE"), attributes)


def test_stopwords():
    x, stopwords = words(["Été", "x", "été"]), {"stopwords": ["été"]}
    check_op("StringNormalizer", [x], words(["x"]), stopwords)
    check_op("StringNormalizer", [x], words(["Été", "x"]), {**stopwords, "is_case_sensitive": 1})


def test_one_empty_string_remains_when_all_are_dropped():
    check_op("StringNormalizer", [words("a", "a")], words(""), {"stopwords": ["a"]})


def test_several_rows_are_refused():
    check_op_fails("StringNormalizer", [words(["a"], ["b"])], r"\[1, C\]")
