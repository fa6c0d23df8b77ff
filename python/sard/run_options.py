"""Limits on a run."""

from sard import _native
from sard.config_entries import look_up

_SHRINK_ARENAS = "memory.enable_memory_arena_shrinkage"


class RunOptions(_native.RunOptions):
    """Serves any number of runs, at once too. A run that meets a limit raises `Stopped`."""

    # Without these, a limit that belongs to the session could be set here, to no effect.
    __slots__ = (
        "__weakref__",
        "_config_entries",
        "_terminate",
        "_timeout",
        "log_severity_level",
        "log_verbosity_level",
        "logid",
        "only_execute_path_to_fetches",
    )

    def __init__(self, *, timeout: float = 0, terminate: bool = False) -> None:
        super().__init__()
        self.timeout = timeout
        self.terminate = terminate
        self._config_entries: dict[str, str] = {}
        # ONNX Runtime's, which have no effect.
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False

    @property
    def timeout(self) -> float:
        """Seconds from the start of each run. 0 is no limit."""
        return self._timeout

    @timeout.setter
    def timeout(self, seconds: float) -> None:
        self._set_timeout(float(seconds))
        self._timeout = seconds

    @property
    def terminate(self) -> bool:
        """Set from any thread, it stops the runs in flight, and later ones until it is cleared."""
        return self._terminate

    @terminate.setter
    def terminate(self, stops: bool) -> None:
        self._terminate = bool(stops)
        self._set_terminate(self._terminate)

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Of ONNX Runtime's entries, only the one that shrinks its arenas has an effect."""
        if key == _SHRINK_ARENAS:
            self._set_keep_memory(not value)  # a list of devices, such as "cpu:0"
        self._config_entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return look_up(self._config_entries, key)
