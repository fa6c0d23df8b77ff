"""The fuzzers' files that are not the tests' models: tables, input values and external data."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

TABLE = 'name,age,1st class,home.dest\n"Ada, ""A""",20.5,1,Köln\nBo,,0," Rome\n"\nCy,1e3,0,Oslo\n'
PORTS = """<ir_version: 10, opset_import: ["": 21]>
g (float[] a, seq(float[]) b, map(int64, float[]) c, seq(map(string, float[])) d,
   optional(seq(float[])) e) => (float[] a) {}"""


def write_tables(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    german = TABLE.replace(",", ";").replace("20.5", "1.020,5").replace("\n", "\r\n")
    for index, text in enumerate([TABLE, german, TABLE.replace(",", "\t"), "sep=;\n" + german]):
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"):
            (folder / f"{index}-{encoding}").write_bytes(text.encode(encoding))


def write_values(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
    for code in ("<f4", ">i8", "?", "<f2", "<c8", "<U3", "S3"):
        np.save(folder / f"{np.dtype(code).name}.npy", matrix.astype(code))
    np.save(folder / "by_columns.npy", matrix.T)
    one = np.array(1, np.float32)
    messages = {
        "tensor": numpy_helper.from_array(matrix),
        "sequence": numpy_helper.from_list([matrix, matrix]),
        "map": numpy_helper.from_dict({1: one, 2: one}),
        "maps": numpy_helper.from_list([{"a": one, "b": one}]),
        "optional": numpy_helper.from_optional([matrix]),
    }
    # A file's size picks the kind of value that it is read as, so each comes in many sizes.
    for kind, message in messages.items():
        for padding in range(1, 11):
            message.name = "n" * padding
            (folder / f"{kind}-{padding}.pb").write_bytes(message.SerializeToString())


def write_loader_folder(folder: Path) -> None:
    """`w.bin` is what the tests of external data name."""
    (folder / "sub").mkdir(parents=True, exist_ok=True)
    for name in ("w.bin", "sub/w.bin"):
        (folder / name).write_bytes(np.arange(16, dtype=np.float32).tobytes())
    onnx.save(onnx.parser.parse_model(PORTS), folder / "ports.onnx")
