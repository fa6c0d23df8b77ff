"""Sard's libonnxruntime beside a header of ONNX Runtime's."""

import re
import runpy
import subprocess
from pathlib import Path

from programs import ROOT

import sard.compat

SLOTS = runpy.run_path(str(ROOT / "tools" / "ort_functions_page.py"))["slots"]()
FOLDER = Path(sard.compat.library_path()).parent


def compile_program(program, *arguments):
    subprocess.run(["c++", "-std=c++20", "-o", program, *arguments], check=True)
    return program


def check_slots(header, folder):
    """Each function has the header's position, and its signature or at least its kind of result."""
    text = subprocess.check_output(["cc", "-E", "-P", "-w", "-x", "c", header], text=True)
    text = re.sub(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)", "", text)
    fields = re.search(r"struct OrtApi \{(.*?)\n\}", text, re.S)[1].split(";")[:-1]
    names = [re.search(r"\(\s*\*\s*(\w+)\)", field)[1] for field in fields]
    lines = "".join(f"show(offsetof(OrtApi, {name}), OrtApi().{name});" for name in names)
    (folder / "slots.cc").write_text(f"""
        #include "{header}"
        #include <cstddef>
        #include <cstdio>
        #include <type_traits>
        #include <typeinfo>
        template <class R, class... Args> void show(size_t offset, R (*)(Args...)) {{
          std::printf("%zu %d %s\\n", offset / sizeof(void*), std::is_same_v<R, OrtStatus*>,
                      typeid(R (*)(Args...)).name());
        }}
        int main() {{ {lines} }}""")
    shown = subprocess.check_output(compile_program(folder / "slots", "-w", folder / "slots.cc"))
    assert len(names) > 250
    for name, line in zip(names, shown.decode().splitlines(), strict=True):
        position, returns_status, signature = line.split()
        slot = SLOTS[int(position)]
        assert (slot.name, slot.returns_status) == (name, returns_status == "1"), name
        assert slot.signature in (None, signature), (name, slot.signature, signature)
