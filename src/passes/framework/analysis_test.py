import numpy as np
import pytest
from modeltext import check_refused, check_runs, floats, op_types, optimized, parse
from opcheck import load, make_model, node, sample

import sard

MICROSOFT = {"com.microsoft": 1}


@pytest.mark.parametrize("domain", ["com.microsoft.nchwc", "com.ms.internal.nhwc"])
def test_a_layout_for_one_processor_gets_advice(domain):
    model = parse(f"g (float[1] x) => (float[1] y) {{ y = {domain}.Conv(x, x) }}", **{domain: 1})
    check_refused(model, "ORT_ENABLE_EXTENDED", sard.Unsupported)


def test_formulas_work_in_subgraphs_and_are_saved_as_standard_operators():
    text = """g (float[2] x, bool c) => (float[2] y) {
        tripled = com.microsoft.BiasAdd(x, x, x)
        y = If(c) <
            then_branch = t () => (float[2] a) { a = com.microsoft.BiasAdd(tripled, x, x) },
            else_branch = e () => (float[2] b) { b = Identity(tripled) }>
    }"""
    model, x = parse(text, 24, **MICROSOFT), floats(1, 2)
    check_runs(model, *(({"x": x, "c": np.array(c)}, [x * (5 if c else 3)]) for c in (True, False)))
    assert op_types(optimized(model).graph) == ["Add", "Add", "If"]


def test_an_error_in_a_formula_names_the_node():
    nodes = [node("BiasGelu", ["x", "bias"], ["y"], "fc1", domain="com.microsoft")]
    model = make_model(nodes, {"x": sample(4)}, ["y"], {"bias": sample(3)}, MICROSOFT, static=True)
    with pytest.raises(sard.InvalidModel, match="'fc1'"):
        load(model)


def test_a_constant_of_halves_is_widened_once_for_all_its_readers():
    nodes = [node("Gelu", ["x"], ["g"], domain="com.microsoft")]
    nodes += [node("BiasGelu", [x, "bias"], [x + "2"], domain="com.microsoft") for x in "xg"]
    feeds, weights = {"x": sample(4, dtype=np.float16)}, {"bias": sample(4, dtype=np.float16)}
    model = make_model(nodes, feeds, ["x2", "g2"], weights, {"": 24, **MICROSOFT})
    assert len(optimized(model).graph.initializer) == 1
