"""llama.cpp on a Hugging Face model of Llama's architecture."""

import ctypes
import json
from collections.abc import Callable, Iterator
from pathlib import Path

import gguf
import llama_cpp
import ml_dtypes  # noqa: F401  It gives NumPy the checkpoints' bfloat16.
import numpy as np
from huggingface_hub import hf_hub_download
from models import CACHE
from safetensors.numpy import load_file


def write_gguf(repository: str, path: Path) -> None:
    """In float16, and with no tokenizer, since the benchmark gives ids."""
    config = json.loads(Path(hf_hub_download(repository, "config.json")).read_bytes())
    depth = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in load_file(hf_hub_download(repository, "model.safetensors")).items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp turns neighbours, and not halves.
            halves = weights.reshape(-1, 2, depth // 2, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        stored = weights.astype(np.float16 if weights.ndim == 2 else np.float32)
        writer.add_tensor(str(names.get_name(name, (".weight",))), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def gguf_path(repository: str, weights: str) -> Path:
    """For int4, llama.cpp's own quantizer makes Q4_0."""
    path = CACHE / f"{repository.partition('/')[2]}.{weights}.gguf"
    unfinished = path.with_suffix(".unfinished")
    if path.exists():
        return path
    if weights == "fp16":
        write_gguf(repository, unfinished)
    else:
        settings = llama_cpp.llama_model_quantize_default_params()
        settings.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
        source = bytes(gguf_path(repository, "fp16"))
        if llama_cpp.llama_model_quantize(source, bytes(unfinished), ctypes.pointer(settings)) != 0:
            raise RuntimeError(f"llama.cpp could not quantize {repository}")
    return unfinished.rename(path)


def load_llama(
    repository: str, weights: str, threads: int
) -> Callable[[list[int], int], Iterator[int]]:
    """With flash attention, which llama.cpp's own programs turn on."""
    model = llama_cpp.Llama(
        str(gguf_path(repository, weights)),
        n_ctx=2304,
        n_threads=threads,
        n_threads_batch=threads,
        flash_attn=True,
        verbose=False,
    )

    def generate(ids: list[int], count: int) -> Iterator[int]:
        model.reset()
        for _ in range(count):
            model.eval(ids)
            logits = llama_cpp.llama_get_logits_ith(model.ctx, -1)
            ids = [int(np.ctypeslib.as_array(logits, (model.n_vocab(),)).argmax())]
            yield ids[0]

    return generate
