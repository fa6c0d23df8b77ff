"""Real text, photographs and speech, as inputs of the pretrained networks.

The text is Python's reference manual, the photographs are scikit-image's, and the recordings are
those of Debian's pocketsphinx-testdata.
"""

import json
import re
import wave
from collections.abc import Callable, Iterator
from itertools import count, cycle
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import skimage.data
from huggingface_hub import hf_hub_download
from models import DOWNLOADS, Feeds
from numpy.typing import NDArray
from PIL import Image
from tokenizers import Tokenizer

PHOTOGRAPHS = ["astronaut", "chelsea", "coffee", "rocket", "camera", "coins", "brick", "retina"]
RECORDINGS = Path("/usr/share/pocketsphinx/test/data")
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
SPOKEN = [
    "ðə kwˈɪkɪst wˈeɪ tə kɹˈɔs ɐ ɹˈɪvɚ ɪz tə fˈaɪnd ɐ bɹˈɪdʒ.",
    "ʃiː lˈɛft ðə wˈɪndoʊ ˈoʊpən, ænd ðə ɹˈeɪn kˈeɪm ˈɪn.",
    "hˌaʊ mˈɛni bˈʊks dˈɪd juː ɹˈiːd lˈæst sˈʌmɚ?",
    "ˈæd ðə flˈaʊɚ wˈʌns ðə bˈʌɾɚ hɐz mˈɛltᵻd.",
]

Channels = tuple[float, float, float]


def tokenizer_of(repository: str) -> Callable[[str], list[int]]:
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.padding = None
    compiled = tokenizer.compile()
    return lambda text: list(compiled.encode(text).ids)


def text(repository: str, length: int = 40) -> Iterator[Feeds]:
    """Passages of `length` words."""
    tokenize = tokenizer_of(repository)
    words = " ".join(topics.values()).split()
    for first in range(0, len(words) - length, length):
        ids = np.array([tokenize(" ".join(words[first : first + length]))])
        yield {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}


def photographs(mean: Channels, deviation: Channels) -> Iterator[Feeds]:
    """Seeded crops of at least half of the shorter side."""
    random = np.random.default_rng(0)
    originals = [Image.fromarray(getattr(skimage.data, name)()) for name in PHOTOGRAPHS]
    for original in cycle(originals):
        side = min(original.size) * random.uniform(0.5, 1)
        left, top = (random.uniform(0, size - side) for size in original.size)
        crop = original.convert("RGB").resize((224, 224), box=(left, top, left + side, top + side))
        pixels = (np.asarray(crop) / 255 - mean) / deviation
        yield {"image": pixels.transpose(2, 0, 1)[None].astype(np.float32)}


def log_mel(sound: NDArray[np.floating], filters: NDArray[np.float64]) -> NDArray[np.float32]:
    """Whisper's features of 30 seconds at 16 kHz."""
    padded = np.pad(np.pad(sound, (0, 480_000 - len(sound))), 200, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, 400)[:-1:160]
    power = np.abs(np.fft.rfft(frames * np.hanning(401)[:-1])) ** 2
    levels = np.log10(np.maximum(filters @ power.T, 1e-10))
    return np.asarray(np.maximum(levels, levels.max() - 8) / 4 + 1, np.float32)


def recordings() -> Iterator[Feeds]:
    """For Whisper: each recording at ever lower volumes, with 16 tokens of what is said."""
    repository = "openai/whisper-tiny"
    tokenize = tokenizer_of(repository)
    settings = json.loads(
        Path(hf_hub_download(repository, "preprocessor_config.json")).read_bytes()
    )
    for step in range(30):
        for transcript in sorted(RECORDINGS.glob("*/*transcription")):
            for said, name in re.findall(r"<s>(.*) </s> \((.*)\)", transcript.read_text()):
                with wave.open(str(transcript.with_name(f"{name}.wav"))) as sound:
                    samples = np.frombuffer(sound.readframes(sound.getnframes()), np.int16)
                features = log_mel(samples * (0.9**step / 32768), np.array(settings["mel_filters"]))
                yield {"features": features[None], "tokens": np.array([tokenize(said * 8)[:16]])}


def sentences() -> Iterator[Feeds]:
    """For Piper: a few sentences at ever slower speeds, without noise."""
    repository, model = DOWNLOADS["piper"]
    voice = json.loads(Path(hf_hub_download(repository, f"{model}.json")).read_bytes())
    for step, sentence in zip(count(), cycle(SPOKEN)):
        ids = [voice["phoneme_id_map"][sign][0] for sign in f"^{'_'.join(sentence)}_$"]
        yield {
            "input": np.array([ids]),
            "input_lengths": np.array([len(ids)]),
            "scales": np.array([0, 0.9 + step / 200, 0], np.float32),
        }
