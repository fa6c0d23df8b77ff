"""The programs in examples/."""

import os
import random

import numpy as np
import onnx
import pytest
import tokenizers
from interfacemodels import affine_case, affine_model, save
from opcheck import assert_same, make_model, node
from programs import BUILD, cli_json, run_program, run_python

import sard


@pytest.mark.parametrize("program", ["examples/run_model_c", "examples/run_model_cpp", "python"])
def test_run_model(tmp_path, program):
    feeds, expected = affine_case()
    for name, array in feeds.items():
        np.save(tmp_path / name, array)
    arguments = [save(affine_model(), tmp_path), tmp_path, tmp_path / "x.npy", tmp_path / "y.npy"]
    if program == "python":
        run_python("examples/python/run_model.py", *arguments)
    else:
        onnx.save_tensor(onnx.numpy_helper.from_array(feeds["y"]), tmp_path / "y.pb")
        run_program(program, *arguments[:3], tmp_path / "y.pb")
        assert "missing input 'y'" in run_program(program, *arguments[:3], status=1).stderr
    assert_same([np.load(tmp_path / f"output_{index}.npy") for index in range(2)], expected)


def test_the_demo_says_when_it_is_offline(tmp_path):
    offline = {
        **os.environ,
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path),
        "HF_HUB_CACHE": str(tmp_path),
    }
    sentences = ["red apples are sweet", "the train was late", "sweet red apples"]
    output = run_python("examples/minilm/rank_sentences.py", *sentences, env=offline)
    assert "cannot be downloaded" in output
    assert output.index(sentences[2]) < output.index(sentences[1])


def test_the_custom_operators_agree_in_every_front(tmp_path):
    model, plugin = tmp_path / "model.onnx", BUILD / "examples/custom_ops.so"
    run_python("examples/custom_ops/make_model.py", model)
    np.save(tmp_path / "x", np.float32([1, -1, 2, -2, 0.25]))
    np.save(tmp_path / "y", np.float32([0.5, -0.5, 0.5, -0.5, 0]))
    inputs = ["-i", tmp_path / "x.npy", "-i", tmp_path / "y.npy"]
    # A bare name means the current folder, and not the system's libraries.
    report = cli_json("run", model, "--plugin", plugin.name, *inputs, cwd=plugin.parent)
    assert report["outputs"][0]["values"] == [2, -2, 3, -3, 0]
    for output in (
        run_program("examples/custom_ops_c", model).stdout,
        run_program("examples/custom_ops_cpp", model).stdout,
        run_python("examples/custom_ops/run.py", model),
        run_python("examples/custom_ops/run.py", model, plugin),
    ):
        assert output == "2\n-2\n3\n-3\n0\n"


VOCABULARY = "a [PAD] [UNK] [CLS] [SEP] b ab abc ##a ##c ##bc ##ca A ##B , ! # é ##é".split()


def wordpiece(**attributes):
    nodes = [node("WordPiece", ["texts"], ["ids", "mask"], domain="example.text", **attributes)]
    model = make_model(
        nodes, {"texts": np.array([""], object)}, ["ids", "mask"], opset={"example.text": 1}
    )
    options = sard.SessionOptions(intra_op_num_threads=3)
    options.register_custom_ops_library(BUILD / "examples/wordpiece.so")
    return sard.InferenceSession(model.SerializeToString(), options)


@pytest.mark.parametrize("lowercase", [0, 1])
def test_the_tokenizer_agrees_with_hugging_faces(lowercase):
    generator = random.Random(0)
    texts = ["".join(generator.choices("aaabbcccABé   ,!#?\n", k=size % 40)) for size in range(500)]
    texts += ["a" * 100, "a" * 101]
    ids = {token: index for index, token in enumerate(VOCABULARY)}
    oracle = tokenizers.Tokenizer(tokenizers.models.WordPiece(ids, max_input_chars_per_word=100))
    oracle.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    encode = oracle.compile().encode
    rows = [[3, *encode(text.lower() if lowercase else text).ids[:14], 4] for text in texts]

    session = wordpiece(vocabulary="\n".join(VOCABULARY), length=16, lowercase=lowercase)
    tokens, mask = session.run(None, {"texts": texts})
    assert tokens.tolist() == [row + [1] * (16 - len(row)) for row in rows]
    assert mask.sum(axis=1).tolist() == [len(row) for row in rows]


def test_the_tokenizer_checks_its_vocabulary():
    with pytest.raises(sard.InvalidModel, match=r"the vocabulary has no \[UNK\]"):
        wordpiece(vocabulary="[PAD]\na\n")
