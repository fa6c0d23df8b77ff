"""Inputs and outputs that stay attached to a session from run to run."""

import copy
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from sard import _native
from sard.errors import InvalidArgument, Unsupported
from sard.ort_value import ElementType, OrtValue, at_address, require_room
from sard.providers import device_named
from sard.run_options import RunOptions


class IOBinding:
    """For `run_with_iobinding`, by one thread at a time. It owns no memory given by address."""

    def __init__(self, session: _native.Session) -> None:
        self._inputs: dict[str, OrtValue] = {}
        self._targets: dict[str, OrtValue | None] = {}  # None where each run makes a new value
        self._devices: dict[str, str] = {}  # of the outputs
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[name] = OrtValue(arr_on_cpu)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        _require_cpu(device_named(device_type, device_id))
        self._inputs[name] = at_address(element_type, shape, buffer_ptr)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """With `buffer_ptr`, runs write the output there. Otherwise each makes a new value."""
        device = device_named(device_type, device_id)
        if buffer_ptr is None:
            self._targets[name] = None
        elif element_type is None or shape is None:
            raise InvalidArgument("an output that has a buffer_ptr needs element_type and shape")
        else:
            _require_cpu(device)
            self._targets[name] = at_address(element_type, shape, buffer_ptr)
        self._devices[name] = device

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._targets[name] = ortvalue
        self._devices[name] = ortvalue._device()

    def get_outputs(self) -> list[OrtValue]:
        """The bound outputs, in the order in which they were first bound."""
        return [self._output(name) for name in self._targets]

    def copy_outputs_to_cpu(self) -> list[Any]:
        """The same as arrays, lists and dicts."""
        return [
            v.numpy().copy() if v.is_tensor() else copy.deepcopy(v._content())
            for v in self.get_outputs()
        ]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._devices.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """There is nothing to wait for: a run returns when it is complete."""

    def synchronize_outputs(self) -> None:
        """There is nothing to wait for: a run returns when it is complete."""

    def _output(self, name: str) -> OrtValue:
        value = self._targets[name] or self._results.get(name)
        if value is None:
            raise InvalidArgument(f"output '{name}' has no value until run_with_iobinding has run")
        return value

    def _run(self, session: _native.Session, run_options: RunOptions | None) -> None:
        if not self._targets:
            raise InvalidArgument("no output is bound; call bind_output first")
        places: dict[str, object] = dict(self._targets)
        for name, device in self._devices.items():
            if device == "cpu":
                continue
            if device != session._device():
                raise InvalidArgument(
                    f"output '{name}' is bound to {device}, "
                    f"but the session runs on {session._device()}"
                )
            places[name] = True  # asks for a new value on the GPU
        values = session._run_bound_to_values(places, self._inputs, run_options, ())
        pairs = zip(places, values, strict=True)
        results = {name: OrtValue(value) for name, value in pairs if value is not None}
        # A tensor on a GPU never changes, so an OrtValue that is bound there gets the new one.
        replaced = {name: target for name in results if (target := self._targets[name])}
        for name, target in replaced.items():
            require_room(target, results[name], f"the memory bound to output '{name}'")
        for name, target in replaced.items():
            target.update_inplace(results.pop(name))
        self._results = results


def _require_cpu(device: str) -> None:
    if device != "cpu":
        raise Unsupported(f"memory on {device} has no address; bind an OrtValue instead")
