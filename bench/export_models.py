"""Exports a network from PyTorch: `python export_models.py NAME OUT.onnx`.

It runs in an environment of its own, which models.py sets up.
"""

import sys
from collections.abc import Callable
from typing import Any

import torch
import torchvision
import transformers

IMAGE = (2, 3, 224, 224)


def pretrained(name: str) -> Any:
    return transformers.AutoModelForImageClassification.from_pretrained(name)


def seeded(build: Callable[[], Any]) -> Any:
    """Random weights, with normalization statistics that keep the activations from dying out."""
    network = build().train()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        network(torch.randn(4, *IMAGE[1:]))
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
}

if __name__ == "__main__":
    torch.manual_seed(0)
    EXPORTS[sys.argv[1]](sys.argv[2])
