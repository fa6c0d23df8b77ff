"""From the type of an input or output, such as "tensor(float)", to NumPy's and PyTorch's."""

from typing import Any

import numpy as np

_NUMPY_NAMES = {"float": "float32", "double": "float64"}


class TypeHelper:
    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        import ml_dtypes  # noqa: F401  (It teaches NumPy the name "bfloat16".)

        return np.dtype(_element_name(ort_type)).type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        import torch

        return getattr(torch, _element_name(ort_type))


def _element_name(ort_type: str) -> str:
    if not ort_type.startswith("tensor("):
        raise ValueError(f"{ort_type} is not the type of a tensor")
    name = ort_type.removeprefix("tensor(").removesuffix(")")
    return _NUMPY_NAMES.get(name, name)
