"""Values that stay with the engine between runs."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sard import _native
from sard.errors import InvalidArgument, Unsupported
from sard.providers import device_named

# A NumPy type, or the number of an ONNX one.
ElementType = DTypeLike | int

# As sard.h numbers them.
_NONE, _TENSOR, _SEQUENCE, _DEVICE_TENSOR = 0, 1, 2, 4
_STRING = 8
_SUB_BYTE_TYPES = {21, 22, 23, 25, 26, 27, 28}


class OrtValue(_native.Value):
    """A tensor, or any other result of a run. Every way to run a model takes it as an input."""

    @classmethod
    def ortvalue_from_numpy(
        cls, array: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        """On the CPU, shares a writable, contiguous array of numbers, and copies any other."""
        device = device_named(device_type, device_id)
        return cls(cls(np.require(array, requirements="W"))._copied_to(device))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: NDArray[Any], /, onnx_element_type: int
    ) -> "OrtValue":
        """Reads the array's bits as another type of the same width, such as bfloat16."""
        source = cls.ortvalue_from_numpy(data)
        value = at_address(onnx_element_type, source.shape(), source.data_ptr(), source)
        if value.tensor_size_in_bytes() != source.tensor_size_in_bytes():
            raise InvalidArgument(f"{value.data_type()} is not as wide as {source.data_type()}")
        return value

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> "OrtValue":
        """A tensor of zeros."""
        device = device_named(device_type, device_id)
        return cls(_native.zeros(_type_number(element_type), list(shape))._copied_to(device))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> NDArray[Any]:
        """A view of the elements; strings, and what lies on a GPU, are copied."""
        self._require_tensor()
        array: NDArray[Any] = (
            self if self._kind() == _TENSOR else self._copied_to("cpu")
        )._content()
        return array

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        """Overwrites the elements with others of the same type and shape."""
        source = OrtValue(data)
        require_room(self, source, "the value")
        if self._kind() == _TENSOR:
            np.copyto(self.numpy(), source.numpy())
        else:
            self._swap(source._copied_to(self._device()))  # What lies on a GPU never changes.

    def shape(self) -> list[int]:
        self._require_tensor()
        return self._shape()

    def data_type(self) -> str:
        """Such as "tensor(float)"."""
        return self._type_text()

    def element_type(self) -> int:
        """ONNX's number for it."""
        self._require_tensor()
        return self._type()

    def data_ptr(self) -> int:
        self._require_address()
        return self._memory()[0]

    def tensor_size_in_bytes(self) -> int:
        self._require_tensor()
        return self._memory()[1]

    def device_name(self) -> str:
        return self._device().partition(":")[0]

    def has_value(self) -> bool:
        """False for an empty optional."""
        return self._kind() != _NONE

    def is_tensor(self) -> bool:
        return self._kind() in (_TENSOR, _DEVICE_TENSOR)

    def is_tensor_sequence(self) -> bool:
        return self._kind() == _SEQUENCE and "map" not in self._type_text()

    def is_sparse_tensor(self) -> bool:
        return False

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        array = self.numpy()
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def __dlpack__(self, **options: Any) -> Any:
        self._require_address()
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        self._require_address()
        return self.numpy().__dlpack_device__()

    def _require_address(self) -> None:
        self._require_tensor()
        if self._kind() == _DEVICE_TENSOR:
            raise Unsupported("a tensor on a GPU has no address; numpy() copies it")

    def _require_tensor(self) -> None:
        if not self.is_tensor():
            raise InvalidArgument(f"the value is not a tensor, but {self.data_type()}")


def at_address(
    element_type: ElementType, shape: Sequence[int], address: int, owner: object = None
) -> OrtValue:
    """A tensor in memory that `owner`, or else the caller, keeps alive."""
    number = _type_number(element_type)
    if number in _SUB_BYTE_TYPES:
        raise Unsupported(
            "ONNX Runtime packs elements that are narrower than a byte, and Sard does not; "
            "give an array of the ml_dtypes type instead of raw memory"
        )
    return OrtValue(_native.borrow(number, list(shape), address, owner))


def require_room(target: OrtValue, source: OrtValue, role: str) -> None:
    """Raises unless the source's elements can overwrite the target's. `role` names the target."""
    have, need = (f"{value.data_type()} of shape {value.shape()}" for value in (target, source))
    if have != need:
        raise InvalidArgument(f"{role} is {have}, and cannot take {need}")
    if target.element_type() == _STRING:
        raise Unsupported(f"{role} holds strings, which cannot be overwritten")


def _type_number(element_type: Any) -> int:
    if isinstance(element_type, numbers.Integral):
        return int(element_type)
    return _native.element_type(element_type)
