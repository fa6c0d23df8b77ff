import json
import os
import sys
from collections import Counter

import numpy as np
import pytest
from decodermodels import (
    CONTEXT,
    VOCABULARY,
    attention_without_chunks,
    buffered_attention,
    copying_attention,
    counter,
    decoder,
    empty_caches,
    feeds_for,
    growing_attention,
    multi_head_attention,
    save_decoder,
    spelled_attention,
    standard_attention,
)
from interfacemodels import affine_model, save
from opcheck import LEVELS, assert_same, load, node
from programs import run_program

import sard

PLAIN = load(decoder(growing_attention), LEVELS[0])


def logits_after(ids):
    """Without a cache."""
    return PLAIN.run(["logits"], feeds_for(ids, empty_caches()))[0][0, -1]


def greedy(ids, count, penalty=1):
    ids = list(ids)
    for _ in range(count):
        logits, seen = logits_after(ids), list(set(ids))
        logits[seen] *= np.where(logits[seen] < 0, penalty, 1 / penalty)
        ids.append(int(logits.argmax()))
    return ids[len(ids) - count :]


def prompt(length, seed=0):
    return np.random.default_rng(seed).integers(0, VOCABULARY, length).tolist()


BATCHED = [buffered_attention, growing_attention, spelled_attention, standard_attention]
IN_PLACE = [*BATCHED, multi_head_attention]


@pytest.fixture(params=[*IN_PLACE, copying_attention, attention_without_chunks])
def generator(request, tmp_path):
    return sard.Generator(save_decoder(tmp_path, request.param))


@pytest.mark.parametrize("length", [1, 7, 250, 600])
def test_greedy_tokens_are_those_without_a_cache(generator, length):
    assert list(generator.generate(prompt(length), 12)) == greedy(prompt(length), 12)


def test_turns_may_share_any_prefix(generator):
    first = prompt(20)
    answer = list(generator.generate(first, 9))
    for ids in [
        first + answer + [3, 4],
        first + answer,
        first,
        first[:5] + [1],
        prompt(4, 1),
        first,
    ]:
        assert list(generator.generate(ids, 5)) == greedy(ids, 5)


def spied_on(model, name, folder):
    """Returns a generator, and the shapes that a value has had in its runs."""
    shapes = []
    for each in model.graph.node:
        each.input[:] = [
            "seen" if one == name and each.op_type == "Gather" else one for one in each.input
        ]
    model.graph.node.insert(0, node("Spy", [name], ["seen"], domain="test"))
    model.opset_import.add(domain="test", version=1)
    options = sard.SessionOptions()
    options.register_op("test", "Spy", lambda ids: shapes.append(ids.shape) or ids)
    return sard.Generator(save(model, folder), options), shapes


def test_a_turn_reads_only_what_is_new(tmp_path):
    generator, shapes = spied_on(decoder(buffered_attention), "input_ids", tmp_path)
    answer = list(generator.generate(prompt(600), 3))
    list(generator.generate(prompt(600) + answer + [1, 2], 1))
    assert [tokens for _, tokens in shapes] == [300, 300, 1, 1, 3]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("attention", BATCHED)
def test_buffers_let_sequences_share_a_run(tmp_path, attention, dtype):
    generator, shapes = spied_on(decoder(attention, dtype), "input_ids", tmp_path)
    list(generator.generate_batch([prompt(3), prompt(9)], 2))
    assert shapes == [(1, 3), (1, 9), (2, 1)]


def test_a_recurrent_state_is_carried_on_or_begun_anew(tmp_path):
    generator = sard.Generator(save(counter(), tmp_path))
    assert list(generator.generate([1, 2], 3)) == [3, 6, 12]
    assert list(generator.generate([1, 2, 3, 6, 12, 1], 1)) == [25]
    assert list(generator.generate([1, 2, 4], 1)) == [7]
    steps = generator.generate_batch([[2], [1, 2, 2], [1]], 3, stop_tokens=[4])
    assert list(steps) == [[2, 5, 1], [4, 10, 2], [None, 20, 4]]


def test_sequences_of_a_batch_end_on_their_own(generator):
    prompts = [prompt(length, length) for length in (9, 1, 253, 30)]
    whole = [greedy(ids, 10) for ids in prompts]
    stop = whole[0][2]
    expected = [ids[: ids.index(stop) + 1] if stop in ids else ids for ids in whole]
    for _ in range(2):
        steps = list(generator.generate_batch(prompts, 10, stop_tokens=[stop]))
        assert [
            [token for token in one if token is not None] for one in zip(*steps, strict=True)
        ] == expected
    assert list(generator.generate(prompts[3], 10)) == whole[3]


def test_the_folder_names_the_stop_tokens_and_the_context(tmp_path):
    expected = greedy(prompt(5), 6)
    generator = sard.Generator(save_decoder(tmp_path, eos_token_id=expected[0]))
    assert list(generator.generate(prompt(5), 6)) == expected[:1]
    assert list(generator.generate(prompt(5), 6, stop_tokens=[])) == expected
    assert generator.context_length == CONTEXT
    assert len(list(generator.generate(prompt(CONTEXT - 3), 10**12, stop_tokens=[]))) == 3
    with pytest.raises(sard.InvalidArgument, match=f"prompt of 701 tokens.*context of {CONTEXT}"):
        generator.generate(prompt(CONTEXT + 1), 1)


def test_a_penalty_applies_to_all_earlier_tokens(generator):
    tokens = list(generator.generate(prompt(9), 20, repetition_penalty=3))
    assert tokens == greedy(prompt(9), 20, 3) != greedy(prompt(9), 20)


