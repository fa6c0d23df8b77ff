"""Prints CI's closing line, and exits with its verdict.

usage: count_results.py JUNIT_FOLDER TEST_EXIT_STATUS LINT_EXIT_STATUS
"""

import sys
from pathlib import Path
from xml.etree import ElementTree


def count(folder: Path, tests_succeeded: bool, lint_succeeded: bool) -> tuple[int, int]:
    """The numbers passed and failed. A skipped test has not passed."""
    cases = [
        case
        for report in folder.glob("*.xml")
        for case in ElementTree.parse(report).iter("testcase")
    ]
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
