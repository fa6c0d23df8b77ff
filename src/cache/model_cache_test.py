"""Every operator and pass is also tested through the cache: see `./dev test`."""

import os
import pickle
import shutil
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest
from decodermodels import save_decoder, spelled_attention
from opcheck import make_model, node, sample
from programs import cli, cli_error, cli_json

import sard

X = {"x": sample(3, 256)}
LOAD = """
import resource, signal, sys, numpy as np, sard
path, folder, fate = sys.argv[1:]
signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fate == "killed" else signal.SIG_IGN)
if fate != "fine":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
session = sard.InferenceSession(path, cache_folder=folder)
print(session.run(None, {"x": np.ones((1, 256), np.float32)})[0].sum())
"""


def write_model(folder, seed=0, external=False):
    folder.mkdir(exist_ok=True)
    nodes = [node("MatMul", ["x", "w"], ["p"]), node("Tanh", ["p"], ["y"])]
    model = make_model(nodes, X, ["y"], {"w": sample(256, 256, seed=seed) / 16})
    (folder / "w.data").unlink(missing_ok=True)
    onnx.save(model, folder / "model.onnx", save_as_external_data=external, location="w.data")
    return folder / "model.onnx"


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "model")


def entries(cache):
    return {path: path.stat().st_ino for path in cache.glob("*.prepared")}


def check(model, cache, **options):
    """Returns whether the session has its weights from the cache."""
    session = sard.InferenceSession(model, cache_folder=cache, **options)
    expected = sard.InferenceSession(model, cache_folder="", **options).run(None, X)
    np.testing.assert_equal(session.run(None, X), expected)
    with open("/proc/self/maps") as maps:
        return f"{cache}/" in maps.read()


@pytest.mark.parametrize("form", ["path", "bytes", "external"])
def test_a_second_load_maps_the_first_ones_entry(tmp_path, cache, form):
    path = write_model(tmp_path / "model", external=form == "external")
    source = path.read_bytes() if form == "bytes" else path
    assert check(source, cache)
    stored = entries(cache)
    assert check(source, cache) and entries(cache) == stored and len(stored) == 1
    session = sard.InferenceSession(source, cache_folder=cache)
    np.testing.assert_equal(pickle.loads(pickle.dumps(session)).run(None, X), session.run(None, X))


def test_it_is_off_unless_asked_for(model, cache, monkeypatch):
    monkeypatch.setenv("SARD_CACHE", str(cache))
    sard.InferenceSession(model, cache_folder="")
    assert not cache.exists()
    sard.InferenceSession(model)
    assert len(entries(cache)) == 1 and cache.stat().st_mode & 0o077 == 0


def test_other_options_and_processors_have_entries_of_their_own(model, cache):
    variants = [{}, {"precision": "fast"}, {"graph_optimization_level": 0}]
    variants += [{"disabled_passes": ["lower_products"]}, {"extra_outputs": ["p"]}]
    for options in variants:
        assert check(model, cache, **options)
    cli("cache", "fill", model, "--cache", cache, env={**os.environ, "SARD_ISA": "portable"})
    assert len(entries(cache)) == len(variants) + 1


def test_a_file_of_the_same_size_and_time_is_told_apart(tmp_path, cache):
    models = [write_model(tmp_path / name, 0, name == "external") for name in ("one", "external")]
    files = [models[0], models[1].with_name("w.data")]
    time.sleep(2.1)  # Only then is a file's hash remembered.
    for path in models:
        assert check(path, cache)
    assert len(list(cache.glob("*.note"))) == 4
    for path, file in zip(models, files, strict=True):
        before = file.stat()
        with file.open("r+b") as content:
            content.seek(100_000)
            content.write(bytes(8))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert check(path, cache)
    assert len(entries(cache)) == 4


def test_it_hits_after_both_are_copied(tmp_path):
    path = write_model(tmp_path / "built", external=True)
    check(path, tmp_path / "built" / "cache")
    image = shutil.copytree(tmp_path / "built", tmp_path / "image")
    stored = entries(image / "cache")
    assert check(image / "model.onnx", image / "cache") and entries(image / "cache") == stored
    (image / "w.data").unlink()
    with pytest.raises(sard.FileError, match="w.data' is missing"):
        check(image / "model.onnx", image / "cache")


