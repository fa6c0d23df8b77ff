"""A model with MiniLM's inputs and output, for use offline: a random vector for each word."""

import re
import zlib

import numpy as np
from onnx import TensorProto, helper, numpy_helper

WORDS = 4096
WIDTH = 256


def stand_in_tokenize(text: str) -> list[int]:
    return [zlib.crc32(word.encode()) % WORDS for word in re.findall(r"\w+", text.lower()) or [""]]


def stand_in_model() -> bytes:
    vectors = np.random.default_rng(0).standard_normal((WORDS, WIDTH), np.float32)
    shape = ["batch", "tokens"]
    names = ["input_ids", "attention_mask", "token_type_ids"]
    graph = helper.make_graph(
        [helper.make_node("Gather", ["vectors", "input_ids"], ["last_hidden_state"])],
        "stand_in",
        [helper.make_tensor_value_info(name, TensorProto.INT64, shape) for name in names],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, [*shape, WIDTH])],
        [numpy_helper.from_array(vectors, "vectors")],
    )
    return bytes(helper.make_model(graph).SerializeToString())
