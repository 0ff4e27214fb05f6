"""Running the terms' NumPy code on tensors, so that torch can write it down as ONNX."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.lib.mixins import NDArrayOperatorsMixin
from torch import Tensor

# The NumPy operations that torch calls something else.
TORCH_NAMES = {"bitwise_and": "logical_and", "power": "pow", "equal": "eq", "invert": "logical_not"}


class Traced(NDArrayOperatorsMixin):
    """A tensor that passes for an array, in the operations that the terms use."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    @property
    def shape(self) -> Any:
        return self.tensor.shape

    def __getitem__(self, index: Any) -> "Traced":
        return Traced(self.tensor[index])

    def max(self, axis: int, keepdims: bool = False) -> "Traced":
        return Traced(self.tensor.amax(axis, keepdims))

    def sum(self, axis: int, keepdims: bool = False) -> "Traced":
        return Traced(self.tensor.sum(axis, keepdims))

    def take(self, index: Any, axis: int) -> "Traced":
        return Traced(self.tensor.index_select(axis, torch.tensor(index)))

    def rows_of(self, table: Any) -> "Traced":
        return Traced(
            torch.nn.functional.embedding(
                self.tensor.long(), _tensor(table.reshape(len(table), -1))
            ).reshape(*self.shape, *table.shape[1:])
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, out: Any = None) -> Any:
        if ufunc is np.maximum and method == "at":
            values, columns = _tensor(given[2]), torch.tensor(given[1][1])
            self.tensor = self.tensor.scatter_reduce(1, columns.expand_as(values), values, "amax")
            return None
        operation = getattr(torch, TORCH_NAMES.get(ufunc.__name__, ufunc.__name__))
        found = out[0] if out else Traced(self.tensor)
        tensors = list(map(_tensor, given))
        if ufunc is np.multiply:  # ONNX has no arithmetic on truth values.
            tensors = [tensor.float() for tensor in tensors]
        found.tensor = operation(*tensors)
        return found

    def __array_function__(
        self, function: Callable[..., Any], _types: Any, given: Any, options: Any
    ) -> "Traced":
        if function is np.concatenate:
            return Traced(torch.cat(list(map(_tensor, given[0])), options["axis"]))
        if function is np.einsum:
            return Traced(torch.einsum(given[0], *map(_tensor, given[1:])))
        if function is np.partition:  # Only as far as the place that was asked for.
            return Traced(self.tensor.topk(given[1] + 1, options["axis"], largest=False).values)
        return NotImplemented


def _tensor(value: Any) -> Tensor:
    if isinstance(value, Traced):
        return value.tensor
    array = np.asarray(value)
    return torch.from_numpy(np.array(array, bool if array.dtype == bool else np.float32, order="C"))
