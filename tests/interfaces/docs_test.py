"""The code in the README and the manual works as it is written."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas
import pytest
from decodermodels import save_decoder
from interfacemodels import affine_case, affine_model, save
from modeltext import floats, parse
from programs import BUILD, ROOT, run_program
from tablemodels import passengers

import sard


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)
    assert found
    return found


def shell(script):
    path = os.pathsep.join(
        [str(BUILD / "cli"), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    return run_program("/bin/sh", "-ec", script, env={**os.environ, "PATH": path}).stdout


def compile_and_run(source, language):
    Path(f"program.{language}").write_text(source)
    compiler = {"c": "cc -std=c11", "cpp": "c++ -std=c++20"}[language]
    library = f"-L'{BUILD}/src' -Wl,-rpath,'{BUILD}/src' -lsard"
    return shell(
        f"{compiler} -Wall -Werror -I'{ROOT}/include' program.{language} {library}; ./a.out"
    )


@pytest.fixture(autouse=True)
def folder_with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    feeds, _ = affine_case()
    np.save("x.npy", feeds["x"])
    onnx.save_tensor(onnx.numpy_helper.from_array(feeds["y"]), "y.pb")
    save(affine_model(), tmp_path)


@pytest.mark.parametrize(
    ("page", "result"), [("README.md", "outputs[0]"), ("docs/python.md", "total")]
)
def test_python(page, result):
    names = {}
    exec(blocks(page, "python")[0], names)
    assert eval(result, names).tolist() == [[2, 3, 4]] * 2


def test_generating(capsys):
    Path("smol").mkdir()
    save_decoder(Path("smol"))
    exec(blocks("docs/generating.md", "python")[0], {"sard": sard, "ids": [1, 2]})
    assert len(capsys.readouterr().out.split()) == 100
    headers = "#include <sard/sard.hpp>\n#include <iostream>\n"
    body = "std::vector<int64_t> ids = {1, 2};" + blocks("docs/generating.md", "cpp")[0]
    sampled = sard.Generator("smol").generate([1, 2], 100, temperature=0.7, seed=1)
    assert compile_and_run(f"{headers}int main() {{ {body} }}", "cpp").split() == [
        *map(str, sampled)
    ]


def test_runs_into_the_callers_memory():
    names = {}
    for block in blocks("docs/python.md", "python")[:2]:
        exec(block, names)
    assert names["total"].tolist() == [[3, 6, 9]] * 2


def test_the_readmes_commands():
    printed = shell(blocks("README.md", "sh")[1])
    assert "Sard can run this model" in printed
    assert Path("model.html").exists() and Path("tidy.onnx").exists()


def test_the_toolbox():
    assert "agrees" in shell(blocks("docs/toolbox.md", "sh")[0])


def test_making_it_fast():
    assert "agrees" in shell(blocks("docs/making-it-fast.md", "sh")[0])
    assert Path("trace.json").exists()


def test_the_cache():
    assert "sum: tensor(float)" in shell(blocks("docs/deploying.md", "sh")[0])
    assert any(Path("prepared").iterdir())


def test_other_languages():
    script = blocks("docs/migrating.md", "sh")[0]
    script += """python -c 'import ctypes; ctypes.CDLL("libonnxruntime.so.1").sard_ort_claim_name'
        test -f "$ORT_DYLIB_PATH" && echo found"""
    assert shell(script) == "found\n"


def test_limits():
    names = {}
    exec(blocks("SECURITY.md", "python")[0], names)
    feeds, expected = affine_case()
    session = sard.InferenceSession("model.onnx", names["options"])
    np.testing.assert_equal(session.run(None, feeds, names["limits"]), expected)


def test_pickling():
    names = {}
    exec(blocks("docs/deploying.md", "python")[0], names)
    feeds, expected = affine_case()
    np.testing.assert_equal(names["session"].run(None, feeds), expected)


def test_tables():
    save(passengers(), Path(), "titanic.onnx")
    Path("passengers.csv").write_text("name,age,1st class,home.dest\nAda,30,1,Rome\n")
    names = {"sard": sard, "pandas": pandas}
    exec(blocks("docs/classical-models.md", "python")[0], names)
    assert names["result"]["label"].tolist() == ["yes"]
    shell(blocks("docs/classical-models.md", "sh")[0])
    assert Path("scores.csv").read_text().splitlines()[1].startswith("Ada,yes,")


def test_seeing_inside_and_the_backend():
    model = parse("g (float[1] x) => (float[1] y) { hidden = Neg(x) y = Exp(hidden) }")
    save(model, Path())
    names = {"sard": sard, "onnx": onnx, "x": floats(0), "feeds": {"x": floats(2)}}
    for block in blocks("docs/models.md", "python"):
        exec(block, names)
    assert (names["hidden"], names["outputs"]["y"]) == (-2, 1)


def test_the_packages_to_install_are_those_of_dev():
    listed = (ROOT / "docs/installing.md").read_text().split("apt-get install")[1].split("```")[0]
    installed = (ROOT / "dev").read_text().split("build_packages=(")[1].split(")")[0]
    only_for_dev = {"ccache", "ca-certificates", "libgtest-dev", "libgmock-dev"}
    assert set(listed.split()) - {"\\"} == set(installed.split()) - only_for_dev


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_to_every_page():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    broken = []
    for page in pages:
        prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
        if page.name != "README.md":
            assert f"({page.relative_to(ROOT)})" in (ROOT / "README.md").read_text()
    assert broken == []


def test_migrating():
    script = blocks("docs/migrating.md", "python")[0] + "print(total.tolist(), type(session))"
    assert run_program(sys.executable, "-c", script).stdout.startswith(
        "[[2.0, 3.0, 4.0], [2.0, 3.0, 4.0]] <class 'sard."
    )


def test_the_command_line():
    assert "scaled: tensor(float) [8, 3]" in shell(blocks("docs/command-line.md", "sh")[0])


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_c_and_cpp(language):
    for program in blocks("docs/c-and-cpp.md", language):
        assert compile_and_run(program, language) == "2\n6\n12\n"


def test_custom_operators(capsys):
    page = "docs/custom-operators.md"
    Path("add.c").write_text(blocks(page, "c")[0])
    assert shell(blocks(page, "sh")[0]).startswith("sum: tensor(float) [3]")
    exec(blocks(page, "python")[0], {})
    assert "[5., 7., 9.]" in capsys.readouterr().out
    compile_and_run(blocks(page, "cpp")[0], "cpp")


@pytest.mark.parametrize(("language", "source"), [("cpp", "sign.cc"), ("python", "sign_test.py")])
def test_the_walk_through_shows_the_real_files(language, source):
    shown = blocks("docs/adding-an-operator.md", language)[0]
    assert (ROOT / "src/ops/math" / source).read_text().startswith(shown)


@pytest.mark.parametrize(
    ("page", "language", "folder"),
    [
        ("pass", "cpp", "passes/simplify"),
        ("pass", "python", "passes/layout"),
        ("microkernel", "cpp", "kernels/gemm"),
    ],
)
def test_the_other_walk_throughs_quote_real_code(page, language, folder):
    source = "".join(path.read_text() for path in (ROOT / "src" / folder).glob("*.*"))
    for shown in blocks(f"docs/adding-a-{page}.md", language):
        assert " ".join(shown.split()) in " ".join(source.split())
