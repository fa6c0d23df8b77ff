"""Models that ONNX Runtime's optimizers and quantizers have rewritten give its results."""

import numpy as np
import onnx
import onnxruntime
import pytest
from low_bit_models import language_model_path, language_model_step, quantize_low_bit
from models import gpt2_step, images, model_path, phonemes, relative_error, speech, tokens
from onnxruntime.quantization import QuantFormat
from onnxruntime.transformers.optimizer import optimize_model
from opcheck import run_ort
from quantized_models import dynamic
from timing import load_ort, load_sard

import sard

DECODER_TOLERANCE = 4e-5  # SmolLM2 has 30 layers.
SENTENCES = [tokens(1), tokens(128), tokens(5, 17, 2)]
FEEDS = {
    "minilm": SENTENCES,
    "gpt2": [gpt2_step(9, 0), gpt2_step(1, 40)],
    "whisper-tiny": [speech()],
    "vit-base": [images()],
    "resnet-50": [images()],
    "mobilenet-v2": [images(2)],
    "efficientnet-b0": [images(2)],
    "piper": [phonemes(20)],
}
# The optimizer's name for the architecture, the number of heads, and the hidden size.
TRANSFORMERS = {
    "minilm": ("bert", 12, 384),
    "gpt2": ("gpt2", 12, 768),
    "whisper-tiny": ("bart", 6, 384),
    "vit-base": ("vit", 12, 768),
}


def operators_of(path):
    return {node.op_type for node in onnx.load(path).graph.node if node.domain == "com.microsoft"}


def optimized_transformer(name, folder, halves=False):
    optimized = optimize_model(str(model_path(name).resolve()), *TRANSFORMERS[name], opt_level=0)
    if halves:
        optimized.convert_float_to_float16()
    path = folder / "optimized.onnx"
    optimized.save_model_to_file(str(path))
    assert "SkipLayerNormalization" in operators_of(path)
    return path


def check_float_model(path, calls, tolerance=1.5e-5):
    oracle, sessions = load_ort(path), [load_sard(path, 1), load_sard(path, 3)]
    level = sard.GraphOptimizationLevel.ORT_DISABLE_ALL
    unoptimized = sard.InferenceSession(path, sard.SessionOptions(graph_optimization_level=level))
    for feeds in calls:
        expected, outputs = oracle.run(None, feeds), sessions[0].run(None, feeds)
        assert relative_error(outputs, expected) <= tolerance
        assert relative_error(unoptimized.run(None, feeds), expected) <= tolerance
        np.testing.assert_equal(sessions[1].run(None, feeds), outputs)


def check_within_noise(path, source, calls):
    """Sard is as near to ORT, and to the source model, as rounding lets two engines be."""
    sessions = [load_ort(source), load_ort(path), load_sard(path)]
    exact, theirs, ours = (
        np.concatenate([session.run(None, feeds)[0].ravel() for feeds in calls])
        for session in sessions
    )
    noise = np.linalg.norm(theirs - exact)
    assert np.linalg.norm(ours - exact) <= 1.15 * noise
    assert np.linalg.norm(ours - theirs) <= noise


@pytest.mark.parametrize("name", FEEDS)
def test_saved_by_ort(name, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path := tmp_path / "saved.onnx")
    onnxruntime.InferenceSession(model_path(name), options)
    assert operators_of(path)
    if name == "piper":  # Its flows magnify rounding.
        check_float_model(path, FEEDS[name], 1e-4)
    else:
        check_float_model(path, FEEDS[name])


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_transformer_optimizer(name, tmp_path):
    check_float_model(optimized_transformer(name, tmp_path), FEEDS[name])


def test_minilm_in_halves(tmp_path):
    path = optimized_transformer("minilm", tmp_path, halves=True)
    assert {"Attention", "EmbedLayerNormalization"} <= operators_of(path)
    ours, exact = load_sard(path), load_ort(model_path("minilm"))
    for feeds in SENTENCES:
        assert relative_error(ours.run(None, feeds), exact.run(None, feeds)) <= 1.2e-3


def decoder_calls(name, path):
    """A prompt, and a token that follows it with the cache that the prompt left."""
    step = language_model_step if name == "smollm2" else gpt2_step
    prompt, token = step(40, 0), step(1, 40)
    caches = load_ort(path).run(None, prompt)[1:]
    names = [key for key in token if key.startswith("past")]
    return [prompt, token | dict(zip(names, caches, strict=True))]


@pytest.fixture(scope="module", params=["smollm2", "gpt2"])
def decoder(request, tmp_path_factory):
    name = request.param
    folder = tmp_path_factory.mktemp(name)
    path = language_model_path() if name == "smollm2" else optimized_transformer(name, folder)
    return path, decoder_calls(name, path)


def test_decoder_in_float(decoder):
    check_float_model(*decoder, DECODER_TOLERANCE)


@pytest.mark.parametrize(
    "settings",
    [
        {"op_types_to_quantize": ("MatMul", "Gather")},
        {"bits": 8, "block_size": 64, "is_symmetric": False},
    ],
    ids=["4 bits", "8 bits"],
)
def test_decoder_with_low_bit_weights(decoder, settings, tmp_path):
    source, calls = decoder
    onnx.save(quantize_low_bit(source, **settings), path := tmp_path / "low_bit.onnx")
    assert "MatMulNBits" in operators_of(path)
    check_float_model(path, calls, DECODER_TOLERANCE)


def test_decoder_with_rounded_activations(decoder, tmp_path):
    source, calls = decoder
    onnx.save(quantize_low_bit(source), unrounded := tmp_path / "level_0.onnx")
    onnx.save(quantize_low_bit(source, accuracy_level=4), path := tmp_path / "level_4.onnx")
    check_within_noise(path, unrounded, calls)


def test_decoder_with_blocks_in_standard_operators(decoder):
    """ORT's optimizations would round the activations, so the oracle runs without them."""
    source, calls = decoder
    model = quantize_low_bit(source, quant_format=QuantFormat.QDQ)
    session = load_sard(model.SerializeToString())
    for feeds in calls:
        assert relative_error(session.run(None, feeds), run_ort(model, feeds)) <= DECODER_TOLERANCE


def test_decoder_quantized_dynamically(decoder, tmp_path):
    source, calls = decoder
    dynamic()("decoder", source, path := tmp_path / "dynamic.onnx")
    check_within_noise(path, source, calls)
