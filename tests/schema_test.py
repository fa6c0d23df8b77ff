"""The registry against the schemas of the onnx package: whatever they allow must be taken."""

import itertools
import math
import re
from collections import defaultdict
from dataclasses import dataclass

import onnx
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

import sard

OPTION = onnx.defs.OpSchema.FormalParameterOption
# Sparse tensors are made dense as they are read.
KINDS = {"sparse_tensor": "tensor", "sparse_tensors": "tensors", "type_proto": "type"}
# ONNX Runtime's optimizers write these in the default domain.
OPTIMIZED = ["LayerNormalization", "SimplifiedLayerNormalization"]
# It also keeps these, which were experimental before opset 10.
EXPERIMENTAL = """Affine Crop DynamicSlice ImageScaler MeanVarianceNormalization ParametricSoftplus
    Scale ScaledTanh ThresholdedRelu""".split()
ORT_ROWS = {("", name, 1) for name in OPTIMIZED + EXPERIMENTAL}

SCHEMAS, ROWS = defaultdict(list), defaultdict(list)
for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: s.since_version):
    SCHEMAS[schema.domain, schema.name].append(schema)
for row in sard.operators():
    if (row.domain, row.name, row.since) not in ORT_ROWS:
        ROWS[row.domain, row.name].append(row)


@dataclass
class Parameter:
    optional: bool
    variadic: bool
    pattern: str


def parameters(text):
    entries = re.findall(r"\w+(\??)(\.\.\.)?:(\S+?)(?:, |\s*$)", text)
    return [Parameter(bool(optional), bool(dots), pattern) for optional, dots, pattern in entries]


def at(listed, index):
    return listed[min(index, len(listed) - 1)]


def most(listed):
    return math.inf if listed and listed[-1].variadic else len(listed)


def elements(spelling):
    """The layers and the element types of "seq(map(K,V))", or of "seq(tensor(float))"."""
    words = [word for word in re.findall(r"\w+", spelling) if word != "tensor"]
    layers = [word for word in words if word in ("seq", "map", "optional")]
    return layers, words[len(layers) :]


def takes(row, parameter, onnx_type):
    if parameter.pattern == "any":
        return True
    (layers, variables), (wanted_layers, wanted) = elements(parameter.pattern), elements(onnx_type)
    return layers == wanted_layers and all(
        element in row.types.get(variable, [variable])
        for variable, element in zip(variables, wanted, strict=True)
    )


def arity_gaps(schema, inputs, outputs):
    if most(inputs) < schema.max_input:
        yield f"takes {most(inputs)} of {schema.max_input} inputs"
    if most(outputs) < schema.max_output:
        yield f"gives {most(outputs)} of {schema.max_output} outputs"
    for index, parameter in enumerate(inputs):
        may_be_absent = index >= schema.min_input or schema.inputs[index].option == OPTION.Optional
        if may_be_absent and not parameter.optional:
            yield f"requires input {index}"


def type_gaps(row, pairs):
    for formal, parameter in pairs:
        missing = sorted(name for name in formal.types if not takes(row, parameter, name))
        if missing:
            yield f"{formal.name} lacks {', '.join(missing)}"
    for (first, mine), (second, other) in itertools.combinations(pairs, 2):
        tied = mine.pattern == other.pattern and mine.pattern in row.types
        if tied and first.type_str != second.type_str and len(first.types | second.types) > 1:
            yield f"ties the types of {first.name} and {second.name}"


def attribute_gaps(schema, row):
    for name, attribute in schema.attributes.items():
        kind = attribute.type.name.lower()
        # consumed_inputs never affected results, and every operator ignores it.
        if name != "consumed_inputs" and row.attributes.get(name) != KINDS.get(kind, kind):
            yield f"lacks attribute {name}:{kind}"


def gaps(schema, row):
    inputs, outputs = map(parameters, row.signature.split("->"))
    yield from arity_gaps(schema, inputs, outputs)
    yield from attribute_gaps(schema, row)
    pairs = [
        (formal, at(mine, index))
        for formals, mine in ((schema.inputs, inputs), (schema.outputs, outputs))
        for index, formal in enumerate(formals)
        if index < most(mine)
    ]
    yield from type_gaps(row, pairs)


@pytest.mark.parametrize(("domain", "name"), sorted(SCHEMAS))
def test_every_version_is_served(domain, name):
    schemas, rows = SCHEMAS[domain, name], ROWS.get((domain, name), [])
    versions = [schema.since_version for schema in schemas]
    assert [row.since for row in rows[:1]] == versions[:1]
    assert {row.since for row in rows} <= set(versions)
    found = [
        f"opset {schema.since_version}: {gap}"
        for schema in schemas
        for gap in gaps(schema, [row for row in rows if row.since <= schema.since_version][-1])
    ]
    assert not found, "\n".join(found)


def test_standard_domains_have_nothing_else():
    domains = {domain for domain, _ in SCHEMAS}
    assert {key for key in ROWS if key[0] in domains} <= set(SCHEMAS)
    for key in ROWS.keys() & SCHEMAS.keys():
        standard = {name for schema in SCHEMAS[key] for name in schema.attributes}
        assert {name for row in ROWS[key] for name in row.attributes} <= standard, key


def test_onnx_runtimes_operators_have_its_parameters_and_attributes():
    theirs = {(s.domain, s.name, s.since_version): s for s in get_all_operator_schema()}
    found = []
    for row in sard.operators():
        key = (row.domain, row.name, row.since)
        if row.domain != "com.microsoft" and key not in ORT_ROWS:
            continue
        schema = theirs[key]
        inputs, outputs = map(parameters, row.signature.split("->"))
        if most(inputs) < schema.max_input or most(outputs) < schema.max_output:
            found.append(f"{row.name} lacks parameters")
        found += [f"{row.name} {gap}" for gap in attribute_gaps(schema, row)]
    assert not found, "\n".join(found)


def test_a_standard_operator_has_its_namesake_in_com_microsoft():
    theirs = {s.name for s in get_all_operator_schema() if s.domain == "com.microsoft"}
    missing = [
        name for name in theirs if ("", name) in SCHEMAS and ("com.microsoft", name) not in ROWS
    ]
    assert missing == []


def test_gaps_are_seen():
    row = sard.Operator("", "Gather", 1, "a:T, b:T, c:T -> y:T", {}, {"T": ["float"]})
    found = "\n".join(gaps(onnx.defs.get_schema("Gather"), row))
    for gap in ("requires input 2", "attribute axis:int", "lacks tensor(int32)", "ties the types"):
        assert gap in found
