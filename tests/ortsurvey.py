"""Builds and runs tests/ort/survey.cc, with the models and the operators that it needs."""

import subprocess

import onnx.parser
from interfacemodels import affine_model, save
from ortlibrary import compile_program
from programs import ROOT

TEXTS = {
    "custom": """g (string[n] text, float[n] x) => (string[n] loud, float[n] y) {
        loud = survey.Shout <ending = "!"> (text)  y = survey.Twice(x) }""",
    "containers": """g (seq(float[]) list, float[1, 2] x) => (seq(float[]) longer) {
        longer = SequenceInsert(list, x) }""",
}


def survey_models():
    header = '<ir_version: 8, opset_import: ["": 18, "survey": 1, "ai.onnx.ml": 1]>'
    models = {name: onnx.parser.parse_model(header + text) for name, text in TEXTS.items()}
    graph = models["containers"].graph
    graph.node.append(
        onnx.helper.make_node(
            "ZipMap", ["x"], ["maps"], domain="ai.onnx.ml", classlabels_strings=["cat", "dog"]
        )
    )
    scores = onnx.helper.make_map_type_proto(8, onnx.helper.make_tensor_type_proto(1, None))
    graph.output.append(
        onnx.helper.make_value_info("maps", onnx.helper.make_sequence_type_proto(scores))
    )
    models["affine"] = affine_model()
    models["affine"].ir_version, models["affine"].opset_import[0].version = 8, 18
    return models


def build_survey(headers, folder, *flags):
    for name, model in survey_models().items():
        save(model, folder, f"{name}.onnx")
    sources, common = ROOT / "tests" / "ort", [f"-I{headers}", "-DORT_API_MANUAL_INIT", *flags]
    compile_program(folder / "operators.so", sources / "operators.cc", "-shared", "-fPIC", *common)
    compile_program(folder / "survey", sources / "survey.cc", "-pthread", *common)
    return folder


def run_survey(folder, library, cycles=1):
    command = ["./survey", str(library), str(cycles)]
    return subprocess.check_output(command, cwd=folder, text=True).splitlines()
