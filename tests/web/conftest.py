"""The packed npm package, installed outside the checkout."""

import json
import shutil

import pytest
from browser import chromium
from programs import ROOT, run_program


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """transformers.js gets Sard in the place of ONNX Runtime's packages."""
    folder = tmp_path_factory.mktemp("project")
    [tarball] = (ROOT / "dist").glob("sard-web-*.tgz")
    sard = f"file:{tarball}"
    package = {
        "type": "module",
        "dependencies": dict.fromkeys(["sard-web", "onnxruntime-common"], sard)
        | dict.fromkeys(["@huggingface/transformers", "vite"], "*"),
        "overrides": {"onnxruntime-node": sard, "onnxruntime-web": sard},
    }
    (folder / "package.json").write_text(json.dumps(package))
    run_program(shutil.which("npm"), "install", "--ignore-scripts", cwd=folder)
    for script in [*(ROOT / "tests/web").glob("*.js"), ROOT / "bench/web_page.js"]:
        shutil.copy(script, folder)
    return folder


@pytest.fixture(scope="session")
def node(project):
    def run(*arguments):
        return run_program(shutil.which("node"), *arguments, cwd=project, timeout=600).stdout

    return run


@pytest.fixture(scope="session")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """It must raise no error."""
    page = browser.new_page(viewport={"width": 900, "height": 640})
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield page
    page.context.close()
    assert errors == []
