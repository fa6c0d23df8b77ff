"""Runs the programs that the build makes."""

import json
import subprocess
import sys
from pathlib import Path

import sard

# The package under test lies in <build>/python/sard.
BUILD = Path(sard.__file__).parent.parent.parent
ROOT = Path(__file__).resolve().parent.parent


def run_program(program, *arguments, status=0, **options):
    """`program` is a path within the build, or an absolute one. It must exit with `status`."""
    command = [BUILD / program, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def cli(*arguments, **options):
    return run_program("cli/sard", *arguments, **options)


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def cli_error(*arguments):
    """The message of a command that fails."""
    return cli(*arguments, status=1).stderr


def run_python(script, *arguments, **options):
    """The output of a script, given by its path within the repository."""
    return run_program(sys.executable, ROOT / script, *arguments, **options).stdout
