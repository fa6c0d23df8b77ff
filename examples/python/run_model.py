"""Runs a model on .npy files, given in the model's order, and writes output_0.npy and so on.

usage: python run_model.py MODEL OUTPUT_FOLDER [INPUT_FILE...]
"""

import sys

import numpy as np

import sard

model, folder, *files = sys.argv[1:]
session = sard.InferenceSession(model)
feeds = {port.name: np.load(file) for port, file in zip(session.get_inputs(), files, strict=True)}

outputs = session.run(None, feeds)

for index, port in enumerate(session.get_outputs()):
    path = f"{folder}/output_{index}.npy"
    np.save(path, outputs[index])
    print(f"{port.name}: {path}")
