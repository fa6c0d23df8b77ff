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
from tablemodels import passengers

ROOT = Path(__file__).resolve().parent.parent
FUZZERS = ("loader", "operators", "passes", "csv")
TABLE = 'name,age,1st class,home.dest\n"Ada, ""A""",20.5,1,Köln\nBo,,0," Rome\n"\nCy,1e3,0,Oslo\n'


def collect_seeds(folder: Path) -> None:
    """Models come from the tests that lie beside the sources."""
    models, tables = folder / "model_seeds", folder / "table_seeds"
    if not models.exists():
        partial = models.with_suffix(".partial")
        partial.mkdir(exist_ok=True)
        path = os.pathsep.join([str(ROOT / "fuzz"), os.environ.get("PYTHONPATH", "")])
        environment = {**os.environ, "SARD_SEEDS": str(partial), "PYTHONPATH": path}
        command = [sys.executable, "-m", "pytest", "-q", "-p", "collect_seeds", "src"]
        subprocess.run(command, cwd=ROOT, env=environment, check=True)
        partial.rename(models)
    tables.mkdir(exist_ok=True)
    onnx.save(passengers(), folder / "table_model.onnx")
    german = TABLE.replace(",", ";").replace("20.5", "1.020,5").replace("\n", "\r\n")
    for index, text in enumerate([TABLE, german, TABLE.replace(",", "\t"), "sep=;\n" + german]):
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"):
            (tables / f"{index}-{encoding}").write_bytes(text.encode(encoding))


def fuzz(folder: Path, name: str, seconds: int) -> bool:
    """With 0 seconds, the seeds and the corpus run once."""
    (folder / f"{name}_corpus").mkdir(exist_ok=True)
    command = [f"./{name}_fuzzer", f"{name}_corpus"]
    command += ["table_seeds", "-close_fd_mask=1"] if name == "csv" else ["model_seeds"]
    command += [f"-max_total_time={seconds}" if seconds else "-runs=0", "-max_len=65536"]
    command += ["-timeout=10", "-malloc_limit_mb=256", f"-artifact_prefix={name}-"]
    command += ["-print_final_stats=1", "-entropic=0"]  # With this much code, entropy is slow.
    for stale in folder.glob(f"{name}.*.profraw"):
        stale.unlink()
    settings = {"SARD_TABLE_MODEL": "table_model.onnx", "LLVM_PROFILE_FILE": f"{name}.%m.profraw"}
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
    parser.add_argument("fuzzer", nargs="?", choices=FUZZERS, help="default: each in turn")
    parser.add_argument("--seconds", type=int, default=1800, help="for each fuzzer")
    arguments = parser.parse_args()
    folder = arguments.build.resolve() / "fuzz"
    collect_seeds(folder)
    names = [arguments.fuzzer] if arguments.fuzzer else FUZZERS
    failed = [name for name in names if not fuzz(folder, name, arguments.seconds)]
    for name in failed:
        print(f"To repeat the finding: {folder}/{name}_fuzzer {folder}/{name}-*", file=sys.stderr)
    if failed:
        return 1
    report_coverage(folder, names)
    return 0


if __name__ == "__main__":
    sys.exit(main())
