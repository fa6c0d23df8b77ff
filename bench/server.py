"""Sends short and long requests from several threads to one session of MiniLM."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from models import model_path, tokens
from timing import SETTLE_SECONDS, cpu_name, load_ort, load_sard

LENGTHS = [8, 12, 16, 24, 32, 16, 48, 8, 20, 256]  # One in ten is long.
REQUESTS = [tokens(length) for length in np.random.default_rng(0).permutation(LENGTHS * 24)]


def answer(session: Any, feeds: Any) -> float:
    start = time.perf_counter()
    session.run(None, feeds)
    return time.perf_counter() - start


def serve(session: Any, clients: int) -> tuple[float, float]:
    """Requests a second, and the 99th percentile of their times in ms."""
    time.sleep(SETTLE_SECONDS)
    with ThreadPoolExecutor(clients) as pool:
        start = time.perf_counter()
        times = list(pool.map(partial(answer, session), REQUESTS))
    return len(times) / (time.perf_counter() - start), float(np.percentile(times, 99)) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    sessions = [load(model_path("minilm"), 0) for load in (load_sard, load_ort)]
    print(f"{cpu_name()}\n")
    print("| clients | requests a second | over ORT | 99th percentile, ms | ORT's |")
    print("|" + " ---: |" * 5)
    for clients in (1, 2, 8):
        found = np.array([[serve(one, clients) for one in sessions] for _ in range(rounds)])
        (rate, ours), (_, theirs) = np.median(found, 0)
        ratio = np.median(found[:, 0, 0] / found[:, 1, 0])
        print(f"| {clients} | {rate:.0f} | {ratio:.2f} | {ours:.0f} | {theirs:.0f} |")
    del sessions[1]
    serve(sessions[0], 2)
    time.sleep(0.01)
    start = time.process_time()
    time.sleep(1)
    print(f"\nAn idle second takes {(time.process_time() - start) * 1e3:.2f} ms of CPU")


if __name__ == "__main__":
    main()
