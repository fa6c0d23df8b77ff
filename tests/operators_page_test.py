import runpy
from pathlib import Path


def test_page_is_current():
    tool = runpy.run_path(str(Path(__file__).parent.parent / "tools" / "operators_page.py"))
    assert tool["PAGE"].read_text() == tool["page"](), "run ./dev docs"
