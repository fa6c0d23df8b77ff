"""Runs one model that goes from the GPU to the CPU and back.

A neural encoder runs on the GPU. A tree ensemble and a custom C operator take some of its features
on the CPU, and a second network on the GPU takes their result together with the encoder's, which
has stayed there.

usage: python mixed_model.py PLUGIN

PLUGIN is ../custom_ops/ops.c as a shared library; `./dev build` makes build/examples/custom_ops.so.
"""

import sys
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import sard

WIDTH, FEATURES, CLASSES = 512, 8, 10


def stumps(source: str, result: str) -> onnx.NodeProto:
    """One tree for each feature, which scores -1 or 1 by its sign."""
    trees = range(FEATURES)
    attributes: dict[str, Any] = {
        "n_targets": FEATURES,
        "nodes_treeids": [tree for tree in trees for _ in range(3)],
        "nodes_nodeids": [0, 1, 2] * FEATURES,
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"] * FEATURES,
        "nodes_featureids": [tree for tree in trees for _ in range(3)],
        "nodes_values": [0.0] * 3 * FEATURES,
        "nodes_truenodeids": [1, 0, 0] * FEATURES,
        "nodes_falsenodeids": [2, 0, 0] * FEATURES,
        "target_treeids": [tree for tree in trees for _ in range(2)],
        "target_nodeids": [1, 2] * FEATURES,
        "target_ids": [tree for tree in trees for _ in range(2)],
        "target_weights": [-1.0, 1.0] * FEATURES,
    }
    return helper.make_node(
        "TreeEnsembleRegressor", [source], [result], "trees", domain="ai.onnx.ml", **attributes
    )


def make_model() -> onnx.ModelProto:
    random = np.random.default_rng(0)
    weights = []

    def dense(name: str, source: str, inputs: int, outputs: int) -> onnx.NodeProto:
        matrix = random.normal(0, inputs**-0.5, (inputs, outputs)).astype(np.float32)
        weights.append(numpy_helper.from_array(matrix, f"{name}_weights"))
        return helper.make_node("MatMul", [source, f"{name}_weights"], [name], name)

    nodes = [
        dense("hidden", "x", WIDTH, WIDTH),
        helper.make_node("Relu", ["hidden"], ["active"]),
        dense("embedding", "active", WIDTH, WIDTH),
        dense("features", "embedding", WIDTH, FEATURES),
        stumps("features", "votes"),
        helper.make_node(
            "CustomOpOne", ["votes", "features"], ["sum"], "sum", domain="test.customop"
        ),
        helper.make_node("Concat", ["embedding", "sum"], ["joined"], "joined", axis=1),
        dense("head", "joined", WIDTH + FEATURES, WIDTH),
        helper.make_node("Tanh", ["head"], ["squashed"]),
        dense("logits", "squashed", WIDTH, CLASSES),
        helper.make_node("Softmax", ["logits"], ["probabilities"], "probabilities"),
    ]
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", WIDTH])
    y = helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, ["n", CLASSES])
    opsets = [helper.make_opsetid(*o) for o in [("", 17), ("ai.onnx.ml", 3), ("test.customop", 1)]]
    graph = helper.make_graph(nodes, "mixed", [x], [y], weights)
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def main(plugin: str) -> None:
    options = sard.SessionOptions()
    options.register_custom_ops_library(plugin)
    model = make_model().SerializeToString()
    session = sard.InferenceSession(model, options, providers=["VulkanExecutionProvider"])
    for entry in session.placement():
        print("{device:8}{op:23}{node:15}{reason}".format_map(entry))

    feeds = {"x": np.random.default_rng(1).standard_normal((4, WIDTH), np.float32)}
    [probabilities] = session.run(None, feeds)
    [on_cpu] = sard.InferenceSession(model, options).run(None, feeds)
    print(f"largest difference from the CPU: {np.abs(probabilities - on_cpu).max():.1e}")
    print("{uploads} uploads, {downloads} downloads".format_map(session.counters()))


if __name__ == "__main__":
    main(sys.argv[1])
