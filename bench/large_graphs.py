"""How the time to load a graph and run it once grows with its size. Linear growth gives 10."""

import functools
import sys
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import onnx
from onnx.helper import make_node
from timing import alternate, cpu_name, load_sard

SIZES = (10_000, 100_000)
FOUR = np.arange(4, dtype=np.float32)


def assemble(
    nodes: Iterable[onnx.NodeProto],
    inputs: Iterable[str],
    outputs: Iterable[str],
    weights: Iterable[str] = (),
) -> bytes:
    def declare(names: Iterable[str]) -> list[onnx.ValueInfoProto]:
        return [onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [4]) for n in names]

    tensors = [onnx.numpy_helper.from_array(FOUR + at, name) for at, name in enumerate(weights)]
    graph = onnx.helper.make_graph(list(nodes), "g", declare(inputs), declare(outputs), tensors)
    opsets = [onnx.helper.make_opsetid("", 21)]
    return bytes(onnx.helper.make_model(graph, opset_imports=opsets).SerializeToString())


def names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{index}" for index in range(count)]


def chain_of(operators: Sequence[str], size: int) -> bytes:
    values = names("v", size + 1)
    nodes = (
        make_node(operators[i % len(operators)], [values[i]], [values[i + 1]]) for i in range(size)
    )
    return assemble(nodes, values[:1], values[-1:])


def chain_with_weights(size: int) -> bytes:
    values, weights = names("v", size + 1), names("w", size)
    nodes = (make_node("Add", [values[i], weights[i]], [values[i + 1]]) for i in range(size))
    return assemble(nodes, values[:1], values[-1:], weights)


def side_by_side(size: int) -> bytes:
    inputs, outputs = names("x", size), names("y", size)
    nodes = (make_node("Softmax", [x], [y]) for x, y in zip(inputs, outputs, strict=True))
    return assemble(nodes, inputs, outputs)


def fan_out_and_in(size: int) -> bytes:
    values, weights = names("v", size), names("w", size)
    nodes = [make_node("Mul", ["x", w], [v]) for w, v in zip(weights, values, strict=True)]
    return assemble([*nodes, make_node("Sum", values, ["y"])], ["x"], ["y"], weights)


GRAPHS: dict[str, Callable[[int], bytes]] = {
    "a chain": functools.partial(chain_of, ["Neg", "Softmax"]),
    "a chain that fuses": functools.partial(chain_of, ["Neg", "Tanh"]),
    "a chain of Identity": functools.partial(chain_of, ["Identity"]),
    "a chain with a weight for each node": chain_with_weights,
    "an input and an output for each node": side_by_side,
    "one value read by all, and all summed": fan_out_and_in,
}


def load_and_run(model: bytes) -> None:
    session = load_sard(model)
    session.run(None, {value.name: FOUR for value in session.get_inputs()})


def main(wanted: str = "") -> None:
    print(f"{cpu_name()}\n")
    print(f"| graph | {SIZES[0]:,} nodes, ms | {SIZES[1]:,} nodes, ms | ratio |")
    print("| --- | ---: | ---: | ---: |")
    for title, make in GRAPHS.items():
        if wanted in title:
            calls = {str(size): functools.partial(load_and_run, make(size)) for size in SIZES}
            small, large = alternate(calls, rounds=5).values()
            print(f"| {title} | {small * 1e3:.0f} | {large * 1e3:.0f} | {large / small:.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
