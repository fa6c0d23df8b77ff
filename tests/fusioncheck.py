"""Writes graphs as expressions, and checks what the passes make of them."""

import json
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from opcheck import LEVELS, assert_same, load, make_model, node

import sard


class Builder:
    """`g.Add(x, 1.0)` adds a node and returns its output. Numbers and arrays become weights."""

    def __init__(self, opset=18, static=True):
        self.opset, self.static = opset, static
        self.nodes, self.feeds, self.weights = [], {}, {}

    def input(self, array):
        name = f"in{len(self.feeds)}"
        self.feeds[name] = array
        return name

    def __getattr__(self, op):
        def add(*operands, outputs=1, **attributes):
            results = [f"v{len(self.nodes)}_{index}" for index in range(outputs)]
            self.nodes.append(node(op, [self._name(x) for x in operands], results, **attributes))
            return results[0] if outputs == 1 else results

        return add

    def _name(self, operand):
        if isinstance(operand, str):
            return operand
        name = f"w{len(self.weights)}"
        self.weights[name] = np.asarray(operand, np.float32 if type(operand) is float else None)
        return name

    def check(self, *outputs, tolerance=2e-5):
        """Compares the optimized graph with the one as written, and counts the operators it ran."""
        model = make_model(self.nodes, self.feeds, outputs, self.weights, self.opset, self.static)
        expected = load(model, LEVELS[0]).run(None, self.feeds)
        with tempfile.TemporaryDirectory() as folder:
            options = sard.SessionOptions(enable_profiling=True, profile_file_prefix=f"{folder}/p")
            session = sard.InferenceSession(model.SerializeToString(), options)
            assert_same(session.run(None, self.feeds), expected, tolerance, tolerance)
            events = json.loads(Path(session.end_profiling()).read_text())
        return Counter(event["args"]["op_name"] for event in events)
