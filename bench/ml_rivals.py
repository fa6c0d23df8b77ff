"""The other ways to serve a tree model, each on one thread. Compiled ones are cached."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import ml_models
import xgboost
from ml_models import Array, Workload

Predict = Callable[[Array], Array]


def own_predict(estimator: Any) -> Predict:
    """The library's quickest entry, without the checks of its scikit-learn wrapper."""
    predict: Predict
    if isinstance(estimator, lightgbm.LGBMModel):
        predict = partial(estimator.booster_.predict, num_threads=1)
    elif isinstance(estimator, xgboost.XGBModel):
        predict = estimator.get_booster().inplace_predict
    else:
        predict = estimator.predict_proba
    return predict


def with_tl2cgen(estimator: Any, stem: Path) -> Predict:
    import tl2cgen
    import treelite

    library = stem.with_suffix(".tl2cgen.so")
    if not library.exists():
        print(f"compiling {library.name}", file=sys.stderr)
        if isinstance(estimator, lightgbm.LGBMModel):
            model = treelite.frontend.from_lightgbm(estimator.booster_)
        elif isinstance(estimator, xgboost.XGBModel):
            model = treelite.frontend.from_xgboost(estimator.get_booster())
        else:
            model = treelite.sklearn.import_model(estimator)
        tl2cgen.export_lib(model, "gcc", library, {"parallel_comp": 20}, nthread=1)
    predictor = tl2cgen.Predictor(library, nthread=1)
    dtype = predictor.threshold_type
    return lambda x: predictor.predict(tl2cgen.DMatrix(x.astype(dtype, copy=False), dtype=dtype))


def with_lleaves(estimator: Any, stem: Path) -> Predict:
    import lleaves

    text = stem.with_suffix(".txt")
    estimator.booster_.save_model(text)
    model = lleaves.Model(model_file=str(text))
    model.compile(cache=str(stem.with_suffix(".lleaves.o")))
    return partial(model.predict, n_jobs=1)


def tree_rivals(
    train: Callable[[], Workload], estimator: Any, with_compilers: bool
) -> dict[str, Predict]:
    """Each gives probabilities, of which the last column is the second class's."""
    rivals = {type(estimator).__module__.partition(".")[0]: own_predict(estimator)}
    compilers = {"tl2cgen": with_tl2cgen}
    if isinstance(estimator, lightgbm.LGBMModel):
        compilers["lleaves"] = with_lleaves
    for name, build in compilers.items() if with_compilers else ():
        try:
            rivals[name] = build(estimator, ml_models.model_path(train))
        except ImportError as error:
            print(f"{name} is left out: {error}", file=sys.stderr)
    return rivals
