"""Tiny seeded decoders, in the forms that exporters write."""

import json

import numpy as np
import onnx
from fusioncheck import Builder
from onnx import TensorProto, helper, numpy_helper
from opcheck import ints, node, sample

VOCABULARY, CONTEXT, HEADS, DEPTH, LAYERS = 50, 700, 2, 16, 2
WIDTH = HEADS * DEPTH


def buffered_attention(g, q, k, v, pasts, presents):
    last = g.Cast(g.Sub(g.ReduceSum("attention_mask", ints(1), keepdims=0), ints(1)), to=6)
    total = g.Cast(g.Gather(g.Shape("attention_mask"), np.int64(1)), to=6)
    mixed = f"mixed_{presents[0]}"
    g.nodes.append(
        node(
            "GroupQueryAttention",
            [q, k, v, *pasts, last, total],
            [mixed, *presents],
            domain="com.microsoft",
            num_heads=HEADS,
            kv_num_heads=HEADS,
        )
    )
    return mixed


def heads_of(g, *parts):
    return [g.Transpose(g.Reshape(x, ints(0, 0, HEADS, DEPTH)), perm=[0, 2, 1, 3]) for x in parts]


def merged(g, heads):
    return g.Reshape(g.Transpose(heads, perm=[0, 2, 1, 3]), ints(0, 0, WIDTH))


def seen_keys(g, past):
    """As transformers builds it, from the padding and from the cache's length."""
    before = g.Gather(g.Shape(past), np.int64(2))
    total = g.Add(before, g.Gather(g.Shape("input_ids"), np.int64(1)))
    keys, queries = (g.Range(first, total, np.int64(1)) for first in (np.int64(0), before))
    real = g.Cast(g.Unsqueeze("attention_mask", ints(1, 2)), to=TensorProto.BOOL)
    return g.And(g.LessOrEqual(keys, g.Unsqueeze(queries, ints(1))), real)


def hiding(g, past, like):
    return g.CastLike(g.Where(seen_keys(g, past), 0.0, -3e4), like)


def concatenate(g, parts, pasts, presents):
    for past, fresh, present in zip(pasts, parts, presents, strict=True):
        g.nodes.append(node("Concat", [past, fresh], [present], axis=2))


def growing_attention(g, q, k, v, pasts, presents):
    concatenate(g, heads_of(g, k, v), pasts, presents)
    return merged(g, g.Attention(*heads_of(g, q), *presents, seen_keys(g, pasts[0])))


def spelled_attention(g, q, k, v, pasts, presents):
    concatenate(g, heads_of(g, k, v), pasts, presents)
    scores = g.MatMul(*heads_of(g, q), g.Transpose(presents[0], perm=[0, 1, 3, 2]))
    scores = g.Add(g.Mul(scores, g.CastLike(DEPTH**-0.5, q)), hiding(g, pasts[0], q))
    return merged(g, g.MatMul(g.Softmax(scores), presents[1]))


def standard_attention(g, q, k, v, pasts, presents):
    mixed = f"mixed_{presents[0]}"
    inputs = [q, k, v, seen_keys(g, pasts[0]), *pasts]
    g.nodes.append(
        node("Attention", inputs, [mixed, *presents], q_num_heads=HEADS, kv_num_heads=HEADS)
    )
    return mixed


def multi_head_attention(g, q, k, v, pasts, presents):
    mixed = f"mixed_{presents[0]}"
    inputs = [q, k, v, "", "", hiding(g, pasts[0], q), *pasts]
    g.nodes.append(
        node(
            "MultiHeadAttention",
            inputs,
            [mixed, *presents],
            domain="com.microsoft",
            num_heads=HEADS,
        )
    )
    return mixed


def copying_attention(g, q, k, v, pasts, presents):
    """No buffer can stand for a cache that other nodes read."""
    concatenate(g, heads_of(g, k, v), pasts, presents)
    cached = [g.Neg(present) for present in presents]
    return g.Neg(merged(g, g.Attention(*heads_of(g, g.Neg(q)), *cached, seen_keys(g, pasts[0]))))