def test_a_truncated_or_damaged_entry_is_rebuilt(model, cache):
    check(model, cache)
    random = np.random.default_rng(0)
    for path in [*entries(cache), *cache.glob("*.note")]:
        whole = path.read_bytes()
        data = int.from_bytes(whole[-144:-136], sys.byteorder)
        for at in random.integers(data, len(whole), 40):
            flipped = whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]
            for content in (flipped, whole[: random.integers(len(whole))]):
                path.unlink()
                path.write_bytes(content)
                assert check(model, cache) and path.read_bytes() != content


def test_an_entry_under_another_name_is_not_used(tmp_path, cache):
    models = [write_model(tmp_path / str(seed), seed) for seed in (1, 2)]
    assert all(check(path, cache) for path in models)
    one, other = entries(cache)
    shutil.copy(one, other)
    assert all(check(path, cache) for path in models)


def started(model, cache, fate="fine"):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-B", "-c", LOAD, model, cache, fate]
    return subprocess.Popen(command, stdout=subprocess.PIPE, env=environment)


def test_a_full_disk_a_kill_and_a_race_end_in_a_right_result(model, cache):
    expected = started(model, "").communicate()[0]
    assert expected and started(model, cache, "full").communicate()[0] == expected
    assert not entries(cache) and not list(cache.glob(".sard-*"))
    assert not started(model, cache, "killed").communicate()[0]
    [left] = cache.glob(".sard-*")
    os.utime(left, (0, 0))
    racers = [started(model, cache) for _ in range(8)]
    assert [racer.communicate()[0] for racer in racers] == [expected] * 8
    assert len(entries(cache)) == 1 and not list(cache.glob(".sard-*"))


@pytest.mark.parametrize("folder", ["/proc/self", "/proc/no/such/folder"])
def test_a_folder_that_cannot_be_written_is_no_error(model, folder):
    assert not check(model, folder)


def test_what_others_can_write_is_not_trusted(model, cache):
    check(model, cache)
    [entry] = stored = entries(cache)
    entry.chmod(0o664)
    assert check(model, cache) and entries(cache) != stored
    for mode in (0o770, 0o1777):
        cache.chmod(mode)
        with pytest.raises(sard.FileError, match="other users can write"):
            check(model, cache)


def test_the_least_recently_used_entries_make_room(tmp_path, cache):
    models = [write_model(tmp_path / str(seed), seed) for seed in range(4)]
    assert not check(models[0], cache, cache_limit=100_000)
    (cache / "mine.txt").write_text("It is not the cache's.")
    for index in (0, 1, 0, 2, 0, 3):
        assert check(models[index], cache, cache_limit=600_000)
        time.sleep(0.02)
    listed = cli_json("cache", "--cache", cache)
    assert [entry["model"] for entry in listed["models"]] == [str(models[3]), str(models[0])]
    assert listed["bytes"] <= 600_000
    cli("cache", "clear", "--cache", cache)
    assert [path.name for path in cache.iterdir()] == ["mine.txt"]


def test_a_session_outlives_its_entry(model, cache):
    session = sard.InferenceSession(model, cache_folder=cache)
    shutil.rmtree(cache)
    np.testing.assert_equal(session.run(None, X), sard.InferenceSession(model).run(None, X))


def test_verifying_finds_damaged_weights(model, cache):
    assert str(model) in cli("cache", "fill", model, "--cache", cache).stdout
    assert cli_json("cache", "verify", "--cache", cache)["ok"]
    with next(iter(entries(cache))).open("r+b") as content:
        content.write(b"damage")
    assert "damaged removed" in cli("cache", "verify", "--cache", cache, status=3).stdout
    assert check(model, cache)
    assert "not stored" in cli_error("cache", "fill", model, "--cache", "/proc/self")
    assert "there is no cache" in cli_error("cache", "list")


def test_a_generator_has_an_entry_of_its_own(tmp_path, cache):
    folder = save_decoder(tmp_path, spelled_attention)
    cli("cache", "fill", folder / "model.onnx", "--cache", cache)
    cli("cache", "fill", folder, "--cache", cache)
    stored = entries(cache)
    cached = sard.Generator(folder, sard.SessionOptions(cache_folder=cache))
    assert list(cached.generate([1, 2], 9)) == list(sard.Generator(folder).generate([1, 2], 9))
    assert entries(cache) == stored and len(stored) == 2
