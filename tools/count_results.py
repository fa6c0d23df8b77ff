"""Prints CI's closing line, and exits with its verdict.

usage: count_results.py JUNIT_FOLDER TEST_EXIT_STATUS LINT_EXIT_STATUS
"""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

# How a test says that the processor lacks the instructions that it is for.
NOT_FOR_THIS_CPU = "this CPU cannot"


def count(folder: Path, tests_succeeded: bool, lint_succeeded: bool) -> tuple[int, int]:
    """The numbers passed and failed. A test that is skipped for any other reason has failed."""
    cases = []
    not_run: Counter[str] = Counter()
    for report in folder.glob("*.xml"):
        for case in ElementTree.parse(report).iter("testcase"):
            reason = "".join(part.get("message", "") for part in case.iter("skipped"))
            if NOT_FOR_THIS_CPU in reason:
                not_run[reason[reason.index(NOT_FOR_THIS_CPU) :].strip()] += 1
            else:
                cases.append(case)
    for reason, number in not_run.items():
        print(f"{number} not run: {reason}")
    failed = sum(
        any(part.tag in ("failure", "error", "skipped") for part in case) for case in cases
    )
    passed = len(cases) - failed
    # A broken build or a crash leaves no report of its own.
    if not tests_succeeded or not cases:
        failed = max(failed, 1)
    return passed + lint_succeeded, failed + (not lint_succeeded)


def main() -> int:
    folder, test_status, lint_status = sys.argv[1:]
    passed, failed = count(Path(folder), test_status == "0", lint_status == "0")
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
