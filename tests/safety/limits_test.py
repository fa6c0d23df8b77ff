"""Models that ask for too much memory or time get an error, and leave the session usable."""

import io
import os
import signal
import struct
import threading

import numpy as np
import onnx
import pytest
from interfacemodels import save
from modeltext import floats, function, op_types, optimized, parse
from opcheck import assert_same, ints, load, make_model, node
from programs import cli_error

import sard

MEGABYTE = 2**20
FILLED = "g (int64[N] shape) => (float y) { all = ConstantOfShape(shape) y = ReduceSum(all) }"
ENDLESS = """g (int64 iterations, float x) => (float y) {
    y = Loop(iterations, "", x)
        <body = b (int64 i, bool c, float s) => (bool c, float t) { t = Neg(s) }>
}"""


def limited(model, limit=16 * MEGABYTE, **settings):
    options = sard.SessionOptions(memory_limit=limit, **settings)
    return sard.InferenceSession(model.SerializeToString(), options)


def out_of_memory(limit=16 * MEGABYTE):
    return pytest.raises(sard.OutOfMemory, match=f"memory limit of {limit}")


def test_a_run_past_the_limit_leaves_nothing_charged():
    session = limited(parse(FILLED))
    for _ in range(3):
        with out_of_memory():
            session.run(None, {"shape": ints(5 * MEGABYTE)})
        assert session.run(None, {"shape": ints(3 * MEGABYTE)}) == [0]


def test_the_default_limit_refuses_what_no_machine_has():
    with pytest.raises(sard.OutOfMemory, match="memory limit"):
        load(parse(FILLED)).run(None, {"shape": ints(2**25, 2**25)})


def test_a_huge_constant_is_not_folded_and_fails_the_run():
    model = parse("g () => (float y) <int64[1] n = {1099511627776}> { y = ConstantOfShape(n) }")
    session = limited(model)
    with out_of_memory():
        session.run(None, {})


def test_weights_count():
    model = make_model([node("Neg", ["w"], ["y"])], {}, ["y"], {"w": np.ones(MEGABYTE, np.int8)})
    with out_of_memory(MEGABYTE):
        limited(model, MEGABYTE)


def many_functions(model):
    model.functions.extend(onnx.FunctionProto(name=f"f{k}") for k in range(10_000))


def many_subgraphs(model):
    graphs = onnx.helper.make_attribute("bodies", [onnx.GraphProto()] * 10_000)
    model.graph.node[0].attribute.append(graphs)


def many_outputs(model):
    model.graph.output.extend([model.graph.output[0]] * 50_000)


def many_tensors(model):
    empty = onnx.TensorProto(data_type=onnx.TensorProto.FLOAT, dims=[0])
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("all", [empty] * 100_000))


@pytest.mark.parametrize("grow", [many_functions, many_subgraphs, many_outputs, many_tensors])
def test_what_is_small_in_a_file_and_large_in_memory_counts(grow):
    model = parse("g (float x) => (float y) { y = Neg(x) }")
    grow(model)
    assert model.ByteSize() < MEGABYTE
    with out_of_memory():
        limited(model)


def test_attributes_count_for_each_call_of_their_function():
    numbers = ", ".join(["0"] * 10_000)
    body = f"f (x) => (y) {{ y = ai.onnx.ml.Scaler<offset: floats = [{numbers}]>(x) }}"
    calls = " ".join(f"t{k + 1} = local.f(t{k})" for k in range(500))
    with out_of_memory():
        limited(parse(f"g (float[N] t0) => (float[N] t500) {{ {calls} }}" + function(body)))


def test_the_plan_of_a_run_counts():
    model = make_model([node("Sum", ["x"] * 50_000, ["y"])], {"x": floats(1)}, ["y"])
    session = limited(model)
    with out_of_memory():
        session.run(None, {"x": floats(1)})


def test_regular_expressions_count():
    matches = " ".join(f'y{k} = RegexFullMatch<pattern = "a{k}">(x)' for k in range(3))
    with out_of_memory():
        limited(parse(f"g (string[N] x) => (bool[N] y0) {{ {matches} }}"))


def test_the_items_of_sequences_count_even_if_they_are_shared():
    erasures = " ".join(f"s{k} = SequenceErase(all)" for k in range(20))
    kept = ", ".join(f"seq(float) s{k}" for k in range(20))
    session = limited(
        parse(f"g (float[N, 0] x) => ({kept}) {{ all = SplitToSequence(x) {erasures} }}"),
        disabled_passes=["merge_duplicates"],
    )
    for rows in (10_000, 2**40):
        with out_of_memory():
            session.run(None, {"x": np.zeros((rows, 0), np.float32)})
    assert len(session.run(None, {"x": np.zeros((3, 0), np.float32)})[0]) == 2


def test_a_negative_limit_is_refused():
    with pytest.raises(sard.InvalidArgument, match="memory limit"):
        limited(parse(FILLED), -1)


