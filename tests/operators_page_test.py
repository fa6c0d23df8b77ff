import runpy
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["operators_page.py", "ort_functions_page.py"])
def test_page_is_current(name):
    tool = runpy.run_path(str(Path(__file__).parent.parent / "tools" / name))
    assert tool["PAGE"].read_text() == tool["page"](), "run ./dev docs"
