"""Random nests of branches and loops, whose lists change length in ways that the analysis sees."""

import itertools
import random

import numpy as np
import pytest
from modeltext import FALSE, TRUE, check_runs, floats, parse
from opcheck import run_ort

CONSTANTS = """<float[2] w = {1, -2}, int64[1] zero = {0}, int64[1] one = {1}, int64[1] five = {5},
    int64 two = {2}, int64 never = {0}, bool yes = {1}>"""


class Writer:
    """Each method gives nodes that make the list `out` from the lists `known`."""

    def __init__(self, seed):
        self.pick = random.Random(seed).choice
        self.names = (f"v{number}" for number in itertools.count())

    def block(self, known, depth, results):
        known, nodes = list(known), []
        for _ in range(self.pick([2, 3, 4])):
            out = next(self.names)
            write = self.pick(
                [self.plain, self.branch, self.loop, self.scan] if depth else [self.plain]
            )
            nodes.append(write(out, known, depth - 1))
            known += [out, out]
        picks = [known[-1], *(self.pick(known) for _ in results[1:])]
        nodes += [f"{name} = Identity({pick})" for name, pick in zip(results, picks, strict=True)]
        return "\n".join(nodes)

    def plain(self, out, known, _):
        a, b = self.pick(known), self.pick(known)
        return self.pick(
            [
                f"{out} = Neg({a})",
                f"{out} = Slice({a}, one, five)",
                f"{out}_ = Concat<axis = 0>({a}, {b}) {out} = Slice({out}_, zero, five)",
                f"{out}_ = ReduceSum({b}) {out} = Add({a}, {out}_)",
                f"{out}_ = Shape({a}) {out} = Cast<to = 1>({out}_)",
                f"{out}_ = Shape({a}) {out}_s = ReduceSum({b}) {out} = Expand({out}_s, {out}_)",
            ]
        )

    def branch(self, out, known, depth):
        taken, other = (self.block(known, depth, [f"{out}_{side}"]) for side in "te")
        return f"""{out}_n = Size({self.pick(known)}) {out}_c = Equal({out}_n, two)
            {out} = If({self.pick(["c", "yes", f"{out}_c", f"{out}_c"])}) <
            then_branch = t () => (float[] {out}_t) {{ {taken} }},
            else_branch = e () => (float[] {out}_e) {{ {other} }}>"""

    def states(self, out, known, depth):
        """Two carried lists: their first values, and the body's inputs, outputs and nodes."""
        first = f"{self.pick(known)}, {self.pick(known)}"
        inner = [self.pick(known), *[f"{out}_a", f"{out}_b"] * 2]
        nodes = self.block(inner, depth, [f"{out}_p", f"{out}_q"])
        return (
            first,
            f"float[] {out}_a, float[] {out}_b",
            f"float[] {out}_p, float[] {out}_q",
            nodes,
        )

    def loop(self, out, known, depth):
        first, inputs, outputs, nodes = self.states(out, known, depth)
        results = self.pick(
            [f"{out}, {out}_1, {out}_2", f"{out}_0, {out}, {out}_2", f"{out}_0, {out}_1, {out}"]
        )
        return f"""{results} = Loop({self.pick(["n", "n", "two", "never"])}, "", {first}) <
            body = b (int64 {out}_i, bool {out}_go, {inputs})
                => (bool {out}_on, {outputs}, float {out}_sum) {{
                {out}_on = Identity({out}_go)
                {out}_sum = ReduceSum<keepdims = 0>({out}_a)
                {nodes}
            }}>"""

    def scan(self, out, known, depth):
        nodes = self.block([*known, f"{out}_list"], depth, [f"{out}_p"])
        return f"""{out}_rows = Concat<axis = 0>({self.pick(known)}, w)
            {out} = Scan({out}_rows) <num_scan_inputs = 1,
            body = b (float {out}_row) => (float {out}_sum) {{
                {out}_list = Unsqueeze({out}_row, zero)
                {nodes}
                {out}_sum = ReduceSum<keepdims = 0>({out}_p)
            }}>"""


@pytest.mark.parametrize("seed", range(40))
def test_random_nests(seed):
    model = parse(f"""g (bool c, int64 n, float[2] x, float[k] y) => (float[] p, float[] q)
        {CONSTANTS} {{ {Writer(seed).block(["x", "y", "w"], 3, ["p", "q"])} }}""")
    cases = [(TRUE, 3, floats(1, 0)), (FALSE, 0, floats(2)), (FALSE, 1, floats(1, -1, 3))]
    feeds = [{"c": c, "n": np.array(n), "x": floats(-1, 2), "y": y} for c, n, y in cases]
    check_runs(model, *((given, run_ort) for given in feeds))
