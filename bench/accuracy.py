"""Measures what `fast` and `bf16` lose beside `fp32`, on pretrained networks and real inputs."""

import argparse
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import samples
from models import Feeds, gpt2_step, model_path, relative_error, spectrum
from numpy.typing import NDArray
from timing import cpu_name, load_sard

PRECISIONS = ("fast", "bf16")
INPUTS = 300
SPOKEN_INPUTS = 40


@dataclass(frozen=True)
class Network:
    model: str
    inputs: Callable[[], Iterator[Feeds]]
    chooses: bool  # The output's last axis scores labels or next tokens.


def gpt2_prompts() -> Iterator[Feeds]:
    return (gpt2_step(1, 0) | feeds for feeds in samples.text("openai-community/gpt2"))


def text_network(name: str, repository: str, chooses: bool = False) -> Network:
    return Network(f"{name}-opset-17", partial(samples.text, repository), chooses)


NETWORKS = {
    "ResNet-50": Network("resnet-50", partial(samples.photographs, *samples.IMAGENET), True),
    "ViT-base": Network("vit-base", partial(samples.photographs, (0.5,) * 3, (0.5,) * 3), True),
    "MiniLM": Network("minilm", partial(samples.text, "Xenova/all-MiniLM-L6-v2"), False),
    "bert-base": text_network("bert-base", "google-bert/bert-base-uncased"),
    "flan-t5-small's encoder": text_network("flan-t5-small-encoder", "google/flan-t5-small"),
    "GPT-2": Network("gpt2", gpt2_prompts, True),
    "SmolLM2-135M": text_network("smollm2", "HuggingFaceTB/SmolLM2-135M-Instruct", True),
    "whisper-tiny": Network("whisper-tiny", samples.recordings, True),
}


@dataclass(frozen=True)
class Loss:
    errors: NDArray[np.float64]  # for each input, as a share of its largest output
    agreement: float  # the share of choices that are those of fp32


def paired_outputs(
    model: str, inputs: Iterator[Feeds]
) -> Iterator[tuple[str, NDArray[np.float32], NDArray[np.float32]]]:
    """Each precision's first output for each input, with that of fp32."""
    exact = load_sard(model_path(model), 0)
    sessions = {precision: load_sard(model_path(model), 0, precision) for precision in PRECISIONS}
    for given in inputs:
        feeds = {port.name: given[port.name] for port in exact.get_inputs()}
        expected = exact.run(None, feeds)[0]
        for precision, session in sessions.items():
            yield precision, session.run(None, feeds)[0], expected


def measure(network: Network, count: int = INPUTS) -> dict[str, Loss]:
    errors: dict[str, list[float]] = {precision: [] for precision in PRECISIONS}
    agreed: dict[str, list[bool]] = {precision: [] for precision in PRECISIONS}
    for precision, got, expected in paired_outputs(network.model, islice(network.inputs(), count)):
        errors[precision].append(relative_error([got], [expected]))
        agreed[precision] += (got.argmax(-1) == expected.argmax(-1)).ravel().tolist()
    return {name: Loss(np.array(errors[name]), float(np.mean(agreed[name]))) for name in PRECISIONS}


def spectrogram(sound: NDArray[np.float32]) -> NDArray[np.float64]:
    """In decibels, down to 60 below the loudest."""
    magnitudes = spectrum(sound)
    return np.asarray(20 * np.log10(np.maximum(magnitudes, magnitudes.max() / 1000)))


def measure_speech(count: int = SPOKEN_INPUTS) -> dict[str, Loss]:
    """Piper agrees where a sound has fp32's length. Its error is the spectra's mean distance."""
    distances: dict[str, list[float]] = {precision: [] for precision in PRECISIONS}
    for precision, got, expected in paired_outputs("piper", islice(samples.sentences(), count)):
        if got.shape == expected.shape:
            distances[precision].append(np.abs(spectrogram(got) - spectrogram(expected)).mean())
    return {name: Loss(np.array(found), len(found) / count) for name, found in distances.items()}


def print_row(title: str, losses: dict[str, Loss], chooses: bool) -> None:
    cells = [title]
    for loss in losses.values():
        cells += [f"{np.median(loss.errors):.1e}", f"{loss.errors.max():.1e}"]
        cells.append(f"{loss.agreement:.2%}" if chooses else "")
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a pattern for the titles")
    parser.add_argument("--inputs", type=int, default=INPUTS)
    options = parser.parse_args()
    columns = [f"{name}, {what}" for name in PRECISIONS for what in ("median", "worst", "agrees")]
    print(f"{cpu_name()}\n\n| network | {' | '.join(columns)} |\n| --- |" + " ---: |" * 6)
    for title, network in NETWORKS.items():
        if re.search(options.filter, title, re.I):
            print_row(title, measure(network, options.inputs), network.chooses)
    if re.search(options.filter, "Piper", re.I):
        print_row("Piper, in dB", measure_speech(min(options.inputs, SPOKEN_INPUTS)), True)


if __name__ == "__main__":
    main()
