"""Runs clang-tidy on every source in the build, in batches.

Most of clang-tidy's time goes to the standard headers, so sources that have the same flags are
included in one file. Those that fail to compile there, as when private names clash, go into a
further batch.

usage: run_clang_tidy.py CLANG_TIDY BUILD_FOLDER [PART_OF_A_PATH]
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BATCH_SIZE = 48
# One instruction set stands for all of them.
EXTRA_FLAGS = ("-w", "-ferror-limit=0", "-DHWY_COMPILE_ONLY_STATIC")
COMPILE_ERROR = re.compile(r"^(\S+?):\d+:\d+: error: .*\[clang-diagnostic-", re.MULTILINE)


@dataclass(frozen=True)
class Batch:
    flags: tuple[str, ...]
    sources: list[Path]


def preprocessor_flags(command: str) -> tuple[str, ...]:
    words = shlex.split(command)
    flags = []
    for word, following in zip(words, words[1:], strict=False):
        if word == "-isystem":
            flags += [word, following]
        elif word.startswith(("-D", "-I", "-std=", "-m")) and "-strategy=" not in word:
            flags.append(word)
    return tuple(flags)


def sources_in(unit: Path) -> list[Path]:
    """The build compiles most folders through one generated file."""
    if unit.parent.suffix != ".units":
        return [unit]
    return [ROOT / name for name in re.findall(r'#include "(.+)"', unit.read_text())]


def batches(build: Path, selection: str) -> list[Batch]:
    groups: dict[tuple[str, ...], set[Path]] = defaultdict(set)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        for source in sources_in(Path(entry["file"])):
            foreign = source.is_relative_to(build) or "site-packages" in source.parts
            if source.is_relative_to(ROOT) and not foreign and selection in str(source):
                groups[preprocessor_flags(entry["command"])].add(source)
    found = [
        Batch(flags, sorted(sources)[first : first + BATCH_SIZE])
        for flags, sources in groups.items()
        for first in range(0, len(sources), BATCH_SIZE)
    ]
    return sorted(found, key=lambda batch: -len(batch.sources))


def invoke(clang_tidy: str, batch: Batch) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", suffix=batch.sources[0].suffix) as unity:
        unity.writelines(f'#include "{source}"\n' for source in batch.sources)
        unity.flush()
        command = [clang_tidy, "--quiet", f"--config-file={ROOT}/.clang-tidy"]
        command += [f"--header-filter=^{re.escape(str(ROOT))}/", unity.name]
        command += ["--", *batch.flags, *EXTRA_FLAGS]
        return subprocess.run(command, capture_output=True, text=True, check=False)


def check(clang_tidy: str, batch: Batch) -> bool:
    """Prints the findings, and says whether there were none."""
    sources = batch.sources
    result = invoke(clang_tidy, batch)
    broken = COMPILE_ERROR.findall(result.stdout)
    if apart := [source for source in sources[1:] if str(source) in broken]:
        rest = [source for source in sources if source not in apart]
        return check(clang_tidy, Batch(batch.flags, rest)) & check(
            clang_tidy, Batch(batch.flags, apart)
        )
    if result.returncode != 0:
        print(result.stdout or f"{sources[0]} and its batch:\n{result.stderr}", flush=True)
    return result.returncode == 0


def main() -> int:
    clang_tidy, build, *selection = sys.argv[1:]
    work = batches(Path(build).resolve(), "".join(selection))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(lambda batch: check(clang_tidy, batch), work))
    print(f"clang-tidy checked {sum(len(batch.sources) for batch in work)} sources")
    return 0 if clean and all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
