"""The operators that real models spend their time in, at the sizes of those models."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt
from onnx import NodeProto, TensorProto, helper

Array = npt.NDArray[Any]

TOKENS = (1, 128, 768)
HIDDEN = (1, 128, 3072)
SCORES = (1, 12, 128, 128)
FEATURES = (1, 64, 56, 56)
LOGITS = (1, 50257)

generator = np.random.default_rng(0)


@dataclass
class Case:
    name: str
    nodes: list[NodeProto]
    feeds: dict[str, Array]
    weights: dict[str, Array]
    opset: int = 23


def floats(*shape: int, low: float = -2, high: float = 2) -> Array:
    return np.asarray(generator.uniform(low, high, shape), np.float32)


def weights(*shape: int) -> Array:
    return floats(*shape, low=-0.05, high=0.05)


def integers(bound: int, *shape: int, dtype: npt.DTypeLike = np.int64) -> Array:
    return np.asarray(generator.integers(0, bound, shape)).astype(dtype)


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def scalar(value: float, dtype: npt.DTypeLike = np.float32) -> Array:
    return np.array(value, dtype)


def one(
    name: str, fed: list[Array], *fixed: Array | None, outputs: int = 1, **attributes: Any
) -> Case:
    """One node, of the type that begins the name. Its `fixed` inputs follow the fed ones."""
    feeds = {f"x{index}": array for index, array in enumerate(fed)}
    constants = {f"w{index}": array for index, array in enumerate(fixed) if array is not None}
    names = [*feeds, *("" if array is None else f"w{index}" for index, array in enumerate(fixed))]
    results = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(name.split()[0], names, results, **attributes)
    return Case(name, [node], feeds, constants)


def chain(name: str, program: str, fed: dict[str, Array], **fixed: Array) -> Case:
    """Nodes written as "Add x bias, Relu 0", where a number stands for that node's result."""
    steps = [step.split() for step in program.split(",")]
    nodes = [helper.make_node(op, names, [str(index)]) for index, (op, *names) in enumerate(steps)]
    return Case(name, nodes, fed, fixed)


def elementwise() -> Iterator[Case]:
    for op in ("Add", "Mul", "Div", "Max", "Less"):
        yield one(f"{op} alike", [floats(*FEATURES), floats(*FEATURES)])
    yield one("Add bias", [floats(*HIDDEN)], floats(3072))
    yield one("Add mask", [floats(*SCORES), floats(1, 1, 1, 128)])
    yield one("Add int64", [integers(99, *TOKENS), integers(99, *TOKENS)])
    yield one("Sub mean", [floats(*TOKENS), floats(1, 128, 1)])
    yield one("Sub three channels", [floats(1, 224, 224, 3)], floats(3))
    yield one("Mul channel", [floats(1, 672, 7, 7), floats(1, 672, 1, 1)])
    yield one("Div scalar", [floats(*SCORES)], scalar(8))
    yield one("Pow square", [floats(*TOKENS)], scalar(2))
    yield one("Pow 1.7", [floats(*TOKENS, low=0)], scalar(1.7))
    yield one("Sum three", [floats(*FEATURES) for _ in range(3)])
    yield one("Equal int64", [integers(3, 512, 512)], scalar(1, np.int64))
    yield one("And", [integers(2, 512, 512, dtype=bool) for _ in range(2)])
    yield one("Not", [integers(2, 512, 512, dtype=bool)])
    yield one("Where mask", [np.tri(128, dtype=bool), floats(*SCORES)], scalar(-1e4))
    yield one("IsNaN", [floats(*SCORES)])
    for op in ("Abs", "Neg", "Sqrt", "Reciprocal", "Exp", "Log", "Erf", "Sin", "Cos", "Floor"):
        yield one(op, [floats(*TOKENS, low=0.1)])
    for to in ("FLOAT16", "INT64", "INT32", "BOOL"):
        yield one(f"Cast to {to.lower()}", [floats(*HIDDEN)], to=getattr(TensorProto, to))
    for source in ("float16", "int64", "int32", "uint8", "bool"):
        yield one(f"Cast from {source}", [integers(2, *HIDDEN, dtype=source)], to=TensorProto.FLOAT)
    image = {"x": floats(1, 32, 112, 112)}
    channel = {"a": floats(32, 1, 1), "b": floats(32, 1, 1)}
    yield chain("chain of scale, shift, Relu", "Mul x a, Add 0 b, Relu 1", image, **channel)
    yield chain("chain of snake", "Mul x a, Sin 0, Mul 1 1, Mul 2 b, Add x 3", image, **channel)
    gates = {"x": floats(*HIDDEN), "y": floats(*HIDDEN)}
    yield chain("chain of gates", "Tanh x, Sigmoid y, Mul 0 1", gates)


