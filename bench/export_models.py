"""Exports a network from PyTorch: `python export_models.py NAME OUT.onnx`.

It runs in an environment of its own, which models.py sets up.
"""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
import transformers

IMAGE = (2, 3, 224, 224)


def pretrained(name: str) -> Any:
    return transformers.AutoModelForImageClassification.from_pretrained(name)


def seeded(build: Callable[[], Any], side: int = IMAGE[-1]) -> Any:
    """Random weights, with normalization statistics that keep the activations from dying out."""
    network = build().train()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        network(torch.randn(4, 3, side, side))
    return network


def export_classifier(network: Any, path: str, dynamo: bool) -> None:
    batch: dict[str, Any] = (
        {"dynamic_shapes": ({0: torch.export.Dim("batch")},), "external_data": False}
        if dynamo
        else {"dynamic_axes": {"image": {0: "batch"}, "logits": {0: "batch"}}, "opset_version": 17}
    )
    torch.onnx.export(
        network.eval(),
        (torch.randn(IMAGE),),
        path,
        input_names=["image"],
        output_names=["logits"],
        dynamo=dynamo,
        **batch,
    )


class Wrapper(torch.nn.Module):  # type: ignore[misc]
    """Exports a function that calls a network."""

    def __init__(self, network: Any, function: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.function = network.eval(), function

    def forward(self, *inputs: Any) -> Any:
        return self.function(*inputs)


class UNet(torch.nn.Module):  # type: ignore[misc]
    """Four levels of two 3x3 convolutions, pooled on the way down and transposed on the way up."""

    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256, 512)) -> None:
        super().__init__()
        nn = torch.nn

        def level(inputs: int, outputs: int) -> Any:
            layers = [
                (nn.Conv2d(width, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU())
                for width in (inputs, outputs)
            ]
            return nn.Sequential(*layers[0], *layers[1])

        self.down = nn.ModuleList(map(level, (3, *widths), widths))
        self.widen = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[-2::-1])
        self.up = nn.ModuleList(level(2 * w, w) for w in widths[-2::-1])
        self.classify = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Any) -> Any:
        skips = [self.down[0](x)]
        for level in self.down[1:]:
            skips.append(level(torch.nn.functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for widen, level in zip(self.widen, self.up, strict=True):
            x = level(torch.cat([skips.pop(), widen(x)], 1))
        return self.classify(x)


def export_detector(path: str, batch: int = 1) -> None:
    network = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=21, detections_per_img=20
    )
    seeded(lambda: Wrapper(network, lambda x: network.head([*network.backbone(x).values()])), 320)
    torch.onnx.export(
        Wrapper(
            network, lambda images: tuple(x for one in network(images) for x in one.values())
        ).eval(),
        (torch.randn(batch, 3, 320, 320),),
        path,
        input_names=["image"],
        output_names=["boxes", "scores", "labels"],
        dynamo=False,
        opset_version=17,
    )


def export_recurrent(network: Any, path: str, batch: int = 1) -> None:
    torch.onnx.export(
        Wrapper(network, lambda steps: network(steps)[0]).eval(),
        (torch.randn(8, batch, network.input_size),),
        path,
        input_names=["steps"],
        dynamic_axes={"steps": {0: "length"}},
        dynamo=False,
        opset_version=17,
    )


def export_gpt2(path: str, batch: int = 1) -> None:
    network = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
    config = network.config

    def step(input_ids: Any, *past: Any) -> tuple[Any, ...]:
        cache = transformers.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        logits = network(input_ids, past_key_values=cache, logits_to_keep=1).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    count, depth = 2 * config.n_layer, config.n_embd // config.n_head
    past = [torch.randn(batch, config.n_head, 5, depth) for _ in range(count)]
    free = torch.export.Dim.DYNAMIC
    torch.onnx.export(
        Wrapper(network, step).eval(),
        (torch.ones(batch, 3, dtype=torch.int64), *past),
        path,
        input_names=["input_ids", *(f"past_{index}" for index in range(count))],
        dynamic_shapes=(({1: free}, *[{2: free}] * count),),
        external_data=False,
    )


def export_whisper(path: str, batch: int = 1) -> None:
    network = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")

    def transcribe(features: Any, tokens: Any) -> Any:
        return network(features, decoder_input_ids=tokens, use_cache=False).logits

    torch.onnx.export(
        Wrapper(network, transcribe).eval(),
        (torch.randn(batch, 80, 3000), torch.ones(batch, 16, dtype=torch.int64)),
        path,
        input_names=["features", "tokens"],
        external_data=False,
    )


SENTENCE = "The quickest way to cross a river that has no bridge is to"


def export_text_model(repository: str, loader: Any, opset: int, path: str) -> None:
    """Also saves a sentence's tokens and PyTorch's result for them, in an .npz file beside it."""
    network = loader.from_pretrained(repository, dtype=torch.float32)
    is_decoder = loader is transformers.AutoModelForCausalLM

    def answer(input_ids: Any) -> Any:
        if not is_decoder:
            return network(input_ids).last_hidden_state
        hidden = torch.full((input_ids.shape[1],) * 2, torch.finfo(torch.float32).min).triu(1)
        return network(input_ids, attention_mask=hidden[None, None], use_cache=False).logits

    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    tokens = tokenizer(SENTENCE, return_tensors="pt").input_ids
    wrapper = Wrapper(network, answer).eval()
    with torch.no_grad():
        np.savez(Path(path).with_suffix(".npz"), input_ids=tokens, result=wrapper(tokens))
    torch.onnx.export(
        wrapper,
        (tokens,),
        path,
        input_names=["input_ids"],
        dynamic_axes={"input_ids": {1: "length"}},
        dynamo=False,
        opset_version=opset,
    )


TEXT_MODELS = {
    "t5-small-encoder": ("google-t5/t5-small", transformers.T5EncoderModel),
    "flan-t5-small-encoder": ("google/flan-t5-small", transformers.T5EncoderModel),
    "bert-base": ("google-bert/bert-base-uncased", transformers.AutoModel),
    "distilgpt2": ("distilbert/distilgpt2", transformers.AutoModelForCausalLM),
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", transformers.AutoModelForCausalLM),
}

EXPORTS: dict[str, Callable[[str], None]] = {
    "resnet-50": lambda path: export_classifier(pretrained("microsoft/resnet-50"), path, False),
    "mobilenet-v2": lambda path: export_classifier(
        seeded(torchvision.models.mobilenet_v2), path, True
    ),
    "efficientnet-b0": lambda path: export_classifier(
        seeded(torchvision.models.efficientnet_b0), path, False
    ),
    "vit-base": lambda path: export_classifier(
        pretrained("google/vit-base-patch16-224"), path, True
    ),
    "u-net": lambda path: export_classifier(seeded(UNet), path, False),
    "ssdlite": export_detector,
    "lstm": lambda path: export_recurrent(torch.nn.LSTM(256, 256, num_layers=2), path),
    "gru": lambda path: export_recurrent(torch.nn.GRU(256, 256), path),
    "gpt2": export_gpt2,
    "whisper-tiny": export_whisper,
    "ssdlite-16": lambda path: export_detector(path, 16),
    "lstm-16": lambda path: export_recurrent(torch.nn.LSTM(256, 256, num_layers=2), path, 16),
    "gru-16": lambda path: export_recurrent(torch.nn.GRU(256, 256), path, 16),
    "gpt2-16": lambda path: export_gpt2(path, 16),
    "whisper-tiny-16": lambda path: export_whisper(path, 16),
    **{
        f"{name}-opset-{opset}": functools.partial(export_text_model, *source, opset)
        for name, source in TEXT_MODELS.items()
        for opset in (14, 17)
    },
}

if __name__ == "__main__":
    torch.manual_seed(0)
    EXPORTS[sys.argv[1]](sys.argv[2])
