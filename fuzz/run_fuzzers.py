"""Runs the fuzzers of a sanitized build. Seeds, corpora and findings lie in its folder `fuzz`."""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import onnx
from data_seeds import write_loader_folder, write_tables, write_values
from tablemodels import passengers

ROOT = Path(__file__).resolve().parent.parent
SEED_TESTS = ("src", "tests/random_graph_test.py", "tests/function_examples_test.py")
SEEDS = {
    "loader": ("models", "files", "values"),
    "operators": ("models",),
    "passes": ("models",),
    "csv": ("tables",),
    "cache": ("values",),
}
SURROUNDINGS = {"SARD_TABLE_MODEL": "table_model.onnx", "SARD_LOADER_FOLDER": "loader_folder"}


def prepare(folder: Path) -> None:
    seeds = folder / "seeds"
    if not seeds.exists():
        partial = seeds.with_suffix(".partial")
        path = os.pathsep.join([str(ROOT / "fuzz"), os.environ.get("PYTHONPATH", "")])
        environment = {**os.environ, "SARD_SEEDS": str(partial), "PYTHONPATH": path}
        command = [sys.executable, "-m", "pytest", "-q", "-p", "collect_seeds", *SEED_TESTS]
        subprocess.run(command, cwd=ROOT, env=environment, check=True)
        partial.rename(seeds)
    write_tables(seeds / "tables")
    write_values(seeds / "values")
    write_loader_folder(folder / SURROUNDINGS["SARD_LOADER_FOLDER"])
    onnx.save(passengers(), folder / SURROUNDINGS["SARD_TABLE_MODEL"])


def fuzz(folder: Path, name: str, seconds: int) -> bool:
    """With 0 seconds, the seeds and the corpus run once."""
    (folder / f"{name}_corpus").mkdir(exist_ok=True)
    command = [f"./{name}_fuzzer", f"{name}_corpus", *(f"seeds/{kind}" for kind in SEEDS[name])]
    command += ["-close_fd_mask=1"] if name == "csv" else []
    command += [f"-max_total_time={seconds}" if seconds else "-runs=0", "-max_len=65536"]
    command += ["-timeout=10", "-malloc_limit_mb=256", f"-artifact_prefix={name}-"]
    command += ["-print_final_stats=1"]
    command += ["-entropic=0", "-print_funcs=0"]  # With this much code, both are slow.
    for stale in folder.glob(f"{name}.*.profraw"):
        stale.unlink()
    settings = SURROUNDINGS | {"LLVM_PROFILE_FILE": f"{name}.%m.profraw"}
    finished = subprocess.run(command, cwd=folder, env=os.environ | settings, check=False)
    return finished.returncode == 0


def report_coverage(folder: Path, names: Sequence[str]) -> None:
    """Prints the share of each source folder's lines that these fuzzers reached together."""
    profiles = [path for name in names for path in folder.glob(f"{name}.*.profraw")]
    merged = folder / "coverage.profdata"
    subprocess.run(["llvm-profdata-19", "merge", "-o", merged, *profiles], check=True)
    command: list[str | Path] = ["llvm-cov-19", "export", "-summary-only", "-instr-profile", merged]
    command += [folder / "csv_fuzzer", "-object", folder.parent / "src/libsard.so"]
    summary = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    reached, total = Counter[str](), Counter[str]()
    for file in summary["data"][0]["files"]:
        path = (folder.parent / file["filename"]).resolve()
        if path.is_relative_to(ROOT) and not path.is_relative_to(folder.parent):
            part = "/".join(path.relative_to(ROOT).parent.parts[:2])
            reached[part] += file["summary"]["lines"]["covered"]
            total[part] += file["summary"]["lines"]["count"]
    print(f"Lines reached by {', '.join(names)}:")
    for part, lines in sorted(total.items()):
        print(f"  {part:14}{reached[part]:7} of {lines:5}{reached[part] / lines:6.0%}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("fuzzer", nargs="?", choices=SEEDS, help="default: each in turn")
    parser.add_argument("--seconds", type=int, default=1800, help="for each fuzzer")
    arguments = parser.parse_args()
    folder = arguments.build.resolve() / "fuzz"
    prepare(folder)
    names = [arguments.fuzzer] if arguments.fuzzer else list(SEEDS)
    failed = [name for name in names if not fuzz(folder, name, arguments.seconds)]
    for name in failed:
        settings = " ".join(map("=".join, SURROUNDINGS.items()))
        repeat = f"cd {folder} && {settings} ./{name}_fuzzer {name}-*"
        print(f"To repeat the finding: {repeat}", file=sys.stderr)
    if failed:
        return 1
    report_coverage(folder, names)
    return 0


if __name__ == "__main__":
    sys.exit(main())
