"""A small language model with low-bit weights, and inputs for it.

SmolLM2-135M is written out from its published weights in the form in which language models are
published for ONNX Runtime, around GroupQueryAttention. ORT's own quantizer then packs its matrices.
The files are kept in SARD_MODELS.
"""

import json
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from models import CACHE, Feeds, noise
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
CACHES = ("key", "value")


def _config() -> dict[str, Any]:
    config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_text())
    return {**config, "head_size": config["hidden_size"] // config["num_attention_heads"]}


def _read_weights() -> dict[str, NDArray[np.float32]]:
    """The safetensors file: the length of a JSON index, the index, and bfloat16 elements."""
    data = Path(hf_hub_download(REPOSITORY, "model.safetensors")).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    elements = np.frombuffer(data, ml_dtypes.bfloat16, offset=start)
    return {
        name: elements[slice(*(offset // 2 for offset in entry["data_offsets"]))]
        .astype(np.float32)
        .reshape(entry["shape"])
        for name, entry in json.loads(data[8:start]).items()
        if name != "__metadata__"
    }


class _Decoder:
    """Writes a Llama decoder."""

    def __init__(self) -> None:
        self.config, self.weights = _config(), _read_weights()
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant.{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, op: str, *inputs: str, more: tuple[str, ...] = (), **attributes: Any) -> str:
        name = f"{op}.{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name, *more], name, **attributes))
        return name

    def project(self, x: str, name: str) -> str:
        return self.add("MatMul", x, self.constant(self.weights[f"{name}.weight"].T))

    def normalize(self, x: str, update: str | None, name: str) -> tuple[str, str]:
        """The sum of the two, and that normalized."""
        scale, epsilon = self.constant(self.weights[f"{name}.weight"]), self.config["rms_norm_eps"]
        if update is None:
            return x, self.add("SimplifiedLayerNormalization", x, scale, epsilon=epsilon)
        attributes = {"domain": "com.microsoft", "epsilon": epsilon, "more": ("", "", name)}
        return name, self.add("SkipSimplifiedLayerNormalization", x, update, scale, **attributes)

    def positions(self) -> list[str]:
        """The inputs of GroupQueryAttention that follow the caches."""
        one, depth = self.constant(np.array([1])), self.config["head_size"]
        lengths = self.add("ReduceSum", "attention_mask", one, keepdims=0)
        last = self.add("Sub", lengths, one)
        total = self.add("Gather", self.add("Shape", "attention_mask"), self.constant(np.array(1)))
        rates = self.config["rope_theta"] ** (-np.arange(0, depth, 2) / depth)
        angles = np.outer(np.arange(self.config["max_position_embeddings"]), rates)
        tables = [self.constant(curve(angles).astype(np.float32)) for curve in (np.cos, np.sin)]
        return [*(self.add("Cast", x, to=TensorProto.INT32) for x in (last, total)), *tables]

    def attend(self, x: str, layer: int, positions: list[str]) -> str:
        name = f"model.layers.{layer}.self_attn"
        mixed = self.add(
            "GroupQueryAttention",
            *(self.project(x, f"{name}.{part}_proj") for part in "qkv"),
            *(f"past_key_values.{layer}.{cache}" for cache in CACHES),
            *positions,
            more=tuple(f"present.{layer}.{cache}" for cache in CACHES),
            domain="com.microsoft",
            num_heads=self.config["num_attention_heads"],
            kv_num_heads=self.config["num_key_value_heads"],
            do_rotary=1,
        )
        return self.project(mixed, f"{name}.o_proj")

    def feed_forward(self, x: str, name: str) -> str:
        gate = self.project(x, f"{name}.gate_proj")
        gate = self.add("Mul", gate, self.add("Sigmoid", gate))
        gated = self.add("Mul", gate, self.project(x, f"{name}.up_proj"))
        return self.project(gated, f"{name}.down_proj")

    def model(self) -> onnx.ModelProto:
        layers, positions = range(self.config["num_hidden_layers"]), self.positions()
        x = self.add(
            "Gather", self.constant(self.weights["model.embed_tokens.weight"]), "input_ids"
        )
        update = None
        for layer in layers:
            name = f"model.layers.{layer}"
            x, normalized = self.normalize(x, update, f"{name}.input_layernorm")
            update = self.attend(normalized, layer, positions)
            x, normalized = self.normalize(x, update, f"{name}.post_attention_layernorm")
            update = self.feed_forward(normalized, f"{name}.mlp")
        self.project(self.normalize(x, update, "model.norm")[1], "model.embed_tokens")
        self.nodes[-1].output[0] = "logits"

        def caches(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
            shape = ["batch", self.config["num_key_value_heads"], length, self.config["head_size"]]
            names = [f"{prefix}.{layer}.{cache}" for layer in layers for cache in CACHES]
            return [declare(name, TensorProto.FLOAT, shape) for name in names]

        declare = helper.make_tensor_value_info
        ids = declare("input_ids", TensorProto.INT64, ["batch", "new"])
        mask = declare("attention_mask", TensorProto.INT64, ["batch", "total"])
        logits = declare("logits", TensorProto.FLOAT, ["batch", "new", self.config["vocab_size"]])
        inputs = [ids, mask, *caches("past_key_values", "past")]
        outputs = [logits, *caches("present", "total")]
        graph = helper.make_graph(self.nodes, "decoder", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def _save(model: onnx.ModelProto, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".unfinished")
    unfinished.write_bytes(model.SerializeToString())
    unfinished.rename(path)


def language_model_path() -> Path:
    """The model in float."""
    path = CACHE / "smollm2.onnx"
    if not path.exists():
        _save(_Decoder().model(), path)
    return path


def quantize_low_bit(source: Path, **settings: Any) -> onnx.ModelProto:
    """Symmetric blocks of 32, unless the settings of ORT's MatMulNBitsQuantizer say otherwise."""
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer, logger

    logger.setLevel("ERROR")
    settings = {"block_size": 32, "is_symmetric": True, **settings}
    quantizer = MatMulNBitsQuantizer(onnx.load(source), **settings)
    quantizer.process()
    model: onnx.ModelProto = quantizer.model.model
    return model


def low_bit_model_path(accuracy_level: int = 0, bits: int = 4) -> Path:
    """At accuracy level 4, the activations may be rounded to 8 bits."""
    path = CACHE / f"smollm2.{bits}-bit-level-{accuracy_level}.onnx"
    if not path.exists():
        source = language_model_path()
        _save(quantize_low_bit(source, bits=bits, accuracy_level=accuracy_level), path)
    return path


def language_model_step(new: int = 1, cached: int = 128) -> Feeds:
    """One token after a context by default; `language_model_step(128, 0)` is a prompt."""
    config = _config()
    shape = (1, config["num_key_value_heads"], cached, config["head_size"])
    past = {
        f"past_key_values.{layer}.{cache}": noise(*shape, seed=2 * layer + index)
        for layer in range(config["num_hidden_layers"])
        for index, cache in enumerate(CACHES)
    }
    ids = np.random.default_rng(0).integers(1000, 30000, (1, new))
    return {"input_ids": ids, "attention_mask": np.ones((1, cached + new), np.int64), **past}
