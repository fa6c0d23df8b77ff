"""The operators of language models, and the generator."""

import ml_dtypes
import numpy as np
import pytest
from contribcheck import int32
from decodermodels import buffered_attention, save_decoder, spelled_attention, standard_attention
from gpucheck import VULKAN, check_gpu, check_gpu_op, counts, load_gpu
from opcheck import ints, make_model, node, node_model, sample

import sard

MICROSOFT = "com.microsoft"


def levels(*shape, dtype=np.uint8):
    info = ml_dtypes.iinfo(dtype)
    return np.random.default_rng(shape).integers(info.min, info.max + 1, shape).astype(dtype)


@pytest.mark.parametrize("rows", [1, 3, 37])
@pytest.mark.parametrize(
    ("bits", "block", "zeros"),
    [(4, 32, None), (2, 16, "packed"), (8, 64, "float"), (4, 16, "packed")],
)
def test_low_bit_products(rows, bits, block, zeros):
    depth, columns = 530, 67
    blocks = -(-depth // block)
    points = {
        "packed": levels(columns, -(-blocks * bits // 8)),
        "float": sample(columns, blocks) + 9,
    }
    weights = [levels(columns, blocks, block * bits // 8), sample(columns, blocks) / 2**bits / 9]
    inputs = [sample(rows, depth), *weights, points.get(zeros), None, sample(columns)]
    attributes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    check_gpu_op("MatMulNBits", inputs, attributes, fed=1, domain=MICROSOFT)


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(
    ("dtype", "bits"),
    [(np.uint8, 2), (np.uint8, 4), (np.uint8, 8), (ml_dtypes.int4, 8), (ml_dtypes.uint4, 8)],
)
def test_gathering_levels(dtype, bits, has_zeros):
    weights = {"data": levels(5, 40 * bits // 8, dtype=dtype), "scales": sample(5, 3)}
    if has_zeros:
        weights["zeros"] = levels(5, -(-3 * bits // 8), dtype=dtype)
    attributes = {"block_size": 16} | ({"bits": bits} if dtype == np.uint8 else {})
    names = ["data", "at", *list(weights)[1:]]
    gather = node("GatherBlockQuantized", names, ["y"], domain=MICROSOFT, **attributes)
    feeds = {"at": ints([2, -1], [0, 2])}
    session = check_gpu(make_model([gather], feeds, ["y"], weights, {"": 21, MICROSOFT: 1}), feeds)
    assert not session.run(None, {"at": ints([5])})[0].any()


def test_weights_that_float16_holds_stay_in_16_bits():
    weights = (sample(256, 128) / 8).astype(np.float16).astype(np.float32)
    for given, width in [(weights, 2), (weights * np.float32(1.0001), 4)]:
        session = check_gpu_op("MatMul", [sample(9, 256), given], fed=1)
        assert counts(session, "weight_bytes") == (weights.size * width,)


TABLES = [sample(300, 8) / 2, sample(300, 8, seed=1) / 2]
# New tokens, each sequence's length with them, and the length of the past tensors.
STEPS = [(5, [5, 3], 0), (70, [70], 0), (1, [8, 3], 7), (4, [140], 136), (1, [9, 4], 20)]


def step_inputs(new, lengths, past, dtype=np.float32):
    batch = len(lengths)
    heads = [sample(batch, new, count * 24, seed=at) for at, count in enumerate([4, 2, 2])]
    pasts = [sample(batch, 2, past, 24, seed=seed) for seed in (3, 4)]
    floats = [array.astype(dtype) for array in (*heads, *pasts)]
    return [*floats, int32(*lengths) - 1, np.array(max(lengths), np.int32)]


def check_grouped(inputs, atol=2e-5, **attributes):
    attributes |= {"num_heads": 4, "kv_num_heads": 2}
    check_gpu_op("GroupQueryAttention", inputs, attributes, outputs=3, domain=MICROSOFT, atol=atol)


@pytest.mark.parametrize("step", STEPS, ids=str)
def test_group_query_attention(step):
    inputs = step_inputs(*step)
    check_grouped(inputs, scale=0.1, causal=0)
    check_grouped([*inputs, *TABLES], do_rotary=1, local_window_size=3)
    packed = [np.concatenate(inputs[:3], -1), None, None, *inputs[3:], *TABLES, None]
    bias = sample(len(step[1]), 1, step[0], max(step[1]))
    check_grouped([*packed, bias], do_rotary=1, rotary_interleaved=1, softcap=1.5)
    check_grouped(step_inputs(*step, np.float16), atol=2e-3)


def test_a_wrong_length_gets_the_cpus_message():
    inputs = step_inputs(1, [8], 7)
    inputs[5] = int32(99)
    heads = {"num_heads": 4, "kv_num_heads": 2}
    model, feeds = node_model("GroupQueryAttention", inputs, heads, 3, 1, MICROSOFT)
    with pytest.raises(sard.RunFailed, match="seqlens_k has 99"):
        load_gpu(model).run(None, feeds)


@pytest.mark.parametrize("queries", [1, 19])
def test_the_standards_attention(queries):
    q, k, v = sample(2, 4, queries, 10), sample(2, 2, 70, 10), sample(2, 2, 70, 6, seed=1)
    seen = sample(queries, 75) > 0
    seen[0] = False
    check_gpu_op("Attention", [q, k, v], {"is_causal": 1, "softcap": 2.0})
    check_gpu_op("Attention", [q, k, v, seen, sample(2, 2, 5, 10), sample(2, 2, 5, 6)], outputs=3)
    merged = [x.transpose(0, 2, 1, 3).reshape(2, x.shape[2], -1) for x in (q, k, v)]
    heads = {"q_num_heads": 4, "kv_num_heads": 2, "left_window_size": 2, "right_window_size": 9}
    check_gpu_op("Attention", [*merged, sample(2, 1, queries, 60)], heads)
    k[:, :, 50:] = v[:, :, 50:] = np.nan
    check_gpu_op("Attention", [q, k, v, None, None, None, ints(50, 7)], {"is_causal": 1})
    check_gpu_op("Attention", [q, k, v, np.arange(70) < 50])


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embeddings(interleaved):
    x, positions = sample(2, 3, 5, 20), levels(2, 5).astype(np.int64)
    partly = {"interleaved": interleaved, "rotary_embedding_dim": 16, "num_heads": 3}
    check_gpu_op("RotaryEmbedding", [x, *TABLES, positions], partly)
    check_gpu_op("RotaryEmbedding", [x.reshape(2, 5, 60), *(t[positions] for t in TABLES)], partly)
    check_gpu_op("RotaryEmbedding", [x, positions[:1], *TABLES], partly, domain=MICROSOFT)
    whole = [sample(2, 5, 48), ints(7), *TABLES]
    check_gpu_op("RotaryEmbedding", whole, {"interleaved": interleaved}, domain=MICROSOFT)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("attention", [buffered_attention, spelled_attention, standard_attention])
def test_the_generator_gives_the_cpus_tokens(tmp_path, attention, dtype):
    save_decoder(tmp_path, attention, dtype)
    generators = sard.Generator(tmp_path), sard.Generator(tmp_path, providers=[VULKAN])
    # A turn that goes back, one that outgrows the buffers, and a batch that ends unevenly.
    for prompts in ([[1, 2, 3]], [[1, 2, 4]], [[1, 2, *[5] * 300]], [[1] * 697, [7, 8], [9] * 5]):
        on_cpu, on_gpu = (list(each.generate_batch(prompts, 6)) for each in generators)
        assert on_gpu == on_cpu
    assert generators[1].counters()["cpu_fallbacks"] == 0


def test_a_cache_that_cannot_grow_in_place_is_copied_back(tmp_path):
    save_decoder(tmp_path, dtype=np.float16)
    options = sard.SessionOptions(disabled_passes=["keep_half_caches"])
    on_cpu, on_gpu = (
        list(sard.Generator(tmp_path, options, providers).generate([1, 2, 3], 8))
        for providers in (None, [VULKAN])
    )
    assert on_gpu == on_cpu


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_token_is_one_submission_of_the_same_commands(tmp_path, dtype):
    generator = sard.Generator(save_decoder(tmp_path, dtype=dtype), providers=[VULKAN])
    tokens = generator.generate([1, 2, 3], 400)
    next(tokens), next(tokens)
    before = generator.counters()
    assert len(list(tokens)) == 398
    each = {name: (count - before[name]) / 398 for name, count in generator.counters().items()}
    assert (each["submissions"], each["recordings"], each["downloads"]) == (1, 0, 1)
    assert each["uploaded_bytes"] < 100 and each["downloaded_bytes"] == 50 * 4
