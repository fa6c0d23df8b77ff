"""The threads of `run_async`."""

import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from concurrent.futures import Executor

Callback = Callable[[list[Any], Any, str], object]


def start(run: Callable[[], list[Any]], callback: Callback, user_data: object) -> None:
    """The interpreter waits at its exit for what has been started."""
    _executor().submit(_run_and_report, run, callback, user_data)


@functools.cache
def _executor() -> "Executor":
    from concurrent.futures import ThreadPoolExecutor  # slow to import, and seldom needed

    return ThreadPoolExecutor(thread_name_prefix="sard")


os.register_at_fork(after_in_child=_executor.cache_clear)  # A child has none of the threads.


def _run_and_report(run: Callable[[], list[Any]], callback: Callback, user_data: object) -> None:
    try:
        results, message = run(), ""
    except Exception as error:
        results, message = [], str(error) or type(error).__name__
    try:
        callback(results, user_data, message)
    except Exception:
        sys.excepthook(*sys.exc_info())  # Nobody else would ever see it.
