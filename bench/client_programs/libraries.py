"""`libraries.py NAME ARGUMENT...` uses a library on ONNX Runtime's C interface, as its docs do."""

import sys
import time

import numpy as np

Measured = tuple[float, list[float]]
SENTENCE = "The quickest way to cross a river is to find a bridge."


def genai(folder: str, length: str) -> Measured:
    """The seconds are a token's, after a prompt of about that length."""
    import onnxruntime_genai as og

    model = og.Model(folder)
    tokenizer = og.Tokenizer(model)
    padding = "Count the words. " * ((int(length) - 40) // 4)
    question = f'[{{"role": "user", "content": "{padding}What is the capital of France?"}}]'
    prompt = tokenizer.encode(tokenizer.apply_chat_template(question))
    settings = og.GeneratorParams(model)
    settings.set_search_options(max_length=len(prompt) + 41, min_length=len(prompt) + 40)
    generator = og.Generator(model, settings)
    generator.append_tokens(prompt)
    times = []
    for _ in range(40):
        generator.generate_next_token()
        times.append(time.perf_counter())
    return float(np.median(np.diff(times))), generator.get_sequence(0)[len(prompt) :].tolist()


def sherpa(folder: str) -> Measured:
    """Speaks, and then finds where the speech is."""
    import sherpa_onnx as so

    files = {"model": "voice.onnx", "tokens": "tokens.txt", "lexicon": "lexicon.txt"}
    paths = {key: f"{folder}/{name}" for key, name in files.items()}
    voice = so.OfflineTtsVitsModelConfig(**paths, noise_scale=0, noise_scale_w=0)
    speaker = so.OfflineTts(so.OfflineTtsConfig(so.OfflineTtsModelConfig(vits=voice)))
    settings = so.VadModelConfig(
        so.SileroVadModelConfig(f"{folder}/silero_vad/data/silero_vad.onnx")
    )
    detector = so.VoiceActivityDetector(settings, buffer_size_in_seconds=30)
    speaker.generate("the river")
    start = time.perf_counter()
    audio = speaker.generate("the way to cross a river " * 3)
    places = np.arange(0, len(audio.samples), audio.sample_rate / 16000)
    sound = np.pad(np.interp(places, range(len(audio.samples)), audio.samples), 16000)
    for first in range(0, len(sound), 512):
        detector.accept_waveform(sound[first : first + 512].astype(np.float32))
    spoken = detector.front
    return time.perf_counter() - start, [spoken.start, len(spoken.samples), *sound[20000:20064]]


def extensions(vocabulary: str) -> Measured:
    import onnx
    import onnxruntime
    import onnxruntime_extensions

    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 18, "ai.onnx.contrib": 1]>
        g (string[n] text) => (int64[m] ids, int64[m] types, int64[m] mask) {
            ids, types, mask = ai.onnx.contrib.BertTokenizer <do_lower_case = 1> (text) }""")
    with open(vocabulary, "rb") as file:
        model.graph.node[0].attribute.append(onnx.helper.make_attribute("vocab_file", file.read()))
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(onnxruntime_extensions.get_library_path())
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feeds, start = {"text": np.array([SENTENCE])}, time.perf_counter()
    for _ in range(5000):
        ids = session.run(None, feeds)[0]
    return (time.perf_counter() - start) / 5000, ids.tolist()


if __name__ == "__main__":
    seconds, results = globals()[sys.argv[1]](*sys.argv[2:])
    print(seconds, *results, sep="\n")