def activations() -> Iterator[Case]:
    for op in (
        *("Relu", "LeakyRelu", "Elu", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish"),
        *("Softplus", "Mish", "Gelu"),
    ):
        yield one(op, [floats(*FEATURES)])
    yield one("Gelu tanh", [floats(*HIDDEN)], approximate="tanh")
    yield one("Clip", [floats(*FEATURES)], scalar(0), scalar(6))
    yield one("PRelu", [floats(*FEATURES)], floats(64, 1, 1))
    yield one("Softmax scores", [floats(*SCORES)])
    yield one("Softmax logits", [floats(*LOGITS)])
    yield one("Softmax few classes", [floats(8732, 4)])
    yield one("Softmax channels", [floats(1, 16, 4, 8400)], axis=1)
    yield one("LogSoftmax", [floats(200, 1000)])


def reductions() -> Iterator[Case]:
    for op in ("ReduceMean", "ReduceSum", "ReduceMax", "ReduceL2"):
        yield one(f"{op} last", [floats(*TOKENS)], ints(-1))
        yield one(f"{op} middle", [floats(*TOKENS)], ints(1))
    yield one("ReduceMean image", [floats(1, 2048, 7, 7)], ints(2, 3))
    yield one("ReduceSum few", [floats(8732, 4)], ints(1))
    yield one("ReduceSum all", [floats(*HIDDEN, low=0)])
    yield one("ReduceSum int64", [integers(2, 64, 512)], ints(1))
    yield one("ReduceMax classes", [floats(8400, 80)], ints(1))
    yield one("ArgMax logits", [floats(*LOGITS)], axis=-1)
    yield one("ArgMax classes", [floats(8400, 80)], axis=-1)
    yield one("ArgMax channels", [floats(1, 21, 128, 128)], axis=1)
    yield one("CumSum", [floats(256, 512)], scalar(1, np.int64))
    yield one("TopK logits", [floats(*LOGITS)], ints(50), outputs=2)
    yield one("TopK rows", [floats(256, 1000)], ints(5), outputs=2)


def normalizations() -> Iterator[Case]:
    yield one("LayerNormalization", [floats(*TOKENS)], floats(768), floats(768))
    yield one("LayerNormalization narrow", [floats(1, 3136, 96)], floats(96), floats(96))
    yield one("RMSNormalization", [floats(*TOKENS)], floats(768))
    yield one("BatchNormalization", [floats(*FEATURES)], *(floats(64, low=0.5) for _ in range(4)))
    yield one("InstanceNormalization", [floats(*FEATURES)], floats(64), floats(64))
    yield one("GroupNormalization", [floats(*FEATURES)], floats(64), floats(64), num_groups=32)
    yield one("LpNormalization", [floats(*TOKENS)])
    yield one("LRN", [floats(*FEATURES)], size=5)


def quantization() -> Iterator[Case]:
    point = scalar(3, np.uint8)
    yield one("QuantizeLinear", [floats(*FEATURES)], scalar(0.02), point)
    yield one("DequantizeLinear", [integers(256, *FEATURES, dtype=np.uint8)], scalar(0.02), point)
    codes = integers(256, 768, 768, dtype=np.int8)
    yield one("DequantizeLinear rows", [codes], floats(768), axis=0)
    yield one("DequantizeLinear columns", [codes], floats(768), axis=1)
    yield one("DequantizeLinear blocks", [codes], floats(768, 24), axis=1, block_size=32)
    yield one("DynamicQuantizeLinear", [floats(*TOKENS)], outputs=3)
    # Without VNNI, ORT's sums saturate on weights of more than seven bits.
    small = integers(64, 768, 768, dtype=np.int8)
    yield one("MatMulInteger", [integers(256, *TOKENS, dtype=np.uint8)], small, point)


def products() -> Iterator[Case]:
    yield one("MatMul weights", [floats(*TOKENS)], weights(768, 3072))
    yield one("MatMul 16 rows", [floats(1, 16, 384)], weights(384, 1536))
    yield one("MatMul one row", [floats(1, 1, 768)], weights(768, 3072))
    yield one("MatMul heads", [floats(1, 12, 128, 64), floats(1, 12, 64, 128)])
    yield one("Gemm classifier", [floats(1, 2048)], weights(1000, 2048), floats(1000), transB=1)
    heads = [floats(1, 12, 128, 64) for _ in range(3)]
    yield one("Einsum heads", heads[:2], equation="bhqd,bhkd->bhqk")
    yield one("Attention", heads)
    yield one("Attention causal", heads, is_causal=1)
    tables = [floats(128, 32), floats(128, 32), np.arange(128).reshape(1, 128)]
    yield one("RotaryEmbedding", heads[:1], *tables)
    for op, gates in (("LSTM", 4), ("GRU", 3)):
        matrices = [weights(1, gates * 256, 256), weights(1, gates * 256, 256)]
        yield one(op, [floats(64, 1, 256)], *matrices, weights(1, gates * 512), hidden_size=256)


def windows() -> Iterator[Case]:
    same = [1, 1, 1, 1]
    yield one("Conv 3x3", [floats(*FEATURES)], weights(64, 64, 3, 3), floats(64), pads=same)
    yield one("Conv 3x3 deep", [floats(1, 512, 7, 7)], weights(512, 512, 3, 3), pads=same)
    yield one("Conv 1x1", [floats(*FEATURES)], weights(256, 64, 1, 1), floats(256))
    stem = [floats(1, 3, 224, 224)]
    yield one("Conv stem", stem, weights(64, 3, 7, 7), pads=[3] * 4, strides=[2, 2])
    yield one("Conv patches", stem, weights(768, 3, 16, 16), strides=[16, 16])
    yield one("Conv depthwise", [floats(*FEATURES)], weights(64, 1, 3, 3), pads=same, group=64)
    yield one("Conv 1-D", [floats(1, 128, 2000)], weights(128, 128, 7), pads=[3, 3])
    yield one("ConvTranspose", [floats(1, 64, 28, 28)], weights(64, 32, 4, 4), strides=[2, 2])
    yield one("ConvTranspose 1-D", [floats(1, 256, 200)], weights(256, 128, 16), strides=[8])
    pool: dict[str, Any] = {"kernel_shape": [3, 3], "pads": same}
    yield one("MaxPool", [floats(1, 64, 112, 112)], strides=[2, 2], **pool)
    yield one("AveragePool", [floats(*FEATURES)], **pool)
    yield one("GlobalAveragePool", [floats(1, 2048, 7, 7)])
    doubled = np.array([1, 1, 2, 2], np.float32)
    for mode in ("nearest", "linear", "cubic"):
        yield one(f"Resize {mode}", [floats(*FEATURES)], None, doubled, mode=mode)
    yield one("GridSample", [floats(*FEATURES), floats(1, 56, 56, 2, low=-1, high=1)])
    corners = floats(1, 1000, 2, low=0, high=40)
    boxes = np.concatenate([corners, corners + floats(1, 1000, 2, low=4, high=14)], -1)
    regions = [floats(*FEATURES), boxes[0, :100], integers(1, 100)]
    align = one("RoiAlign", regions, output_height=7, output_width=7, sampling_ratio=2)
    yield replace(align, opset=16)  # ORT lacks the newer version.
    scores = floats(1, 20, 1000, low=0, high=1)
    yield one("NonMaxSuppression", [boxes, scores], ints(100), scalar(0.5), scalar(0.7))
    frames = [scalar(160, np.int64), floats(512), scalar(512, np.int64)]
    yield one("STFT", [floats(1, 16000, 1)], *frames)


def movement() -> Iterator[Case]:
    yield one("Transpose heads", [floats(1, 128, 12, 64)], perm=[0, 2, 1, 3])
    yield one("Transpose keys", [floats(1, 128, 12, 64)], perm=[0, 2, 3, 1])
    yield one("Transpose channels last", [floats(*FEATURES)], perm=[0, 2, 3, 1])
    yield one("Transpose image", [floats(1, 224, 224, 3)], perm=[0, 3, 1, 2])
    yield one("Concat channels", [floats(*FEATURES), floats(*FEATURES)], axis=1)
    yield one("Concat cache", [floats(1, 12, 255, 64), floats(1, 12, 1, 64)], axis=2)
    yield one("Concat halves", [floats(1, 12, 128, 32), floats(1, 12, 128, 32)], axis=-1)
    yield one("Split", [floats(1, 128, 2304)], outputs=3, axis=-1, num_outputs=3)
    yield one("Slice half", [floats(1, 12, 128, 64)], ints(32), ints(64), ints(-1))
    yield one(
        "Slice strided", [floats(*FEATURES)], ints(0, 0), ints(56, 56), ints(2, 3), ints(2, 2)
    )
    yield one("Gather embeddings", [floats(8000, 768), integers(8000, 1, 128)])
    yield one("Gather last axis", [floats(512, 512), integers(512, 128)], axis=1)
    yield one("GatherElements", [floats(256, 512), integers(512, 256, 512)], axis=1)
    yield one("GatherND", [floats(64, 64, 256), integers(64, 500, 2)])
    rows = generator.permutation(512)[:128].reshape(128, 1)
    yield one("ScatterND", [floats(512, 768), rows, floats(128, 768)])
    yield one("ScatterElements", [floats(512, 256), rows.repeat(256, 1), floats(128, 256)])
    yield one("Expand", [floats(1, 4, 1, 128, 64)], ints(1, 4, 3, 128, 64))
    yield one("Tile", [floats(1, 128, 64)], ints(12, 1, 2))
    for mode in ("constant", "reflect"):
        yield one(f"Pad {mode}", [floats(*FEATURES)], ints(0, 0, 1, 1, 0, 0, 1, 1), mode=mode)
    yield one("DepthToSpace", [floats(*FEATURES)], blocksize=2, mode="CRD")
    yield one("Trilu", [floats(512, 512)])
    yield one("NonZero", [floats(256, 512) > 1.6])
    yield one("OneHot", [integers(1000, 128)], ints(1000), np.array([0, 1], np.float32))
    yield one("ConstantOfShape", [ints(*SCORES)])


FAMILIES: list[Callable[[], Iterator[Case]]] = [
    elementwise,
    activations,
    reductions,
    normalizations,
    quantization,
    products,
    windows,
    movement,
]
