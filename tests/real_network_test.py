"""One small pretrained network, from text to embeddings. tests/models has the others."""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from programs import cli
from tokenizers import Tokenizer

import sard

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


def test_minilm(tmp_path):
    path = hf_hub_download(REPOSITORY, "onnx/model.onnx")
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.padding = None
    ids = np.zeros((2, 16), np.int64)
    for row, text in zip(ids, ["A sard is a red stone.", "Engines run networks"], strict=True):
        tokens = tokenizer.compile().encode(text).ids
        row[: len(tokens)] = tokens
    feeds = {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids}
    (expected,) = onnxruntime.InferenceSession(path).run(None, feeds)
    (actual,) = sard.InferenceSession(path).run(None, feeds)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * np.abs(expected).max())
    np.savez(tmp_path / "feeds.npz", **feeds)
    cli("run", path, "-i", tmp_path / "feeds.npz", "-o", tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "last_hidden_state.npy"), actual)
