import io
import itertools
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from opcheck import assert_same, check_op, check_op_fails, load, node_model, run_reference
from PIL import Image

PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (13, 19, 4), np.uint8))
NOTHING = np.zeros((0, 0, 3), np.uint8)
ENCODINGS = [
    *(("BMP", mode, {}) for mode in ("1", "L", "P", "RGB", "RGBA")),
    *(("JPEG", mode, {}) for mode in ("L", "RGB", "CMYK")),
    ("JPEG", "RGB", {"progressive": True, "subsampling": 0}),
    *(("JPEG2000", mode, {}) for mode in ("L", "LA", "RGB", "RGBA")),
    ("JPEG2000", "RGB", {"no_jp2": True}),
    *(("PNG", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
    *(("PPM", mode, {}) for mode in ("1", "L", "RGB")),
    *(("TIFF", mode, {}) for mode in ("1", "L", "P", "RGB", "RGBA")),
    ("TIFF", "RGB", {"compression": "tiff_lzw"}),
    ("WEBP", "RGB", {}),
    ("WEBP", "RGBA", {"lossless": True}),
]


def encode(kind, mode, options):
    file = io.BytesIO()
    PICTURE.convert("RGB" if mode == "P" else "RGBA").convert(mode).save(file, kind, **options)
    return file.getvalue()


def stream(content):
    return np.frombuffer(content, np.uint8)


def gray(rows):
    return np.repeat(np.uint8(rows)[..., None], 3, 2)


def bitmap(width, height, bits, compression, table, data):
    header = struct.pack("<IiiHHI20x", 40, width, height, 1, bits, compression)
    return stream(b"BM" + struct.pack("<8xI", 54 + len(table)) + header + table + data)


@pytest.mark.parametrize(("kind", "mode", "options"), ENCODINGS)
def test_matches_pillow(kind, mode, options):
    inputs = [stream(encode(kind, mode, options))]
    for pixel_format in ("RGB", "BGR", "Grayscale"):
        model, feeds = node_model("ImageDecoder", inputs, {"pixel_format": pixel_format}, 1, 20, "")
        assert_same(load(model).run(None, feeds), run_reference(model, feeds))


@pytest.mark.parametrize(("kind", "mode", "options"), ENCODINGS)
def test_a_truncated_stream_gives_an_empty_image_silently(kind, mode, options, capfd):
    content = encode(kind, mode, options)
    session = load(node_model("ImageDecoder", [stream(content)], None, 1, 20, "")[0])
    for length in (0, 1, 2, 9, 30, len(content) // 2):
        assert_same(session.run(None, {"in0": stream(content[:length])}), [NOTHING])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("kind", ["BMP", "PPM"])
def test_damage_to_any_byte_of_a_header_is_survived(kind):
    """These two formats have no library behind them."""
    content = stream(encode(kind, "L", {}))
    session = load(node_model("ImageDecoder", [content], None, 1, 20, "")[0])
    for position, byte in itertools.product(range(54), (0, 1, 2, 3, 32, 57, 128, 255)):
        damaged = content.copy()
        damaged[position] = byte
        (image,) = session.run(None, {"in0": damaged})
        assert image.shape[2] == 3
        assert image.size <= 24 * content.size


def test_portable_images_as_text_and_with_wide_samples():
    check_op("ImageDecoder", [stream(b"P1 # note\n3 1\n10 1")], gray([[0, 255, 0]]))
    check_op("ImageDecoder", [stream(b"P2\n2 2\n15\n0 15\n5 99")], gray([[0, 255], [85, 255]]))
    check_op("ImageDecoder", [stream(b"P3 1 1 255 1 2 3")], np.uint8([[[1, 2, 3]]]))
    check_op("ImageDecoder", [stream(b"P5 2 1 65535\n\xff\xff\x80\x00")], gray([[255, 128]]))


def test_bitmaps_with_runs():
    palette = b"".join(bytes([10 * index] * 4) for index in range(4))
    runs = bytes([2, 1, 0, 0, 0, 3, 3, 2, 1, 0, 0, 1])
    check_op("ImageDecoder", [bitmap(3, 2, 8, 1, palette, runs)], gray([[30, 20, 10], [10, 10, 0]]))
    runs = bytes([9, 0x12, 0, 0, 0, 2, 2, 0, 1, 0x30, 0, 1])
    check_op("ImageDecoder", [bitmap(3, 2, 4, 2, palette, runs)], gray([[0, 0, 30], [10, 20, 10]]))


def test_a_bitmap_with_bit_fields_from_the_top_down():
    masks, rows = struct.pack("<3I", 0xF800, 0x7E0, 0x1F), struct.pack("<2I", 0xF800, 0x7FF)
    expected = np.uint8([[[255, 0, 0]], [[0, 255, 255]]])
    check_op("ImageDecoder", [bitmap(1, -2, 16, 3, masks, rows)], expected)


def test_what_is_no_image_gives_an_empty_one():
    check_op("ImageDecoder", [stream(b"GIF89a")], NOTHING[..., :1], {"pixel_format": "Grayscale"})
    check_op("ImageDecoder", [stream(b"P6 999999999 999999999 255\n")], NOTHING)
    check_op("ImageDecoder", [bitmap(1, 1, 0, 0, b"", bytes(4))], NOTHING)


def test_an_image_larger_than_memory_is_an_error():
    check_op_fails("ImageDecoder", [bitmap(2**24, 2**24, 8, 1, b"", b"\0\1")], "out of memory")


def test_a_missing_module_is_explained(tmp_path):
    mapped = Path("/proc/self/maps").read_text().split()
    library = next(Path(word) for word in mapped if Path(word).name.startswith("libsard.so"))
    model = tmp_path / "model.onnx"
    model.write_bytes(
        node_model("ImageDecoder", [stream(b"")], None, 1, 20, "")[0].SerializeToString()
    )
    # The package takes the copy that is loaded already, which has no module beside it.
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); import sard; "
    script += "sard.InferenceSession(sys.argv[2])"
    command = [sys.executable, "-c", script, shutil.copy(library, tmp_path), model]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "the image module cannot be loaded" in result.stderr
