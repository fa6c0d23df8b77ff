"""Small models whose results can be worked out by hand."""

from mlcheck import ML
from onnx import TensorProto, helper
from opcheck import make_model, node

FLOAT, INT64, STRING = TensorProto.FLOAT, TensorProto.INT64, TensorProto.STRING


def with_inputs(nodes, outputs, inputs):
    model = make_model(nodes, {}, outputs, opset={"": 21, ML: 3})
    model.graph.input.extend(helper.make_tensor_value_info(*entry) for entry in inputs)
    return model


def echo(*inputs):
    """Each input is (name, type, shape). Output `out0` is the first, and so on."""
    outputs = [f"out{index}" for index in range(len(inputs))]
    nodes = [
        node("Identity", [entry[0]], [name]) for entry, name in zip(inputs, outputs, strict=True)
    ]
    return with_inputs(nodes, outputs, inputs)


def echo_one(element_type):
    return echo(("x", element_type, [None, 1]))


def echo_matrix(width=3, rows=None):
    return echo(("x", FLOAT, [rows, width]))


def passengers(strict=False):
    """Scores `yes` with age + 10 * class + 100 for Köln or 200 for Rome. A missing age is -50."""
    nodes = [
        node(
            "Imputer",
            ["age"],
            ["known"],
            domain=ML,
            imputed_value_floats=[-50.0],
            replaced_value_float=float("nan"),
        ),
        node(
            "OneHotEncoder",
            ["home_dest"],
            ["hot"],
            domain=ML,
            cats_strings=["Köln", "Rome"],
            zeros=int(not strict),
        ),
        node("FeatureVectorizer", ["known", "_1st_class", "hot"], ["features"], domain=ML),
        node(
            "LinearClassifier",
            ["features"],
            ["label", "scores"],
            domain=ML,
            coefficients=[1.0, 10.0, 100.0, 200.0],
            intercepts=[0.0],
            classlabels_strings=["no", "yes"],
        ),
        node("ZipMap", ["scores"], ["score"], domain=ML, classlabels_strings=["no", "yes"]),
    ]
    inputs = [("age", FLOAT), ("_1st_class", INT64), ("home_dest", STRING)]
    return with_inputs(nodes, ["label", "score"], [(*entry, [None, 1]) for entry in inputs])
