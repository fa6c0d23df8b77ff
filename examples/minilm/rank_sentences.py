"""Ranks sentences by their similarity to the first, with the MiniLM sentence encoder.

usage: python rank_sentences.py [SENTENCE...]
"""

import sys
import time
from collections.abc import Callable, Sequence

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from stand_in import stand_in_model, stand_in_tokenize
from tokenizers import Tokenizer

import sard

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "How do I make my program run faster?",
    "The cat fell asleep in the sun.",
    "Profiling shows where code spends its time.",
    "Add the flour once the butter has melted.",
    "My program is too slow, and I want to speed it up.",
    "She runs faster than her brother.",
]

Tokenize = Callable[[str], list[int]]


def load() -> tuple[sard.InferenceSession, Tokenize]:
    try:
        model = hf_hub_download(REPOSITORY, "onnx/model.onnx")
        vocabulary = hf_hub_download(REPOSITORY, "tokenizer.json")
    except Exception as error:  # The hub passes on those of whichever HTTP library it uses.
        print(f"MiniLM cannot be downloaded ({type(error).__name__}).")
        print("A small generated model stands in, which sees only shared words.\n")
        return sard.InferenceSession(stand_in_model()), stand_in_tokenize
    tokenizer = Tokenizer.from_file(vocabulary)
    tokenizer.padding = None
    compiled = tokenizer.compile()
    return sard.InferenceSession(model), lambda text: compiled.encode(text).ids


def embed(session: sard.InferenceSession, tokens: Sequence[list[int]]) -> NDArray[np.float32]:
    """For each sentence, the mean of its tokens' vectors, scaled to length 1."""
    ids = np.zeros((len(tokens), max(map(len, tokens))), np.int64)
    mask = np.zeros_like(ids)
    for row, sentence in enumerate(tokens):
        ids[row, : len(sentence)] = sentence
        mask[row, : len(sentence)] = 1
    feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    (hidden,) = session.run(["last_hidden_state"], feeds)
    total = (hidden * mask[:, :, None]).sum(axis=1)
    return np.asarray(total / np.linalg.norm(total, axis=1, keepdims=True), np.float32)


def main() -> None:
    sentences = sys.argv[1:] or SENTENCES
    if len(sentences) == 1:
        sentences += SENTENCES
    session, tokenize = load()
    tokens = [tokenize(sentence) for sentence in sentences]
    start = time.perf_counter()
    vectors = embed(session, tokens)
    milliseconds = (time.perf_counter() - start) * 1000

    print(f"Similarity to: {sentences[0]}\n")
    scores = vectors[1:] @ vectors[0]
    for index in np.argsort(-scores):
        print(f"  {scores[index]:5.2f}  {sentences[index + 1]}")
    print(f"\nSard {sard.__version__} encoded {len(sentences)} sentences in {milliseconds:.1f} ms.")


if __name__ == "__main__":
    main()
