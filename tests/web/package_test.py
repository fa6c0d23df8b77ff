"""The package in Node, under transformers.js, through Vite and in the demo."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import serve
from file_server import serving
from huggingface_hub import hf_hub_download
from interfacemodels import affine_case, affine_model
from modeltext import field, floats, parse
from programs import BUILD, ROOT, run_program
from tokenizers import Tokenizer

MINILM = "Xenova/all-MiniLM-L6-v2"
MODELS = {
    "pair": "g (float[n] a, float[n] b) => (float[n] y, float[n] z) { y = Sub(a, b) z = Neg(a) }",
    "sum_of_ones": """g (int64[1] shape) => (float[1] y) {
        ones = ConstantOfShape<value = float[1] {1}>(shape) y = ReduceSum(ones) }""",
    "zip": """g (float[1, 2] x) => (seq(map(string, float)) y) {
        y = ai.onnx.ml.ZipMap<classlabels_strings = ["né", "猫"]>(x) }""",
}


def example():
    [code] = re.findall(r"```js\n(.*?)```", (ROOT / "docs/web.md").read_text(), re.S)
    return code


def test_interface(project, node):
    for name, text in MODELS.items():
        onnx.save(parse(text, **{"ai.onnx.ml": 3}), project / f"{name}.onnx")
    apart = parse("g (float[2] x) => (float[2] y) { y = Add(x, w) }")
    apart.graph.initializer.append(onnx.numpy_helper.from_array(floats(2, 3), "w"))
    onnx.save(
        apart,
        project / "apart.onnx",
        save_as_external_data=True,
        location="apart.data",
        size_threshold=0,
    )
    graph = b""
    for _ in range(3000):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    (project / "deep.onnx").write_bytes(apart.SerializeToString() + field(7, graph))
    assert re.search(r"pass 6\b", node("--test", "interface.js"))


def test_the_manuals_example_runs_and_is_typed(project, node):
    onnx.save(affine_model(), project / "model.onnx")
    for name in ("example.js", "example.ts"):
        (project / name).write_text(example())
    assert "Float32Array(6)" in node("example.js")
    check = [ROOT / "web/node_modules/.bin/tsc", "--noEmit", "--strict", "--module", "nodenext"]
    run_program(*check, "example.ts", cwd=project)
    (project / "wrong.ts").write_text(example().replace('"float32"', '"float33"'))
    assert "float33" in run_program(*check, "wrong.ts", cwd=project, status=2).stdout


def test_transformers_js(project, node):
    for name in ("onnxruntime-node", "onnxruntime-web"):
        found = [json.loads(p.read_text())["name"] for p in project.rglob(f"{name}/package.json")]
        assert found == ["sard-web"]
    files = ["onnx/model.onnx", "tokenizer.json", "tokenizer_config.json", "config.json"]
    model, vocabulary, *_ = [Path(hf_hub_download(MINILM, name)) for name in files]
    sentences = ["A sard is a red stone.", "Engines run networks"]
    actual = json.loads(node("embed.js", vocabulary.parent, *sentences))
    tokenizer = Tokenizer.from_file(str(vocabulary))
    tokenizer.padding = None
    session = onnxruntime.InferenceSession(model)
    for sentence, embedding in zip(sentences, actual, strict=True):
        ids = np.array([tokenizer.compile().encode(sentence).ids])
        feeds = {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids}
        total = session.run(None, feeds)[0][0].sum(0)
        np.testing.assert_allclose(embedding, total / np.linalg.norm(total), rtol=0, atol=1e-6)


@pytest.fixture
def site(project):
    """The manual's example on two threads, which leaves its result in the title."""
    folder = project / "site"
    (folder / "public").mkdir(parents=True, exist_ok=True)
    onnx.save(affine_model(), folder / "public/model.onnx")
    code = example().replace("const session", "ort.env.wasm.numThreads = 2;\nconst session")
    shown = "document.title = `${ort.env.wasm.numThreads}: ${Object.values(outputs)[0].data}`"
    (folder / "main.js").write_text(code + shown)
    (folder / "index.html").write_text(
        '<link rel="icon" href="data:,"><script type="module" src="main.js"></script>'
    )
    return folder


def check_site(page, address, threads):
    page.goto(address)
    page.wait_for_function("document.title")
    feeds = dict.fromkeys(affine_case()[0], np.ones((2, 3), np.float32))
    expected = onnxruntime.InferenceSession(affine_model().SerializeToString()).run(None, feeds)[0]
    count, values = page.title().split(": ")
    assert (int(count), json.loads(f"[{values}]")) == (threads, expected.ravel().tolist())


def test_vites_build(site, node, page):
    node("node_modules/vite/bin/vite.js", "build", site)
    with serving({"": site / "dist"}) as address:
        check_site(page, address, 2)


def test_vites_server(site, project, page):
    command = [shutil.which("node"), "node_modules/vite/bin/vite.js", site, "--host", "127.0.0.1"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as vite:
        try:
            address = next(
                found[0]
                for line in vite.stdout
                if (found := re.search(r"http://\S+", re.sub(r"\x1b.*?m", "", line)))
            )
            check_site(page, address, 1)
        finally:
            vite.terminate()


@pytest.mark.parametrize("isolated", [True, False])
def test_demo(page, isolated):
    page.add_init_script("""
        window.said = [];
        new MutationObserver(() => said.push(document.getElementById("status")?.textContent))
            .observe(document, { childList: true, subtree: true })""")
    # The demo takes half the cores.
    cores = "Object.defineProperty(navigator, 'hardwareConcurrency', { value: 4 });\n"
    worker = cores + (serve.FOLDER / "worker.js").read_text()
    (BUILD / "web/worker.js").write_text(worker)
    with serving(serve.places() | {"worker.js": BUILD / "web/worker.js"}, isolated) as address:
        page.goto(address)
        page.keyboard.type("my laptop is sluggish")
        page.wait_for_selector("li:first-child:has-text('computer faster')")
        page.fill("#query", "flat wheel on my bicycle")
        page.wait_for_selector("li:first-child:has-text('inner tube')")
        page.screenshot(path=BUILD / f"web/demo-{isolated}.png")
        threads = "2 threads" if isolated else "1 thread"
        assert re.fullmatch(rf"[\d.]+ ms, on {threads}", page.inner_text("#status"))
        assert "Downloading the model: 90 of 90 MB" in page.evaluate("said")
