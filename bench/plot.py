"""Draws speed-ups as bars, for the manual."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np


def draw_speed_ups(
    titles: Sequence[str], series: Mapping[str, Sequence[float]], caption: str, path: Path
) -> None:
    # Text stays text, and the same figures give the same file.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sard", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8, 0.36 * len(titles) + 1), layout="constrained")
    height = 0.8 / len(series)
    for index, (label, ratios) in enumerate(series.items()):
        places = np.arange(len(titles)) + (index + 0.5) * height - 0.4
        axes.bar_label(axes.barh(places, ratios, height, label=label), fmt="%.1f", padding=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(titles)), titles)
    axes.set(xlabel=caption, ylim=(len(titles) - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
