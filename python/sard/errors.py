"""One exception class for each status of the C interface."""


class SardError(RuntimeError):
    """The base of Sard's exceptions."""


class Fail(SardError):
    """A base for the errors that ONNX Runtime's callers catch under this name."""


class InvalidGraph(Fail):
    """A base for the errors that ONNX Runtime's callers catch under this name."""


class RunFailed(Fail):
    """An operator could not compute its result."""


class Stopped(Fail):
    """The run reached its timeout, or was told to terminate."""


class InvalidArgument(SardError, ValueError):
    """An input or an option is wrong."""


class InvalidModel(InvalidGraph):
    """The file is not a valid ONNX model."""


class Unsupported(InvalidGraph):
    """The model is valid, but needs something that Sard lacks."""


class FileError(SardError):
    """A file is missing, unreadable or unwritable."""


class OutOfMemory(Fail):
    """The memory that a load or a run needs cannot be had."""


class InternalError(SardError):
    """A bug in Sard."""


ERROR_OF_STATUS: dict[int, type[SardError]] = {
    1: RunFailed,
    2: InvalidArgument,
    3: InvalidModel,
    4: Unsupported,
    5: FileError,
    6: OutOfMemory,
    7: InternalError,
    8: Stopped,
}
