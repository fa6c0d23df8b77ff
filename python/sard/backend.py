"""ONNX's standard backend interface. This module, unlike the rest, needs the `onnx` package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend.base import Backend, BackendRep, namedtupledict

from sard import session_keywords
from sard.errors import InvalidArgument
from sard.options import Path
from sard.session import InferenceSession


class SardRep(BackendRep):
    """A loaded model."""

    def __init__(self, session: InferenceSession) -> None:
        self.session = session
        self._inputs = [arg.name for arg in session.get_inputs()]
        self._outputs = namedtupledict("Outputs", [arg.name for arg in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list in the model's order, a dict, or one array. Results index by name too."""
        return self._outputs(*self.session.run(None, _by_name(self._inputs, inputs)))


class SardBackend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device in ("CPU", "CPU:0")

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Judges only the device: `prepare` says what a model lacks."""
        return cls.supports_device(device)

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto | Path | bytes, device: str = "CPU", **kwargs: Any
    ) -> SardRep:
        """Keywords that are fields of SessionOptions apply. ONNX's runner passes others too."""
        if not cls.supports_device(device):
            raise InvalidArgument(f"device '{device}' is not supported; use 'CPU'")
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        return SardRep(InferenceSession(source, **session_keywords.own_among(kwargs)))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on tensors, in its domain's newest opset or in `opset_version`."""
        given = _by_name([name for name in node.input if name], inputs)
        feeds = {name: np.asarray(value) for name, value in given.items()}
        graph = helper.make_graph(
            [node],
            node.op_type,
            [_declare(name, array) for name, array in feeds.items()],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        version = kwargs.get("opset_version") or _newest_opset(node.domain)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, version)])
        return cls.prepare(model, device, **kwargs).run(feeds)


def _by_name(names: Sequence[str], inputs: Any) -> dict[str, Any]:
    if isinstance(inputs, Mapping):
        return dict(inputs)
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) > len(names):
        raise InvalidArgument(f"got {len(values)} inputs, but expected {len(names)}: {list(names)}")
    return dict(zip(names, values, strict=False))


def _declare(name: str, array: "np.ndarray[Any, Any]") -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, array.shape)


def _newest_opset(domain: str) -> int:
    if domain == "ai.onnx.ml":
        return onnx.defs.onnx_ml_opset_version()
    return onnx.defs.onnx_opset_version() if domain in ("", "ai.onnx") else 1


is_compatible = SardBackend.is_compatible
prepare = SardBackend.prepare
run_model = SardBackend.run_model
run_node = SardBackend.run_node
supports_device = SardBackend.supports_device