def attention_without_chunks(g, q, k, v, pasts, presents):
    """As in genai's float16 exports for the CPU, several tokens after a past are an error."""
    fresh, total = (g.Shape(name, start=1) for name in ("input_ids", "attention_mask"))
    ones = g.Expand(g.Expand(1.0, fresh), total)
    return copying_attention(g, g.Mul(q, g.ReduceMax(ones)), k, v, pasts, presents)


def decoder(attention, dtype=np.float32):
    g = Builder()
    seeds = iter(range(100))

    def weights(*shape):
        return (sample(*shape, seed=next(seeds)) / 3).astype(dtype)

    x = g.Add(
        g.Gather(weights(VOCABULARY, WIDTH), "input_ids"),
        g.Gather(weights(CONTEXT, WIDTH), "position_ids"),
    )
    names = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]
    pasts, presents = (
        [f"{prefix}.{name}" for name in names] for prefix in ("past_key_values", "present")
    )
    for at in range(0, len(names), 2):
        parts = [g.MatMul(x, weights(WIDTH, WIDTH)) for _ in range(3)]
        mixed = attention(g, *parts, pasts[at : at + 2], presents[at : at + 2])
        x = g.LayerNormalization(
            g.Add(x, g.MatMul(mixed, weights(WIDTH, WIDTH))), np.ones(WIDTH, dtype)
        )
    g.nodes.append(node("Identity", [g.MatMul(x, weights(WIDTH, VOCABULARY))], ["logits"]))
    declare, floats = (
        helper.make_tensor_value_info,
        helper.np_dtype_to_tensor_dtype(np.dtype(dtype)),
    )
    inputs = [
        declare(name, TensorProto.INT64, [None, None])
        for name in ("input_ids", "attention_mask", "position_ids")
    ]
    inputs += [declare(name, floats, [None, HEADS, None, DEPTH]) for name in pasts]
    return finished(g, inputs, ["logits", *presents])


def finished(g, inputs, names):
    outputs = [helper.make_empty_tensor_value_info(name) for name in names]
    constants = [numpy_helper.from_array(array, name) for name, array in g.weights.items()]
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(g.nodes, "decoder", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def save_decoder(folder, attention=buffered_attention, dtype=np.float32, **config):
    onnx.save(decoder(attention, dtype), folder / "model.onnx")
    (folder / "config.json").write_text(json.dumps({"max_position_embeddings": CONTEXT, **config}))
    return folder


def feeds_for(ids, caches):
    """For one sequence, whose earlier tokens fill the caches."""
    past = caches[0].shape[2]
    feeds = {"input_ids": ints(*ids)[None], "position_ids": np.arange(past, past + len(ids))[None]}
    feeds["attention_mask"] = np.ones((1, past + len(ids)), np.int64)
    names = [
        f"past_key_values.{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")
    ]
    return feeds | dict(zip(names, caches, strict=True))


def empty_caches(length=0, dtype=np.float32):
    return [np.zeros((1, HEADS, length, DEPTH), dtype) for _ in range(2 * LAYERS)]


def counter():
    """A recurrent decoder, whose next token is the sum of all so far."""
    g = Builder()
    sums = g.Add("past.0.sum", g.ReduceSum(g.Cast("input_ids", to=TensorProto.FLOAT), ints(1)))
    g.nodes.append(node("Identity", [sums], ["present.0.sum"]))
    wanted = g.Mod(g.Cast(sums, to=TensorProto.INT64), np.int64(VOCABULARY))
    g.nodes.append(
        node("Identity", [g.Gather(np.eye(VOCABULARY, dtype=np.float32), wanted)], ["logits"])
    )
    declare = helper.make_tensor_value_info
    inputs = [
        declare("input_ids", TensorProto.INT64, [None, None]),
        declare("past.0.sum", TensorProto.FLOAT, [None, 1]),
    ]
    return finished(g, inputs, ["logits", "present.0.sum"])
