"""Times the Vulkan back end beside PyTorch on the same GPU and precision, as a Markdown table."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
from models import CACHE, Feeds, images, model_path, relative_error, tokens

import sard

WORKLOADS: dict[str, Callable[[int], Feeds]] = {
    "resnet-50": images,
    "minilm": lambda batch: tokens(*[128] * batch),
}
# The most that Sard's time should be, as a multiple of PyTorch's, for each batch size.
AIMS = {1: 1.0, 32: 1.5}
TOLERANCES = {"fp32": 1e-3, "fp16": 5e-2}
ROUNDS, ROUND_SECONDS = 9, 0.2


def torch_python() -> Path:
    """An interpreter that has PyPI's PyTorch, which is built for NVIDIA's GPUs."""
    folder = CACHE / "gpu-environment"
    if not (folder / "ready").exists():
        print(f"Installing PyTorch into {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", "torch", "transformers"], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


def is_same_gpu(vulkan_name: str, torch_name: str) -> bool:
    """Drivers add words of their own to a name, so the models' numbers decide."""
    words, others = (set(re.findall(r"\w*\d\w*", name)) for name in (vulkan_name, torch_name))
    return vulkan_name == torch_name or bool(words & others)


def median_times(timers: list[Callable[[int], float]], rounds: int) -> list[float]:
    """Seconds per call. The timers take turns, and each gives the time of a number of calls."""
    repeats = [max(1, round(ROUND_SECONDS / timer(1))) for timer in timers]
    pairs = list(zip(timers, repeats, strict=True))
    samples = [[timer(count) / count for timer, count in pairs] for _ in range(rounds)]
    return [median(column) for column in zip(*samples, strict=True)]


def measure(
    arguments: argparse.Namespace, device: sard.Device, name: str, batch: int, precision: str
) -> str:
    feeds = WORKLOADS[name](batch)
    provider = ("VulkanExecutionProvider", {"device_id": device.id.partition(":")[2]})
    options = sard.SessionOptions(precision="fp16" if precision == "fp16" else "fp32")
    session = sard.InferenceSession(model_path(name), options, [provider])
    output = session.run(None, feeds)[0]
    if session.counters()["cpu_fallbacks"] > 0 or session.counters()["submissions"] != 1:
        sys.exit(f"{name} did not run whole on the GPU at batch {batch}")

    def time_sard(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            session.run(None, feeds)
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder:
        given, expected = Path(folder, "feeds.npz"), Path(folder, "output.npy")
        np.savez(given, allow_pickle=False, **feeds)
        worker = [arguments.torch_python, "-I", Path(__file__).with_name("gpu_torch.py")]
        command = [*worker, arguments.torch_device, precision, name, given, expected]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as torch:

            def reply() -> str:
                assert torch.stdout is not None
                return str(torch.stdout.readline()).strip() or sys.exit("PyTorch has failed")

            def time_torch(calls: int) -> float:
                print(calls, file=torch.stdin, flush=True)
                return float(reply())

            torch_gpu = reply()
            if not arguments.rehearse and not is_same_gpu(device.name, torch_gpu):
                sys.exit(f"Sard runs on {device.name}, but PyTorch on {torch_gpu}")
            error = relative_error([output], [np.load(expected)])
            if not error <= TOLERANCES[precision]:
                sys.exit(f"{name} differs from PyTorch by {error:.1e} of its largest value")
            ours, theirs = median_times(
                [time_sard, time_torch], 1 if arguments.rehearse else ROUNDS
            )

    verdict = "met" if ours <= theirs * AIMS[batch] else "missed"
    times = f"{ours * 1e3:.2f} | {theirs * 1e3:.2f} | {ours / theirs:.2f} | {verdict}"
    shown = "- | - | - | -" if arguments.rehearse else times
    return f"| {name} | {batch} | {precision} | {shown} | {error:.0e} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="vulkan:N (default: the first usable one)")
    parser.add_argument("--torch-device", default="cuda", help="such as cuda:1 or xpu")
    parser.add_argument("--torch-python", help="an interpreter with torch and transformers")
    parser.add_argument("--only", choices=WORKLOADS, help="one network")
    parser.add_argument(
        "--rehearse", action="store_true", help="take any devices at batch 1, and show no times"
    )
    arguments = parser.parse_args()
    usable = [
        device
        for device in sard.devices()
        if device.problem is None
        and arguments.device in (None, device.id)
        and (device.kind != "software" or arguments.rehearse)
    ]
    if not usable:
        sys.exit(
            "There is no GPU to measure: see `sard devices`. A software device does not count."
        )
    arguments.torch_python = arguments.torch_python or torch_python()

    print(f"{usable[0].name}\n")
    print("| network | batch | precision | Sard, ms | PyTorch, ms | ratio | aim | difference |")
    print("| --- " * 8 + "|")
    for name in [arguments.only] if arguments.only else WORKLOADS:
        for batch in [1] if arguments.rehearse else AIMS:
            for precision in TOLERANCES:
                print(measure(arguments, usable[0], name, batch, precision), flush=True)


if __name__ == "__main__":
    main()
