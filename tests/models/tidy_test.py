"""`sard tidy` leaves the outputs of the benchmark models and of the test pipelines unchanged."""

import functools
import shutil

import models
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import pytest
from classical import pipelines_test as pipelines
from onnxmltools.convert.common.data_types import FloatTensorType
from opcheck import assert_same
from tidycheck import tidy_twice

import sard

pytestmark = pytest.mark.filterwarnings("ignore")

NETWORKS = {
    "mobilenet-v2": models.images,
    "efficientnet-b0": models.images,
    "resnet-50": models.images,
    "minilm": functools.partial(models.tokens, 16, 9),
    "ssdlite": functools.partial(models.images, side=320),
    "lstm": models.steps,
    "gru": models.steps,
    "piper": models.phonemes,
    "whisper-tiny": models.speech,
    "vit-base": models.images,
    "gpt2": functools.partial(models.gpt2_step, 2, 5),
}


def load_in_ort(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


BOTH = (sard.InferenceSession, load_in_ort)


def run_in(engines, path, feeds):
    outputs = []
    for load in engines:
        session = load(path)
        outputs.append(session.run(None, {i.name: feeds[i.name] for i in session.get_inputs()}))
    return outputs


def check_tidy(path, feeds, folder, engines=BOTH):
    """The same bits in Sard and in ONNX Runtime. Folding may round as another engine would not."""
    expected = run_in(engines, path, feeds)
    np.testing.assert_equal(run_in(engines, tidy_twice(path, folder)[0], feeds), expected)
    folded, _ = tidy_twice(path, folder, "--inline-functions", "--fold-constants")
    assert_same(run_in(engines, folded, feeds), expected)
    shutil.rmtree(folded.parent)


@pytest.mark.parametrize("name", NETWORKS)
def test_networks(name, tmp_path):
    check_tidy(models.model_path(name), NETWORKS[name](), tmp_path)


def check_pipeline(model, x, folder, engines=BOTH):
    for node in model.graph.node:
        if node.op_type == "StringNormalizer":  # ONNX Runtime otherwise needs en_US.UTF-8.
            node.attribute.append(onnx.helper.make_attribute("locale", "C"))
    onnx.save(model, folder / "pipeline.onnx")
    check_tidy(folder / "pipeline.onnx", pipelines.feeds_of(x), folder, engines)


@pytest.mark.parametrize("name", pipelines.PIPELINES)
def test_scikit_learn(name, tmp_path):
    estimator, x, y, *options = pipelines.PIPELINES[name]
    model = pipelines.converted(pipelines.trained(estimator, x, y), x, *options)
    engines = BOTH
    if name == "forest_doubles":  # skl2onnx declares a double where the operator gives a float.
        with pytest.raises(Exception, match="does not match expected type"):
            load_in_ort(model.SerializeToString())
        engines = [sard.InferenceSession]
    check_pipeline(model, x, tmp_path, engines)


@pytest.mark.parametrize("name", pipelines.BOOSTERS)
def test_boosters(name, tmp_path):
    estimator, x, y = pipelines.BOOSTERS[name]
    categories = {"categorical_feature": [0]} if x is pipelines.CODES else {}
    estimator = pipelines.trained(estimator, x, y, **categories)
    convert = onnxmltools.convert_lightgbm if "lightgbm" in name else onnxmltools.convert_xgboost
    check_pipeline(
        convert(estimator, initial_types=[("x", FloatTensorType([None, 6]))]), x, tmp_path
    )
