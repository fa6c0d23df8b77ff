"""The page of `sard view`, in headless Chromium. Screenshots go to <build>/view/."""

import shutil

import onnx
import pytest
from modeltext import function, parse
from opcheck import make_model, node, sample
from playwright.sync_api import sync_playwright
from programs import BUILD, cli

OVERLAPS = """() => {
    const boxes = [...document.querySelectorAll(".box rect")].map((r) => r.getBoundingClientRect());
    return boxes.filter((a, i) => boxes.slice(0, i).some((b) =>
        a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)).length;
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser, tmp_path, request):
    """Opens a model's page. It must raise no error, and fetch nothing but itself."""
    page = browser.new_page(viewport={"width": 1400, "height": 900}, offline=True)
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda sent: requests.append(sent.url))

    def open_page(model, *flags):
        onnx.save(model, tmp_path / "model.onnx")
        cli("view", tmp_path / "model.onnx", "-o", tmp_path / "page.html", *flags)
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_page
    page.screenshot(path=BUILD / "view" / f"{request.node.name}.png")
    page.close()
    assert (errors, requests) == ([], [(tmp_path / "page.html").as_uri()])


def residual_network(blocks):
    """Four nodes to a block. Every block reads the mask."""
    nodes = [node("Identity", ["x"], ["h0"])]
    for i in range(blocks):
        nodes += [
            node("MatMul", [f"h{i}", "w"], [f"p{i}"], name=f"block{i}/product"),
            node("Softmax", [f"p{i}"], [f"s{i}"], name=f"block{i}/softmax"),
            node("Mul", [f"s{i}", "mask"], [f"m{i}"], name=f"block{i}/masked"),
            node("Add", [f"h{i}", f"m{i}"], [f"h{i + 1}"], name=f"block{i}/sum"),
        ]
    feeds = {"x": sample(64, 256), "mask": sample(256)}
    return make_model(nodes, feeds, [f"h{blocks}"], {"w": sample(256, 256)}, 21, static=True)


def test_two_thousand_nodes(show):
    page = show(residual_network(500))
    assert page.locator(".box.node").count() == 2001
    assert page.evaluate(OVERLAPS) == 0
    page.click("#fit")
    for name in ("input", "output"):
        assert 0 < page.locator(f".box.{name} rect").first.bounding_box()["y"] < 900
    page.keyboard.press("/")
    page.keyboard.type("block437/")
    assert page.inner_text("#count") == "4 found"
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    found = page.locator(".box.selected").bounding_box()
    assert 400 < found["y"] < 500
    assert found["height"] > 40
    assert "float[64, 256]" in page.inner_text("#details")
    page.click("#details button:has-text('p437')")
    assert page.inner_text("#details h2") == "MatMul"


def test_dragging_scrolling_and_zooming(show):
    page = show(residual_network(20))
    box = page.locator(".box.node rect").nth(2)
    start = box.bounding_box()
    page.mouse.move(50, 500)
    page.mouse.down()
    page.mouse.move(150, 540)
    page.mouse.up()
    assert box.bounding_box()["x"] == pytest.approx(start["x"] + 100, abs=1)
    page.mouse.wheel(0, 60)
    page.wait_for_function("(y) => camera.y < y", arg=30 + 40)
    page.click("#zoom-in")
    assert box.bounding_box()["width"] == pytest.approx(start["width"] * 1.5, abs=1)


def test_names_stay_text(show):
    names = [
        "</script><script>document.title='run'</script>",
        "<img src=x onerror=\"document.title='run'\"><!--<script>",
        "__proto__",
        "\u2028'\"\\&amp;`${1}`",
    ]
    odd = node(names[1], [names[2]], [names[0], names[3]], name=names[0], **{names[1]: names[0]})
    page = show(make_model([odd], {names[2]: sample(2)}, [names[0], names[3]]))
    page.click(".box.node")
    text = page.text_content("#details")
    assert [name for name in names if name not in text] == []
    assert (page.title(), page.locator("script, img").count()) == ("model.onnx", 2)


def test_subgraphs_and_functions_open(show):
    text = """g (float[3] x, bool c) => (float[3] y) {
        y = If(c) <then_branch = a () => (float[3] t) { t = local.f(x) },
                   else_branch = b () => (float[3] e) { e = Neg(x) }> }"""
    page = show(parse(text + function("f (a) => (b) { b = LeakyRelu<alpha = 0.25>(a) }")))
    for link in ("then_branch", "function"):
        page.click(".box.node")
        page.click(f"#details button:has-text('{link}')")
    page.click(".box.node")
    assert "0.25" in page.inner_text("#details")
    page.select_option("#graphs", label="main graph")
    assert page.text_content(".box.node .heading").startswith("If")


def fills(page):
    return page.eval_on_selector_all(
        ".box.node rect", "(all) => all.map((r) => r.getAttribute('fill'))"
    )


def test_colours_of_time(show):
    page = show(residual_network(2), "--color-by", "time", "--threads", 1)
    dropped, product = fills(page)[:2]
    assert (dropped[0], product[:3]) == ("#", "hsl")
    page.locator("#details button").first.click()
    assert " ms" in page.text_content(".box.selected")


def test_colours_of_placement(show, monkeypatch):
    monkeypatch.setenv("SARD_VULKAN_ALLOW_SOFTWARE", "1")
    monkeypatch.setenv("SARD_VULKAN_FORCE", "1")
    model = residual_network(1)
    model.graph.node.append(node("Det", ["square"], ["determinant"]))
    model.graph.input.append(onnx.helper.make_tensor_value_info("square", 1, [2, 2]))
    model.graph.output.add(name="determinant")
    page = show(model, "--color-by", "placement", "--device", "vulkan")
    assert len({fills(page)[index] for index in (0, 1, -1)}) == 3
    for index, device in ((1, "vulkan"), (-1, "cpu")):
        page.locator(".box.node").nth(index).click()
        assert f"RUNS\n{device}" in page.inner_text("#details")
