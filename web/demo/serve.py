"""Serves a page that searches by meaning as you type, with MiniLM in the browser."""

import argparse
import threading
from contextlib import suppress
from pathlib import Path

from file_server import serving
from huggingface_hub import hf_hub_download

FOLDER = Path(__file__).resolve().parent


def places() -> dict[str, Path]:
    files = ["onnx/model.onnx", "tokenizer.json", "tokenizer_config.json"]
    downloads = [Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", name)) for name in files]
    return {
        "": FOLDER,
        "sard": FOLDER.parent / "dist",
        "tokenizers": FOLDER.parent / "node_modules/@huggingface/tokenizers/dist",
    } | {path.name: path for path in downloads}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    with serving(places(), port=parser.parse_args().port) as address, suppress(KeyboardInterrupt):
        print(f"Open {address}/ and stop with Ctrl-C", flush=True)
        threading.Event().wait()
