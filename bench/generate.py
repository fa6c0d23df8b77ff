"""Times SmolLM2 in `sard.Generator` beside llama.cpp and onnxruntime-genai, in tokens a second."""

import argparse
import json
import math
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import llama_cpp
import numpy as np
import onnx
import onnxruntime_genai as genai
from llama_peer import load_llama
from models import genai_path
from peak import bandwidth
from timing import SETTLE_SECONDS, cpu_name

import sard

SIZES = ("135M", "360M", "1.7B")
PROMPT, LONG, STEPS, BATCH = 512, 2000, 24, 8
COLUMNS = [f"a prompt of {PROMPT}", "a token at the start", f"a token after {LONG:,}"]

Engine = Callable[[list[int], int], Iterator[object]]


def load_sard(folder: Path, threads: int, precision: str) -> sard.Generator:
    return sard.Generator(
        folder, sard.SessionOptions(intra_op_num_threads=threads, precision=precision)
    )


def load_genai(folder: Path, threads: int) -> Engine:
    config = genai.Config(str(folder))
    config.clear_providers()
    config.overlay(
        json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}})
    )
    model = genai.Model(config)

    def generate(ids: list[int], count: int) -> Iterator[None]:
        settings = genai.GeneratorParams(model)
        length = len(ids) + count + 1
        settings.set_search_options(max_length=length, min_length=length, do_sample=False)
        generator = genai.Generator(model, settings)
        generator.append_tokens(np.array(ids, np.int32))
        for _ in range(count):
            generator.generate_next_token()
            yield None

    return generate


def fresh_prompt(length: int, random: np.random.Generator) -> list[int]:
    """It shares nothing with the last one, so that no cache is reused."""
    return [int(token) for token in random.integers(1000, 30000, length)]


def seconds_between(steps: Iterator[object]) -> np.typing.NDArray[np.float64]:
    time.sleep(SETTLE_SECONDS)
    return np.diff([time.perf_counter(), *(time.perf_counter() for _ in steps)])


def rates(engine: Engine, random: np.random.Generator) -> list[float]:
    found = [PROMPT / seconds_between(engine(fresh_prompt(PROMPT, random), 1))[0]]
    for length in (16, LONG):
        found.append(
            1 / np.median(seconds_between(engine(fresh_prompt(length, random), STEPS))[1:])
        )
    return found


def bytes_for_a_token(folder: Path, weights: str, length: int) -> float:
    """Of the products' weights, with 16-bit scales in int4, and of the cache."""
    model = json.loads((folder / "genai_config.json").read_bytes())["model"]
    sizes = model["decoder"]
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    shapes = {tensor.name: tensor.dims for tensor in graph.initializer}
    layers = [
        node
        for node in graph.node
        if node.op_type.startswith("MatMul") and "lm_head" not in node.name
    ]
    stored = sum(math.prod(shapes[node.input[1]]) for node in layers)
    count = stored * (2 if weights == "int4" else 1) + model["vocab_size"] * sizes["hidden_size"]
    cached = (
        2 * sizes["num_hidden_layers"] * sizes["num_key_value_heads"] * sizes["head_size"] * length
    )
    return float(count * (0.5 + 2 / 32) + cached * 4 if weights == "int4" else (count + cached) * 2)


def print_row(size: str, weights: str, threads: int, rounds: int) -> None:
    repository = f"HuggingFaceTB/SmolLM2-{size}-Instruct"
    folder = genai_path(repository, weights)
    generator = load_sard(folder, threads, "fast" if weights == "fp16" else "fp32")
    engines: list[Engine] = [
        partial(generator.generate, stop_tokens=[]),
        load_llama(repository, weights, threads),
        load_genai(folder, threads),
    ]
    for engine in engines:  # This pages the weights in.
        list(engine([1, 2, 3], 2))
    random = np.random.default_rng(0)
    found = np.array([[rates(engine, random) for engine in engines] for _ in range(rounds)])
    ours, ratios = np.median(found[:, 0], 0), np.median(found[:, :1] / found[:, 1:], 0)
    prompts = [fresh_prompt(16 + index, random) for index in range(BATCH)]
    together = BATCH / np.median(
        seconds_between(generator.generate_batch(prompts, STEPS, stop_tokens=[]))[1:]
    )
    cells = [
        f"{rate:.0f} ({one:.2f}, {other:.2f})"
        for rate, one, other in zip(ours, *ratios, strict=True)
    ]
    read = ours[1:] * [bytes_for_a_token(folder, weights, length) for length in (16, LONG)]
    cells.append(", ".join(f"{share:.0%}" for share in read / bandwidth(threads)))
    cells.append(f"{together / ours[1]:.1f}")
    print(f"| {size}, {weights} | {threads} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a pattern, such as '135M, int4'")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{cpu_name()}, llama-cpp-python {llama_cpp.__version__}, genai {genai.__version__}")
    print("In brackets, Sard's rate over llama.cpp's and over genai's\n")
    print(f"| model | threads | {' | '.join(COLUMNS)} | of the bandwidth | {BATCH} at once |")
    print("| --- |" + " ---: |" * 6)
    for size in SIZES:
        for weights in ("int4", "fp16"):
            for threads in (
                options.threads if re.search(options.filter, f"{size}, {weights}") else []
            ):
                print_row(size, weights, threads, options.rounds)


if __name__ == "__main__":
    main()
