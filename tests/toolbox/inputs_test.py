"""Archives and images as inputs of `sard run`, and its top classes."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from interfacemodels import affine_case, affine_model, echo_model, save, tensor_type
from modeltext import parse
from onnx import TensorProto
from PIL import Image
from programs import cli, cli_error, cli_json

FEEDS, EXPECTED = affine_case()
PIXELS = np.random.default_rng(0).integers(0, 256, (30, 45, 3), np.uint8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(affine_model(), tmp_path)
    Image.fromarray(PIXELS).save("image.png")


def first_output(*arguments):
    output = cli_json("run", *arguments)["outputs"][0]
    return np.reshape(output["values"], output["shape"])


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_npz(write):
    write("named.npz", y=FEEDS["y"], x=FEEDS["x"])
    write("unnamed.npz", FEEDS["x"], FEEDS["y"])
    write("one.npz", anything=FEEDS["y"])
    for files in (["named.npz"], ["unnamed.npz"], ["x=named.npz", "-i", "y=one.npz"]):
        assert first_output("model.onnx", "-i", *files).tolist() == EXPECTED[0].tolist()
    assert "anything" in cli_error("run", "model.onnx", "-i", "one.npz")
    assert "twice" in cli_error("run", "model.onnx", "-i", "named.npz", "-i", "x=one.npz")
    whole = Path("named.npz").read_bytes()
    flipped = whole[:100] + bytes([whole[100] ^ 1]) + whole[101:]
    for damaged in (b"", whole[:-30], whole[40:], flipped):
        Path("bad.npz").write_bytes(damaged)
        assert "cannot read 'bad.npz'" in cli_error("run", "model.onnx", "-i", "bad.npz")


def test_a_large_compressed_array():
    x = np.random.default_rng(0).integers(0, 99, (400_000, 3)).astype(np.float32)
    np.savez_compressed("x.npz", x=x, y=x)
    cli("run", "model.onnx", "-i", "x.npz", "-o", "out")
    np.testing.assert_array_equal(np.load("out/sum.npy"), x * [2, 3, 4])


def test_outputs_do_not_overwrite_inputs():
    np.save("sign.npy", FEEDS["x"])
    assert "overwrite" in cli_error("run", "model.onnx", "-i", "sign.npy", "--random", "-o", ".")
    assert not Path("sum.npy").exists()


def fed(shape, *flags, element=TensorProto.FLOAT, file="image.png"):
    onnx.save(echo_model(tensor_type(element, shape)), "echo.onnx")
    return first_output("echo.onnx", "-i", file, *flags)


def resized(width, height):
    return np.array(Image.fromarray(PIXELS).resize((width, height), Image.BILINEAR))


def assert_pixels(actual, expected):
    """Pillow rounds to bytes after each of its two passes."""
    np.testing.assert_allclose(actual[0].transpose(1, 2, 0) * 255, expected, atol=1.01)


def test_the_layout_and_type_follow_the_input():
    assert_pixels(fed(["n", 3, "h", "w"]), PIXELS)
    np.testing.assert_array_equal(fed(["h", "w", 3], element=TensorProto.UINT8), PIXELS)
    grey = np.array(Image.fromarray(PIXELS).convert("L"))
    assert_pixels(fed([1, 1, 30, 45]), grey[..., None])
    Image.fromarray(PIXELS).save("image.JPG")
    assert_pixels(fed(None, file="image.JPG"), np.array(Image.open("image.JPG")))


def test_resizing():
    assert_pixels(fed([1, 3, 10, 10]), resized(15, 10)[:, 2:12])
    assert_pixels(fed([1, 3, 16, 16], "--resize", 20), resized(30, 20)[2:18, 7:23])
    assert_pixels(fed([1, 3, 64, 16], "--resize", "stretch"), resized(16, 64))
    assert_pixels(fed(None, "--image-size", "20x30"), resized(30, 20))
    assert_pixels(fed(None, "--resize", 20), resized(30, 20))
    assert_pixels(fed([1, 3, 20, "w"]), resized(30, 20))


def test_normalizing():
    actual = fed([1, "h", "w", 3], "--mean", "0.1,0.2,0.3", "--std", 0.5, "--bgr")
    np.testing.assert_allclose(
        actual[0], (PIXELS[..., ::-1] / 255 - [0.1, 0.2, 0.3]) * 2, atol=1e-6
    )


@pytest.mark.parametrize(
    ("shape", "flags", "message"),
    [
        ([1, 5], [], "3 or 4 dimensions"),
        ([1, 4, 8, 8], [], "1 or 3 channels"),
        ([1, 3, 8, 8], ["--resize", 4], "too small"),
        (None, ["--std", 0], "must not be 0"),
        (None, ["--mean", "1,2"], "three"),
        (None, ["--image-size", "0x4"], "side of 0"),
    ],
)
def test_images_that_do_not_fit(shape, flags, message):
    onnx.save(echo_model(tensor_type(TensorProto.FLOAT, shape)), "echo.onnx")
    assert message in cli_error("run", "echo.onnx", "-i", "image.png", *flags)


def test_a_damaged_image():
    onnx.save(echo_model(tensor_type(TensorProto.FLOAT)), "echo.onnx")
    Path("bad.png").write_bytes(Path("image.png").read_bytes()[:60])
    assert "damaged" in cli_error("run", "echo.onnx", "-i", "bad.png")


def test_top_classes():
    onnx.save(echo_model(tensor_type(TensorProto.FLOAT)), "echo.onnx")
    np.save("x.npy", np.log(np.array([[1, 6, 3], [5, 1, 4]], np.float32))[..., None, None])
    Path("labels.txt").write_text("cat\r\ndog\x1b\nbee\n\n")
    run = ["run", "echo.onnx", "-i", "x.npy", "--labels", "labels.txt"]
    top = cli_json(*run, "--top", 2, "--softmax")["outputs"][0]["top"]
    assert [[one["label"] for one in row] for row in top] == [["dog\x1b", "bee"], ["cat", "bee"]]
    assert [one["score"] for one in top[0]] == pytest.approx([0.6, 0.3])
    assert "1  dog\\x1b\n" in cli(*run).stdout
    Path("labels.txt").write_text("cat\ndog\n")
    assert "2 labels" in cli_error(*run)


def test_a_classifier_brings_its_own_labels():
    text = """g (float[1, 2] x) => (seq(map(string, float)) y) {
        y = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "yes"]>(x) }"""
    onnx.save(parse(text, **{"ai.onnx.ml": 1}), "zip.onnx")
    np.save("x.npy", np.array([[0.25, 0.75]], np.float32))
    top = cli_json("run", "zip.onnx", "-i", "x.npy", "--top", 1)["outputs"][0]["top"]
    assert top == [[{"index": 1, "score": 0.75, "label": "yes"}]]


def test_labels_from_a_config():
    onnx.save(echo_model(tensor_type(TensorProto.FLOAT)), "echo.onnx")
    np.save("x.npy", np.float32([[1, 6, 3]]))
    run = ["run", "echo.onnx", "-i", "x.npy", "--labels", "config.json"]
    Path("config.json").write_text('{"id2label": {"2": "bee", "0": "cat", "1": "dog"}}')
    assert [best["label"] for best in cli_json(*run)["outputs"][0]["top"][0]] == [
        "dog",
        "bee",
        "cat",
    ]
    Path("config.json").write_text('{"id2label": {"0": "cat", "2": "bee"}}')
    assert "no label for class 1" in cli_error(*run)
    Path("config.json").write_text('{"id2label": ')
    assert "not a JSON object with an 'id2label'" in cli_error(*run)
