"""Writes docs/operators.md from the registry."""

import itertools
from pathlib import Path

import sard

PAGE = Path(__file__).resolve().parent.parent / "docs" / "operators.md"

# A name stands for its types wherever all of them are allowed.
GROUPS = {
    "floats": ["float16", "bfloat16", "float", "double"],
    "signed": ["int8", "int16", "int32", "int64"],
    "unsigned": ["uint8", "uint16", "uint32", "uint64"],
    "complex": ["complex64", "complex128"],
    "float8": ["float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz"],
    "sub-byte": ["int4", "uint4", "int2", "uint2", "float4e2m1", "float6e2m3", "float6e3m2"],
}

INTRODUCTION = """\
# Operators

`./dev docs` writes this page from the registry, and `sard ops` prints the same list.

A row serves its opset and every later one, until another row of the operator takes over. It has
the attributes and types of all the opsets that it serves. In a signature, `?` marks an optional
parameter and `...` a variadic one, and `any` is a tensor, sequence, map or optional.

| Name | Element types |
| --- | --- |
| all | every one that ONNX defines |"""


def abbreviate(types: list[str], every_type: set[str]) -> str:
    if set(types) == every_type:
        return "all"
    groups = [name for name, members in GROUPS.items() if set(members) <= set(types)]
    grouped = {member for name in groups for member in GROUPS[name]}
    return ", ".join(groups + [name for name in types if name not in grouped])


def table_row(row: sard.Operator, every_type: set[str]) -> str:
    types = "; ".join(f"{name}: {abbreviate(set_, every_type)}" for name, set_ in row.types.items())
    cells = (row.name, str(row.since), f"`{row.signature}`", types, ", ".join(row.attributes))
    return f"| {' | '.join(cells)} |"


def page() -> str:
    rows = sard.operators()
    every_type = {name for row in rows for types in row.types.values() for name in types}
    lines = [INTRODUCTION, *(f"| {name} | {', '.join(types)} |" for name, types in GROUPS.items())]
    for domain, group in itertools.groupby(rows, lambda row: row.domain):
        lines += ["", f"## {domain or 'ai.onnx'}", ""]
        lines += ["| Operator | Opset | Signature | Types | Attributes |", "| --- " * 5 + "|"]
        lines += [table_row(row, every_type) for row in group]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
