"""Exports cases of torch_cases.txt. It runs in the environment that bench/models.py sets up.

Standard input has a JSON list of [case, exporter, folder]. Each folder gets model.onnx with
PyTorch's inputs.npz and outputs.npz, or else refusal.txt with the exporter's error.
"""

import json
import logging
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
import torchvision

WILD = [0, -0.0, 1, -1, 0.5, -2.5, 30, -30, 100, -100, 1e30, 1e-30, np.inf, -np.inf, np.nan]
NAMES = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional}
NAMES |= {"ops": torchvision.ops, "nets": torchvision.models}


def make_inputs():
    """The tensors that cases name."""
    torch.manual_seed(0)
    corners = torch.rand(12, 2) * 6
    return {
        "x": torch.randn(3, 4, 6),
        "y": torch.randn(3, 4, 6),
        "p": torch.rand(3, 4, 6) * 0.98 + 0.01,
        "ties": torch.randint(-6, 7, (3, 4, 6)) / 2,
        "wild": torch.tensor(WILD),
        "axes": torch.tensor([0, -0.0, 1, -2]),
        "empty": torch.zeros(3, 0, 6),
        "scalar": torch.tensor(1.5),
        "v": torch.randn(6),
        "m": torch.randn(5, 6),
        "square": torch.randn(2, 4, 4),
        "i": torch.randint(-9, 10, (3, 4, 6)),
        "j": torch.randint(1, 5, (3, 4, 6)) * (torch.randint(0, 2, (3, 4, 6)) * 2 - 1),
        "index": torch.randint(0, 4, (3, 4, 6)),
        "ids": torch.tensor([2, 0, 3, 3, 1]),
        "order": torch.tensor([2, 0, 3, 1]),
        "offsets": torch.tensor([0, 2, 2, 4]),
        "mask": torch.rand(3, 4, 6) > 0.5,
        "padding": torch.arange(4) >= torch.tensor([[4], [2], [1]]),
        "image": torch.randn(2, 4, 9, 10),
        "wide": torch.randn(2, 32, 12, 14),
        "volume": torch.randn(2, 4, 5, 6, 7),
        "heads": torch.randn(2, 4, 5, 8),
        "grid": torch.rand(2, 5, 6, 2) * 3 - 1.5,
        "grid3": torch.rand(2, 3, 4, 5, 3) * 3 - 1.5,
        "audio": torch.randn(2, 200),
        "boxes": torch.cat([corners, corners + torch.rand(12, 2) * 5], 1),
        "photo": torch.randn(2, 3, 40, 48),
    }


class Case(torch.nn.Module):
    """`expression`, or `f = module; expression`, as a module of the inputs that it names."""

    def __init__(self, text, inputs):
        super().__init__()
        definition, _, expression = text.rpartition("; ")
        self.f = eval(definition.removeprefix("f = "), NAMES) if definition else None
        for name, buffer in self.named_buffers():
            if "running" in name:
                buffer.uniform_(0.5, 2)
        used = compile(expression, "case", "eval").co_names
        self.names = [name for name in inputs if name in used]
        self.function = eval(f"lambda f, {', '.join(self.names)}: ({expression})", NAMES)

    def forward(self, *inputs):
        return tuple(torch.utils._pytree.tree_leaves(self.function(self.f, *inputs)))


def export(case, inputs, exporter, path, dynamic):
    options = {"dynamo": False, "opset_version": int(exporter[-2:])}
    if exporter.startswith("dynamo"):
        options |= {"dynamo": True, "external_data": False, "verbose": False}
        if dynamic:
            batch = {0: torch.export.Dim.AUTO}
            options["dynamic_shapes"] = (tuple(batch if x.ndim else {} for x in inputs),)
    elif dynamic:
        options["dynamic_axes"] = {
            name: list(range(x.ndim)) for name, x in zip(case.names, inputs, strict=True)
        }
    torch.onnx.export(
        case, tuple(x.clone() for x in inputs), path, input_names=case.names, **options
    )


def write_case(text, exporter, folder):
    tensors = make_inputs()
    case = Case(text, tensors).eval()
    inputs = [tensors[name] for name in case.names]
    np.savez(folder / "inputs.npz", **{name: tensors[name].numpy() for name in case.names})
    np.savez(
        folder / "outputs.npz", *(y.detach().numpy() for y in case(*(x.clone() for x in inputs)))
    )
    # Some operators are exported only with fixed sizes.
    for dynamic in (True, False):
        try:
            return export(case, inputs, exporter, folder / "model.onnx", dynamic)
        except Exception as error:
            refusal = str(error)
    (folder / "refusal.txt").write_text(refusal)


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    for text, exporter, folder in json.load(sys.stdin):
        unfinished = Path(folder).with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        write_case(text, exporter, unfinished)
        unfinished.rename(folder)