def test_the_command_line(tmp_path):
    model = parse("g () => (float y) <int64[1] n = {1000000}> { y = ConstantOfShape(n) }")
    assert "memory limit of 99999" in cli_error(
        "run", save(model, tmp_path), "--memory-limit=99999"
    )


def nested_functions(depth):
    calls = [
        function(f"f{k} (x) => (y) {{ t = local.f{k - 1}(x) y = local.f{k - 1}(t) }}")
        for k in range(1, depth + 1)
    ]
    graph = f"g (float x) => (float y) {{ y = local.f{depth}(x) }}"
    return parse(graph + function("f0 (x) => (y) { y = Neg(x) }") + "".join(calls))


def test_functions_that_double_at_each_level():
    with pytest.raises(sard.Unsupported, match="limit"):
        limited(nested_functions(60))
    with out_of_memory():  # Its nodes alone are too many for the memory.
        limited(nested_functions(17))


def test_an_endless_loop_that_collects_its_results():
    model = parse("""g (float[1000] x) => (float[N, 1000] y) <bool yes = {1}> {
        y = Loop("", yes) <body = b (int64 i, bool c) => (bool c, float[1000] z) { z = Neg(x) }>
    }""")
    with out_of_memory():
        limited(model).run(None, {"x": np.zeros(1000, np.float32)})


TEXT_MULTIPLIERS = {
    "Expand": "y = Expand(x, n)",
    "Tile": "y = Tile(x, n)",
    "Gather": "at = ConstantOfShape<value = int64[1] {0}>(n) y = Gather(x, at)",
    "Where": "c = ConstantOfShape<value = bool[1] {1}>(n) y = Where(c, x, x)",
    "Pad": 'pads = Concat<axis = 0>(n, n) y = Pad<mode = "edge">(x, pads)',
    "StringConcat": """y = Loop(n, "", x) <body = b (int64 i, bool c, string[1] s)
        => (bool c, string[1] t) { t = StringConcat(s, s) }>""",
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("op", TEXT_MULTIPLIERS)
def test_the_characters_of_strings_count(op, threads):
    model = parse(f"g (string[1] x, int64[1] n) => (string[N] y) {{ {TEXT_MULTIPLIERS[op]} }}")
    session, x = limited(model, intra_op_num_threads=threads), np.array(["a" * 500], object)
    with out_of_memory():
        session.run(None, {"x": x, "n": ints(70_000)})
    assert session.run(None, {"x": x, "n": ints(2)})[0][0].startswith(x[0])


def test_the_digits_of_numbers_count():
    session = limited(parse("g (double[N] x) => (string[N] y) { y = Cast<to = 8>(x) }"))
    assert session.run(None, {"x": np.ones(400_000)})[0][0] == "1"
    with out_of_memory():
        session.run(None, {"x": np.full(400_000, 1 / 3)})


def tokenizer(output):
    rule = {"mark": 0, "mincharnum": 1, "pad_value": "", "separators": [" "]}
    return node("Tokenizer", ["x"], [output], domain="com.microsoft", **rule)


def limited_text_model(*nodes):
    opsets = {"": 21, "ai.onnx.ml": 1, "com.microsoft": 1}
    return limited(make_model(nodes, words(1), ["y"], opset=opsets))


def words(count):
    return {"x": np.array(["a " * count], object)}


def test_the_words_that_a_tokenizer_has_found_count():
    session = limited_text_model(tokenizer("y"))
    assert session.run(None, words(100_000))[0].shape == (1, 100_000)
    with out_of_memory():  # The result alone would fit.
        session.run(None, words(200_000))


def test_words_count_even_if_they_never_become_a_tensor():
    lengths = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0}
    pool = {"pool_strings": list("abcdefgh"), "ngram_counts": [0], "ngram_indexes": range(8)}
    session = limited_text_model(
        tokenizer("words"),
        node("TfIdfVectorizer", ["words"], ["counts"], mode="TF", **lengths, **pool),
        node("LinearRegressor", ["counts"], ["y"], domain="ai.onnx.ml", coefficients=[1.0] * 8),
    )
    assert session.run(None, words(600_000)) == [600_000]  # As strings, they would take 19 MB.
    with out_of_memory():
        session.run(None, words(3_000_000))


def test_what_workers_write_stays_counted_until_the_run_ends():
    steps = " ".join(f"t{k + 1} = Where(c, t{k}, t{k})" for k in range(20))
    model = parse(f"g (bool[N] c, string[1] t0) => (string[N] t20) {{ {steps} }}")
    feeds = {"c": np.ones(70_000, bool), "t0": np.array(["a" * 20], object)}
    with out_of_memory(30 * MEGABYTE):  # 28 MB of characters, and 4 MB of elements
        limited(model, 30 * MEGABYTE, intra_op_num_threads=4).run(None, feeds)


def progressive_jpeg():
    from PIL import Image

    stream = io.BytesIO()
    Image.new("RGB", (1500, 1500)).save(stream, "JPEG", progressive=True)
    return stream.getvalue()


