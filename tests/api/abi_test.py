"""The C interface and the plug-in interface hold still. released_abi.c is their record."""

import re
import shutil

import pytest
from programs import BUILD, ROOT, run_program

RECORD = ROOT / "tests/api/released_abi.c"
HEADERS = [ROOT / f"include/sard/{name}.h" for name in ("sard", "tools", "plugin")]


def tool(name, *arguments, **options):
    return run_program(shutil.which(name), *arguments, **options)


def compile_record(include, **options):
    return tool("cc", "-std=c11", "-fsyntax-only", f"-I{include}", RECORD, **options)


def test_the_headers_agree_with_the_record():
    compile_record(ROOT / "include")


@pytest.mark.parametrize(
    ("header", "old", "new"),
    [
        ("sard.h", "SARD_STOPPED = 8", "SARD_STOPPED = 9"),
        ("sard.h", "options, int64_t bytes)", "options, int bytes)"),
        ("sard.h", "  const char* value;\n", "  const char* value;\n  int more;\n"),
        ("plugin.h", "  size_t (*input_count)", "  void (*first)(void);\n  size_t (*input_count)"),
        ("plugin.h", "  int32_t last_opset;", "  uint32_t last_opset;"),
    ],
)
def test_the_record_notices_a_change(tmp_path, header, old, new):
    path = shutil.copytree(ROOT / "include/sard", tmp_path / "sard") / header
    path.write_text(path.read_text().replace(old, new))
    assert RECORD.name in compile_record(tmp_path, status=1).stderr


def test_the_record_has_every_constant_and_field():
    code = re.sub(r"//.*", "", "".join(header.read_text() for header in HEADERS))
    wanted = {f"SAME({name}," for name in re.findall(r"\b(SARD_\w+) = ", code)}
    for owner, body in re.findall(r"struct (\w+) \{(.*?)\}", code, re.S):
        for pointer, plain in re.findall(r"\(\*(\w+)\)\(|(\w+);", body):
            wanted.add(f"FIELD({owner}, {pointer or plain},")
    assert len(wanted) > 100
    assert {line for line in wanted if line not in RECORD.read_text()} == set()


@pytest.mark.parametrize(("library", "table"), [("libsard.so", "-D"), ("libsard.a", "-g")])
def test_the_recorded_functions_are_exported_and_nothing_else(library, table):
    symbols = tool("nm", table, "--defined-only", "-j", BUILD / "src" / library).stdout.split()
    recorded = set(re.findall(r"\b(sard_\w+)\(", RECORD.read_text()))
    assert set(symbols) - {"sard.o:"} == recorded - {"sard_plugin"}


def test_the_library_keeps_its_name():
    assert "soname: [libsard.so.1]" in tool("readelf", "-d", BUILD / "src/libsard.so").stdout
