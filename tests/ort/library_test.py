"""One program on ONNX Runtime's C++ header sees the same of Sard's library as of the real one."""

import os
from pathlib import Path

import pytest
from ortlibrary import FOLDER, check_slots
from ortsurvey import build_survey, run_survey, survey_models

import sard

PREFIX = Path(os.environ["SARD_ORT_PREFIX"])
HEADER = next((PREFIX / "include").rglob("onnxruntime_c_api.h"))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build_survey(HEADER.parent, tmp_path_factory.mktemp("survey"))


def test_slots(tmp_path):
    check_slots(HEADER, tmp_path)


def test_the_survey_agrees(built):
    ours = run_survey(built, FOLDER / "libonnxruntime.so")
    assert ours == run_survey(built, PREFIX / "lib" / "libonnxruntime.so") and len(ours) > 25


def test_sards_own_options_take_a_library_for_onnx_runtime(built):
    options = sard.SessionOptions()
    options.register_custom_ops_library(built / "operators.so")
    session = sard.InferenceSession(survey_models()["custom"].SerializeToString(), options)
    texts, counts = session.run(None, {"text": ["a", "bc"], "x": [1.5, 2]})
    assert texts.tolist() == ["a!", "bc!"] and counts.tolist() == [3, 4]
