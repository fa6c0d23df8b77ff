"""Runs make_model.py's model in Sard, with its operators from a plug-in or else as functions.

usage: python run.py MODEL [PLUGIN]
"""

import sys

import numpy as np
from numpy.typing import NDArray

import sard


def round_to_int(x: NDArray[np.float32]) -> NDArray[np.int32]:
    """Halves go away from zero. In float32, the sum itself could round up."""
    return np.trunc(x.astype(np.float64) + np.copysign(0.5, x)).astype(np.int32)


options = sard.SessionOptions()
if len(sys.argv) > 2:
    options.register_custom_ops_library(sys.argv[2])
else:
    options.register_op("test.customop", "CustomOpOne", lambda x, y: x + y)
    options.register_op("test.customop", "CustomOpTwo", round_to_int)
session = sard.InferenceSession(sys.argv[1], options)

feeds = {"x": [1, -1, 2, -2, 0.25], "y": [0.5, -0.5, 0.5, -0.5, 0]}
print(*session.run(None, feeds)[0], sep="\n")
