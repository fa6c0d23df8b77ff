"""Programs on real libraries that import onnxruntime. apps.py starts them in their environment.

Each function loads its library as a user would, and returns the work. The process does that work
once for each line of its input, and answers with a pickle.
"""

import argparse
import json
import os
import pickle
import sys
import sysconfig
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

Work = Callable[[], dict[str, Any]]

SENTENCES = [
    "The ferry leaves the harbour at seven.",
    "Please keep your ticket until the end of the journey.",
    "Hot drinks are sold on the upper deck, next to the stairs.",
    "In strong winds the crossing can take 45 minutes longer.",
]


def magika(_: str) -> Work:
    from magika import Magika

    library = Path(sysconfig.get_path("stdlib"))
    files = [library / "argparse.py", library / "LICENSE.txt", Path(sys.executable).resolve()]
    files += [Path(sysconfig.get_path("include")) / "object.h"]
    samples = [file.read_bytes() for file in files] + [json.dumps(SENTENCES, indent=2).encode()]
    detector = Magika()

    def work() -> dict[str, Any]:
        found = [detector.identify_bytes(sample) for sample in samples]
        return {"labels": [str(r.output.label) for r in found], "scores": [r.score for r in found]}

    return work


def silero_vad(speech_path: str) -> Work:
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    speech = torch.from_numpy(np.load(speech_path))
    model = load_silero_vad(onnx=True)

    def work() -> dict[str, Any]:
        spans = [[span["start"], span["end"]] for span in get_speech_timestamps(speech, model)]
        return {"spans": spans, "probabilities": model.audio_forward(speech, 16000).numpy()}

    return work


def rapidocr(_: str) -> Work:
    import rapidocr
    from PIL import Image, ImageDraw, ImageFont

    page = Image.new("RGB", (960, 736), "white")
    for line, text in enumerate(SENTENCES):
        ImageDraw.Draw(page).text((30, 80 + 150 * line), text, "black", ImageFont.load_default(30))
    # Naming the models that come with the package keeps it from looking for them online.
    folder = Path(rapidocr.__file__).parent / "models"
    settings = {
        f"{stage}.model_path": str(next(folder.glob(f"*_{stage.lower()}_*.onnx")))
        for stage in ("Det", "Cls", "Rec")
    }
    reader = rapidocr.RapidOCR(params={**settings, "Global.log_level": "error"})

    def work() -> dict[str, Any]:
        read = reader(page)
        return {"texts": list(read.txts), "boxes": read.boxes, "scores": read.scores}

    return work


def piper_tts(voice_path: str) -> Work:
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(voice_path)
    no_noise = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)

    def work() -> dict[str, Any]:
        chunks = list(voice.synthesize(" ".join(SENTENCES[:2]), no_noise))
        pause = np.zeros(chunks[0].sample_rate, np.float32)
        parts = [part for chunk in chunks for part in (chunk.audio_float_array, pause)]
        return {"audio": np.concatenate(parts), "rate": chunks[0].sample_rate}

    return work


def sentence_transformers(folder: str) -> Work:
    from sentence_transformers import SentenceTransformer

    choice = {"file_name": "onnx/model.onnx"}
    model = SentenceTransformer(folder, backend="onnx", model_kwargs=choice)
    texts = [*SENTENCES, " ".join(SENTENCES[:2]), " ".join(SENTENCES)]
    return lambda: {"embeddings": model.encode(texts)}


PROGRAMS = {
    program.__name__.replace("_", "-"): program
    for program in (magika, silero_vad, rapidocr, piper_tts, sentence_transformers)
}


def meter_sessions(threads: int, run_seconds: list[float]) -> None:
    """Records the time of each `run`, and overrides the libraries' thread counts unless 0."""

    class MeteredSession(onnxruntime.InferenceSession):  # type: ignore[misc]
        def __init__(self, model: Any, sess_options: Any = None, **keywords: Any) -> None:
            options = sess_options or onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads or options.intra_op_num_threads
            super().__init__(model, options, **keywords)

        def run(self, *arguments: Any, **keywords: Any) -> Any:
            start = time.perf_counter()
            results = super().run(*arguments, **keywords)
            run_seconds.append(time.perf_counter() - start)
            return results

    onnxruntime.InferenceSession = MeteredSession


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("name", choices=PROGRAMS)
    parser.add_argument("asset", help="the file or folder that the program needs")
    parser.add_argument("--meter", type=int, metavar="THREADS")
    arguments = parser.parse_args()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What the libraries print must not get among the answers.
    run_seconds: list[float] = []
    if arguments.meter is not None:
        meter_sessions(arguments.meter, run_seconds)
    work = PROGRAMS[arguments.name](arguments.asset)
    for _ in sys.stdin:
        run_seconds.clear()
        start = time.perf_counter()
        results = work()
        seconds = time.perf_counter() - start
        mapped = Path("/proc/self/maps").read_text()
        engines = [name for name in ("libsard", "onnxruntime_pybind11") if name in mapped]
        pickle.dump((results, seconds, sum(run_seconds), engines), answers)
        answers.flush()


if __name__ == "__main__":
    main()
