"""The classical models that `./dev bench ml` times, trained once and cached under build/."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import numpy.typing as npt
import onnx
import onnxmltools
import pandas as pd
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType as BoosterInput
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

Array = npt.NDArray[Any]

CACHE = Path(__file__).resolve().parent.parent / "build" / "bench-ml"
TRAINING_ROWS = 20_000
TEST_ROWS = 10_000
FEATURES = 30


@dataclass
class Workload:
    """A trained model as its converter writes it by default, and 10,000 rows that it never saw."""

    estimator: Any
    model: bytes
    feeds: dict[str, Array]


def numbers(rows: int, features: int = FEATURES) -> tuple[Array, Array]:
    """Features, and noisy labels that depend on all of them and on some of their products."""
    generator = np.random.default_rng(0)
    weights = generator.normal(size=features)
    x = generator.normal(size=(rows, features)).astype(np.float32)
    score = x @ weights + 2 * (x[:, :5] * x[:, 5:10]).sum(axis=1) + 3 * np.sin(2 * x[:, 10])
    return x, (score + generator.normal(size=rows) > 0).astype(np.int64)


def from_numbers(estimator: Any, x: Array, convert: Callable[..., onnx.ModelProto]) -> Workload:
    declare = FloatTensorType if convert is skl2onnx.convert_sklearn else BoosterInput
    model = convert(estimator, initial_types=[("x", declare([None, x.shape[1]]))], target_opset=15)
    return Workload(estimator, model.SerializeToString(), {"x": x[-TEST_ROWS:].copy()})


def light_booster() -> Any:
    return lightgbm.LGBMClassifier(n_estimators=500, n_jobs=1, verbose=-1, random_state=0)


def lightgbm_trees() -> Workload:
    x, y = numbers(TRAINING_ROWS + TEST_ROWS)
    booster = light_booster().fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS])
    return from_numbers(booster, x, onnxmltools.convert_lightgbm)


def xgboost_trees() -> Workload:
    x, y = numbers(TRAINING_ROWS + TEST_ROWS)
    booster = xgboost.XGBClassifier(n_estimators=500, max_depth=6, learning_rate=0.1, n_jobs=1)
    booster.fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS])
    return from_numbers(booster, x, onnxmltools.convert_xgboost)


def mixed_trees() -> Workload:
    """Six features are categories, with 5 to 40 values; a tenth of the rest is missing."""
    x, y = numbers(TRAINING_ROWS + TEST_ROWS)
    generator = np.random.default_rng(1)
    for column, count in enumerate((5, 8, 12, 20, 30, 40)):
        bins = np.argsort(np.argsort(x[:, column])) * count // len(x)
        x[:, column] = generator.permutation(count)[bins]
    x[:, 6:][generator.random((len(x), FEATURES - 6)) < 0.1] = np.nan
    booster = light_booster()
    booster.fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS], categorical_feature=list(range(6)))
    return from_numbers(booster, x, onnxmltools.convert_lightgbm)


def forest() -> Workload:
    x, y = numbers(TRAINING_ROWS + TEST_ROWS)
    trees = RandomForestClassifier(100, random_state=0).fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS])
    return from_numbers(trees, x, skl2onnx.convert_sklearn)


def extra_trees() -> Workload:
    x, y = numbers(TRAINING_ROWS + TEST_ROWS, 44)
    trees = ExtraTreesClassifier(80, max_depth=13, random_state=0)
    return from_numbers(
        trees.fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS]), x, skl2onnx.convert_sklearn
    )


def huge_forest() -> Workload:
    """About 100 MB as ONNX."""
    x, _ = numbers(TRAINING_ROWS + TEST_ROWS)
    trees = ExtraTreesRegressor(66, max_features=1, random_state=0)
    trees.fit(x[:TRAINING_ROWS], x[:TRAINING_ROWS].sum(axis=1))
    workload = from_numbers(trees, x, skl2onnx.convert_sklearn)
    workload.estimator = None
    return workload


def svc() -> Workload:
    x, y = numbers(4000 + TEST_ROWS)
    return from_numbers(SVC().fit(x[:4000], y[:4000]), x, skl2onnx.convert_sklearn)


def text() -> Workload:
    """Documents of 20 to 80 words, drawn by Zipf's law from 20,000."""
    generator = np.random.default_rng(2)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = np.array(
        ["".join(generator.choice(letters, size)) for size in generator.integers(3, 10, 20_000)]
    )
    odds = 1 / np.arange(1, len(words) + 1)
    lengths = generator.integers(20, 81, 2 * TEST_ROWS)
    drawn = generator.choice(len(words), lengths.sum(), p=odds / odds.sum())
    picks = np.split(drawn, lengths.cumsum()[:-1])
    documents = np.array([" ".join(words[pick]).capitalize() + "." for pick in picks], object)
    mood = generator.normal(size=len(words))
    score = np.array([mood[pick].mean() for pick in picks])
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    pipeline.fit(documents[:TEST_ROWS], (score > np.median(score))[:TEST_ROWS].astype(np.int64))
    model = skl2onnx.convert_sklearn(
        pipeline,
        initial_types=[("text", StringTensorType([None, 1]))],
        options={TfidfVectorizer: {"locale": "C"}},  # ONNX Runtime otherwise needs en_US.UTF-8.
    )
    feeds = {"text": documents[TEST_ROWS:].reshape(-1, 1)}
    return Workload(pipeline, model.SerializeToString(), feeds)


def one_hot_table() -> Workload:
    """Eight columns of 3 to 200 names, and five of numbers."""
    generator = np.random.default_rng(3)
    rows = 2 * TEST_ROWS
    table = pd.DataFrame({f"n{index}": generator.normal(size=rows) for index in range(5)})
    table = table.astype(np.float32)
    numeric, score = list(table.columns), table.sum(axis=1).to_numpy()
    for index, count in enumerate((3, 5, 8, 12, 20, 50, 100, 200)):
        codes = generator.integers(0, count, rows)
        table[f"c{index}"] = [f"value {code}" for code in codes]
        score = score + generator.normal(size=count)[codes]
    named = [name for name in table.columns if name not in numeric]
    encoder = OneHotEncoder(handle_unknown="ignore")
    columns = ColumnTransformer([("numbers", StandardScaler(), numeric), ("names", encoder, named)])
    pipeline = make_pipeline(columns, LogisticRegression())
    pipeline.fit(table[:TEST_ROWS], (score[:TEST_ROWS] > 0).astype(np.int64))
    inputs = [(name, FloatTensorType([None, 1])) for name in numeric]
    inputs += [(name, StringTensorType([None, 1])) for name in named]
    model = skl2onnx.convert_sklearn(pipeline, initial_types=inputs)
    feeds = {name: table[[name]].to_numpy()[TEST_ROWS:].copy() for name in table.columns}
    return Workload(pipeline, model.SerializeToString(), feeds)


def model_path(train: Callable[[], Workload]) -> Path:
    """The model's file, after training it if it is not cached."""
    path = CACHE / f"{train.__name__}.onnx"
    if not path.exists():
        print(f"training {train.__name__}", file=sys.stderr)
        workload = train()
        CACHE.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".pickle").write_bytes(pickle.dumps((workload.estimator, workload.feeds)))
        path.write_bytes(workload.model)
    return path


def cached(train: Callable[[], Workload]) -> Workload:
    path = model_path(train)
    estimator, feeds = pickle.loads(path.with_suffix(".pickle").read_bytes())
    return Workload(estimator, path.read_bytes(), feeds)