@pytest.mark.parametrize(("top_k", "top_p"), [(0, 1), (3, 1), (0, 0.6), (8, 0.7)])
def test_samples_follow_the_distribution(tmp_path, top_k, top_p):
    generator = sard.Generator(save_decoder(tmp_path))
    odds = np.exp(logits_after([4, 2]) / 1.5)
    order = np.argsort(-odds)[: top_k or None]
    order = order[np.cumsum(odds[order]) - odds[order] < top_p * odds[order].sum()]
    settings = {"temperature": 1.5, "top_k": top_k, "top_p": top_p}
    counts = Counter(
        next(generator.generate([4, 2], 1, seed=seed, **settings)) for seed in range(3000)
    )
    assert set(counts) <= set(order)
    shares = [counts[token] / 3000 for token in order]
    np.testing.assert_allclose(shares, odds[order] / odds[order].sum(), atol=0.03)


def test_a_seed_repeats_a_sample(generator):
    first, again, other = (
        list(generator.generate([1], 30, temperature=2, seed=s)) for s in (5, 5, 6)
    )
    assert first == again != other


def test_a_stopped_turn_loses_nothing(generator):
    limits = sard.RunOptions()
    tokens = generator.generate(prompt(9), 6, run_options=limits)
    said = [next(tokens), next(tokens)]
    limits.terminate = True
    with pytest.raises(sard.Stopped):
        next(tokens)
    assert said + list(generator.generate(prompt(9) + said, 4)) == greedy(prompt(9), 6)


def test_a_new_turn_ends_the_last(generator):
    old = generator.generate([1], 5)
    generator.generate([2], 5)
    with pytest.raises(sard.InvalidArgument, match="another turn"):
        next(old)


@pytest.mark.parametrize(
    ("ids", "settings", "message"),
    [
        ([], {}, "at least one token"),
        ([3, -1], {}, "token -1"),
        ("text", {}, "integer ids"),
        ([[1, 2]], {}, "flat list"),
        ([VOCABULARY], {}, str(VOCABULARY)),
        ([1], {"temperature": -1}, "temperature"),
        ([1], {"top_p": 0}, "top_p"),
    ],
)
def test_bad_requests_are_refused(generator, ids, settings, message):
    with pytest.raises(sard.SardError, match=message):
        list(generator.generate(ids, 2, **settings))
    assert list(generator.generate([1], 2)) == greedy([1], 2)


def test_other_models_are_refused(tmp_path):
    with pytest.raises(sard.FileError, match="no model.onnx"):
        sard.Generator(tmp_path)
    with pytest.raises(sard.InvalidArgument, match="no decoder.*input_ids"):
        sard.Generator(save(affine_model(), tmp_path))


@pytest.mark.parametrize(("dtype", "precision"), [(np.float16, "fp32"), (np.float32, "fast")])
@pytest.mark.parametrize("attention", IN_PLACE)
def test_a_float16_cache_gives_likely_tokens(tmp_path, attention, dtype, precision):
    options = sard.SessionOptions(precision=precision)
    ids = prompt(70)
    for token in sard.Generator(save_decoder(tmp_path, attention, dtype), options).generate(
        ids, 20
    ):
        logits = logits_after(ids)
        assert logits[token] > logits.max() - 0.05
        ids.append(token)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_bound_cache_grows_in_place(dtype):
    session = load(decoder(buffered_attention, dtype))
    buffers = [cache + np.nan for cache in empty_caches(40, dtype)]
    grown, length = empty_caches(0, dtype), 0
    presents = [output.name for output in session.get_outputs()[1:]]
    for ids in ([3, 1, 4, 1, 5, 9, 2, 6, 5], [3], [5, 8]):
        feeds = feeds_for(ids, grown)
        expected, *grown = session.run(None, feeds)
        logits = np.empty_like(expected)
        feeds |= {
            f"past_key_values{name[7:]}": buffer
            for name, buffer in zip(presents, buffers, strict=True)
        }
        session.run_into({"logits": logits, **dict(zip(presents, buffers, strict=True))}, feeds)
        length += len(ids)
        assert_same(
            [logits, *(buffer[:, :, :length] for buffer in buffers)], [expected, *grown], 0, 0
        )
        assert all(np.isnan(buffer[:, :, length:]).all() for buffer in buffers)


def chat(folder, *arguments, **options):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    return run_program(
        sys.executable, "-m", "sard.chat", folder, *arguments, env=environment, **options
    )


def test_chat(tmp_path):
    words = {f"w{index}": index for index in range(VOCABULARY)}
    tokenizer = {
        "version": "1.0",
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": words, "unk_token": "w0"},
    }
    (save_decoder(tmp_path) / "tokenizer.json").write_text(json.dumps(tokenizer))
    settings = tmp_path / "tokenizer_config.json"
    template = "{{ bos_token }} {% for m in messages %}{{ m.content }} w9 {% endfor %}"
    settings.write_text(json.dumps({"chat_template": template, "bos_token": {"content": "w7"}}))
    answer = chat(tmp_path, "--prompt", "w3 w4", "--max-new-tokens", 5)
    assert [words[word] for word in answer.stdout.split()] == greedy([7, 3, 4, 9], 5)
    assert "a second" in answer.stderr
    settings.write_text(json.dumps({"chat_template": "{{ messages.__class__.__base__ }}"}))
    assert "unsafe" in chat(tmp_path, "--prompt", "w1", status=1).stderr
