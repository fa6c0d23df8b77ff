"""Python exits cleanly while daemon threads are inside Sard."""

import sys

import pytest
from modeltext import parse
from programs import run_program

SCRIPT = """
import sys, threading, time, sard
model = bytes.fromhex(sys.argv[1])
options = sard.SessionOptions()
options.register_op("local", "Slow", lambda x: time.sleep(0.001) or x)
session = sard.InferenceSession(model, options)
def work():
    while True:
        {call}
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.05)
"""


@pytest.mark.parametrize(
    ("operator", "call"),
    [
        ("Neg", "session.run(None, {'x': [[1], [2]]})"),
        ("Neg", "session.run_table({'x': [1, 2]})"),
        ("Neg", "sard.InferenceSession(model)"),
        ("local.Slow", "session.run(None, {'x': [[1], [2]]})"),
    ],
)
def test_exit(operator, call):
    model = parse(f"g (float[n, 1] x) => (float[n, 1] y) {{ y = {operator}(x) }}")
    script = SCRIPT.format(call=call)
    assert run_program(sys.executable, "-c", script, model.SerializeToString().hex()).stderr == ""
