import runpy
from pathlib import Path

import pytest

PRINTED = {
    "presence_check.py": "['Log'] [0. 0. 0.]\n['Log', 'Add'] [2. 2. 2.]\n",
    "default_value.py": "['Log', 'Log', 'Add']\n[0. 0. 0.] [2. 2. 2.]\n",
    "optional_type.py": "[0. 0. 0.]\n[2. 2. 2.]\n",
}


@pytest.mark.parametrize("name", PRINTED)
def test_example(name, capsys):
    path = Path(__file__).parent.parent / "examples" / "functions" / name
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out == PRINTED[name]
