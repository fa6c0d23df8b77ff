"""The checks that RNN, GRU and LSTM share."""

import numpy as np
from mathcheck import tolerance, types_of
from opcheck import assert_same, check_op, check_op_fails, load, node_model, run_op, run_ort, sample

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
DIRECTIONS = ["forward", "reverse", "bidirectional"]


def output_count(op):
    return 3 if op == "LSTM" else 2


def make_inputs(op, direction="forward", steps=5, batch=3, size=11, lengths=None):
    """All the inputs but an LSTM's peepholes."""
    sides, width = 2 if direction == "bidirectional" else 1, GATES[op] * size
    weights = [sample(sides, width, 6) / 4, sample(sides, width, size, seed=1) / max(size, 1)]
    states = [sample(sides, batch, size, seed=seed) for seed in range(output_count(op) - 1)]
    lengths = None if lengths is None else np.int32(lengths)
    return [sample(steps, batch, 6), *weights, sample(sides, 2 * width) / 4, lengths, *states]


def check_against_ort(op, inputs, attributes, opset=14):
    attributes = {"hidden_size": inputs[2].shape[2], **attributes}
    check_op(op, inputs, run_ort, attributes, outputs=output_count(op), opset=opset)


def check_direction(op, direction, attributes=None):
    """With and without optional inputs and lengths, in both layouts."""
    attributes = {"direction": direction, **(attributes or {})}
    check_against_ort(op, make_inputs(op, direction)[:3], attributes, opset=7)
    check_against_ort(op, make_inputs(op, direction), attributes)
    check_against_ort(op, make_inputs(op, direction, batch=1, size=37)[:3], attributes)
    for lengths in ([4], [2, 4, 1]):
        inputs = make_inputs(op, direction, batch=len(lengths), lengths=lengths)
        check_against_ort(op, inputs, attributes)
        check_batch_first(op, inputs, attributes)


def check_batch_first(op, inputs, attributes):
    y, *states = run_op(op, inputs, attributes, outputs=output_count(op))
    swapped = [x.swapaxes(0, 1).copy() if i == 0 or i > 4 else x for i, x in enumerate(inputs)]
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    check_op(op, swapped, expected, {**attributes, "layout": 1})


def check_types(op, attributes=None):
    """Float, which ORT vouches for, is the oracle on numbers that every type holds."""
    inputs = [x if x is None else np.round(x * 32) / 32 for x in make_inputs(op)]
    expected = run_op(op, inputs, attributes, outputs=output_count(op))
    for dtype in types_of(op):
        typed = [x if x is None else x.astype(dtype) for x in inputs]
        limits = tolerance(np.float32 if dtype == np.float64 else dtype)
        check_op(op, typed, [y.astype(dtype) for y in expected], attributes, **limits)


def check_threads(op, attributes=None):
    """Weights that outgrow the cache, and batches that are split, keep their bits."""
    for direction, batch, size in (("forward", 1, 300), ("bidirectional", 19, 20)):
        inputs = make_inputs(op, direction, 4, batch, size, 4 - np.arange(batch) % 3)
        given = {"direction": direction, "hidden_size": size, **(attributes or {})}
        model, feeds = node_model(op, inputs, given, output_count(op), 14, "", 1)
        alone = load(model, threads=1).run(None, feeds)
        assert_same(alone, run_ort(model, feeds))
        for threads in (2, 5):
            assert_same(load(model, threads=threads).run(None, feeds), alone, 0, 0)


def check_edges(op):
    inputs = make_inputs(op, steps=0)
    check_op(op, inputs, [sample(0, 1, 3, 11), *inputs[5:]])
    inputs = make_inputs(op, lengths=[0, 0, 0])
    check_op(
        op,
        inputs,
        [np.zeros((5, 1, 3, 11), np.float32), *inputs[5:]],
        {"output_sequence": 1},
        opset=1,
    )
    check_op(op, make_inputs(op, batch=0), sample(5, 1, 0, 11))
    for lengths in ([1, 6, 1], [-1, 1, 1]):
        check_op_fails(op, make_inputs(op, lengths=lengths), "sequence_lens holds")
    for index, name in ((1, "W"), (2, "R"), (3, "B"), (5, "initial_h")):
        broken = make_inputs(op)
        broken[index] = broken[index][:, 1:]
        check_op_fails(op, broken, f"{name} must have shape")
    check_op_fails(op, inputs, "hidden_size", {"hidden_size": 4})
    check_op_fails(op, inputs, "clip must not be negative", {"clip": -1.0})
    check_op_fails(op, inputs, "must name", {"activations": ["Tanh"] * 7})
