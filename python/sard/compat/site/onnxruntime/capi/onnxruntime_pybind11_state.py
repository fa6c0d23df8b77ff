"""Sard's names, and its exceptions under ONNX Runtime's names."""

from sard import *  # noqa: F403
from sard import InferenceSession, errors

Session = InferenceSession

Fail = errors.Fail
InvalidGraph = errors.InvalidGraph
InvalidProtobuf = errors.InvalidModel
NoSuchFile = errors.FileError
NotImplemented = errors.Unsupported
RuntimeException = errors.RunFailed
EngineError = errors.InternalError


class _NeverRaised(errors.SardError):
    """Only for the callers that name it in an `except` clause."""


EPFail = NoModel = NotFound = ModelLoaded = _NeverRaised
ModelLoadCanceled = ModelRequiresCompilation = DeviceReset = _NeverRaised
