"""PyTorch's side of gpu.py: `python gpu_torch.py DEVICE PRECISION NAME FEEDS.npz OUTPUT.npy`.

It saves the network's output and prints the device's name. Then it reads numbers of calls, one to a
line, and answers each with the seconds that they took.
"""

import sys
import time
from typing import Any

import numpy as np
import torch
import transformers


def load(name: str) -> Any:
    if name == "resnet-50":
        return transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")


def main(device: str, precision: str, name: str, feeds_path: str, output_path: str) -> None:
    # TF32 would be a lower precision than Sard's fp32.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    dtype = torch.float16 if precision == "fp16" else torch.float32
    network = load(name).eval().to(device, dtype)
    feeds = {key: torch.from_numpy(array) for key, array in np.load(feeds_path).items()}

    # Like Sard's, a call goes from arrays on the host to an array on the host.
    def call() -> Any:
        if "image" in feeds:
            result = network(feeds["image"].to(device).to(dtype))
        else:
            result = network(**{key: tensor.to(device) for key, tensor in feeds.items()})
        return result[0].float().cpu().numpy()

    with torch.inference_mode():
        np.save(output_path, call())
        module = getattr(torch, torch.device(device).type)
        print("CPU" if device == "cpu" else module.get_device_name(device), flush=True)
        for line in sys.stdin:
            start = time.perf_counter()
            for _ in range(int(line)):
                call()
            print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
