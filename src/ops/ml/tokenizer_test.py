import pytest
from mlcheck import (
    check_microsoft,
    check_microsoft_fails,
    strings,
)
from opcheck import (
    run_ort,
)

TEXTS = strings([["One, two;  a three_3", ""], ["née à Zürich 日本", "x"]])
BASICS = {"mark": 0, "mincharnum": 1, "pad_value": "#"}


@pytest.mark.parametrize(
    "rule",
    [
        *({"tokenexp": e} for e in ("[a-zA-Z0-9_]+", r"\w+", r"\b\w\w+\b", r"\w\w+", r"\b\w+\b")),
        *({"tokenexp": e} for e in (r"\pL+", "[^ ]+", "t|tw|two", "[a-z]*", "[a-e]+[a-z]+", "Q")),
        *({"separators": s} for s in ([" "], [";", "[ ,]+", "e"], ["ü"])),
    ],
)
@pytest.mark.parametrize(("mark", "least"), [(0, 1), (1, 3)])
def test_rules(rule, mark, least):
    attributes = BASICS | rule | {"mark": mark, "mincharnum": least}
    check_microsoft("Tokenizer", [TEXTS], run_ort, attributes)


@pytest.mark.parametrize("rule", [{"tokenexp": "."}, {"separators": [""]}])
def test_characters(rule):
    expected = strings([["é", " ", "日"], ["a", "#", "#"]])
    check_microsoft("Tokenizer", [strings(["é 日", "a"])], expected, BASICS | rule)


@pytest.mark.parametrize(
    ("x", "change", "message"),
    [
        (TEXTS, {}, "separators or tokenexp"),
        (TEXTS, {"tokenexp": "("}, "RE2 syntax"),
        (TEXTS, {"tokenexp": "a", "mincharnum": 0}, "must be positive"),
        (TEXTS[None], {"tokenexp": "a"}, r"\[N, C\]"),
        (strings([b"\xff"]), {"tokenexp": "a"}, "not valid UTF-8"),
    ],
)
def test_refusals(x, change, message):
    check_microsoft_fails("Tokenizer", [x], message, BASICS | change)
