"""The architectures of ResNet-50 and MiniLM in plain PyTorch, with seeded weights.

`python architectures.py FOLDER` exports them.
"""

import sys
from typing import Any

import torch
from torch import nn


def convolution(inputs: int, outputs: int, side: int, stride: int = 1) -> list[Any]:
    return [
        nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False),
        nn.BatchNorm2d(outputs),
    ]


class Bottleneck(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *convolution(inputs, width, 1),
            nn.ReLU(inplace=True),
            *convolution(width, width, 3, stride),
            nn.ReLU(inplace=True),
            *convolution(width, 4 * width, 1),
        )
        widens = inputs != 4 * width
        self.shortcut = nn.Sequential(*(convolution(inputs, 4 * width, 1, stride) * widens))

    def forward(self, x: Any) -> Any:
        return self.body(x).add_(self.shortcut(x)).relu_()


def resnet() -> Any:
    layers = [*convolution(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    inputs = 64
    for width, blocks in {64: 3, 128: 4, 256: 6, 512: 3}.items():
        for block in range(blocks):
            layers.append(Bottleneck(inputs, width, 2 if block == 0 and width > 64 else 1))
            inputs = 4 * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000))


class EncoderLayer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.heads = nn.ModuleList(nn.Linear(384, 384) for _ in "qkv")
        self.mix = nn.Linear(384, 384)
        self.dense = nn.Sequential(nn.Linear(384, 1536), nn.GELU(), nn.Linear(1536, 384))
        self.norms = nn.ModuleList(nn.LayerNorm(384) for _ in range(2))

    def forward(self, x: Any) -> Any:
        batch, length, _ = x.shape
        heads = [part(x).view(batch, length, 12, 32).transpose(1, 2) for part in self.heads]
        attended = nn.functional.scaled_dot_product_attention(*heads).transpose(1, 2)
        x = self.norms[0](x + self.mix(attended.reshape(batch, length, 384)))
        return self.norms[1](x + self.dense(x))


class MiniLm(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(30522, 384)
        self.places = nn.Parameter(torch.randn(512, 384))
        self.layers = nn.Sequential(nn.LayerNorm(384), *(EncoderLayer() for _ in range(6)))

    def forward(self, ids: Any) -> Any:
        return self.layers(self.words(ids) + self.places[: ids.shape[1]])


NETWORKS = {"resnet-50": resnet, "minilm": MiniLm}


def build(name: str) -> Any:
    torch.manual_seed(0)
    network = NETWORKS[name]().eval()
    # No two are equal, or the exporter would merge them.
    for key, values in network.state_dict().items():
        if values.ndim == 1:
            values += 0.1 * (torch.rand_like(values) if "var" in key else torch.randn_like(values))
    return network


def example(name: str, batch: int, is_small: bool = False) -> Any:
    if name == "minilm":
        return torch.randint(30522, (batch, 16 if is_small else 128))
    return torch.randn(batch, 3, *[32 if is_small else 224] * 2)


if __name__ == "__main__":
    for name in NETWORKS:
        x = example(name, 2)
        axes = {0: "batch", 1: "size"} if x.ndim == 2 else {0: "batch", 2: "size", 3: "size"}
        torch.onnx.export(
            build(name), (x,), f"{sys.argv[1]}/{name}.onnx", input_names=["x"], output_names=["y"],
            dynamic_axes={"x": axes}, do_constant_folding=False, dynamo=False, opset_version=17,
        )  # fmt: skip
