"""Runs onnxruntime-genai's builder: `export_decoders.py WEIGHTS SOURCE FOLDER [SOURCE FOLDER]...`.

A source is a model's folder, or the name of one of the small architectures here, which gets seeded
weights. It runs in the environment that models.py sets up.
"""

# ONNX comes first, since it needs the environment's C++ library and not the system's.
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any

import onnx  # noqa: F401  # isort: split
import torch
import transformers

SIZES = {
    "vocab_size": 512,
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 256,
    "initializer_range": 0.08,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
VISION = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2}
WINDOWED = {"sliding_window": 16, "layer_types": ["sliding_attention", "full_attention"] * 2}
CONVOLVED = {"layer_types": ["conv", "full_attention"] * 2}
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 64, "num_experts": 4}
LINEAR = {
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}


def rotary(*sections: int, **more: Any) -> dict[str, Any]:
    parameters = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": list(sections)}
    return {"rope_parameters": {**parameters, **more}}


def long_rotary() -> dict[str, Any]:
    factors = {"short_factor": [1.0] * 16, "long_factor": [2.0] * 16}
    parameters = {"rope_type": "longrope", "type": "longrope", "rope_theta": 1e4, **factors}
    return {"original_max_position_embeddings": 128, "rope_parameters": parameters}


def text(name: str, **settings: Any) -> Any:
    config = getattr(transformers, f"{name}Config")(**{**SIZES, **settings})
    return getattr(transformers, f"{name}ForCausalLM")(config)


def with_vision(name: str, **settings: Any) -> Any:
    config = getattr(transformers, f"{name}Config")(
        text_config={**SIZES, **settings}, vision_config=VISION
    )
    return getattr(transformers, f"{name}ForConditionalGeneration")(config)


PARTLY_ROTARY = rotary(2, 1, 1, partial_rotary_factor=0.25, mrope_interleaved=True)
# The builder itself fails on transformers 5's Gemma 3, Gemma 4 and SmolLM3.
ARCHITECTURES = {
    "ernie": lambda: text("Ernie4_5"),
    "gemma": lambda: text("Gemma"),
    "gemma2": lambda: text("Gemma2", **WINDOWED),
    "gpt-oss": lambda: text("GptOss", **WINDOWED, num_local_experts=4, num_experts_per_tok=2),
    "granite": lambda: text("Granite"),
    "granite-moe": lambda: text(
        "GraniteMoeHybrid",
        layer_types=["attention"] * 4,
        num_local_experts=4,
        shared_intermediate_size=64,
        position_embedding_type="rope",
    ),
    "hunyuan": lambda: text("HunYuanDenseV1"),
    "lfm2": lambda: text("Lfm2", **CONVOLVED),
    "lfm2-moe": lambda: text("Lfm2Moe", **CONVOLVED, **EXPERTS),
    "llama": lambda: text("Llama"),
    "mistral": lambda: text("Mistral", sliding_window=16),
    "nemotron": lambda: text("Nemotron"),
    "olmo": lambda: text("Olmo"),
    "phi": lambda: text("Phi"),
    "phi3": lambda: text("Phi3", original_max_position_embeddings=256),
    "phi3-long": lambda: text("Phi3", **long_rotary()),
    "qwen2": lambda: text("Qwen2"),
    "qwen2.5-vl": lambda: with_vision("Qwen2_5_VL", **rotary(4, 6, 6)),
    "qwen3": lambda: text("Qwen3"),
    "qwen3-vl": lambda: with_vision("Qwen3VL", **rotary(6, 5, 5, mrope_interleaved=True)),
    "qwen3.5": lambda: with_vision("Qwen3_5", **LINEAR, **PARTLY_ROTARY),
    "qwen3.5-moe": lambda: with_vision("Qwen3_5Moe", **LINEAR, **EXPERTS, **PARTLY_ROTARY),
}


def build(source: str, weights: str, folder: Path, work: Path) -> None:
    options = []
    if source in ARCHITECTURES:
        torch.manual_seed(0)
        ARCHITECTURES[source]().save_pretrained(work / "source")
        source = str(work / "source")
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            "HuggingFaceTB/SmolLM2-135M-Instruct"
        )
        tokenizer.save_pretrained(source)
        options = ["--extra_options", "exclude_embeds=false"]
    provider = "cuda" if weights == "fp16" else "cpu"  # It offers fp16 only for GPUs.
    sys.argv[1:] = ["-i", source, "-p", weights, "-e", provider, "-o", str(work / "built")]
    sys.argv += ["-c", str(work / "cache"), *options]
    runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")
    (work / "built").rename(folder)


if __name__ == "__main__":
    weights, *pairs = sys.argv[1:]
    for source, folder in zip(pairs[::2], map(Path, pairs[1::2]), strict=True):
        with tempfile.TemporaryDirectory(dir=folder.parent) as work:
            build(source, weights, folder, Path(work))
