"""Converted pipelines must give the labels and probabilities of the library that trained them."""

import numpy as np
import onnxmltools
import pandas as pd
import pytest
import skl2onnx
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxmltools.convert.common import data_types as booster_types
from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm
from opcheck import LEVELS, assert_same, load, run_ort
from skl2onnx.common import data_types
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from sklearn import ensemble, linear_model, naive_bayes, neighbors, preprocessing, svm, tree
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction import DictVectorizer, FeatureHasher
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, RationalQuadratic
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline as chain
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import sard

pytestmark = pytest.mark.filterwarnings("ignore")

TRAINING, ROWS = 300, 450
generator = np.random.default_rng(0)
NUMBERS = generator.normal(size=(ROWS, 6)).astype(np.float32)
AMOUNT = NUMBERS @ [2, -1, 1, 0.5, 0, 0] + NUMBERS[:, 0] * NUMBERS[:, 4]
AMOUNT += generator.normal(size=ROWS) / 2
TWO = (AMOUNT > 0).astype(np.int64)
FOUR = np.digitize(AMOUNT, [-2, 0, 2])
NAMED = np.array(["low", "middle", "ünder", "top"])[FOUR]
GAPS = np.where(generator.random(NUMBERS.shape) < 0.15, np.float32("nan"), NUMBERS)
CODES = GAPS.copy()
CODES[:, 0] = generator.permutation(40)[np.argsort(np.argsort(NUMBERS[:, 0])) * 40 // ROWS]
TABLE = pd.DataFrame(
    {
        "age": GAPS[:, 0],
        "fare": NUMBERS[:, 1],
        "floor": np.round(NUMBERS[:, 2] * 3).astype(np.int64),
        "town": [f"town {round(x * 6)}" for x in NUMBERS[:, 3]],
        "kind": generator.choice(["a", "b", "é"], ROWS),
    }
)
WORDS = np.array([f"w{number}" for number in range(120)])
TEXTS = np.array(
    [", ".join(generator.choice(WORDS[20 * k : 20 * k + 60], 12)).title() + "!" for k in FOUR],
    object,
)
TABLE["note"] = TEXTS

skl2onnx.update_registered_converter(
    LGBMClassifier,
    "LightGbmLGBMClassifier",
    calculate_linear_classifier_output_shapes,
    convert_lightgbm,
    options={"nocl": [True, False], "zipmap": [True, False]},
)


def mixed(model, text=False, **encoding):
    encoder = OneHotEncoder(handle_unknown="ignore", **encoding)
    steps = [(chain(SimpleImputer(), StandardScaler()), ["age", "fare"])]
    steps += [(encoder, ["floor", "town", "kind"])] + [(TfidfVectorizer(), "note")] * text
    return chain(make_column_transformer(*steps, sparse_threshold=0), model)


def ordinal(model):
    encoder = preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    steps = (encoder, ["town", "kind"]), ("passthrough", ["fare"])
    return chain(make_column_transformer(*steps), model)


def forest(kind=ensemble.RandomForestClassifier, trees=10, **settings):
    return kind(n_estimators=trees, **settings)


def light(kind=LGBMClassifier, **settings):
    return kind(n_estimators=25, min_child_samples=3, n_jobs=1, verbose=-1, **settings)


def extreme(kind=XGBClassifier):
    return kind(n_estimators=25, n_jobs=1)


DOUBLES = NUMBERS.astype(np.float64)
CDIST = {"optim": "cdist"}
TWO_AMOUNTS = np.stack([AMOUNT, NUMBERS[:, 5]], axis=1)

# Each is (estimator, features, targets), then any options of the converter.
PIPELINES = {
    "logistic_two": (LogisticRegression(), NUMBERS, TWO),
    "logistic_named": (chain(StandardScaler(), LogisticRegression()), NUMBERS, NAMED),
    "logistic_doubles": (LogisticRegression(), DOUBLES, FOUR, {"zipmap": False}),
    "ridge_two_targets": (linear_model.Ridge(), NUMBERS, TWO_AMOUNTS),
    "lasso_polynomial": (
        chain(preprocessing.PolynomialFeatures(), linear_model.Lasso(0.05)),
        NUMBERS,
        AMOUNT,
    ),
    "sgd": (linear_model.SGDClassifier(loss="log_loss", alpha=0.01), NUMBERS, FOUR),
    "discriminant": (chain(PCA(4), LinearDiscriminantAnalysis()), NUMBERS, NAMED),
    "linear_svc": (svm.LinearSVC(), NUMBERS, FOUR),
    "imputed_median": (chain(SimpleImputer(strategy="median"), LogisticRegression()), GAPS, TWO),
    "imputed_neighbours": (chain(KNNImputer(), linear_model.Ridge()), GAPS, AMOUNT),
    "binned": (
        chain(preprocessing.KBinsDiscretizer(encode="onehot-dense"), LogisticRegression()),
        NUMBERS,
        TWO,
    ),
    "binarized_bayes": (chain(preprocessing.Binarizer(), naive_bayes.BernoulliNB()), NUMBERS, FOUR),
    "normalized_bayes": (
        chain(preprocessing.Normalizer("l1"), naive_bayes.GaussianNB()),
        NUMBERS,
        NAMED,
    ),
    "perceptron": (MLPClassifier((8,), max_iter=30), NUMBERS, FOUR),
    "table_logistic": (mixed(LogisticRegression()), TABLE, NAMED),
    "table_dropped_level": (mixed(linear_model.Ridge(), drop="first"), TABLE, AMOUNT),
    "table_forest": (mixed(forest()), TABLE, TWO),
    "table_svc": (mixed(svm.SVC(probability=True)), TABLE, TWO),
    "table_lightgbm": (mixed(light()), TABLE, FOUR),
    "table_with_text": (mixed(LogisticRegression(), text=True), TABLE, FOUR),
    "table_ordinal_tree": (ordinal(tree.DecisionTreeClassifier()), TABLE, NAMED),
    "text_logistic": (chain(TfidfVectorizer(), LogisticRegression()), TEXTS, NAMED),
    "text_bigram_bayes": (
        chain(CountVectorizer(ngram_range=(1, 2)), naive_bayes.MultinomialNB()),
        TEXTS,
        FOUR,
    ),
    "text_binary_forest": (chain(CountVectorizer(binary=True), forest()), TEXTS, TWO),
    "text_selected": (
        chain(TfidfVectorizer(norm="l1"), SelectKBest(chi2, k=30), LogisticRegression()),
        TEXTS,
        TWO,
    ),
    "text_topics": (chain(TfidfVectorizer(), TruncatedSVD(5), linear_model.Ridge()), TEXTS, AMOUNT),
    "text_characters": (
        chain(TfidfVectorizer(analyzer="char"), LogisticRegression()),
        TEXTS,
        FOUR,
    ),
    "forest_two": (forest(), NUMBERS, TWO),
    "forest_named": (forest(min_samples_leaf=3), NUMBERS, NAMED),
    "forest_two_targets": (forest(ensemble.RandomForestRegressor), NUMBERS, TWO_AMOUNTS),
    "forest_doubles": (forest(ensemble.RandomForestRegressor), DOUBLES, AMOUNT),
    "forest_integers": (forest(), (NUMBERS * 10).astype(np.int64), FOUR),
    "extra_trees": (forest(ensemble.ExtraTreesClassifier), NUMBERS, FOUR),
    "boosting_two": (forest(ensemble.GradientBoostingClassifier), NUMBERS, TWO),
    "boosting_named": (forest(ensemble.GradientBoostingClassifier), NUMBERS, NAMED),
    "boosting_amount": (forest(ensemble.GradientBoostingRegressor), NUMBERS, AMOUNT),
    "histogram_boosting": (ensemble.HistGradientBoostingClassifier(max_iter=10), GAPS, TWO),
    "adaboost": (forest(ensemble.AdaBoostClassifier, 4), NUMBERS, FOUR),
    "bagging": (forest(ensemble.BaggingClassifier, 3, max_features=4), NUMBERS, TWO),
    "voting": (
        ensemble.VotingClassifier(
            [("a", forest()), ("b", LogisticRegression())], voting="soft", flatten_transform=False
        ),
        NUMBERS,
        FOUR,
    ),
    "stacking": (
        ensemble.StackingRegressor([("a", svm.SVR()), ("b", tree.DecisionTreeRegressor())], cv=2),
        NUMBERS,
        AMOUNT,
    ),
    "one_against_rest": (OneVsRestClassifier(LogisticRegression()), NUMBERS, FOUR),
    "svc_votes": (svm.SVC(), NUMBERS, NAMED),
    "svc_probabilities_two": (svm.SVC(probability=True), NUMBERS, TWO),
    "svc_probabilities_four": (svm.SVC(kernel="poly", probability=True), NUMBERS, FOUR),
    "svc_sigmoid": (svm.NuSVC(kernel="sigmoid", probability=True), NUMBERS, TWO),
    "svr_linear": (svm.SVR(kernel="linear"), NUMBERS, AMOUNT),
    "calibrated_sigmoid": (CalibratedClassifierCV(svm.SVC(), cv=2), NUMBERS, TWO),
    "calibrated_linear": (CalibratedClassifierCV(svm.LinearSVC(), cv=2), NUMBERS, FOUR),
    "neighbours": (neighbors.KNeighborsClassifier(), NUMBERS, FOUR),
    "neighbours_cdist": (neighbors.KNeighborsRegressor(), NUMBERS, AMOUNT, CDIST),
    "gaussian_process": (
        GaussianProcessRegressor(RBF(2), alpha=1, optimizer=None),
        DOUBLES,
        AMOUNT,
    ),
    "gaussian_process_cdist": (
        GaussianProcessRegressor(RationalQuadratic(), alpha=1, optimizer=None),
        DOUBLES,
        AMOUNT,
        CDIST,
    ),
    "isolation_forest": (forest(ensemble.IsolationForest, 3, max_samples=32), NUMBERS, None),
    "one_class_svm": (svm.OneClassSVM(), NUMBERS, None),
    "k_means": (KMeans(3), NUMBERS, None),
    "gaussian_mixture": (GaussianMixture(3), NUMBERS, None),
}

BOOSTERS = {
    "lightgbm_two": (light(), NUMBERS, TWO),
    "lightgbm_named_with_gaps": (light(), GAPS, NAMED),
    "lightgbm_large_trees": (light(LGBMRegressor, num_leaves=90), GAPS, AMOUNT),
    "lightgbm_categories": (light(min_data_per_group=2, cat_smooth=1), CODES, TWO),
    "lightgbm_poisson": (light(LGBMRegressor, objective="poisson"), NUMBERS, np.abs(AMOUNT)),
    "xgboost_two": (extreme(), NUMBERS, TWO),
    "xgboost_four_with_gaps": (extreme(), GAPS, FOUR),
    "xgboost_amount": (extreme(XGBRegressor), GAPS, AMOUNT),
}


def feeds_of(x):
    if isinstance(x, pd.DataFrame):
        return {name: x[[name]].to_numpy() for name in x.columns}
    return {"x": x.reshape(len(x), -1)}


def trained(estimator, x, y, **arguments):
    estimator = clone(estimator)
    seeds = {name: 0 for name in estimator.get_params() if name.endswith("random_state")}
    targets = None if y is None else y[:TRAINING]
    return estimator.set_params(**seeds).fit(x[:TRAINING], targets, **arguments)


def converted(estimator, x, options=None):
    kinds = {
        np.float32: data_types.FloatTensorType,
        np.float64: data_types.DoubleTensorType,
        np.int64: data_types.Int64TensorType,
        np.object_: data_types.StringTensorType,
    }
    inputs = [(name, kinds[a.dtype.type]([None, a.shape[1]])) for name, a in feeds_of(x).items()]
    opsets = {"": 18, "ai.onnx.ml": 3}
    return skl2onnx.convert_sklearn(
        estimator, initial_types=inputs, options=options, target_opset=opsets
    )


def as_matrix(scores, classes):
    if isinstance(scores, list):
        return np.array([[row[label] for label in classes] for row in scores])
    return scores.reshape(len(scores), -1)


def expected_scores(estimator, x):
    for method in ("predict_proba", "decision_function", "transform"):
        if hasattr(estimator, method):
            scores = getattr(estimator, method)(x)
            paired = scores.ndim == 1 and is_classifier(estimator)
            return np.stack([-scores, scores], axis=1) if paired else scores.reshape(len(x), -1)
    return None


def check_outputs(outputs, estimator, x):
    predictions = estimator.predict(x)
    if predictions.dtype.kind == "f":
        np.testing.assert_allclose(outputs[0].reshape(predictions.shape), predictions, 1e-5, 2e-5)
        return
    assert outputs[0].ravel().tolist() == predictions.tolist()
    scores = as_matrix(outputs[1], getattr(estimator, "classes_", None))
    np.testing.assert_allclose(scores, expected_scores(estimator, x), 1e-5, 2e-5)


def check(model, estimator, x):
    """On rows that training never saw, as a batch and singly, with and without the passes."""
    for level in LEVELS:
        session = load(model, level)
        read = [port.name for port in session.get_inputs()]
        for rows in (x[TRAINING:], x[-1:]):
            feeds = {name: array for name, array in feeds_of(rows).items() if name in read}
            check_outputs(session.run(None, feeds), estimator, rows)


@pytest.mark.parametrize("name", PIPELINES)
def test_scikit_learn(name):
    estimator, x, y, *options = PIPELINES[name]
    estimator = trained(estimator, x, y)
    check(converted(estimator, x, *options), estimator, x)


@pytest.mark.parametrize("name", BOOSTERS)
def test_boosters(name):
    estimator, x, y = BOOSTERS[name]
    estimator = trained(estimator, x, y, **({"categorical_feature": [0]} if x is CODES else {}))
    convert = onnxmltools.convert_lightgbm if "lightgbm" in name else onnxmltools.convert_xgboost
    model = convert(estimator, initial_types=[("x", booster_types.FloatTensorType([None, 6]))])
    assert (b"BRANCH_EQ" in model.SerializeToString()) == (x is CODES)
    check(model, estimator, x)


def test_dictionaries():
    rows = [{town: float(fare), "floor": 1.0} for town, fare in TABLE[["town", "fare"]].to_numpy()]
    estimator = trained(chain(DictVectorizer(), LogisticRegression()), rows, NAMED)
    mapping = data_types.DictionaryType(
        data_types.StringTensorType([1]), data_types.FloatTensorType([1])
    )
    session = load(skl2onnx.convert_sklearn(estimator, initial_types=[("x", mapping)]))
    for row in rows[-20:]:
        check_outputs(session.run(None, {"x": row}), estimator, [row])


def test_hashed_features():
    x = TABLE[["town", "kind"]].to_numpy()
    hasher = FeatureHasher(16, input_type="string", dtype=np.float32)
    estimator = trained(chain(hasher, LogisticRegression()), x, TWO)
    check(converted(estimator, x), estimator, x)


# Faults of the converter. Each test shows that ONNX Runtime gives what Sard gives, that this is not
# what the library gives, and what removes the difference.


def show_fault(model, estimator, x):
    feeds = feeds_of(x[TRAINING:])
    outputs = load(model).run(None, feeds)
    assert_same(outputs, run_ort(model, feeds))
    with pytest.raises(AssertionError):
        check_outputs(outputs, estimator, x[TRAINING:])


def attribute(model, name):
    (found,) = [a for node in model.graph.node for a in node.attribute if a.name == name]
    return found


def test_skl2onnx_forgets_where_a_tree_sends_missing_values():
    estimator = trained(tree.DecisionTreeRegressor(), GAPS, AMOUNT)
    model = converted(estimator, GAPS)
    show_fault(model, estimator, GAPS)
    flags = attribute(model, "nodes_missing_value_tracks_true").ints
    assert not any(flags)
    flags[:] = estimator.tree_.missing_go_to_left.tolist()
    check(model, estimator, GAPS)


def test_skl2onnx_replaces_the_pattern_of_words_by_an_ascii_one():
    texts = np.array([text.replace("W1", "Wé") for text in TEXTS], object)
    estimator = trained(chain(TfidfVectorizer(), LogisticRegression()), texts, FOUR)
    show_fault(converted(estimator, texts, {TfidfVectorizer: {"locale": "C"}}), estimator, texts)
    options = {TfidfVectorizer: {"tokenexp": r"[\pL\pN_]{2,}"}}
    check(converted(estimator, texts, options), estimator, texts)


def test_skl2onnx_takes_the_logarithm_of_one_more_than_the_count():
    estimator = chain(TfidfVectorizer(sublinear_tf=True), linear_model.Ridge())
    estimator = trained(estimator, TEXTS, AMOUNT)
    model = converted(estimator, TEXTS, {TfidfVectorizer: {"locale": "C"}})
    show_fault(model, estimator, TEXTS)
    counts = CountVectorizer(vocabulary=estimator[0].vocabulary_).transform(TEXTS).toarray()
    features = preprocessing.normalize(np.log(1 + counts) * estimator[0].idf_)
    outputs = load(model).run(None, feeds_of(TEXTS))
    check_outputs(outputs, estimator[1], features)


def test_skl2onnx_negates_distances_and_so_weighs_neighbours_equally():
    estimator = trained(neighbors.KNeighborsRegressor(weights="distance"), NUMBERS, AMOUNT)
    model = converted(estimator, NUMBERS, CDIST)
    show_fault(model, estimator, NUMBERS)
    check(model, estimator.set_params(weights="uniform"), NUMBERS)


def test_skl2onnx_takes_labels_from_clipped_probabilities():
    estimator = trained(linear_model.SGDClassifier(loss="modified_huber"), NUMBERS, FOUR)
    model = converted(estimator, NUMBERS)
    show_fault(model, estimator, NUMBERS)
    labels, scores = load(model).run(None, feeds_of(NUMBERS))
    expected = estimator.predict_proba(NUMBERS)
    untied = (expected == expected.max(axis=1, keepdims=True)).sum(axis=1) == 1
    np.testing.assert_allclose(as_matrix(scores, estimator.classes_), expected, 1e-5, 2e-5)
    np.testing.assert_array_equal(labels[untied], estimator.predict(NUMBERS)[untied])


def test_skl2onnx_gives_doubles_to_zipmap():
    model = converted(trained(LogisticRegression(), DOUBLES, FOUR), DOUBLES)
    with pytest.raises(sard.InvalidModel, match="ZipMap.* double, but must have: float"):
        load(model)
    with pytest.raises(Exception, match="ZipMap.* is invalid"):
        run_ort(model, feeds_of(DOUBLES))