def jpeg2000_of_many_tiles():
    sizes = struct.pack(">HH8IH", 38 + 3 * 4, 0, 255, 255, 0, 0, 1, 1, 0, 0, 4)
    return b"\xff\x4f\xff\x51" + sizes + b"\x07\x01\x01" * 4


@pytest.mark.parametrize("make", [progressive_jpeg, jpeg2000_of_many_tiles])
def test_the_working_memory_of_image_libraries_counts(make):
    session = limited(parse("g (uint8[N] x) => (uint8[H, W, 3] y) { y = ImageDecoder(x) }"))
    with out_of_memory():
        session.run(None, {"x": np.frombuffer(make(), np.uint8)})


def test_folding_stops_at_its_budget_and_the_run_does_the_rest():
    steps = " ".join(f"t{k + 1} = Neg(t{k})" for k in range(200))
    model = parse(f"""g () => (float y) <int64[1] n = {{262144}}> {{
        t0 = ConstantOfShape<value = float[1] {{1}}>(n) {steps} y = ReduceSum<keepdims = 0>(t200)
    }}""")
    assert op_types(optimized(model).graph).count("Neg") == 200 - 127  # 2 MB each, of 256 MB
    assert load(model).run(None, {}) == [262144]


@pytest.mark.parametrize(("readers", "is_folded"), [(1, True), (200, False)])
def test_measuring_texts_takes_from_the_folding_budget(readers, is_folded):
    """The texts take 2 MB, and their readers are left to the run."""
    weights = {"texts": np.array(["a"] * 2**16, object), "w": np.ones(MEGABYTE, np.float32)}
    nodes = [node("StringSplit", ["texts"], [f"t{k}", f"n{k}"], maxsplit=k) for k in range(readers)]
    nodes.append(node("Neg", ["w"], ["y"]))
    model = make_model(nodes, {}, [each.output[0] for each in nodes], weights)
    assert ("Neg" not in op_types(optimized(model).graph)) == is_folded


def test_slow_operators_of_small_constants_are_left_to_the_run_and_its_timeout():
    model = parse("""g () => (float y) <int64[2] a = {512, 512}> {
        m = ConstantOfShape(a)
        x = Einsum<equation = "ab,cd->">(m, m)
        y = Neg(x)
    }""")
    assert op_types(optimized(model).graph) == ["Einsum", "Neg"]


@pytest.mark.parametrize("options", [None, sard.RunOptions(timeout=100)])
def test_ctrl_c_stops_a_run(options):
    session, x = load(parse(ENDLESS)), np.float32(3)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            session.run(None, {"iterations": np.array(2**62), "x": x}, options)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert session.run(None, {"iterations": np.array(2), "x": x}, options) == [3]


def test_a_long_chain_with_many_outputs():
    count = 20_000
    nodes = [node("Identity", [f"t{k}"], [f"t{k + 1}"]) for k in range(count)]
    feeds = {"t0": floats(7)}
    model = make_model(nodes, feeds, [f"t{k + 1}" for k in range(count)])
    assert_same(load(model).run([f"t{count}"], feeds), [floats(7)])


def test_names_reach_no_terminal_unescaped():
    model = make_model([node("Neg", ["\x1b[2J\x9b\0!"], ["y"], name="\x07")], {}, ["y"])
    with pytest.raises(sard.InvalidModel) as caught:
        load(model)
    assert r"'\x07'" in str(caught.value)
    assert r"'\x1b[2J\u009b\x00!'" in str(caught.value)


@pytest.mark.parametrize(
    "keywords",
    [
        {"memory_limit": 16 * MEGABYTE},
        {"sess_options": sard.SessionOptions(memory_limit=2**40), "memory_limit": 16 * MEGABYTE},
        {"session_options": sard.SessionOptions(memory_limit=16 * MEGABYTE)},
    ],
)
def test_a_limit_among_the_sessions_keywords_holds(keywords):
    session = sard.InferenceSession(parse(FILLED).SerializeToString(), **keywords)
    with out_of_memory():
        session.run(None, {"shape": ints(5 * MEGABYTE)})
    assert session.get_session_options().memory_limit == 16 * MEGABYTE
    assert keywords.get("sess_options") is not session.get_session_options()


def test_a_limit_in_a_place_where_it_cannot_hold_is_refused():
    model = parse(FILLED).SerializeToString()
    with pytest.raises(TypeError, match=r"RunOptions\(timeout"):
        sard.InferenceSession(model, timeout=1)
    with pytest.raises(TypeError, match="memory_limit .* field of SessionOptions"):
        sard.InferenceSession(model, providers=[("CPUExecutionProvider", {"memory_limit": 1})])
    sard.InferenceSession(model, providers=[("CPUExecutionProvider", {"enable_cpu_mem_arena": 0})])
    with pytest.raises(AttributeError, match="memory_limit"):
        sard.RunOptions().memory_limit = 1
    with pytest.warns(UserWarning, match="no keyword memory_limt; did you mean memory_limit"):
        sard.InferenceSession(model, memory_limt=1)
